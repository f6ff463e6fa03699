package where

import (
	"slices"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/schema/table"
)

// Matchers has a Matcher for each Table_map of a log. With no conditions, it matches every row.
type Matchers struct {
	Conditions Conditions
	known      map[*rows.Table]*RowMatcher
}

// A RowMatcher applies conditions to the rows of one Table_map. A nil one matches all.
type RowMatcher struct {
	*Matcher
	definition *table.Definition
	// unnamed is whether the conditions name a column, and the Table_map names none.
	unnamed bool
}

// Note must be given each Table_map, with its definition or nil.
func (m *Matchers) Note(logged *rows.Table, d *table.Definition) {
	const maxKnown = 1 << 14
	if known := m.known[logged]; known != nil && known.definition == d {
		return
	} else if m.known == nil || len(m.known) > maxKnown {
		m.known = map[*rows.Table]*RowMatcher{}
	}
	matcher := &RowMatcher{Matcher: m.Conditions.ForMap(logged, d), definition: d}
	matcher.unnamed = !logged.HasNames() && slices.ContainsFunc(m.Conditions, func(c condition) bool { return c.column[0] != '@' })
	m.known[logged] = matcher
}

// For returns the matcher of a Table_map.
func (m *Matchers) For(logged *rows.Table) *RowMatcher {
	if len(m.Conditions) > 0 && m.known[logged] == nil {
		m.Note(logged, nil)
	}
	return m.known[logged]
}

// MatchesRow is [Matcher.MatchesChange]. Every row of a table with unknown columns is a possible match.
func (m *RowMatcher) MatchesRow(row *rows.Row) (matches, possible bool) {
	if m == nil || m.unnamed {
		return m == nil, m != nil
	}
	return m.MatchesChange(row.Before.Values, row.After.Values)
}
