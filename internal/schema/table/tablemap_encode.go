package table

import (
	"encoding/binary"
	"fmt"

	"github.com/binlogd/binlogd/internal/decode/event"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// TableMap returns the Table_map event that a server logs for the table, completed as by
// [Definition.Complete]. seen may have columns as they were logged, which tells what a definition
// may not: a character set, or a time in the format of MySQL 5.5.
func (d *Definition) TableMap(v binlog.ServerVersion, seen map[*Column]*rows.Column) (*rows.Table, error) {
	const exactBitLengths, generatedInvisibleKey = 0x01, 0x04
	columns := d.LoggedColumns(v)
	m := binlog.TableMapEvent{
		TableRef: binlog.TableRef{TableID: 1, Flags: exactBitLengths},
		Database: []byte(d.Name.Database), Table: []byte(d.Name.Name), Nullable: make([]byte, (len(columns)+7)/8),
	}
	if d.HasGeneratedInvisibleKey() && !v.MariaDB {
		m.Flags |= generatedInvisibleKey
	}
	for i, c := range columns {
		t, size := c.loggedType(v), c.loggedLength()
		if logged := seen[c]; logged != nil {
			t, size = logged.Type, logged.Length
		}
		if m.Metadata = c.appendMetadata(m.Metadata, t, size); t == rows.TypeEnum || t == rows.TypeSet {
			t = rows.TypeChar
		}
		if m.ColumnTypes = append(m.ColumnTypes, byte(t)); !c.NotNull {
			m.Nullable[i/8] |= 1 << (i % 8)
		}
	}
	f := binlog.Format{Version: v}
	logged, err := rows.ParseTable(f, f.NewEvent(binlog.Header{Type: binlog.TypeTableMap}, m.AppendBody(nil)))
	if err != nil {
		return nil, err
	}
	for i, c := range columns {
		if seen[c] != nil {
			logged.Columns[i].Charset = seen[c].Charset
		}
	}
	return d.Complete(logged, v), nil
}

// FullMetadata returns the optional metadata that binlog_row_metadata=FULL adds to a Table_map which has passed Check.
func (d *Definition) FullMetadata(logged *rows.Table, v binlog.ServerVersion) ([]byte, error) {
	const binaryCollation = 63
	full, numbers := d.Complete(logged, v), map[*Collation]uint32{nil: binaryCollation}
	for i, c := range d.LoggedColumns(v) {
		if _, found := numbers[c.Collation]; !found {
			numbers[c.Collation] = uint32(event.CollationNumber(c.Collation.Name(v), binlog.Format{Version: v}))
		}
		column := &full.Columns[i]
		if column.Collation = numbers[c.Collation]; column.Collation == 0 || c.Type.HasCharset() && c.Collation == nil {
			return nil, fmt.Errorf("the collation of its column %s is unknown", c.Name)
		} else if c.LossyMembers {
			return nil, fmt.Errorf("the members of its column %s are known only with question marks in them", c.Name)
		}
		for n, member := range column.Members {
			column.Members[n], _ = c.Collation.Charset.AppendEncoded(nil, member) // a server has stored it in that character set
		}
		if c.Type == Vector && !v.MariaDB {
			column.Length = int(c.Length)
		}
	}
	return full.AppendOptional(nil, v), nil
}

// HasGeneratedInvisibleKey reports whether the table has the primary key that sql_generate_invisible_primary_key adds.
func (d *Definition) HasGeneratedInvisibleKey() bool {
	return d.Columns[0].Name == "my_row_id" && d.Columns[0].Invisible && d.Columns[0].AutoIncrement
}

const floatSize = 4

// loggedLength returns the most bytes of a column that is logged as CHAR or VARCHAR.
func (c *Column) loggedLength() int {
	switch size := int(c.Length) * c.BytesPerCharacter(); {
	case c.Type == Vector:
		return size * floatSize
	case c.Compressed:
		return size + 1
	default:
		return max(size, c.Type.Size)
	}
}

func (c *Column) appendMetadata(dst []byte, t rows.Type, size int) []byte {
	const longBlob = 4
	switch t {
	case rows.TypeFloat:
		return append(dst, floatSize)
	case rows.TypeDouble:
		return append(dst, 2*floatSize)
	case rows.TypeTime, rows.TypeDatetime, rows.TypeTimestamp:
		return append(dst, c.Scale)
	case rows.TypeDecimal:
		return append(dst, byte(c.Length), c.Scale)
	case rows.TypeBit:
		return append(dst, byte(c.Length%8), byte(c.Length/8))
	case rows.TypeBlob, rows.TypeCompressedBlob:
		return append(dst, byte(c.Type.Size))
	case rows.TypeGeometry, rows.TypeJSON, rows.TypeVector:
		return append(dst, longBlob)
	case rows.TypeEnum, rows.TypeSet:
		return append(dst, byte(t), byte(c.memberBytes()))
	case rows.TypeChar:
		return append(dst, byte(t)^byte(size&0x300>>4), byte(size))
	case rows.TypeVarchar, rows.TypeCompressedVarchar:
		return binary.LittleEndian.AppendUint16(dst, uint16(size))
	}
	return dst
}

// memberBytes returns the size of an ENUM or SET.
func (c *Column) memberBytes() int {
	switch {
	case c.Type == Enum:
		return min(len(c.Members)/256+1, 2)
	case len(c.Members) > 32:
		return 8
	}
	return (len(c.Members) + 7) / 8
}
