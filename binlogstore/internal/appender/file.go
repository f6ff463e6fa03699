package appender

import (
	"cmp"
	"errors"
	"path/filepath"

	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// An activeFile is a file that the Appender appends to.
type activeFile struct {
	*logfile.File
	archive *fileset.Set
	path    string
	// builder has seen every byte, and synced is its index of the durable ones.
	builder *index.Builder
	synced  *index.Index
	// buffered are the bytes from written on, which the file does not have yet.
	buffered []byte
	written  int64
	tail     logfile.Tail

	log, sums vfs.File // nil until needed
	sumsSize  int64    // durable

	// admitted is whether the file may be on disk.
	admitted bool
	// overshot is whether the file may hold bytes that are not durable, and cut
	// whether removing such bytes has yet to be synced.
	overshot, cut bool
	// corruption is why nothing can be added to the file.
	corruption *logfile.Problem
	// recoveredMark is how far recovery knew the archive to have been synced, and fetchedAgain whether the file has been since.
	recoveredMark logfile.SyncMark
	fetchedAgain  bool

	// seen and seenSums are how the Appender left the files, and modified says what another
	// program has done to them since.
	seen, seenSums localdir.File
	modified       error
	// unverified is whether bytes that are not yet synced may have been overwritten, and
	// knownDamage whether the Appender has seen the damage that the file's view shows.
	unverified, knownDamage bool
	// drifts counts the syncs in a row during which the file's times changed.
	drifts int
}

func newActiveFile(a *fileset.Set, name binlog.FileName) *activeFile {
	path := a.Dir.Join(name.Name)
	return &activeFile{File: a.CreateFile(name, path), archive: a, path: path, builder: &index.Builder{}, synced: &index.Index{}}
}

func (f *activeFile) sumsPath() string { return f.archive.Dir.SumsPath(f.Name) }

// open opens *handle for writing, unless it is open.
func open(handle *vfs.File, fsys vfs.FS, path string) (err error) {
	if *handle == nil {
		*handle, err = fsys.Create(path)
	}
	return err
}

// flush writes the pending bytes up to offset.
func (f *activeFile) flush(offset int64) error {
	if offset <= f.written {
		return nil
	}
	// An encrypted file can be cut back safely only to where a write has ended.
	if end := f.builder.End(); end < offset && f.archive.Keys != nil {
		if err := f.flush(end); err != nil {
			return err
		}
	}
	if err := f.check(); err != nil {
		return err
	}
	f.overshot = true
	if err := open(&f.log, f.archive.Logs, f.path); err != nil {
		return err
	}
	data := f.buffered[:offset-f.written]
	_, err := f.log.WriteAt(data, f.written)
	if err = cmp.Or(err, f.rememberLog()); err != nil {
		return err
	}
	// Whoever needs a backlog reads it from the disk, in blocks.
	if len(data) <= localdir.BufferSize && f.written > 0 {
		f.tail = f.tail.With(data, f.written)
	}
	f.buffered, f.written = append(f.buffered[:0], f.buffered[len(data):]...), offset
	return nil
}

// makeDurable syncs the file up to the end of x, its name too if that is new,
// and then its sums.
func (f *activeFile) makeDurable(x *index.Index) error {
	if err := f.flush(x.End); err != nil {
		return err
	}
	if err := f.log.Sync(); err != nil {
		return err
	}
	if err := f.checkSynced(x); err != nil {
		return err
	}
	if f.synced.End == 0 {
		if err := vfs.Sync(f.archive.FS, filepath.Dir(f.path)); err != nil {
			return err
		}
	}
	if !x.Format.Checksum {
		if err := f.addSums(logfile.SumsSince(x, f.synced.End)); err != nil {
			return err
		}
	}
	f.synced, f.overshot, f.cut = x, f.written > x.End, false
	return nil
}

func (f *activeFile) addSums(records []byte) error {
	if err := open(&f.sums, f.archive.FS, f.sumsPath()); err != nil {
		return err
	}
	_, err := f.sums.WriteAt(records, f.sumsSize)
	if err == nil {
		err = f.sums.Sync()
	}
	if err = cmp.Or(err, f.rememberSums()); err != nil {
		return err
	}
	if f.sumsSize == 0 {
		if err := vfs.Sync(f.archive.FS, filepath.Dir(f.sumsPath())); err != nil {
			return err
		}
	}
	f.sumsSize += int64(len(records))
	return nil
}

// cutBack returns the file to its last good sync.
func (f *activeFile) cutBack() error {
	if f.builder.End() == f.synced.End {
		f.builder.Rewind()
	} else {
		f.builder = index.Resume(f.synced)
	}
	f.buffered, f.written = f.buffered[:0], f.synced.End
	if !f.overshot || f.log == nil {
		return nil
	}
	if f.sums != nil {
		// Sums that outlived their bytes would invalidate whatever took their place.
		if err := errors.Join(f.sums.Truncate(f.sumsSize), f.sums.Sync(), f.rememberSums()); err != nil {
			return err
		}
	}
	if err := f.log.Truncate(f.synced.End); err != nil {
		return err
	}
	f.overshot, f.cut = false, true
	return f.rememberLog()
}

// finish readies the file for a successor, after which a tail that came back in
// a crash would count as corruption.
func (f *activeFile) finish() error {
	if !f.cut {
		return nil
	}
	if err := f.log.Sync(); err != nil {
		f.overshot = true
		return err
	}
	f.cut = false
	return nil
}

// remove deletes a file that readers have never seen.
func (f *activeFile) remove() error {
	f.closeHandles()
	if !f.admitted || f.seen == (localdir.File{}) {
		return nil
	}
	now, err := localdir.StatOrAbsent(f.archive.FS, f.path)
	if err != nil || now.Inode != f.seen.Inode && now != (localdir.File{}) {
		return err // what is there now is not ours to delete
	}
	return f.archive.Dir.RemoveUnseen(f.Name)
}

func (f *activeFile) closeHandles() {
	for _, handle := range []*vfs.File{&f.log, &f.sums} {
		if *handle != nil {
			_ = (*handle).Close() // all that counts has been synced
			*handle = nil
		}
	}
}

// publishSynced gives readers the file as far as x.
func (f *activeFile) publishSynced(x *index.Index) {
	stored := f.seen
	stored.Path, stored.Size = f.path, x.End
	f.Extend(x, f.OnDisk(stored), f.tail)
}

// release turns the file into one like any other, which is only read.
func (f *activeFile) release() {
	f.closeHandles()
	f.Deactivate(f.path, f.seen)
}
