package rowchange

import (
	"cmp"
	"math"
	"slices"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/codec"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// Cascades does to the rows that it has seen what the server's foreign keys did without logging it.
// It is given each change of one pass, in order.
//
// It keeps only the rows that its caller wants, so memory grows with those and not with the tables. A
// caller that finds out too late that it wants a row makes another pass.
type Cascades struct {
	// WantsChildren reports whether to keep the rows that refer to a parent, given as a hash of [ForeignKey.ParentKey].
	WantsChildren func(parent uint64) bool
	// WantsRow, unless nil, reports whether to keep a row for another reason.
	WantsRow func(t *Table, image Image) bool

	start  binlog.Position
	tables map[*Table]*followed
	store  store
	// born has the parents that were created in this pass, and so all of whose children have been seen, with the
	// child table's losses by then. It has them only while that table has unseen rows.
	born    map[uint64]int
	reached reachedRows
	levels  []*level
	found   storedRow
}

// A followed table is one whose changes are applied.
type followed struct {
	storedTable
	// unseen says why the table may have rows that have not been seen, or is empty.
	unseen string
	// losses counts the times when rows that had been seen may have changed unseen.
	losses int
	// knownFrom is where the last stage ends whose foreign keys are unknown.
	knownFrom binlog.Position
}

// NewCascades returns one for a pass that starts at a position. Close it afterward.
func NewCascades(start binlog.Position) *Cascades {
	return &Cascades{start: start, tables: map[*Table]*followed{}, store: newStore(), born: map[uint64]int{}}
}

// Close frees the rows.
func (c *Cascades) Close() { c.store.file.Reset() }

// Follow makes a table's changes count from a position on. Cascades pass only through followed tables.
func (c *Cascades) Follow(t *Table, from binlog.Position) {
	if c.tables[t] != nil || t.Last == nil {
		return
	}
	f := &followed{storedTable: storedTable{Table: t, key: t.RowKey(c.start)}}
	f.links = slices.DeleteFunc(slices.Clone(t.Parents()), func(k *ForeignKey) bool { return !k.Acts() })
	if t.Created.File == "" || t.Created.Compare(from) < 0 {
		f.unseen = "it may have rows from before " + printable.Line(from.String())
	}
	for _, s := range t.StagesFrom(from) {
		if !s.Definition.KnowsForeignKeys() && t.endOf(s).Compare(from) != 0 {
			f.unseen, f.knownFrom = "its foreign keys are unknown: "+schema.WithRemedy(s.WhyPartial()), t.endOf(s)
			f.knownFrom = cmp.Or(f.knownFrom, binlog.Position{File: t.tables.newest, Offset: math.MaxInt64})
		}
	}
	c.tables[t] = f
}

// WhyPartial says why the stage's definition is unknown, or only partly known.
func (s *Stage) WhyPartial() string {
	if s.Definition == nil {
		return s.Unknown
	}
	return s.Definition.Partial
}

// Count returns how many of the kept rows have the key of an image.
func (c *Cascades) Count(t *Table, image Image) int {
	first, _ := c.tables[t].firstSlot(image) // no row is stored without its key
	return int(c.store.count(first))
}

// Apply passes a change to visit, and then each change that it has cascaded to. It completes a partial
// image from the row that it has kept.
func (c *Cascades) Apply(change *Change, visit func(*Change) error) error {
	t := c.tables[change.Table]
	if t == nil {
		return visit(change)
	}
	if len(t.links) > 0 && !c.refresh(t, change) {
		return nil
	}
	if len(t.links) > 0 || c.WantsRow != nil {
		if err := c.track(t, change); err != nil {
			return err
		}
	}
	return c.propagate(change, 0, visit)
}

func (c *Cascades) wants(t *followed, image Image) bool {
	if image == nil {
		return false
	}
	for _, k := range t.links {
		if parent, refers := k.ChildKey.Hash(image); refers && t.IsCurrent(image) && c.WantsChildren(parent) {
			return true
		}
	}
	return c.WantsRow != nil && c.WantsRow(t.Table, image)
}

// track keeps the store in step with a logged change.
func (c *Cascades) track(t *followed, change *Change) error {
	kept, err := c.takeBefore(t, change)
	if err != nil || change.After == nil {
		return err
	}
	if change.Kind == rows.Insert && slices.ContainsFunc(t.links, func(k *ForeignKey) bool { return k.ChildKey.Lacks(change.After) }) {
		c.lose(t, "an insert at "+change.Position.String()+" has a minimal row image")
	}
	if !c.wants(t, change.After) && (!kept || !t.IsCurrent(change.After)) {
		return nil
	}
	return c.put(t, change.After, nil, change.Position)
}

func (c *Cascades) put(t *followed, image Image, inexact []byte, at binlog.Position) error {
	slot, identified := t.firstSlot(image)
	if !identified {
		c.lose(t, "a row at "+at.String()+" cannot be identified")
		return nil
	}
	return c.store.put(&t.storedTable, slot, image, inexact)
}

// takeBefore removes the row that a change has found, and compares it with what the log says.
func (c *Cascades) takeBefore(t *followed, change *Change) (kept bool, err error) {
	if change.Before == nil || c.store.slots.Len() == 0 && t.unseen != "" {
		return false, nil
	}
	first, identified := t.firstSlot(change.Before)
	if !identified {
		c.lose(t, "a row at "+change.Position.String()+" cannot be identified")
		return false, nil
	}
	offset := c.store.remove(first)
	if offset == none {
		if t.unseen == "" && c.wants(t, change.Before) {
			c.lose(t, "a row that is changed at "+change.Position.String()+" was written without being logged")
		}
		return false, nil
	}
	if err := c.store.read(&t.storedTable, offset, &c.found); err != nil {
		return false, err
	}
	c.found.dropInexact()
	for i := range change.Before {
		logged, stored := &change.Before[i], &c.found.image[i]
		switch {
		case t.Columns[i].IsComputed() || stored.State == rows.Absent:
		case logged.State == rows.Absent:
			*logged = *stored
		case !logged.Equal(stored):
			c.lose(t, "a row was changed before "+change.Position.String()+" without that being logged")
		}
	}
	change.keepUnset()
	return true, nil
}

func (r *storedRow) dropInexact() {
	for numbers := codec.NewReader(r.inexact); numbers.Len() > 0; {
		v := &r.image[numbers.Uvarint()]
		v.State, v.Raw = rows.Absent, nil
	}
}

func (c *Cascades) lose(t *followed, reason string) {
	t.unseen = printable.Line(reason)
	t.losses++
}

// Note takes something that may have changed rows unseen.
func (c *Cascades) Note(o *Opaque) {
	if o.KeepsRows() || o.XACommit != "" {
		return
	}
	for _, t := range c.tables {
		switch {
		case !o.Affects(t.Table) && !t.tables.mayWriteOthers(o):
		case o.Effect.Verb == "TRUNCATE TABLE" && t.knownFrom.Compare(o.Position) <= 0:
			t.unseen, t.emptied = "", c.store.skip()
		default:
			c.LoseTrack(t.Table, o)
		}
	}
}

// LoseTrack makes the rows of a table uncertain from here on, with those that a change to it can cascade to.
func (c *Cascades) LoseTrack(t *Table, cause *Opaque) {
	affected := []*Table{t}
	if cause.Effect.Kind != sqlparse.Insert && !cause.Effect.Kind.Has(sqlparse.DDL) {
		affected = append(affected, t.Descendants()...)
	}
	for _, table := range affected {
		if f := c.tables[table]; f != nil && table.StageAt(cause.Position) != nil {
			c.lose(f, "its rows may have been changed by "+cause.String())
		}
	}
}

// mayWriteOthers reports whether a statement is known to go through a view or to fire triggers.
func (ts *tables) mayWriteOthers(o *Opaque) bool {
	return o.IsStatement() && o.Effect.Kind.Has(sqlparse.DML) && slices.ContainsFunc(o.Effect.Tables, func(name table.Name) bool {
		_, s := ts.at(name, o.Position)
		return s != nil && (s.View || len(s.Triggers) > 0)
	})
}
