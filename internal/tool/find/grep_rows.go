package find

import (
	"encoding/hex"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/decode/rows"
)

// MatchesRow reports whether one of a change's values matches. A value that is invalid matches nothing.
func (g *Grep) MatchesRow(row *rows.Row) bool {
	before, after := row.Before.Values, row.After.Values
	for i := range before {
		if g.matchesValue(&before[i]) {
			return true
		}
	}
	for i := range after {
		if (i >= len(before) || !before[i].Same(&after[i])) && g.matchesValue(&after[i]) {
			return true
		}
	}
	return false
}

func (g *Grep) matchesValue(value *rows.Value) (found bool) {
	var err error
	if g.plain, err = value.AppendPlain(g.plain[:0]); err != nil || value.State == rows.Absent || value.State == rows.Null {
		return false
	}
	column := value.Column
	if g.Match(g.plain) || column.Charset == nil && column.IsString() && !utf8.Valid(g.plain) && g.matchesInAny(g.plain, false) {
		return true
	}
	if g.triesHex && column.IsString() && (column.IsBinary() || column.Charset == nil) {
		plain := len(g.plain)
		if g.plain = hex.AppendEncode(append(g.plain, "0x"...), g.plain[:plain]); g.Match(g.plain[plain:]) {
			return true
		}
	}
	g.plain, found = value.AppendAlternative(g.plain[:0])
	return found && g.Match(g.plain)
}
