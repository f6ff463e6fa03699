package disk

import (
	"errors"
	"io"
	"math"
	"path/filepath"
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

// Replace gives a file new content atomically and durably.
func Replace(fsys FS, path string, content io.Reader) error {
	temporary := path + ".new"
	f, err := fsys.Create(temporary)
	if err != nil {
		return err
	}
	if err = f.Truncate(0); err == nil {
		_, err = io.Copy(io.NewOffsetWriter(f, 0), content)
	}
	if err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = fsys.Rename(temporary, path)
	}
	if err != nil {
		_ = fsys.Remove(temporary) // frees the space; the next try overwrites it anyway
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
