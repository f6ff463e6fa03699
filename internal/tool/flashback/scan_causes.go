package flashback

import (
	"cmp"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/rowchange"
)

// A cause is a parent's key that a statement has removed.
type cause struct {
	statement rowchange.Statement
	parent    uint64
}

func (s *scanner) noteLeftOut(c *rowchange.Change) {
	if !c.MayBeLoggedCascade() {
		return
	}
	// A cascade that comes back to its cause logs that early, before the rest of its children.
	if s.leftOut = c.Group.Statement; s.undoneIn == s.leftOut && !s.partlyUndone[s.leftOut] {
		s.partlyUndone[s.leftOut] = true
		s.reader.Repeat()
	}
}

// includeRelatives has the next pass undo what came before a change and belongs to it: its cause, or
// its logged cascades.
func (s *scanner) includeRelatives(t *undoTable, c *rowchange.Change, r role) {
	if c.Cause != nil && !s.undoes(s.role) && !s.overwritten[c.Group] {
		s.overwritten[c.Group] = true
		s.reader.Repeat()
	}
	if c.Event == nil || c.Event.Flags&rows.SQLForeignKeys == 0 {
		return
	}
	if c.MayBeLoggedCascade() && len(t.Children()) > 0 {
		s.undoneIn = c.Group.Statement
	}
	if s.leftOut != c.Group.Statement && !s.hasCause && !s.partlyUndone[c.Group.Statement] {
		return
	}
	for _, k := range t.Children() {
		parent, removed := t.gained(k.ParentKey, c.After, c.Before)
		if key := (cause{c.Group.Statement, parent}); removed && k.ActionOn(c.Kind) != rowchange.NoAction && s.causes[key] == unrelated {
			s.causes[key] = r
			s.reader.Repeat()
		}
	}
}

// roleOfCause returns that of the change from which a logged cascade comes, if that is undone.
func (s *scanner) roleOfCause(c *rowchange.Change) (r role) {
	if len(s.causes) > 0 && c.MayBeLoggedCascade() {
		for _, k := range c.Table.Parents() {
			if parent, refers := k.ChildKey.Hash(c.Before); refers && (c.After == nil || rowchange.Differ(c.Before, c.After, k.ChildKey.Columns)) {
				r = cmp.Or(r, s.causes[cause{c.Group.Statement, parent}])
			}
		}
	}
	s.hasCause = r != unrelated
	return r
}
