package localdir

import (
	"context"
	"errors"
	"io"
	"runtime/debug"
	"sync"

	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/internal/vfs/tempfile"
)

// spooledContent reads a file whose decompressor takes too much memory for each reader
// to have one. All readers of the file share a spool, and so can also seek freely.
type spooledContent struct {
	fs     vfs.FS
	stored File
	file   vfs.File
	spool  *spool // nil until needed
}

// spoolFreeStart is how much of a file can be read without a spool. That is enough to
// identify each file of a directory and read its Previous_gtids event.
const spoolFreeStart = 16 << 10

// spools holds those in use in this process. One decompressor at a time fills a spool,
// and one more reads the start of a file.
var spools = struct {
	sync.Mutex
	byFile       map[File]*spool
	filling      chan struct{}
	readingStart sync.Mutex
}{byFile: map[File]*spool{}, filling: make(chan struct{}, 1)}

func (c *spooledContent) ReadAt(p []byte, offset int64) (n int, err error) {
	if c.spool == nil && offset+int64(len(p)) <= spoolFreeStart {
		return c.readStart(p, offset)
	}
	if c.spool == nil {
		c.spool = acquireSpool(c.fs, c.stored)
	}
	n, err = c.spool.ReadAt(p, offset)
	if err != nil && !IsMismatch(err) {
		c.releaseSpool() // the next read starts afresh, as the disk may have room by then
	}
	return n, err
}

func (c *spooledContent) readStart(p []byte, offset int64) (int, error) {
	spools.readingStart.Lock()
	defer spools.readingStart.Unlock()
	once := streamContent{file: c.file}
	defer once.closeStream()
	return once.ReadAt(p, offset)
}

func (c *spooledContent) releaseSpool() {
	if c.spool != nil {
		c.spool.release()
		c.spool = nil
	}
}

func (c *spooledContent) Close() error {
	c.releaseSpool()
	return c.file.Close()
}

// A spool is the plain bytes of a compressed file in a nameless temporary file. It is
// filled in the background, and lasts for as long as it has a reader.
type spool struct {
	stored  File
	readers int // guarded by spools
	stop    context.CancelFunc
	filler  sync.WaitGroup

	mu    sync.Mutex
	grown sync.Cond
	temp  tempfile.File
	// end is why the spool grows no further: io.EOF if it is whole.
	end error
}

func acquireSpool(fsys vfs.FS, stored File) *spool {
	spools.Lock()
	defer spools.Unlock()
	s := spools.byFile[stored]
	if s == nil || s.failed() {
		ctx, stop := context.WithCancel(context.Background())
		s = &spool{stored: stored, stop: stop}
		s.grown.L = &s.mu
		s.filler.Go(func() { _ = s.grow(nil, s.fill(ctx, fsys)) }) // adding nothing cannot fail
		spools.byFile[stored] = s
	}
	s.readers++
	return s
}

func (s *spool) failed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.end != nil && !IsMismatch(s.end)
}

// fill returns io.EOF once the file is whole.
func (s *spool) fill(ctx context.Context, fsys vfs.FS) error {
	select {
	case spools.filling <- struct{}{}:
		defer func() { <-spools.filling }()
	case <-ctx.Done():
		return ctx.Err()
	}
	f, err := fsys.Open(s.stored.Path)
	if err != nil {
		return err
	}
	unpacked, err := s.copyFrom(ctx, &streamContent{file: f})
	// Otherwise a large window stays resident, and lets as much garbage gather beside it.
	const largeWindow = 32 << 20
	if unpacked > largeWindow {
		debug.FreeOSMemory()
	}
	return err
}

func (s *spool) copyFrom(ctx context.Context, source *streamContent) (offset int64, err error) {
	defer source.Close()
	buf := TakeBuffer()
	defer Buffers.Put(buf)
	for err == nil {
		n, readErr := source.ReadAt(buf[:], offset)
		if err := s.grow(buf[:n], nil); err != nil {
			return offset, err
		}
		offset += int64(n)
		if err = readErr; err == nil {
			err = ctx.Err()
		}
	}
	return offset, err
}

func (s *spool) grow(data []byte, end error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.temp.Write(data)
	s.end = end
	s.grown.Broadcast()
	return err
}

// ReadAt waits for the bytes to be unpacked.
func (s *spool) ReadAt(p []byte, offset int64) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.temp.Size() < offset+int64(len(p)) && s.end == nil {
		s.grown.Wait()
	}
	n, err := s.temp.ReadAt(p, offset)
	if errors.Is(err, io.EOF) && s.end != nil {
		err = s.end
	}
	return n, err
}

func (s *spool) release() {
	spools.Lock()
	s.readers--
	last := s.readers == 0
	if last && spools.byFile[s.stored] == s {
		delete(spools.byFile, s.stored)
	}
	spools.Unlock()
	if last {
		s.stop()
		s.filler.Wait()
		s.temp.Reset()
	}
}
