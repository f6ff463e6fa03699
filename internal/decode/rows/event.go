package rows

import (
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Kind is what a row event does.
type Kind uint8

// The kinds. Zero is that of any event but a row event.
const (
	Insert Kind = iota + 1
	Update
	Delete
)

// String returns insert, update or delete.
func (k Kind) String() string { return [...]string{"", "insert", "update", "delete"}[k] }

// Statement returns the kind of statement that does the same.
func (k Kind) Statement() sqlparse.Kind {
	return [...]sqlparse.Kind{Insert: sqlparse.Insert, Update: sqlparse.Update, Delete: sqlparse.Delete}[k]
}

// KindOf returns what events of type t do, or 0 if they are not row events.
func KindOf(t binlog.Type) Kind {
	switch images := t.RowsLayout(); {
	case images.Before && images.After:
		return Update
	case images.After:
		return Insert
	case images.Before:
		return Delete
	default:
		return 0
	}
}

// Flags are a row event's own, not those of its header.
type Flags uint16

// The flags. Both flavors have the first three.
const (
	// StatementEnd marks the last row event of a statement.
	StatementEnd       Flags = binlog.RowsStatementEnd
	NoForeignKeyChecks Flags = 0x02
	NoUniqueChecks     Flags = 0x04
	// SQLForeignKeys marks the row events of a MySQL that logs what foreign keys cascade to.
	SQLForeignKeys Flags = 0x10
)

// An Event is a [binlog.RowsEvent] together with its table, which is needed to split its rows.
type Event struct {
	// Type is as it was logged, so it may be a compressed one.
	Type  binlog.Type
	Kind  Kind
	Table *Table
	Flags Flags
	// Extra says, for instance, which partition the rows are in.
	Extra []byte
	// Before and After are the columns that each row's two images hold. An insert
	// has no Before, and a delete no After.
	Before, After Bitmap
	// Data is the images, one after another and uncompressed.
	Data []byte

	width   int
	shortID bool
	row     Row
}

// Version returns the [binlog.RowsLayout.Version] of the event.
func (e *Event) Version() int { return int(e.Type.RowsLayout().Version) }

// Full reports whether each image holds every column of the table.
func (e *Event) Full() bool {
	n := len(e.Table.Columns)
	return (e.Kind == Insert || e.Before.count(e.width) == n) && (e.Kind == Delete || e.After.count(e.width) == n)
}

// Empty reports whether the event has no rows, as when it only ends a statement.
func (e *Event) Empty() bool { return len(e.Data) == 0 && !e.insertsDefaults() }

// insertsDefaults reports whether the event is one row that takes no bytes, as MySQL
// logs INSERT … VALUES () with minimal images. It refuses to log several.
func (e *Event) insertsDefaults() bool {
	return e.Kind == Insert && len(e.Data) == 0 && e.Table != noTable && e.After.count(e.width) == 0
}

// PlainType returns the uncompressed type of e's version that does what Kind says.
func (e *Event) PlainType() binlog.Type {
	if e.Type == binlog.TypePartialUpdateRows && e.Kind == Update {
		return e.Type
	}
	inserts := [...]binlog.Type{binlog.TypeWriteRowsV0, binlog.TypeWriteRowsV1, binlog.TypeWriteRows}
	return inserts[e.Version()] + binlog.Type(e.Kind-Insert)
}

// AppendHead appends what comes before the rows in the body of an event of
// PlainType. To make another event, change Kind, Flags, Extra and the bitmaps in
// a copy of e, and append the Raw bytes of images to the result.
func (e *Event) AppendHead(dst []byte) []byte {
	withoutRows := binlog.RowsEvent{
		Type:     e.PlainType(),
		TableRef: binlog.TableRef{TableID: e.Table.ID, Flags: uint16(e.Flags), ShortID: e.shortID},
		Extra:    e.Extra, Columns: e.width, Before: e.Before, After: e.After,
	}
	return withoutRows.AppendBody(dst)
}
