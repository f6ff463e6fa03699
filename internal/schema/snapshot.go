package schema

import (
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/schema/ddl"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A snapshot holds definitions as they were at one position. Its JSON is a stored format.
type snapshot struct {
	Kind          snapshotKind `json:"kind"`
	Time          time.Time    `json:"time,omitzero"`
	ServerVersion string       `json:"server_version,omitempty"`
	// At is where it holds. It says nothing of a table with DDL between Since and At, while it was being taken.
	At    mark            `json:"at"`
	Since binlog.Position `json:"since,omitzero"`
	// Complete means that there were no other databases, and that a table which is not listed is
	// as the log and the earlier snapshots from Basis on describe it.
	Complete bool            `json:"complete,omitempty"`
	Basis    binlog.Position `json:"basis,omitzero"`

	LowerCaseTableNames *int               `json:"lower_case_table_names,omitempty"`
	ServerCollation     string             `json:"collation_server,omitempty"`
	Databases           []snapshotDatabase `json:"databases,omitempty"`
	Tables              []snapshotTable    `json:"tables,omitempty"`
}

type snapshotKind string

const (
	// ofServer was read from a server or a dump, and ofHistory is what was known where files were purged.
	ofServer  snapshotKind = "server"
	ofHistory snapshotKind = "purge"
	// ofMismatch has one table, whose rows have contradicted its definition.
	ofMismatch snapshotKind = "mismatch"
)

// A mark is a boundary between transactions.
type mark struct {
	Position binlog.Position `json:"position"`
	// GTIDs are the history before it, and empty for a server without GTIDs.
	GTIDs gtid.Set `json:"gtids,omitzero"`
	// Rewritten is whether Position is in a file that the archive has rewritten.
	Rewritten bool `json:"rewritten,omitempty"`
}

type snapshotDatabase struct {
	Name      string `json:"name"`
	Collation string `json:"collation,omitempty"`
	Dropped   bool   `json:"dropped,omitempty"`
	// Complete is a snapshot's Complete for one database.
	Complete bool `json:"complete,omitempty"`
}

// A snapshotTable has one of SQL, Unknown, View and Dropped.
type snapshotTable struct {
	Database string `json:"database"`
	Name     string `json:"name"`
	SQL      string `json:"sql,omitempty"`
	Unknown  string `json:"unknown,omitempty"`
	View     bool   `json:"view,omitempty"`
	Dropped  bool   `json:"dropped,omitempty"`
	// Partial says why SQL has only the columns and the primary key.
	Partial string `json:"partial,omitempty"`
	// LocalDefaults are the columns whose default in SQL is in the server's own time zone.
	LocalDefaults []string `json:"local_defaults,omitempty"`
	// Triggers is left out if they are unknown.
	Triggers *[]table.Trigger `json:"triggers,omitempty"`
	// Ancestry is only in the snapshot of a purge.
	Ancestry Ancestry `json:"ancestry,omitzero"`

	// definition, unless nil, is SQL parsed.
	definition *table.Definition
}

func (t *snapshotTable) name() table.Name { return table.Name{Database: t.Database, Name: t.Name} }

// setDefinition keeps binlogd's own text, which has no passwords and no counter that changes.
func (t *snapshotTable) setDefinition(d *table.Definition, v binlog.ServerVersion) {
	t.definition, t.SQL, t.Partial, t.LocalDefaults = d, d.SQL(v), d.Partial, d.LocalDefaults()
	if !utf8.ValidString(t.SQL) { // which JSON would change
		t.definition, t.SQL, t.Partial, t.Unknown = nil, "", "", "an expression in its definition is not valid UTF-8"
	}
}

// parse sets either definition or Unknown.
func (t *snapshotTable) parse(v binlog.ServerVersion) {
	if t.definition != nil || t.SQL == "" {
		return
	}
	d, err := parsePrinted(t.SQL, t.name(), v)
	if err != nil {
		t.SQL, t.Unknown = "", "binlogd cannot read its CREATE TABLE statement: "+err.Error()
		return
	}
	for _, c := range d.Columns {
		c.LocalDefault = slices.Contains(t.LocalDefaults, c.Name)
	}
	if t.definition = d; t.Partial != "" {
		t.definition = d.AsPartial(t.Partial)
	}
}

// parsePrinted reads the output of SHOW CREATE TABLE.
func parsePrinted(sql string, name table.Name, v binlog.ServerVersion) (*table.Definition, error) {
	switch s := ddl.Parse([]byte(sql), &ddl.Session{Version: v, Database: name.Database, Printed: true}).(type) {
	case *ddl.CreateTable:
		s.Name = name
		return s.Define(noCatalog{})
	case *ddl.Unreadable:
		return nil, s.Cause
	}
	return nil, fmt.Errorf("%.40q is not one", sql)
}

// noCatalog is the ddl.Catalog for a statement that depends on nothing else.
type noCatalog struct{}

func (noCatalog) DatabaseCollation(string) *table.Collation { return nil }
func (noCatalog) Table(table.Name) *table.Definition        { return nil }
