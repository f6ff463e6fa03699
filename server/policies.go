package server

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/binlogd/binlogd/internal/retry"
	"github.com/binlogd/binlogd/internal/status"
	"github.com/binlogd/binlogd/internal/transform"
	"github.com/binlogd/binlogd/server/internal/replay"
)

const (
	// minRetryInterval is the minimum time between two searches for the points of refused accounts.
	minRetryInterval = 2 * time.Second
	// retryIdleFactor limits the load: after a search, wait at least this many times its duration.
	retryIdleFactor = 20
)

// policies holds the replay policy of each account. An account that a reload removes keeps its
// last policy, so that its connections still obey it while they are being closed.
type policies struct {
	mu    sync.Mutex
	slots map[string]*replay.Slot
}

func (p *policies) of(account string) *replay.Slot {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.slots == nil {
		p.slots = map[string]*replay.Slot{}
	}
	if p.slots[account] == nil {
		p.slots[account] = new(replay.Slot)
	}
	return p.slots[account]
}

func rulesOf(account Account) replay.Rules {
	r, t := account.Replay, transform.Rules(account.Transform)
	// Each list is a copy, and nil if empty.
	for _, list := range []*[]string{&r.Skip, &r.Applied, &t.Include, &t.Exclude, &t.RenameDB, &t.Mask} {
		*list = slices.Concat(*list)
	}
	t.MaskKey = slices.Concat(t.MaskKey)
	return replay.Rules{
		StopBefore: r.StopBefore, StopAfter: r.StopAfter, Skip: r.Skip, Applied: r.Applied, Merge: r.Merge,
		Delay: r.Delay, Speed: r.Speed, Transform: t, Compaction: r.Compaction,
	}
}

// postponePolicies makes the accounts that have points or a transform wait for the next reload, and
// returns the others.
func (s *Server) postponePolicies(accounts []Account) (others []Account) {
	for _, account := range accounts {
		if rules := rulesOf(account); rules.NeedsArchive() {
			s.policies.of(account.Name).Store(&replay.Policy{Rules: rules, Pending: true})
		} else {
			others = append(others, account)
		}
	}
	return others
}

// resolvePolicies returns the policies that differ from those in force, by account.
func (s *Server) resolvePolicies(ctx context.Context, accounts []Account) (map[string]*replay.Policy, error) {
	changed, now := map[string]*replay.Policy{}, time.Now()
	for _, account := range accounts {
		rules, old := rulesOf(account), s.policies.of(account.Name).Load()
		if reflect.DeepEqual(rules, old.Rules) && !old.Pending && old.Check(s.archive) == nil {
			continue
		}
		policy, err := old.Resolve(ctx, s.archive, s.schema, rules, now)
		_, invalid := errors.AsType[replay.RulesError](err)
		switch {
		case err == nil:
			changed[account.Name] = policy
		case s.deferPolicies && !invalid && ctx.Err() == nil:
			changed[account.Name] = old.Refuse(s.archive, rules, err)
		default:
			return nil, fmt.Errorf("account %q: %w", account.Name, err)
		}
	}
	return changed, nil
}

func (s *Server) setPolicy(account string, policy *replay.Policy) {
	defer s.policies.of(account).Store(policy)
	log := s.log.WithField("user", account)
	if policy.Refusal != nil {
		log.WithField("reason", policy.Refusal.Error()).Error("account refused: its policy cannot be applied")
		return
	}
	log.WithField("policy", s.describeReplay(policy).String()).Info("replay policy set")
	for _, line := range policy.Explanations {
		log.Info(line)
	}
	for _, line := range policy.Warnings {
		log.Warn(line)
	}
}

// retryRefused lets a refused account in once its points can be found. They may not have
// arrived from the source yet, or have been in a bucket that was unavailable.
func (s *Server) retryRefused() {
	interval := minRetryInterval
	for retry.Sleep(s.ctx, interval) == nil {
		began := time.Now()
		for _, account := range s.access.Load().names {
			s.retryAccount(account)
		}
		interval = max(minRetryInterval, retryIdleFactor*time.Since(began))
	}
}

func (s *Server) retryAccount(account string) {
	slot := s.policies.of(account)
	old := slot.Load()
	if old.Refusal == nil || old.IsStale(s.archive) {
		return
	}
	policy, err := old.Resolve(s.ctx, s.archive, s.schema, old.Rules, time.Now())
	if err != nil {
		if s.ctx.Err() != nil || replay.IsTemporary(err) == replay.IsTemporary(old.Refusal) {
			return
		}
		policy = old.Refuse(s.archive, old.Rules, err)
	}
	s.reloading.Lock()
	defer s.reloading.Unlock()
	if slot.Load() == old && !old.IsStale(s.archive) {
		s.setPolicy(account, policy)
	}
}

// refusals returns why each refused account is refused.
func (s *Server) refusals() (refusals []error) {
	for _, account := range s.access.Load().names {
		if cause := s.policies.of(account).Load().Check(s.archive); cause != nil {
			refusals = append(refusals, fmt.Errorf("account %q is refused: %w", account, cause))
		}
	}
	return refusals
}

func (s *Server) conditions() (conditions []status.Condition) {
	for _, refusal := range s.refusals() {
		conditions = append(conditions, status.Condition{
			Kind: status.ReplayUnresolved, Message: truncateTo(maxReasonSize, refusal.Error()),
		})
	}
	return conditions
}

// Unusable returns why the server can serve nobody, if every account is refused for
// its replay policy. Otherwise it returns nil.
func (s *Server) Unusable() error {
	refusals := s.refusals()
	if len(refusals) < len(s.access.Load().names) {
		return nil
	}
	return errors.Join(refusals...)
}
