package appender

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/manifest"
	"github.com/binlogd/binlogd/binlogstore/internal/repair"
	"github.com/binlogd/binlogd/internal/vfs"
)

// lockOrCreate makes dir an archive of ours if it is absent or empty, and locks it.
func lockOrCreate(fsys vfs.FS, dir string) (lock io.Closer, err error) {
	state := filepath.Join(dir, localdir.StateDirName)
	manifestPath := filepath.Join(state, localdir.ManifestName)
	if _, err := fsys.Stat(manifestPath); err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("cannot open the archive: %w", err)
		}
		if err := localdir.CheckEmpty(fsys, dir); err != nil {
			return nil, err
		}
	}
	if err := fsys.MkdirAll(state); err != nil {
		return nil, fmt.Errorf("cannot create the archive: %w", err)
	}
	if lock, err = localdir.TakeLock(fsys, dir, "use another directory"); err != nil {
		return nil, err
	}
	if _, err = fsys.Stat(manifestPath); errors.Is(err, fs.ErrNotExist) {
		err = create(fsys, dir, &manifest.Manifest{Version: manifest.FormatVersion})
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot create the archive: %w", err), lock.Close())
	}
	return lock, nil
}

// create makes the directory's names durable, and those above it, since any of them
// may be new, and then writes the manifest that declares it ours.
func create(fsys vfs.FS, dir string, m *manifest.Manifest) error {
	manifestPath := filepath.Join(dir, localdir.StateDirName, localdir.ManifestName)
	dir, err := filepath.Abs(dir)
	for ; err == nil; dir = filepath.Dir(dir) {
		// A directory that we may not read is not one that we have made.
		if err = vfs.Sync(fsys, dir); errors.Is(err, fs.ErrPermission) || err == nil && dir == filepath.Dir(dir) {
			return m.Write(fsys, manifestPath)
		}
	}
	return err
}

// Open locks a managed archive, which it creates if dir is empty or absent. Call
// Recover before appending, and Close even if that fails. idle says that nothing will be fetched.
func Open(fsys vfs.FS, dir string, config fileset.Config, idle bool) (*Appender, *fileset.Set, error) {
	lock, err := lockOrCreate(fsys, dir)
	if err != nil {
		return nil, nil, err
	}
	a, err := fileset.New(fsys, dir, config)
	if err != nil {
		return nil, nil, errors.Join(err, lock.Close())
	}
	w := &Appender{archive: a, idle: idle, lock: lock, FlushSize: defaultFlushSize}
	a.Writer = w
	a.MakeSidecarDir()
	if err := w.rememberDirectory(); err != nil {
		return nil, nil, errors.Join(err, lock.Close())
	}
	w.repairs = repair.New(a)
	return w, a, nil
}

// Recover finds the durable end of the archive. It fails only if there is nothing to serve:
// a failed repair, as on a full disk, leaves its error for Rewind.
func (w *Appender) Recover(ctx context.Context) error {
	w.err = w.recover(ctx)
	if w.current == nil && !errors.Is(w.err, errUnrepaired) {
		return w.err
	}
	return nil
}
