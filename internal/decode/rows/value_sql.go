package rows

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"

	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/printable"
)

// SQLSession is the statement that must come before what AppendSQL writes.
const SQLSession = "SET NAMES utf8mb4, time_zone = '+00:00'"

// ErrNoLiteral matches the error for a valid value that AppendSQL cannot write.
var ErrNoLiteral = errors.New("SQL cannot reproduce this value")

// AppendSQL appends an expression that a server stores in the column as the same
// value, and that equals it there. It is on one line, with no control character.
//
// It has no backslash and no empty quoted string, so every sql_mode reads it
// alike. A strict mode still refuses what it would never have stored: a zero or
// invalid date, or an ENUM's 0.
func (v *Value) AppendSQL(dst []byte) ([]byte, error) {
	literal, err := v.appendSQL(dst)
	return v.result(dst, literal, err)
}

func (v *Value) appendSQL(dst []byte) (_ []byte, err error) {
	switch c := v.Column; {
	case v.State == Absent:
		return dst, fmt.Errorf("%w: the row image leaves it out", ErrNoLiteral)
	case v.State == Diff:
		return dst, fmt.Errorf("%w: it is a partial JSON update", ErrNoLiteral)
	case v.State == Null || c.Type == TypeNull:
		return append(dst, "NULL"...), nil
	case c.isInteger() && v.Raw[len(v.Raw)-1] < 0x80: // the most common value, and the same with either sign
		return strconv.AppendUint(dst, littleEndian(v.Raw), 10), nil
	case v.isAmbiguous():
		return dst, fmt.Errorf("%w: the log does not say whether the column is unsigned", ErrNoLiteral)
	case c.Type == TypeYear || c.Members != nil && v.needsNumber():
		return strconv.AppendUint(dst, v.Unsigned(), 10), nil
	case c.MembersSupplied:
		return v.appendSuppliedMembersSQL(dst)
	case v.isString():
		return v.appendStringSQL(dst)
	case c.Type == TypeBit:
		return v.appendBitLiteral(dst), nil
	case c.Type == TypeFloat || c.Type == TypeDouble:
		if !isFinite(v.float()) {
			return dst, fmt.Errorf("%w: it is not a finite number", ErrNoLiteral)
		}
		// A FLOAT is compared as a double, so it needs a double's digits.
		return appendDoubleLiteral(dst, v.float()), nil
	case c.Type == TypeGeometry || c.Type == TypeVector:
		return appendHexLiteral(dst, v.Bytes()), nil
	case c.Type == TypeJSON:
		return appendDocumentSQL(dst, v.Bytes())
	case c.isTemporal():
		dst, err = v.appendPlain(append(dst, '\''))
		return append(dst, '\''), err
	default:
		return v.appendPlain(dst)
	}
}

// needsNumber reports whether names would not tell this ENUM or SET from another:
// a member may be the empty string.
func (v *Value) needsNumber() bool {
	n := v.Unsigned()
	for i, member := range v.Column.Members {
		if len(member) == 0 && v.Column.Type == TypeSet && n>>i&1 != 0 {
			return true
		}
	}
	return n == 0
}

// appendSuppliedMembersSQL uses the number where a name would need an escape or an introducer.
func (v *Value) appendSuppliedMembersSQL(dst []byte) ([]byte, error) {
	start := len(dst)
	dst, err := v.appendMembers(dst)
	if err != nil || !isQuotable(dst[start:]) || v.Column.IsBinary() {
		return strconv.AppendUint(dst[:start], v.Unsigned(), 10), nil //nolint:nilerr // the number needs no name
	}
	return rewrite(dst, start, appendQuotedLiteral), nil
}

func (v *Value) appendBitLiteral(dst []byte) []byte {
	dst = append(dst, "b'"...)
	for n, bit := v.Unsigned(), v.Column.Length-1; bit >= 0; bit-- {
		dst = append(dst, byte('0'+n>>bit&1))
	}
	return append(dst, '\'')
}

func (v *Value) appendStringSQL(dst []byte) ([]byte, error) {
	set, start := v.Column.TextCharset(), len(dst)
	if data := v.Bytes(); v.isStoredAsIs() && set != nil && !v.Column.IsBinary() && set.ExtendsASCII() && len(data) > 0 && printable.IsPlain(data) {
		return append(append(append(dst, '\''), data...), '\''), nil
	}
	dst, err := v.appendStored(dst)
	return rewrite(dst, start, func(dst, stored []byte) []byte {
		switch {
		case set == nil || v.Column.IsBinary():
			// A column takes a binary string as it is, whatever its character set.
			return appendStringLiteral(dst, "binary", stored)
		case isQuotable(stored) && (set.IsUTF8() || set.ExtendsASCII() && charset.IsASCII(stored)):
			return appendQuotedLiteral(dst, stored)
		default:
			return appendHexLiteral(append(append(append(dst, '_'), set.Name...), ' '), stored)
		}
	}), err
}

// isQuotable leaves out the empty string, which MariaDB may read as NULL.
func isQuotable(text []byte) bool {
	return len(text) > 0 && bytes.IndexByte(text, '\\') < 0 && printable.IsGraphic(text)
}

func appendStringLiteral(dst []byte, charsetName string, text []byte) []byte {
	dst = append(append(dst, '_'), charsetName...)
	if isQuotable(text) {
		return appendQuotedLiteral(dst, text)
	}
	return appendHexLiteral(append(dst, ' '), text)
}

func appendQuotedLiteral(dst, text []byte) []byte {
	dst = append(dst, '\'')
	for {
		quote := bytes.IndexByte(text, '\'')
		if quote < 0 {
			return append(append(dst, text...), '\'')
		}
		dst, text = append(append(dst, text[:quote+1]...), '\''), text[quote+1:]
	}
}

func appendHexLiteral(dst, data []byte) []byte {
	return append(hex.AppendEncode(append(dst, "X'"...), data), '\'')
}

// appendDocumentSQL casts text where that is exact, and else builds the document
// from its parts.
func appendDocumentSQL(dst, document []byte) ([]byte, error) {
	var w documentWriter
	start := len(dst)
	dst = w.appendDocument(dst, document)
	if !w.typed || w.err != nil {
		return rewrite(dst, start, func(dst, text []byte) []byte {
			return append(appendStringLiteral(append(dst, "CAST("...), "utf8mb4", text), " AS JSON)"...)
		}), w.err
	}
	w = documentWriter{asSQL: true}
	dst = dst[:start]
	if document[0] <= tagLargeArray {
		dst = w.appendDocument(dst, document)
		return dst, w.err
	}
	dst = w.appendDocument(append(dst, "JSON_EXTRACT(JSON_ARRAY("...), document)
	return append(dst, "), '$[0]')"...), w.err
}
