package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// These tests give restore targets on which plain replication goes wrong, often silently.

var bothFlavors = []harness.Version{harness.MySQL84, harness.MariaDB}

func TestRestoreRefusesFilters(t *testing.T) {
	t.Parallel()
	versions := []harness.Version{harness.MySQL57, harness.MySQL84, harness.MariaDB}
	harness.TheseVersions(t, versions, func(t *testing.T, v harness.Version) {
		r := smallRestoreFixture(t, harness.Borrow(t, v))
		if v.IsMariaDB() {
			r.target.SetGlobal(t, "replicate_ignore_table", "d.t")
		} else {
			r.target.Exec(t, "CHANGE REPLICATION FILTER REPLICATE_IGNORE_TABLE = (d.t)")
			defer r.target.Exec(t, "CHANGE REPLICATION FILTER REPLICATE_IGNORE_TABLE = ()")
		}
		requireMentions(t, r.refuse(t, "--dry-run"), "replicate_ignore_table=d.t")
		history := r.target.GTIDs(t)
		requireMentions(t, r.refuse(t), "replicate_ignore_table=d.t")
		if got := r.target.GTIDs(t); got != history {
			t.Fatalf("the target's GTIDs have moved from %s to %s", history, got)
		}
	})
}

func TestRestoreOntoMySQL57WithDefaults(t *testing.T) {
	harness.Parallel(t)
	r := smallRestoreFixture(t, harness.Start(t, harness.MySQL57, "--server-id=0", "--skip-log-bin",
		"--skip-log-slave-updates", "--master-info-repository=FILE", "--relay-log-info-repository=FILE"))
	requireMentions(t, r.refuse(t), "server_id 0", "restart it with --server-id")
	r.target.Exec(t, "SET GLOBAL server_id=7")
	requireMentions(t, r.refuse(t), "restart it with --server-id")

	r.target.Restart(t, "--server-id=7", "--slave-parallel-workers=4")
	requireMentions(t, r.restore(t), "one applier thread only", "master_info_repository from 'FILE' to 'TABLE'")
	r.requireRestored(t)
}

// The workers that wait for their turn to commit stop with errors of their own.
func TestRestoreReportsTheErrorOfTheFailedTransaction(t *testing.T) {
	harness.Parallel(t)
	r := smallRestoreFixture(t, harness.Start(t, harness.MySQL96, "--performance-schema=ON"))
	r.query = "?tls=disabled" // 9.6 insists on TLS unless its channel is told otherwise
	r.target.Exec(t, "CHANGE REPLICATION FILTER REPLICATE_DO_DB = (other)")
	requireMentions(t, r.refuse(t, "--dry-run"), "replicate_do_db=other")
	r.target.Exec(t, "CHANGE REPLICATION FILTER REPLICATE_DO_DB = ()")

	r.origin.Exec(t, "CREATE TABLE d.other (id INT PRIMARY KEY)")
	r.restore(t)
	r.origin.Exec(t, "INSERT INTO d.other VALUES (-1)") // a channel's first transaction runs alone
	failing := r.commit(t, insertRow(4))
	for id := range 20 {
		r.origin.Exec(t, fmt.Sprintf("INSERT INTO d.other VALUES (%d)", id))
	}
	r.target.Exec(t, "SET sql_log_bin=0", insertRow(4))
	configuration, unlock := r.configuration(t), r.lockTable(t, "d.t")
	process := harness.Background(t, r.command(t))
	r.awaitThread(t, "state LIKE 'Waiting for preceding transaction%'")
	unlock()
	result := process.Wait(t)
	requireExit(t, result, 1)
	requireMentions(t, result.Stderr, "at "+failing, "error 1062", "Duplicate entry '4'")
	r.requireConfiguration(t, configuration)

	r.restore(t, "--skip", failing)
	r.requireRestored(t)
}

// Left alone, MariaDB would replay from the beginning, and replace each table as it came to it.
func TestRestoreOntoMariaDBWithDataAndNoPosition(t *testing.T) {
	harness.Parallel(t)
	r := newRestoreFixture(t, harness.Borrow(t, harness.MariaDB), harness.Borrow(t, harness.MariaDB), true)
	created := r.commit(t, "CREATE TABLE d.kept (id INT)", insertRow(1))
	r.backUp(t, "d")
	r.origin.Exec(t, insertRow(2))
	r.load(t)
	r.target.Exec(t, "SET GLOBAL gtid_slave_pos=''", "INSERT INTO d.kept VALUES (1)")

	requireMentions(t, r.refuse(t), "no GTIDs that show where to start", "--from FILE:POS or --after GTIDS")
	requireMentions(t, r.refuse(t, "--from", created), "already has d.kept", "check the start")
	r.target.Exec(t, "DELETE FROM d.kept")
	r.restore(t, "--after", dumpedState.FindStringSubmatch(r.dump)[1])
	r.requireRestored(t)
}

func TestRestoreOntoStrictMariaDBThatLoggedTheDump(t *testing.T) {
	harness.Parallel(t)
	r := smallRestoreFixture(t, harness.Borrow(t, harness.MariaDB))
	r.target.SetGlobal(t, "gtid_strict_mode", 1)
	if r.target.Value(t, "SELECT SUBSTRING_INDEX(@@gtid_binlog_pos, '-', -1) > 5") != "1" {
		t.Fatal("loading the dump has not taken the target's own GTIDs past the origin's")
	}
	requireMentions(t, r.restore(t), "gtid_strict_mode from 'ON' to 'OFF'")
	r.requireRestored(t)
}

// MySQL would wait forever, and MariaDB would advance its GTIDs and apply nothing.
func TestRestoreOntoTheOriginsServerID(t *testing.T) {
	t.Parallel()
	harness.TheseVersions(t, bothFlavors, func(t *testing.T, v harness.Version) {
		r := smallRestoreFixture(t, harness.Borrow(t, v))
		r.target.SetGlobal(t, "server_id", r.origin.ServerID)
		requireMentions(t, r.restore(t), fmt.Sprintf("server_id from '%d'", r.origin.ServerID))
		r.requireRestored(t)
	})
}

func TestRestoreAcrossGTIDModes(t *testing.T) {
	t.Parallel()
	for gtids, mode := range map[bool]string{true: "OFF_PERMISSIVE", false: "ON_PERMISSIVE"} {
		t.Run(fmt.Sprintf("gtids=%t", gtids), func(t *testing.T) {
			harness.Parallel(t)
			r := borrowRestoreFixture(t, harness.MySQL84, gtids)
			r.origin.Exec(t, insertRow(1))
			r.target.SetGTIDMode(t, !gtids)
			requireMentions(t, r.refuse(t), "SET GLOBAL gtid_mode="+mode)
			r.target.SetGlobal(t, "gtid_mode", mode)
			r.restore(t)
			r.requireTables(t, r.origin.Checksums(t))
		})
	}
}

func TestRestoreWithFewPrivileges(t *testing.T) {
	t.Parallel()
	versions := []harness.Version{harness.MySQL57, harness.MySQL84, harness.MariaDB}
	harness.TheseVersions(t, versions, func(t *testing.T, v harness.Version) {
		r := borrowRestoreFixture(t, v, true)
		r.origin.Exec(t, insertRow(1))
		r.login.User = "operator"
		account := "operator@'" + harness.Host + "'"
		unlogged := func(statement string) { r.target.Exec(t, "SET sql_log_bin=0", statement) }
		unlogged("CREATE USER " + account + " IDENTIFIED BY '" + harness.Password + "'")

		r.login.Password = ""
		requireMentions(t, r.refuse(t), "BINLOGD_TARGET_PASSWORD")
		r.login.Password = harness.Password

		_, grant, _ := strings.Cut(r.refuse(t), "lacks privileges; run: ")
		unlogged(grant)
		// To this account every server looks empty.
		requireMentions(t, r.refuse(t), "without SELECT on *.*")
		r.restore(t, "--from", "binlog.000001:4")
		r.requireRestored(t)
	})
}

func TestRestoreLeavesOtherReplicationAlone(t *testing.T) {
	t.Parallel()
	harness.TheseVersions(t, bothFlavors, func(t *testing.T, v harness.Version) {
		r := smallRestoreFixture(t, harness.Borrow(t, v))
		link := harness.NewProxy(t, r.origin.Endpoint)
		link.Allow(0)
		r.target.Replicate(t, link.Endpoint, harness.AutoPosition)
		requireMentions(t, r.refuse(t), "is replicating from "+link.Addr())
		stopping := harness.Background(t, v.ClientCommand(t, "mysql", r.target.Endpoint, "-e", v.Spell("STOP REPLICA")))
		harness.Eventually(t, func() error {
			link.Cut()
			if stopping.Running() {
				return fmt.Errorf("the receiver still waits for %s", link.Addr())
			}
			return nil
		})

		unlock := r.lockTable(t, "d.t")
		first := harness.Background(t, r.command(t))
		r.awaitThread(t, waitsForLock)
		second := harness.Run(t, r.command(t))
		requireExit(t, second, 1)
		requireMentions(t, second.Stderr, "another binlogd restore is running")
		unlock()
		result := first.Wait(t)
		requireExit(t, result, 0)
		requireMentions(t, result.Stdout, "has a stopped channel from "+link.Addr())
		r.requireRestored(t)
		if left := r.channels(t); len(left) != 1 || !slices.Contains(left[0], fmt.Sprint(link.Port)) {
			t.Fatalf("the target is left with the channels %q, want its own", left)
		}
	})
}

func TestRestoreThatTheTargetCannotReach(t *testing.T) {
	t.Parallel()
	harness.TheseVersions(t, bothFlavors, func(t *testing.T, v harness.Version) {
		r := smallRestoreFixture(t, harness.Borrow(t, v))
		flags, link := proxyToSource(t)
		link.CutAfter(func() int64 { return 1 })
		requireMentions(t, r.refuse(t, flags...), "cannot connect to this machine at "+link.Addr(), "--advertise")
		r.restore(t)
		r.requireRestored(t)
	})
}

// The channel starts again with the server, and the one-time account is gone by then.
func TestRestoreAfterTheTargetCrashed(t *testing.T) {
	t.Parallel()
	harness.Long(t)
	harness.TheseVersions(t, bothFlavors, func(t *testing.T, v harness.Version) {
		r := smallRestoreFixture(t, harness.Start(t, v, harness.Durable...))
		r.lockTable(t, "d.t")
		process, link := r.startBehindProxy(t, harness.Unlimited)
		r.awaitThread(t, waitsForLock)
		link.Stall()
		r.target.Kill()
		result := process.Wait(t)
		requireExit(t, result, 1)
		requireMentions(t, result.Stderr, "Cleanup failed", "the next restore removes them")

		r.origin.Exec(t, insertRow(4))
		r.target.Start(t)
		requireExit(t, harness.Run(t, r.command(t)), 0)
		r.requireRestored(t)
		if left := r.channels(t); len(left) > 0 {
			t.Fatalf("the target is left with the channel %q", left)
		}
	})
}

// Such a target advances its GTIDs past a change that has failed.
func TestRestoreRefusesATargetThatSkipsErrors(t *testing.T) {
	harness.Parallel(t)
	r := smallRestoreFixture(t, harness.Start(t, harness.MariaDB, "--slave-skip-errors=1062"))
	requireMentions(t, r.refuse(t), "slave_skip_errors=1062", "restart it without that")
}
