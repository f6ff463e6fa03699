package decode

import (
	"errors"
	"io"

	"github.com/binlogd/binlogd/protocol/binlog"
)

// chunkSize is how much is read at a time from a file or a payload.
const chunkSize = 256 << 10

// A stream cuts events out of bytes that arrive in chunks.
type stream struct {
	// next returns a chunk that is valid until it is called again.
	next   func() ([]byte, error)
	chunk  []byte
	cutter binlog.Cutter
	// inEvent is whether the last event has bytes that are still unread.
	inEvent bool
	// err is the last error of next, other than io.EOF.
	err error
}

// chunksOf reads r into buffer. Bytes that come with an error are returned before it.
func chunksOf(r io.Reader, buffer []byte) func() ([]byte, error) {
	var err error
	return func() ([]byte, error) {
		n := 0
		for n == 0 && err == nil {
			n, err = r.Read(buffer)
		}
		if n == 0 {
			return nil, err
		}
		return buffer[:n], nil
	}
}

// fill returns once the chunk is not empty.
func (s *stream) fill() (err error) {
	for len(s.chunk) == 0 && err == nil {
		s.chunk, err = s.next()
		if !errors.Is(err, io.EOF) {
			s.err = err
		}
	}
	return err
}

// magic reads the bytes that come before a file's first event, or as many as there are.
func (s *stream) magic() string {
	var magic []byte
	for len(magic) < len(binlog.Magic) && s.fill() == nil {
		magic, s.chunk = append(magic, s.chunk[0]), s.chunk[1:]
	}
	return string(magic)
}

// piece returns the next event, or as much of it as the cutter's FirstPiece asks for.
// While inEvent is set, it returns more of that event. The bytes are valid until the
// stream is next used.
func (s *stream) piece() ([]byte, error) {
	for {
		if err := s.fill(); err != nil {
			return nil, err
		}
		piece, rest, err := s.cutter.Next(s.chunk)
		s.chunk = rest
		if piece.Data != nil || err != nil {
			s.inEvent = !piece.Ends
			return piece.Data, err
		}
	}
}

// takeSmall is a quicker piece for nearly every event: one that the chunk has whole, and whose
// size needs no decision. It returns nil for any other.
func (s *stream) takeSmall() []byte {
	if s.inEvent || len(s.chunk) < binlog.HeaderSize {
		return nil
	}
	chunk, size := s.chunk, binlog.Event(s.chunk).Size()
	if size < binlog.HeaderSize+binlog.ChecksumSize || size > min(len(chunk), binlog.ScanPrefix) {
		return nil
	}
	s.chunk = chunk[size:]
	return chunk[:size:size]
}

// Read reads the rest of the last event.
func (s *stream) Read(p []byte) (int, error) {
	if !s.inEvent {
		return 0, io.EOF
	}
	if err := s.fill(); err != nil {
		return 0, err
	}
	piece, _, err := s.cutter.Next(s.chunk[:min(len(p), len(s.chunk))])
	s.chunk, s.inEvent = s.chunk[len(piece.Data):], !piece.Ends
	return copy(p, piece.Data), err
}
