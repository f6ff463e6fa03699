package repair

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A recreator makes a rewritten file again from the source's file that it was made
// from. A Rewriter continues the archive's end, whereas this goes by the head of the
// file itself. The caller checks the result against what is known of that file.
type recreator struct {
	to       io.Writer
	head     *index.Summary
	next     string
	unlogged gtid.Set
	// The file ends at size or, if that is 0, before the first transaction that after lacks.
	size  int64
	after gtid.Set

	events  binlog.Cutter
	scanner binlog.Scanner
	large   binlog.Restamper
	keep    bool
	out     []byte
	outAt   int64
}

// fetchRewritten is fetch for a file that was rewritten.
func (r *Repairer) fetchRewritten(ctx context.Context, want Wanted, fetch Fetcher, to io.Writer) error {
	m := r.archive.Manifest()
	again := &recreator{to: to, head: want.summary(), next: want.WithNumber(want.Number + 1), unlogged: m.Unlogged, outAt: binlog.FirstOffset}
	switch joined := m.OriginOf(want.Number); {
	case joined.Source.JoinedAt.File == joined.File:
		return fmt.Errorf("%w: it was joined to the archive by hand", ErrNoCopy)
	case want.lost != nil:
		again.size = logfile.ValidEnd(again.head)
	case want.Neighbor != nil:
		again.after = want.Neighbor.View().Previous
	default:
		again.size = max(want.MinSize, logfile.ValidEnd(again.head))
	}
	if err := fetch(ctx, m.OriginOf(want.Number).File, again); !errors.Is(err, logfile.ErrEnough) {
		return err
	}
	return nil
}

// Write returns ErrEnough at the end of the file.
func (r *recreator) Write(data []byte) (int, error) {
	var failure error
	for piece, err := range r.events.Cut(data) {
		if err == nil {
			err = r.add(piece)
		}
		if failure = err; err != nil {
			break
		}
	}
	if _, err := r.to.Write(r.out); err != nil {
		return 0, err
	}
	r.out = r.out[:0]
	if failure != nil && !errors.Is(failure, logfile.ErrEnough) {
		return 0, fmt.Errorf("%w: %w", ErrNoCopy, failure)
	}
	return len(data), failure
}

func (r *recreator) add(piece binlog.Piece) (err error) {
	if piece.Begins {
		if err := r.beginEvent(piece); err != nil {
			return err
		}
	}
	if r.keep {
		r.out, err = r.large.Append(r.out, piece)
		r.outAt += int64(len(piece.Data))
	}
	if err == nil && r.size > 0 && r.outAt >= r.size {
		return logfile.ErrEnough
	}
	return err
}

func (r *recreator) beginEvent(piece binlog.Piece) error {
	e := binlog.Event(piece.Data)
	if piece.Ends {
		if err := r.scanner.Format().Verify(e); err != nil {
			return err
		}
	}
	step, err := r.scanner.Scan(e)
	switch {
	case err != nil:
		return err
	case step == binlog.Outside:
		r.keep = false
		if piece.Ends {
			return r.eventOutsideTransaction(e)
		}
	case step&binlog.Begins != 0:
		g := r.scanner.GTID()
		r.keep = !r.head.Previous.Reached(g) && !r.unlogged.Contains(g)
		if r.keep && r.size == 0 && !g.IsZero() && !r.after.Reached(g) {
			return logfile.ErrEnough
		}
	}
	r.large.Begin(r.scanner.Format(), e.Size(), r.outAt)
	return nil
}

func (r *recreator) eventOutsideTransaction(e binlog.Event) error {
	format := r.scanner.Format()
	switch e.Type() {
	case binlog.TypeFormatDescription:
		if !bytes.Equal(unstamped(e), unstamped(r.head.Description)) {
			return errors.New("its file of that name is another one")
		}
		r.emit(r.head.Description)
		r.emit(binlog.NewPreviousGTIDs(format, r.head.Description, r.head.Previous))
	case binlog.TypeRotate:
		r.emit(binlog.WithBody(format, e, binlog.RotateBody(binlog.Position{File: r.next, Offset: binlog.FirstOffset})))
	case binlog.TypeStop:
		r.emit(e)
	}
	return nil
}

// unstamped is a Format_description without what a Rewriter may change in it.
func unstamped(description binlog.Event) binlog.Event {
	e := slices.Clone(description)
	e.SetEndPosition(0)
	e.SetFlags(0)
	binlog.ClearCreated(e)
	return e[:len(e)-binlog.ChecksumSize]
}

func (r *recreator) emit(e binlog.Event) {
	r.out = append(r.out, e...)
	r.outAt += int64(len(e))
	copied := binlog.Event(r.out[len(r.out)-len(e):])
	copied.SetEndPosition(uint32(r.outAt))
	r.scanner.Format().Seal(copied)
}
