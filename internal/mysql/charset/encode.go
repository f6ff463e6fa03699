package charset

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
)

// AppendEncoded appends UTF-8 text in this character set. It reports false if a character has no code.
func (c *Charset) AppendEncoded(dst, text []byte) (_ []byte, ok bool) {
	switch {
	case c == nil || c == Binary || c.ExtendsASCII() && IsASCII(text):
		return append(dst, text...), true
	case !utf8.Valid(text):
		return dst, false
	}
	for _, r := range string(text) {
		if dst, ok = c.appendRune(dst, r); !ok {
			return dst, false
		}
	}
	return dst, true
}

// CanHold reports whether all text in another character set is known to convert to c without loss.
func (c *Charset) CanHold(other *Charset) bool {
	switch {
	case c == nil || other == nil:
		return false
	case c == other || other.Name == "ascii" || other.Name == "latin1" && c.IsUTF8():
		return true
	case other.table != nil: // which may have codes without a character
		return false
	}
	return c.Name == "utf8mb4" || c.IsUTF8() && other.MaxBytes() < 4
}

func (c *Charset) appendRune(dst []byte, r rune) (_ []byte, ok bool) {
	const lastBasic = 0xffff
	switch c.Name {
	case "utf8mb3", "utf8mb4":
		return utf8.AppendRune(dst, r), r <= lastBasic || c.Name == "utf8mb4"
	case "utf32":
		return binary.BigEndian.AppendUint32(dst, uint32(r)), true
	case "ucs2", "utf16", "utf16le":
		var order binary.AppendByteOrder = binary.BigEndian
		if c.Name == "utf16le" {
			order = binary.LittleEndian
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			dst = order.AppendUint16(dst, unit)
		}
		return dst, r <= lastBasic || c.Name != "ucs2"
	}
	return c.table().appendCode(dst, r)
}

// appendCode is the inverse of first.
func (t *codeTable) appendCode(dst []byte, r rune) (_ []byte, ok bool) {
	number, found := t.codes()[r]
	if found {
		code := binary.BigEndian.AppendUint32(nil, number)
		return append(dst, code[min(3, bits.LeadingZeros32(number)/8):]...), true
	}
	if t.standard == nil {
		return dst, false
	}
	code, err := t.standard.NewEncoder().Bytes(utf8.AppendRune(nil, r))
	return append(dst, code...), err == nil && len(code) > 0 && t.lookUp(code) == r
}

// invert returns the short and the amended codes by their characters.
func (t *codeTable) invert() map[rune]uint32 {
	codes := map[rune]uint32{}
	for code, r := range t.amended {
		codes[r] = code
	}
	for code, r := range t.short {
		codes[r] = uint32(code)
	}
	return codes
}
