package rowchange

import (
	"encoding/binary"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// An Image is a row at one moment. It has a value for each of its [Table]'s columns, or is nil.
type Image = []rows.Value

// A Transaction is as far as it has been read. It may be kept.
type Transaction struct {
	binlogstore.Transaction
	// Thread is the id of its connection, if HasThread. MariaDB before 11.5 logs none for rows.
	Thread    uint32
	HasThread bool
	// Prepared is whether it is the first half of an XA transaction whose outcome has not been read.
	Prepared bool
	// NonTransactional is whether it ended without an Xid event, as it does for MyISAM.
	NonTransactional bool
}

// A Group identifies a logged change together with the cascades that are not logged.
type Group struct {
	Statement
	event, row int
}

// A Statement identifies the row events of one.
type Statement struct {
	transaction binlog.Position
	number      int
}

// A Change is what happened to one row. It is valid during the call that gets it.
type Change struct {
	*Transaction
	Table *Table
	// Stage is the table at that time.
	Stage *Stage
	Kind  rows.Kind
	// An insert has no Before, and a delete no After.
	Before, After Image
	Group         Group
	// Event and Logged are what the log has. They are nil for a cascade that is not logged.
	Event  *rows.Event
	Logged *rows.Row
	// Cause is the change from which such a cascade comes.
	Cause *Change

	// Incomplete, which [Cascades] sets, has the tables in which the change may have cascaded to rows that are not known.
	Incomplete []Incomplete
	// Inexact says why Before may differ from the row, if it comes from a backup.
	Inexact string

	// isCyclic is whether a cascade from its table can come back to that, and is logged if it does.
	isCyclic bool
	// mayBeStale is whether its statement may log a row as it was before a cascade reached it.
	mayBeStale bool
}

// An Incomplete says why some rows of a table are not known.
type Incomplete struct {
	Table  *Table
	Reason string
}

// ChecksForeignKeys is false for a change that ran with foreign_key_checks=0.
func (c *Change) ChecksForeignKeys() bool {
	return c.Event == nil || c.Event.Flags&rows.NoForeignKeyChecks == 0 || c.MayBeLoggedCascade()
}

// MayBeLoggedCascade is also true for the cause of a cascade within one table, which shares its event.
func (c *Change) MayBeLoggedCascade() bool {
	return c.IsLoggedCascade() || c.isCyclic && c.Kind != rows.Insert && c.Event.Flags&loggedCascade == loggedCascade
}

// IsLoggedCascade reports whether the change looks like one of those that MySQL logs since 9.6,
// before their cause and in its statement.
func (c *Change) IsLoggedCascade() bool {
	return c.Event != nil && c.Kind != rows.Insert && c.Event.Flags&(loggedCascade|rows.StatementEnd) == loggedCascade
}

const loggedCascade = rows.SQLForeignKeys | rows.NoForeignKeyChecks

// Unconverted returns a column whose logged value a later ALTER TABLE cannot have kept as it is, or nil.
// It ignores those that an update does not change, and those that have been dropped.
func (c *Change) Unconverted() *Column {
	if c.Logged == nil || c.Stage == c.Table.Last {
		return nil
	}
	before, after := c.Logged.Before.Values, c.Logged.After.Values
	for n, i := range c.Stage.Columns {
		if i >= c.Table.Width || c.Table.Columns[i].IsComputed() || c.Kind == rows.Update && before[n].Same(&after[n]) {
			continue
		}
		if c.Before != nil && c.Before[i].State == rows.Absent || c.After != nil && c.After[i].State == rows.Absent {
			return &c.Table.Columns[i]
		}
	}
	return nil
}

// Differ reports whether two images differ in some of the columns.
func Differ(a, b Image, columns []int) bool {
	for _, i := range columns {
		if !a[i].Same(&b[i]) {
			return true
		}
	}
	return false
}

// In a stored image each value begins with a varint: its state if it is Absent or Null, sameValue, or
// its length plus firstLength.
const sameValue, firstLength = uint64(rows.Present), uint64(rows.Present) + 1

// AppendImage appends an image, which may be nil, in a form that [Table.ReadImage] reads. Unless
// base is nil, the values that it has too are left out, and reading needs the same base.
func AppendImage(dst []byte, image, base Image) []byte {
	if image == nil {
		return append(dst, 0)
	}
	dst = append(dst, 1)
	for i := range image {
		switch v := &image[i]; {
		case v.State == rows.Null:
			dst = append(dst, byte(rows.Null))
		case v.State != rows.Present:
			dst = append(dst, byte(rows.Absent))
		case base != nil && v.Same(&base[i]):
			dst = append(dst, byte(sameValue))
		default:
			dst = append(binary.AppendUvarint(dst, uint64(len(v.Raw))+firstLength), v.Raw...)
		}
	}
	return dst
}

// ReadImage returns the image at the start of data, and what follows it. The image shares the memory
// of data, and that of buffer, which must have room for the table's columns.
func (t *Table) ReadImage(buffer, base Image, data []byte) (_ Image, rest []byte) {
	if data[0] == 0 {
		return nil, data[1:]
	}
	image, at := buffer[:len(t.Columns)], 1
	for i := range image {
		n, size := uint64(data[at]), 1
		if n >= 0x80 {
			n, size = binary.Uvarint(data[at:])
		}
		at += size
		v := &image[i]
		if v.Column, v.State, v.Raw = t.Columns[i].Logged, rows.State(min(n, uint64(rows.Present))), nil; n == sameValue {
			v.Raw = base[i].Raw
		} else if n >= firstLength {
			end := at + int(n-firstLength)
			v.Raw, at = data[at:end:end], end
		}
	}
	return image, data[at:]
}

// NewImage returns one in which every value is Absent.
func (t *Table) NewImage() Image {
	image := make(Image, len(t.Columns))
	for i := range image {
		image[i].Column = t.Columns[i].Logged
	}
	return image
}

// Clone returns a copy of an image that shares no memory with it.
func (t *Table) Clone(image Image) Image {
	clone, _ := t.ReadImage(make(Image, len(image)), nil, AppendImage(nil, image, nil))
	return clone
}
