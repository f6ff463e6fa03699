// Package replay resolves an account's replay policy against one archive: the position at which
// its streams stop, the ranges of transactions that are sent empty, and when each transaction
// is due. It also checks the account's transform. Package dump applies the result.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/transform"
)

// Rules are a policy as an operator writes it; see server.Replay and server.Transform.
type Rules struct {
	StopBefore, StopAfter string
	Skip, Applied         []string
	Merge                 bool
	Delay                 time.Duration
	Speed                 float64
	Transform             transform.Rules
	Compaction            *transform.Compaction
}

// HasPoints reports whether r names anything that must be found in an archive.
func (r Rules) HasPoints() bool {
	return r.StopBefore != "" || r.StopAfter != "" || len(r.Skip)+len(r.Applied) > 0
}

// NeedsArchive reports whether r must be checked against one before anything is sent.
func (r Rules) NeedsArchive() bool { return r.HasPoints() || !r.Transform.IsZero() }

func (r Rules) check() error {
	switch {
	case r.StopBefore != "" && r.StopAfter != "":
		return errors.New("there is both a stop-before and a stop-after; keep one")
	case r.Delay < 0:
		return errors.New("the delay is negative; make it positive, or zero for none")
	case !(r.Speed >= 0) || math.IsInf(r.Speed, 0):
		return fmt.Errorf("the speed is %v; make it a positive number, or zero for no limit", r.Speed)
	}
	return nil
}

// A RulesError reports rules that are invalid whatever the archive holds.
type RulesError struct{ error }

func (e RulesError) Unwrap() error { return e.error }

// A Policy is safe for concurrent use. The zero Policy sends everything at once.
type Policy struct {
	Rules Rules
	// Stop is nil if there is none.
	Stop  *Stop
	Skips Skips
	// Transform and Repairs are nil if the rules need none.
	Transform *transform.Transform
	Repairs   *transform.Repairs
	// Explanations tell the operator how each point was resolved, one line each.
	Explanations []string
	// Warnings are about rules that may not do what was meant.
	Warnings []string

	// Pending is set while the points have not been searched for, and Refusal says why they
	// could not be found. In both cases the account must be sent nothing.
	Pending bool
	Refusal error
	// resolved is the last policy before a refused one, whose points Resolve can reuse.
	resolved *Policy

	// resets is the archive's count of resets when the points were found.
	resets   int
	replaced chan struct{}
}

// Resolve returns the policy that replaces p, with the points of the new rules found in the
// archive. Relative and local times are read as of now. A stop or a list of skips that is the
// same as in p keeps its positions, even if its file has been purged since.
func (p *Policy) Resolve(ctx context.Context, archive *binlogstore.Archive, definitions *schema.Tracker, rules Rules, now time.Time) (*Policy, error) {
	t, err := transform.New(rules.Transform)
	if err = cmp.Or(rules.check(), err); err != nil {
		return nil, RulesError{err}
	}
	p = p.lastResolved()
	next := &Policy{Rules: rules, Transform: t, resets: archive.Resets()}
	r, sameHistory := resolver{archive, definitions, now, next}, p.resets == next.resets
	if sameHistory && rules.StopBefore == p.Rules.StopBefore && rules.StopAfter == p.Rules.StopAfter {
		next.Stop = p.Stop
	} else if err := r.stop(ctx); err != nil {
		return nil, fmt.Errorf("stop: %w", err)
	}
	if sameHistory && slices.Equal(rules.Skip, p.Rules.Skip) && slices.Equal(rules.Applied, p.Rules.Applied) {
		next.Skips, next.Repairs = p.Skips, p.Repairs
	} else if err := r.skips(ctx); err != nil {
		if archive.State().Flavor == 0 {
			err = fmt.Errorf("%w; leave the skip out, and add it by a reload once that transaction has arrived", err)
		}
		return nil, fmt.Errorf("skip: %w", err)
	}
	if err := r.checkRepairs(ctx); err != nil {
		return nil, fmt.Errorf("skip: %w", err)
	}
	if err := r.checkTransform(ctx); err != nil {
		return nil, err
	}
	return next, nil
}

// IsStale reports whether p's positions are those of a history that the archive no longer holds.
func (p *Policy) IsStale(archive *binlogstore.Archive) bool {
	return p.Rules.HasPoints() && !p.Pending && p.resets != archive.Resets()
}

// A resolver fills in a policy from its rules.
type resolver struct {
	archive     *binlogstore.Archive
	definitions *schema.Tracker
	now         time.Time
	policy      *Policy
}

func (r resolver) explain(format string, args ...any) {
	r.policy.Explanations = append(r.policy.Explanations, fmt.Sprintf(format, args...))
}

// IsEmpty reports whether p leaves every stream as it is.
func (p *Policy) IsEmpty() bool {
	return !p.Rules.NeedsArchive() && p.Rules.Delay == 0 && p.Rules.Speed == 0
}

// Replaced returns a channel that is closed when another policy takes p's slot.
func (p *Policy) Replaced() <-chan struct{} { return p.replaced }

// A Slot holds the policy that is in force for one account. The zero Slot holds the
// zero Policy.
type Slot struct{ current atomic.Pointer[Policy] }

// Load returns the policy in force.
func (s *Slot) Load() *Policy {
	if p := s.current.Load(); p != nil {
		return p
	}
	s.current.CompareAndSwap(nil, &Policy{replaced: make(chan struct{})})
	return s.current.Load()
}

// Store puts p in force, and wakes the streams that wait under the old policy.
func (s *Slot) Store(p *Policy) {
	fresh := *p
	fresh.replaced = make(chan struct{})
	if old := s.current.Swap(&fresh); old != nil {
		close(old.replaced)
	}
}
