package events

import (
	"fmt"
	"strconv"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/schema"
)

func (t *table) textTitle() []byte {
	if t.title == nil {
		t.title = appendLine(nil, sqlparse.FormatTableName(t.Database, t.Name))
	}
	return t.title
}

func (t *table) textLabels() [][]byte {
	for i := len(t.labels); i < len(t.Columns); i++ {
		name := t.columnName(i)
		if t.Columns[i].Name != "" {
			name = sqlparse.QuotePattern(name)
		}
		t.labels = append(t.labels, appendLine(nil, name))
	}
	return t.labels
}

// appendTable describes the columns only the first time that a table is printed.
func (f *textFormat) appendTable(dst []byte, t *table) []byte {
	first := t.title == nil
	dst = append(dst, t.textTitle()...)
	switch {
	case !first || !f.withColumns:
		return dst
	case f.defers:
		f.deferred = append(f.deferred, deferredDefinition{len(dst), t})
		return dst
	default:
		return f.appendColumnsOnce(dst, t)
	}
}

type describedTable struct {
	id             uint64
	database, name string
}

func (f *textFormat) appendColumnsOnce(dst []byte, t *table) []byte {
	const maxDescribed = 1 << 12
	key, columns := describedTable{t.ID, t.Database, t.Name}, appendColumns(nil, t)
	if f.described[key] == string(columns) {
		return dst
	}
	if f.described == nil || len(f.described) == maxDescribed {
		f.described = map[describedTable]string{}
	}
	f.described[key] = string(columns)
	return append(dst, columns...)
}

func appendColumns(dst []byte, t *table) []byte {
	labels, separator := t.textLabels(), " ("
	for i := range t.Columns {
		dst = appendDefinition(append(append(append(dst, separator...), labels[i]...), ' '), &t.Columns[i])
		separator = ", "
	}
	separator = ", PRIMARY KEY ("
	for _, part := range t.PrimaryKey {
		dst, separator = append(append(dst, separator...), labels[part.Column]...), ", "
	}
	if len(t.PrimaryKey) > 0 {
		dst = append(dst, ')')
	}
	if dst = append(dst, ')'); t.Unknown != "" {
		dst = appendLine(append(dst, "\n"+margin+"columns unknown: "...), schema.WithRemedy(t.Unknown))
	}
	return dst
}

func appendDefinition(dst []byte, c *rows.Column) []byte {
	dst = append(dst, c.TypeName()...)
	separator := byte('(')
	for _, member := range c.Members {
		text, _ := memberText(c, member)
		dst, separator = printable.AppendQuoted(append(dst, separator), text), ','
	}
	if len(c.Members) > 0 {
		dst = append(dst, ')')
	}
	if c.Sign == rows.Unsigned && c.Type != rows.TypeYear {
		dst = append(dst, " UNSIGNED"...)
	}
	if c.Charset != nil && !c.IsBinary() {
		dst = append(append(dst, ' '), c.Charset.Name...)
	}
	if !c.Nullable {
		dst = append(dst, " NOT NULL"...)
	}
	return dst
}

var rowKindLabels = [...]string{rows.Insert: " inserted", rows.Update: " updated", rows.Delete: " deleted"}

func appendChanges(dst []byte, e *entry) []byte {
	if e.table != nil && e.table.Name != "" {
		dst = append(append(dst, e.table.textTitle()...), ": "...)
	}
	if e.unreadable != nil {
		return fmt.Appendf(dst, "the rows cannot be read: %v", e.unreadable)
	}
	dst = append(strconv.AppendInt(dst, int64(e.rowCount), 10), rowKindLabels[e.changes.Kind]...)
	for _, check := range e.disabledChecks() {
		dst = append(append(append(dst, "  "...), check...), "=0"...)
	}
	return dst
}

func (f *textFormat) appendRow(dst []byte, e *entry, row *rows.Row) []byte {
	if e.changes.Kind != rows.Insert {
		dst = appendImage(append(dst, margin+"-"...), e.table, row.Before.Values, nil)
	}
	if e.changes.Kind != rows.Delete {
		dst = appendImage(append(dst, margin+"+"...), e.table, row.After.Values, row.Before.Values)
	}
	return dst
}

// appendImage marks with * the values that differ from the before image, if there is one.
func appendImage(dst []byte, t *table, values, before []rows.Value) []byte {
	labels, start := t.textLabels(), len(dst)
	for i := range values {
		v := &values[i]
		if v.State == rows.Absent {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(dst, ' ')
		if len(before) > 0 && !v.Same(&before[i]) {
			dst = append(dst, '*')
		}
		dst = v.AppendTextOrInvalid(append(append(dst, labels[i]...), '='))
	}
	return append(dst, '\n')
}
