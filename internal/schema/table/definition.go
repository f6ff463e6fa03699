// Package table models the definition of one table. It prints a definition as servers do, and
// checks it against a Table_map event.
//
// A [Definition] and its parts never change once they are shared, so that the versions of a
// table can have most of their columns and indexes in common.
package table

import (
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
)

// A Name is a table's name with its database.
type Name = sqlparse.Table

// A Definition is what SHOW CREATE TABLE says of a table, without its AUTO_INCREMENT
// counter, where its files are, or how it connects to another server.
type Definition struct {
	Name    Name
	Columns []*Column
	// Indexes are in the server's order, so a primary key is first.
	Indexes     []*Index
	ForeignKeys []*ForeignKey
	Checks      []*Check
	*Options
}

// Options are the parts of a Definition that seldom change.
type Options struct {
	Engine string
	// Collation is the default for new columns, or nil if it is unknown.
	Collation *Collation
	Comment   string
	// Settings are other table options, such as ROW_FORMAT=COMPRESSED.
	Settings     []Setting
	Partitioning *Partitioning
	// Versioned is MariaDB's WITH SYSTEM VERSIONING, and Period its application-time period.
	Versioned bool
	Period    *Period
	// Partial, unless empty, says why only the columns and the primary key are known.
	Partial string
	// keepsForeignKeys is whether those of a partial definition are known too.
	keepsForeignKeys bool
}

// A Setting is a table option. Its Value is SQL.
type Setting struct{ Name, Value string }

// A Period is a named pair of columns.
type Period struct{ Name, Start, End string }

// A Check is a CHECK constraint. Its Expression is as it was written.
type Check struct {
	Name, Expression string
	NotEnforced      bool
}

// A Partitioning is a PARTITION BY clause. Its fields are SQL, as it was written.
type Partitioning struct {
	// Method is what follows PARTITION BY, such as "RANGE (YEAR(d))", and Subpartitions the whole
	// SUBPARTITION BY clause.
	Method, Subpartitions string
	// Count applies if no Partitions are listed.
	Count      int
	Partitions []Partition
}

// A Partition has a Clause such as "VALUES LESS THAN (10)".
type Partition struct{ Name, Clause string }

// A Trigger is known by when it fires: BEFORE or AFTER, and INSERT, UPDATE or DELETE.
type Trigger struct {
	Name   string `json:"name"`
	Timing string `json:"timing"`
	Event  string `json:"event"`
}

// SameName reports whether two names of columns, indexes or constraints are the same to a server.
func SameName(a, b string) bool { return strings.EqualFold(a, b) }

// ColumnIndex returns the index in Columns of the one with a name, or -1.
func (d *Definition) ColumnIndex(name string) int {
	return slices.IndexFunc(d.Columns, func(c *Column) bool { return SameName(c.Name, name) })
}

// Column returns the column with a name, or nil.
func (d *Definition) Column(name string) *Column {
	if i := d.ColumnIndex(name); i >= 0 {
		return d.Columns[i]
	}
	return nil
}

// InsertedColumns returns the index in Columns of each value of an INSERT, or -1. names is nil if the statement has none.
func (d *Definition) InsertedColumns(names []string) (columns []int) {
	for _, name := range names {
		columns = append(columns, d.ColumnIndex(name))
	}
	for i, c := range d.Columns {
		if names == nil && !c.Invisible {
			columns = append(columns, i)
		}
	}
	return columns
}

// Setting returns the value of a table option, or "".
func (o *Options) Setting(name string) string {
	for _, s := range o.Settings {
		if s.Name == name {
			return s.Value
		}
	}
	return ""
}

// IsSequence reports whether the table is one of MariaDB's sequences.
func (o *Options) IsSequence() bool { return o.Setting("SEQUENCE") == "1" }

// HasCollations reports whether the character set of every text column is known.
func (d *Definition) HasCollations() bool {
	return !slices.ContainsFunc(d.Columns, func(c *Column) bool { return c.Type.HasCharset() && c.Collation == nil })
}

// Clone returns a copy whose lists and Options may be changed. The items in the lists are shared.
func (d *Definition) Clone() *Definition {
	options := *d.Options
	return &Definition{
		Name: d.Name, Columns: slices.Clone(d.Columns), Indexes: slices.Clone(d.Indexes),
		ForeignKeys: slices.Clone(d.ForeignKeys), Checks: slices.Clone(d.Checks), Options: &options,
	}
}

// WithTextOf returns a definition that a server has printed, with the members and defaults that
// it has printed as question marks taken from a known one, which may be nil.
func (d *Definition) WithTextOf(known *Definition) *Definition {
	restored := d
	for i, c := range d.Columns {
		if known == nil || !c.LossyMembers && !strings.Contains(c.Default, "?") {
			continue
		}
		if restored == d {
			restored = d.Clone()
		}
		restored.Columns[i] = c.withTextOf(known.Column(c.Name))
	}
	return restored
}

// LocalDefaults returns the names of the columns with a LocalDefault.
func (d *Definition) LocalDefaults() (names []string) {
	for _, c := range d.Columns {
		if c.LocalDefault {
			names = append(names, c.Name)
		}
	}
	return names
}

// AsPartial returns the columns and the primary key, with the reason why the rest is unknown.
func (d *Definition) AsPartial(reason string) *Definition {
	partial := &Definition{Name: d.Name, Columns: d.Columns, Options: &Options{
		Engine: d.Engine, Collation: d.Collation, Versioned: d.Versioned, Period: d.Period, Partial: reason,
	}}
	if key := d.PrimaryKey(); key != nil {
		partial.Indexes = []*Index{key}
	}
	return partial
}

// AsPartialWithForeignKeys is AsPartial, but keeps the foreign keys if they are known.
func (d *Definition) AsPartialWithForeignKeys(reason string) *Definition {
	partial := d.AsPartial(reason)
	partial.ForeignKeys, partial.keepsForeignKeys = d.ForeignKeys, d.KnowsForeignKeys()
	return partial
}

// KnowsForeignKeys reports whether ForeignKeys has all of them. It is false for a nil Definition.
func (d *Definition) KnowsForeignKeys() bool {
	return d != nil && (d.Partial == "" || d.keepsForeignKeys)
}

// SameColumns reports whether two definitions give every row the same names and values.
func (d *Definition) SameColumns(other *Definition) bool {
	return d.Versioned == other.Versioned && slices.EqualFunc(d.Columns, other.Columns, (*Column).SameValues)
}

// SameKeys reports whether two definitions have the same unique and foreign keys, in any order.
// Of a partial definition only the primary key counts.
func (d *Definition) SameKeys(other *Definition) bool {
	if d.Partial != "" || other.Partial != "" {
		d, other = d.AsPartial("-"), other.AsPartial("-")
	}
	return slices.Equal(d.keys(), other.keys())
}

func (d *Definition) keys() (keys []string) {
	for _, index := range d.Indexes {
		if index.IsUnique() {
			keys = append(keys, strings.ToLower(string(index.Kind)+quoteNames(index.ColumnNames())))
		}
	}
	for _, key := range d.ForeignKeys {
		keys = append(keys, strings.ToLower(quoteNames(key.Columns)+key.Parent.String()+quoteNames(key.ParentColumns)+
			effectOf(key.OnDelete)+effectOf(key.OnUpdate)))
	}
	slices.Sort(keys)
	return keys
}

// effectOf spells the two actions alike that InnoDB does not tell apart.
func effectOf(action string) string { return strings.Replace(action, NoAction, Restrict, 1) }
