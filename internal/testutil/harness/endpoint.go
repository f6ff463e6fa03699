package harness

import (
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
)

// Every server and every binlogd that the harness starts listens on Host and has this account.
const (
	Host     = "127.0.0.1"
	User     = "repl"
	Password = "harness-password"
)

// An Endpoint is a loopback port that speaks the MySQL protocol, and an account to log in with.
// Its methods work alike on a real server, on binlogd and through a [Proxy].
type Endpoint struct {
	Port           int
	User, Password string
}

// Addr returns HOST:PORT.
func (e Endpoint) Addr() string { return net.JoinHostPort(Host, e.port()) }

func (e Endpoint) port() string { return strconv.Itoa(e.Port) }

// URL returns the endpoint as binlogd's command line takes it.
func (e Endpoint) URL() string {
	return (&url.URL{Scheme: "mysql", User: url.UserPassword(e.User, e.Password), Host: e.Addr()}).String()
}

// Open returns a connection pool, which the caller closes.
func (e Endpoint) Open() (*sql.DB, error) {
	config := mysql.NewConfig()
	config.Net, config.Addr, config.User, config.Passwd = "tcp", e.Addr(), e.User, e.Password
	config.Timeout, config.ReadTimeout = Timeout, 5*Timeout
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// TryExec runs statements in order in one new session, and stops at the first error.
func (e Endpoint) TryExec(statements ...string) error {
	db, err := e.Open()
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	for _, statement := range statements {
		if err := execute(db, statement); err != nil {
			return fmt.Errorf("%.200s: %w", statement, err)
		}
	}
	return nil
}

// execute waits for a prepared XA transaction to become known. MySQL 5.7 and MariaDB show it to
// others only once they have cleared up its session, which is some time after the client has left.
func execute(db *sql.DB, statement string) error {
	unknownXID := &mysql.MySQLError{Number: 1397}
	for deadline := time.Now().Add(Timeout); ; time.Sleep(10 * time.Millisecond) {
		if _, err := db.Exec(statement); !errors.Is(err, unknownXID) || time.Now().After(deadline) {
			return err
		}
	}
}

// Exec is [Endpoint.TryExec] for statements that must succeed.
func (e Endpoint) Exec(t testing.TB, statements ...string) {
	t.Helper()
	Check(t, e.TryExec(statements...))
}

// A Table is the answer to a query, as text. NULL is "NULL".
type Table struct {
	Columns []string
	Rows    [][]string
}

// TryQuery runs one query in a new session.
func (e Endpoint) TryQuery(query string) (Table, error) {
	db, err := e.Open()
	if err != nil {
		return Table{}, err
	}
	defer db.Close()
	rows, err := db.Query(query)
	if err != nil {
		return Table{}, fmt.Errorf("%.200s: %w", query, err)
	}
	defer rows.Close()
	return ReadTable(rows)
}

// ReadTable reads all rows of a result.
func ReadTable(rows *sql.Rows) (table Table, err error) {
	if table.Columns, err = rows.Columns(); err != nil {
		return table, err
	}
	cells := make([]sql.NullString, len(table.Columns))
	targets := make([]any, len(cells))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return table, err
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = cell.String
			if !cell.Valid {
				row[i] = "NULL"
			}
		}
		table.Rows = append(table.Rows, row)
	}
	return table, rows.Err()
}

// Query returns the rows of a query that must succeed.
func (e Endpoint) Query(t testing.TB, query string) [][]string {
	t.Helper()
	table, err := e.TryQuery(query)
	Check(t, err)
	return table.Rows
}

// Value returns the first cell of a query that must give one row.
func (e Endpoint) Value(t testing.TB, query string) string {
	t.Helper()
	rows := e.Query(t, query)
	if len(rows) != 1 {
		t.Fatalf("%s gave %d rows, want 1", query, len(rows))
	}
	return rows[0][0]
}

// A Position is a place in a sequence of binlogs.
type Position struct {
	File   string
	Offset uint64
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Offset) }

// ParsePosition makes a Position of two cells of a server's answer.
func ParsePosition(t testing.TB, file, offset string) Position {
	t.Helper()
	n, err := strconv.ParseUint(offset, 10, 64)
	Check(t, err)
	return Position{File: file, Offset: n}
}

// End returns where the endpoint's binlogs end.
func (e Endpoint) End(t testing.TB) Position {
	t.Helper()
	// Unlike SHOW MASTER STATUS, this has one spelling in all versions.
	files := e.Query(t, "SHOW BINARY LOGS")
	if len(files) == 0 {
		t.Fatal("SHOW BINARY LOGS lists no file")
	}
	last := files[len(files)-1]
	end := ParsePosition(t, last[0], last[1])
	if len(last) > 2 && last[2] == "Yes" {
		end.Offset -= 512 // the header of an encrypted file, which positions do not count
	}
	return end
}

// WaitEnd waits until the endpoint has binlogs, and they end at the given place.
func (e Endpoint) WaitEnd(t testing.TB, want Position) {
	t.Helper()
	Eventually(t, func() error {
		if files, err := e.TryQuery("SHOW BINARY LOGS"); err != nil || len(files.Rows) == 0 {
			return errors.Join(errors.New("no binlog is listed"), err)
		}
		if got := e.End(t); got != want {
			return fmt.Errorf("the binlogs end at %v, want %v", got, want)
		}
		return nil
	})
}
