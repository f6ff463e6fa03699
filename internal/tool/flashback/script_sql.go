package flashback

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/schema/table"
)

const (
	// A client that loses its connection sends the rest of the script on a new one, outside the
	// transaction. So every change includes this condition.
	noFailures = "@binlogd_failed = 0"
	countRow   = "SET @binlogd_failed = @binlogd_failed + (ROW_COUNT() <> 1);\n"
)

// checkSQL refuses the steps that need an SQL statement, and for which none is exact.
func (p *Plan) checkSQL(ctx context.Context) error {
	if p.Format != SQL && !slices.ContainsFunc(p.tables, (*undoTable).mayNeedSQL) {
		return nil
	}
	writers := p.newScript().writers
	return p.steps(ctx, p.OnConflict, func(next *step) error {
		if next.isSkipped() {
			return nil
		}
		w, why := writers[next.table], next.table.needsSQL(next)
		if p.Format != SQL && why == "" {
			return nil
		}
		err := w.refuseSQL(next)
		if w.changes = w.changes[:0]; err == nil {
			err = w.addSQL(next)
		}
		switch {
		case err == nil:
			return nil
		case why == "":
			return fmt.Errorf("cannot write SQL for %s: %s, %w; use --format binlog", describe(next.transaction.unpack()), w, err)
		}
		return fmt.Errorf("cannot undo %s: for %s it takes SQL, because %s, but %w; %s", describe(next.transaction.unpack()), w, why, err, useRestore)
	})
}

func (t *undoTable) mayNeedSQL() bool {
	return t.hasNewChecks || len(t.stored) < len(t.Columns) || len(t.Last.Map.PrimaryKey) == 0 || t.Last.Definition.HasGeneratedInvisibleKey() ||
		slices.ContainsFunc(t.Columns, func(c rowchange.Column) bool { return c.Added.File != "" })
}

func (w *tableWriter) refuseSQL(next *step) error {
	if w.isVersioned() {
		return errors.New("it has system versioning, whose history SQL cannot change")
	}
	for _, trigger := range w.Last.Triggers {
		if trigger.Event == verbOf(next) {
			return fmt.Errorf("its trigger %s would fire", printable.Line(trigger.Name))
		}
	}
	return nil
}

// An sqlStatement is being built. It keeps its first error.
type sqlStatement struct {
	text []byte
	err  error
	// lax is whether it stores an ENUM's 0.
	lax bool
}

func (s *sqlStatement) add(texts ...string) {
	for _, text := range texts {
		s.text = append(s.text, text...)
	}
}

func (s *sqlStatement) addValue(v *rows.Value) {
	text, err := v.AppendSQL(s.text)
	s.text, s.err = text, cmp.Or(s.err, err)
	s.lax = s.lax || v.State == rows.Present && v.Column.Type == rows.TypeEnum && v.Unsigned() == 0
}

// addSQL adds an INSERT, UPDATE or DELETE, and checks that it has changed exactly one row.
func (w *tableWriter) addSQL(next *step) error {
	s := &sqlStatement{text: w.scratch[:0]}
	switch {
	case next.from == nil:
		w.buildInsert(s, next.to)
	case next.to == nil:
		s.add("DELETE FROM ", w.name)
	case !w.buildUpdate(s, next.from, next.to):
		return s.err
	}
	if next.from != nil {
		// The row has been locked and checked, so its key is enough.
		s.text = w.appendEquals(append(s.text, " WHERE "...), next.from, w.key.Columns)
		if s.add(" AND ", noFailures); !w.key.Unique || len(w.Last.Map.PrimaryKey) == 0 {
			s.add(" LIMIT 1")
		}
	}
	if w.scratch = s.text; s.lax {
		w.changes = append(w.changes, "SET sql_mode = '"+laxMode+"';\n"...)
	}
	if w.changes = append(w.script.appendStatement(w.changes, s.text, w.hasOddName), countRow...); s.lax {
		w.changes = append(w.changes, "SET sql_mode = '"+strictMode+"';\n"...)
	}
	return s.err
}

func (w *tableWriter) buildInsert(s *sqlStatement, row rowchange.Image) {
	s.add("INSERT INTO ", w.name)
	separator := " ("
	for _, i := range w.stored {
		if row[i].State != rows.Absent {
			s.add(separator, w.names[i])
			separator = ", "
		}
	}
	separator = ") SELECT "
	for _, i := range w.stored {
		if row[i].State != rows.Absent {
			s.add(separator)
			s.addValue(&row[i])
			separator = ", "
		}
	}
	s.add(" FROM DUAL WHERE ", noFailures)
}

// buildUpdate sets the columns that differ, and keeps ON UPDATE CURRENT_TIMESTAMP from setting others.
// It reports false if none differs but in how it is stored, since the update would count no row.
func (w *tableWriter) buildUpdate(s *sqlStatement, from, to rowchange.Image) (changes bool) {
	s.add("UPDATE ", w.name)
	separator := " SET "
	for _, i := range w.stored {
		c := w.Columns[i]
		if !from[i].Same(&to[i]) {
			s.add(separator, w.names[i], " = ")
			start := len(s.text)
			s.addValue(&to[i])
			old, _ := from[i].AppendSQL(s.text[len(s.text):]) // without a literal it differs
			changes, separator = changes || !bytes.Equal(old, s.text[start:]), ", "
		} else if c.OnUpdate || w.Last.Definition.Partial != "" && (c.Type == table.Timestamp || c.Type == table.Datetime) {
			s.add(separator, w.names[i], " = ", w.names[i])
			separator = ", "
		}
	}
	return changes
}
