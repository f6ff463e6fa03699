package flashback

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/hashmap"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/dustin/go-humanize"
)

// A step is what the script does about one change in the spool.
type step struct {
	*record
	// from is the row as the script must find it, and to as it leaves it. Either may be nil, and a merge
	// leaves out most columns. If the change is left alone, both are nil.
	from, to rowchange.Image
	// left are the columns of an update that a merge cannot put back.
	left []int
}

func (s *step) isSkipped() bool { return s.from == nil && s.to == nil }

// resolveConflicts applies the policy to the later changes that depend on the range.
func (p *Plan) resolveConflicts(ctx context.Context) error {
	if p.conflicts.rows == 0 || p.OnConflict == Overwrite {
		return nil
	}
	policy := p.OnConflict
	if policy != Skip {
		policy = Merge
	}
	var undone, incomplete int64
	for blocked := -1; blocked < p.blocked.Len(); {
		blocked, undone, incomplete = p.blocked.Len(), 0, 0
		err := p.steps(ctx, policy, func(s *step) error {
			if !s.isSkipped() {
				undone++
			}
			if s.isSkipped() || len(s.left) > 0 {
				incomplete++
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	switch {
	case policy != p.OnConflict:
		return p.conflictError(undone, incomplete)
	case undone == 0:
		return errors.New("nothing to undo: every row of the range was changed again later, or a key that it needs was")
	}
	p.skipped = p.selected - undone
	return nil
}

func (p *Plan) conflictError(merged, incomplete int64) error {
	const others = "--on-conflict skip to leave those rows as they are, or --on-conflict overwrite to undo the later changes too"
	lost := plural(p.conflicts.rows, "later change") + " would be lost or make the script fail"
	switch {
	case incomplete == 0:
		return fmt.Errorf("%s. None is to a column that the range changed, so --on-conflict merge would undo all of the range and keep them. "+
			"Or pass %s", lost, others)
	case merged > 0:
		return fmt.Errorf("%s. --on-conflict merge would put back the columns that nobody has changed since, but leave %s of the range's %s "+
			"in place, wholly or partly. Or pass %s", lost, humanize.Comma(incomplete), plural(p.selected, "change"), others)
	}
	return fmt.Errorf("%s; pass %s", lost, others)
}

// undoesAll reports whether a policy undoes every change in the spool as it is.
func (p *Plan) undoesAll(policy Policy) bool {
	return policy == Overwrite || p.conflicts.rows == 0 && policy != Merge
}

// steps visits what a policy does about each change that is to be undone, the last first.
func (p *Plan) steps(ctx context.Context, policy Policy, visit func(*step) error) error {
	w := &stepper{Plan: p, merges: policy == Merge, changed: map[uint64]*changedRow{}, shared: map[string]*changedRow{}}
	undoesAll := p.undoesAll(policy)
	return p.spool.backward(ctx, func(r *record) error {
		switch w.step = (step{record: r, from: r.after, to: r.before}); {
		case undoesAll:
		case r.later:
			w.keep(r.before, r.after)
			return nil
		case w.merges && r.kind() == rows.Update && !r.table.isVersioned():
			w.merge()
		case w.isBlocked():
			w.from, w.to = nil, nil
			w.keep(r.before, r.after)
		}
		return visit(&w.step)
	})
}

// A stepper goes backward through the spool, and remembers the changes that stay in place.
type stepper struct {
	*Plan
	step
	// kept has their claims.
	kept   hashmap.Set
	claims []claim
	merger
	merges  bool
	changed map[uint64]*changedRow
	shared  map[string]*changedRow
}

func (w *stepper) isBlocked() bool {
	w.claims = w.table.undoNeeds(w.claims[:0], w.before, w.after)
	return slices.ContainsFunc(w.claims, w.isTaken)
}

func (w *stepper) isTaken(c claim) bool {
	return (w.kept.Has(c.hash) || w.blocked.Len() > 0 && w.blocked.Has(c.hash^w.transaction.hash())) && !w.regained.Has(c.hash)
}

// keep leaves a change in place.
func (w *stepper) keep(before, after rowchange.Image) {
	w.claims = w.table.needs(w.claims[:0], before, after)
	for _, c := range w.claims {
		w.addKept(c)
	}
	if w.merges {
		w.noteKept(before, after)
	}
}

func (w *stepper) addKept(c claim) {
	if w.kept.Add(c.hash); c.kind >= reference && w.cascading && !w.later {
		w.blocked.Add(c.hash ^ w.transaction.hash())
	}
}
