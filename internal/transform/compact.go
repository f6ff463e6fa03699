package transform

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

const (
	// maxNetBytes and maxOrderedBytes end a window. They bound binlogd's memory, and the transaction on the target.
	maxNetBytes, maxOrderedBytes = 96 << 20, 64 << 20
	// minWindow is the fewest transactions that are worth sending as one.
	minWindow = 4
	// minBetweenCascades is how many transactions a window must have for the cascade after it to count as rare.
	minBetweenCascades = 200
)

// A Compaction has a reader sent each window of consecutive transactions as one, with the GTID of the last.
// The reader's tables are thus always as they were at one position. It is safe for concurrent use.
type Compaction struct {
	// From is the position before which nothing is compacted.
	From binlog.Position
	// Merges is whether a window may have changes. If not, it has only transactions of which the reader gets nothing.
	Merges bool
	starts sync.Map
}

// Began reports whether a window has been sent that starts at a position. c may be nil.
func (c *Compaction) Began(at binlog.Position) bool {
	if c == nil {
		return false
	}
	_, found := c.starts.Load(at)
	return found
}

// A Compactor makes the windows of one reader. It belongs to one goroutine.
//
// Of a table with a key, a window has each row's net change, in key order and without foreign key checks.
// The row events of other tables stay in their order. A window ends before anything that is not a row event
// on InnoDB, and before a change that may cascade. If those are frequent, all tables with foreign keys stay in order instead.
type Compactor struct {
	*Compaction
	repairs *Repairs
	skips   Skips
	// stream transforms the window's events into spool.
	stream *Stream
	spool  Spool
	// inOrder are the tables that have turned out to need it, and cascading is whether all with foreign keys do.
	inOrder   map[table.Name]bool
	cascading bool
	window
}

// window is the state of one attempt to make one.
type window struct {
	start  binlog.Position
	format binlog.Format
	// serverID is that of the server that wrote the file.
	serverID uint32
	tables   map[table.Name]*netTable
	mapped   map[*rows.Table]*netTable
	// count is the number of whole transactions, last the Gtid event of the last, and end its end.
	count int
	last  binlog.Event
	end   int64
	// unread is the last span that has been passed over, up to unreadEnd, if no transaction has been read since.
	unread    binlog.Position
	unreadEnd int64
	passed    bool
	// current is the Gtid event of the transaction at currentAt. merged is whether some of it has been taken.
	current         binlog.Event
	currentAt       binlog.Position
	firstID         gtid.GTID
	merged, skipped bool
	netBytes        int
	// knowsAllKeys, once set, is whether no unknown foreign key can cascade.
	knowsAllKeys *bool
}

var (
	// errBarrier ends a window before the current transaction, and errFull after it.
	errBarrier = errors.New("the transaction cannot be compacted")
	errFull    = errors.New("the window is full")
	// errAgain has the window made again, with more tables in order.
	errAgain = errors.New("a table must stay in order")
)

// NewCompactor returns one for a reader that has the given transform, repairs and skips. t and repairs may be nil.
func NewCompactor(archive *binlogstore.Archive, c *Compaction, t *Transform, repairs *Repairs, skips Skips) *Compactor {
	compactor := &Compactor{Compaction: c, repairs: repairs, skips: skips, inOrder: map[table.Name]bool{}}
	compactor.stream = NewStream(archive, t, nil, &compactor.spool)
	compactor.stream.dependencies = nil
	return compactor
}

// Close frees its temporary file. c may be nil.
func (c *Compactor) Close() {
	if c != nil {
		c.spool.Reset()
	}
}

// Read makes the longest window from a transaction's start to a limit in the same file, which history and the
// repairs must have reached. It returns the window's end, or 0 if there is none, and where the next can begin.
func (c *Compactor) Read(ctx context.Context, history *schema.History, from binlog.Position, limit int64) (end, next int64, err error) {
	c.stream.SetHistory(history)
	for next = limit; ; {
		c.reset(from)
		switch err = c.readUntil(ctx, from, limit); {
		case errors.Is(err, errAgain):
			continue
		case errors.Is(err, errBarrier) && c.merged && c.currentAt != from:
			limit, next = c.currentAt.Offset, c.currentAt.Offset+1
			continue
		case errors.Is(err, errBarrier):
			next = c.currentAt.Offset + 1
		case errors.Is(err, errFull):
			next, c.cascading = c.end, false
		case err != nil:
			return 0, 0, err
		}
		break
	}
	if c.unread.File != "" { // whose last Gtid event is needed
		if err := c.readLast(ctx); err != nil {
			return 0, 0, err
		}
	}
	if c.last == nil || c.count < minWindow && !c.passed {
		return 0, next, nil
	}
	return c.end, next, nil
}

func (c *Compactor) reset(from binlog.Position) {
	c.spool.Reset()
	c.window = window{start: from, currentAt: from, tables: map[table.Name]*netTable{}, mapped: map[*rows.Table]*netTable{}}
	c.stream.ForgetTables()
	c.stream.out, c.stream.transaction, c.stream.unchecked = c.stream.out[:0], transaction{position: from, kept: true}, !c.cascading
}

func (c *Compactor) readUntil(ctx context.Context, from binlog.Position, limit int64) error {
	options := decode.Options{Until: binlog.Position{File: from.File, Offset: limit}, MaxEvent: maxOrderedBytes / 4}
	options.OnFile = func(head *binlogstore.Head) {
		c.format, c.stream.format, c.serverID = head.Format, head.Format, head.Description.ServerID()
	}
	options.Skip = func(span *binlogstore.Span) bool {
		// The first and the last block are read, for their GTIDs.
		passes := c.count > 0 && span.End < limit && c.isAllLike(span) && !c.stream.scopeAt(span.Position).needs(span)
		if passes {
			c.unread, c.unreadEnd, c.passed = span.Position, span.End, true
		}
		return passes
	}
	for e, err := range decode.Events(ctx, c.stream.archive, from, options) {
		if binlogstore.IsProblem(err) { // which the reader gets to see when it arrives there
			return errBarrier
		}
		if err == nil && e.InTransaction() {
			err = c.add(ctx, e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isAllLike reports whether a run has transactions, and the window's last can stand for them all.
func (c *Compactor) isAllLike(span *binlogstore.Span) bool {
	if c.firstID.IsZero() {
		return span.IsAnonymous()
	}
	return span.Kind == binlogstore.SpanRun && span.Listed && !span.GTIDs.IsEmpty() &&
		!slices.ContainsFunc(span.GTIDs.DomainEnds(), func(g gtid.GTID) bool { return g.Domain != c.firstID.Domain })
}

// readLast takes the end of the window from the last span that has been passed over.
func (c *Compactor) readLast(ctx context.Context) error {
	for e, err := range decode.Events(ctx, c.stream.archive, c.unread, decode.Options{Until: binlog.Position{File: c.unread.File, Offset: c.unreadEnd}, HeadersOnly: true}) {
		switch {
		case err != nil:
			return err
		case e.Begins():
			c.current = append(c.current[:0], e.Data...)
		case e.Ends():
			c.last, c.end = append(c.last[:0], c.current...), e.End
		}
	}
	return nil
}

func (c *Compactor) add(ctx context.Context, e *decode.Event) (err error) {
	if e.Begins() {
		return c.begin(e)
	}
	switch kind := e.Data.Type(); {
	case c.skipped, kind == binlog.TypeXID, kind == binlog.TypeTransactionPayload, kind == binlog.TypeRowsQuery, kind == binlog.TypeAnnotateRows:
	case len(e.Data) < e.Data.Size():
		return errBarrier
	case kind == binlog.TypeTableMap:
		err = c.addTableMap(ctx, e)
	case rows.KindOf(kind) != 0:
		err = c.addRows(e)
	case !isPlainControl(e):
		return errBarrier
	}
	switch {
	case err != nil:
		return err
	case c.netBytes > 2*maxNetBytes || c.spool.Size() > 2*maxOrderedBytes:
		return errBarrier
	case !e.Ends():
		return nil
	}
	c.count, c.last, c.end, c.unread, c.merged = c.count+1, append(c.last[:0], c.current...), e.End, binlog.Position{}, false
	if c.netBytes > maxNetBytes || c.spool.Size() > maxOrderedBytes {
		return errFull
	}
	return nil
}

func isPlainControl(e *decode.Event) bool {
	var q binlog.QueryEvent
	if e.Data.Type() != binlog.TypeQuery || q.Decode(e.Format, e.Data) != nil {
		return false
	}
	verb, _ := binlog.ParseVerb(q.Statement)
	return verb == binlog.VerbBegin || verb == binlog.VerbCommit || verb == binlog.VerbSavepoint
}

func (c *Compactor) begin(e *decode.Event) error {
	id := e.Transaction().GTID
	if c.count == 0 {
		c.firstID = id
	}
	c.current, c.currentAt, c.skipped = append(c.current[:0], e.Data...), e.Position, c.skips.Overlaps(e.Position, e.End)
	// MariaDB keeps the last GTID of each domain, so one cannot stand for those of another.
	if !e.Data.Type().IsGTID() || id.IsZero() != c.firstID.IsZero() || id.Domain != c.firstID.Domain {
		return errBarrier
	}
	return nil
}

// Write sends the window that Read has made.
func (c *Compactor) Write(ctx context.Context, w io.Writer) error {
	defer c.reset(c.start)
	c.starts.Store(c.start, true)
	s, header := c.stream, c.last.Header()
	if !c.format.Version.MariaDB { // or a reader with the last transaction's server ID would ignore the others too
		header.ServerID = c.serverID
	}
	s.endStatement()
	byName := func(a, b *netTable) int { return cmp.Compare(a.logged.String(), b.logged.String()) }
	for _, t := range slices.SortedFunc(maps.Values(c.tables), byName) {
		if err := t.send(ctx, c, header); err != nil {
			return err
		}
	}
	var g binlog.GTIDEvent
	if err := cmp.Or(s.flush(), g.Decode(c.format, c.last)); err != nil {
		return err
	}
	write := func(kind binlog.Type, body []byte, end int64) error {
		header.Type, header.EndPosition, header.Flags = kind, uint32(end), binlog.FlagSuppressUse
		_, err := w.Write(c.format.FinishEvent(append(header.Append(nil), body...), 0))
		return err
	}
	// With no logical clock and no flag for parallelism, it waits for those before it, and on MySQL the next waits for it.
	if g.LastCommitted, g.Sequence, g.Length = 0, 0, 0; c.format.Version.MariaDB {
		g = binlog.GTIDEvent{ID: g.ID, Flags: binlog.GTIDTransactional}
	}
	err := write(g.Type(), g.AppendBody(nil), c.start.Offset)
	if err == nil && !c.format.Version.MariaDB {
		err = write(binlog.TypeQuery, (&binlog.QueryEvent{Statement: []byte("BEGIN")}).AppendBody(nil), c.start.Offset)
	}
	if err == nil {
		err = c.spool.Each(func(e binlog.Event) error { _, err := w.Write(e); return err })
	}
	if err != nil {
		return err
	} else if c.spool.Size() == 0 {
		return write(binlog.TypeQuery, (&binlog.QueryEvent{Statement: []byte("COMMIT")}).AppendBody(nil), c.end)
	}
	return write(binlog.TypeXID, binary.LittleEndian.AppendUint64(nil, uint64(c.end)), c.end)
}
