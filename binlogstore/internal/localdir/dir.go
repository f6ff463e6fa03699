package localdir

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/binlogstore/internal/encryption"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/internal/vfs/decompress"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Dir finds the archive's files among whatever else is in a directory.
type Dir struct {
	fs   vfs.FS
	Path string
	// Only is the stored name of the one file to read, if a file was opened.
	Only string
	// Base is the series to read, once it is known. others are the base names
	// that have been looked at, each with the reason why it is not that series.
	Base   string
	others map[string]error
	// chosen is whether the user has named the series.
	chosen bool
	// pins is nil until Pin is called.
	pins *pinningFS
}

// An Entry is a file as the directory shows it.
type Entry struct {
	binlog.FileName
	Stored File
}

var errOtherSeries = errors.New("another series of binlogs")

// New returns the Dir for a directory or a single file. baseName chooses among several series, and may be empty.
func New(fsys vfs.FS, path, baseName string) (*Dir, error) {
	info, err := fsys.Stat(path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot open the archive: %w", err)
	case info.IsDir():
		return &Dir{fs: fsys, Path: path, Base: baseName, chosen: baseName != "", others: map[string]error{}}, nil
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is neither a directory nor a regular file; save the binlog to a file first", path)
	default:
		return &Dir{fs: fsys, Path: filepath.Dir(path), Only: filepath.Base(path)}, nil
	}
}

// List returns the archive's files, oldest first, and the base names of any
// other series of binlogs that it sees for the first time.
func (d *Dir) List() (entries []Entry, ignored []string, err error) {
	if d.Only != "" {
		name, _ := binlog.ParseFileName(PlainName(d.Only))
		entries, err = d.stat([]Entry{{FileName: name, Stored: File{Path: d.Join(d.Only)}}})
		return entries, nil, err
	}
	series, err := d.listSeries()
	if err != nil {
		return nil, nil, err
	}
	candidates := d.classify(series)
	if d.Base == "" && len(candidates) > 0 {
		if len(candidates) > 1 {
			return nil, nil, fmt.Errorf("%s holds binlogs with different base names (%q); "+
				"choose one with --base-name, or give each series a directory", d.Path, candidates)
		}
		d.Base, candidates = candidates[0], nil
	}
	for _, base := range candidates {
		d.others[base] = errOtherSeries
	}
	entries, err = d.stat(series[d.Base])
	return entries, candidates, err
}

// listSeries returns the numbered files by base name. Where a file is there
// both plain and compressed, the plain one comes first.
func (d *Dir) listSeries() (map[string][]Entry, error) {
	names, err := d.fs.List(d.Path)
	if err != nil {
		return nil, fmt.Errorf("cannot list the archive: %w", err)
	}
	series := map[string][]Entry{}
	for _, stored := range names {
		if name, ok := binlog.ParseFileName(PlainName(stored)); ok && !strings.HasPrefix(stored, ".") {
			series[name.Base] = append(series[name.Base], Entry{FileName: name, Stored: File{Path: d.Join(stored)}})
		}
	}
	for _, entries := range series {
		slices.SortFunc(entries, func(a, b Entry) int {
			return cmp.Or(cmp.Compare(a.Number, b.Number), strings.Compare(a.Stored.Path, b.Stored.Path))
		})
	}
	return series, nil
}

// classify returns the base names, among those not seen before, that are
// binlogs. A data directory also holds relay logs, and numbered files such as
// aria_log.00000001.
func (d *Dir) classify(series map[string][]Entry) (binlogs []string) {
	for _, base := range slices.Sorted(maps.Keys(series)) {
		if base == d.Base || d.others[base] != nil {
			continue
		}
		entries := series[base]
		switch verdict := d.identifySeries(entries); {
		case errors.Is(verdict, io.EOF): // too short to tell, for now
		case errors.Is(verdict, index.ErrNotBinlog), errors.Is(verdict, index.ErrRelayLog):
			d.others[base] = fmt.Errorf("%q cannot be served: %w", entries[0].Name, verdict)
		default:
			binlogs = append(binlogs, base)
		}
	}
	return binlogs
}

// identifySeries goes by the first file that shows what it is.
func (d *Dir) identifySeries(entries []Entry) (verdict error) {
	for _, e := range entries {
		if verdict = d.identify(e); !errors.Is(verdict, index.ErrNotBinlog) && !errors.Is(verdict, io.EOF) {
			break
		}
	}
	// A series such as dump.1.gz is none of binlogs, which servers number with six digits.
	if errors.Is(verdict, index.ErrPacked) && !likeABinlog.MatchString(entries[0].Name) {
		return index.ErrNotBinlog
	}
	return verdict
}

// identify looks at the start of a file. It returns io.EOF if there is too
// little of it, and nil if it cannot be read: indexing will say why.
func (d *Dir) identify(e Entry) error {
	const enough, least = 1 << 10, 64
	if info, err := d.fs.Stat(e.Stored.Path); errors.As(err, new(encryption.KeyError)) {
		return nil
	} else if err != nil || !info.Mode().IsRegular() {
		return io.EOF
	}
	content, err := OpenContent(d.fs, e.Stored.Path)
	if err != nil {
		return nil
	}
	defer content.Close()
	start := make([]byte, enough)
	n, err := content.ReadAt(start, 0)
	if verdict := index.Identify(start[:n]); verdict != nil || n >= least || !errors.Is(err, io.EOF) {
		return verdict
	}
	return io.EOF
}

// stat fills in sizes and times, and leaves out what is no longer there.
func (d *Dir) stat(entries []Entry) ([]Entry, error) {
	found := entries[:0]
	for _, e := range entries {
		if n := len(found); n > 0 && found[n-1].Number == e.Number {
			if found[n-1].Name != e.Name {
				return nil, fmt.Errorf("%s holds both %q and %q, which have the same number; move one away", d.Path, found[n-1].Name, e.Name)
			}
			continue
		}
		var err error
		switch e.Stored, err = Stat(d.fs, e.Stored.Path); {
		case err == nil:
			found = append(found, e)
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
	}
	return found, nil
}

// Unservable returns why the directory's only numbered files are not its archive,
// or nil if it has none.
func (d *Dir) Unservable() (reason error) {
	for _, base := range slices.Sorted(maps.Keys(d.others)) {
		if errors.Is(d.others[base], errOtherSeries) {
			return fmt.Errorf("%s holds no binlogs with the base name %q, but some with %q", d.Path, d.Base, base)
		}
		if reason == nil || errors.Is(d.others[base], index.ErrRelayLog) {
			reason = d.others[base]
		}
	}
	return reason
}

// NoBinlogs returns the error for a directory that holds nothing to read.
func (d *Dir) NoBinlogs() error {
	return fmt.Errorf("%s holds no file named like binlog.000001, plain or %s, with an event in it", d.Join(d.Only), decompress.SuffixList)
}

// Join returns the path of a name in the directory.
func (d *Dir) Join(name string) string { return filepath.Join(d.Path, name) }
