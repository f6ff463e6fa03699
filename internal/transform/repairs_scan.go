package transform

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/event"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/hashmap"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A repairScan follows what differs between the source and a replica, from the first skip on.
type repairScan struct {
	*Repairs
	findings
	decoder schema.Decoder
	// tables are by their names in lower case. An empty Name stands for a whole database.
	tables map[table.Name]*damagedTable
	mapped map[*rows.Table]*scannedTable
	// current is the transaction being read, and rowEvents counts those in it.
	current   binlogstore.Transaction
	skipped   bool
	rowEvents int
	// statementTables counts the Table_maps of the current statement. afterRows is whether rows have followed them.
	statementTables int
	afterRows       bool
	// deleted has the keys of the differing rows that it has deleted.
	deleted map[uint64]bool
	// done is how many of its row events an interrupted scan has taken already.
	done int
}

// A damagedTable is one that differs on the replica, or that has a foreign key to or from one that does.
type damagedTable struct {
	// rows has the rows that differ, by the hashes of their keys on the source.
	rows hashmap.Map[rowState]
	// columns are those that a skipped update has changed. The index of each is its bit in a rowState.
	columns []string
	// claims has the values of unique and foreign keys that only one of the two servers has, each with its row.
	claims hashmap.Map[uint64]
	// assigned are the columns that a skipped statement may have set, in any row.
	assigned []string
	// blocked are the kinds of change that are conflicts whatever their rows, and blockedBy what was skipped.
	blocked   sqlparse.Kind
	blockedBy string
	conflicts int
}

func (s *repairScan) table(name table.Name) *damagedTable {
	if name = lower(name); s.tables[name] == nil {
		s.tables[name] = &damagedTable{}
	}
	return s.tables[name]
}

// forgetKeys makes each table be prepared again for its next rows.
func (s *repairScan) forgetKeys() {
	for _, t := range s.mapped {
		t.prepared = false
	}
}

func (s *repairScan) watches(name table.Name) bool {
	name = lower(name)
	return s.tables[name] != nil || s.tables[table.Name{Database: name.Database}] != nil
}

// readAhead keeps a reader in a backlog from starting a scan for each block.
const readAhead = 4 << 20

func (s *repairScan) run(ctx context.Context, history *schema.History, to, end binlog.Position) error {
	if s.decoder.History != history {
		s.decoder, s.mapped = schema.Decoder{History: history, ChecksAll: true}, map[*rows.Table]*scannedTable{}
	}
	if start := s.archive.Overview().Start; s.reached.Compare(start) < 0 { // no reader can ask for what has been purged
		s.reached = start
	}
	to.Offset += readAhead
	options := decode.Options{Until: end, Skip: func(span *binlogstore.Span) bool { return span.Position.Compare(to) < 0 && !s.needs(span) }}
	for e, err := range decode.Events(ctx, s.archive, s.reached, options) {
		switch {
		case binlogstore.IsProblem(err): // which stops the readers that need what is lost
			continue
		case err != nil:
			s.done = max(s.done, s.rowEvents)
			return err
		case e.Begins() || !e.InTransaction():
			if e.Position != s.reached {
				s.reached, s.done = e.Position, 0
			}
			if e.Position.Compare(to) >= 0 {
				return nil
			}
			s.current, s.skipped, s.rowEvents, s.deleted = e.Transaction(), s.skips.Overlaps(e.Position, e.End), 0, nil
		}
		if err := s.read(ctx, e); err != nil {
			s.done = max(s.done, s.rowEvents)
			return err
		}
	}
	s.reached, s.done = end, 0
	return nil
}

func (s *repairScan) needs(span *binlogstore.Span) bool {
	for database, name := range span.Tables() {
		if s.watches(table.Name{Database: database, Name: name}) {
			return true
		}
	}
	return s.skips.Overlaps(span.Position, span.End) || span.MayHoldStatements() && len(s.tables) > 0
}

func (s *repairScan) read(ctx context.Context, e *decode.Event) error {
	switch kind := e.Data.Type(); {
	case kind == binlog.TypeTableMap:
		if s.statementTables++; s.afterRows {
			s.statementTables, s.afterRows = 1, false
		}
		logged, err := s.decoder.Map(ctx, e)
		if _, failed := errors.AsType[*schema.UnreadableError](err); failed {
			return err
		} else if t := s.mapped[logged]; err == nil && (t == nil || t.revision != s.decoder.Revision()) {
			if len(s.mapped) >= maxPlans {
				clear(s.mapped)
			}
			s.mapped[logged] = &scannedTable{revision: s.decoder.Revision(), logged: logged, known: s.decoder.Mapped()}
		}
	case rows.KindOf(kind) != 0:
		if s.rowEvents, s.afterRows = s.rowEvents+1, true; s.rowEvents > s.done {
			s.readRows(e)
		}
	case event.IsQuery(kind):
		s.readStatement(e)
	}
	return nil
}

func (s *repairScan) conflict(name table.Name, does string) {
	t := s.table(name)
	if n := len(s.conflicts); t.conflicts < MaxConflicts && (n == 0 || s.conflicts[n-1].Position != s.current.Position || s.conflicts[n-1].Table != name) {
		t.conflicts, s.conflicts = t.conflicts+1, append(s.conflicts, Conflict{s.current, name, does})
	}
}

// noteDamage makes the later events of a table go through a Stream, which leaves out the given columns.
func (s *repairScan) noteDamage(name table.Name, columns ...string) {
	name = lower(name)
	known := map[table.Name][]string{}
	if n := len(s.damage); n > 0 {
		known = s.damage[n-1].columns
	}
	all := append([]string{}, known[name]...)
	for _, column := range columns {
		if !hasName(all, column) {
			all = append(all, column)
		}
	}
	if s.table(name); known[name] == nil || len(all) > len(known[name]) {
		next := &knownDamage{repairs: s.Repairs, from: s.current.Position, columns: maps.Clone(known)}
		next.columns[name], s.damage = all, append(s.damage, next)
	}
}

// checkBlocked reports a later change of a kind that conflicts whatever its rows.
func (s *repairScan) checkBlocked(name table.Name, kind sqlparse.Kind) {
	for _, key := range []table.Name{lower(name), lower(table.Name{Database: name.Database})} {
		if t := s.tables[key]; t != nil && t.blocked.Has(kind) {
			s.conflict(name, "comes after the skipped "+t.blockedBy)
		}
	}
}

func (s *repairScan) block(name table.Name, kinds sqlparse.Kind, by string) {
	if t := s.table(name); t.blocked|kinds != t.blocked {
		t.blocked, t.blockedBy = t.blocked|kinds, by
	}
}

func (s *repairScan) readStatement(e *decode.Event) {
	q, err := event.ParseQuery(e.Format, e.Data)
	if verb, _ := binlog.ParseVerb(q.Statement); err != nil || verb != binlog.VerbOther {
		return
	}
	text, effect := q.Analyze()
	switch {
	case effect.Temporary || effect.Kind == sqlparse.Admin || effect.Kind == sqlparse.Control:
	case s.skipped && effect.Kind == sqlparse.Unknown:
		s.block(table.Name{Database: string(q.Database)}, sqlparse.Update, "statement, which may have changed any row")
	case s.skipped && !effect.Kind.Has(sqlparse.DDL):
		status, _ := q.Status() // what could be read of it will do
		session := sqlparse.Session{Database: string(q.Database), SQLMode: status.SQLMode.Bits, MariaDB: e.Format.Version.MariaDB}
		s.skipChange(effect, assignedColumns(text, session), e.Position)
	default:
		for _, name := range effect.Tables {
			s.readDefinition(name, effect, e)
		}
	}
}

// skipChange takes a statement that changed rows which the log does not show. Later statements run on the
// replica's own rows, and so need no repair.
func (s *repairScan) skipChange(effect sqlparse.Effect, assigned []string, at binlog.Position) {
	for _, name := range effect.Tables {
		s.noteDamage(table.Name{Database: name.Database}, "") // through triggers and foreign keys too
		if !effect.Kind.Has(sqlparse.Update) {
			continue
		}
		known, _ := s.decoder.History.Table(name, at)
		d := known.Definition
		if known.View {
			name.Name = ""
		}
		if d == nil || d.RowKey(binlog.ServerVersion{}) == nil || d.Versioned || effect.Kind.Has(sqlparse.Delete) {
			s.block(name, sqlparse.Update, effect.Verb+" statement, which may have changed its rows")
		}
		t := s.table(name)
		t.assigned = append(t.assigned, assigned...)
		s.forgetKeys()
	}
}

// readDefinition takes one table of skipped DDL, or of any later statement.
func (s *repairScan) readDefinition(name table.Name, effect sqlparse.Effect, e *decode.Event) {
	if !s.skipped {
		s.checkBlocked(name, effect.Kind)
	}
	if !effect.Kind.Has(sqlparse.DDL) {
		return
	}
	before, existed := s.decoder.History.Table(name, e.Position)
	after, exists := s.decoder.History.Table(name, inside(e))
	isKept := name.Name != "" && existed == exists && effect.Verb != "RENAME TABLE" && (effect.Verb != "CREATE TABLE" || !effect.DropsRows)
	s.forgetKeys()
	switch t := s.tables[lower(name)]; {
	case !s.skipped && t != nil && t.differs():
		s.followDefinition(t, name, effect, before.Definition, after.Definition, isKept)
	case !s.skipped, isKept && !exists:
	case isKept && (effect.DropsRows && effect.Verb != "DROP TABLE"):
		s.block(name, sqlparse.Insert, effect.Verb+", and may insert keys that the replica still has")
	case isKept && (strings.HasSuffix(effect.Verb, " INDEX") || before.Definition != nil && after.Definition != nil && before.Definition.SameColumns(after.Definition)):
	default:
		s.block(name, sqlparse.DML|sqlparse.DDL, effect.Verb)
	}
}

func (t *damagedTable) differs() bool { return t.rows.Len()+len(t.columns)+len(t.assigned) > 0 }

// followDefinition takes later DDL on a table that differs. Its rows are known by their keys, and its columns by their names.
func (s *repairScan) followDefinition(t *damagedTable, name table.Name, effect sqlparse.Effect, before, after *table.Definition, isKept bool) {
	isLost := func(column string) bool {
		return before.Column(column) != nil && after.Column(column) == nil
	}
	switch {
	case effect.Verb == "DROP DATABASE": // whose tables are followed one by one
	case effect.Verb == "DROP TABLE" || effect.Verb == "TRUNCATE TABLE" || effect.Verb == "CREATE TABLE" && effect.DropsRows:
		t.rows, t.claims, t.columns, t.assigned = hashmap.Map[rowState]{}, hashmap.Map[uint64]{}, nil, nil
	case !isKept:
		s.conflict(name, "renames the table after a skipped transaction changed rows")
	case before == nil || after == nil:
	case !before.AsPartial("-").SameKeys(after) || before.RowKey(binlog.ServerVersion{}) == nil && !before.SameColumns(after) ||
		slices.ContainsFunc(t.columns, isLost) || slices.ContainsFunc(t.assigned, isLost):
		s.conflict(name, "alters the key, or a column that a skipped transaction changed")
	}
}
