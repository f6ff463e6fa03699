package history

import (
	"fmt"
	"maps"
	"slices"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/schema"
)

func (p *pass) note(text string) {
	const maxNotes = 20
	if text = "Note: " + printable.Line(text); !slices.Contains(p.notes, text) && len(p.notes) < maxNotes {
		p.notes = append(p.notes, text)
	}
}

// readOpaque accounts for what may have changed a row without showing it.
func (p *pass) readOpaque(o *rowchange.Opaque) error {
	switch {
	case o.Problem != nil && p.bounds.Past(o.Position):
		return rowchange.Stop
	case o.Problem != nil && o.Position.Compare(p.bounds.Start) >= 0:
		return o.Problem
	case o.KeepsRows() || p.past:
		return nil
	}
	for _, t := range p.sortedTables() {
		switch verb := o.Effect.Verb; {
		case !o.Affects(t.Table):
		case verb == "TRUNCATE TABLE" || verb == "DROP TABLE" || verb == "DROP DATABASE" || verb == "CREATE TABLE":
			p.cascades.Note(o)
			p.deleteAll(t, o)
		case t.matcher == nil && (o.Effect.Kind == sqlparse.Insert || o.Effect.Kind.Has(sqlparse.DDL)):
		case o.Unknown != "" && t.matcher != nil && p.inRange:
			if p.unreadable == nil {
				p.unreadable = fmt.Errorf("cannot read the rows of %s at %s without its definition: %s", t, o.Position, schema.WithRemedy(o.Unknown))
			}
		case p.inRange || p.bounds.Stopped:
			p.note("rows of " + t.String() + " may also have been changed by " + o.String())
		}
	}
	return nil
}

func (p *pass) sortedTables() []*followedTable {
	return slices.SortedFunc(maps.Values(p.tables), func(a, b *followedTable) int { return a.Number - b.Number })
}

// deleteAll ends the rows of a table that a statement has emptied or dropped.
func (p *pass) deleteAll(t *followedTable, o *rowchange.Opaque) {
	p.annotate(o.Text, nil)
	for _, key := range slices.Sorted(maps.Keys(p.rows)) {
		r := p.rows[key]
		if r.table != t {
			continue
		}
		delete(p.rows, key)
		r.deleted, p.ended = true, append(p.ended, r)
		if matches, _ := t.matcher.Matches(r.image); p.inRange && (matches || p.matched[r.birth]) {
			p.add(t, &rowchange.Change{Transaction: o.Transaction, Table: t.Table, Stage: t.StageAt(o.Position), Kind: rows.Delete, Before: r.image})
		}
	}
}

// noteUnseen explains what can have happened to rows that the archive does not show.
func (p *pass) noteUnseen() {
	for _, name := range slices.Sorted(maps.Values(p.parents)) {
		if name != "" {
			p.note("the archive has no image of the row's parent in " + name + ", so a cascade through that would not be shown")
		}
	}
	for _, t := range p.sortedTables() {
		switch {
		case t.matcher == nil || p.out.Size() > 0 || t.Last == nil:
		case t.matcher.Impossible != "":
			p.note(t.String() + " " + t.matcher.Impossible)
		case t.Created.File == "" && len(t.Ancestors()) > 0:
			p.note("a cascade to a row of " + t.String() + " is shown only if the archive has an earlier image of that row")
		}
	}
}
