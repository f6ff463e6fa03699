package binlogstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/binlogstore/internal/catalog"
)

const (
	// A new piece takes in those before it once it would be mergeFactor times the
	// first of them, up to maxMerged plain bytes. So a file has few pieces, and a byte
	// is uploaded only a few times.
	mergeFactor = 8
	maxMerged   = 32 << 20
	// indexedPiece is the plain size from which a piece brings the file's index, which
	// spares a new reader of the bucket all that lies before.
	indexedPiece = 1 << 20
)

// sendPieces uploads what the bucket lacks of its newest file, and of the archive's
// newest if that follows. Files in between have to arrive whole first.
func (u *uploader) sendPieces(ctx context.Context) error {
	u.sendingPieces.Lock()
	defer u.sendingPieces.Unlock()
	c, l := u.publisher.Wanted(), u.listing.Load()
	if c == nil {
		return catalog.ErrUnclaimed
	}
	files := l.files
	if name, number := c.Newest(); name != "" {
		files = files[l.after(number):]
		if f := l.named(name); f != nil {
			files = slices.Concat([]*file{f}, files)
		}
	}
	for _, f := range files {
		v, err := f.whole(ctx)
		if err != nil {
			return err
		}
		isNewest := f == l.newest()
		switch {
		case v.stored.inBucket(), u.holds(c, f, v), !isNewest && c.End(f.number) == 0 && v.damaged():
			continue
		case !isNewest && c.InPieces(f.number) == nil:
			return nil
		}
		err = u.sendPiece(ctx, c.InPieces(f.number), f)
		if _, damaged := errors.AsType[*Problem](err); damaged && !isNewest {
			err = u.markLost(f.number, v.End)
		} else if damaged {
			err = fmt.Errorf("the rest of %s is not uploaded: %w", f.name, err)
		}
		if err != nil && !f.removed.Load() {
			return err
		}
	}
	return nil
}

func (u *uploader) sendPiece(ctx context.Context, open *catalog.Open, f *file) error {
	pieces := cmp.Or(open, &catalog.Open{}).Pieces
	sound := slices.IndexFunc(pieces, func(p catalog.Piece) bool { return p.Key == "" || u.isLost(p.Key) })
	c := u.publisher.Wanted()
	v, x, err := f.load(ctx)
	switch {
	case err != nil:
		return err
	case c == nil:
		return catalog.ErrUnclaimed
	case v.End == open.End() && sound < 0, v.End < c.End(f.number) && f.active.Load():
		return nil // a folder that is behind its bucket may yet catch up
	case sound >= 0:
		pieces = pieces[:sound]
	}
	next := catalog.Open{Name: f.name, Number: f.number, Pieces: pieces}
	if problem := f.firstDamage(v, next.End()); problem != nil {
		return problem
	}
	if err := u.checkContinues(c, f, v); err != nil || sound >= 0 && next.End() == v.End {
		return err
	}
	if err := u.markAbandoned(ctx, c, f); err != nil {
		return err
	}
	if !v.damaged() {
		next.Pieces = unmerged(pieces, x.End)
	}
	piece := catalog.Piece{Key: catalog.NewPieceKey(f.name, next.End()), Start: next.End(), End: x.End}
	piece.Indexed = piece.End-piece.Start >= indexedPiece && len(x.Damage) == 0
	if piece, err = u.pack(ctx, f, x, piece, ""); err != nil {
		u.publisher.Discard(piece.Key)
		return err
	}
	last := x.Block(x.Len() - 1)
	piece.Tag = "" // its key is never used again
	next.Pieces, next.Last = append(slices.Clip(next.Pieces), piece), catalog.Stretch{Start: last.Offset, End: last.End, Checksum: last.Checksum}
	outrun := false
	err = u.publisher.Stage(func(c *catalog.Catalog) *catalog.Catalog {
		if outrun = f.removed.Load() || c.InPieces(f.number) != open || open == nil && c.End(f.number) >= x.End; outrun {
			return c
		}
		return c.WithPieces(&next)
	})
	if err != nil || outrun {
		u.publisher.Discard(piece.Key)
		return err
	}
	return u.commit(ctx)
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
