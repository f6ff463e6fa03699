package binlogstore

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/binlogstore/internal/rewrite"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// firstEventOnly keeps the first event that it is sent, and ends the sending.
type firstEventOnly struct{ event binlog.Event }

func (w *firstEventOnly) Write(data []byte) (int, error) {
	w.event = bytes.Clone(data[:min(len(data), binlog.Event(data).Size())])
	return 0, logfile.ErrEnough
}

// Fingerprint returns that of the archive's transaction with a GTID.
func (s searcher) Fingerprint(ctx context.Context, g gtid.GTID) (rewrite.Fingerprint, error) {
	a := s.archive
	t, err := a.FindGTID(ctx, g)
	if err != nil {
		return rewrite.Fingerprint{}, err
	}
	return a.fingerprintAt(ctx, t.Position)
}

// LastFingerprint returns that of the archive's last transaction, and the zero value if it has none.
func (a *Archive) LastFingerprint(ctx context.Context) (Fingerprint, error) {
	for _, f := range slices.Backward(a.files.List().Files) {
		if f.View().Transactions == 0 {
			continue
		}
		_, x, err := f.Load(ctx)
		if err != nil {
			return Fingerprint{}, err
		}
		at, err := a.lastTransactionIn(ctx, f, x)
		if err != nil {
			return Fingerprint{}, err
		}
		return a.fingerprintAt(ctx, at)
	}
	return Fingerprint{}, nil
}

func (a *Archive) fingerprintAt(ctx context.Context, at binlog.Position) (Fingerprint, error) {
	opening, head, err := a.eventAt(ctx, at)
	if err != nil {
		return Fingerprint{}, err
	}
	scanner := binlog.NewScanner(head.Format)
	if _, err = scanner.Scan(opening); err != nil || !scanner.InTransaction() {
		return FingerprintOf(opening, &scanner), err
	}
	if head.Format.Flavor() == gtid.MySQL && a.isViewChange(ctx, at, opening) {
		return Fingerprint{Local: true}, nil
	}
	at.Offset += int64(opening.Size())
	second, _, err := a.eventAt(ctx, at)
	if err != nil {
		return Fingerprint{}, err
	}
	return FingerprintOf(opening, &scanner).WithSecond(second), nil
}

// FingerprintOf takes a transaction's first event and the scanner that has just seen it.
// If the transaction has a second event, WithSecond completes the result.
func FingerprintOf(opening binlog.Event, s *binlog.Scanner) Fingerprint {
	return rewrite.FingerprintOf(opening, s)
}

// isViewChange reports whether a transaction is one of Group Replication's: a Gtid event, BEGIN and a View_change event.
func (a *Archive) isViewChange(ctx context.Context, at binlog.Position, e binlog.Event) bool {
	for _, want := range []binlog.Type{binlog.TypeQuery, binlog.TypeViewChange} {
		var err error
		at.Offset += int64(e.Size())
		if e, _, err = a.eventAt(ctx, at); err != nil || e.Type() != want {
			return false
		}
	}
	return true
}

// eventAt returns the event at a position, or the start of an oversized one, and the head of its file.
func (a *Archive) eventAt(ctx context.Context, at binlog.Position) (binlog.Event, *Head, error) {
	c, err := a.OpenCursor(ctx, at)
	if err != nil {
		return nil, nil, err
	}
	defer c.Close()
	head := c.head
	var first firstEventOnly
	for _, err := range c.Spans(ctx, nil) {
		if err == nil {
			err = c.Send(ctx, &first)
		}
		if errors.Is(err, logfile.ErrEnough) {
			return first.event, head, nil
		} else if err != nil {
			return nil, nil, err
		}
	}
	return nil, nil, logfile.NotFound("the archive has no event at %s", at)
}

// HoldsTransaction reports whether another server's transaction is the archive's own of that GTID.
func (a *Archive) HoldsTransaction(ctx context.Context, g gtid.GTID, theirs Fingerprint) (bool, error) {
	ours, err := searcher{a}.Fingerprint(ctx, g)
	return err == nil && ours.Matches(theirs), err
}

// A searcher answers the questions that rewriting and importing have about an archive's transactions.
type searcher struct{ archive *Archive }

func (s searcher) Logged() (gtid.Flavor, gtid.Set) {
	state := s.archive.stateOfFiles()
	return state.Flavor, state.Executed
}

func (s searcher) HistoryBefore(ctx context.Context, f *logfile.File, v *logfile.View) (gtid.Set, error) {
	unlisted := slices.DeleteFunc(v.GTIDs.DomainEnds(), func(g gtid.GTID) bool { return v.Previous.LastNumber(g.Domain) > 0 })
	if len(unlisted) == 0 {
		return v.Previous, nil
	}
	c, err := s.archive.cursorIn(ctx, s.archive.files.List(), f, binlog.FirstOffset)
	if err != nil {
		return gtid.Set{}, err
	}
	defer c.Close()
	before := v.Previous.Clone()
	mayBeginDomain := func(run *Span) bool {
		return !run.Listed || slices.ContainsFunc(unlisted, func(g gtid.GTID) bool { return run.GTIDs.LastNumber(g.Domain) > 0 })
	}
	for span, err := range c.Spans(ctx, mayBeginDomain) {
		if IsProblem(err) {
			break // only in a file of the archive, which the import may be about to repair
		} else if err != nil {
			return gtid.Set{}, err
		}
		first := span.GTID
		i := slices.IndexFunc(unlisted, func(g gtid.GTID) bool { return g.Domain == first.Domain })
		if !span.Begins || i < 0 {
			continue
		}
		if first.Number > 1 {
			first.Number--
			before.Add(first)
		}
		unlisted = slices.Delete(unlisted, i, i+1)
		if len(unlisted) == 0 {
			break
		}
	}
	return before, nil
}
