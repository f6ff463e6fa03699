package schema

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// Options are the inputs of a History beside its archive.
type Options struct {
	// Supplied holds the definitions of --schema, and may be nil.
	Supplied *Supplied
	// Progress may be nil.
	Progress binlogstore.ProgressFunc
}

// A History answers for the positions that [History.Extend] has reached. It is safe for concurrent use.
type History struct {
	archive *binlogstore.Archive
	options Options

	// extending is held while the archive is read, and guards scan and unstored.
	extending sync.Mutex
	scan      *scanner
	// unstored are snapshots for an archive that cannot keep them.
	unstored []*snapshot

	mu sync.RWMutex
	*catalog
	// changes counts the changes to the catalog.
	changes atomic.Uint64
	failure atomic.Pointer[error]
	// suppliedAt is where the supplied definitions hold, and zero if they have no position.
	suppliedAt binlog.Position
}

// NewHistory returns a History that has read nothing yet. Without an archive it knows only what a
// [Decoder] passes to it.
func NewHistory(archive *binlogstore.Archive, options Options) *History {
	return &History{archive: archive, options: options, catalog: newCatalog()}
}

func (h *History) update(change func(*catalog)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change(h.catalog)
	h.changes.Add(1)
}

// Failure returns the first error in reading the archive or its snapshots, or nil. The definitions
// that depend on what could not be read are unknown.
func (h *History) Failure() error {
	if err := h.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// DescribeSupplied says where the supplied definitions are taken to hold. Call it after [History.Extend].
func (h *History) DescribeSupplied() string {
	h.extending.Lock()
	defer h.extending.Unlock()
	if h.suppliedAt.File == "" {
		return "The definitions in " + h.options.Supplied.name + " have no position in this archive, and are taken to be from a time within it"
	}
	return "The definitions in " + h.options.Supplied.name + " hold at " + h.suppliedAt.String()
}

// IsDumped reports whether a supplied dump has a database. It may still lack some of its tables.
func (h *History) IsDumped(database string) bool {
	return h.options.Supplied != nil && h.options.Supplied.databases[database]
}

func (h *History) noteFailure(err error) { h.failure.CompareAndSwap(nil, &err) }

// A Table is what is known of a table or a view at one position.
type Table struct {
	Name table.Name
	View bool
	// Present is whether it is known to exist.
	Present bool
	// Definition is nil for a view, and if Unknown says why it is not known.
	Definition *table.Definition
	Unknown    string
	// Triggers is nil if they are unknown, and empty if there are none.
	Triggers []table.Trigger
}

// Remedy says how to supply a definition that is unknown.
const Remedy = "give --schema a dump from that time, or a server that still has the same definitions"

// WithRemedy appends Remedy to the reason why a definition is unknown, unless that has advice of its own.
func WithRemedy(reason string) string {
	if strings.Contains(reason, "--schema") {
		return reason
	}
	return reason + "; " + Remedy
}

// Table returns a table as it was just before a position. It reports false only if the table
// is known not to have existed.
func (h *History) Table(name table.Name, at binlog.Position) (_ Table, mayExist bool) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	e, v := h.lookUp(name, at)
	if e != nil {
		name = e.name
	}
	return v.describe(name), v.presence != Absent
}

// Versions returns a table as it was at each change from one position to another, without the
// times when it did not exist.
func (h *History) Versions(name table.Name, from, to binlog.Position) (tables []Table) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	e, v := h.lookUp(name, to)
	versions := []*version{v}
	if e != nil {
		name, versions = e.name, e.versions[e.indexAt(from):max(e.indexAt(from), e.indexAt(to))+1]
	}
	for _, v := range versions {
		if v.presence != Absent {
			tables = append(tables, v.describe(name))
		}
	}
	return tables
}

// Tables returns the tables and views of a database that are known to have existed, by name.
func (h *History) Tables(database string, at binlog.Position) (tables []Table) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for e := range h.findDatabase(database).entries() {
		if v := e.at(at); v.presence == Present {
			tables = append(tables, v.describe(e.name))
		}
	}
	slices.SortFunc(tables, func(a, b Table) int { return strings.Compare(a.Name.Name, b.Name.Name) })
	return tables
}

// A Database is what is known of one at a position.
type Database struct {
	Name string
	// Collation is nil if it is unknown.
	Collation *table.Collation
	// Complete is whether all its tables are known by name.
	Complete bool
}

// SQL returns the CREATE DATABASE statement, which names no character set if that is unknown.
func (d Database) SQL(v binlog.ServerVersion) string {
	sql := "CREATE DATABASE " + sqlparse.QuoteName(d.Name)
	if c := d.Collation; c != nil {
		sql += " /*!40100 DEFAULT CHARACTER SET " + c.CharsetName(v) + " COLLATE " + c.Name(v) + " */"
	}
	return sql
}

// Database returns one as it was just before a position.
func (h *History) Database(name string, at binlog.Position) (Database, Presence) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	d := h.findDatabase(name)
	v := d.at(at)
	return Database{Name: cmp.Or(d.name, name), Collation: v.collation, Complete: v.complete}, v.presence
}

// Databases returns those that are known to have existed, by name, and whether there were no others.
func (h *History) Databases(at binlog.Position) (databases []Database, complete bool) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for d := range h.allDatabases() {
		if v := d.at(at); v.presence == Present {
			databases = append(databases, Database{Name: d.name, Collation: v.collation, Complete: v.complete})
		}
	}
	slices.SortFunc(databases, func(a, b Database) int { return strings.Compare(a.Name, b.Name) })
	return databases, h.unseen.at(at).complete
}

// Names returns every table and view that the log or a snapshot has shown to exist at some time.
func (h *History) Names() []table.Name {
	h.mu.RLock()
	defer h.mu.RUnlock()
	names := map[table.Name]bool{}
	for e := range h.allEntries() {
		if slices.ContainsFunc(e.versions, func(v *version) bool { return v.presence == Present }) {
			names[e.name] = true
		}
	}
	return slices.SortedFunc(maps.Keys(names), compareNames)
}

func compareNames(a, b table.Name) int {
	return cmp.Or(strings.Compare(a.Database, b.Database), strings.Compare(a.Name, b.Name))
}

// Settings are the source's global variables that bear on definitions.
type Settings struct {
	// LowerCaseTableNames is 0 unless a snapshot has shown otherwise.
	LowerCaseTableNames int
	// Collation is collation_server, or nil if it is unknown.
	Collation *table.Collation
}

// Settings returns the latest that are known.
func (h *History) Settings() Settings {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return Settings{LowerCaseTableNames: max(h.lowerCase, 0), Collation: h.serverCollation}
}

// IsSystemDatabase reports whether a database belongs to the server itself.
func IsSystemDatabase(name string) bool {
	return name == "mysql" || name == "sys" || isVirtualDatabase(name)
}

func isVirtualDatabase(name string) bool {
	return strings.EqualFold(name, "information_schema") || strings.EqualFold(name, "performance_schema")
}
