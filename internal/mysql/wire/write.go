package wire

import (
	"io"
	"net"
	"sync"
)

const (
	// batchSize is how much output is collected for one system call.
	batchSize = 128 << 10

	// maxFrame is how many bytes go into one compressed frame.
	maxFrame = 128 << 10

	// minCompressed is the size below which a frame is not compressed, as in MySQL.
	minCompressed = 50
)

// writer is the state that belongs to the writing goroutine.
type writer struct {
	next    sequenceIDs
	pending *buffer // packets that wait for Flush; nil if there are none
}

// WritePacket numbers a packet and queues it. It goes out by the next Flush at the latest.
func (c *Conn) WritePacket(payload []byte) error {
	if c.out.pending == nil {
		c.out.pending = getBuffer()
	}
	pending := c.out.pending
	pending.bytes, c.out.next.fragment = AppendPacket(pending.bytes, payload, c.out.next.fragment)
	if len(pending.bytes) < batchSize {
		return nil
	}
	return c.sendPending()
}

// Flush sends the queued packets.
func (c *Conn) Flush() error {
	err := c.sendPending()
	c.syncSequence(c.out.next)
	return err
}

// Write sends bytes that the caller has framed and numbered, after any queued
// packets. They may begin and end anywhere in a packet. Without TLS and
// compression they go to the socket in one call and are not copied.
func (c *Conn) Write(framed []byte) (int, error) {
	if err := c.sendPending(); err != nil {
		return 0, err
	}
	if err := c.send(framed); err != nil {
		return 0, err
	}
	return len(framed), nil
}

func (c *Conn) sendPending() error {
	pending := c.out.pending
	if pending == nil {
		return nil
	}
	c.out.pending = nil
	defer pending.release()
	return c.send(pending.bytes)
}

func (c *Conn) send(framed []byte) error {
	if c.codec == nil {
		return c.transmit(framed)
	}
	frame := getBuffer()
	defer frame.release()
	for len(framed) > 0 {
		size := min(len(framed), maxFrame)
		frame.bytes = buildFrame(frame.bytes, framed[:size], c.codec, c.out.next.frame)
		c.out.next.frame++
		if err := c.transmit(frame.bytes); err != nil {
			return err
		}
		framed = framed[size:]
	}
	return nil
}

// buildFrame builds a frame in the memory of an earlier one. Content that does not shrink is stored.
func buildFrame(frame, content []byte, codec codec, number uint8) []byte {
	frame = append(frame[:0], 0, 0, 0, number, 0, 0, 0)
	if len(content) >= minCompressed {
		frame = codec.compress(frame, content)
	}
	if compressed := len(frame) - frameHeaderSize; compressed > 0 && compressed < len(content) {
		putUint24(frame[4:], len(content))
	} else {
		frame = append(frame[:frameHeaderSize], content...)
	}
	putUint24(frame, len(frame)-frameHeaderSize)
	return frame
}

func (c *Conn) transmit(b []byte) error {
	if c.tls == nil {
		return c.socket.send(b)
	}
	if len(b) <= tlsRecordSize {
		_, err := c.tls.Write(b)
		return err
	}
	c.socket.startBatch()
	_, err := c.tls.Write(b)
	if endErr := c.socket.endBatch(); err == nil {
		err = endErr
	}
	return err
}

// A buffer is pooled memory for output on its way to the socket.
type buffer struct {
	bytes []byte
}

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func getBuffer() *buffer { return buffers.Get().(*buffer) }

func (b *buffer) release() {
	if cap(b.bytes) <= 4*batchSize {
		b.bytes = b.bytes[:0]
		buffers.Put(b)
	}
}

// A BuffersWriter can write several slices in one system call.
type BuffersWriter interface {
	WriteBuffers(framed net.Buffers) error
}

// WriteBuffers writes the slices to w in order, and may change the list.
func WriteBuffers(w io.Writer, framed net.Buffers) error {
	if w, ok := w.(BuffersWriter); ok {
		return w.WriteBuffers(framed)
	}
	_, err := framed.WriteTo(w)
	return err
}

// WriteBuffers is Write for each of the slices.
func (c *Conn) WriteBuffers(framed net.Buffers) error {
	if c.codec != nil || c.tls != nil {
		_, err := framed.WriteTo(c)
		return err
	}
	if err := c.sendPending(); err != nil {
		return err
	}
	return c.socket.send(framed...)
}
