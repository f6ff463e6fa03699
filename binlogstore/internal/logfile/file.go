package logfile

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// How much is indexed at a time: for a file's head, ahead of a reader, and when
// the whole is needed.
const (
	headStep  = 4 << 10
	readStep  = 1 << 20
	wholeFile = math.MaxInt64
)

// A File is one binlog of the archive. Whoever needs more of its index than
// there is builds the next piece, for all.
type File struct {
	binlog.FileName
	env  *Env
	view atomic.Pointer[View]
	// newest is whether the file may still grow, and removed whether the
	// archive has let go of it.
	newest, removed atomic.Bool
	// active is whether the Writer, and not the disk, says what the file holds.
	active atomic.Bool
	// unreadable is why the last look in the background could not read the file.
	unreadable atomic.Pointer[Problem]
	// suspect is whether the stored bytes may have changed since they were indexed, and
	// readBackAt when, in Unix nanoseconds, to compare them with the index in any case.
	suspect    atomic.Bool
	readBackAt atomic.Int64
	// probed is how the background check last found the file while it was active.
	probed localdir.File
	// continued has the two summaries for which Continues last held.
	continued atomic.Pointer[[2]weak.Pointer[index.Summary]]

	mu      sync.Mutex
	indexer *indexer
	// blocks is the stored index, for as long as a reader holds it.
	blocks weak.Pointer[index.Index]
	// kept is the stamp of the stored index.
	kept index.Stamp
}

// Continues reports whether v, a view of f, begins with exactly the history with which before ends. It remembers
// that, because every status and every background check asks it of all files, and a GTID set can be large.
func (f *File) Continues(before, v *View) bool {
	if known := f.continued.Load(); known != nil && known[0].Value() == before.Summary && known[1].Value() == v.Summary {
		return true
	}
	if !v.Previous.Equal(before.After()) {
		return false
	}
	f.continued.Store(&[2]weak.Pointer[index.Summary]{weak.Make(before.Summary), weak.Make(v.Summary)})
	return true
}

// until indexes the file, step bytes at a time, until enough is known or there
// is no more of it.
func (f *File) until(ctx context.Context, step int64, enough func(*View) bool) (*View, error) {
	for {
		v := f.View()
		if v.Complete || enough(v) {
			return v, nil
		}
		err := f.advance(ctx, v, step)
		if errors.Is(err, fs.ErrNotExist) {
			err = f.relocate(ctx, v.Location.Path())
		}
		if err != nil {
			return nil, err
		}
	}
}

// Head returns a view that has the file's first two events, if the file does.
func (f *File) Head(ctx context.Context) (*View, error) {
	return f.until(ctx, headStep, func(v *View) bool { return v.HeadRead })
}

// Through returns a view whose blocks reach past offset, if the file's do. In a
// compressed file without checksums nothing is verified before the end.
func (f *File) Through(ctx context.Context, offset int64) (*View, error) {
	return f.until(ctx, readStep, func(v *View) bool { return v.End > offset && (v.Format.Checksum || !v.Compressed()) })
}

// Whole returns a complete view.
func (f *File) Whole(ctx context.Context) (*View, error) { return f.Through(ctx, wholeFile) }

// Close drops the work in progress.
func (f *File) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.dropIndexer()
}

func (f *File) dropIndexer() {
	if f.indexer != nil {
		f.indexer.pause()
		f.indexer = nil
	}
}

// Retire is for a file that has a successor, and so no longer grows.
func (f *File) Retire() {
	if f.newest.Swap(false) {
		f.readBackAt.Store(time.Now().Add(readBackDelay).UnixNano())
		f.KeepIndex()
		f.Close()
	}
}

// Drop is for a file that has left the listing. One that replaces it owns the stored index.
func (f *File) Drop(replaced bool) {
	f.removed.Store(true)
	if !replaced {
		f.env.Sidecars.Remove(f.Name)
	}
	f.Close()
}

// MoveTo takes note that the very same bytes are now stored elsewhere.
func (f *File) MoveTo(stored localdir.File) {
	f.mu.Lock()
	defer f.mu.Unlock()
	v := *f.View()
	v.Location, v.index = f.OnDisk(stored), f.indexOf(&v)
	f.readBackAt.Store(0) // the copy has been checked against the index
	f.view.Store(&v)
	f.store()
}

// CatchUp indexes what has been added to the file, and reports whether it is the same file still.
func (f *File) CatchUp(ctx context.Context) bool {
	now, err := localdir.Stat(f.env.FS, f.View().Disk().Path)
	if err != nil {
		return false
	}
	if same, err := f.Update(now); !same || err != nil {
		return false
	}
	_, err = f.Whole(ctx)
	return err == nil
}

// View returns what is known of the file now.
func (f *File) View() *View { return f.view.Load() }

// Removed reports whether the file has left the archive.
func (f *File) Removed() bool { return f.removed.Load() }

// IsNewest reports whether the file may still grow.
func (f *File) IsNewest() bool { return f.newest.Load() }

// MarkNewest says that the file may grow, until Retire.
func (f *File) MarkNewest() { f.newest.Store(true) }

func (f *File) publish(v *View) {
	f.view.Store(v)
	f.env.Owner.FileChanged(f)
}

// ThroughFirstTransaction returns a view that has the file's first transaction, if it has any.
func (f *File) ThroughFirstTransaction(ctx context.Context) (*View, error) {
	return f.until(ctx, readStep, func(v *View) bool { return v.Transactions > 0 })
}

// WithSize returns a view from which the file's plain size can be told. Only a compressed file is indexed for that.
func (f *File) WithSize(ctx context.Context) (*View, error) {
	return f.until(ctx, readStep, func(v *View) bool { return !v.Compressed() })
}
