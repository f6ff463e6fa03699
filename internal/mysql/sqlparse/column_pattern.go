package sqlparse

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// A ColumnPattern is one of [TablePatterns] with a column after it, as in shop.*.email. The column
// matches in any letter case.
type ColumnPattern struct {
	Tables TablePatterns
	column *regexp.Regexp
	text   string
}

const partPattern = "(`(?:[^`]|``)+`|[^`.,=]+?)"

var columnPattern = regexp.MustCompile(`^\s*((?:` + partPattern + `\s*\.\s*)?` + partPattern + `)\s*\.\s*` + partPattern + `\s*(?:=|$)`)

// ParseColumnPattern reads a pattern, and returns what follows an equals sign after it.
func ParseColumnPattern(text string) (p ColumnPattern, rest string, err error) {
	text = strings.TrimPrefix(text, "\ufeff")
	parts := columnPattern.FindStringSubmatch(text)
	if parts == nil || len(text) > maxTextBytes || !utf8.ValidString(text) || slices.ContainsFunc(parts[2:], isMistyped) {
		return p, "", errors.New("want DATABASE.TABLE.COLUMN, with * and ? as wildcards; put backticks around a name that has dots, commas or quotes")
	}
	if err := p.Tables.Set(parts[1]); err != nil {
		return p, "", err
	}
	p.column, p.text = regexp.MustCompile("(?i)"+compile(parts[4]).String()), p.Tables.String()+"."+parts[4]
	return p, text[len(parts[0]):], nil
}

// Match reports whether a column is selected.
func (p ColumnPattern) Match(table Table, column string) bool {
	return p.column.MatchString(column) && p.Tables.Match(table.Database, table.Name)
}

func (p ColumnPattern) String() string { return p.text }
