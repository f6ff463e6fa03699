package integration

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	following "github.com/binlogd/binlogd/internal/replica"
	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// alsoFrom returns the arguments that give a relay a further source, and make it quick to move.
func alsoFrom(source harness.Endpoint) []string {
	address := url.URL{Scheme: "mysql", User: url.User(source.User), Host: source.Addr()}
	return []string{"--source", address.String(), "--failover-after", "1s"}
}

// commitLate returns a transaction that begins in so many seconds, and commits two seconds after its statement.
// A replica of MariaDB or MySQL 5.7 logs it with another time than the primary.
func commitLate(seconds int, statement string) []string {
	return []string{fmt.Sprint("SET timestamp = UNIX_TIMESTAMP() + ", seconds), "BEGIN", statement, "SET timestamp = @@timestamp + 2", "COMMIT", "SET timestamp = DEFAULT"}
}

// standBy makes replica a read-only replica of primary, and waits for it to catch up.
func standBy(t *testing.T, replica, primary *harness.Server) {
	t.Helper()
	replica.SetGlobal(t, "read_only", 1)
	replica.Replicate(t, primary.Endpoint, harness.AutoPosition)
	replica.WaitGTIDs(t, primary.GTIDs(t))
}

// detach ends a server's life as a replica.
func detach(t *testing.T, replica *harness.Server) {
	t.Helper()
	replica.Admin(t, "STOP REPLICA", "RESET REPLICA ALL")
}

func promote(t *testing.T, replica *harness.Server) {
	t.Helper()
	detach(t, replica)
	replica.SetGlobal(t, "read_only", 0)
}

func applyInParallel(t *testing.T, replica *harness.Server) {
	t.Helper()
	switch replica.Version {
	case harness.MariaDB, harness.MariaDB118:
		replica.SetGlobal(t, "slave_parallel_threads", 8)
	case harness.MySQL57:
		replica.SetGlobal(t, "slave_parallel_type", "LOGICAL_CLOCK")
		fallthrough
	default:
		replica.SetGlobal(t, "replica_parallel_workers", 8)
	}
}

func requireEndsAs(t *testing.T, primary *harness.Server, replicas ...*harness.Server) {
	t.Helper()
	for _, replica := range replicas {
		replica.WaitGTIDs(t, primary.GTIDs(t))
		replica.RequireEqual(t, primary)
	}
}

// requireEachOnce has the stock mysqlbinlog verify every file, and finds no GTID twice.
func requireEachOnce(t *testing.T, v harness.Version, dir string, options ...string) {
	t.Helper()
	args := append([]string{"--no-defaults", "--verify-binlog-checksum", "--base64-output=DECODE-ROWS"}, options...)
	for _, name := range harness.BinlogNames(t, dir) {
		args = append(args, filepath.Join(dir, name))
	}
	printed := harness.MustRun(t, exec.CommandContext(t.Context(), v.Program(t, "mysqlbinlog"), args...))
	seen := map[string]bool{}
	for line := range strings.Lines(printed) {
		if !strings.Contains(line, "GTID_NEXT= '") && !strings.Contains(line, "\tGTID ") || strings.Contains(line, "AUTOMATIC") {
			continue
		}
		_, line, _ = strings.Cut(line, "GTID")
		if id := gtidInInfo.FindString(line); seen[id] {
			t.Errorf("the archive holds %s twice", id)
		} else if id != "" {
			seen[id] = true
		}
	}
	if len(seen) == 0 {
		t.Error("mysqlbinlog shows no GTID")
	}
}

// A handover is an archive of a primary's binlogs, with fetching stopped, and a
// replica that may take the primary's place.
type handover struct {
	*fetcher
	primary, candidate *harness.Server
}

// newHandover returns with d.t created on both servers and in the archive.
func newHandover(t *testing.T, primary, candidate *harness.Server) handover {
	t.Helper()
	h := handover{newFetcher(t, primary.Endpoint), primary, candidate}
	h.config.FailoverAfter = 2 * h.config.Heartbeat
	h.write(t, createTable...)
	standBy(t, candidate, primary)
	return h
}

// write runs statements on the primary, and brings the archive up to date.
func (h handover) write(t *testing.T, statements ...string) {
	t.Helper()
	h.primary.Exec(t, statements...)
	h.start(t).awaitEnd(t, h.primary)
	h.stop()
}

func (f *fetcher) list(t *testing.T, sources ...harness.Endpoint) {
	t.Helper()
	f.config.Sources = nil
	for _, source := range sources {
		f.config.Sources = append(f.config.Sources, sourceList(t, source, "")...)
	}
}

// requireRefused names only the candidate, which must leave the archive as it is.
func (h handover) requireRefused(t *testing.T, kind following.Kind, words ...string) {
	t.Helper()
	manifest := filepath.Join(h.dir, ".binlogd", "manifest.json")
	before, err := os.ReadFile(manifest)
	harness.Check(t, err)
	h.list(t, h.candidate.Endpoint)
	end := h.start(t).end()
	h.awaitCause(t, kind, words...)
	h.stop()
	if after, _ := os.ReadFile(manifest); h.end() != end || string(after) != string(before) {
		t.Fatalf("the archive has changed: it ends at %s and not %s, with the manifest %s", h.end(), end, after)
	}
}

// awaitHistory waits until the archive is streaming from source, and has all that it has.
func (f *fetcher) awaitHistory(t *testing.T, source *harness.Server) {
	t.Helper()
	f.await(t, "the history of server "+fmt.Sprint(source.ServerID), func(s following.Status) bool {
		have := harness.CanonicalGTIDs(f.archive.State().Executed.Position().String())
		return s.State == following.Streaming && s.Source.ServerID == source.ServerID && have == source.GTIDs(t)
	})
}

// requireRebuilds replays the archive into an empty server, which must end as origin.
func (f *fetcher) requireRebuilds(t *testing.T, origin *harness.Server, mysqlbinlogOptions ...string) {
	t.Helper()
	f.awaitHistory(t, origin)
	replica := harness.Borrow(t, origin.Version)
	link := follow(t, replica, f.serve(t), harness.At(firstPosition))
	replica.WaitApplied(t, f.end())
	replica.RequireEqual(t, origin)
	link.RequireConnections(t, 1)
	requireEachOnce(t, origin.Version, f.dir, mysqlbinlogOptions...)
}

func (f *fetcher) awaitObstacle(t *testing.T, kind following.Kind, words string) {
	t.Helper()
	f.await(t, words, func(s following.Status) bool {
		return s.Failover != nil && s.Failover.Kind == kind && strings.Contains(s.Failover.Error(), words)
	})
}

func forgetCheckpoint(t *testing.T, dir string) {
	t.Helper()
	harness.Check(t, os.RemoveAll(filepath.Join(dir, ".binlogd", "checkpoint")))
}

func awaitRows(t *testing.T, server *harness.Server, atLeast int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if server.Value(t, fmt.Sprint("SELECT COUNT(*) >= ", atLeast, " FROM d.t")) != "1" {
			return fmt.Errorf("d.t has fewer than %d rows", atLeast)
		}
		return nil
	})
}
