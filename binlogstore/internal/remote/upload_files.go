package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/binlogd/binlogd/binlogstore/internal/catalog"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/jobs"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/binlogstore/internal/objstore"
	"github.com/binlogd/binlogd/binlogstore/internal/seekable"
)

// SendFiles uploads the closed files that the bucket lacks, oldest first. It passes
// over damaged ones, which are then a gap or damage there too.
func (u *Uploader) SendFiles(ctx context.Context) error {
	files := u.archive.List().Files
	if !u.hasMovedOrphans(u.archive.Manifest()) {
		if err := u.SendPieces(ctx); err != nil {
			return err
		}
	}
	var damage error
	for _, f := range files[:max(len(files)-1, 0)] {
		sent, err := u.sendFile(ctx, f)
		if sent {
			// A long backlog must not keep the disk from being freed, or the bucket tidied.
			if c, _ := u.publisher.Committed(); c != nil && c.Sequence != u.cleanedUpAt {
				u.cleanedUpAt = c.Sequence
				u.attempt(ctx, jobs.Free, u.Free)
				u.attempt(ctx, jobs.CleanUp, u.publisher.Collect)
			}
		}
		switch _, damaged := errors.AsType[*logfile.Problem](err); {
		case err == nil || f.Removed():
		case damaged:
			damage = cmp.Or(damage, fmt.Errorf("%s is not uploaded: %w", f.Name, err))
			if err := u.markLost(f.Number, f.View().End); err != nil {
				return err
			}
		default:
			return err
		}
	}
	damage = cmp.Or(damage, u.SendSidecars(ctx))
	if c, _ := u.publisher.Committed(); c != u.publisher.Wanted() {
		return cmp.Or(u.Commit(ctx), damage)
	}
	return damage
}

// holds reports whether c has the whole of the file that v shows.
func (u *Uploader) holds(c *catalog.Catalog, f *logfile.File, v *logfile.View) bool {
	whole := c.Whole(f.Number)
	return whole != nil && whole.Name == f.Name && whole.Object.End == v.End && bytes.Equal(whole.Summary.Description, v.Description) &&
		c.Replacing != whole.Object.Key && !u.isLost(whole.Object.Key) && !slices.Contains(u.bucket.bound().Corrupt, catalog.FileKey(f.Name))
}

func (u *Uploader) sendFile(ctx context.Context, f *logfile.File) (sent bool, err error) {
	c := u.publisher.Wanted()
	if c == nil {
		return false, catalog.ErrUnclaimed
	}
	v, err := f.Whole(ctx)
	if err != nil || v.InBucket() || u.holds(c, f, v) {
		return false, err
	}
	return u.upload(ctx, c, f)
}

func (u *Uploader) upload(ctx context.Context, c *catalog.Catalog, f *logfile.File) (sent bool, err error) {
	if c == nil {
		return false, catalog.ErrUnclaimed
	}
	v, x, err := f.Load(ctx)
	if err != nil {
		return false, err
	}
	if problem := f.FirstDamage(v, 0); problem != nil {
		if c.Whole(f.Number) != nil {
			return false, nil // the bucket's is the good copy
		}
		return false, problem
	}
	if err := u.checkContinues(c, f, v); err != nil {
		return false, err
	}
	if err := u.markAbandoned(ctx, c, f); err != nil {
		return false, err
	}
	key := u.bucket.store.ObjectKey(catalog.FileKey(f.Name))
	replaces, err := u.prepareOverwrite(ctx, key)
	if err != nil {
		return false, err
	}
	object, err := u.pack(ctx, f, x, catalog.Piece{Key: key, End: x.End, Indexed: true}, replaces)
	if err != nil {
		return false, err
	}
	u.lost.Delete(key)
	if err := u.bucket.SetCorrupt(f.Name, false); err != nil {
		return false, err
	}
	summary := x.Summary
	summary.Previous = v.Previous // which shares its memory with other files
	return true, u.publisher.Stage(func(c *catalog.Catalog) *catalog.Catalog {
		whole := &catalog.File{Name: f.Name, Number: f.Number, Object: object, Summary: catalog.Summary{Summary: &summary}}
		if u.bucket.isOrphaned(whole) {
			return c
		}
		next := c.WithFile(whole)
		if f.Removed() && u.archive.List().Named(f.Name) == nil {
			return next.WithoutBefore(min(f.Number+1, u.archive.List().Files[0].Number))
		}
		return next
	})
}

// checkContinues refuses to put other bytes, or fewer, in the place of those that
// readers of the bucket may have been sent.
func (u *Uploader) checkContinues(c *catalog.Catalog, f *logfile.File, v *logfile.View) error {
	same, err := u.continues(c, f, v)
	if err == nil && !same {
		return fmt.Errorf("%s in %s is longer than the directory's, or differs from it, so nothing more is uploaded; "+
			"if the directory comes from a backup, take the archive over into an empty one", f.Name, u.bucket.url)
	}
	return err
}

func (u *Uploader) continues(c *catalog.Catalog, f *logfile.File, v *logfile.View) (bool, error) {
	whole, open := c.Whole(f.Number), c.InPieces(f.Number)
	same := open.KnownEnd() <= v.End && (whole == nil || whole.Object.End <= v.End && whole.Name == f.Name && bytes.Equal(whole.Summary.Description, v.Description))
	if same && open != nil {
		content, err := f.Open()
		if err != nil {
			return false, err
		}
		defer content.Close()
		err = logfile.StreamBlock(content, &index.Block{Offset: open.Last.Start, End: open.Last.End, Checksum: open.Last.Checksum}, io.Discard)
		if same = err == nil && open.Name == f.Name; err != nil && !localdir.IsMismatch(err) {
			return false, err
		}
	}
	return same, nil
}

// prepareOverwrite returns the tag of the object that has the key, if any: one left by a crash,
// or one that is to be repaired. The commit comes after the look, so that a writer which
// has been superseded never learns the tag of its successor's object and continues.
func (u *Uploader) prepareOverwrite(ctx context.Context, key string) (tag string, err error) {
	object, err := u.bucket.store.Stat(ctx, key)
	if errors.Is(err, objstore.ErrMissing) {
		return "", nil
	} else if err != nil {
		return "", u.bucket.errUpload(err)
	}
	if err := u.publisher.Stage(func(c *catalog.Catalog) *catalog.Catalog { return c.WithReplacing(key) }); err != nil {
		return "", err
	}
	return object.Tag, u.Commit(ctx)
}

// pack uploads the file from piece.Start to the end of x, and completes piece.
func (u *Uploader) pack(ctx context.Context, f *logfile.File, x *index.Index, piece catalog.Piece, replaces string) (_ catalog.Piece, err error) {
	err = u.put(ctx, &piece, replaces, piece.End-piece.Start, func(to io.Writer) (err error) {
		frames := seekable.NewWriter(to)
		if err := f.CopyVerified(ctx, frames, x, piece.Start); err != nil {
			return err
		}
		var annex []byte
		if piece.Indexed {
			annex = x.Encode(index.Stamp{Size: x.End})
		}
		piece.Size, piece.Trailer, err = frames.Finish(annex)
		return err
	})
	if _, damaged := errors.AsType[*logfile.Problem](err); err != nil && !damaged {
		err = u.bucket.errUpload(err)
	}
	return piece, err
}
