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
		return Note(fmt.Sprintf("table_id: %d (%s.%s)", r.Uint(f.TableIDSize(t)), database, table)), err
	case rows.KindOf(t) != 0:
		info = rowsInfo(f, t, r)
	case t == binlog.TypeTransactionPayload:
		return ParsePayload(f, e)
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

func rowsInfo(f binlog.Format, t binlog.Type, r *codec.Reader) string {
	info, flags, names := fmt.Sprintf("table_id: %d", r.Uint(f.TableIDSize(t))), rows.Flags(r.Uint16()), ""
	if flags&rows.StatementEnd != 0 {
		names += " STMT_END_F"
	}
	if flags&rows.SQLForeignKeys != 0 && f.Flavor() == gtid.MySQL {
		names += " USE_SQL_FOREIGN_KEY_F"
	}
	if names == "" {
		return info
	}
	return info + " flags:" + names
}
