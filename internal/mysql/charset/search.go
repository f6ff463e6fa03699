package charset

import (
	"slices"
	"unicode/utf8"
)

// AppendReadable appends text in UTF-8 as far as it can be converted, and its other bytes
// as they are. It is for searching a statement that holds binary strings.
func (c *Charset) AppendReadable(dst, text []byte) []byte {
	if c == nil || c.table == nil || !c.ExtendsASCII() {
		return append(dst, text...)
	}
	t := c.table()
	for len(text) > 0 {
		if r, size := t.first(text); r != noRune {
			dst, text = utf8.AppendRune(dst, r), text[size:]
		} else {
			dst, text = append(dst, text[0]), text[1:]
		}
	}
	return dst
}

// Containing returns the character sets, other than Unicode's, with a character beyond
// ASCII for which wanted is true.
func Containing(wanted func(rune) bool) (sets []*Charset) {
	isWanted := func(r rune) bool { return r >= utf8.RuneSelf && wanted(r) }
	for _, c := range collations {
		if c.table != nil && c.ExtendsASCII() && slices.ContainsFunc(c.table().short, isWanted) {
			sets = append(sets, c.Charset)
		}
	}
	return sets
}
