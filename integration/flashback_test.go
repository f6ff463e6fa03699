package integration

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func TestFlashbackRestoresEveryColumnType(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, v harness.Version) {
		if v != harness.MySQL84 && !v.IsMariaDB() {
			harness.Long(t)
		}
		undoFixture{T: t, server: harness.Borrow(t, v), format: "binlog"}.runBoth("random changes", undoRandomChanges)
	})
}

func undoRandomChanges(r undoFixture) {
	const initialRows = 12
	random := seeded(r.T)
	tables := harness.RandomTables(random, r.server.Version, "shop")
	var setUp []string
	for _, table := range tables {
		setUp = append(setUp, table.Create(), table.Insert(random, 1, initialRows))
	}
	r.exec(setUp...)
	// Equal JSON can be stored in several ways, which SQL does not choose among, and 5.7 gives
	// the very same JSON another checksum each time. The exact values are compared in any case.
	jsonVaries := r.format == "sql" || r.server.Version == harness.MySQL57
	state := func() (state []string) {
		checksums := r.server.Checksums(r)
		for _, table := range tables {
			if jsonVaries && slices.ContainsFunc(table.Columns,
				func(c harness.RandomColumn) bool { return c.Kind == "JSON" }) {
				delete(checksums, table.Name)
			}
			state = append(state, checksums[table.Name]+" "+r.rows(table.SelectExact()))
		}
		return state
	}
	before := state()
	accident := r.commit(randomChanges(random, r.server.Version, tables, initialRows)...)
	if slices.Equal(state(), before) {
		r.Fatal("the changes changed nothing")
	}
	script, _ := r.script(accident)
	r.apply(script)
	if r.format == "binlog" {
		// Each change that the script made is to a row of the range, which only its image shows.
		_, undone, _ := strings.Cut(script, "undoes ")
		r.refused(accident, strings.Fields(undone)[0]+" later changes")
	}
	for i, got := range state() {
		if got != before[i] {
			r.Errorf("%s\n got %.3000s\nwant %.3000s", tables[i].Create(), got, before[i])
		}
	}
}

// randomChanges returns transactions that hit the same rows again and again, over several files.
func randomChanges(random *rand.Rand, v harness.Version, tables []harness.RandomTable, last int) (statements []string) {
	for round := range 6 {
		if v != harness.MySQL57 && !v.IsMariaDB() {
			statements = append(statements, fmt.Sprint("SET binlog_transaction_compression = ", round%2))
		}
		statements = append(statements, "BEGIN")
		for _, table := range tables {
			from, gone, moved := 1+random.IntN(last), 1+random.IntN(last), 1+random.IntN(last)
			changes := []string{
				table.Insert(random, last+1, last+3), table.Update(random, from, from+5), table.Delete(gone, gone+2),
				fmt.Sprintf("UPDATE %s SET id = -id WHERE id = %d", table.Name, moved),
			}
			random.Shuffle(len(changes), func(i, j int) { changes[i], changes[j] = changes[j], changes[i] })
			statements = append(statements, changes...)
		}
		statements = append(statements, "COMMIT")
		last += 3
		if round == 2 {
			statements = append(statements, "FLUSH BINARY LOGS")
		}
	}
	return statements
}

const (
	createOrders = "CREATE TABLE orders (id INT PRIMARY KEY, a VARCHAR(20), c VARCHAR(20))"
	fillOrders   = "INSERT INTO orders VALUES (1, 'a1', 'c1'), (2, 'a2', 'c2'), (3, 'a3', 'c3')"
	allOrders    = "SELECT * FROM shop.orders ORDER BY id"
	firstOrders  = "1 a1 c1, 2 a2 c2, 3 a3 c3"
)

func TestFlashbackRestores(t *testing.T) {
	eachUndoServer(t, func(r undoFixture) {
		r.runBoth("keys that change and generated columns", undoKeyChanges)
		r.runBoth("one table of a join", undoOneTableOfAJoin)
		r.runBoth("automatically updated columns", undoAutomaticColumns)
		r.runBoth("duplicate rows in a table without a key", undoDuplicateRows)
		r.runBoth("the types inside JSON", undoJSONTypes)
		r.runBoth("across later DDL", undoAcrossDDL)
		r.runBoth("no row that a later CHECK forbids", stopAtLaterCheck)
		r.run("only with definitions", undoWithSuppliedDefinitions)
		r.runBoth("partitions", undoAcrossPartitions)
		r.runBoth("hostile names and values", undoHostileText)
		r.runBoth("compressed events", undoCompressedEvents)
		r.runBoth("MariaDB's own types", undoMariaDBTypes)
		r.runBoth("MySQL's hidden columns", undoHiddenColumns)
		r.run("rows of version 1", undoVersion1)
		r.run("without GTIDs, across a change of checksums", undoWithoutGTIDs)
		r.run("rows that were rolled back", undoAroundRollbacks)
		r.run("XA transactions", undoXA)
	})
}

func undoKeyChanges(r undoFixture) {
	r.exec("CREATE TABLE t (id INT PRIMARY KEY, u INT UNIQUE, twice INT AS (u * 2) STORED, "+
		"next INT AS (u + 1) VIRTUAL, KEY (next))",
		"INSERT INTO t (id, u) VALUES (1, 1), (2, 2), (3, 3), (4, 4)")
	requireRestored := r.snapshot()
	// Each row takes the key that the previous one has given up.
	accident := r.commit("UPDATE t SET id = id + 1, u = u + 1 ORDER BY id DESC", "REPLACE INTO t (id, u) VALUES (2, 4)",
		"BEGIN", "DELETE FROM t WHERE id = 3",
		"INSERT INTO t (id, u) VALUES (3, 9), (5, 0) ON DUPLICATE KEY UPDATE u = 7", "COMMIT")
	r.undo(accident)
	requireRestored()
	r.requireRows("SELECT id, twice FROM shop.t WHERE next = 4", "3 6")
}

func undoOneTableOfAJoin(r undoFixture) {
	names := []string{"a", "b", "c"}
	for _, name := range names {
		r.exec("CREATE TABLE "+name+" (id INT PRIMARY KEY, n INT)",
			"INSERT INTO "+name+" VALUES (1, 1), (2, 2), (3, 3)")
	}
	const join = "a JOIN b ON b.id = a.id JOIN c ON c.id = a.id"
	accident := r.commit("UPDATE "+join+" SET a.n = 0, b.n = 0, c.n = 0", "DELETE a, b, c FROM "+join+" WHERE a.id > 1")
	for i, name := range names {
		r.undo(accident, "--table", "shop."+name)
		for j, name := range names {
			r.requireRows("SELECT * FROM shop."+name, map[bool]string{true: "1 1, 2 2, 3 3", false: "1 0"}[j <= i])
		}
	}
}

func undoAutomaticColumns(r undoFixture) {
	r.exec("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n INT, d DATE, at TIMESTAMP DEFAULT CURRENT_TIMESTAMP "+
		"ON UPDATE CURRENT_TIMESTAMP)",
		"SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES', timestamp = 1000000000",
		"INSERT INTO t (id, n, d) VALUES (0, 0, '2026-02-31'), (1, 1, '2026-02-30')")
	requireRestored := r.snapshot()
	r.undo(r.commit("SET timestamp = 1000000000", "UPDATE t SET n = 5", "DELETE FROM t WHERE id = 0"))
	requireRestored()
}

func undoDuplicateRows(r undoFixture) {
	const all = "SELECT n, HEX(s) FROM shop.t ORDER BY 1, 2"
	r.exec("CREATE TABLE t (n INT, s VARCHAR(9))",
		"INSERT INTO t VALUES (1, 'a'), (1, 'a'), (2, 'a'), (NULL, NULL), (7, 'x')")
	want := r.rows(all)
	accident := r.commit("UPDATE t SET n = n + 1 WHERE n < 7", "INSERT INTO t VALUES (2, 'a'), (NULL, NULL)",
		"DELETE FROM t WHERE n = 2 LIMIT 2")
	r.undo(accident)
	r.requireRows(all, want)
	r.refused(accident, "later change") // the first flashback is in the log by now
	r.undo(r.commit("INSERT INTO t VALUES (7, 'X'), (7, 'x ')"))
	r.requireRows(all, want)
}

func undoJSONTypes(r undoFixture) {
	r.onlyOn(harness.MySQLVersions...)
	const types = "SELECT j, JSON_TYPE(j->'$.ms'), JSON_TYPE(j->'$.kg') FROM shop.t ORDER BY id"
	r.exec("CREATE TABLE t (id INT PRIMARY KEY, j JSON)", `INSERT INTO t VALUES (1, '{"ms":1790000000000,"kg":1.5}'), `+
		"(2, JSON_OBJECT('ms', 1790000000000, 'kg', 1)), (3, JSON_OBJECT('ms', CAST(7 AS UNSIGNED), 'kg', -1)), "+
		`(4, '{"ms":4294967295,"kg":4294967296}'), (5, JSON_OBJECT('ms', DATE'2026-01-02', 'kg', 1.50))`)
	want := r.rows(types)
	r.undo(r.commit("DELETE FROM t"))
	r.requireRows(types, want)

	// The script has to recognize these by the text that the server prints.
	r.undo(r.commit("INSERT INTO t VALUES (6, JSON_ARRAY(_utf8mb4 X'001e1f7f2f22e280ae5c', _binary X'" + strings.Repeat("ff", 200) + "'))"))
	r.requireRows(types, want)
}

func stopAtLaterCheck(r undoFixture) {
	r.onlyOn(harness.MySQL80, harness.MySQL84, harness.MySQL96, harness.MariaDB, harness.MariaDB118)
	r.exec("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t VALUES (1, 1), (2, 5)")
	accident := r.commit("DELETE FROM t")
	r.exec("ALTER TABLE t ADD CONSTRAINT large CHECK (v > 2)")
	script, _ := r.script(accident)
	r.requireStop(script, "large")
	r.undo(accident, "--where", "id=2")
	r.requireRows("SELECT * FROM shop.t", "2 5")
}

func undoAcrossDDL(r undoFixture) {
	r.exec("CREATE TABLE t (id INT PRIMARY KEY, n SMALLINT, s VARCHAR(9) CHARACTER SET latin1, e ENUM('a', 'b'), old INT)",
		"INSERT INTO t VALUES (1, -1, 'é', 'b', 1), (2, 2, 'two', 'a', 2)")
	accident := r.commit("DELETE FROM t WHERE id = 1", "UPDATE t SET n = 9, e = 'b', old = 9")
	r.exec("ALTER TABLE t ADD INDEX (n)", "ALTER TABLE t MODIFY n BIGINT FIRST, CHANGE s label VARCHAR(300) CHARACTER SET utf8mb4, DROP old",
		"ALTER TABLE t ADD old VARCHAR(3) NOT NULL DEFAULT 'new', MODIFY e ENUM('c', 'b', 'a'), ADD at DATETIME DEFAULT CURRENT_TIMESTAMP",
		"ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id, old)", "RENAME TABLE t TO renamed")
	r.undo(accident)
	r.requireRows("SELECT n, id, label, e, old, at IS NULL FROM shop.renamed ORDER BY id", "-1 1 é b new 0, 2 2 two a new 0")
}

func undoWithSuppliedDefinitions(r undoFixture) {
	r.exec(createOrders, fillOrders)
	r.purge()
	accident := r.commit("DELETE FROM orders")
	r.exec("ALTER TABLE orders ADD INDEX (a)")
	r.refused(accident, "without the definition of shop.orders", "give --schema")
	r.refused(append(accident, "--allow-incomplete"), "give --schema")
	r.undo(accident, "--schema", r.server.URL())
	r.requireRows(allOrders, firstOrders)

	r.logNames()
	r.purge()
	accident = r.commit("DELETE FROM orders")
	r.refused(accident, "give --schema", "--allow-incomplete")
	r.requireContains(r.undo(accident, "--allow-incomplete"), "Warning: the foreign keys of shop.orders are unknown")
	r.requireRows(allOrders, firstOrders)
}

func undoAcrossPartitions(r undoFixture) {
	r.exec(createOrders+" PARTITION BY HASH (id) PARTITIONS 3", fillOrders)
	r.undo(r.commit("UPDATE orders SET id = id + 10", "DELETE FROM orders WHERE id = 12"))
	r.requireRows(allOrders, firstOrders)
}

func undoHostileText(r undoFixture) {
	const table, column = "`o'``\"; -- \n/* #é\x1b[2J\r\\`", "`c``'\n; DROP TABLE orders; \\g*/`"
	const value = `CONCAT('x''); DROP TABLE orders; -- ', CHAR(10), 'DELIMITER $', CHAR(10, 92), 'q /*!', CHAR(96, 0, 27, 13, 10, 92))`
	r.exec(createOrders, "CREATE TABLE "+table+" ("+column+" VARCHAR(99) PRIMARY KEY, t TEXT)",
		"INSERT INTO "+table+" VALUES ("+value+", "+value+"), ('-- /*', '*/ #\"'), ('`', ';')")
	requireRestored := r.snapshot()
	accident := r.commit("UPDATE "+table+" SET t = "+column, "DELETE FROM "+table)
	r.exec("INSERT INTO " + table + " VALUES (" + value + ", " + value + ")")
	script, report := r.script(accident, "--on-conflict", "skip")
	r.apply(script)
	requireRestored()
	if strings.ContainsAny(script+report, "\x00\x1b\r") || strings.Contains(report, "\n/*") ||
		strings.Contains(report, "\nDELIMITER") {
		r.Errorf("the report has raw text: %q", report)
	}
}

func undoCompressedEvents(r undoFixture) {
	r.onlyOn(harness.MySQL80, harness.MySQL84, harness.MySQL96, harness.MariaDB)
	r.exec("CREATE TABLE t (id INT PRIMARY KEY, s TEXT)",
		"INSERT INTO t VALUES (1, REPEAT('a', 999)), (2, REPEAT('b', 999))")
	requireRestored := r.snapshot()
	setting, event := "binlog_transaction_compression", "Transaction_payload"
	if r.server.Version.IsMariaDB() {
		setting, event = "log_bin_compress", "Update_rows_compressed"
	}
	r.server.SetGlobal(r, setting, 1)
	accident := r.commit("UPDATE t SET s = REPEAT('c', 999)", "DELETE FROM t WHERE id = 1",
		"INSERT INTO t VALUES (3, REPEAT('d', 999))")
	later := r.commit("UPDATE t SET s = REPEAT('e', 999) WHERE id = 2")
	r.requireContains(r.rows("SHOW BINLOG EVENTS"), event)
	r.requireContains(r.undo(accident, "--on-conflict", "overwrite"), at(later))
	requireRestored()
}

func undoMariaDBTypes(r undoFixture) {
	r.onlyOn(harness.MariaDB)
	r.exec("CREATE TABLE t (id UUID PRIMARY KEY, six INET6, four INET4, hidden INT INVISIBLE, s TEXT UNIQUE)",
		"INSERT INTO t (id, six, four, hidden, s) VALUES "+
			"('123e4567-e89b-12d3-a456-426655440000', '2001:db8::', '10.0.0.0', 1, 'a'), "+
			"(UUID(), '::1', '1.2.3.4', 2, 'b')",
		createOrders+" WITH SYSTEM VERSIONING", fillOrders, "CREATE SEQUENCE numbers NOCACHE")
	requireRestored := r.snapshot()
	r.undo(r.commit("UPDATE t SET six = 'ff::', hidden = 3, s = UPPER(s)", "DELETE FROM t"))
	requireRestored()
	versioned := r.commit("UPDATE orders SET a = 'x'", "DELETE FROM orders WHERE id = 1")
	if r.format == "sql" {
		r.refused(versioned, "system versioning", "--format binlog")
		r.format = "binlog"
	}
	r.undo(versioned)
	requireRestored()
	r.undo(r.commit("INSERT INTO t (id, hidden) VALUES (UUID(), NEXTVAL(numbers))"))
	r.requireRows("SELECT COUNT(*), NEXTVAL(shop.numbers) FROM shop.t", "2 2")
}

func undoHiddenColumns(r undoFixture) {
	r.onlyOn(harness.MySQL80, harness.MySQL84, harness.MySQL96)
	r.exec("CREATE TABLE t (n INT PRIMARY KEY, j JSON, KEY ((n + 1)), KEY ((CAST(j AS UNSIGNED ARRAY))))",
		"INSERT INTO t VALUES (1, '[1]'), (2, '[2, 3]')",
		"SET sql_generate_invisible_primary_key = 1", "CREATE TABLE u (n INT)", "INSERT INTO u VALUES (7)",
		"CREATE TABLE v (n INT, KEY ((n + 1)))", "INSERT INTO v VALUES (8)")
	r.undo(r.commit("UPDATE t SET n = 5, j = '[9]' WHERE n = 1", "DELETE FROM t WHERE n = 2", "DELETE FROM u", "DELETE FROM v"))
	r.requireRows("SELECT my_row_id, n FROM shop.v", "1 8")
	r.requireRows("SELECT * FROM shop.t WHERE n + 1 = 2", "1 [1]")
	r.requireRows("SELECT * FROM shop.t WHERE JSON_OVERLAPS(j, '[1, 3, 9]') ORDER BY n", "1 [1], 2 [2, 3]")
	r.requireRows("SELECT my_row_id, n FROM shop.u", "1 7")
}

func undoVersion1(r undoFixture) {
	r.onlyOn(harness.MySQL57, harness.MySQL80)
	r.server.SetGlobal(r, "log_bin_use_v1_row_events", 1)
	r.exec(createOrders, fillOrders)
	accident := r.commit("UPDATE orders SET a = 'x'", "DELETE FROM orders WHERE id = 1",
		"INSERT INTO orders VALUES (4, '', '')")
	r.requireContains(r.rows("SHOW BINLOG EVENTS"), "Update_rows_v1")
	r.undo(accident)
	r.requireRows(allOrders, firstOrders)
}

func undoWithoutGTIDs(r undoFixture) {
	r.server.SetGTIDMode(r, false)
	r.exec(createOrders, fillOrders)
	first := r.commit("UPDATE orders SET a = 'x'")
	r.server.SetGlobal(r, "binlog_checksum", "NONE")
	second := r.commit("DELETE FROM orders")
	r.undo(append(first[:2], second[2:]...))
	r.requireRows(allOrders, firstOrders)
}

func undoAroundRollbacks(r undoFixture) {
	r.server.SetGTIDMode(r, false)
	r.exec(createOrders, fillOrders, "CREATE TABLE hits (n INT) ENGINE=MyISAM")
	requireRestored := r.snapshot()
	// A change that cannot be rolled back makes MariaDB log those that are.
	accident := r.commit("BEGIN", "UPDATE orders SET a = 'kept'", "SAVEPOINT One", "DELETE FROM orders",
		"INSERT INTO hits VALUES (1)",
		"ROLLBACK TO one", "INSERT INTO orders VALUES (4, '', '')", "ROLLBACK TO one", "DELETE FROM orders WHERE id = 2", "COMMIT")
	if r.server.Version.IsMariaDB() {
		r.requireContains(r.rows("SHOW BINLOG EVENTS"), "ROLLBACK TO")
	}
	r.exec("BEGIN", "INSERT INTO orders VALUES (4, '', '')", "SAVEPOINT two", "UPDATE orders SET c = 'never'",
		"INSERT INTO hits VALUES (2)",
		"ROLLBACK TO two", "DELETE FROM orders WHERE id = 4", "COMMIT", "DELETE FROM hits WHERE n = 2")
	r.requireContains(r.undo(accident), "shop.hits cannot be rolled back")
	requireRestored()
}

func undoXA(r undoFixture) {
	r.exec(createOrders, fillOrders)
	prepare := func(xid, change string) []string {
		return r.commit("XA START "+xid, change, "XA END "+xid, "XA PREPARE "+xid)
	}
	kept := prepare("'kept'", "DELETE FROM orders WHERE id = 1")
	dropped := prepare("'dropped'", "DELETE FROM orders WHERE id = 2")
	r.refused(kept, at(kept), "outcome is not in the archive")
	outcome := r.server.End(r).String()
	r.server.Exec(r, "XA COMMIT 'kept'")
	r.exec("FLUSH BINARY LOGS")
	r.server.Exec(r, "XA ROLLBACK 'dropped'")
	r.refused([]string{"--from", outcome}, "XA PREPARE, outside the range")
	r.refused(dropped, "nothing to undo")
	r.undo(kept[:2])
	r.requireRows(allOrders, firstOrders)
}
