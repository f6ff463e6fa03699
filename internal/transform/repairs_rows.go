package transform

import (
	"slices"

	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/ddl"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A rowState says how a row differs between the source and the replica. Its low bits are the columns that do.
type rowState uint64

const (
	// onlyOnSource is the state after a skipped insert, and onlyOnReplica after a skipped delete.
	onlyOnSource rowState = 1 << (63 - iota)
	onlyOnReplica
	// underOtherKey is that of a row which the replica would not find by its image.
	underOtherKey

	columnBits = 61
	allColumns = rowState(1)<<columnBits - 1
)

// A scannedTable is what a repairScan knows of a Table_map.
type scannedTable struct {
	revision any
	logged   *rows.Table
	known    schema.Table

	// The rest is set for its first rows.
	prepared bool
	name     table.Name
	key      *rowchange.Key
	// bits has the bit of each column that a skipped update has changed. assigned is whether a skipped statement may have.
	bits     []rowState
	assigned []bool
	tableKeys
}

// A claim on a parent's key is stored with the parent, and one on a reference with the child. The
// salt keeps them apart in a table that refers to itself.
const referenceSalt = 1

func (s *repairScan) prepare(t *scannedTable) {
	d := t.known.Definition
	t.prepared = true
	var parts []table.IndexPart
	for _, part := range t.logged.PrimaryKey {
		if part.Column < len(d.Columns) {
			parts = append(parts, table.IndexPart{Column: d.Columns[part.Column].Name, Prefix: part.Prefix})
		}
	}
	t.key, t.tableKeys = rowchange.KeyOf(d, parts, ""), keysOf(s.decoder.History, d, s.current.Position)
	t.bits, t.assigned = make([]rowState, len(t.logged.Columns)), make([]bool, len(t.logged.Columns))
	for i, c := range t.logged.Columns {
		damaged := s.table(t.name)
		if n := slices.IndexFunc(damaged.columns, func(name string) bool { return table.SameName(name, c.Name) }); n >= 0 {
			t.bits[i] = 1 << min(n, columnBits-1)
		}
		t.assigned[i] = hasName(damaged.assigned, c.Name)
	}
}

func (s *repairScan) readRows(e *decode.Event) {
	changes, err := s.decoder.Open(e.Format, e.Data)
	if err != nil || changes.Empty() { // a replica reports an event that it cannot read
		return
	}
	name := table.Name{Database: changes.Table.Database, Name: changes.Table.Name}
	if !s.skipped && !s.watches(name) {
		return
	}
	t := s.mapped[changes.Table]
	if !s.skipped {
		s.checkBlocked(name, changes.Kind.Statement())
	}
	if t == nil || t.known.Definition == nil {
		s.readUnknownRows(name, changes.Kind)
		return
	}
	if t.name = name; !t.prepared {
		s.prepare(t)
	}
	if s.skipped {
		s.noteDamage(name)
		s.skipCascades(t, changes)
	}
	n, damaged := -1, s.table(name)
	for row, err := range changes.Rows() {
		if n++; err != nil {
			return
		}
		change := rowChange{repairScan: s, scannedTable: t, damagedTable: damaged, row: row, kind: changes.Kind}
		change.read(n)
	}
}

// readUnknownRows takes rows whose keys and columns are not known.
func (s *repairScan) readUnknownRows(name table.Name, kind rows.Kind) {
	const remedy = " (give --schema: the definition is unknown)"
	switch {
	case s.skipped && kind == rows.Delete: // which may have set a child's reference to NULL
		s.block(table.Name{Database: name.Database}, sqlparse.Update, "rows of "+format(name)+remedy)
		fallthrough
	case s.skipped:
		s.block(name, sqlparse.DML, "rows of "+format(name)+remedy)
	case s.table(name).differs():
		s.conflict(name, "changes rows after a skipped transaction did"+remedy)
	}
}

// skipCascades notes the references that a skipped change may have set without logging it, and the
// tables whose later rows may depend on it.
func (s *repairScan) skipCascades(t *scannedTable, changes *rows.Event) {
	for _, l := range slices.Concat(t.parents, t.children) {
		s.table(l.other)
	}
	if changes.Kind == rows.Insert || changes.Flags&(rows.NoForeignKeyChecks|rows.SQLForeignKeys) != 0 || t.children == nil {
		return
	}
	if changes.Kind == rows.Update && !changesKeys(changes, t.children) {
		return
	}
	for _, step := range cascadesOf(s.decoder.History, t.name, changes.Kind, s.current.Position, func(*cascade) bool { return false }) {
		if step.kind != rows.Update {
			continue
		}
		s.noteDamage(step.child.Name, step.Columns...)
		if step.child.RowKey(binlog.ServerVersion{}) == nil || step.child.Versioned {
			s.block(step.child.Name, sqlparse.Update|sqlparse.Delete, "change to "+format(t.name)+", which may have cascaded to its rows")
		}
	}
}

// A rowChange is one row of an event.
type rowChange struct {
	*repairScan
	*scannedTable
	*damagedTable
	row  *rows.Row
	kind rows.Kind
	// before and after are nil if the change has none. after has what an update's image leaves out.
	before, after rowchange.Image
	// oldKey and newKey are the same for an insert and a delete.
	oldKey, newKey uint64
}

func (c *rowChange) read(n int) {
	if c.kind != rows.Insert {
		c.before = c.row.Before.Values
	}
	if c.kind != rows.Delete {
		c.after = slices.Clone(c.row.After.Values)
	}
	for i := 0; c.kind == rows.Update && i < len(c.after); i++ {
		if c.after[i].State == rows.Absent {
			c.after[i] = c.before[i]
		}
	}
	c.oldKey, _ = c.key.Hash(c.before)
	if c.newKey, _ = c.key.Hash(c.after); c.before == nil {
		c.oldKey = c.newKey
	} else if c.after == nil {
		c.newKey = c.oldKey
	}
	state, _ := c.rows.Get(c.oldKey)
	if !c.skipped && c.before != nil && (state != 0 || len(c.damagedTable.assigned) > 0) && c.statementTables > 1 && fires(c.known, c.kind.Statement()) {
		c.conflict(c.name, "fires a trigger, which may have copied a value that a skipped transaction set")
	}
	switch {
	case c.skipped:
		c.skip(state)
	case state&onlyOnSource != 0 && c.before != nil && isRepairable(c.known.Definition, c.logged):
		c.dropped = append(c.dropped, droppedRow{c.current.Position, c.rowEvents, n})
		c.skip(state)
	default:
		c.apply(state)
	}
}

// touches reports whether the change adds or removes a value of a key. With system versioning, a delete is logged as an update.
func (c *rowChange) touches(key *rowchange.Key) bool {
	return c.kind != rows.Update || changesKey(c.row, key) || c.skipped && c.known.Definition.Versioned
}

// skip takes a change that the replica does not get.
func (c *rowChange) skip(state rowState) {
	// A row that comes back, as after REPLACE, is on both servers.
	replaces := c.kind == rows.Insert && state&onlyOnReplica != 0
	claim := func(key *rowchange.Key, image rowchange.Image, salt uint64) {
		if hash, ok := key.Hash(image); ok && c.touches(key) {
			c.claims.Put(hash+salt, c.newKey)
		}
	}
	for i := 0; state&onlyOnSource == 0 && i < len(c.unique); i++ {
		claim(c.unique[i], c.before, 0)
	}
	for i := 0; state&onlyOnSource == 0 && i < len(c.parents); i++ {
		claim(c.parents[i].key, c.before, referenceSalt)
	}
	for i := 0; !replaces && i < len(c.children); i++ {
		claim(c.children[i].key, c.after, 0)
	}
	c.rows.Delete(c.oldKey)
	switch {
	case state&onlyOnSource != 0 && c.kind == rows.Delete:
		return
	case c.kind == rows.Delete:
		state = onlyOnReplica
	case c.kind == rows.Insert && !replaces:
		state = onlyOnSource
	case state&onlyOnSource == 0:
		if state = state&^onlyOnReplica | c.damageColumns(); c.oldKey != c.newKey || !isRepairable(c.known.Definition, c.logged) {
			state |= underOtherKey
		}
	}
	c.rows.Put(c.newKey, state)
}

// damageColumns returns the bits of the columns that a skipped change sets.
func (c *rowChange) damageColumns() (state rowState) {
	for i := range c.after {
		if c.kind == rows.Update && !isChanged(c.row, i) || c.kind == rows.Insert && slices.Contains(c.key.Columns, i) {
			continue
		}
		if c.bits[i] == 0 {
			name := c.logged.Columns[i].Name
			if !hasName(c.columns, name) {
				c.columns = append(c.columns, name)
				c.noteDamage(c.name, name)
				c.forgetKeys()
			}
			c.bits[i] = 1 << min(slices.IndexFunc(c.columns, func(other string) bool { return table.SameName(other, name) }), columnBits-1)
		}
		state |= c.bits[i]
	}
	return state
}

// apply takes a later change that the replica gets.
func (c *rowChange) apply(state rowState) {
	switch {
	case c.before != nil && state&(underOtherKey|onlyOnSource) != 0:
		c.conflict(c.name, "changes a row that the replica cannot find without a skipped transaction")
	case c.kind == rows.Update:
		state = c.checkColumns(state)
	case c.kind == rows.Delete && state != 0:
		if c.deleted == nil {
			c.deleted = map[uint64]bool{}
		}
		c.deleted[c.oldKey] = true
	case c.kind == rows.Insert && c.deleted[c.newKey]:
		c.conflict(c.name, "replaces a row, perhaps with a value that a skipped transaction set")
	}
	c.checkKeys()
	if c.rows.Delete(c.oldKey); c.kind == rows.Update && state&allColumns != 0 {
		c.rows.Put(c.newKey, state)
	}
}

// checkColumns returns the state after an update. A new value in a column that a skipped update has set
// may have been computed from the value that it set.
func (c *rowChange) checkColumns(state rowState) rowState {
	defined := c.known.Definition.Columns
	differs := func(i int) bool { return state&c.bits[i] != 0 || c.scannedTable.assigned[i] }
	var changed []int
	for i := range defined {
		if isChanged(c.row, i) {
			changed = append(changed, i)
		}
	}
	remaining := state
	for _, i := range changed {
		if remaining &^= c.bits[i] &^ (1 << (columnBits - 1)); differs(i) && !defined[i].OnUpdate && !defined[i].IsComputed() {
			c.conflict(c.name, "changes the column "+defined[i].Name+" again, perhaps from the value that a skipped transaction set")
		}
	}
	for g, generated := range defined {
		if !generated.IsComputed() || generated.IsVirtual() && !isIndexed(c.known.Definition, generated.Name) {
			continue
		}
		isInput := func(i int) bool { return i != g && ddl.Mentions(generated.Expression, defined[i].Name) }
		for i := range defined {
			if differs(i) && !slices.Contains(changed, i) && isInput(i) && slices.ContainsFunc(changed, isInput) {
				c.conflict(c.name, "computes the column "+generated.Name+" from a value that a skipped transaction set")
			}
		}
	}
	return remaining
}

func isIndexed(d *table.Definition, column string) bool {
	return slices.ContainsFunc(d.Indexes, func(x *table.Index) bool { return hasName(x.ColumnNames(), column) })
}

func (c *rowChange) checkKeys() {
	isClaimed := func(in table.Name, key *rowchange.Key, image rowchange.Image, salt uint64) bool {
		t := c.tables[lower(in)]
		hash, ok := key.Hash(image)
		if t == nil || !ok {
			return false
		}
		owner, found := t.claims.Get(hash + salt)
		return found && t.rows.Has(owner) && (t != c.damagedTable || owner != c.oldKey || c.kind == rows.Insert)
	}
	for _, key := range c.unique {
		if c.touches(key) && isClaimed(c.name, key, c.after, 0) {
			c.conflict(c.name, "uses a unique value that a skipped transaction removed")
		}
	}
	for _, l := range c.parents {
		inKey := slices.ContainsFunc(l.key.Columns, func(i int) bool { return slices.Contains(c.key.Columns, i) })
		if c.touches(l.key) && isClaimed(l.other, l.key, c.after, 0) || inKey && isClaimed(l.other, l.key, c.before, 0) {
			c.conflict(c.name, "refers to a row of "+format(l.other)+" that only a skipped transaction made")
		}
	}
	for _, l := range c.children {
		if c.touches(l.key) && isClaimed(l.other, l.key, c.before, referenceSalt) {
			c.conflict(c.name, "removes a row to which "+format(l.other)+" still refers without a skipped transaction")
		}
	}
}
