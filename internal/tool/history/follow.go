package history

import (
	"bytes"
	"slices"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/rowindex"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/internal/where"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// maxProbes limits the rows of a table that are looked up in the row index. With more, few blocks would be skipped.
const maxProbes = 256

// A probe has the values of some columns, by their last names.
type probe map[string]rows.Value

// want adds a hash to a set, with the probe for the rows that it stands for. It reports whether that is new.
func (p *pass) want(set map[uint64]bool, hash uint64, t *rowchange.Table, columns []int, values rowchange.Image, from []int) bool {
	if set[hash] {
		return false
	}
	if set[hash] = true; len(p.probes[t.Number]) <= maxProbes {
		next := probe{}
		for n, i := range columns {
			v := values[from[n]]
			v.Raw = bytes.Clone(v.Raw)
			next[t.Columns[i].Name] = v
		}
		p.probes[t.Number] = append(p.probes[t.Number], next)
		clear(p.queries)
	}
	return true
}

// wantRow follows the row with an image's key. missed is whether this pass may have overlooked changes to it.
func (p *pass) wantRow(t *followedTable, image rowchange.Image, missed bool) {
	if key, known := t.key.Hash(image); known && p.want(p.wanted, key, t.Table, t.key.Columns, image, t.key.Columns) && missed {
		p.reader.Repeat()
	}
}

// wantsRow reports whether a row is followed.
func (p *pass) wantsRow(table *rowchange.Table, image rowchange.Image) bool {
	t := p.tables[table]
	if t.matcher != nil {
		key, _ := t.key.Hash(image)
		if matches, _ := t.matcher.Matches(image); matches || p.wanted[key] {
			return true
		}
	}
	return slices.ContainsFunc(t.Children(), func(k *rowchange.ForeignKey) bool {
		parent, refers := k.ParentKey.Hash(image)
		return refers && p.wanted[parent]
	})
}

// followParents follows the rows that a followed row refers to, and the children that it brings along from an old key.
func (p *pass) followParents(t *followedTable, c *rowchange.Change) {
	for _, image := range [...]rowchange.Image{c.Before, c.After} {
		for _, k := range t.Parents() {
			p.wantParent(k, image, k.ChildKey)
		}
		for _, k := range t.Children() {
			if parent, refers := k.ParentKey.Hash(image); refers {
				p.parents[parent] = ""
			}
		}
	}
	for _, k := range t.Children() {
		now, _ := k.ParentKey.Hash(c.After)
		if was, refers := k.ParentKey.Hash(c.Before); refers && p.wanted[now] && k.UnloggedAction(c) == rowchange.CascadeUpdate {
			p.wantParent(k, c.Before, k.ParentKey)
			if p.want(p.wantedChildren, was, k.Child, k.ChildKey.Columns, c.Before, k.ParentKey.Columns) {
				p.reader.Repeat()
			}
		}
	}
}

// wantParent follows the parent whose key an image has, in the columns of one side of a foreign key.
func (p *pass) wantParent(k *rowchange.ForeignKey, image rowchange.Image, side *rowchange.Key) {
	parent, refers := side.Hash(image)
	if !refers || !k.Acts() || k.ParentKey.Columns == nil {
		return
	}
	hasAncestors := len(k.Parent.Ancestors()) > 0
	if _, seen := p.parents[parent]; !seen && hasAncestors {
		p.parents[parent] = k.Parent.String()
	}
	// Its earlier changes matter if they show its own parent, or an earlier key.
	isNew := p.want(p.wanted, parent, k.Parent, k.ParentKey.Columns, image, side.Columns)
	if isNew && (hasAncestors || k.ActionOn(rows.Update) == rowchange.CascadeUpdate) {
		p.reader.Repeat()
	}
}

// wantNamedParents follows the parents that the conditions name, since a row may have come to them by a cascade alone.
func (p *pass) wantNamedParents(t *followedTable) {
	for _, k := range t.Parents() {
		images := []rowchange.Image{t.NewImage()}
		for _, term := range t.matcher.Terms {
			if !slices.Contains(k.ChildKey.Columns, term.Index) {
				continue
			}
			var combined []rowchange.Image
			for i := 0; i < len(images)*len(term.Values) && i < maxProbes; i++ {
				combined = append(combined, slices.Clone(images[i%len(images)]))
				combined[i][term.Index] = term.Values[i/len(images)]
			}
			images = combined
		}
		for _, image := range images {
			if k.ActionOn(rows.Update) == rowchange.CascadeUpdate {
				p.wantParent(k, image, k.ChildKey)
			}
		}
	}
}

func (p *pass) queryFor(name table.Name, at binlog.Position) *rowindex.Query {
	for _, t := range p.byName[name] {
		if s := t.StageAt(at); s != nil && s.Name == name {
			if p.queries[s] == nil {
				p.queries[s] = p.newQuery(t, s)
			}
			return p.queries[s]
		}
	}
	if p.selects(name) {
		return rowindex.AllRows
	}
	return nil
}

func (p *pass) newQuery(t *followedTable, s *rowchange.Stage) *rowindex.Query {
	if s.Map == nil || len(p.probes[t.Number]) > maxProbes {
		return rowindex.AllRows
	}
	var alternatives [][]where.Term
	if t.matcher != nil && t.matcher.Terms != nil {
		var terms []where.Term
		for _, term := range t.matcher.Terms {
			terms = appendTerm(terms, t.Table, s, term.Index, term.Values...)
		}
		alternatives = append(alternatives, terms)
	}
	for _, probe := range p.probes[t.Number] {
		var terms []where.Term
		for name, value := range probe {
			terms = appendTerm(terms, t.Table, s, t.Column(name).Index, value)
		}
		alternatives = append(alternatives, terms)
	}
	return rowindex.NewQuery(s.Map, alternatives...)
}

// appendTerm appends that a column has one of some values, as a stage holds them. It appends nothing
// if other values of that stage may equal them now.
func appendTerm(terms []where.Term, t *rowchange.Table, s *rowchange.Stage, column int, values ...rows.Value) []where.Term {
	n := slices.Index(s.Columns, column)
	if n < 0 || n >= len(s.Definition.Columns) {
		return terms
	}
	then, now := s.Definition.Columns[n], t.Columns[column]
	if then.Collation != now.Collation || then.Type != now.Type && (then.Type.Class != table.Integer || now.Type.Class != table.Integer) {
		return terms
	}
	term := where.Term{Column: where.Column{Index: n, Logged: &s.Map.Columns[n], Defined: then}}
	for i := range values {
		v, err := new(rows.Parser).Convert(&values[i], term.Logged)
		if err != nil {
			return terms
		}
		term.Values = append(term.Values, v)
	}
	return append(terms, term)
}
