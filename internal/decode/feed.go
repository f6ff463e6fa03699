package decode

import (
	"iter"

	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Feed is an [Iterator] for a caller that has a cursor of its own, and writes spans to it. It
// belongs to one goroutine.
type Feed struct {
	iterator *Iterator
	chunk    []byte
	resume   func() (struct{}, bool)
	stop     func()
	err      error
}

// NewFeed returns a Feed that calls visit for each event, during the Write that completes it.
func NewFeed(visit func(*Event) error) *Feed {
	f := &Feed{iterator: newIterator()}
	f.resume, f.stop = iter.Pull(func(needMore func(struct{}) bool) {
		f.iterator.in.next = func() (chunk []byte, _ error) {
			if f.chunk == nil && !needMore(struct{}{}) {
				return nil, errClosed
			}
			chunk, f.chunk = f.chunk, nil
			return chunk, nil
		}
		for f.err == nil {
			var e *Event
			if e, f.err = f.iterator.Next(); f.err == nil {
				f.err = visit(e)
			}
		}
	})
	return f
}

// Begin says that the next bytes are from a position between transactions.
func (f *Feed) Begin(format binlog.Format, at binlog.Position) {
	f.iterator.at, f.iterator.format, f.iterator.scanner = at, format, binlog.NewScanner(format)
}

// Write takes bytes that have been verified. After an error the Feed is of no further use.
func (f *Feed) Write(chunk []byte) (int, error) {
	f.chunk = chunk
	f.resume()
	return len(chunk), f.err
}

// Close releases the Feed's memory.
func (f *Feed) Close() {
	f.stop()
	f.iterator.Close()
}
