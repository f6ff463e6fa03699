package integration

import (
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func awaitSameFiles(t *testing.T, primary harness.Endpoint, origin *harness.Server) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got, want := primary.Query(t, "SHOW BINARY LOGS"), origin.Query(t, "SHOW BINARY LOGS"); !reflect.DeepEqual(got, want) {
			return fmt.Errorf("the files are %v, want %v", got, want)
		}
		return nil
	})
}

func TestLiveDirectoryGrowsRotatesAndIsPurged(t *testing.T) {
	t.Parallel()
	harness.EachVersion(t, func(t *testing.T, v harness.Version) {
		origin, replica := borrowWithTable(t, v), harness.Borrow(t, v)
		origin.SetGlobal(t, "max_binlog_size", 64<<10)
		tw := newTwins(t, origin)
		link := follow(t, replica, tw.binlogd.Endpoint, harness.AutoPosition)

		const rows = "--table-size=500"
		harness.MustRun(t, origin.SysbenchCommand(t, "oltp_write_only", rows, "prepare"))
		for range 2 {
			harness.MustRun(t, origin.SysbenchCommand(t, "oltp_write_only", rows, "--threads=2", "--events=150", "run"))
			rotate(t, origin)
			requireCatchesUp(t, replica, origin)
			tw.requireSameAnswer(t, harness.DumpRequest{})

			origin.Exec(t, "PURGE BINARY LOGS TO '"+origin.End(t).File+"'")
			awaitSameFiles(t, tw.binlogd.Endpoint, origin)
			tw.requireSameAnswer(t, harness.DumpRequest{ByGTID: true}).requireRefusal(t)
			tw.requireSameAnswer(t, harness.DumpRequest{From: firstPosition}).requireRefusal(t, firstPosition.File)
		}
		if !v.IsMariaDB() {
			const purged = "SELECT @@GLOBAL.gtid_purged"
			if got, want := tw.binlogd.Value(t, purged), origin.Value(t, purged); got != want {
				t.Errorf("gtid_purged is %q, want %q", got, want)
			}
		}
		origin.Exec(t, insertRow(1))
		requireCatchesUp(t, replica, origin)
		link.RequireConnections(t, 1)
	})
}

func TestLiveDirectoryIsFollowedThroughItsServersCrash(t *testing.T) {
	binlogdOnly(t)
	t.Parallel()
	harness.TheseVersions(t, oneOfEachFlavour, func(t *testing.T, v harness.Version) {
		origin, replica := borrowWithTable(t, v), harness.Borrow(t, v)
		link := follow(t, replica, serveLive(t, origin).Endpoint, harness.At(firstPosition))
		origin.Exec(t, insertRow(1))
		requireCatchesUp(t, replica, origin)

		origin.Kill()
		origin.Start(t)
		origin.Exec(t, insertRow(2))
		requireCatchesUp(t, replica, origin)

		origin.Restart(t)
		origin.Exec(t, insertRow(3))
		requireCatchesUp(t, replica, origin)
		link.RequireConnections(t, 1)
	})
}

// The directory is a replica's, so it holds relay logs too. Its server is down, so any change is binlogd's.
func TestDataDirectoryIsNeverWritten(t *testing.T) {
	binlogdOnly(t)
	t.Parallel()
	harness.TheseVersions(t, oneOfEachFlavour, func(t *testing.T, v harness.Version) {
		origin, replica := borrowWithTable(t, v), harness.Borrow(t, v)
		replica.Replicate(t, origin.Endpoint, harness.AutoPosition)
		requireCatchesUp(t, replica, origin)
		replica.Kill()
		before := fileStamps(t, replica.DataDir)

		binlogd := harness.NewBinlogd(t, replica.DataDir)
		binlogd.StateDir = ""
		binlogd.Start(t)
		if got := ask(t, binlogd.Endpoint, harness.DumpRequest{ByGTID: true}); got.transactions() != len(createTable) {
			t.Errorf("%d transactions were sent, want %d; the stream ended with %v", got.transactions(), len(createTable), got.refusal)
		}
		binlogd.Stop(t)
		harness.MustRun(t, harness.BinlogdCommand(t, "ls", replica.DataDir))
		harness.MustRun(t, harness.BinlogdCommand(t, "verify", replica.DataDir))

		if after := fileStamps(t, replica.DataDir); !maps.Equal(after, before) {
			maps.DeleteFunc(after, func(path, stamp string) bool { return before[path] == stamp })
			t.Errorf("the directory has changed: %v", after)
		}
	})
}

// fileStamps includes directories, whose times show even a file that was made and removed again.
func fileStamps(t *testing.T, dir string) map[string]string {
	t.Helper()
	stamps := map[string]string{}
	harness.Check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			stamps[path] = fmt.Sprint(info.Mode(), info.Size(), info.ModTime())
		}
		return err
	}))
	return stamps
}
