package printable

import (
	"encoding/binary"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// IsPlain reports whether text is all printable ASCII, with no quote or backslash,
// and so needs no escape in any form.
func IsPlain(text []byte) bool { return plainPrefix(text) == len(text) }

// arePlain looks at eight bytes at once. Subtracting from each sets the high bit
// of one that is too small, and XOR turns a byte that is searched for into zero.
func arePlain(eight []byte) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	w := binary.LittleEndian.Uint64(eight)
	return (w|(w+ones)|(w-' '*ones)|((w^'"'*ones)-ones)|((w^'\''*ones)-ones)|((w^'\\'*ones)-ones))&highs == 0
}

func plainPrefix(text []byte) int {
	rest := text
	for len(rest) >= 8 && arePlain(rest) {
		rest = rest[8:]
	}
	if len(rest) < 8 && len(text) >= 8 && arePlain(text[len(text)-8:]) {
		return len(text)
	}
	n := len(text) - len(rest)
	for n < len(text) && text[n] >= ' ' && text[n] <= '~' && text[n] != '"' && text[n] != '\'' && text[n] != '\\' {
		n++
	}
	return n
}

// IsGraphic reports whether [Line] would leave text as it is.
func IsGraphic(text []byte) bool {
	for len(text) > 0 {
		text = text[plainPrefix(text):]
		if len(text) == 0 {
			break
		}
		r, size := utf8.DecodeRune(text)
		if !strconv.IsGraphic(r) || r == utf8.RuneError && size == 1 {
			return false
		}
		text = text[size:]
	}
	return true
}

// AppendLine appends what [Line] returns.
func AppendLine(dst, text []byte) []byte { return appendEscaped(dst, text, 0) }

// AppendQuoted is [AppendLine] in single quotes. It also escapes quotes and
// backslashes, so different texts always give different results.
func AppendQuoted(dst, text []byte) []byte {
	return append(appendEscaped(append(dst, '\''), text, '\''), '\'')
}

// AppendJSON appends a JSON string. Unlike encoding/json it escapes all that
// [Text] does, so JSON too is safe on a terminal. An invalid byte becomes U+FFFD.
func AppendJSON(dst, text []byte) []byte {
	return append(appendEscaped(append(dst, '"'), text, '"'), '"')
}

// appendEscaped writes Go's escapes, or JSON's if the quote is the double one.
func appendEscaped(dst, text []byte, quote rune) []byte {
	for {
		n := plainPrefix(text)
		dst, text = append(dst, text[:n]...), text[n:]
		if len(text) == 0 {
			return dst
		}
		r, size := utf8.DecodeRune(text)
		switch invalid := r == utf8.RuneError && size == 1; {
		case quote != 0 && (r == quote || r == '\\'):
			dst = append(dst, '\\', byte(r))
		case strconv.IsGraphic(r) && !invalid:
			dst = append(dst, text[:size]...)
		case quote == '"':
			dst = AppendJSONEscape(dst, r)
		case invalid:
			dst = appendCode(dst, `\x`, rune(text[0]), 2)
		default:
			start := len(dst)
			dst = strconv.AppendQuoteRuneToGraphic(dst, r)
			dst = append(dst[:start], dst[start+1:len(dst)-1]...)
		}
		text = text[size:]
	}
}

// AppendJSONEscape appends the shortest escape of a character in a JSON string.
func AppendJSONEscape(dst []byte, r rune) []byte {
	switch {
	case r == '"' || r == '\\':
		return append(dst, '\\', byte(r))
	case r >= '\b' && r <= '\r' && r != '\v':
		return append(dst, '\\', "btn fr"[r-'\b'])
	case r > 0xffff:
		high, low := utf16.EncodeRune(r)
		return appendCode(appendCode(dst, `\u`, high, 4), `\u`, low, 4)
	default:
		return appendCode(dst, `\u`, r, 4)
	}
}

func appendCode(dst []byte, prefix string, code rune, digits int) []byte {
	dst = append(dst, prefix...)
	for shift := 4 * (digits - 1); shift >= 0; shift -= 4 {
		dst = append(dst, "0123456789abcdef"[code>>shift&15])
	}
	return dst
}
