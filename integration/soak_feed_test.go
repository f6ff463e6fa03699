package integration

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"testing"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// A soakFeed is a CDC client that keeps a copy of d.t by column name, and reconnects by GTID.
type soakFeed struct {
	config replication.BinlogSyncerConfig
	pause  func()

	mu        sync.Mutex
	committed gomysql.GTIDSet
	rows      map[string]string
	lastErr   error
}

func startSoakFeed(t *testing.T, v harness.Version, from harness.Endpoint) *soakFeed {
	t.Helper()
	f := &soakFeed{rows: map[string]string{}, config: replication.BinlogSyncerConfig{
		ServerID: 7, Flavor: gomysql.MySQLFlavor, Host: harness.Host, Port: uint16(from.Port), User: from.User, Password: from.Password,
		VerifyChecksum: true, DisableRetrySync: true, Logger: slog.New(slog.DiscardHandler),
	}}
	if v.IsMariaDB() {
		f.config.Flavor = gomysql.MariaDBFlavor
	}
	var err error
	f.committed, err = gomysql.ParseGTIDSet(f.config.Flavor, "")
	harness.Check(t, err)
	f.resume()
	t.Cleanup(func() { f.pause() })
	return f
}

func (f *soakFeed) resume() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	f.pause = func() { cancel(); running.Wait() }
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
			err := f.follow(ctx)
			f.mu.Lock()
			f.lastErr = err
			f.mu.Unlock()
		}
	})
}

func (f *soakFeed) follow(ctx context.Context) error {
	syncer := replication.NewBinlogSyncer(f.config)
	defer syncer.Close()
	events, err := syncer.StartSyncGTID(f.committed.Clone())
	for err == nil {
		var event *replication.BinlogEvent
		if event, err = events.GetEvent(ctx); err == nil {
			f.apply(event.Event)
		}
	}
	return err
}

func (f *soakFeed) apply(event replication.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch e := event.(type) {
	case *replication.XIDEvent:
		f.committed = e.GSet
	case *replication.RowsEvent:
		if string(e.Table.Table) != "t" {
			return
		}
		for _, row := range printableRows(e.Rows) { // An update's new image follows its old one.
			named := map[string]any{}
			for i, name := range e.Table.ColumnNameString() {
				named[name] = row[i]
			}
			f.rows[fmt.Sprint(named["id"])] = fmt.Sprint(named["v"])
		}
	}
}

func (f *soakFeed) requireRowsOf(t *testing.T, primary *harness.Server) {
	t.Helper()
	want := map[string]string{}
	for _, row := range primary.Query(t, "SELECT id, v FROM d.t") {
		want[row[0]] = row[1]
	}
	harness.Eventually(t, func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		if !maps.Equal(f.rows, want) {
			return fmt.Errorf("the CDC client has %v, want %v; its last error: %w", f.rows, want, f.lastErr)
		}
		return nil
	})
}
