package rows

import (
	"bytes"
	"encoding/hex"
	"strconv"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/printable"
)

// AppendText appends the value for a person, on one line and with no control
// character. Bytes that are not text are in hexadecimal, and an integer that its
// unknown sign would change is given both ways, as in -1 (255).
func (v *Value) AppendText(dst []byte) ([]byte, error) {
	text, err := v.appendText(dst)
	return v.result(dst, text, err)
}

func (v *Value) appendText(dst []byte) (_ []byte, err error) {
	c, start := v.Column, len(dst)
	switch {
	case v.State < Present || c.Type == TypeNull:
		return append(dst, "NULL"...), nil
	case c.isInteger() && v.Raw[len(v.Raw)-1] < 0x80: // the most common value, and the same with either sign
		return strconv.AppendUint(dst, littleEndian(v.Raw), 10), nil
	case v.isString():
		return v.appendStringText(dst)
	case c.Type == TypeBit:
		return v.appendBitLiteral(dst), nil
	case c.Type == TypeGeometry || c.Type == TypeVector:
		return v.appendCoordinatesText(dst), nil
	case c.isTemporal():
		dst, err = v.appendPlain(append(dst, '\''))
		dst = append(dst, '\'')
		if c.IsTimestamp() {
			dst = append(dst, " UTC"...)
		}
		return dst, err
	case v.State == Diff:
		dst, err = v.appendPlain(append(dst, "edits("...))
		return append(rewrite(dst, start, printable.AppendLine), ')'), err
	}
	dst, err = v.appendPlain(dst)
	if v.isAmbiguous() {
		dst = append(strconv.AppendUint(append(dst, " ("...), v.Unsigned(), 10), ')')
	}
	return dst, err
}

func (v *Value) appendStringText(dst []byte) ([]byte, error) {
	c, start := v.Column, len(dst)
	if data := v.Bytes(); v.isStoredAsIs() && c.Charset.ExtendsASCII() && printable.IsPlain(data) {
		return append(append(append(dst, '\''), data...), '\''), nil
	}
	dst, isText, err := v.appendDecoded(dst)
	if c.TextCharset() == nil || c.IsBinary() {
		isText = looksLikeText(dst[start:])
	}
	if isText {
		return rewrite(dst, start, printable.AppendQuoted), err
	}
	return rewrite(dst, start, appendHex), err
}

// isStoredAsIs reports whether Bytes is all there is to a string.
func (v *Value) isStoredAsIs() bool {
	c := v.Column
	return c.Type == TypeVarchar || c.Type == TypeBlob || c.Type == TypeChar && !c.IsBinary()
}

func looksLikeText(data []byte) bool {
	return utf8.Valid(data) && !bytes.ContainsFunc(data, func(r rune) bool { return r < '\t' })
}

func appendHex(dst, data []byte) []byte { return hex.AppendEncode(append(dst, "0x"...), data) }

func (v *Value) appendCoordinatesText(dst []byte) []byte {
	text, data := dst, v.Bytes()
	if v.Column.Type == TypeGeometry && len(data) >= sridSize && srid(data) != 0 {
		text = append(strconv.AppendUint(append(text, "SRID="...), srid(data), 10), ';')
	}
	if text, ok := v.appendCoordinates(text); ok {
		return text
	}
	return appendHex(dst, data)
}
