// Package remotefs shows the binlogs of a server as a read-only directory. A file is fetched when it
// is read, from its start up to the bytes that are asked for, and is kept in a temporary file.
package remotefs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/internal/vfs/tempfile"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// maxKept limits the temporary files. Beyond it, those that were read longest ago are dropped.
const maxKept = 4 << 30

// maxFetching limits the dumps that wait in the middle of a file.
const maxFetching = 2

// An FS has one directory, and leaves other paths to the real file system. It is safe for concurrent use.
type FS struct {
	vfs.OS
	ctx   context.Context
	dir   string
	fetch func(ctx context.Context, name string, to io.Writer) error

	mu    sync.Mutex
	files map[string]*file
	// recent has the files with fetched bytes, the one that was read last at its end.
	recent []*file
}

// New returns the FS for the files that end at some positions. fetch writes one without its magic number.
// Fetching stops when ctx ends.
func New(ctx context.Context, dir string, ends []binlog.Position, fetch func(context.Context, string, io.Writer) error) *FS {
	f := &FS{ctx: ctx, dir: dir, fetch: fetch, files: map[string]*file{}}
	for _, end := range ends {
		f.files[filepath.Join(dir, end.File)] = &file{fs: f, info: info{name: end.File, size: end.Offset}}
	}
	return f
}

func (f *FS) holds(path string) bool { return path == f.dir || strings.HasPrefix(path, f.dir+"/") }

// Open implements vfs.FS.
func (f *FS) Open(path string) (vfs.File, error) {
	if !f.holds(path) {
		return f.OS.Open(path)
	} else if f.files[path] == nil {
		return nil, fs.ErrNotExist
	}
	return f.files[path], nil
}

// Stat implements vfs.FS.
func (f *FS) Stat(path string) (fs.FileInfo, error) {
	switch {
	case !f.holds(path):
		return f.OS.Stat(path)
	case path == f.dir:
		return info{name: path, mode: fs.ModeDir}, nil
	case f.files[path] == nil:
		return nil, fs.ErrNotExist
	}
	return f.files[path].info, nil
}

// List implements vfs.FS.
func (f *FS) List(dir string) (names []string, err error) {
	if !f.holds(dir) {
		return f.OS.List(dir)
	}
	for path, file := range f.files {
		if filepath.Dir(path) == dir {
			names = append(names, file.name)
		}
	}
	return names, nil
}

// Close ends all fetching, and frees the temporary files.
func (f *FS) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, file := range f.recent {
		file.stop()
		file.fetched.Reset()
	}
	f.recent = nil
}

// use makes room for a file that is being read.
func (f *FS) use(used *file) {
	f.recent = append(slices.DeleteFunc(f.recent, func(other *file) bool { return other == used }), used)
	kept, fetching := int64(0), 0
	for i, file := range slices.Backward(f.recent) {
		if kept += file.fetched.Size(); file.stream != nil {
			fetching++
		}
		if fetching > maxFetching || file != used && kept > maxKept {
			file.stop()
		}
		if file != used && kept > maxKept {
			file.fetched.Reset()
			f.recent = slices.Delete(f.recent, i, i+1)
		}
	}
}

type file struct {
	info
	fs      *FS
	fetched tempfile.File
	// stream, unless nil, continues after what has been fetched.
	stream *io.PipeReader
	cancel context.CancelFunc
}

func (f *file) Stat() (fs.FileInfo, error)         { return f.info, nil }
func (f *file) Close() error                       { return nil }
func (f *file) Sync() error                        { return nil }
func (f *file) Truncate(int64) error               { return fs.ErrPermission }
func (f *file) WriteAt([]byte, int64) (int, error) { return 0, fs.ErrPermission }

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	f.fs.use(f)
	end := min(offset+int64(len(p)), f.size)
	// A server ends a dump that has waited for too long, so a failure of an old one is tried again.
	resumes := f.stream != nil
	err := f.fetchTo(end)
	if err != nil && resumes {
		err = f.fetchTo(end)
	}
	if err != nil {
		return 0, err
	}
	n, err := f.fetched.ReadAt(p[:max(end-offset, 0)], offset)
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *file) fetchTo(end int64) (err error) {
	if f.fetched.Size() >= end {
		return nil
	}
	if f.stream == nil {
		err = f.start()
	}
	if err == nil {
		_, err = io.CopyN(&f.fetched, f.stream, end-f.fetched.Size())
	}
	if err != nil || end == f.size {
		f.stop()
	}
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s sent only %d of the %d bytes that it lists for %s; if its account has a stop point, use another",
			f.fs.dir, f.fetched.Size(), f.size, f.name)
	}
	return err
}

func (f *file) start() error {
	ctx, cancel := context.WithCancel(f.fs.ctx)
	r, w := io.Pipe()
	f.stream, f.cancel = r, cancel
	go func() {
		_, err := io.WriteString(w, binlog.Magic)
		if err == nil {
			err = f.fs.fetch(ctx, f.name, w)
		}
		w.CloseWithError(err)
	}()
	_, err := io.CopyN(io.Discard, r, f.fetched.Size())
	return err
}

func (f *file) stop() {
	if f.stream != nil {
		f.cancel()
		_, f.stream = f.stream.Close(), nil // closing a pipe cannot fail
	}
}

type info struct {
	name string
	size int64
	mode fs.FileMode
}

func (i info) Name() string       { return i.name }
func (i info) Size() int64        { return i.size }
func (i info) Mode() fs.FileMode  { return i.mode }
func (i info) ModTime() time.Time { return time.Unix(0, 0) }
func (i info) IsDir() bool        { return i.mode.IsDir() }
func (i info) Sys() any           { return nil }
