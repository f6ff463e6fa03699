package events

import (
	"context"
	"io"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/tool/find"
)

// PrintRange prints a range of an archive, as [Print] does. If the range is selected by
// GTID sets, events outside transactions are omitted.
func PrintRange(ctx context.Context, out io.Writer, archive *binlogstore.Archive, bounds *point.Bounds, opts Options) error {
	p, read := newPrinter(out, opts), decode.Options{Until: bounds.Until()}
	p.names = archive.SourceNames()
	if bounds.FiltersByGTID() {
		p.selects = func(t binlogstore.Transaction) bool { return bounds.Selects(t.GTID) }
		read.Skip = func(span *binlogstore.Span) bool { return !bounds.MaySelect(span) }
	}
	it, err := decode.Archive(ctx, archive, bounds.Start, read)
	if err != nil {
		return err
	}
	defer it.Close()
	return p.finish(p.printAll(ctx, it))
}

// PrintMatches prints the whole of each transaction that a filter finds in a range, and
// reports whether there was any. With a Where, it prints only the rows that match that.
//
// Only a transaction's end shows whether it matches, and it may be too large to buffer. So
// a second iterator follows the search, and reads the blocks with matches again.
func PrintMatches(
	ctx context.Context, out io.Writer, archive *binlogstore.Archive, bounds *point.Bounds,
	filter find.Filter, opts Options,
) (found bool, err error) {
	p := newPrinter(out, opts)
	p.names = archive.SourceNames()
	p.selects = func(t binlogstore.Transaction) bool { return t.Position == p.wanted.Position }
	if p.reader.matchers.Conditions, err = rowchange.FollowRenames(ctx, archive, opts.Schema, filter.Where, filter.Tables); err != nil {
		return false, err
	}
	p.tables = filter.Tables
	p.reader.decoder.ChecksAll = opts.Rows && len(filter.Where) > 0
	it, err := decode.Archive(ctx, archive, bounds.Start, decode.Options{Skip: func(span *binlogstore.Span) bool {
		return span.EndPosition().Compare(p.wanted.Position) <= 0
	}})
	if err != nil {
		return false, err
	}
	defer it.Close()
	search := find.Search{Filter: filter, Schema: opts.Schema, Found: func(m find.Match) error { return p.printMatch(ctx, it, m) }}
	err = search.Archive(ctx, archive, bounds)
	return p.current.finished, p.finish(err)
}

// printMatch reads on through the end of m.
func (p *printer) printMatch(ctx context.Context, it *decode.Iterator, m find.Match) error {
	p.wanted = m
	for p.current.Position != m.Position || p.printing {
		e, err := it.Next()
		if err == nil {
			err = p.take(ctx, e)
		}
		if err != nil {
			return err
		}
	}
	return p.flush() // finding the next match may take long
}
