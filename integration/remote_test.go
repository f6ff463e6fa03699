package integration

import (
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func TestReadingCommandsTakeAServer(t *testing.T) {
	binlogdOnly(t)
	eachUndoServer(t, func(r undoFixture) {
		r.run("and answer as for its directory", readServerAsDirectory)
		r.run("with its definitions", readServerWithOldTables)
	})
}

func TestRestoreTakesAServer(t *testing.T) {
	binlogdOnly(t)
	harness.Parallel(t)
	r := smallRestoreFixture(t, harness.Borrow(t, harness.MySQL84))
	r.archive = r.origin.URL()
	r.restore(t)
	r.requireRestored(t)
}

func readServerAsDirectory(r undoFixture) {
	r.exec(familyOfOrders...)
	r.exec("INSERT INTO orders VALUES (4711, 2, 'new')", "FLUSH BINARY LOGS", "UPDATE orders SET status = 'paid'", "FLUSH BINARY LOGS", "FLUSH BINARY LOGS")
	requireRestored := r.snapshot()
	accident := r.commit("DELETE FROM customers")
	relay := harness.Relay(r.T, r.server.Endpoint)
	relay.WaitEnd(r, r.settledEnd())
	answers := func(dir string) string {
		return rowAnswers(r.T, dir) + harness.MustRun(r, harness.BinlogdCommand(r, "schema", dir, "--table", "shop.items")) +
			harness.MustRun(r, harness.BinlogdCommand(r, append([]string{"events", dir, "--rows"}, accident...)...))
	}
	want := answers(r.server.DataDir)
	for _, url := range []string{r.server.URL(), relay.URL()} {
		if got := answers(url); got != want {
			r.Errorf("from %s:\n%s\nwant:\n%s", url, got, want)
		}
		r.requireContains(harness.MustRun(r, harness.BinlogdCommand(r, "ls", url)), "binlog.000004")
		harness.MustRun(r, harness.BinlogdCommand(r, "verify", url))
	}
	wrong := r.server.Endpoint
	wrong.Password = "not-the-password"
	if result := runCommand(r.T, "find", wrong.URL()); result.ExitCode != 1 || strings.Contains(result.Stderr, wrong.Password) {
		r.Errorf("with a wrong password: %+v", result)
	}
	flashback := harness.BinlogdCommand(r, append([]string{"flashback", "mysql://" + harness.User + "@" + relay.Addr()}, accident...)...)
	flashback.Env = append(flashback.Env, "BINLOGD_SOURCE_PASSWORD="+harness.Password)
	r.apply(harness.MustRun(r, flashback))
	requireRestored()
}

func readServerWithOldTables(r undoFixture) {
	r.exec(createOrders, fillOrders)
	r.purge()
	r.exec("UPDATE orders SET a = REPEAT('x', 20)", "CREATE TABLE big (b LONGBLOB) ENGINE=MyISAM",
		"INSERT INTO big SELECT REPEAT('b', 2 << 20) FROM orders a, orders b, orders c",
		"FLUSH BINARY LOGS", "FLUSH BINARY LOGS")
	accident := r.commit("DELETE FROM orders")
	proxy := harness.NewProxy(r, r.server.Endpoint)
	r.apply(harness.MustRun(r, harness.BinlogdCommand(r, append([]string{"flashback", proxy.URL()}, accident...)...)))
	r.requireRows("SELECT COUNT(*) FROM shop.orders", "3")
	// Reading the start of the first file fills the sockets' buffers.
	if sent := proxy.Delivered(); sent > 40<<20 {
		r.Errorf("the server has sent %d bytes, so files before the range were fetched", sent)
	}
}
