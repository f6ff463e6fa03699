package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

const toRestore = "`binlogd restore`"

func TestFlashbackRefuses(t *testing.T) {
	eachUndoServer(t, func(r undoFixture) {
		r.run("what the log has no rows for", refuseStatements)
		r.run("an ALTER in the range", refuseAlterInRange)
		r.run("later DDL that loses values", refuseLaterDDL)
		r.run("minimal images", refuseMinimalImages)
		r.run("partial JSON", refusePartialJSON)
		r.run("a gap", refuseGaps)
		r.run("a range with nothing in it", refuseInvalidRequests)
	})
}

func refuseStatements(r undoFixture) {
	for statement, words := range map[string]string{
		"DROP TABLE orders": "DROP TABLE on shop.orders",
		"TRUNCATE orders":   "TRUNCATE TABLE on shop.orders",
		"SET binlog_format = 'STATEMENT'; DELETE FROM orders WHERE id = 1": "DELETE on shop.orders in statement format",
		"SET binlog_format = 'MIXED'; UPDATE orders SET a = 'x'":           "UPDATE on shop.orders in statement format",
		"CREATE USER someone": "CREATE USER",
	} {
		r.exec("DROP TABLE IF EXISTS orders", createOrders, fillOrders)
		accident := r.commit(strings.Split(statement, "; ")...)
		r.refused(accident, at(accident), words, toRestore)
	}
}

func refuseAlterInRange(r undoFixture) {
	r.exec(createOrders, fillOrders, "CREATE TABLE other (id INT PRIMARY KEY)")
	first, alter := r.commit("UPDATE orders SET a = 'x'"), r.commit("ALTER TABLE orders ADD b INT AFTER a")
	r.exec("DELETE FROM orders", "INSERT INTO other VALUES (1)", "ANALYZE TABLE other")
	r.refused(first[:2], at(alter), "ALTER TABLE on shop.orders", toRestore)
	r.refused(append(first[:2:2], "--table", "orders"), at(alter))
	r.undo(first[:2], "--table", "other")
	r.requireRows("SELECT * FROM shop.other", "")
}

func refuseLaterDDL(r undoFixture) {
	r.exec(createOrders, fillOrders)
	accident := r.commit("DELETE FROM orders")
	r.exec("CREATE TABLE other (id INT)", "DROP TABLE other", "CREATE TABLE IF NOT EXISTS orders (id INT)",
		"OPTIMIZE TABLE orders", "CREATE USER someone")
	r.script(accident)
	r.exec("FLUSH BINARY LOGS", "INSERT INTO orders VALUES (8, '', '')")
	r.exec("ALTER TABLE orders MODIFY c VARCHAR(1) AFTER id")
	for _, policy := range []string{"fail", "skip", "merge", "overwrite"} {
		r.refused(append(accident, "--on-conflict", policy), "a later ALTER TABLE has made its column c unable", toRestore)
	}
	accident = r.commit("UPDATE orders SET a = 'x'")
	swap := r.commit("CREATE TABLE _orders_new LIKE orders", "INSERT INTO _orders_new SELECT * FROM orders",
		"RENAME TABLE orders TO _orders_old, _orders_new TO orders")
	r.refused(accident, swap[3], "renames shop.orders, and another table now has that name")
	accident = r.commit("UPDATE orders SET a = 'y'")
	r.refused(accident, at(r.commit("TRUNCATE orders")), "TRUNCATE TABLE on shop.orders")
	r.exec("INSERT INTO orders (id) VALUES (8)")

	accident = r.commit("DELETE FROM orders")
	r.exec("SET sql_log_bin = 0", "ALTER TABLE orders ADD b INT FIRST")
	r.exec("INSERT INTO orders (id) VALUES (9)")
	r.refused(accident, "without the definition of shop.orders", "contradicts its definition", "--schema")
	r.exec("DROP TABLE orders", createOrders, fillOrders)

	accident = r.commit("DELETE FROM orders")
	r.exec("SET sql_log_bin = 0", "DROP TABLE orders")
	later := r.commit("CREATE TABLE orders (id INT, b INT, a VARCHAR(20), c VARCHAR(20)) COMMENT 'if not exists'")
	r.refused(accident, at(later), "CREATE TABLE on shop.orders")
}

func refuseMinimalImages(r undoFixture) {
	r.exec("CREATE TABLE t (id INT PRIMARY KEY, n INT, b BLOB)", "INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b')")
	for _, change := range [][]string{
		{"SET binlog_row_image = 'MINIMAL'", "DELETE FROM t WHERE id = 1"},
		{"SET binlog_row_image = 'MINIMAL'", "UPDATE t SET n = 5"},
		{"SET binlog_row_image = 'NOBLOB'", "DELETE FROM t"},
	} {
		accident := r.commit(change...)
		r.refused(accident, at(accident), "shop.t with minimal row images", toRestore)
	}
}

func refusePartialJSON(r undoFixture) {
	r.onlyOn(harness.MySQL80, harness.MySQL84, harness.MySQL96)
	r.exec("CREATE TABLE t (id INT PRIMARY KEY, j JSON)")
	insert := r.commit("INSERT INTO t VALUES (1, JSON_OBJECT('a', 1, 'pad', REPEAT('x', 99)))")
	accident := r.commit("SET binlog_row_value_options = 'PARTIAL_JSON'", "UPDATE t SET j = JSON_SET(j, '$.a', 2)")
	r.refused(accident, at(accident), "partial JSON", toRestore)
	r.requireContains(r.refused(insert, "1 later change"), at(accident))
}

func refuseGaps(r undoFixture) {
	r.exec(createOrders, fillOrders)
	first := r.commit("DELETE FROM orders WHERE id = 1")
	r.exec("FLUSH BINARY LOGS", "DELETE FROM orders WHERE id = 2", "FLUSH BINARY LOGS",
		"DELETE FROM orders WHERE id = 3")
	broken := *r.server
	broken.DataDir = r.TempDir()
	missing := harness.CopyBinlogs(r, r.server.DataDir, broken.DataDir)[1]
	harness.Check(r, os.Remove(filepath.Join(broken.DataDir, missing)))
	r.server = &broken
	r.refused(first[:2], "an incomplete range", missing, toRestore)
	r.refused(first, "after the range", missing, toRestore)
}

func refuseInvalidRequests(r undoFixture) {
	r.exec(createOrders, fillOrders)
	accident := r.commit("DELETE FROM orders")
	r.refused(append(accident, "--table", "shop.order"), "nothing to undo", "no rows of shop.order;")
	_, report := r.script(accident, "--table", "shop.orders,shop.itmes")
	r.requireContains(report, "Warning: --table shop.itmes matches no table")
	r.refused(append(accident, "--key", "shop.order=1"), "check its spelling")
	r.refused(append(accident, "--key", "shop.orders=4"), "from 1 to 3")
	r.refused(append(accident, "--generated", "shop.orders=a"), "not a generated column")
	r.refused(append(accident, "--table", "orders", "--where", "di=1"), "nothing to undo", "shop.orders has no column di")
}

func TestFlashbackConflicts(t *testing.T) {
	eachUndoServer(t, func(r undoFixture) {
		r.runBoth("a colleague's change to another column", conflictInAnotherColumn)
		r.runBoth("a key that was inserted again", conflictOverKey)
		r.runBoth("a later minimal image", conflictWithMinimalImage)
		r.run("rows with virtual columns", conflictWithVirtualColumns)
		r.run("a later statement", conflictWithStatement)
		r.run("a later file that was not given", conflictInAnUnreadFile)
		r.run("a transaction that the set leaves out", conflictInsideTheRange)
	})
}

func conflictInAnotherColumn(r undoFixture) {
	for policy, want := range map[string]string{
		"skip":      "1 a1 c1, 2 x mine, 3 a3 c3, 4 new new",
		"overwrite": firstOrders + ", 4 new new",
	} {
		r.exec("DROP TABLE IF EXISTS orders", createOrders, fillOrders)
		accident := r.commit("UPDATE orders SET a = 'x'")
		harmless := r.commit("INSERT INTO orders VALUES (4, 'new', 'new')")
		r.requireContains(r.flashback(accident).Stderr,
			"Checked for conflicts up to the archive's end at "+r.server.End(r).String())
		r.exec("FLUSH BINARY LOGS", "UPDATE orders SET a = 'newer' WHERE id = 4",
			"UPDATE orders SET a = 'new' WHERE id = 4")
		colleague := r.commit("UPDATE orders SET c = 'mine' WHERE id = 2")
		report := r.refused(accident, "1 later change", "--on-conflict skip")
		r.requireContains(report, "Conflict: ", at(colleague), "updates 1 row of shop.orders", "=2")
		if strings.Contains(report, at(harmless)) {
			r.Errorf("a change to another row is listed:\n%s", report)
		}
		r.requireContains(r.undo(accident, "--on-conflict", policy), at(colleague))
		r.requireRows(allOrders, want)
	}
}

func conflictOverKey(r undoFixture) {
	for policy, want := range map[string]string{"skip": "1 a1 c1, 2 used again, 3 a3 c3", "overwrite": firstOrders} {
		r.exec("DROP TABLE IF EXISTS orders", createOrders, fillOrders)
		accident := r.commit("DELETE FROM orders")
		later := r.commit("INSERT INTO orders VALUES (2, 'used', 'again')")
		r.requireContains(r.refused(accident, "--on-conflict skip"), at(later), "inserts 1 row of shop.orders")
		script, _ := r.script(accident, "--on-conflict", policy)
		r.apply(script)
		if policy == "skip" {
			r.requireContains(script, "-- Skipped: the delete of shop.orders (")
		}
		r.requireRows(allOrders, want)
	}
}

func conflictWithMinimalImage(r undoFixture) {
	r.exec(createOrders, fillOrders)
	accident := r.commit("UPDATE orders SET a = 'x'")
	later := r.commit("SET binlog_row_image = 'MINIMAL'", "UPDATE orders SET c = 'mine' WHERE id = 2")
	r.requireContains(r.refused(accident, "1 later change"), at(later))
	r.refused(append(accident, "--on-conflict", "overwrite"), "cannot overwrite", at(later))
	script, _ := r.script(accident, "--on-conflict", "skip")
	r.requireContains(script, "undoes 2 row changes")
	r.undo(accident, "--on-conflict", "skip")
	r.requireRows(allOrders, "1 a1 c1, 2 x mine, 3 a3 c3")
}

func conflictWithVirtualColumns(r undoFixture) {
	r.exec("CREATE TABLE t (id INT PRIMARY KEY, n INT, s CHAR(9), v INT AS (n + 1) VIRTUAL, " +
		"w TEXT AS (CONCAT(s, id)) VIRTUAL)")
	previous := r.commit("INSERT INTO t (id, n, s) VALUES (1, 1, 'a'), (2, 2, 'b ')")
	for _, change := range []string{"UPDATE t SET n = n + 5", "UPDATE t SET s = 'c'",
		"REPLACE INTO t (id, n) VALUES (1, 0), (2, 0)", "DELETE FROM t"} {
		next := r.commit(change)
		r.requireContains(r.refused(previous, "later changes"), at(next), "2 rows of shop.t")
		previous = next
	}
}

func conflictWithStatement(r undoFixture) {
	r.exec(createOrders, fillOrders)
	accident := r.commit("UPDATE orders SET a = 'x'")
	later := r.commit("SET binlog_format = 'STATEMENT'", "UPDATE orders SET c = 'mine' WHERE id = 2")
	r.refused(append(accident, "--on-conflict", "skip"), at(later), "statement format", "--on-conflict overwrite")
	script, report := r.script(accident, "--on-conflict", "overwrite")
	r.requireContains(report, "1 later statement may have changed the same rows", at(later))
	r.requireStop(script, "shop.orders (id=2) has changed")
	r.exec("UPDATE orders SET c = 'c2' WHERE id = 2")
	r.apply(script)
	r.requireRows(allOrders, firstOrders)
}

func conflictInAnUnreadFile(r undoFixture) {
	r.exec(createOrders, fillOrders)
	accident, file := r.commit("UPDATE orders SET a = 'x'"), r.server.End(r).File
	r.exec("CREATE TABLE other (id INT)", "FLUSH BINARY LOGS")
	if _, report := r.script(accident); strings.Contains(report, "continues in") {
		r.Errorf("an unnecessary warning:\n%s", report)
	}
	r.exec("UPDATE orders SET c = 'mine'")
	args := []string{"flashback", filepath.Join(r.server.DataDir, file), "--state-dir", r.TempDir()}
	result := harness.Run(r, harness.BinlogdCommand(r, append(args, accident...)...))
	r.requireContains(result.Stderr, "Warning: the log continues in "+r.server.End(r).File)
}

func conflictInsideTheRange(r undoFixture) {
	r.exec(createOrders, fillOrders)
	all := r.commit("UPDATE orders SET a = 'x'", "UPDATE orders SET c = 'mine' WHERE id = 2",
		"DELETE FROM orders WHERE id > 1")
	var gtids []string
	for _, found := range findTransactions(r.T, r.server.DataDir, all...) {
		gtids = append(gtids, found.GTID)
	}
	colleague := gtids[1]
	accident := []string{"--gtids", strings.Join(slices.Delete(gtids, 1, 2), ",")}
	r.requireContains(r.refused(accident, "1 later change"), "Conflict: transaction "+colleague)
	r.undo(accident, "--on-conflict", "skip")
	r.requireRows(allOrders, "1 a1 c1, 2 x mine, 3 a3 c3")
}
