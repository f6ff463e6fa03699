package rows

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/binlogd/binlogd/internal/printable"
)

// MaxDepth is how deeply JSON and geometry may nest. MySQL allows JSON 100 levels.
const MaxDepth = 128

// A document of MySQL's binary JSON is a tag and a value. A container is
//
//	count size  [key offset, key length:2]...  [tag:1 offset]...  keys  values
//
// where counts, sizes and offsets have 2 bytes in a small one and 4 in a large
// one, offsets count from its start, and a scalar that fits stands in place of
// its offset.
const (
	tagSmallObject = iota
	tagLargeObject
	tagSmallArray
	tagLargeArray
	tagLiteral
	tagInt16
	tagUint16
	tagInt32
	tagUint32
	tagInt64
	tagUint64
	tagDouble
	tagString
	tagOpaque = 15 // a value of an SQL type: type:1 length:varint bytes
)

var scalarSizes = [tagDouble + 1]int{
	tagLiteral: 1, tagInt16: 2, tagUint16: 2, tagInt32: 4, tagUint32: 4, tagInt64: 8, tagUint64: 8, tagDouble: 8,
}

var errBadDocument = errors.New("a JSON value is malformed")

// A documentWriter turns binary JSON into text or into SQL.
type documentWriter struct {
	// asSQL writes calls of JSON_OBJECT and JSON_ARRAY in place of text.
	asSQL bool
	// verbatim escapes only what MySQL does, and so leaves characters that a terminal acts on.
	verbatim bool
	// of57 prints as MySQL 5.7 does, which escapes less and gives a whole double no fraction.
	of57 bool
	// typed is whether the document has a value that text would not reproduce: an
	// SQL value, a double, which MySQL's JSON parser can miss by a bit, or an integer
	// to which it would give the other sign.
	typed bool
	// budget is the bytes not yet accounted for. Entries that share their bytes,
	// which no server writes, could otherwise expand a few bytes into gigabytes.
	budget int
	err    error
}

// appendDocument appends binary JSON as MySQL prints it.
func appendDocument(dst, document []byte) ([]byte, error) {
	var w documentWriter
	dst = w.appendDocument(dst, document)
	return dst, w.err
}

// AppendDocumentOf57 is [Value.AppendPlain] for a valid JSON value, as MySQL 5.7 prints it.
func (v *Value) AppendDocumentOf57(dst []byte) []byte {
	w := documentWriter{verbatim: true, of57: true}
	return w.appendDocument(dst, v.Bytes())
}

func (w *documentWriter) appendDocument(dst, document []byte) []byte {
	if len(document) == 0 { // as a NOT NULL column that was given no value holds
		return append(dst, "null"...)
	}
	w.budget = len(document)
	return w.appendValue(dst, document[0], document[1:], 0)
}

func (w *documentWriter) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

// take returns size bytes at an offset, and charges them to the budget.
func (w *documentWriter) take(data []byte, offset, size uint64) []byte {
	if offset > uint64(len(data)) || size > uint64(len(data))-offset || size > uint64(w.budget) {
		w.fail(errBadDocument)
		return nil
	}
	w.budget -= int(size)
	return data[offset : offset+size]
}

func (w *documentWriter) takePrefixed(data []byte) []byte {
	size, n := binary.Uvarint(data)
	if n <= 0 {
		w.fail(errBadDocument)
		return nil
	}
	return w.take(data, uint64(n), size)
}

func (w *documentWriter) appendValue(dst []byte, tag byte, data []byte, depth int) []byte {
	switch {
	case tag <= tagLargeArray && depth >= MaxDepth:
		w.fail(fmt.Errorf("a JSON value is nested more than %d deep", MaxDepth))
	case tag <= tagLargeArray:
		return w.appendContainer(dst, tag, data, depth+1)
	case tag <= tagDouble && len(data) >= scalarSizes[tag]:
		return w.appendScalar(dst, tag, littleEndian(data[:scalarSizes[tag]]))
	case tag == tagString:
		return w.appendString(dst, w.takePrefixed(data))
	case tag == tagOpaque && len(data) > 0:
		w.typed = true
		return w.appendOpaque(dst, Type(data[0]), w.takePrefixed(data[1:]))
	default:
		w.fail(errBadDocument)
	}
	return dst
}

type containerSyntax struct{ open, colon, close string }

func (w *documentWriter) syntax(isObject bool) containerSyntax {
	switch {
	case w.asSQL && isObject:
		return containerSyntax{"JSON_OBJECT(", ", ", ")"}
	case w.asSQL:
		return containerSyntax{"JSON_ARRAY(", "", ")"}
	case isObject:
		return containerSyntax{"{", ": ", "}"}
	default:
		return containerSyntax{"[", "", "]"}
	}
}

func (w *documentWriter) appendContainer(dst []byte, tag byte, data []byte, depth int) []byte {
	word, keyEntry := uint64(2<<(tag&1)), uint64(0)
	isObject := tag <= tagLargeObject
	if isObject {
		keyEntry = word + 2
	}
	count, size := littleEndian(w.take(data, 0, word)), littleEndian(w.take(data, word, word))
	if size > uint64(len(data)) {
		w.fail(errBadDocument)
		return dst
	}
	data = data[:size]
	keys := w.take(data, 2*word, count*keyEntry)
	entries := w.take(data, 2*word+count*keyEntry, count*(1+word))
	syntax := w.syntax(isObject)
	dst = append(dst, syntax.open...)
	for i := uint64(0); i < count && w.err == nil; i++ {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		if key := keys[i*keyEntry:][:keyEntry]; isObject {
			dst = w.appendString(dst, w.take(data, littleEndian(key[:word]), littleEndian(key[word:])))
			dst = append(dst, syntax.colon...)
		}
		dst = w.appendEntry(dst, entries[i*(1+word):][:1+word], data, depth)
	}
	return append(dst, syntax.close...)
}

func (w *documentWriter) appendEntry(dst, entry, container []byte, depth int) []byte {
	tag, value := entry[0], entry[1:]
	if inlined := tag >= tagLiteral && tag <= tagDouble && scalarSizes[tag] <= len(value); !inlined {
		value = container[min(littleEndian(value), uint64(len(container))):]
	}
	return w.appendValue(dst, tag, value, depth)
}

func (w *documentWriter) appendScalar(dst []byte, tag byte, n uint64) []byte {
	literals := [...]string{"null", "true", "false"}
	switch f := math.Float64frombits(n); {
	case tag == tagInt16 || tag == tagInt32 || tag == tagInt64:
		signed := signExtend(n, scalarSizes[tag])
		w.typed = w.typed || signed > 0 && parsesAsUnsigned(n)
		return strconv.AppendInt(dst, signed, 10)
	case (tag == tagUint16 || tag == tagUint32 || tag == tagUint64) && w.asSQL:
		return append(strconv.AppendUint(append(dst, "CAST("...), n, 10), " AS UNSIGNED)"...)
	case tag == tagUint16 || tag == tagUint32 || tag == tagUint64:
		w.typed = w.typed || !parsesAsUnsigned(n)
		return strconv.AppendUint(dst, n, 10)
	case tag == tagLiteral && n < uint64(len(literals)):
		return append(dst, literals[n]...)
	case tag == tagDouble && isFinite(f):
		w.typed = true
		return w.appendDouble(dst, f)
	}
	w.fail(errBadDocument)
	return dst
}

func (w *documentWriter) appendDouble(dst []byte, f float64) []byte {
	if w.asSQL {
		return appendDoubleLiteral(dst, f)
	}
	start := len(dst)
	dst = AppendFloat(dst, f, 64)
	if !w.of57 && !bytes.ContainsAny(dst[start:], ".e") {
		dst = append(dst, ".0"...)
	}
	return dst
}

func (w *documentWriter) appendString(dst, text []byte) []byte {
	if w.asSQL {
		return appendStringLiteral(dst, "utf8mb4", text)
	}
	if !w.verbatim {
		return printable.AppendJSON(dst, text)
	}
	dst = append(dst, '"')
	for _, b := range text {
		if b < ' ' && (b != 0x1f || !w.of57) || b == '"' || b == '\\' {
			dst = printable.AppendJSONEscape(dst, rune(b))
		} else {
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}

// MySQL breaks base64 into lines of 76 characters.
const base64LineBytes = 57

func (w *documentWriter) appendOpaque(dst []byte, t Type, data []byte) []byte {
	switch {
	case t == TypeDecimal:
		return w.appendDecimal(dst, data)
	case t == TypeDate:
		return w.appendDateTime(dst, data, TypeDate, " AS DATE)")
	case t == TypeOldTime:
		return w.appendDateTime(dst, data, TypeTime, " AS TIME(6))")
	case t == TypeOldDatetime || t == TypeOldTimestamp && !w.asSQL: // no CAST gives a TIMESTAMP
		return w.appendDateTime(dst, data, TypeDatetime, " AS DATETIME(6))")
	case !w.asSQL:
		dst = append(strconv.AppendUint(append(dst, `"base64:type`...), uint64(t), 10), ':')
		for ; w.verbatim && len(data) > base64LineBytes; data = data[base64LineBytes:] {
			if dst = base64.StdEncoding.AppendEncode(dst, data[:base64LineBytes]); w.of57 {
				dst = append(dst, '\n')
			} else {
				dst = append(dst, `\n`...)
			}
		}
		return append(base64.StdEncoding.AppendEncode(dst, data), '"')
	case t != TypeVarchar:
		w.fail(fmt.Errorf("%w: JSON holds a value of the SQL type %d", ErrNoLiteral, t))
	}
	return appendHexLiteral(append(dst, "_binary "...), data) // without which 5.7 stores a BIT
}

func (w *documentWriter) appendDecimal(dst, data []byte) []byte {
	dst, err := AppendDecimal(dst, data)
	w.fail(err)
	if err == nil && w.asSQL && data[1] == 0 {
		dst = append(dst, '.') // or it would be an integer
	}
	return dst
}

// appendDateTime reads a signed number of 8 bytes, whose low 24 bits are microseconds.
func (w *documentWriter) appendDateTime(dst, data []byte, t Type, endOfCast string) []byte {
	if len(data) != 8 {
		w.fail(errBadDocument)
		return dst
	}
	n, negative := magnitude(int64(littleEndian(data)))
	m := fromFields(n>>24, n&(1<<24-1), negative, t)
	if w.asSQL && m.hour >= 32 { // MySQL 8 takes the hours above these for days, and stores another time
		w.fail(fmt.Errorf("%w: JSON holds a TIME of 32 hours or more", ErrNoLiteral))
	}
	if w.asSQL {
		dst, err := m.append(append(dst, "CAST('"...), t, maxTimeScale)
		w.fail(err)
		return append(append(dst, '\''), endOfCast...)
	}
	dst, err := m.append(append(dst, '"'), t, maxTimeScale)
	w.fail(err)
	return append(dst, '"')
}
