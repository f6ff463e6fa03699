package decode

import (
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// An Iterator reads events. It belongs to one goroutine.
type Iterator struct {
	in stream
	// at is the position of the next event in the stream.
	at binlog.Position
	// unindexed is whether the bytes come from outside an archive, so that they need
	// verifying and may be a relay log's.
	unindexed               bool
	eventsOnly, headersOnly bool
	maxEvent                int
	release, beforeSkip     func()

	scanner          binlog.Scanner
	format           binlog.Format
	transactionStart binlog.Position
	payload          payload
	event            Event
	// err is an error in the middle of an event, after which reading cannot resume.
	err error
}

func newIterator() *Iterator {
	it := &Iterator{release: func() {}, beforeSkip: func() {}}
	it.event.iterator = it
	it.in.cutter.FirstPiece = it.bufferedSize
	it.payload.events.cutter.FirstPiece = it.payload.checkHeader
	return it
}

// All yields the remaining events. A gap or corruption in an archive is yielded as a
// *binlogstore.Problem, and a loop that continues resumes after it. Any other error
// ends the sequence.
func (it *Iterator) All() iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		for {
			e, err := it.Next()
			if err != nil && it.err == nil && errors.Is(err, io.EOF) {
				return
			}
			if !yield(e, err) || err != nil && (it.err != nil || !binlogstore.IsProblem(err)) {
				return
			}
		}
	}
}

// Next returns the next event, or io.EOF at the end. Other errors are those of [Iterator.All],
// and name the file and offset.
func (it *Iterator) Next() (*Event, error) {
	if it.err != nil {
		return nil, it.err
	}
	var err error
	if it.payload.open {
		err = it.nextFromPayload()
	} else if it.event.Data = it.in.takeSmall(); it.event.Data != nil {
		it.event.Position = it.at
		err = it.describe()
	} else {
		if err := it.awaitEvent(); err != nil {
			return nil, err
		}
		err = it.nextFromStream()
	}
	if err != nil {
		it.err = it.explain(err)
		return nil, it.err
	}
	return &it.event, nil
}

// awaitEvent skips what is left of the last event, and returns once the
// first byte of the next is there.
func (it *Iterator) awaitEvent() error {
	for it.in.inEvent {
		if _, err := it.in.piece(); err != nil {
			it.err = it.explain(err)
			return it.err
		}
	}
	return it.in.fill()
}

func (it *Iterator) explain(err error) error {
	if it.in.err != nil {
		return it.in.err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return it.event.Errorf("the file ends inside this event; it is truncated, corrupt or still being written")
	}
	return it.event.Errorf("%w", err)
}

// bufferedSize returns how much of an event to read before it is yielded.
func (it *Iterator) bufferedSize(header binlog.Event) (int, error) {
	size := header.Size()
	streamed := it.headersOnly || header.Type() == binlog.TypeTransactionPayload || it.maxEvent > 0 && size > it.maxEvent
	switch {
	case size < it.format.MinEventSize():
		return 0, fmt.Errorf("an event has the impossible size %d", size)
	case streamed && size > binlog.ScanPrefix+binlog.ChecksumSize:
		return binlog.ScanPrefix, nil
	}
	return size, nil
}

func (it *Iterator) nextFromStream() (err error) {
	e := &it.event
	e.Position, e.Compressed = it.at, false
	if e.Data, err = it.in.piece(); err != nil {
		return corrupt(err)
	}
	return it.describe()
}

// describe completes an event of the stream from its Data.
func (it *Iterator) describe() error {
	e := &it.event
	e.Compressed = false
	it.at.Offset += int64(e.Data.Size())
	if err := it.scan(); err != nil {
		return err
	}
	e.End, e.Format = it.at.Offset, it.format
	if e.Begins() {
		it.transactionStart = e.Position
	}
	if e.Data.Type() == binlog.TypeTransactionPayload && !it.headersOnly {
		e.Step &^= binlog.Ends
		return it.openPayload()
	}
	return nil
}

// scan sets the Step of the current event.
func (it *Iterator) scan() (err error) {
	switch {
	case it.unindexed:
		return it.verifyAndScan()
	case it.eventsOnly:
		return nil
	}
	e := &it.event
	e.Step, err = it.scanner.Scan(e.Data)
	if e.Data.Type() == binlog.TypeFormatDescription {
		it.format = it.scanner.Format()
	}
	return err
}

// corrupt adds the remedy to an error about invalid bytes.
func corrupt(cause error) error {
	return fmt.Errorf("%w; restore this file from the source or a backup", cause)
}

// Transaction returns the transaction of the last event.
func (it *Iterator) Transaction() binlogstore.Transaction { return it.event.Transaction() }

// Close releases the Iterator's files and memory.
func (it *Iterator) Close() {
	it.release()
	it.payload.close()
}
