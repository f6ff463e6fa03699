package dumpfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
)

// A Session is what a dump's statements so far have set for the ones that follow.
type Session struct {
	Origin
	// Used is the database of the last USE statement.
	Used string
	// Charset is that of the last SET NAMES, or nil.
	Charset *charset.Charset
	// UTC is whether times are in that zone, as they are without --skip-tz-utc.
	UTC bool
	// Finished is whether the dump has the comment or the statements with which a whole one ends.
	Finished bool
	// saves is whether it has saved the settings that those statements put back.
	saves bool
}

// CurrentDatabase returns the one in which unqualified names are.
func (s *Session) CurrentDatabase() string { return cmp.Or(s.Used, s.Database) }

// Note must be given every statement.
func (s *Session) Note(next Statement) error {
	s.Finished = s.Finished || bytes.Contains(next.Comments, []byte("-- Dump completed"))
	switch p := sqlparse.NewParser(next.Text, lexing); {
	case p.Accept("USE"):
		s.Used = p.Name()
	case p.AcceptPhrase("SET", "NAMES"):
		s.Charset = charset.Named(p.Unquote(p.Token))
	case p.AcceptPhrase("SET", "TIME_ZONE", "="):
		s.UTC = p.Unquote(p.Token) == "+00:00"
	case p.AcceptPhrase("SET", "@"):
		s.saves = s.saves || bytes.EqualFold(p.Token.Text, []byte("OLD_SQL_MODE"))
	case p.AcceptPhrase("SET", "SQL_MODE", "=", "@"):
		s.Finished = s.Finished || bytes.EqualFold(p.Token.Text, []byte("OLD_SQL_MODE"))
	}
	return s.Origin.Note(next)
}

// IsTruncated reports, at the end of a file, whether it began as a dump and has not ended as one.
func (s *Session) IsTruncated() bool { return !s.Finished && (s.saves || s.ServerVersion != "") }

// Read calls visit for each statement of a dump, with the session as that statement leaves it.
// It adds the line number to an error.
func Read(ctx context.Context, file io.Reader, visit func(Statement, *Session) error) (Session, error) {
	var session Session
	dump, err := NewReader(file)
	if err != nil {
		return session, err
	}
	defer dump.Close()
	for {
		next, err := dump.Next()
		if errors.Is(err, io.EOF) {
			return session, nil
		} else if err = cmp.Or(err, ctx.Err()); err != nil {
			return session, err
		}
		if err = session.Note(next); err == nil {
			err = visit(next, &session)
		}
		if err != nil {
			return session, fmt.Errorf("line %d: %w", next.Line, err)
		}
	}
}

var (
	dataComment  = regexp.MustCompile("(?m)^-- Dumping data for table (`.+`)\r?$")
	whereComment = regexp.MustCompile(`(?m)^-- WHERE: `)
)

// BeginsData returns the table whose rows the comments before a statement announce, even if there are none.
// partial is whether they were dumped with --where.
func (s *Session) BeginsData(next Statement) (name sqlparse.Table, partial, found bool) {
	if match := dataComment.FindSubmatch(next.Comments); match != nil {
		p := sqlparse.NewParser(match[1], sqlparse.Session{Database: s.CurrentDatabase()})
		return p.Table(), whereComment.Match(next.Comments), true
	}
	return name, false, false
}
