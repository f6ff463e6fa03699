package transform

import (
	"bufio"
	"io"
	"slices"

	"github.com/binlogd/binlogd/internal/vfs/tempfile"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Spool holds events in order, in a temporary file if they are many. The zero Spool is empty.
type Spool struct {
	tempfile.File
	reader *bufio.Reader
	event  []byte
}

// Each calls visit for each event, with a copy that it may change, and that is valid during the call.
func (s *Spool) Each(visit func(binlog.Event) error) error {
	if s.reader == nil {
		s.reader = bufio.NewReaderSize(nil, 64<<10)
	}
	s.reader.Reset(io.NewSectionReader(&s.File, 0, s.Size()))
	for left := s.Size(); left > 0; left -= int64(len(s.event)) {
		header, err := s.reader.Peek(binlog.HeaderSize)
		if err != nil {
			return err
		}
		size := binlog.Event(header).Size()
		s.event = slices.Grow(s.event[:0], size)[:size]
		if _, err := io.ReadFull(s.reader, s.event); err != nil {
			return err
		}
		if err := visit(s.event); err != nil {
			return err
		}
	}
	return nil
}

// Reset empties the Spool, and frees what a large event has taken.
func (s *Spool) Reset() {
	if s.File.Reset(); cap(s.event) > flushSize {
		s.event = nil
	}
}
