package server_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"

	_ "github.com/go-sql-driver/mysql"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/server"
)

func Example() {
	index, err := os.MkdirTemp("", "binlogd-example")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(index)

	archive, err := binlogstore.Open(context.Background(), "../testdata/recorded/mysql-8.4-gtid/logs", binlogstore.Options{StateDir: index})
	if err != nil {
		log.Panic(err)
	}
	defer archive.Close()

	primary, err := server.Start(archive, server.Config{Accounts: []server.Account{{Name: "repl", Password: "secret"}}})
	if err != nil {
		log.Panic(err)
	}
	defer primary.Close()

	db, err := sql.Open("mysql", fmt.Sprintf("repl:secret@tcp(%s)/", primary.Addr()))
	if err != nil {
		log.Panic(err)
	}
	defer db.Close()

	var version, gtidMode string
	if err := db.QueryRow("SELECT VERSION(), @@gtid_mode").Scan(&version, &gtidMode); err != nil {
		log.Panic(err)
	}
	fmt.Println(version, gtidMode)
	// Output: 8.4.2-binlogd ON
}
