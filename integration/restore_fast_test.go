package integration

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// randomTraffic runs transactions of a few statements, now and then in a form that cannot be compacted.
func (d *twinDatabases) randomTraffic(transactions int) {
	for n := range transactions {
		open, end := []string{"BEGIN"}, []string{"COMMIT"}
		switch xid := fmt.Sprintf(" 'x%d'", n); d.random.IntN(150) {
		case 0:
			d.must(d.shop, d.alter())
		case 1:
			d.must(d.shop, "FLUSH BINARY LOGS")
		case 2:
			open, end = []string{"XA START" + xid}, []string{"XA END" + xid, "XA PREPARE" + xid, "XA COMMIT" + xid}
		case 3:
			open, end = []string{"SET binlog_row_image = MINIMAL", "BEGIN"}, []string{"COMMIT", "SET binlog_row_image = FULL"}
		case 4:
			d.must(d.shop, "INSERT INTO plain VALUES (1)")
		}
		d.must(d.shop, open...)
		for range 1 + d.random.IntN(3) {
			statement, k := d.schema.Change(d.random), d.random.IntN(12)
			switch d.random.IntN(8) {
			case 0:
				statement = d.schema.ChangeMany(d.random)
			case 1:
				statement = fmt.Sprintf("INSERT INTO tickets (seat) VALUES ('%c')", 'a'+k)
			case 2:
				statement = fmt.Sprintf("UPDATE tickets SET seat = '%c' WHERE seat = '%c'", 'A'+k, 'a'+d.random.IntN(12))
			case 3:
				statement = "DELETE FROM tickets ORDER BY id " + []string{"", "DESC"}[k%2] + " LIMIT 1"
			}
			d.tick(statement)
			_, _ = d.shop.Exec(statement) // which may fail on a key
		}
		d.must(d.shop, end...)
	}
}

// stateOf returns a server's rows, its AUTO_INCREMENT counter and its GTIDs.
func stateOf(t *testing.T, s *harness.Server) []string {
	t.Helper()
	return append(contentsOf(t, s), s.Query(t, "SHOW CREATE TABLE shop.tickets")[0][1], s.GTIDs(t))
}

func TestAFastRestoreEqualsAnOrdinaryOne(t *testing.T) {
	eachUndoServer(t, func(r undoFixture) {
		ordinary, fast := harness.Borrow(r, r.server.Version), harness.Borrow(r, r.server.Version)
		for n := range (*accidents + 2) / 3 {
			r.run(fmt.Sprint(n), func(r undoFixture) {
				d := newTwinDatabases(r)
				d.must(d.shop, "CREATE TABLE tickets (id INT PRIMARY KEY AUTO_INCREMENT, seat CHAR(1) UNIQUE)", "CREATE TABLE plain (n INT) ENGINE=MyISAM")
				d.tryBoth(d.schema.Fill(d.random)...)
				d.must(d.shop, fmt.Sprint("SET foreign_key_checks = ", n%2)) // without cascades, every table with a key is compacted
				d.randomTraffic(400)
				stop := []string{"--stop-before", d.settledEnd().String()}
				d.must(d.shop, "INSERT INTO plain VALUES (2)")
				d.randomTraffic(300)
				d.log = d.schema.Create()

				slowly, quickly := d.restoreOnto(ordinary), d.restoreOnto(fast)
				for _, args := range [][]string{stop, nil} {
					if result := harness.Run(d, slowly.command(d.T, args...)); r.server.Version == harness.MySQL96 && strings.Contains(result.Stderr, "error 1032") {
						d.Skip("this version's replicas fail at some of the cascades that it logs")
					} else {
						requireExit(d.T, result, 0)
					}
					d.restoreDespiteKills(quickly, append(args, "--fast", "--log-level=debug"))
					requireSameItems(d.T, stateOf(d.T, fast), stateOf(d.T, ordinary))
				}
			})
		}
	})
}

func (d *twinDatabases) restoreOnto(target *harness.Server) *restoreFixture {
	target.Reset(d)
	return &restoreFixture{origin: d.server, target: target, gtids: true, login: target.Endpoint, archive: d.server.DataDir, stateDir: d.TempDir()}
}

// restoreDespiteKills ends the command once the target has begun to apply, and then runs it again.
func (d *twinDatabases) restoreDespiteKills(r *restoreFixture, args []string) {
	d.Helper()
	if victim := d.random.IntN(3); victim > 0 {
		before, process := r.target.GTIDs(d), harness.Background(d, r.command(d.T, args...))
		for process.Running() && r.target.GTIDs(d) == before {
			time.Sleep(time.Millisecond)
		}
		process.Signal(d, map[bool]os.Signal{true: syscall.SIGINT, false: syscall.SIGKILL}[victim == 1])
		process.Wait(d)
	}
	result := harness.Run(d, r.command(d.T, args...))
	if result.ExitCode != 0 && !strings.Contains(result.Stderr, "the range is empty") && !strings.Contains(result.Stderr, "nothing follows") {
		d.Fatalf("%s%s", result.Stdout, result.Stderr)
	}
	if at := strings.Index(result.Stderr, "a window has failed"); at >= 0 {
		d.Errorf("%.600s", result.Stderr[at:])
	}
}

func TestAKilledFastRestoreContinuesAfterTheTablesThatItCreated(t *testing.T) {
	eachRestoreFixture(t, func(t *testing.T, r *restoreFixture) {
		r.backUp(t, "store", "d")
		r.origin.Exec(t, "CREATE TABLE store.later (id INT)", "ALTER TABLE d.t ENGINE=InnoDB", "CREATE DATABASE new", "CREATE TABLE new.t (id INT)")
		r.origin.Exec(t, storeTraffic(100)...)
		stop := r.commit(t, insertRow(1))
		r.load(t)
		time.Sleep(time.Second) // the resolution of a table's creation time
		unlock := r.lockTable(t, "store.sales")
		args := []string{r.fromBackup(), "--fast", "--stop-after", stop}
		process := harness.Background(t, r.command(t, args...))
		r.awaitThread(t, waitsForLock)
		process.Kill()
		unlock()
		requireExit(t, harness.Run(t, r.command(t, args...)), 0)
		r.requireRestored(t)
	})
}

func TestAFastRestoreGetsOverALinkThatBreaksWithinAWindow(t *testing.T) {
	eachRestoreFixture(t, func(t *testing.T, r *restoreFixture) {
		if !r.gtids { // each MySQL case takes a minute, which STOP REPLICA waits for the rest of a transaction
			harness.Long(t)
		}
		r.backUp(t, "store", "d")
		r.origin.Exec(t, storeTraffic(100)...)
		r.load(t)
		flags, link := proxyToSource(t)
		var cuts atomic.Int32
		link.CutAfter(func() int64 { return map[bool]int64{true: 200_000, false: harness.Unlimited}[cuts.Add(1) <= 2] })
		r.restore(t, slices.Concat(flags, r.start(), []string{"--fast"})...)
		r.requireRestored(t)
		if n := link.Connections(); n < 3 || n > 5 {
			t.Errorf("the target connected %d times for two cuts", n)
		}
	})
}

func TestAFastRestoreContinuesAfterTheTargetCrashes(t *testing.T) {
	eachRestoreFixture(t, func(t *testing.T, r *restoreFixture) {
		r.target = harness.Start(t, r.origin.Version, slices.Concat(harness.Durable, []string{"--loose-skip-slave-start", "--loose-skip-replica-start"})...)
		r.target.SetGTIDMode(t, r.gtids)
		r.login = r.target.Endpoint
		backup := "--backup=" + r.dumpToFile(t, "--databases", "store", "d")
		r.origin.Exec(t, insertRow(1))
		r.restore(t, backup)
		r.origin.Exec(t, storeTraffic(100)[:36]...)
		first := r.origin.Checksums(t)
		r.origin.Exec(t, between("FLUSH BINARY LOGS", storeTraffic(200))...)

		// The second window waits for a lock.
		r.lockTable(t, "store.sales")
		process := harness.Background(t, r.command(t, backup, "--fast"))
		r.awaitThread(t, waitsForLock)
		r.target.Kill()
		requireExit(t, process.Wait(t), 1)
		r.target.Start(t, map[bool][]string{false: {"--gtid-mode=OFF"}}[r.gtids]...)
		r.requireTables(t, first)
		requireExit(t, harness.Run(t, r.command(t, backup, "--fast")), 0)
		r.requireRestored(t)
	})
}
