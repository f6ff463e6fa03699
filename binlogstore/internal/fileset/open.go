package fileset

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/internal/vfs"
)

func defaultStateDir(path, baseName string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", errNoStateDir(err)
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return StateDirFor(filepath.Base(path), path+"\x00"+baseName)
}

// StateDirFor returns a directory under the user's cache directory, named after label and a hash of unique.
func StateDirFor(label, unique string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", errNoStateDir(err)
	}
	hash := sha256.Sum256([]byte(unique))
	return filepath.Join(cache, "binlogd", fmt.Sprintf("%.64s-%x", label, hash[:8])), nil
}

func errNoStateDir(cause error) error {
	return fmt.Errorf("there is no place for the index (%w); name one with --state-dir", cause)
}

// Start lists the directory, and refuses one that cannot be served. A set that follows then does so until ctx ends.
func (s *Set) Start(ctx context.Context) error {
	s.MakeSidecarDir()
	if !s.Follow {
		s.FS, s.pinned = s.Dir.Pin(), true
		s.readMark()
	}
	if err := s.Refresh(ctx); err != nil {
		return err
	}
	if err := s.checkDirectory(ctx); err != nil {
		return err
	}
	if err := s.checkUsable(ctx); err != nil {
		return err
	}
	if newest := s.List().Newest(); newest != nil {
		newest.KeepIndex()
	}
	if s.Follow {
		s.noteEarlierLoss()
		return s.startFollowing(ctx)
	}
	return nil
}

// checkUsable refuses a directory from which nothing at all can be read.
func (s *Set) checkUsable(ctx context.Context) error {
	var refusal error
	for _, f := range s.List().Files {
		v, err := f.Head(ctx)
		switch {
		case err != nil:
			return err
		case v.Usable():
			return nil
		case s.Dir.Only != "" && len(v.Damage) > 0 && errors.Is(v.Damage[0].Cause, index.ErrNotBinlog):
			return fmt.Errorf("%s does not begin like a binlog; name the directory that holds the binlogs, or one of them", v.Disk().Path)
		case refusal == nil && len(v.Damage) > 0:
			refusal = f.DamageProblem(v.Damage[0])
		}
	}
	if len(s.List().Files) == 0 {
		refusal = s.Dir.Unservable()
	}
	if refusal == nil && !s.Follow {
		return fmt.Errorf("%w: %w", logfile.ErrEmpty, s.Dir.NoBinlogs())
	}
	return refusal
}

// readMark is for an archive that is read once. It must come before the listing, since
// the mark of a running Writer moves on.
func (s *Set) readMark() {
	if m := s.Manifest(); m != nil && m.BaseName == s.Dir.Base {
		stored, _ := vfs.ReadFile(s.FS, s.Dir.StatePath(localdir.SyncMarkName)) // without one, nothing is known to be synced
		s.marked = logfile.DecodeSyncMark(stored)
	}
}

// MakeSidecarDir creates the directory for the index, and logs a failure.
func (s *Set) MakeSidecarDir() {
	if s.Sidecars == nil {
		return
	}
	if err := s.Sidecars.Create(); err != nil && s.StateDir != NoStateDir {
		s.Log.WithError(err).Warn("the index cannot be kept, so it is built again at each start; choose another --state-dir")
	}
}
