package dump

import (
	"context"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
	"github.com/binlogd/binlogd/server/internal/replay"
)

// A choice is what to do with a span.
type choice uint8

const (
	send choice = iota
	skip
	split // a run whose transactions must be decided one by one
	// Only the replay policy chooses the rest.
	sendEmpty       // a transaction that is skipped
	sendTransformed // a run or a transaction that goes through the transform or the repairs
)

// A selector implements one kind of dump request. It knows where to start, what the reader
// already has, and how that kind of reader is told about skipped transactions.
type selector interface {
	// start checks the request against the archive and says where to begin.
	start(ctx context.Context) (binlog.Position, error)
	// enterFile is called at the start of each file. It reports whether the reader has applied
	// part of it, and so must keep its temporary tables.
	enterFile(head *binlogstore.Head) (resumed bool, err error)
	// choose decides on a run, an event outside any transaction, or the start of a transaction.
	choose(span *binlogstore.Span) (choice, error)
	// advanced is called when a run, event or transaction has been sent or skipped,
	// and reports whether that ends the dump.
	advanced(c choice) (done bool)
	// reportSkips tells the reader how far the skips so far have moved it. It is called before
	// stored events are sent, and before a wait.
	reportSkips()
	// canSkip reports whether the reader needs nothing from a corrupt range.
	canSkip(corruption *binlogstore.Problem) bool
	// pastStop returns the GTIDs in the reader's request that come after a stop.
	pastStop(stop *replay.Limit) gtid.Set
}

// byPosition selects everything from a position on.
type byPosition struct{ s *Sender }

func (p byPosition) start(ctx context.Context) (binlog.Position, error) {
	if err := p.s.source.Archive.CheckOrphansAt(p.s.dump.Position); err != nil {
		return binlog.Position{}, err
	}
	return p.s.startByPosition(ctx, p.s.dump.Position)
}

func (byPosition) enterFile(*binlogstore.Head) (bool, error) { return false, nil }
func (byPosition) choose(*binlogstore.Span) (choice, error)  { return send, nil }
func (byPosition) advanced(choice) bool                      { return false }
func (byPosition) reportSkips()                              {}
func (byPosition) canSkip(*binlogstore.Problem) bool         { return false }
func (byPosition) pastStop(*replay.Limit) gtid.Set           { return gtid.Set{} }
