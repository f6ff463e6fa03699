package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/testutil/harness"
	"github.com/binlogd/binlogd/protocol/gtid"
)

type orphansStatus struct {
	Cause   string
	Archive struct {
		Orphans []struct {
			Path, GTIDs, Cut, After string
			Transactions            int
		}
	}
	Source struct {
		InForce  string `json:"in_force"`
		JoinedAt string `json:"joined_at"`
		Findings []struct{ Check, Fix string }
	}
}

func statusOf(t *testing.T, b *harness.Binlogd, args ...string) (s orphansStatus) {
	t.Helper()
	printed := runCommand(t, append([]string{"status", "--json", "--http", b.HTTPAddr(t)}, args...)...).Stdout
	harness.Check(t, json.Unmarshal([]byte(printed), &s))
	return s
}

func awaitCause(t *testing.T, b *harness.Binlogd, words string, args ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if cause := statusOf(t, b, args...).Cause; !strings.Contains(cause, words) {
			return fmt.Errorf("the status is %q, want %q in it", cause, words)
		}
		return nil
	})
}

// awaitGTIDs waits until a binlogd has exactly the server's history.
func awaitGTIDs(t *testing.T, b harness.Endpoint, of *harness.Server) {
	t.Helper()
	query := "SELECT @@global.gtid_executed"
	if of.Version.IsMariaDB() {
		query = "SELECT @@gtid_binlog_pos"
	}
	harness.Eventually(t, func() error {
		if got, err := b.TryQuery(query); err != nil || harness.CanonicalGTIDs(got.Rows[0][0]) != harness.CanonicalGTIDs(of.Value(t, query)) {
			return errors.Join(fmt.Errorf("binlogd has %v, want %s", got.Rows, of.Value(t, query)), err)
		}
		return nil
	})
}

func TestOrphansAreSetAsideAndTheArchiveContinues(t *testing.T) {
	binlogdOnly(t)
	t.Parallel()
	harness.TheseVersions(t, oneOfEachFlavour, func(t *testing.T, v harness.Version) {
		old, next, lagging, applied := borrowWithTable(t, v), harness.Borrow(t, v), harness.Borrow(t, v), harness.Borrow(t, v)
		old.Exec(t, insertRow(1))
		old.Exec(t, commitLate(0, insertRow(2))...)
		standBy(t, next, old)
		bucket, key := harness.NewBucket(t), harness.NewKey(t)
		relay := harness.NewRelay(t, old.Endpoint, "", append(alsoFrom(next.Endpoint), "--bucket", bucket.URL, "--upload-every=50ms", "--compress-after=0", "--keep-local=0", key)...)
		relay.Start(t)
		awaitGTIDs(t, relay.Endpoint, old)
		relay.WaitUploaded(t)
		node := harness.Serve(t, bucket.URL, key)
		behind, downstream := harness.Relay(t, relay.Endpoint, key), harness.Relay(t, relay.Endpoint, key)
		awaitGTIDs(t, behind.Endpoint, old)
		behind.Stop(t)
		lagging.Replicate(t, relay.Endpoint, harness.At(harness.Position{File: harness.BinlogNames(t, old.DataDir)[0], Offset: 4}))
		lagging.WaitApplied(t, old.End(t))
		lagging.Admin(t, "STOP REPLICA")
		applied.Replicate(t, relay.Endpoint, harness.AutoPosition)

		// The orphans span three files, and change a table that the new primary keeps as it was.
		shared := old.GTIDs(t)
		next.Admin(t, "STOP REPLICA")
		old.Exec(t, "UPDATE d.t SET v = 'orphan' WHERE id = 1")
		rotate(t, old)
		old.Exec(t, insertRow(3), "DELETE FROM d.t WHERE id = 2")
		rotate(t, old)
		old.Exec(t, insertRow(4))
		orphanedEnd := old.End(t)
		applied.WaitGTIDs(t, old.GTIDs(t))
		awaitGTIDs(t, downstream.Endpoint, old)
		awaitGTIDs(t, node.Endpoint, old)
		old.SetGlobal(t, "read_only", 1)
		awaitCause(t, relay, "before it takes writes")
		promote(t, next)
		next.Exec(t, "ALTER TABLE d.t ADD w INT", "INSERT INTO d.t VALUES (3, 'new', 7)")
		awaitCause(t, relay, "it has taken writes, so do not")

		relay.Args = append(relay.Args, "--on-orphans=set-aside")
		relay.Restart(t)
		awaitGTIDs(t, relay.Endpoint, next)
		awaitGTIDs(t, node.Endpoint, next)
		awaitCause(t, downstream, "has set aside orphans")
		downstream.Args = append(downstream.Args, "--on-orphans=set-aside")
		downstream.Restart(t)
		behind.Start(t)
		next.Exec(t, "FLUSH BINARY LOGS", "INSERT INTO d.t VALUES (5, 'later', 8)")
		awaitGTIDs(t, relay.Endpoint, next)
		for _, copied := range []*harness.Binlogd{behind, downstream, node} {
			copied.WaitEnd(t, relay.End(t))
			requireMentions(t, runCommand(t, "verify", copied.Dir, key, "--state-dir", t.TempDir()).Stdout, "OK")
		}
		lagging.Admin(t, "START REPLICA")
		lagging.WaitApplied(t, relay.End(t))
		if got, want := lagging.Checksums(t), next.Checksums(t); !maps.Equal(got, want) {
			t.Errorf("the replica without orphans has %v, want %v", got, want)
		}
		requireMentions(t, applied.WaitRefused(t), "orphans")
		for _, b := range []*harness.Binlogd{relay, node, downstream} {
			if refusal := ask(t, b.Endpoint, harness.DumpRequest{From: orphanedEnd}).refusal; refusal == nil || !strings.Contains(refusal.Message, "orphans") {
				t.Errorf("a reader after the orphans gets %v", refusal)
			}
		}

		orphans := statusOf(t, relay).Archive.Orphans
		if len(orphans) != 1 || orphans[0].Transactions != 4 || len(bucket.Objects(t, "orphans")) != 3 {
			t.Fatalf("the orphans are %v, and %v in the bucket", orphans, bucket.Objects(t, "orphans"))
		}
		requireMentions(t, runCommand(t, "events", orphans[0].Path, key, "--rows").Stdout, "orphan")
		config := saved(t, fmt.Sprintf("archives: [{name: shop, dir: %q, encryption-key-file: %q}]", relay.Dir, keyPath(key)))
		requireMentions(t, runCommand(t, "events", orphans[0].Path, "--config", config, "--rows").Stdout, "orphan")
		requireMentions(t, runCommand(t, "schema", relay.Dir, key).Stdout, "`w`")
		if v.IsMariaDB() && fmt.Sprint(orphans[0].After) != shared {
			t.Errorf("the orphans come after %v, want %s", orphans[0].After, shared)
		}
		undo := harness.MustRun(t, harness.BinlogdCommand(t, "flashback", orphans[0].Path, key, "--after", shared))
		applied.Admin(t, "STOP REPLICA", "RESET REPLICA")
		loadScript(t, applied, undo)
		applied.Admin(t, "RESET BINARY LOGS AND GTIDS")
		applied.SetGTIDs(t, shared)
		applied.Replicate(t, node.Endpoint, harness.AutoPosition)
		requireEndsAs(t, next, applied)
	})
}

func TestOrphansAreNotFetchedAgainFromTheOldPrimary(t *testing.T) {
	binlogdOnly(t)
	t.Parallel()
	v := harness.MySQL84
	old, next := borrowWithTable(t, v), harness.Borrow(t, v)
	standBy(t, next, old)
	detach(t, next)
	old.Exec(t, insertRow(1))
	relay := harness.Relay(t, old.Endpoint)
	awaitGTIDs(t, relay.Endpoint, old)
	relay.Stop(t)
	old.SetGlobal(t, "read_only", 1)

	// The archive is as after a cut at which the new primary went away.
	archive, writer, err := binlogstore.OpenForWriting(t.Context(), relay.Dir, binlogstore.Options{})
	harness.Check(t, err)
	kept, err := gtid.ParseSet(next.GTIDs(t))
	harness.Check(t, err)
	_, err = writer.SetAside(t.Context(), binlogstore.SetAsideRequest{
		Lacks: func(g gtid.GTID) bool { return !kept.Contains(g) }, HasAll: kept.Covers, Check: func(gtid.Set) error { return nil },
	})
	harness.Check(t, errors.Join(err, archive.Close()))

	relay.Args = append(relay.Args, alsoFrom(next.Endpoint)...)
	relay.Start(t)
	harness.Eventually(t, func() error {
		if !strings.Contains(relay.Stderr(), "has the orphans that were just set aside") {
			return errors.New("it has not refused the old primary")
		}
		return nil
	})
	next.SetGlobal(t, "read_only", 0)
	next.Exec(t, insertRow(2))
	awaitGTIDs(t, relay.Endpoint, next)
}

func TestWithoutGTIDsAnOperatorSaysWhereTheNewSourceContinues(t *testing.T) {
	binlogdOnly(t)
	t.Parallel()
	harness.TheseVersions(t, []harness.Version{harness.MySQL57, harness.MySQL84}, func(t *testing.T, v harness.Version) {
		old, next, replica, lagging := harness.Borrow(t, v), harness.Borrow(t, v), harness.Borrow(t, v), harness.Borrow(t, v)
		for _, s := range []*harness.Server{old, next, replica, lagging} {
			s.SetGTIDMode(t, false)
		}
		start := harness.At(old.End(t))
		old.Exec(t, append(createTable, insertRow(1))...)
		lagging.Replicate(t, old.Endpoint, start)
		lagging.WaitApplied(t, old.End(t))
		promote(t, lagging)
		lagging.Exec(t, slices.Repeat([]string{"FLUSH BINARY LOGS"}, 4)...) // Only an earlier file shows that it lagged.
		old.Exec(t, commitLate(2, insertRow(2))...)
		early := next.End(t)
		next.Exec(t, "FLUSH BINARY LOGS")
		next.Replicate(t, old.Endpoint, start)
		next.WaitApplied(t, old.End(t))
		relay := harness.Relay(t, old.Endpoint, adminConfig(t)...)
		relay.WaitEnd(t, old.End(t))
		replica.Replicate(t, relay.Endpoint, start)
		joint := next.End(t)
		relay.Exec(t, "STOP REPLICA")
		next.Exec(t, "FLUSH BINARY LOGS") // Only an earlier file shows that it is ahead.
		old.Exec(t, commitLate(6, "UPDATE d.t SET v = 'not fetched'")...)
		next.WaitApplied(t, old.End(t))
		promote(t, next)
		promoted := next.End(t)
		next.Exec(t, insertRow(3))

		changeTo := func(s *harness.Server, at harness.Position) {
			relay.Exec(t, "STOP REPLICA", fmt.Sprintf("CHANGE MASTER TO MASTER_PORT=%d, MASTER_LOG_FILE='%s', MASTER_LOG_POS=%d", s.Port, at.File, at.Offset), "START REPLICA")
		}
		change := func(at harness.Position) { changeTo(next, at) }
		changeTo(lagging, lagging.End(t))
		awaitCause(t, relay, "had not applied the archive's last transaction")
		change(lagging.End(t)) // the same value, for another server
		awaitCause(t, relay, "will not send")
		change(harness.Position{File: joint.File, Offset: joint.Offset + 1})
		awaitCause(t, relay, "no transaction of")
		for _, wrong := range []harness.Position{early, {File: joint.File, Offset: 4}, promoted, next.End(t)} {
			change(wrong)
			awaitCause(t, relay, fmt.Sprintf("ends at %s on %s, so continuing at %s", joint, next.Addr(), wrong))
		}
		change(joint)
		awaitCause(t, relay, "following")
		for id := 4; id < 10; id += 2 { // Each restart has to find its place by counting, and one has a checkpoint from the file before.
			next.Exec(t, insertRow(id))
			awaitRows(t, replica, id)
			checkpoint, _ := os.ReadFile(filepath.Join(relay.Dir, ".binlogd/checkpoint"))
			next.Exec(t, "FLUSH BINARY LOGS", insertRow(id+1))
			awaitRows(t, replica, id+1)
			relay.Kill()
			harness.Check(t, os.WriteFile(filepath.Join(relay.Dir, ".binlogd/checkpoint"), checkpoint[:len(checkpoint)*(id/2%2)], 0o600))
			relay.Start(t)
		}
		next.Exec(t, insertRow(10))
		awaitRows(t, replica, 10)
		if got, want := replica.Checksums(t), next.Checksums(t); !maps.Equal(got, want) || statusOf(t, relay).Source.JoinedAt != joint.String() {
			t.Errorf("the replica has %v, want %v; the status is %v", got, want, statusOf(t, relay))
		}
	})
}
