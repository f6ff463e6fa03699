package restore

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// checkHistory compares the range with what the target has applied. No transaction may be wrongly
// skipped as already executed, and none may be applied twice.
func (r *Restore) checkHistory(ctx context.Context) Check {
	const name = "history"
	pastStop, err := r.isPastStop(ctx)
	sum, s, t := r.summary, r.start, r.target
	// The previous run set the target's GTIDs, and its tables may have changed since.
	changedSinceRun := s.basis == fromTargetGTIDs && r.startsAtPreviousEnd(ctx)
	switch {
	case err != nil:
		return refused(name, "%v", err)
	case exists(sum.renumbered) && (s.requested.After != nil || exists(sum.lastInBackup)):
		return refused(name, "one server's sequence numbers go back at %s, so GTIDs cannot show what the target has; "+
			"give the start as --from FILE:POS%s",
			r.describe(sum.renumbered), r.previousRunHint())
	case r.targetWroteRange():
		return refused(name, "the target seems to be the server that wrote the range; "+
			"restore onto a spare server or, if the backup has been loaded into this one, change its server_id first")
	case !sum.onTarget.IsEmpty():
		return refused(name, "%s", r.explainOverlap())
	case s.basis == fromTargetGTIDs && exists(sum.anonymous) && sum.anonymous == sum.first:
		return refused(name, "the transaction at %s has no GTID, so %s cannot show whether the target has it; %s%s",
			sum.first.Position, t.gtidVariable(), startHint, r.previousRunHint())
	case s.basis == fromTargetGTIDs && !t.version.MariaDB && exists(sum.lastInBackup):
		return refused(name, "the target lacks %s but has the later %s; "+
			"if its gtid_executed matches its tables, pass that set as --after; otherwise %s%s",
			sum.first.GTID, sum.lastInBackup.GTID, startHint, r.previousRunHint())
	case pastStop && s.basis != fromFlags:
		return refused(name, "the target is already past the stop; drop its restored databases, %s, and load the backup again", t.resetGTIDsHint())
	case r.repeatsPrevious():
		return refused(name, "this could apply transactions twice%s; if the backup has been loaded again, delete %s",
			r.previousRunHint(), r.recordPath())
	case changedSinceRun && r.previous.Fingerprint.sameStart(t.fingerprint) &&
		r.previous.Fingerprint.Creates != t.fingerprint.Creates:
		return refused(name, "tables have been created on the target since the last restore, "+
			"but its %s has not changed; %s; otherwise resume with --after '%s'",
			t.gtidVariable(), t.reloadHint(), t.applied)
	case r.lostTemporaryTables(ctx):
		return refused(name, "the last restore ended with temporary tables open, and later statements may need them; "+
			"load the backup again and restore in one run, or accept the risk with --from %s",
			r.qualified(r.previous.Next))
	case pastStop:
		return warning(name, "the target has none of the range, but has later transactions")
	case changedSinceRun:
		return warning(name, "the target was written to or restarted after the last restore; "+
			"its %s is assumed to be correct; %s",
			t.gtidVariable(), t.reloadHint())
	}
	return r.checkGap(ctx)
}

// checkGap refuses a start that is later than the next transaction the target needs. With --after it
// only warns, since the operator has stated what the target contains.
func (r *Restore) checkGap(ctx context.Context) Check {
	const name = "history"
	missing := r.missingBeforeStart(ctx)
	if !exists(missing) {
		return passed(name, "the target has none of the range")
	}
	text := fmt.Sprintf("the target lacks transactions before the start, beginning with %s", r.describe(missing))
	switch from := r.start.requested.From != nil; {
	case from && r.byGTID():
		return refused(name, "according to its %s, %s; drop --from, and use --skip for unwanted transactions; "+
			"if its tables do contain them, start with --after '%s'",
			r.target.gtidVariable(), text, r.start.history.Position())
	case from && r.canResume():
		return refused(name, "%s, where the last restore ended; drop --from, and use --skip for unwanted transactions",
			text)
	}
	return warning(name, "%s", text)
}

// missingBeforeStart returns the next transaction that the target needs, if that is known and the
// start given by the flags is later.
func (r *Restore) missingBeforeStart(ctx context.Context) (missing binlogstore.Transaction) {
	var next binlogstore.Transaction
	var err error
	switch has := r.target.applied; {
	case r.start.basis != fromFlags || r.start.requested.GTIDs != nil:
		return missing
	case r.canResume():
		next, err = r.archive.FindPosition(ctx, r.previous.Next)
	case r.checkGTIDsReliable() == nil:
		var preceding gtid.Set
		var bounds *point.Bounds
		bounds, err = (point.Range{After: &has, Lenient: true}).Resolve(ctx, r.archive, time.Local)
		if err == nil {
			next = bounds.First
			preceding, err = r.archive.GTIDsAt(ctx, next.Position)
		}
		// A dump taken without GTIDs gives the target none of the GTIDs that precede it.
		if !has.SharesHistory(preceding) {
			return missing
		}
	}
	if err != nil || !before(next.Position, r.start.at) {
		return missing
	}
	return next
}

// targetWroteRange reports whether the target is the server that logged part of the range.
func (r *Restore) targetWroteRange() bool {
	sum, t := r.summary, r.target
	switch {
	case sum.Count == 0 || !r.needsAnotherServerID():
		return false
	case r.byGTID() && t.version.MariaDB:
		own := uint32(t.variables.number("server_id"))
		return slices.ContainsFunc(sum.GTIDs.Tips(), func(last gtid.GTID) bool {
			return last.ServerID == own && t.logged.Reached(last)
		})
	case r.byGTID():
		own, err := gtid.Parse(t.variables.text("server_uuid") + ":1")
		return err == nil && gtid.OfServer(t.applied, own.UUID).Overlaps(sum.GTIDs)
	}
	// Any other server lacks the file, or has no transaction at that offset. In the second case MySQL
	// 8 shows the next event, so the offset is compared.
	at := sum.Through.Position
	events, err := t.query(fmt.Sprintf("SHOW BINLOG EVENTS IN %s FROM %d LIMIT 1",
		sqlparse.QuoteText(at.File), at.Offset))
	return err == nil && slices.ContainsFunc(events.Rows, func(row []string) bool {
		return len(row) > 2 && row[1] == fmt.Sprint(at.Offset) && strings.Contains(row[2], "Gtid")
	})
}

func (t *target) reloadHint() string {
	return fmt.Sprintf("if you have reloaded a backup, %s and load the backup again", t.resetGTIDsHint())
}

func (r *Restore) explainOverlap() string {
	sum, t := r.summary, r.target
	effect := "silently skipped"
	if t.version.MariaDB {
		effect = "applied twice"
	}
	text := fmt.Sprintf("the target's %s already contains %.300s of the range, which would be %s; "+
		"if its tables lack those changes, %s",
		t.gtidVariable(), sum.onTarget, effect, t.resetGTIDsHint())
	if exists(sum.firstNotOnTarget) {
		text += fmt.Sprintf("; otherwise resume with --from %s", r.qualified(sum.firstNotOnTarget.Position))
	}
	return text
}

// isPastStop reports whether the target has a transaction that comes after the stop.
func (r *Restore) isPastStop(ctx context.Context) (bool, error) {
	bounds, has := r.start.bounds, r.target.applied
	if !bounds.Stopped {
		return false, nil
	}
	if r.start.basis == fromPreviousRun && before(bounds.End, r.start.at) {
		return true, nil
	}
	atStop, err := r.archive.GTIDsAt(ctx, bounds.End)
	archived := r.archive.State().Executed
	if has.Flavor() == gtid.MySQL {
		return has.Overlaps(archived.Subtract(atStop)), err
	}
	return slices.ContainsFunc(has.Tips(), func(last gtid.GTID) bool {
		return archived.Reached(last) && !atStop.Reached(last)
	}), err
}

// repeatsPrevious reports whether the range overlaps what the previous run applied, on a target that
// has no GTIDs to show it.
func (r *Restore) repeatsPrevious() bool {
	e, first := r.previous, r.summary.first
	if e == nil || !exists(first) || r.byGTID() || r.start.basis == fromPreviousRun || r.target.empty {
		return false
	}
	return before(first.Position, e.Next) || e.Unsure && r.startsWithin(e)
}

// startsWithin reports whether this run starts at or before the last position that e is known to have
// reached.
func (r *Restore) startsWithin(e *record) bool { return !before(e.Next, r.start.at) }

// continuesPrevious reports whether the range starts at or after the end of the previous run.
func (r *Restore) continuesPrevious() bool {
	return r.previous != nil && !before(r.start.at, r.previous.Next)
}

// lostTemporaryTables reports whether the range begins where the previous run dropped temporary
// tables, and the operator did not choose that start.
func (r *Restore) lostTemporaryTables(ctx context.Context) bool {
	return r.startsAtPreviousEnd(ctx) && r.previous.TemporaryTables > 0 && r.start.basis != fromFlags
}

func (r *Restore) startsAtPreviousEnd(ctx context.Context) bool {
	if r.previous == nil {
		return false
	}
	next, err := r.archive.FindPosition(ctx, r.previous.Next)
	return err == nil && next.Position == r.summary.first.Position
}
