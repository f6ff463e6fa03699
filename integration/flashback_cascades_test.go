package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// familyOfOrders has a customer's orders, their items, and shipments that outlive them.
var familyOfOrders = []string{
	"CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(20))",
	"CREATE TABLE orders (id INT PRIMARY KEY, customer INT, status VARCHAR(9), " +
		"FOREIGN KEY (customer) REFERENCES customers (id) ON DELETE CASCADE ON UPDATE CASCADE)",
	"CREATE TABLE items (o INT, line INT, qty INT, PRIMARY KEY (o, line), FOREIGN KEY (o) REFERENCES orders (id) ON DELETE CASCADE ON UPDATE CASCADE)",
	"CREATE TABLE shipments (id INT PRIMARY KEY, o INT, carrier VARCHAR(9), FOREIGN KEY (o) REFERENCES orders (id) ON DELETE SET NULL ON UPDATE SET NULL)",
	"INSERT INTO customers VALUES (1, 'Ann'), (2, 'Bob')", "INSERT INTO orders VALUES (10, 1, 'new'), (11, 1, 'new'), (20, 2, 'new')",
	"INSERT INTO items VALUES (10, 1, 1), (10, 2, 2), (11, 1, 3), (20, 1, 4)", "INSERT INTO shipments VALUES (1, 10, 'ship'), (2, 20, 'rail')",
}

const allItems, allShipments = "SELECT * FROM shop.items ORDER BY o, line", "SELECT * FROM shop.shipments ORDER BY id"

func (r undoFixture) logsCascades() bool { return r.server.Version == harness.MySQL96 }

func TestFlashbackOfCascades(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, v harness.Version) {
		if v != harness.MySQL84 && v != harness.MySQL96 && v != harness.MariaDB {
			harness.Long(t)
		}
		r := undoFixture{T: t, server: harness.Borrow(t, v), format: "binlog"}
		r.runBoth("through any depth", undoCascades)
		r.run("of one row", undoCascadesOfOneRow)
		r.run("within one table", undoCascadesInATree)
		r.run("to rows that the statement deletes too", undoDeleteOfAJoin)
		r.run("to JSON that is only in a backup", refuseTypedJSONFromBackup)
		r.run("from a backup", undoCascadesFromBackup)
		r.run("to rows that came with their parent", undoCascadesOfNewParents)
		r.runBoth("of a key, to unknown rows", undoKeyChangeWithoutHistory)
		r.run("whose history is broken", refuseCascadesAfterUnseenChanges)
		r.run("to a table that binlogd was not shown", stopAtUnknownChild)
		r.run("that came later", conflictWithLaterCascade)
		r.run("that the undo would cause", conflictWithLaterChild)
	})
}

func undoCascades(r undoFixture) {
	r.exec(familyOfOrders...)
	r.exec("UPDATE orders SET id = 12 WHERE id = 11", "UPDATE items SET qty = 7 WHERE line = 2")
	requireRestored := r.snapshot()
	for _, accident := range []string{
		"DELETE FROM customers", "UPDATE orders SET id = id + 2 ORDER BY id DESC", "UPDATE customers SET id = 3 WHERE id = 1",
		"REPLACE INTO orders VALUES (10, 2, 'replaced')", "SET foreign_key_checks = 0; DELETE FROM orders",
	} {
		if report := r.undo(r.commit(strings.Split(accident, "; ")...)); strings.Contains(report, "Warning") {
			r.Errorf("a warning that does not apply:\n%s", report)
		}
		requireRestored()
	}
}

func undoCascadesOfOneRow(r undoFixture) {
	r.exec(familyOfOrders...)
	r.undo(r.commit("DELETE FROM customers"), "--table", "shop.customers", "--where", "name=bob")
	if found := runCommand(r.T, "find", r.server.DataDir, "--table", "shop.items", "--type", "delete"); !r.logsCascades() {
		r.requireContains(found.Stderr, "A change to shop.orders can cascade to shop.items without being logged")
	}
	r.requireRows(allItems, "20 1 4")
	r.requireRows(allShipments, "1 NULL ship, 2 20 rail")
}

func undoDeleteOfAJoin(r undoFixture) {
	r.exec(familyOfOrders...)
	r.exec("CREATE TABLE notes (o INT, v INT, FOREIGN KEY (o) REFERENCES orders (id) ON DELETE CASCADE)", "INSERT INTO notes VALUES (10, 1), (10, 2), (20, 3)")
	for _, child := range []string{"notes", "items", "shipments"} {
		for _, join := range []string{" JOIN ", " LEFT JOIN "} {
			requireRestored := r.snapshot()
			r.undo(r.commit("DELETE p, c FROM orders p" + join + child + " c ON c.o = p.id WHERE p.id = 10"))
			requireRestored()
		}
	}
}

func refuseTypedJSONFromBackup(r undoFixture) {
	r.onlyOn(harness.MySQLVersions...)
	if r.logsCascades() {
		r.Skip("the rows are in the log")
	}
	r.exec("CREATE TABLE p (id INT PRIMARY KEY)", "CREATE TABLE c (p INT PRIMARY KEY, j JSON, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)",
		"INSERT INTO p VALUES (1), (2), (3)", "INSERT INTO c VALUES (1, JSON_OBJECT('v', 1.5)), (2, JSON_OBJECT('v', DATE'2026-01-01')), (3, JSON_OBJECT('v', 'a1'))")
	r.purge()
	backup := []string{"--backup", saved(r.T, dumpShop(r.T, r.server, true, "--single-transaction"))}
	for _, id := range []string{"1", "2"} {
		r.refused(append(r.commit("DELETE FROM p WHERE id = "+id), backup...), "exact values of its column j")
	}
	r.undo(r.commit("DELETE FROM p WHERE id = 3"), backup...)
	r.requireRows("SELECT * FROM shop.c", `3 {"v": "a1"}`)
}

func undoCascadesInATree(r undoFixture) {
	const all = "SELECT * FROM shop.t ORDER BY id"
	r.exec("CREATE TABLE t (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES t (id) ON DELETE CASCADE)",
		"INSERT INTO t VALUES (1, 1), (2, 1), (3, 2), (4, 3), (5, NULL), (6, 5)")
	r.undo(r.commit("DELETE FROM t WHERE id IN (1, 5)"), "--where", "id=1")
	r.requireRows(all, "1 1, 2 1, 3 2, 4 3")
}

func undoCascadesFromBackup(r undoFixture) {
	r.exec(familyOfOrders...)
	stale := saved(r.T, dumpShop(r.T, r.server, true, "--single-transaction"))
	r.exec("UPDATE items SET qty = qty + 1")
	r.purge()
	dump := dumpShop(r.T, r.server, true, "--single-transaction")
	partial, empty := saved(r.T, dumpShop(r.T, r.server, true, "--where=1 LIMIT 1")), saved(r.T, dumpShop(r.T, r.server, true, "--no-data"))
	unmarked := saved(r.T, dumpShop(r.T, r.server, true, "--where=1 LIMIT 1", "--skip-comments", "--databases"))
	r.exec("UPDATE items SET qty = 7 WHERE line = 2", "DELETE FROM items WHERE o = 11", "UPDATE orders SET id = 21 WHERE id = 20")
	requireRestored := r.snapshot()
	accident := r.commit("DELETE FROM customers")
	if !r.logsCascades() {
		r.refused(append(accident, "--schema", empty), "shop.orders: it may have rows from before", "shop.items", "shop.shipments", "--backup", "--allow-incomplete")
		r.refused(append(accident, "--backup", empty), "shop.orders: the backup does not have its rows")
		r.refused(append(accident, "--backup", partial), "only some of its rows")
		r.refused(append(accident, "--backup", unmarked), "--skip-comments")
		r.refused(append(accident, "--backup", saved(r.T, dump[:strings.LastIndex(dump, "INSERT INTO")])), "may be truncated")
		_, report := r.script(accident, "--schema", empty, "--allow-incomplete")
		r.requireContains(report, "Warning: rows of shop.orders that a foreign key deleted or changed may be missing")
	}
	r.refused(append(accident, "--backup", saved(r.T, dumpShop(r.T, r.server, true))), "use an older backup")
	r.refused(append(accident, "--backup", stale, "--schema-at", "start"), "its rows cannot be rolled forward")
	want, _ := r.script(accident, "--backup", saved(r.T, dump))
	for _, file := range [][]byte{
		binlogtest.Compress([]byte(dump), ".gz"), binlogtest.Compress([]byte(dump), ".zst"), []byte("\ufeff" + strings.ReplaceAll(dump, "\n", "\r\n")),
	} {
		if got, _ := r.script(accident, "--backup", saved(r.T, file)); got != want {
			r.Errorf("a dump that begins with %q gives another script", file[:4])
		}
	}
	r.apply(want)
	requireRestored()
}

// An order that was inserted within the archive can have no older items.
func undoCascadesOfNewParents(r undoFixture) {
	r.exec(familyOfOrders...)
	r.purge()
	r.exec("INSERT INTO orders VALUES (30, 2, 'new')", "INSERT INTO items VALUES (30, 1, 5)", "UPDATE shipments SET o = 30 WHERE id = 1")
	requireRestored := r.snapshot()
	r.undo(r.commit("DELETE FROM orders WHERE id = 30"), "--schema", r.server.URL())
	requireRestored()
}

func undoKeyChangeWithoutHistory(r undoFixture) {
	r.exec(familyOfOrders...)
	r.purge()
	r.exec("UPDATE orders SET status = 'paid' WHERE id = 10")
	requireRestored := r.snapshot()
	r.undo(r.commit("UPDATE customers SET id = 3 WHERE id = 1"), "--schema", r.server.URL(), "--allow-incomplete")
	requireRestored()
}

func refuseCascadesAfterUnseenChanges(r undoFixture) {
	if r.logsCascades() {
		r.Skip("the log has the cascades")
	}
	for reason, change := range map[string][]string{
		"UPDATE in statement format":           {"SET binlog_format = 'STATEMENT'", "UPDATE items SET qty = 0"},
		"was written without being logged":     {"SET sql_log_bin = 0", "INSERT INTO items VALUES (10, 9, 9)", "SET sql_log_bin = 1", "UPDATE items SET qty = 0"},
		"without that being logged":            {"SET sql_log_bin = 0", "UPDATE items SET qty = 9", "SET sql_log_bin = 1", "UPDATE items SET qty = 0"},
		"shows the value of its column qty":    {"SET binlog_row_image = 'MINIMAL'", "INSERT INTO items (o, line) VALUES (10, 9)"},
		"which strings the collation of its f": {"CREATE TABLE p (s CHAR(9) COLLATE utf8mb4_german2_ci PRIMARY KEY, o INT, FOREIGN KEY (o) REFERENCES orders (id) ON DELETE CASCADE)", "CREATE TABLE c (s CHAR(9) COLLATE utf8mb4_german2_ci, FOREIGN KEY (s) REFERENCES p (s) ON DELETE CASCADE)", "INSERT INTO p VALUES ('ä', 10)", "INSERT INTO c VALUES ('ae')"},
	} {
		r.server.Exec(r, "DROP DATABASE shop", "CREATE DATABASE shop CHARACTER SET utf8mb4")
		r.exec(slices.Concat(familyOfOrders, change)...)
		r.refused(r.commit("DELETE FROM orders WHERE id = 10"), "cannot be rebuilt", reason)
	}
	r.server.Exec(r, "DROP DATABASE shop", "CREATE DATABASE shop CHARACTER SET utf8mb4")
	r.exec(slices.Concat(familyOfOrders, []string{
		"SET binlog_format = 'STATEMENT'", "UPDATE items SET qty = 0", "TRUNCATE items", "SET binlog_format = 'ROW'", "INSERT INTO items VALUES (10, 3, 3)",
		"SET binlog_row_image = 'MINIMAL'", "UPDATE items SET qty = 4",
	})...)
	r.undo(r.commit("DELETE FROM orders WHERE id = 10"))
	r.requireRows(allItems, "10 3 4")
}

func stopAtUnknownChild(r undoFixture) {
	r.exec(familyOfOrders...)
	r.purge()
	onlyCustomers := saved(r.T, dumpShop(r.T, r.server, true, "--no-data", "--ignore-table=shop.orders", "--ignore-table=shop.items", "--ignore-table=shop.shipments"))
	for _, accident := range []string{"INSERT INTO customers VALUES (3, 'Cy')", "DELETE FROM customers WHERE id = 1"} {
		script, _ := r.script(r.commit(accident), "--schema", onlyCustomers, "--table", "customers")
		r.requireStop(script, "shop.orders has a foreign key to customers that binlogd did not know of")
	}
}

func conflictWithLaterCascade(r undoFixture) {
	r.exec(familyOfOrders...)
	accident := r.commit("INSERT INTO items VALUES (11, 2, 0)")
	renumbered := r.commit("UPDATE orders SET id = 12 WHERE id = 11")
	r.exec("UPDATE items SET qty = 9 WHERE o = 12 AND line = 2")
	r.requireContains(r.refused(accident, " later changes"), at(renumbered), "updates 1 row of shop.items through a foreign key: (o=11, line=2)")
	r.undo(accident, "--on-conflict", "overwrite")
	r.requireRows(allItems, "10 1 1, 10 2 2, 11 1 3, 20 1 4")

	accident = r.commit("UPDATE items SET qty = 0 WHERE o = 20")
	deleted := r.commit("DELETE FROM customers WHERE id = 2")
	r.requireContains(r.refused(accident, "1 later change"), at(deleted), "deletes 1 row of shop.items through a foreign key")
}

func conflictWithLaterChild(r undoFixture) {
	r.exec(familyOfOrders...)
	accident := r.commit("INSERT INTO orders VALUES (30, 1, 'new'), (31, 1, 'new')")
	script, _ := r.script(accident)
	later := r.commit("INSERT INTO items VALUES (30, 1, 1)")
	r.requireStop(script, "a row of shop.items with o=30 would have no parent in shop.orders")
	r.requireContains(r.refused(accident, "1 later change"), at(later), "inserts 1 row of shop.items")
	r.undo(accident, "--on-conflict", "skip")
	r.requireRows("SELECT id FROM shop.orders WHERE id >= 30", "30")

	accident = r.commit("DELETE FROM items WHERE o = 20")
	script, _ = r.script(accident)
	later = r.commit("DELETE FROM orders WHERE id = 20")
	r.requireStop(script, "a row of shop.items with o=20 would have no parent")
	r.requireContains(r.refused(accident, "1 later change"), at(later))
}
