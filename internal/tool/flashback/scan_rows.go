package flashback

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/protocol/binlog"
)

func (s *scanner) wants(t *rowchange.Table, stage *rowchange.Stage) bool {
	// Rows of a table that is not yet known to matter may be a logged cascade.
	return s.related[t] != nil || s.inRange && s.selector.matchesTable(stage.Name) ||
		!s.early && stage.Version.MySQLAtLeast(9, 6, 0) && len(t.Parents()) > 0
}

func (s *scanner) tableOf(c *rowchange.Change) *undoTable {
	if s.last == nil || s.last.Table != c.Table {
		s.last = s.related[c.Table]
	}
	return s.last
}

// readChange takes a logged change.
func (s *scanner) readChange(c *rowchange.Change) error {
	if s.role = s.roleOfCause(c); len(s.overwritten) > 0 && s.overwritten[c.Group] {
		s.role = conflicting
	}
	if s.role == unrelated && s.inRange && s.selector.matches(c) {
		isSelected, err := s.selectsTransaction()
		if err != nil {
			return err
		} else if isSelected {
			s.role = selected
		}
	}
	if s.role != unrelated {
		if err := s.affect(c); err != nil {
			return err
		}
	}
	if s.tableOf(c) == nil {
		s.noteLeftOut(c)
		return nil
	}
	return s.cascades.Apply(c, s.visit)
}

// visit takes a logged change or one of its cascades, which are undone if it is.
func (s *scanner) visit(c *rowchange.Change) (err error) {
	t, role := s.tableOf(c), s.role
	if c.Cause != nil && !s.undoes(role) {
		role = unrelated
	}
	if role == unrelated && !s.early && len(s.tables) > 0 {
		if role, err = s.roleOfLater(t, c); err != nil {
			return err
		}
	}
	if c.Cause == nil {
		s.role = role
	}
	undone := s.undoes(role)
	s.wantChildren(c, undone)
	if undone {
		s.includeRelatives(t, c, role)
		if usable, err := s.prepareUndo(c, role); err != nil || !usable {
			return err
		}
	} else {
		s.noteLeftOut(c)
	}
	if role == unrelated {
		return nil
	}
	return s.keep(t, c, role)
}

func (s *scanner) undoes(r role) bool {
	return r == selected || r == conflicting && s.OnConflict == Overwrite
}

func (s *scanner) keep(t *undoTable, c *rowchange.Change, r role) error {
	if r == selected {
		s.selected++
	} else {
		s.conflicts.add(t, c)
	}
	if s.format.Version != s.file.Format.Version || s.format.Checksum != s.file.Format.Checksum {
		s.description, s.format = slices.Clone(s.file.Description), s.file.Format
		binlog.ClearCreated(s.description)
		s.format.Seal(s.description)
	}
	if s.undoes(r) {
		s.noteUndone(t, c)
	}
	if r == conflicting && s.hashed == s.spool.end() { // as it mostly is by now, which saves reading it back
		s.claim(t, c.Before, c.After, false)
		defer func() { s.hashed = s.spool.end() }()
	}
	return s.spool.add(t, c, r == conflicting)
}

// roleOfLater finds whether a change that is not selected depends on one that is in the spool.
func (s *scanner) roleOfLater(t *undoTable, c *rowchange.Change) (role, error) {
	if s.hashed != s.spool.end() {
		from := s.hashed
		s.hashed = s.spool.end()
		s.claimed.Reserve(s.claimed.Len() + int(s.hashed.records-from.records))
		err := s.spool.forward(s.ctx, from, func(r *record) error {
			s.claim(r.table, r.before, r.after, !r.later)
			return nil
		})
		if err != nil {
			return unrelated, err
		}
	}
	s.claims = t.needs(s.claims[:0], c.Before, c.After)
	if slices.ContainsFunc(s.claims, func(c claim) bool { return s.claimed.Has(c.hash) }) {
		return conflicting, nil
	}
	return unrelated, nil
}

// claim makes whatever undoing a change would take away a conflict for later changes.
func (s *scanner) claim(t *undoTable, before, after rowchange.Image, isSelected bool) {
	s.claims = t.undoNeeds(s.claims[:0], before, after)
	for _, c := range s.claims {
		if c.kind == reference && s.claimed.Has(c.hash^removedMark) {
			s.regained.Add(c.hash)
		} else {
			s.claimed.Add(c.hash)
		}
	}
	for _, k := range t.children {
		if hash, removed := t.gained(k.ParentKey, after, before); removed && isSelected {
			s.claimed.Add(hash ^ referenceMark ^ removedMark)
		}
	}
}

// prepareUndo refuses a change that cannot be undone. It reports false for a cascade that is left out as incomplete.
func (s *scanner) prepareUndo(c *rowchange.Change, r role) (usable bool, err error) {
	if err := s.affect(c); err != nil {
		return false, err
	}
	t := s.tableOf(c)
	for _, child := range c.Incomplete {
		s.noteIncomplete(child)
	}
	if c.Cause != nil {
		lacking := t.lacking(c)
		if reason := cmp.Or(lacking, c.Inexact); reason != "" {
			s.noteIncomplete(rowchange.Incomplete{Table: c.Table, Reason: reason})
		}
		return lacking == "", nil
	}
	switch reason := t.irreversible(c); {
	case reason == "":
	case r == selected:
		return false, s.refuse(true, "changes %s with %s", t, reason)
	default:
		return false, fmt.Errorf("cannot overwrite %s: it changes %s with %s; use --on-conflict skip, or %s",
			describe(c.Transaction.Transaction), t, reason, useRestore)
	}
	if column := c.Unconverted(); column != nil {
		return false, s.refuse(r == selected, "changes %s, and a later ALTER TABLE has made its column %s unable to hold a value exactly as it was",
			t, printable.Line(column.Name))
	}
	return true, nil
}

func (s *scanner) noteIncomplete(child rowchange.Incomplete) {
	if !slices.ContainsFunc(s.incomplete, func(other rowchange.Incomplete) bool { return other.Table == child.Table }) {
		s.incomplete = append(s.incomplete, child)
	}
}

func (s *scanner) noteUndone(t *undoTable, c *rowchange.Change) {
	if n := len(s.changed); n == 0 || s.changed[n-1] != t && !slices.Contains(s.changed, t) {
		s.changed = append(s.changed, t)
	}
	t.kinds[c.Kind] = true
	for _, i := range t.unchanged {
		if c.Kind != rows.Update {
			break
		} else if !c.Before[i].Same(&c.After[i]) {
			t.unchanged = slices.DeleteFunc(slices.Clone(t.unchanged), func(other int) bool { return other == i })
		}
	}
	if !t.key.Unique {
		t.tally(c)
	}
}
