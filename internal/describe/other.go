package describe

import (
	"fmt"
	"strings"

	"github.com/binlogd/binlogd/internal/codec"
	"github.com/binlogd/binlogd/internal/rows"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// decodeOther words the events that carry rows, and those of group replication.
func decodeOther(f binlog.Format, e binlog.Event) (Event, error) {
	r := codec.NewReader(f.Body(e))
	var info string
	switch t := e.Type(); {
	case t == binlog.TypeTableMap:
		database, table, err := f.ParseTableName(e)
		return Note(fmt.Sprintf("table_id: %d (%s.%s)", readTableID(f, r), database, table)), err
	case rows.KindOf(t) != 0:
		info = rowsInfo(f, r)
	case t == binlog.TypeTransactionPayload:
		info = payloadInfo(r)
	case t == binlog.TypeViewChange:
		id, _, _ := strings.Cut(string(r.Bytes(40)), "\x00")
		info = "view_id=" + id
	case t == binlog.TypeTransactionContext:
		uuidLength, thread := r.Uint8(), r.Uint32()
		r.Bytes(1 + 4 + 4 + 4) // whether a GTID was given, and the sizes of three sets
		info = fmt.Sprintf("server_uuid=%s\tthread_id=%d", r.Bytes(uint64(uuidLength)), thread)
	default:
		return unknown(e), nil
	}
	return Note(info), checked(e, r)
}

func readTableID(f binlog.Format, r *codec.Reader) uint64 {
	if f.AtLeast(5, 1, 5) {
		return r.Uint(6)
	}
	return r.Uint(4)
}

func rowsInfo(f binlog.Format, r *codec.Reader) string {
	const statementEnd, sqlForeignKeys = 0x01, 0x10
	info, flags, names := fmt.Sprintf("table_id: %d", readTableID(f, r)), r.Uint16(), ""
	if flags&statementEnd != 0 {
		names += " STMT_END_F"
	}
	if flags&sqlForeignKeys != 0 && f.Flavor() == gtid.MySQL {
		names += " USE_SQL_FOREIGN_KEY_F"
	}
	if names == "" {
		return info
	}
	return info + " flags:" + names
}

// payloadInfo reads fields of type, length and value, up to one of type 0.
func payloadInfo(r *codec.Reader) string {
	const fieldCompression, fieldUnpackedSize, zstd = 2, 3, 0
	var compression, size uint64
	for field := r.Lenenc(); field != 0; field = r.Lenenc() {
		switch value := codec.NewReader(r.Bytes(r.Lenenc())).Lenenc(); field {
		case fieldCompression:
			compression = value
		case fieldUnpackedSize:
			size = value
		}
	}
	if compression != zstd {
		return "compression='NONE'"
	}
	return fmt.Sprintf("compression='ZSTD', decompressed_size=%d bytes", size)
}
