package schema

import (
	"slices"

	"github.com/binlogd/binlogd/internal/schema/ddl"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Presence says whether a table or database exists.
type Presence uint8

// The presences. Possible means that nothing shows whether it does.
const (
	Possible Presence = iota
	Absent
	Present
)

// An entry is the history of one table name.
type entry struct {
	name table.Name
	// versions are in log order. There is at least one, and the first holds from the start.
	versions []*version
	// children may have a foreign key to this name.
	children []*entry
	// renamedAt is when the name, or those of the table's columns, last changed.
	renamedAt binlog.Position
}

// A version is a table's state from one position up to that of the next version.
type version struct {
	from binlog.Position
	// definition is nil if it is unknown.
	definition *table.Definition
	// triggers is nil if they are unknown.
	triggers *[]table.Trigger
	// uncertainty is nil if the table is absent, a view, or has one certain definition.
	uncertainty *uncertainty
	// identity is nil if it is absent, or until it is first needed.
	identity *identity
	presence Presence
	view     bool
	// derived is whether it was made from the version before, and so is wrong if that is.
	derived bool
	// unlogged is whether only a snapshot shows that the table has come to exist, so that it may be older.
	unlogged bool
}

// An uncertainty says why a definition is unknown, and what could yet tell it.
type uncertainty struct {
	reason string
	// alternative is a second definition that may hold instead of the version's own.
	alternative *table.Definition
	// fromRows is whether the version's definition was read from a Table_map.
	fromRows bool

	// prior, unless nil, is the version that had the same columns before this one, under priorName.
	prior     *version
	priorName table.Name
	// alter is the statement that began the version, if it was one.
	alter *ddl.AlterTable
}

var noTriggers = &[]table.Trigger{}

func (e *entry) current() *version { return e.versions[len(e.versions)-1] }

func (e *entry) indexAt(at binlog.Position) int {
	after, _ := slices.BinarySearchFunc(e.versions, at, func(v *version, at binlog.Position) int {
		if v.from.Compare(at) <= 0 {
			return -1
		}
		return 1
	})
	return max(after-1, 0)
}

func (e *entry) at(at binlog.Position) *version { return e.versions[e.indexAt(at)] }

// certain returns the definition from which the next version can be derived, or nil.
func (v *version) certain() *table.Definition {
	if v.uncertainty != nil {
		return nil
	}
	return v.definition
}

func (v *version) describe(name table.Name) Table {
	t := Table{Name: name, View: v.view, Present: v.presence == Present}
	if v.triggers != nil {
		t.Triggers = *v.triggers
	}
	switch d := v.uncertainty; {
	case d == nil || d.fromRows:
		t.Definition = v.definition
	case d.alternative != nil && v.definition.SameColumns(d.alternative) && v.definition.AsPartial("-").SameKeys(d.alternative):
		t.Definition = v.definition.AsPartial(d.reason)
	default:
		t.Unknown = d.reason
	}
	return t
}

// A database is the history of one database name.
type database struct {
	name     string
	versions []*databaseVersion
	// tables has the entries by their names in lower case.
	tables map[string][]*entry
	// triggerDroppedAt is when a trigger was last dropped whose table is unknown.
	triggerDroppedAt binlog.Position
}

type databaseVersion struct {
	from      binlog.Position
	collation *table.Collation
	// reason says why a table that has no entry is unknown, unless complete says that there is none.
	reason   string
	presence Presence
	complete bool
	// altered is whether only the collation has changed since the version before.
	altered bool
	// missed is whether a table was created while the collation was unknown.
	missed bool
}

func (d *database) current() *databaseVersion { return d.versions[len(d.versions)-1] }

func (d *database) at(at binlog.Position) *databaseVersion {
	for _, v := range slices.Backward(d.versions) {
		if v.from.Compare(at) <= 0 {
			return v
		}
	}
	return d.versions[0]
}

// unseenTable returns the version of a table that nothing has mentioned.
func (v *databaseVersion) unseenTable() *version {
	if v.complete {
		return &version{from: v.from, presence: Absent}
	}
	return &version{from: v.from, uncertainty: &uncertainty{reason: v.reason}}
}

// markPresent also marks the versions from which v differs only in its collation.
func (d *database) markPresent(at binlog.Position) {
	for i := slices.Index(d.versions, d.at(at)); i >= 0; i-- {
		if d.versions[i].presence = Present; !d.versions[i].altered {
			return
		}
	}
}
