package compressor

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/binlogstore/internal/seekable"
	"github.com/binlogd/binlogd/internal/vfs"
)

// compressingName is that of a compressed copy until it has been verified.
const compressingName = ".compressing"

// RemoveLeftovers removes what a crash during compression has left.
func RemoveLeftovers(a *fileset.Set) { _ = a.FS.Remove(a.Dir.Join(compressingName)) }

// CompressOld compresses the closed files that were last written before a time. A
// damaged file stays as it is, for the operator to repair.
func CompressOld(ctx context.Context, a *fileset.Set, before time.Time) error {
	files := a.List().Files
	for _, f := range files[:max(len(files)-1, 0)] {
		if v := f.View(); v.Location.Storage() != localdir.StoragePlain || v.Disk().Modified > before.UnixNano() || v.Damaged() {
			continue
		}
		err := compress(ctx, a, f)
		if v := f.View(); err != nil && !f.Removed() && !v.Damaged() && !v.InBucket() {
			return fmt.Errorf("cannot compress %s: %w", f.Name, err)
		}
	}
	return nil
}

func compress(ctx context.Context, a *fileset.Set, f *logfile.File) error {
	v, x, err := f.LoadWhole(ctx)
	if err != nil || v.Damaged() || v.Size != v.End {
		return err
	}
	staged := a.Dir.Join(compressingName)
	err = vfs.Stage(a.FS, staged, func(to io.Writer) error {
		_, _, err := a.Keys.Encrypt(to, func(to io.Writer) error {
			frames := seekable.NewWriter(to)
			err := f.CopyVerified(ctx, frames, x, 0)
			if err == nil {
				_, _, err = frames.Finish(nil)
			}
			return err
		})
		return err
	})
	if err == nil {
		err = checkCopy(ctx, a, staged, x)
	}
	if err == nil {
		err = swapIn(a, f, v.Disk(), staged, v.Disk().Path+localdir.ZstdSuffix)
	}
	_ = a.FS.Remove(staged) // there only if something has failed
	return err
}

// checkCopy reads a compressed copy back, as a cursor would.
func checkCopy(ctx context.Context, a *fileset.Set, path string, x *index.Index) error {
	stored, err := a.FS.Open(path)
	if err != nil {
		return err
	}
	defer stored.Close()
	framed, err := localdir.OpenFramed(a.FS, stored, path)
	if err != nil {
		return err
	}
	defer framed.Release()
	for i := 0; i < x.Len() && err == nil; i++ {
		if err = context.Cause(ctx); err == nil {
			err = logfile.StreamBlock(framed, x.Block(i), io.Discard)
		}
	}
	if localdir.IsMismatch(err) {
		return fmt.Errorf("the copy does not read back as it was written (%s); check the disk", err.Error())
	}
	return err
}

// swapIn puts a staged copy in the place of the original, unless that has been purged
// or replaced meanwhile. While both are there, as after a crash, the original counts.
func swapIn(a *fileset.Set, f *logfile.File, original localdir.File, staged, path string) error {
	a.Refreshing.Lock()
	defer a.Refreshing.Unlock()
	if now, err := localdir.Stat(a.FS, original.Path); err != nil || now != original || f.Removed() {
		return err
	}
	if !original.Compressed() { // a copy that a crash has left may be in plain text
		if err := a.Dir.RemoveCompressed(f.Name, original); err != nil {
			return err
		}
	}
	if err := vfs.Install(a.FS, staged, path); err != nil {
		return err
	}
	packed, err := localdir.Stat(a.FS, path)
	if err != nil {
		return err
	}
	// In this order, the view never names a file that is gone.
	if f.MoveTo(packed); path == original.Path {
		return nil
	}
	if err = a.FS.Remove(original.Path); err != nil {
		f.MoveTo(original)
	}
	return err
}
