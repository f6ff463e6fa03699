package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func TestFlashbackMerges(t *testing.T) {
	eachUndoServer(t, func(r undoFixture) {
		r.runBoth("other columns", mergeOtherColumns)
		r.runBoth("what it can", mergeWhatItCan)
		r.run("a shipment that has changed carrier", mergeCascade)
	})
}

func mergeOtherColumns(r undoFixture) {
	const all = "SELECT id, price, stock, total, UNIX_TIMESTAMP(at) FROM shop.t ORDER BY id"
	r.exec("CREATE TABLE t (id INT PRIMARY KEY, price INT, stock INT, total INT AS (price * stock) STORED, "+
		"at TIMESTAMP DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP)",
		"CREATE TABLE u (id INT PRIMARY KEY, price INT, stock INT, at TIMESTAMP DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP)",
		"SET timestamp = 1000", "INSERT INTO t (id, price, stock) VALUES (1, 10, 1), (2, 20, 2), (3, 30, 3)", "INSERT INTO u (id, price, stock) VALUES (1, 10, 1)")
	accident := r.commit("SET timestamp = 2000", "UPDATE t SET price = 0", "UPDATE u SET price = 0")
	r.exec("SET timestamp = 3000", "UPDATE t SET stock = 7 WHERE id = 1", "UPDATE t SET id = 4 WHERE id = 2", "UPDATE u SET stock = 7")
	r.refused(accident, "3 later changes", "--on-conflict merge would undo all of the range")
	script, report := r.script(accident, "--on-conflict", "merge")
	if strings.Contains(report, "Not merged") {
		r.Errorf("all can be merged:\n%s", report)
	}
	r.exec("UPDATE t SET price = 1, at = at WHERE id = 1")
	r.requireStop(script, "shop.t (id=1) has changed")
	r.exec("UPDATE t SET price = 0, stock = 8, at = at WHERE id = 1")
	r.apply(script)
	r.requireRows(all, "1 10 8 80 3000, 3 30 3 90 1000, 4 20 2 40 3000")
	r.requireRows("SELECT price, stock, UNIX_TIMESTAMP(at) FROM shop.u", "10 7 3000")
}

func mergeWhatItCan(r undoFixture) {
	r.exec(createOrders, fillOrders, "ALTER TABLE orders ADD UNIQUE (a)", "INSERT INTO orders VALUES (4, 'a4', 'c4')")
	accident := r.commit("UPDATE orders SET a = CONCAT('x', id), c = 'y'")
	r.exec("UPDATE orders SET c = 'mine' WHERE id = 1", "DELETE FROM orders WHERE id = 2", "INSERT INTO orders VALUES (5, 'A3', '')")
	r.refused(accident, "3 later changes", "leave 3 of the range's 4 changes in place")
	r.requireContains(r.undo(accident, "--on-conflict", "merge"), "Not merged: the update of shop.orders (id=1): c\n",
		"Not merged: the update of shop.orders (id=2)\n", "Not merged: the update of shop.orders (id=3): a\n")
	r.requireRows(allOrders, "1 a1 mine, 3 x3 c3, 4 a4 c4, 5 A3 ")
}

func mergeCascade(r undoFixture) {
	r.exec(familyOfOrders...)
	accident := r.commit("DELETE FROM orders")
	r.exec("UPDATE shipments SET carrier = 'air' WHERE id = 1")
	r.undo(accident, "--on-conflict", "merge")
	r.requireRows(allShipments, "1 10 air, 2 20 rail")
	r.requireRows(allItems, "10 1 1, 10 2 2, 11 1 3, 20 1 4")
}

func TestFlashbackSelects(t *testing.T) {
	eachUndoServer(t, func(r undoFixture) {
		r.run("by the filters of find", func(r undoFixture) {
			r.exec(createOrders, fillOrders, "INSERT INTO orders VALUES (4, 'a4', 'c4')")
			all := r.commit("UPDATE orders SET a = 'x' WHERE id < 3", "DELETE FROM orders WHERE id = 3", "UPDATE orders SET c = 'needle' WHERE id = 4")
			for filter, want := range map[string]string{
				"--where id=1 --where id=3": "0 1 1", "--type delete": "0 0 1", "--min-rows 2": "0 2 0", "--grep ^needle": "0 1 0", "--where a=X --where c=c2": "0 1 0",
			} {
				script, _ := r.script(all, strings.Fields(filter)...)
				if got := fmt.Sprint(strings.Count(script, "-- DELETE"), strings.Count(script, "-- UPDATE"), strings.Count(script, "-- INSERT")); got != want {
					r.Errorf("%s deletes, updates and inserts %s rows, want %s", filter, got, want)
				}
			}
		})
		r.run("one connection", undoOneThread)
		r.run("all but the heartbeat of Amazon RDS", func(r undoFixture) {
			r.exec(createOrders, fillOrders, "CREATE TABLE mysql.rds_heartbeat2 (id INT PRIMARY KEY, value BIGINT)")
			defer r.exec("DROP TABLE mysql.rds_heartbeat2")
			r.undo(r.commit("DELETE FROM orders", "SET binlog_format = STATEMENT",
				"INSERT INTO mysql.rds_heartbeat2 (id, value) VALUES (1, 1790000000000) ON DUPLICATE KEY UPDATE value = 1790000000000"))
			r.requireRows(allOrders, "1 a1 c1, 2 a2 c2, 3 a3 c3")
		})
	})
}

func undoOneThread(r undoFixture) {
	r.exec(createOrders, fillOrders)
	runaway, from := oneSession(r.T, r.server.Endpoint), r.settledEnd().String()
	var thread string
	harness.Check(r, runaway.QueryRow("SELECT CONNECTION_ID()").Scan(&thread))
	for _, id := range []int{1, 3} {
		_, err := runaway.Exec(fmt.Sprint("UPDATE shop.orders SET a = 'x' WHERE id = ", id))
		harness.Check(r, err)
		r.exec("UPDATE orders SET c = CONCAT(c, '+') WHERE id = 2", fmt.Sprintf("CREATE TABLE other%d (id INT)", id))
	}
	flags := []string{"--from", from, "--thread", thread}
	found := findTransactions(r.T, r.server.DataDir, flags...)
	if r.server.Version == harness.MariaDB {
		r.refused(flags, "cannot select by --thread")
		r.requireContains(runCommand(r.T, append([]string{"find", r.server.DataDir}, flags...)...).Stdout, "possible match: the log does not name its thread")
		return
	}
	if len(found) != 2 {
		r.Errorf("find gives %+v", found)
	}
	r.undo(flags)
	r.requireRows(allOrders, "1 a1 c1, 2 a2 c2++, 3 a3 c3")
}
