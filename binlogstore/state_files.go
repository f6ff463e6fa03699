package binlogstore

import (
	"bytes"
	"context"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/sidecar"
	"github.com/binlogd/binlogd/internal/vfs"
)

// A SidecarKind is one sort of data that is derived from a binlog, and removed with it.
type SidecarKind = sidecar.Kind

// The kinds of sidecar that callers build.
const (
	// SidecarDDL lists the statements in a file that change table definitions.
	SidecarDDL = sidecar.DDL
	// SidecarRows is the row index of a closed file, and SidecarOpenRows one that is not final.
	SidecarRows     = sidecar.Rows
	SidecarOpenRows = sidecar.OpenRows
)

// ReadSidecar returns what WriteSidecar has stored, from the state directory or the bucket. The caller must verify it.
func (a *Archive) ReadSidecar(ctx context.Context, file string, kind SidecarKind) ([]byte, error) {
	content, err := a.files.Sidecars.ReadAll(file, kind)
	if piece, uploaded := a.bucket.Sidecar(file, kind); err != nil && uploaded {
		return a.bucket.ReadObject(ctx, piece)
	}
	return content, err
}

// HasSidecar reports whether one has been written, without reading it.
func (a *Archive) HasSidecar(file string, kind SidecarKind) bool {
	_, err := a.files.Sidecars.ModTime(file, kind)
	_, uploaded := a.bucket.Sidecar(file, kind)
	return err == nil || uploaded
}

// RemoveSidecar drops one from the state directory.
func (a *Archive) RemoveSidecar(file string, kind SidecarKind) {
	a.files.Sidecars.RemoveKind(file, kind)
}

// WriteSidecar stores data about a file in the state directory, without syncing it. One of a
// closed file follows that into the bucket.
func (a *Archive) WriteSidecar(file string, kind SidecarKind, content []byte) error {
	if u := a.bucket.Uploader(); u != nil && slices.Contains(sidecar.Uploaded, kind) {
		defer u.NoteSidecar(file)
	}
	return a.files.Sidecars.Write(file, kind, content)
}

// ReadState returns one of the files that [Archive.RunCold] lists, from the directory or the
// bucket. Its error matches fs.ErrNotExist if there is none, as in a read-only directory.
func (a *Archive) ReadState(name string) ([]byte, error) {
	if !a.files.HasDirectory() {
		if content, found := a.bucket.StateFile(name); found {
			return []byte(content), nil
		}
	} else if a.Owned() {
		return vfs.ReadFile(a.files.FS, a.files.Dir.StatePath(name))
	}
	return nil, fs.ErrNotExist
}

// ReadStateOf is ReadState for the archive in another directory, which is decrypted with a's keys.
func (a *Archive) ReadStateOf(dir, name string) ([]byte, error) {
	return vfs.ReadFile(a.files.FS, filepath.Join(dir, localdir.StateDirName, name))
}

// WriteState durably replaces such a file, encrypted if the archive is. It returns [ErrNotOwned] unless the archive is managed.
func (a *Archive) WriteState(name, content string) error {
	if !a.Owned() {
		return ErrNotOwned
	}
	if u := a.bucket.Uploader(); u != nil {
		defer u.NoteStateChange()
	}
	a.writingState.Lock()
	defer a.writingState.Unlock()
	return vfs.Replace(a.files.FS, a.files.Dir.StatePath(name), bytes.NewReader(a.files.Keys.Seal([]byte(content))))
}
