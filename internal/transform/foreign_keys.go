package transform

import (
	"cmp"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A childKey is a foreign key as its parent sees it.
type childKey struct {
	*table.ForeignKey
	child *table.Definition
}

// childrenOf returns the foreign keys that refer to a table at a position.
func childrenOf(history *schema.History, parent table.Name, at binlog.Position) (keys []childKey) {
	names := history.Referrers(parent)
	for _, name := range append(names, parent) {
		t, _ := history.Table(name, at)
		for i := 0; t.Definition != nil && i < len(t.Definition.ForeignKeys); i++ {
			key := childKey{t.Definition.ForeignKeys[i], t.Definition}
			if sameName(key.Parent, parent) && !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// sameName allows for lower_case_table_names.
func sameName(a, b table.Name) bool {
	return strings.EqualFold(a.Database, b.Database) && strings.EqualFold(a.Name, b.Name)
}

// follows returns what the key does to its child's rows when the parent's are deleted or get another key, or 0.
func (k childKey) follows(kind rows.Kind) rows.Kind {
	action := k.OnUpdate
	if kind == rows.Delete {
		action = k.OnDelete
	}
	switch action {
	case "CASCADE":
		return kind
	case "SET NULL":
		return rows.Update
	}
	return 0
}

// A cascade is one step of what InnoDB does for a change without logging it.
type cascade struct {
	childKey
	// kind is what happens to the child's rows. from is the step before, or nil.
	kind rows.Kind
	from *cascade
}

// cascadesOf returns every step that can follow from a delete or an update in a table, once for each value that mark gives it.
func cascadesOf(history *schema.History, name table.Name, kind rows.Kind, at binlog.Position, mark func(*cascade) bool) (steps []*cascade) {
	type visit struct {
		key    *table.ForeignKey
		kind   rows.Kind
		marked bool
	}
	seen := map[visit]bool{}
	add := func(parent table.Name, kind rows.Kind, from *cascade) {
		for _, key := range childrenOf(history, parent, at) {
			step := &cascade{key, key.follows(kind), from}
			reached := kind == rows.Delete || from == nil || slices.ContainsFunc(key.ParentColumns, func(c string) bool { return hasName(from.Columns, c) })
			if v := (visit{key.ForeignKey, step.kind, mark(step)}); step.kind != 0 && reached && !seen[v] {
				seen[v], steps = true, append(steps, step)
			}
		}
	}
	add(name, kind, nil)
	for i := 0; i < len(steps); i++ { //nolint:intrange // steps grows
		add(steps[i].child.Name, steps[i].kind, steps[i])
	}
	return steps
}

func hasName(columns []string, name string) bool {
	return slices.ContainsFunc(columns, func(c string) bool { return table.SameName(c, name) })
}

// A lostCascade is one that changes an included table on the source, and not on a replica that lacks a table on its way.
type lostCascade struct {
	// refusal is nil if there is none.
	refusal error
	// columns are those whose update starts it. Without them any update may.
	columns []string
}

func (s scope) lostCascadeOf(name table.Name, kind rows.Kind) (lost lostCascade) {
	if !s.filters() {
		return lost
	}
	if err := s.checkChildrenKnown(name); err != nil {
		return lostCascade{refusal: err}
	}
	passesHidden := func(step *cascade) bool {
		for ; step != nil; step = step.from {
			if !s.Sees(step.Parent) {
				return true
			}
		}
		return false
	}
	for _, step := range cascadesOf(s.history, name, kind, s.at, passesHidden) {
		if !s.Sees(step.child.Name) || s.Sees(step.Parent) {
			continue
		}
		lost.refusal = refuse("%s is excluded, and its foreign key may have changed rows of %s without logging them; include both tables, or neither",
			format(step.Parent), format(step.child.Name))
		for step.from != nil {
			step = step.from
		}
		lost.columns = append(lost.columns, step.ParentColumns...)
	}
	return lost
}

// checkChildrenKnown refuses an excluded table if an included one in its database may have a foreign key to it unseen.
func (s scope) checkChildrenKnown(name table.Name) error {
	if s.Sees(name) || !s.splits(name.Database) || schema.IsSystemDatabase(name.Database) {
		return nil
	}
	what := "cannot tell whether a change to the excluded " + format(name) + " cascades to "
	// A table that a dump leaves out is not on a replica that was seeded from it either.
	if database, _ := s.history.Database(name.Database, s.at); !database.Complete && !s.history.IsDumped(name.Database) {
		return refuseUnknown(what+"an included table", "its database was created before the archive begins")
	}
	for _, t := range s.history.Tables(name.Database, s.at) {
		if !t.View && !t.Definition.KnowsForeignKeys() && s.Sees(t.Name) {
			return refuseUnknown(what+format(t.Name), cmp.Or(t.Unknown, "its foreign keys are unknown"))
		}
		for i := 0; t.Definition != nil && s.Sees(t.Name) && i < len(t.Definition.ForeignKeys); i++ {
			key := t.Definition.ForeignKeys[i]
			if key.Acts() && !s.Sees(key.Parent) && !sameName(key.Parent, name) && !s.table(key.Parent).Definition.KnowsForeignKeys() {
				return refuseUnknown(what+format(t.Name), "the foreign keys of its parent "+format(key.Parent)+" are unknown")
			}
		}
	}
	return nil
}

// lacksParent reports whether a table has a foreign key to one that the reader does not get. The
// replica could not check that key, so the table's changes are sent with foreign_key_checks off.
func (s scope) lacksParent(d *table.Definition) bool {
	return d != nil && slices.ContainsFunc(d.ForeignKeys, func(key *table.ForeignKey) bool { return !s.Sees(key.Parent) })
}

// cascadesOnUpdate reports whether a replica needs its checks on for a table's updates, to repeat their cascades.
func (s scope) cascadesOnUpdate(name table.Name) bool {
	return slices.ContainsFunc(childrenOf(s.history, name, s.at), func(k childKey) bool { return k.follows(rows.Update) != 0 && s.Sees(k.child.Name) })
}
