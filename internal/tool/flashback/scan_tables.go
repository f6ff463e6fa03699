package flashback

import (
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// follow has a table's changes read from a position on.
func (s *scanner) follow(t *rowchange.Table, from binlog.Position) *undoTable {
	if s.related[t] != nil {
		return s.related[t]
	}
	s.related[t] = newUndoTable(t, s.bounds.Start)
	s.cascades.Follow(t, from)
	for _, name := range t.Names() {
		s.relatedNames[name] = true
	}
	if _, known := s.followed[t.Number]; !known {
		if s.followed[t.Number] = t.Stages[0].Name; s.fromOrigin {
			s.reader.Repeat()
		}
	}
	return s.related[t]
}

// affect adds a change's table to those that the undo changes.
func (s *scanner) affect(c *rowchange.Change) error {
	if t := s.tableOf(c); t != nil && t.affected {
		return nil
	}
	t := s.follow(c.Table, c.Position)
	if flavor := s.file.Format.Flavor(); len(s.tables) > 0 && flavor != s.format.Flavor() {
		return s.refuse(s.inRange, "was logged by %s, but earlier transactions by %s", flavor, s.format.Flavor())
	}
	if err := s.checkDefinitions(t, c); err != nil {
		return err
	}
	if err := t.applyOptions(&s.Options); err != nil {
		return err
	}
	old := checksOf(c.Stage.Definition)
	t.hasNewChecks = slices.ContainsFunc(checksOf(t.Last.Definition), func(check string) bool { return !slices.Contains(old, check) })
	t.affected, t.upstream, s.tables = true, true, append(s.tables, t)
	for _, ancestor := range t.Ancestors() {
		s.follow(ancestor, c.Position).upstream = true
	}
	for _, descendant := range t.Descendants() {
		for _, other := range append(descendant.Ancestors(), descendant) {
			s.follow(other, c.Position)
		}
	}
	for _, k := range slices.Concat(t.parents, t.children) {
		s.follow(k.Parent, c.Position)
		s.follow(k.Child, c.Position)
	}
	return nil
}

// checkDefinitions refuses a table that is not known well enough, from a change to the archive's end.
func (s *scanner) checkDefinitions(t *undoTable, c *rowchange.Change) error {
	for _, stage := range t.StagesFrom(c.Position) {
		switch {
		case stage.Definition == nil:
			return s.needDefinition(t.String(), stage.Unknown)
		case stage.Definition.KnowsForeignKeys():
		case !s.AllowIncomplete:
			return fmt.Errorf("%w. To go on without knowing its foreign keys, pass --allow-incomplete",
				s.needDefinition(t.String(), stage.WhyPartial()))
		default:
			t.partial = true
		}
	}
	return s.checkNeighbors(t, c.Position)
}

func (s *scanner) needDefinition(name, reason string) error {
	return needsHistoryError{fmt.Errorf("cannot undo %s without the definition of %s: %s", describe(s.tx.Transaction), name, schema.WithRemedy(reason))}
}

// checkNeighbors refuses if a statement has made the foreign keys of another table in the database unknown.
// Tables of which the archive shows nothing at all are left for the script to find.
func (s *scanner) checkNeighbors(t *undoTable, at binlog.Position) error {
	for _, other := range s.history.Tables(t.StageAt(at).Name.Database, at) {
		if other.View || other.Definition.KnowsForeignKeys() || s.AllowIncomplete {
			continue
		}
		for _, neighbor := range s.reader.Tables(other.Name) {
			if stage := neighbor.StageAt(at); stage != nil && stage.Name == other.Name && stage.From.Compare(t.Created) > 0 {
				return fmt.Errorf("%w. To go on, pass --allow-incomplete",
					s.needDefinition(neighbor.String()+", which may refer to "+t.String(), stage.WhyPartial()))
			}
		}
	}
	return nil
}

// wantChildren asks for the rows that a change has cascaded to, if they can matter.
func (s *scanner) wantChildren(c *rowchange.Change, undone bool) {
	for _, k := range c.Table.Children() {
		action, child := k.UnloggedAction(c), s.related[k.Child]
		if action == rowchange.NoAction || child == nil {
			continue
		}
		// What happens to a row that has children of its own, or that moves to another parent, decides what later cascades find.
		passesOn := slices.ContainsFunc(k.Child.Children(), func(next *rowchange.ForeignKey) bool {
			return next.Acts() && s.related[next.Child] != nil
		})
		mayConflict := child.upstream && !s.early
		if !undone && !mayConflict && (!s.fromOrigin || !passesOn && action != rowchange.CascadeUpdate) {
			continue
		}
		if parent, refers := k.ParentKey.Hash(c.Before); refers && s.parents.Add(parent) {
			s.reader.Repeat()
		}
		if undone || mayConflict && passesOn {
			s.needOrigin()
		}
	}
}
