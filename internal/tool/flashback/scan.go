package flashback

import (
	"context"
	"fmt"
	"strings"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/hashmap"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/rowindex"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A scanner makes one pass over the range and all that follows it, into a Plan.
type scanner struct {
	*Plan
	*search
	end      binlog.Position
	cascades *rowchange.Cascades
	selector selector

	// related has the tables that the undo changes, and those that foreign keys join to them.
	related map[*rowchange.Table]*undoTable
	// relatedNames has each name that they have had.
	relatedNames map[table.Name]bool
	last         *undoTable

	// claimed has the claims of the spool's changes up to hashed. It is filled only when a later change needs it.
	claimed hashmap.Set
	hashed  spoolPosition
	claims  []claim

	current
	// undecided are the XA transactions with changes to undo, whose outcome may be missing.
	undecided []*rowchange.Transaction
	file      *binlogstore.Head
	ctx       context.Context
}

// current is the state of the transaction being read.
type current struct {
	tx *rowchange.Transaction
	// early is whether it comes before the range, and inRange whether it belongs to that.
	early, inRange bool
	changed        []*undoTable

	// role is that of the last logged change, and hasCause whether it has that as a logged cascade.
	role     role
	hasCause bool
	// leftOut is the last statement with a change that may be a logged cascade, and is not undone.
	// undoneIn is the last with one that is undone.
	leftOut, undoneIn rowchange.Statement
}

// A role is what a change is to the flashback.
type role uint8

const (
	unrelated role = iota
	selected
	// conflicting is a later change that depends on the range.
	conflicting
)

func newScanner(p *Plan, s *search) *scanner {
	return &scanner{
		Plan: p, search: s, end: s.archive.State().End, selector: newSelector(p),
		related: map[*rowchange.Table]*undoTable{}, relatedNames: map[table.Name]bool{},
	}
}

func (s *scanner) run(ctx context.Context) error {
	s.ctx = ctx
	from, followed := s.bounds.Start, s.followedTables()
	if s.fromOrigin {
		from = s.origin(followed, s.Backup)
	}
	s.cascades = rowchange.NewCascades(from)
	defer s.cascades.Close()
	if s.cascades.WantsChildren = s.parents.Has; len(s.samples) > 0 {
		s.cascades.WantsRow = s.isSampled
	}
	for _, t := range followed {
		s.follow(t, from)
	}
	if s.fromOrigin && s.Backup != nil {
		if err := s.cascades.Load(ctx, s.reader, *s.Backup); err != nil {
			return err
		}
	}
	err := s.reader.Read(ctx, rowchange.Pass{
		From: from, Skips: s.skipper(ctx), Wants: s.wants, OnChange: s.readChange, OnOpaque: s.readOpaque,
		OnAnnotation: s.selector.annotator(), OnEvent: s.readEvent, OnEnd: s.endTransaction,
		OnFile: func(head *binlogstore.Head) { s.file = head },
	})
	if err != nil {
		return err
	}
	s.checkedTo = s.end
	s.countSamples()
	return s.checkUndecided()
}

// skipper returns the test for the spans that have nothing to undo and cannot conflict.
func (s *scanner) skipper(ctx context.Context) func(*binlogstore.Span) bool {
	version := binlog.ParseServerVersion(s.archive.State().ServerVersion)
	selectable, inRange := rowindex.ByConditions(ctx, s.history, version, s.Where, s.selector.matchesTable), false
	index := &rowindex.Search{Archive: s.archive, QueryFor: func(name table.Name, at binlog.Position) *rowindex.Query {
		switch {
		case s.relatedNames[name]:
			return rowindex.AllRows
		case inRange:
			return selectable(name, at)
		}
		return nil
	}}
	return func(span *binlogstore.Span) bool {
		if _, latest := span.CommitTimes(); latest.After(s.lastCommit) {
			s.lastCommit = latest
		}
		mayRotate := span.Position.File == s.end.File && span.End >= s.end.Offset
		inRange = span.EndPosition().Compare(s.bounds.Start) > 0 && !s.bounds.Past(span.Position) && s.bounds.MaySelect(span)
		return !mayRotate && !s.readsAll && index.Skips(ctx, span)
	}
}

func (s *scanner) readEvent(tx *rowchange.Transaction, e *decode.Event) error {
	switch {
	case e.Begins():
		s.current = current{
			tx: tx, early: tx.Position.Compare(s.bounds.Start) < 0, inRange: s.bounds.Contains(tx.Position, tx.GTID), changed: s.changed[:0],
		}
		if len(s.tables) == 0 && s.bounds.Past(tx.Position) {
			return rowchange.Stop
		}
	case e.Data.Type() == binlog.TypeRotate && e.Position.File == s.end.File && e.End == s.end.Offset:
		next, err := e.Format.ParseRotate(e.Data)
		s.nextFile = next.File
		return err
	}
	return nil
}

func (s *scanner) endTransaction(tx *rowchange.Transaction) error {
	if tx.Time.After(s.lastCommit) {
		s.lastCommit = tx.Time
	}
	for _, t := range s.changed {
		t.nonTransactional = t.nonTransactional || tx.NonTransactional
	}
	if tx.Prepared && len(s.changed) > 0 {
		s.undecided = append(s.undecided, tx)
	}
	return nil
}

// checkUndecided refuses to undo rows that may never have been committed.
func (s *scanner) checkUndecided() error {
	for _, tx := range s.undecided {
		if tx.Prepared {
			return fmt.Errorf("cannot undo %s: it prepares an XA transaction whose outcome is not in the archive; "+
				"commit it or roll it back first", describe(tx.Transaction))
		}
	}
	return nil
}

// refuse returns the error for a transaction that prevents the flashback. The format says what the
// transaction does.
func (s *scanner) refuse(isSelected bool, format string, args ...any) error {
	does := fmt.Sprintf(format, args...)
	if isSelected {
		return fmt.Errorf("cannot undo %s: it %s; %s", describe(s.tx.Transaction), does, useRestore)
	}
	return fmt.Errorf("cannot undo the range: the later %s, %s; %s",
		strings.TrimPrefix(describe(s.tx.Transaction), "the "), does, useRestore)
}
