package rowchange

import (
	"strings"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// tables makes each Table when it is first needed.
type tables struct {
	history *schema.History
	// newest is the archive's last file, and version that of its server.
	newest  string
	version binlog.ServerVersion
	byID    map[any]*Table
	byName  map[table.Name][]*Table
	// stale are the tables about which more has been learned since they were made.
	stale map[*Table]bool

	// The rest outlasts a pass. It is what Table_map events have shown beyond the history.
	numbers     map[any]int
	seen        map[*table.Column]*rows.Column
	definitions map[stageID]*table.Definition
}

type stageID struct {
	table int
	from  binlog.Position
}

func newTables(history *schema.History, state binlogstore.State) *tables {
	return &tables{
		history: history, newest: state.End.File, version: binlog.ParseServerVersion(state.ServerVersion),
		numbers: map[any]int{}, seen: map[*table.Column]*rows.Column{}, definitions: map[stageID]*table.Definition{},
	}
}

func (ts *tables) reset() {
	ts.byID, ts.byName, ts.stale = map[any]*Table{}, map[table.Name][]*Table{}, map[*Table]bool{}
}

// named returns the tables that have had a name at some time.
func (ts *tables) named(name table.Name) []*Table {
	if ts.byName[name] == nil {
		for _, lineage := range ts.history.Lineages(name) {
			ts.byName[name] = append(ts.byName[name], ts.of(lineage))
		}
	}
	return ts.byName[name]
}

// at returns the table that had a name just before a position, or nil.
func (ts *tables) at(name table.Name, at binlog.Position) (*Table, *Stage) {
	for _, t := range ts.named(name) {
		if s := t.StageAt(at); s != nil && sameTable(s.Name, name) {
			return t, s
		}
	}
	return nil, nil
}

// sameTable allows for lower_case_table_names. An empty name in other stands for its whole database.
func sameTable(name, other table.Name) bool {
	return strings.EqualFold(name.Database, other.Database) && (other.Name == "" || strings.EqualFold(name.Name, other.Name))
}

func (ts *tables) of(lineage schema.Lineage) *Table {
	if t := ts.byID[lineage.ID]; t != nil {
		return t
	}
	if ts.numbers[lineage.ID] == 0 {
		ts.numbers[lineage.ID] = len(ts.numbers) + 1
	}
	t := &Table{Number: ts.numbers[lineage.ID], Dropped: lineage.Dropped, tables: ts}
	if lineage.Created {
		t.Created = lineage.Stages[0].From
	}
	for _, known := range lineage.Stages {
		s := &Stage{Stage: known, Version: ts.version}
		if s.Definition == nil {
			s.Definition = ts.definitions[stageID{t.Number, s.From}]
		}
		if s.Definition != nil {
			var err error
			if s.Map, err = s.Definition.TableMap(ts.version, ts.seen); err != nil {
				s.Definition, s.Unknown = nil, "no server can have logged its definition: "+err.Error()
			}
		}
		t.addStage(s)
	}
	t.finish()
	ts.byID[lineage.ID] = t
	return t
}

// learn compares a stage with a Table_map and the definition that was found for it, which may be nil.
// It reports whether rows can be read with the stage, and marks the table stale if they can in the next pass.
func (ts *tables) learn(t *Table, s *Stage, logged *rows.Table, d *table.Definition) (fits bool) {
	if d == nil || s.Definition == nil || !d.SameColumns(s.Definition) || len(logged.Columns) != len(s.Map.Columns) {
		id := stageID{t.Number, s.From}
		if _, tried := ts.definitions[id]; !tried && (d != nil || s.Definition != nil) {
			ts.definitions[id], ts.stale[t] = d, true
		}
		return false
	}
	for i, c := range s.Definition.Columns {
		is, assumed := &logged.Columns[i], &s.Map.Columns[i]
		if ts.seen[c] == nil && (!is.SameLayout(assumed) || is.IsString() && is.Charset != nil && assumed.Charset == nil) {
			ts.seen[c], ts.stale[t] = is, true
		}
	}
	return true
}
