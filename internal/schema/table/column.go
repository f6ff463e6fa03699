package table

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Generation says how a server computes a column.
type Generation uint8

// The generations. RowStart and RowEnd are those of MariaDB's system versioning.
const (
	NotGenerated Generation = iota
	Virtual
	Stored
	RowStart
	RowEnd
)

// A DefaultKind says how to read a column's Default.
type DefaultKind uint8

// The kinds of default. With NoDefault, a column that allows NULL defaults to it.
const (
	NoDefault DefaultKind = iota
	// Literal is a value as text, in the server's form for the type.
	Literal
	CurrentTimestamp
	// Expression is SQL, as it was written.
	Expression
)

// A Column is one that the user has declared.
type Column struct {
	Name string
	Type *Type
	// Collation is nil for types without text, and if it is unknown.
	Collation *Collation
	// Members are those of an ENUM or SET, in UTF-8.
	Members []string
	Default string
	// Expression is that of a generated column, and Check that of a MariaDB column's constraint.
	Expression, Check string
	Comment           string
	// Length is in characters, digits, bits or dimensions, or is a display width. Scale is the digits after the point.
	Length      int32
	SRID        uint32
	Scale       uint8
	DefaultKind DefaultKind
	Generation  Generation

	NotNull, Unsigned, Zerofill, AutoIncrement, Invisible, HasSRID bool
	// OnUpdate is ON UPDATE CURRENT_TIMESTAMP.
	OnUpdate bool
	// Compressed and Unversioned are MariaDB's COMPRESSED and WITHOUT SYSTEM VERSIONING.
	Compressed, Unversioned bool
	// LossyMembers is whether a question mark in Members may stand for another character,
	// as servers print one that is outside the Basic Multilingual Plane, or a binary byte.
	LossyMembers bool
	// LocalDefault is whether the Default of a TIMESTAMP is in its server's own time zone, which the log does not name, and not in UTC.
	LocalDefault bool
}

// IsVirtual is false for a nil Column.
func (c *Column) IsVirtual() bool { return c != nil && c.Generation == Virtual }

// IsComputed reports whether the column is generated from an expression.
func (c *Column) IsComputed() bool { return c.Generation == Virtual || c.Generation == Stored }

// BytesPerCharacter is 1 unless the column is known to have a multibyte character set.
func (c *Column) BytesPerCharacter() int {
	if c.Collation == nil {
		return 1
	}
	return c.Collation.Charset.MaxBytes()
}

// MinBytesPerCharacter returns the size of the shortest character.
func (c *Column) MinBytesPerCharacter() int {
	if c.Collation == nil {
		return 1
	}
	return len(c.Collation.Charset.Comma())
}

// SameValues reports whether two columns have the same name, and read stored values alike.
func (c *Column) SameValues(other *Column) bool {
	if c == other {
		return true
	}
	sized := c.Type.Class == String || c.Type.Class == Decimal || c.Type == Bit
	return SameName(c.Name, other.Name) && c.Type == other.Type && c.Unsigned == other.Unsigned && c.NotNull == other.NotNull &&
		(!sized || c.Length == other.Length) && c.Scale == other.Scale &&
		(c.Collation == nil || other.Collation == nil || c.Collation.Charset == other.Collation.Charset) &&
		slices.EqualFunc(c.Members, other.Members, func(a, b string) bool {
			return a == b || (c.LossyMembers || other.LossyMembers) && c.asServersPrint(a) == c.asServersPrint(b)
		})
}

// MayPrintLossily reports whether the column can hold text for which servers print question marks in its definition.
func (c *Column) MayPrintLossily() bool { return c.BytesPerCharacter() == 4 || c.HasBinaryCharset() }

// HasBinaryCharset reports whether the column is known to have CHARACTER SET binary.
func (c *Column) HasBinaryCharset() bool {
	return c.Collation != nil && c.Collation.Charset == charset.Binary
}

func (c *Column) asServersPrint(text string) string {
	if c.HasBinaryCharset() {
		masked := []byte(text)
		for i, b := range masked {
			if b >= utf8.RuneSelf {
				masked[i] = '?'
			}
		}
		return string(masked)
	}
	return strings.Map(func(r rune) rune {
		if r > 0xffff {
			return '?'
		}
		return r
	}, text)
}

// withTextOf returns a column that a server has printed, with what its question marks stand for in a known one.
func (c *Column) withTextOf(known *Column) *Column {
	if known == nil || known.LossyMembers || !c.MayPrintLossily() || !c.SameValues(known) {
		return c
	}
	restored := new(*c)
	restored.Members, restored.LossyMembers = known.Members, false
	if c.Default == c.asServersPrint(known.Default) {
		restored.Default = known.Default
	}
	if c.LossyMembers || restored.Default != c.Default {
		return restored
	}
	return c
}

// DataType returns the DATA_TYPE of information_schema.
func (c *Column) DataType(v binlog.ServerVersion) string {
	if c.Type.Name == "geometrycollection" && v.MySQLAtLeast(8, 0, 11) {
		return "geomcollection"
	}
	return c.Type.Name
}

// ColumnType returns the COLUMN_TYPE of information_schema, such as "decimal(8,2) unsigned".
func (c *Column) ColumnType(v binlog.ServerVersion) string {
	text := c.DataType(v) + c.arguments(v)
	if c.Unsigned {
		text += " unsigned"
	}
	if c.Zerofill {
		text += " zerofill"
	}
	if c.Compressed {
		text += " /*M!100301 COMPRESSED*/"
	}
	return text
}

func (c *Column) arguments(v binlog.ServerVersion) string {
	showsWidths := !v.MySQLAtLeast(8, 0, 19)
	switch t := c.Type; {
	case t.Class == Enumerated:
		quoted := make([]string, len(c.Members))
		for i, member := range c.Members {
			if quoted[i] = sqlparse.QuoteText(member); !utf8.ValidString(member) {
				quoted[i] = fmt.Sprintf("x'%x'", member)
			}
		}
		return "(" + strings.Join(quoted, ",") + ")"
	case t.Class == Decimal || t.Class == Float && c.Length > 0:
		return fmt.Sprintf("(%d,%d)", c.Length, c.Scale)
	case t.Class == Temporal && c.Scale > 0:
		return fmt.Sprintf("(%d)", c.Scale)
	case t.Class == Integer && (showsWidths || c.Zerofill || t == TinyInt && c.Length == 1 && !c.Unsigned),
		t == Year && showsWidths, t.Class == String, t == Bit, t == Vector:
		return fmt.Sprintf("(%d)", c.Length)
	}
	return ""
}

// Now returns CURRENT_TIMESTAMP with the column's precision, as a version prints it.
func (c *Column) Now(v binlog.ServerVersion) string {
	switch {
	case v.MariaDBAtLeast(10, 2, 0) && c.Scale == 0:
		return "current_timestamp()"
	case v.MariaDBAtLeast(10, 2, 0):
		return fmt.Sprintf("current_timestamp(%d)", c.Scale)
	case c.Scale == 0:
		return "CURRENT_TIMESTAMP"
	}
	return fmt.Sprintf("CURRENT_TIMESTAMP(%d)", c.Scale)
}

// Extra returns that column of SHOW COLUMNS.
func (c *Column) Extra(v binlog.ServerVersion) string {
	var words []string
	add := func(applies bool, word string) {
		if applies {
			words = append(words, word)
		}
	}
	add(c.DefaultKind >= CurrentTimestamp && v.MySQLAtLeast(8, 0, 13), "DEFAULT_GENERATED")
	add(c.AutoIncrement, "auto_increment")
	add(c.OnUpdate, "on update "+c.Now(v))
	add(c.Generation == Virtual, "VIRTUAL GENERATED")
	add(c.Generation > Virtual, "STORED GENERATED")
	add(c.Invisible, "INVISIBLE")
	add(c.Unversioned, "WITHOUT SYSTEM VERSIONING")
	if v.MariaDB {
		return strings.Join(words, ", ")
	}
	return strings.Join(words, " ")
}
