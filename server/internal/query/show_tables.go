package query

import (
	"context"

	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"
	"github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/server/internal/infoschema"
)

// definitionStatements begin the statements that showDefinitions answers.
var definitionStatements = []string{
	"show databases", "show schemas", "show tables", "show full tables", "show create table", "show create database", "show create schema",
	"show columns", "show full columns", "show fields", "show full fields", "show index", "show indexes", "show keys", "describe", "desc",
}

// A show is a SHOW or DESCRIBE statement that is being read.
type show struct {
	*statement
	sqlparse.Parser
	words tokens
	// like is the pattern for the first column, if hasLike. where may be nil.
	like    string
	hasLike bool
	where   sqlparser.Expr
}

func (st *statement) showDefinitions(ctx context.Context, words tokens) (*sqltypes.Result, error) {
	s := show{statement: st, Parser: sqlparse.NewParser([]byte(st.sql), sqlparse.Session{}), words: words}
	if s.Accept("DESCRIBE", "DESC") {
		return s.describe(ctx)
	}
	s.Advance()
	full := s.Accept("FULL")
	switch s.Keyword() {
	case "DATABASES", "SCHEMAS":
		return s.databases(ctx)
	case "TABLES":
		return s.tables(ctx, full)
	case "COLUMNS", "FIELDS":
		return s.about(ctx, s.tableAfterFrom(), infoschema.ShowColumns(st.version, full), "columns", ByShow)
	case "CREATE":
		if s.Keyword() != "TABLE" {
			return s.createDatabase(ctx)
		}
		return s.about(ctx, s.tableName(), infoschema.ShowCreateTable(st.version), "create", ByShow)
	}
	return s.about(ctx, s.tableAfterFrom(), infoschema.ShowIndex(st.version), "indexes", Listing)
}

func (s *show) tableName() table.Name {
	path := s.Path()
	if len(path) == 1 {
		return table.Name{Database: s.database.ToString(), Name: path[0]}
	}
	return table.Name{Database: path[0], Name: path[1]}
}

func (s *show) tableAfterFrom() table.Name {
	s.Expect("FROM", "IN")
	name := s.tableName()
	if s.Accept("FROM", "IN") {
		name.Database = s.Name()
	}
	return name
}

// finish reads the filter at the end of the statement, if there is one.
func (s *show) finish() error {
	switch {
	case s.Accept("LIKE"):
		// The pattern is taken from the words, where it may have been bound to a ?.
		last := s.words[len(s.words)-1]
		s.like, s.hasLike = last.text, true
		if s.Advance(); last.kind != sqlparser.STRING {
			s.Expect("'")
		}
	case s.Token.Is("WHERE") && !s.Failed():
		parsed, err := parse("SELECT 1 FROM t " + s.sql[s.Token.Offset:])
		if tree, ok := parsed.(*sqlparser.Select); ok && tree.Where != nil {
			s.where = tree.Where.Expr
			return nil
		} else if err != nil {
			return err
		}
	}
	if s.AcceptAll(";"); s.Failed() || s.Token.Kind != sqlparse.EOF {
		return refuse(mysql.ERParseError, "You have an error in your SQL syntax near '%.64s'", s.sql[s.Token.Offset:])
	}
	return nil
}

// title is that of a list's first column, which names the pattern too.
func (s *show) title(name string) string {
	if s.hasLike {
		return name + " (" + s.like + ")"
	}
	return name
}

// collect answers with the rows that scan finds and the filter lets through.
func (s *show) collect(ctx context.Context, t *infoschema.Table, scan func(take func(*infoschema.Row) error) error) (*sqltypes.Result, error) {
	var rows [][]value
	current := &scope{sources: []*source{{table: t}}, rows: make([]*infoschema.Row, 1)}
	s.row = current
	err := scan(func(row *infoschema.Row) error {
		current.rows[0] = row
		wanted, err := s.holds(ctx, s.where)
		if wanted && s.hasLike {
			var matches value
			matches, err = s.statement.like([]value{t.Columns[0].Value(row), text(s.like)})
			wanted = isTrue(matches)
		}
		if wanted {
			cells := make([]value, len(t.Columns))
			for i, column := range t.Columns {
				cells[i] = column.Value(row)
			}
			rows = append(rows, cells)
		}
		return err
	})
	names := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		names[i] = column.Name
	}
	return resultSet(names, rows...), err
}

func (s *show) databases(ctx context.Context) (*sqltypes.Result, error) {
	if err := s.finish(); err != nil {
		return nil, err
	}
	t := infoschema.ShowDatabases()
	t.Columns[0].Name = s.title(t.Columns[0].Name)
	return s.collect(ctx, t, func(take func(*infoschema.Row) error) error { return s.scan(ctx, t, selection{}, take) })
}

func errNoDatabase() error { return refuse(mysql.ERNoDb, "No database selected") }

func (s *show) lookUpDatabase(ctx context.Context, name string) (database schema.Database, err error) {
	if err := s.finish(); err != nil {
		return database, err
	}
	if name == "" {
		return database, errNoDatabase()
	}
	view, err := s.definitions(ctx)
	if err != nil {
		return database, err
	}
	database, presence := view.Database(name, view.At)
	if presence == schema.Absent && !schema.IsSystemDatabase(name) {
		err = refuse(mysql.ERBadDb, "Unknown database '%.64s'", name)
	} else if presence == schema.Possible && !schema.IsSystemDatabase(name) {
		err = refuse(mysql.ERUnknownError, "binlogd does not know whether the database %.64s exists, since nothing in the archive uses it; %s", name, schema.Remedy)
	}
	return database, err
}

func (s *show) tables(ctx context.Context, full bool) (*sqltypes.Result, error) {
	name := s.database.ToString()
	if s.Accept("FROM", "IN") {
		name = s.Name()
	}
	if _, err := s.lookUpDatabase(ctx, name); err != nil {
		return nil, err
	}
	t := infoschema.ShowTables(s.title("Tables_in_"+name), full)
	return s.collect(ctx, t, func(take func(*infoschema.Row) error) error {
		return s.scan(ctx, t, selection{databases: []string{name}, listsUnknown: true}, take)
	})
}

func (s *show) createDatabase(ctx context.Context) (*sqltypes.Result, error) {
	s.AcceptPhrase("IF", "NOT", "EXISTS")
	database, err := s.lookUpDatabase(ctx, s.Name())
	if err != nil {
		return nil, err
	}
	if database.Collation == nil {
		return nil, refuse(mysql.ERUnknownError, "binlogd does not know the character set of the database %.64s; %s", database.Name, schema.Remedy)
	}
	return resultSet([]string{"Database", "Create Database"}, []value{text(database.Name), text(database.SQL(s.version))}), nil
}

func (s *show) describe(ctx context.Context) (*sqltypes.Result, error) {
	if s.Token.Is("SELECT", "INSERT", "UPDATE", "DELETE", "REPLACE", "FORMAT", "ANALYZE") {
		return nil, unsupported("EXPLAIN")
	}
	name := s.tableName()
	if s.Token.IsName() || s.Token.Kind == sqlparse.String {
		s.like, s.hasLike = s.Unquote(s.Token), true
		s.Advance()
	}
	return s.about(ctx, name, infoschema.ShowColumns(s.version, false), "columns", ByShow)
}

// about answers a statement about one table.
func (s *show) about(ctx context.Context, name table.Name, t *infoschema.Table, kind string, why Question) (*sqltypes.Result, error) {
	if err := s.finish(); err != nil {
		return nil, err
	}
	if name.Database == "" {
		return nil, errNoDatabase()
	}
	view, err := s.definitions(ctx)
	if err != nil {
		return nil, err
	}
	found, exists, err := s.lookUpTable(view, name, kind, why)
	switch {
	case err != nil:
		return nil, err
	case !exists:
		return nil, refuse(mysql.ERNoSuchTable, "Table '%.130s' doesn't exist", name)
	}
	if err := checkKnown(found, t.Needs, ByShow); err != nil {
		return nil, err
	}
	return s.collect(ctx, t, func(take func(*infoschema.Row) error) error {
		rows := t.Rows(infoschema.Row{Table: found})
		for i := 0; i < len(rows) && err == nil; i++ {
			err = take(&rows[i])
		}
		return err
	})
}
