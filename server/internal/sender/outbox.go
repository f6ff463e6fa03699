package sender

import (
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/binlogd/binlogd/protocol/binlog"
)

// batchSize is how much is gathered for one write.
const batchSize = 256 << 10

var buffers = sync.Pool{New: func() any { return new([batchSize]byte) }}

// A batch is the bytes for one write.
type batch struct {
	buffer *[batchSize]byte // nil while idle
	used   int
	// reached is how far the stream will have come once they are written.
	reached binlog.Position
}

// An outbox gathers a stream into batches, and writes them in order.
type outbox struct {
	batch
	to io.Writer
	// wrote is told how far the reader has come, and may be called from any goroutine.
	wrote func(binlog.Position)
	sent  atomic.Int64

	courier *courier // nil unless batches are being written in the background
	err     error    // the first from to
}

func (o *outbox) space() *[batchSize]byte {
	if o.buffer == nil {
		o.buffer, _ = buffers.Get().(*[batchSize]byte)
	}
	return o.buffer
}

func (o *outbox) put(data []byte) {
	for len(data) > 0 {
		if o.used == batchSize {
			o.dispatch()
		}
		n := copy(o.space()[o.used:], data)
		data, o.used = data[n:], o.used+n
	}
}

// reach notes how far the bytes so far take the reader. That is told only once they
// are written, or a reader that has stopped reading would seem to have it all.
func (o *outbox) reach(at binlog.Position) {
	if o.reached = at; o.used == 0 {
		o.wrote(at)
	}
}

// dispatch sends a full batch on its way. Another is begun at once.
func (o *outbox) dispatch() {
	if o.courier == nil && o.err == nil {
		o.courier = hireCourier(o.write)
	}
	if o.courier == nil {
		_ = o.flush() // kept in o.err
		return
	}
	if err := o.courier.carry(o.take()); err != nil {
		o.err = err
	}
}

// flush returns once all has been written, and gives back the memory.
func (o *outbox) flush() error {
	o.dismissCourier()
	if b := o.take(); o.err == nil {
		o.err = o.write(b)
	}
	return o.err
}

func (o *outbox) dismissCourier() {
	if o.courier != nil {
		o.err, o.courier = o.courier.dismiss(), nil
	}
}

func (o *outbox) take() batch {
	b := o.batch
	o.buffer, o.used = nil, 0
	return b
}

func (o *outbox) write(b batch) error {
	if b.buffer == nil {
		return nil
	}
	defer buffers.Put(b.buffer)
	if b.used == 0 {
		return nil
	}
	_, err := o.to.Write(b.buffer[:b.used])
	if o.sent.Add(int64(b.used)); err == nil {
		o.wrote(b.reached)
	}
	return err
}

// couriers has a slot for each core. More couriers than that would gain nothing, and
// each holds two batches.
var couriers = make(chan struct{}, runtime.GOMAXPROCS(0))

// A courier writes one reader's batches while the next is read, checked and framed,
// which takes about as long. It stays for the whole backlog: a goroutine for each batch
// would spend the gain on waking up.
type courier struct {
	queue chan batch
	done  chan struct{}
	err   error // to be read once done is closed
}

// hireCourier returns nil if every core has one.
func hireCourier(write func(batch) error) *courier {
	select {
	case couriers <- struct{}{}:
	default:
		return nil
	}
	c := &courier{queue: make(chan batch, 1), done: make(chan struct{})}
	go func() {
		defer close(c.done)
		defer func() { <-couriers }()
		for b := range c.queue {
			if c.err = write(b); c.err != nil {
				return
			}
		}
	}()
	return c
}

// carry queues a batch. Its error is that of an earlier one.
func (c *courier) carry(b batch) error {
	select {
	case c.queue <- b:
		return nil
	case <-c.done:
		return c.err
	}
}

// dismiss waits until all is written.
func (c *courier) dismiss() error {
	close(c.queue)
	<-c.done
	return c.err
}
