package sqlparse

import (
	"slices"
	"strings"
)

// A ReferenceKind says what a [Reference] names.
type ReferenceKind uint8

// The kinds of Reference.
const (
	// ToTable is a table, view or sequence. It may also be a name that WITH has defined.
	ToTable ReferenceKind = iota + 1
	// ToParent is the table that a foreign key refers to.
	ToParent
	// ToDatabase has no Name.
	ToDatabase
	// ToRoutine is a stored procedure, function, package, trigger or event.
	ToRoutine
	// ToOther is anything else that is qualified by a database, such as a column.
	ToOther
)

// A Reference is a name in a statement that belongs to a database.
type Reference struct {
	Table
	Kind ReferenceKind
	// Start and End are the offsets of the whole name.
	Start, End int
	// Qualifier is the token with the database's name. Its Kind is EOF if there is none.
	Qualifier Token
}

// References returns the tables that a statement reads or writes, the object that it defines, and
// every other name that it qualifies by a database, in their order. It reads the bodies of views,
// routines and triggers too. It runs in linear time.
func References(text []byte, session Session) []Reference {
	s := referenceScanner{analyzer: analyzer{Parser: NewParser(text, session)}, levels: make([]level, 1)}
	for s.header(); s.Token.Kind != EOF; {
		s.step()
	}
	if len(s.doubtful) > 0 {
		s.dropColumns(NewParser(text, session))
	}
	for i, r := range s.found {
		if r.Kind == ToParent && r.Qualifier.Kind == EOF { // which is beside its child, whatever the default database
			s.found[i].Database = s.found[0].Database
		}
	}
	return s.found
}

type referenceScanner struct {
	analyzer
	found []Reference
	// doubtful has the indexes in found of the names that are either DATABASE.OBJECT or TABLE.COLUMN.
	doubtful []int
	// verb and object are the statement's first word, and the kind of thing that it defines.
	verb, object string
	previous     Token
	// expected is what the next name is, or 0.
	expected ReferenceKind
	// levels has an entry for the statement and for each open parenthesis.
	levels []level
}

type level struct {
	// listed is what follows a comma, or 0.
	listed ReferenceKind
	// ownFrom is whether FROM is part of a function's or a clause's own syntax.
	ownFrom bool
}

func (s *referenceScanner) level() *level { return &s.levels[len(s.levels)-1] }

func (s *referenceScanner) expectList(kind ReferenceKind) { s.expected, s.level().listed = kind, kind }

// header reads the words that are keywords only at the start of a statement.
func (s *referenceScanner) header() {
	s.SkipSetStatement()
	ahead := s.Parser
	switch s.verb = ahead.Keyword(); s.verb {
	case "CREATE", "ALTER", "DROP":
		s.Parser = ahead
		s.modifiers()
		s.object = s.Keyword()
		s.objectName()
	case "USE":
		s.Parser, s.expected = ahead, ToDatabase
	case "TRUNCATE":
		s.Parser, s.expected = ahead, ToTable
	case "ANALYZE", "OPTIMIZE", "REPAIR", "FLUSH", "LOCK", "RENAME":
		if ahead.Accept("NO_WRITE_TO_BINLOG", "LOCAL"); ahead.Accept("TABLE", "TABLES", "VIEW") {
			s.Parser, s.object = ahead, "TABLE"
			s.expectList(ToTable)
		}
	case "GRANT", "REVOKE":
		s.privilegeLevel()
	}
}

func (s *referenceScanner) objectName() {
	if s.Accept("BODY"); s.Accept("IF") {
		s.AcceptAll("NOT", "EXISTS")
	}
	switch s.object {
	case "DATABASE", "SCHEMA":
		if s.verb != "ALTER" || !s.Token.Is("DEFAULT", "CHARACTER", "CHAR", "CHARSET", "COLLATE", "ENCRYPTION", "READ", "COMMENT") {
			s.expected = ToDatabase
		}
	case "TABLE", "TABLES", "VIEW", "SEQUENCE":
		if s.expected = ToTable; s.verb == "DROP" {
			s.expectList(ToTable)
		}
	case "TRIGGER":
		s.Database = s.name(ToRoutine).Database // a trigger is in its table's database
		fallthrough
	case "INDEX":
		if s.SkipTo("ON") {
			s.Advance()
			s.expected = ToTable
		}
	case "PROCEDURE", "FUNCTION", "PACKAGE", "LIBRARY", "EVENT":
		s.expected = ToRoutine
	}
}

// privilegeLevel reads all of a GRANT or REVOKE.
func (s *referenceScanner) privilegeLevel() {
	if s.SkipTo("PROXY", "ON") && s.Accept("ON") {
		kind := ToTable
		if s.Token.Is("PROCEDURE", "FUNCTION", "PACKAGE", "LIBRARY") && s.Peek().IsName() {
			s.Advance()
			s.Accept("BODY")
			kind = ToRoutine
		}
		if s.Accept("TABLE"); s.Token.IsName() {
			s.name(kind)
		}
	}
	s.SkipTo()
}

// beforeNames may come between a keyword and the name that it announces.
var beforeNames = []string{"LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "IGNORE", "INTO", "IF", "NOT", "EXISTS", "TO", "AS", "=", "."}

// notTables may stand where a table could.
var notTables = []string{
	"SELECT", "WITH", "VALUES", "TABLE", "FROM", "DUAL", "LATERAL", "JSON_TABLE", "COLUMN", "INDEX", "KEY", "QUICK", "SET", "FOR", "WHERE",
}

func (s *referenceScanner) step() {
	t, expected := s.Token, s.expected
	s.expected = 0
	switch {
	case t.Kind == String || t.Kind == Word && isNumber(t):
		s.Advance()
	case expected != 0 && t.Is(beforeNames...):
		s.expected = expected
		s.Advance()
	case t.Kind == Symbol:
		s.symbol(expected)
	case expected != 0 && t.IsName() && !t.Is(notTables...):
		s.name(expected)
	case t.IsName() && s.Peek().Is(".") && !s.previous.Is("@"):
		s.qualifiedName()
	default:
		s.Advance()
		if t.Kind == Word {
			s.keyword(t)
		}
	}
	s.previous = t
}

func isNumber(t Token) bool { return prefixLen(t.Text, isDigit) == len(t.Text) }

func (s *referenceScanner) symbol(expected ReferenceKind) {
	switch s.Token.Text[0] {
	case '(':
		s.levels = append(s.levels, level{ownFrom: s.previous.Is("EXTRACT", "TRIM", "SUBSTRING", "SUBSTR", "MID", "OVERLAY")})
		if expected == ToTable && !s.previous.Is("INSERT", "REPLACE", "USING") { // which are also functions, or have columns
			s.expectList(ToTable)
		} else if s.previous.Is("NEXTVAL", "LASTVAL", "SETVAL") {
			s.expected = ToTable
		}
	case ')':
		s.levels = s.levels[:max(len(s.levels)-1, 1)]
	case ',':
		s.expected = s.level().listed
	case ';':
		*s.level() = level{}
	}
	s.Advance()
}

// keyword takes a word that has been read, and says what the next name is.
func (s *referenceScanner) keyword(t Token) {
	isClause := !s.previous.Is("ON", "KEY", "FOR", "BEFORE", "AFTER", "OR", ",")
	switch l := s.level(); {
	case t.Is("FROM") && (l.ownFrom || s.previous.Is("SYSTEM_TIME", "DISTINCT")):
		l.ownFrom = false
	case t.Is("FROM"), t.Is("UPDATE") && isClause && !s.Token.Is("HISTOGRAM"), t.Is("USING") && s.verb == "DELETE" && len(s.levels) == 1 && !s.Token.Is("("):
		s.expectList(ToTable)
	case t.Is("DELETE") && isClause:
		s.expectList(ToOther)
	case t.Is("JOIN", "TABLE"), t.Is("STRAIGHT_JOIN") && l.listed != 0, t.Is("INSERT", "REPLACE") && isClause,
		t.Is("FOR") && s.previous.Is("VALUE"), s.announcesTable(t):
		s.expected = ToTable
	case t.Is("REFERENCES"):
		s.expected = ToParent
	case t.Is("CALL"):
		s.expected = ToRoutine
	case t.Is("PORTION"):
		l.ownFrom = true
	case t.Is("SELECT", "WHERE", "SET", "GROUP", "ORDER", "LIMIT", "HAVING", "WINDOW", "UNION", "RETURNING", "INTO", "VALUES", "HISTOGRAM", "DUPLICATE"):
		l.listed = 0
	}
}

// announcesTable knows the keywords that do so only in DDL on a table.
func (s *referenceScanner) announcesTable(t Token) bool {
	switch {
	case s.object != "TABLE":
		return false
	case s.verb == "CREATE":
		return t.Is("LIKE") && len(s.found) == 1 && (s.previous.Is("(") || s.previous.Offset == s.found[0].Start)
	case s.verb == "RENAME":
		return t.Is("TO")
	}
	return t.Is("RENAME")
}

// path reads names with dots between them. The last may be a star.
func (s *referenceScanner) path() (parts [3]Token, n int) {
	for more := true; more; more = s.Accept(".") {
		parts[min(n, 2)], n = s.Token, min(n+1, 3)
		s.Advance()
	}
	return parts, n
}

func (s *referenceScanner) name(kind ReferenceKind) Reference {
	parts, n := s.path()
	r := Reference{Kind: kind, Table: Table{s.Database, s.Unquote(parts[0])}, Start: parts[0].Offset, End: parts[n-1].End()}
	switch {
	case kind == ToDatabase, kind == ToTable && n == 2 && parts[1].Is("*"):
		r.Kind, r.Table, r.Qualifier = ToDatabase, Table{Database: r.Name}, parts[0]
	case n > 1 && !parts[1].Is("*"):
		r.Table, r.Qualifier = Table{r.Name, s.Unquote(parts[1])}, parts[0]
	case kind == ToOther:
		return r
	}
	s.found = append(s.found, r)
	return r
}

// qualifiedName reads one that no keyword has announced.
func (s *referenceScanner) qualifiedName() {
	parts, n := s.path()
	r := Reference{Kind: ToOther, Table: Table{s.Unquote(parts[0]), s.Unquote(parts[1])}, Start: parts[0].Offset, End: parts[n-1].End(), Qualifier: parts[0]}
	switch {
	case n == 3:
	case s.Token.Is("("):
		r.Kind = ToRoutine
	case parts[1].Is("*") || s.object == "TRIGGER" && parts[0].Is("OLD", "NEW"):
		return
	default:
		s.doubtful = append(s.doubtful, len(s.found))
	}
	s.found = append(s.found, r)
}

// dropColumns removes the doubtful names that begin with what the statement has as a table or an alias.
func (s *referenceScanner) dropColumns(p Parser) {
	isLocal := map[string]bool{}
	for _, i := range s.doubtful {
		isLocal[strings.ToLower(s.found[i].Database)] = false
	}
	for ; p.Token.Kind != EOF; p.Advance() {
		if p.Token.IsName() && !p.Peek().Is(".") {
			name := strings.ToLower(p.Unquote(p.Token))
			if _, wanted := isLocal[name]; wanted {
				isLocal[name] = true
			}
		}
	}
	for _, i := range s.doubtful {
		if isLocal[strings.ToLower(s.found[i].Database)] {
			s.found[i].Kind = 0
		}
	}
	s.found = slices.DeleteFunc(s.found, func(r Reference) bool { return r.Kind == 0 })
}
