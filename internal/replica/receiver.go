package replica

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
)

const (
	// batchSize is how many bytes of small events go to the Writer in one call.
	batchSize = 64 << 10
	// clockTolerance covers whole seconds, and a difference between the clocks that counts as none.
	clockTolerance = 4 * time.Second
	// maxUnsynced is how much of a backlog one sync covers.
	maxUnsynced = 16 << 20

	// A link that has run dry after delivering faster than backlogRate, in bytes a
	// second, is taken to be in a backlog, and given maxCoalesceDelay to continue.
	backlogRate      = 64 << 20
	maxCoalesceDelay = 2 * time.Millisecond
	// minCoalesceDelay is the least wait that is worth setting a timer for.
	minCoalesceDelay = 500 * time.Microsecond
)

// A sink takes a source's files, and counts in their coordinates.
type sink interface {
	Begin(from binlog.Position, opts binlogstore.BeginOptions) error
	Write([]byte) (int, error)
	Sync() error
	End() binlog.Position
}

// verbatim is the sink that keeps the source's names and bytes.
type verbatim struct{ *binlogstore.Writer }

func (v verbatim) Begin(from binlog.Position, opts binlogstore.BeginOptions) error {
	return v.Writer.Begin(from.File, opts)
}

// A receiver appends a feed to the archive. It syncs when the link runs dry, so a
// lone commit waits for nothing, and all that arrive during one sync share the next.
type receiver struct {
	*attempt
	feed   *dumpReader
	sink   sink
	poller *sourcePoller

	batch []byte
	// unsynced counts the bytes since the last sync, the first of which came at arrived.
	unsynced int
	arrived  time.Time
	// synced is the archive's end in the source's files, and newest the time in the latest event's header.
	synced binlog.Position
	newest uint32
	// An event time outside earliest and latest comes from SET timestamp, and tells nothing of the lag.
	earliest, latest int64

	// failed is whether the Writer has to be rewound, and announced whether the
	// status says Streaming.
	failed, announced bool
	// modeChecked is whether the current file has made us ask for the GTID mode.
	modeChecked bool
}

// receive runs until a fault. feed has matched the archive's end, or is unopened
// and starts at the beginning of a file.
func (a *attempt) receive(feed *dumpReader, into sink) error {
	r := &receiver{attempt: a, feed: feed, sink: into, synced: into.End()}
	if feed.description == nil {
		if err := feed.open(nil); err != nil {
			return err
		}
	}
	if err := a.record(); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(a.ctx)
	var surveying sync.WaitGroup
	defer surveying.Wait()
	defer stop()
	r.poller = newSourcePoller(a)
	surveying.Go(func() { r.poller.run(ctx) })
	surveying.Go(func() { a.repairClosedFiles(ctx) })

	err := r.run()
	// Without this, a link that always breaks in a backlog would never get anywhere.
	if !r.failed {
		err = cmp.Or(r.sync(), err)
	}
	if refusal, ok := asRefusal(err, protocol.CodeFatal); ok {
		return feed.unreadable(refusal)
	}
	return err
}

func (r *receiver) run() error {
	if !r.compared {
		if err := r.begin(); err != nil {
			return err
		}
	} else if last := r.past.cause; last == nil || last.Kind != Invalid && last.Kind.state() == Retrying {
		r.announce() // any other fault is only over once something has been synced
	}
	r.feed.stream.OnIdle(r)
	for {
		if until := r.config.Until; until.File != "" && r.feed.at.Compare(until) >= 0 {
			return faultf(Suspended, "run START REPLICA on binlogd", "it has reached %s, as START REPLICA UNTIL asked", until)
		}
		p, err := r.feed.next()
		switch {
		case err != nil:
		case p.kind == stored:
			err = r.add(p)
		case p.kind == opening:
			err = r.begin()
		default:
			err = r.caughtUp()
		}
		if err != nil {
			return err
		}
	}
}

// begin starts the file that the feed has just opened.
func (r *receiver) begin() error {
	file := r.feed.at.File
	if r.compared || r.unsynced > 0 {
		if err := r.commit(); err != nil {
			return err
		}
	}
	if err := r.checkNewFile(); err != nil {
		return err
	}
	opts := binlogstore.BeginOptions{AcceptGap: file == r.config.AcceptGap}
	if err := r.stored(r.sink.Begin(binlog.Position{File: file, Offset: binlog.FirstOffset}, opts)); err != nil {
		return err
	}
	r.modeChecked = false
	return r.add(piece{bytes: r.feed.description})
}

// checkNewFile asks whether encryption has been turned on, which starts a new file, unless the last answer is newer than that.
func (r *receiver) checkNewFile() error {
	begun := time.Unix(int64(r.feed.description.Timestamp()), 0).Add(-r.clockLead)
	if !r.server.mayEncrypt || !r.storesPlaintext() || !r.progressed || r.server.asked.Sub(begun) > clockTolerance {
		return nil
	}
	r.poller.refresh(r.ctx)
	return r.adopt(r.poller.latest())
}

func (r *receiver) add(p piece) error {
	if r.unsynced == 0 {
		r.arrived = time.Now()
		r.boundTimes()
	}
	if p.first {
		e := binlog.Event(p.bytes)
		if at := int64(e.Timestamp()); r.earliest <= at && at <= r.latest {
			r.newest = e.Timestamp()
		}
		if e.Type().IsGTID() && !r.modeChecked {
			if err := r.checkMode(e.Type()); err != nil {
				return err
			}
		}
	}
	r.unsynced += len(p.bytes)
	r.batch = append(r.batch, p.bytes...)
	switch {
	case r.unsynced >= maxUnsynced, r.feed.at == r.past.validTo:
		// The second saves what comes before bytes that spoiled the last attempt.
		return r.commit()
	case len(r.batch) >= batchSize:
		return r.flush()
	default:
		return nil
	}
}

func (r *receiver) boundTimes() {
	now := r.arrived.Add(r.clockLead)
	begun := min(int64(r.feed.description.Timestamp()), now.Unix())
	r.earliest, r.latest = begun-int64((24*time.Hour).Seconds()), now.Add(time.Minute).Unix()
}

// checkMode asks the source for its GTID mode if a transaction contradicts the
// one on record, which would make binlogd refuse to send that transaction on.
// Changing the mode starts a new file, so once in each is enough.
func (r *receiver) checkMode(t binlog.Type) error {
	anonymous := t == binlog.TypeAnonymousGTID
	if mode := r.server.GTIDMode; anonymous && mode == "ON" || !anonymous && mode == "OFF" {
		r.modeChecked = true
		r.poller.askNow(r.ctx)
		return r.adopt(r.poller.latest())
	}
	return nil
}

func (r *receiver) flush() error {
	if len(r.batch) == 0 {
		return nil
	}
	_, err := r.sink.Write(r.batch)
	r.batch = r.batch[:0]
	return r.stored(err)
}

// stored explains the outcome of a call to the Writer.
func (r *receiver) stored(err error) error {
	if err == nil {
		return nil
	}
	r.failed = true
	problem, ok := errors.AsType[*binlogstore.Problem](err)
	if _, rewriting := r.sink.(*binlogstore.Rewriter); rewriting {
		return r.rewritingFault(err, r.feed.at.File)
	} else if !ok || problem.Kind != binlogstore.ProblemDamage {
		return archiveFault(err, r.synced.File)
	}
	r.validTo = problem.Position
	return faultf(Invalid, invalidHint(problem.Position.File), "%v", problem)
}

// CoalesceDelay implements client.Idler.
func (r *receiver) CoalesceDelay() time.Duration {
	earned := time.Duration(r.unsynced) * time.Second / backlogRate
	if earned < minCoalesceDelay || r.feed.owed.File != "" {
		return 0
	}
	return min(earned-time.Since(r.arrived), maxCoalesceDelay)
}

// Idle implements client.Idler.
func (r *receiver) Idle() error { return r.commit() }

// commit syncs, and only then acknowledges.
func (r *receiver) commit() error {
	if err := r.sync(); err != nil {
		return err
	}
	if owed := r.feed.owed; owed.File == r.synced.File && owed.File != "" && owed.Offset <= r.synced.Offset {
		r.feed.owed = binlog.Position{}
		if err := r.feed.stream.Acknowledge(owed); err != nil {
			return err
		}
	}
	return r.adopt(r.poller.latest())
}

func (r *receiver) sync() error {
	if r.unsynced == 0 {
		return nil
	}
	if err := r.flush(); err != nil {
		return err
	}
	if err := r.stored(r.sink.Sync()); err != nil {
		return err
	}
	before := r.synced
	r.synced, r.unsynced = r.sink.End(), 0
	if r.synced.File != before.File {
		before.Offset = 0
	}
	if gained := r.synced.Offset - before.Offset; gained > 0 {
		r.report(gained, max(0, time.Now().Add(r.clockLead).Unix()-int64(r.newest)))
	} else {
		r.tracker.update(func(s *Status) { s.LastContact = time.Now() })
	}
	return nil
}

func (r *receiver) caughtUp() error {
	if err := r.stored(r.writer.Check()); err != nil {
		return err
	}
	if err := r.commit(); err != nil {
		return err
	}
	r.poller.forgetFiles()
	r.report(0, 0)
	return nil
}

// report shows a sync that gained some bytes, or a heartbeat.
func (r *receiver) report(gained, secondsBehind int64) {
	r.progressed = true
	r.announce()
	if r.newest == 0 {
		secondsBehind = 0 // a file's head alone says nothing of its age
	}
	bytesBehind := r.poller.bytesAfter(r.synced, secondsBehind)
	r.tracker.update(func(s *Status) {
		s.LastContact, s.BytesBehind, s.SecondsBehind = time.Now(), bytesBehind, secondsBehind
		if gained > 0 {
			s.BytesFetched += gained
			s.Syncs++
		}
	})
}

func (r *receiver) announce() {
	if r.announced {
		return
	}
	r.announced = true
	r.tracker.streaming(logrus.Fields{"source": r.server.Address, "version": r.server.Version, "at": r.synced.String()})
	r.show()
	if r.config.SemiSync && !r.semiSyncInForce() {
		r.tracker.log.Warn("the source does not wait for acknowledgements: it must be a primary with semi-sync installed and enabled, " +
			"which binlogd notices by itself")
	}
}

func (r *receiver) semiSyncInForce() bool { return r.feed.stream.SemiSync() && r.server.waitsForAcks }

func (r *receiver) show() {
	r.tracker.update(func(s *Status) {
		s.Source, s.SemiSync, s.LastContact = r.server.Source, r.announced && r.semiSyncInForce(), time.Now()
	})
}

// adopt takes in a newer description of the source.
func (r *receiver) adopt(now *server) error {
	if !now.asked.After(r.server.asked) {
		return nil
	}
	// Only a new dump compares histories, or can become semi-synchronous.
	if now.resets != r.server.resets || r.config.SemiSync && now.hasSemiSync && !r.server.hasSemiSync {
		return errStartOver
	}
	if err := cmp.Or(r.checkEncryption(*now), r.recheckLogging(*now)); err != nil {
		return err
	}
	r.server = *now
	r.show()
	return r.stored(r.writer.SetSource(r.origin()))
}
