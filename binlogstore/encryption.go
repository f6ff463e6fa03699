package binlogstore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/compressor"
	"github.com/binlogd/binlogd/binlogstore/internal/encryption"
	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/keyring"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/binlogstore/internal/manifest"
	"github.com/binlogd/binlogd/internal/vfs"
)

type (
	// Keys encrypt and decrypt an archive. The last key of their file encrypts.
	Keys = encryption.Keys
	// A KeyError says that a key is missing. Nothing is wrong with the archive.
	KeyError = encryption.KeyError
	// A Keyring has the keys with which MySQL or MariaDB has encrypted its own binlogs.
	Keyring = keyring.Keyring
)

// GenerateKey returns a new key as the lines of a key file, and its ID.
func GenerateKey() (text, id string, _ error) { return encryption.GenerateKey() }

// ParseKeys reads a key file. Its errors never quote the text.
func ParseKeys(text string) (*Keys, error) { return encryption.ParseKeys(text) }

// ParseKeyring reads the file of MySQL's file keyring, or of MariaDB's file_key_management.
func ParseKeyring(content []byte) (*Keyring, error) { return keyring.Parse(content) }

// IsManaged reports whether binlogd fills a directory.
func IsManaged(dir string) bool { return readManifest(dir) != nil }

func readManifest(dir string) *manifest.Manifest {
	m, _ := manifest.Read(vfs.OS{}, filepath.Join(dir, localdir.StateDirName, localdir.ManifestName)) // opening it reports an error
	return m
}

// Encryption describes how an archive is stored.
type Encryption struct {
	// KeyID is that of the key which encrypts what is written, or empty without keys. KeyIDs are those that its files need.
	KeyID  string
	KeyIDs []string
	// Unencrypted counts the binlogs on disk and the objects in the bucket that are in plain text.
	Unencrypted int
}

// Encryption reads neither disk nor bucket.
func (a *Archive) Encryption() Encryption {
	e, counts := Encryption{KeyID: a.files.Keys.ID()}, a.bucket.KeyUsage()
	for _, f := range a.files.List().Files {
		if v := f.View(); !v.InBucket() && v.Disk().Form.Kind != encryption.ByServer {
			counts[v.Disk().Form.KeyID]++
		}
	}
	e.Unencrypted = counts[""]
	delete(counts, "")
	e.KeyIDs = slices.Sorted(maps.Keys(counts))
	return e
}

// Encrypted reports whether the archive has been opened with keys or a keyring.
func (a *Archive) Encrypted() bool { return a.files.Keys != nil || a.files.Keyring != nil }

// CheckKeys returns the error that SetKeys would.
func (a *Archive) CheckKeys(keys *Keys) error {
	if (keys == nil) != (a.files.Keys == nil) {
		return errors.New("the keys can be changed by a reload, but adding or removing --encryption-key-file takes a restart")
	} else if keys == nil {
		return nil
	}
	for _, id := range a.Encryption().KeyIDs {
		if keys.Require(id) != nil {
			return KeyError{Message: fmt.Sprintf("the archive still has files that are encrypted with the key %s; put it back into --encryption-key-file", id)}
		}
	}
	if a.writer != nil {
		return a.writer.checkOrphansKeys(keys)
	}
	return nil
}

// SetKeys replaces the keys. New files are encrypted with the last, and no binlog is rewritten.
func (a *Archive) SetKeys(keys *Keys) error {
	if err := a.CheckKeys(keys); err != nil || keys == nil {
		return err
	}
	return a.resealState(keys)
}

// resealState stores the snapshots under the last of keys, and then makes those the archive's.
func (a *Archive) resealState(keys *Keys) error {
	a.writingState.Lock()
	defer a.writingState.Unlock()
	if a.writer != nil {
		path := a.files.Dir.StatePath(localdir.SchemaName)
		_ = a.files.FS.Remove(path + vfs.TemporarySuffix) // which a crash may have left
		stored, err := localdir.Stat(a.files.FS, path)
		if err == nil && stored.Form.KeyID != keys.ID() {
			var content []byte
			if content, err = vfs.ReadFile(a.files.FS, path); err == nil {
				err = vfs.Replace(a.files.FS, path, bytes.NewReader(keys.Seal(content)))
			}
		}
		// The schema history reports a corrupt one, which must not keep the archive from being opened.
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !localdir.IsMismatch(err) {
			return fmt.Errorf("cannot encrypt %s: %w", path, err)
		}
	}
	a.files.Keys.Replace(keys)
	return nil
}

// checkKeys refuses a managed archive that needs a key which is missing, before anything in it is changed.
func checkKeys(fsys vfs.FS, dir string, opts Options) error {
	if opts.Keyring != nil && opts.Keys == nil && !opts.AllowPlaintext {
		return errors.New("the archive would hold in plain text what the server has encrypted; " +
			"give --encryption-key-file too (binlogd keygen makes one), or --allow-plaintext")
	}
	files, err := fileset.New(fsys, dir, fileset.Config{Keys: opts.Keys})
	if err == nil && files.Manifest() != nil {
		_, _, err = files.Dir.List()
	}
	if _, isKey := errors.AsType[KeyError](err); isKey {
		return err
	}
	return nil // opening it reports any other
}

// startEncrypting keeps the archive from being opened without keys, or by a release that knows none.
func (a *Archive) startEncrypting() error {
	if a.files.Keys == nil {
		return nil
	}
	compressor.RemoveUnfinished(a.files)
	return cmp.Or(a.writer.SaveManifest(a.files.Manifest().WithEncryption()), a.resealState(a.files.Keys))
}

// closedFor is how long a closed file stays in records, which keeps the copy out of the way of a burst.
const closedFor = 10 * time.Second

// encryptInPlace encrypts what is stored in plain text, and turns the files that were closed before a time into age files.
func (a *Archive) encryptInPlace(ctx context.Context, before time.Time) error {
	if a.files.Keys == nil {
		return nil
	}
	if !a.stateEncrypted.Load() {
		if err := cmp.Or(compressor.EncryptState(ctx, a.files), a.writer.encryptOrphans(ctx)); err != nil {
			return err
		}
		a.stateEncrypted.Store(true)
	}
	if err := compressor.EncryptClosed(ctx, a.files, before); err != nil || a.allEncrypted.Load() {
		return err
	}
	isPlain := func(f *logfile.File) bool {
		return !f.View().InBucket() && f.View().Disk().Form.Kind == encryption.Plain
	}
	if files := a.files.List().Files; len(files) == 0 || slices.ContainsFunc(files, isPlain) {
		return nil
	}
	a.allEncrypted.Store(true) // after a failure the next start tries again
	return vfs.Replace(a.files.FS, a.files.Dir.StatePath(localdir.AllEncryptedName), bytes.NewReader(nil))
}

// OpenFile opens one binlog of any kind for reading. It is decrypted if the options have its key.
func OpenFile(path string, opts Options) (io.ReadCloser, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || opts.Keys == nil && opts.Keyring == nil {
		return os.Open(path) // which may be a pipe
	}
	f, err := encryption.NewFS(vfs.OS{}, opts.Keys, opts.Keyring).Open(path)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{vfs.Reader(f, 0), f}, nil
}

// IsPlain reports whether dir is a managed archive that has binlogs and has never been encrypted.
func IsPlain(dir string) bool {
	m := readManifest(dir)
	return m != nil && !m.Encrypted && m.BaseName != ""
}
