package dump

import (
	"context"
	"io"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
)

func (s *Sender) send(ctx context.Context, span *binlogstore.Span) error {
	s.selector.reportSkips()
	s.noteSending(span)
	if err := s.sendStored(ctx, span); err != nil {
		return err
	}
	return s.flushFirst(span)
}

func (s *Sender) noteSending(span *binlogstore.Span) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.progress.Last = span.EndPosition(); s.progress.First.File == "" && span.Kind != binlogstore.SpanEvent {
		s.progress.First = span.Position
	}
}

// flushFirst flushes after the first transaction, so that a reader need not wait for a full batch.
func (s *Sender) flushFirst(span *binlogstore.Span) error {
	if s.sentFirst || span.Kind == binlogstore.SpanEvent {
		return nil
	}
	s.sentFirst = true
	return s.out.flush()
}

// destination returns where the bytes of a span go.
func (s *Sender) destination(span *binlogstore.Span) io.Writer {
	if s.afterGTID == nil || !span.Begins {
		return &s.out
	}
	return afterGTIDWriter{s, span.Position.Offset}
}

// An afterGTIDWriter calls afterGTID between the first event of a transaction, which
// is at offset, and the rest.
type afterGTIDWriter struct {
	s      *Sender
	offset int64
}

func (w afterGTIDWriter) Write(data []byte) (int, error) {
	afterGTID, size := w.s.afterGTID, 0
	if afterGTID != nil {
		w.s.afterGTID, size = nil, min(binlog.Event(data).Size(), len(data))
		if _, err := w.s.out.Write(data[:size]); err != nil {
			return 0, err
		}
		afterGTID(w.offset + int64(size))
	}
	n, err := w.s.out.Write(data[size:])
	return size + n, err
}
