package disk

import (
	"errors"
	"io"
	"math"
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
