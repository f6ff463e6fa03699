// Package find finds transactions by what they changed.
//
// A transaction is made of changes: rows, and statements that were logged as SQL. A
// [Filter] is applied to each change, so that "deletes from orders" does not find a
// transaction that updates orders and deletes elsewhere. If the log does not show whether
// a transaction matches, it is reported as a possible match.
package find

import (
	"cmp"
	"context"
	"regexp"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/rowindex"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/where"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A Filter matches the transactions with a change that meets all its conditions.
// The zero Filter matches every transaction.
type Filter struct {
	Tables sqlparse.TablePatterns
	// Kinds, unless zero, must include a kind of the change.
	Kinds sqlparse.Kind
	// Grep must match the change's statement, or one of its values.
	Grep *regexp.Regexp
	// MinRows is how many rows that meet the other conditions a transaction must have.
	MinRows int
	// Where must match the old or the new row.
	Where where.Conditions
	// Threads, unless nil, must include the id of the transaction's connection.
	Threads []uint32
}

// IsZero reports whether f has no condition.
func (f Filter) IsZero() bool { return !f.hasChangeCondition() && f.Grep == nil && f.Threads == nil }

// hasChangeCondition reports whether f has a condition other than Grep and Threads.
func (f Filter) hasChangeCondition() bool {
	return len(f.Tables) > 0 || f.Kinds != 0 || f.MinRows > 0 || len(f.Where) > 0
}

// MatchesKind reports whether f selects changes of some kinds.
func (f Filter) MatchesKind(kind sqlparse.Kind) bool { return f.Kinds == 0 || f.Kinds.Has(kind) }

// A Search is a Filter with the callbacks for its results.
type Search struct {
	Filter
	// Found gets each match, in log order, and may keep it. Its error ends the search.
	Found func(Match) error
	// Schema lets Grep match ENUM and SET members, unsigned values and text in each column's own character set.
	// It may be nil, unless there is a Where.
	Schema *schema.History
	// Progress may be nil.
	Progress binlogstore.ProgressFunc
}

// Archive searches a range of an archive, and reads only the blocks that the index
// cannot rule out. It stops at a gap or corruption, with a [binlogstore.Problem].
func (s Search) Archive(ctx context.Context, archive *binlogstore.Archive, bounds *point.Bounds) (err error) {
	if s.Where, err = rowchange.FollowRenames(ctx, archive, s.Schema, s.Where, s.Tables); err != nil {
		return err
	}
	meter := archive.NewMeter(ctx, s.Progress, "searching", bounds.Start, bounds.End)
	defer meter.Finish()
	scan := s.newScanner()
	version := binlog.ParseServerVersion(archive.State().ServerVersion)
	index := rowindex.Search{Archive: archive, QueryFor: rowindex.ByConditions(ctx, s.Schema, version, s.Where, scan.selectsRowsOf)}
	options := decode.Options{Until: bounds.Until(), Skip: func(span *binlogstore.Span) bool {
		meter.Reach(span.Position)
		scan.trimCache()
		// Text and threads can be matched in a transaction that changes nothing, such as a SAVEPOINT's.
		return !bounds.MaySelect(span) || s.hasChangeCondition() && index.Skips(ctx, span)
	}}
	it, err := decode.Archive(ctx, archive, bounds.Start, options)
	if err != nil {
		return err
	}
	defer it.Close()
	return s.run(ctx, it, scan, bounds.Selects)
}

func (s Search) newScanner() *scanner {
	scan := newScanner(s.Filter)
	if s.Grep != nil || len(s.Where) > 0 {
		scan.decoder.History, scan.decoder.ChecksAll = s.Schema, len(s.Where) > 0
	}
	return scan
}

func (s Search) run(ctx context.Context, it *decode.Iterator, scan *scanner, selects func(gtid.GTID) bool) error {
	main := &worker{ctx: ctx, scan: scan, selects: selects, found: s.Found}
	return it.VisitAll(func(e *decode.Event) error { return cmp.Or(main.Visit(e), main.Flush()) }, func() decode.Worker {
		return &worker{ctx: ctx, scan: s.newScanner(), selects: selects, found: s.Found}
	})
}
