package encryption

import (
	"errors"
	"io"
	"io/fs"
	"sync"

	"github.com/binlogd/binlogd/binlogstore/internal/keyring"
	"github.com/binlogd/binlogd/internal/vfs"
)

// A Kind is a way in which a file is stored.
type Kind uint8

// The kinds. ByServer is a binlog that MySQL or MariaDB has encrypted.
const (
	Plain Kind = iota
	Age
	Records
	ByServer
)

// A Form says how a file is encrypted. KeyID is empty unless binlogd has done that.
type Form struct {
	Kind  Kind
	KeyID string
}

// FormOf returns the form in a result of an FS's Stat.
func FormOf(info fs.FileInfo) Form {
	described, _ := info.(plainInfo)
	return described.form
}

// plainInfo has the size of a file's content.
type plainInfo struct {
	fs.FileInfo
	size int64
	form Form
}

func (i plainInfo) Size() int64 { return i.size }

// An FS shows the content and size of encrypted files. It creates plain ones; see [FS.Logs].
type FS struct {
	vfs.FS
	keys    *Keys
	keyring *keyring.Keyring
	// MustBeEncrypted may be set before the first use. A file for which it is true counts as damaged if it is in plain text.
	MustBeEncrypted func(path string) bool

	mu    sync.Mutex
	known map[vfs.Inode]knownFile
}

// A knownFile saves opening one that has not changed.
type knownFile struct {
	stamp stamp
	size  int64
	form  Form
}

type stamp struct{ size, modified, changed int64 }

func stampOf(info fs.FileInfo) stamp {
	return stamp{info.Size(), info.ModTime().UnixNano(), vfs.VersionOf(info).Changed}
}

// maxKnownFiles bounds what is remembered of files that have gone.
const maxKnownFiles = 1 << 17

// NewFS returns an FS that decrypts with keys and a server's keyring. Either may be nil.
func NewFS(stored vfs.FS, keys *Keys, ring *keyring.Keyring) *FS {
	return &FS{FS: stored, keys: keys, keyring: ring, known: map[vfs.Inode]knownFile{}}
}

// Open returns a KeyError for a file that binlogd has encrypted with another key.
func (f *FS) Open(path string) (vfs.File, error) {
	stored, err := f.FS.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := stored.Stat()
	if err == nil && !info.Mode().IsRegular() {
		return stored, nil
	}
	var plain io.ReaderAt
	if err == nil {
		plain, err = f.decrypt(stored, path, info.Size())
	}
	switch {
	case err != nil:
		return nil, errors.Join(err, stored.Close())
	case plain == nil:
		return stored, nil
	}
	return decryptedFile{stored, plain, f, path}, nil
}

func readStart(stored io.ReaderAt) ([]byte, error) {
	start := make([]byte, max(HeaderLimit, keyring.StartSize))
	n, err := stored.ReadAt(start, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return start[:n], err
}

// decrypt returns nil for a plain file.
func (f *FS) decrypt(stored vfs.File, path string, size int64) (plain io.ReaderAt, _ error) {
	start, err := readStart(stored)
	if err != nil {
		return nil, err
	}
	if h, ok := parseHeader(start); ok {
		plain, size, err = f.keys.Decrypt(stored, size, h.bytes)
	} else if _, sealedKey, ok := parseRecordsHeader(start); ok {
		plain, err = f.keys.openRecords(stored, sealedKey)
	} else if f.keyring != nil && keyring.IsEncrypted(start) {
		plain, err = f.keyring.Open(stored, start)
	} else if size > 0 && f.MustBeEncrypted != nil && f.MustBeEncrypted(path) {
		err = DamagedError{}
	}
	if _, damaged := errors.AsType[DamagedError](err); damaged {
		return unreadable(size), nil
	}
	return plain, inFile(path, err)
}

// unreadable is the content, of that size, of a file whose header or end is damaged.
type unreadable int64

func (size unreadable) ReadAt(_ []byte, offset int64) (int, error) {
	if end := max(int64(size), 1); offset < end {
		return 0, DamagedError{end}
	}
	return 0, io.EOF
}

type decryptedFile struct {
	vfs.File
	plain io.ReaderAt
	fs    *FS
	path  string
}

func (d decryptedFile) ReadAt(p []byte, offset int64) (int, error) { return d.plain.ReadAt(p, offset) }

func (d decryptedFile) Stat() (fs.FileInfo, error) {
	info, err := d.File.Stat()
	if err != nil {
		return nil, err
	}
	return d.fs.statOpen(d.File, d.path, info)
}

// Stat returns a KeyError as Open does, unless the FS has no keys at all.
func (f *FS) Stat(path string) (fs.FileInfo, error) {
	info, err := f.FS.Stat(path)
	if err != nil || !info.Mode().IsRegular() || f.keys == nil && f.keyring == nil {
		return info, err
	}
	if described, found := f.recall(info); found {
		return described, nil
	}
	stored, err := f.FS.Open(path)
	if errors.Is(err, fs.ErrPermission) { // as for a server's own keys in its data directory
		return info, nil
	} else if err != nil {
		return nil, err
	}
	defer stored.Close()
	if info, err = stored.Stat(); err != nil {
		return nil, err
	}
	return f.statOpen(stored, path, info)
}

func (f *FS) statOpen(stored vfs.File, path string, info fs.FileInfo) (fs.FileInfo, error) {
	if described, found := f.recall(info); found {
		return described, nil
	}
	start, err := readStart(stored)
	size, form := info.Size(), Form{}
	if h, ok := parseHeader(start); ok {
		size, form, err = h.plainSize(size), Form{Age, h.keyID}, f.keys.Require(h.keyID)
	} else if h, sealedKey, ok := parseRecordsHeader(start); ok {
		form = Form{Records, h.keyID}
		size, err = f.recordsSize(stored, sealedKey, size)
	} else if f.keyring != nil && keyring.IsEncrypted(start) {
		size, form.Kind = keyring.PlainSize(start, size), ByServer
	}
	if err != nil {
		return nil, inFile(path, err)
	}
	return f.remember(info, size, form), nil
}

func (f *FS) recordsSize(stored vfs.File, sealedKey []byte, storedSize int64) (int64, error) {
	r, err := f.keys.openRecords(stored, sealedKey)
	if _, damaged := errors.AsType[DamagedError](err); damaged {
		return storedSize, nil
	} else if err != nil {
		return 0, err
	}
	end, err := r.validEnd(storedSize)
	return sizeAfter(end, storedSize), err
}

func (f *FS) recall(info fs.FileInfo) (_ fs.FileInfo, found bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	known, found := f.known[vfs.VersionOf(info).Inode]
	return plainInfo{info, known.size, known.form}, found && known.stamp == stampOf(info)
}

func (f *FS) remember(info fs.FileInfo, size int64, form Form) fs.FileInfo {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.known) >= maxKnownFiles {
		clear(f.known)
	}
	f.known[vfs.VersionOf(info).Inode] = knownFile{stampOf(info), size, form}
	return plainInfo{info, size, form}
}

// Logs returns the file system for writing binlogs. With keys, the files that it creates consist of records,
// and one that exists in another form can only be emptied.
func (f *FS) Logs() vfs.FS {
	if f.keys == nil {
		return f
	}
	return logs{f}
}

type logs struct{ *FS }

func (l logs) Create(path string) (vfs.File, error) {
	stored, err := l.FS.Create(path)
	if err != nil {
		return nil, err
	}
	w := &recordWriter{File: stored, fs: l.FS, path: path}
	if err := w.findEnd(); err != nil {
		return nil, errors.Join(err, stored.Close())
	}
	return w, nil
}

func (w *recordWriter) findEnd() error {
	info, err := w.File.Stat()
	if err != nil {
		return err
	}
	start, err := readStart(w.File)
	if h, sealedKey, ok := parseRecordsHeader(start); ok {
		if w.records, _ = w.fs.keys.openRecords(w.File, sealedKey); w.records != nil { // or else it can only be emptied
			w.form = Form{Records, h.keyID}
			w.end, err = w.records.validEnd(info.Size())
		}
	}
	w.dirty = info.Size() != w.end.position
	return err
}
