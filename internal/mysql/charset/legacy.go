package charset

import (
	"bytes"
	_ "embed"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding"
)

// noRune stands for the character of a code that has none, or shares it with another.
const noRune rune = -1

// A width returns how many bytes the first character of a text should have.
type width func(text []byte) int

func singleByte([]byte) int { return 1 }

func doubleByte(text []byte) int {
	if text[0] < utf8.RuneSelf {
		return 1
	}
	return 2
}

func shiftJIS(text []byte) int {
	if isHalfWidthKana := text[0] >= 0xa1 && text[0] <= 0xdf; isHalfWidthKana {
		return 1
	}
	return doubleByte(text)
}

func eucJP(text []byte) int {
	if text[0] == 0x8f {
		return 3
	}
	return doubleByte(text)
}

func gb18030(text []byte) int {
	if text[0] >= utf8.RuneSelf && len(text) > 1 && text[1] >= '0' && text[1] <= '9' {
		return 4
	}
	return doubleByte(text)
}

// legacy returns a character set that is not Unicode: a standard one, or ASCII
// if that is nil, as the servers have amended it.
func legacy(name string, standard encoding.Encoding, width width) *Charset {
	load := sync.OnceValue(func() *codeTable { return newCodeTable(name, standard, width) })
	decode := func(dst, text []byte) ([]byte, bool) { return load().decode(dst, text) }
	return &Charset{Name: name, table: load, decode: decode}
}

// withoutASCII marks a character set that gives some codes of ASCII to other characters.
func withoutASCII(c *Charset) *Charset {
	c.comma = ","
	return c
}

type codeTable struct {
	standard encoding.Encoding
	width    width
	amended  map[uint32]rune
	// taken holds the characters that amendments have given a code.
	taken map[rune]bool
	// short has the answers of lookUp for codes of one or two bytes.
	short []rune
	codes func() map[rune]uint32
}

func newCodeTable(name string, standard encoding.Encoding, width width) *codeTable {
	t := &codeTable{standard: standard, width: width, amended: amendmentsTo(name), taken: map[rune]bool{}}
	t.codes = sync.OnceValue(t.invert)
	for _, r := range t.amended {
		t.taken[r] = true
	}
	for b := range 1 << 8 {
		t.short = append(t.short, t.lookUp([]byte{byte(b)}))
	}
	for n := 1 << 8; n < 1<<16 && width([]byte{0xff}) > 1; n++ {
		t.short = append(t.short, t.lookUp([]byte{byte(n >> 8), byte(n)}))
	}
	return t
}

func (t *codeTable) decode(dst, text []byte) ([]byte, bool) {
	for len(text) > 0 {
		r, size := t.first(text)
		if r == noRune {
			return dst, false
		}
		dst, text = utf8.AppendRune(dst, r), text[size:]
	}
	return dst, true
}

// first returns the character with which text begins, or noRune.
func (t *codeTable) first(text []byte) (r rune, size int) {
	size = t.width(text)
	switch {
	case size > len(text):
		return noRune, size
	case size > 2:
		return t.lookUp(text[:size]), size
	default:
		return t.short[numberOf(text[:size])], size
	}
}

// lookUp takes the standard's character only if that encodes back to the code:
// decoders replace what they do not know, and some characters have two codes.
func (t *codeTable) lookUp(code []byte) rune {
	if r, amended := t.amended[numberOf(code)]; amended {
		return r
	} else if len(code) == 1 && code[0] < utf8.RuneSelf {
		return rune(code[0])
	} else if t.standard == nil || t.width(code) != len(code) {
		return noRune
	}
	text, _ := t.standard.NewDecoder().Bytes(code) // a failure shows in the round trip
	back, _ := t.standard.NewEncoder().Bytes(text)
	if r, size := utf8.DecodeRune(text); size == len(text) && bytes.Equal(back, code) && !t.taken[r] {
		return r
	}
	return noRune
}

func numberOf(code []byte) (n uint32) {
	for _, b := range code {
		n = n<<8 | uint32(b)
	}
	return n
}

//go:embed amendments.txt
var amendments string

func hexNumber(digits string) uint32 {
	n, _ := strconv.ParseUint(digits, 16, 32) // the tests compare the embedded files with servers
	return uint32(n)
}

// amendmentsTo reads amendments.txt, whose first lines give its format.
func amendmentsTo(name string) map[uint32]rune {
	amended := map[uint32]rune{}
	for line := range strings.Lines(amendments) {
		if !strings.HasPrefix(line, name+" ") {
			continue
		}
		fields := strings.Fields(line)
		code := hexNumber(fields[1])
		for _, field := range fields[2:] {
			if field == "?" {
				amended[code], code = noRune, code+1
				continue
			}
			first, last, _ := strings.Cut(field, "-")
			for r := hexNumber(first); r <= max(hexNumber(first), hexNumber(last)); r++ {
				amended[code], code = rune(r), code+1
			}
		}
	}
	return amended
}
