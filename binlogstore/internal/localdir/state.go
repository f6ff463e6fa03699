package localdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/vfs"
)

// A directory that binlogd fills keeps its state inside; docs/formats.md describes
// each entry. Its sums and torn tails lie directly in it, so that one directory
// sync covers any of them.
const (
	StateDirName = ".binlogd"
	ManifestName = "manifest.json"
	IdentityName = "identity.json"
	SchemaName   = "schema.json"
	OrphansName  = "orphans"
	// AllEncryptedName is an empty file, which says that no binlog in the directory may be in plain text.
	AllEncryptedName = "all-encrypted"
	LockName         = "lock"
	SyncMarkName     = "mark"
	SumsSuffix       = ".sums"
	TornSuffix       = ".torn"
	ForeignSuffix    = ".foreign"
)

// StatePath returns the path of a file in a managed archive's state directory.
func (d *Dir) StatePath(name string) string { return filepath.Join(d.Path, StateDirName, name) }

// OrphansPath returns the directory for the orphans of one failover.
func (d *Dir) OrphansPath(name string) string {
	return d.StatePath(filepath.Join(OrphansName, filepath.Base(name)))
}

// CheckEmpty refuses a directory with files in it, other than hidden ones and lost+found.
func CheckEmpty(fsys vfs.FS, dir string) error {
	names, err := fsys.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot open the archive: %w", err)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "lost+found" || strings.HasPrefix(name, ".") })
	if len(names) > 0 {
		return fmt.Errorf("%s holds files that binlogd did not put there, such as %q, so it is only ever read; "+
			"serve it without --source, --bucket and --compress-after, or copy its binlogs into an archive with `binlogd import NEW_DIR %[1]s`", dir, slices.Min(names))
	}
	return nil
}

// TakeLock offers the alternative to whoever finds the lock taken.
func TakeLock(fsys vfs.FS, dir, alternative string) (io.Closer, error) {
	path := filepath.Join(dir, StateDirName, LockName)
	lock, err := fsys.Lock(path)
	if errors.Is(err, vfs.ErrLocked) {
		holder, _ := vfs.ReadFile(fsys, path) // only adds to the message
		return nil, fmt.Errorf("%s is being written by another binlogd (%.100q); stop that one, or %s", dir, holder, alternative)
	} else if err != nil {
		return nil, fmt.Errorf("cannot lock the archive: %w", err)
	}
	host, _ := os.Hostname()
	_ = vfs.WriteFile(fsys, path, fmt.Appendf(nil, "process %d on %s", os.Getpid(), host)) // a full disk must not keep us from serving
	return lock, nil
}

// SumsPath returns the path of the block checksums of a binlog that has none of its own.
func (d *Dir) SumsPath(binlogName string) string { return d.StatePath(binlogName + SumsSuffix) }
