package localdir

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/binlogd/binlogd/binlogstore/internal/encryption"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/internal/vfs/decompress"
)

// A File is a file as the file system last showed it.
type File struct {
	Path           string
	Size, Modified int64
	vfs.Version
	// Form is how it is encrypted. Size is that of its content.
	Form encryption.Form
}

// Stat takes anything but a regular file for absent: opening a named pipe
// would hang.
func Stat(fsys vfs.FS, path string) (File, error) {
	info, err := fsys.Stat(path)
	if err != nil {
		return File{}, err
	}
	if !info.Mode().IsRegular() {
		return File{}, fs.ErrNotExist
	}
	return storedAs(path, info), nil
}

// StatOpen describes an open file, whatever has become of the path it was opened by.
func StatOpen(f vfs.File, path string) (File, error) {
	info, err := f.Stat()
	if err != nil {
		return File{}, err
	}
	return storedAs(path, info), nil
}

func storedAs(path string, info fs.FileInfo) File {
	return File{path, info.Size(), info.ModTime().UnixNano(), vfs.VersionOf(info), encryption.FormOf(info)}
}

// OnlyRelinked reports whether a hard link, as backups make, explains the difference
// between s and an earlier state.
func (s File) OnlyRelinked(before File) bool {
	relinked := s.Links != before.Links
	before.Links, before.Changed = s.Links, s.Changed
	return relinked && s == before
}

// PlainName returns the name of a stored file without its compression suffix.
func PlainName(stored string) string {
	plain, _ := decompress.TrimSuffix(stored)
	return plain
}

// Compressed reports whether the file's name has the suffix of a compressed file.
func (s File) Compressed() bool {
	_, compressed := decompress.TrimSuffix(s.Path)
	return compressed
}

// A Storage is the form in which a file is kept.
type Storage string

// The forms of storage.
const (
	// StoragePlain is for a file on disk as a server writes it.
	StoragePlain Storage = "plain"
	// StorageCompressed is for a .zst or .gz file on disk.
	StorageCompressed Storage = "compressed"
	// StorageBucket is for a file that is not on the disk.
	StorageBucket Storage = "bucket"
)

// Storage returns the form in which the file is kept.
func (s File) Storage() Storage {
	switch {
	case s.Compressed():
		return StorageCompressed
	default:
		return StoragePlain
	}
}

// StatOrAbsent returns the zero File for a path with no regular file.
func StatOrAbsent(fsys vfs.FS, path string) (File, error) {
	stored, err := Stat(fsys, path)
	if IsNoSuchFile(err) {
		return File{}, nil
	}
	return stored, err
}

// IsNoSuchFile includes a path whose directory has been replaced by a file.
func IsNoSuchFile(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// SameContent ignores changes of owner, mode and links.
func (s File) SameContent(other File) bool {
	return s.Inode == other.Inode && s.Size == other.Size && s.Modified == other.Modified
}

// IsDiskFull reports whether a write failed for lack of space or quota.
func IsDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
