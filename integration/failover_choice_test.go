package integration

import (
	"testing"

	following "github.com/binlogd/binlogd/internal/replica"
	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func (f *fetcher) requireChanges(t *testing.T, want int64) {
	t.Helper()
	if got := f.Status().Changes; got != want {
		t.Fatalf("the source has changed %d times, want %d", got, want)
	}
}

func TestFailoverNeverGuessesBetweenTwoPrimaries(t *testing.T) {
	t.Parallel()
	harness.TheseVersions(t, oneOfEachFlavour, func(t *testing.T, v harness.Version) {
		h, second := newHandover(t, harness.Borrow(t, v), harness.Borrow(t, v)), harness.Borrow(t, v)
		standBy(t, second, h.primary)
		promote(t, h.candidate)
		promote(t, second)
		link := harness.NewProxy(t, h.primary.Endpoint)
		h.bePatient()
		h.list(t, link.Endpoint)
		h.start(t).awaitHistory(t, h.primary)

		// Writable candidates are no reason to move, and a longer list none to reconnect.
		h.list(t, h.candidate.Endpoint, link.Endpoint, second.Endpoint)
		h.Reload(h.config)
		h.awaitHistory(t, h.primary)
		h.requireReconnects(t, 0)

		defer link.Stall()()
		h.awaitObstacle(t, following.NoPrimary, h.candidate.Addr()+" and "+second.Addr()+" are all writable")
		h.requireChanges(t, 0)

		second.Exec(t, insertRow(1))
		h.list(t, second.Endpoint)
		h.Reload(h.config)
		h.requireRebuilds(t, second)
		h.requireChanges(t, 1)
	})
}

func TestFailoverAfterATransactionThatCommittedLate(t *testing.T) {
	binlogdOnly(t)
	t.Parallel()
	harness.TheseVersions(t, []harness.Version{harness.MySQL57, harness.MariaDB}, func(t *testing.T, v harness.Version) {
		h := newHandover(t, harness.Borrow(t, v), harness.Borrow(t, v))
		h.write(t, commitLate(0, insertRow(1))...)
		h.candidate.WaitGTIDs(t, h.primary.GTIDs(t))
		promote(t, h.candidate)
		h.candidate.Exec(t, insertRow(2))
		h.list(t, h.candidate.Endpoint)
		h.start(t).awaitHistory(t, h.candidate)
	})
}

func TestSwitchoverAndBack(t *testing.T) {
	t.Parallel()
	harness.TheseVersions(t, oneOfEachFlavour, func(t *testing.T, v harness.Version) {
		h := newHandover(t, harness.Borrow(t, v), harness.Borrow(t, v))
		from, to := h.primary, h.candidate
		// A server under two addresses is one candidate.
		h.list(t, from.Endpoint, to.Endpoint, harness.NewProxy(t, to.Endpoint).Endpoint)
		h.start(t)
		for round := range 3 {
			from.SetGlobal(t, "read_only", 1)
			h.awaitObstacle(t, following.NoPrimary, "is read-only, and no other source is writable")
			to.WaitGTIDs(t, from.GTIDs(t))
			if round == 1 {
				h.stop() // It must also notice what has happened while it was down.
			}
			promote(t, to)
			to.Exec(t, insertRow(round))
			if round == 1 {
				h.start(t)
			}
			h.awaitHistory(t, to)
			if v.IsMariaDB() {
				from.SetGTIDs(t, from.GTIDs(t))
			}
			standBy(t, from, to)
			from, to = to, from
		}
		h.requireRebuilds(t, from)
	})
}

func TestNewServerBehindTheOldAddress(t *testing.T) {
	t.Parallel()
	harness.TheseVersions(t, oneOfEachFlavour, func(t *testing.T, v harness.Version) {
		h := newHandover(t, harness.Borrow(t, v), harness.Borrow(t, v))
		// A write on the candidate alone, amid what it replicates.
		h.candidate.Exec(t, insertRow(100))
		h.write(t, insertRow(1), insertRow(2))
		awaitRows(t, h.candidate, 3)
		address := harness.NewProxy(t, h.primary.Endpoint)
		h.list(t, address.Endpoint)
		h.start(t).awaitHistory(t, h.primary)
		promote(t, h.candidate)
		address.Retarget(h.candidate.Endpoint)
		address.Cut()
		h.await(t, "the change", func(s following.Status) bool { return s.Changes == 1 && s.State == following.Streaming })

		// Wherever it stopped, and with no checkpoint at all, it adds nothing twice.
		for id := 3; id < 6; id++ {
			h.stop()
			if id == 3 {
				forgetCheckpoint(t, h.dir)
			}
			h.candidate.Exec(t, insertRow(id))
			if id == 5 {
				rotate(t, h.candidate)
			}
			h.start(t).awaitHistory(t, h.candidate)
		}

		// The checkpoint's file is purged, with nothing in it that the archive lacks.
		h.stop()
		purgeAllButNewest(t, h.candidate)
		h.candidate.Exec(t, insertRow(6))
		// The errant write has put MariaDB's numbers out of order, as in the candidate's own log.
		h.start(t).requireRebuilds(t, h.candidate, "--loose-skip-gtid-strict-mode")

		h.stop()
		h.candidate.Reset(t)
		h.candidate.Exec(t, createTable...)
		h.requireDivergence(t, "history")
	})
}

func TestFailoverToASiblingKeepsTheCoordinates(t *testing.T) {
	harness.Parallel(t)
	primary := harness.Borrow(t, harness.MySQL84)
	primary.SetGTIDMode(t, false)
	primary.Exec(t, createTable...)
	sibling := newFetcher(t, primary.Endpoint)
	sibling.config.ServerID++
	sibling.start(t).awaitEnd(t, primary)
	link := harness.NewProxy(t, primary.Endpoint)
	f := newFetcher(t, link.Endpoint)
	f.config.FailoverAfter = 2 * f.config.Heartbeat
	f.start(t).awaitEnd(t, primary)

	defer link.Stall()()
	// Listed any sooner, the sibling would be taken whenever the primary is slow to answer.
	f.list(t, link.Endpoint, sibling.serve(t))
	f.Reload(f.config)
	primary.Exec(t, insertRow(1), "FLUSH BINARY LOGS", insertRow(2))
	f.requireCopy(t, primary)
	f.await(t, "peace", func(s following.Status) bool { return s.Changes == 1 && s.Failover == nil })
}

func TestEmptyArchiveTakesTheFirstThatAnswersAndStays(t *testing.T) {
	harness.Parallel(t)
	primary, replica := borrowWithTable(t, harness.MariaDB), harness.Borrow(t, harness.MariaDB)
	standBy(t, replica, primary)
	silent := harness.NewProxy(t, primary.Endpoint)
	defer silent.Stall()()
	f := newFetcher(t, silent.Endpoint)
	f.config.FailoverAfter = following.DefaultFailoverAfter // for a live server to answer on a busy machine
	f.list(t, silent.Endpoint, replica.Endpoint, primary.Endpoint)
	f.start(t).awaitEnd(t, replica)

	// It was read-only from the start, which is no failover.
	for id := range 10 {
		primary.Exec(t, insertRow(id), "DO SLEEP(0.1)")
	}
	replica.WaitGTIDs(t, primary.GTIDs(t))
	f.requireCopy(t, replica)
	f.requireChanges(t, 0)
}
