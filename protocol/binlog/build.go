package binlog

import (
	"slices"

	"github.com/binlogd/binlogd/protocol/gtid"
)

// A Header holds the header fields of an event to be built. The size follows from the body.
type Header struct {
	Timestamp   uint32
	Type        Type
	ServerID    uint32
	EndPosition uint32
	Flags       Flags
}

// Header returns the fields of e's header.
func (e Event) Header() Header {
	return Header{e.Timestamp(), e.Type(), e.ServerID(), e.EndPosition(), e.Flags()}
}

// Append starts an event at the end of dst. Append its body, and then call [Format.FinishEvent].
func (h Header) Append(dst []byte) []byte {
	dst = le.AppendUint32(append(le.AppendUint32(dst, h.Timestamp), byte(h.Type)), h.ServerID)
	dst = le.AppendUint32(le.AppendUint32(dst, HeaderSize), h.EndPosition)
	return le.AppendUint16(dst, uint16(h.Flags))
}

// FinishEvent completes the event that runs from dst[start] to the end of dst. It sets
// the size, and appends the checksum if the format has them.
func (f Format) FinishEvent(dst []byte, start int) []byte {
	dst = append(dst, make([]byte, f.MinEventSize()-HeaderSize)...)
	e := Event(dst[start:])
	e.setSize(len(e))
	f.Seal(e)
	return dst
}

// NewEvent builds a whole event.
func (f Format) NewEvent(h Header, body []byte) Event {
	e := h.Append(make([]byte, 0, f.MinEventSize()+len(body)))
	return f.FinishEvent(append(e, body...), 0)
}

// WithBody returns an event with the header of like and another body. Its end position is stale.
func WithBody(f Format, like Event, body []byte) Event { return f.NewEvent(like.Header(), body) }

// RotateBody returns the body of a Rotate event: offset:8 file.
func RotateBody(to Position) []byte {
	return append(le.AppendUint64(nil, uint64(to.Offset)), to.File...)
}

// NewPreviousGTIDs builds the event that follows a Format_description to list the
// history before the file. Its end position is stale.
func NewPreviousGTIDs(f Format, description Event, history gtid.Set) Event {
	h := description.Header()
	if f.Flavor() == gtid.MariaDB {
		h.Type, h.Flags = TypeGTIDList, 0
		return f.NewEvent(h, gtidListBody(history))
	}
	h.Type, h.Flags = TypePreviousGTIDs, FlagIgnorable
	return f.NewEvent(h, history.AppendMySQL(nil))
}

func gtidListBody(state gtid.Set) []byte {
	body := state.AppendMariaDB(nil)
	if state.IsEmpty() {
		body = append(body, 0, 0) // MariaDB pads the empty list
	}
	return body
}

// ClearCreated zeroes the creation time of the Format_description e. A time
// there means that the server has just started, and makes a replica drop its
// temporary tables. The checksum is left stale.
func ClearCreated(e Event) {
	const createdOffset = HeaderSize + 2 + serverVersionSize
	clear(e[createdOffset : createdOffset+4])
}

// WithoutEncryption returns what stands, in a decrypted MariaDB file, for its Start_encryption event and the
// Gtid_list after it. The list comes first, where readers expect it, and a nameless Binlog_checkpoint keeps all later offsets.
func WithoutEncryption(format Format, start, list Event) []byte {
	header := start.Header()
	header.Type, header.Flags, header.EndPosition = TypeBinlogCheckpoint, 0, list.EndPosition()
	filler := format.NewEvent(header, make([]byte, len(start)-format.MinEventSize()))
	list = slices.Clone(list)
	list.SetEndPosition(list.EndPosition() - uint32(len(filler)))
	format.Seal(list)
	return append(list, filler...)
}
