package binlogstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/sirupsen/logrus"

	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/jobs"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/objstore"
	"github.com/binlogd/binlogd/binlogstore/internal/remote"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/internal/vfs/pathguard"
)

// Options say how to open an archive. The zero value reads the directory once.
type Options struct {
	// StateDir is where the index is kept. The default is .binlogd in a directory
	// that binlogd has filled, and for any other a place under the user's cache
	// directory.
	StateDir string
	// BaseName chooses among several series of binlogs in one directory: "binlog"
	// for binlog.000001 and so on.
	BaseName string
	// Follow keeps up with the directory as it grows, rotates and is purged, and
	// indexes it in the background. The directory may then be empty at first.
	Follow bool
	// Log receives warnings. Nil discards them.
	Log logrus.FieldLogger
	// CacheSize bounds the memory for what has been read from a bucket. The default is 256 MiB.
	CacheSize int64
	// CacheMemory, unless nil, is shared with other archives instead.
	CacheMemory *CacheMemory

	// Keys decrypt the archive, and encrypt all that is written to it or its state directory. Keyring
	// decrypts binlogs that their server has encrypted. Either may be nil.
	Keys    *Keys
	Keyring *Keyring

	// The rest is for OpenForWriting.

	// AllowPlaintext lets an archive without Keys import binlogs with a Keyring.
	AllowPlaintext bool

	// Bucket is the s3://BUCKET/PREFIX that RunCold is to fill, and UploadEvery how
	// often new transactions follow: by default every two seconds.
	Bucket      string
	UploadEvery time.Duration
	// Sources are the addresses that will be fetched from. An archive is taken over
	// from Bucket only if its last source is among them.
	Sources []string
	// Idle says that nothing will be fetched, so that readers wait for nothing past the end.
	Idle bool

	remote bool
	// These are nil but in tests.
	dial  remote.Dialer
	watch func(dir string) (*fsnotify.Watcher, error)
}

// Open opens a directory of binlogs, or a single binlog file. It reads the newest
// file whole, unless that is indexed already, and the others only when needed.
// Without Follow, it keeps up to 1 GiB of the oldest files open until Close, so that
// they can be read even if another process purges them.
//
// path may also be s3://BUCKET/PREFIX. That, and a directory whose older files are only
// in its bucket, find their credentials, region and endpoint as Amazon's own tools do.
//
// ctx can call the opening off, and has no effect afterwards.
func Open(ctx context.Context, path string, opts Options) (*Archive, error) {
	if err := checkStateDir(opts.StateDir, path); err != nil {
		return nil, err
	}
	return open(ctx, vfs.OS{}, path, opts)
}

func checkStateDir(dir, archive string) error {
	if dir == "" || dir == fileset.NoStateDir {
		return nil
	}
	if err := pathguard.StateDir(dir, archive); err != nil {
		return fmt.Errorf("state directory: %w", err)
	}
	return nil
}

// An Archive is a sequence of binlog files. It is safe for concurrent use.
type Archive struct {
	// UpdatingState is for callers to hold between ReadState and WriteState. Between processes, the archive's lock serves.
	UpdatingState sync.Mutex

	files *fileset.Set
	// bucket is nil unless some files are, or are to be, in one.
	bucket *remote.Bucket
	// writer is nil unless the archive is open for writing, and idle is whether it will fetch nothing.
	writer *Writer
	idle   bool

	coldPolicy atomic.Pointer[ColdPolicy]
	coldFaults jobs.Faults
	// writingState is held while a state file is replaced. stateEncrypted is whether none is left in plain text.
	writingState   sync.Mutex
	stateEncrypted atomic.Bool
	// allEncrypted is whether no binlog is either.
	allEncrypted atomic.Bool
	// holesUnused is what [Writer.SetHolesUnused] has last said.
	holesUnused atomic.Bool
	// stop ends the work in the background.
	stop context.CancelFunc
}

func newArchive(files *fileset.Set, stop context.CancelFunc) *Archive {
	return &Archive{files: files, coldFaults: jobs.Faults{Log: files.Log}, stop: stop}
}

func (a *Archive) bucketConfig(url string, opts Options) remote.Config {
	return remote.Config{URL: url, Memory: cmp.Or(opts.CacheMemory, NewCacheMemory(opts.CacheSize)), UploadEvery: opts.UploadEvery, Sources: opts.Sources, Faults: &a.coldFaults, Dial: opts.dial}
}

func open(ctx context.Context, fsys vfs.FS, path string, opts Options) (a *Archive, err error) {
	config := fileset.Config{StateDir: opts.StateDir, BaseName: opts.BaseName, Follow: opts.Follow, Log: opts.Log, Watch: opts.watch}
	config.Keys, config.Keyring, config.Remote = opts.Keys.Clone(), opts.Keyring, opts.remote
	var files *fileset.Set
	if IsURL(path) {
		files = fileset.NewWithoutDirectory(fsys, config)
	} else if files, err = fileset.New(fsys, path, config); err != nil {
		return nil, err
	}
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, stop)
	a = newArchive(files, stop)
	if IsURL(path) {
		a.bucket, err = remote.Open(working, files, a.bucketConfig(path, opts))
	} else if a.bucket, err = remote.Attach(working, files, a.bucketConfig("", opts)); err == nil {
		err = files.Start(working)
	}
	if !detach() {
		err = ctx.Err()
	}
	if err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

// NewCacheMemory returns a bound of that many bytes, or for 0 the default.
func NewCacheMemory(size int64) *CacheMemory { return objstore.NewMemory(size) }

// StateDirOf returns the state directory of a managed archive.
func StateDirOf(dir string) string { return filepath.Join(dir, localdir.StateDirName) }

// IsURL reports whether path names a bucket rather than a directory.
func IsURL(path string) bool { return objstore.IsURL(path) }

// NormalizeURL checks an s3://BUCKET/PREFIX, and returns its one spelling.
func NormalizeURL(url string) (string, error) {
	at, err := objstore.ParseURL(url)
	return at.String(), err
}

// StateDir returns the directory that holds the archive's index. Callers may keep
// files of their own in it.
func (a *Archive) StateDir() string { return a.files.StateDir }

// Close stops following or writing the directory, and stores the newest file's
// index. Close every Cursor, and stop using the Writer, first.
func (a *Archive) Close() (err error) {
	a.stop()
	a.files.Wait()
	if a.writer != nil {
		err = a.writer.Close()
	}
	a.files.Close()
	if a.bucket != nil {
		a.bucket.Close()
	}
	return err
}
