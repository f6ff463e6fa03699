package integration

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func TestFlashbackScripts(t *testing.T) {
	eachUndoServer(t, func(r undoFixture) {
		r.runBoth("apply whole or not at all", applyWholeOrNotAtAll)
		r.runBoth("apply nothing after a reconnect", applyAcrossReconnect)
		r.run("stop where MariaDB would overwrite rows", stopAtIdempotentMode)
		r.runBoth("need only the documented grants", applyWithLeastGrants)
		r.run("fit the default packet", applyWithinDefaultPacket)
		r.run("are logged as a new transaction, and fire no trigger", applyAsNewTransaction)
		r.runBoth("stop at a row that has changed since", stopAtUnexpectedRow)
		r.runBoth("wait for a writer that has a row locked", waitForWriter)
		r.runBoth("stop when applied again to a table without a key", stopAtSecondRun)
		r.run("show their rows", showRowsInComments)
		r.format = "sql"
		r.run("never fire a trigger", stopAtTrigger)
	})
}

func applyWholeOrNotAtAll(r undoFixture) {
	r.exec(createOrders, fillOrders)
	script, _ := r.script(r.commit("DELETE FROM orders WHERE id = 1", "DELETE FROM orders WHERE id = 2",
		"DELETE FROM orders WHERE id = 3"))
	r.exec("INSERT INTO orders VALUES (2, 'in the', 'way')")
	r.requireStop(script, "shop.orders (id=2) exists already")
	r.requireContains(r.tryApply(script, "--force").Stderr, "the script was rolled back")
	r.exec("DELETE FROM orders")
	r.apply(script[:strings.LastIndex(script, "COMMIT;")])
	r.requireRows(allOrders, "")

	const session = "SELECT @@autocommit, @@sql_mode, @@time_zone, @@foreign_key_checks, @@character_set_client, " +
		"@@collation_connection;\n"
	result := r.tryApply(session+"an earlier typo;\n"+script+session, "--force")
	if half := len(result.Stdout) / 2; half == 0 || result.Stdout[:half] != result.Stdout[half:] {
		r.Errorf("the session is left changed: %+v", result)
	}
	r.requireRows(allOrders, firstOrders)
}

// At its prompt the client reconnects by itself, and `source` continues.
func applyAcrossReconnect(r undoFixture) {
	r.exec(createOrders, fillOrders)
	script, _ := r.script(r.commit("DELETE FROM orders WHERE id = 1", "UPDATE orders SET a = 'x' WHERE id = 2",
		"INSERT INTO orders VALUES (4, '', '')", "DELETE FROM orders WHERE id = 3"))
	requireUnchanged := r.snapshot()
	afterChange := map[string]string{"sql": "<> 1);\n", "binlog": "+ @@error_count;\n"}[r.format]
	result := r.tryApply(strings.Replace(script, afterChange, afterChange+"connect\n", 1), "--force")
	r.requireContains(result.Stderr, "the script was rolled back")
	requireUnchanged()
}

func stopAtIdempotentMode(r undoFixture) {
	r.onlyOn(harness.MariaDB)
	r.exec(createOrders, fillOrders)
	script, _ := r.script(r.commit("DELETE FROM orders"))
	r.exec("INSERT INTO orders VALUES (2, 'in the', 'way')")
	r.server.SetGlobal(r, "slave_exec_mode", "IDEMPOTENT")
	for _, args := range [][]string{nil, {"--force"}} {
		r.requireContains(r.tryApply(script, args...).Stderr, "ERROR 1231", "slave_exec_mode = STRICT")
		r.requireRows(allOrders, "2 in the way")
	}
}

// Such a server drops the rest of an event at the row that fails, and reports success.
func TestFlashbackStopsOnAServerThatSkipsErrors(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, v harness.Version) {
		if v != harness.MySQL84 {
			harness.Long(t)
		}
		r := undoFixture{T: t, server: harness.Start(t, v, "--slave-skip-errors=1062,1032"), format: "binlog"}
		r.server.Exec(t, "CREATE DATABASE shop")
		r.exec(createOrders, fillOrders)
		script, _ := r.script(r.commit("DELETE FROM orders"))
		r.exec("INSERT INTO orders VALUES (2, 'in the', 'way')")
		for _, args := range [][]string{nil, {"--force"}} {
			r.requireContains(r.tryApply(script, args...).Stderr, "ERROR 1231", "would hide rows that fail")
			r.requireRows(allOrders, "2 in the way")
		}
		r.exec("DELETE FROM orders")
		r.apply("SET @binlogd_allow_skipped_errors = 1;\n" + script)
		r.requireRows(allOrders, firstOrders)
	})
}

func applyWithLeastGrants(r undoFixture) {
	r.exec(createOrders, fillOrders, "CREATE USER fixer IDENTIFIED BY '"+harness.Password+"'")
	r.exec("GRANT SELECT, INSERT, UPDATE, DELETE ON shop.* TO fixer")
	switch {
	case r.format == "sql":
	case r.server.Version == harness.MySQL57:
		r.exec("GRANT SUPER ON *.* TO fixer")
	case r.server.Version.IsMariaDB():
		r.exec("GRANT BINLOG REPLAY ON *.* TO fixer")
	default:
		r.exec("GRANT REPLICATION_APPLIER ON *.* TO fixer")
	}
	script, _ := r.script(r.commit("UPDATE orders SET a = 'x'", "DELETE FROM orders WHERE id = 1",
		"INSERT INTO orders VALUES (4, '', '')"))
	if result := r.tryApply(script, "--user=fixer"); result.ExitCode != 0 {
		r.Fatal(result.Stderr)
	}
	r.requireRows(allOrders, firstOrders)
}

func applyWithinDefaultPacket(r undoFixture) {
	// One statement changes far more than a packet holds, and one row nearly as much.
	packet, largeRow := 4<<20, 1<<20
	if r.server.Version.IsMariaDB() {
		packet, largeRow = 16<<20, 7<<20
	}
	r.exec("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, b LONGBLOB)",
		"INSERT INTO t (b) VALUES (REPEAT('a', 3000))")
	r.exec(slices.Repeat([]string{"INSERT INTO t (b) SELECT b FROM t"}, 11)...)
	r.exec(fmt.Sprintf("INSERT INTO t (b) VALUES (REPEAT('b', %d))", largeRow))
	requireRestored := r.snapshot()
	script, report := r.script(r.commit("UPDATE t SET b = UPPER(CONVERT(b USING latin1))"))
	r.server.SetGlobal(r, "max_allowed_packet", packet)
	r.apply(script)
	requireRestored()
	if strings.Contains(report, "max_allowed_packet") {
		r.Errorf("an unnecessary warning:\n%s", report)
	}
}

func applyAsNewTransaction(r undoFixture) {
	r.exec(createOrders, fillOrders, "CREATE TABLE audit (id INT)",
		"CREATE TRIGGER noted AFTER INSERT ON orders FOR EACH ROW INSERT INTO audit VALUES (NEW.id)")
	statements := []string{"SET timestamp = 1000000000", "DELETE FROM orders WHERE id = 1", "DELETE FROM orders"}
	accident, from, began := r.commit(statements...), r.server.End(r), time.Now().Add(-time.Minute)
	// As after a failover. The old primary would drop events that kept its server id.
	r.server.SetGlobal(r, "server_id", 77)
	r.undo(accident)
	r.requireRows(allOrders, firstOrders)
	r.requireRows("SELECT * FROM shop.audit", "")
	for _, event := range r.server.Query(r, fmt.Sprint("SHOW BINLOG EVENTS FROM ", from.Offset)) {
		if event[3] != "77" {
			r.Errorf("the server logged %q", event)
		}
	}
	logged := findTransactions(r.T, r.server.DataDir, "--from", from.String())
	if len(logged) != 1 || logged[0].GTID == "" || logged[0].Tables[0].Inserted != 3 {
		r.Fatalf("the server logged %+v", logged)
	}
	if committed, err := time.Parse(time.RFC3339, logged[0].Time); err != nil || committed.Before(began) {
		r.Errorf("the flashback is logged at %s", logged[0].Time)
	}
}

func stopAtUnexpectedRow(r undoFixture) {
	r.exec(createOrders, fillOrders)
	script, _ := r.script(r.commit("UPDATE orders SET a = 'x'"))
	r.exec("UPDATE orders SET c = 'C2' WHERE id = 2")
	r.requireStop(script, "shop.orders (id=2) has changed")
}

func waitForWriter(r undoFixture) {
	r.exec(createOrders, fillOrders)
	script, _ := r.script(r.commit("UPDATE orders SET a = 'x'"))
	writer := oneSession(r.T, r.server.Endpoint)
	for _, statement := range []string{"BEGIN", "UPDATE shop.orders SET c = 'mine' WHERE id = 1"} {
		_, err := writer.Exec(statement)
		harness.Check(r, err)
	}
	client := r.server.Version.ClientCommand(r, "mysql", r.server.Endpoint)
	client.Stdin = strings.NewReader(script)
	applying := harness.Background(r, client)
	harness.Eventually(r, func() error {
		if r.rows("SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'SELECT CASE%'") == "0" {
			return errors.New("the script does not wait")
		}
		return nil
	})
	_, err := writer.Exec("COMMIT")
	harness.Check(r, err)
	r.requireContains(applying.Wait(r).Stderr, "shop.orders (id=1) has changed")
	r.requireRows(allOrders, "1 x mine, 2 x c2, 3 x c3")
}

func stopAtSecondRun(r undoFixture) {
	r.exec("CREATE TABLE t (n INT)", "INSERT INTO t VALUES (1), (1), (1), (2)")
	for _, accident := range []string{"DELETE FROM t WHERE n = 2", "DELETE FROM t WHERE n = 1 LIMIT 1", "INSERT INTO t VALUES (1)"} {
		script, _ := r.script(r.commit(accident))
		r.apply(script)
		r.requireStop(script, "shop.t (n=", "has changed")
		r.requireRows("SELECT n FROM shop.t ORDER BY n", "1, 1, 1, 2")
	}
	// The archive no longer shows how many identical rows there are.
	r.purge()
	script, _ := r.script(r.commit("DELETE FROM t WHERE n = 1 LIMIT 1"), "--schema", r.server.URL())
	r.requireStop(script, "SET @binlogd_allow_duplicates = 1")
	r.apply("SET @binlogd_allow_duplicates = 1;\n" + script)
	r.requireRows("SELECT n FROM shop.t ORDER BY n", "1, 1, 1, 2")
}

func showRowsInComments(r undoFixture) {
	r.exec(createOrders, fillOrders)
	script, report := r.script(r.commit("UPDATE orders SET a = 'x' WHERE id = 1", "DELETE FROM orders WHERE id = 2", "INSERT INTO orders VALUES (4, NULL, '')"))
	r.requireContains(script, "-- UPDATE shop.orders (id=1) a='a1' (now 'x')\n", "-- INSERT shop.orders id=2, a='a2', c='c2'\n",
		"-- DELETE shop.orders id=4, a=NULL, c=''\n")
	if strings.Contains(report, "Warning") {
		r.Errorf("a warning that does not apply:\n%s", report)
	}
}

func stopAtTrigger(r undoFixture) {
	r.exec(createOrders, fillOrders, "CREATE TRIGGER shout BEFORE INSERT ON orders FOR EACH ROW SET NEW.a = UPPER(NEW.a)",
		"CREATE USER fixer IDENTIFIED BY '"+harness.Password+"'", "GRANT SELECT, INSERT, UPDATE, DELETE ON shop.* TO fixer")
	r.undo(r.commit("UPDATE orders SET a = 'x'"))
	r.refused(r.commit("DELETE FROM orders WHERE id = 1"), "its trigger shout would fire", "--format binlog")

	r.purge()
	withoutTriggers := saved(r.T, dumpShop(r.T, r.server, true, "--no-data", "--skip-triggers"))
	script, _ := r.script(r.commit("DELETE FROM orders"), "--schema", withoutTriggers)
	r.requireStop(script, "shop.orders has a trigger that would fire on INSERT")
	r.requireContains(r.tryApply(script, "--user=fixer").Stderr, "trigger")
	r.requireRows(allOrders, "")
	r.exec("DROP TRIGGER shout", "GRANT TRIGGER ON shop.* TO fixer")
	if result := r.tryApply(script, "--user=fixer"); result.ExitCode != 0 {
		r.Fatal(result.Stderr)
	}
	r.requireRows(allOrders, "2 a2 c2, 3 a3 c3")
}

func TestFlashbackStopsOnAServerThatRewritesDatabases(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, v harness.Version) {
		if v != harness.MariaDB {
			harness.Long(t)
		}
		r := undoFixture{T: t, server: harness.Start(t, v, "--replicate-rewrite-db=shop->annex"), format: "binlog"}
		r.server.Exec(t, "CREATE DATABASE shop", "CREATE DATABASE annex")
		r.exec(createOrders, fillOrders, "CREATE TABLE annex.orders LIKE orders")
		accident := r.commit("DELETE FROM orders")
		script, _ := r.script(accident)
		if result := r.tryApply(script); result.ExitCode != 0 {
			r.requireContains(result.Stderr, "replicate-rewrite-db")
			r.format = "sql"
			r.undo(accident)
		}
		r.requireRows(allOrders, firstOrders)
		r.requireRows("SELECT * FROM annex.orders", "")
	})
}
