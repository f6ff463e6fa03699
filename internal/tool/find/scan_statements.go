package find

import (
	"bytes"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/event"
	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/protocol/binlog"
)

func (s *scanner) readQuery(e *decode.Event) error {
	query, err := event.ParseQuery(e.Format, e.Data)
	if err != nil {
		return err
	}
	s.client.Note(&query)
	switch verb, _ := binlog.ParseVerb(query.Statement); verb {
	case binlog.VerbRollback:
		s.Outcome = verb.String()
		return nil
	case binlog.VerbBegin, binlog.VerbCommit, binlog.VerbXAStart, binlog.VerbXAEnd:
		return nil
	}
	status, err := query.Status()
	if err != nil {
		return err
	}
	var isText bool
	s.scratch, isText = query.AppendText(s.scratch[:0], &status)
	converted := !bytes.Equal(s.scratch, query.Statement)
	if s.grep != nil && !s.inputMatches && (converted || !isText) {
		_, s.inputMatches = s.grep.Statement(query.Statement, s.client.CharsetOf(query.Statement))
	}
	// Unless its text is asked for, a savepoint would only hide the statements that matter.
	if effect := query.Effect(s.scratch, isText, &status); effect.Verb != "SAVEPOINT" || s.filter.Grep != nil {
		s.matchStatement(s.scratch, effect, len(e.Data))
	}
	return nil
}

func (s *scanner) readVariable(v event.UserVar) {
	if s.filter.Grep == nil || s.inputMatches || v.Kind == event.Null {
		return
	}
	s.scratch = append(s.scratch[:0], v.Value...)
	if v.Kind == event.String {
		s.scratch, _ = charset.OfCollation(uint32(v.Collation)).Decode(s.scratch, 0)
	}
	s.inputMatches = s.filter.Grep.Match(s.scratch)
}

// loadOverlap is the longest match that is sure to be found where a server has cut the
// file of a LOAD DATA into events.
const loadOverlap = 4 << 10

func (s *scanner) readLoadBlock(block []byte) {
	if s.filter.Grep == nil || s.inputMatches {
		return
	}
	s.scratch = append(append(s.scratch[:0], s.loaded...), block...)
	s.inputMatches = s.grep.Match(s.scratch) || !isUTF8Excerpt(s.scratch) && s.grep.matchesInAny(s.scratch, true)
	s.loaded = append(s.loaded[:0], s.scratch[max(0, len(s.scratch)-loadOverlap):]...)
}

// matchStatement applies the filter to a change that is logged as SQL.
func (s *scanner) matchStatement(sql []byte, effect sqlparse.Effect, size int) {
	counts := Counts{Statements: 1, Bytes: int64(size)}
	textMatches := s.filter.Grep == nil || s.inputMatches || s.filter.Grep.Match(sql)
	s.inputMatches, s.loaded = false, nil
	changesRows := effect.Kind.Has(sqlparse.DML) || effect.DropsRows
	wanted := textMatches && s.filter.MatchesKind(effect.Kind) && (s.filter.MinRows == 0 && len(s.filter.Where) == 0 || changesRows)
	anySelected := len(s.filter.Tables) == 0
	for _, table := range effect.Tables {
		changes, selected := s.changesTo(table)
		changes.AddStatement(effect.Kind, size)
		if selected && wanted {
			changes.matched.add(counts)
			anySelected = true
		}
	}
	switch {
	case effect.Kind == sqlparse.Unknown && textMatches && s.filter.hasChangeCondition():
		s.unknownChange = "cannot tell what a statement changes"
	case !wanted || !anySelected:
		return
	case len(s.filter.Where) > 0:
		s.unknownChange = "the log does not show a statement's rows"
	default:
		s.certain = true
		s.unknownRows = "the log does not count a statement's rows"
	}
	s.matched.add(counts)
	s.keep(sql)
}

// keep counts a statement that matches, and keeps the start of each of the first few.
func (s *scanner) keep(sql []byte) {
	if len(sql) == 0 {
		return
	}
	s.StatementCount++
	if s.StatementCount > maxStatements {
		return
	}
	size, ellipsis := len(sql), ""
	if size > maxStatementBytes {
		size, ellipsis = maxStatementBytes, "…"
		for size > maxStatementBytes-utf8.UTFMax && !utf8.RuneStart(sql[size]) {
			size--
		}
	}
	s.Statements = append(s.Statements, string(sql[:size])+ellipsis)
}
