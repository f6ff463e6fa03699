package ddl

import (
	"errors"
	"fmt"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema/table"
)

// MayDefine reports whether a statement is worth passing to [Parse]. It reads only the first words.
func MayDefine(text []byte, mariaDB bool) bool {
	p := sqlparse.NewParser(text, sqlparse.Session{MariaDB: mariaDB})
	p.SkipSetStatement()
	return p.Token.Is("CREATE", "ALTER", "DROP", "RENAME") && !p.Peek().Is("USER", "ROLE", "SERVER")
}

// Parse reads one statement in UTF-8. It returns nil for one that changes no definition.
func Parse(text []byte, session *Session) Statement {
	p := newParser(text, session)
	s := p.statement()
	if s == nil && p.ok() {
		return nil
	}
	if !p.atEnd() {
		p.unexpected()
	}
	if p.ok() {
		return s
	}
	return Refuse(text, session, p.err)
}

// Refuse returns a statement as Unreadable, for the given cause.
func Refuse(text []byte, s *Session, cause error) Statement {
	effect := sqlparse.Analyze(text, sqlparse.Session{Database: s.Database, SQLMode: s.SQLMode.Bits, MariaDB: s.Version.MariaDB})
	switch {
	case effect.Temporary && effect.Verb != "CREATE TABLE":
		return &Drop{Names: effect.Tables, Temporary: true}
	case effect.Temporary:
		return &CreateTable{Name: effect.Tables[0], Temporary: true}
	case effect.Kind == sqlparse.Admin && len(effect.Tables) == 0 && !strings.HasSuffix(effect.Verb, "DATABASE"):
		return nil
	}
	return &Unreadable{Tables: effect.Tables, Cause: cause}
}

func (p *parser) statement() Statement {
	p.SkipSetStatement()
	switch verb := p.Keyword(); verb {
	case "CREATE", "ALTER", "DROP":
		return p.definition(verb)
	case "RENAME":
		if p.Accept("TABLE", "TABLES") {
			return p.rename()
		}
	}
	return nil
}

// modifiers are the words between a statement's verb and its kind of object.
type modifiers struct {
	replace, temporary bool
	index              table.IndexKind
}

func (p *parser) modifiers() modifiers {
	m := modifiers{index: table.Plain}
	for {
		switch {
		case p.AcceptPhrase("OR", "REPLACE"):
			m.replace = true
		case p.Accept("TEMPORARY"):
			m.temporary = true
		case p.Token.Is("UNIQUE", "FULLTEXT", "SPATIAL", "VECTOR"):
			m.index = table.IndexKind(p.Keyword() + " KEY")
		case p.Accept("ALGORITHM", "SQL"): // = MERGE, SECURITY INVOKER
			p.Advance()
			p.Advance()
		case p.AcceptPhrase("DEFINER", "="):
			p.SkipAccount()
		case !p.Accept("ONLINE", "OFFLINE", "IGNORE", "JSON", "RELATIONAL", "DUALITY"):
			return m
		}
	}
}

func (p *parser) definition(verb string) Statement {
	m := p.modifiers()
	switch verb + " " + p.Keyword() {
	case "CREATE TABLE":
		return p.createTable(m)
	case "CREATE SEQUENCE":
		return p.createSequence(m)
	case "ALTER TABLE":
		return p.alterTable()
	case "ALTER SEQUENCE":
		if p.SkipTo("AS") {
			p.unexpected()
		}
	case "CREATE INDEX":
		return p.createIndex(m)
	case "DROP INDEX":
		return p.dropIndex()
	case "DROP TABLE", "DROP TABLES":
		return p.drop(&Drop{Temporary: m.temporary})
	case "DROP SEQUENCE":
		return p.drop(&Drop{Temporary: m.temporary, Sequence: true})
	case "DROP VIEW":
		return p.drop(&Drop{View: true})
	case "CREATE VIEW", "ALTER VIEW":
		view := &CreateView{IfNotExists: p.ifNotExists(), Name: p.Table()}
		return p.skipRest(view)
	case "CREATE DATABASE", "CREATE SCHEMA":
		s := &CreateDatabase{Replace: m.replace, IfNotExists: p.ifNotExists(), Name: p.name()}
		s.Collation = p.databaseOptions().resolve(p.session.DefaultForDatabases(), p.session)
		return s
	case "ALTER DATABASE", "ALTER SCHEMA":
		return p.alterDatabase()
	case "DROP DATABASE", "DROP SCHEMA":
		p.ifExists()
		return &DropDatabase{Name: p.name()}
	case "CREATE TRIGGER":
		return p.createTrigger()
	case "DROP TRIGGER":
		p.ifExists()
		return &DropTrigger{Name: p.Table()}
	}
	return nil
}

// skipRest ends a statement whose body does not matter, and may hold semicolons.
func (p *parser) skipRest(s Statement) Statement {
	if p.ok() {
		p.Parser = sqlparse.NewParser(nil, sqlparse.Session{})
	}
	return s
}

func (p *parser) rename() Statement {
	s := &Rename{IfExists: p.ifExists()}
	p.list(func() {
		old := p.Table()
		p.skipWait()
		p.expect("TO")
		s.Pairs = append(s.Pairs, [2]table.Name{old, p.Table()})
	})
	return s
}

func (p *parser) drop(s *Drop) Statement {
	p.ifExists()
	s.Names = p.Tables()
	p.skipWait()
	p.Accept("RESTRICT", "CASCADE")
	return s
}

func (p *parser) createTrigger() Statement {
	s := &CreateTrigger{IfNotExists: p.ifNotExists()}
	path := p.Path()
	if len(path) == 2 {
		p.Database = path[0]
	}
	s.Trigger = table.Trigger{Name: path[len(path)-1], Timing: p.Keyword(), Event: p.Keyword()}
	p.SkipPast("ON")
	s.Table = p.Table()
	return p.skipRest(s)
}

func (p *parser) alterDatabase() Statement {
	s := &AlterDatabase{Name: p.Database}
	if !p.Token.Is("DEFAULT", "CHARACTER", "CHAR", "COLLATE") && !p.AcceptPhrase("READ", "ONLY") &&
		(!p.Token.Is("CHARSET", "ENCRYPTION", "COMMENT") || p.Peek().Is("DEFAULT", "CHARACTER", "CHARSET", "COLLATE")) {
		s.Name = p.name()
	} else if p.Token.Is("=", "0", "1") {
		p.skipValue()
	}
	clause := p.databaseOptions()
	if clause.isZero() && p.atEnd() {
		return nil
	}
	var inherited *table.Collation
	if clause.reset {
		inherited = p.session.DefaultForDatabases()
	}
	s.Collation = clause.resolve(inherited, p.session)
	return s
}

func (p *parser) databaseOptions() (clause collationClause) {
	for !p.atEnd() {
		p.Accept("DEFAULT")
		if p.Accept("ENCRYPTION", "COMMENT") || p.AcceptPhrase("READ", "ONLY") {
			p.skipValue()
		} else if !p.acceptCollation(&clause) {
			p.unexpected()
		}
	}
	return clause
}

// acceptCollation reads a CHARACTER SET or a COLLATE clause.
func (p *parser) acceptCollation(clause *collationClause) bool {
	isCharset := p.Accept("CHARSET") || p.AcceptPhrase("CHARACTER", "SET") || p.AcceptPhrase("CHAR", "SET")
	if !isCharset && !p.Accept("COLLATE") {
		return false
	}
	p.Accept("=")
	isDefault := p.Token.Is("DEFAULT")
	switch name := p.word(); {
	case isCharset && isDefault:
		clause.reset = true
	case isDefault:
		clause.name = "DEFAULT"
	case isCharset && charset.Named(name) != nil:
		clause.charset = charset.Named(name)
	case !isCharset && (table.CollationNamed(name) != nil || strings.HasPrefix(strings.ToLower(name), "uca1400_")):
		clause.name = name
	default:
		p.fail(fmt.Errorf("the character set or collation %.40q is unknown", name))
	}
	return true
}

// ErrSelect is the Cause for a CREATE TABLE … SELECT that is logged as a statement.
var ErrSelect = errors.New("its columns come from a SELECT")

func (p *parser) createTable(m modifiers) Statement {
	s := &CreateTable{Replace: m.replace, Temporary: m.temporary, IfNotExists: p.ifNotExists(), Name: p.Table()}
	s.changes.session = p.session
	switch {
	case s.Temporary:
		return p.skipRest(s)
	case p.Accept("LIKE"):
		s.Like = p.Table()
		return s
	case p.AcceptPhrase("(", "LIKE"):
		s.Like = p.Table()
		p.expect(")")
		return s
	case p.Token.Is("(") && !p.Peek().Is("SELECT", "(", "WITH"):
		p.listInParentheses(func() { p.element(&s.changes, false) })
	}
	// MySQL logs CREATE TABLE … SELECT as a definition with START TRANSACTION among its options.
	for p.acceptTableOption(&s.changes) || p.AcceptPhrase("START", "TRANSACTION") {
		p.Accept(",")
	}
	if p.AcceptPhrase("PARTITION", "BY") {
		p.partitioning(&s.changes)
	}
	p.AcceptPhrase("START", "TRANSACTION")
	if p.Token.Is("AS", "SELECT", "(", "IGNORE", "REPLACE", "WITH", "TABLE", "VALUES") || len(s.changes.columns) == 0 {
		p.fail(ErrSelect)
	}
	s.changes.finish(p)
	return s
}

// sequenceColumns are those of a MariaDB sequence, given the type of its values.
const sequenceColumns = `(next_not_cached_value %[1]s NOT NULL, minimum_value %[1]s NOT NULL, maximum_value %[1]s NOT NULL,
	start_value %[1]s NOT NULL, increment bigint(21) NOT NULL, cache_size bigint(21) unsigned NOT NULL,
	cycle_option tinyint(1) unsigned NOT NULL, cycle_count bigint(21) NOT NULL)`

func (p *parser) createSequence(m modifiers) Statement {
	s := &CreateTable{Replace: m.replace, Temporary: m.temporary, IfNotExists: p.ifNotExists(), Name: p.Table()}
	s.changes.session, s.changes.settings = p.session, []table.Setting{{Name: "SEQUENCE", Value: "1"}}
	values := table.Column{Type: table.BigInt}
	for !p.atEnd() {
		if p.Accept("AS") {
			var c columnClause
			p.dataType(&c)
			values.Type, values.Unsigned = c.Type, p.Accept("UNSIGNED")
		} else if !p.acceptTableOption(&s.changes) {
			p.Advance()
		}
	}
	if !p.ok() || values.Type.Class != table.Integer {
		p.unexpected()
		return s
	}
	values.Length = int32(values.Type.DefaultWidth(false) + 1)
	columns := newParser(fmt.Appendf(nil, sequenceColumns, values.ColumnType(p.session.Version)), p.session)
	columns.listInParentheses(func() { columns.element(&s.changes, false) })
	return s
}
