package dump

import (
	"context"
	"errors"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/server/internal/replay"
)

// maxClockSkew is how far in the future a commit time may be and still be trusted.
const maxClockSkew = time.Minute

// errReloaded ends a wait because the replay policy has changed.
var errReloaded = errors.New("the replay policy has changed")

// currentPolicy returns the policy in force. The first time that it sees a new one, it reports
// an added skip that the stream has already passed.
func (s *Sender) currentPolicy() *replay.Policy {
	policy, old := s.policy.Load(), s.lastPolicy
	if policy == old || policy.Refusal != nil {
		return policy
	}
	s.lastPolicy = policy
	if old != nil && s.at.File != "" && s.onLateSkip != nil {
		if at, found := policy.Skips.FirstAdded(old.Skips); found && at.Compare(s.at) < 0 {
			s.onLateSkip(at)
		}
	}
	return policy
}

// CheckPolicy returns the error for the readers of an account whose policy cannot be
// applied to the archive, or nil.
func CheckPolicy(policy *replay.Policy, archive *binlogstore.Archive) error {
	switch cause := policy.Check(archive); {
	case cause == nil:
		return nil
	case replay.IsTemporary(cause):
		return protocol.Errorf(protocol.CodeRetry,
			"This account's policy cannot be applied for now; try again: %v", cause)
	default:
		// The advice comes first, since replicas keep only the start of a long message.
		return refuse("This account is refused until its policy is corrected and binlogd is reloaded with "+
			"SIGHUP: %v", cause)
	}
}

// chooseUnderPolicy is choose with the replay policy applied. It returns once the span is due,
// and decides again if the policy changes while it waits.
func (s *Sender) chooseUnderPolicy(ctx context.Context, span *binlogstore.Span) (choice, error) {
	if s.resume.File != "" {
		return s.chooseToResume(span)
	}
	for {
		policy := s.currentPolicy()
		if policy.Rules.Speed == 0 {
			s.pacer = replay.Pacer{}
		}
		continues := span.Kind == binlogstore.SpanTransaction && !span.Begins
		if continues && s.chosenAt.File == "" && policy.Transform != nil {
			return skip, refuse("This account's stream is transformed; start the reader at the beginning of a transaction")
		} else if continues || policy.IsEmpty() {
			return s.choose(span)
		}
		if c, err := s.applyPolicy(ctx, policy, span); !errors.Is(err, errReloaded) {
			return c, err
		}
	}
}

// chooseToResume does not wait, since the reader has been sent a part of the transaction already.
func (s *Sender) chooseToResume(span *binlogstore.Span) (choice, error) {
	policy := s.currentPolicy()
	switch err := CheckPolicy(policy, s.source.Archive); {
	case span.Kind == binlogstore.SpanRun:
		return split, err
	case policy.Skips.Overlaps(span.Position, span.End):
		return sendEmpty, err
	default:
		return sendTransformed, err
	}
}

func (s *Sender) applyPolicy(ctx context.Context, policy *replay.Policy, span *binlogstore.Span) (choice, error) {
	if err := CheckPolicy(policy, s.source.Archive); err != nil {
		return skip, err
	}
	limit, err := policy.Stop.ScanTo(ctx, span.EndPosition())
	switch {
	case err != nil:
		return skip, err
	case limit.ReachedBy(span.Position):
		return skip, s.waitAtStop(ctx, policy)
	case span.Kind == binlogstore.SpanRun && limit.ExceededBy(span.EndPosition()):
		return split, nil
	}
	c, err := s.choose(span)
	if err != nil || c != send || span.Kind == binlogstore.SpanEvent {
		return c, err
	}
	hasConflict, err := s.checkConflicts(ctx, policy, span)
	if policy.Skips.Overlaps(span.Position, span.End) {
		c = sendEmpty
	} else if policy.Transform != nil || policy.Repairs.MayChange(span) {
		c = sendTransformed
	}
	switch {
	case err != nil:
		return skip, err
	case span.Kind != binlogstore.SpanRun:
		return c, s.waitUntilDue(ctx, policy, span)
	case hasConflict || c == sendEmpty || c == sendTransformed && s.needsSpool(policy, span) || !s.isAllDue(policy.Rules, span):
		return split, nil
	}
	return c, nil
}

// waitIfAtStop blocks while the reader is at its stop point, so that it learns nothing of what
// follows: a new file, a gap, corruption or the archive's end.
func (s *Sender) waitIfAtStop(ctx context.Context) error {
	for {
		policy := s.currentPolicy()
		if err := CheckPolicy(policy, s.source.Archive); err != nil {
			return err
		}
		limit, err := policy.Stop.ScanTo(ctx, s.at)
		if err != nil || s.at.File == "" || !limit.ReachedBy(s.at) {
			return err
		}
		if err := s.waitAtStop(ctx, policy); !errors.Is(err, errReloaded) {
			return err
		}
	}
}

// waitAtStop always returns an error: errReloaded, or why the dump is over.
func (s *Sender) waitAtStop(ctx context.Context, policy *replay.Policy) error {
	if err := s.checkNotPast(ctx, policy.Stop, s.at); err != nil {
		return err
	}
	s.selector.reportSkips()
	if err := s.out.flush(); err != nil {
		return err
	}
	if s.onStopReached != nil {
		s.onStopReached(policy.Stop.Known())
	}
	if !s.dump.Blocks() {
		return errDone
	}
	s.pacer = replay.Pacer{} // or the replay would speed up to make up for this wait
	s.setHold(true, time.Time{})
	defer s.setHold(false, time.Time{})
	return s.sleep(ctx, policy, nil)
}

// checkNotPast refuses a reader whose position is after the stop, or whose GTIDs include a
// transaction after it.
func (s *Sender) checkNotPast(ctx context.Context, stop *replay.Stop, at binlog.Position) error {
	limit, err := stop.ScanTo(ctx, s.source.Archive.State().End)
	if err != nil || !limit.Final {
		return err
	}
	if extra := s.selector.pastStop(limit); !extra.IsEmpty() {
		return errPastStop(stop, "it has "+extra.String())
	}
	past, err := stop.IsPast(ctx, at)
	if past && err == nil {
		return errPastStop(stop, "it is at "+at.String())
	}
	return err
}

func errPastStop(stop *replay.Stop, evidence string) error {
	return refuse("This reader is past its account's stop point, %s (%s): %.150s. "+
		"Restore it from an earlier backup, or move the stop point",
		stop.Stop, stop.Known().At, evidence)
}

// isAllDue reports whether a run can be sent without checking each commit time.
func (s *Sender) isAllDue(rules replay.Rules, run *binlogstore.Span) bool {
	if rules.Delay == 0 && rules.Speed == 0 {
		return true
	}
	_, latest := run.CommitTimes()
	now := time.Now()
	return !latest.IsZero() && !s.pacer.Due(rules, latest, now).After(now) && !s.pacer.NeedsFirst()
}

func (s *Sender) waitUntilDue(ctx context.Context, policy *replay.Policy, transaction *binlogstore.Span) error {
	_, committed := transaction.CommitTimes()
	var earliest time.Time
	if time.Until(committed) > maxClockSkew {
		// Such a time comes from SET timestamp or a wrong clock, and could hold the stream for years.
		committed, earliest = time.Time{}, time.Now().Add(policy.Rules.Delay)
	}
	for {
		now := time.Now()
		due := s.pacer.Due(policy.Rules, committed, now)
		if earliest.After(due) {
			due = earliest
		}
		if !due.After(now) {
			s.pacer.Sent(committed, now)
			return nil
		}
		s.selector.reportSkips()
		s.setHold(false, due)
		err := s.sleep(ctx, policy, time.After(due.Sub(now)))
		s.setHold(false, time.Time{})
		if err != nil {
			return err
		}
	}
}

func (s *Sender) setHold(reached bool, until time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.progress.Reached, s.progress.HeldUntil = reached, until
}
