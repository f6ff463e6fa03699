package integration

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func TestASkipEqualsAServerWithoutTheAccident(t *testing.T) {
	eachUndoServer(t, func(r undoFixture) {
		target, exact := harness.Borrow(r, r.server.Version), 0
		for n := range *accidents {
			r.run(fmt.Sprint(n), func(r undoFixture) {
				if target.Reset(r); newTwinDatabases(r).skipRandomAccident(target) {
					exact++
				}
			})
		}
		if r.Logf("%d of %d skips were exact", exact, *accidents); exact == 0 && !r.Failed() {
			r.Error("every skip was refused")
		}
	})
}

// skipRandomAccident reports whether the result could be compared.
func (d *twinDatabases) skipRandomAccident(target *harness.Server) (exact bool) {
	d.tryBoth(d.schema.Fill(d.random)...)
	d.log = slices.DeleteFunc(d.log, func(statement string) bool { return strings.HasPrefix(statement, "INSERT") })
	d.traffic(15)
	accident, changed := d.accident()
	cascades := slices.ContainsFunc(d.schema.Tables, func(t *harness.RelatedTable) bool {
		return t.Acts && slices.ContainsFunc(slices.Collect(maps.Keys(changed)), func(key string) bool { return strings.HasPrefix(key, t.Name+"\t") })
	})
	mayDepend := d.random.IntN(3) > 0
	depends := d.laterTraffic(changed, mayDepend)
	d.onBoth(d.alter())
	depends = d.laterTraffic(changed, mayDepend) || depends

	r := restoreFixture{origin: d.server, target: target, login: target.Endpoint, archive: d.server.DataDir, stateDir: d.TempDir()}
	result := harness.Run(d, r.command(d.T, "--skip", accident[1]))
	switch {
	case result.ExitCode == 0 && !d.diverged: // If they have, the log does not show what a statement would have done.
		d.requireRestored(target)
		return true
	case result.ExitCode == 0:
	case strings.Contains(result.Stderr, "depend on skipped ones") && len(target.Checksums(d)) == 0:
	case depends && cascades && strings.Contains(strings.ToLower(result.Stderr), "duplicate entry"):
		// Only the target knows the keys of the rows that a cascade has deleted.
	default:
		d.Fatalf("the restore fails:\n%s", result.Stderr)
	}
	return false
}

func (d *twinDatabases) requireRestored(target *harness.Server) {
	d.Helper()
	restored := oneSession(d.T, target.Endpoint)
	d.must(restored, harness.RandomSession, "USE shop")
	// A MariaDB replica may end a cascaded row's version a microsecond later than its primary.
	d.schema.Tables = slices.DeleteFunc(d.schema.Tables, func(t *harness.RelatedTable) bool { return t.Versioned && t.Acts })
	for row, n := range d.content(restored).minus(d.content(d.twin)) {
		d.Errorf("%+d %s", n, row)
	}
}
