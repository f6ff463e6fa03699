// Package verify checks the checksums and continuity of an archive, and reports which history can be recovered.
package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/status"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// Options select what is checked. With neither From nor After, it is the whole archive.
type Options struct {
	// From is the first transaction to check.
	From *point.Point
	// After is the GTID set of a backup. The check starts at the first transaction that it lacks.
	After *gtid.Set
	// Progress may be nil.
	Progress binlogstore.ProgressFunc
}

// Archive reads every byte of the selected range. Gaps and corruption are listed in the report, and are not errors.
func Archive(ctx context.Context, archive *binlogstore.Archive, options Options) (Report, error) {
	var r Report
	start, err := r.findStart(ctx, archive, options)
	if err != nil {
		return Report{}, err
	}
	ends, err := archive.FileEnds(ctx)
	if err != nil {
		return Report{}, err
	}
	if start.File == "" {
		start = binlog.Position{File: ends[0].File, Offset: binlog.FirstOffset}
	}
	end := ends[len(ends)-1]
	problems, err := archive.Verify(ctx, start, options.Progress)
	if err != nil {
		return Report{}, err
	}
	if i := slices.IndexFunc(problems, (*binlogstore.Problem).NeedsKeyring); i >= 0 {
		return Report{}, binlogstore.KeyError{Message: problems[i].Message}
	}
	r.OK, r.Windows, r.Problems = len(problems) == 0, windowsBetween(start, end, problems), status.Problems(problems)
	if options.After != nil {
		r.noteUnknownGTIDs(archive, *options.After)
	}
	err = r.addFiles(ctx, archive, start)
	if options.After == nil { // findStart has refused a backup that lacks the unlogged GTIDs
		err = errors.Join(err, r.noteUnlogged(ctx, archive))
	}
	r.qualify(archive.SourceNames())
	return r, err
}

// findStart returns the position that the options select, which is zero for the start of the archive.
func (r *Report) findStart(ctx context.Context, archive *binlogstore.Archive, o Options) (binlog.Position, error) {
	if o.From == nil && o.After == nil {
		return binlog.Position{}, nil
	}
	bounds, err := point.Range{From: o.From, After: o.After}.Resolve(ctx, archive, time.Local)
	if errors.Is(err, point.ErrEmptyRange) {
		r.explanation = "The GTID set lacks nothing that the archive holds"
		return archive.State().End, nil
	} else if err != nil {
		return binlog.Position{}, err
	}
	first := bounds.First
	r.First, r.explanation = &Transaction{first.GTID.String(), first.Position, first.Time.Local()}, bounds.Echoes[0]
	return first.Position, nil
}

// noteUnknownGTIDs warns about a backup that may not belong to this archive's history.
func (r *Report) noteUnknownGTIDs(archive *binlogstore.Archive, backup gtid.Set) {
	if unknown := backup.Subtract(archive.State().Executed); !unknown.IsEmpty() {
		r.Notes = append(r.Notes, fmt.Sprintf(
			"The GTID set has %.500s, which the archive does not know: is the backup newer, or from another server?",
			unknown))
	}
}

// noteUnlogged notes the GTIDs that are in no binlog, and so must be in the backup.
func (r *Report) noteUnlogged(ctx context.Context, archive *binlogstore.Archive) error {
	unlogged, err := archive.Unlogged(ctx, archive.State().Purged, binlog.Position{})
	if !unlogged.IsEmpty() {
		r.Notes = append(r.Notes, fmt.Sprintf(
			"The server executed %.500s without logging it, so only a backup that contains it can be continued",
			unlogged))
	}
	return err
}

// windowsBetween splits a range at its problems, and drops the empty parts.
func windowsBetween(from, end binlog.Position, problems []*binlogstore.Problem) []Window {
	var windows []Window
	for _, problem := range problems {
		windows = append(windows, Window{from, problem.Position})
		from = problem.Resume
	}
	return slices.DeleteFunc(append(windows, Window{from, end}), func(w Window) bool {
		return w.From.File == "" || w.From.File == w.To.File && w.From.Offset >= w.To.Offset
	})
}

// addFiles adds the torn tails from a position on, the files that are absent at the end and, if there are no
// problems, the range of commit times.
func (r *Report) addFiles(ctx context.Context, archive *binlogstore.Archive, from binlog.Position) error {
	files, err := archive.Files(ctx)
	if err != nil {
		return err
	}
	first := slices.IndexFunc(files, func(f binlogstore.FileInfo) bool { return f.Name == from.File })
	for _, file := range files[max(first, 0):] {
		if file.TornBytes > 0 {
			r.Notes = append(r.Notes, TornNote(file))
		}
	}
	for _, file := range slices.Backward(files) {
		if file.Bytes > binlog.FirstOffset {
			r.AbsentFiles = absentAfter(file)
			break
		}
	}
	if !r.OK {
		return nil
	}
	return r.addTimes(ctx, archive, from)
}

func (r *Report) addTimes(ctx context.Context, archive *binlogstore.Archive, from binlog.Position) error {
	first, err := archive.FindPosition(ctx, from)
	if errors.Is(err, binlogstore.ErrNotFound) { // there is no transaction at all
		return nil
	} else if err != nil {
		return err
	}
	// The overview ignores outlying timestamps, and the first transaction may have one.
	all := archive.Overview()
	if first.Time.Before(all.Earliest) || first.Time.After(all.Latest) {
		first.Time = all.Earliest
	}
	r.Earliest, r.Latest = first.Time.Local(), all.Latest.Local()
	return nil
}
