package schema

import (
	"slices"

	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// An identity is what the versions of one table share, through all its names.
type identity struct {
	// created is whether the log has its CREATE TABLE.
	created bool
	entries []*entry
	// renamedColumns has, by the position of an ALTER TABLE, what [Stage] has.
	renamedColumns map[binlog.Position]map[string]string
	// The table was made at copiedAt, if that is set: like another, or by a statement that selects its rows.
	copiedAt binlog.Position
	like     []table.Name
	selects  bool
	// stored is what the files that have been purged showed.
	stored Ancestry
}

// identify returns the identity of one of e's versions.
func (e *entry) identify(v *version) *identity {
	if v.identity == nil {
		v.identity = &identity{}
	}
	if !slices.Contains(v.identity.entries, e) {
		v.identity.entries = append(v.identity.entries, e)
	}
	return v.identity
}

func (id *identity) noteColumns(at binlog.Position, renamed map[string]string) {
	if renamed == nil {
		return
	}
	if id.renamedColumns == nil {
		id.renamedColumns = map[binlog.Position]map[string]string{}
	}
	id.renamedColumns[at] = renamed
}

// A Lineage is one table through all its renames and ALTERs.
type Lineage struct {
	// ID is comparable, and the same under each of the table's names.
	ID any
	// Stages are in log order. There is at least one.
	Stages []Stage
	// Created is whether the first stage begins with a CREATE TABLE.
	Created bool
	// Dropped is where the table ceases to exist, or zero.
	Dropped binlog.Position
}

// A Stage is a table from one position up to the next stage.
type Stage struct {
	Table
	From binlog.Position
	// RenamedColumns has the new name of each column of the stage before that has changed it, or "" if it was dropped.
	RenamedColumns map[string]string
}

// Lineages returns the tables that have had a name at some time, as far as [History.Extend] has read.
func (h *History) Lineages(name table.Name) (lineages []Lineage) {
	h.mu.Lock()
	defer h.mu.Unlock()
	e := h.anyEntry(name)
	if e == nil {
		return nil
	}
	seen := map[*identity]bool{}
	for _, v := range e.versions {
		if v.presence != Absent && !seen[e.identify(v)] {
			seen[v.identity] = true
			lineages = append(lineages, v.identity.lineage())
		}
	}
	return lineages
}

// anyEntry is find for a name at no particular position.
func (c *catalog) anyEntry(name table.Name) *entry {
	e, _ := c.find(name, c.now)
	return e
}

func (id *identity) lineage() Lineage {
	l := Lineage{ID: id, Created: id.created}
	var last binlog.Position
	for _, e := range id.entries {
		for i, v := range e.versions {
			if v.identity != id || v.presence == Absent {
				continue
			}
			l.Stages = append(l.Stages, Stage{Table: v.describe(e.name), From: v.from, RenamedColumns: id.renamedColumns[v.from]})
			if v.from.Compare(last) < 0 {
				continue
			}
			if last, l.Dropped = v.from, (binlog.Position{}); i+1 < len(e.versions) {
				l.Dropped = e.versions[i+1].from
			}
		}
	}
	slices.SortStableFunc(l.Stages, func(a, b Stage) int { return a.From.Compare(b.From) })
	return l
}

// Referrers returns the names of the tables that have had a foreign key to a name at some time.
func (h *History) Referrers(name table.Name) (names []table.Name) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if e := h.anyEntry(name); e != nil {
		for _, child := range e.children {
			names = append(names, child.name)
		}
	}
	return names
}
