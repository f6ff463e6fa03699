package transform

import (
	"regexp"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// helperTable matches the tables that gh-ost, pt-online-schema-change and Spirit make beside the one that
// they alter. They hold its rows, and one of them takes its place, so its rules apply to them.
var helperTable = regexp.MustCompile(`(?s)^_(.+?)(?:_\d{14})?_(?:gho|ghc|ghk|del|new|old|chkpnt)$`)

// withOriginals returns a name, followed by those of the tables whose helper it may be.
func withOriginals(name table.Name) []table.Name {
	names := []table.Name{name}
	if !strings.HasPrefix(name.Name, "_") {
		return names
	}
	// The tools add underscores until a name is free.
	for match := helperTable.FindStringSubmatch(name.Name); match != nil; match = helperTable.FindStringSubmatch(match[0][1:]) {
		names = append(names, table.Name{Database: name.Database, Name: match[1]})
	}
	return names
}

// columnStatistics is where MariaDB keeps the lowest, highest and commonest values of any table's columns.
var columnStatistics = table.Name{Database: "mysql", Name: "column_stats"}

// accounts stands for the statements that belong to no database, such as CREATE USER.
var accounts = table.Name{Database: "mysql", Name: "user"}

// Sees reports whether the reader gets a table or, for an empty Name, some of a database. t may be nil.
func (t *Transform) Sees(name table.Name) bool {
	switch {
	case t == nil:
		return true
	case name.Name == "":
		return t.include.Match(name.Database, "") && !t.exclude.MatchAll(name.Database)
	case name == columnStatistics && t.hides():
		return false
	case !t.filters():
		return true
	}
	matches := func(patterns sqlparse.TablePatterns) bool {
		return slices.ContainsFunc(withOriginals(name), func(n table.Name) bool { return patterns.Match(n.Database, n.Name) })
	}
	return matches(t.include) && (len(t.exclude) == 0 || !matches(t.exclude))
}

// splits reports whether the reader may get some tables of a database, and not others.
func (t *Transform) splits(database string) bool {
	return t.Sees(table.Name{Database: database}) &&
		(len(t.include) > 0 && !t.include.MatchAll(database) || len(t.exclude) > 0 && t.exclude.Match(database, ""))
}

// A scope is a Transform with the definitions at one position.
type scope struct {
	*Transform
	history *schema.History
	at      binlog.Position
	version binlog.ServerVersion
	// archive, unless nil, has the ancestry of the tables, which a dump does not show.
	archive *scope
}

func (s scope) table(name table.Name) schema.Table {
	t, _ := s.history.Table(name, s.at)
	return t
}

func (s scope) ancestry(name table.Name) (earlier, later schema.Ancestry) {
	if s.archive != nil {
		earlier, _ = s.archive.ancestry(name)
		return earlier, later
	}
	return s.history.Ancestry(name, s.at)
}
