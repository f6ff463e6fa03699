package schema

import (
	"slices"

	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// infer places the definitions of a snapshot that has no position, such as a dump without
// coordinates. Each is placed only if just one stretch of its table's history can have had it.
func (c *catalog) infer(s *snapshot) (placed []*snapshot) {
	for _, listed := range s.Databases {
		if d := c.database(listed.Name); len(d.versions) == 1 && d.versions[0].presence != Absent {
			placed = append(placed, &snapshot{ServerVersion: s.ServerVersion, Databases: []snapshotDatabase{listed}})
		}
	}
	for _, listed := range s.Tables {
		listed.parse(binlog.ParseServerVersion(s.ServerVersion))
		e, _ := c.find(listed.name(), c.now)
		if e == nil {
			e = c.exactEntry(listed.name())
		}
		candidates := c.candidates(e, listed.definition)
		if len(candidates) == 0 || candidates[0].uncertainty == nil {
			continue
		}
		// Versions that differ only in their keys or triggers agree on the columns.
		unambiguous := true
		for i, v := range candidates[1:] {
			unambiguous = unambiguous && v.uncertainty != nil && v.uncertainty.prior == candidates[i]
			if listed.Triggers = nil; unambiguous && v.uncertainty.alter != nil && listed.definition != nil {
				listed.definition = v.uncertainty.alter.Across(listed.definition, "--schema may be from before or after the ALTER TABLE at "+v.from.String())
			}
		}
		if unambiguous {
			listed.Database, listed.Name = e.name.Database, e.name.Name
			placed = append(placed, &snapshot{ServerVersion: s.ServerVersion, At: mark{Position: candidates[0].from}, Tables: []snapshotTable{listed}})
		}
	}
	return placed
}

// candidates returns the versions of a table that nothing shows to differ from a definition, which may be nil.
func (c *catalog) candidates(e *entry, d *table.Definition) (candidates []*version) {
	for i, v := range e.versions {
		switch {
		case v.presence == Absent:
		case d == nil:
			candidates = append(candidates, v)
		case v.view, v.definition != nil && !v.definition.SameColumns(d):
		case v.uncertainty != nil && v.uncertainty.alter != nil && !v.uncertainty.alter.MayHaveMade(d, c):
		case i+1 < len(e.versions) && !c.mayPrecede(d, e.versions[i+1]):
		default:
			candidates = append(candidates, v)
		}
	}
	return candidates
}

// mayPrecede reports false if the statement that began a version cannot have run on a definition.
func (c *catalog) mayPrecede(d *table.Definition, next *version) bool {
	if next.uncertainty == nil || next.uncertainty.alter == nil || next.uncertainty.alter.RenameTo != (table.Name{}) {
		return true
	}
	_, _, err := next.uncertainty.alter.Apply(d, c)
	return err == nil
}

// explainUnplaced tells of each table that infer has left unknown what would place it.
func (c *catalog) explainUnplaced(s *snapshot) {
	for _, listed := range s.Tables {
		e, _ := c.find(listed.name(), c.now)
		if e == nil || listed.SQL == "" || slices.ContainsFunc(e.versions, func(v *version) bool { return v.definition != nil }) {
			continue
		}
		for _, v := range e.versions {
			if v.uncertainty != nil {
				v.uncertainty.reason = "it changes within the archive, and --schema does not say from when it is; give --schema-at that point"
			}
		}
	}
}
