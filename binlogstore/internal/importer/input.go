package importer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/binlogstore/internal/remote"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// An input is a loose file, of which only the summary is kept in memory. With no
// path it is a file of the archive.
type input struct {
	path string
	file *logfile.File
	view *logfile.View
	// before is the history before the file; see historyBefore. dumped is the part of
	// it that inferDumps has added.
	before, dumped gtid.Set
	// anonymous is whether any transaction lacks a GTID.
	anonymous bool
	// rewritten is whether, in the archive, the file is a Rewriter's work.
	rewritten bool
}

func (in *input) serverID() uint32 { return in.view.Description.ServerID() }

func (im *Importer) readInput(ctx context.Context, path string) (in *input, err error) {
	err = im.withInput(ctx, path, func(loose Reader, f *logfile.File) error {
		v, x, err := f.Load(ctx)
		if err != nil {
			return err
		}
		name := f.FileName
		if original, _, numbered := localdir.SplitStoredName(filepath.Base(path)); numbered {
			name = original // of a copy such as binlog.000007.bak, too
		}
		in = &input{path: path, view: &logfile.View{Summary: new(*v.Summary), Location: v.Location, Size: v.Size, Complete: true}}
		in.file = im.archive.NewFile(name, in.view)
		for i := range x.Len() {
			in.anonymous = in.anonymous || x.Block(i).Has(index.Anonymous)
		}
		in.before, err = loose.HistoryBefore(ctx, f, v)
		return err
	})
	return in, err
}

// plain returns the input as the archive stores a file: up to its last whole
// transaction, with the in-use flag clear. Whoever takes the bytes verifies them.
func (in *input) plain(ctx context.Context, stored localdir.Content) (io.Reader, error) {
	head := make([]byte, binlog.FirstOffset+int64(len(in.view.Description)))
	if _, err := stored.ReadAt(head, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if index.ClearInUse(head, 0); !bytes.Equal(head[binlog.FirstOffset:], in.view.Description) {
		return nil, fileset.ErrSourceChanged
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
		err = fileset.ErrSourceChanged
	}
	return n, err
}

// listInputs puts its binlogs in the place of each directory, and leaves out
// companion files.
func (im *Importer) listInputs(ctx context.Context, paths []string) (files []localdir.File, err error) {
	for _, path := range paths {
		info, err := im.archive.FS.Stat(path)
		switch {
		case err != nil:
			return nil, err
		case info.IsDir():
			found, err := im.archive.Dir.BinlogsUnder(path, info, func(dir string, names []string) error {
				return im.checkNoneOnlyInBucket(ctx, dir, names)
			})
			if err != nil {
				return nil, err
			}
			files = append(files, found...)
		case !localdir.IsCompanion(path):
			files = append(files, localdir.File{Path: path, Size: info.Size()})
		}
	}
	if len(files) == 0 {
		return nil, errors.New("none of the files is a binlog; name the numbered files, or their directory")
	}
	return files, nil
}

// checkNoneOnlyInBucket refuses a managed archive that has freed some of its files.
func (im *Importer) checkNoneOnlyInBucket(ctx context.Context, dir string, names []string) error {
	var b *remote.Bucket
	other, err := fileset.New(im.archive.FS, dir, fileset.Config{StateDir: fileset.NoStateDir, Keys: im.archive.Keys})
	if err == nil {
		b, err = remote.Attach(ctx, other, remote.Config{})
	}
	if b != nil {
		defer b.Close()
	}
	if err != nil {
		return fmt.Errorf("cannot tell whether %s has files that are only in a bucket: %w", dir, err)
	} else if b == nil {
		return nil
	}
	local := map[string]bool{}
	for _, name := range names {
		local[localdir.PlainName(name)] = true
	}
	if freed := b.FirstFreed(func(name string) bool { return local[name] }); freed != "" {
		return fmt.Errorf("binlogs would be left out: %s of %s is only in %s; download the bucket's files, and name them and the local files one by one",
			freed, dir, b.Status().URL)
	}
	return nil
}

// withInput verifies a loose file, and calls use with it as an archive of its own.
func (im *Importer) withInput(ctx context.Context, path string, use func(loose Reader, f *logfile.File) error) error {
	loose, err := fileset.New(im.archive.FS, path, fileset.Config{StateDir: fileset.NoStateDir})
	if err != nil {
		return err
	}
	defer loose.Close()
	if err := loose.Refresh(ctx); err != nil {
		return err
	}
	f := loose.List().Newest()
	if f == nil {
		return fmt.Errorf("%s is gone", path)
	}
	if v := f.View(); len(v.Damage) > 0 {
		return fmt.Errorf("%s: %w", path, f.DamageProblem(v.Damage[0]))
	}
	return use(im.newReader(loose), f)
}
