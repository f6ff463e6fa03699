package history

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/rowindex"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/internal/vfs/tempfile"
	"github.com/binlogd/binlogd/internal/where"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A pass reads the archive once.
type pass struct {
	*search
	printer
	cascades *rowchange.Cascades
	from     binlog.Position
	tables   map[*rowchange.Table]*followedTable
	// byName has each of those under every name that it has had.
	byName map[table.Name][]*followedTable
	// rows are those being followed, by their keys. ended are the matching ones that have been deleted.
	rows  map[uint64]*row
	ended []*row
	// parents has the followed parents, and says of each whose image has not been seen what it is.
	parents map[uint64]string
	queries map[*rowchange.Stage]*rowindex.Query

	// inRange and past describe the current transaction.
	inRange, past bool
	notes         []string
	unreadable    error
}

// A followedTable is a selected one, or one from which a change can cascade to that.
type followedTable struct {
	*rowchange.Table
	key *rowchange.Key
	// matcher is nil unless the table is selected.
	matcher *rowchange.Matcher
}

// A birth is where a row is first seen.
type birth struct {
	at  binlog.Position
	key uint64
}

// A row is one that is being followed.
type row struct {
	birth
	table *followedTable
	// image is the last, or the one before the row was deleted.
	image   rowchange.Image
	deleted bool
	// hidden is whether a change to it in the range has not been printed.
	hidden bool
}

func newPass(s *search, output *tempfile.File) *pass {
	return &pass{
		search: s, printer: printer{options: &s.Options, out: output, names: s.archive.SourceNames()}, from: s.bounds.Start,
		tables: map[*rowchange.Table]*followedTable{}, rows: map[uint64]*row{}, parents: map[uint64]string{},
		byName: map[table.Name][]*followedTable{}, queries: map[*rowchange.Stage]*rowindex.Query{},
	}
}

func (p *pass) run(ctx context.Context) error {
	var selected []*rowchange.Table
	for name := range p.search.names {
		selected = append(selected, p.reader.Tables(name)...)
	}
	slices.SortFunc(selected, func(a, b *rowchange.Table) int { return a.Number - b.Number })
	// A cascade in the range needs the row's image from before it, and so may the row at the stop.
	if p.bounds.Stopped || slices.ContainsFunc(selected, func(t *rowchange.Table) bool { return len(t.Ancestors()) > 0 }) {
		p.from = p.archive.Overview().Start
	}
	p.cascades = rowchange.NewCascades(p.from)
	defer p.cascades.Close()
	p.cascades.WantsChildren, p.cascades.WantsRow = func(parent uint64) bool { return p.wantedChildren[parent] }, p.wantsRow
	for _, t := range selected {
		p.selectTable(t)
	}
	index := rowindex.Search{Archive: p.archive, QueryFor: p.queryFor}
	err := p.reader.Read(ctx, rowchange.Pass{
		From: p.from, Skips: func(span *binlogstore.Span) bool { return index.Skips(ctx, span) }, Wants: p.wants,
		OnEvent: p.readEvent, OnOpaque: p.readOpaque, OnAnnotation: p.annotate, OnEnd: p.endTransaction,
		OnChange: func(c *rowchange.Change) error { return p.cascades.Apply(c, p.visit) },
	})
	if err == nil && p.bounds.Stopped {
		err = p.printFinalRows()
	}
	p.noteUnseen()
	return cmp.Or(err, p.unreadable)
}

func (p *pass) follow(t *rowchange.Table) *followedTable {
	if p.tables[t] == nil {
		p.tables[t] = &followedTable{Table: t}
		for _, name := range t.Names() {
			p.byName[name] = append(p.byName[name], p.tables[t])
		}
		if p.cascades.Follow(t, p.from); t.Last != nil {
			p.tables[t].key = t.RowKey(p.from)
		}
	}
	return p.tables[t]
}

func (p *pass) selectTable(t *rowchange.Table) {
	f := p.follow(t)
	if f.matcher != nil {
		return
	}
	f.matcher = t.Matcher(p.Where)
	for _, ancestor := range t.Ancestors() {
		p.follow(ancestor)
	}
	p.wantNamedParents(f)
}

func (p *pass) wants(t *rowchange.Table, stage *rowchange.Stage) bool {
	if p.tables[t] == nil && p.selects(stage.Name) { // which only its rows show to exist
		p.search.names[stage.Name] = true
		p.reader.Repeat()
	}
	return p.tables[t] != nil
}

// selects is [sqlparse.TablePatterns.Match], which is too slow to ask for each event.
func (s *search) selects(name table.Name) bool {
	matches, known := s.selected[name]
	if !known {
		matches = s.Tables.Match(name.Database, name.Name)
		s.selected[name] = matches
	}
	return matches
}

func (p *pass) readEvent(tx *rowchange.Transaction, e *decode.Event) error {
	if !e.Begins() {
		return nil
	}
	p.inRange, p.past = p.bounds.Contains(tx.Position, tx.GTID), p.bounds.Past(tx.Position)
	if p.past && len(p.finalRows()) > 0 {
		return rowchange.Stop
	}
	return nil
}

// visit takes a logged change or a cascade.
func (p *pass) visit(c *rowchange.Change) error {
	t := p.tables[c.Table]
	if t.matcher != nil {
		if err := p.visitSelected(t, c); err != nil {
			return err
		}
	}
	if c.Cause != nil || p.wantsRow(c.Table, c.Before) || p.wantsRow(c.Table, c.After) {
		p.followParents(t, c)
	}
	return nil
}

func (p *pass) visitSelected(t *followedTable, c *rowchange.Change) error {
	if !t.IsCurrent(c.Before) && !t.IsCurrent(c.After) {
		return nil // an old version, which system versioning adds or removes
	}
	matches, possible := t.matcher.MatchesChange(c)
	before, hasBefore := t.key.Hash(c.Before)
	after, _ := t.key.Hash(c.After)
	r := p.rows[before]
	switch {
	case p.past:
		return p.noteLater(t, c)
	case r != nil && hasBefore:
		delete(p.rows, before)
	case matches || p.wanted[before] || p.wanted[after]:
		r = &row{birth: birth{c.Position, cmp.Or(before, after)}, table: t}
		p.wantRow(t, c.Before, !t.conditionsHold(c.Before))
	default:
		if possible && p.inRange {
			p.note("rows of " + t.String() + " were changed with minimal row images, which lack a column of --where")
		}
		return nil
	}
	if err := p.advance(r, c); err != nil {
		return err
	}
	if matches && p.inRange && !p.matched[r.birth] {
		if p.matched[r.birth] = true; r.hidden {
			p.reader.Repeat()
		}
	}
	if r.hidden = r.hidden || p.inRange && !p.matched[r.birth]; p.inRange && p.matched[r.birth] {
		p.add(t, c)
	}
	return nil
}

// advance moves a row to its state after a change.
func (p *pass) advance(r *row, c *rowchange.Change) error {
	if r.deleted = !r.table.IsCurrent(c.After); r.deleted {
		r.image = asLogged(c, c.Before, false)
		p.ended = append(p.ended, r)
	} else if key, known := r.table.key.Hash(c.After); known {
		r.image, p.rows[key] = asLogged(c, c.After, true), r
		p.wantRow(r.table, c.After, false)
	}
	if len(p.rows)+len(p.ended) > maxRows {
		return errTooMany
	}
	return nil
}

// asLogged returns a copy of an image with the values that the log has, which a later ALTER TABLE may have changed.
func asLogged(c *rowchange.Change, image rowchange.Image, isAfter bool) rowchange.Image {
	image = slices.Clone(image)
	if c.Logged != nil {
		logged := c.Logged.Before.Values
		if isAfter {
			logged = c.Logged.After.Values
		}
		for n, i := range c.Stage.Columns {
			if image[i].State == rows.Absent && logged[n].State != rows.Diff {
				image[i] = logged[n]
			}
		}
	}
	for i := range image {
		image[i].Raw = bytes.Clone(image[i].Raw)
	}
	return image
}

// conditionsHold reports whether every change under an image's key meets the conditions.
func (t *followedTable) conditionsHold(image rowchange.Image) bool {
	matches, _ := t.matcher.Matches(image)
	return matches && !slices.ContainsFunc(t.matcher.Terms, func(term where.Term) bool { return !slices.Contains(t.key.Columns, term.Index) })
}

// noteLater takes a change after the stop, which is read only while no row has been found. It shows a
// row that had not changed in the archive before.
func (p *pass) noteLater(t *followedTable, c *rowchange.Change) error {
	if matches, _ := t.matcher.Matches(c.Before); matches && c.Cause == nil {
		key, _ := t.key.Hash(c.Before)
		p.rows[key] = &row{birth: birth{c.Position, key}, table: t, image: asLogged(c, c.Before, false)}
		p.note("the archive has no change to the row before the stop, so it is shown as its next change found it, at " + c.Position.String())
		return rowchange.Stop
	}
	if matches, _ := t.matcher.Matches(c.After); matches {
		return rowchange.Stop
	}
	return nil
}

// finalRows returns those that matched in the range, or do now.
func (p *pass) finalRows() (final []*row) {
	for _, r := range slices.AppendSeq(slices.Clone(p.ended), maps.Values(p.rows)) {
		if matches, _ := r.table.matcher.Matches(r.image); p.matched[r.birth] || matches {
			final = append(final, r)
		}
	}
	return final
}

// printFinalRows leaves out a deleted row whose key another has taken.
func (p *pass) printFinalRows() error {
	final := p.finalRows()
	slices.SortFunc(final, func(a, b *row) int { return cmp.Or(b.at.Compare(a.at), cmp.Compare(a.key, b.key)) })
	keys := map[uint64]bool{}
	final = slices.DeleteFunc(final, func(r *row) bool {
		key, _ := r.table.key.Hash(r.image)
		replaced := r.deleted && (keys[key] || p.rows[key] != nil && p.matched[p.rows[key].birth])
		keys[key] = true
		return replaced
	})
	for _, r := range slices.Backward(final) {
		if err := p.printRow(r, p.bounds.End); err != nil {
			return err
		}
	}
	return nil
}
