package localdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"

	"github.com/binlogd/binlogd/binlogstore/internal/seekable"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/internal/vfs/decompress"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// Content is the plain bytes of a stored file, for one goroutine.
type Content interface {
	io.ReaderAt
	io.Closer
}

// ZstdSuffix ends the name of a file that binlogd has compressed.
const ZstdSuffix = ".zst"

// OpenContent returns the plain bytes of a file, which is compressed if its name says so.
func OpenContent(fsys vfs.FS, path string) (Content, error) {
	f, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	if _, compressed := decompress.TrimSuffix(path); !compressed {
		return f, nil
	}
	c, err := openCompressed(fsys, f, path)
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return c, nil
}

func openCompressed(fsys vfs.FS, f vfs.File, path string) (Content, error) {
	start := make([]byte, decompress.DetectSize)
	n, err := f.ReadAt(start, 0)
	if err != nil && !IsMismatch(err) {
		return nil, err
	}
	if decompress.Detect(start[:n]) == decompress.Zstd {
		switch framed, err := OpenFramed(fsys, f, path); {
		case err == nil:
			return framed, nil
		case !errors.Is(err, seekable.ErrNoTable) && !errors.Is(err, ErrDecompress):
			return nil, err
		}
	}
	if decompress.NeedsMuchMemory(start[:n]) {
		stored, err := Stat(fsys, path)
		return &spooledContent{fs: fsys, stored: stored, file: f}, err
	}
	return &streamContent{file: f}, nil
}

// FramedContent reads a seekable zstd file, in any order.
type FramedContent struct {
	*seekable.Reader
	file vfs.File
}

// OpenFramed reads f, which is open at path, as seekable zstd.
func OpenFramed(fsys vfs.FS, f vfs.File, path string) (*FramedContent, error) {
	info, err := fsys.Stat(path)
	if err != nil {
		return nil, err
	}
	table, err := seekable.ReadTable(f, info.Size())
	if err != nil {
		return nil, err
	}
	return &FramedContent{seekable.NewReader(f, table), f}, nil
}

// Close releases the file and the decompressor.
func (c *FramedContent) Close() error {
	c.Release()
	return c.file.Close()
}

// ErrDecompress marks a fault in compressed bytes, as opposed to one in reading them.
var ErrDecompress = seekable.ErrDamaged

// streamContent reads a compressed stream. Going back means starting again, so
// its users read forwards.
type streamContent struct {
	file   vfs.File
	stream io.ReadCloser
	offset int64
}

func (c *streamContent) ReadAt(p []byte, offset int64) (n int, err error) {
	err = c.seek(offset)
	for err == nil && n < len(p) {
		var more int
		more, err = c.stream.Read(p[n:])
		n, c.offset = n+more, c.offset+int64(more)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		c.closeStream()
	}
	return n, decompressError(err)
}

func decompressFile(f vfs.File) (io.ReadCloser, error) {
	return decompress.NewReader(io.NewSectionReader(f, 0, math.MaxInt64))
}

// decompressError makes the error of a decompressor match ErrDecompress, unless it is the
// end of the file or comes from the disk.
func decompressError(err error) error {
	_, isIO := errors.AsType[*fs.PathError](err)
	switch {
	case err == nil || isIO || errors.Is(err, io.EOF) || errors.Is(err, ErrDecompress):
		return err
	case errors.Is(err, decompress.ErrUnsupported):
		return unsupportedError{err}
	default:
		return fmt.Errorf("%w (%s)", ErrDecompress, err.Error())
	}
}

// An unsupportedError stops a reader as corruption does, but does not call the file corrupt.
type unsupportedError struct{ error }

func (e unsupportedError) Unwrap() []error { return []error{e.error, ErrDecompress} }

func (c *streamContent) seek(offset int64) error {
	if c.stream == nil || offset < c.offset {
		c.closeStream()
		stream, err := decompressFile(c.file)
		if err != nil {
			return err
		}
		c.stream, c.offset = stream, 0
	}
	skipped, err := io.CopyN(io.Discard, c.stream, offset-c.offset)
	c.offset += skipped
	return err
}

func (c *streamContent) closeStream() {
	if c.stream != nil {
		_ = c.stream.Close() // only repeats an error that Read has returned
		c.stream = nil
	}
}

func (c *streamContent) Close() error {
	c.closeStream()
	return c.file.Close()
}

// IsMismatch reports whether a read failed because the bytes are not those that
// were indexed, rather than because they could not be had.
func IsMismatch(err error) bool {
	return errors.Is(err, binlog.ErrChecksum) || errors.Is(err, io.EOF) || errors.Is(err, ErrDecompress)
}

// A Framer is content that unpacks frames, and can give back their memory.
type Framer interface{ Release() }

// IsSequential reports whether going back in c means decompressing it again from its start.
func IsSequential(c io.ReaderAt) bool {
	_, sequential := c.(*streamContent)
	return sequential
}
