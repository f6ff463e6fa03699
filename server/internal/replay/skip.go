package replay

import (
	"context"
	"fmt"
	"slices"
	"sort"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/transform"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// Skips are the transactions that are sent empty. They are stored by position, which works with
// the GTIDs of either flavor and without GTIDs.
type Skips struct {
	// Count is the number of transactions.
	Count  int
	ranges []skipRange // in log order, and not adjacent
}

// A skipRange is a range of consecutive transactions in one file.
type skipRange struct {
	start binlog.Position
	end   int64
}

func (s skipRange) endPosition() binlog.Position {
	return binlog.Position{File: s.start.File, Offset: s.end}
}

// Start returns where the first begins. There must be one.
func (s Skips) Start() binlog.Position { return s.ranges[0].start }

// Overlaps reports whether any byte from a position to an offset in its file is skipped.
func (s Skips) Overlaps(from binlog.Position, end int64) bool {
	i := s.endingAfter(from)
	return i < len(s.ranges) && s.ranges[i].start.File == from.File && s.ranges[i].start.Offset < end
}

// endingAfter returns the index of the first range that ends after a position.
func (s Skips) endingAfter(at binlog.Position) int {
	return sort.Search(len(s.ranges), func(i int) bool { return s.ranges[i].endPosition().Compare(at) > 0 })
}

// FirstAdded returns the start of the first transaction that s has and old lacks, if any.
func (s Skips) FirstAdded(old Skips) (at binlog.Position, found bool) {
	for _, next := range s.ranges {
		at = next.start
		if old.Overlaps(at, at.Offset+1) {
			at.Offset = old.ranges[old.endingAfter(at)].end
		}
		if at.Offset < next.end {
			return at, true
		}
	}
	return binlog.Position{}, false
}

// appendRange adds a range that starts no earlier than the last.
func appendRange(ranges []skipRange, next skipRange) []skipRange {
	if n := len(ranges) - 1; n >= 0 && next.start.Compare(ranges[n].endPosition()) <= 0 {
		ranges[n].end = max(ranges[n].end, next.end)
		return ranges
	}
	return append(ranges, next)
}

func (r resolver) skips(ctx context.Context) error {
	p := r.policy
	skipped, err := r.locateAll(ctx, p.Rules.Skip, nil)
	if err != nil {
		return err
	} else if skipped.ranges != nil {
		p.Repairs = transform.NewRepairs(r.archive, skipped)
	}
	if err := skipped.validate(ctx, r.archive); err != nil {
		return err
	}
	p.Skips, err = r.locateAll(ctx, p.Rules.Applied, skipped.ranges)
	p.Skips.Count = skipped.Count
	return err
}

// locateAll returns the given ranges together with those of the texts.
func (r resolver) locateAll(ctx context.Context, texts []string, known []skipRange) (skips Skips, _ error) {
	found := slices.Clone(known)
	for _, text := range texts {
		ranges, err := r.locate(ctx, text)
		if err != nil {
			return skips, err
		}
		found = append(found, ranges...)
	}
	slices.SortFunc(found, func(a, b skipRange) int { return a.start.Compare(b.start) })
	for _, next := range found {
		skips.ranges = appendRange(skips.ranges, next)
	}
	return skips, nil
}

func (r resolver) locate(ctx context.Context, text string) ([]skipRange, error) {
	zone := r.now.Location()
	p, err := point.Parse(text, r.now)
	if err != nil || p.Position.File == "" {
		return r.locateGTIDs(ctx, text)
	}
	t, err := p.Resolve(ctx, r.archive)
	if err != nil {
		return nil, point.WithWindow(ctx, err, r.archive, zone)
	}
	r.explain("Skip %s", p.Echo(point.Qualified(r.archive, t), zone))
	return []skipRange{{t.Position, t.End}}, nil
}

func (r resolver) locateGTIDs(ctx context.Context, text string) ([]skipRange, error) {
	chosen, err := point.ParseGTIDs(text)
	if err != nil {
		err = fmt.Errorf("%.100q is neither a position, such as binlog.000042:1337, nor GTIDs: %w", text, err)
		return nil, RulesError{err}
	}
	zone := r.now.Location()
	bounds, err := point.Range{GTIDs: &chosen}.Resolve(ctx, r.archive, zone)
	if err != nil {
		return nil, err
	}
	ranges, count, err := r.selected(ctx, bounds)
	if err != nil {
		return nil, err
	}
	first := point.Describe(point.Qualified(r.archive, bounds.First), zone)
	if count == 1 {
		r.explain("Skip %s", first)
	} else {
		r.explain("Skip %.500s: %d transactions, of which the first is %s", chosen, count, first)
	}
	return ranges, nil
}

// selected returns the transactions that bounds select, and their number.
func (r resolver) selected(ctx context.Context, bounds *point.Bounds) (ranges []skipRange, count int, err error) {
	cursor, err := r.archive.OpenCursor(ctx, bounds.Start)
	if err != nil {
		return nil, 0, err
	}
	defer cursor.Close()
	split := func(run *binlogstore.Span) bool { return !bounds.Past(run.Position) && bounds.MaySelect(run) }
	for span, err := range cursor.Spans(ctx, split) {
		switch {
		case binlogstore.IsProblem(err):
		case err != nil:
			return nil, 0, err
		case bounds.Past(span.Position):
			return ranges, count, nil
		case bounds.MaySelect(span):
			ranges = appendRange(ranges, skipRange{span.Position, span.End})
			if span.Begins {
				count++
			}
		}
	}
	return ranges, count, nil
}

// validate counts the transactions, and refuses half of a pair. After a first half it
// reads on to the second, skipped or not, because applications use an XID again.
func (s *Skips) validate(ctx context.Context, archive *binlogstore.Archive) (err error) {
	pairs := &pairTracker{open: map[string]half{}}
	var reached binlog.Position
	for _, next := range s.ranges {
		if reached.File != "" && next.endPosition().Compare(reached) <= 0 {
			continue
		}
		if reached, err = s.validateFrom(ctx, archive, next, pairs); err != nil {
			return err
		}
	}
	return pairs.checkClosed()
}

// validateFrom reads a range, and continues while a pair is open or the next transaction
// is skipped too. It returns the position that it has reached.
func (s *Skips) validateFrom(ctx context.Context, archive *binlogstore.Archive, first skipRange, pairs *pairTracker) (
	reached binlog.Position, err error,
) {
	for e, err := range decode.Events(ctx, archive, first.start, decode.Options{HeadersOnly: true}) {
		if err != nil {
			return reached, err
		}
		skipped := s.Overlaps(e.Position, e.End)
		if err := pairs.add(e, skipped); err != nil {
			return reached, err
		}
		if skipped && e.Ends() {
			s.Count++
		}
		reached = binlog.Position{File: e.Position.File, Offset: e.End}
		if len(pairs.open) == 0 && reached.Compare(first.endPosition()) >= 0 && !s.Overlaps(reached, e.End+1) {
			break
		}
	}
	return reached, nil
}
