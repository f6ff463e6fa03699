package rowchange

import (
	"context"
	"slices"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/internal/where"
)

// A Matcher applies conditions to the changes of one table, under any name that their columns have had.
type Matcher struct {
	// Matcher is for the table's images.
	*where.Matcher
	// earlier is for the logged images of each stage in which a column had another collation.
	earlier map[*Stage]*where.Matcher
}

// Matcher returns that of some conditions.
func (t *Table) Matcher(conditions where.Conditions) *Matcher {
	m := &Matcher{Matcher: conditions.For(t.Column), earlier: map[*Stage]*where.Matcher{}}
	for _, s := range t.Stages {
		differs := false
		then := conditions.For(func(name string) *where.Column {
			now := t.Column(name)
			column := s.column(now)
			differs = differs || column != nil && column.Defined.Collation != now.Defined.Collation
			return column
		})
		if differs {
			m.earlier[s] = then
		}
	}
	return m
}

// MatchesChange is [where.Matcher.MatchesChange]. Text also matches by the collation that it had at the time.
func (m *Matcher) MatchesChange(c *Change) (matches, possible bool) {
	if then := m.earlier[c.Stage]; then != nil && c.Logged != nil {
		if matches, _ := then.MatchesChange(c.Logged.Before.Values, c.Logged.After.Values); matches {
			return true, false
		}
	}
	return m.Matcher.MatchesChange(c.Before, c.After)
}

// column returns one of the table's as the stage has it. It returns nil if the stage lacks it, and for nil.
func (s *Stage) column(c *where.Column) *where.Column {
	if c == nil {
		return nil
	}
	n := slices.Index(s.Columns, c.Index)
	if n < 0 || n >= len(s.Definition.Columns) {
		return nil
	}
	return &where.Column{Index: n, Logged: &s.Map.Columns[n], Defined: s.Definition.Columns[n]}
}

// FollowRenames returns conditions that also apply to their columns under earlier and later names, in the
// tables that match some patterns.
func FollowRenames(ctx context.Context, archive *binlogstore.Archive, history *schema.History, conditions where.Conditions,
	patterns sqlparse.TablePatterns,
) (where.Conditions, error) {
	if len(conditions) == 0 {
		return conditions, nil
	}
	r, err := NewReader(ctx, archive, history)
	if err != nil {
		return nil, err
	}
	var renamed []*Table
	for _, name := range history.Names() {
		if !patterns.Match(name.Database, name.Name) {
			continue
		}
		for _, lineage := range history.Lineages(name) {
			if slices.ContainsFunc(lineage.Stages, func(s schema.Stage) bool { return len(s.RenamedColumns) > 0 }) {
				renamed = append(renamed, r.tables.of(lineage))
			}
		}
	}
	return conditions.WithAliases(func(name string) (aliases []*table.Column) {
		for _, t := range renamed {
			for _, s := range t.Stages {
				if then := s.column(t.Column(name)); then != nil {
					aliases = append(aliases, then.Defined)
				}
			}
		}
		return aliases
	}), nil
}
