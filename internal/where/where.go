// Package where selects rows by the values of their columns.
package where

import (
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema/table"
)

// Conditions are those of --where, to which each use of the flag adds. An image must have one of the
// given values in each of the given columns.
type Conditions []condition

type condition struct {
	column string
	values []literal
	// aliases are the definitions of that column under its other names.
	aliases []*table.Column
}

// A literal is a value as it was typed.
type literal struct {
	text string
	// quoted is whether it is only text, and not NULL or a hexadecimal number.
	quoted bool
}

const maxConditionBytes = 64 << 10

var conditionText = regexp.MustCompile("(?s)^(`(?:[^`]|``)+`|[^`=<>!]*[^`=<>!\\s])\\s*=\\s*(.*)$")

// Set adds COLUMN=VALUE.
func (c *Conditions) Set(text string) error {
	parts := conditionText.FindStringSubmatch(strings.Trim(text, " \t\r\n\ufeff"))
	switch {
	case parts == nil || len(text) > maxConditionBytes || !utf8.ValidString(text) || strings.HasPrefix(parts[2], "="):
		return errors.New("want COLUMN=VALUE, as in id=4711; give the flag again for more columns or values")
	case parts[2] == "":
		return fmt.Errorf("the value is missing; write %s='' for the empty string", parts[1])
	}
	column, value := parts[1], literal{text: parts[2]}
	if column[0] == '`' {
		column = strings.ReplaceAll(column[1:len(column)-1], "``", "`")
	}
	if p := sqlparse.NewParser([]byte(value.text), sqlparse.Session{}); p.Token.Kind == sqlparse.String && len(p.Token.Text) == len(value.text) {
		value = literal{text: p.Unquote(p.Token), quoted: true}
	}
	i := slices.IndexFunc(*c, func(other condition) bool { return table.SameName(other.column, column) })
	if i < 0 {
		i, *c = len(*c), append(*c, condition{column: column})
	}
	(*c)[i].values = append((*c)[i].values, value)
	return nil
}

// String returns the conditions as Set reads them, with spaces between.
func (c Conditions) String() string {
	var texts []string
	for _, one := range c {
		for _, value := range one.values {
			if value.quoted {
				value.text = sqlparse.QuoteText(value.text)
			}
			texts = append(texts, sqlparse.QuotePattern(one.column)+"="+value.text)
		}
	}
	return strings.Join(texts, " ")
}

// WithAliases returns conditions that [Conditions.ForMap] also applies to the columns which of returns for a name.
func (c Conditions) WithAliases(of func(name string) []*table.Column) Conditions {
	c = slices.Clone(c)
	for i := range c {
		c[i].aliases = of(c[i].column)
	}
	return c
}

// Type names the value in a command's help.
func (Conditions) Type() string { return "column=value" }

// A Column is one of an image.
type Column struct {
	Index  int
	Logged *rows.Column
	// Defined is nil if the table's definition is unknown.
	Defined *table.Column
}

// A Term says that a column has one of some values.
type Term struct {
	Column
	Values []rows.Value

	comparison *charset.Comparison
	keys       map[string]bool
	null       bool
}

// A Matcher applies conditions to the images of one table.
type Matcher struct {
	// Terms is nil if no image can match, and Impossible then says why.
	Terms      []Term
	Impossible string
	scratch    []byte
}

// For returns the Matcher for a table. find returns nil for a name that is not a column's.
func (c Conditions) For(find func(name string) *Column) *Matcher {
	m := &Matcher{}
	for _, one := range c {
		column := find(one.column)
		if column == nil {
			return &Matcher{Impossible: "has no column " + one.column}
		}
		term := newTerm(*column, one.values)
		if len(term.Values) == 0 {
			return &Matcher{Impossible: fmt.Sprintf("cannot hold %q in its column %s, which is %s", one.values[0].text, one.column, column.Logged.TypeName())}
		}
		m.Terms = append(m.Terms, term)
	}
	return m
}

// ForMap is For with the columns of a Table_map, which @1 and so on name too. d may be nil.
func (c Conditions) ForMap(logged *rows.Table, d *table.Definition) *Matcher {
	return c.For(func(name string) *Column {
		i := IndexOf(logged, name)
		if i < 0 && d != nil {
			aliases := c[slices.IndexFunc(c, func(one condition) bool { return one.column == name })].aliases
			i = slices.IndexFunc(d.Columns, func(defined *table.Column) bool { return slices.Contains(aliases, defined) })
		}
		if i < 0 {
			return nil
		}
		column := &Column{Index: i, Logged: &logged.Columns[i]}
		if d != nil && i < len(d.Columns) {
			column.Defined = d.Columns[i]
		}
		return column
	})
}

// IndexOf returns that of a column with a name, or with a number as in @1, or else -1.
func IndexOf(logged *rows.Table, name string) int {
	if digits, numbered := strings.CutPrefix(name, "@"); numbered {
		if n, err := strconv.Atoi(digits); err == nil && n >= 1 && n <= len(logged.Columns) {
			return n - 1
		}
	}
	return slices.IndexFunc(logged.Columns, func(c rows.Column) bool { return table.SameName(c.Name, name) })
}

func newTerm(column Column, literals []literal) Term {
	term := Term{Column: column, keys: map[string]bool{}}
	if column.Defined != nil {
		term.comparison, _ = column.Defined.Comparison() // or else bytes are compared
	}
	for _, l := range literals {
		if v, err := l.valueOf(column); err == nil {
			term.Values, term.null = append(term.Values, v), term.null || v.State == rows.Null
			term.keys[string(v.AppendKey(nil, term.comparison, 0))] = v.State == rows.Present || term.keys[""]
		}
	}
	return term
}

// valueOf reads a value as `binlogd events` prints it, or as SQL has it.
func (l literal) valueOf(column Column) (rows.Value, error) {
	p, logged, text := new(rows.Parser), column.Logged, l.text
	if !l.quoted && strings.EqualFold(text, "NULL") {
		return rows.Value{Column: logged, State: rows.Null}, nil
	}
	isBytes := logged.Charset == nil || logged.IsBinary()
	if digits, isHex := strings.CutPrefix(strings.ToLower(text), "0x"); isHex && !l.quoted && isBytes {
		if data, err := hex.DecodeString(digits); err == nil {
			return p.FromBytes(logged, data)
		}
	}
	parse := func(text string) (rows.Value, error) {
		if column.Defined != nil {
			return column.Defined.Parse(p, logged, []byte(text))
		}
		return p.Parse(logged, []byte(text))
	}
	v, err := parse(text)
	if err != nil {
		return parse(respell(text, logged))
	}
	return v, nil
}

// respell turns the other ways of writing a value into the one that SELECT prints.
func respell(text string, c *rows.Column) string {
	for _, member := range c.Members {
		if strings.EqualFold(string(member), text) {
			return string(member)
		}
	}
	if i := slices.Index([]string{"false", "true"}, strings.ToLower(text)); i >= 0 {
		return strconv.Itoa(i)
	}
	if bits, isBits := strings.CutPrefix(text, "b'"); isBits {
		if n, err := strconv.ParseUint(strings.TrimSuffix(bits, "'"), 2, 64); err == nil {
			return strconv.FormatUint(n, 10)
		}
	}
	if t, err := time.Parse(time.RFC3339Nano, strings.Replace(text, " ", "T", 1)); err == nil && c.IsTimestamp() {
		return t.UTC().Format("2006-01-02 15:04:05.999999")
	}
	return strings.Trim(strings.TrimSuffix(text, " UTC"), "'")
}

// Matches reports whether an image meets the conditions. An image that would, if it did not leave out
// a column, is only a possible match.
func (m *Matcher) Matches(image []rows.Value) (matches, possible bool) {
	if len(image) == 0 || m.Terms == nil {
		return false, false
	}
	matches = true
	for i := range m.Terms {
		term := &m.Terms[i]
		switch v := &image[term.Index]; v.State {
		case rows.Present:
			if m.scratch = v.AppendKey(m.scratch[:0], term.comparison, 0); !term.keys[string(m.scratch)] {
				return false, false
			}
		case rows.Null:
			if !term.null {
				return false, false
			}
		default:
			matches = false
		}
	}
	return matches, !matches
}

// MatchesChange is Matches for a change, whose old or new row may match.
func (m *Matcher) MatchesChange(before, after []rows.Value) (matches, possible bool) {
	matches, possible = m.Matches(before)
	if matches {
		return true, false
	}
	matches, possibleAfter := m.Matches(after)
	// What an update's new image leaves out has not changed.
	return matches, !matches && (possible || possibleAfter && len(before) == 0)
}
