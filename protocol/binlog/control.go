package binlog

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/binlogd/binlogd/internal/codec"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// newEvent builds an event with no timestamp, as senders do.
func (f Format) newEvent(t Type, serverID, endPosition uint32, flags Flags, body []byte) Event {
	e := make(Event, f.MinEventSize()+len(body))
	e[4] = byte(t)
	binary.LittleEndian.PutUint32(e[5:], serverID)
	binary.LittleEndian.PutUint32(e[9:], uint32(len(e)))
	e.SetEndPosition(endPosition)
	e.SetFlags(flags)
	copy(e[HeaderSize:], body)
	f.Seal(e)
	return e
}

// ParseRotate returns where a Rotate event says that the log goes on.
func (f Format) ParseRotate(e Event) (Position, error) {
	r := codec.NewReader(f.Body(e))
	next := Position{Offset: int64(r.Uint64() & math.MaxInt64), File: string(r.Rest())}
	if r.Err() != nil {
		return Position{}, fmt.Errorf("bad Rotate event: %w", r.Err())
	}
	return next, nil
}

// NewRotate builds the artificial Rotate with which a sender announces a file.
func (f Format) NewRotate(serverID uint32, to Position) Event {
	return f.newEvent(TypeRotate, serverID, 0, FlagArtificial, RotateBody(to))
}

// RotateBody returns the body of a Rotate event.
func RotateBody(to Position) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(to.Offset)), to.File...)
}

// NewHeartbeat builds the original kind of heartbeat for a replica of the
// given flavour. Its offset is 32 bits wide: past that MySQL truncates it, and
// MariaDB moves it into the body.
func (f Format) NewHeartbeat(serverID uint32, at Position, replica gtid.Flavor) Event {
	if replica == gtid.MariaDB && at.Offset > math.MaxUint32 {
		body := append(binary.LittleEndian.AppendUint64(nil, uint64(at.Offset)), at.File...)
		return f.newEvent(TypeHeartbeat, serverID, 0, 0, body)
	}
	return f.newEvent(TypeHeartbeat, serverID, uint32(at.Offset), 0, []byte(at.File))
}

// NewHeartbeatV2 builds the heartbeat that MySQL 8.0 replicas ask for, which
// holds any offset. Its body is fields of type, length and value, ended by 0.
func (f Format) NewHeartbeatV2(serverID uint32, at Position) Event {
	const fieldFile, fieldOffset, fieldEnd = 1, 2, 0
	offset := codec.AppendLenenc(nil, uint64(at.Offset))
	body := append(codec.AppendLenenc([]byte{fieldFile}, uint64(len(at.File))), at.File...)
	body = append(append(body, fieldOffset, byte(len(offset))), offset...)
	return f.newEvent(TypeHeartbeatV2, serverID, uint32(at.Offset), 0, append(body, fieldEnd))
}
