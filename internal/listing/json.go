package listing

import (
	"strconv"
	"time"

	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/rows"
	"github.com/binlogd/binlogd/internal/statement"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// jsonForm prints an object for each event and row, and one after each transaction.
type jsonForm struct {
	withColumns bool
	zone        *time.Location
	gtid        []byte
	gtids       gtidSpeller
	// stamp is the header time stampSeconds, as text.
	stamp        []byte
	stampSeconds uint32
	// place is the members that an event shares with its rows.
	place   object
	session settings

	// touched are the transaction's tables in order, and touchedAt their indexes.
	touched   []tally
	touchedAt map[statement.Table]int
}

// A tally is what a transaction does to one table.
type tally struct {
	statement.Table
	rows       [rows.Delete + 1]int64
	statements int64
}

func (f *jsonForm) tallyOf(t statement.Table) *tally {
	at, known := f.touchedAt[t]
	if !known {
		at = len(f.touched)
		f.touched, f.touchedAt[t] = append(f.touched, tally{Table: t}), at
	}
	return &f.touched[at]
}

func (f *jsonForm) appendBegin(dst []byte, t *transaction) []byte {
	const fewTables = 64 // clearing a map takes time in step with the most that it ever held
	if f.touchedAt == nil || len(f.touched) > fewTables {
		f.touchedAt = map[statement.Table]int{}
	}
	clear(f.touchedAt)
	f.gtid, f.touched = f.gtids.append(f.gtid[:0], t.GTID), f.touched[:0]
	return dst
}

func (f *jsonForm) appendEnd(dst []byte, t *transaction) []byte {
	o := object(dst).raw(`{"type":"transaction"`).bytes("gtid", f.gtid).position(t.Position).time("time", t.Time)
	o = o.int("bytes", t.end-t.Position.Offset).flag("unfinished", !t.finished).raw(`,"tables":[`)
	for _, table := range f.touched {
		o = o.next().raw("{").str("database", table.Database).str("table", table.Name)
		o = o.int("inserted", table.rows[rows.Insert]).int("updated", table.rows[rows.Update]).int("deleted", table.rows[rows.Delete])
		o = o.int("statements", table.statements).raw("}")
	}
	return o.raw("]}\n")
}

func (o object) position(at binlog.Position) object {
	o = printable.AppendJSON(o.key("position"), []byte(at.File))
	o[len(o)-1] = ':'
	return append(strconv.AppendInt(o, at.Offset, 10), '"')
}

func (o object) time(name string, t time.Time) object {
	return append(t.AppendFormat(o.key(name).raw(`"`), time.RFC3339Nano), '"')
}

func (f *jsonForm) setPlace(e *entry) {
	if seconds := e.Data.Timestamp(); f.stamp == nil || seconds != f.stampSeconds {
		f.stamp, f.stampSeconds = time.Unix(int64(seconds), 0).In(f.zone).AppendFormat(f.stamp[:0], time.RFC3339), seconds
	}
	if f.place = f.place[:0]; e.Step != binlog.Outside {
		f.place = append(f.place.raw(`,"gtid":"`), f.gtid...).raw(`"`)
	}
	f.place = append(f.place.raw(`,"time":"`), f.stamp...).raw(`"`).position(e.Position)
}

func (f *jsonForm) appendEvent(dst []byte, e *entry) []byte {
	f.setPlace(e)
	o := append(object(dst).raw(`{"type":"event"`).str("event", e.typeName()), f.place...)
	o = o.int("bytes", int64(e.Data.Size())).uint("server_id", uint64(e.Data.ServerID())).flag("packed", e.Packed)
	switch {
	case e.decoded != nil:
		o = f.appendDetails(o, e)
	case e.Data.Type() == binlog.TypeTableMap:
		o = f.appendTable(o, e.table)
	default:
		o = f.appendChanges(o, e)
	}
	return o.raw("}\n")
}
