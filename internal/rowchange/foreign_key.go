package rowchange

import (
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/schema/table"
)

// A ForeignKey joins two tables for some of the child's stages.
type ForeignKey struct {
	// ForeignKey has the names of the last of those stages.
	*table.ForeignKey
	Child, Parent *Table
	// ChildKey and ParentKey give equal hashes where a row refers to another. ParentKey has no
	// columns if the parent's definition is unknown.
	ChildKey, ParentKey *Key

	// exact is whether the collations of its columns are known.
	exact  bool
	stages map[*Stage]bool
}

// An Action is what a foreign key does to the children of a changed row.
type Action uint8

// The actions.
const (
	NoAction Action = iota
	CascadeDelete
	CascadeUpdate
	SetNull
)

func actionNamed(name string, cascade Action) Action {
	switch name {
	case "CASCADE":
		return cascade
	case "SET NULL":
		return SetNull
	}
	return NoAction
}

// ActionOn returns what a delete or a change of the parent's key does.
func (k *ForeignKey) ActionOn(kind rows.Kind) Action {
	if kind == rows.Delete {
		return actionNamed(k.OnDelete, CascadeDelete)
	}
	return actionNamed(k.OnUpdate, CascadeUpdate)
}

// IsInForce reports whether the key exists at the archive's end.
func (k *ForeignKey) IsInForce() bool {
	return k.Child.Dropped.File == "" && k.Parent.Dropped.File == "" && k.stages[k.Child.Stages[len(k.Child.Stages)-1]]
}

// UnloggedAction returns what a change to the parent does without that being logged. It takes the key
// to exist while the child's keys are unknown.
func (k *ForeignKey) UnloggedAction(c *Change) Action {
	if !k.Parent.IsCurrent(c.Before) || c.Event != nil && c.Event.Flags&(rows.NoForeignKeyChecks|rows.SQLForeignKeys) != 0 {
		return NoAction
	}
	kind := rows.Update
	if !k.Parent.IsCurrent(c.After) {
		kind = rows.Delete
	} else if !Differ(c.Before, c.After, k.ParentKey.Columns) {
		return NoAction
	}
	if s := k.Child.StageAt(c.Position); s == nil || !k.stages[s] && s.Definition.KnowsForeignKeys() {
		return NoAction
	}
	return k.ActionOn(kind)
}

// Parents returns the foreign keys that the table has had at some time.
func (t *Table) Parents() []*ForeignKey {
	if !t.hasParents {
		t.hasParents = true
		for _, s := range t.Stages {
			for i := 0; s.Definition != nil && i < len(s.Definition.ForeignKeys); i++ {
				t.addForeignKey(s, s.Definition.ForeignKeys[i])
			}
		}
	}
	return t.parents
}

// addForeignKey joins each table that had the parent's name during the stage, since that may be dropped
// and created again while foreign keys are not checked.
func (t *Table) addForeignKey(s *Stage, defined *table.ForeignKey) {
	until := t.endOf(s)
	for _, parent := range t.tables.named(defined.Parent) {
		named, parentColumns := false, []int(nil)
		for _, theirs := range parent.StagesFrom(s.From) {
			overlaps := (until.File == "" || theirs.From.Compare(until) < 0) && (parent.Dropped.File == "" || parent.Dropped.Compare(s.From) > 0)
			if overlaps && sameTable(theirs.Name, defined.Parent) && parentColumns == nil {
				named, parentColumns = true, theirs.ColumnsNamed(defined.ParentColumns)
			}
		}
		if columns := s.ColumnsNamed(defined.Columns); named && columns != nil {
			t.join(s, defined, parent, columns, parentColumns)
		}
	}
}

func (t *Table) join(s *Stage, defined *table.ForeignKey, parent *Table, columns, parentColumns []int) {
	for _, k := range t.parents {
		other := ForeignKey{ForeignKey: defined}
		if k.Parent == parent && slices.Equal(k.ChildKey.Columns, columns) && slices.Equal(k.ParentKey.Columns, parentColumns) &&
			k.ActionOn(rows.Delete) == other.ActionOn(rows.Delete) && k.ActionOn(rows.Update) == other.ActionOn(rows.Update) {
			k.ForeignKey, k.stages[s] = defined, true
			return
		}
	}
	k := &ForeignKey{ForeignKey: defined, Child: t, Parent: parent, stages: map[*Stage]bool{s: true}}
	space := fmt.Sprint("foreign ", t.Number, len(t.parents))
	k.ChildKey, k.exact = t.collatedKey(s, columns, space)
	k.ParentKey = &Key{Columns: parentColumns, space: space, comparisons: k.ChildKey.comparisons, prefixes: k.ChildKey.prefixes}
	if parentColumns != nil {
		k.ParentKey.Unique = slices.ContainsFunc(parent.UniqueKeys(), func(unique *Key) bool {
			return !slices.ContainsFunc(unique.Columns, func(i int) bool { return !slices.Contains(parentColumns, i) })
		})
	}
	t.parents = append(t.parents, k)
}

// Children returns the foreign keys that have referred to the table at some time.
func (t *Table) Children() []*ForeignKey {
	if t.hasChildren {
		return t.children
	}
	t.hasChildren = true
	candidates := []*Table{t}
	for _, name := range t.Names() {
		for _, referrer := range t.tables.history.Referrers(name) {
			candidates = append(candidates, t.tables.named(referrer)...)
		}
	}
	for _, child := range candidates {
		for _, k := range child.Parents() {
			if k.Parent == t && !slices.Contains(t.children, k) {
				t.children = append(t.children, k)
			}
		}
	}
	return t.children
}

// Names returns each name that the table has had.
func (t *Table) Names() (names []table.Name) {
	for _, s := range t.Stages {
		if !slices.Contains(names, s.Name) {
			names = append(names, s.Name)
		}
	}
	return names
}

// Descendants returns the tables to which a change of t can cascade, through any depth.
func (t *Table) Descendants() []*Table {
	return closure(t, (*Table).Children, func(k *ForeignKey) *Table { return k.Child })
}

// Ancestors returns the tables from which a change can cascade to t, through any depth.
func (t *Table) Ancestors() []*Table {
	return closure(t, (*Table).Parents, func(k *ForeignKey) *Table { return k.Parent })
}

func closure(t *Table, keys func(*Table) []*ForeignKey, other func(*ForeignKey) *Table) []*Table {
	found := []*Table{t}
	for i := 0; i < len(found); i++ {
		for _, k := range keys(found[i]) {
			if k.Acts() && !slices.Contains(found[1:], other(k)) {
				found = append(found, other(k))
			}
		}
	}
	return found[1:]
}
