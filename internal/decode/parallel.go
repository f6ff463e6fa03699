package decode

import (
	"cmp"
	"errors"
	"io"
	"runtime"
	"sync"

	"github.com/binlogd/binlogd/internal/decode/event"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/protocol/binlog"
)

const (
	// batchSize is how much of the log a worker gets at a time, and maxBatchSize where a transaction is too large to wait for.
	batchSize, maxBatchSize = 256 << 10, 1 << 20
	// maxWorkers is about as many as one reader can keep busy.
	maxWorkers = 8
)

// ErrWorkerFull is what a Worker's Visit returns if it cannot keep more results. The Worker
// is then dropped, and its whole batch is visited again on the caller's goroutine.
var ErrWorkerFull = errors.New("the worker's results are too large to keep")

// A Worker visits batches of whole transactions on another goroutine, and keeps its results until Flush.
type Worker interface {
	Visit(*Event) error
	// Flush is called after each batch, even one that has failed, in log order and on the caller's goroutine.
	Flush() error
}

// VisitAll passes each remaining event either to visit or to a Worker. Workers get only
// transactions that consist of row changes, which nothing later in the log depends on. Before visit gets an
// event, and before a span is skipped, all that came before has been flushed. The first error in log order ends it.
func (it *Iterator) VisitAll(visit func(*Event) error, newWorker func() Worker) error {
	d := &dispatcher{visit: visit, newWorker: newWorker, next: new(batch)}
	it.beforeSkip = d.drain
	defer d.wait()
	for d.err == nil {
		e, err := it.Next()
		if err != nil {
			if d.drain(); it.err == nil && errors.Is(err, io.EOF) {
				err = nil
			}
			return cmp.Or(d.err, err)
		}
		d.take(e)
	}
	return d.err
}

// A dispatcher collects events into batches, and keeps their results in order.
type dispatcher struct {
	visit     func(*Event) error
	newWorker func() Worker
	next      *batch
	running   []*batch // oldest first
	idle      []*batch
	// collecting is whether the current transaction is going into next.
	collecting bool
	err        error
}

// A batch is consecutive events, from the start of a transaction.
type batch struct {
	data   []byte
	start  binlog.Position
	format binlog.Format

	worker  Worker
	working sync.WaitGroup
	err     error
}

func (d *dispatcher) take(e *Event) {
	if e.Begins() {
		if d.collecting { // in a relay log a transaction may lack its end
			d.drain()
		}
		d.collecting = true
	}
	b := d.next
	if !d.collecting || len(b.data)+len(e.Data) > maxBatchSize || !isPartOfRowChange(e) {
		if d.drain(); d.err == nil {
			d.err = d.visit(e)
		}
		return
	}
	if len(b.data) == 0 {
		b.start, b.format = e.Position, e.Format
	}
	b.data = append(b.data, e.Data...)
	if d.collecting = !e.Ends(); e.Ends() && len(b.data) >= batchSize {
		d.dispatch()
	}
}

func isPartOfRowChange(e *Event) bool {
	switch kind := e.Data.Type(); {
	case len(e.Data) != e.Data.Size():
		return false
	case kind == binlog.TypeQuery:
		query, err := event.ParseQuery(e.Format, e.Data)
		return err == nil && (string(query.Statement) == "BEGIN" || string(query.Statement) == "COMMIT")
	default:
		return kind == binlog.TypeTableMap || rows.KindOf(kind) != 0 || kind == binlog.TypeXID || kind.IsGTID() ||
			kind == binlog.TypeAnnotateRows || kind == binlog.TypeRowsQuery
	}
}

func (d *dispatcher) dispatch() {
	b := d.next
	if b.worker == nil {
		b.worker = d.newWorker()
	}
	b.working.Go(func() { b.err = b.replay(b.worker.Visit) })
	// Twice as many as can run, so that no core waits while the oldest is finished and flushed.
	if d.running = append(d.running, b); len(d.running) > 2*min(runtime.GOMAXPROCS(0), maxWorkers) {
		d.flushOldest()
	}
	if d.next = new(batch); len(d.idle) > 0 {
		d.next, d.idle = d.idle[0], d.idle[1:]
	}
}

func (d *dispatcher) flushOldest() {
	b := d.running[0]
	b.working.Wait()
	switch {
	case d.err != nil:
	case errors.Is(b.err, ErrWorkerFull):
		b.worker = nil
		d.err = b.replay(d.visit)
	default:
		d.err = cmp.Or(b.worker.Flush(), b.err)
	}
	b.data = b.data[:0]
	d.running, d.idle = d.running[1:], append(d.idle, b)
}

// drain flushes every batch, and visits what has been collected since.
func (d *dispatcher) drain() {
	for len(d.running) > 0 {
		d.flushOldest()
	}
	if d.collecting = false; d.err == nil && len(d.next.data) > 0 {
		d.err = d.next.replay(d.visit)
		d.next.data = d.next.data[:0]
	}
}

func (d *dispatcher) wait() {
	for _, b := range d.running {
		b.working.Wait()
	}
}

func (b *batch) replay(visit func(*Event) error) error {
	it := newIterator()
	it.at, it.format, it.scanner = b.start, b.format, binlog.NewScanner(b.format)
	it.in.chunk = b.data
	for len(it.in.chunk) > 0 {
		e, err := it.Next()
		if err == nil {
			err = visit(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
