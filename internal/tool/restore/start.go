package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A start is where a restore begins, and how that was determined.
type start struct {
	basis     basis
	requested point.Range
	bounds    *point.Bounds
	// at is where reading begins, and preceding the GTIDs of the archive before that.
	at        binlog.Position
	preceding gtid.Set
	// history is everything that the target is assumed to have. It may extend past at.
	history gtid.Set
}

type basis uint8

const (
	fromFlags basis = iota
	fromTargetGTIDs
	fromEmptyTarget
	fromPreviousRun
)

const startHint = "pass the backup's coordinates as --from FILE:POS or --after GTIDS"

func (r *Restore) checkStart(ctx context.Context) Check {
	const name = "start"
	end := r.archive.State().End
	if err := r.findStart(ctx); r.loads && r.opts.Range.Stop == nil && (errors.Is(err, point.ErrEmptyRange) || err != nil && r.opts.Backup.Position == end) {
		r.summary, r.start.at, r.start.bounds = new(rangeSummary), end, &point.Bounds{Start: end, End: end}
		return passed(name, "the archive has no transaction after the backup")
	} else if errors.Is(err, point.ErrEmptyRange) && r.previous != nil && r.previous.Fingerprint == (fingerprint{}) && r.hasExactlyTheRange(ctx) {
		r.summary, r.start.bounds = new(rangeSummary), &point.Bounds{Stopped: true}
		return passed(name, "the channel of a killed restore has applied the whole range")
	} else if err != nil {
		return refused(name, "%v", err)
	}
	notes := r.start.bounds.Echoes
	if r.start.basis == fromPreviousRun && !hasStart(r.opts.Range) {
		notes = notes[1:] // the first describes the previous run's start
	}
	r.Plan.Notes = append(r.Plan.Notes, notes...)
	switch {
	case r.start.basis == fromTargetGTIDs:
		return passed(name, "after the target's %s", r.target.gtidVariable())
	case r.start.basis == fromPreviousRun:
		return passed(name, "at %s, where the last restore ended; the target has not changed since",
			r.qualified(r.start.at))
	case r.start.basis == fromFlags:
		return passed(name, "as given")
	case !r.start.preceding.IsEmpty():
		return refused(name, "the target has no tables, but the archive begins after %.300s; "+
			"load a backup first, or apply only the archive with --from %s",
			r.start.preceding, r.qualified(r.start.at))
	}
	return passed(name, "at the beginning of the archive, because the target has no tables")
}

// hasExactlyTheRange reports whether the target's GTIDs end at the stop.
func (r *Restore) hasExactlyTheRange(ctx context.Context) bool {
	whole, err := point.Range{Stop: r.opts.Range.Stop}.Resolve(ctx, r.archive, time.Local)
	if err != nil || r.start.basis != fromTargetGTIDs {
		return false
	}
	r.start.bounds = whole
	past, err := r.isPastStop(ctx)
	return !past && err == nil
}

func hasStart(r point.Range) bool { return r.From != nil || r.After != nil || r.GTIDs != nil }

func (r *Restore) findStart(ctx context.Context) (err error) {
	s := &r.start
	s.requested = r.opts.Range
	if !hasStart(s.requested) {
		if err := r.inferStart(); err != nil {
			return fmt.Errorf("%w%s", err, r.previousRunHint())
		}
	}
	s.bounds, err = s.requested.Resolve(ctx, r.archive, time.Local)
	if err != nil {
		if s.basis == fromTargetGTIDs {
			err = fmt.Errorf("cannot start after the target's %s (%.300s): %w",
				r.target.gtidVariable(), r.target.applied, err)
		}
		return err
	}
	s.at = s.bounds.Start
	if r.canResume() && !before(s.at, r.previous.From) && before(s.at, r.previous.Next) {
		s.basis, s.at = fromPreviousRun, r.previous.Next
	}
	s.preceding, err = r.archive.GTIDsAt(ctx, s.at)
	if err != nil {
		return err
	}
	s.history = s.preceding.Clone()
	if err := r.checkUnlogged(ctx); err != nil {
		return err
	}
	if s.requested.After != nil {
		if err := cmp.Or(r.addHistory(*s.requested.After), r.checkAdjacent()); err != nil {
			return err
		}
	}
	if s.basis == fromPreviousRun && r.target.applied.Flavor() == r.archive.State().Flavor {
		return r.addHistory(r.target.applied)
	}
	return nil
}

// addHistory adds GTIDs that the target is said to have to the starting history.
func (r *Restore) addHistory(set gtid.Set) error {
	s, archived := &r.start, r.archive.State().Executed
	if set.Flavor() != gtid.MariaDB {
		s.history.AddSet(set)
		return nil
	}
	for _, last := range set.DomainEnds() {
		newest, known := archived.LastInDomain(last.Domain)
		if known && !archived.Reached(last) {
			return fmt.Errorf("%s is not in the archive, where domain %d ends at %s; "+
				"the backup is from another server or newer than the archive",
				last, last.Domain, newest)
		}
		if known && !s.history.Reached(last) {
			s.history.Add(last)
		}
	}
	return nil
}

// checkUnlogged refuses a start that lacks transactions which the source server executed but never
// logged. For a start by GTIDs, resolving the range has already checked this.
func (r *Restore) checkUnlogged(ctx context.Context) error {
	s, has := &r.start, r.target.applied
	if s.requested.After != nil || s.requested.GTIDs != nil {
		return nil
	}
	known := s.history
	switch executed := r.archive.State().Executed; {
	case s.requested.From == nil:
	case executed.Flavor() == gtid.MariaDB && (!known.IsEmpty() || !has.SharesHistory(executed)):
		return nil // a position implies everything before it
	case executed.Flavor() == gtid.MariaDB:
		known = has
	default:
		// The same holds for MySQL, except for UUIDs whose progress the target's own GTIDs show.
		known = known.Union(has)
		for first, last := range gtid.Preceding(executed).Intervals() {
			if !has.Contains(first) {
				known.AddInterval(first, last.Number)
			}
		}
	}
	return r.archive.CheckUnlogged(ctx, known, s.bounds.Until())
}

// checkAdjacent refuses a MariaDB position that is not directly before the start. Transactions in
// between would count as applied because of their sequence numbers alone, and be lost.
func (r *Restore) checkAdjacent() error {
	s := &r.start
	first := s.bounds.First
	claimed, given := s.requested.After.LastInDomain(first.GTID.Domain)
	logged, known := s.preceding.LastInDomain(first.GTID.Domain)
	if s.basis == fromPreviousRun || !given || !known || claimed == logged {
		return nil
	}
	return fmt.Errorf("by sequence number %s follows %s, but the log has %s before it; "+
		"give the start as --from FILE:POS",
		r.describe(first), claimed, logged)
}

// canResume reports whether the target is certainly as the previous run left it.
func (r *Restore) canResume() bool {
	e := r.previous
	return e != nil && !e.Unsure && e.Fingerprint.matches(r.target.fingerprint) &&
		!before(e.From, r.archive.Overview().Start)
}

// inferStart chooses the start when the operator has given none.
func (r *Restore) inferStart() error {
	s, t := &r.start, r.target
	switch related := t.applied.SharesHistory(r.archive.State().Executed); {
	case r.canResume() && r.previous.After.IsEmpty():
		s.requested.From = new(point.At(r.previous.From))
	case r.canResume():
		s.requested.After = &r.previous.After
	case related && t.empty && !r.followsKilledRun: // which may not have reached the first table
		return fmt.Errorf("the target has no tables, but its %s is %.300s; load the backup first, or %s; "+
			"if the set is correct, pass it as --after",
			t.gtidVariable(), t.applied, t.resetGTIDsHint())
	case related:
		s.basis, s.requested.After = fromTargetGTIDs, &t.applied
		return r.checkGTIDsReliable()
	case t.empty:
		s.basis = fromEmptyTarget
	case !t.grants.seesAllTables():
		return fmt.Errorf("the target's GTIDs give no start, and without SELECT on *.* binlogd cannot check that it "+
			"is empty; grant that, or %s", startHint)
	default:
		return fmt.Errorf("the target has tables, but no GTIDs that show where to start; %s", startHint)
	}
	return nil
}

// checkGTIDsReliable refuses a GTID set that may not match the target's tables. That happens if the
// target has logged under the identity of a server in the archive: those GTIDs may belong to the
// archive's transactions, or to the loading of a dump.
func (r *Restore) checkGTIDsReliable() error {
	t, archived := r.target, r.archive.State().Executed
	var doubtful gtid.Set
	if own, err := gtid.Parse(t.variables.text("server_uuid") + ":1"); err == nil {
		logged := gtid.OfServer(t.logged, own.UUID)
		doubtful = logged.Intersect(archived)
	}
	for _, last := range t.logged.Tips() {
		if archived.Reached(last) && !t.applied.Contains(last) {
			doubtful.Add(last)
		}
	}
	if doubtful.IsEmpty() {
		return nil
	}
	return fmt.Errorf("the target itself logged %.300s, which the archive also contains, "+
		"so its %s (%.300s) is not a reliable start; if it wrote the archive, restore onto a spare server; "+
		"otherwise %s",
		doubtful, t.gtidVariable(), t.applied, startHint)
}

func (r *Restore) previousRunHint() string {
	switch e := r.previous; {
	case e == nil:
		return ""
	case e.Unsure:
		return fmt.Sprintf("; an earlier restore started at %s, and its progress is unknown", r.qualified(e.Next))
	}
	return fmt.Sprintf("; an earlier restore ended at %[1]s; "+
		"if the target's data has not changed since, resume with --from %[1]s", r.qualified(r.previous.Next))
}

func (t *target) resetGTIDsHint() string {
	if t.version.MariaDB {
		return "clear its GTIDs with SET GLOBAL gtid_slave_pos=''"
	}
	return "clear its GTIDs with " + t.dialect.ResetBinlogs() + " (which deletes its binlogs)"
}
