package schema

import (
	"iter"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A catalog holds the versions of all tables, and is advanced in log order.
type catalog struct {
	// databases are by their names in lower case.
	databases map[string][]*database
	// unseen stands for every database that nothing has mentioned.
	unseen *database
	// lowerCase is lower_case_table_names, or -1 if it is unknown.
	lowerCase       int
	serverCollation *table.Collation
	serverVersion   binlog.ServerVersion
	temporary       map[temporaryTable]bool

	// now is where the statement or snapshot that is being applied takes effect.
	now binlog.Position
	// start is that of the archive.
	start binlog.Position
	// gapAt is where everything was last unknown, and unknownAt where anything last became so.
	gapAt, unknownAt binlog.Position
	// confirmed is the last snapshot that was compared with every table.
	confirmed *snapshot
	// late are the collations of databases that were learned after a table had needed them.
	late []*snapshot
	// statements are the latest that have been applied.
	statements []Statement
	// mismatches are those that [History.Match] has found.
	mismatches []mismatch
}

func newCatalog() *catalog {
	start := &databaseVersion{reason: "it was created before the archive begins"}
	return &catalog{
		databases: map[string][]*database{}, unseen: &database{versions: []*databaseVersion{start}},
		lowerCase: -1, temporary: map[temporaryTable]bool{},
	}
}

func (c *catalog) allDatabases() iter.Seq[*database] {
	return func(yield func(*database) bool) {
		for _, variants := range c.databases {
			for _, d := range variants {
				if !yield(d) {
					return
				}
			}
		}
	}
}

func (d *database) entries() iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for _, variants := range d.tables {
			for _, e := range variants {
				if !yield(e) {
					return
				}
			}
		}
	}
}

func (c *catalog) allEntries() iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for d := range c.allDatabases() {
			for e := range d.entries() {
				if !yield(e) {
					return
				}
			}
		}
	}
}

// findDatabase returns c.unseen if there is none. While lower_case_table_names is unknown, another
// letter case means the same database, until one is created under that spelling.
func (c *catalog) findDatabase(name string) *database {
	variants := c.databases[strings.ToLower(name)]
	if i := slices.IndexFunc(variants, func(d *database) bool { return d.name == name }); i >= 0 {
		return variants[i]
	}
	if len(variants) > 0 && c.lowerCase != 0 {
		return variants[0]
	}
	return c.unseen
}

// database is findDatabase, but adds one that is not there.
func (c *catalog) database(name string) *database {
	d := c.findDatabase(name)
	if d != c.unseen {
		return d
	}
	d = &database{name: c.stored(name), tables: map[string][]*entry{}}
	for _, v := range c.unseen.versions {
		d.versions = append(d.versions, new(*v))
	}
	c.databases[strings.ToLower(name)] = append(c.databases[strings.ToLower(name)], d)
	return d
}

// stored returns a name as the server stores it.
func (c *catalog) stored(name string) string {
	if c.lowerCase == 1 {
		return strings.ToLower(name)
	}
	return name
}

// find returns the entry that a name means at a position, or nil. While lower_case_table_names is
// unknown, a table in another letter case is meant if no table can have the name as it is spelled.
// If one can, that table is returned as a suspect instead.
func (c *catalog) find(name table.Name, at binlog.Position) (found, suspect *entry) {
	d := c.findDatabase(name.Database)
	var variant *entry
	for _, e := range d.tables[strings.ToLower(name.Name)] {
		if e.name.Name == name.Name || c.lowerCase > 0 {
			found = e
		} else if c.lowerCase < 0 && e.at(at).presence == Present {
			variant = e
		}
	}
	switch {
	case variant == nil || found != nil && found.at(at).presence == Present:
		return found, nil
	case d.at(at).complete:
		return variant, nil
	}
	return found, variant
}

// lookUp returns a table's version at a position. Its entry may be nil.
func (c *catalog) lookUp(name table.Name, at binlog.Position) (*entry, *version) {
	if e, _ := c.find(name, at); e != nil {
		return e, e.at(at)
	}
	return nil, c.findDatabase(name.Database).at(at).unseenTable()
}

// exactEntry returns the entry with a name as it is spelled, and adds it if there is none.
func (c *catalog) exactEntry(name table.Name) *entry {
	d, key := c.database(name.Database), strings.ToLower(name.Name)
	for _, e := range d.tables[key] {
		if e.name.Name == name.Name || c.lowerCase > 0 {
			return e
		}
	}
	e := &entry{name: table.Name{Database: d.name, Name: c.stored(name.Name)}}
	for _, v := range d.versions {
		if !v.altered {
			e.versions = append(e.versions, v.unseenTable())
		}
	}
	d.tables[key] = append(d.tables[key], e)
	return e
}

// target returns the entry of a table that a statement changes.
func (c *catalog) target(name table.Name) *entry {
	e, suspect := c.find(name, c.now)
	if suspect != nil {
		c.invalidate(suspect, "a statement at "+c.statementAt()+" names "+name.Name+
			", which is the same table if the source has lower_case_table_names")
	}
	if e == nil {
		return c.exactEntry(name)
	}
	return e
}

// statementAt returns the position of the statement that is being applied.
func (c *catalog) statementAt() string {
	return binlog.Position{File: c.now.File, Offset: c.now.Offset - 1}.String()
}

// add makes v the current version of e.
func (c *catalog) add(e *entry, v *version) {
	v.from = c.now
	if old := e.current(); v.presence != Absent {
		if v.identity == nil && old.presence != Absent {
			v.identity = e.identify(old)
		}
		e.identify(v)
	}
	if last := len(e.versions) - 1; last > 0 && e.versions[last].from == c.now {
		e.versions = e.versions[:last]
	}
	e.versions = append(e.versions, v)
	if v.presence == Present {
		c.database(e.name.Database).markPresent(c.now)
	}
	if d := v.definition; v.uncertainty != nil || d != nil && (d.Partial != "" || d.Collation == nil) {
		c.unknownAt = c.now
	}
	c.noteParents(e, v.definition)
}

func (c *catalog) noteParents(child *entry, d *table.Definition) {
	if d == nil {
		return
	}
	for _, key := range d.ForeignKeys {
		if parent := c.exactEntry(key.Parent); parent != child && !slices.Contains(parent.children, child) {
			parent.children = append(parent.children, child)
		}
	}
}

// invalidate makes a table unknown from now on.
func (c *catalog) invalidate(e *entry, reason string) {
	c.add(e, &version{presence: Present, uncertainty: &uncertainty{reason: reason}})
}

// invalidateAll makes every table unknown from now on, as at a gap.
func (c *catalog) invalidateAll(reason string) {
	for e := range c.allEntries() {
		v := &version{uncertainty: &uncertainty{reason: reason}}
		if e.current().presence == Present {
			v.presence = Present
		}
		c.add(e, v)
	}
	for d := range c.allDatabases() {
		v := &databaseVersion{from: c.now, reason: reason}
		if d.current().presence == Present {
			v.presence = Present
		}
		d.versions = append(d.versions, v)
	}
	c.unseen.versions = append(c.unseen.versions, &databaseVersion{from: c.now, reason: reason})
	c.gapAt, c.unknownAt, c.confirmed = c.now, c.now, nil
	clear(c.temporary)
}

// DatabaseCollation implements ddl.Catalog.
func (c *catalog) DatabaseCollation(name string) *table.Collation {
	v := c.database(name).current()
	v.missed = v.missed || v.collation == nil
	return v.collation
}

// Table implements ddl.Catalog.
func (c *catalog) Table(name table.Name) *table.Definition {
	_, v := c.lookUp(name, c.now)
	return v.certain()
}
