package integration

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func TestHistory(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, v harness.Version) {
		if v != harness.MySQL84 && v != harness.MariaDB118 {
			harness.Long(t)
		}
		r := undoFixture{T: t, server: harness.Borrow(t, v), format: "binlog"}
		r.run("follows a row through keys, ALTERs and renames", followOneRow)
		r.run("and find match a column under every name and collation", matchAcrossAlters)
		r.run("shows cascades", showCascades)
		r.run("ends with the row at the stop", showRowAtStop)
		r.run("says what it cannot see", noteUnseenChanges)
		r.run("finds every type of value", findEveryType)
	})
}

type historyJSON struct {
	Type, GTID, Position, Time, Table, Statement string
	Thread                                       int
	Before, After                                json.RawMessage
	Changed                                      []string
	Cascade                                      bool
}

func historyOfRows(t *testing.T, dir string, args ...string) (changes []historyJSON, notes string) {
	t.Helper()
	result := runCommand(t, append([]string{"history", dir, "--json"}, args...)...)
	if result.ExitCode != 0 {
		t.Fatalf("history %q: %s", args, result.Stderr)
	}
	for line := range strings.Lines(result.Stdout) {
		changes = append(changes, historyJSON{})
		harness.Check(t, json.Unmarshal([]byte(line), &changes[len(changes)-1]))
	}
	return changes, result.Stderr
}

// requireHistory compares each change's type, table and new row, or else its old one.
func (r undoFixture) requireHistory(args string, want ...string) (changes []historyJSON, notes string) {
	r.Helper()
	changes, notes = historyOfRows(r.T, r.server.DataDir, strings.Fields(args)...)
	var got []string
	for _, c := range changes {
		row := c.After
		if string(row) == "null" {
			row = c.Before
		}
		got = append(got, strings.ReplaceAll(c.Type+" "+c.Table+" "+string(row), `"`, "")+map[bool]string{true: " cascade"}[c.Cascade])
	}
	if !slices.Equal(got, want) {
		r.Fatalf("history %s:\n%s\nwant:\n%s\n%s", args, strings.Join(got, "\n"), strings.Join(want, "\n"), notes)
	}
	return changes, notes
}

func matchAcrossAlters(r undoFixture) {
	r.exec("CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(9) COLLATE utf8mb4_general_ci)", "INSERT INTO t VALUES (1, 'Bob'), (2, 'Ann')",
		"ALTER TABLE t CHANGE s name VARCHAR(9) COLLATE utf8mb4_bin", "INSERT INTO t VALUES (3, 'bob'), (4, 'BOB')")
	for _, condition := range []string{"s=bob", "name=bob"} {
		r.requireHistory("--table t --where "+condition, "insert t {id:1,s:Bob}", "insert t {id:3,name:bob}")
		if found := findTransactions(r.T, r.server.DataDir, "--where", condition); len(found) != 2 {
			r.Errorf("find --where %s gives %+v", condition, found)
		}
		printed := runCommand(r.T, "events", r.server.DataDir, "--rows", "--where", condition).Stdout
		if r.requireContains(printed, "+ id=1, ", "+ id=3, "); strings.Count(printed, "+ id=") != 2 {
			r.Errorf("events --where %s prints other rows:\n%s", condition, printed)
		}
	}
}

func followOneRow(r undoFixture) {
	annotate := "SET binlog_rows_query_log_events = ON"
	if r.server.Version.IsMariaDB() {
		annotate = "DO 0"
	}
	r.exec(createOrders, fillOrders, annotate, "UPDATE orders SET a = 'all'", "UPDATE orders SET id = 4711 WHERE id = 2", "INSERT INTO orders VALUES (2, 'other', 'row')",
		"ALTER TABLE orders CHANGE a status VARCHAR(30), DROP c, MODIFY id BIGINT", "RENAME TABLE orders TO sales", "UPDATE sales SET status = 'paid' WHERE id > 1",
		"XA START 'x'", "UPDATE sales SET status = 'never'", "XA END 'x'", "XA PREPARE 'x'", "XA ROLLBACK 'x'",
		"UPDATE sales SET id = 5 WHERE id = 4711", "DELETE FROM sales")
	want := []string{
		"insert orders {id:2,a:a2,c:c2}", "update orders {id:2,a:all,c:c2}", "update orders {id:4711,a:all,c:c2}",
		"update sales {id:4711,status:paid}", "update sales {id:5,status:paid}", "delete sales {id:5,status:paid}",
	}
	r.requireHistory("--table sales --where c=C2", want...)
	changes, _ := r.requireHistory("--table shop.orders --where id=4711", want...)
	found := findTransactions(r.T, r.server.DataDir, "--where", "id=4711", "--type", "update", "--table", "orders")
	if c := changes[2]; len(found) != 1 || c.GTID != found[0].GTID || c.Time != found[0].Time || !slices.Equal(c.Changed, []string{"id"}) ||
		c.Statement != "UPDATE orders SET id = 4711 WHERE id = 2" || c.Thread == 0 && r.server.Version != harness.MariaDB {
		r.Errorf("the change is %+v, and find gives %+v", c, found)
	}
	text := runCommand(r.T, "history", r.server.DataDir, "--table", "shop.orders", "--where", "id=4711").Stdout
	r.requireContains(text, "update  shop.sales (id=4711)\n    status: 'all' -> 'paid'\n    -- UPDATE sales SET status = 'paid' WHERE id > 1\n")
	events := runCommand(r.T, "events", r.server.DataDir, "--rows", "--where", "id=5").Stdout
	if strings.Count(events, "      - ") != 2 {
		r.Errorf("events shows other rows:\n%s", events)
	}
}

func showCascades(r undoFixture) {
	r.exec(familyOfOrders...)
	r.exec("UPDATE orders SET id = 12 WHERE id = 10", "UPDATE items SET qty = 7 WHERE o = 12 AND line = 2", "UPDATE orders SET id = 13 WHERE id = 12",
		"UPDATE customers SET id = 3 WHERE id = 1", "DELETE FROM customers")
	want := []string{
		"insert items {o:10,line:2,qty:2}", "update items {o:12,line:2,qty:2} cascade", "update items {o:12,line:2,qty:7}",
		"update items {o:13,line:2,qty:7} cascade", "delete items {o:13,line:2,qty:7} cascade",
	}
	for _, o := range []string{"10", "12", "13"} {
		r.requireHistory("--table items --where line=2 --where o="+o, want...)
	}
	r.requireHistory("--table shipments --where id=2", "insert shipments {id:2,o:20,carrier:rail}", "update shipments {id:2,o:null,carrier:rail} cascade")
	if !r.logsCascades() {
		r.requireContains(runCommand(r.T, "history", r.server.DataDir, "--table", "items", "--where", "o=20").Stdout,
			"delete  shop.items (o=20, line=1)  cascade from the delete of shop.customers (id=2)\n    o=20, line=1, qty=4\n")
	}
}

func showRowAtStop(r undoFixture) {
	r.exec(createOrders, fillOrders)
	r.exec("UPDATE orders SET a = 'x' WHERE id = 1", "ALTER TABLE orders ADD n INT DEFAULT 7")
	last := r.commit("DELETE FROM orders WHERE id = 2")
	truncated := r.commit("TRUNCATE orders")
	r.requireHistory("--table orders --where id=1 --stop-after "+last[1], "insert orders {id:1,a:a1,c:c1}", "update orders {id:1,a:x,c:c1}", "row orders {id:1,a:x,c:c1,n:7}")
	r.requireHistory("--table orders --where id=1 "+strings.Join(last, " "), "row orders {id:1,a:x,c:c1,n:7}")
	r.requireHistory("--table orders --where id=2 "+strings.Join(last, " "), "delete orders {id:2,a:a2,c:c2,n:7}", "row orders null")
	r.requireHistory("--table orders --where id=3 "+strings.Join(truncated, " "), "delete orders {id:3,a:a3,c:c3,n:7}", "row orders null")

	r.exec("INSERT INTO orders VALUES (1, 'old', 'row', 0)")
	r.purge()
	other := r.commit("INSERT INTO orders (id) VALUES (2)")
	r.exec("UPDATE orders SET a = 'new'")
	_, notes := r.requireHistory("--table orders --where id=1 --schema "+r.server.URL()+" --stop-after "+other[1], "row orders {id:1,a:old,c:row,n:0}")
	r.requireContains(notes, "as its next change found it")
}

func noteUnseenChanges(r undoFixture) {
	r.exec(createOrders, "INSERT INTO orders VALUES (1, 'a', 'c')", "SET binlog_format = 'STATEMENT'", "UPDATE orders SET a = 'x'")
	_, notes := r.requireHistory("--table orders --where id=1", "insert orders {id:1,a:a,c:c}")
	r.requireContains(notes, "rows of shop.orders may also have been changed by UPDATE in statement format")
	for args, want := range map[string]string{"orders --where di=1": "has no column di", "orders --where id=one": `cannot hold "one"`, "odrers --where id=1": "did you mean shop.orders"} {
		_, notes = r.requireHistory("--table " + args)
		r.requireContains(notes, want)
	}
	r.purge()
	r.exec("DELETE FROM orders")
	if result := runCommand(r.T, "history", r.server.DataDir, "--table", "orders", "--where", "id=1"); result.ExitCode != 1 || !strings.Contains(result.Stderr, "--schema") {
		r.Errorf("without a definition: %+v", result)
	}
}

// A value as the server prints it finds the rows that the server finds with it.
func findEveryType(r undoFixture) {
	random := seeded(r.T)
	for _, table := range harness.RandomTables(random, r.server.Version, "shop") {
		r.exec(table.Create(), table.Insert(random, 1, 1))
		args := []string{"--table", table.Name}
		for _, c := range table.Columns {
			printed := "QUOTE(CONVERT(" + c.Name + " USING utf8mb4))"
			switch {
			case c.Kind == "FLOAT" || c.Kind == "JSON" || c.Charset != "" && !strings.HasPrefix(c.Charset, "utf") && c.Charset != "latin1":
				continue
			case c.IsBytes() || c.IsGeometry() || c.Kind == "VECTOR":
				printed = "COALESCE(CONCAT('0x', HEX(LEFT(" + c.Name + ", 9999))), 'NULL')"
			case c.Kind == "BIT":
				printed = c.Name + " + 0"
			case c.Kind == "TIMESTAMP":
				printed = "QUOTE(COALESCE(CONVERT_TZ(" + c.Name + ", @@time_zone, '+00:00'), " + c.Name + "))"
			}
			if value := r.server.Value(r, "SELECT "+printed+" FROM "+table.Name); len(value) < 9999 {
				args = append(args, "--where", c.Name+"="+value)
			}
		}
		if changes, notes := historyOfRows(r.T, r.server.DataDir, args...); len(changes) != 1 {
			r.Errorf("%q finds %d changes: %s", args, len(changes), notes)
		}
	}
}
