package rowchange

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A mapping is what is known of a Table_map.
type mapping struct {
	conversion
	// unknown says why its rows cannot be read.
	unknown string
	// cycleKey is the table's row key if a cascade from it can come back to it, and else nil.
	cycleKey *Key
	// It holds in one file, up to an offset.
	until binlog.Position
}

func (p *pass) readTableMap(ctx context.Context, e *decode.Event) error {
	p.tableMaps++
	logged, err := p.decoder.Map(ctx, e)
	if _, failed := errors.AsType[*schema.UnreadableError](err); failed {
		return err
	} else if err != nil {
		p.unmapped = true
		return p.unreadableTable(e, err)
	}
	if m := p.mapped[logged]; m == nil || e.Position.File != m.until.File || e.Position.Offset >= m.until.Offset {
		const maxMapped = 1 << 14
		if len(p.mapped) > maxMapped && p.rowEvents == 0 {
			clear(p.mapped)
		}
		p.mapped[logged] = p.lookUp(logged, e.Position)
	}
	return nil
}

func (p *pass) unreadableTable(e *decode.Event, cause error) error {
	o := p.unreadable(e, cause)
	if database, name, err := e.Format.ParseTableName(e.Data); err == nil {
		o.Effect = sqlparse.Effect{Kind: sqlparse.DML, Tables: []table.Name{{Database: string(database), Name: string(name)}}}
	}
	return p.OnOpaque(o)
}

func (p *pass) lookUp(logged *rows.Table, at binlog.Position) *mapping {
	known := p.decoder.Mapped()
	m := &mapping{until: binlog.Position{File: at.File, Offset: math.MaxInt64}}
	inside := binlog.Position{File: at.File, Offset: at.Offset + 1}
	t, s := p.tables.at(known.Name, inside)
	if t == nil { // the event has only now shown that it exists
		delete(p.tables.byName, known.Name)
		t, s = p.tables.at(known.Name, inside)
	}
	if t == nil {
		m.unknown = cmp.Or(known.Unknown, "no statement in the log has created it")
		return m
	}
	// Changes have the position of their transaction, within which this table has first been seen.
	if s.index == 0 && s.From.Compare(p.tx.Position) > 0 {
		s.From = p.tx.Position
	}
	if next := t.endOf(s); next.File == at.File {
		m.until = next
	}
	if m.table, m.stage = t, s; !p.tables.learn(t, s, logged, known.Definition) {
		m.unknown = cmp.Or(known.Unknown, "its columns have changed, and the log has no statement that did that")
		return m
	}
	if s.Version.MySQLAtLeast(9, 6, 0) && slices.Contains(t.Descendants(), t) {
		m.cycleKey = t.RowKey(at)
	}
	if m.conversion = newConversion(t, s, logged); s == t.Last && m.direct {
		s.Map.ID, s.Map.Flags, s.Map.Body = logged.ID, logged.Flags, logged.Body
	}
	return m
}

// endOf returns where a stage ends, or zero.
func (t *Table) endOf(s *Stage) binlog.Position {
	if s.index+1 < len(t.Stages) {
		return t.Stages[s.index+1].From
	}
	return t.Dropped
}

func (p *pass) readRows(e *decode.Event) error {
	p.rowEvents++
	changes, err := p.decoder.Open(e.Format, e.Data)
	switch {
	case errors.Is(err, rows.ErrUnmapped) && p.unmapped:
		return nil
	case err != nil:
		return p.OnOpaque(p.unreadable(e, err))
	}
	m := p.mapped[changes.Table]
	if m != nil && !changes.Empty() && !p.isRolledBack(p.rowEvents) {
		err = p.readChanges(e, m, changes)
	}
	if changes.Flags&rows.StatementEnd != 0 {
		p.statement, p.tableMaps = p.statement+1, 0
		p.annotate(nil)
	}
	return err
}

func (p *pass) readChanges(e *decode.Event, m *mapping, changes *rows.Event) error {
	if m.table != nil && (len(p.tables.stale) > 0 && p.tables.stale[m.table] || p.Wants != nil && !p.Wants(m.table, m.stage)) {
		return nil
	}
	p.lastVisited = p.rowEvents
	if m.unknown != "" {
		o := p.unreadableRows(changes, "")
		o.Unknown = m.unknown
		return p.OnOpaque(o)
	}
	c, group, inPlace := &p.change, Group{Statement: Statement{p.tx.Position, p.statement}, event: p.rowEvents}, m.direct && changes.Full()
	for row, err := range changes.Rows() {
		if err != nil {
			return p.OnOpaque(p.unreadableRows(changes, p.unreadable(e, err).Does))
		}
		*c = Change{
			Transaction: p.tx, Table: m.table, Stage: m.stage, Kind: changes.Kind, Event: changes, Logged: row,
			Group: group, Incomplete: c.Incomplete[:0], isCyclic: m.cycleKey != nil, mayBeStale: p.tableMaps > 1 && !e.Format.Version.MariaDB,
		}
		if group.row++; inPlace {
			c.Before, c.After = m.convert(nil, nil, row.Before.Values), m.convert(nil, nil, row.After.Values)
		} else {
			p.convert(m, c)
		}
		if changes.Flags&rows.SQLForeignKeys != 0 && p.isLoggedTwice(m, c) {
			continue
		}
		if err := p.OnChange(c); err != nil {
			return err
		}
	}
	return nil
}

// isLoggedTwice recognizes what MySQL 9.6 logs when a cascade comes back to the row that is being
// deleted: a second delete of it, or an update that sets its reference to itself to NULL.
func (p *pass) isLoggedTwice(m *mapping, c *Change) bool {
	if m.cycleKey == nil || !m.cycleKey.Unique {
		return false
	}
	if c.Kind == rows.Update {
		return c.IsLoggedCascade() && slices.ContainsFunc(c.Table.Parents(), func(k *ForeignKey) bool {
			if k.Parent != c.Table || k.ActionOn(rows.Delete) != SetNull {
				return false
			}
			parent, refers := k.ChildKey.Hash(c.Before)
			own, _ := k.ParentKey.Hash(c.Before)
			_, stillRefers := k.ChildKey.Hash(c.After)
			return refers && parent == own && !stillRefers && k.ActionOn(rows.Update) != SetNull
		})
	}
	if c.Group.Statement != p.deletedIn || p.deleted == nil || c.Kind == rows.Insert {
		p.deletedIn, p.deleted = c.Group.Statement, map[uint64]bool{}
	}
	if c.Kind == rows.Insert {
		return false
	}
	key, _ := m.cycleKey.Hash(c.Before)
	twice := p.deleted[key]
	p.deleted[key] = true
	return twice
}

// convert copies the images, so that they may be completed. An update keeps the columns that its after image leaves out.
func (p *pass) convert(m *mapping, c *Change) {
	p.parser.Reset()
	p.before = append(p.before[:0], m.convert(&p.parser, p.before, c.Logged.Before.Values)...)
	p.after = append(p.after[:0], m.convert(&p.parser, p.after, c.Logged.After.Values)...)
	if c.Kind != rows.Insert {
		c.Before = p.before
	}
	if c.Kind != rows.Delete {
		c.After = p.after
	}
	c.keepUnset()
}

// keepUnset gives an update's after image the old values of the columns that the log leaves out of it.
func (c *Change) keepUnset() {
	if c.Kind != rows.Update {
		return
	}
	for n, i := range c.Stage.Columns {
		if c.Logged.After.Values[n].State == rows.Absent && !c.Table.Columns[i].IsComputed() {
			c.After[i] = c.Before[i]
		}
	}
}

func (p *pass) unreadableRows(changes *rows.Event, does string) *Opaque {
	name := table.Name{Database: changes.Table.Database, Name: changes.Table.Name}
	return &Opaque{Transaction: p.tx, Does: does, Effect: sqlparse.Effect{Kind: changes.Kind.Statement(), Tables: []table.Name{name}}}
}
