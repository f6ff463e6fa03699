package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

var createStore = []string{
	"CREATE DATABASE store", "USE store",
	"CREATE TABLE items (id INT PRIMARY KEY, sku VARCHAR(20) UNIQUE, price INT, stock INT, note TEXT)",
	"CREATE TABLE sales (id INT PRIMARY KEY, item INT, amount INT, FOREIGN KEY (item) REFERENCES items (id) ON DELETE SET NULL)",
	"CREATE TABLE log (line VARCHAR(20), n INT)",
	"CREATE TRIGGER on_sale AFTER DELETE ON sales FOR EACH ROW UPDATE items SET stock = stock + OLD.amount WHERE id = OLD.item",
	"INSERT INTO items VALUES (1, 'a', 10, 5, ''), (2, 'b', 20, 5, ''), (3, 'c', 30, 5, '')",
	"INSERT INTO sales VALUES (1, 1, 1), (2, 2, 1)", "INSERT INTO log VALUES ('a', 1)",
}

// A skipCase is an accident and what follows it. conflict is what a refusal says of the last statement, if one is due.
type skipCase struct {
	name     string
	accident []string
	later    []string
	conflict string
}

var skipCases = []skipCase{
	{name: "update", accident: []string{"UPDATE items SET price = 0"}, later: []string{
		"UPDATE items SET stock = stock - 1", "INSERT INTO items VALUES (4, 'd', 0, 1, '')", "UPDATE items SET price = 44 WHERE id = 4",
		"UPDATE items SET id = 9 WHERE id = 3", "ALTER TABLE items ADD color INT FIRST", "UPDATE items SET note = 'x', color = 1", "DELETE FROM items WHERE id = 2",
	}},
	{name: "update as a statement", accident: []string{"SET binlog_format = STATEMENT", "UPDATE items SET price = 0"}, later: []string{"UPDATE items SET stock = 1"}},
	{name: "insert", accident: []string{"INSERT INTO items VALUES (7, 'g', 1, 1, ''), (8, 'h', 1, 1, '')"}, later: []string{
		"UPDATE items SET stock = 9", "XA START 'x'", "UPDATE items SET note = 'x' WHERE id = 7", "XA END 'x'", "XA PREPARE 'x'", "XA ROLLBACK 'x'",
		"DELETE FROM items WHERE id > 2",
	}},
	{name: "delete with a cascade", accident: []string{"DELETE FROM items WHERE id = 1"}, later: []string{"UPDATE sales SET amount = 2"}},
	{name: "drop", accident: []string{"DROP TABLE log"}, later: []string{"UPDATE items SET stock = 1"}},

	{"same column", []string{"UPDATE items SET price = 0"}, []string{"UPDATE items SET price = price + 1 WHERE id = 2"}, "changes the column price again"},
	{"key used again", []string{"DELETE FROM items WHERE id = 3"}, []string{"INSERT INTO items VALUES (5, 'C', 1, 1, '')"}, "uses a unique value"},
	{"child of an insert", []string{"INSERT INTO items (id) VALUES (7)"}, []string{"INSERT INTO sales VALUES (3, 7, 1)"}, "refers to a row of store.items"},
	{"no key", []string{"UPDATE log SET n = 0"}, []string{"UPDATE log SET line = 'b'"}, "cannot find"},
	{"created again", []string{"DROP TABLE log"}, []string{"CREATE TABLE log (id INT)"}, "comes after the skipped DROP TABLE"},
	{"trigger", []string{"UPDATE sales SET amount = 0"}, []string{"DELETE FROM sales WHERE id = 1"}, "fires a trigger"},
	{"replace", []string{"UPDATE items SET price = 0"}, []string{"REPLACE INTO items SELECT id, sku, price, 0, note FROM items WHERE id = 3"}, "replaces a row"},
	{"truncate", []string{"TRUNCATE sales"}, []string{"INSERT INTO sales VALUES (1, 1, 1)"}, "comes after the skipped TRUNCATE TABLE"},
}

// run returns the positions of the accident and of what follows it.
func (c skipCase) run(t *testing.T, r *restoreFixture) (accident, later string) {
	t.Helper()
	return r.commit(t, between("USE store", c.accident)...), r.commit(t, between("USE store", c.later)...)
}

// The expected tables are those of a server on which the accident never ran.
func TestASkipIsExactOrRefused(t *testing.T) {
	eachPolicyVersion(t, func(t *testing.T, v harness.Version) {
		origin, target, twin := harness.Borrow(t, v), harness.Borrow(t, v), harness.Borrow(t, v)
		for _, c := range skipCases {
			t.Run(c.name, func(t *testing.T) {
				for _, s := range []*harness.Server{origin, target, twin} {
					s.Reset(t)
				}
				r := newRestoreFixture(t, origin, target, true)
				origin.Exec(t, createStore...)
				r.backUp(t, "d", "store")
				r.load(t)
				accident, later := c.run(t, r)
				if c.conflict != "" {
					name := findLogged(t, origin, harness.ParsePosition(t, "binlog.000001", strings.TrimPrefix(later, "binlog.000001:")), "").gtid
					requireMentions(t, r.refuse(t, "--skip", accident), name, c.conflict, "on-conflict")
					served := servePolicies(t, origin.DataDir, policies{"test": "", "other": ""})
					requireMentions(t, served.tryReload(t, policies{"test": "skip: '" + accident + "'", "other": ""}), "account refused", name, c.conflict)
					return
				}
				twin.Exec(t, slices.Concat(createTable, createStore, c.later)...)
				r.restore(t, "--skip", accident)
				requireSameItems(t, contentsOf(t, target), contentsOf(t, twin))

				target.Reset(t)
				link := servePolicies(t, origin.DataDir, policies{"test": "skip: '" + accident + "'"}).follow(t, target, "test", harness.AutoPosition)
				target.WaitApplied(t, origin.End(t))
				requireSameItems(t, contentsOf(t, target), contentsOf(t, twin))
				link.RequireConnections(t, 1)
			})
		}
	})
}

func TestAnEarlierSkipIsNotRepairedOnANewerBackup(t *testing.T) {
	eachPolicyVersion(t, func(t *testing.T, v harness.Version) {
		r := smallRestoreFixture(t, harness.Borrow(t, v))
		r.restore(t, "--skip", r.commit(t, insertRow(7)))
		r.commit(t, "UPDATE d.t SET v = 'repaired'")
		requireMentions(t, r.restore(t), "an earlier run skipped")

		r.commit(t, insertRow(8))
		r.backUp(t, "d")
		r.target.Reset(t)
		r.load(t)
		r.commit(t, "UPDATE d.t SET v = 'kept'")
		requireMentions(t, r.refuse(t), "an earlier run skipped", "if a newer backup has been loaded, delete")
		harness.Check(t, os.RemoveAll(filepath.Join(r.stateDir, "restores")))
		r.restore(t)
		r.requireRestored(t)
	})
}

func TestAConflictThatArrivesLaterStopsTheStream(t *testing.T) {
	eachPolicyVersion(t, func(t *testing.T, v harness.Version) {
		origin, replica := harness.Borrow(t, v), harness.Borrow(t, v)
		origin.Exec(t, createStore...)
		skip := "skip: '" + origin.End(t).String() + "'"
		origin.Exec(t, "UPDATE store.items SET price = 0")
		served := servePolicies(t, origin.DataDir, policies{"test": skip})
		served.follow(t, replica, "test", harness.At(firstPosition))
		origin.Exec(t, "UPDATE store.items SET stock = 4")
		replica.WaitApplied(t, origin.End(t))
		origin.Exec(t, "UPDATE store.items SET price = 21, stock = 3 WHERE id = 2")
		requireMentions(t, replica.WaitRefused(t), "changes the column price again")

		served.reload(t, policies{"test": skip + ", on-conflict: merge"})
		replica.Admin(t, "START REPLICA")
		replica.WaitApplied(t, origin.End(t))
		if got, want := fmt.Sprint(replica.Query(t, "SELECT price, stock FROM store.items ORDER BY id")), "[[10 4] [21 3] [30 4]]"; got != want {
			t.Errorf("the replica has %s, want %s", got, want)
		}
	})
}
