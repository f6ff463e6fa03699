package dump

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
	"github.com/binlogd/binlogd/server/internal/replay"
)

// waitUntil calls ready each time that the archive changes, until it is true. It
// returns errReloaded if policy is replaced first.
func (s *Sender) waitUntil(ctx context.Context, policy *replay.Policy, ready func() bool) error {
	return s.wait(ctx, policy, nil, func() (<-chan struct{}, bool) {
		changed := s.source.Archive.Changed()
		return changed, ready()
	})
}

// sleep returns nil at the timeout, or errReloaded if policy is replaced first.
func (s *Sender) sleep(ctx context.Context, policy *replay.Policy, timeout <-chan time.Time) error {
	return s.wait(ctx, policy, timeout, func() (<-chan struct{}, bool) { return nil, false })
}

// wait sends heartbeats until the timeout fires or poll reports done. poll also returns the
// archive's channel for its next change, or nil not to wait for one.
func (s *Sender) wait(ctx context.Context, policy *replay.Policy, timeout <-chan time.Time,
	poll func() (changed <-chan struct{}, done bool),
) error {
	sharedBlocks.leave(&s.region)
	for {
		if err := s.out.flush(); err != nil {
			return err
		}
		changed, done := poll()
		if done {
			return nil
		}
		if timedOut, err := s.waitOnce(ctx, policy, timeout, changed); timedOut || err != nil {
			return err
		}
	}
}

// waitOnce returns after a heartbeat, or when it is this reader's turn after changed, which may be nil, is closed.
func (s *Sender) waitOnce(ctx context.Context, policy *replay.Policy, timeout <-chan time.Time, changed <-chan struct{}) (timedOut bool, _ error) {
	var isFirst, watched <-chan struct{}
	if changed != nil {
		isFirst = s.source.Wake.join(&s.waiter, changed)
		defer s.source.Wake.leave(&s.waiter)
	}
	for {
		select {
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-policy.Replaced():
			return false, errReloaded
		case <-timeout:
			return true, nil
		case <-s.nextHeartbeat():
			s.sendHeartbeat()
			return false, nil
		case <-watched:
			return false, nil
		case <-isFirst:
			if isClosed(changed) {
				return false, nil
			}
			watched = changed
		}
	}
}

// nextHeartbeat fires one heartbeat period after the last bytes were sent, however many waits
// have begun and ended since.
func (s *Sender) nextHeartbeat() <-chan time.Time {
	sent := s.out.sent.Load()
	switch {
	case s.client.heartbeat == 0:
		return nil
	case s.heartbeatTimer == nil:
		s.heartbeatTimer = time.NewTimer(s.client.heartbeat)
	case sent != s.sentAtReset:
		s.heartbeatTimer.Reset(s.client.heartbeat)
	}
	s.sentAtReset = sent
	return s.heartbeatTimer.C
}

// waitForSpan returns the next span once there is one.
func (s *Sender) waitForSpan(ctx context.Context, policy *replay.Policy) (span *binlogstore.Span, err error) {
	s.selector.reportSkips()
	if !s.dump.Blocks() {
		return nil, errDone
	}
	stopped := s.waitUntil(ctx, policy, func() bool {
		span, err = s.cursor.Next(ctx)
		return !errors.Is(err, io.EOF)
	})
	if stopped != nil {
		return nil, stopped
	}
	return span, err
}

// openOrWait makes a reader wait if its start has not arrived from the source yet, as happens
// to a replica that has just been moved over from the primary.
func (s *Sender) openOrWait(ctx context.Context) error {
	err := s.open(ctx)
	if !errors.Is(err, binlogstore.ErrAhead) || !s.dump.Blocks() || !s.source.Archive.State().Fetching {
		return err
	}
	s.setAhead(true)
	defer s.setAhead(false)
	position := s.dump.Position
	if position.File == "" {
		// A MariaDB replica by GTID has no position yet, and stops at a heartbeat that names no file.
		position = binlog.Position{File: s.source.Archive.State().End.File, Offset: binlog.FirstOffset}
		s.out.event(binlog.NewRotate(s.format, s.source.ServerID, position))
	}
	for {
		policy := s.currentPolicy()
		stopped := s.waitUntil(ctx, policy, func() bool {
			s.at.File = ""
			if err = s.reopen(ctx); !errors.Is(err, binlogstore.ErrAhead) {
				return true
			}
			if policy.Stop.Known().Final {
				err = errPastStop(policy.Stop, "it is ahead of the archive")
				return true
			}
			s.at = position // a replica accepts heartbeats only for its own position
			return false
		})
		if !errors.Is(stopped, errReloaded) {
			return cmp.Or(stopped, err)
		}
	}
}

// reopen is open for a reader that was ahead. Its position comes from another server, and in a
// rewritten file may be the start of a different transaction. The check comes after opening,
// because the file may arrive in between.
func (s *Sender) reopen(ctx context.Context) error {
	err := s.open(ctx)
	if _, positional := s.selector.(byPosition); !positional || !s.source.Archive.State().Rewritten {
		return err
	}
	if err == nil {
		s.cursor.Close()
	}
	return refuse("%s was past the archive's end, and the archive has changed source, "+
		"so its positions match no other server's; do not request that position again, "+
		"and replicate by GTID", s.dump.Position)
}

func (s *Sender) setAhead(ahead bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.progress.Ahead = ahead
}

func (s *Sender) sendHeartbeat() {
	if s.drifted {
		s.drifted = false
		s.reposition(s.at)
	}
	s.silentSince = time.Time{}
	if s.client.flavor() == gtid.MySQL && s.dump.Flags&protocol.DumpHeartbeatV2 != 0 {
		s.out.event(binlog.NewHeartbeatV2(s.format, s.source.ServerID, s.at))
	} else {
		s.out.event(binlog.NewHeartbeat(s.format, s.source.ServerID, s.at, s.client.flavor()))
	}
}
