package table

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/dumpfile"
)

// Parse returns the value that text stands for, as SELECT prints it. logged is the column's entry in a Table_map.
func (c *Column) Parse(p *rows.Parser, logged *rows.Column, text []byte) (rows.Value, error) {
	switch c.Type {
	case UUID:
		id, err := uuid.ParseBytes(text)
		if err != nil {
			return rows.Value{Column: logged}, rows.ErrUnfit
		}
		return p.FromBytes(logged, id[:])
	case Inet4, Inet6:
		address, err := netip.ParseAddr(string(text))
		if err != nil || address.BitLen() != 8*c.Type.Size {
			return rows.Value{Column: logged}, rows.ErrUnfit
		}
		return p.FromBytes(logged, address.AsSlice())
	}
	return p.Parse(logged, text)
}

// ParseLiteral returns the value of a literal that is not NULL, and that a client has sent in a character set.
func (c *Column) ParseLiteral(p *rows.Parser, logged *rows.Column, literal dumpfile.Literal, set *charset.Charset) (rows.Value, error) {
	if c.TakesBytes(literal, set) {
		return p.FromBytes(logged, literal.Data)
	}
	if set == charset.Binary {
		set = logged.Charset
	}
	text, isText := set.Decode(slices.Clip(literal.Data), 0)
	if !charset.IsASCII(text) && (!isText && set != nil || c.Type.HasCharset() && logged.Charset == nil) {
		return rows.Value{Column: logged}, rows.ErrUnfit
	}
	return c.Parse(p, logged, text)
}

// TakesBytes reports whether the column stores a literal without converting it. With
// --default-character-set=binary, a dump has text in each column's own character set.
func (c *Column) TakesBytes(literal dumpfile.Literal, set *charset.Charset) bool {
	if c.Type.Class == String || c.Type.Class == LargeString {
		return !c.Type.HasCharset() || literal.Kind == dumpfile.Bytes || set == charset.Binary
	}
	return c.Type.Class == Geometry || c.Type == Bit || c.Type == Vector
}

// ValueWhenAdded returns what ALTER TABLE … ADD COLUMN gives the rows that exist. It is Absent if the
// server computes it.
func (c *Column) ValueWhenAdded(logged *rows.Column) rows.Value {
	text := c.Default
	switch {
	case c.Generation != NotGenerated || c.AutoIncrement || c.DefaultKind > Literal || c.LocalDefault || c.LossyMembers:
		return rows.Value{Column: logged}
	case c.DefaultKind == NoDefault && !c.NotNull:
		return rows.Value{Column: logged, State: rows.Null}
	case c.DefaultKind == NoDefault:
		text = c.zeroValue()
	case c.Type == Bit:
		n, _ := strconv.ParseUint(strings.Trim(text, "b'"), 2, 64) // a server has accepted it
		text = strconv.FormatUint(n, 10)
	}
	value, _ := c.Parse(new(rows.Parser), logged, []byte(text)) // Absent on failure
	return value
}

func (c *Column) zeroValue() string {
	switch t := c.Type; {
	case t.IsNumber() || t == Bit || t == Year:
		return "0"
	case t == Time:
		return "00:00:00"
	case t.Class == Temporal:
		return "0000-00-00"
	case t == Enum:
		return c.Members[0]
	case t == JSON:
		return "null"
	}
	return ""
}

// Comparison returns how the column's strings compare. It reports false, with nil, if that is not known.
func (c *Column) Comparison() (_ *charset.Comparison, known bool) {
	switch {
	case c.Type.Binary == nil:
		return nil, true
	case c.Collation == nil:
		return nil, false
	}
	return c.Collation.Charset.Comparison(c.Collation.suffix)
}
