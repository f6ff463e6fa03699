package binlogstore

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/binlogd/binlogd/binlogstore/internal/disk"
)

// ErrNotWritable is the error for changing an archive that was not opened by
// OpenForWriting.
var ErrNotWritable = errors.New("binlogd only reads this folder; remove files with the server or tool that writes it")

// Purge deletes the files before the named one, oldest first, and returns the
// names of those that are gone. A reader that is in one of them can finish it.
// It may run beside the Writer.
func (a *Archive) Purge(keepFrom string) (purged []string, err error) {
	if a.writer == nil {
		return nil, ErrNotWritable
	}
	if _, err := a.listing.Load().resolve(keepFrom); err != nil {
		return nil, err
	}
	// The lock is taken for each file, so that a long purge holds up no rotation.
	for {
		name, err := a.purgeOldest(keepFrom)
		if name == "" {
			return purged, err
		}
		if purged = append(purged, name); err != nil {
			return purged, err
		}
	}
}

// purgeOldest returns "" if it has removed nothing.
func (a *Archive) purgeOldest(keepFrom string) (string, error) {
	a.refreshing.Lock()
	defer a.refreshing.Unlock()
	old := a.listing.Load()
	keep, f := old.named(keepFrom), old.files[0]
	if keep == nil || keep == f {
		return "", nil
	}
	// Were an earlier removal not durable, a crash could bring that file back
	// before a hole.
	if err := disk.Sync(a.fs, a.folder.dir); err != nil {
		return "", fmt.Errorf("cannot purge %s: %w", f.name, err)
	}
	paths := []string{a.folder.path(f.name)}
	for suffix := range unpackers {
		paths = append(paths, a.folder.path(f.name+suffix))
	}
	for _, path := range paths {
		if err := a.fs.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", fmt.Errorf("cannot purge %s: %w", f.name, err)
		}
	}
	a.adopt(old, &listing{files: slices.Clone(old.files[1:]), resets: old.resets})
	_ = a.fs.Remove(a.ownPath(f.name + sumsSuffix)) // most files have none
	return f.name, nil
}
