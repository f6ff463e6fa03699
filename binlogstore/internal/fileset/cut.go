package fileset

import (
	"context"
	"slices"

	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/binlogstore/internal/manifest"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// Cut ends the list with the named file, which has been shortened on disk. The caller holds s.Refreshing.
func (s *Set) Cut(ctx context.Context, name string) error {
	old := s.List()
	e, found := s.Dir.Locate(name)
	if !found {
		return logfile.Removed(name)
	} else if len(old.Files) == 0 { // it has yet to be read
		return nil
	}
	f := s.OpenFile(e)
	if _, err := f.Whole(ctx); err != nil {
		f.Close()
		return err
	}
	next := &logfile.List{Files: append(slices.Clip(old.Before(f)), f), Resets: old.Resets + 1}
	s.lastCut.Store(int64(next.Resets))
	s.adopt(old, next)
	return nil
}

// CutSince reports whether orphans have been set aside since the list had that count of resets.
func (s *Set) CutSince(resets int) bool { return int64(resets) < s.lastCut.Load() }

// heldOrphans reports whether a file, as it was last seen, has since been cut or removed for its orphans.
func (s *Set) heldOrphans(f *logfile.File) bool {
	v := f.View()
	_, found := s.Manifest().OrphansAt(f.At(max(v.End, binlog.FirstOffset)))
	return found && !v.SkipsNumbers
}

// rereadManifest keeps up with the process that writes the directory.
func (s *Set) rereadManifest() {
	if s.Writer != nil || s.Manifest() == nil {
		return
	}
	path := s.Dir.StatePath(localdir.ManifestName)
	if stored, err := localdir.Stat(s.FS, path); err == nil && stored != s.storedManifest {
		if m, _ := manifest.Read(s.FS, path); m != nil { // the one that is known serves otherwise
			s.storedManifest = stored
			s.SetManifest(m)
		}
	}
}
