package schema

import (
	"errors"
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/decode/event"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/schema/ddl"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A statement is logged DDL.
type statement struct {
	ddl.Statement
	session    *ddl.Session
	connection connection
	timestamp  uint32
	// selects is whether a CREATE TABLE stands for CREATE TABLE … SELECT, whose rows follow.
	selects bool
}

type connection struct{ serverID, thread uint32 }

// A temporaryTable hides the table of its name from one connection. Only binlog_format=ROW keeps them out of the log.
type temporaryTable struct {
	connection
	name table.Name
}

var errIncident = errors.New("the server could not log a change")

// parseEvent returns what an event does to definitions, which has no Statement if that is nothing.
// continued is whether more of its transaction follows it.
func parseEvent(f binlog.Format, e binlog.Event, continued bool) statement {
	s := statement{session: &ddl.Session{Version: f.Version}, timestamp: e.Timestamp()}
	if e.Type() == binlog.TypeIncident {
		s.Statement = &ddl.Unreadable{Cause: errIncident}
		return s
	}
	q, err := event.ParseQuery(f, e)
	if err == nil && !ddl.MayDefine(q.Statement, f.Version.MariaDB) {
		return s
	}
	if err == nil {
		s.session.Status, err = q.Status()
	}
	s.session.Database, s.connection = string(q.Database), connection{e.ServerID(), q.Thread}
	text, isText := q.AppendText(nil, &s.session.Status)
	zone := string(s.session.TimeZone) // which is logged only if the statement has used it
	s.session.Zone = point.ServerZone(zone)
	switch {
	case err != nil:
		s.Statement = &ddl.Unreadable{Cause: err}
	case s.session.AlterUncommitted:
	case q.ErrorCode != 0:
		s.Statement = ddl.Refuse(text, s.session, fmt.Errorf("it ended with error %d", q.ErrorCode))
	case s.session.Zone == nil && zone != "" && zone != "SYSTEM":
		s.Statement = ddl.Refuse(text, s.session, fmt.Errorf("its time zone, %.64q, cannot be loaded", zone))
	case !isText && !s.session.ClientIsUTF8():
		s.Statement = ddl.Refuse(text, s.session, errors.New("it is not valid in its character set"))
	default:
		s.Statement, s.selects = ddl.Parse(text, s.session), continued || looksSelected(text, f.Version)
	}
	return s
}

// mayDefine is a quick test for the events that are worth passing to parseEvent.
func mayDefine(f binlog.Format, e binlog.Event) bool {
	switch e.Type() {
	case binlog.TypeQuery:
		var q binlog.QueryEvent
		return q.Decode(f, e) != nil || ddl.MayDefine(q.Statement, f.Version.MariaDB)
	case binlog.TypeQueryCompressed, binlog.TypeIncident:
		return true
	}
	return false
}

// after returns the position just inside the event at a position, which is where its statement takes effect.
func after(at binlog.Position) binlog.Position {
	return binlog.Position{File: at.File, Offset: at.Offset + 1}
}

// apply takes the statement of the event at a position.
func (c *catalog) apply(s statement, at binlog.Position) {
	c.now, c.serverVersion = after(at), s.session.Version
	if collation := s.session.DefaultForDatabases(); collation != nil {
		c.serverCollation = collation
	}
	if c.applyToTemporary(s) {
		return
	}
	c.noteStatement(s, at)
	switch parsed := s.Statement.(type) {
	case *ddl.CreateTable:
		c.createTable(parsed, s)
		c.noteCopy(parsed.Name, parsed.Like, s.selects && parsed.Like == table.Name{})
	case *ddl.AlterTable:
		c.alterTable(parsed)
	case *ddl.Rename:
		for _, pair := range parsed.Pairs {
			if !c.renameTemporary(s.connection, pair[0], pair[1]) {
				c.alterTable(&ddl.AlterTable{Name: pair[0], RenameTo: pair[1], IfExists: parsed.IfExists})
			}
		}
	case *ddl.Drop:
		c.drop(parsed)
	case *ddl.CreateView:
		if e := c.exactEntry(parsed.Name); !parsed.IfNotExists || e.current().presence == Absent {
			c.add(e, &version{presence: Present, view: true})
		}
	case *ddl.CreateTrigger:
		c.createTrigger(parsed)
	case *ddl.DropTrigger:
		c.dropTrigger(parsed.Name)
	case *ddl.CreateDatabase:
		c.createDatabase(parsed, s)
	case *ddl.AlterDatabase:
		c.alterDatabase(parsed)
	case *ddl.DropDatabase:
		c.dropDatabase(parsed.Name)
	case *ddl.Unreadable:
		if c.invalidateTables(parsed); errors.Is(parsed.Cause, ddl.ErrSelect) && len(parsed.Tables) > 0 {
			c.noteCopy(parsed.Tables[0], table.Name{}, true)
		}
	}
}

// applyToTemporary reports whether the statement is about temporary tables.
func (c *catalog) applyToTemporary(s statement) bool {
	switch parsed := s.Statement.(type) {
	case *ddl.CreateTable:
		if parsed.Temporary {
			c.temporary[temporaryTable{s.connection, parsed.Name}] = true
		} else if c.temporary[temporaryTable{s.connection, parsed.Like}] {
			c.invalidate(c.exactEntry(parsed.Name), "it was copied from a temporary table at "+c.statementAt())
			return true
		}
		return parsed.Temporary
	case *ddl.AlterTable:
		return c.renameTemporary(s.connection, parsed.Name, parsed.RenameTo)
	case *ddl.Drop: // servers log the temporary tables of a DROP separately
		for _, name := range parsed.Names {
			if parsed.Temporary {
				delete(c.temporary, temporaryTable{s.connection, name})
			}
		}
		return parsed.Temporary
	}
	return false
}

// renameTemporary reports whether a connection has a temporary table. A zero name leaves it as it is.
func (c *catalog) renameTemporary(by connection, old, name table.Name) bool {
	found := c.temporary[temporaryTable{by, old}]
	if found && name != (table.Name{}) {
		delete(c.temporary, temporaryTable{by, old})
		c.temporary[temporaryTable{by, name}] = true
	}
	return found
}

func (c *catalog) invalidateTables(s *ddl.Unreadable) {
	reason := fmt.Sprintf("the statement at %s cannot be followed: %v", c.statementAt(), s.Cause)
	if len(s.Tables) == 0 || slices.ContainsFunc(s.Tables, func(name table.Name) bool { return name.Name == "" }) {
		c.invalidateAll(reason)
		return
	}
	for _, name := range s.Tables {
		c.invalidate(c.target(name), reason)
	}
}

func (c *catalog) createTable(parsed *ddl.CreateTable, s statement) {
	// MySQL 8 logs a transaction id only if it has created something. MariaDB does not log a statement that has not.
	certain := !parsed.IfNotExists || s.session.XID != 0 && !s.session.Version.MariaDB || s.session.Version.MariaDB
	found, suspect := c.find(parsed.Name, c.now)
	if !certain && found != nil && found.current().presence == Present {
		if v := found.current(); v.uncertainty == nil || v.from != c.gapAt {
			return
		}
		found.current().presence = Possible // it may have been dropped in the gap
	}
	if variant := found; certain && !parsed.Replace && (suspect != nil || variant != nil && variant.name.Name != parsed.Name.Name) && c.lowerCase < 0 {
		c.lowerCase = 0 // two tables differ only in their letter case
	}
	e := c.exactEntry(parsed.Name)
	if parsed.Replace {
		e = c.target(parsed.Name)
	}
	old := e.current()
	if !certain && old.presence == Possible {
		c.add(e, &version{presence: Present, uncertainty: &uncertainty{prior: old, priorName: e.name,
			reason: "it may have existed before the CREATE TABLE IF NOT EXISTS at " + c.statementAt()}})
		return
	}
	if old.presence == Possible && !parsed.Replace {
		old.presence, old.uncertainty = Absent, nil
	}
	d, err := c.define(parsed, e.name)
	if err != nil {
		c.invalidateTables(&ddl.Unreadable{Tables: []table.Name{e.name}, Cause: err})
		return
	}
	c.add(e, &version{presence: Present, definition: d, triggers: noTriggers, identity: &identity{created: true}})
}

func (c *catalog) define(parsed *ddl.CreateTable, name table.Name) (*table.Definition, error) {
	if parsed.Like == (table.Name{}) {
		parsed.Name = name
		return parsed.Define(c)
	}
	if model := c.Table(parsed.Like); model != nil {
		return ddl.Like(model, name, c.serverVersion), nil
	}
	return nil, fmt.Errorf("it copies %s, whose definition is unknown", parsed.Like)
}

func (c *catalog) alterTable(s *ddl.AlterTable) {
	e := c.target(s.Name)
	old := e.current()
	renames := s.RenameTo != table.Name{}
	switch {
	case s.IfExists && old.presence == Absent, s.ChangesNothing() && !renames:
		return
	case s.IfExists && old.presence == Possible && renames:
		c.invalidateTables(&ddl.Unreadable{Tables: []table.Name{s.Name, s.RenameTo}, Cause: errors.New("its table may not have existed")})
		return
	case old.presence == Possible && !s.IfExists:
		old.presence = Present
		c.database(e.name.Database).markPresent(c.now)
	}
	next, columns := c.altered(e, s)
	if old.presence != Absent {
		next.identity = e.identify(old)
		next.identity.noteColumns(c.now, columns)
	}
	target := e
	if renames {
		c.add(e, &version{presence: Absent})
		target, next.derived = c.exactEntry(s.RenameTo), false
		if was := target.current(); was.presence == Possible {
			was.presence, was.uncertainty = Absent, nil
		}
		if next.definition != nil {
			next.definition = ddl.Renamed(next.definition, target.name, c.serverVersion)
		}
	}
	c.add(target, next)
	if renames || columns != nil || next.definition == nil && !s.KeepsColumns() {
		c.followParent(e, target, columns)
	}
	c.convertPartition(s, next.definition)
}

// altered returns the next version of a table, and the new names of its columns.
func (c *catalog) altered(e *entry, s *ddl.AlterTable) (_ *version, columns map[string]string) {
	old := e.current()
	next := &version{presence: Present, triggers: old.triggers, view: old.view, derived: true}
	var err error
	switch {
	case old.view:
	case old.certain() != nil && s.ChangesNothing():
		next.definition = old.definition
	case old.certain() != nil:
		if next.definition, columns, err = s.Apply(old.definition, c); err != nil {
			next.uncertainty = &uncertainty{reason: fmt.Sprintf("the statement at %s does not fit it: %v", c.statementAt(), err)}
		}
	case old.presence == Absent:
		next.uncertainty = &uncertainty{reason: "it was created without being logged, before " + c.statementAt()}
	default:
		next.presence, next.uncertainty = old.presence, &uncertainty{reason: old.uncertainty.reason, alter: s}
		if s.KeepsColumns() {
			next.uncertainty.prior, next.uncertainty.priorName = old, e.name
		}
	}
	return next, columns
}

// followParent changes the foreign keys that refer to a table which has been renamed, or whose columns may have been.
func (c *catalog) followParent(old, renamed *entry, columns map[string]string) {
	old.renamedAt, renamed.renamedAt = c.now, c.now
	for _, child := range slices.Clone(old.children) {
		v := child.current()
		if v.certain() == nil {
			continue
		}
		if d := ddl.FollowParent(v.definition, old.name, renamed.name, columns); d != v.definition {
			c.add(child, &version{presence: Present, definition: d, triggers: v.triggers, derived: v.derived || v.from != c.now})
		}
	}
}

func (c *catalog) convertPartition(s *ddl.AlterTable, d *table.Definition) {
	if s.Absorbs != (table.Name{}) {
		c.add(c.target(s.Absorbs), &version{presence: Absent})
	}
	if s.Creates == (table.Name{}) {
		return
	}
	if e := c.exactEntry(s.Creates); d != nil {
		c.add(e, &version{presence: Present, definition: ddl.Unpartitioned(d, e.name), triggers: noTriggers})
	} else {
		c.invalidate(e, "it was made at "+c.statementAt()+" from a partition of a table whose definition is unknown")
	}
}

func (c *catalog) drop(s *ddl.Drop) {
	for _, name := range s.Names {
		// With IF EXISTS, a statement may name a view as a table or a table as a view, and leave it alone.
		e := c.target(name)
		if v := e.current(); v.presence != Absent && (v.view == s.View || v.uncertainty != nil) && (!s.Sequence || v.certain() == nil || v.definition.IsSequence()) {
			c.add(e, &version{presence: Absent})
		}
	}
}
