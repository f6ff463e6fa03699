package repair

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// repairingName is that of a file which is being fetched again, until it has been verified.
const repairingName = ".repairing"

// A Wanted is one to fetch again, with all that can tell it from another of its
// name, as a source that has been reset would have. Any of the pointers may be nil.
type Wanted struct {
	binlog.FileName
	// lost is the file as it was before it left the disk, and existing what is there now.
	lost     *fileset.LostFile
	Existing *logfile.File
	// Neighbor is the file before or after it.
	Neighbor *logfile.File
	MinSize  int64
	// ownCopy is whether it is fetched from the archive's bucket.
	ownCopy bool
}

// summary returns what is known of the file, which may be nothing.
func (want Wanted) summary() *index.Summary {
	switch {
	case want.lost != nil:
		return want.lost.Summary
	case want.Existing != nil:
		return want.Existing.View().Summary
	default:
		return &index.Summary{}
	}
}

// CanFetch reports false for a rewritten file whose head is lost, since nothing else says what it held.
func (r *Repairer) CanFetch(want Wanted) bool {
	return want.ownCopy || !r.isRewritten(want.Number) || want.summary().HasPrevious
}

// fetchAgain puts the source's copy in the place of a file, if it is that very file.
func (r *Repairer) fetchAgain(ctx context.Context, want Wanted, fetch Fetcher) error {
	description := want.summary().Description
	if description == nil && !want.ownCopy {
		if err := r.checkSourceHas(ctx, want.Neighbor, fetch); err != nil {
			return err
		}
	}
	staged := r.archive.Dir.Join(repairingName)
	fetched := &fetchedFile{description: description}
	err := vfs.StageFile(r.archive.Logs, staged, func(f vfs.File) error {
		fetched.to = io.NewOffsetWriter(f, 0)
		if _, err := fetched.Write([]byte(binlog.Magic)); err != nil {
			return err
		}
		var err error
		if r.isRewritten(want.Number) && !want.ownCopy {
			err = r.fetchRewritten(ctx, want, fetch, fetched)
		} else {
			err = fetch(ctx, want.Name, fetched)
		}
		if err != nil {
			return err
		}
		if err := r.checkFetched(ctx, want, f, fetched.Index()); err != nil {
			return err
		}
		return f.Truncate(fetched.End()) // a server that crashed may have left half a transaction
	})
	if err != nil {
		return err
	}
	if err = r.installFetched(want, staged, fetched.Index()); err != nil {
		_ = r.archive.FS.Remove(staged) // it may have been renamed
		return err
	}
	r.archive.Log.WithField("file", want.Name).WithField("from", map[bool]string{true: "bucket", false: "source"}[want.ownCopy]).Warn("fetched a damaged or missing file again")
	return nil
}

// A fetchedFile verifies what it writes.
type fetchedFile struct {
	index.Builder
	to io.Writer
	// description, if not nil, is the one to expect.
	description binlog.Event
}

func (f *fetchedFile) Write(data []byte) (int, error) {
	if damage := f.Add(data); damage != nil {
		return 0, fmt.Errorf("%w: at %d, %w", ErrNoCopy, damage.At, damage.Cause)
	}
	if f.description != nil && f.End() > 0 {
		if !bytes.Equal(f.Index().Description, f.description) {
			return 0, fmt.Errorf("%w: its file of that name is another one", ErrNoCopy)
		}
		f.description = nil
	}
	return f.to.Write(data)
}

// headOnly ends a fetch once the Format_description has been compared.
type headOnly struct{ *fetchedFile }

func (w headOnly) Write(data []byte) (int, error) {
	n, err := w.fetchedFile.Write(data)
	if err == nil && w.End() > 0 {
		return 0, logfile.ErrEnough
	}
	return n, err
}

// checkSourceHas shows, by the start of a file that the archive has, that the source's
// files are the archive's.
func (r *Repairer) checkSourceHas(ctx context.Context, f *logfile.File, fetch Fetcher) error {
	if f == nil || f.View().Description == nil || r.isRewritten(f.Number) {
		return fmt.Errorf("%w: no file next to it can show that the source's is the same", ErrNoCopy)
	}
	head := &fetchedFile{description: f.View().Description, to: io.Discard}
	_, _ = head.Write([]byte(binlog.Magic)) // cannot fail
	switch err := fetch(ctx, f.Name, headOnly{head}); {
	case errors.Is(err, logfile.ErrEnough):
		return nil
	case err == nil:
		return fmt.Errorf("%w: its %s is empty", ErrNoCopy, f.Name)
	default:
		return fmt.Errorf("comparing the source's %s: %w", f.Name, err)
	}
}

func (r *Repairer) checkFetched(ctx context.Context, want Wanted, staged io.ReaderAt, x *index.Index) error {
	differs := fmt.Errorf("%w: its file is shorter than the archive's was, or differs from it", ErrNoCopy)
	if x.End == 0 || x.End < want.MinSize || want.lost != nil && !want.lost.IsIn(&x.Summary) {
		return differs
	}
	sums, err := r.archive.ReadSums(want.Name)
	if err != nil {
		return err
	}
	if corrupt, err := logfile.CorruptBlocks(staged, sums, 0); err != nil {
		return err
	} else if len(corrupt) > 0 {
		return differs
	}
	if want.lost != nil {
		return nil
	}
	if want.Existing != nil && want.Existing.View().Usable() {
		_, known, err := want.Existing.LoadWhole(ctx)
		if err != nil {
			return err
		}
		if bad, err := logfile.FindMismatch(ctx, staged, known); err != nil {
			return err
		} else if bad != nil {
			return differs
		}
	}
	return r.checkAdjoins(ctx, want, x)
}

// checkAdjoins refuses a copy that would leave a gap between itself and its neighbor.
func (r *Repairer) checkAdjoins(ctx context.Context, want Wanted, x *index.Index) error {
	if want.Neighbor == nil {
		return nil
	}
	other, err := want.Neighbor.Whole(ctx)
	if err != nil {
		return err
	}
	f := r.archive.Describe(want.FileName, &x.Summary)
	v := f.View()
	var gap *logfile.Problem
	if want.Neighbor.Number > want.Number {
		gap, _ = r.archive.Continuity.BetweenViews(f, want.Neighbor, v, other)
	} else {
		gap, _ = r.archive.Continuity.BetweenViews(want.Neighbor, f, other, v)
	}
	if gap != nil && !gap.Accepted {
		return fmt.Errorf("%w: its file would leave a %s", ErrNoCopy, gap.Message)
	}
	return nil
}

func (r *Repairer) installFetched(want Wanted, staged string, x *index.Index) error {
	r.archive.Refreshing.Lock()
	defer r.archive.Refreshing.Unlock()
	if err := r.archive.RequireDirectory(); err != nil {
		return err
	}
	for _, f := range []*logfile.File{want.Existing, want.Neighbor} {
		if f != nil && f.Removed() {
			return logfile.Removed(f.Name)
		}
	}
	if err := r.archive.SetAside(want.Name, x.Description); err != nil {
		return err
	}
	if err := vfs.Install(r.archive.FS, staged, r.archive.Dir.Join(want.Name)); err != nil {
		return err
	}
	r.archive.Sidecars.Remove(want.Name)
	// The log comes first: sums that ran ahead of it would invalidate it.
	if !x.Format.Checksum {
		if err := vfs.Replace(r.archive.FS, r.archive.Dir.SumsPath(want.Name), bytes.NewReader(logfile.SumsSince(x, 0))); err != nil {
			return err
		}
	}
	var listed localdir.File
	if want.Existing != nil {
		listed = want.Existing.View().Disk()
	}
	return r.archive.Dir.RemoveCompressed(want.Name, listed)
}
