package binlogstore

import (
	"context"
	"errors"
	"io"

	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// Anchor returns where to read a source again to see that it still has the
// archive's history: the start of the newest file's last transaction, or of the
// file if it has none.
func (w *Writer) Anchor(ctx context.Context) (binlog.Position, error) {
	if w.current == nil {
		return binlog.Position{}, ErrEmpty
	}
	x := w.current.synced
	i := x.Len() - 1
	for i > 0 && (x.Block(i).Has(index.Continued) || x.Block(i).Times == index.Times{}) {
		i--
	}
	return w.current.lastTransactionFrom(ctx, max(x.Block(i).Offset, binlog.FirstOffset))
}

func (f *activeFile) lastTransactionFrom(ctx context.Context, offset int64) (binlog.Position, error) {
	c, err := f.archive.cursorIn(ctx, f.archive.listing.Load(), f.file, offset)
	if err != nil {
		return binlog.Position{}, err
	}
	defer c.Close()
	last := f.at(binlog.FirstOffset)
	for {
		span, err := c.Next(ctx)
		switch {
		case errors.Is(err, io.EOF):
			return last, nil
		case err == nil && span.Kind == SpanRun:
			err = c.Split(ctx)
		case err == nil && span.Begins:
			last = span.Position
		}
		if err != nil {
			return binlog.Position{}, err
		}
	}
}
