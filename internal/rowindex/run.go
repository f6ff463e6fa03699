package rowindex

import (
	"context"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/retry"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/sirupsen/logrus"
)

const (
	lookEvery = 2 * time.Second
	// leastBytes is the size below which reading a file, or the rest of it, is as quick as reading an index.
	leastBytes = 256 << 10
	// After working for workFor, an Indexer rests restFactor times as long, to leave the cores to fetching and serving.
	workFor, restFactor = 20 * time.Millisecond, 4
)

// An Indexer keeps the row indexes of a served archive up to date, behind its writer.
type Indexer struct {
	Archive *binlogstore.Archive
	// History returns the definitions up to a position.
	History func(context.Context, binlog.Position) (*schema.History, error)
	Log     logrus.FieldLogger

	// first is the oldest file that may lack an index, and own the first that this process has seen open.
	first, own string
	resets     int
	// history is the last that was used. A new one may define more tables.
	history *schema.History
	// open is the index of the newest file up to indexed. seen is where that file ended at the last look.
	open          *index
	indexed, seen binlog.Position
	working       time.Time
}

// Run indexes until ctx ends.
func (x *Indexer) Run(ctx context.Context) {
	x.own = x.Archive.State().End.File
	for retry.Sleep(ctx, lookEvery) == nil {
		resets, end := x.Archive.Resets(), x.Archive.State().End
		history, err := x.History(ctx, end)
		if err != nil {
			continue // the schema history reports that
		}
		if resets != x.resets || history != x.history {
			x.resets, x.history, x.first, x.open, x.indexed = resets, history, "", nil, binlog.Position{}
		}
		for _, file := range x.Archive.FileSummariesFrom(x.first) {
			var err error
			switch order := binlog.CompareFileNames(file.Name, end.File); {
			case ctx.Err() != nil || order > 0:
			case order < 0:
				err = x.indexClosed(ctx, file)
			default:
				x.first, err = file.Name, x.indexOpen(ctx, end)
			}
			if err != nil && ctx.Err() == nil {
				x.Log.WithError(err).WithField("file", file.Name).Debug("cannot build the row index")
			}
		}
	}
}

func (x *Indexer) indexClosed(ctx context.Context, summary binlogstore.FileSummary) error {
	// Older files are not fetched back from a bucket for this.
	isOwn := binlog.CompareFileNames(summary.Name, x.own) >= 0
	if summary.Storage == binlogstore.StorageBucket && !isOwn || summary.Storage == binlogstore.StoragePlain && summary.StoredBytes < leastBytes ||
		x.Archive.HasSidecar(summary.Name, binlogstore.SidecarRows) {
		return nil
	}
	file, err := x.Archive.File(ctx, summary.Name)
	if err != nil || file.Bytes < leastBytes {
		return err
	}
	if err := x.extend(ctx, binlog.Position{File: file.Name, Offset: file.Bytes}); err != nil {
		return err
	}
	for range x.open.undefinedTables { // so the index is not final
		return x.Archive.WriteSidecar(file.Name, binlogstore.SidecarOpenRows, x.open.encode())
	}
	if err := x.Archive.WriteSidecar(file.Name, binlogstore.SidecarRows, x.open.encode()); err != nil {
		return err
	}
	x.Archive.RemoveSidecar(file.Name, binlogstore.SidecarOpenRows)
	return nil
}

// indexOpen writes the whole index each time. So while the file grows, it waits for a sixteenth more.
func (x *Indexer) indexOpen(ctx context.Context, end binlog.Position) error {
	idle, done := end == x.seen, int64(0)
	if x.seen = end; x.indexed.File == end.File {
		done = x.indexed.Offset
	}
	if grown := end.Offset - done; grown < leastBytes || !idle && grown < done/16 {
		return nil
	}
	if err := x.extend(ctx, end); err != nil {
		return err
	}
	return x.Archive.WriteSidecar(end.File, binlogstore.SidecarOpenRows, x.open.encode())
}

func (x *Indexer) extend(ctx context.Context, end binlog.Position) error {
	if x.open == nil || x.indexed.File != end.File {
		x.open = x.resume(ctx, end.File)
	}
	x.indexed, x.working = end, time.Now()
	err := x.open.extend(ctx, x.Archive, x.history, end, func() { x.pause(ctx) })
	if err != nil {
		x.open = &index{}
	}
	return err
}

// resume returns what has been indexed of a file, or nothing if that lacks a table which is now defined.
func (x *Indexer) resume(ctx context.Context, file string) *index {
	stored, _ := x.Archive.ReadSidecar(ctx, file, binlogstore.SidecarOpenRows) // a missing one is empty
	begun := decodeIndex(stored)
	for name, offset := range begun.undefinedTables {
		if t, _ := x.history.Table(name, binlog.Position{File: file, Offset: offset}); t.Definition != nil {
			return &index{}
		}
	}
	return begun
}

func (x *Indexer) pause(ctx context.Context) {
	if worked := time.Since(x.working); worked >= workFor {
		_ = retry.Sleep(ctx, restFactor*min(worked, time.Second)) // the next read reports a cancellation
		x.working = time.Now()
	}
}
