package bench

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"golang.org/x/sync/errgroup"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// A race has mysqld and binlogd serve the very same files.
type race struct {
	*testing.B
	mysqld  *harness.Server
	binlogd *harness.Binlogd
	whole   eventCount
}

func newRace(b *testing.B) race {
	b.Helper()
	mysqld := sysbenchPrimary(b)
	r := race{b, mysqld, harness.Serve(b, mysqld.DataDir), tallyOf(b, mysqld.DataDir)}
	// binlogd has indexed whatever it has sent.
	r.throughput(r.binlogd.Endpoint, 1, fromTheStart(0))()
	return r
}

// throughput measures the rate at which some readers, all together, each get the whole log.
func (r race) throughput(server harness.Endpoint, readers int, dump request, options ...client.Option) trial {
	return func() float64 {
		all := make([]*reader, readers)
		for i := range all {
			all[i] = logIn(r.B, server, options...)
			defer all[i].close()
		}
		var group errgroup.Group
		start := time.Now()
		for _, reader := range all {
			group.Go(func() error { return reader.readAll(dump, r.whole) })
		}
		harness.Check(r.B, group.Wait())
		return rateSince(start, int64(readers)*r.whole.bytes)
	}
}

// againstTheLimit completes a figure against mysqld, and adds one against the limit server.
func (r race) againstTheLimit(f figure, share float64, rounds, readers int, dump request) []figure {
	limit := startLimitServer(r.B, r.mysqld.DataDir)
	rates := interleave(r.B, rounds,
		r.throughput(r.binlogd.Endpoint, readers, dump),
		r.throughput(r.mysqld.Endpoint, readers, dump),
		r.throughput(limit, readers, dump))
	f.unit, f.binlogd, f.rival, f.theirs = megabytesPerSecond, rates[0], "mysqld", rates[1]
	return []figure{f, {
		name: f.name, unit: f.unit, binlogd: f.binlogd, rival: "the socket's limit", theirs: rates[2],
		target: times(share),
	}}
}

func oneReaderByPosition(b *testing.B) []figure {
	f := figure{name: "One reader, by position", target: times(2.5), goals: []bound{times(3)}}
	return newRace(b).againstTheLimit(f, 0.8, 21, 1, fromTheStart(0))
}

func oneReaderByGTID(b *testing.B) []figure {
	f := figure{name: "One reader, by GTID", target: times(3), goals: []bound{times(4)}}
	return newRace(b).againstTheLimit(f, 0.8, 21, 1, byGTID(b, ""))
}

func sixteenReaders(b *testing.B) []figure {
	f := figure{name: "Sixteen readers, in all", target: times(1.5), goals: []bound{times(2)}}
	r := newRace(b)
	figures := r.againstTheLimit(f, 0.85, 7, 16, fromTheStart(0))
	rates := interleave(b, 7, r.staggered(16), r.throughput(r.binlogd.Endpoint, 16, fromTheStart(0)))
	return append(figures, figure{name: "Sixteen readers that start at different transactions", unit: megabytesPerSecond, binlogd: rates[0], rival: "at the same one", theirs: rates[1]})
}

// staggered starts each reader one transaction after the last, so that their packets have different sequence numbers.
func (r race) staggered(readers int) trial {
	history := historyOf(r.B, r.mysqld)
	return func() float64 {
		var group errgroup.Group
		var bytes atomic.Int64
		start := time.Now()
		for i := range int64(readers) {
			reader, dump := logIn(r.B, r.binlogd.Endpoint), byGTID(r.B, history.before(2+i))
			defer reader.close()
			group.Go(func() error {
				if err := reader.ask(dump); err != nil {
					return err
				}
				if _, err := reader.skipTo(noEvent); !errors.Is(err, errEndOfDump) {
					return err
				}
				bytes.Add(reader.got.bytes)
				return nil
			})
		}
		harness.Check(r.B, group.Wait())
		return rateSince(start, bytes.Load())
	}
}

// stalledReaders has readers stop reading all over a backlog.
func stalledReaders(b *testing.B) []figure {
	needsLinux(b)
	mysqld := sysbenchPrimary(b)
	history := historyOf(b, mysqld)
	binlogd := harness.Serve(b, mysqld.DataDir)
	binlogd.Query(b, "SHOW DATABASES") // which waits for the index
	for i := range int64(liveReaders) {
		reader := logIn(b, binlogd.Endpoint)
		defer reader.close()
		harness.Check(b, reader.attach(byGTID(b, history.before(2+i*history.last*9/10/liveReaders))))
	}
	for costOfEach(b, binlogd, 1, func(int) { time.Sleep(time.Second) }) > 20_000 {
		b.Log("the sockets are still filling")
	}
	peak := peakMemory(b, binlogd.PID()) / mb
	r := race{b, mysqld, binlogd, tallyOf(b, mysqld.DataDir)}
	rates := interleave(b, 5, r.throughput(binlogd.Endpoint, 1, fromTheStart(0)), r.throughput(mysqld.Endpoint, 1, fromTheStart(0)))
	return []figure{
		{name: "500 stalled readers, peak memory", unit: megabytes, binlogd: peak},
		{name: "One reader beside them", unit: megabytesPerSecond, binlogd: rates[0], rival: "mysqld with none", theirs: rates[1]},
	}
}

func oneReaderOverTLS(b *testing.B) []figure {
	r := newRace(b)
	rates := interleave(b, 21,
		r.throughput(r.binlogd.Endpoint, 1, fromTheStart(0), overTLS),
		r.throughput(r.mysqld.Endpoint, 1, fromTheStart(0), overTLS))
	return []figure{{
		name: "One reader, over TLS", unit: megabytesPerSecond, binlogd: rates[0], rival: "mysqld", theirs: rates[1],
		target: times(3),
	}}
}

func seekNearTheEnd(b *testing.B) []figure {
	r := newRace(b)
	history := historyOf(b, r.mysqld)
	seek := func(server harness.Endpoint) trial {
		wanted := history.last
		return func() float64 {
			wanted -= 101 // No round finds the place that the last one left in some cache.
			reader, dump := logIn(b, server), byGTID(b, history.before(wanted))
			defer reader.close()
			start := time.Now()
			harness.Check(b, reader.seek(dump, wanted))
			return millisecondsSince(start)
		}
	}
	delays := interleave(b, 9, seek(r.binlogd.Endpoint), seek(r.mysqld.Endpoint))
	return []figure{{
		name: "First transaction of a GTID seek near the file's end", unit: milliseconds,
		binlogd: delays[0], rival: "mysqld", theirs: delays[1],
		target: times(100), goals: []bound{times(200), times(500)},
	}}
}
