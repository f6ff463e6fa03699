package dump

import (
	"context"
	"runtime"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
)

const (
	// minSharedBlock keeps the small, growing block at the live end out of the cache.
	minSharedBlock = 32 << 10
	// stallTime is how long a write may take before its reader gives up the frames that it has unpacked.
	stallTime = 250 * time.Millisecond
)

// sendStored sends a span unchanged, and through the shared cache where that saves work.
func (s *Sender) sendStored(ctx context.Context, span *binlogstore.Span) error {
	checksum, isBlock := span.BlockChecksum()
	if size := span.End - span.Position.Offset; !isBlock || size < minSharedBlock || size > blockBufferSize || s.afterGTID != nil {
		return s.cursor.Send(ctx, s.destination(span))
	}
	filter := s.out.filter
	key := blockKey{s.source.Archive, span.Position, span.End, checksum, len(s.out.prefix), filter.dropType, filter.dropFlags}
	block, wanted := sharedBlocks.get(&s.region, key)
	var err error
	if wanted {
		w := blockFramer{out: &s.out, key: key}
		if err = s.cursor.Send(ctx, &w); w.block == nil {
			return err
		}
		block = w.block
		sharedBlocks.add(block)
		defer runtime.Gosched() // for those behind; otherwise this reader outruns the cache within one time slice
	} else if block == nil {
		return s.cursor.Send(ctx, &s.out)
	}
	defer block.release()

	if int64(block.serverID) == filter.ownID {
		return s.cursor.Send(ctx, &s.out) // which refuses at the right event
	}
	s.out.writeBlock(block)
	return s.out.err
}

// A blockFramer makes a framedBlock of what a cursor sends. What cannot be shared goes to out instead.
type blockFramer struct {
	out   *framer
	key   blockKey
	block *framedBlock
}

func (w *blockFramer) Write(data []byte) (int, error) {
	// A cursor sends a block in pieces only if it has had to index the file again.
	if int64(len(data)) == w.key.end-w.key.start.Offset {
		if w.block = w.frame(data); w.block != nil {
			return len(data), nil
		}
	}
	return w.out.Write(data)
}

// frame returns nil if the events do not fit, are filtered, or come from several servers.
func (w *blockFramer) frame(data []byte) *framedBlock {
	const usualEvents = 512
	b := &framedBlock{key: w.key, serverID: binlog.Event(data).ServerID(), sequenceAt: make([]uint32, 0, usualEvents)}
	lead := packetHeaderSize + len(w.out.prefix)
	for at, e := range binlog.Events(data) {
		if e.ServerID() != b.serverID {
			return nil
		}
		b.sequenceAt = append(b.sequenceAt, uint32(at+lead*len(b.sequenceAt)+packetHeaderSize-1))
	}
	scratch := framer{prefix: w.out.prefix, filter: w.out.filter, sequence: w.out.sequence}
	scratch.buffer = takeBlockBuffer()
	if rest := scratch.frameSmall(data); len(rest) > 0 {
		releaseBuffer(scratch.buffer)
		return nil
	}
	b.buffer, b.packets = scratch.buffer, scratch.buffer[:scratch.used]
	return b
}

// writeBlock writes the cache's own bytes if their sequence numbers are the next ones, and a renumbered copy otherwise.
func (f *framer) writeBlock(b *framedBlock) {
	if b.packets[b.sequenceAt[0]] == f.sequence+1 && f.putShared(b) {
		f.sequence += uint8(len(b.sequenceAt))
		return
	}
	if len(f.space())-f.used < len(b.packets) {
		f.dispatch()
	}
	packets, sequence := f.space()[f.used:], f.sequence
	f.used += copy(packets, b.packets)
	for _, at := range b.sequenceAt {
		sequence++
		packets[at] = sequence
	}
	f.sequence = sequence
}

// limitMemory keeps a reader without a reservation from holding more than one block if it stalls.
func (s *Sender) limitMemory() error {
	if len(s.out.buffer) != blockBufferSize || s.out.used < blockBufferSize/8 {
		return nil
	}
	if !s.cursor.IsInFrames() {
		s.cursor.Release()
		return s.out.flush()
	}
	released := make(chan struct{})
	stalled := time.AfterFunc(stallTime, func() { s.cursor.Release(); close(released) })
	err := s.out.flush()
	if !stalled.Stop() {
		<-released
	}
	return err
}
