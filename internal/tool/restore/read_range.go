package restore

import (
	"context"
	"slices"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// readRange reads and verifies every byte that may be sent to the target. A gap or corruption is an
// error.
func (r *Restore) readRange(ctx context.Context) (*rangeSummary, error) {
	bounds := r.start.bounds
	meter := r.archive.NewMeter(ctx, r.opts.OnProgress, "checking", r.start.at, bounds.End)
	defer meter.Finish()
	reader := r.newRangeReader(meter)
	if bounds.Stopped && !before(r.start.at, bounds.End) {
		return reader.rangeSummary, nil // the previous run reached the stop
	}
	options := decode.Options{Until: bounds.Until(), HeadersOnly: true, OnFile: reader.enterFile, Skip: reader.passes}
	for e, err := range decode.Events(ctx, r.archive, r.start.at, options) {
		if err == nil {
			err = reader.read(e)
		}
		if err != nil {
			return nil, err
		}
	}
	err := reader.findLast(ctx)
	reader.addMilestone()
	return reader.rangeSummary, err
}

// passes counts a block from its index entry alone, if it has nothing for a partial restore.
func (r *rangeReader) passes(span *binlogstore.Span) bool {
	restore := r.restore
	if restore.transform == nil || r.Count == 0 || span.Kind != binlogstore.SpanRun || span.Loose || span.MayHoldStatements() ||
		!before(span.EndPosition(), restore.start.bounds.End) || restore.skips != nil || restore.start.requested.GTIDs != nil || !r.isAllNew(span) {
		return false
	}
	for database, name := range span.Tables() {
		if restore.transform.Sees(table.Name{Database: database, Name: name}) {
			return false
		}
	}
	size := span.End - span.Position.Offset
	r.Bytes, r.unread, r.lastUnread, r.lastUnreadEnd = r.Bytes+size, r.unread+size, span.Position, span.EndPosition()
	r.GTIDs.AddSet(span.GTIDs)
	if span.GTIDs.Flavor() == gtid.MySQL {
		r.Count += int64(span.GTIDs.Count())
		return true
	}
	r.Uncounted += size
	for _, last := range span.GTIDs.Tips() {
		r.serverIDs[last.ServerID] = true
		r.numbers.Add(last)
	}
	return true
}

// isAllNew reports whether a block's entry shows that neither the backup nor the target has any of it.
func (r *rangeReader) isAllNew(span *binlogstore.Span) bool {
	switch {
	case !span.Listed:
		return span.IsAnonymous() && exists(r.anonymous)
	case span.GTIDs.Flavor() == gtid.MySQL:
		return !span.GTIDs.Overlaps(r.backup.history) && !span.GTIDs.Overlaps(r.target.history)
	}
	return len(r.backup.awaited)+len(r.target.awaited) == 0 && !slices.ContainsFunc(span.GTIDs.Tips(), r.numbers.Reached)
}

// findLast reads the last block that has been passed, if no transaction follows it.
func (r *rangeReader) findLast(ctx context.Context) error {
	if r.lastUnread.File == "" || before(r.lastUnread, r.Through.Position) {
		return nil
	}
	for e, err := range decode.Events(ctx, r.restore.archive, r.lastUnread, decode.Options{Until: r.lastUnreadEnd, HeadersOnly: true}) {
		if err != nil {
			return err
		} else if e.Ends() {
			t := e.Transaction()
			r.Through, r.Last, r.lastSent, r.serverIDs[e.Data.ServerID()] = t, t, t, true
		}
	}
	return nil
}

// A rangeReader builds a rangeSummary from the events of the range.
type rangeReader struct {
	*rangeSummary
	restore *Restore
	meter   *binlogstore.Meter
	// backup tracks the starting history, and target the target's own GTIDs.
	backup, target *tracker
	// numbers has the last MariaDB GTID from each server so far.
	numbers gtid.Set
	// version is that of the server that wrote the current file.
	version binlog.ServerVersion
	// lastServerID saves a map lookup for most events.
	lastServerID uint32
	// reported and marked are the values of Bytes at the last progress report and milestone.
	reported, marked int64
	// lastUnread and lastUnreadEnd are the bounds of the last block that has been passed.
	lastUnread, lastUnreadEnd binlog.Position
}

func (r *Restore) newRangeReader(meter *binlogstore.Meter) *rangeReader {
	return &rangeReader{
		rangeSummary: &rangeSummary{serverIDs: map[uint32]bool{}},
		restore:      r,
		meter:        meter,
		backup:       r.track(r.start.history, r.start.preceding),
		target:       r.track(r.target.applied, r.start.preceding),
		numbers:      r.start.preceding.Clone(),
	}
}

func (r *rangeReader) enterFile(head *binlogstore.Head) {
	r.version, r.nextFile = head.Format.Version, ""
	r.serverIDs[head.Description.ServerID()] = true
	r.unlogged.AddSet(head.Unlogged)
}

func (r *rangeReader) read(e *decode.Event) error {
	switch {
	case e.InTransaction():
		r.types[e.Data.Type()], r.largestEvent = true, max(r.largestEvent, e.Data.Size())
		if id := e.Data.ServerID(); id != r.lastServerID {
			r.serverIDs[id], r.lastServerID = true, id
		}
		if e.Ends() {
			r.addTransaction(e.Transaction())
		}
	case e.Data.Type() == binlog.TypeRotate:
		next, err := e.Format.ParseRotate(e.Data)
		r.nextFile = next.File
		return err
	}
	return nil
}

func (r *rangeReader) addTransaction(t binlogstore.Transaction) {
	a := r.restore.actionFor(t, r.backup)
	r.add(t, a)
	r.classify(t, a)
	if t.GTID.Flavor == gtid.MariaDB && !exists(r.renumbered) {
		if r.numbers.Reached(t.GTID) {
			r.renumbered = t
		}
		r.numbers.Add(t.GTID)
	}
	if a == toApply && !slices.Contains(r.versions, r.version) {
		r.versions = append(r.versions, r.version)
	}
	if r.Bytes-r.reported >= 1<<20 {
		r.reported = r.Bytes
		r.meter.Reach(point.EndOf(t))
	}
	if r.Bytes-r.marked >= milestoneBytes {
		r.marked = r.Bytes
		r.addMilestone()
	}
}

// classify records how a transaction relates to the backup, the skips and the target's GTIDs.
func (r *rangeReader) classify(t binlogstore.Transaction, a action) {
	onTarget, skip := r.target.has(t.GTID), r.restore.skipOf(t)
	if skip != nil && (a == inBackup || onTarget) {
		skip.inBackup = true
	}
	if a == inBackup {
		r.lastInBackup = t
		// MySQL replicates by position, and skips only the GTIDs that it has executed.
		if !onTarget && t.GTID.Flavor == gtid.MySQL {
			r.inBackup.add(t)
		}
		return
	}
	if a == toSkip && skip == nil {
		r.extraSkips.add(t)
	}
	if r.lastSent = t; r.Count == 1 {
		r.first = t
	}
	if t.GTID.IsZero() && !exists(r.anonymous) {
		r.anonymous = t
	}
	if onTarget && a == toApply {
		r.onTarget.Add(t.GTID)
		r.firstNotOnTarget = binlogstore.Transaction{}
	} else if !onTarget && !exists(r.firstNotOnTarget) {
		r.firstNotOnTarget = t
	}
}
