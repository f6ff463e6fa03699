package flashback

import (
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/internal/tool/find"
)

// maxCachedMatches limits the cached results of --table, for logs with many short-lived tables.
const maxCachedMatches = 1 << 14

// A selector applies the filters to single changes.
type selector struct {
	plan     *Plan
	tables   map[table.Name]bool
	matchers map[*rowchange.Table]*rowchange.Matcher
	// stage is that of the last change.
	stage        *rowchange.Stage
	stageMatches bool
	// grep is nil without --grep. annotated is whether it has matched the statement of the current rows.
	grep      *find.Grep
	annotated bool
}

func newSelector(p *Plan) selector {
	return selector{plan: p, tables: map[table.Name]bool{}, matchers: map[*rowchange.Table]*rowchange.Matcher{}, grep: find.NewGrep(p.Grep)}
}

func (s *selector) matchesTable(name table.Name) bool {
	matches, known := s.tables[name]
	if !known {
		if len(s.tables) > maxCachedMatches {
			clear(s.tables)
		}
		// Amazon RDS keeps writing to tables of its own, and in statement format.
		matches = s.plan.Tables.Match(name.Database, name.Name) && (name.Database != "mysql" || !strings.HasPrefix(name.Name, "rds_"))
		s.tables[name] = matches
	}
	return matches
}

// annotator returns nil unless statements are needed.
func (s *selector) annotator() func([]byte, *charset.Charset) {
	if s.grep == nil {
		return nil
	}
	return func(logged []byte, set *charset.Charset) {
		_, matches := s.grep.Statement(logged, set)
		s.annotated = matches && logged != nil
	}
}

func (s *selector) matches(c *rowchange.Change) bool {
	p := s.plan
	if s.stage != c.Stage {
		s.stage, s.stageMatches = c.Stage, s.matchesTable(c.Stage.Name) && !c.Stage.Definition.IsSequence() && !isSequence(c.Stage.Map)
	}
	if !s.stageMatches || !p.MatchesKind(c.Kind.Statement()) {
		return false
	}
	if len(p.Where) > 0 {
		// An image that may match is a partial one, for which the flashback is then refused.
		if matches, possible := s.matcher(c.Table).MatchesChange(c); !matches && !possible {
			return false
		}
	}
	return s.grep == nil || s.annotated || s.grep.MatchesRow(c.Logged)
}

func (s *selector) matcher(t *rowchange.Table) *rowchange.Matcher {
	m := s.matchers[t]
	if m == nil {
		m = t.Matcher(s.plan.Where)
		if s.matchers[t] = m; m.Impossible != "" && len(s.plan.Tables) > 0 {
			s.plan.impossible = printable.Line(t.String() + " " + m.Impossible)
		}
	}
	return m
}

// isSequence recognizes a MariaDB sequence by its column names. Like an AUTO_INCREMENT counter, a
// sequence is not undone, and its row cannot be deleted.
func isSequence(t *rows.Table) bool { return t.Columns[0].Name == "next_not_cached_value" }

// selectsTransaction reports whether the filters can select changes of the current transaction.
func (s *scanner) selectsTransaction() (bool, error) {
	switch {
	case !s.inRange || s.large != nil && !s.large[s.tx.Position]:
		return false, nil
	case s.Threads == nil:
		return true, nil
	case !s.tx.HasThread:
		return false, fmt.Errorf("cannot select by --thread: the log does not name that of %s, as MariaDB before 11.5 does not for rows; "+
			"use --grep, --where or --gtids", describe(s.tx.Transaction))
	}
	return slices.Contains(s.Threads, s.tx.Thread), nil
}
