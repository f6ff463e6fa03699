package logfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/binlogd/binlogd/binlogstore/internal/encryption"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/internal/vfs"
)

// An indexer reads a stored file into an index.Builder, and finds its way past
// damage.
type indexer struct {
	*index.Builder
	content localdir.Content // nil while paused
	// shares is whether new bytes are kept in tail for readers at the end.
	shares bool
	tail   Tail
	// synced is the stored size up to which the file is known to be durable.
	synced int64
	// corrupt are the blocks ahead that do not match the file's sums.
	corrupt []index.Block
}

// advance indexes about step more bytes, unless someone has moved on from seen.
func (f *File) advance(ctx context.Context, seen *View, step int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.View() != seen {
		return nil
	}
	if f.indexer == nil {
		x := f.indexOf(seen)
		if x == nil {
			x, step = &index.Index{}, wholeFile // readers must not see it shrink
		}
		var err error
		if f.indexer, err = f.newIndexer(x, seen.Disk()); err != nil {
			f.indexer = nil
			return fmt.Errorf("cannot index %s: %w", f.Name, err)
		}
	}
	if err := f.extend(ctx, step); err != nil {
		return err
	}
	if !f.IsNewest() {
		f.store()
	}
	return nil
}

// rebuild indexes the whole file afresh. The caller holds f.mu.
func (f *File) rebuild(ctx context.Context) error {
	f.forgetIndex()
	ix, err := f.newIndexer(&index.Index{}, f.View().Disk())
	if err != nil {
		return fmt.Errorf("cannot index %s: %w", f.Name, err)
	}
	f.indexer = ix
	if err = f.extend(ctx, wholeFile); err != nil {
		f.dropIndexer()
	}
	return err
}

func (f *File) forgetIndex() {
	f.dropIndexer()
	f.kept = index.Stamp{}
	if !f.Removed() {
		f.env.Sidecars.Remove(f.Name)
	}
}

func (f *File) extend(ctx context.Context, step int64) error {
	ix, before := f.indexer, f.View()
	if f.Removed() && ix.content == nil {
		return Removed(f.Name)
	}
	complete, err := ix.read(ctx, f.env.FS, before.Disk(), step)
	if err == nil && f.IsNewest() {
		err = ix.sync(f.env.FS, before.Disk())
	}
	if err != nil {
		ix.pause()
		return fmt.Errorf("cannot index %s: %w", f.Name, err)
	}
	x := ix.Index()
	if x.End < before.End && !complete {
		return nil // a rebuild that was interrupted has yet to catch up
	}
	next := &View{Summary: &x.Summary, index: x, Location: before.Location, Size: ix.Offset(), Complete: complete, Tail: ix.tail}
	if !x.Format.Checksum && len(x.Damage) == 0 {
		next.Corruption = before.Corruption // indexing cannot find it again
	}
	f.publish(next)
	for _, damage := range x.Damage[min(len(before.Damage), len(x.Damage)):] {
		f.env.Log.Error(f.DamageProblem(damage))
	}
	switch {
	case complete && f.IsNewest():
		ix.shares = true
		ix.pause()
	case complete:
		f.dropIndexer()
	case step == headStep:
		ix.pause() // thousands of files may stop here for a long time
	}
	return nil
}

func (ix *indexer) pause() {
	if ix.content != nil {
		_ = ix.content.Close() // only read
		ix.content = nil
	}
	ix.Trim()
}

// sync makes what was read durable before it is served. Another process is
// writing the file, and after a power cut a replica must not be ahead of it.
func (ix *indexer) sync(fsys vfs.FS, stored localdir.File) error {
	if ix.synced == stored.Size {
		return nil
	}
	err := vfs.Sync(fsys, stored.Path)
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EROFS) || errors.Is(err, errors.ErrUnsupported) {
		err = nil // a read-only file system has nothing to sync
	}
	if err == nil {
		ix.synced = stored.Size
	}
	return err
}

// read indexes at least step bytes, and reports whether it came to the end.
func (ix *indexer) read(ctx context.Context, fsys vfs.FS, stored localdir.File, step int64) (complete bool, err error) {
	if ix.content == nil {
		if ix.content, err = localdir.OpenContent(fsys, stored.Path); err != nil {
			return false, err
		}
	}
	source := io.ReaderAt(ix.content)
	if !stored.Compressed() {
		source = io.NewSectionReader(source, 0, stored.Size)
	}
	buf := localdir.TakeBuffer()
	defer localdir.Buffers.Put(buf)
	size := min(step, localdir.BufferSize)
	for start := ix.Offset(); !complete && err == nil && (ix.Offset()-start < step || ix.needsEnd(stored, step)); {
		if err = context.Cause(ctx); err == nil {
			complete, err = ix.readPiece(source, buf[:size], stored.Compressed())
		}
	}
	return complete, err
}

// needsEnd reports whether nothing but the compressor's own checksum, at the
// very end, can verify the bytes.
func (ix *indexer) needsEnd(stored localdir.File, step int64) bool {
	return stored.Compressed() && step != headStep && !ix.Format().Checksum
}

func (ix *indexer) readPiece(source io.ReaderAt, buf []byte, compressed bool) (complete bool, err error) {
	offset, searched := ix.Offset(), source
	if !compressed {
		searched = encryption.Salvage(source)
	}
	if buf = buf[:ix.beforeCorruption(len(buf))]; len(buf) == 0 {
		damage := ix.Abort(errSumMismatch)
		damage.At = offset
		return ix.skipDamage(searched, damage, ix.corrupt[0].End)
	}
	n, err := source.ReadAt(buf, offset)
	if ix.shares && offset > 0 {
		ix.tail = ix.tail.With(buf[:n], offset)
	}
	damage := ix.Add(buf[:n])
	switch unauthentic, isUnauthentic := errors.AsType[encryption.DamagedError](err); {
	case damage != nil:
	case isUnauthentic && !compressed:
		return ix.skipDamage(searched, ix.Abort(unauthentic), unauthentic.End)
	case errors.Is(err, localdir.ErrDecompress):
		ix.giveUp(err, ix.Offset())
		return true, nil
	case errors.Is(err, io.EOF):
		if damage, err = ix.CheckTail(source); damage == nil {
			return true, err
		}
	default:
		return false, err
	}
	return ix.skipDamage(searched, damage, damage.At+1)
}

// skipDamage records damage up to the next valid transaction boundary at or
// after from.
func (ix *indexer) skipDamage(source io.ReaderAt, damage *index.Damage, from int64) (complete bool, err error) {
	var found bool
	damage.End, found, err = ix.Resync(vfs.Reader(source, from), from)
	if errors.Is(err, localdir.ErrDecompress) && !ix.Format().Checksum {
		ix.giveUp(err, damage.End)
		return true, nil
	} else if errors.Is(err, localdir.ErrDecompress) {
		err = nil
	}
	if err == nil {
		ix.PassOver(*damage)
		ix.tail = Tail{}
	}
	return !found, err
}

// giveUp ends the index of a compressed file that cannot be unpacked further.
func (ix *indexer) giveUp(cause error, end int64) {
	if !ix.Format().Checksum {
		ix.Builder = &index.Builder{} // any earlier byte may be wrong too
	}
	damage := ix.Abort(cause)
	damage.End = end
	ix.PassOver(*damage)
}

// Scan continues x with the first size bytes of a file on disk, and returns the builder
// at the end of the last whole transaction. It leaves the file's View as it is.
func (f *File) Scan(ctx context.Context, x *index.Index, stored localdir.File, size int64) (*index.Builder, error) {
	ix, err := f.newIndexer(x, stored)
	if err != nil {
		return nil, err
	}
	defer ix.pause()
	if _, err := ix.read(ctx, f.env.FS, localdir.File{Path: stored.Path, Size: min(size, stored.Size)}, wholeFile); err != nil {
		return nil, err
	}
	ix.Rewind()
	return ix.Builder, nil
}
