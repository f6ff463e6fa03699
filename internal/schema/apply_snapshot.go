package schema

import (
	"fmt"

	"github.com/binlogd/binlogd/internal/schema/ddl"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// applySnapshot takes a snapshot once all DDL before its position has been applied.
func (c *catalog) applySnapshot(s *snapshot) {
	c.now = s.At.Position
	if collation := table.CollationNamed(s.ServerCollation); collation != nil {
		c.serverCollation = collation
	}
	if s.ServerVersion != "" {
		c.serverVersion = binlog.ParseServerVersion(s.ServerVersion)
	}
	if s.Since.File != "" && c.gapAt.Compare(s.Since) > 0 {
		return
	}
	for _, listed := range s.Databases {
		c.applyDatabase(s, listed)
	}
	for _, listed := range s.Tables { // a copy, so that the snapshot does not keep what is parsed
		listed.parse(c.serverVersion)
		c.applyTable(s, &listed)
	}
	for _, listed := range s.Databases {
		if listed.Complete {
			c.markComplete(c.database(listed.Name))
		}
	}
	if !s.Complete {
		return
	}
	if c.gapAt.Compare(s.Basis) > 0 { // what it leaves out has been lost since
		if !c.unseen.current().complete {
			c.unknownAt = after(c.now)
		}
		return
	}
	for d := range c.allDatabases() {
		c.markComplete(d)
	}
	c.markComplete(c.unseen)
	c.confirmed = &snapshot{At: s.At, Since: s.Since}
}

// markComplete records that a database has only the tables that are known to be present.
func (c *catalog) markComplete(d *database) {
	if d.current().complete {
		return
	}
	for e := range d.entries() {
		if v := e.current(); v.presence == Possible {
			v.presence, v.definition, v.uncertainty = Absent, nil, nil
		}
	}
	for i := len(d.versions) - 1; i >= 0; i-- {
		v := d.versions[i]
		if v.complete = true; v.presence == Possible {
			v.presence = Absent
		}
		if !v.altered {
			return
		}
	}
}

func (s *snapshot) overlaps(changedAt binlog.Position) bool {
	return s.Since.File != "" && changedAt.Compare(s.Since) > 0
}

func (c *catalog) applyDatabase(s *snapshot, listed snapshotDatabase) {
	d := c.database(listed.Name)
	v, collation := d.current(), table.CollationNamed(listed.Collation)
	switch {
	case s.overlaps(v.from):
		return
	case listed.Dropped:
		c.dropDatabase(listed.Name)
		return
	case v.presence == Absent:
		d.versions = append(d.versions, &databaseVersion{from: c.now, collation: collation, reason: "its database was created without being logged"})
	case v.collation == nil && collation != nil:
		if v.collation = collation; v.missed {
			c.late = append(c.late, &snapshot{At: mark{Position: v.from}, Databases: []snapshotDatabase{{Name: d.name, Collation: listed.Collation}}})
		}
	case collation != nil && collation != v.collation:
		c.alterDatabase(&ddl.AlterDatabase{Name: listed.Name, Collation: collation})
	}
	d.markPresent(c.now)
}

func (c *catalog) applyTable(s *snapshot, listed *snapshotTable) {
	e := c.exactEntry(listed.name())
	old, d := e.current(), listed.definition
	if s.overlaps(old.from) || d != nil && s.overlaps(c.lastParentRename(d)) {
		if old.presence == Possible && !listed.Dropped {
			old.presence, c.unknownAt = Present, c.now
		}
		return
	}
	if d != nil && d.Name != e.name {
		d = ddl.Renamed(d, e.name, c.serverVersion)
	}
	unknownAt := c.unknownAt
	switch {
	case listed.Dropped:
		c.add(e, &version{presence: Absent})
	case listed.View && old.uncertainty != nil && old.definition == nil:
		old.presence, old.view, old.uncertainty = Present, true, nil
	case listed.View:
		c.add(e, &version{presence: Present, view: true})
	case d == nil:
		if old.definition == nil || s.Kind == ofMismatch {
			c.invalidate(e, listed.Unknown)
		}
	default:
		c.applyDefinition(e, d, listed.Triggers)
	}
	if v := e.current(); v.presence != Absent && s.Kind == ofHistory {
		e.identify(v).stored = listed.Ancestry
	}
	if s.Kind != ofMismatch {
		c.unknownAt = unknownAt // another snapshot would say the same
	}
}

func (c *catalog) applyDefinition(e *entry, d *table.Definition, triggers *[]table.Trigger) {
	old := e.current()
	known := old.certain()
	d = d.WithTextOf(known)
	switch {
	case old.presence == Absent || old.view:
	case known == nil:
		c.fillBackward(e, d)
		if c.database(e.name.Database).triggerDroppedAt.Compare(old.from) < 0 && old.triggers == nil {
			old.triggers = triggers
		}
	case !known.SameColumns(d) || !known.SameKeys(d):
		c.noteUnloggedChange(e, d)
	case known.Partial != "" || !known.HasCollations():
		old.definition = c.asOf(d, old.from)
	case d.Partial != "":
		d = known
	}
	if triggers == nil && old.presence == Present {
		triggers = old.triggers
	}
	// A definition that holds backwards gets a version here too, which earlier rows cannot contradict.
	if known != d || old.triggers != triggers {
		c.add(e, &version{presence: Present, definition: d, triggers: triggers, unlogged: old.presence == Absent})
	}
	old.derived = old.derived && old.definition != d
	c.database(e.name.Database).markPresent(c.now)
	c.noteParents(e, d)
}

// fillBackward gives the definition to the current version, and to those before it that are known to have had the same columns.
func (c *catalog) fillBackward(e *entry, d *table.Definition) {
	v := e.current()
	v.presence = Present
	for v != nil && v.uncertainty != nil && v.uncertainty.alternative == nil {
		link := v.uncertainty
		// Of a table that may not have existed, the definition serves only for rows, which show that it did.
		if v.definition = c.asOf(d, v.from); v.presence == Present {
			v.uncertainty = nil
		}
		if link.alter != nil && !link.alter.ChangesNothing() && d.KnowsForeignKeys() {
			d = link.alter.Across(d, "only its columns are known from before the ALTER TABLE at "+v.from.String())
		}
		if link.prior != nil && link.priorName != d.Name {
			d = ddl.Renamed(d, link.priorName, c.serverVersion)
		}
		v = link.prior
	}
}

// asOf returns what holds of a definition from an earlier position on, since a foreign key changes with its parent.
func (c *catalog) asOf(d *table.Definition, from binlog.Position) *table.Definition {
	if at := c.lastParentRename(d); at.File != "" && at.Compare(from) > 0 {
		return d.AsPartial("a table that it refers to may have had other names before " + at.String())
	}
	return d
}

func (c *catalog) lastParentRename(d *table.Definition) (last binlog.Position) {
	for _, key := range d.ForeignKeys {
		if parent, _ := c.find(key.Parent, c.now); parent != nil && key.Parent != d.Name && parent.renamedAt.Compare(last) > 0 {
			last = parent.renamedAt
		}
	}
	return last
}

// noteUnloggedChange records that either definition may have held since the table was last known to be as the log says.
func (c *catalog) noteUnloggedChange(e *entry, d *table.Definition) {
	v := e.current()
	e.identify(v)
	if last := c.confirmed; last != nil && !last.overlaps(v.from) && v.from.Compare(last.At.Position) < 0 {
		v = new(*v)
		v.from, v.derived = last.At.Position, true
		e.versions = append(e.versions, v)
	}
	v.uncertainty = &uncertainty{alternative: d, reason: fmt.Sprintf("it changed somewhere before %s, and the log has no statement that did that", c.now)}
}
