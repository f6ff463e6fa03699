package sqlparse

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxTextBytes = 64 << 10

// TablePatterns select the tables that any of them matches, or every table if there are
// none. A *TablePatterns is the value of --table, to which each use of the flag adds.
//
//	shop.orders        that table, in any letter case
//	orders             that table in any database
//	shop.*, log_202?   * or % matches any characters and ? matches one; _ is literal
//	`a.b`.`Odd*`       a name in backticks matches exactly, including letter case
type TablePatterns []pattern

type pattern struct {
	text           string
	database, name *regexp.Regexp
}

const namePattern = "(`(?:[^`]|``)+`|[^`.,]+?)"

var firstPattern = regexp.MustCompile(`^\s*(?:` + namePattern + `\s*\.\s*)?` + namePattern + `\s*(?:,|$)`)

// ParseTablePatterns reads patterns. Each text may be a comma-separated list.
func ParseTablePatterns(texts ...string) (TablePatterns, error) {
	var patterns TablePatterns
	for _, text := range texts {
		if err := patterns.Set(text); err != nil {
			return nil, err
		}
	}
	return patterns, nil
}

// Set adds the patterns in text.
func (p *TablePatterns) Set(text string) error {
	if len(text) > maxTextBytes || !utf8.ValidString(text) {
		return fmt.Errorf("want table names in UTF-8, of at most %d bytes in all", maxTextBytes)
	}
	for rest := strings.Trim(text, " \t\r\n\ufeff"); ; {
		parts := firstPattern.FindStringSubmatch(rest)
		if parts == nil || slices.ContainsFunc(parts[1:], isMistyped) {
			return errors.New("want DATABASE.TABLE or TABLE, with * and ? as wildcards; " +
				"put backticks around a name that has dots, commas or quotes")
		}
		one := pattern{text: parts[2], database: compile("*"), name: compile(parts[2])}
		if parts[1] != "" {
			one.text, one.database = parts[1]+"."+parts[2], compile(parts[1])
		}
		*p = append(*p, one)
		rest = rest[len(parts[0]):]
		if rest == "" {
			return nil
		}
	}
}

// isMistyped catches bare names that would silently match nothing.
func isMistyped(name string) bool {
	return name != "" && name[0] != '`' && (strings.TrimSpace(name) != name || strings.ContainsAny(name, `'"\`))
}

var wildcards = strings.NewReplacer(`\*`, ".*", "%", ".*", `\?`, ".")

func compile(name string) *regexp.Regexp {
	if name[0] == '`' {
		return regexp.MustCompile("^" + regexp.QuoteMeta(strings.ReplaceAll(name[1:len(name)-1], "``", "`")) + "$")
	}
	return regexp.MustCompile("(?is)^" + wildcards.Replace(regexp.QuoteMeta(name)) + "$")
}

// Match reports whether a table is selected. An empty name stands for all tables of the
// database, and matches if any of them could.
func (p TablePatterns) Match(database, name string) bool {
	return len(p) == 0 || slices.ContainsFunc(p, func(one pattern) bool {
		return one.database.MatchString(database) && (name == "" || one.name.MatchString(name))
	})
}

// MatchAll reports whether one of the patterns matches every table of a database.
func (p TablePatterns) MatchAll(database string) bool {
	// No table has such a name, so only a pattern without any letters matches both.
	return slices.ContainsFunc(p, func(one pattern) bool {
		return one.database.MatchString(database) && one.name.MatchString("") && one.name.MatchString("\x00")
	})
}

// String returns the patterns as Set reads them.
func (p TablePatterns) String() string {
	texts := make([]string, len(p))
	for i, one := range p {
		texts[i] = one.text
	}
	return strings.Join(texts, ",")
}

// Type names the value in a command's help.
func (TablePatterns) Type() string { return "db.table" }

// FormatTableName returns a pattern for one table, with backticks only where they are needed. An
// empty name gives one for the whole database.
func FormatTableName(database, name string) string {
	if name == "" {
		return QuotePattern(database) + ".*"
	}
	return QuotePattern(database) + "." + QuotePattern(name)
}

// QuotePattern puts a name in backticks, unless it is plain.
func QuotePattern(name string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_$-", r)
	}
	if !strings.ContainsFunc(name, special) {
		return name
	}
	return QuoteName(name)
}
