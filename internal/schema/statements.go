package schema

import (
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/schema/ddl"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Statement is DDL in the log.
type Statement struct {
	At   binlog.Position
	Time time.Time
	// Subject is its verb and its first table or database, such as "ALTER TABLE shop.orders".
	Subject string
}

// keptStatements is the least number of them that a History remembers.
const keptStatements = 5000

// Statements returns the latest, oldest first. h may be nil.
func (h *History) Statements() []Statement {
	if h == nil {
		return nil
	}
	h.mu.RLock()
	defer h.mu.RUnlock()
	return slices.Clip(h.statements)
}

func (c *catalog) noteStatement(s statement, at binlog.Position) {
	if len(c.statements) == 2*keptStatements {
		c.statements = slices.Clone(c.statements[keptStatements:])
	}
	c.statements = append(c.statements, Statement{at, time.Unix(int64(s.timestamp), 0), subjectOf(s.Statement)})
}

func subjectOf(s ddl.Statement) string {
	switch s := s.(type) {
	case *ddl.CreateTable:
		return "CREATE TABLE " + s.Name.String()
	case *ddl.AlterTable:
		return "ALTER TABLE " + s.Name.String()
	case *ddl.Rename:
		for _, pair := range s.Pairs {
			return "RENAME TABLE " + pair[0].String()
		}
	case *ddl.Drop:
		for _, name := range s.Names {
			return "DROP " + name.String()
		}
	case *ddl.CreateDatabase:
		return "CREATE DATABASE " + s.Name
	case *ddl.DropDatabase:
		return "DROP DATABASE " + s.Name
	}
	return "a change of definitions"
}
