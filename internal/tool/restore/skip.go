package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A Skip names transactions that are not to be applied.
type Skip struct {
	text  string
	which point.Range
}

// ParseSkip parses a GTID set or FILE:POS.
func ParseSkip(text string) (Skip, error) {
	if p, err := point.Parse(text, time.Now()); err == nil && p.Position.File != "" {
		return Skip{p.String(), point.Range{From: &p, Stop: &point.Stop{Point: p, After: true}}}, nil
	} else if err == nil && !p.Time.IsZero() {
		return Skip{}, errors.New("a time can match many transactions; give GTIDs or FILE:POS")
	}
	gtids, err := point.ParseGTIDs(text)
	if err != nil {
		return Skip{}, fmt.Errorf("want GTIDs or FILE:POS: %w", err)
	}
	return Skip{gtids.String(), point.Range{GTIDs: &gtids}}, nil
}

// A resolvedSkip is a [Skip] that has been located in the archive.
type resolvedSkip struct {
	Skip
	bounds *point.Bounds
	// inBackup is whether any of it comes after the start, yet is in the starting history or the
	// target's GTIDs.
	inBackup bool
}

func (r *Restore) resolveSkips(ctx context.Context) error {
	for _, skip := range r.opts.Skip {
		bounds, err := skip.which.Resolve(ctx, r.archive, time.Local)
		if err != nil {
			return fmt.Errorf("--skip %.300s: %w", skip.text, err)
		}
		r.skips = append(r.skips, resolvedSkip{Skip: skip, bounds: bounds})
		which := "it is"
		if bounds.End != point.EndOf(bounds.First) {
			which = "the first is"
		}
		r.Plan.Notes = append(r.Plan.Notes, fmt.Sprintf("Skip %.300s: %s %s",
			skip.text, which, r.describe(bounds.First)))
	}
	return nil
}

func (r *Restore) skipOf(t binlogstore.Transaction) *resolvedSkip {
	for i := range r.skips {
		if r.skips[i].bounds.Contains(t.Position, t.GTID) {
			return &r.skips[i]
		}
	}
	return nil
}

// checkSkips refuses to skip a transaction that the backup already contains. The restore would
// otherwise report success with the unwanted change in place.
func (r *Restore) checkSkips() Check {
	const name = "skips"
	check := passed(name, "%d in the range; the target gets each as an empty transaction", r.summary.Skipped)
	for _, skip := range r.skips {
		first := skip.bounds.First
		switch behind := before(first.Position, r.start.at) || skip.inBackup; {
		case behind && !r.skippedPreviously(skip):
			return refused(name, "the target already has some of %.300s, and a skip cannot undo it; "+
				"load an older backup, or drop this --skip if an earlier run skipped it", skip.text)
		case behind && !r.canResume():
			check = warning(name, "an earlier run skipped %.300s, but if a newer backup has been loaded since, "+
				"the target contains it", skip.text)
		case r.start.bounds.Past(first.Position):
			check = warning(name, "%.300s comes after the stop", skip.text)
		}
	}
	return check
}

// skippedPreviously reports whether one of the runs that this one resumes had the same skip.
func (r *Restore) skippedPreviously(skip resolvedSkip) bool {
	return r.continuesPrevious() && slices.Contains(r.previous.Skipped, skip.text)
}

// skippedSoFar returns this run's skips and those of the runs that it resumes, after which rows need repairs too.
func (r *Restore) skippedSoFar() (texts []string) {
	for _, skip := range r.skips {
		texts = append(texts, skip.text)
	}
	if r.keepsEarlierSkips() {
		texts = append(texts, r.previous.Skipped...)
	}
	return slices.Compact(slices.Sorted(slices.Values(texts)))
}

// keepsEarlierSkips reports whether the target is known to lack what the last run skipped. One that has been loaded from a newer backup has it.
func (r *Restore) keepsEarlierSkips() bool {
	if !r.continuesPrevious() {
		return false
	}
	was, is := r.previous.Fingerprint, r.target.fingerprint
	return r.canResume() || was.sameStart(is) && was.Creates == is.Creates && was.GTIDs == is.GTIDs
}

// checkEarlierSkips is about those of the last run that this one does not name.
func (r *Restore) checkEarlierSkips() (checks []Check) {
	for i := 0; r.continuesPrevious() && i < len(r.previous.Skipped); i++ {
		switch text := r.previous.Skipped[i]; {
		case slices.ContainsFunc(r.skips, func(skip resolvedSkip) bool { return skip.text == text }):
		case r.keepsEarlierSkips():
			checks = append(checks, passed("skips", "an earlier run skipped %.300s, so later rows are repaired", text))
		default:
			checks = append(checks, refused("skips", "an earlier run skipped %.300s, and the target has changed since; give that --skip again if it "+
				"still lacks the transaction or, if a newer backup has been loaded, delete %s", text, r.recordPath()))
		}
	}
	return checks
}

// A skipList collects transactions for the replay policy to skip.
type skipList struct {
	mysql  gtid.Set
	others []binlog.Position
}

// maxListedSkips limits the transactions that must be listed by position.
const maxListedSkips = 100_000

func (l *skipList) add(t binlogstore.Transaction) {
	if t.GTID.Flavor == gtid.MySQL {
		l.mysql.Add(t.GTID)
	} else if len(l.others) <= maxListedSkips {
		l.others = append(l.others, t.Position)
	}
}

func (l *skipList) has(t binlogstore.Transaction) bool {
	_, listed := slices.BinarySearchFunc(l.others, t.Position, binlog.Position.Compare)
	return listed || t.GTID.Flavor == gtid.MySQL && l.mysql.Contains(t.GTID)
}

func (l *skipList) items() (items []string) {
	if !l.mysql.IsEmpty() {
		items = append(items, l.mysql.String())
	}
	for _, at := range l.others {
		items = append(items, point.At(at).String())
	}
	return items
}
