package transform

import (
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A View answers as a [schema.History] does, but with the tables that a reader gets, under the names that it gets.
type View struct {
	History *schema.History
	// Transform may be nil.
	Transform *Transform
}

// Source returns the name that one of the reader's tables, or databases, has in the log. It reports false if the reader gets no such table.
func (v View) Source(name table.Name, at binlog.Position) (_ table.Name, seen bool) {
	t := v.Transform
	if t == nil {
		return name, true
	}
	i := slices.IndexFunc(t.renames, func(r rename) bool { return r.to == name.Database })
	if i < 0 {
		return name, t.Sees(name) && t.sentName(name.Database) == name.Database
	}
	name.Database = t.renames[i].from
	if _, presence := v.History.Database(name.Database, at); presence != schema.Present {
		databases, _ := v.History.Databases(at)
		if spelled := slices.IndexFunc(databases, func(d schema.Database) bool { return t.renames[i].matches(d.Name) }); spelled >= 0 {
			name.Database = databases[spelled].Name
		}
	}
	return name, t.Sees(name)
}

// Sent returns one of the log's tables as the reader gets it.
func (v View) Sent(known schema.Table) schema.Table {
	t := v.Transform
	if t == nil || len(t.renames) == 0 {
		return known
	}
	known.Name.Database = t.sentName(known.Name.Database)
	if known.Definition != nil {
		d := known.Definition.Clone()
		d.Name, known.Definition = known.Name, d
		for i, key := range d.ForeignKeys {
			d.ForeignKeys[i] = new(*key)
			d.ForeignKeys[i].Parent.Database = t.sentName(key.Parent.Database)
		}
	}
	return known
}

// Table is [schema.History.Table].
func (v View) Table(name table.Name, at binlog.Position) (_ schema.Table, mayExist bool) {
	source, seen := v.Source(name, at)
	if !seen {
		return schema.Table{Name: name}, false
	}
	known, mayExist := v.History.Table(source, at)
	if !v.Transform.Sees(known.Name) { // which may be spelled in another letter case
		return schema.Table{Name: name}, false
	}
	return v.Sent(known), mayExist
}

// Tables is [schema.History.Tables].
func (v View) Tables(database string, at binlog.Position) (tables []schema.Table) {
	if source, seen := v.Source(table.Name{Database: database}, at); seen {
		for _, known := range v.History.Tables(source.Database, at) {
			if v.Transform.Sees(known.Name) {
				tables = append(tables, v.Sent(known))
			}
		}
	}
	return tables
}

// Database is [schema.History.Database].
func (v View) Database(name string, at binlog.Position) (schema.Database, schema.Presence) {
	source, seen := v.Source(table.Name{Database: name}, at)
	if !seen {
		return schema.Database{Name: name}, schema.Absent
	}
	d, presence := v.History.Database(source.Database, at)
	return v.sentDatabase(d), presence
}

// Databases returns those that are known to have existed, by name.
func (v View) Databases(at binlog.Position) (databases []schema.Database) {
	all, _ := v.History.Databases(at)
	for _, d := range all {
		if v.Transform.Sees(table.Name{Database: d.Name}) {
			databases = append(databases, v.sentDatabase(d))
		}
	}
	slices.SortFunc(databases, func(a, b schema.Database) int { return strings.Compare(a.Name, b.Name) })
	return databases
}

func (v View) sentDatabase(d schema.Database) schema.Database {
	if v.Transform != nil {
		d.Name = v.Transform.sentName(d.Name)
	}
	return d
}
