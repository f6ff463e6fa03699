package server

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/status"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/server/internal/replay"
)

// policies holds the replay policy of each account. One that a reload removes keeps
// its last, since its streams go on.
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

// resolvePolicies returns the policies that differ from those in force, by account.
func (s *Server) resolvePolicies(accounts []Account) (map[string]*replay.Policy, error) {
	changed, now := map[string]*replay.Policy{}, time.Now()
	for _, account := range accounts {
		rules := replay.Rules(account.Replay)
		rules.Skip = slices.Concat(rules.Skip) // a copy, and nil if empty
		old := s.policies.of(account.Name).Load()
		if reflect.DeepEqual(rules, old.Rules) && !old.IsStale(s.archive) {
			continue
		}
		policy, err := old.Revise(s.ctx, s.archive, rules, now)
		if err != nil {
			return nil, fmt.Errorf("account %q: %w", account.Name, err)
		}
		changed[account.Name] = policy
	}
	return changed, nil
}

func (s *Server) enforce(changed map[string]*replay.Policy) {
	for account, policy := range changed {
		log := s.log.WithField("user", account)
		log.WithField("policy", describeReplay(policy).String()).Info("replay policy set")
		for _, echo := range policy.Echoes {
			log.Info(echo)
		}
		s.policies.of(account).Store(policy)
	}
}

// describeReplay returns nil for an empty policy.
func describeReplay(policy *replay.Policy) *status.Replay {
	if policy.IsEmpty() {
		return nil
	}
	r := &status.Replay{Skipped: policy.Skips.Count, DelaySeconds: policy.Rules.Delay.Seconds(), Speed: policy.Rules.Speed}
	if policy.Stop != nil {
		r.Stop = policy.Stop.String()
	}
	if limit := policy.Stop.Known(); limit.Final {
		r.StopPosition, r.LastPosition, r.LastGTID = limit.At, limit.Last.Position, limit.Last.GTID.String()
	}
	return r
}

// cut makes the archive's state end at the account's stop point, and reports whether it has one.
func (s *session) cut(ctx context.Context, state *binlogstore.State) (bool, error) {
	limit, err := s.server.policies.of(s.client.User).Load().Stop.Through(ctx, state.End)
	if err != nil || !limit.Final {
		return false, err
	}
	state.End, state.Executed = limit.At, limit.Executed
	state.Purged = state.Purged.Intersect(limit.Executed)
	return true, nil
}

func (s *session) logReached(limit *replay.Limit) {
	fields := logrus.Fields{"at": limit.At.String()}
	if limit.Last.Position.File != "" {
		fields["last"] = point.Describe(limit.Last, time.Local)
	}
	s.log.WithFields(fields).Info("stop point reached")
}

func (s *session) logLateSkip(at binlog.Position) {
	s.log.WithField("transaction", at.String()).Warn("a new skip comes too late for this reader, which has that transaction already")
}
