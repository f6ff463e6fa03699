package events

import (
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/printable"
)

func (t *table) jsonTitle() []byte {
	if t.title == nil {
		t.title = printable.AppendJSON([]byte(`,"database":`), []byte(t.Database))
		t.title = object(t.title).str("table", t.Name)
	}
	return t.title
}

func (t *table) jsonLabels() [][]byte {
	for i := len(t.labels); i < len(t.Columns); i++ {
		t.labels = append(t.labels, printable.AppendJSON(nil, []byte(t.columnName(i))))
	}
	return t.labels
}

func (f *jsonFormat) appendTable(o object, t *table) object {
	o = append(o, t.jsonTitle()...).uint("table_id", t.ID)
	if !f.withColumns {
		return o
	}
	if t.definition == nil {
		t.definition = t.jsonDefinition()
	}
	return append(o, t.definition...)
}

func (t *table) jsonDefinition() object {
	o := object(`,"columns":[`)
	for i := range t.Columns {
		o = appendColumn(o.next().raw("{").str("name", t.columnName(i)), &t.Columns[i]).raw("}")
	}
	o = o.raw("]")
	if t.Unknown != "" {
		o = o.str("columns_unknown", t.Unknown)
	}
	if len(t.PrimaryKey) == 0 {
		return o
	}
	o = o.raw(`,"primary_key":[`)
	for _, part := range t.PrimaryKey {
		o = append(o.next(), t.jsonLabels()[part.Column]...)
	}
	return o.raw("]")
}

func appendColumn(o object, c *rows.Column) object {
	o = o.str("type", c.TypeName()).bool("nullable", c.Nullable).flag("invisible", c.Invisible)
	if c.Sign != rows.SignUnknown {
		o = o.bool("unsigned", c.Sign == rows.Unsigned)
	}
	if c.Charset != nil {
		o = o.str("charset", c.Charset.Name)
	}
	if c.Members == nil {
		return o
	}
	o = o.raw(`,"members":[`)
	for _, member := range c.Members {
		o = o.next().text(memberText(c, member))
	}
	return o.raw("]")
}

func (f *jsonFormat) appendChanges(o object, e *entry) object {
	kind := rows.KindOf(e.Data.Type())
	if e.table != nil && e.table.Name != "" {
		o = append(o, e.table.jsonTitle()...)
		changes := f.changesTo(sqlparse.Table{Database: e.table.Database, Name: e.table.Name})
		changes.AddRows(kind, e.rowCount, len(e.Data))
	}
	o = o.str("kind", kind.String())
	if e.unreadable != nil {
		return o.str("unreadable", e.unreadable.Error())
	}
	for _, check := range e.disabledChecks() {
		o = o.bool(check, false)
	}
	return o.int("rows", int64(e.rowCount))
}

func (f *jsonFormat) appendRow(dst []byte, e *entry, row *rows.Row) []byte {
	o := append(append(object(dst).raw(`{"type":"row"`), f.shared...), e.table.jsonTitle()...)
	o = o.raw(`,"kind":"`).raw(e.changes.Kind.String()).raw(`"`)
	if e.changes.Kind != rows.Insert {
		o = appendValues(o.key("before"), e.table, row.Before.Values)
	}
	if e.changes.Kind != rows.Delete {
		o = appendValues(o.key("after"), e.table, row.After.Values)
	}
	return o.raw("}\n")
}

func appendValues(o object, t *table, values []rows.Value) object {
	o, labels := o.raw("{"), t.jsonLabels()
	for i := range values {
		if values[i].State != rows.Absent {
			o = values[i].AppendJSONOrInvalid(append(append(o.next(), labels[i]...), ':'))
		}
	}
	return o.raw("}")
}
