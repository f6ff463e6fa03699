package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

const (
	liveReaders = 500
	liveRate    = 200
	liveSeconds = 4
	// ballastRows of 1 MiB are several times what the kernel buffers for a socket that is not read.
	ballastRows = 32
)

var liveLoad = load{clients: 16, duration: liveSeconds * time.Second, pace: time.Second / liveRate}

// A fanOut measures how soon many readers at the end of the log get each commit.
type fanOut struct {
	*testing.B
	primary *harness.Server
}

// A liveCase is one way to attach the readers, with what its rounds have shown beside the delay.
type liveCase struct {
	stall, byGTID bool
	rates, peaks  []float64
}

func manyLiveReaders(b *testing.B) []figure {
	needsLinux(b)
	f := fanOut{b, harness.Start(b, harness.MySQL84, harness.Durable...)}
	createTicks(b, f.primary)
	createSink(b, f.primary)
	relayed, direct, relayedStall, directStall := &liveCase{}, &liveCase{}, &liveCase{stall: true}, &liveCase{stall: true}
	relayedGTID := &liveCase{byGTID: true}
	delays := interleave(b, 3, f.relayed(relayed), f.direct(direct), f.relayed(relayedStall), f.direct(directStall),
		f.relayed(relayedGTID), f.direct(&liveCase{byGTID: true}))
	const delay, memory, stalled = "500 live readers, commit to arrival, p99", "500 live readers, peak memory", ", with a stalled one"
	return []figure{
		{name: delay, unit: milliseconds, binlogd: delays[0], rival: "mysqld", theirs: delays[1], target: times(2)},
		{name: delay + ", by GTID", unit: milliseconds, binlogd: delays[4], rival: "mysqld", theirs: delays[5], target: times(2)},
		{name: delay + stalled, unit: milliseconds, binlogd: delays[2], rival: "mysqld", theirs: delays[3], target: times(2)},
		{name: delay + stalled, unit: milliseconds, binlogd: delays[2], rival: "binlogd with none", theirs: delays[0]},
		{name: memory, unit: megabytes, binlogd: median(relayed.peaks), target: reaches(50)},
		{name: memory + ", by GTID", unit: megabytes, binlogd: median(relayedGTID.peaks), target: reaches(50)},
		{name: memory + stalled, unit: megabytes, binlogd: median(relayedStall.peaks)},
		// On a machine that cannot keep the pace, the delays above are those of a lighter load.
		{
			name: "500 live readers, pace that the primary kept, of 200", unit: commitsPerSecond,
			binlogd: median(slices.Concat(relayed.rates, relayedStall.rates)),
			rival:   "mysqld", theirs: median(slices.Concat(direct.rates, directStall.rates)),
		},
	}
}

func (f fanOut) direct(c *liveCase) trial {
	return func() float64 {
		f.reset()
		return f.delay(c, f.primary.Endpoint, func() {})
	}
}

func (f fanOut) relayed(c *liveCase) trial {
	return func() float64 {
		f.reset()
		relay := newRelay(f.B, f.primary)
		relay.Start(f)
		defer discard(f.B, relay)
		delay := f.delay(c, relay.Endpoint, func() { awaitEnd(f.B, relay, f.primary.End(f)) })
		c.peaks = append(c.peaks, peakMemory(f.B, relay.PID())/mb)
		return delay
	}
}

// reset empties the log, and ends the dump threads that the last round's readers left behind.
func (f fanOut) reset() {
	harness.Eventually(f, func() error {
		// A dump thread finds that its reader has gone only when it writes.
		f.primary.Exec(f, insertTick)
		if left := f.primary.Value(f, "SELECT COUNT(*) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'"); left != "0" {
			return fmt.Errorf("%s dump threads are left", left)
		}
		return nil
	})
	f.primary.Exec(f, "RESET BINARY LOGS AND GTIDS", insertTick)
}

// delay returns the 99th percentile over every commit at every reader.
func (f fanOut) delay(c *liveCase, server harness.Endpoint, catchUp func()) float64 {
	catchUp()
	if c.stall {
		stalled := logIn(f.B, server)
		defer stalled.close()
		f.stall(stalled)
		catchUp()
		defer f.wake(stalled)
	}
	start, history := f.primary.End(f), historyOf(f.B, f.primary)
	next := history.last + 1
	delays := make([][]float64, liveReaders)
	var group errgroup.Group
	for i := range liveReaders {
		reader := logIn(f.B, server)
		defer reader.close()
		dump := byPosition(start, uint32(1+i))
		if c.byGTID {
			dump = byGTID(f.B, history.before(next)).from(uint32(1 + i))
		}
		harness.Check(f, reader.attach(dump))
		group.Go(func() (err error) {
			delays[i], err = reader.timeCommits(next, liveRate*liveSeconds)
			return err
		})
	}
	c.rates = append(c.rates, liveLoad.run(f.B, f.primary))
	harness.Check(f, group.Wait())
	return percentile(slices.Concat(delays...), 99)
}

// stall attaches a reader that does not read, and fills its socket.
func (f fanOut) stall(r *reader) {
	harness.Check(f, r.attach(fromTheStart(liveReaders+1)))
	commitToSink(f.B, f.primary, ballastRows, mib)
}

// wake checks that the stalled reader has lost nothing.
func (f fanOut) wake(r *reader) {
	if !f.Failed() {
		harness.Check(f, r.readUpTo(tallyOf(f.B, f.primary.DataDir)))
	}
}

// timeCommits reads consecutive transactions, and returns the milliseconds that each took to arrive whole.
func (r *reader) timeCommits(first int64, count int) ([]float64, error) {
	delays := make([]float64, count)
	for i := range delays {
		committed, err := r.readTransaction(first + int64(i))
		if err != nil {
			return nil, err
		}
		delays[i] = millisecondsSince(committed)
	}
	return delays, nil
}
