package rows

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/mysql/codec"
)

// appendBinaryJSON encodes JSON text with the types that MySQL's parser gives it.
func appendBinaryJSON(dst, text []byte) (_ []byte, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var document any
	if !utf8.Valid(text) || !json.Valid(text) || decoder.Decode(&document) != nil {
		return dst, false
	}
	value, ok := encodeJSON(document, 0)
	return append(append(dst, value.tag), value.data...), ok
}

type jsonValue struct {
	tag  byte
	data []byte
}

func encodeJSON(value any, depth int) (_ jsonValue, ok bool) {
	switch value := value.(type) {
	case string:
		return jsonValue{tagString, codec.AppendPrefixed(nil, value)}, true
	case json.Number:
		return encodeJSONNumber(string(value))
	case []any:
		return encodeContainer(tagSmallArray, nil, value, depth+1)
	case map[string]any:
		keys := slices.SortedFunc(maps.Keys(value), func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
		values := make([]any, len(keys))
		for i, key := range keys {
			values[i] = value[key]
		}
		return encodeContainer(tagSmallObject, keys, values, depth+1)
	}
	return jsonValue{tagLiteral, []byte{byte(slices.Index([]any{nil, true, false}, value))}}, true
}

func encodeJSONNumber(text string) (_ jsonValue, ok bool) {
	scalar := func(tag byte, n uint64) jsonValue { return jsonValue{tag, codec.AppendUint(nil, n, scalarSizes[tag])} }
	if n, err := strconv.ParseUint(text, 10, 64); err == nil && parsesAsUnsigned(n) {
		return scalar(tagUint64, n), true
	}
	switch n, err := strconv.ParseInt(text, 10, 64); {
	case err != nil:
		f, err := strconv.ParseFloat(text, 64)
		return scalar(tagDouble, math.Float64bits(f)), err == nil
	case n == int64(int16(n)):
		return scalar(tagInt16, uint64(n)), true
	case n == int64(int32(n)):
		return scalar(tagInt32, uint64(n)), true
	default:
		return scalar(tagInt64, uint64(n)), true
	}
}

// parsesAsUnsigned reports whether MySQL gives that type to a number in JSON text.
func parsesAsUnsigned(n uint64) bool { return n > math.MaxUint32 }

func encodeContainer(smallTag byte, keys []string, members []any, depth int) (_ jsonValue, ok bool) {
	values := make([]jsonValue, len(members))
	for i, member := range members {
		if values[i], ok = encodeJSON(member, depth); !ok || depth > MaxDepth {
			return jsonValue{}, false
		}
	}
	if data := layOutContainer(keys, values, 2); len(data) <= math.MaxUint16 {
		return jsonValue{smallTag, data}, true
	}
	tooLong := slices.ContainsFunc(keys, func(key string) bool { return len(key) > math.MaxUint16 })
	return jsonValue{smallTag + 1, layOutContainer(keys, values, 4)}, !tooLong
}

func layOutContainer(keys []string, values []jsonValue, word int) []byte {
	headerSize := 2*word + len(keys)*(word+2) + len(values)*(1+word)
	var entries, content []byte
	for _, key := range keys {
		entries = codec.AppendUint(codec.AppendUint(entries, uint64(headerSize+len(content)), word), uint64(len(key)), 2)
		content = append(content, key...)
	}
	for _, v := range values {
		entries = append(entries, v.tag)
		if v.tag >= tagLiteral && v.tag <= tagDouble && len(v.data) <= word {
			entries = codec.AppendUint(entries, uint64(signExtend(littleEndian(v.data), len(v.data))), word)
		} else {
			entries, content = codec.AppendUint(entries, uint64(headerSize+len(content)), word), append(content, v.data...)
		}
	}
	head := codec.AppendUint(codec.AppendUint(nil, uint64(len(values)), word), uint64(headerSize+len(content)), word)
	return slices.Concat(head, entries, content)
}
