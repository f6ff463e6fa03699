// Package charset knows the character sets of MySQL and MariaDB by their
// collations' numbers, and turns text in them into UTF-8.
package charset

import (
	"encoding/binary"
	"unicode/utf8"
)

// A Charset is a character set. A nil one stands for one that the log does not
// name, or that is not known here.
type Charset struct {
	// Name is how SQL spells it.
	Name string
	// comma is set where ASCII is not spelled as itself.
	comma string
	// decode appends text in UTF-8, and reports whether nothing was lost. It is nil
	// for UTF-8 itself.
	decode func(dst, text []byte) ([]byte, bool)
	// table is set for the character sets that are not Unicode.
	table func() *codeTable
}

// ExtendsASCII reports whether a string of ASCII bytes means that same text.
func (c *Charset) ExtendsASCII() bool { return c == nil || c.comma == "" }

// IsUTF8 reports whether c is utf8mb3 or utf8mb4.
func (c *Charset) IsUTF8() bool { return c != nil && c.decode == nil }

// Comma returns the bytes that separate the members of a SET.
func (c *Charset) Comma() string {
	if c.ExtendsASCII() {
		return ","
	}
	return c.comma
}

// Decode turns buffer[start:] into UTF-8, using the room after it. If that would
// lose anything, it leaves the bytes as they are and reports false. A nil Charset
// takes them for UTF-8 if they can be.
func (c *Charset) Decode(buffer []byte, start int) (_ []byte, isText bool) {
	text, end := buffer[start:], len(buffer)
	switch {
	case c == nil || c.decode == nil:
		return buffer, utf8.Valid(text)
	case c == Binary:
		return buffer, false
	case c.ExtendsASCII() && IsASCII(text):
		return buffer, true
	}
	buffer, isText = c.decode(buffer, text)
	if !isText {
		return buffer[:end], false
	}
	return append(buffer[:start], buffer[end:]...), true
}

// IsASCII reports whether no byte of text has its high bit set.
func IsASCII(text []byte) bool {
	var all uint64
	for ; len(text) >= 8; text = text[8:] {
		all |= binary.LittleEndian.Uint64(text)
	}
	for _, b := range text {
		all |= uint64(b)
	}
	return all&0x8080808080808080 == 0
}

func undecodable(dst, _ []byte) ([]byte, bool) { return dst, false }
