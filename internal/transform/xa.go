package transform

import (
	"context"
	"io"
	"slices"

	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/event"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A MySQL replica stops at an XA PREPARE that has changed nothing. Such a transaction is sent empty, and so must
// be its XA COMMIT or XA ROLLBACK, which says nothing of the tables. MariaDB takes both as they are.

// preparedXAs are those whose second half is still to come, by XID.
type preparedXAs struct {
	// sent has those that the Stream has read, and whether the reader got more than an empty transaction.
	sent map[string]bool
	// earlier has the starts of some that the reader got before it reconnected.
	earlier map[string]binlog.Position
	// read is whether the Stream has been given either half of one.
	read bool
}

// HasReadXA reports whether what the Stream has written bears on other transactions, or depends on them.
func (s *Stream) HasReadXA() bool { return s.prepared.read }

// addControl takes a statement that a server writes around changes.
func (s *Stream) addControl(ctx context.Context, e *decode.Event, verb binlog.Verb, xid string) (err error) {
	s.prepared.read = s.prepared.read || verb >= binlog.VerbXAStart
	if verb >= binlog.VerbRollbackTo {
		s.noteSerial()
	}
	switch {
	case s.format.Version.MariaDB && verb >= binlog.VerbXAStart:
		s.kept = true
	case verb == binlog.VerbXAStart:
		s.xid = xid
	case (verb == binlog.VerbXACommit || verb == binlog.VerbXARollback) && s.xid == "":
		var kept bool
		kept, err = s.wasKept(ctx, xid, e.Position)
		s.kept = s.kept || kept
	case s.xid == "" && len(s.out) > flushSize: // with savepoints
		err = s.keep()
	}
	return err
}

func (s *Stream) addPrepare(e *decode.Event) error {
	prepare, err := event.ParseXAPrepare(e.Format, e.Data)
	if err != nil {
		return e.Errorf("%w", err)
	}
	if s.kept = s.kept || s.xid == ""; !prepare.OnePhase && s.xid != "" {
		s.prepared.sent[s.xid] = s.kept
	}
	s.put(e)
	return nil
}

// wasKept reports whether the reader has the XA transaction that ends at a position.
func (s *Stream) wasKept(ctx context.Context, xid string, at binlog.Position) (bool, error) {
	defer delete(s.prepared.sent, xid)
	defer delete(s.prepared.earlier, xid)
	if kept, seen := s.prepared.sent[xid]; seen || !s.transform.hides() && !s.repairs.dropsBefore(at) {
		return kept || !seen, nil
	}
	start, err := s.findPrepare(ctx, xid, at)
	if err != nil || start.File == "" {
		return true, err
	}
	again := NewStream(s.archive, s.transform, s.repairs, io.Discard)
	defer again.Close()
	again.SetHistory(s.decoder.History)
	for e, err := range decode.Events(ctx, s.archive, start, decode.Options{}) {
		if err == nil {
			err = again.Add(ctx, e)
		}
		if err != nil || e.Ends() {
			return again.kept, err
		}
	}
	return true, nil
}

// findPrepare returns the zero Position if the first half is not in the archive.
func (s *Stream) findPrepare(ctx context.Context, xid string, before binlog.Position) (binlog.Position, error) {
	for _, file := range slices.Backward(s.archive.FileSummaries()) {
		from := binlog.Position{File: file.Name, Offset: binlog.FirstOffset}
		if s.prepared.earlier[xid].File != "" {
			break
		} else if from.Compare(before) >= 0 {
			continue
		}
		open, err := s.openXAs(ctx, from, before)
		if err != nil {
			return binlog.Position{}, err
		}
		for id, start := range open {
			if start.Compare(s.prepared.earlier[id]) > 0 {
				s.prepared.earlier[id] = start
			}
		}
	}
	return s.prepared.earlier[xid], nil
}

// openXAs reads one file, up to a position at most.
func (s *Stream) openXAs(ctx context.Context, from, until binlog.Position) (map[string]binlog.Position, error) {
	open, start := map[string]binlog.Position{}, from
	for e, err := range decode.Events(ctx, s.archive, from, decode.Options{Until: until, HeadersOnly: true}) {
		if err != nil || e.Position.File != from.File {
			return open, err
		} else if e.Begins() {
			start = e.Position
		}
		var q binlog.QueryEvent
		if e.Data.Type() != binlog.TypeQuery || len(e.Data) < e.Data.Size() || q.Decode(e.Format, e.Data) != nil {
			continue
		}
		if verb, xid := binlog.ParseVerb(q.Statement); verb == binlog.VerbXAStart {
			open[string(xid)] = start
		} else if verb == binlog.VerbXACommit || verb == binlog.VerbXARollback {
			delete(open, string(xid))
		}
	}
	return open, nil
}
