package integration

import (
	"errors"
	"fmt"
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/binlogd/binlogd/internal/mysql/wire"
	following "github.com/binlogd/binlogd/internal/replica"
	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// waitForAcks makes every commit on a running server wait for an acknowledgement,
// for longer than any test does. It returns how the version names its variables.
func waitForAcks(t *testing.T, origin *harness.Server) (prefix string) {
	role := "source"
	if origin.Version == harness.MySQL57 || origin.Version.IsMariaDB() {
		role = "master"
	}
	prefix = "rpl_semi_sync_" + role
	if !origin.Version.IsMariaDB() {
		origin.Exec(t, fmt.Sprintf("INSTALL PLUGIN %s SONAME 'semisync_%s.so'", prefix, role))
	}
	origin.Exec(t, "SET GLOBAL "+prefix+"_timeout=100000000", "SET GLOBAL "+prefix+"_wait_point=AFTER_SYNC", "SET GLOBAL "+prefix+"_enabled=ON")
	return prefix
}

func TestFollowerAcknowledgesWhatItHasSynced(t *testing.T) {
	eachMainVersion(t, func(t *testing.T, v harness.Version) {
		origin := harness.Start(t, v)
		origin.Exec(t, createTable...)
		f := newFetcher(t, origin.Endpoint)
		f.bePatient()
		f.config.SemiSync = true
		f.start(t).awaitEnd(t, origin)
		if f.Status().SemiSync {
			t.Fatal("semi-sync is shown in force before the source has it")
		}
		prefix := waitForAcks(t, origin)
		counter := func(name string) int {
			n, err := strconv.Atoi(origin.Query(t, "SHOW GLOBAL STATUS LIKE '"+prefix+"_"+name+"'")[0][1])
			harness.Check(t, err)
			return n
		}

		rows := 0
		for _, compress := range []wire.Algorithm{wire.Uncompressed, wire.Zlib, wire.Zstd} {
			if compress != wire.Uncompressed {
				f.config.Compress = compress
				f.reload(t)
			}
			rows = f.requireHoldsEachConfirmed(t, origin, rows)
		}

		// Commits that wait while the follower is away are released when it is back.
		f.stop()
		var commits errgroup.Group
		const waiting = 4
		for i := range waiting {
			commits.Go(func() error { return origin.TryExec(insertRow(1000 + i)) })
		}
		harness.Eventually(t, func() error {
			if counter("wait_sessions") == 0 {
				return errors.New("no commit waits")
			}
			return nil
		})
		f.start(t)
		harness.Check(t, commits.Wait())
		f.requireCopy(t, origin)
		if unacknowledged := counter("no_tx"); unacknowledged > 0 || counter("yes_tx") < rows {
			t.Errorf("%d commits were acknowledged, and %d were not", counter("yes_tx"), unacknowledged)
		}
	})
}

// requireHoldsEachConfirmed commits rows after lastID, across a rotation and on one
// connection, and returns the new last id.
func (f *fetcher) requireHoldsEachConfirmed(t *testing.T, origin *harness.Server, lastID int) int {
	t.Helper()
	before := f.await(t, "semi-sync", func(s following.Status) bool { return s.SemiSync })
	for i := range 20 {
		lastID++
		origin.Exec(t, insertRow(lastID))
		if have, confirmed := f.archive.State().Executed.String(), origin.GTIDs(t); harness.CanonicalGTIDs(have) != confirmed {
			t.Fatalf("the source has confirmed %s, and the archive has only %s", confirmed, have)
		}
		if i == 10 {
			origin.Exec(t, "FLUSH BINARY LOGS")
		}
	}
	f.requireReconnects(t, before.Reconnects)
	return lastID
}
