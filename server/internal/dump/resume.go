package dump

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/transform"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
	"github.com/binlogd/binlogd/server/internal/replay"
)

// A changed transaction has other sizes than the stored one, and readers differ in how they keep their position.
//
//   - Clients take it from each event's header, which keeps the stored event's end.
//   - Replicas by GTID add up sizes, but use the sum only to check heartbeats. A Rotate corrects it before one.
//   - Replicas by position add up sizes, and reconnect there. A transaction that has shrunk is padded or
//     followed by a Rotate, and one that has grown is sent under a [transform.PartName].
//
// A reader that reconnects inside a changed transaction gets the rest of it, which is made again.

// startByPosition returns where a position of the reader's is in the archive.
func (s *Sender) startByPosition(ctx context.Context, asked binlog.Position) (binlog.Position, error) {
	start, isPart := transform.ParsePartName(asked.File)
	if !isPart {
		return s.source.Archive.WidenPosition(ctx, asked)
	}
	t, err := s.source.Archive.FindPosition(ctx, start)
	switch {
	case err != nil || asked.Offset <= transform.MaxPartStart:
		return start, err
	case s.currentPolicy().Rules.Compaction != nil:
		return start, refuse("%s is within a restore's stream, which cannot be resumed there", asked)
	case t.Position != start:
		return start, refuse("%s is not the start of a transaction", start)
	case uint32(asked.Offset) == uint32(t.End):
		return binlog.Position{File: start.File, Offset: t.End}, nil
	}
	s.resume = asked
	return start, nil
}

// rewind moves a start that is inside a changed transaction back to that transaction's.
func (s *Sender) rewind(ctx context.Context, start binlog.Position) (binlog.Position, error) {
	policy := s.currentPolicy()
	if start.Offset <= binlog.FirstOffset || policy.Transform == nil && policy.Skips.Count == 0 {
		return start, nil
	}
	if err := policy.Repairs.ScanTo(ctx, s.source.Schema, start); err != nil || s.resume.File != "" {
		return start, err
	}
	t, err := s.source.Archive.FindPosition(ctx, start)
	switch {
	case errors.Is(err, binlogstore.ErrNotFound) || errors.Is(err, binlogstore.ErrAhead) || binlogstore.IsProblem(err):
		return start, nil // no transaction has that byte
	case err != nil || t.Position.Compare(start) >= 0 || !policy.Changes(t):
		return start, err
	}
	s.resume = start
	return t.Position, nil
}

// needsSpool reports whether the reader must be told of a changed transaction's size before it gets its events.
func (s *Sender) needsSpool(policy *replay.Policy, span *binlogstore.Span) bool {
	keepsSizes := policy.Transform.KeepsSizes() && !span.MayHoldStatements() && !policy.Repairs.MayChange(span) && !policy.Skips.Overlaps(span.Position, span.End)
	return s.countsBytes && !keepsSizes && policy.Rules.Compaction == nil
}

// sendSpooled sends the changed form of t, but for the events that the reader has.
func (s *Sender) sendSpooled(t binlogstore.Transaction, out io.Writer) (err error) {
	at, resume, padding := t.Position, s.resume, t.End-t.Position.Offset-s.spool.Size()
	if s.resume = (binlog.Position{}); s.countsBytes && padding < 0 {
		if at, err = s.partOf(t); err != nil {
			return err
		}
		if resume.File == "" {
			s.reposition(at)
		}
	}
	left := s.spool.Size()
	err = s.spool.Each(func(e binlog.Event) error {
		if left -= int64(len(e)); s.countsBytes {
			e, padding = s.pad(e, padding)
			at.Offset += int64(len(e))
			s.restamp(e, at.Offset, t.End, left == 0)
		} else {
			at.Offset = int64(e.EndPosition())
		}
		if resume.File == "" {
			_, err := out.Write(e)
			return err
		} else if resume.File == at.File && uint32(resume.Offset) == uint32(at.Offset) {
			resume = binlog.Position{}
		}
		return nil
	})
	end := binlog.Position{File: t.Position.File, Offset: t.End}
	switch {
	case err != nil:
		return err
	case resume.File != "":
		return refuse("%s is inside a transaction that this account is now sent in another form. Point the reader at %s or, if it has applied that "+
			"transaction, at %s, with CHANGE REPLICATION SOURCE (CHANGE MASTER), which discards the part that it has", resume, t.Position, end)
	case s.countsBytes && at != end && (at.File != end.File || s.client.flavor() == gtid.MySQL): // MariaDB moves ahead by the header
		s.reposition(end)
	}
	return nil
}

// restamp gives an event the end that the reader counts to. The last has the true one, which becomes the executed position.
func (s *Sender) restamp(e binlog.Event, counted, end int64, isLast bool) {
	if isLast {
		counted = end
	}
	if e.EndPosition() != uint32(counted) {
		e.SetEndPosition(uint32(counted))
		s.format.Seal(e)
	}
}

// partOf returns where a transaction that has grown begins under its own name. No event in it ends at
// the offset of its true end, which a reader asks for once it has all of it.
func (s *Sender) partOf(t binlogstore.Transaction) (binlog.Position, error) {
	start, size := binlog.Position{File: transform.PartName(t.Position), Offset: binlog.FirstOffset}, int64(0)
	if t.End > binlog.FirstOffset+s.spool.Size() {
		return start, nil
	}
	err := s.spool.Each(func(e binlog.Event) error {
		if size += int64(len(e)); uint32(binlog.FirstOffset+size) == uint32(t.End) {
			start.Offset++
		}
		return nil
	})
	return start, err
}

// maxStatusVars is below what any MySQL accepts.
const maxStatusVars = 3000

// pad lengthens a Query event by a status variable that MySQL does not know, and so skips. That saves a
// Rotate, for which a replica begins a new relay log. It returns the padding that is still needed.
func (s *Sender) pad(e binlog.Event, padding int64) (_ binlog.Event, left int64) {
	const unknownVariable = 0xff
	var q binlog.QueryEvent
	if padding <= 0 || e.Type() != binlog.TypeQuery || s.client.flavor() != gtid.MySQL ||
		q.Decode(s.format, e) != nil || int64(len(q.StatusVars))+padding > maxStatusVars {
		return e, padding
	}
	q.StatusVars = slices.Concat(q.StatusVars, bytes.Repeat([]byte{unknownVariable}, int(padding)))
	return binlog.WithBody(s.format, e, q.AppendBody(nil)), 0
}

// reposition tells a replica where it is.
func (s *Sender) reposition(at binlog.Position) {
	s.out.event(binlog.NewRotate(s.format, s.source.ServerID, at))
	s.sendFormatDescription(true, true) // MySQL 5.7 and MariaDB stop at a Rotate without a Format_description
}
