package binlogstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/binlogd/binlogd/binlogstore/internal/disk"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// importedAddress stands in a file's origin where a fetched one has an address.
const importedAddress = "import"

// An ImportAction is what an import does with a file.
type ImportAction string

// The actions.
const (
	// ImportCopy keeps the name and bytes of a file that continues the archive,
	// comes just before it or fills a gap.
	ImportCopy ImportAction = "copy"
	// ImportReplace puts a good or longer copy in the place of an archive file.
	ImportReplace ImportAction = "replace"
	// ImportRewrite passes another server's file through a Rewriter.
	ImportRewrite ImportAction = "rewrite"
	// ImportSkip is for a file with nothing that the archive can take.
	ImportSkip ImportAction = "skip"
)

// An Imported says what became of one file.
type Imported struct {
	Path   string
	Action ImportAction
	// Name is the archive's file, unless the file was skipped.
	Name string
	// LeftOut are its transactions that are older than the archive or belong in a
	// gap. Only the archive's own files can bring those.
	LeftOut gtid.Set
}

// Import adds loose binlog files, plain or compressed, in any order and from any
// servers of one history. It reads them all first, and changes nothing if they
// cannot be joined. It can be interrupted at any moment, and run again.
//
// progress, if not nil, is told how many files have been read or written, out of
// twice their number. The results are in the order of the import, and on an error
// are those of the files that are done.
func (w *Writer) Import(ctx context.Context, paths []string, progress func(done int)) (results []Imported, err error) {
	done := 0
	tick := func() {
		if done++; progress != nil {
			progress(done)
		}
	}
	// A corrupt newest file is no obstacle to replacing it.
	if _, corrupt := errors.AsType[*Problem](w.Rewind()); w.err != nil && !corrupt {
		return nil, w.err
	}
	inputs := make([]*input, len(paths))
	for i, path := range paths {
		if inputs[i], err = w.archive.readInput(ctx, path); err != nil {
			return nil, err
		}
		tick()
	}
	steps, err := w.planImport(ctx, inputs)
	if err != nil {
		return nil, fmt.Errorf("nothing was imported: %w", err)
	}
	for _, step := range steps {
		name, err := w.importFile(ctx, step)
		if err != nil {
			return results, fmt.Errorf("cannot import %s: %w", step.path, err)
		}
		results = append(results, Imported{step.path, step.action, name, step.leftOut})
		tick()
	}
	return results, nil
}

// An input is a loose file, of which only the summary is kept in memory.
type input struct {
	path string
	file *file
	view *view
}

func (a *Archive) openInput(path string) (*Archive, error) {
	loose, err := newArchive(a.fs, path, Options{StateDir: noStateDir})
	if err != nil {
		return nil, err
	}
	if loose.folder.only == "" {
		return nil, fmt.Errorf("%s is a folder; name the files in it", path)
	}
	loose.stop = func() {}
	return loose, nil
}

// withInput calls use with a loose file as an archive of its own.
func (a *Archive) withInput(ctx context.Context, path string, use func(loose *Archive, f *file) error) error {
	loose, err := a.openInput(path)
	if err != nil {
		return err
	}
	defer loose.Close()
	if err := loose.refresh(ctx); err != nil {
		return err
	}
	if err := loose.checkUsable(ctx); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	f := loose.listing.Load().newest()
	if v := f.view.Load(); len(v.Damage) > 0 {
		return fmt.Errorf("%s: %w", path, f.damageProblem(v.Damage[0]))
	}
	return use(loose, f)
}

func (a *Archive) readInput(ctx context.Context, path string) (in *input, err error) {
	err = a.withInput(ctx, path, func(_ *Archive, f *file) error {
		v := f.view.Load()
		summary := *v.Summary
		in = &input{path, &file{fileName: f.fileName, archive: a}, &view{Summary: &summary, size: v.End, complete: true}}
		return nil
	})
	return in, err
}

func (w *Writer) importFile(ctx context.Context, step importStep) (name string, err error) {
	if step.action == ImportSkip {
		return "", nil
	}
	source := Source{Address: importedAddress, ServerID: step.view.Description.ServerID()}
	err = w.archive.withInput(ctx, step.path, func(loose *Archive, f *file) error {
		if v := f.view.Load(); v.End < step.view.End || !bytes.Equal(v.Description, step.view.Description) {
			return errors.New("it has changed since it was read; run the import again")
		}
		switch {
		case step.action == ImportRewrite:
			return w.rewriteInput(ctx, loose, step.input, source)
		case step.appends:
			return w.appendInput(ctx, loose, step.input, source)
		default:
			return w.placeInput(ctx, loose, f, step.input)
		}
	})
	if step.action == ImportRewrite {
		return w.End().File, err
	}
	return step.file.name, err
}

// copyEvents writes a loose file's events up to end, verified once more.
func copyEvents(ctx context.Context, to io.Writer, loose *Archive, end int64) error {
	c, err := loose.OpenCursor(ctx, binlog.Position{Offset: firstEvent})
	if err != nil {
		return err
	}
	defer c.Close()
	for err == nil && (c.head != nil || c.offset < end) {
		var span *Span
		switch span, err = c.Next(ctx); {
		case err != nil:
		case span.Kind == SpanHead:
			_, err = to.Write(span.Head.Description)
		case span.Kind == SpanRun && span.End > end:
			err = c.Split(ctx)
		default:
			err = errors.Join(c.Send(ctx, to), context.Cause(ctx))
		}
	}
	return err
}

func (w *Writer) appendInput(ctx context.Context, loose *Archive, in *input, source Source) error {
	if err := w.beginFrom(in.file.name, origin{Source: source}, false); err != nil {
		return err
	}
	if err := copyEvents(ctx, w, loose, in.view.End); err != nil {
		return err
	}
	return w.Sync()
}

func (w *Writer) rewriteInput(ctx context.Context, loose *Archive, in *input, source Source) error {
	r, err := w.rewrite(ctx, source)
	if err == nil {
		err = r.Begin(in.file.at(firstEvent), false)
	}
	if err == nil {
		err = copyEvents(ctx, r, loose, in.view.End)
	}
	if err != nil {
		return err
	}
	return w.Sync()
}

// placeInput puts a file into the folder in one step, under its own name.
func (w *Writer) placeInput(ctx context.Context, loose *Archive, f *file, in *input) error {
	a := w.archive
	events, into := io.Pipe()
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		into.CloseWithError(copyEvents(ctx, into, loose, in.view.End))
	}()
	err := disk.Replace(a.fs, a.folder.path(f.name), io.MultiReader(bytes.NewReader([]byte(binlog.Magic)), events))
	events.Close()
	<-copied
	// The log comes first: sums that ran ahead of it would condemn it.
	if v := f.view.Load(); err == nil && !v.Format.Checksum && v.End == in.view.End {
		err = disk.Replace(a.fs, a.ownPath(f.name+sumsSuffix), bytes.NewReader(sumsSince(v.index, 0)))
	}
	if err != nil {
		return err
	}
	_ = a.fs.Remove(a.indexPathOf(f.name)) // there may be none
	if c := w.current; c != nil && f.number >= c.number {
		w.recovered = false
		return w.Rewind()
	}
	return a.refresh(ctx)
}
