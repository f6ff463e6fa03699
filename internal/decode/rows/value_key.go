package rows

import (
	"encoding/binary"

	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// AppendKey appends bytes that are the same for two values only if they are equal, even in columns
// of different widths. text compares strings, of which only prefix characters count unless that is 0.
// A NULL has no bytes, and so the caller must tell it from an empty string.
func (v *Value) AppendKey(dst []byte, text *charset.Comparison, prefix int) []byte {
	switch c := v.Column; {
	case v.State != Present:
		return dst
	case c.isInteger() && c.Sign != Unsigned:
		return binary.LittleEndian.AppendUint64(dst, uint64(signExtend(littleEndian(v.Raw), len(v.Raw))))
	case c.isInteger():
		return binary.LittleEndian.AppendUint64(dst, littleEndian(v.Raw))
	case c.IsString() && v.isStoredAsIs():
		return text.AppendKey(dst, v.Bytes(), prefix)
	case c.IsString():
		if stored, err := v.appendStored(nil); err == nil {
			return text.AppendKey(dst, stored, prefix)
		}
	case (c.Type == TypeFloat || c.Type == TypeDouble) && v.float() == 0: // with either sign
		return append(dst, 0)
	case c.Type == TypeJSON:
		if plain, err := v.AppendPlain(dst); err == nil {
			return plain
		}
	}
	return append(dst, v.Bytes()...)
}

// Same reports whether two values of one column have the same state and bytes.
func (v *Value) Same(other *Value) bool {
	return v.State == other.State && string(v.Raw) == string(other.Raw)
}

// Equal is Same, but also true for one value that is stored in two ways, as JSON and compressed text can be.
func (v *Value) Equal(other *Value) bool {
	return v.Same(other) || v.State == other.State && string(v.AppendKey(nil, nil, 0)) == string(other.AppendKey(nil, nil, 0))
}

// AppendStored appends the bytes of a string in its column's character set, or those of a geometry or vector.
func (v *Value) AppendStored(dst []byte) ([]byte, error) {
	stored, err := v.appendStored(dst)
	return v.result(dst, stored, err)
}

// Held returns the bitmap of the columns that are not Absent from an image.
func Held(dst Bitmap, image []Value) Bitmap {
	dst = append(dst[:0], make([]byte, bitmapSize(len(image)))...)
	for i := range image {
		if image[i].State != Absent {
			dst[i>>3] |= 1 << (i & 7)
		}
	}
	return dst
}

// AppendRow appends a row as an event of e's type has it.
func (e *Event) AppendRow(dst []byte, row *Row) []byte {
	if dst = AppendImage(dst, row.Before.Values); e.Type != binlog.TypePartialUpdateRows {
		return AppendImage(dst, row.After.Values)
	}
	options, n := len(dst), 0
	dst = append(dst, make([]byte, 1+bitmapSize(e.Table.jsonColumns))...)
	for i := range row.After.Values {
		if v := &row.After.Values[i]; v.State == Diff {
			dst[options] = partialJSON
			dst[options+1+n>>3] |= 1 << (n & 7)
			n++
		} else if v.Column.Type == TypeJSON {
			n++
		}
	}
	if dst[options] == 0 {
		dst = dst[:options+1]
	}
	return AppendImage(dst, row.After.Values)
}

// AppendImage appends an image as a row event has it.
func AppendImage(dst []byte, image []Value) []byte {
	held := 0
	for i := range image {
		if image[i].State != Absent {
			held++
		}
	}
	nulls, n := len(dst), 0
	for range bitmapSize(held) {
		dst = append(dst, 0xff) // as servers leave the unused bits
	}
	for i := range image {
		if v := &image[i]; v.State >= Present {
			dst[nulls+n>>3] &^= 1 << (n & 7)
			dst, n = append(dst, v.Raw...), n+1
		} else if v.State == Null {
			n++
		}
	}
	return dst
}
