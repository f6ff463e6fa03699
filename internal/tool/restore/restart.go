package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/transform"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// errNotResumed is a reconnect at a place where the stream cannot go on.
var errNotResumed = errors.New("the target lost its connection within a transaction; run the same command again")

// maxReconnects is how many of those a run gets over.
const maxReconnects = 100

// A Failure is one cause for which the target could not apply transactions.
type Failure struct {
	// Code is the target's error number, and Message its text for the first of them.
	Code    string `json:"code"`
	Message string `json:"message"`
	Count   int64  `json:"count"`
	// Transactions are the first few.
	Transactions []*Transaction `json:"transactions"`
}

// maxListedFailures is how many transactions a Failure lists.
const maxListedFailures = 10

// run waits for the target, and starts its channel again wherever that gets it further.
func (r *Restore) run(ctx context.Context, run *record) error {
	meter := r.archive.NewMeter(ctx, r.progress.reach, restoring, r.summary.first.Position, point.EndOf(r.summary.Through))
	defer meter.Finish()
	for reconnects := 0; ; {
		cause := r.wait(ctx, run, meter)
		if errors.Is(cause, errNotResumed) {
			reconnects++
		} else if !errors.Is(cause, errApplier) || !r.opts.KeepGoing && r.source.compaction() == nil {
			return cause
		}
		if reconnects > maxReconnects {
			return cause
		}
		if err := r.restart(ctx, run, cause); err != nil {
			return err
		}
	}
}

// restart returns cause if it cannot be got over.
func (r *Restore) restart(ctx context.Context, run *record, cause error) error {
	status, err := r.stop(ctx, run)
	if err != nil {
		return err
	}
	r.stopped = &status
	_, next, err := r.appliedPart(ctx, status.at)
	replay := &r.source.account().Replay
	switch {
	case err != nil || !exists(next) || status.temporaryTables > 0 && !r.opts.KeepGoing:
		return cause
	case errors.Is(cause, errNotResumed):
	case replay.Compaction.Began(next.Position):
		// One by one, its transactions either work or show which of them fails.
		r.opts.Log.WithField("error", causeOf(status.errors, next).message).Debug("a window has failed")
		replay.Compaction = &transform.Compaction{From: binlog.Position{File: next.Position.File, Offset: math.MaxInt64}, Merges: r.opts.Fast}
	case r.opts.KeepGoing:
		replay.Applied = append(r.summary.inBackup.items(), point.At(next.Position).String())
		defer r.noteFailure(ctx, causeOf(status.errors, next), next)
	default:
		return cause
	}
	if err := r.source.serveTo(r.source.served); err != nil {
		return errors.Join(cause, err)
	}
	run.Next, r.stopped = next.Position, nil
	if err := cmp.Or(r.save(run), r.target.removeChannel()); err != nil {
		return err
	}
	if err := r.createChannel(next.Position); err != nil {
		return err
	}
	return r.target.startChannel()
}

func (r *Restore) noteFailure(ctx context.Context, e applierError, t binlogstore.Transaction) {
	i := slices.IndexFunc(r.failures, func(f Failure) bool { return f.Code == e.code })
	if i < 0 {
		i, r.failures = len(r.failures), append(r.failures, Failure{Code: e.code, Message: e.message})
	}
	if f := &r.failures[i]; f.Count < maxListedFailures {
		f.Transactions = append(f.Transactions, r.reportOf(ctx, t))
	}
	r.failures[i].Count++
}

func (f Failure) lines() []string {
	lines := []string{printable.Line(fmt.Sprintf("Error %s in %s, first: %s", f.Code, formatCounts(f.Count, 0), f.Message))}
	for _, t := range f.Transactions {
		lines = append(lines, "  "+t.description)
	}
	if more := f.Count - int64(len(f.Transactions)); more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", more))
	}
	return lines
}
