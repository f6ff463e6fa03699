package transform

import (
	"crypto/aes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"hash"
	"math"
	"slices"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/codec"
	"github.com/binlogd/binlogd/internal/schema/table"
)

const (
	// hashLength gives 70 bits. It is the same for every column, so that values stay equal across
	// a join and an ALTER TABLE.
	hashLength = 14
	// minUniqueLength is the fewest characters to which a hash is cut in a unique key.
	minUniqueLength = 10
	// maxHashedBytes is the size of the hash that stands for longer binary values.
	maxHashedBytes = sha256.Size

	emailDomain = "@example.com"
	emailLength = hashLength + len(emailDomain)
)

var lowerBase32 = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// A masker computes masked values, which are valid until parser is reset. It belongs to one goroutine.
//
// Its results are stored in replicas and must never change between releases.
type masker struct {
	mac         hash.Hash
	permutation permutation
	parser      rows.Parser
	stored, key []byte
	sum, text   []byte
}

func newMasker(key []byte) *masker {
	m := &masker{mac: hmac.New(sha256.New, key)}
	m.permutation.block, _ = aes.NewCipher(m.hash('k', nil)) // the size of a sum is that of a key
	return m
}

// hash returns the keyed hash of data, for one of several purposes.
func (m *masker) hash(purpose byte, data []byte) []byte {
	m.mac.Reset()
	m.sum = append(m.sum[:0], purpose)
	m.mac.Write(m.sum)
	m.mac.Write(data)
	m.sum = m.mac.Sum(m.sum[:0])
	return m.sum
}

// apply replaces a value. NULL stays NULL.
func (m *masker) apply(mask *columnMask, v *rows.Value) (err error) {
	switch c := mask.column; {
	case v.State < rows.Present:
	case mask.method == methodNull:
		v.State, v.Raw = rows.Null, nil
	case mask.method == methodConstant:
		m.text = append(m.text[:0], mask.constant...)
		*v, err = c.Parse(&m.parser, v.Column, m.text)
	case c.Type.Class == table.Integer:
		*v = m.parser.FromInteger(v.Column, m.integer(v.Unsigned(), 8*c.Type.Size, !c.Unsigned))
	default:
		err = m.applyToString(mask, v)
	}
	if err != nil {
		return refuse("the mask %s does not fit a value of the column %s; choose another method", mask.maskRule, mask.column.Name)
	}
	return nil
}

// integerLimits are where the ranges of the integer types begin and end.
var integerLimits = []uint64{1, 1 << 7, 1 << 8, 1 << 15, 1 << 16, 1 << 23, 1 << 24, 1 << 31, 1 << 32, 1 << 63, 0}

// integer permutes the numbers between two limits, so the result fits every type that holds the
// original and is the same in each. It keeps 0, which AUTO_INCREMENT would replace.
func (m *masker) integer(n uint64, width int, signed bool) uint64 {
	var sign uint64
	if signed && n>>(width-1) != 0 {
		sign = math.MaxUint64 >> (64 - width)
	}
	if n ^= sign; n == 0 {
		return sign
	}
	i := 0
	for integerLimits[i+1] != 0 && n >= integerLimits[i+1] {
		i++
	}
	low := integerLimits[i]
	return (low + m.permutation.apply(n-low, integerLimits[i+1]-low, uint64(i))) ^ sign
}

// applyToString masks what the column's collation sees of a value, so that the values which it takes
// as equal get the same result. An empty value stays empty.
func (m *masker) applyToString(mask *columnMask, v *rows.Value) (err error) {
	if m.stored, err = v.AppendStored(m.stored[:0]); err != nil {
		return err
	}
	c := mask.column
	m.key = mask.comparison.AppendKey(m.key[:0], m.stored, 0)
	if mask.foldsCase && charset.IsASCII(m.key) {
		lowerASCII(m.key)
	}
	room := hashLength
	if c.Type.Class == table.String {
		room = min(room, int(c.Length))
	}
	switch m.text = m.text[:0]; {
	case len(m.key) == 0:
	case mask.method == methodEmail:
		m.text = append(m.appendHash(m.text, hashLength), emailDomain...)
	case !c.Type.HasCharset():
		m.maskBytes()
	case len(m.key) < hashLength && len(m.key) <= room && m.maskShortText():
	case mask.unique && room < minUniqueLength:
		return rows.ErrUnfit
	default:
		m.text = m.appendHash(m.text, room)
	}
	*v, err = m.parser.Parse(v.Column, m.text)
	return err
}

func lowerASCII(text []byte) {
	const each = 0x0101010101010101
	for ; len(text) >= 8; text = text[8:] {
		// The sums carry into the high bit of each byte that is at least A, and of each that is above Z.
		word := binary.LittleEndian.Uint64(text)
		isUpper := (word + (0x80-'A')*each) &^ (word + (0x7f-'Z')*each) & (0x80 * each)
		binary.LittleEndian.PutUint64(text, word|isUpper>>2)
	}
	for i, c := range text {
		if c-'A' < 26 {
			text[i] = c + 'a' - 'A'
		}
	}
}

func (m *masker) appendHash(dst []byte, length int) []byte {
	const bytes = (5*hashLength + 7) / 8
	return lowerBase32.AppendEncode(dst, m.hash('h', m.key)[:bytes])[:len(dst)+length]
}

// maskBytes keeps the length, and permutes the values that are so short that hashes would collide.
func (m *masker) maskBytes() {
	size := len(m.key)
	if size > 8 {
		m.text = append(m.text, m.hash('h', m.key)[:min(size, maxHashedBytes)]...)
		return
	}
	tweak := uint64(len(integerLimits) + size)
	m.text = codec.AppendUint(m.text, m.permutation.apply(codec.NewReader(m.key).Uint(size), 1<<(8*size), tweak), size)
}

// alphabetOf returns the first character and the size of the class of a letter or digit, and else a size of 1.
func alphabetOf(c byte) (first byte, size uint64) {
	switch {
	case c-'0' < 10:
		return '0', 10
	case c-'a' < 26:
		return 'a', 26
	case c-'A' < 26:
		return 'A', 26
	}
	return c, 1
}

// maskShortText permutes the texts that have letters, digits and punctuation in the same places. No hash
// that fits a short column could keep them unique. It reports false for a text with other characters.
func (m *masker) maskShortText() bool {
	if !charset.IsASCII(m.key) {
		return false
	}
	number, count := uint64(0), uint64(1)
	for _, c := range m.key {
		first, size := alphabetOf(c)
		m.text, number, count = append(m.text, first), number*size+uint64(c-first), count*size
	}
	number = m.permutation.apply(number, count, binary.LittleEndian.Uint64(m.hash('s', m.text)))
	for i, first := range slices.Backward(m.text) {
		_, size := alphabetOf(first)
		m.text[i], number = first+byte(number%size), number/size
	}
	return true
}
