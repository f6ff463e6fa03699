package server_test

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/server"
)

// startFakePrimary is all that a test of a binlog reader needs. Copy it into yours.
func startFakePrimary(t *testing.T, dir string) (port int) {
	archive, err := binlogstore.Open(t.Context(), dir, binlogstore.Options{StateDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { archive.Close() })
	primary, err := server.Start(archive, server.Config{Accounts: []server.Account{{Name: "repl", Password: "secret"}}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { primary.Close() })
	return primary.Addr().(*net.TCPAddr).Port
}

func TestAReaderAgainstAFakePrimary(t *testing.T) {
	port := startFakePrimary(t, "../testdata/recorded/mysql-8.4-gtid/logs")

	reader := replication.NewBinlogSyncer(replication.BinlogSyncerConfig{
		ServerID: 100, Host: "127.0.0.1", Port: uint16(port), User: "repl", Password: "secret",
	})
	defer reader.Close()
	events, err := reader.StartSync(mysql.Position{})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		event, err := events.GetEvent(ctx)
		if err != nil {
			t.Fatal("no changed row arrived: ", err)
		}
		if _, ok := event.Event.(*replication.RowsEvent); ok {
			return
		}
	}
}
