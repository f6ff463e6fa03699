package rows

import (
	"fmt"

	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/codec"
)

// A Type is how a column is stored in a row. The numbers are the servers'.
type Type uint8

// The column types. TypeBlob, TypeVarchar and TypeChar hold text or bytes, as
// the column's character set says.
const (
	TypeTinyInt           Type = 1
	TypeSmallInt          Type = 2
	TypeInt               Type = 3
	TypeFloat             Type = 4
	TypeDouble            Type = 5
	TypeNull              Type = 6
	TypeOldTimestamp      Type = 7
	TypeBigInt            Type = 8
	TypeMediumInt         Type = 9
	TypeDate              Type = 10
	TypeOldTime           Type = 11
	TypeOldDatetime       Type = 12
	TypeYear              Type = 13
	TypeVarchar           Type = 15
	TypeBit               Type = 16
	TypeTimestamp         Type = 17
	TypeDatetime          Type = 18
	TypeTime              Type = 19
	TypeCompressedBlob    Type = 140
	TypeCompressedVarchar Type = 141
	TypeVector            Type = 242
	TypeJSON              Type = 245
	TypeDecimal           Type = 246
	TypeEnum              Type = 247
	TypeSet               Type = 248
	TypeBlob              Type = 252
	TypeChar              Type = 254
	TypeGeometry          Type = 255

	// These are read as TypeDate, TypeJSON and TypeChar.
	typeNewDate    Type = 14
	typeTypedArray Type = 20
	typeVarString  Type = 253
)

// A Sign says whether a numeric column is unsigned, if the log does.
type Sign uint8

// The signs.
const (
	SignUnknown Sign = iota
	Signed
	Unsigned
)

// A Column is what a Table_map event says of one column.
type Column struct {
	Type     Type
	Nullable bool
	// Length is the most bytes of a CHAR or VARCHAR, the bits of a BIT, the
	// digits of a DECIMAL, or the dimensions of a VECTOR if the log has them.
	Length int
	// Scale is the digits after the point, in a DECIMAL or a time.
	Scale int

	// The rest is optional metadata, and zero where the log lacks it.
	Name      string
	Sign      Sign
	Collation uint32
	Charset   *charset.Charset
	// Members are the names in an ENUM or SET, in the column's character set.
	Members [][]byte
	// MembersSupplied is whether Members come from a table definition instead of the log. They
	// are then in UTF-8, and a value that is not among them is shown as its number.
	MembersSupplied bool
	// Geometry is the WKB number of the one shape that the column allows.
	Geometry  uint8
	Invisible bool

	// A value takes size bytes, or else prefix bytes and as many as those say.
	size, prefix int
}

var fixedSizes = map[Type]int{
	TypeNull: 0, TypeTinyInt: 1, TypeSmallInt: 2, TypeMediumInt: 3, TypeInt: 4, TypeBigInt: 8,
	TypeYear: 1, TypeDate: 3, TypeOldTime: 3, TypeOldTimestamp: 4, TypeOldDatetime: 8,
	TypeFloat: 4, TypeDouble: 8, TypeTime: 3, TypeTimestamp: 4, TypeDatetime: 5,
}

// readLayout takes the column's part of a Table_map's metadata block.
func (c *Column) readLayout(r *codec.Reader) error {
	if c.Type == typeNewDate {
		c.Type = TypeDate
	}
	size, fixed := fixedSizes[c.Type]
	c.size = size
	valid := true
	switch c.Type {
	case TypeFloat, TypeDouble:
		r.Uint8() // the size again
	case TypeTime, TypeTimestamp, TypeDatetime:
		c.Scale = int(r.Uint8())
		c.size += fractionSize(c.Scale)
		valid = c.Scale <= maxTimeScale
	case TypeDecimal:
		c.Length, c.Scale = int(r.Uint8()), int(r.Uint8())
		valid = validDecimal(c.Length, c.Scale)
		if valid {
			c.size = decimalSize(c.Length, c.Scale)
		}
	case TypeBit:
		c.Length = int(r.Uint8()) + 8*int(r.Uint8())
		c.size = (c.Length + 7) / 8
		valid = c.Length >= 1 && c.Length <= 64
	case TypeVarchar, TypeCompressedVarchar:
		c.setMaxBytes(int(r.Uint16()))
	case TypeBlob, TypeCompressedBlob, TypeGeometry, TypeJSON, TypeVector:
		c.prefix = int(r.Uint8())
		valid = c.prefix >= 1 && c.prefix <= 4
	case TypeChar, typeVarString, TypeEnum, TypeSet:
		valid = c.readStringLayout(r.Uint8(), r.Uint8())
	case typeTypedArray:
		r.Bytes(arrayElementMetadata[Type(r.Uint8())])
		c.Type, c.prefix = TypeJSON, 4
	default:
		if !fixed {
			return fmt.Errorf("the unknown type %d", c.Type)
		}
	}
	if !valid && r.Err() == nil {
		return fmt.Errorf("an impossible size for type %d", c.Type)
	}
	return nil
}

// arrayElementMetadata is the size of the metadata of an element of the hidden
// column behind a multi-valued index.
var arrayElementMetadata = map[Type]uint64{
	TypeVarchar: 3, TypeDecimal: 2, TypeTime: 1, TypeDatetime: 1, TypeTimestamp: 1,
}

// readStringLayout tells CHAR, ENUM and SET apart, which are logged as one type.
// Two bits that are set in each real type hold, inverted, the top of a length.
func (c *Column) readStringLayout(realType, length byte) (valid bool) {
	const borrowed = 0x30
	c.Type = Type(realType | borrowed)
	switch c.Type {
	case TypeEnum, TypeSet:
		c.size = int(length)
		return c.size >= 1 && c.size <= 8
	case TypeChar, typeVarString:
		c.Type = TypeChar
		c.setMaxBytes(int(^realType&borrowed)<<4 | int(length))
		return true
	default:
		return false
	}
}

func (c *Column) setMaxBytes(n int) {
	c.Length, c.prefix = n, 1
	if n > 255 {
		c.prefix = 2
	}
}

// PackLength returns the bytes of an ENUM or SET, or of the length before a BLOB.
func (c *Column) PackLength() int { return c.size + c.prefix }

// TextCharset returns the character set of the column's strings, or of its Members.
func (c *Column) TextCharset() *charset.Charset {
	if c.MembersSupplied {
		return nil
	}
	return c.Charset
}

// IsBinary reports whether the log says that the column holds bytes, not text.
func (c *Column) IsBinary() bool { return c.Charset == charset.Binary }

// IsString reports whether the column is of a type for text or bytes.
func (c *Column) IsString() bool {
	switch c.Type {
	case TypeChar, TypeVarchar, TypeBlob, TypeCompressedVarchar, TypeCompressedBlob:
		return true
	default:
		return false
	}
}

func (c *Column) isInteger() bool {
	switch c.Type {
	case TypeTinyInt, TypeSmallInt, TypeMediumInt, TypeInt, TypeBigInt:
		return true
	default:
		return false
	}
}

func (c *Column) isTemporal() bool {
	switch c.Type {
	case TypeDate, TypeTime, TypeDatetime, TypeTimestamp, TypeOldTime, TypeOldDatetime, TypeOldTimestamp:
		return true
	default:
		return false
	}
}

func (c *Column) isTime() bool { return c.Type == TypeTime || c.Type == TypeOldTime }

// IsTimestamp is true for the format of MySQL 5.5 too.
func (c *Column) IsTimestamp() bool { return c.Type == TypeTimestamp || c.Type == TypeOldTimestamp }
