package wire

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

var (
	// ErrStalled reports a peer that accepted nothing for the whole write timeout.
	ErrStalled = errors.New("the peer stopped reading")
	// ErrInterrupted reports a read that Interrupt ended.
	ErrInterrupted = errors.New("read interrupted")
)

const (
	// tlsRecordSize is the most that crypto/tls puts in one write to the socket.
	tlsRecordSize = 16 << 10

	// stallChecks is how often within the write timeout a blocked write looks for progress.
	stallChecks = 8
)

// A socket lies beneath TLS. Timeouts live here because a TLS connection does not
// survive a write that timed out, even one that was making progress.
type socket struct {
	net.Conn

	readTimeout  time.Duration
	writeTimeout atomic.Int64 // a time.Duration
	interrupted  atomic.Bool

	// TLS also writes from the reading goroutine, to answer a key update or send an alert.
	mu    sync.Mutex
	batch *buffer // collects TLS records between startBatch and endBatch
}

func (s *socket) Read(p []byte) (int, error) {
	// If this fails the socket is closed, which the read reports better.
	_ = s.SetReadDeadline(deadline(s.readTimeout))
	// Check only now, or the line above could undo an interruption.
	if s.interrupted.Load() {
		return 0, ErrInterrupted
	}
	n, err := s.Conn.Read(p)
	if err != nil && s.interrupted.Load() {
		err = ErrInterrupted
	}
	return n, err
}

func (s *socket) interrupt() {
	s.interrupted.Store(true)
	_ = s.SetReadDeadline(time.Unix(1, 0)) // a closed socket has no read to end
}

// Write takes one TLS record.
func (s *socket) Write(record []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.batch == nil {
		return len(record), s.send(record)
	}
	s.batch.bytes = append(s.batch.bytes, record...)
	if len(s.batch.bytes) < batchSize {
		return len(record), nil
	}
	return len(record), s.sendBatch()
}

func (s *socket) startBatch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batch = getBuffer()
}

func (s *socket) endBatch() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.sendBatch()
	s.batch.release()
	s.batch = nil
	return err
}

func (s *socket) sendBatch() error {
	err := s.send(s.batch.bytes)
	s.batch.bytes = s.batch.bytes[:0]
	return err
}

// send writes all the slices, for as long as the peer keeps accepting some of their bytes.
func (s *socket) send(slices ...[]byte) error {
	timeout := time.Duration(s.writeTimeout.Load())
	for stalls := 0; len(slices) > 1 || len(slices[0]) > 0; {
		_ = s.SetWriteDeadline(deadline(timeout / stallChecks)) // as in Read
		n, err := s.writeSome(&slices)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		if n > 0 {
			stalls = 0
			continue
		}
		stalls++
		if stalls == stallChecks {
			return fmt.Errorf("%w for %s", ErrStalled, timeout)
		}
	}
	return nil
}

// writeSome removes what it has written from the slices. After an error at least one is left.
func (s *socket) writeSome(slices *[][]byte) (int64, error) {
	if first := &(*slices)[0]; len(*slices) == 1 { // without net.Buffers, which would allocate
		n, err := s.Conn.Write(*first)
		*first = (*first)[n:]
		return int64(n), err
	}
	rest := append(net.Buffers(nil), *slices...)
	n, err := rest.WriteTo(s.Conn)
	*slices = (*slices)[:max(1, copy(*slices, rest))]
	return n, err
}

func deadline(timeout time.Duration) time.Time {
	if timeout == 0 {
		return time.Time{}
	}
	return time.Now().Add(timeout)
}
