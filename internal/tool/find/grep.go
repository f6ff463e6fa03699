package find

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/mysql/charset"
)

// A Grep matches a regular expression against text that may be in any character set.
type Grep struct {
	*regexp.Regexp
	// candidates returns the character sets that contain a character of the expression.
	// Finding them loads every conversion table, so it is put off until some text needs it.
	candidates func() []*charset.Charset
	// triesHex is whether bytes are tried in hexadecimal too. That takes a pattern with "0x"
	// in it, or else any short number would match most blobs.
	triesHex         bool
	converted, plain []byte
}

// NewGrep returns nil for a nil expression.
func NewGrep(expression *regexp.Regexp) *Grep {
	if expression == nil {
		return nil
	}
	return &Grep{Regexp: expression, triesHex: strings.Contains(expression.String(), "0x"), candidates: sync.OnceValue(func() []*charset.Charset {
		tree, _ := syntax.Parse(expression.String(), syntax.Perl) // it has compiled
		ranges := namedRanges(tree)
		if len(ranges) == 0 {
			return nil
		}
		return charset.Containing(func(r rune) bool {
			return slices.ContainsFunc(ranges, func(named [2]rune) bool { return named[0] <= r && r <= named[1] })
		})
	})}
}

// namedRanges returns the characters beyond ASCII in an expression's literals and classes.
// A negated class, which reaches to the last character, names none.
func namedRanges(tree *syntax.Regexp) (ranges [][2]rune) {
	switch {
	case tree.Op == syntax.OpLiteral:
		for _, r := range tree.Rune {
			ranges = append(ranges, [2]rune{r, r})
		}
	case tree.Op == syntax.OpCharClass && !slices.Contains(tree.Rune, unicode.MaxRune):
		for bounds := range slices.Chunk(tree.Rune, 2) {
			ranges = append(ranges, [2]rune(bounds))
		}
	}
	ranges = slices.DeleteFunc(ranges, func(named [2]rune) bool { return named[1] < utf8.RuneSelf })
	for _, sub := range tree.Sub {
		ranges = append(ranges, namedRanges(sub)...)
	}
	return ranges
}

// Statement returns a logged statement for showing, and whether it matches. set is the
// character set that the log names for it, if any. The text is valid until the next call.
func (g *Grep) Statement(logged []byte, set *charset.Charset) (text []byte, matches bool) {
	if set == nil || set.IsUTF8() {
		if g.Match(logged) {
			return logged, true
		}
	} else {
		g.converted = set.AppendReadable(g.converted[:0], logged)
		// A client that declares latin1 and sends UTF-8 is common.
		if g.Match(g.converted) || utf8.Valid(logged) && g.Match(logged) {
			return g.converted, true
		}
	}
	// The log names none, or the client has changed it since the transaction began.
	if !utf8.Valid(logged) && g.matchesInAny(logged, set == nil) {
		return g.converted, true
	}
	return nil, false
}

// matchesInAny converts text from each character set that could make it match, and leaves the
// matching conversion in g.converted. Unless partly is set, all of the text must convert.
func (g *Grep) matchesInAny(text []byte, partly bool) bool {
	for _, set := range g.candidates() {
		var whole bool
		g.converted, whole = set.Decode(append(g.converted[:0], text...), 0)
		if whole && g.Match(g.converted) {
			return true
		}
	}
	return partly && slices.ContainsFunc(g.candidates(), func(set *charset.Charset) bool {
		g.converted = set.AppendReadable(g.converted[:0], text)
		return g.Match(g.converted)
	})
}

// isUTF8Excerpt reports whether text is UTF-8 except for a character that is cut at either end.
func isUTF8Excerpt(text []byte) bool {
	for i := 1; i < utf8.UTFMax && len(text) > 0 && !utf8.RuneStart(text[0]); i++ {
		text = text[1:]
	}
	for cut := 1; cut < utf8.UTFMax && cut <= len(text); cut++ {
		if end := text[len(text)-cut:]; !utf8.FullRune(end) {
			return utf8.Valid(text[:len(text)-cut])
		}
	}
	return utf8.Valid(text)
}
