package appender

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/sirupsen/logrus"

	"github.com/binlogd/binlogd/binlogstore/internal/encryption"
	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/internal/vfs"
)

// errUnrepaired marks a recovery that could read the archive but not change it.
var errUnrepaired = errors.New("cannot recover the newest file")

// recover finds the durable end of the archive after a stop of any kind. Only
// the newest file can be torn, since each is finished before the next is made.
func (w *Appender) recover(ctx context.Context) error {
	a := w.archive
	a.Refreshing.Lock()
	err := w.finishCut(ctx)
	a.Refreshing.Unlock()
	if err != nil {
		return fmt.Errorf("%w, whose orphans are being set aside: %w", errUnrepaired, err)
	}
	stored, err := vfs.ReadFile(a.FS, a.Dir.StatePath(localdir.SyncMarkName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot read the archive's synced mark: %w", err)
	}
	synced := logfile.DecodeSyncMark(stored)
	a.Refreshing.Lock()
	entries, _, err := a.Dir.List()
	a.Refreshing.Unlock()
	if err != nil {
		return err
	}
	var failure error
	for _, e := range slices.Backward(entries) {
		r, err := examine(ctx, a, e, synced)
		if err != nil {
			return err
		}
		if err := r.repair(); err != nil {
			failure = fmt.Errorf("%w, %s: %w", errUnrepaired, e.Name, err)
			if err := r.keepOnly(ctx, r.knownSynced); err != nil {
				return err
			}
		}
		if r.synced.End > 0 {
			return w.resume(ctx, r.activeFile, failure)
		}
	}
	if synced != (logfile.SyncMark{}) && failure == nil {
		a.Log.Warn("the archive's files are all gone, so it starts afresh")
		failure = vfs.Replace(a.FS, a.Dir.StatePath(localdir.SyncMarkName), bytes.NewReader(nil))
	}
	w.recovered = failure == nil
	return failure
}

// resume makes f the current file, and opens the ones before it.
func (w *Appender) resume(ctx context.Context, f *activeFile, failure error) error {
	if failure == nil && f.corruption != nil {
		failure = f.corruption
	} else if failure == nil {
		w.writeMark(f)
	}
	w.recovered = failure == nil
	if c := w.current; c != nil && c.Number == f.Number {
		f.File = c.File // readers are in it
		c.closeHandles()
		w.current = f
		f.publishSynced(f.synced)
	} else {
		f.publishSynced(f.synced)
		w.install(f)
	}
	return errors.Join(failure, w.archive.Refresh(ctx))
}

// A recovery is the newest file as it was found. Its synced index is what is to
// be kept.
type recovery struct {
	*activeFile
	stored localdir.File
	blocks []index.Block // the sums
	// marked is the offset that the mark gives, and knownSynced that up to which the
	// file is known to have been synced.
	marked, knownSynced int64
}

func examine(ctx context.Context, a *fileset.Set, e localdir.Entry, synced logfile.SyncMark) (r *recovery, err error) {
	r = &recovery{activeFile: newActiveFile(a, e.FileName), stored: e.Stored, marked: synced.Of(e.FileName)}
	r.admitted, r.path, r.knownSynced = true, e.Stored.Path, r.marked
	if r.blocks, err = a.ReadSums(e.Name); err != nil {
		return nil, err
	}
	if n := len(r.blocks); n > 0 {
		r.knownSynced = max(r.knownSynced, r.blocks[n-1].End)
	}
	if err := r.keepOnly(ctx, e.Stored.Size); err != nil {
		return nil, err
	}
	if end := r.validEnd(); end < r.synced.End {
		if err := r.keepOnly(ctx, end); err != nil {
			return nil, err
		}
	}
	r.corruption, r.recoveredMark = r.findCorruption(synced), synced
	if r.knownSynced > r.marked && synced.Number <= r.Number {
		r.recoveredMark = logfile.SyncMark{Number: r.Number, Offset: r.knownSynced}
	}
	return r, nil
}

// ValidEnd returns where the torn tail begins: at the first thing past the synced
// part that is invalid or cannot be shown to be valid.
func (r *recovery) validEnd() int64 {
	x := r.synced
	end := x.End
	if i := slices.IndexFunc(x.Damage, func(d index.Damage) bool { return d.Offset >= r.knownSynced }); i >= 0 {
		end = x.Damage[i].Offset
	}
	if x.Description != nil && !x.Format.Checksum {
		end = min(end, r.knownSynced)
	}
	head := logfile.View{Summary: &index.Summary{Description: x.Description, Format: x.Format, HeadRead: x.HeadRead}}
	if r.knownSynced == 0 && head.AwaitsHead() {
		return 0
	}
	return end
}

// findCorruption returns what is wrong with the end of the synced part. Damage
// further back is reported to readers, and does not keep us from appending.
func (r *recovery) findCorruption(synced logfile.SyncMark) *logfile.Problem {
	x := r.synced
	lost := func(what string) *logfile.Problem {
		return &logfile.Problem{Kind: logfile.ProblemDamage, Position: r.At(x.End), Message: what, Hint: "restore it from the source or a backup"}
	}
	switch n := len(x.Damage); {
	case r.stored.Compressed():
		return lost(r.Name + " is the newest file, and has been compressed")
	case n > 0 && x.Damage[n-1].End == x.End:
		return r.DamageProblem(x.Damage[n-1])
	case x.End < r.knownSynced:
		return lost(fmt.Sprintf("%s was synced up to %d, and is valid only up to %d", r.Name, r.knownSynced, x.End))
	case synced.Number > r.Number:
		return lost(r.WithNumber(synced.Number) + " was synced, and is gone")
	default:
		return nil
	}
}

// repair cuts off the torn tail, and makes the rest durable. It leaves the file open.
func (r *recovery) repair() error {
	if r.corruption != nil {
		return nil //nolint:nilerr // the operator gets the file as it is
	}
	err := r.cutAndSync()
	if err == nil && r.synced.End > 0 {
		err = errors.Join(r.rememberLog(), r.rememberSums())
	}
	if err != nil || r.synced.End == 0 {
		r.closeHandles()
	}
	return err
}

func (r *recovery) cutAndSync() error {
	a, end := r.archive, r.synced.End
	if end < r.stored.Size {
		copyPath := a.Dir.StatePath(fmt.Sprintf("%s.%d%s", r.Name, end, localdir.TornSuffix))
		if err := r.copyTo(copyPath, end, r.stored.Size); err != nil {
			return err
		}
		a.Log.WithFields(logrus.Fields{"at": r.At(end).String(), "bytes": r.stored.Size - end, "copy": copyPath}).
			Warn("cutting off a torn tail, which will be fetched again")
	}
	if end == 0 {
		return a.Dir.RemoveUnseen(r.Name)
	}
	// The sums come first: records that a power cut brought back would invalidate a
	// file that had been cut.
	if err := r.rewriteSums(); err != nil {
		return err
	}
	if a.Keys != nil && r.stored.Form.Kind != encryption.Records { // the only form that can be appended to
		if err := r.copyTo(r.path, 0, end); err != nil {
			return err
		}
		r.marked, r.stored.Size = end, end
	}
	if err := open(&r.log, a.Logs, r.path); err != nil {
		return err
	}
	return r.syncKept(end)
}

// copyTo replaces a file with a range of this one.
func (r *recovery) copyTo(path string, from, to int64) error {
	content, err := r.archive.FS.Open(r.path)
	if err != nil {
		return err
	}
	defer content.Close()
	return vfs.Replace(r.archive.Logs, path, io.NewSectionReader(encryption.Salvage(content), from, to-from))
}

// syncKept writes what lies past the mark again before it syncs. Those bytes may
// be in memory only, and after a failed sync the kernel no longer means to write
// them.
func (r *recovery) syncKept(end int64) error {
	if err := vfs.Rewrite(r.log, r.marked, end); err != nil {
		return err
	}
	if end < r.stored.Size {
		if err := r.log.Truncate(end); err != nil {
			return err
		}
	}
	if err := r.log.Sync(); err != nil {
		return err
	}
	return vfs.Sync(r.archive.FS, r.archive.Dir.Path)
}

// rewriteSums leaves the sums that are in force, durable and with no torn record.
func (r *recovery) rewriteSums() error {
	if r.synced.Format.Checksum {
		return nil
	}
	var records []byte
	for i := range r.blocks {
		records = logfile.AppendSum(records, &r.blocks[i])
	}
	r.sumsSize = int64(len(records))
	return vfs.Replace(r.archive.FS, r.sumsPath(), bytes.NewReader(records))
}

// keepOnly indexes the file's first size bytes.
func (r *recovery) keepOnly(ctx context.Context, size int64) (err error) {
	x := &index.Index{}
	// A stored index saves reading what was synced before it was stored.
	if f := r.archive.OpenFile(localdir.Entry{FileName: r.FileName, Stored: r.stored}); f.View().End <= min(r.marked, size) {
		x = cmp.Or(f.StoredIndex(), x)
	}
	builder, err := r.Scan(ctx, x, r.stored, size)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", r.Name, err)
	}
	r.builder, r.synced, r.written = builder, builder.Index(), builder.End()
	return nil
}
