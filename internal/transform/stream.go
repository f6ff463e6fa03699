package transform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/event"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// flushSize is how much of a large transaction a Stream holds.
const flushSize = 256 << 10

// A Stream transforms the events of one reader. It belongs to one goroutine.
//
// Each event that it writes has the end position of the one that it was made from, so those no
// longer add up. The events of a compressed transaction come out uncompressed.
type Stream struct {
	archive   *binlogstore.Archive
	transform *Transform
	repairs   *Repairs
	decoder   schema.Decoder
	masker    *masker
	w         io.Writer
	plans     map[*rows.Table]*tablePlan
	// damage is that for which the plans were made.
	damage *knownDamage

	// out has the events that have not been written yet, and last is the offset of the last.
	out  []byte
	last int
	// context has the events that belong to the next statement, such as a User_var.
	context  Spool
	prepared preparedXAs
	// dependencies is nil unless they are recomputed.
	dependencies *dependencies
	// unchecked is whether all row events are sent with foreign_key_checks off.
	unchecked bool
	transaction
	built, text []byte
	held        [2]rows.Bitmap
}

// transaction is the state of the current one.
type transaction struct {
	// format is that of its file, and position its start.
	format   binlog.Format
	position binlog.Position
	// first is the size of its first event. kept is whether the reader gets more than an empty transaction.
	first int
	kept  bool
	// flushed is whether its first event has been written.
	flushed bool
	// rowEvents counts those that have been read.
	rowEvents int
	// xid is set if it has MySQL's XA START.
	xid string
	rowStatement
}

// NewStream returns a Stream that writes whole events to w. Either t or repairs may be nil.
func NewStream(archive *binlogstore.Archive, t *Transform, repairs *Repairs, w io.Writer) *Stream {
	t = cmp.Or(t, new(Transform))
	s := &Stream{
		archive: archive, transform: t, repairs: repairs, masker: newMasker(t.key), w: w, plans: map[*rows.Table]*tablePlan{},
		prepared: preparedXAs{sent: map[string]bool{}, earlier: map[string]binlog.Position{}},
	}
	if t.dependencies {
		s.dependencies = new(dependencies)
	}
	return s
}

// SetHistory must be called before the first event, and may be again between transactions.
func (s *Stream) SetHistory(history *schema.History) {
	if s.decoder.History != history {
		s.decoder = schema.Decoder{History: history, ChecksAll: true}
		clear(s.plans)
	}
}

// ForgetTables must be called for a statement that the Stream is not given, since what happens to a table depends on others.
func (s *Stream) ForgetTables() { clear(s.plans) }

// Close frees the Stream's temporary file.
func (s *Stream) Close() { s.context.Reset() }

// Add takes the next event. When it is the last of a transaction, all has been written. After an error
// the Stream is of no further use, and has written nothing of a small transaction.
func (s *Stream) Add(ctx context.Context, e *decode.Event) error {
	if !e.InTransaction() {
		_, err := s.w.Write(e.Data)
		return err
	}
	if e.Begins() {
		s.begin(e)
	}
	if err := s.add(ctx, e); err != nil {
		if refusal, ok := errors.AsType[*RefusalError](err); ok {
			name := point.Point{GTID: e.Transaction().GTID, Position: s.position}
			return &RefusalError{Reason: fmt.Sprintf("cannot send the transaction %s: %s", name, refusal.Reason), Unknown: refusal.Unknown}
		}
		return err
	}
	if e.Ends() {
		return s.end(e)
	}
	return nil
}

func (s *Stream) begin(e *decode.Event) {
	s.transaction = transaction{format: e.Format, position: e.Position, rowStatement: rowStatement{mapped: s.mapped[:0]}}
	if e.Data.Type().IsGTID() {
		s.first = len(e.Data)
	} else {
		s.kept = true // there is no GTID to stand for
	}
	if damage := s.repairs.at(e.Position); damage != s.damage {
		s.damage = damage
		clear(s.plans)
	}
}

func (s *Stream) add(ctx context.Context, e *decode.Event) error {
	switch kind := e.Data.Type(); {
	case kind == binlog.TypeTableMap:
		return s.addTableMap(ctx, e)
	case rows.KindOf(kind) != 0:
		return s.addRows(e)
	case kind.IsGTID() || kind == binlog.TypeXID:
		s.endStatement()
		s.put(e)
	case event.IsQuery(kind):
		return s.addQuery(ctx, e)
	case kind == binlog.TypeTransactionPayload:
	case kind == binlog.TypeRowsQuery || kind == binlog.TypeAnnotateRows:
		if !s.transform.HidesLog() {
			s.put(e)
		}
	case kind == binlog.TypeXAPrepare:
		return s.addPrepare(e)
	case kind == binlog.TypeIncident || kind == binlog.TypeViewChange || !s.transform.HidesLog():
		s.kept = true
		s.noteSerial()
		s.put(e)
	default:
		return s.addContext(e)
	}
	return nil
}

func (s *Stream) addContext(e *decode.Event) (err error) {
	switch kind := e.Data.Type(); kind {
	case binlog.TypeIntvar, binlog.TypeRand, binlog.TypeUserVar, binlog.TypeBeginLoadQuery, binlog.TypeAppendBlock:
		start := len(s.out)
		s.put(e)
		_, err = s.context.Write(s.out[start:])
		s.out = s.out[:start]
	case binlog.TypeDeleteFile: // which gives up a LOAD DATA
		s.context.Reset()
	default:
		if !e.Data.IsIgnorable() {
			return refuse("binlogd cannot tell what its %s event holds; seed the replica from a later dump", kind)
		}
	}
	return err
}

// put adds an event as it is.
func (s *Stream) put(e *decode.Event) {
	if e.Compressed {
		s.putBody(e, e.Data.Type(), e.Format.Body(e.Data))
		return
	}
	s.last, s.out = len(s.out), append(s.out, e.Data...)
}

// putBody adds an event with the header of another.
func (s *Stream) putBody(like *decode.Event, kind binlog.Type, body []byte) {
	s.last = len(s.out)
	s.out = s.format.FinishEvent(append(headerLike(like, kind).Append(s.out), body...), s.last)
}

// headerLike gives the events of a payload its start as their end, which is where a reader can continue from.
func headerLike(e *decode.Event, kind binlog.Type) binlog.Header {
	header := e.Data.Header()
	if header.Type = kind; e.Compressed {
		header.EndPosition = uint32(e.Position.Offset)
	}
	return header
}

// keep comes before an event that changes something. All that comes before it is final.
func (s *Stream) keep() error {
	if s.kept = true; len(s.out) < flushSize {
		return nil
	}
	return s.flush()
}

func (s *Stream) flush() error {
	_, err := s.w.Write(s.out)
	s.out, s.flushed = s.out[:0], true
	return err
}

func (s *Stream) end(e *decode.Event) error {
	if s.endStatement(); s.dependencies != nil {
		var first binlog.Event
		if !s.flushed && s.first > 0 {
			first = s.out[:s.first]
		}
		s.dependencies.end(s.format, first)
	}
	if !s.kept && s.transform.HidesLog() || !s.kept && s.damage != nil {
		s.built = append(s.built[:0], s.out[:s.first]...)
		s.out = AppendEmpty(s.out[:0], s.format, s.built, e.Transaction())
	} else if len(s.out) > s.last {
		if last := binlog.Event(s.out[s.last:]); last.EndPosition() != uint32(e.End) {
			last.SetEndPosition(uint32(e.End))
			s.format.Seal(last)
		}
	}
	if s.context.Size() > 0 {
		s.context.Reset()
	}
	err := s.flush()
	if cap(s.out)+cap(s.built)+cap(s.text) > 8*flushSize { // after a large event
		s.out, s.built, s.text = nil, nil, nil
	}
	return err
}

// scopeAt returns the definitions from just before a position.
func (s *Stream) scopeAt(at binlog.Position) scope {
	return scope{Transform: s.transform, history: s.decoder.History, at: at, version: s.format.Version}
}

// inside returns the position from which the statement of an event holds.
func inside(e *decode.Event) binlog.Position {
	return binlog.Position{File: e.Position.File, Offset: e.Position.Offset + 1}
}
