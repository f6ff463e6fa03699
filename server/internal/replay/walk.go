package replay

import (
	"context"
	"errors"
	"io"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// What a visitor of walk may answer, besides nil to go on and an error to fail.
var (
	errSplit  = errors.New("visit this run again, piece by piece")
	errEnough = errors.New("the walk is over")
)

// walk visits each span from a position on, and returns io.EOF if that takes it to the
// archive's end. A gap or damage ends it too, unless there is a function to pass it.
func walk(ctx context.Context, archive *binlogstore.Archive, from binlog.Position,
	pass func(*binlogstore.Problem) error, visit func(*binlogstore.Cursor, *binlogstore.Span) error,
) error {
	cursor, err := archive.OpenCursor(ctx, from)
	if err != nil {
		return err
	}
	defer cursor.Close()
	for err == nil || errors.Is(err, binlogstore.ErrReindexed) {
		var span *binlogstore.Span
		if span, err = cursor.Next(ctx); err == nil {
			err = errors.Join(visit(cursor, span), ctx.Err())
		} else if problem, ok := errors.AsType[*binlogstore.Problem](err); ok && pass != nil {
			err = pass(problem)
		}
		if errors.Is(err, errSplit) {
			err = errors.Join(cursor.Split(ctx), ctx.Err())
		}
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func passAll(*binlogstore.Problem) error { return nil }

// orEnd takes the archive's end for a good end of a walk.
func orEnd(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// EndOf returns the position that follows a span.
func EndOf(span *binlogstore.Span) binlog.Position {
	return binlog.Position{File: span.Position.File, Offset: span.End}
}
