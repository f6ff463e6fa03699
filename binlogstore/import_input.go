package binlogstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// An input is a loose file, of which only the summary is kept in memory. With no
// path it is a file of the archive.
type input struct {
	path string
	file *file
	view *view
	// before is the history before the file; see historyBefore. dumped is the part of
	// it that inferDumps has added.
	before, dumped gtid.Set
	// anonymous is whether any transaction lacks a GTID.
	anonymous bool
	// rewritten is whether, in the archive, the file is a Rewriter's work.
	rewritten bool
}

func (in *input) serverID() uint32 { return in.view.Description.ServerID() }

// companionSuffixes are those of the files that servers keep beside their binlogs,
// which a pattern such as binlog.* takes in too.
var companionSuffixes = []string{".index", ".idx", ".state"}

// listInputs puts its binlogs in the place of each folder, and leaves out
// companion files.
func (a *Archive) listInputs(paths []string) (files []storedFile, err error) {
	for _, path := range paths {
		info, err := a.fs.Stat(path)
		switch {
		case err != nil:
			return nil, err
		case info.IsDir():
			found, err := a.binlogsIn(path)
			if err != nil {
				return nil, err
			}
			files = append(files, found...)
		case !slices.Contains(companionSuffixes, filepath.Ext(path)):
			files = append(files, storedFile{path: path, size: info.Size()})
		}
	}
	if len(files) == 0 {
		return nil, errors.New("none of the files is a binlog; name the numbered files, or their folder")
	}
	return files, nil
}

func (a *Archive) binlogsIn(dir string) (files []storedFile, err error) {
	d := folder{fs: a.fs, dir: dir, others: map[string]error{}}
	series, err := d.listSeries()
	if err != nil {
		return nil, err
	}
	for _, base := range d.classify(series) {
		for _, e := range series[base] {
			stored, err := statStored(a.fs, e.stored.path)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", e.stored.path, err)
			}
			files = append(files, stored)
		}
	}
	if len(files) > 0 {
		return files, nil
	}
	if reason := d.unservable(); reason != nil {
		return nil, fmt.Errorf("%s: %w", dir, reason)
	}
	return nil, fmt.Errorf("%s holds no file named like binlog.000001, plain, .gz or .zst", dir)
}

// withInput verifies a loose file, and calls use with it as an archive of its own.
func (a *Archive) withInput(ctx context.Context, path string, use func(loose *Archive, f *file) error) error {
	loose, err := newArchive(a.fs, path, Options{StateDir: noStateDir})
	if err != nil {
		return err
	}
	loose.stop = func() {}
	defer loose.Close()
	if err := loose.refresh(ctx); err != nil {
		return err
	}
	f := loose.listing.Load().newest()
	if f == nil {
		return fmt.Errorf("%s is gone", path)
	}
	if v := f.view.Load(); len(v.Damage) > 0 {
		return fmt.Errorf("%s: %w", path, f.damageProblem(v.Damage[0]))
	}
	return use(loose, f)
}

func (a *Archive) readInput(ctx context.Context, path string) (in *input, err error) {
	err = a.withInput(ctx, path, func(_ *Archive, f *file) error {
		v, x, err := f.load(ctx)
		if err != nil {
			return err
		}
		summary := *v.Summary
		in = &input{path: path, file: &file{fileName: f.fileName, archive: a}}
		in.view = &view{Summary: &summary, stored: v.stored, size: v.size, complete: true}
		for i := range x.Len() {
			in.anonymous = in.anonymous || x.Block(i).Has(index.Anonymous)
		}
		in.before, err = f.historyBefore(ctx, v)
		return err
	})
	return in, err
}

var errInputChanged = errors.New("it has changed since it was read; run the import again")

// plain returns the input as the archive stores a file: up to its last whole
// transaction, with the in-use flag clear. Whoever takes the bytes verifies them.
func (in *input) plain(ctx context.Context, stored content) (io.Reader, error) {
	head := make([]byte, binlog.FirstOffset+int64(len(in.view.Description)))
	if _, err := stored.ReadAt(head, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if index.ClearInUse(head, 0); !bytes.Equal(head[binlog.FirstOffset:], in.view.Description) {
		return nil, errInputChanged
	}
	rest := &inputReader{ctx, io.NewSectionReader(stored, int64(len(head)), in.view.End-int64(len(head)))}
	return io.MultiReader(bytes.NewReader(head), rest), nil
}

// An inputReader can be interrupted, and fails if the file ends early.
type inputReader struct {
	ctx     context.Context
	section *io.SectionReader
}

func (r *inputReader) Read(p []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	n, err := r.section.Read(p)
	if at, _ := r.section.Seek(0, io.SeekCurrent); errors.Is(err, io.EOF) && at < r.section.Size() {
		err = errInputChanged
	}
	return n, err
}
