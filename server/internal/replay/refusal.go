package replay

import (
	"context"
	"errors"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/transform"
)

var errStale = errors.New("the binlogs were reset or replaced after its stop and skips were looked up; " +
	"check those points")

// Refuse returns the policy that replaces p when [Policy.Resolve] has failed for rules.
func (p *Policy) Refuse(archive *binlogstore.Archive, rules Rules, cause error) *Policy {
	t, _ := transform.New(rules.Transform) // Resolve has accepted them
	return &Policy{Rules: rules, Transform: t, Refusal: cause, resolved: p.lastResolved(), resets: archive.Resets()}
}

func (p *Policy) lastResolved() *Policy {
	switch {
	case p.Pending:
		return new(Policy)
	case p.Refusal != nil:
		return p.resolved
	}
	return p
}

// Check returns why p's account must be sent nothing, or nil.
func (p *Policy) Check(archive *binlogstore.Archive) error {
	if p.IsStale(archive) {
		return errStale
	}
	return p.Refusal
}

// IsTemporary reports whether a refusal came from a failure to read the archive, as
// when its bucket is down, or from definitions that are still to come, and not from what the archive holds.
func IsTemporary(refusal error) bool {
	for _, permanent := range []error{
		errStale, errHalfOfPair, errConflicts, binlogstore.ErrNotFound, binlogstore.ErrEmpty, point.ErrEmptyRange,
	} {
		if errors.Is(refusal, permanent) {
			return false
		}
	}
	if cause, ok := errors.AsType[*transform.RefusalError](refusal); ok {
		return cause.Unknown
	}
	_, isInvalid := errors.AsType[RulesError](refusal)
	return !binlogstore.IsProblem(refusal) && !isInvalid
}

// Await returns the policy in force once it is not Pending.
func (s *Slot) Await(ctx context.Context) (*Policy, error) {
	for {
		policy := s.Load()
		if !policy.Pending {
			return policy, nil
		}
		select {
		case <-policy.Replaced():
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
