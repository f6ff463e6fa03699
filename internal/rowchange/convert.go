package rowchange

import (
	"slices"
	"sort"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/schema/table"
)

// A conversion turns the images of one Table_map into those of its [Table].
type conversion struct {
	table *Table
	stage *Stage
	// direct is whether they are the same.
	direct bool
}

func newConversion(t *Table, s *Stage, logged *rows.Table) conversion {
	direct := len(t.Columns) == len(s.Columns)
	for n, i := range s.Columns {
		c := &t.Columns[i]
		now := c.forms[c.formAt(s.index):]
		direct = direct && n == i && logged.Columns[n].SameLayout(c.Logged) && !slices.ContainsFunc(now, func(f form) bool {
			return !f.SameValues(now[0].Column) || f.Expression != now[0].Expression || f.Length != now[0].Length
		})
	}
	return conversion{t, s, direct}
}

// convert returns the image in dst, unless it needs no change. A value that cannot be converted is
// Absent, and so is a generated one, whose expression may have changed.
func (c conversion) convert(p *rows.Parser, dst, logged Image) Image {
	if len(logged) == 0 {
		return nil
	} else if c.direct {
		return logged
	}
	dst = dst[:0]
	for i := range c.table.Columns {
		dst = append(dst, c.table.Columns[i].earlier)
	}
	for n, i := range c.stage.Columns {
		column := &c.table.Columns[i]
		if dst[i] = (rows.Value{Column: column.Logged}); !column.IsComputed() {
			dst[i], _ = column.convert(p, logged[n], column.formAt(c.stage.index)) // see Change.Unconverted
		}
	}
	return dst
}

func (c *Column) formAt(stage int) int {
	return max(sort.Search(len(c.forms), func(i int) bool { return c.forms[i].stage > stage })-1, 0)
}

// convert takes a value through each ALTER TABLE after one of the column's forms.
func (c *Column) convert(p *rows.Parser, v rows.Value, first int) (_ rows.Value, err error) {
	if own := c.forms[first].logged; v.Column.SameLayout(own) {
		v.Column = own
	}
	for i := first; i < len(c.forms) && err == nil; i++ {
		next := c.forms[i]
		if v, err = p.Convert(&v, next.logged); err == nil && i > first && !keepsValue(c.forms[i-1].Column, next.Column, &v) {
			err = rows.ErrUnfit
		}
	}
	if v.Column = c.Logged; err != nil {
		return rows.Value{Column: c.Logged}, err
	}
	return v, nil
}

// keepsValue checks what a Table_map does not show of a change of type. v is the converted value.
func keepsValue(from, to *table.Column, v *rows.Value) bool {
	switch {
	case v.State != rows.Present:
		return true
	case from.Type.Class == table.Other || to.Type.Class == table.Other:
		return from.Type == to.Type
	case to.Type.Class == table.Float:
		return to.Length == 0 || to.Length >= from.Length && to.Scale == from.Scale && from.Length > 0
	case to.Type.Class == table.Geometry:
		return (from.Type == to.Type || to.Type.Name == "geometry") && (!to.HasSRID || from.HasSRID && from.SRID == to.SRID)
	case from.LossyMembers || to.LossyMembers:
		return from.SameValues(to)
	case to.Type.HasCharset() && to.Type.Class == table.String:
		text, err := v.AppendPlain(nil)
		return err == nil && utf8.RuneCount(text) <= int(to.Length) && (to.Collation != nil || from.Collation == nil || charset.IsASCII(text))
	}
	return true
}
