package transform

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/ddl"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A columnMask is a rule that has been found to fit a column.
type columnMask struct {
	*maskRule
	column *table.Column
	// comparison is nil for bytes. unique is whether the column is part of a unique key.
	comparison        *charset.Comparison
	foldsCase, unique bool
}

// masksOf returns the mask of each of a table's logged columns, or nil if it has none. It refuses a
// table that cannot be sent without revealing something.
func (s scope) masksOf(t schema.Table) (masks []*columnMask, err error) {
	if !s.keepsSecrets() || t.View {
		return nil, nil
	}
	earlier, later := s.ancestry(t.Name)
	d := t.Definition
	if d == nil {
		if earlier.Selected != nil || slices.ContainsFunc(slices.Concat([]table.Name{t.Name}, earlier.Tables, later.Tables), s.masksIn) {
			return nil, refuseUnknown("cannot tell what to mask in "+format(t.Name), t.Unknown)
		}
		return nil, nil
	}
	columns := d.LoggedColumns(s.version)
	masks = make([]*columnMask, len(columns))
	for i, c := range d.Columns {
		switch r := s.ruleFor(t.Name, c.Name, &earlier); {
		case r.masks():
			masks[i], err = s.fit(r, d, c)
		case r == nil:
			err = s.checkUnmasked(t.Name, c, &earlier, &later)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(checkGenerated(d, masks), s.checkParents(d, masks)); err != nil || !slices.ContainsFunc(masks, isSet) {
		return nil, err
	}
	for i, c := range columns {
		if table.IsHashColumn(c.Name) && i >= len(d.Columns) { // which MariaDB computes again
			masks[i] = &columnMask{maskRule: &maskRule{method: methodNull}, column: c}
		}
	}
	return masks, nil
}

func isSet(m *columnMask) bool { return m != nil }

// checkUnmasked refuses a column that no rule names, if its values may be those of a masked or excluded one.
func (s scope) checkUnmasked(name table.Name, c *table.Column, earlier, later *schema.Ancestry) error {
	if r := s.ruleFor(name, c.Name, later); r.masks() {
		return refuse("%s is later renamed to a column that %s masks; add a mask for this earlier name", formatColumn(name, c.Name), r)
	}
	if i := slices.IndexFunc(earlier.Tables, func(other table.Name) bool { return !s.Sees(other) }); i >= 0 && earlier.Selected == nil {
		return refuse("%s was renamed or copied from the excluded %s; exclude it too, or give its columns a mask, which may be keep",
			format(name), format(earlier.Tables[i]))
	}
	for _, original := range earlier.NamesOf(c.Name) {
		sources, selected := earlier.Selected[original]
		if selected && !slices.ContainsFunc(sources, s.Sees) {
			return refuse("CREATE TABLE … SELECT may have filled %s from a masked or excluded column; exclude the table, or give the column a mask, "+
				"which may be keep", formatColumn(name, c.Name))
		}
	}
	return nil
}

// fit refuses a rule whose results the column cannot hold, or that would break one of the table's keys.
func (s scope) fit(r *maskRule, d *table.Definition, c *table.Column) (*columnMask, error) {
	m := &columnMask{maskRule: r, column: c}
	if r.method.keepsKeys() && c.Type.HasCharset() && c.Type.Class != table.Enumerated {
		if c.Collation == nil {
			return nil, refuseUnknown("cannot mask "+formatColumn(d.Name, c.Name), "its collation is unknown")
		}
		var known bool
		if m.comparison, known = c.Comparison(); !known {
			m.comparison, _ = c.Collation.Charset.Comparison("bin")
		}
		m.foldsCase = strings.HasSuffix(c.Collation.String(), "_ci")
	}
	if problem := cmp.Or(m.whyUnfit(d, s.version), m.checkKeys(d)); problem != "" {
		return nil, refuse("the mask %s does not fit %s: %s", r, formatColumn(d.Name, c.Name), problem)
	}
	return m, nil
}

func (m *columnMask) whyUnfit(d *table.Definition, v binlog.ServerVersion) string {
	c := m.column
	isString := c.Type.Class == table.String || c.Type.Class == table.LargeString
	isJSON := c.Type == table.JSON || strings.HasPrefix(strings.ToLower(c.Check), "json_valid(")
	switch by := d.Partitioning; {
	case c.Generation >= table.RowStart:
		return "system versioning depends on it; exclude the table"
	case by != nil && (ddl.Mentions(by.Method, c.Name) || ddl.Mentions(by.Subpartitions, c.Name)):
		return "the table is partitioned by it, so DROP PARTITION would drop other rows; exclude the table"
	case m.method == methodNull && c.NotNull:
		return "it is NOT NULL; use constant:VALUE or hash"
	case m.method == methodConstant && (!holds(d, c, m.constant, v) || isJSON && !json.Valid([]byte(m.constant))):
		return "its type, " + c.ColumnType(v) + ", cannot hold that value"
	case m.method == methodHash && (isJSON || !isString && c.Type.Class != table.Integer):
		return "hash is for integers, text and bytes, but not JSON or " + c.DataType(v) + "; use null or constant:VALUE"
	case m.method == methodEmail && (isJSON || !isString || c.Type.Class == table.String && int(c.Length) < emailLength):
		return fmt.Sprintf("email needs a column for text of %d characters; use hash or, in a later rule for this column, keep", emailLength)
	}
	return ""
}

// holds reports whether a column can store a text exactly.
func holds(d *table.Definition, c *table.Column, text string, v binlog.ServerVersion) bool {
	logged, err := d.TableMap(v, nil)
	if err != nil || c.Type.Class == table.Geometry || c.Type == table.Vector {
		return false
	}
	_, err = c.Parse(new(rows.Parser), &logged.Columns[d.ColumnIndex(c.Name)], []byte(text))
	return err == nil && (c.Type.Class != table.String || !c.Type.HasCharset() || utf8.RuneCountInString(text) <= int(c.Length))
}

// checkKeys sets m.unique, and returns what is wrong.
func (m *columnMask) checkKeys(d *table.Definition) (problem string) {
	for _, x := range d.Indexes {
		i := slices.IndexFunc(x.Parts, func(p table.IndexPart) bool {
			return p.Column == m.column.Name || ddl.Mentions(p.Expression, m.column.Name)
		})
		switch {
		case i < 0:
		case m.column.IsVirtual():
			return "it is virtual and has an index, which a replica computes itself; exclude the table"
		case !x.IsUnique():
		case m.method == methodConstant:
			return "it is in the unique key " + x.Name + "; use hash"
		case m.method.keepsKeys() && x.Parts[i].Prefix > 0 && x.Parts[i].Prefix < hashLength:
			return fmt.Sprintf("the unique key %s covers fewer than %d of its characters, so masked values could collide", x.Name, hashLength)
		default:
			m.unique = true
		}
	}
	return ""
}

// checkGenerated refuses a generated column that reveals a masked one, or is computed from unmasked ones.
func checkGenerated(d *table.Definition, masks []*columnMask) error {
	for i, c := range d.Columns {
		if !c.IsComputed() {
			for _, m := range masks {
				if m != nil && masks[i] == nil && c.DefaultKind > table.Literal && ddl.Mentions(c.Default, m.column.Name) {
					return refuse("the default of %s would reveal the masked %s; mask it too", formatColumn(d.Name, c.Name), m.column.Name)
				}
			}
			continue
		}
		source := slices.IndexFunc(masks, func(m *columnMask) bool { return m != nil && ddl.Mentions(c.Expression, m.column.Name) })
		if source >= 0 && masks[i] == nil {
			return refuse("the generated column %s would reveal the masked %s; mask it too", formatColumn(d.Name, c.Name), d.Columns[source].Name)
		} else if source < 0 && masks[i] != nil {
			return refuse("the mask %s does not hide %s, which is generated from columns that are not masked; mask those too",
				masks[i].maskRule, formatColumn(d.Name, c.Name))
		}
	}
	return nil
}

// checkParents requires that a foreign key's two sides still match.
func (s scope) checkParents(d *table.Definition, masks []*columnMask) error {
	for _, key := range d.ForeignKeys {
		ancestry, _ := s.ancestry(key.Parent)
		for n, column := range key.Columns[:min(len(key.Columns), len(key.ParentColumns))] {
			own, theirs := methodKeep, methodKeep
			if i := d.ColumnIndex(column); i >= 0 && masks[i] != nil {
				own = masks[i].method
			}
			if r := s.ruleFor(key.Parent, key.ParentColumns[n], &ancestry); r != nil {
				theirs = r.method
			}
			fits := own == theirs && (own == methodKeep || own.keepsKeys()) || own == methodNull && !key.Acts() || !s.Sees(key.Parent) && own != methodKeep
			if !fits {
				return refuse("%s refers to %s, so both need the same mask, either hash or email",
					formatColumn(d.Name, column), formatColumn(key.Parent, key.ParentColumns[n]))
			}
		}
	}
	return nil
}

// checkAlter refuses a change after which a replica's masked keys would differ from the newly masked ones.
func checkAlter(before, after []*columnMask, d *table.Definition) error {
	for _, m := range after {
		i := slices.IndexFunc(before, func(old *columnMask) bool { return m != nil && old != nil && old.column.Name == m.column.Name })
		if i < 0 || !m.method.keepsKeys() {
			continue
		}
		old := before[i].column
		isKey := m.unique || d.PrimaryKey() == nil || slices.ContainsFunc(d.ForeignKeys, func(k *table.ForeignKey) bool { return hasName(k.Columns, old.Name) })
		if (old.Type.Class == table.Integer) != (m.column.Type.Class == table.Integer) || isKey && !m.comparison.SameAs(before[i].comparison) {
			return refuse("the statement changes how the values of %s compare, and so what they are masked as; seed the replica again from a later dump",
				formatColumn(d.Name, old.Name))
		}
	}
	return nil
}
