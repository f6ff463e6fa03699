package dump

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// errDone ends a dump that has sent all that was asked for.
var errDone = errors.New("the dump is complete")

// stream returns nil when the dump is complete.
func (s *Sender) stream(ctx context.Context) error {
	if err := s.openOrWait(ctx); err != nil {
		return s.withSourceHint(err)
	}
	defer s.cursor.Close()
	defer func() { s.transformer.close(); s.compactor.Close() }()
	for ctx.Err() == nil {
		if err := s.step(ctx); errors.Is(err, errDone) {
			return nil
		} else if err != nil && !errors.Is(err, errReloaded) {
			return err
		}
	}
	return context.Cause(ctx)
}

// withSourceHint adds the likely cause to the error for an unknown position, if another source
// has used the same file name.
func (s *Sender) withSourceHint(err error) error {
	if _, positional := s.selector.(byPosition); !positional || !errors.Is(err, binlogstore.ErrNotFound) {
		return err
	}
	if _, used := s.source.Archive.SourceNames().UsedBy(s.dump.Position.File); !used {
		return err
	}
	return fmt.Errorf("%w; the archive has changed source, and this may be the other server's position: "+
		"replicate by GTID", err)
}

func (s *Sender) open(ctx context.Context) error {
	if _, err := s.policy.Await(ctx); err != nil {
		return err
	}
	if err := CheckPolicy(s.currentPolicy(), s.source.Archive); err != nil {
		return err
	}
	s.resume = binlog.Position{}
	start, err := s.selector.start(ctx)
	if err == nil {
		start, err = s.rewind(ctx, start)
	}
	if err != nil {
		return err
	}
	if s.cursor, err = s.source.Archive.OpenCursor(ctx, start); err != nil {
		return err
	}
	position := start
	if s.resume.File != "" {
		position.Offset++ // the reader already has the start of that transaction
	}
	if stop := s.currentPolicy().Stop; stop != nil {
		if err := s.checkNotPast(ctx, stop, position); err != nil {
			s.cursor.Close()
			return err
		}
	}
	if start.File != "" {
		s.begin(start)
	}
	return nil
}

func (s *Sender) begin(start binlog.Position) {
	s.moveTo(start)
	s.mu.Lock()
	s.progress.Start = start
	s.mu.Unlock()
	if s.onStart != nil {
		s.onStart(start)
	}
}

func (s *Sender) step(ctx context.Context) error {
	policy := s.currentPolicy()
	span, err := s.cursor.Next(ctx)
	if err != nil {
		if stopped := s.waitIfAtStop(ctx); stopped != nil {
			return stopped
		}
	}
	if errors.Is(err, io.EOF) {
		span, err = s.waitForSpan(ctx, policy)
	}
	if err != nil {
		return s.skipCorruption(err)
	}
	if span.Kind == binlogstore.SpanHead {
		return s.beginFile(ctx, span)
	}
	if s.isInWindow(span) {
		return s.passWindow(ctx, span)
	}
	if err := s.recheckUnlogged(ctx, span); err != nil {
		return err
	}
	var c choice
	if s.cdc != nil {
		c, err = s.chooseForCDC(ctx, span)
	} else {
		c, err = s.chooseUnderPolicy(ctx, span)
	}
	sent := false
	if err == nil && c != skip {
		sent, err = s.sendWindow(ctx, span)
	}
	switch {
	case err != nil:
		return err
	case sent:
		return s.passWindow(ctx, span)
	case c == split:
		return s.cursor.Split(ctx)
	case c == sendEmpty || c == sendTransformed:
		return s.sendChanged(ctx, span, c)
	case c == send:
		if err := s.send(ctx, span); err != nil {
			return err
		}
	}
	return s.advance(span, c)
}

func (s *Sender) skipCorruption(err error) error {
	problem, ok := errors.AsType[*binlogstore.Problem](err)
	if !ok || problem.Kind != binlogstore.ProblemDamage || !s.selector.canSkip(problem) {
		return err
	}
	s.moveTo(problem.Resume)
	s.selector.advanced(skip)
	return nil
}

// choose asks the selector once for each transaction, however many spans it has. A transaction
// in the middle of which the dump starts is sent.
func (s *Sender) choose(span *binlogstore.Span) (c choice, err error) {
	if span.Kind != binlogstore.SpanTransaction {
		return s.selector.choose(span)
	}
	if span.Begins && span.Position != s.chosenAt {
		s.chosenAt = span.Position
		s.choice, err = s.selector.choose(span)
	}
	return s.choice, err
}

func (s *Sender) advance(span *binlogstore.Span, c choice) error {
	s.moveTo(span.EndPosition())
	if span.Kind == binlogstore.SpanTransaction && !span.Ends {
		return s.limitMemory()
	}
	if s.selector.advanced(c) {
		return errDone
	}
	if span.RotatesTo != "" {
		// The reader is now in the next file, and rejects a heartbeat that names the old one.
		s.moveTo(binlog.Position{File: span.RotatesTo, Offset: binlog.FirstOffset})
		s.drifted = false
	}
	return cmp.Or(s.limitMemory(), s.keepAlive(c))
}

// keepAlive sends a heartbeat each period while everything is being skipped. In files that are
// not indexed yet, that can take longer than the reader's timeout.
func (s *Sender) keepAlive(c choice) error {
	switch {
	case c != skip || s.client.heartbeat == 0:
		s.silentSince = time.Time{}
	case s.silentSince.IsZero():
		s.silentSince = time.Now()
	case time.Since(s.silentSince) >= s.client.heartbeat:
		s.sendHeartbeat()
		return s.out.flush()
	}
	return nil
}
