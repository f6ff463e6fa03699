package events

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/tool/find"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// Options say what to print, and how.
type Options struct {
	// Rows adds each changed row, and the columns of its table.
	Rows bool
	JSON bool
	// Schema names the columns that the log does not. It may be nil.
	Schema *schema.History
	// Zone is that of event and commit times. Row values do not depend on it.
	Zone *time.Location
}

// An outputFormat appends lines of text or JSON.
type outputFormat interface {
	appendBegin(dst []byte, t *transaction) []byte
	appendEvent(dst []byte, e *entry) []byte
	appendRow(dst []byte, e *entry, row *rows.Row) []byte
	appendEnd(dst []byte, t *transaction) []byte
}

// A transaction is the one being printed, as far as it has been read.
type transaction struct {
	binlogstore.Transaction
	// shownAt is its Position as it is printed.
	shownAt  binlog.Position
	finished bool
	// uncertainty says why it is only a possible match.
	uncertainty string
}

const (
	// writeSize is how much output is buffered for one write.
	writeSize = 64 << 10
	// maxWorkerOutput bounds a worker's buffer. A row of NULLs prints about eighty times as large as it is logged.
	maxWorkerOutput = 2 << 20
)

type printer struct {
	Options
	// selects, unless nil, says which transactions to print. Events outside transactions are then omitted.
	selects func(binlogstore.Transaction) bool
	names   binlogstore.SourceNames
	reader  reader
	format  outputFormat
	current transaction
	// wanted is the match that is to be printed next, if there is a filter.
	wanted find.Match
	// tables are those to whose rows the reader's conditions apply. The rows of others are then left out.
	tables sqlparse.TablePatterns
	// printing is whether current is selected and has not ended.
	printing bool

	out    io.Writer // nil for a worker
	buffer []byte
}

// Print writes every event that it yields. An error comes after the lines for everything
// before its cause, and never in the middle of a line.
func Print(ctx context.Context, out io.Writer, it *decode.Iterator, opts Options) error {
	p := newPrinter(out, opts)
	return p.finish(p.printAll(ctx, it))
}

func newPrinter(out io.Writer, opts Options) *printer {
	p := &printer{Options: opts, out: out, format: &textFormat{withColumns: opts.Rows}}
	if opts.JSON {
		p.format = &jsonFormat{withColumns: opts.Rows, zone: opts.Zone}
	}
	if opts.Rows {
		p.reader.decoder.History = opts.Schema
	}
	return p
}

// finish flushes the output. It returns the error of that, or else err, which ended the reading.
func (p *printer) finish(err error) error {
	if _, unwritable := errors.AsType[writeError](err); unwritable {
		return err
	}
	p.endTransaction()
	return cmp.Or(p.flush(), err)
}

func (p *printer) printAll(ctx context.Context, it *decode.Iterator) error {
	newWorker := func() decode.Worker { return p.newWorker(ctx) }
	return it.VisitAll(func(e *decode.Event) error { return p.take(ctx, e) }, newWorker)
}

// take follows the transaction that e is part of, and prints e if it is selected.
func (p *printer) take(ctx context.Context, e *decode.Event) error {
	if e.Begins() {
		p.endTransaction() // in a relay log the last one may lack its end
		p.beginTransaction(e.Transaction())
	}
	inside := e.InTransaction()
	if inside && !p.printing || !inside && p.selects != nil {
		return nil
	}
	if err := p.printEvent(ctx, e); err != nil {
		return err
	}
	if inside {
		p.current.End = e.End
	}
	if e.Ends() {
		p.current.Time, p.current.finished = e.Transaction().Time.In(p.Zone), true
		p.endTransaction()
	}
	return p.flushIfFull()
}

func (p *printer) beginTransaction(t binlogstore.Transaction) {
	p.printing = p.selects == nil || p.selects(t)
	if !p.printing {
		return
	}
	t.Time, t.End = t.Time.In(p.Zone), t.Position.Offset // End advances as events are printed
	p.current = transaction{Transaction: t, shownAt: p.names.Qualify(t.Position), uncertainty: p.wanted.Uncertainty}
	p.buffer = p.format.appendBegin(p.buffer, &p.current)
}

func (p *printer) endTransaction() {
	if p.printing {
		p.buffer, p.printing = p.format.appendEnd(p.buffer, &p.current), false
	}
}

func (p *printer) printEvent(ctx context.Context, raw *decode.Event) error {
	e, err := p.reader.read(ctx, raw)
	if _, failed := errors.AsType[*schema.UnreadableError](err); failed {
		return err
	} else if err != nil {
		return decodeError(raw, err)
	}
	p.buffer = p.format.appendEvent(p.buffer, e)
	if !p.Rows || e.rowCount == 0 {
		return nil
	}
	matcher := p.reader.matchers.For(e.changes.Table)
	if matcher != nil && !p.tables.Match(e.table.Database, e.table.Name) {
		return nil
	}
	for row, err := range e.changes.Rows() {
		if err != nil {
			return decodeError(raw, err)
		}
		if matches, possible := matcher.MatchesRow(row); matches || possible {
			p.buffer = p.format.appendRow(p.buffer, e, row)
		}
		if err := p.flushIfFull(); err != nil {
			return err
		}
	}
	return nil
}

func decodeError(e *decode.Event, cause error) error {
	return e.Errorf("%w; if the server's own mysqlbinlog -v cannot read it either, "+
		"restore this file from the source or a backup", cause)
}

type writeError struct{ error }

func (e writeError) Unwrap() error { return e.error }

func (p *printer) flushIfFull() error {
	switch {
	case p.out != nil && len(p.buffer) >= writeSize:
		return p.flush()
	case len(p.buffer) >= maxWorkerOutput:
		return decode.ErrWorkerFull
	default:
		return nil
	}
}

func (p *printer) flush() error {
	output := p.buffer
	p.buffer = output[:0]
	return p.write(output)
}

func (p *printer) write(output []byte) error {
	if _, err := p.out.Write(output); err != nil {
		return writeError{err}
	}
	return nil
}
