package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/binlogstore/internal/catalog"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
)

const (
	// A new piece takes in those before it once it would be mergeFactor times the
	// first of them, up to maxMerged plain bytes. So a file has few pieces, and a byte
	// is uploaded only a few times.
	mergeFactor = 8
	maxMerged   = 32 << 20
	// indexedPiece is the plain size from which a piece brings the file's index, which
	// saves a new reader of the bucket all that lies before.
	indexedPiece = 1 << 20
)

// SendPieces uploads what the bucket lacks of its newest file, and of the archive's
// newest if that follows. Files in between have to arrive whole first.
func (u *Uploader) SendPieces(ctx context.Context) error {
	u.sendingPieces.Lock()
	defer u.sendingPieces.Unlock()
	l := u.archive.List() // first, so that it has no file after a cut of which the bucket does not know
	if err := u.moveOrphans(ctx); err != nil {
		return err
	}
	c := u.publisher.Wanted()
	if c == nil {
		return catalog.ErrUnclaimed
	}
	files := l.Files
	if name, number := c.Newest(); name != "" {
		files = files[l.After(number):]
		if f := l.Named(name); f != nil {
			files = slices.Concat([]*logfile.File{f}, files)
		}
	}
	for _, f := range files {
		v, err := f.Whole(ctx)
		if err != nil {
			return err
		}
		isNewest := f == l.Newest()
		switch {
		case v.InBucket(), u.holds(c, f, v), !isNewest && c.End(f.Number) == 0 && v.Damaged():
			continue
		case !isNewest && c.InPieces(f.Number) == nil:
			return nil
		}
		err = u.sendPiece(ctx, c.InPieces(f.Number), f)
		if _, damaged := errors.AsType[*logfile.Problem](err); damaged && !isNewest {
			err = u.markLost(f.Number, v.End)
		} else if damaged {
			err = fmt.Errorf("the rest of %s is not uploaded: %w", f.Name, err)
		}
		if err != nil && !f.Removed() {
			return err
		}
	}
	return nil
}

func (u *Uploader) sendPiece(ctx context.Context, open *catalog.Open, f *logfile.File) error {
	pieces := cmp.Or(open, &catalog.Open{}).Pieces
	valid := slices.IndexFunc(pieces, func(p catalog.Piece) bool { return p.Key == "" || u.isLost(p.Key) || u.needsEncrypting(p) })
	c := u.publisher.Wanted()
	v, x, err := f.Load(ctx)
	switch {
	case err != nil:
		return err
	case c == nil:
		return catalog.ErrUnclaimed
	case v.End == open.End() && valid < 0, v.End < c.End(f.Number) && f.IsActive():
		return nil // a directory that is behind its bucket may yet catch up
	case valid >= 0:
		pieces = pieces[:valid]
	}
	next := &catalog.Open{Pieces: pieces}
	if problem := f.FirstDamage(v, next.End()); problem != nil {
		return problem
	}
	if err := u.checkContinues(c, f, v); err != nil || valid >= 0 && next.End() == v.End {
		return err
	}
	if err := u.markAbandoned(ctx, c, f); err != nil {
		return err
	}
	if !v.Damaged() {
		next.Pieces = unmerged(pieces, x.End)
	}
	if next, err = u.packPiece(ctx, f, x, next.Pieces); err != nil {
		return err
	}
	outrun := false
	err = u.publisher.Stage(func(c *catalog.Catalog) *catalog.Catalog {
		if outrun = f.Removed() || c.InPieces(f.Number) != open || open == nil && c.End(f.Number) >= x.End; outrun {
			return c
		}
		return c.WithPieces(next)
	})
	if err != nil || outrun {
		u.publisher.Discard(next.Pieces[len(next.Pieces)-1].Key)
		return err
	}
	return u.Commit(ctx)
}

// packPiece uploads the file from the end of the earlier pieces to that of x, and returns all of its pieces.
func (u *Uploader) packPiece(ctx context.Context, f *logfile.File, x *index.Index, earlier []catalog.Piece) (_ *catalog.Open, err error) {
	next := &catalog.Open{Name: f.Name, Number: f.Number, Pieces: earlier}
	piece := catalog.Piece{Key: u.bucket.store.ObjectKey(catalog.NewPieceKey(f.Name, next.End())), Start: next.End(), End: x.End}
	piece.Indexed = piece.End-piece.Start >= indexedPiece && len(x.Damage) == 0
	if piece, err = u.pack(ctx, f, x, piece, ""); err != nil {
		u.publisher.Discard(piece.Key)
		return nil, err
	}
	last := x.Block(x.Len() - 1)
	piece.Tag = "" // its key is never used again
	next.Pieces, next.Last = append(slices.Clip(earlier), piece), catalog.Range{Start: last.Offset, End: last.End, Checksum: last.Checksum}
	return next, nil
}

// unmerged returns the pieces that stay when the file is uploaded up to end.
func unmerged(pieces []catalog.Piece, end int64) []catalog.Piece {
	for i, p := range pieces {
		if merged := end - p.Start; merged <= maxMerged && merged >= mergeFactor*(p.End-p.Start) {
			return pieces[:i]
		}
	}
	return pieces
}
