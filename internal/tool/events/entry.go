package events

import (
	"context"
	"errors"

	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/event"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/where"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// An entry is an event, decoded as far as both output formats need.
type entry struct {
	*decode.Event
	// decoded is set for all but Table_map and row events.
	decoded event.Event
	// text is a statement or a variable's string: in UTF-8 if isText, and else as logged.
	text   []byte
	isText bool
	// session is nil for BEGIN, COMMIT and ROLLBACK, which no setting affects.
	session *event.Status

	// table is set for a Table_map, and for a row event whose Table_map is known.
	table    *table
	changes  *rows.Event
	rowCount int
	// unreadable says why the rows of a valid event cannot be decoded.
	unreadable error
}

// A reader decodes events into entries. Each is valid until the next.
type reader struct {
	decoder  schema.Decoder
	matchers where.Matchers
	tables   tables
	entry    entry
	session  event.Status
	client   event.Client
	// The events of nearly every transaction are decoded here, to allocate nothing.
	gtid   event.GTID
	query  event.Query
	commit event.Commit
}

func (r *reader) read(ctx context.Context, raw *decode.Event) (_ *entry, err error) {
	r.entry = entry{Event: raw, text: r.entry.text[:0]}
	if raw.Begins() {
		r.client.Reset()
	}
	switch kind := raw.Data.Type(); {
	case kind == binlog.TypeTableMap:
		err = r.readTable(ctx)
	case rows.KindOf(kind) != 0:
		err = r.readChanges()
	default:
		r.decoder.Note(raw)
		err = r.readOther()
	}
	return &r.entry, err
}

func (r *reader) readTable(ctx context.Context) error {
	mapped, err := r.decoder.Map(ctx, r.entry.Event)
	if err == nil {
		r.entry.table = r.tables.of(mapped)
	}
	if err == nil && r.decoder.ChecksAll {
		r.matchers.Note(mapped, r.decoder.Mapped().Definition)
	}
	return err
}

func (r *reader) readChanges() (err error) {
	e := &r.entry
	e.changes, err = r.decoder.Open(e.Format, e.Data)
	if err == nil {
		e.table = r.tables.of(e.changes.Table)
		e.rowCount, err = e.changes.Count()
	}
	for _, harmless := range []error{rows.ErrUnmapped, rows.ErrNoLayout} {
		if errors.Is(err, harmless) {
			e.unreadable, err = harmless, nil
		}
	}
	return err
}

func (r *reader) readOther() (err error) {
	e := &r.entry
	if e.decoded, err = r.decode(e.Format, e.Data); err != nil {
		return err
	}
	switch decoded := e.decoded.(type) {
	case *event.Query:
		return r.readQuery(decoded)
	case event.Annotation:
		e.setText(decoded.Statement, r.client.CharsetOf(decoded.Statement))
	case event.UserVar:
		e.setText(decoded.Value, charset.OfCollation(uint32(decoded.Collation)))
	}
	return nil
}

// decode is event.Decode, but returns a GTID, Query or Commit as a pointer.
func (r *reader) decode(f binlog.Format, e binlog.Event) (_ event.Event, err error) {
	switch kind := e.Type(); {
	case kind.IsGTID():
		r.gtid, err = event.ParseGTID(f, e)
		return &r.gtid, err
	case event.IsQuery(kind):
		r.query, err = event.ParseQuery(f, e)
		return &r.query, err
	case kind == binlog.TypeXID:
		r.commit, err = event.ParseCommit(f, e)
		return &r.commit, err
	default:
		return event.Decode(f, e)
	}
}

func (r *reader) readQuery(q *event.Query) (err error) {
	e := &r.entry
	r.client.Note(q)
	switch verb, _ := binlog.ParseVerb(q.Statement); verb {
	case binlog.VerbBegin, binlog.VerbCommit, binlog.VerbRollback:
		e.setText(q.Statement, nil)
		return nil
	}
	r.session, err = q.Status()
	e.session = &r.session
	e.text, e.isText = q.AppendText(e.text, e.session)
	return err
}

func (e *entry) setText(logged []byte, set *charset.Charset) {
	e.text, e.isText = set.Decode(append(e.text, logged...), 0)
}

// typeName is the Event_type of SHOW BINLOG EVENTS.
func (e *entry) typeName() string { return event.TypeName(e.Data.Type()) }

// disabledChecks names the checks that were off when the rows were changed.
func (e *entry) disabledChecks() (names []string) {
	if e.changes == nil {
		return nil
	}
	if e.changes.Flags&rows.NoForeignKeyChecks != 0 {
		names = append(names, "foreign_key_checks")
	}
	if e.changes.Flags&rows.NoUniqueChecks != 0 {
		names = append(names, "unique_checks")
	}
	return names
}
