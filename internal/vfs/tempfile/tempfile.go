// Package tempfile holds data that may be too large for memory, and that no other process needs.
package tempfile

import (
	"crypto/aes"
	"crypto/rand"
	"fmt"
	"io"
	"os"

	"github.com/binlogd/binlogd/internal/vfs"
)

// bufferSize is how much of a File stays in memory.
const bufferSize = 1 << 20

// A File is appended to, and read at any offset. All but its newest bytes are in an unnamed file
// in TMPDIR, encrypted with a key that is only in memory. The zero File is empty. Only reads may be concurrent.
type File struct {
	file    *os.File
	cipher  vfs.CTR
	flushed int64
	newest  []byte
}

// Size returns how many bytes have been written.
func (f *File) Size() int64 { return f.flushed + int64(len(f.newest)) }

// Write appends data.
func (f *File) Write(data []byte) (int, error) {
	if len(f.newest)+len(data) <= bufferSize {
		f.newest = append(f.newest, data...)
		return len(data), nil
	}
	if err := f.flush(data); err != nil {
		return 0, fmt.Errorf("cannot write a temporary file: %w; set TMPDIR to a directory with enough space", err)
	}
	return len(data), nil
}

func (f *File) flush(more []byte) (err error) {
	if f.file == nil {
		if f.file, err = os.CreateTemp("", "binlogd-"); err != nil {
			return err
		}
		// Once unlinked, the file cannot outlive the process, however that ends.
		_ = os.Remove(f.file.Name())
		key := make([]byte, 32)
		_, _ = rand.Read(key)                  // which never fails
		f.cipher.Block, _ = aes.NewCipher(key) // the size is valid
	}
	for {
		n := min(len(more), bufferSize-len(f.newest))
		if f.newest, more = append(f.newest, more[:n]...), more[n:]; len(more) == 0 {
			return nil
		}
		f.cipher.XORAt(f.newest, f.newest, f.flushed)
		if _, err := f.file.WriteAt(f.newest, f.flushed); err != nil {
			f.cipher.XORAt(f.newest, f.newest, f.flushed)
			return err
		}
		f.flushed, f.newest = f.flushed+bufferSize, f.newest[:0]
	}
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < f.flushed {
		if n, err = f.file.ReadAt(p[:min(int64(len(p)), f.flushed-offset)], offset); err != nil {
			return 0, fmt.Errorf("cannot read a temporary file: %w", err)
		}
		f.cipher.XORAt(p[:n], p[:n], offset)
	}
	if at := offset + int64(n) - f.flushed; at >= 0 && at < int64(len(f.newest)) {
		n += copy(p[n:], f.newest[at:])
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// Reset frees the data. The File is then empty, and can be written again.
func (f *File) Reset() {
	if f.file != nil {
		_ = f.file.Close() // its content is no longer needed
	}
	*f = File{newest: f.newest[:0]}
}
