package sidecar

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/encryption"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Kind is one sort of sidecar, and the suffix of its name.
type Kind string

// The kinds of sidecar.
const (
	// BlockIndex describes a file's blocks; see package index.
	BlockIndex Kind = ".idx"
	// DDL lists the statements in a file that change table definitions.
	DDL Kind = ".ddl"
	// Rows is the row index of a closed file, and OpenRows one that is not final, because the file was growing or a table was unknown.
	Rows     Kind = ".rows"
	OpenRows Kind = ".openrows"
	// RecheckRequest is an empty file by which a command tells a running server that it has found damage.
	RecheckRequest Kind = ".recheck"
)

// kinds are removed along with their binlog.
var kinds = []Kind{BlockIndex, DDL, Rows, OpenRows, RecheckRequest}

// Uploaded are the kinds that follow a closed file into a bucket.
var Uploaded = []Kind{DDL, Rows}

// A Store is the directory that holds an archive's sidecars. A nil Store has none
// and keeps none. It is safe for concurrent use.
type Store struct {
	fs   vfs.FS
	dir  string
	keys *encryption.Keys
}

// NewStore returns the store in a state directory. It touches no file. keys may be nil, and fsys must decrypt with them.
func NewStore(fsys vfs.FS, stateDir string, keys *encryption.Keys) *Store {
	return &Store{fs: fsys, dir: filepath.Join(stateDir, "index"), keys: keys}
}

// Encrypt writes the sidecars again that are in plain text.
func (s *Store) Encrypt(ctx context.Context) error {
	names, _ := s.fs.List(s.dir) // without the directory there is none
	for _, name := range names {
		path := filepath.Join(s.dir, name)
		if info, err := s.fs.Stat(path); err != nil || encryption.FormOf(info).Kind != encryption.Plain || ctx.Err() != nil {
			continue
		}
		// A crash must not leave the old content, nor a part of it. One that cannot be written is built again.
		content, err := vfs.ReadFile(s.fs, path)
		if errRemove := s.fs.Remove(path); errRemove != nil && !errors.Is(errRemove, fs.ErrNotExist) {
			return errRemove
		} else if err == nil {
			_ = vfs.WriteFile(s.fs, path, s.keys.Seal(content))
		}
	}
	return ctx.Err()
}

// Create makes the store's directory.
func (s *Store) Create() error { return s.fs.MkdirAll(s.dir) }

func (s *Store) path(binlogName string, kind Kind) string {
	return filepath.Join(s.dir, binlogName+string(kind))
}

// Write replaces a sidecar. It does not sync, so whoever reads a sidecar must verify it.
func (s *Store) Write(binlogName string, kind Kind, content []byte) error {
	if s == nil {
		return errors.ErrUnsupported
	}
	return vfs.WriteFile(s.fs, s.path(binlogName, kind), s.keys.Seal(content))
}

// Read passes a sidecar's content to decode, and returns its error.
func (s *Store) Read(binlogName string, kind Kind, decode func(io.Reader) error) error {
	if s == nil {
		return fs.ErrNotExist
	}
	f, err := s.fs.Open(s.path(binlogName, kind))
	if err != nil {
		return err
	}
	defer f.Close()
	size := 4 << 10
	if s.keys != nil {
		size = 64 << 10 // each read of an age file allocates a chunk
	}
	return decode(bufio.NewReaderSize(vfs.Reader(f, 0), size))
}

// ReadAll returns a sidecar's content.
func (s *Store) ReadAll(binlogName string, kind Kind) ([]byte, error) {
	if s == nil {
		return nil, fs.ErrNotExist
	}
	return vfs.ReadFile(s.fs, s.path(binlogName, kind))
}

// List returns the names of the binlogs that have a sidecar of one kind.
func (s *Store) List(kind Kind) (binlogNames []string) {
	if s == nil {
		return nil
	}
	names, _ := s.fs.List(s.dir) // without the directory there is none
	for _, stored := range names {
		if name, matches := strings.CutSuffix(stored, string(kind)); matches {
			binlogNames = append(binlogNames, name)
		}
	}
	return binlogNames
}

// ModTime returns when a sidecar was written.
func (s *Store) ModTime(binlogName string, kind Kind) (time.Time, error) {
	if s == nil {
		return time.Time{}, fs.ErrNotExist
	}
	info, err := s.fs.Stat(s.path(binlogName, kind))
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}

// Remove drops every sidecar of a binlog that has gone or changed.
func (s *Store) Remove(binlogName string) {
	for _, kind := range kinds {
		s.RemoveKind(binlogName, kind)
	}
}

// RemoveKind drops one sidecar.
func (s *Store) RemoveKind(binlogName string, kind Kind) {
	if s != nil {
		_ = s.fs.Remove(s.path(binlogName, kind)) // most are not there
	}
}

// RemoveBefore drops the sidecars of the earlier files of a series.
func (s *Store) RemoveBefore(oldest binlog.FileName) {
	if s == nil {
		return
	}
	names, _ := s.fs.List(s.dir) // without the directory there is nothing to drop
	for _, stored := range names {
		name, _ := binlog.ParseFileName(strings.TrimSuffix(stored, filepath.Ext(stored)))
		if name.Base == oldest.Base && name.Number < oldest.Number {
			_ = s.fs.Remove(filepath.Join(s.dir, stored)) // only wastes space if it stays
		}
	}
}

// Take removes the sidecars of one kind, and returns the names of their binlogs. If the store's
// directory has been removed from the state directory, it makes it again.
func (s *Store) Take(kind Kind) (binlogNames []string) {
	if s == nil {
		return nil
	}
	names, err := s.fs.List(s.dir)
	if _, errState := s.fs.Stat(filepath.Dir(s.dir)); errors.Is(err, fs.ErrNotExist) && errState == nil {
		_ = s.Create() // without it the index stays in memory
	}
	for _, stored := range names {
		if name, matches := strings.CutSuffix(stored, string(kind)); matches && s.fs.Remove(filepath.Join(s.dir, stored)) == nil {
			binlogNames = append(binlogNames, name)
		}
	}
	return binlogNames
}
