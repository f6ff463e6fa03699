package query

import (
	"context"
	"slices"
	"strings"

	"github.com/dolthub/vitess/go/mysql"

	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/internal/transform"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/server/internal/infoschema"
)

// A View is the table definitions as one client is to see them.
type View struct {
	transform.View
	// At is the client's position.
	At binlog.Position
	// Current returns a table as the client needs it, which may be as of rows that it has not
	// processed yet. It reports false if the table does not exist.
	Current func(name table.Name, why Question) (schema.Table, bool, error)
}

// A Question tells how a client asks about a table.
type Question uint8

// The questions.
const (
	// Listing is about many tables, or about something else than columns.
	Listing Question = iota
	// ByShow asks for one table's columns with SHOW, and BySelect through information_schema.
	ByShow
	BySelect
)

// An answeredTable is the subject of a session's last statement. A client that asks for the
// columns and then for the indexes must get both from one definition.
type answeredTable struct {
	name  table.Name
	table schema.Table
	// by is the statement's kind.
	by string
}

func (st *statement) definitions(ctx context.Context) (view *View, err error) {
	if st.refusal != nil {
		return nil, st.refusal
	}
	if st.view == nil {
		st.view, err = st.client.Definitions(ctx, st.archive.End, st.locks.held())
	}
	return st.view, err
}

// lookUpTable is View.Current for a statement that names one table, and is of a kind such as "columns".
func (st *statement) lookUpTable(view *View, name table.Name, kind string, why Question) (_ schema.Table, exists bool, _ error) {
	if last := st.lastAnswered; last != nil && last.name == name && (last.by != kind || st.answered == last) {
		return last.table, true, nil
	}
	t, exists, err := view.Current(name, why)
	if err == nil && exists && why != Listing {
		st.answered = &answeredTable{name, t, kind}
		st.lastAnswered = st.answered
	}
	return t, exists, err
}

// checkKnown refuses to answer for a table of which too little is known.
func checkKnown(t schema.Table, needs infoschema.Need, why Question) error {
	what, reason := "definition", t.Unknown
	switch d := t.Definition; {
	case t.View && why != Listing:
		return refuse(mysql.ERNotSupportedYet, "%.130s is a view, which binlogd knows only by its name", t.Name)
	case t.View:
		return nil
	case needs == infoschema.NeedsTriggers && t.Triggers == nil:
		return refuse(mysql.ERUnknownError, "binlogd does not know the triggers of %s; grant TRIGGER to its account on the source", t.Name)
	case needs == infoschema.NeedsTriggers:
		return nil
	case d == nil:
	case needs == infoschema.NeedsName:
		return nil
	case !d.HasCollations():
		what, reason = "character sets", "its database was created before the archive begins"
	case needs == infoschema.NeedsDefinition && d.Partial != "":
		what, reason = "whole definition", d.Partial
	default:
		return nil
	}
	return refuse(mysql.ERUnknownError, "binlogd does not know the %s of %s: %s. Grant REFERENCES ON *.* to its account on the source, or %s",
		what, t.Name, reason, schema.Remedy)
}

// A selection narrows down the databases and tables that a statement is about.
type selection struct {
	// databases and tables are the only names that it can be about, or nil for any.
	databases, tables []string
	// admits, unless nil, takes a row that has only names, and that of a table only if withTable.
	admits func(row *infoschema.Row, withTable bool) (bool, error)
	// listsUnknown is whether a table is listed though its definition is unknown.
	listsUnknown bool
}

func (s selection) admitsRow(row *infoschema.Row, withTable bool) (bool, error) {
	if s.admits == nil {
		return true, nil
	}
	return s.admits(row, withTable)
}

// scan passes rows to take. It fails at a selected table that is not known, so that no answer is silently incomplete.
func (st *statement) scan(ctx context.Context, t *infoschema.Table, s selection, take func(*infoschema.Row) error) error {
	takeAll := func(about infoschema.Row) error {
		rows := t.Rows(about)
		for i := range rows {
			if err := take(&rows[i]); err != nil {
				return err
			}
		}
		return nil
	}
	if st.describing {
		return nil
	}
	view, err := st.definitions(ctx)
	if err != nil {
		return err
	}
	if t.DatabaseColumn == "" && !t.PerTable {
		return takeAll(infoschema.Row{})
	}
	related := func(name table.Name) *table.Definition {
		t, _ := view.Table(name, view.At)
		return t.Definition
	}
	for _, database := range selectDatabases(view, s, t.PerTable) {
		about := infoschema.Row{Database: database, Related: related}
		admitted, err := s.admitsRow(&about, false)
		if admitted && t.PerTable {
			err = st.scanTables(view, t, s, about, takeAll)
		} else if admitted {
			err = takeAll(about)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func selectDatabases(view *View, s selection, forTables bool) (selected []schema.Database) {
	if s.databases == nil {
		selected = view.Databases(view.At)
	}
	for _, name := range s.databases {
		// A named table may be from before the client's position, and so may its database.
		if database, presence := view.Database(name, view.At); presence == schema.Present || forTables && s.tables != nil {
			selected = append(selected, database)
		}
	}
	return selected
}

func (st *statement) scanTables(view *View, t *infoschema.Table, s selection, about infoschema.Row, take func(infoschema.Row) error) error {
	names, why := s.tables, Listing
	if names == nil {
		for _, listed := range view.Tables(about.Database.Name, view.At) {
			names = append(names, listed.Name.Name)
		}
	} else if t.Column("COLUMN_TYPE") != nil {
		why = BySelect
	}
	for _, name := range names {
		about.Table = schema.Table{Name: table.Name{Database: about.Database.Name, Name: name}}
		admitted, err := s.admitsRow(&about, true)
		if admitted && s.listsUnknown {
			about.Table, admitted = view.Table(about.Table.Name, view.At)
		} else if admitted {
			about.Table, admitted, err = st.lookUpTable(view, about.Table.Name, t.Columns[len(t.Columns)-1].Name, why)
			// Without a database, the name is looked for in each, and most do not have it.
			if admitted = admitted && (about.Table.Present || s.databases != nil); admitted && err == nil {
				err = checkKnown(about.Table, t.Needs, why)
			}
		}
		if admitted && err == nil {
			err = take(about)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func errNoRows(name table.Name) error {
	if strings.EqualFold(name.String(), "performance_schema.replication_group_members") { // orchestrator tolerates no other error
		return refuse(mysql.ERNoSuchTable, "Table '%s' doesn't exist", name)
	}
	if slices.Contains([]string{"information_schema", "performance_schema", "mysql", "sys"}, strings.ToLower(name.Database)) {
		return unsupported("SELECT from " + name.String())
	}
	return refuse(mysql.ERNotSupportedYet, "binlogd does not serve the rows of %.130s: it has binary logs and table definitions, and no table data. "+
		"Read the rows from a real server, or turn the client's initial snapshot off", strings.TrimPrefix(name.String(), "."))
}
