package rowchange

import (
	"cmp"
	"slices"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/codec"
	"github.com/binlogd/binlogd/internal/printable"
)

// A level holds the change at one depth of a cascade.
type level struct {
	row    storedRow
	change Change
	after  Image
	parser rows.Parser
}

// maxDepth is twice what InnoDB allows.
const maxDepth = 30

func (c *Cascades) propagate(change *Change, depth int, visit func(*Change) error) error {
	children := change.Table.Children()
	for _, k := range children {
		if child := c.tables[k.Child]; child != nil && k.Acts() {
			c.checkChildren(child, k, change)
		} else if k.UnloggedAction(change) != NoAction {
			change.noteIncomplete(k.Child, "its definition is unknown")
		}
	}
	if err := visit(change); err != nil {
		return err
	}
	for _, k := range children {
		action, child := k.UnloggedAction(change), c.tables[k.Child]
		if action == NoAction || child == nil || depth == maxDepth {
			continue
		}
		if parent, refers := k.ParentKey.Hash(change.Before); refers {
			if depth == len(c.levels) {
				c.levels = append(c.levels, &level{})
			}
			err := c.store.takeChildren(&child.storedTable, k, parent, &c.levels[depth].row, func() error {
				return c.cascade(child, k, change, depth, visit)
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// checkChildren notes whether all rows are known that a change reaches through a foreign key, and
// whether all will be that come to refer to its new row.
func (c *Cascades) checkChildren(child *followed, k *ForeignKey, change *Change) {
	action := k.UnloggedAction(change)
	reason := ""
	if action != NoAction {
		reason = c.whyIncomplete(child, k, change)
	}
	if reason != "" {
		c.cascadeUnseen(child, action, reason, change)
	}
	isNew := change.Kind == rows.Insert || change.Kind == rows.Update && Differ(change.Before, change.After, k.ParentKey.Columns)
	if child.unseen == "" || !isNew || !k.Parent.IsCurrent(change.After) {
		return
	}
	if parent, refers := k.ParentKey.Hash(change.After); refers && c.WantsChildren(parent) {
		delete(c.born, parent)
		// Without checks, children may come before their parent.
		if change.ChecksForeignKeys() && k.ParentKey.Unique && reason == "" && child.knownFrom.Compare(change.Position) <= 0 {
			c.born[parent] = child.losses
		}
	}
}

func (c *Cascades) whyIncomplete(child *followed, k *ForeignKey, change *Change) string {
	parent, refers := k.ParentKey.Hash(change.Before)
	losses, born := c.born[parent]
	switch {
	case k.ParentKey.Lacks(change.Before):
		c.lose(child, "the row of "+k.Parent.String()+" at "+change.Position.String()+" is logged without the key that it refers to")
	case !refers:
		return ""
	case !k.exact:
		return "binlogd does not know which strings the collation of its foreign key " + printable.Line(k.Name) + " takes as equal"
	case child.rowEnd >= 0:
		return "the log does not show the versions that a cascade adds to a system-versioned table"
	case born && losses == child.losses:
		return ""
	}
	return child.unseen
}

// cascadeUnseen accounts for the rows that a cascade may have reached unseen, and for their own children.
func (c *Cascades) cascadeUnseen(child *followed, action Action, reason string, change *Change) {
	if !change.noteIncomplete(child.Table, reason) {
		return
	}
	for _, k := range child.Children() {
		next := k.ActionOn(rows.Delete)
		if action != CascadeDelete {
			next = k.ActionOn(rows.Update)
		}
		grandchild := c.tables[k.Child]
		if next == NoAction || grandchild == nil || action != CascadeDelete && !child.isLinkedBy(k.ParentKey.Columns) {
			continue
		}
		const because = "a cascade may have reached it through unknown rows of "
		if len(grandchild.links) > 1 { // or else only rows are affected whose parent has not been seen
			c.lose(grandchild, because+child.String())
		}
		grandchild.unseen = cmp.Or(grandchild.unseen, because+child.String())
		c.cascadeUnseen(grandchild, next, because+child.String(), change)
	}
}

// isLinkedBy reports whether one of the columns is in a foreign key that acts.
func (t *followed) isLinkedBy(columns []int) bool {
	return slices.ContainsFunc(t.links, func(k *ForeignKey) bool {
		return slices.ContainsFunc(k.ChildKey.Columns, func(i int) bool { return slices.Contains(columns, i) })
	})
}

// noteIncomplete reports false if the table has been noted before.
func (c *Change) noteIncomplete(t *Table, reason string) bool {
	if slices.ContainsFunc(c.Incomplete, func(other Incomplete) bool { return other.Table == t }) {
		return false
	}
	c.Incomplete = append(c.Incomplete, Incomplete{t, reason})
	return true
}

// cascade changes the row that has been read at a depth.
func (c *Cascades) cascade(t *followed, k *ForeignKey, cause *Change, depth int, visit func(*Change) error) error {
	l := c.levels[depth]
	change := &l.change
	*change = Change{
		Transaction: cause.Transaction, Table: t.Table, Stage: t.StageAt(cause.Position), Kind: rows.Delete,
		Before: l.row.image, Group: cause.Group, Cause: cause, Incomplete: change.Incomplete[:0], mayBeStale: cause.mayBeStale,
	}
	action := k.UnloggedAction(cause)
	if action == CascadeDelete {
		if len(l.row.inexact) > 0 {
			column := t.Columns[codec.NewReader(l.row.inexact).Uvarint()]
			change.Inexact = "the backup does not have the exact values of its column " + printable.Line(column.Name)
		}
		c.noteReached(t, change)
		return c.propagate(change, depth+1, visit)
	}
	l.row.dropInexact()
	l.parser.Reset()
	l.after = append(l.after[:0], change.Before...)
	change.Kind, change.After = rows.Update, l.after
	for i := range t.Columns {
		if t.Columns[i].IsComputed() {
			l.after[i] = rows.Value{Column: t.Columns[i].Logged}
		}
	}
	for n, i := range k.ChildKey.Columns {
		if from := k.ParentKey.Columns[n]; action == SetNull {
			l.after[i] = rows.Value{Column: t.Columns[i].Logged, State: rows.Null}
		} else if !cause.Before[from].Same(&cause.After[from]) {
			l.after[i], _ = l.parser.Convert(&cause.After[from], t.Columns[i].Logged) // Absent on failure
		}
	}
	c.noteReached(t, change)
	if err := c.put(t, l.after, nil, cause.Position); err != nil {
		return err
	}
	return c.propagate(change, depth+1, visit)
}
