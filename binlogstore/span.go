package binlogstore

import (
	"iter"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A SpanKind says what a Span covers.
type SpanKind uint8

// The kinds of Span.
const (
	// SpanHead announces a file. It has no bytes.
	SpanHead SpanKind = iota + 1
	// SpanRun is any number of transactions and of events between them.
	SpanRun
	// SpanTransaction is one transaction, or a part of a large one.
	SpanTransaction
	// SpanEvent is one event that is in no transaction.
	SpanEvent
)

// A Span is a range of whole events in one file, described so that a reader
// can often decide without reading it. Its sets must not be changed.
type Span struct {
	// Kind says which of the fields below apply.
	Kind SpanKind
	// Position is the span's start, and End the offset after its last byte.
	Position binlog.Position
	End      int64
	// RotatesTo is the file that the span's last event names, if a Rotate.
	RotatesTo string

	// Head is set for a SpanHead.
	Head *Head

	// Of a SpanRun: GTIDs are those of its block, which may begin before it. Listed is whether they are
	// exactly its transactions, and Loose whether it may hold events that are in no transaction.
	Listed, Loose bool
	GTIDs         gtid.Set

	// Of a SpanTransaction: its GTID, which may be zero, and whether the span
	// holds its first event and its last.
	GTID         gtid.GTID
	Begins, Ends bool

	// Type is that of a SpanEvent, unless the event is oversized.
	Type binlog.Type

	// begun is where a SpanTransaction's transaction begins, or 0 if the cursor started inside it.
	begun int64
	// times bounds the commit times.
	times index.Times
	// block is the span's entry in index. Both are nil unless it came from one.
	block *index.Block
	index *index.Index
}

// CommitTimes bounds the commit times of the span's transactions. Both are zero if it has none.
func (s *Span) CommitTimes() (earliest, latest time.Time) {
	return logfile.TimeOf(s.times.Earliest), logfile.TimeOf(s.times.Latest)
}

// Transaction returns the transaction that ends with the span. It reports false if none does,
// or if the cursor started inside it.
func (s *Span) Transaction() (Transaction, bool) {
	if s.Kind != SpanTransaction || !s.Ends || s.begun == 0 {
		return Transaction{}, false
	}
	start := binlog.Position{File: s.Position.File, Offset: s.begun}
	return Transaction{GTID: s.GTID, Position: start, End: s.End, Time: logfile.TimeOf(s.times.Latest)}, true
}

// EndPosition returns the position after the span's last byte.
func (s *Span) EndPosition() binlog.Position {
	return binlog.Position{File: s.Position.File, Offset: s.End}
}

// includes reports whether a transaction or event fits the description of s.
func (s *Span) includes(piece *Span) bool {
	switch {
	case piece.Kind == SpanHead || piece.Position.File != s.Position.File || piece.End > s.End:
		return false
	case s.Kind != SpanRun:
		return piece.Kind == s.Kind && piece.GTID == s.GTID
	case piece.Kind == SpanEvent:
		return s.Loose
	case piece.GTID.IsZero():
		return !s.Listed
	default:
		return s.GTIDs.Reached(piece.GTID)
	}
}

// A Head is what a file says of itself before its first transaction.
type Head struct {
	// Description is the Format_description event, with the in-use flag clear.
	// It is in no other span, and must not be changed.
	Description binlog.Event
	// Format is that event, decoded.
	Format binlog.Format
	// Previous is the history before the file. Unlogged is the part of it that
	// was in neither the file that the cursor has left nor that file's head.
	Previous, Unlogged gtid.Set
	// FirstGTID is that of the first transaction, if there is one yet.
	FirstGTID gtid.GTID
}

// describe makes s the part of block b from offset on.
func (s *Span) describe(b *index.Block, offset int64) {
	s.End, s.times = b.End, b.Times
	untrimmed := offset == b.Offset
	switch {
	case b.Has(index.Oversized) && b.Has(index.Loose):
		s.Kind = SpanEvent
	case b.Has(index.Continued | index.Unfinished | index.Oversized):
		s.Kind, s.GTID = SpanTransaction, b.GTIDs.Last()
		s.Begins, s.Ends = untrimmed && !b.Has(index.Continued), !b.Has(index.Unfinished)
	default:
		s.Kind, s.GTIDs = SpanRun, b.GTIDs
		s.Listed, s.Loose = untrimmed && !b.Has(index.Anonymous), b.Has(index.Loose)
	}
}

// A splitter cuts a run into its transactions and the events between them.
type splitter struct {
	scanner binlog.Scanner
	data    []byte // from a transaction boundary on
	offset  int64  // of data
}

// next describes the next piece in s, all but its position, and returns its
// offset and bytes. The bytes have been verified, so they scan as they did when
// they were indexed.
func (p *splitter) next(s *Span) (offset int64, data []byte) {
	size := len(p.data)
	s.Kind, s.Begins, s.Ends = SpanTransaction, true, true
	for at, e := range binlog.Events(p.data) {
		step, _ := p.scanner.Scan(e)
		if step == binlog.Outside {
			s.Kind, s.Type, s.Begins, s.Ends = SpanEvent, e.Type(), false, false
		}
		if step == binlog.Outside || step&binlog.Ends != 0 {
			size = at + len(e)
			break
		}
	}
	if s.Kind == SpanTransaction {
		committed := p.scanner.CommitUnixMicro()
		s.GTID, s.times = p.scanner.GTID(), index.Times{Earliest: committed, Latest: committed}
	}
	offset, data = p.offset, p.data[:size]
	p.data, p.offset = p.data[size:], offset+int64(size)
	s.End = p.offset
	return offset, data
}

// MayHoldStatements reports whether the span may change tables that Tables does
// not list, by statements or in compressed payloads. A span that has no block of the index always may.
func (s *Span) MayHoldStatements() bool { return s.block == nil || s.block.Has(index.Statements) }

// MayBeAnonymous reports whether the span may hold a transaction that has no GTID.
func (s *Span) MayBeAnonymous() bool { return s.block == nil || s.block.Has(index.Anonymous) }

// IsAnonymous reports whether the span is a run of the index that has transactions, none of them with a GTID.
func (s *Span) IsAnonymous() bool {
	_, isBlock := s.BlockChecksum()
	return s.Kind == SpanRun && isBlock && s.block.Has(index.Anonymous) && s.GTIDs.IsEmpty()
}

// BlockChecksum returns the CRC-32C of the span's bytes, if it is a whole block of the index.
func (s *Span) BlockChecksum() (_ uint32, isBlock bool) {
	if s.block == nil || s.block.End != s.End || s.block.Offset != s.Position.Offset {
		return 0, false
	}
	return s.block.Checksum, true
}

// Tables yields the database and name of each table that the index lists for the
// span's row events. Every part of a large transaction has those of the whole.
func (s *Span) Tables() iter.Seq2[string, string] {
	return func(yield func(database, name string) bool) {
		if s.block == nil {
			return
		}
		for _, id := range s.block.Tables {
			if table := s.index.Tables[id]; !yield(table.Database, table.Name) {
				return
			}
		}
	}
}
