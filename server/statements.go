package server

import (
	"errors"
	"strings"

	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"
	querypb "github.com/dolthub/vitess/go/vt/proto/query"

	"github.com/binlogd/binlogd/server/internal/query"
)

// Describe tells what a statement that is being prepared takes and gives.
func (s *session) Describe(sql string) (parameters int, columns []*querypb.Field, err error) {
	return s.sql.Describe(s.ctx, sql)
}

// Run answers one statement, prepared or not.
func (s *session) Run(sql string, arguments []sqltypes.Value, send func(*sqltypes.Result) error) error {
	s.server.questions.Add(1)
	return s.sql.Stream(s.ctx, sql, arguments, send)
}

// execute answers a statement that came as text. It reports whether that succeeded,
// and returns only the errors that are left for vitess to handle. more says that
// the answer to another statement will follow.
func (s *session) execute(c *mysql.Conn, sql string, more bool, send mysql.ResultSpoolFn) (succeeded bool, err error) {
	begun := false
	err = s.Run(sql, nil, func(batch *sqltypes.Result) error {
		begun = true
		return send(batch, more)
	})
	refusal, refused := errors.AsType[*mysql.SQLError](err)
	if !refused || !begun {
		return err == nil, err
	}
	// Vitess would hang up without a word, where the protocol lets an error end the rows.
	if err := c.FlushBuffer(); err != nil {
		return false, err
	}
	s.transport.ReplaceNext(fromVitess(refusal).Append(nil))
	return false, nil
}

// executeFirst answers the first statement of a query and returns the next, with
// which vitess calls it again. An error ends the query, as in MySQL.
func (s *session) executeFirst(c *mysql.Conn, sql string, send mysql.ResultSpoolFn) (next string, err error) {
	if len(s.statements) == 0 {
		s.statements = splitStatements(sql)
	}
	first, rest := s.statements[0], s.statements[1:]
	s.statements = nil
	if succeeded, err := s.execute(c, first, len(rest) > 0, send); !succeeded || len(rest) == 0 {
		return "", err
	}
	s.statements = rest
	return rest[0], nil
}

// splitStatements returns at least one statement. A query that is too long stays
// whole, for the SQL session to refuse. The vitess tokenizer is not used, because
// some inputs cost it quadratic time, which only the session guards against.
func splitStatements(sql string) (statements []string) {
	if len(sql) > query.MaxStatementBytes {
		return []string{sql}
	}
	start, blank := 0, true
	for at := 0; at < len(sql); {
		size, filler := nextLexeme(sql[at:])
		if sql[at] != ';' {
			blank = blank && filler
		} else {
			if !blank {
				statements = append(statements, sql[start:at])
			}
			start, blank = at+1, true
		}
		at += size
	}
	if !blank || len(statements) == 0 {
		statements = append(statements, sql[start:])
	}
	return statements
}

// nextLexeme measures the quotation, comment or single byte with which sql starts,
// and reports whether it is mere filler.
func nextLexeme(sql string) (size int, filler bool) {
	through := func(from int, end string) int {
		_, rest, _ := strings.Cut(sql[from:], end)
		return len(sql) - len(rest)
	}
	switch first := sql[0]; {
	case first == '\'' || first == '"' || first == '`':
		return quotationSize(sql), false
	case first == '#', strings.HasPrefix(sql, "--") && (len(sql) == 2 || sql[2] <= ' '):
		return through(1, "\n"), true
	case strings.HasPrefix(sql, "/*"):
		return through(2, "*/"), !strings.HasPrefix(sql, "/*!") // that kind is executed
	default:
		return 1, first <= ' '
	}
}

// quotationSize takes a doubled quote for an end and a new start, which comes to the same.
func quotationSize(sql string) int {
	for at := 1; at < len(sql); at++ {
		if sql[at] == sql[0] {
			return at + 1
		}
		if sql[at] == '\\' && sql[0] != '`' {
			at++
		}
	}
	return len(sql)
}
