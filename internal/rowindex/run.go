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
	// open is the index of the newest file up to indexed. seen is where that file ended at the last look.
	open          *index
	indexed, seen binlog.Position
	working       time.Time
}

// Run indexes until ctx ends.
func (x *Indexer) Run(ctx context.Context) {
	x.own = x.Archive.State().End.File
	for retry.Sleep(ctx, lookEvery) == nil {
		if resets := x.Archive.Resets(); resets != x.resets {
			x.resets, x.first, x.open, x.indexed = resets, "", nil, binlog.Position{}
		}
		end := x.Archive.State().End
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
	if err := x.extend(ctx, binlog.Position{File: file.Name, Offset: file.Bytes}, binlogstore.SidecarRows); err != nil {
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
	return x.extend(ctx, end, binlogstore.SidecarOpenRows)
}

func (x *Indexer) extend(ctx context.Context, end binlog.Position, kind binlogstore.SidecarKind) error {
	if x.open == nil || x.indexed.File != end.File {
		stored, _ := x.Archive.ReadSidecar(ctx, end.File, binlogstore.SidecarOpenRows) // a missing one is empty
		x.open = decodeIndex(stored)
	}
	x.indexed, x.working = end, time.Now()
	history, err := x.History(ctx, end)
	if err == nil {
		err = x.open.extend(ctx, x.Archive, history, end, func() { x.pause(ctx) })
	}
	if err != nil {
		x.open = &index{}
		return err
	}
	return x.Archive.WriteSidecar(end.File, kind, x.open.encode())
}

func (x *Indexer) pause(ctx context.Context) {
	if worked := time.Since(x.working); worked >= workFor {
		_ = retry.Sleep(ctx, restFactor*min(worked, time.Second)) // the next read reports a cancellation
		x.working = time.Now()
	}
}
