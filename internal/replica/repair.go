package replica

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/retry"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// repairInterval is how often the archive is asked for closed files to fetch again. It looks for them no more often.
const repairInterval = 2 * time.Second

// rewind is the Writer's Rewind, with the newest file fetched again if it is damaged
// and the source has it. The error is a *Cause if that is worth another try.
func (a *attempt) rewind() error {
	err := a.writer.Rewind()
	if !a.writer.NeedsRepair() {
		return err
	}
	switch err := a.writer.Repair(a.ctx, a.fetchAgain); {
	case errors.Is(err, binlogstore.ErrNoCopy):
		a.tracker.log.WithError(err).Warn("cannot fetch the damaged newest file again")
	case err != nil:
		return err
	}
	return a.writer.Rewind()
}

// repairClosedFiles runs beside the dump, so that it delays no acknowledgement.
func (a *attempt) repairClosedFiles(ctx context.Context) {
	for retry.Sleep(ctx, repairInterval) == nil {
		a.writer.RepairClosed(ctx, a.fetchAgain)
	}
}

// fetchAgain implements binlogstore.Fetcher. Its connection is no replica's, so the
// source neither ends the other dump for it nor takes it for an acknowledgement.
func (a *attempt) fetchAgain(ctx context.Context, name string, to io.Writer) error {
	side := &attempt{ctx: ctx, archive: a.archive, tracker: a.tracker, target: a.target}
	defer side.disconnect()
	buffered := bufio.NewWriterSize(to, batchSize)
	feed, err := side.lookAt(name)
	if err == nil {
		err = copyFile(buffered, feed)
	}
	// The error of a write stays with the buffer, which tells it from the source's.
	if errWrite := buffered.Flush(); errWrite != nil || err == nil {
		return errWrite
	}
	if _, refused := asRefusal(err, protocol.CodeFatal); refused || errors.As(err, new(invalidEventError)) {
		return fmt.Errorf("%w: %v", binlogstore.ErrNoCopy, err) //nolint:errorlint // a Cause inside is not the attempt's
	}
	return explain(err, a.url)
}

// copyFile writes the file that a feed has just opened, up to the next or to the dump's end.
func copyFile(to io.Writer, from *dumpReader) error {
	p := piece{kind: stored, bytes: from.description}
	for p.kind == stored {
		_, err := to.Write(p.bytes)
		if err == nil {
			p, err = from.next()
		}
		if errors.Is(err, client.ErrEnded) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// lookAt connects, and returns a feed that has read the named file's Format_description.
func (a *attempt) lookAt(name string) (_ *dumpReader, err error) {
	if a.conn, err = a.dial(a.ctx); err != nil {
		return nil, err
	}
	if a.server, err = describe(a.conn, a.url); err != nil {
		return nil, err
	}
	if a.server.transformed {
		return nil, protocol.Errorf(protocol.CodeFatal, "this account's stream is transformed, so it has no copy of %s; use an account without a transform", name)
	}
	feed, err := a.dump(binlog.Position{File: name, Offset: binlog.FirstOffset}, forReading)
	if err != nil {
		return nil, err
	}
	return feed, feed.open(nil)
}
