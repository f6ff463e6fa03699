package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// adminConfig returns the arguments that make the usual account an administrator, and add the account "reader".
func adminConfig(t *testing.T) []string {
	t.Helper()
	accounts := fmt.Sprintf("accounts: [{name: admin_too, password: %q, admin: true}, {name: reader, password: %[1]q}, {name: %s, password: %[1]q, admin: true}]\n", harness.Password, harness.User)
	return []string{"--config", saved(t, accounts+"user: unused\n")}
}

func TestTheSourceIsAdministeredBySQL(t *testing.T) {
	binlogdOnly(t)
	t.Parallel()
	harness.TheseVersions(t, oneOfEachFlavour, func(t *testing.T, v harness.Version) {
		const secret = "0nly-f0r-the-new-s0urce"
		old, next := borrowWithTable(t, v), harness.Borrow(t, v)
		old.Exec(t, "CREATE USER other IDENTIFIED BY '"+secret+"'", "GRANT REPLICATION SLAVE ON *.* TO other")
		t.Cleanup(func() { _, _ = old.TryExec("DROP USER other"), next.TryExec("DROP USER other") })
		standBy(t, next, old)
		relay := harness.Relay(t, old.Endpoint, adminConfig(t)...)
		awaitGTIDs(t, relay.Endpoint, old)
		threads := func() string {
			table, err := relay.TryQuery("SHOW SLAVE STATUS")
			harness.Check(t, err)
			i := slices.Index(table.Columns, "Slave_IO_Running")
			return strings.Join(table.Rows[0][i:i+2], " ")
		}
		requireError := func(by harness.Endpoint, statement, want string) {
			t.Helper()
			if err := by.TryExec(statement); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(errors.Unwrap(err).Error(), secret) {
				t.Errorf("%s: %v, want %s", statement, err, want)
			}
		}
		reader := relay.Endpoint
		reader.User = "reader"
		change := fmt.Sprintf("CHANGE REPLICATION SOURCE TO SOURCE_HOST='%s', SOURCE_PORT=%d, SOURCE_USER='other', SOURCE_PASSWORD='%s', SOURCE_AUTO_POSITION=1", harness.Host, next.Port, secret)
		requireError(reader, "STOP REPLICA", "1227")
		requireError(relay.Endpoint, change, "1198")

		// This is how orchestrator brings a server to a position.
		relay.Exec(t, "stop slave io_thread", "start slave sql_thread", "stop slave")
		old.Exec(t, insertRow(1))
		until := old.End(t)
		old.Exec(t, insertRow(2))
		relay.Restart(t)
		awaitCause(t, relay, "an administrator has stopped it")
		if got := threads(); got != "No No" {
			t.Errorf("after STOP and a restart the threads are %s", got)
		}
		relay.Exec(t, fmt.Sprintf("start slave until master_log_file='%s', master_log_pos=%d", until.File, until.Offset))
		awaitCause(t, relay, "it has reached")
		if got := relay.End(t); got != until {
			t.Errorf("UNTIL %s has stopped at %s", until, got)
		}

		requireError(relay.Endpoint, "CHANGE MASTER TO MASTER_PASSWORD="+secret, "1064")
		requireError(relay.Endpoint, "CHANGE MASTER TO MASTER_DELAY=5", "takes only")
		requireError(relay.Endpoint, "CHANGE MASTER TO MASTER_SSL=2", "0 or 1")
		requireError(relay.Endpoint, "CHANGE MASTER TO MASTER_SSL_CA='/nonexistent'", "names no file")
		relay.Exec(t, "STOP REPLICA", change, "START REPLICA")
		next.WaitGTIDs(t, old.GTIDs(t))
		log := relay.Stderr()
		relay.Args[slices.Index(relay.Args, "--source")+1] += "?tls=preferred" // which is no other source
		relay.Restart(t)
		promote(t, next)
		next.Exec(t, insertRow(3))
		awaitGTIDs(t, relay.Endpoint, next)
		if got := statusOf(t, relay).Source.InForce; got != "sql" || threads() != "Yes Yes" || strings.Contains(log+relay.Stderr(), secret) {
			t.Errorf("%s is in force, the threads are %s, or the log has the password", got, threads())
		}

		// The checks are those of any change: the old primary lacks the new one's write.
		relay.Exec(t, "STOP REPLICA", "RESET REPLICA ALL", "START REPLICA")
		awaitCause(t, relay, "the archive is ahead of "+old.Addr())
	})
}

func TestToolsFindBinlogdAndItsReplicas(t *testing.T) {
	binlogdOnly(t)
	harness.Parallel(t)
	primary, replica := borrowWithTable(t, harness.MariaDB), harness.Borrow(t, harness.MariaDB)
	relay := harness.Relay(t, primary.Endpoint)
	awaitGTIDs(t, relay.Endpoint, primary)
	replica.Replicate(t, relay.Endpoint, harness.AutoPosition)
	replica.WaitGTIDs(t, primary.GTIDs(t))

	dsn := fmt.Sprintf("h=%s,P=%d,u=%s,p=%s", harness.Host, primary.Port, primary.User, primary.Password)
	for _, format := range []string{"hostname", "summary"} {
		tree := harness.MustRun(t, exec.CommandContext(t.Context(), harness.Tool(t, "percona-toolkit", "pt-slave-find"), "--recursion-method=hosts", "--report-format="+format, dsn))
		requireMentions(t, tree, primary.Addr(), "\n+- "+relay.Addr(), "\n   +- "+replica.Addr())
	}

	// These are orchestrator's questions.
	if rows := relay.Query(t, "show variables like 'maxscale%'"); len(rows) != 1 || rows[0][0] != "MAXSCALE_VERSION" {
		t.Errorf("a binlog server is known by MAXSCALE_VERSION, and the answer is %v", rows)
	}
	if err := relay.TryExec("SELECT MEMBER_ID, MEMBER_HOST FROM performance_schema.replication_group_members"); err == nil || !strings.Contains(err.Error(), "1146") {
		t.Errorf("only errors 1146 and 1193 are tolerated, and the answer is %v", err)
	}
}

func TestDoctorDoesNotTurnSemiSyncOnForAStandby(t *testing.T) {
	binlogdOnly(t)
	t.Parallel()
	standby := harness.Start(t, harness.MySQL84, "--read-only")
	printed := runCommand(t, "doctor", "--source", standby.URL(), "--semi-sync").Stdout
	if !strings.Contains(printed, "INSTALL PLUGIN") || strings.Contains(printed, "_enabled=ON") {
		t.Errorf("its applier would wait for acknowledgments after this advice:\n%s", printed)
	}
}

func TestDoctorsFixesCureWhatItFinds(t *testing.T) {
	binlogdOnly(t)
	t.Parallel()
	eachMainVersion(t, func(t *testing.T, v harness.Version) {
		options := []string{"--binlog-format=MIXED", "--binlog-row-image=MINIMAL", "--binlog-expire-logs-seconds=3600", "--gtid-mode=OFF"}
		want := []string{"grants", "grants", "gtids", "retention", "row_format", "row_image", "semi_sync"}
		if v == harness.MySQL57 {
			options[2] = "--expire-logs-days=1"
		} else if v.IsMariaDB() {
			options, want = options[:3], slices.Delete(want, 2, 3)
		}
		source := harness.Start(t, v, options...)
		source.Exec(t, "CREATE USER patient IDENTIFIED BY '"+harness.Password+"'", "GRANT REPLICATION SLAVE ON *.* TO patient")
		patient := source.Endpoint
		patient.User = "patient"
		relay := harness.Relay(t, patient, "--semi-sync")
		doctor := func() (checks, fixes []string, exitCode int) {
			var report struct{ Findings []struct{ Check, Fix string } }
			result := runCommand(t, "doctor", "--source", patient.URL(), "--semi-sync", "--json")
			harness.Check(t, json.Unmarshal([]byte(result.Stdout), &report))
			for _, f := range report.Findings {
				checks, fixes = append(checks, f.Check), append(fixes, f.Fix)
			}
			return slices.Sorted(slices.Values(checks)), fixes, result.ExitCode
		}
		checks, fixes, exitCode := doctor()
		if !slices.Equal(checks, want) || exitCode != 1 {
			t.Fatalf("doctor finds %v and exits with %d, want %v", checks, exitCode, want)
		}
		harness.Eventually(t, func() error {
			if shown := statusOf(t, relay).Source.Findings; len(shown) != len(want) {
				return fmt.Errorf("the status has %v", shown)
			}
			return nil
		})
		loadScript(t, source, strings.Join(fixes, "\n"))
		if checks, _, exitCode := doctor(); checks != nil || exitCode != 0 {
			t.Errorf("after its fixes doctor finds %v and exits with %d", checks, exitCode)
		}
	})
}
