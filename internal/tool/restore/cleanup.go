package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A finalStatus is the state in which a channel stopped, read before the channel is removed.
type finalStatus struct {
	// at is zero unless the position is exact.
	at binlog.Position
	// errors are those of the applier's threads.
	errors          []applierError
	temporaryTables uint64
}

// cleanUp stops and removes the channel, if there is one, and reverts the settings. It calls save
// before the removal, which discards the channel's position.
func (r *Restore) cleanUp(ctx context.Context, run *record, save func(finalStatus) error) error {
	t := r.target
	if err := t.reconnect(ctx); err != nil {
		return err
	}
	status, err := r.stop(ctx, run)
	if errors.Is(err, errNoChannel) {
		if err := r.completeWindows(ctx, run); err != nil {
			return err
		}
		return errors.Join(save(finalStatus{}), t.revert(run.Undo))
	} else if err != nil {
		return err
	}
	return errors.Join(save(status), t.removeChannel(), t.revert(run.Undo))
}

// stop stops the channel, and leaves the target with the GTIDs of all that it has applied.
func (r *Restore) stop(ctx context.Context, run *record) (status finalStatus, _ error) {
	if r.stopped != nil {
		return *r.stopped, nil
	}
	t := r.target
	c, err := t.channel()
	if err != nil {
		return status, err
	}
	status.errors = t.applierErrors(c) // closing the gaps clears them
	c, exact, err := t.stopChannel(ctx)
	if err != nil {
		return status, err
	}
	if exact {
		status.at = r.widen(ctx, applierPosition(c))
	}
	_, status.temporaryTables, err = t.readFingerprint()
	return status, cmp.Or(err, r.completeWindows(ctx, run))
}

// finish cleans up after a run that ended with cause, which is nil on success.
func (r *Restore) finish(ctx context.Context, run *record, started bool, cause error) (*Result, error) {
	var result *Result
	var unapplied binlogstore.Transaction
	err := r.cleanUp(ctx, run, func(status finalStatus) error {
		if !started {
			return nil
		}
		applied, next, err := r.appliedPart(ctx, status.at)
		if errors.Is(cause, errApplier) {
			cause = explainApplierError(status.errors, point.Qualified(r.archive, next))
		}
		if err != nil {
			return err
		}
		if cause == nil && exists(next) {
			cause = fmt.Errorf("the target reported completion, but lacks %s", r.describe(next))
		}
		unapplied, result = next, r.newResult(ctx, applied, next, status.temporaryTables)
		run.Unsure, run.Compacted, run.Had, run.TemporaryTables = false, false, gtid.Set{}, status.temporaryTables
		if exists(applied.Through) {
			run.Next = point.EndOf(applied.Through)
		}
		return r.save(run)
	})
	if err == nil {
		err = r.finishScheduler(run, result)
	}
	switch {
	case errors.Is(err, errUnknownProgress):
		return nil, fmt.Errorf("%s\n%w", describeCause(cause), err)
	case err != nil:
		return result, fmt.Errorf("%s\nCleanup failed: %w\n"+
			"The target may still have the channel %s and its settings; the next restore removes them",
			describeCause(cause), err, channelName)
	case r.previous == run && (!started || unapplied.Position == r.summary.first.Position): // there is only the backup
		run.Unsure, run.Compacted, run.Undo = run.Loading, false, nil
		run.Fingerprint, _, err = r.target.readFingerprint()
		return result, errors.Join(cause, err, r.save(run))
	case !started || unapplied.Position == r.summary.first.Position:
		// Nothing was applied, so the previous run's record is still valid.
		return result, errors.Join(cause, r.restorePreviousRecord())
	}
	// MySQL needs XA_RECOVER_ADMIN for this. Lacking it is no reason to fail the restore.
	prepared, _ := r.target.query("XA RECOVER")
	result.PreparedXA = len(prepared.Rows)
	run.Undo = nil
	run.Fingerprint, _, err = r.target.readFingerprint()
	if err == nil {
		err = r.save(run)
	}
	if result.Complete {
		cause = result.failure() // an interrupt may come too late to matter
	}
	return result, errors.Join(cause, err)
}

// describeCause returns text instead of an error, so that a wrapped context.Canceled cannot hide a
// later failure.
func describeCause(cause error) string {
	switch {
	case cause == nil:
		return "the range has been applied"
	case errors.Is(cause, context.Canceled):
		return "interrupted"
	}
	return cause.Error()
}

// restorePreviousRecord puts the previous record back after a run that applied nothing.
func (r *Restore) restorePreviousRecord() (err error) {
	if r.canResume() {
		r.previous.Fingerprint, _, err = r.target.readFingerprint() // starting the channel changed it
	}
	return errors.Join(err, r.save(r.previous))
}

var errUnknownProgress = errors.New("the target's progress is unknown, so another run could apply transactions " +
	"twice; load the backup again")

// appliedPart returns the totals of what the target has applied, and the next transaction, which is
// zero if none is left. at is the channel's position, or zero if that is not exact.
func (r *Restore) appliedPart(
	ctx context.Context, at binlog.Position,
) (applied totals, next binlogstore.Transaction, err error) {
	hasAll := func(m totals, _ gtid.Set) bool { return !before(at, point.EndOf(m.Through)) }
	if r.byGTID() {
		var has gtid.Set
		has, err = r.target.readApplied()
		if err != nil {
			return applied, next, err
		}
		hasAll = func(m totals, through gtid.Set) bool { return has.HasApplied(m.GTIDs, through) }
	} else if at.File == "" {
		return applied, next, errUnknownProgress
	}
	milestones, from, through := r.summary.milestones, r.start.at, r.start.history.Clone()
	i := slices.IndexFunc(milestones, func(m totals) bool { return !hasAll(m, r.start.history.Union(m.GTIDs)) })
	switch {
	case i < 0:
		return r.summary.totals, next, nil
	case i > 0:
		applied, from = milestones[i-1], point.EndOf(milestones[i-1].Through)
		through.AddSet(applied.GTIDs)
		applied.GTIDs = gtid.Set{}
	}
	preceding, err := r.archive.GTIDsAt(ctx, from)
	if err != nil {
		return applied, next, err
	}
	backup := r.track(r.start.history, preceding)
	for t, err := range r.archive.Transactions(ctx, from, nil) {
		if err != nil {
			return applied, next, err
		}
		a := r.actionFor(t, backup)
		if a != inBackup {
			through.Add(t.GTID)
			if !hasAll(totals{Through: t, GTIDs: gtid.SetOf(t.GTID)}, through) {
				return applied, t, nil
			}
		}
		applied.add(t, a)
		if !before(t.Position, r.summary.Through.Position) {
			break
		}
	}
	return applied, next, nil
}
