package ddl

import (
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema/table"
)

const modePipesAsConcat = 1 << 1

// copyUntil reads tokens up to a closing parenthesis without an opening one, or to one outside
// parentheses for which stop is true. It returns them without comments, and quoted for the
// default sql_mode, so that the text can be put into another statement.
func (p *parser) copyUntil(stop func() bool) string {
	var text strings.Builder
	for depth, end := 0, -1; !p.atEnd() && (depth > 0 || !p.Token.Is(")") && !stop()); p.Advance() {
		t := p.Token
		if end >= 0 && t.Offset > end {
			text.WriteByte(' ')
		}
		if t.Is("-") && t.Offset >= 1 && t.Offset == end && p.text[end-1] == '-' {
			text.WriteByte(' ') // two dashes and a space would begin a comment
		}
		end = t.End()
		switch {
		case t.Kind == sqlparse.String:
			text.WriteString(sqlparse.QuoteText(p.Unquote(t)))
			continue
		case t.Kind == sqlparse.QuotedName:
			text.WriteString(sqlparse.QuoteName(p.Unquote(t)))
			continue
		case t.Is("("):
			depth++
		case t.Is(")"):
			depth--
		case t.Is("|") && p.Peek().Is("|") && p.session.inMode(modePipesAsConcat):
			p.changesMeaning = true
		}
		text.Write(t.Text)
	}
	return text.String()
}

// parenthesized returns what is between the next parentheses.
func (p *parser) parenthesized() string {
	p.expect("(")
	text := p.copyUntil(func() bool { return false })
	if text == "" {
		p.unexpected()
	}
	p.expect(")")
	return text
}

// replaceColumn returns an expression with another name for a column, and whether it has that column.
func replaceColumn(expression, old, name string) (_ string, found bool) {
	if expression == "" {
		return "", false
	}
	var text strings.Builder
	p, copied := sqlparse.NewParser([]byte(expression), sqlparse.Session{}), 0
	for ; p.Token.Kind != sqlparse.EOF; p.Advance() {
		if t := p.Token; t.IsName() && table.SameName(p.Unquote(t), old) && !p.Peek().Is("(", ".") {
			text.WriteString(expression[copied:t.Offset] + sqlparse.QuoteName(name))
			copied, found = t.End(), true
		}
	}
	return text.String() + expression[copied:], found
}

// Mentions reports whether an expression has a column.
func Mentions(expression, column string) bool {
	_, found := replaceColumn(expression, column, column)
	return found
}
