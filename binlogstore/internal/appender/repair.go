package appender

import (
	"context"
	"errors"
	"fmt"

	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/binlogstore/internal/repair"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// NeedsRepair reports, after Rewind, whether the newest file is damaged or missing,
// and is one that the source could have.
func (w *Appender) NeedsRepair() bool {
	_, needed := w.wantedFile()
	return needed
}

func (w *Appender) wantedFile() (repair.Wanted, bool) {
	c := w.current
	if _, corrupt := errors.AsType[*logfile.Problem](w.err); c == nil || w.err != nil && !corrupt {
		return repair.Wanted{}, false
	}
	want := repair.Wanted{FileName: c.FileName, Existing: c.File, MinSize: c.recoveredMark.Of(c.FileName)}
	switch {
	case c.corruption != nil && c.recoveredMark.Number > c.Number && (c.synced.Closed || !c.View().Damaged() && c.fetchedAgain):
		name, _ := binlog.ParseFileName(c.WithNumber(c.synced.NextNumber(c.Number)))
		want = repair.Wanted{FileName: name, Neighbor: c.File, MinSize: c.recoveredMark.Of(name)}
	case c.corruption == nil && !c.View().Damaged():
		return repair.Wanted{}, false
	case !c.View().Usable():
		if files := w.archive.List().Files; len(files) > 1 {
			want.Neighbor = files[len(files)-2]
		}
	}
	return want, w.repairs.CanFetch(want)
}

// Repair fetches the newest file again for as long as NeedsRepair. Call Rewind afterwards,
// whether or not it has failed.
func (w *Appender) Repair(ctx context.Context, fetch repair.Fetcher) error {
	var last string
	for want, needed := w.wantedFile(); needed; want, needed = w.wantedFile() {
		if want.Name == last {
			return fmt.Errorf("%w of %s", repair.ErrNoCopy, want.Name)
		}
		if err := w.repairs.Fetch(ctx, want, fetch); err != nil {
			return err
		}
		w.current.SetCorruption(nil)
		last, w.recovered = want.Name, false
		_ = w.Rewind() // Wanted looks at the error
		w.current.fetchedAgain = true
	}
	return nil
}

// RepairFrom is RepairClosed with a fetch that writes the archive's own files, as its bucket has them.
func (w *Appender) RepairFrom(ctx context.Context, has func(name string) bool, fetch repair.Fetcher) {
	w.repairs.RepairFrom(ctx, has, fetch)
}

// RepairClosed fetches again the closed files that are damaged or missing, unless they lie in
// an accepted gap. Any goroutine may call it, and it is cheap while nothing is wrong. It logs
// each failure, and leaves that file alone for a while.
func (w *Appender) RepairClosed(ctx context.Context, fetch repair.Fetcher) {
	w.repairs.RepairClosed(ctx, fetch)
}
