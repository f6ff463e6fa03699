package charset

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/binary"
	"io"
	"slices"
	"sort"
	"strings"
	"sync"
	"unicode/utf8"
)

// equivalents says which characters each collation takes as equal. It is recorded from real servers
// by TestCollationsAreTheServers. A line that begins with "=" names collations, without their
// character set if that is Unicode. Each line after it has a character or a range of them, and then
// those that it equals, in hexadecimal. Numbers beyond Unicode stand for weights that no character has alone.
//
//go:embed equivalents.txt.gz
var equivalents []byte

// A Comparison tells which strings are equal under a collation. A nil one compares bytes.
type Comparison struct {
	set *Charset
	// padded is whether trailing spaces are ignored.
	padded bool
	// equal is nil for a binary collation.
	equal *equivalence
}

// An equivalence has, for each character that needs it, the key of the text that it equals.
type equivalence struct {
	of     map[rune]string
	ranges []equalRange
	// ascii has the key of each ASCII character if that is one byte, and notOneByte for all other bytes.
	ascii [256]byte
}

const notOneByte = 0xff

type equalRange struct {
	first, last rune
	key         string
}

var equivalenceSections = sync.OnceValue(func() map[string]func() *equivalence {
	r, _ := gzip.NewReader(bytes.NewReader(equivalents)) // the tests read all of it
	text, _ := io.ReadAll(r)
	sections := map[string]func() *equivalence{}
	for section := range strings.SplitSeq(string(text), "=") {
		names, lines, _ := strings.Cut(section, "\n")
		load := sync.OnceValue(func() *equivalence { return parseEquivalence(lines) })
		for name := range strings.FieldsSeq(names) {
			sections[name] = load
		}
	}
	return sections
})

func parseEquivalence(lines string) *equivalence {
	e := &equivalence{of: map[rune]string{}}
	for line := range strings.Lines(lines) {
		fields := strings.Fields(line)
		var key []byte
		for _, field := range fields[1:] {
			key = binary.AppendUvarint(key, uint64(hexNumber(field)))
		}
		if first, last, isRange := strings.Cut(fields[0], "-"); isRange {
			e.ranges = append(e.ranges, equalRange{rune(hexNumber(first)), rune(hexNumber(last)), string(key)})
		} else {
			e.of[rune(hexNumber(first))] = string(key)
		}
	}
	for c := range e.ascii {
		if key := e.appendKey(nil, rune(c)); len(key) == 1 && c < utf8.RuneSelf {
			e.ascii[c] = key[0]
		} else {
			e.ascii[c] = notOneByte
		}
	}
	return e
}

// Comparison returns that of a collation, named without its character set, as in "general_ci".
// It reports false, with nil, for one whose rules are not known.
func (c *Charset) Comparison(collation string) (_ *Comparison, known bool) {
	if c == Binary {
		return nil, true
	}
	name := strings.Replace(collation, "nopad_", "", 1)
	comparison := &Comparison{set: c, padded: name == collation && !strings.Contains(name, "0900_")}
	if name == "bin" || name == "0900_bin" {
		return comparison, true
	}
	if c.table != nil {
		name = c.Name + "_" + name
	}
	load := equivalenceSections()[name]
	if load == nil {
		return nil, false
	}
	comparison.equal = load()
	return comparison, true
}

// SameAs reports whether two comparisons give each text the same key. Either may be nil.
func (c *Comparison) SameAs(other *Comparison) bool {
	return c == other || c != nil && other != nil && c.padded == other.padded && c.equal == other.equal
}

// AppendKey appends bytes that are the same for two strings only if the collation takes them as
// equal. Unless prefix is 0, only that many characters count.
func (c *Comparison) AppendKey(dst, stored []byte, prefix int) []byte {
	if prefix == 0 {
		prefix = len(stored)
	}
	if c == nil {
		return append(dst, stored[:min(prefix, len(stored))]...)
	}
	start := len(dst)
	if c.equal != nil && c.set.ExtendsASCII() && prefix >= len(stored) {
		if dst = slices.Grow(dst, len(stored)); c.equal.keyASCII(dst[start:start+len(stored)], stored) {
			return dst[:start+len(c.trimPadding(dst[start:start+len(stored)]))]
		}
	}
	dst, isText := c.set.Decode(append(dst, stored...), start)
	if !isText {
		return dst
	}
	end := len(dst)
	for text := dst[start:end]; len(text) > 0 && prefix > 0; prefix-- {
		r, size := utf8.DecodeRune(text)
		dst, text = c.equal.appendKey(dst, r), text[size:]
	}
	return append(dst[:start], c.trimPadding(dst[end:])...)
}

func (c *Comparison) trimPadding(key []byte) []byte {
	// A space is one byte, which can also be the end of a longer number.
	for n := len(key); c.padded && n > 0 && key[n-1] == ' ' && (n == 1 || key[n-2] < utf8.RuneSelf); n-- {
		key = key[:n-1]
	}
	return key
}

// keyASCII is a quick way to the key of ASCII text, which is as long as the text. It reports false for other text.
func (e *equivalence) keyASCII(key, text []byte) bool {
	var all byte
	key = key[:len(text)]
	for i, c := range text {
		key[i] = e.ascii[c]
		all |= key[i]
	}
	return all < utf8.RuneSelf
}

func (e *equivalence) appendKey(dst []byte, r rune) []byte {
	if e == nil {
		return binary.AppendUvarint(dst, uint64(r))
	}
	if key, found := e.of[r]; found {
		return append(dst, key...)
	}
	if i := sort.Search(len(e.ranges), func(i int) bool { return e.ranges[i].last >= r }); i < len(e.ranges) && e.ranges[i].first <= r {
		return append(dst, e.ranges[i].key...)
	}
	return binary.AppendUvarint(dst, uint64(r))
}
