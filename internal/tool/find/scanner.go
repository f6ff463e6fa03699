package find

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/event"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/where"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// maxKnownTables limits the cache of tables, for logs in which tables are created and
// dropped all the time.
const maxKnownTables = 1 << 14

// A scanner applies a filter to the events of one transaction after another.
type scanner struct {
	filter Filter
	// grep is nil if the filter has none.
	grep     *Grep
	matchers where.Matchers
	decoder  schema.Decoder
	known    map[sqlparse.Table]*knownTable
	// serial numbers the current transaction.
	serial uint64
	transactionState
	// annotation is the statement that caused the next row events.
	annotation annotation
	client     event.Client
	scratch    []byte
}

// A knownTable caches whether the filter selects a table, and where its changes are counted.
type knownTable struct {
	selected bool
	// index locates it in the Tables of the transaction with that serial.
	serial uint64
	index  int
}

// A transactionState is what is known of the current transaction.
type transactionState struct {
	Match
	// thread is the id of its connection, if hasThread.
	thread    uint32
	hasThread bool
	// certain is whether a change has met every condition but MinRows and Threads.
	certain bool
	// unknownChange says why a change may match the filter, and unknownRows why one that
	// does match may have enough rows.
	unknownChange, unknownRows string
	// inputMatches is whether Grep has matched a value logged for the next statement, or
	// that statement in another character set.
	inputMatches bool
	// loaded is the tail of the LOAD DATA file that has been logged for that statement so far.
	loaded []byte
	// deferredErr is for an invalid event of a table that is not selected. It is returned
	// only if the transaction matches; otherwise the result would depend on which blocks
	// the index lets the search skip.
	deferredErr error
}

func newScanner(filter Filter) *scanner {
	return &scanner{
		filter: filter, grep: NewGrep(filter.Grep), matchers: where.Matchers{Conditions: filter.Where}, known: map[sqlparse.Table]*knownTable{},
	}
}

func (s *scanner) lookUp(table sqlparse.Table) *knownTable {
	known := s.known[table]
	if known == nil {
		known = &knownTable{selected: s.filter.Tables.Match(table.Database, table.Name)}
		s.known[table] = known
	}
	return known
}

// selectsRowsOf reports whether a table's rows can match.
func (s *scanner) selectsRowsOf(table sqlparse.Table) bool {
	return s.filter.MatchesKind(sqlparse.DML) && s.lookUp(table).selected
}

// trimCache must be called between transactions.
func (s *scanner) trimCache() {
	if len(s.known) > maxKnownTables {
		clear(s.known)
	}
}

func (s *scanner) begin() {
	s.trimCache()
	s.serial++
	s.transactionState = transactionState{Match: Match{Tables: s.Tables[:0]}}
	s.annotation.end()
	s.client.Reset()
}

// changesTo returns the transaction's entry for a table, which is valid until the next call.
func (s *scanner) changesTo(table sqlparse.Table) (changes *TableChanges, selected bool) {
	known := s.lookUp(table)
	if known.serial != s.serial {
		known.serial, known.index = s.serial, len(s.Tables)
		s.Tables = append(s.Tables, TableChanges{Table: table})
	}
	return &s.Tables[known.index], known.selected
}

func (s *scanner) read(ctx context.Context, e *decode.Event) (err error) {
	if !e.Compressed {
		s.Bytes += e.End - e.Position.Offset
	}
	if s.filter.Threads != nil && !s.hasThread {
		s.thread, s.hasThread = event.ThreadOf(e.Format, e.Data)
	}
	switch kind := e.Data.Type(); {
	case kind == binlog.TypeTableMap:
		return s.readTableMap(ctx, e)
	case rows.KindOf(kind) != 0:
		return s.readRows(e)
	case kind.IsGTID() || kind == binlog.TypeXID || kind == binlog.TypeTransactionPayload:
	case event.IsQuery(kind):
		err = s.readQuery(e)
	default:
		err = s.readOther(e)
	}
	if err != nil {
		return e.Errorf("%w", err)
	}
	return nil
}

func (s *scanner) readOther(e *decode.Event) error {
	decoded, err := event.Decode(e.Format, e.Data)
	switch decoded := decoded.(type) {
	case event.Annotation:
		s.readAnnotation(decoded.Statement)
	case event.UserVar:
		s.readVariable(decoded)
	case event.LoadBlock:
		s.readLoadBlock(decoded.Data)
	case event.XAPrepare:
		s.Outcome = decoded.Outcome()
	case event.OldLoad:
		s.matchStatement([]byte(decoded.Info()), decoded.Effect(), len(e.Data))
	case event.Incident:
		s.unknownChange = "the server could not log a change"
	case event.Unknown:
		if !decoded.Ignorable {
			s.unknownChange = decoded.What()
		}
	}
	return err
}

// unreadable handles a Table_map or row event that cannot be decoded.
func (s *scanner) unreadable(e *decode.Event, err error, selected bool) error {
	switch {
	case errors.Is(err, rows.ErrNoLayout) || errors.Is(err, rows.ErrUnmapped):
		if selected {
			s.unknownChange = "the log does not say how to read its rows"
		}
	case selected:
		return e.Errorf("%w", err)
	case s.deferredErr == nil:
		s.deferredErr = e.Errorf("%w", err)
	}
	return nil
}

// end passes the transaction to found if it is a match or a possible match.
func (s *scanner) end(t binlogstore.Transaction, found func(Match) error) error {
	// With no filter, an unreadable transaction must not look like one without changes.
	takesAll := !s.filter.hasChangeCondition() && s.filter.Grep == nil
	certain := takesAll && s.unknownChange == "" || s.certain && s.matched.rows() >= int64(s.filter.MinRows)
	if s.hasThread && !slices.Contains(s.filter.Threads, s.thread) {
		return nil
	} else if certain && s.filter.Threads != nil && !s.hasThread {
		certain, s.unknownChange = false, "the log does not name its thread"
	}
	if !certain {
		s.Uncertainty = cmp.Or(s.unknownChange, s.unknownRows)
		if s.Uncertainty == "" {
			return nil
		}
	}
	if s.deferredErr != nil {
		return s.deferredErr
	}
	match := s.Match
	match.GTID, match.Position, match.Time, match.Tables = t.GTID, t.Position, t.Time, slices.Clone(s.Tables)
	return found(match)
}
