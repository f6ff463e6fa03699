package logfile

import (
	"context"

	"github.com/sirupsen/logrus"

	"github.com/binlogd/binlogd/binlogstore/internal/encryption"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/sidecar"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// An Env is what the files of one archive share.
type Env struct {
	// FS decrypts what it reads, and Logs also encrypts what it creates if there are Keys.
	FS, Logs vfs.FS
	Keys     *encryption.Keys
	Log      logrus.FieldLogger
	// Sidecars is nil for an archive that is read from its bucket alone.
	Sidecars *sidecar.Store
	Owner    Owner
	// Histories keeps the memory for the files' Previous_gtids from growing with files × servers.
	Histories gtid.Sharer
}

// An Owner keeps the list of an archive's files.
type Owner interface {
	// FileChanged is told that a file has a new View. It must not wait or call the file's locking methods.
	FileChanged(f *File)
	// Relocate finds a file that is no longer at path, and gives it its new Location.
	// For one that has been purged the error matches ErrNotFound.
	Relocate(ctx context.Context, f *File, path string) error
	// ReadSums returns the checksums that were recorded when a file without any of its own was written.
	ReadSums(name string) ([]index.Block, error)
	// Writable reports whether this process appends to the archive.
	Writable() bool
}

// OpenFile returns a file in a directory. It starts from the stored summary, if that still fits.
func (e *Env) OpenFile(found localdir.Entry) *File {
	f := &File{FileName: found.FileName, env: e}
	if summary, stamp, err := e.ReadSummary(f.Name); err == nil {
		f.kept, summary.Previous = stamp, e.Histories.Share(summary.Previous)
		then := found.Stored
		then.Size, then.Modified = stamp.StoredSize, stamp.Modified
		f.view.Store(&View{Summary: summary, Location: f.OnDisk(then), Size: stamp.Size, Complete: true})
		if same, err := f.Update(found.Stored); same && err == nil && !f.movedSinceIndexed() {
			return f
		}
	}
	f.kept = index.Stamp{}
	f.suspect.Store(false)
	f.view.Store(EmptyView(f.OnDisk(found.Stored)))
	return f
}

// NewFile returns a file of which v says all there is to know.
func (e *Env) NewFile(name binlog.FileName, v *View) *File {
	f := &File{FileName: name, env: e}
	f.view.Store(v)
	return f
}

// Describe returns a file that is known by its summary alone, and cannot be read.
func (e *Env) Describe(name binlog.FileName, summary *index.Summary) *File {
	f := &File{FileName: name, env: e}
	f.view.Store(&View{Summary: summary, Location: f.OnDisk(localdir.File{}), Size: summary.End, Complete: true})
	return f
}

// CreateFile returns an empty, active file at a path. It touches no disk.
func (e *Env) CreateFile(name binlog.FileName, path string) *File {
	f := &File{FileName: name, env: e}
	f.view.Store(EmptyView(f.OnDisk(localdir.File{Path: path})))
	f.Activate()
	f.MarkNewest()
	return f
}
