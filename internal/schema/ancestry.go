package schema

import (
	"bytes"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// An Ancestry says under which other names a table's values have been stored. Any of its tables may
// have had any of its column names. Its JSON is a stored format.
type Ancestry struct {
	// Tables are the table's own other names, and those of the tables that it is a copy of.
	Tables []table.Name `json:"tables,omitempty"`
	// Columns has, for a name in lower case, those that were changed into it.
	Columns map[string][]string `json:"columns,omitempty"`
	// Selected is not nil if CREATE TABLE … SELECT has filled the table. For each column, in lower case, it
	// has the tables that the values may be from. Row events do not name those, so they are found by the column's name.
	Selected map[string][]table.Name `json:"selected,omitzero"`
}

// NamesOf returns a column's name in lower case, followed by its other names.
func (a *Ancestry) NamesOf(column string) []string {
	names := []string{strings.ToLower(column)}
	for i := 0; i < len(names); i++ {
		names = appendNew(names, a.Columns[names[i]]...)
	}
	return names
}

func appendNew[T comparable](list []T, more ...T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func (a *Ancestry) link(column string, others ...string) {
	if a.Columns == nil {
		a.Columns = map[string][]string{}
	}
	a.Columns[column] = appendNew(a.Columns[column], others...)
}

// Ancestry returns the names that a table has had up to a position, and those that it gets afterward
// as far as [History.Extend] has read. In later, Columns has the names that each is changed into.
func (h *History) Ancestry(name table.Name, at binlog.Position) (earlier, later Ancestry) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	e, v := h.lookUp(name, at)
	if e == nil || v.identity == nil {
		return earlier, later
	}
	stages := v.identity.lineage().Stages
	for i, s := range stages {
		if s.From.Compare(at) > 0 && s.Name != e.name {
			later.Tables = appendNew(later.Tables, s.Name)
		}
		for old, renamed := range renames(stages, i) {
			if s.From.Compare(at) > 0 {
				later.link(old, renamed)
			}
		}
	}
	return h.ancestry(e, v, at), later
}

// renames yields the old and new names, in lower case, of the columns that a stage has renamed. If the
// statement that did so is not known, each name that has gone is paired with each that is new.
func renames(stages []Stage, i int) iter.Seq2[string, string] {
	return func(yield func(old, renamed string) bool) {
		s := stages[i]
		var before *table.Definition
		for ; i > 0 && before == nil; i-- {
			before = stages[i-1].Definition
		}
		if before == nil || s.Definition == nil || before == s.Definition {
			return
		}
		for n, old := range before.Columns {
			renamed, known := s.RenamedColumns[old.Name]
			if !known && (n < len(s.Definition.Columns) && s.Definition.Columns[n] == old || s.Definition.Column(old.Name) != nil) {
				continue
			}
			for _, c := range s.Definition.Columns {
				if (c.Name == renamed || !known && before.Column(c.Name) == nil) && !yield(strings.ToLower(old.Name), strings.ToLower(c.Name)) {
					return
				}
			}
		}
	}
}

// An ancestor is a table as it was at a position.
type ancestor struct {
	*identity
	at binlog.Position
}

func (c *catalog) ancestry(e *entry, v *version, at binlog.Position) (a Ancestry) {
	if v.identity == nil {
		return a
	}
	queue, seen, tables := []ancestor{{v.identity, at}}, map[*identity]bool{}, map[table.Name]bool{}
	for i := 0; i < len(queue); i++ {
		if next := queue[i]; !seen[next.identity] {
			seen[next.identity] = true
			queue = append(queue, c.addAncestor(&a, next, tables, i == 0)...)
		}
	}
	delete(tables, e.name)
	a.Tables = slices.SortedFunc(maps.Keys(tables), compareNames)
	return a
}

// addAncestor returns the tables that t is a copy of.
func (c *catalog) addAncestor(a *Ancestry, t ancestor, tables map[table.Name]bool, isSelf bool) (models []ancestor) {
	for _, name := range t.stored.Tables {
		tables[name] = true
	}
	for column, others := range t.stored.Columns {
		a.link(column, others...)
	}
	stages := t.lineage().Stages
	for i := 0; i < len(stages) && stages[i].From.Compare(t.at) <= 0; i++ {
		tables[stages[i].Name] = true
		for old, renamed := range renames(stages, i) {
			a.link(renamed, old)
		}
	}
	selected, sources := t.stored.Selected, t.like
	if t.selects {
		selected, sources = c.selectedFrom(stages, t.copiedAt)
	}
	if isSelf {
		a.Selected = selected
	}
	for _, name := range sources {
		tables[name] = true
		if _, v := c.lookUp(name, t.copiedAt); v.identity != nil {
			models = append(models, ancestor{v.identity, t.copiedAt})
		}
	}
	return models
}

// selectedFrom finds the tables that CREATE TABLE … SELECT may have read: those that have all the new
// table's columns or, if none does, those that have any.
func (c *catalog) selectedFrom(stages []Stage, at binlog.Position) (byColumn map[string][]table.Name, all []table.Name) {
	byColumn = map[string][]table.Name{}
	first := slices.IndexFunc(stages, func(s Stage) bool { return s.Definition != nil })
	if first < 0 {
		return byColumn, nil
	}
	copied := stages[first].Definition
	var some, whole []*table.Definition
	for e := range c.allEntries() {
		d := e.at(at).definition
		if d == nil || IsSystemDatabase(e.name.Database) {
			continue
		}
		if slices.ContainsFunc(copied.Columns, func(c *table.Column) bool { return d.Column(c.Name) == nil }) {
			some = append(some, d)
		} else {
			whole = append(whole, d)
		}
	}
	candidates := whole
	if whole == nil {
		candidates = some
	}
	isCopy := slices.ContainsFunc(whole, func(d *table.Definition) bool {
		return len(d.Columns) == len(copied.Columns) && !slices.ContainsFunc(copied.Columns, func(c *table.Column) bool { return !sameType(c, d.Column(c.Name)) })
	})
	slices.SortFunc(candidates, func(a, b *table.Definition) int { return compareNames(a.Name, b.Name) })
	for _, column := range copied.Columns {
		var sources []table.Name
		for _, d := range candidates {
			if d.Column(column.Name) != nil {
				sources = append(sources, d.Name)
			}
		}
		// Any name may be an alias. That is unlikely only in a copy of a whole table, or for a number beside its table's other columns.
		if all = append(all, sources...); !isCopy && (whole == nil || column.Type.HasCharset() || column.Type.Class == table.String ||
			column.Type.Class == table.LargeString || column.Type == table.JSON) {
			sources = nil
		}
		byColumn[strings.ToLower(column.Name)] = sources
	}
	return byColumn, all
}

func sameType(a, b *table.Column) bool { return a.Type == b.Type && a.Length == b.Length }

// noteCopy records the source of a table that a statement has just created.
func (c *catalog) noteCopy(name table.Name, like table.Name, selects bool) {
	e := c.exactEntry(name)
	if v := e.current(); v.from == c.now && (selects || like != table.Name{}) {
		id := e.identify(v)
		if id.selects, id.copiedAt = selects, (binlog.Position{File: c.now.File, Offset: c.now.Offset - 1}); !selects {
			id.like = []table.Name{like}
		}
	}
}

var printedColumns = regexp.MustCompile("^CREATE TABLE (IF NOT EXISTS )?(`[^\n]+`|\"[^\n]+\") \\(\n  (`[^\n]+?`|\"[^\n]+?\") [a-z](?s:.*)\n\\)([^\n]*)")

// looksSelected recognizes what MySQL logs for CREATE TABLE … SELECT if that is not atomic, as it
// never is before 8.0.21: the layout of SHOW CREATE TABLE, without the options that it always prints.
func looksSelected(text []byte, v binlog.ServerVersion) bool {
	if v.MariaDB {
		return false
	}
	match := printedColumns.FindSubmatch(text)
	if match == nil {
		return false
	}
	hasEngine, hasCharset := bytes.Contains(match[4], []byte(" ENGINE=")), bytes.Contains(match[4], []byte(" CHARSET="))
	if v.AtLeast(8, 0, 21) {
		return hasEngine && !hasCharset && !bytes.Contains(match[4], []byte(" ENGINE=InnoDB"))
	}
	return !hasEngine || !hasCharset
}
