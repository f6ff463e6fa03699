package binlog

import (
	"fmt"

	"github.com/binlogd/binlogd/internal/mysql/codec"
)

// MaxColumns is the most columns in a table. Servers allow 4,096, and MariaDB
// adds hidden ones.
const MaxColumns = 8192

// A TableRef is the start of both Table_map and row events: table id:6 flags:2.
type TableRef struct {
	// TableID stands for the table in the row events of one statement.
	TableID uint64
	// Flags are the event's own, such as RowsStatementEnd, and not those of its header.
	Flags uint16
	// ShortID is whether the id takes four bytes, as in the first MySQL 5.1 releases.
	ShortID bool
}

// ParseTableRef reads no more than the start of a Table_map or row event.
func (f Format) ParseTableRef(e Event) (ref TableRef, err error) {
	// Readers do this for every event, so the usual layout is read in one step.
	if len(e) >= HeaderSize+8+ChecksumSize && e.Size() >= len(e) && !f.hasShortTableID(e.Type()) {
		both := le.Uint64(e[HeaderSize:])
		return TableRef{TableID: both << 16 >> 16, Flags: uint16(both >> 48)}, nil
	}
	r := codec.NewReader(f.Body(e))
	ref.read(r, f.hasShortTableID(e.Type()))
	return ref, bodyError(e, r)
}

func (f Format) hasShortTableID(t Type) bool { return f.postHeaderSize(t) == 4+2 }

func (t *TableRef) read(r *codec.Reader, shortID bool) {
	t.TableID, t.ShortID = uint64(r.Uint32()), shortID
	if !shortID {
		t.TableID |= uint64(r.Uint16()) << 32
	}
	t.Flags = r.Uint16()
}

func (t *TableRef) append(dst []byte) []byte {
	dst = le.AppendUint32(dst, uint32(t.TableID))
	if !t.ShortID {
		dst = le.AppendUint16(dst, uint16(t.TableID>>32))
	}
	return le.AppendUint16(dst, t.Flags)
}

// A TableMapEvent names and describes the table of the row events after it:
//
//	table id:6 flags:2  length:1 database 00  length:1 table 00  columns:lenenc  one type a column
//	size:lenenc metadata  one bit a column, set if nullable  optional metadata
type TableMapEvent struct {
	TableRef
	// Database and Table have at most 255 bytes each.
	Database, Table []byte
	ColumnTypes     []byte
	// TypesOnly is whether the event ends after the types, as before MySQL 5.1.21.
	TypesOnly bool
	// Metadata gives the columns' sizes, and Optional what binlog_row_metadata asks for.
	Metadata, Nullable, Optional []byte
}

// ParseTableName reads a Table_map event only as far as its names, which alias e.
func (f Format) ParseTableName(e Event) (database, table []byte, err error) {
	var ref TableRef
	r := codec.NewReader(f.Body(e))
	ref.read(r, f.hasShortTableID(e.Type()))
	database, table = readTableName(r)
	if r.Err() != nil {
		return nil, nil, bodyError(e, r)
	}
	return database, table, nil
}

func readTableName(r *codec.Reader) (database, table []byte) {
	database = r.Bytes(uint64(r.Uint8()))
	r.Uint8()
	return database, r.Bytes(uint64(r.Uint8()))
}

// Decode reads a Table_map event. Afterward m aliases e.
func (m *TableMapEvent) Decode(f Format, e Event) error {
	*m = TableMapEvent{}
	r := codec.NewReader(f.Body(e))
	m.read(r, f.hasShortTableID(e.Type()))
	m.Database, m.Table = readTableName(r)
	r.Uint8()
	m.ColumnTypes = r.Bytes(r.Lenenc())
	columns := len(m.ColumnTypes)
	if columns == 0 || columns > MaxColumns {
		r.Fail(fmt.Errorf("%d columns, where 1 to %d are possible", columns, MaxColumns))
	}
	m.TypesOnly = r.Len() == 0
	if !m.TypesOnly {
		m.Metadata, m.Nullable, m.Optional = r.Bytes(r.Lenenc()), readBitmap(r, columns), r.Rest()
	}
	return bodyError(e, r)
}

// AppendBody appends the event's body.
func (m *TableMapEvent) AppendBody(dst []byte) []byte {
	dst = m.append(dst)
	for _, name := range [...][]byte{m.Database, m.Table} {
		dst = append(append(append(dst, byte(len(name))), name...), 0)
	}
	dst = codec.AppendLenencText(dst, m.ColumnTypes)
	if m.TypesOnly {
		return dst
	}
	return append(append(codec.AppendLenencText(dst, m.Metadata), m.Nullable...), m.Optional...)
}

func readBitmap(r *codec.Reader, bits int) []byte { return r.Bytes(uint64(bits+7) / 8) }
