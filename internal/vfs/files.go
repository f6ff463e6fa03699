package vfs

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"sync"
)

// Reader returns f's bytes from offset on.
func Reader(f io.ReaderAt, offset int64) io.Reader {
	return io.NewSectionReader(f, offset, math.MaxInt64-offset)
}

// WriteFile gives a file new content, neither atomically nor durably. It is for
// content that carries a checksum and can be made again.
func WriteFile(fsys FS, path string, content []byte) error {
	f, err := fsys.Create(path)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(content, 0)
	return errors.Join(err, f.Truncate(int64(len(content))), f.Close())
}

// Sync makes a file's content, or a directory's names, durable.
func Sync(fsys FS, path string) error {
	f, err := fsys.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// A Rewriter is a File that does not store its bytes as they are given.
type Rewriter interface{ Rewrite(from, to int64) error }

// Rewrite writes a range of a file again as it is stored, so that the next sync covers it.
func Rewrite(f File, from, to int64) error {
	if stored, ok := f.(Rewriter); ok {
		return stored.Rewrite(from, to)
	}
	_, err := io.Copy(io.NewOffsetWriter(f, from), io.NewSectionReader(f, from, to-from))
	return err
}

// TemporarySuffix ends the name of a file until Replace has finished it.
const TemporarySuffix = ".new"

// Replace gives a file new content atomically and durably: a crash leaves the old file or the
// new one. Only one caller at a time may replace a given path.
func Replace(fsys FS, path string, content io.Reader) error {
	temporary := path + TemporarySuffix
	err := Stage(fsys, temporary, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
	if err != nil {
		return err
	}
	return Install(fsys, temporary, path)
}

// ReplacePrivate is Replace for content that only the owner may read.
func ReplacePrivate(fsys FS, path, content string) error {
	return replaceWithMode(fsys, path, []byte(content), 0o600)
}

// replaceWithMode is Replace for a file with other permissions than FS.Create gives. They are
// set before any content is written.
func replaceWithMode(fsys FS, path string, content []byte, mode fs.FileMode) error {
	f, err := fsys.Create(path + TemporarySuffix)
	if err != nil {
		return err
	}
	if moded, ok := f.(interface{ Chmod(fs.FileMode) error }); ok {
		err = moded.Chmod(mode)
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	return Replace(fsys, path, bytes.NewReader(content))
}

// jsonWrites keeps two goroutines from sharing a temporary file. State files are small and rarely written.
var jsonWrites sync.Mutex

// WriteJSON replaces a state file on the real file system, as Replace does.
func WriteJSON(path string, content any, mode fs.FileMode) error {
	data, err := json.MarshalIndent(content, "", "  ")
	if err != nil {
		return err
	}
	jsonWrites.Lock()
	defer jsonWrites.Unlock()
	return replaceWithMode(OS{}, path, append(data, '\n'), mode)
}

// Stage writes and syncs a temporary file, for Install. After an error it is gone.
func Stage(fsys FS, temporary string, fill func(io.Writer) error) error {
	return StageFile(fsys, temporary, func(f File) error { return fill(io.NewOffsetWriter(f, 0)) })
}

// StageFile is Stage for a caller that needs more of the empty file than to write it in order.
func StageFile(fsys FS, temporary string, fill func(File) error) error {
	f, err := fsys.Create(temporary)
	if err != nil {
		return err
	}
	if err = f.Truncate(0); err == nil {
		err = fill(f)
	}
	if err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		_ = fsys.Remove(temporary) // frees the space; the next try overwrites it anyway
	}
	return err
}

// Install durably gives a staged file its name, in the same directory.
func Install(fsys FS, temporary, path string) error {
	if err := fsys.Rename(temporary, path); err != nil {
		_ = fsys.Remove(temporary) // as in Stage
		return err
	}
	return Sync(fsys, filepath.Dir(path))
}

// ReadFile returns a file's content.
func ReadFile(fsys FS, path string) ([]byte, error) {
	f, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(Reader(f, 0))
}
