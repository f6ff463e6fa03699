package rowchange

import (
	"context"
	"errors"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/event"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Pass says what to read, and gets the results. Only OnChange and OnOpaque must be set.
type Pass struct {
	// From lies between transactions. The pass goes on to the archive's end.
	From binlog.Position
	// Skips is as in [decode.Options].
	Skips func(*binlogstore.Span) bool
	// Wants reports whether to decode a row event. stage is the table at that time.
	Wants func(t *Table, stage *Stage) bool

	OnChange func(*Change) error
	OnOpaque func(*Opaque) error
	// OnAnnotation gets the statement that is logged beside the next rows, and nil after them.
	OnAnnotation func(logged []byte, set *charset.Charset)
	// OnEvent gets every event first, with its transaction or nil.
	OnEvent func(*Transaction, *decode.Event) error
	// OnEnd gets each transaction once all of it has been read.
	OnEnd  func(*Transaction) error
	OnFile func(*binlogstore.Head)
}

// A Reader makes passes over an archive. It belongs to one goroutine.
type Reader struct {
	archive *binlogstore.Archive
	history *schema.History
	// Progress may be nil.
	Progress binlogstore.ProgressFunc

	tables *tables
	// rolledBack has the row events that took no effect, by their transaction.
	rolledBack map[binlog.Position][]eventRange
	again      bool
}

// NewReader reads the archive's table definitions.
func NewReader(ctx context.Context, archive *binlogstore.Archive, history *schema.History) (*Reader, error) {
	state := archive.State()
	if err := history.Extend(ctx, state.End); err != nil {
		return nil, err
	}
	r := &Reader{
		archive: archive, history: history, rolledBack: map[binlog.Position][]eventRange{},
		tables: newTables(history, state),
	}
	r.tables.reset()
	return r, nil
}

// Tables returns those that have had a name at some time.
func (r *Reader) Tables(name table.Name) []*Table { return r.tables.named(name) }

// Repeat asks for another pass after this one.
func (r *Reader) Repeat() { r.again = true }

// Repeats reports whether the results of this pass are known not to be final.
func (r *Reader) Repeats() bool { return r.again || len(r.tables.stale) > 0 }

// Again is [Reader.Repeats] after a pass. If it reports true, it also prepares the next one, for
// which no earlier Table is valid.
func (r *Reader) Again() bool {
	again := r.Repeats()
	if r.again = false; again {
		r.tables.reset()
	}
	return again
}

// Stop ends a pass without an error, if a callback returns it.
var Stop = errors.New("the pass was stopped") //nolint:errname,revive,staticcheck // as with fs.SkipAll, it is no failure

// A pass is the state of one.
type pass struct {
	*Reader
	Pass
	decoder schema.Decoder
	mapped  map[*rows.Table]*mapping
	current
	// prepared are the XA transactions that await their outcome, by XID.
	prepared map[string]current

	// deleted has the keys of the rows that one statement has deleted, of the tables that have a cycleKey.
	deleted   map[uint64]bool
	deletedIn Statement

	client        event.Client
	parser        rows.Parser
	change        Change
	before, after Image
	text          []byte
}

// Read makes one pass.
func (r *Reader) Read(ctx context.Context, options Pass) error {
	p := &pass{
		Reader: r, Pass: options, decoder: schema.Decoder{History: r.history, ChecksAll: true},
		mapped: map[*rows.Table]*mapping{}, prepared: map[string]current{},
	}
	meter := r.archive.NewMeter(ctx, r.Progress, "searching", p.From, r.archive.State().End)
	defer meter.Finish()
	skips := func(span *binlogstore.Span) bool {
		meter.Reach(span.Position)
		// The index does not show an XA ROLLBACK.
		return p.Skips != nil && p.Skips(span) && len(p.prepared) == 0
	}
	for e, err := range decode.Events(ctx, r.archive, p.From, decode.Options{Skip: skips, OnFile: p.OnFile}) {
		if problem, ok := errors.AsType[*binlogstore.Problem](err); ok {
			at := &Transaction{Transaction: binlogstore.Transaction{Position: problem.Position}}
			err = p.OnOpaque(&Opaque{Transaction: at, Problem: problem})
		} else if err == nil {
			err = p.read(ctx, e)
		}
		if errors.Is(err, Stop) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) read(ctx context.Context, e *decode.Event) (err error) {
	if e.Begins() {
		p.begin(e)
	} else if !e.InTransaction() {
		p.current = current{}
	}
	if p.OnEvent != nil {
		if err := p.OnEvent(p.tx, e); err != nil {
			return err
		}
	}
	switch kind := e.Data.Type(); {
	case p.tx == nil || kind.IsGTID() || kind == binlog.TypeXID || kind == binlog.TypeTransactionPayload:
	case kind == binlog.TypeTableMap:
		err = p.readTableMap(ctx, e)
	case rows.KindOf(kind) != 0:
		p.tx.Transaction = e.Transaction()
		err = p.readRows(e)
	case (kind == binlog.TypeAnnotateRows || kind == binlog.TypeRowsQuery) && p.OnAnnotation == nil:
	case event.IsQuery(kind):
		p.tx.Transaction = e.Transaction()
		err = p.readQuery(e)
	default:
		err = p.readOther(e)
	}
	if err != nil || !e.Ends() {
		return err
	}
	if p.tx.Transaction = e.Transaction(); p.OnEnd != nil {
		return p.OnEnd(p.tx)
	}
	return nil
}

func (p *pass) begin(e *decode.Event) {
	p.current = current{tx: &Transaction{Transaction: e.Transaction()}}
	if len(p.rolledBack) > 0 {
		p.skipped = p.rolledBack[p.tx.Position]
	}
	p.tx.Thread, p.tx.HasThread = event.ThreadOf(e.Format, e.Data)
	p.client.Reset()
	p.annotate(nil)
}

func (p *pass) annotate(logged []byte) {
	if p.OnAnnotation != nil {
		p.OnAnnotation(logged, p.client.CharsetOf(logged))
	}
}
