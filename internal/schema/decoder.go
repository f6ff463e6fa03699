package schema

import (
	"context"
	"math"

	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/schema/ddl"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Decoder is a [rows.Decoder] that completes each Table_map from a History, which it extends as
// it needs to. It belongs to one goroutine, and must be given events in log order.
type Decoder struct {
	rows.Decoder
	// History may be nil, to leave each Table_map as it is logged.
	History *History
	// ChecksAll is whether to look up a Table_map that names its columns too.
	ChecksAll bool

	// tables are by the pointer that the rows.Decoder has for them.
	tables map[*rows.Table]*mappedTable
	// last is the result of the last call of Map.
	last *mappedTable
	// extendedTo is a position in the current file that History has reached.
	extendedTo binlog.Position
}

// A mappedTable is a Table_map with its definition, which holds up to a position in the same file and while the History does not change.
type mappedTable struct {
	Table
	logged, completed *rows.Table
	until             binlog.Position
	changes           uint64
}

// maxMappedTables limits a Decoder's memory in a log whose tables come and go.
const maxMappedTables = 1 << 14

// An UnreadableError is the failure to read definitions, as opposed to an invalid event.
type UnreadableError struct{ Cause error }

func (e *UnreadableError) Error() string { return "cannot read table definitions: " + e.Cause.Error() }
func (e *UnreadableError) Unwrap() error { return e.Cause }

// Map takes a Table_map event. The result has the names of its columns, or else says in Unknown why not.
func (d *Decoder) Map(ctx context.Context, e *decode.Event) (*rows.Table, error) {
	t, err := d.Decoder.Map(e.Format, e.Data)
	if err != nil || d.History == nil {
		return t, err
	}
	m := d.tables[t]
	if m == nil && t.HasNames() && !d.ChecksAll && t.Source == nil {
		return t, nil
	}
	if e.Position.File != d.extendedTo.File || e.End > d.extendedTo.Offset {
		if d.extendedTo, err = d.History.extend(ctx, binlog.Position{File: e.Position.File, Offset: e.End}); err != nil {
			return nil, &UnreadableError{err}
		}
		if d.extendedTo.Compare(e.Position) > 0 {
			d.extendedTo = withinFile(d.extendedTo, e.Position.File)
		}
	}
	if m == nil || m.changes != d.History.changes.Load() || e.Position.File != m.until.File || e.Position.Offset >= m.until.Offset {
		m = d.lookUp(t, m, e)
	}
	d.last = m
	return m.completed, nil
}

// withinFile returns the end of a file for a limit beyond it or for none, since comparing the
// names of different files is too slow to do for each event.
func withinFile(limit binlog.Position, file string) binlog.Position {
	if limit.File != file {
		return binlog.Position{File: file, Offset: math.MaxInt64}
	}
	return limit
}

func (d *Decoder) lookUp(t *rows.Table, old *mappedTable, e *decode.Event) *mappedTable {
	m := &mappedTable{logged: t}
	if t.Source != nil {
		m.logged = t.Source
	}
	m.Table, m.until = d.History.Match(m.logged, e)
	m.until = withinFile(m.until, e.Position.File)
	m.until.Offset-- // from a statement's effect to its event
	m.changes = d.History.changes.Load()
	switch {
	case m.logged.HasNames():
		m.completed = m.logged
	case old != nil && old.Definition == m.Definition && old.Unknown == m.Unknown:
		m.completed = old.completed
	case m.Definition != nil:
		m.completed = m.Definition.Complete(m.logged, e.Format.Version)
		m.completed.Source = m.logged
	default:
		m.completed = new(*m.logged)
		m.completed.Unknown, m.completed.Source = m.Unknown, m.logged
	}
	if d.tables == nil || len(d.tables) >= maxMappedTables {
		d.tables = map[*rows.Table]*mappedTable{}
	}
	delete(d.tables, t)
	d.tables[m.completed] = m
	if m.completed != t {
		d.Remember(m.completed)
	}
	return m
}

// Mapped returns what is known of the table of the last Table_map. It needs ChecksAll.
func (d *Decoder) Mapped() Table { return d.last.Table }

// Revision returns a comparable value that stands for the result of [Decoder.Mapped]. It changes
// whenever that may have, or anything else that the History knows.
func (d *Decoder) Revision() any { return d.last }

// Note must be given every event of a log that is in no archive, so that the History learns its DDL.
func (d *Decoder) Note(e *decode.Event) {
	if d.History == nil || d.History.archive != nil || !mayDefine(e.Format, e.Data) {
		return
	}
	if s := parseEvent(e.Format, e.Data, !e.Ends()); s.Statement != nil {
		d.History.update(func(c *catalog) { c.apply(s, e.Position) })
	}
}

// Apply takes a statement of a script, for a History without an archive. It holds after the position.
func (h *History) Apply(text []byte, session *ddl.Session, at binlog.Position) {
	if parsed := ddl.Parse(text, session); parsed != nil {
		h.update(func(c *catalog) { c.apply(statement{Statement: parsed, session: session}, at) })
	}
}

// MayChangeDefinitions reports whether an event is DDL, or may be.
func MayChangeDefinitions(e *decode.Event) bool { return mayDefine(e.Format, e.Data) }
