package rows

import (
	"bytes"
	"errors"
	"math"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/codec"
)

// ErrUnfit matches the error for a value that a column cannot hold exactly.
var ErrUnfit = errors.New("the column cannot hold it")

// A Parser makes values from text and from the values of other columns. They stay valid until Reset.
type Parser struct {
	// buffer has the Raw bytes of the values so far.
	buffer, scratch []byte
}

// Reset lets the Parser reuse the memory of its values.
func (p *Parser) Reset() { p.buffer = p.buffer[:0] }

// Parse is the inverse of [Value.AppendPlain], except that a geometry or vector is given as its stored bytes.
func (p *Parser) Parse(c *Column, text []byte) (Value, error) {
	var ok bool
	switch {
	case c.IsString():
		p.scratch, ok = c.Charset.AppendEncoded(p.scratch[:0], text)
	case c.Type == TypeJSON:
		p.scratch, ok = appendBinaryJSON(p.scratch[:0], text)
	case c.Type == TypeGeometry || c.Type == TypeVector:
		return p.FromBytes(c, text)
	default:
		start := len(p.buffer)
		p.buffer, ok = c.appendFixed(p.buffer, string(text))
		return p.finish(c, start, ok)
	}
	if !ok {
		return Value{Column: c}, ErrUnfit
	}
	return p.FromBytes(c, p.scratch)
}

func (p *Parser) finish(c *Column, start int, ok bool) (Value, error) {
	if !ok {
		p.buffer = p.buffer[:start]
		return Value{Column: c}, ErrUnfit
	}
	return Value{Column: c, State: Present, Raw: slices.Clip(p.buffer[start:])}, nil
}

// FromBytes returns the value that has these bytes: those of a string in its column's character
// set, or those of a geometry, a vector or a BIT.
func (p *Parser) FromBytes(c *Column, data []byte) (Value, error) {
	start := len(p.buffer)
	if c.Type == TypeBit {
		ok := len(data) <= 8
		if ok {
			p.buffer, ok = c.appendUnsigned(p.buffer, bigEndian(data))
		}
		return p.finish(c, start, ok)
	}
	if c.Type == TypeChar {
		data = c.trimPadding(data)
	}
	size, most := uint64(len(data)), uint64(1)<<(8*c.prefix)-1
	if c.Length > 0 && c.IsString() {
		most = uint64(c.Length)
	}
	// A first byte of zero says that the rest is not compressed.
	marked := size > 0 && (c.Type == TypeCompressedBlob || c.Type == TypeCompressedVarchar)
	if marked {
		size++
	}
	if p.buffer = codec.AppendUint(p.buffer, size, c.prefix); marked {
		p.buffer = append(p.buffer, 0)
	}
	p.buffer = append(p.buffer, data...)
	return p.finish(c, start, c.prefix > 0 && size <= most)
}

// FromInteger returns the value that has the low bytes of n.
func (p *Parser) FromInteger(c *Column, n uint64) Value {
	start := len(p.buffer)
	p.buffer = codec.AppendUint(p.buffer, n, c.size)
	return Value{Column: c, State: Present, Raw: slices.Clip(p.buffer[start:])}
}

// trimPadding cuts off what servers leave out when they log a CHAR or BINARY.
func (c *Column) trimPadding(data []byte) []byte {
	if n := len(data); n == 0 || data[n-1] > ' ' { // no padding ends so, in any byte order
		return data
	}
	padding := []byte(strings.ReplaceAll(c.Charset.Comma(), ",", " "))
	if c.IsBinary() {
		padding = []byte{0}
	}
	for bytes.HasSuffix(data, padding) {
		data = data[:len(data)-len(padding)]
	}
	return data
}

// appendFixed encodes the types that have no length before them.
func (c *Column) appendFixed(dst []byte, text string) (_ []byte, ok bool) {
	switch {
	case c.isInteger():
		if n, err := strconv.ParseInt(text, 10, 8*c.size); err == nil && c.Sign != Unsigned {
			return codec.AppendUint(dst, uint64(n), c.size), true
		}
		n, err := strconv.ParseUint(strings.TrimPrefix(text, "+"), 10, 8*c.size)
		return codec.AppendUint(dst, n, c.size), err == nil && c.Sign != Signed
	case c.isTemporal():
		return c.appendParsedTemporal(dst, text)
	case c.Type == TypeDecimal:
		return c.appendParsedDecimal(dst, text)
	case c.Type == TypeFloat:
		f, err := strconv.ParseFloat(text, 32)
		return codec.AppendUint(dst, uint64(math.Float32bits(float32(f))), c.size), err == nil && isFinite(f)
	case c.Type == TypeDouble:
		f, err := strconv.ParseFloat(text, 64)
		return codec.AppendUint(dst, math.Float64bits(f), c.size), err == nil && isFinite(f)
	case c.Members != nil:
		n, known := c.memberNumber(text)
		return codec.AppendUint(dst, n, c.size), known
	}
	n, err := strconv.ParseUint(text, 10, 64)
	dst, ok = c.appendUnsigned(dst, n)
	return dst, ok && err == nil
}

// appendUnsigned encodes a YEAR, BIT, ENUM or SET.
func (c *Column) appendUnsigned(dst []byte, n uint64) (_ []byte, ok bool) {
	switch {
	case c.Type == TypeBit:
		return appendBigEndian(dst, n, c.size), bits.Len64(n) <= c.Length
	case c.Type == TypeYear && n != 0:
		return append(dst, byte(n-1900)), n > 1900 && n <= 2155
	}
	return codec.AppendUint(dst, n, c.size), bits.Len64(n) <= 8*c.size
}

func appendBigEndian(dst []byte, n uint64, size int) []byte {
	for i := size - 1; i >= 0; i-- {
		dst = append(dst, byte(n>>(8*i)))
	}
	return dst
}

func (c *Column) memberNumber(text string) (n uint64, known bool) {
	index := func(name string) int {
		stored, _ := c.TextCharset().AppendEncoded(nil, []byte(name))
		return slices.IndexFunc(c.Members, func(member []byte) bool { return bytes.Equal(member, stored) })
	}
	if c.Type == TypeEnum {
		i := index(text)
		return uint64(i + 1), i >= 0 || text == ""
	}
	for name := range strings.SplitSeq(text, ",") {
		if i := index(name); i >= 0 && text != "" {
			n |= 1 << i
		} else if text != "" {
			return 0, false
		}
	}
	return n, true
}

var decimalText = regexp.MustCompile(`^([+-]?)0*(\d*)(?:\.(\d*?)0*)?$`)

func (c *Column) appendParsedDecimal(dst []byte, text string) (_ []byte, ok bool) {
	parts, whole := decimalText.FindStringSubmatch(text), c.Length-c.Scale
	if parts == nil || !strings.ContainsAny(text, "0123456789") || len(parts[2]) > whole || len(parts[3]) > c.Scale {
		return dst, false
	}
	digits := strings.Repeat("0", whole-len(parts[2])) + parts[2] + parts[3] + strings.Repeat("0", c.Scale-len(parts[3]))
	start := len(dst)
	for size := whole % groupDigits; digits != ""; size = min(len(digits), groupDigits) {
		n, _ := strconv.ParseUint("0"+digits[:size], 10, 32) // at most nine digits
		dst, digits = appendBigEndian(dst, n, shortGroupSizes[size]), digits[size:]
	}
	for i := start; i < len(dst) && parts[1] == "-" && parts[2]+parts[3] != ""; i++ {
		dst[i] ^= 0xff
	}
	dst[start] ^= 0x80
	return dst, true
}

// Convert returns v as another column holds it, as after an ALTER TABLE or through a foreign key.
// It fails wherever a server would round, cut or reinterpret the value.
func (p *Parser) Convert(v *Value, to *Column) (Value, error) {
	from := v.Column
	switch {
	case v.State == Absent || v.State == Null && to.Nullable || v.State == Present && from.StoresAs(to):
		return Value{Column: to, State: v.State, Raw: v.Raw}, nil
	case v.State != Present || from.family() != to.family():
		return Value{Column: to}, ErrUnfit
	case from.Type == TypeFloat && to.Type == TypeDouble:
		return p.Parse(to, strconv.AppendFloat(nil, v.float(), 'g', -1, 64))
	case from.Type == TypeDouble && to.Type == TypeFloat, (from.Members == nil) != (to.Members == nil) && !from.IsString() && !to.IsString():
		return Value{Column: to}, ErrUnfit
	case from.IsString() && to.IsString() && (from.Charset == to.Charset || from.IsBinary() || to.IsBinary()):
		stored, err := v.appendStored(nil)
		if err != nil {
			return Value{Column: to}, err
		}
		return p.FromBytes(to, stored)
	case from.Type == TypeGeometry || from.Type == TypeVector:
		return p.FromBytes(to, v.Bytes())
	case from.family() == TypeBlob && (!v.isString() || !to.IsString() && to.Members == nil):
		return Value{Column: to}, ErrUnfit
	}
	text, err := v.AppendPlain(nil)
	if err != nil {
		return Value{Column: to}, err
	}
	return p.Parse(to, text)
}

// family groups the types between which a value keeps its text.
func (c *Column) family() Type {
	switch {
	case c.isInteger() || c.Type == TypeDecimal:
		return TypeDecimal
	case c.IsString() || c.Type == TypeEnum || c.Type == TypeSet:
		return TypeBlob
	case c.Type == TypeFloat:
		return TypeDouble
	case c.IsTimestamp():
		return TypeTimestamp
	case c.isTime():
		return TypeTime
	case c.isTemporal():
		return TypeDatetime
	}
	return c.Type
}

// SameLayout reports whether a Table_map describes two columns alike, without its optional metadata.
func (c *Column) SameLayout(other *Column) bool {
	return c.Type == other.Type && c.size == other.size && c.prefix == other.prefix && c.Scale == other.Scale &&
		(c.Length == other.Length || c.Type == TypeVector)
}

// StoresAs reports whether each value of c has the same bytes and meaning in another column.
func (c *Column) StoresAs(other *Column) bool {
	return c == other || c.SameLayout(other) && c.Sign == other.Sign && c.Charset == other.Charset &&
		len(c.Members) <= len(other.Members) && slices.EqualFunc(c.Members, other.Members[:len(c.Members)], bytes.Equal)
}
