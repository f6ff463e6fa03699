package ddl

import (
	"cmp"
	"errors"
	"slices"

	"github.com/binlogd/binlogd/internal/schema/table"
)

// A Catalog tells what a statement may depend on beyond its own table.
type Catalog interface {
	// DatabaseCollation and Table return nil for what is unknown.
	DatabaseCollation(name string) *table.Collation
	Table(name table.Name) *table.Definition
}

// An alteration makes one definition from another. CREATE TABLE alters an empty table.
type alteration struct {
	*changes
	catalog   Catalog
	old, next *table.Definition
	// renamed has the new name of each old column that has changed, or "" if it is dropped.
	renamed map[string]string
	// convertTo is the collation of CONVERT TO CHARACTER SET.
	convertTo *table.Collation
	// partialReason says why the result can be only a partial definition.
	partialReason string
	// skipped are the clauses that IF EXISTS or IF NOT EXISTS has turned off.
	skipped map[*columnClause]bool
}

// Define returns the table that s creates, unless s.Like is set.
func (s *CreateTable) Define(catalog Catalog) (*table.Definition, error) {
	empty := &table.Definition{Name: s.Name, Options: &table.Options{Engine: "InnoDB", Collation: catalog.DatabaseCollation(s.Name.Database)}}
	d, _, err := s.changes.apply(empty, catalog)
	return d, err
}

// Apply returns the table after s, still under its old name, and the new names of the columns
// that s renames. An error means that s cannot have run on that definition.
func (s *AlterTable) Apply(old *table.Definition, catalog Catalog) (_ *table.Definition, renamed map[string]string, _ error) {
	return s.changes.apply(old, catalog)
}

// ChangesNothing reports whether s leaves the definition as it is, though perhaps not the name.
func (s *AlterTable) ChangesNothing() bool {
	c := &s.changes
	return s.KeepsColumns() && len(c.edits)+len(c.drops)+len(c.indexes)+len(c.checks) == 0 && !c.changesOptions()
}

// KeepsColumns reports whether s leaves the columns and the primary key of any table as they are.
func (s *AlterTable) KeepsColumns() bool {
	c := &s.changes
	return len(c.columns) == 0 && c.convert.isZero() && c.versioned == nil && c.period == nil &&
		!slices.ContainsFunc(c.edits, func(e editClause) bool { return e.column != nil }) &&
		!slices.ContainsFunc(c.indexes, func(x indexClause) bool { return x.Kind == table.Primary }) &&
		!slices.ContainsFunc(c.drops, func(d dropClause) bool {
			return d.what == dropColumn || d.what == dropPeriod || table.SameName(d.name, "PRIMARY")
		})
}

// Across returns what holds of a definition on both sides of s, which must keep the columns.
func (s *AlterTable) Across(d *table.Definition, reason string) *table.Definition {
	c := &s.changes
	dropsKey := slices.ContainsFunc(c.drops, func(d dropClause) bool { return d.what == dropForeignKey || d.what == dropConstraint })
	if dropsKey || len(c.foreignKeys) > 0 || c.engine != "" {
		return d.AsPartial(reason)
	}
	return d.AsPartialWithForeignKeys(reason)
}

// MayHaveMade reports false if s cannot have been the last statement to change a definition.
func (s *AlterTable) MayHaveMade(d *table.Definition, catalog Catalog) bool {
	c := &s.changes
	a := alteration{changes: c, catalog: catalog, old: d, next: d, convertTo: d.Collation}
	var named []string
	for _, clause := range c.columns {
		column, now := a.newColumn(clause), d.Column(clause.Name)
		column.NotNull = now != nil && now.NotNull // which a primary key may have set
		if !clause.conditional && (now == nil || !column.SameValues(now)) {
			return false
		}
		named = append(named, clause.Name)
	}
	for _, edit := range c.edits {
		if column := (table.Column{Name: edit.name, Type: table.Int}); edit.column != nil && !edit.ifExists {
			edit.column(&column)
			named = append(named, column.Name)
		}
	}
	isGone := func(name string) bool { return d.Column(name) == nil }
	return !slices.ContainsFunc(named, isGone) && !slices.ContainsFunc(c.drops, func(drop dropClause) bool {
		return drop.what == dropColumn && !isGone(drop.name) && !containsName(named, drop.name)
	}) && !slices.ContainsFunc(c.indexes, func(x indexClause) bool {
		return x.Name != "" && x.Kind != table.Primary && x.Origin == table.Declared && indexNamed(d.Indexes, x.Name) < 0
	})
}

func containsName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return table.SameName(other, name) })
}

func (c *changes) changesOptions() bool {
	return c.engine != "" || c.comment != nil || c.settings != nil || !c.collation.isZero() || !c.convert.isZero() || c.versioned != nil || c.period != nil ||
		c.partitioning != nil || c.partitions != nil || c.removePartitioning
}

func (c *changes) apply(old *table.Definition, catalog Catalog) (*table.Definition, map[string]string, error) {
	a := alteration{changes: c, catalog: catalog, old: old, next: old.Clone()}
	a.applyOptions()
	if err := a.applyColumns(); err != nil {
		return nil, nil, err
	}
	errIndexes := a.applyIndexes()
	if _, fatal := errors.AsType[columnError](errIndexes); fatal {
		return nil, nil, errIndexes
	}
	// What goes wrong from here on leaves the columns and the primary key known.
	err := cmp.Or(errIndexes, a.applyConstraints(), a.applyPartitions())
	reason := cmp.Or(old.Partial, c.partial, a.partialReason)
	if reason == "" && err != nil {
		reason = err.Error()
	}
	if reason != "" {
		return a.next.AsPartial(reason), a.renamed, nil
	}
	a.shareUnchanged()
	return a.next, a.renamed, nil
}

// shareUnchanged saves the memory of the lists that are as before.
func (a *alteration) shareUnchanged() {
	if slices.Equal(a.next.Columns, a.old.Columns) {
		a.next.Columns = a.old.Columns
	} else {
		a.next.Columns = slices.Clone(a.next.Columns) // without spare capacity
	}
	if slices.Equal(a.next.Indexes, a.old.Indexes) {
		a.next.Indexes = a.old.Indexes
	}
	if o := a.next.Options; !a.changesOptions() && o.Versioned == a.old.Versioned && o.Period == a.old.Period && o.Partitioning == a.old.Partitioning {
		a.next.Options = a.old.Options
	}
}

func (a *alteration) applyOptions() {
	o := a.next.Options
	if o.Engine = cmp.Or(a.engine, o.Engine); o.Engine == "MRG_MyISAM" && !a.session.Version.MariaDB {
		o.Engine = "MRG_MYISAM"
	}
	a.convertTo = a.resolve(a.convert, o.Collation)
	o.Collation = a.resolve(a.collation, a.convertTo)
	if a.comment != nil {
		o.Comment = *a.comment
	}
	if o.Engine == "SPIDER" { // whose comment may hold a password
		o.Comment = ""
	}
	for _, setting := range a.settings {
		o.Settings = slices.DeleteFunc(slices.Clone(o.Settings), func(s table.Setting) bool { return s.Name == setting.Name })
		if setting.Value != "DEFAULT" && (setting.Value != "0" || slices.Contains(switches, setting.Name)) {
			o.Settings = append(o.Settings, setting)
		}
	}
	if a.versioned != nil {
		o.Versioned = *a.versioned
	}
	if slices.ContainsFunc(a.drops, func(d dropClause) bool {
		return d.what == dropPeriod && o.Period != nil && table.SameName(d.name, o.Period.Name)
	}) {
		o.Period = nil
	}
	o.Period = cmp.Or(o.Period, a.period)
}

func (a *alteration) resolve(clause collationClause, inherited *table.Collation) *table.Collation {
	if clause.reset {
		inherited = a.catalog.DatabaseCollation(a.old.Name.Database)
		if inherited != nil && a.session.Version.MariaDBAtLeast(10, 9, 0) { // which takes only the character set
			clause.charset = inherited.Charset
		}
	}
	return clause.resolve(inherited, a.session)
}

// switches are the settings for which 0 is not the same as none.
var switches = []string{"PACK_KEYS", "STATS_PERSISTENT", "STATS_AUTO_RECALC", "PAGE_CHECKSUM", "TRANSACTIONAL"}

func (a *alteration) applyPartitions() (err error) {
	switch o := a.next.Options; {
	case a.partitioning != nil:
		o.Partitioning = a.partitioning
	case a.removePartitioning:
		o.Partitioning = nil
	case a.partitions != nil:
		o.Partitioning, err = a.partitions.apply(o.Partitioning)
	case o.Partitioning != nil && a.renamed != nil:
		by := *o.Partitioning
		by.Method, by.Subpartitions = a.renameIn(by.Method), a.renameIn(by.Subpartitions)
		o.Partitioning = &by
	}
	return err
}
