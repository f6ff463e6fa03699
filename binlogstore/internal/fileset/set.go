package fileset

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/fsnotify/fsnotify"
	"github.com/sirupsen/logrus"

	"github.com/binlogd/binlogd/binlogstore/internal/continuity"
	"github.com/binlogd/binlogd/binlogstore/internal/encryption"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/jobs"
	"github.com/binlogd/binlogd/binlogstore/internal/keyring"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/binlogstore/internal/manifest"
	"github.com/binlogd/binlogd/binlogstore/internal/sidecar"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Set is the files of one archive. It is safe for concurrent use.
type Set struct {
	logfile.Env
	// Dir has no path if the archive is read from its bucket alone.
	Dir        *localdir.Dir
	StateDir   string
	Continuity *continuity.Checker
	// Keyring is nil unless the files may be encrypted by their server.
	Keyring *keyring.Keyring
	// Follow is whether the set keeps up with another process's changes.
	Follow bool
	// watcherFor may fail, as on a host without inotify.
	watcherFor func(dir string) (*fsnotify.Watcher, error)

	// Writer is nil unless this process appends to the archive, and bucket unless some files are,
	// or are to be, in one. Both are set while the archive is being opened.
	Writer Writer
	Bucket Bucket

	// Changed is raised whenever the archive grows, and relisted when files come or go.
	Changed, Relisted jobs.Signal

	// Refreshing guards dir, and is held while a stored file or the list changes, which can take
	// long. The writer rotates without it.
	Refreshing sync.Mutex
	// publishing is held only for as long as it takes to store a list.
	publishing sync.Mutex
	// checking is held during a background check of the files.
	checking sync.Mutex

	list     atomic.Pointer[logfile.List]
	manifest atomic.Pointer[manifest.Manifest]
	// marked is zero unless a managed archive is read once, and pinned is whether any directory is.
	marked logfile.SyncMark
	pinned bool
	// lastCut is the list's count of resets when orphans were last set aside.
	lastCut atomic.Int64
	// storedManifest is the file from which a reader last took the manifest.
	storedManifest localdir.File
	losses         lossLog
	needsRepair    atomic.Bool
	unlisted       atomic.Pointer[string]
	workers        sync.WaitGroup
}

// An Writer is what work in the background needs from the appender.
type Writer interface {
	// RequireDirectory fails if the directory at the archive's path is not the one that was locked.
	RequireDirectory() error
	// SaveManifest makes m the archive's manifest, durably.
	SaveManifest(m *manifest.Manifest) error
}

// A Bucket supplies the files that are not on disk.
type Bucket interface {
	// Reload takes in what another process, which writes the directory, has recorded about the bucket.
	Reload(ctx context.Context) error
	// HasWhole reports whether the bucket has all of a file, which has therefore been closed.
	HasWhole(number uint64) bool
	// Complete adds to files, in order, those below a number that only the bucket has. It uses
	// the files of old if their readers can continue.
	Complete(old *logfile.List, files []*logfile.File, below uint64) []*logfile.File
	// Adopt moves a file that has left the disk to its object. It reports false if there is none.
	Adopt(f *logfile.File) bool
	// NotePurged has the bucket purged up to f in time, whether or not it can be reached now.
	NotePurged(f *logfile.File)
	// Purge carries a purge over to the bucket, for a caller that has locked the directory and does not upload.
	Purge(ctx context.Context) error
	// RestoreState writes the directory's record of the bucket again, from memory.
	RestoreState() error
}

// Config says how to open a Set.
type Config struct {
	// StateDir is where sidecars are kept. There is a default.
	StateDir string
	// BaseName chooses among several series of binlogs.
	BaseName string
	Follow   bool
	// Keys, Keyring and Log may be nil.
	Keys    *encryption.Keys
	Keyring *keyring.Keyring
	// Remote says that the files are a server's, which is asked for none until it is read.
	Remote bool
	Log    logrus.FieldLogger
	// Watch is nil except in tests.
	Watch func(dir string) (*fsnotify.Watcher, error)
}

// NoStateDir is a StateDir in which nothing can be kept, so that the index stays in memory.
const NoStateDir = os.DevNull

func newEmptySet(fsys vfs.FS, config Config) *Set {
	s := &Set{Dir: &localdir.Dir{}, StateDir: config.StateDir, Follow: config.Follow, watcherFor: watchDirectory}
	s.Env, s.Continuity = logfile.Env{FS: fsys, Logs: fsys, Keys: config.Keys, Log: config.Log, Owner: s}, continuity.NewChecker(s)
	if _, decrypts := fsys.(*encryption.FS); !decrypts && !config.Remote {
		files := encryption.NewFS(fsys, config.Keys, config.Keyring)
		s.FS, s.Logs, s.Keyring = files, files.Logs(), config.Keyring
		if config.Keys != nil {
			files.MustBeEncrypted = func(path string) bool { return s.mustBeEncrypted(fsys, path) }
		}
	}
	s.list.Store(&logfile.List{})
	if config.Watch != nil {
		s.watcherFor = config.Watch
	}
	if s.Log == nil {
		silent := logrus.New()
		silent.SetOutput(io.Discard)
		s.Log = silent
	}
	return s
}

// mustBeEncrypted keeps a plain file from passing for a binlog of an encrypted archive, since anyone can make one.
func (s *Set) mustBeEncrypted(stored vfs.FS, path string) bool {
	name := filepath.Base(path)
	if _, numbered := binlog.ParseFileName(localdir.PlainName(name)); !numbered || !s.HasDirectory() || path != s.Dir.Join(name) {
		return false
	}
	_, err := stored.Stat(s.Dir.StatePath(localdir.AllEncryptedName))
	return err == nil
}

// New returns the set for a directory or a single file. It is empty until Start or Refresh.
func New(fsys vfs.FS, path string, config Config) (s *Set, err error) {
	s = newEmptySet(fsys, config)
	if s.Dir, err = localdir.New(s.FS, path, config.BaseName); err != nil {
		return nil, err
	}
	if s.Dir.Only == "" {
		m, err := manifest.Read(fsys, s.Dir.StatePath(localdir.ManifestName))
		if err != nil {
			return nil, err
		}
		if m != nil && m.Encrypted && config.Keys == nil {
			return nil, encryption.KeyError{Message: path + " is encrypted; give --encryption-key-file"}
		}
		s.SetManifest(m)
		if m != nil && config.BaseName == "" {
			s.Dir.Base = m.BaseName
		}
	}
	if s.StateDir == "" && s.Manifest() != nil {
		s.StateDir = s.Dir.StatePath("")
	} else if s.StateDir == "" {
		s.StateDir, err = defaultStateDir(path, config.BaseName)
	}
	s.Sidecars = sidecar.NewStore(s.FS, s.StateDir, config.Keys)
	if config.Keyring != nil && config.Keys == nil && s.Manifest() == nil { // they would have definitions in plain text
		s.Sidecars = nil
	}
	return s, err
}

// NewWithoutDirectory returns the set for an archive that is read from its bucket alone. Its
// files come from Replace.
func NewWithoutDirectory(fsys vfs.FS, config Config) *Set { return newEmptySet(fsys, config) }

// HasDirectory is false for an archive that is read from its bucket alone.
func (s *Set) HasDirectory() bool { return s.Dir.Path != "" }

// List returns the files as they are now.
func (s *Set) List() *logfile.List { return s.list.Load() }

// Manifest returns nil unless the archive is managed.
func (s *Set) Manifest() *manifest.Manifest { return s.manifest.Load() }

// SetManifest publishes a manifest that has been stored.
func (s *Set) SetManifest(m *manifest.Manifest) { s.manifest.Store(m) }

// FileChanged implements logfile.Owner.
func (s *Set) FileChanged(f *logfile.File) {
	if newest := s.List().Newest(); newest != nil && f.Number < newest.Number {
		s.Continuity.Invalidate()
	}
	if f.IsNewest() {
		s.Changed.Raise()
	}
}

// Writable implements logfile.Owner.
func (s *Set) Writable() bool { return s.Writer != nil }

// ReadSums implements logfile.Owner. It returns nothing for a file that has no sums.
func (s *Set) ReadSums(name string) ([]index.Block, error) {
	if s.Manifest() == nil {
		return nil, nil
	}
	stored, err := vfs.ReadFile(s.FS, s.Dir.SumsPath(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return logfile.DecodeSums(stored), err
}

// RequireDirectory keeps work in the background out of a directory that has taken the archive's place.
func (s *Set) RequireDirectory() error {
	if s.Writer == nil {
		return nil
	}
	return s.Writer.RequireDirectory()
}

// Go runs work in the background. Close waits for it.
func (s *Set) Go(work func()) { s.workers.Go(work) }

// Wait returns once all work in the background has, for which its context must end.
func (s *Set) Wait() { s.workers.Wait() }

// Close stores the indexes that are only in memory, and releases the files. Call it after Wait.
func (s *Set) Close() {
	for _, f := range s.List().Files {
		f.KeepIndex()
		f.Close()
	}
	if s.pinned {
		s.requestRechecks()
		s.Dir.Unpin()
	}
}
