package dump

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/transform"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/server/internal/replay"
)

// A transformer passes spans through a policy's transform and repairs.
type transformer struct {
	transform *transform.Transform
	repairs   *transform.Repairs
	stream    *transform.Stream
	feed      *decode.Feed
	// out takes the events of the current span.
	out io.Writer
	// ahead is nil unless there is a backlog.
	ahead *transformAhead
}

func newTransformer(ctx context.Context, archive *binlogstore.Archive, rules *transform.Transform, repairs *transform.Repairs) *transformer {
	t := &transformer{transform: rules, repairs: repairs}
	t.stream = transform.NewStream(archive, rules, repairs, t)
	t.feed = decode.NewFeed(func(e *decode.Event) error { return t.stream.Add(ctx, e) })
	return t
}

func (t *transformer) Write(events []byte) (int, error) { return t.out.Write(events) }

// close may be called on nil.
func (t *transformer) close() {
	if t != nil {
		t.ahead.close()
		t.feed.Close()
		t.stream.Close()
	}
}

func (s *Sender) transformerFor(ctx context.Context, policy *replay.Policy, span *binlogstore.Span) (*transformer, error) {
	t := s.transformer
	if t == nil || t.transform != policy.Transform || t.repairs != policy.Repairs {
		t.close()
		t = newTransformer(ctx, s.source.Archive, policy.Transform, policy.Repairs)
		s.transformer = t
	}
	history := s.source.Schema.Loaded()
	if history == nil {
		var err error
		if history, err = s.source.Schema.History(ctx, span.EndPosition()); err != nil {
			return nil, err
		}
	}
	t.stream.SetHistory(history)
	t.feed.Begin(s.format, span.Position)
	return t, nil
}

// checkConflicts stops the stream at a transaction that depends on a skipped one. It reports whether a run holds one.
func (s *Sender) checkConflicts(ctx context.Context, policy *replay.Policy, span *binlogstore.Span) (inRun bool, _ error) {
	if err := policy.Repairs.ScanTo(ctx, s.source.Schema, span.EndPosition()); err != nil || policy.Rules.Merge {
		return false, err
	}
	conflicts := policy.Repairs.Conflicts(policy.Transform, span.EndPosition())
	if len(conflicts) == 0 || span.Kind == binlogstore.SpanRun {
		return len(conflicts) > 0, nil
	}
	return false, refuse("%v", replay.ConflictError(conflicts))
}

// checkRelay refuses to send a binlogd what it would store as the source's own bytes.
func (s *Sender) checkRelay(policy *replay.Policy, c choice, at binlog.Position) error {
	switch {
	case !s.isBinlogd:
	case c == sendEmpty || policy.Transform == nil && !s.client.takesTransformed:
		return refuse("This account skips the transaction at %s, or an earlier one, and a binlogd that follows it would store files that "+
			"differ from the source's. Fetch with an account that has no skips, "+
			"and give --skip to the binlogd that serves the replicas", at)
	case !s.client.takesTransformed:
		return protocol.Errorf(protocol.CodeRetry, "This account's stream is transformed, and this binlogd expects a copy of the source's files; "+
			"it adapts when it reconnects, unless it needs an upgrade")
	}
	return nil
}

// sendChanged sends a run, or all of the transaction that span begins, in another form than it is stored in.
func (s *Sender) sendChanged(ctx context.Context, span *binlogstore.Span, c choice) error {
	policy, start := s.lastPolicy, span.Position
	if err := s.checkRelay(policy, c, start); err != nil {
		return err
	}
	s.selector.reportSkips()
	s.noteSending(span)
	out, into := s.destination(span), io.Writer(&s.spool)
	defer s.spool.Reset()
	if policy.Rules.Compaction != nil {
		s.leavePositions(start)
	}
	if s.resume.File == "" && !s.needsSpool(policy, span) {
		into = out
	}
	var err error
	if c == sendEmpty {
		span, err = s.writeEmpty(ctx, span, into)
	} else {
		span, err = s.writeTransformed(ctx, policy, span, into)
	}
	if err == nil && into != out {
		err = s.sendSpooled(binlogstore.Transaction{Position: start, End: span.End}, out)
	}
	if refusal, ok := errors.AsType[*transform.RefusalError](err); ok {
		return s.refusalOf(refusal)
	} else if err != nil {
		return err
	}
	s.drifted = s.drifted || s.isServer && !s.countsBytes
	s.noteSending(span)
	return cmp.Or(s.flushFirst(span), s.advance(span, send))
}

// refusalOf lets a replica try again if the next snapshot of the source may bring what is missing.
func (s *Sender) refusalOf(refusal *transform.RefusalError) error {
	if refusal.Unknown && s.source.Archive.State().Fetching {
		return protocol.Errorf(protocol.CodeRetry, "%v", refusal)
	}
	return refuse("%v", refusal)
}

// writeTransformed returns the last span that it has read.
func (s *Sender) writeTransformed(ctx context.Context, policy *replay.Policy, span *binlogstore.Span, out io.Writer) (*binlogstore.Span, error) {
	t, err := s.transformerFor(ctx, policy, span)
	if err != nil {
		return nil, err
	}
	t.out = out
	if sent, err := s.sendAhead(ctx, t, span); sent {
		return span, err
	}
	for ; err == nil; span, err = s.cursor.Next(ctx) {
		if err := s.cursor.Send(ctx, t.feed); err != nil || span.Kind != binlogstore.SpanTransaction || span.Ends {
			return span, err
		}
	}
	return nil, err
}

// A firstEvent is an io.Writer that keeps a transaction's Gtid event or, in a log without those,
// the header of its first event.
type firstEvent struct{ event binlog.Event }

func (f *firstEvent) Write(events []byte) (int, error) {
	if e := binlog.Event(events); f.event == nil && e.Type().IsGTID() {
		f.event = slices.Clone(e[:min(e.Size(), len(e))])
	} else if f.event == nil {
		f.event = slices.Clone(e[:binlog.HeaderSize])
	}
	return len(events), nil
}

// writeEmpty reads no more of a transaction than its first span, and returns its last.
func (s *Sender) writeEmpty(ctx context.Context, span *binlogstore.Span, out io.Writer) (*binlogstore.Span, error) {
	t := binlogstore.Transaction{GTID: span.GTID, Position: span.Position}
	var first firstEvent
	err := s.cursor.Send(ctx, &first)
	for err == nil && !span.Ends {
		span, err = s.cursor.Next(ctx)
	}
	if err != nil {
		return nil, err
	}
	t.End = span.End
	_, err = out.Write(transform.AppendEmpty(nil, s.format, first.event, t))
	return span, err
}
