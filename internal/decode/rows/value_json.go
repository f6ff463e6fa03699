package rows

import (
	"encoding/base64"
	"strconv"

	"github.com/binlogd/binlogd/internal/printable"
)

// maxSafeInteger is the largest that a reader with only doubles keeps exact.
const maxSafeInteger = 1<<53 - 1

// AppendJSON appends the value as JSON, in the forms that docs/events.md lists.
func (v *Value) AppendJSON(dst []byte) ([]byte, error) {
	text, err := v.appendJSON(dst)
	return v.result(dst, text, err)
}

func (v *Value) appendJSON(dst []byte) (_ []byte, err error) {
	c, start := v.Column, len(dst)
	switch {
	case v.State < Present || c.Type == TypeNull:
		return append(dst, "null"...), nil
	case v.State == Diff:
		dst, err = appendEdits(append(dst, `{"edits":[`...), v.Bytes(), ",", appendEditJSON)
		return append(dst, "]}"...), err
	case v.isString():
		return v.appendStringJSON(dst)
	case v.isAmbiguous():
		dst = appendJSONInt(append(dst, `{"signed":`...), signExtend(v.Unsigned(), c.size))
		return append(AppendJSONUint(append(dst, `,"unsigned":`...), v.Unsigned()), '}'), nil
	case c.isInteger() && c.Sign != Unsigned:
		return appendJSONInt(dst, signExtend(v.Unsigned(), c.size)), nil
	case c.isInteger() || c.Type == TypeYear || c.Type == TypeBit || c.Type == TypeEnum || c.Type == TypeSet:
		return AppendJSONUint(dst, v.Unsigned()), nil
	case (c.Type == TypeFloat || c.Type == TypeDouble) && isFinite(v.float()):
		return v.appendPlain(dst)
	case c.Type == TypeGeometry || c.Type == TypeVector:
		return v.appendCoordinatesJSON(dst), nil
	case c.Type == TypeJSON:
		dst, err = v.appendPlain(dst)
		return rewrite(dst, start, printable.AppendJSON), err
	default:
		dst, err = v.appendPlain(append(dst, '"'))
		return append(dst, '"'), err
	}
}

// AppendJSONUint appends a number, or a string where a double would round it.
func AppendJSONUint(dst []byte, n uint64) []byte {
	if n > maxSafeInteger {
		return append(strconv.AppendUint(append(dst, '"'), n, 10), '"')
	}
	return strconv.AppendUint(dst, n, 10)
}

func appendJSONInt(dst []byte, n int64) []byte {
	if n > maxSafeInteger || n < -maxSafeInteger {
		return append(strconv.AppendInt(append(dst, '"'), n, 10), '"')
	}
	return strconv.AppendInt(dst, n, 10)
}

func (v *Value) appendStringJSON(dst []byte) ([]byte, error) {
	c, start := v.Column, len(dst)
	if data := v.Bytes(); v.isStoredAsIs() && !c.IsBinary() && c.Charset.ExtendsASCII() && printable.IsPlain(data) {
		return append(append(append(dst, '"'), data...), '"'), nil
	}
	dst, isText, err := v.appendDecoded(dst)
	if isText {
		return rewrite(dst, start, printable.AppendJSON), err
	}
	return rewrite(dst, start, AppendJSONBytes), err
}

// AppendJSONBytes appends the form of bytes that are not text.
func AppendJSONBytes(dst, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, `{"base64":"`...), data), `"}`...)
}

func (v *Value) appendCoordinatesJSON(dst []byte) []byte {
	if v.Column.Type == TypeVector {
		if text, ok := appendVector(dst, v.Bytes()); ok {
			return text
		}
	} else if text, ok := appendWKT(append(dst, `{"wkt":"`...), v.Bytes()); ok {
		return append(strconv.AppendUint(append(text, `","srid":`...), srid(v.Bytes()), 10), '}')
	}
	return AppendJSONBytes(dst, v.Bytes())
}
