package integration

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func TestRecomputedDependenciesKeepEveryConflictInOrder(t *testing.T) {
	binlogdOnly(t)
	t.Parallel()
	harness.TheseVersions(t, []harness.Version{harness.MySQL57, harness.MySQL84}, func(t *testing.T, v harness.Version) {
		undoFixture{T: t, server: harness.Borrow(t, v)}.run("random", func(r undoFixture) {
			d := newTwinDatabases(r)
			d.must(d.shop, "CREATE TABLE tickets (id INT PRIMARY KEY AUTO_INCREMENT, seat CHAR(1) UNIQUE)", "CREATE TABLE plain (n INT) ENGINE=MyISAM")
			d.tryBoth(d.schema.Fill(d.random)...)
			d.randomTraffic(1000)
			d.must(d.shop, "CREATE TABLE apart (id INT PRIMARY KEY)", "INSERT INTO apart VALUES (1)", "INSERT INTO apart VALUES (2)", "DELETE FROM apart WHERE id = 1")
			d.log = d.schema.Create()
			binlogd, replica := harness.Serve(r, r.server.DataDir, "--dependencies=recompute"), harness.Borrow(r, v)
			useWorkers(r.T, replica)
			link := follow(r.T, replica, binlogd.Endpoint, harness.At(firstPosition))
			replica.WaitApplied(r, r.server.End(r))
			link.RequireConnections(r, 1)
			requireSameItems(r.T, contentsOf(r.T, replica), slices.DeleteFunc(contentsOf(r.T, r.server), func(line string) bool { return strings.HasPrefix(line, "twin.") }))

			listing := harness.MustRun(r, v.ClientCommand(r, "mysqlbinlog", binlogd.Endpoint, "--read-from-remote-server", "--ssl-mode=DISABLED", r.server.End(r).File))
			clocks := regexp.MustCompile(`last_committed=(\d+)\s+sequence_number=(\d+)`).FindAllStringSubmatch(listing, -1)
			created, last := clocks[len(clocks)-4], clocks[len(clocks)-3:]
			requireSameItems(r.T, []string{last[0][1], last[1][1], last[2][1]}, []string{created[2], created[2], last[0][2]})
		})
	})
}
