package transform

import (
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/ddl"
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
	if one := s.unmatchedExclusion(names); one != nil && s.knowsAllOf(one) {
		return nil, errNoTable(one)
	} else if one != nil {
		return nil, refuseUnknown(fmt.Sprintf("exclude %s matches no table so far; correct it, write optional:%[1]s, or supply the definition", one), "no such table is known")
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
		masks, err := s.masksOf(known)
		if err != nil && known.Definition != nil {
			return nil, err
		}
		warnings = append(warnings, checkConstraints(known.Definition, masks)...)
	}
	for _, rule := range t.Unmatched(names) {
		warnings = append(warnings, rule.warning())
	}
	return warnings, nil
}

// checkConstraints warns of those that masked values may fail, which stops a replica.
func checkConstraints(d *table.Definition, masks []*columnMask) (warnings []string) {
	for _, m := range masks {
		if m != nil && m.method != methodNull && (ddl.Mentions(m.column.Check, m.column.Name) && m.method != methodConstant ||
			slices.ContainsFunc(d.Checks, func(c *table.Check) bool { return !c.NotEnforced && ddl.Mentions(c.Expression, m.column.Name) })) {
			warnings = append(warnings, "a CHECK constraint has the masked "+formatColumn(d.Name, m.column.Name)+"; drop it on the replica if masked values fail it")
		}
	}
	return warnings
}

// unmatchedExclusion returns the first that must match a table, and matches none of these.
func (t *Transform) unmatchedExclusion(names []table.Name) sqlparse.TablePatterns {
	for one := range slices.Chunk(t.required, 1) {
		if !matchesAny(one, names) {
			return one
		}
	}
	return nil
}

func matchesAny(patterns sqlparse.TablePatterns, names []table.Name) bool {
	return patterns.Match(accounts.Database, "") && !patterns.Match("\x00", "") ||
		slices.ContainsFunc(names, func(n table.Name) bool { return patterns.Match(n.Database, n.Name) })
}

func errNoTable(exclusion sqlparse.TablePatterns) error {
	return refuse("exclude %s matches no table; correct it, with the source's names, or write optional:%[1]s for a table that is still to come", exclusion)
}

// knowsAllOf reports whether every table that patterns could match is known by name.
func (s scope) knowsAllOf(patterns sqlparse.TablePatterns) bool {
	databases, allKnown := s.history.Databases(s.at)
	matched := slices.DeleteFunc(databases, func(d schema.Database) bool { return !patterns.Match(d.Name, "") })
	return (allKnown || len(matched) > 0) && !slices.ContainsFunc(matched, func(d schema.Database) bool { return !d.Complete && !s.history.IsDumped(d.Name) })
}

// checkMatches requires that a rule matches a column at some time, since a mistyped one would let the real values through.
func (s scope) checkMatches(r *maskRule, names []table.Name) error {
	if r.optional {
		return nil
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
	if tableFound || s.knowsAllOf(r.pattern.Tables) {
		return errNoColumn(r)
	}
	return refuseUnknown(fmt.Sprintf("the mask %s matches no column so far; correct it, or supply the definition", r), "no such table is known")
}

func errNoColumn(r *maskRule) error {
	return refuse("the mask %s matches no column; correct it, or put optional: before it for a column that is still to come", r)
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

// A Rule is one value of include, exclude or rename-db.
type Rule struct{ Setting, Value string }

func (r Rule) warning() string { return r.Setting + " " + r.Value + " matches no table so far" }

// Unmatched returns each pattern and rename that matches none of the tables.
func (t *Transform) Unmatched(names []table.Name) (rules []Rule) {
	for i, patterns := range []sqlparse.TablePatterns{t.include, map[bool]sqlparse.TablePatterns{true: t.exclude, false: t.required}[t.notSecret]} {
		for one := range slices.Chunk(patterns, 1) {
			if !matchesAny(one, names) {
				rules = append(rules, Rule{[]string{"include", "exclude"}[i], one.String()})
			}
		}
	}
	for _, r := range t.renames {
		if !slices.ContainsFunc(names, func(n table.Name) bool { return r.matches(n.Database) }) {
			rules = append(rules, Rule{"rename-db", r.from})
		}
	}
	return rules
}
