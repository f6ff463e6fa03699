package flashback

import (
	"bufio"
	"bytes"
	"context"

	"golang.org/x/sync/errgroup"
)

// A part of a script undoes one block of the spool. The number of writers is fixed, so that every
// machine writes the same script.
const partWriters = 4

// A partWriter writes some of the parts of a script, each into memory.
type partWriter struct {
	*script
	reader spoolReader
	text   bytes.Buffer
}

// writeParts writes the changes on several cores. It can because no step depends on what became of
// another, and a part begins and ends like a batch.
func (p *Plan) writeParts(ctx context.Context, out *bufio.Writer) error {
	var writers [partWriters]partWriter
	for i := range writers {
		w := &writers[i]
		w.script = p.newScript()
		w.out = &w.text
		defer w.orphanChecks.Reset()
	}
	for block := len(p.spool.starts); block >= 0; block -= partWriters {
		var round errgroup.Group
		for i := range min(partWriters, block+1) {
			round.Go(func() error { return writers[i].writePart(ctx, block-i) })
		}
		if err := round.Wait(); err != nil {
			return err
		}
		for i := range writers {
			if _, err := writers[i].text.WriteTo(out); err != nil {
				return err
			}
		}
	}
	for i := range writers {
		writers[i].out = out
		if err := writers[i].finish(); err != nil {
			return err
		}
	}
	return nil
}

func (w *partWriter) writePart(ctx context.Context, block int) error {
	var next step
	err := w.reader.readBackward(ctx, &w.spool, block, func(r *record) error {
		next = step{record: r, from: r.after, to: r.before}
		return w.visit(&next)
	})
	w.flush()
	w.setForeignKeyChecks(false)
	for _, table := range w.writers {
		table.transaction = table.transaction[:0] // so that the next part names its first
	}
	return err
}
