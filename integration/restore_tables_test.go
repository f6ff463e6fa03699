package integration

import (
	"slices"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func TestADryRunComparesTheRangeWithTheTargetsTables(t *testing.T) {
	eachPolicyVersion(t, func(t *testing.T, v harness.Version) {
		r := borrowRestoreFixture(t, v, true)
		r.origin.Exec(t, createStore...)
		r.backUp(t, "store", "d")
		r.origin.Exec(t, slices.Concat(storeTraffic(100), []string{
			"CREATE TABLE store.later (id INT)", "INSERT INTO store.later VALUES (1)", "ALTER TABLE store.log ADD added INT", "UPDATE store.log SET added = 1",
			"SET sql_log_bin = 0", "CREATE TABLE mysql.rds_heartbeat2 (id INT PRIMARY KEY, value BIGINT)", "SET sql_log_bin = 1, binlog_format = STATEMENT",
			"INSERT INTO mysql.rds_heartbeat2 (id, value) VALUES (1, 1790000000000) ON DUPLICATE KEY UPDATE value = 1790000000000",
			"SET sql_log_bin = 0", "DROP TABLE mysql.rds_heartbeat2",
		})...)
		for change, want := range map[string]string{
			"DROP DATABASE d":                       "lacks the database d",
			"DROP TABLE store.log":                  "lacks the table store.log",
			"ALTER TABLE store.items DROP note":     "it has 4 columns on the target, and 5 in the log",
			"ALTER TABLE store.log MODIFY n BIGINT": "store.log differs from its rows",
		} {
			r.reload(t)
			r.target.Exec(t, "SET sql_log_bin = 0", change)
			requireMentions(t, r.refuse(t, "--dry-run"), want)
		}
		r.reload(t)
		requireMentions(t, r.restore(t, "--dry-run"), "the target has all that the range changes")
		r.restore(t)
		r.requireRestored(t)
	})
}

// The dump does not show that the parent is itself a child.
func TestAPartialRestoreRefusesACascadeThroughAnUnknownTable(t *testing.T) {
	eachPolicyVersion(t, func(t *testing.T, v harness.Version) {
		if v == harness.MySQL96 {
			t.Skip("it logs cascades")
		}
		r := borrowRestoreFixture(t, v, true)
		r.origin.Exec(t, between("USE d",
			[]string{"CREATE TABLE shops (id INT PRIMARY KEY)", "CREATE TABLE users (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES shops (id) ON DELETE CASCADE)"},
			"CREATE TABLE orders (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES users (id) ON DELETE CASCADE)",
			"INSERT INTO shops VALUES (1)", "INSERT INTO users VALUES (1)", "INSERT INTO orders VALUES (1)")...)
		backup := "--backup=" + r.dumpToFile(t, "d", "orders")
		r.origin.Exec(t, "DELETE FROM d.shops")
		requireMentions(t, r.refuse(t, backup, "--include=d.orders"), "the foreign keys of its parent d.users are unknown")
	})
}

func TestKeepGoingLeavesOutBothHalvesOfAFailedXATransaction(t *testing.T) {
	eachRestoreFixture(t, func(t *testing.T, r *restoreFixture) {
		r.backUp(t, "store", "d")
		r.origin.Exec(t, "XA START 'x'", insertRow(1), "XA END 'x'", "XA PREPARE 'x'", "XA COMMIT 'x'", insertRow(2))
		r.load(t)
		r.target.Exec(t, "SET sql_log_bin = 0", insertRow(1))
		requireMentions(t, r.run(t, 1, append(r.start(), "--keep-going")...).Stdout, "Reached the end", "Error 1062 in 1 transaction")
		r.requireTables(t, r.origin.Checksums(t))
	})
}

func TestKeepGoingListsTheFailuresByCause(t *testing.T) {
	eachRestoreFixture(t, func(t *testing.T, r *restoreFixture) {
		r.backUp(t, "store", "d")
		r.origin.Exec(t, append(storeTraffic(100), "CREATE TABLE store.later (id INT)", insertRow(500))...)
		for _, speed := range []string{"--fast=false", "--fast"} {
			r.reload(t)
			r.target.Exec(t, "SET sql_log_bin = 0", insertRow(103), insertRow(107), "CREATE TABLE store.later (id INT)")
			result := r.run(t, 1, append(r.start(), "--keep-going", speed)...)
			requireMentions(t, result.Stdout, "Reached the end: applied 37 transactions, and 3 failed", "Error 1062 in 2 transactions", "Error 1050 in 1 transaction")
			r.requireTables(t, r.origin.Checksums(t))
		}
	})
}
