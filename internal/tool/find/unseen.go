package find

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// ExplainUnseen returns a sentence for each pattern that matches no table in the archive, which
// suggests the table with the nearest name.
func ExplainUnseen(ctx context.Context, archive *binlogstore.Archive, history *schema.History, patterns sqlparse.TablePatterns) (lines []string, err error) {
	if len(patterns) == 0 {
		return nil, nil
	}
	s := seenTables{seen: map[sqlparse.Table]bool{}, unmatched: slices.Clone(patterns)}
	if s.addChanged(ctx, archive) != nil || len(s.unmatched) == 0 {
		return nil, ctx.Err() // of an archive that cannot be read whole, it cannot be said what it lacks
	}
	if err := history.Extend(ctx, archive.State().End); err != nil {
		return nil, err
	}
	for _, name := range history.Names() {
		s.add(name)
	}
	names := slices.SortedFunc(maps.Keys(s.seen), func(a, b sqlparse.Table) int { return strings.Compare(a.String(), b.String()) })
	for one := range slices.Chunk(s.unmatched, 1) {
		pattern := one.String()
		line := "No table " + pattern + " was seen in the archive"
		if name, found := nearest(pattern, names); found {
			line += "; did you mean " + sqlparse.FormatTableName(name.Database, name.Name) + "?"
		}
		lines = append(lines, line)
	}
	return lines, nil
}

// ExplainImpossible says why Where can match no row of the first few selected tables, unless it can of some.
func ExplainImpossible(ctx context.Context, archive *binlogstore.Archive, history *schema.History, filter Filter) (lines []string, err error) {
	const maxLines = 3
	state := archive.State()
	if len(filter.Where) == 0 {
		return nil, nil
	} else if err := history.Extend(ctx, state.End); err != nil {
		return nil, err
	}
	for _, name := range history.Names() {
		t, _ := history.Table(name, state.End)
		if t.Definition == nil || !filter.Tables.Match(name.Database, name.Name) {
			continue
		}
		logged, err := t.Definition.TableMap(binlog.ParseServerVersion(state.ServerVersion), nil)
		if err != nil {
			continue
		}
		reason := filter.Where.ForMap(logged, t.Definition).Impossible
		if reason == "" {
			return nil, nil
		}
		lines = append(lines, sqlparse.FormatTableName(name.Database, name.Name)+" "+reason)
	}
	return lines[:min(len(lines), maxLines)], nil
}

// ExplainCascades names the parents whose changes can cascade to the first few selected tables without being logged.
func ExplainCascades(archive *binlogstore.Archive, history *schema.History, patterns sqlparse.TablePatterns) (lines []string) {
	const maxLines = 3
	state := archive.State()
	if len(patterns) == 0 || binlog.ParseServerVersion(state.ServerVersion).MySQLAtLeast(9, 6, 0) {
		return nil
	}
	for _, name := range history.Names() {
		t, _ := history.Table(name, state.End)
		if t.Definition == nil || !patterns.Match(name.Database, name.Name) {
			continue
		}
		for _, key := range t.Definition.ForeignKeys {
			if key.Acts() && !patterns.Match(key.Parent.Database, key.Parent.Name) {
				lines = append(lines, fmt.Sprintf("A change to %s can cascade to %s without being logged; search that table, or run `binlogd history`",
					sqlparse.FormatTableName(key.Parent.Database, key.Parent.Name), sqlparse.FormatTableName(name.Database, name.Name)))
			}
		}
	}
	return lines[:min(len(lines), maxLines)]
}

// seenTables are the tables that have been seen, and the patterns that match none of them.
type seenTables struct {
	seen      map[sqlparse.Table]bool
	unmatched sqlparse.TablePatterns
}

func (s *seenTables) add(name sqlparse.Table) {
	if s.seen[name] || name.Name == "" {
		return
	}
	s.seen[name] = true
	for i := len(s.unmatched) - 1; i >= 0; i-- {
		if s.unmatched[i:i+1].Match(name.Database, name.Name) {
			s.unmatched = slices.Delete(s.unmatched, i, i+1)
		}
	}
}

// addChanged takes tables from the index, and reads only the blocks with statements. It stops once every pattern has matched.
func (s *seenTables) addChanged(ctx context.Context, archive *binlogstore.Archive) error {
	scan := newScanner(Filter{})
	options := decode.Options{Skip: func(span *binlogstore.Span) bool {
		for database, name := range span.Tables() {
			s.add(sqlparse.Table{Database: database, Name: name})
		}
		return !span.MayHoldStatements() && len(s.unmatched) > 0
	}}
	for e, err := range decode.Events(ctx, archive, binlog.Position{}, options) {
		if binlogstore.IsProblem(err) {
			continue
		} else if err != nil || len(s.unmatched) == 0 {
			return err
		}
		if e.Begins() {
			scan.begin()
		}
		_ = scan.read(ctx, e) // what cannot be decoded names no table
		if e.Ends() {
			for _, changes := range scan.Tables {
				s.add(changes.Table)
			}
		}
	}
	return nil
}

// nearest returns the name that takes the fewest edits, unless more than half of the table's name would change.
func nearest(pattern string, names []sqlparse.Table) (best sqlparse.Table, found bool) {
	const maxLength = 2*64 + 1
	pattern = strings.ToLower(strings.ReplaceAll(pattern, "`", ""))
	if len(pattern) > 4*maxLength {
		return best, false
	}
	database, name, qualified := strings.Cut(pattern, ".")
	if !qualified {
		name = database
	}
	least := -1
	for _, candidate := range names {
		distance := levenshtein.ComputeDistance(name, strings.ToLower(candidate.Name))
		if name == "*" {
			candidate.Name, distance = "", 0
		}
		if distance > (len(name)+1)/2 || candidate.Name == "" && name != "*" {
			continue
		}
		if qualified {
			distance = 2*distance + min(levenshtein.ComputeDistance(database, strings.ToLower(candidate.Database)), len(name)+2)
		}
		if least < 0 || distance < least {
			best, least = candidate, distance
		}
	}
	return best, least >= 0
}
