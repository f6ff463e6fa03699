package server

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/status"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/server/internal/dump"
	"github.com/binlogd/binlogd/server/internal/replay"
)

// describeReplay returns nil for an empty policy.
func (s *Server) describeReplay(policy *replay.Policy) *status.Replay {
	if policy.IsEmpty() {
		return nil
	}
	if policy.Pending {
		return &status.Replay{Pending: true}
	}
	if cause := policy.Check(s.archive); cause != nil {
		return &status.Replay{Refused: truncateTo(maxReasonSize, cause.Error())}
	}
	r := &status.Replay{
		Skipped: policy.Skips.Count, DelaySeconds: policy.Rules.Delay.Seconds(), Speed: policy.Rules.Speed,
	}
	t := policy.Rules.Transform
	r.Include, r.Exclude, r.RenameDB, r.Masks, r.FullRowMetadata = t.Include, t.Exclude, t.RenameDB, len(t.Mask), t.FullRowMetadata
	if r.RecomputedDependencies = t.Dependencies; policy.Stop != nil {
		r.Stop = policy.Stop.String()
	}
	if limit := policy.Stop.Known(); limit.Final {
		r.StopPosition, r.LastPosition, r.LastGTID = limit.At, limit.Last.Position, limit.Last.GTID.String()
	}
	return r
}

// applyStop makes state end at the account's stop point, and reports whether there is one. It
// fails for an account that is refused.
func (s *session) applyStop(ctx context.Context, state *binlogstore.State) (bool, error) {
	policy, err := s.server.policies.of(s.client.user).Await(ctx)
	if err != nil {
		return false, err
	}
	if err := dump.CheckPolicy(policy, s.server.archive); err != nil {
		return false, err
	}
	limit, err := policy.Stop.ScanTo(ctx, state.End)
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
		fields["last"] = point.Describe(point.Qualified(s.server.archive, limit.Last), time.Local)
	}
	s.log.WithFields(fields).Info("stop point reached")
}

func (s *session) logLateSkip(at binlog.Position) {
	s.log.WithField("transaction", at.String()).
		Warn("a new skip comes too late for this reader, which has that transaction already")
}
