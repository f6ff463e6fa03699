package flashback

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/rowchange"
)

// ColumnLists name columns by table. A *ColumnLists is a flag value, and each use of the flag adds one
// list: shop.orders=id,line or shop.orders=1,2.
type ColumnLists []columnList

type columnList struct {
	text    string
	tables  sqlparse.TablePatterns
	columns []string
}

// Set adds the list in text.
func (l *ColumnLists) Set(text string) error {
	tables, columns := splitUnquoted(text, '='), []string{""}
	if len(tables) == 2 {
		columns = splitUnquoted(tables[1], ',')
	}
	if slices.Contains(columns, "") {
		return errors.New("want TABLE=COLUMNS, with column names or numbers from 1, as in shop.orders=1,2")
	}
	patterns, err := sqlparse.ParseTablePatterns(tables[0])
	if err == nil {
		*l = append(*l, columnList{strings.TrimSpace(text), patterns, columns})
	}
	return err
}

// splitUnquoted splits at each separator outside backticks, and trims the parts.
func splitUnquoted(text string, separator byte) (parts []string) {
	start, quoted := 0, false
	for i := range len(text) {
		quoted = quoted != (text[i] == '`')
		if text[i] == separator && !quoted {
			parts, start = append(parts, strings.TrimSpace(text[start:i])), i+1
		}
	}
	return append(parts, strings.TrimSpace(text[start:]))
}

// String returns the lists as they were given.
func (l ColumnLists) String() string {
	texts := make([]string, len(l))
	for i, list := range l {
		texts[i] = list.text
	}
	return strings.Join(texts, " ")
}

// Type names the value in a command's help.
func (ColumnLists) Type() string { return "table=columns" }

// of returns the indexes of the columns that are listed for a table.
func (l ColumnLists) of(t *rowchange.Table) (columns []int, err error) {
	for _, list := range l {
		if !t.HasName(list.tables) {
			continue
		}
		for _, name := range list.columns {
			column := t.Column(columnName(name))
			if column == nil || column.Index >= t.Width {
				return nil, fmt.Errorf("%s: %s has no column %s; give a name, or a number from 1 to %d", list.text, t, name, t.Width)
			}
			columns = append(columns, column.Index)
		}
	}
	return columns, nil
}

// columnName spells a name or a number as [rowchange.Table.Column] takes it.
func columnName(text string) string {
	if _, err := strconv.Atoi(text); err == nil {
		return "@" + text
	} else if text[0] != '`' {
		return text
	}
	p := sqlparse.NewParser([]byte(text), sqlparse.Session{})
	return p.Name()
}

// checkUsed returns an error for a list that matches none of the tables, which suggests a typo.
func (l ColumnLists) checkUsed(flag string, tables []*undoTable) error {
	for _, list := range l {
		if !slices.ContainsFunc(tables, func(t *undoTable) bool { return t.HasName(list.tables) }) {
			return fmt.Errorf("%s %s matches no table that is being undone; check its spelling", flag, list.text)
		}
	}
	return nil
}
