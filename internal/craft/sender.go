package craft

import (
	"encoding/binary"
	"math"

	"github.com/binlogd/binlogd/internal/codec"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// Rotate builds the artificial Rotate with which a sender announces a file.
func Rotate(f binlog.Format, serverID uint32, to binlog.Position) binlog.Event {
	return newEvent(f, binlog.TypeRotate, serverID, 0, binlog.FlagArtificial, RotateBody(to))
}

// Heartbeat builds the original kind of heartbeat for a replica of the
// given flavour. Its offset is 32 bits wide: past that MySQL truncates it, and
// MariaDB moves it into a body like a Rotate's.
func Heartbeat(f binlog.Format, serverID uint32, at binlog.Position, replica gtid.Flavor) binlog.Event {
	if replica == gtid.MariaDB && at.Offset > math.MaxUint32 {
		return newEvent(f, binlog.TypeHeartbeat, serverID, 0, 0, RotateBody(at))
	}
	return newEvent(f, binlog.TypeHeartbeat, serverID, uint32(at.Offset), 0, []byte(at.File))
}

// HeartbeatV2 builds the heartbeat that MySQL 8.0 replicas ask for, which
// holds any offset. Its body is fields of type, length and value, ended by 0.
func HeartbeatV2(f binlog.Format, serverID uint32, at binlog.Position) binlog.Event {
	const fieldFile, fieldOffset, fieldEnd = 1, 2, 0
	offset := codec.AppendLenenc(nil, uint64(at.Offset))
	body := codec.AppendLenencText([]byte{fieldFile}, at.File)
	body = codec.AppendLenencText(append(body, fieldOffset), offset)
	return newEvent(f, binlog.TypeHeartbeatV2, serverID, uint32(at.Offset), 0, append(body, fieldEnd))
}

// GTIDList builds the artificial Gtid_list with which a MariaDB primary
// tells a replica how far it has skipped, or that its UNTIL has been reached.
func GTIDList(f binlog.Format, serverID uint32, offset int64, state gtid.Set, untilReached bool) binlog.Event {
	const untilReachedFlag = 1 << 28
	body := gtidListBody(state)
	if untilReached {
		binary.LittleEndian.PutUint32(body, binary.LittleEndian.Uint32(body)|untilReachedFlag)
	}
	return newEvent(f, binlog.TypeGTIDList, serverID, uint32(offset), binlog.FlagArtificial, body)
}

// newEvent builds an event with no timestamp, as senders do.
func newEvent(f binlog.Format, t binlog.Type, serverID, endPosition uint32, flags binlog.Flags, body []byte) binlog.Event {
	e := WithBody(f, make(binlog.Event, binlog.HeaderSize), body)
	e[typeOffset] = byte(t)
	binary.LittleEndian.PutUint32(e[serverIDOffset:], serverID)
	e.SetEndPosition(endPosition)
	e.SetFlags(flags)
	f.Seal(e)
	return e
}
