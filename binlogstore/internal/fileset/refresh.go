package fileset

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// Refresh brings the archive in line with the directory.
func (s *Set) Refresh(ctx context.Context) (err error) {
	s.Refreshing.Lock()
	defer s.Refreshing.Unlock()
	const attempts = 10
	for range attempts {
		if err = s.refreshOnce(ctx); !logfile.IsRemoved(err) {
			break
		}
	}
	return err
}

// listDirectory takes a directory that has been removed for an empty one.
func (s *Set) listDirectory() (entries []localdir.Entry, err error) {
	if err := s.RequireDirectory(); errors.Is(err, ErrModified) {
		return nil, nil
	}
	const attempts = 3 // the only file may have been rotated and compressed in the middle of one
	for i := 0; i < attempts && len(entries) == 0; i++ {
		var ignored []string
		entries, ignored, err = s.Dir.List()
		if localdir.IsNoSuchFile(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		for _, base := range ignored {
			s.Log.WithField("base_name", base).Warn("the directory holds binlogs of another base name, which are not served; --base-name chooses")
		}
		if s.Writer == nil && s.Dir.Only == "" {
			entries = s.Dir.CorrectListing(entries)
		}
	}
	return entries, nil
}

// writtenBefore ends entries with the Writer's current file, which may be nil.
// Anything later is not durable yet.
func writtenBefore(current *logfile.File, entries []localdir.Entry) []localdir.Entry {
	if current == nil {
		return nil
	}
	entries = slices.DeleteFunc(entries, func(e localdir.Entry) bool { return e.Number >= current.Number })
	return append(entries, localdir.Entry{FileName: current.FileName})
}

// readNewest indexes what State is drawn from: the rest of the file that was
// the newest, and the files from the newest back to the last transaction.
func (s *Set) readNewest(ctx context.Context, old, next *logfile.List) error {
	if f := old.Newest(); f != nil && next.Named(f.Name) == f {
		if _, err := f.Whole(ctx); err != nil {
			return err
		}
	}
	if f := next.Newest(); f != nil && s.Writer == nil { // which may have rotated by now
		f.MarkNewest()
	}
	for _, f := range slices.Backward(next.Files) {
		if v, err := f.Whole(ctx); err != nil || v.Transactions > 0 {
			return err
		}
	}
	return nil
}

// RefreshNewest is a cheap refresh for the usual changes: the newest file has
// grown, or been rotated. It falls back on a whole one at any sign of another.
func (s *Set) RefreshNewest(ctx context.Context) error {
	if s.onlyGrew(ctx) {
		return nil
	}
	return s.Refresh(ctx)
}

func (s *Set) onlyGrew(ctx context.Context) bool {
	s.Refreshing.Lock()
	defer s.Refreshing.Unlock()
	for f := s.List().Newest(); f != nil; {
		// The next name comes first, so that a file which has a successor is whole.
		name, _ := binlog.ParseFileName(f.WithNumber(f.Number + 1))
		stored, err := localdir.Stat(s.FS, s.Dir.Join(name.Name))
		rotated := err == nil && s.Dir.Only == ""
		if !f.CatchUp(ctx) || rotated && (s.Bucket != nil || !f.View().Usable()) {
			return false
		} else if !rotated {
			return true
		}
		f = s.OpenFile(localdir.Entry{FileName: name, Stored: stored})
		f.MarkNewest()
		if _, err := f.Whole(ctx); err != nil {
			f.Close()
			return false
		}
		s.Rotate(f)
	}
	return false
}

// CatchUp makes sure that a new reader sees all that is in the directory now, as a
// replica that has just come over from the primary needs.
func (s *Set) CatchUp(ctx context.Context) error {
	if !s.Follow || !s.HasDirectory() {
		return nil
	}
	return s.RefreshNewest(ctx)
}

// refreshOnce fails with an error that IsRemoved if a file goes while it is being looked at.
func (s *Set) refreshOnce(ctx context.Context) error {
	old := s.List() // first, so that the directory has every file that the writer has added to it
	entries, err := s.listDirectory()
	if err != nil {
		return err
	}
	s.rereadManifest()
	below := uint64(math.MaxUint64)
	switch {
	case s.Writer != nil:
		entries, below = writtenBefore(old.Newest(), entries), 0
		if len(entries) > 0 {
			below = old.Newest().Number
		}
	case s.Bucket != nil:
		// After the directory, so that a file which has just been freed is in one of the two.
		if err := s.Bucket.Reload(ctx); err != nil {
			return err
		}
		entries = s.withLastWhole(entries)
	}
	files, err := s.match(old, entries)
	if err != nil {
		return err
	}
	if s.Bucket != nil {
		files = s.Bucket.Complete(old, files, below)
	}
	return s.relist(ctx, old, files)
}

// withLastWhole looks again at the last entry if the bucket, which was asked after it,
// has that file. It has then been closed, and later ones may be in the bucket only.
func (s *Set) withLastWhole(entries []localdir.Entry) []localdir.Entry {
	n := len(entries)
	if n == 0 || !s.Bucket.HasWhole(entries[n-1].Number) {
		return entries
	}
	if e, found := s.Dir.Locate(entries[n-1].Name); found {
		return append(entries[:n-1], e)
	}
	return entries[:n-1]
}

// match returns the files for entries, which are those of old wherever they still fit.
// Sizes were read after the names, so a file that has a successor is whole.
func (s *Set) match(old *logfile.List, entries []localdir.Entry) (files []*logfile.File, err error) {
	files = make([]*logfile.File, len(entries))
	for i, e := range entries {
		f := old.Named(e.Name)
		same := s.Writer != nil && f != nil && f == old.Newest() // the writer says what it holds
		if f != nil && !same {
			if same, err = f.Update(e.Stored); err != nil {
				return nil, err
			}
		}
		if !same {
			f = s.OpenFile(e)
		}
		files[i] = f
	}
	return files, nil
}

// Replace gives a set without a directory the files that list makes of the present ones.
func (s *Set) Replace(ctx context.Context, list func(old *logfile.List) []*logfile.File) error {
	s.Refreshing.Lock()
	defer s.Refreshing.Unlock()
	old := s.List()
	return s.relist(ctx, old, list(old))
}

// relist makes files the archive's in place of old. The caller holds s.refreshing.
func (s *Set) relist(ctx context.Context, old *logfile.List, files []*logfile.File) error {
	next := &logfile.List{Files: files, Resets: old.Resets}
	if f := old.Newest(); f != nil && next.Named(f.Name) != f && f.View().Usable() {
		next.Resets++
	}
	if err := s.readNewest(ctx, old, next); err != nil {
		return err
	}
	if slices.Equal(old.Files, next.Files) {
		return nil
	}
	if len(next.Files) > 0 {
		// It says what is purged from now on. The indexer reports a file that cannot be read.
		_, _ = next.Files[0].Head(ctx)
	}
	if next.Resets != old.Resets && s.heldOrphans(old.Newest()) {
		s.lastCut.Store(int64(next.Resets))
	} else if next.Resets != old.Resets && s.Follow {
		s.Log.WithField("file", old.Newest().Name).Warn("the newest file was removed, cut or replaced; current readers are stopped")
	}
	s.noteLosses(old, next)
	s.adopt(old, next)
	return nil
}
