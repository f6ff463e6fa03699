package find

import (
	"context"
	"errors"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema"
)

// An annotation is the statement that a server logged beside its row events.
type annotation struct {
	// text is its start, and empty once that has been kept or if there is none.
	text    []byte
	matches bool
}

func (s *scanner) readAnnotation(logged []byte) {
	// Only the start is shown, and a statement may be as large as a packet.
	start := logged[:min(len(logged), maxStatementBytes+utf8.UTFMax)]
	a := &s.annotation
	a.matches = false
	if s.grep != nil {
		if text, matches := s.grep.Statement(logged, s.client.CharsetOf(logged)); matches {
			a.text, a.matches = append(a.text[:0], text[:min(len(text), maxStatementBytes+1)]...), true
			return
		}
	}
	a.text = s.client.CharsetOf(start).AppendReadable(a.text[:0], start)
}

func (a *annotation) end() { a.text, a.matches = a.text[:0], false }

func (s *scanner) readTableMap(ctx context.Context, e *decode.Event) error {
	logged, err := s.decoder.Map(ctx, e)
	if err == nil && len(s.filter.Where) > 0 {
		s.matchers.Note(logged, s.decoder.Mapped().Definition)
	}
	if _, failed := errors.AsType[*schema.UnreadableError](err); err == nil || failed {
		return err
	}
	database, name, nameErr := e.Format.ParseTableName(e.Data)
	selected := nameErr != nil || s.filter.MatchesKind(sqlparse.DML) &&
		s.filter.Tables.Match(string(database), string(name))
	return s.unreadable(e, err, selected)
}

func (s *scanner) readRows(e *decode.Event) error {
	kind := rows.KindOf(e.Data.Type()).Statement()
	event, err := s.decoder.Open(e.Format, e.Data)
	if err != nil {
		return s.unreadable(e, err, s.filter.MatchesKind(kind))
	}
	if event.Flags&rows.StatementEnd != 0 {
		defer s.annotation.end()
	}
	if event.Table.Name == "" {
		return nil
	}
	changes, selected := s.changesTo(sqlparse.Table{Database: event.Table.Database, Name: event.Table.Name})
	selected = selected && s.filter.MatchesKind(kind)
	all, matching, err := s.count(event, selected)
	if err != nil {
		return s.unreadable(e, err, selected)
	}
	changes.AddRows(event.Kind, all, len(e.Data))
	if matching > 0 {
		counts := countsOf(event.Kind, matching, len(e.Data)*matching/all)
		changes.matched.add(counts)
		s.matched.add(counts)
		s.certain = true
		s.keep(s.annotation.text)
		s.annotation.text = s.annotation.text[:0]
	}
	return nil
}

// count decodes values only where the result depends on them.
func (s *scanner) count(event *rows.Event, selected bool) (all, matching int, err error) {
	greps := s.grep != nil && !s.annotation.matches
	if !selected || !greps && len(s.filter.Where) == 0 {
		all, err = event.Count()
		if selected {
			matching = all
		}
		return all, matching, err
	}
	matcher := s.matchers.For(event.Table)
	for row, err := range event.Rows() {
		if err != nil {
			return 0, 0, err
		}
		all++
		matches, possible := matcher.MatchesRow(row)
		switch {
		case !matches && !possible || greps && !s.grep.MatchesRow(row):
		case matches:
			matching++
		case event.Table.HasNames():
			s.unknownChange = "a row image lacks a column of --where"
		default:
			s.unknownChange = "its columns are unknown: " + schema.WithRemedy(event.Table.Unknown)
		}
	}
	return all, matching, nil
}
