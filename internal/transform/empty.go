package transform

import (
	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// AppendEmpty appends the transaction that stands for one of which a reader gets nothing:
//
//	MySQL     the Gtid event as it was, BEGIN, COMMIT
//	MariaDB   a new Gtid event, which stands for BEGIN, and COMMIT
//
// first is the original's Gtid event or, in a log without those, the header of its first event.
func AppendEmpty(dst []byte, format binlog.Format, first binlog.Event, t binlogstore.Transaction) []byte {
	header := first.Header()
	header.Flags = binlog.FlagSuppressUse | header.Flags&binlog.FlagSkipReplication
	add := func(kind binlog.Type, body []byte, end int64) {
		header.Type, header.EndPosition = kind, uint32(end)
		dst = format.FinishEvent(append(header.Append(dst), body...), len(dst))
	}
	query := func(statement string) []byte {
		return (&binlog.QueryEvent{Statement: []byte(statement)}).AppendBody(nil)
	}
	switch start := t.Position.Offset; {
	case t.GTID.Flavor == gtid.MariaDB:
		// The original flags are dropped: a replica stops at an empty transaction that is marked as DDL or XA.
		body := (&binlog.GTIDEvent{ID: t.GTID, Flags: binlog.GTIDTransactional | binlog.GTIDAllowParallel}).AppendBody(nil)
		add(binlog.TypeMariaDBGTID, body, start+int64(format.MinEventSize()+len(body)))
	case first.Type().IsGTID():
		dst = append(dst, first...)
		add(binlog.TypeQuery, query("BEGIN"), start+int64(len(first)))
	default:
		add(binlog.TypeQuery, query("BEGIN"), start)
	}
	add(binlog.TypeQuery, query("COMMIT"), t.End)
	return dst
}
