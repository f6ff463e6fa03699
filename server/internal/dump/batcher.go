package dump

import (
	"io"
	"net"
	"runtime"
	"sync/atomic"

	"github.com/binlogd/binlogd/internal/mysql/wire"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A batch is the bytes for one write.
type batch struct {
	// blocks come before the buffer's bytes. The batch holds a reference to each and, if there are any, a reservation.
	blocks []*framedBlock
	buffer []byte // nil while idle
	used   int
	// position is the reader's position once they are written.
	position binlog.Position
}

// A batcher collects a stream into batches, and writes them in order.
type batcher struct {
	batch
	w io.Writer
	// onWritten is called with the reader's new position, from any goroutine.
	onWritten func(binlog.Position)
	sent      atomic.Int64

	async *asyncWriter // nil unless batches are being written in the background
	err   error        // the first write error
}

func (b *batcher) space() []byte {
	if b.buffer == nil {
		b.buffer = takeBuffer()
	}
	return b.buffer
}

func (b *batcher) put(data []byte) {
	for len(data) > 0 {
		if b.used == len(b.space()) {
			b.dispatch()
		}
		n := copy(b.space()[b.used:], data)
		data, b.used = data[n:], b.used+n
	}
}

// markPosition records the position after the bytes so far. It is reported only once they are
// written, or a reader that has stopped reading would appear to be caught up.
func (b *batcher) markPosition(at binlog.Position) {
	b.position = at
	if b.used == 0 && len(b.blocks) == 0 {
		b.onWritten(at)
	}
}

// dispatch writes a full batch, in the background if it can.
func (b *batcher) dispatch() {
	if b.async == nil && b.err == nil && len(b.buffer) == batchSize {
		b.async = startAsyncWriter(b.write)
	}
	if b.async == nil {
		_ = b.flush() // kept in b.err
		return
	}
	if err := b.async.enqueue(b.take()); err != nil {
		b.err = err
	}
}

// flush returns once all has been written, and releases the buffer.
func (b *batcher) flush() error {
	b.waitAsync()
	if next := b.take(); b.err == nil {
		b.err = b.write(next)
	} else {
		next.discard()
	}
	return b.err
}

// putShared adds a block without copying it, and reports false if there is no reservation for that.
func (b *batcher) putShared(block *framedBlock) bool {
	const blocksPerWrite = 4
	if b.used > 0 || len(b.blocks) == blocksPerWrite {
		_ = b.flush() // kept in b.err
	}
	if len(b.blocks) == 0 && !reserve() {
		return false
	}
	block.refs.Add(1)
	b.blocks = append(b.blocks, block)
	return true
}

// close gives back the memory, and writes nothing new.
func (b *batcher) close() {
	b.waitAsync()
	b.take().discard()
}

func (b batch) discard() {
	if b.buffer != nil {
		releaseBuffer(b.buffer)
	}
	for _, block := range b.blocks {
		block.release()
	}
	if len(b.blocks) > 0 {
		unreserve()
	}
}

func (b *batcher) waitAsync() {
	if b.async != nil {
		b.err, b.async = b.async.wait(), nil
	}
}

func (b *batcher) take() batch {
	next := b.batch
	b.blocks, b.buffer, b.used = nil, nil, 0
	return next
}

func (b *batcher) write(next batch) error {
	defer next.discard()
	size, err := next.writeTo(b.w)
	if size == 0 {
		return nil
	}
	b.sent.Add(int64(size))
	if err == nil {
		b.onWritten(next.position)
	}
	return err
}

func (b batch) writeTo(w io.Writer) (size int, err error) {
	var pieces net.Buffers
	for _, block := range b.blocks {
		pieces, size = append(pieces, block.packets), size+len(block.packets)
	}
	if size > 0 {
		err = wire.WriteBuffers(w, pieces)
	}
	if b.used > 0 && err == nil {
		_, err = w.Write(b.buffer[:b.used])
	}
	return size + b.used, err
}

// asyncWriterSlots has one slot per core. More background writers than that would gain nothing,
// and each holds two batches.
var asyncWriterSlots = make(chan struct{}, runtime.GOMAXPROCS(0))

// An asyncWriter writes one reader's batches while the next is read, checked and framed, which
// takes about as long. It runs for the whole backlog, because a goroutine per batch would lose
// the gain to scheduling.
type asyncWriter struct {
	queue chan batch
	done  chan struct{}
	err   error // may be read once done is closed
}

// startAsyncWriter returns nil if no slot is free.
func startAsyncWriter(write func(batch) error) *asyncWriter {
	select {
	case asyncWriterSlots <- struct{}{}:
	default:
		return nil
	}
	w := &asyncWriter{queue: make(chan batch, 1), done: make(chan struct{})}
	go func() {
		defer close(w.done)
		defer func() { <-asyncWriterSlots }()
		for next := range w.queue {
			w.err = write(next)
			if w.err != nil {
				return
			}
		}
	}()
	return w
}

// enqueue queues a batch. Its error is that of an earlier one.
func (w *asyncWriter) enqueue(next batch) error {
	select {
	case w.queue <- next:
		return nil
	case <-w.done:
		next.discard()
		return w.err
	}
}

// wait returns once everything is written.
func (w *asyncWriter) wait() error {
	close(w.queue)
	<-w.done
	for unwritten := range w.queue {
		unwritten.discard()
	}
	return w.err
}
