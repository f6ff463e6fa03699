package integration

import (
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// MariaDB 11.8 leaves generated columns out of most row images, which then resemble minimal ones.
func TestFlashbackOfImagesWithoutGeneratedColumns(t *testing.T) {
	harness.Parallel(t)
	r := undoFixture{T: t, server: harness.Borrow(t, harness.MariaDB118)}
	r.runBoth("every kind of change", undoWithoutGeneratedColumns)
	r.runBoth("minimal images", refuseMinimalImagesWithGeneratedColumns)
	r.format = "binlog"
	r.run("a table that only its Table_map describes", undoWithDeclaredGeneratedColumns)
}

func undoWithoutGeneratedColumns(r undoFixture) {
	const all = "SELECT id, u, twice, next, note FROM shop.t ORDER BY id"
	r.exec("CREATE TABLE t (id INT PRIMARY KEY, u INT UNIQUE, twice INT AS (u * 2) STORED, "+
		"next INT AS (u + 1) VIRTUAL, note TEXT, KEY (next), UNIQUE (note))",
		"INSERT INTO t (id, u, note) VALUES (1, 1, 'a'), (2, 2, 'b'), (3, 3, 'c')")
	want := r.rows(all)
	for _, change := range []string{
		"UPDATE t SET u = u + 10", "DELETE FROM t WHERE u < 3", "REPLACE INTO t (id, u) VALUES (1, 2)",
		"INSERT INTO t (id, u) VALUES (8, 8), (1, 0), (9, 9) ON DUPLICATE KEY UPDATE u = 7",
	} {
		r.undo(r.commit(change))
		r.requireRows(all, want)
	}
	r.undo(r.commit("UPDATE t SET u = 5 WHERE id = 1", "DELETE FROM t"))
	r.requireRows(all, want)
	r.requireRows("SELECT id FROM shop.t FORCE INDEX (next) WHERE next = 2", "1")
}

func refuseMinimalImagesWithGeneratedColumns(r undoFixture) {
	r.exec("CREATE TABLE t (id INT PRIMARY KEY, n INT UNIQUE, m INT, next INT AS (n + 1) VIRTUAL, "+
		"note TEXT, KEY (next))",
		"CREATE TRIGGER reads_old BEFORE DELETE ON t FOR EACH ROW SET @m = OLD.m",
		"INSERT INTO t (id, n, m, note) VALUES (1, 1, 1, 'a'), (2, 2, 2, 'b'), (3, 3, 3, 'c'), (4, 4, 4, 'd')")
	for _, change := range [][]string{
		{"SET binlog_row_image = 'MINIMAL'", "DELETE FROM t WHERE n = 1"},
		{"SET binlog_row_image = 'MINIMAL'", "REPLACE INTO t (id, n) VALUES (2, 7)"},
		{"SET binlog_row_image = 'NOBLOB'", "DELETE FROM t WHERE n = 3"},
		{"SET binlog_row_image = 'NOBLOB'", "UPDATE t SET note = 'x' WHERE n = 4"},
	} {
		r.refused(r.commit(change...), "shop.t with minimal row images")
	}
}

func undoWithDeclaredGeneratedColumns(r undoFixture) {
	const all = "SELECT * FROM shop.t"
	r.logNames()
	r.exec("CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL DEFAULT 0, next INT AS (n + 1) STORED)",
		"INSERT INTO t (id, n) VALUES (1, 5)")
	r.purge()
	accident := append(r.commit("DELETE FROM t"), "--allow-incomplete")
	r.refused(accident, "which --generated can name")
	r.undo(accident, "--generated", "shop.t=3")
	r.requireRows(all, "1 5 6")

	script, _ := r.script(r.commit("SET binlog_row_image = 'MINIMAL'", "DELETE FROM t"), "--generated", "shop.t=2,3", "--allow-incomplete")
	r.requireContains(r.tryApply(script).Stderr, "--generated names column 2")
	r.requireRows(all, "")
}
