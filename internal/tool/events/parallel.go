package events

import (
	"context"

	"github.com/binlogd/binlogd/internal/decode"
)

// A worker prints batches of transactions into its own buffer, which the main printer then writes.
type worker struct {
	ctx       context.Context
	own, main *printer
}

func (p *printer) newWorker(ctx context.Context) *worker {
	own := newPrinter(nil, p.Options)
	own.names, own.selects = p.names, p.selects
	if text, ok := own.format.(*textFormat); ok {
		text.started, text.defers = true, true
	}
	return &worker{ctx, own, p}
}

func (w *worker) Visit(e *decode.Event) error { return w.own.take(w.ctx, e) }

func (w *worker) Flush() error {
	w.main.endTransaction()
	w.own.endTransaction()
	output := w.own.buffer
	if w.own.buffer = output[:0]; len(output) == 0 {
		return nil
	}
	if text, ok := w.main.format.(*textFormat); ok {
		theirs, _ := w.own.format.(*textFormat)
		w.main.buffer, output = text.adopt(w.main.buffer, theirs, output)
	}
	if err := w.main.flush(); err != nil {
		return err
	}
	return w.main.write(output)
}

// A deferredDefinition belongs at an offset in a worker's output, unless it has been printed before.
type deferredDefinition struct {
	offset int
	table  *table
}

// adopt makes a worker's output continue f's. It appends its start to dst, and returns the rest.
func (f *textFormat) adopt(dst []byte, theirs *textFormat, output []byte) (_, rest []byte) {
	done := 0
	if !f.started {
		done = len("\n")
	}
	for _, d := range theirs.deferred {
		dst, done = f.appendColumnsOnce(append(dst, output[done:d.offset]...), d.table), d.offset
	}
	f.started, f.needsBlankLine, theirs.deferred = true, true, theirs.deferred[:0]
	return dst, output[done:]
}
