package dump

import (
	"encoding/binary"
	"io"

	"github.com/binlogd/binlogd/internal/mysql/wire"
	"github.com/binlogd/binlogd/protocol/binlog"
)

const packetHeaderSize = 4

// The bytes before each event. A semi-sync replica is never asked for an
// acknowledgment: nothing here waits for one.
var (
	plainPrefix    = []byte{0x00}
	semiSyncPrefix = []byte{0x00, 0xef, 0x00}
)

// A framer turns events into packets.
type framer struct {
	batcher
	prefix   []byte
	filter   eventFilter
	sequence uint8

	// The state of a payload that is written in several calls: its remaining bytes, those of
	// its current packet, whether that packet has the maximum size, and whether the payload is
	// being dropped.
	remaining, inPacket int
	full, dropping      bool
}

// An eventFilter selects the stored events that a reader must not get.
type eventFilter struct {
	// ownID is the reader's server id, or -1 if it may be sent that.
	ownID int64
	// dropType is a type to leave out, or 0; dropFlags leave out any event.
	dropType  binlog.Type
	dropFlags binlog.Flags
}

func (s *eventFilter) matches(e binlog.Event) bool {
	return int64(e.ServerID()) == s.ownID || e.Type() == s.dropType || e.Flags()&s.dropFlags != 0
}

func (s *eventFilter) drops(e binlog.Event) (bool, error) {
	if int64(e.ServerID()) == s.ownID && !e.Type().DescribesLog() {
		return false, refuse("The next transaction has server id %d, which is also this replica's, "+
			"so the replica would silently skip it. Give the replica another server_id; "+
			"for circular replication, start binlogd with --allow-same-server-id", s.ownID)
	}
	return e.Type() == s.dropType && s.dropType != 0 || e.Flags()&s.dropFlags != 0, nil
}

// Write frames stored events, as Cursor.Send delivers them.
func (f *framer) Write(data []byte) (int, error) {
	rest := data
	for len(rest) > 0 && f.err == nil {
		if f.remaining == 0 {
			rest = f.frameSmall(rest)
			if len(rest) == 0 {
				break
			}
			if err := f.beginStored(rest); err != nil {
				return 0, err
			}
		}
		n := min(len(rest), f.remaining)
		f.continuePayload(rest[:n])
		rest = rest[n:]
	}
	return len(data), f.err
}

// frameSmall is the loop that nearly every event goes through. It frames events
// until one needs special handling or does not fit, and returns the rest.
func (f *framer) frameSmall(data []byte) []byte {
	// One store writes a packet's header and prefix. The event then overwrites the extra bytes.
	var template [8]byte
	binary.LittleEndian.PutUint32(template[:], uint32(len(f.prefix)))
	lead := uint(packetHeaderSize + copy(template[packetHeaderSize:], f.prefix))
	header := binary.LittleEndian.Uint64(template[:])

	// Unsigned offsets and few variables keep the loop in registers, with few bounds checks.
	buffer, used, at := f.space(), uint(f.used), uint(0)
	for at+binlog.HeaderSize <= uint(len(data)) {
		e := binlog.Event(data[at : at+binlog.HeaderSize])
		size := uint(e.Size())
		end, next := at+size, used+lead+size
		if size < binlog.HeaderSize || end > uint(len(data)) || next > uint(len(buffer)) || f.filter.matches(e) {
			break
		}
		f.sequence++
		binary.LittleEndian.PutUint64(buffer[used:used+8], header+uint64(size)+uint64(f.sequence)<<24)
		copy(buffer[used+lead:next], data[at:end])
		at, used = end, next
	}
	f.used = int(used)
	return data[at:]
}

func (f *framer) beginStored(e binlog.Event) (err error) {
	if len(e) < binlog.HeaderSize || e.Size() < binlog.HeaderSize {
		return io.ErrUnexpectedEOF
	}
	if f.dropping, err = f.filter.drops(e); f.dropping {
		f.remaining = e.Size()
	} else if err == nil {
		f.beginPayload(len(f.prefix) + e.Size())
		f.continuePayload(f.prefix)
	}
	return err
}

// event frames an event that the sender has generated.
func (f *framer) event(e binlog.Event) {
	f.beginPayload(len(f.prefix) + len(e))
	f.continuePayload(f.prefix)
	f.continuePayload(e)
}

// finish writes the stream's last packet, unless an event was cut off midway.
func (f *framer) finish(payload []byte) error {
	if f.remaining == 0 || f.dropping {
		f.beginPayload(len(payload))
		f.continuePayload(payload)
	}
	return f.flush()
}

func (f *framer) beginPayload(size int) {
	f.remaining, f.dropping = size, false
	f.beginPacket()
}

func (f *framer) beginPacket() {
	f.inPacket = min(f.remaining, wire.MaxPiece)
	f.full = f.inPacket == wire.MaxPiece
	f.sequence++
	f.put([]byte{byte(f.inPacket), byte(f.inPacket >> 8), byte(f.inPacket >> 16), f.sequence})
}

func (f *framer) continuePayload(data []byte) {
	if f.dropping {
		f.remaining -= len(data)
		return
	}
	for len(data) > 0 {
		n := min(len(data), f.inPacket)
		f.put(data[:n])
		data, f.remaining, f.inPacket = data[n:], f.remaining-n, f.inPacket-n
		if f.inPacket == 0 && f.full {
			f.beginPacket()
		}
	}
}
