package rows

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/mysql/charset"
)

// A State says what an image holds for a column.
type State uint8

// The states.
const (
	// Absent is that of a column that the image leaves out.
	Absent State = iota
	Null
	Present
	// Diff is that of a JSON column for which the image holds edits.
	Diff
)

// A Value is one column of one image. Its methods append it in some form, and
// allocate nothing once dst has room. An Absent one appends as NULL does.
//
// They fail on bytes that no server writes, and then leave dst as it was.
type Value struct {
	Column *Column
	State  State
	// Raw is the bytes in the image, with the length that may come before them.
	Raw []byte
}

// Bytes returns Raw without its length.
func (v *Value) Bytes() []byte {
	if v.State < Present {
		return nil
	}
	return v.Raw[v.Column.prefix:]
}

// AppendPlain appends what SELECT returns, with text in UTF-8 where it can be
// and a TIMESTAMP in UTC. An integer of unknown sign is taken as signed. BIT is a
// number, as are ENUM and SET where the log lacks their members; a geometry is
// well-known text, and NULL is nothing. It is not safe on a terminal.
func (v *Value) AppendPlain(dst []byte) ([]byte, error) {
	if v.Column.Type == TypeJSON && v.State == Present {
		w := documentWriter{verbatim: true}
		return v.result(dst, w.appendDocument(dst, v.Bytes()), w.err)
	}
	plain, err := v.appendPlain(dst)
	return v.result(dst, plain, err)
}

var latin1 = charset.OfCollation(8) // latin1_swedish_ci

// AppendAlternative appends a second interpretation of a value that is not NULL, if it has
// one: as unsigned or as latin1, the servers' old default, where the log omits the sign
// or the character set, and for a FLOAT the six digits to which SELECT rounds it.
func (v *Value) AppendAlternative(dst []byte) (_ []byte, exists bool) {
	switch c, start := v.Column, len(dst); {
	case v.isAmbiguous():
		return strconv.AppendUint(dst, v.Unsigned(), 10), true
	case c.Type == TypeFloat:
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v.float(), 'e', 5, 64), 64)
		return AppendFloat(dst, rounded, 64), true
	case c.IsString() && c.Charset == nil:
		if stored, err := v.appendStored(dst); err == nil && !utf8.Valid(stored[start:]) {
			return latin1.Decode(stored, start)
		}
	}
	return dst, false
}

func (v *Value) result(before, after []byte, err error) ([]byte, error) {
	switch {
	case err == nil:
		return after, nil
	case v.Column.Name != "":
		return before, fmt.Errorf("column %s: %w", v.Column.Name, err)
	default:
		return before, err
	}
}

func (v *Value) appendPlain(dst []byte) ([]byte, error) {
	c, data := v.Column, v.Bytes()
	switch {
	case v.State < Present || c.Type == TypeNull:
		return dst, nil
	case v.State == Diff:
		return appendEdits(dst, data, "; ", appendEditText)
	case c.isInteger() && c.Sign != Unsigned:
		return strconv.AppendInt(dst, signExtend(littleEndian(data), len(data)), 10), nil
	case v.isString():
		dst, _, err := v.appendDecoded(dst)
		return dst, err
	case c.isTemporal():
		return appendTemporal(dst, data, c)
	}
	switch c.Type {
	case TypeDecimal:
		return appendDecimal(dst, data, c.Length, c.Scale)
	case TypeFloat, TypeDouble:
		return AppendFloat(dst, v.float(), 8*len(data)), nil
	case TypeYear:
		return appendDigits(dst, v.Unsigned(), 4), nil
	case TypeJSON:
		return appendDocument(dst, data)
	case TypeGeometry, TypeVector:
		dst, ok := v.appendCoordinates(dst)
		if !ok {
			dst = append(dst, data...)
		}
		return dst, nil
	default:
		return strconv.AppendUint(dst, v.Unsigned(), 10), nil
	}
}

func (v *Value) appendCoordinates(dst []byte) (_ []byte, ok bool) {
	if v.Column.Type == TypeVector {
		return appendVector(dst, v.Bytes())
	}
	return appendWKT(dst, v.Bytes())
}

// Unsigned reads an integer, YEAR, BIT, ENUM or SET.
func (v *Value) Unsigned() uint64 {
	switch {
	case v.Column.Type == TypeBit:
		return bigEndian(v.Raw)
	case v.Column.Type == TypeYear && v.Raw[0] != 0:
		return 1900 + uint64(v.Raw[0])
	default:
		return littleEndian(v.Raw)
	}
}

func (v *Value) float() float64 {
	if v.Column.Type == TypeFloat {
		return float64(math.Float32frombits(uint32(littleEndian(v.Raw))))
	}
	return math.Float64frombits(littleEndian(v.Raw))
}

// isAmbiguous reports whether v is an integer that its unknown sign would change.
func (v *Value) isAmbiguous() bool {
	return v.Column.Sign == SignUnknown && v.Column.isInteger() && v.Raw[len(v.Raw)-1]&0x80 != 0
}

// isString reports whether v is text, bytes, or members whose names are known.
func (v *Value) isString() bool {
	c := v.Column
	return c.IsString() || c.Members != nil && (!c.MembersSupplied || v.isMember())
}

func (v *Value) isMember() bool {
	if v.Column.Type == TypeEnum {
		return v.Unsigned() <= uint64(len(v.Column.Members))
	}
	return bits.Len64(v.Unsigned()) <= len(v.Column.Members)
}

// appendStored appends a string's bytes, in the column's character set.
func (v *Value) appendStored(dst []byte) ([]byte, error) {
	c, data := v.Column, v.Bytes()
	switch {
	case c.Members != nil:
		return v.appendMembers(dst)
	case c.Type == TypeCompressedBlob || c.Type == TypeCompressedVarchar:
		return appendDecompressedValue(dst, data)
	case c.Type == TypeChar && c.IsBinary() && len(data) < c.Length:
		// Servers log BINARY without the zeros at its end.
		return append(append(dst, data...), make([]byte, c.Length-len(data))...), nil
	default:
		return append(dst, data...), nil
	}
}

var errNoSuchMember = errors.New("a value is not a member of its ENUM or SET")

func (v *Value) appendMembers(dst []byte) ([]byte, error) {
	c, n := v.Column, v.Unsigned()
	switch {
	case n == 0: // the empty SET, or what an ENUM holds in place of a bad value
		return dst, nil
	case !v.isMember():
		return dst, errNoSuchMember
	case c.Type == TypeEnum:
		return append(dst, c.Members[n-1]...), nil
	}
	for start := len(dst); n != 0; n &= n - 1 {
		if len(dst) > start {
			dst = append(dst, c.TextCharset().Comma()...)
		}
		dst = append(dst, c.Members[bits.TrailingZeros64(n)]...)
	}
	return dst, nil
}

// appendDecoded appends a string in UTF-8 if it is text, or else as it is stored.
// With no character set in the log, it is text if it is UTF-8 already.
func (v *Value) appendDecoded(dst []byte) (_ []byte, isText bool, err error) {
	start := len(dst)
	if dst, err = v.appendStored(dst); err != nil {
		return dst, false, err
	}
	dst, isText = v.Column.TextCharset().Decode(dst, start)
	return dst, isText, nil
}

// rewrite replaces what follows start in dst with another form of it. Using
// dst's unused capacity for both saves a buffer.
func rewrite(dst []byte, start int, form func(dst, src []byte) []byte) []byte {
	end := len(dst)
	dst = form(dst, dst[start:end])
	return append(dst[:start], dst[end:]...)
}
