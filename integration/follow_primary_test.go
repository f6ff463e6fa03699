package integration

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	following "github.com/binlogd/binlogd/internal/replica"
	"github.com/binlogd/binlogd/internal/testutil/harness"
	"github.com/binlogd/binlogd/server"
)

func TestFollowerKeepsUpWithARunningPrimary(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, v harness.Version) {
		origin := borrowWithTable(t, v)
		rotate(t, origin)
		oldest := purgeAllButNewest(t, origin)
		purged := origin.GTIDs(t)
		f := newFetcher(t, origin.Endpoint)
		f.config.Heartbeat = 0
		f.start(t).requireCopy(t, origin)
		if got := harness.CanonicalGTIDs(f.archive.State().Purged.String()); got != purged || harness.BinlogNames(t, f.dir)[0] != oldest {
			t.Fatalf("the archive starts after %s, want %s", got, purged)
		}
		status := f.Status()
		if s := status.Source; s.ServerID != origin.ServerID || s.Version != origin.Value(t, "SELECT VERSION()") || s.BinlogFormat != "ROW" || s.RowImage != "FULL" {
			t.Errorf("the source is described as %+v", s)
		}

		for i, checksum := range []string{"NONE", "CRC32", "NONE"} {
			origin.SetGlobal(t, "binlog_checksum", checksum)
			origin.Exec(t, insertRow(i))
			rotate(t, origin)
			origin.Exec(t, insertRow(10+i))
			f.requireCopy(t, origin)
			f.requireReconnects(t, int64(i))
			killDumps(t, origin)
			f.await(t, "a new dump", func(s following.Status) bool { return s.Reconnects > int64(i) })
		}
		origin.Exec(t, "PURGE BINARY LOGS BEFORE NOW() + INTERVAL 1 DAY", insertRow(20))
		f.requireCopy(t, origin)
		if problems := f.problems(t); len(problems) > 0 {
			t.Errorf("the archive has problems: %v", problems)
		}
	})
}

func TestFollowerOutlastsRestartsAndCrashes(t *testing.T) {
	eachMainVersion(t, func(t *testing.T, v harness.Version) {
		origin := harness.Start(t, v)
		origin.Exec(t, createTable...)
		f := newFetcher(t, origin.Endpoint).start(t)
		f.awaitEnd(t, origin)
		if v.IsMariaDB() {
			origin.Stop(t)
		} else { // MySQL would wait eight seconds for any replica to leave
			f.stop()
			killDumps(t, origin)
			origin.Stop(t)
			f.start(t)
		}
		f.awaitCause(t, following.Unreachable)
		origin.Start(t, "--server-id=4242")
		origin.Exec(t, insertRow(1))
		f.Reload(f.config) // only to cut the back-off short
		f.requireCopy(t, origin)
		origin.Kill()
		origin.Start(t)
		origin.Exec(t, insertRow(2))
		f.Reload(f.config)
		f.requireCopy(t, origin)
		if problems := f.problems(t); len(problems) > 0 {
			t.Errorf("the archive has problems: %v", problems)
		}
		if slices.Contains(oneOfEachFlavour, v) {
			origin.Kill()
			origin.Start(t, "--log-bin=renamed")
			f.Reload(f.config)
			f.awaitCause(t, following.Renamed, "renamed.000001", "--log-bin")
		}
	})
}

func TestFollowerStartsWhereItIsTold(t *testing.T) {
	harness.TheseVersions(t, oneOfEachFlavour, func(t *testing.T, v harness.Version) {
		origin := borrowWithTable(t, v)
		rotate(t, origin)
		rotate(t, origin)
		for from, want := range map[string]string{"Newest": "binlog.000003", "binlog.000002": "binlog.000002"} {
			f := newFetcher(t, origin.Endpoint)
			f.config.From = from
			f.start(t).requireCopy(t, origin)
			if first := harness.BinlogNames(t, f.dir)[0]; first != want {
				t.Errorf("from %s, the archive starts with %s", from, first)
			}
			f.stop()
		}
		f := newFetcher(t, origin.Endpoint)
		f.config.From = "binlog.000009"
		f.start(t).awaitCause(t, following.BadStart, "binlog.000009", "binlog.000001", "--source-from")
	})
}

func TestFollowerTracksTheGTIDMode(t *testing.T) {
	harness.TheseVersions(t, []harness.Version{harness.MySQL57, harness.MySQL84}, func(t *testing.T, v harness.Version) {
		origin := borrowWithTable(t, v)
		f := newFetcher(t, origin.Endpoint)
		f.config.Heartbeat = harness.Timeout // too slow for the regular look at the settings to help
		f.start(t).awaitEnd(t, origin)
		for i, steps := range [][]string{{"ON_PERMISSIVE", "OFF_PERMISSIVE", "OFF"}, {"OFF_PERMISSIVE", "ON_PERMISSIVE", "ON"}} {
			for _, mode := range steps {
				origin.Exec(t, "SET GLOBAL gtid_mode="+mode)
			}
			origin.Exec(t, insertRow(i))
			f.requireCopy(t, origin)
			if got := f.archive.State().GTIDMode; got != steps[2] {
				t.Errorf("the archive's GTID mode is %s, want %s", got, steps[2])
			}
		}
		f.requireReconnects(t, 0)
	})
}

func TestFollowerYieldsToAnotherWithItsIdentity(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, v harness.Version) {
		origin := borrowWithTable(t, v)
		first, second := newFetcher(t, origin.Endpoint), newFetcher(t, origin.Endpoint)
		first.bePatient()
		first.start(t).awaitEnd(t, origin)
		second.config = first.config
		second.start(t).awaitEnd(t, origin)
		first.awaitCause(t, following.Duplicate, "--server-id")
		second.requireReconnects(t, 0)
	})
}

// requireReplayable has a real replica apply a fetcher's archive.
func (f *fetcher) requireReplayable(t *testing.T, origin *harness.Server) {
	t.Helper()
	for _, name := range harness.BinlogNames(t, f.dir) {
		harness.MustRun(t, exec.Command(origin.Version.Program(t, "mysqlbinlog"), "--no-defaults", "--verify-binlog-checksum", filepath.Join(f.dir, name)))
	}
	relay := f.serve(t)
	for _, clause := range startClauses {
		replica := harness.Borrow(t, origin.Version)
		replica.Replicate(t, relay, clause)
		replica.WaitApplied(t, f.end())
		replica.RequireEqual(t, origin)
	}
}

func (f *fetcher) serve(t *testing.T) harness.Endpoint {
	t.Helper()
	relay, err := server.Start(f.archive, server.Config{Accounts: []server.Account{{Name: harness.User, Password: harness.Password}}})
	harness.Check(t, err)
	t.Cleanup(func() { harness.Check(t, relay.Close()) })
	return harness.Endpoint{Port: relay.Addr().(*net.TCPAddr).Port, User: harness.User, Password: harness.Password}
}

func TestFollowerStoresEncryptedBinlogsInPlainText(t *testing.T) {
	harness.TheseVersions(t, []harness.Version{harness.MySQL80, harness.MariaDB}, func(t *testing.T, v harness.Version) {
		keys := filepath.Join(t.TempDir(), "keys")
		options := []string{"--early-plugin-load=keyring_file.so", "--keyring-file-data=" + keys, "--binlog-encryption=ON"}
		if v.IsMariaDB() {
			harness.Check(t, os.WriteFile(keys, []byte("1;"+strings.Repeat("a5", 32)+"\n"), 0o600))
			options = []string{"--plugin-load-add=file_key_management", "--file-key-management-filename=" + keys, "--encrypt-binlog=ON"}
		}
		origin := harness.Start(t, v, options...)
		f := newFetcher(t, origin.Endpoint)
		f.config.AllowPlaintext = true
		f.start(t)
		// The follower resumes from a file's head, and from its middle.
		for i, statements := range [][]string{nil, createTable, {"FLUSH BINARY LOGS"}, {insertRow(1)}} {
			origin.Exec(t, statements...)
			origin.AwaitCheckpoint(t)
			f.await(t, "the source's end", func(following.Status) bool { return f.end() == origin.End(t) })
			killDumps(t, origin)
			f.await(t, "a new dump", func(s following.Status) bool { return s.Reconnects > int64(i) })
		}
		f.requireReplayable(t, origin)
	})
}

func TestFollowerFollowsAnotherFollower(t *testing.T) {
	harness.TheseVersions(t, oneOfEachFlavour, func(t *testing.T, v harness.Version) {
		origin := borrowWithTable(t, v)
		link := harness.NewProxy(t, origin.Endpoint)
		resume := link.Stall()
		near := newFetcher(t, link.Endpoint).start(t)
		relay := near.serve(t)
		far := newFetcher(t, relay)
		far.config.ServerID, far.config.SemiSync = 778, true
		far.start(t).awaitCause(t, following.Refused, "1105")
		resume()
		rotate(t, origin)
		origin.Exec(t, insertRow(1))
		far.requireCopy(t, origin)

		// Having got ahead of the relay, it waits for the relay to catch up.
		resume = link.Stall()
		origin.Exec(t, insertRow(2), "FLUSH BINARY LOGS", insertRow(3))
		far.config.Sources = sourceList(t, origin.Endpoint, "")
		far.reload(t)
		far.requireCopy(t, origin)
		far.config.Sources = sourceList(t, relay, "")
		far.Reload(far.config)
		far.awaitCause(t, following.Waiting, "has not reached")
		resume()
		origin.Exec(t, insertRow(4))
		far.requireCopy(t, origin)
	})
}
