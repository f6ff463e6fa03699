package appender

import (
	"context"
	"io"

	"github.com/binlogd/binlogd/binlogstore/internal/encryption"
	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/internal/vfs"
)

// restore undoes what another program has done to the open file, as far as the bytes
// are at hand. One that was removed, renamed or replaced can still be read through the
// Writer's handle. Blocks that are lost become damage, and if the last is among them
// the error is a *Problem.
func (f *activeFile) restore(ctx context.Context) error {
	a := f.archive
	bad, durable, err := f.putBack(ctx)
	if err != nil {
		return err
	}
	stored, err := localdir.Stat(a.FS, f.path)
	if err != nil {
		return err
	}
	f.knownDamage, f.corruption = bad != nil, nil
	if bad != nil {
		problem := f.MarkCorrupt(&bad.Block, bad.Cause)
		if bad.End == f.synced.End {
			f.corruption = problem
			return problem
		}
	}

	// Recovery cuts off what was appended, writes the sums again and syncs.
	reopened := *f
	reopened.log, reopened.sums = nil, nil
	r := &recovery{activeFile: &reopened, stored: stored, marked: durable, blocks: logfile.DecodeSums(logfile.SumsSince(f.synced, 0))}
	if err := r.repair(); err != nil {
		return err
	}
	a.Log.Warnf("%v; binlogd has reopened it", f.modified)
	f.closeHandles()
	*f = reopened
	f.modified, f.unverified, f.overshot, f.cut = nil, false, false, false
	if bad == nil {
		f.SetCorruption(nil)
	}
	f.publishSynced(f.synced)
	return nil
}

// putBack leaves the best copy of the file at its path. It returns what is wrong
// with that, and how far it is known to be durable.
func (f *activeFile) putBack(ctx context.Context) (bad *logfile.Mismatch, durable int64, err error) {
	a := f.archive
	now, err := localdir.StatOrAbsent(a.FS, f.path)
	if err != nil {
		return nil, 0, err
	}
	if now.Inode != f.seen.Inode && now != (localdir.File{}) {
		if bad, err := compareStored(ctx, a.FS, f.path, f.synced); bad == nil {
			return nil, 0, err
		}
	}
	bad, err = logfile.FindMismatch(ctx, f.log, f.synced)
	if err != nil || now.Inode == f.seen.Inode {
		return bad, f.synced.End, err
	}
	if err := a.SetAside(f.Name, f.synced.Description); err != nil {
		return nil, 0, err
	}
	return bad, f.synced.End, vfs.Replace(a.Logs, f.path, io.NewSectionReader(encryption.Salvage(f.log), 0, f.synced.End))
}

func compareStored(ctx context.Context, fsys vfs.FS, path string, x *index.Index) (*logfile.Mismatch, error) {
	stored, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer stored.Close()
	return logfile.FindMismatch(ctx, stored, x)
}

// freeName makes way for the next file. Recovery would take another program's file of
// that name for the newest, though nothing shows that it is the source's.
func (w *Appender) freeName(name string) error {
	a, path := w.archive, w.archive.Dir.Join(name)
	info, err := a.FS.Stat(path)
	switch {
	case err != nil:
		return nil //nolint:nilerr // creating the file reports any error but its absence
	case w.current == nil || !w.recovered || !info.Mode().IsRegular():
		w.recovered = false // Rewind takes it in, or clears it away
		return fileset.Modified(path, "created")
	}
	if err := a.MoveAside(name); err != nil {
		return err
	}
	return a.Dir.RemoveUnseen(name) // any sums of that name
}
