package dump

import (
	"sync"
	"sync/atomic"
)

const (
	// batchSize is how much is collected for one write.
	batchSize = 256 << 10
	// blockBufferSize fits the packets of nearly every block of the index.
	blockBufferSize = 80 << 10
	// maxReservations is how many full batches the process may hold; a reader in a backlog takes
	// up to three. A reader that gets none sends one block at a time.
	maxReservations = 24
)

var (
	batchBuffers = sync.Pool{New: func() any { return new([batchSize]byte) }}
	blockBuffers = sync.Pool{New: func() any { return new([blockBufferSize]byte) }}
	reservations atomic.Int32
)

// reserve never waits, because a stalled reader keeps its reservation for a long time.
func reserve() bool {
	if reservations.Add(1) > maxReservations {
		unreserve()
		return false
	}
	return true
}

func unreserve() { reservations.Add(-1) }

// takeBuffer returns batchSize bytes or, if there is no reservation left, blockBufferSize.
func takeBuffer() []byte {
	if reserve() {
		buffer, _ := batchBuffers.Get().(*[batchSize]byte)
		return buffer[:]
	}
	return takeBlockBuffer()
}

func takeBlockBuffer() []byte {
	buffer, _ := blockBuffers.Get().(*[blockBufferSize]byte)
	return buffer[:]
}

func releaseBuffer(buffer []byte) {
	if len(buffer) == batchSize {
		batchBuffers.Put((*[batchSize]byte)(buffer))
		unreserve()
	} else {
		blockBuffers.Put((*[blockBufferSize]byte)(buffer))
	}
}
