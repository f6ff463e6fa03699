package flashback

import (
	"context"
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
)

// readOpaque refuses what is selected, or may have changed an affected table later.
func (s *scanner) readOpaque(o *rowchange.Opaque) error {
	s.cascades.Note(o)
	switch {
	case o.Problem != nil:
		return s.explainProblem(o.Problem)
	case o.XACommit != "":
		return s.checkXACommit(o)
	case s.early:
		return nil
	}
	target, isSelected, err := s.selectedTarget(o)
	if err != nil {
		return err
	}
	var affected *undoTable
	if i := slices.IndexFunc(s.tables, func(t *undoTable) bool { return o.Affects(t.Table) }); i >= 0 && !isSelected {
		affected, target = s.tables[i], s.tables[i].StageAt(o.Position).Name
	}
	name := printable.Line(sqlparse.FormatTableName(target.Database, target.Name))
	switch {
	case !isSelected && affected == nil:
		s.otherStatements = s.otherStatements || (s.inRange || len(s.tables) > 0) && s.mayWriteOthers(o)
		return nil
	case o.Unknown != "":
		return s.needDefinition(name, o.Unknown)
	case o.Does != "":
		return s.refuse(isSelected, "%s", o.Does)
	case o.Effect.Kind == sqlparse.Unknown:
		return s.unknownRows(isSelected, "runs a statement that may change any table")
	case o.Effect.Kind.Has(sqlparse.DML) && !o.Effect.Kind.Has(sqlparse.DDL):
		return s.unknownRows(isSelected, fmt.Sprintf("runs %s on %s in statement format, so its rows are not in the log", o.Effect.Verb, name))
	case o.Effect.Kind == sqlparse.Admin && isSelected:
		return s.refuse(true, "runs %s, which is not a row change (pass --table to ignore it)", o.Effect.Verb)
	case isSelected || !o.KeepsRows():
		return s.refuse(isSelected, "runs %s on %s", o.Effect.Verb, name)
	}
	return s.checkNameKept(o)
}

// selectedTarget reports whether the filters select something whose rows cannot be read, and for which of its tables.
func (s *scanner) selectedTarget(o *rowchange.Opaque) (target table.Name, isSelected bool, err error) {
	if !s.inRange {
		return target, false, nil
	}
	kind, i := o.Effect.Kind, slices.IndexFunc(o.Effect.Tables, s.selector.matchesTable)
	switch {
	case kind == sqlparse.Unknown:
	case kind == sqlparse.Admin && len(s.Tables) > 0, kind != sqlparse.Admin && i < 0, !s.MatchesKind(kind):
		return target, false, nil
	case !kind.Has(sqlparse.DML) && (len(s.Where) > 0 || s.Grep != nil && !s.Grep.Match(o.Text)):
		return target, false, nil
	case i >= 0:
		target = o.Effect.Tables[i]
	}
	isSelected, err = s.selectsTransaction()
	return target, isSelected, err
}

// checkNameKept refuses DDL that gives an affected table's name to another, as an online schema change
// does. The undo would otherwise change the table that is no longer in use.
func (s *scanner) checkNameKept(o *rowchange.Opaque) error {
	for _, t := range s.tables {
		if !o.Affects(t.Table) {
			continue
		}
		name := t.StageAt(o.Position).Name
		for _, other := range s.reader.Tables(name) {
			if last := other.Stages[len(other.Stages)-1]; other != t.Table && other.Dropped.File == "" && last.Name == name {
				return s.refuse(false, "renames %s, and another table now has that name", printable.Line(sqlparse.FormatTableName(name.Database, name.Name)))
			}
		}
	}
	return nil
}

// mayWriteOthers reports whether a statement may have changed more than its own tables.
func (s *scanner) mayWriteOthers(o *rowchange.Opaque) bool {
	return o.IsStatement() && o.Effect.Kind.Has(sqlparse.DML) && slices.ContainsFunc(o.Effect.Tables, func(name table.Name) bool {
		t, _ := s.history.Table(name, o.Position)
		return !schema.IsSystemDatabase(name.Database) && (t.View || t.Triggers == nil || len(t.Triggers) > 0)
	})
}

// unknownRows handles a statement that may have changed any row.
func (s *scanner) unknownRows(isSelected bool, does string) error {
	switch {
	case isSelected:
		return s.refuse(true, "%s", does)
	case s.OnConflict != Overwrite:
		return s.refuse(false, "%s (pass --on-conflict overwrite to leave it to the script's checks)", does)
	}
	if s.laterStatements++; s.laterStatements == 1 {
		s.firstLaterStatement = s.tx.Transaction
	}
	return nil
}

func (s *scanner) explainProblem(problem *binlogstore.Problem) error {
	switch {
	case problem.Position.Compare(s.bounds.Start) < 0:
		return nil
	case s.bounds.Past(problem.Position) && len(s.tables) == 0:
		return rowchange.Stop
	}
	return s.refuseProblem(problem)
}

// findLostChanges refuses a gap or an incident from the range's start on. Those make definitions
// unknown, but giving the definitions would not help.
func (s *scanner) findLostChanges(ctx context.Context) error {
	return s.reader.Read(ctx, rowchange.Pass{
		From:     s.bounds.Start,
		Skips:    func(span *binlogstore.Span) bool { return !span.MayHoldStatements() },
		Wants:    func(*rowchange.Table, *rowchange.Stage) bool { return false },
		OnChange: func(*rowchange.Change) error { return nil },
		OnOpaque: func(o *rowchange.Opaque) error {
			switch s.tx = o.Transaction; {
			case o.Problem != nil:
				return s.refuseProblem(o.Problem)
			case o.Does != "" && o.Effect.Kind == sqlparse.Unknown:
				return s.refuse(s.bounds.Contains(o.Position, o.GTID), "%s", o.Does)
			}
			return nil
		},
	})
}

func (s *scanner) refuseProblem(problem *binlogstore.Problem) error {
	if !s.bounds.Past(problem.Position) {
		return fmt.Errorf("cannot undo an incomplete range: %w; %s", problem, useRestore)
	}
	return fmt.Errorf("cannot check for conflicts after the range: %w; %s", problem, useRestore)
}

func (s *scanner) checkXACommit(o *rowchange.Opaque) error {
	// A transaction that was prepared before a backup is in neither that nor the log after it.
	if o.FirstHalf == nil && s.fromOrigin && s.Backup != nil {
		if !s.readsAll {
			s.readsAll = true
			s.reader.Repeat()
		}
		for t := range s.related {
			s.cascades.LoseTrack(t, o)
		}
	}
	if isSelected, _ := s.selectsTransaction(); isSelected && (o.FirstHalf == nil || !s.bounds.Contains(o.FirstHalf.Position, o.FirstHalf.GTID)) {
		if !s.readsAll { // its first half may be in a span of the range that was skipped
			s.readsAll = true
			s.reader.Repeat()
		}
		return s.refuse(true, "commits the XA transaction %s, whose changes are logged with its XA PREPARE, "+
			"outside the range (select both or neither with --gtids)", printable.Line(o.XACommit))
	}
	return nil
}
