package decode

import (
	"context"
	"errors"
	"io"
	"iter"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// Options say which parts of an archive to read, and how.
type Options struct {
	// Until is the event boundary at which reading ends. A gap or corruption after it
	// is not reported. Zero means the end of the archive.
	Until binlog.Position
	// Skip leaves unread each span for which it is true, such as one whose index
	// entry names no table of interest. It is called once for a run of whole
	// transactions and once for a large one, so it never skips part of a transaction.
	// It is not called for a Format_description.
	Skip func(*binlogstore.Span) bool
	// OnFile, if not nil, is called before the first event that is read from each file.
	OnFile func(*binlogstore.Head)
	// HeadersOnly leaves payloads compressed and yields only the start of a large event,
	// so that memory use is constant. All bytes are still read and verified.
	HeadersOnly bool
	// MaxEvent, unless 0, is the size above which only the start of an event is yielded.
	MaxEvent int
	// EventsOnly allows starting at any event, even inside a transaction. An Event's
	// Step and Transaction are then meaningless.
	EventsOnly bool
}

// Events yields the events of an archive, as [Iterator.All] does. from is a boundary
// between transactions, or zero for the start of the archive.
func Events(ctx context.Context, archive *binlogstore.Archive, from binlog.Position, opts Options) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		it, err := Archive(ctx, archive, from, opts)
		if err != nil {
			yield(nil, err)
			return
		}
		defer it.Close()
		it.All()(yield)
	}
}

// Archive is [Events] for a caller that pulls one event at a time.
func Archive(ctx context.Context, archive *binlogstore.Archive, from binlog.Position, opts Options) (*Iterator, error) {
	from.Offset = max(from.Offset, binlog.FirstOffset)
	cursor, err := archive.OpenCursor(ctx, from)
	if err != nil {
		return nil, err
	}
	it := newIterator()
	it.eventsOnly, it.headersOnly, it.maxEvent = opts.EventsOnly, opts.HeadersOnly, opts.MaxEvent
	r := &spanReader{iterator: it, cursor: cursor, Options: opts}
	// A cursor pushes its bytes, and decompression has to pull them.
	next, stop := iter.Pull2(func(yield func([]byte, error) bool) { r.run(ctx, yield) })
	it.release = func() { stop(); cursor.Close() }
	it.in.next = func() ([]byte, error) {
		if chunk, err, more := next(); more {
			return chunk, err
		}
		return nil, r.err
	}
	return it, nil
}

// A spanReader feeds an Iterator from a cursor.
type spanReader struct {
	Options
	iterator *Iterator
	cursor   *binlogstore.Cursor
	yield    func([]byte, error) bool
	// reached is the end of what has been sent or skipped.
	reached  binlog.Position
	skipping bool
	// err is why reading has ended, which may be io.EOF.
	err error
}

var errClosed = errors.New("the iterator was closed")

func (r *spanReader) run(ctx context.Context, yield func([]byte, error) bool) {
	r.yield = yield
	for r.err == nil {
		err := r.readSpan(ctx)
		if !binlogstore.IsProblem(err) {
			r.err = err
			continue
		}
		r.iterator.scanner = binlog.NewScanner(r.iterator.format)
		if !r.isPastEnd(r.reached) && !yield(nil, err) {
			r.err = errClosed
		}
	}
}

func (r *spanReader) isPastEnd(at binlog.Position) bool {
	return r.Until.File != "" && at.File == r.Until.File && at.Offset >= r.Until.Offset
}

func (r *spanReader) readSpan(ctx context.Context) error {
	if r.isPastEnd(r.reached) {
		return io.EOF
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	span, err := r.cursor.Next(ctx)
	if err != nil {
		return err
	}
	leftLastFile := r.Until.File != "" && r.reached.File == r.Until.File && span.Position.File != r.Until.File
	if leftLastFile || r.isPastEnd(span.Position) {
		return io.EOF
	}
	r.iterator.at, r.reached = span.Position, span.Position
	if span.Kind == binlogstore.SpanHead {
		err = r.enterFile(span)
	} else if !r.skips(span) {
		err = r.cursor.Send(ctx, r)
	}
	if err == nil {
		r.reached.Offset = span.End
	}
	return err
}

func (r *spanReader) enterFile(span *binlogstore.Span) (err error) {
	r.iterator.format, r.iterator.scanner = span.Head.Format, binlog.NewScanner(span.Head.Format)
	if r.OnFile != nil {
		r.OnFile(span.Head)
	}
	if span.Position.Offset == binlog.FirstOffset {
		_, err = r.Write(span.Head.Description)
	}
	return err
}

func (r *spanReader) skips(span *binlogstore.Span) bool {
	if continued := span.Kind == binlogstore.SpanTransaction && !span.Begins; !continued {
		if r.skipping = r.Skip != nil && r.Skip(span); r.skipping {
			r.iterator.beforeSkip()
		}
	}
	return r.skipping
}

// Write passes the bytes that come before Until to the Iterator.
func (r *spanReader) Write(chunk []byte) (int, error) {
	wanted := chunk
	if r.reached.File == r.Until.File {
		wanted = chunk[:min(int64(len(chunk)), max(0, r.Until.Offset-r.reached.Offset))]
	}
	r.reached.Offset += int64(len(chunk))
	if !r.yield(wanted, nil) {
		return 0, errClosed
	}
	return len(chunk), nil
}
