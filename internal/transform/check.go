package transform

import (
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// Check refuses rules that do not fit the tables at a position, which history must have reached. Its
// warnings are about patterns that match nothing, and that may be meant for later tables.
func (t *Transform) Check(history *schema.History, at binlog.Position, version binlog.ServerVersion) (warnings []string, _ error) {
	s, names := scope{Transform: t, history: history, at: at, version: version}, history.Names()
	for _, r := range t.masks {
		if err := s.checkMatches(r, names); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		known, exists := history.Table(name, at)
		if !exists || !t.Sees(name) {
			continue
		}
		if err := t.checkName(name.Database); err != nil {
			return nil, err
		}
		// A table whose definition is unknown stops a stream only if it changes.
		if _, err := s.masksOf(known); err != nil && known.Definition != nil {
			return nil, err
		}
	}
	return t.unmatched(names), nil
}

// checkMatches requires that a rule matches a column at some time, since a mistyped one would let the real values through.
func (s scope) checkMatches(r *maskRule, names []table.Name) error {
	databases, allKnown := s.history.Databases(s.at)
	for _, d := range databases {
		allKnown = allKnown && (d.Complete || !r.pattern.Tables.Match(d.Name, ""))
	}
	tableFound := false
	for _, name := range names {
		if !r.pattern.Tables.Match(name.Database, name.Name) {
			continue
		}
		for _, lineage := range s.history.Lineages(name) {
			for _, stage := range lineage.Stages {
				if s.matchesColumn(r, stage.Name, stage.Definition) {
					return nil
				}
				tableFound = tableFound || stage.Definition != nil
			}
		}
	}
	if s.matchesAncestor(r, names) {
		return nil
	}
	if allKnown || tableFound {
		return errNoColumn(r)
	}
	return refuseUnknown(fmt.Sprintf("the mask %s matches no column so far; correct it, or supply the definition", r), "no such table is known")
}

func errNoColumn(r *maskRule) error {
	return refuse("the mask %s matches no column; correct it or remove it", r)
}

func (s scope) matchesColumn(r *maskRule, name table.Name, d *table.Definition) bool {
	return d != nil && slices.ContainsFunc(d.Columns, func(c *table.Column) bool { return r.pattern.Match(name, c.Name) })
}

// matchesAncestor reports whether a rule masks a column of one of the tables, under any of its names so far.
func (s scope) matchesAncestor(r *maskRule, names []table.Name) bool {
	alone := Transform{masks: []*maskRule{r}}
	return slices.ContainsFunc(names, func(name table.Name) bool {
		d := s.table(name).Definition
		earlier, _ := s.ancestry(name)
		return d != nil && slices.ContainsFunc(d.Columns, func(c *table.Column) bool { return alone.ruleFor(name, c.Name, &earlier) != nil })
	})
}

func (t *Transform) unmatched(names []table.Name) (warnings []string) {
	for i, patterns := range []sqlparse.TablePatterns{t.include, t.exclude} {
		for one := range slices.Chunk(patterns, 1) {
			if !one.MatchAll(accounts.Database) && !slices.ContainsFunc(names, func(n table.Name) bool { return one.Match(n.Database, n.Name) }) {
				warnings = append(warnings, fmt.Sprintf("%s %s matches no table so far", []string{"include", "exclude"}[i], one))
			}
		}
	}
	for _, r := range t.renames {
		if !slices.ContainsFunc(names, func(n table.Name) bool { return r.matches(n.Database) }) {
			warnings = append(warnings, fmt.Sprintf("rename-db %s matches no table so far", r.from))
		}
	}
	return warnings
}
