package binlog

import (
	"errors"
	"fmt"

	"github.com/binlogd/binlogd/internal/mysql/codec"
)

// RowsStatementEnd in a row event's flags marks the last one of a statement.
const RowsStatementEnd = 0x01

// A RowsLayout says what a type of row event holds. It is zero for any other type.
type RowsLayout struct {
	// Before and After are the images of each row. An insert has no Before, and a delete no After.
	Before, After bool
	// Version is 0 for the betas of MySQL 5.1, 1 for 5.1, 5.5 and MariaDB, and 2 since MySQL 5.6.
	Version uint8
	// Compressed is whether MariaDB has compressed the rows.
	Compressed bool
}

// RowsLayout returns what row events of type t hold.
func (t Type) RowsLayout() RowsLayout { return rowsLayouts[t] }

var rowsLayouts = [256]RowsLayout{
	TypeWriteRowsV0:            {After: true},
	TypeUpdateRowsV0:           {Before: true, After: true},
	TypeDeleteRowsV0:           {Before: true},
	TypeWriteRowsV1:            {Version: 1, After: true},
	TypeUpdateRowsV1:           {Version: 1, Before: true, After: true},
	TypeDeleteRowsV1:           {Version: 1, Before: true},
	TypeWriteRows:              {Version: 2, After: true},
	TypeUpdateRows:             {Version: 2, Before: true, After: true},
	TypeDeleteRows:             {Version: 2, Before: true},
	TypePartialUpdateRows:      {Version: 2, Before: true, After: true},
	TypeWriteRowsCompressedV1:  {Version: 1, Compressed: true, After: true},
	TypeUpdateRowsCompressedV1: {Version: 1, Compressed: true, Before: true, After: true},
	TypeDeleteRowsCompressedV1: {Version: 1, Compressed: true, Before: true},
	TypeWriteRowsCompressed:    {Version: 2, Compressed: true, After: true},
	TypeUpdateRowsCompressed:   {Version: 2, Compressed: true, Before: true, After: true},
	TypeDeleteRowsCompressed:   {Version: 2, Compressed: true, Before: true},
}

// A RowsEvent is a Write_rows, Update_rows or Delete_rows event of any version:
//
//	table id:6 flags:2  [size:2 extra]  columns:lenenc  bitmap [bitmap]  rows
//
// Version 2 has the extra data. An update has the second bitmap, except in version 0.
type RowsEvent struct {
	Type Type
	TableRef
	// Extra says, for instance, which partition the rows are in.
	Extra []byte
	// Before and After have a bit for each of the Columns, set if that image holds it.
	// Each is nil if the rows have no such image.
	Columns       int
	Before, After []byte
	// Data is the images, one after another and as logged, so they may be compressed.
	// Splitting them takes the Table_map.
	Data []byte
}

var errNotRows = errors.New("it is not a row event")

// Decode reads a row event. Afterward v aliases e.
func (v *RowsEvent) Decode(f Format, e Event) error {
	r, layout := codec.NewReader(f.Body(e)), e.Type().RowsLayout()
	if !layout.Before && !layout.After {
		r.Fail(errNotRows)
	}
	v.Type, v.Extra, v.Before, v.After = e.Type(), nil, nil, nil
	v.read(r, f.hasShortTableID(v.Type))
	if layout.Version == 2 {
		v.Extra = r.Bytes(uint64(r.Uint16()) - 2) // the size counts itself
	}
	columns := r.Lenenc()
	if columns > MaxColumns {
		r.Fail(fmt.Errorf("%d columns, where at most %d are possible", columns, MaxColumns))
	}
	v.Columns = int(columns)
	switch first := readBitmap(r, v.Columns); {
	case !layout.Before:
		v.After = first
	case !layout.After:
		v.Before = first
	case layout.Version == 0:
		v.Before, v.After = first, first
	default:
		v.Before, v.After = first, readBitmap(r, v.Columns)
	}
	v.Data = r.Rest()
	return bodyError(e, r)
}

// AppendBody appends the body of an event of v's Type. More rows may be appended to it.
func (v *RowsEvent) AppendBody(dst []byte) []byte {
	layout := v.Type.RowsLayout()
	dst = v.append(dst)
	if layout.Version == 2 {
		dst = append(le.AppendUint16(dst, uint16(2+len(v.Extra))), v.Extra...)
	}
	dst = codec.AppendLenenc(dst, uint64(v.Columns))
	if layout.Before {
		dst = append(dst, v.Before...)
	}
	if layout.After && (!layout.Before || layout.Version > 0) {
		dst = append(dst, v.After...)
	}
	return append(dst, v.Data...)
}

// SetStatementEnd sets RowsStatementEnd in a row event that is being built, for a
// writer that learns only afterward which event is the last. It leaves a checksum stale.
func (f Format) SetStatementEnd(e Event) { f.SetRowsFlags(e, RowsStatementEnd) }

// SetRowsFlags is [Format.SetStatementEnd] for any of the first eight flags.
func (f Format) SetRowsFlags(e Event, flags uint8) {
	flagsOffset := HeaderSize + 6
	if f.hasShortTableID(e.Type()) {
		flagsOffset = HeaderSize + 4
	}
	e[flagsOffset] |= flags
}
