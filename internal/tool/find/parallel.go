package find

import (
	"context"

	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A worker searches batches of transactions, and keeps the matches until it is their turn.
type worker struct {
	ctx  context.Context
	scan *scanner
	// selected is what selects has said of the current transaction.
	selects  func(gtid.GTID) bool
	selected bool
	matches  []Match
	found    func(Match) error
}

func (w *worker) Visit(e *decode.Event) error {
	if e.Begins() {
		w.selected = w.selects(e.Transaction().GTID)
		w.scan.begin()
	}
	if !w.selected || !e.InTransaction() {
		return nil
	}
	if err := w.scan.read(w.ctx, e); err != nil || !e.Ends() {
		return err
	}
	return w.scan.end(e.Transaction(), func(m Match) error {
		w.matches = append(w.matches, m)
		return nil
	})
}

func (w *worker) Flush() error {
	matches := w.matches
	w.matches = matches[:0]
	for _, m := range matches {
		if err := w.found(m); err != nil {
			return err
		}
	}
	return nil
}
