package schema

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/internal/retry"
	"github.com/binlogd/binlogd/protocol/binlog"
)

const (
	// refreshEvery is how often a snapshot is taken though nothing is unknown, to find changes
	// that were made with sql_log_bin=0 and have left the Table_map as it was.
	refreshEvery = 24 * time.Hour
	// The pause after a snapshot doubles from firstPause up to longestPause while snapshots keep
	// being needed, and up to longestRetry while they fail or the account lacks a privilege.
	firstPause   = time.Second
	longestPause = 10 * time.Minute
	longestRetry = 30 * time.Second
	// pollEvery is how often the need for one is checked, and idleEvery the same while the archive does not change.
	pollEvery, idleEvery = 100 * time.Millisecond, 2 * time.Second
	// directoryLag is how long a directory that another program fills is given to reach a snapshot.
	directoryLag = 3 * time.Second
)

// A snapshotter takes a Tracker's snapshots.
type snapshotter struct {
	*Tracker
	// server is that of the last attempt, and next the earliest time for another.
	server Server
	next   time.Time
	pause  time.Duration
	// failed is whether the last attempt failed or was incomplete.
	failed bool
	// since is the position from which the last snapshot holds, and takenAt its time.
	since   binlog.Position
	takenAt time.Time
	// end is the archive's at the last look, and busyAt when there was last a reason to look often.
	end    binlog.Position
	busyAt time.Time
}

func (s *snapshotter) run(ctx context.Context) {
	for s.wait(ctx) == nil {
		server, available := s.config.Server()
		if !available || !s.isNeeded(server) {
			continue
		}
		if server != s.server || time.Since(s.next) > longestRetry {
			s.pause = 0
		}
		s.server = server
		problem := ""
		if err := s.take(ctx); ctx.Err() != nil {
			return
		} else if err != nil {
			problem = err.Error()
		}
		s.report(problem)
	}
}

// wait returns at the next look. An idle archive is looked at less often, because a process may have hundreds.
func (s *snapshotter) wait(ctx context.Context) error {
	changed := s.archive.Changed()
	if end := s.archive.State().End; end != s.end {
		s.end, s.busyAt = end, time.Now()
	}
	if time.Since(s.busyAt) > idleEvery+trailEvery {
		select {
		case <-changed:
		case <-time.After(idleEvery):
		case <-ctx.Done():
		}
		return ctx.Err()
	}
	return retry.Sleep(ctx, pollEvery)
}

func (s *snapshotter) isNeeded(server Server) bool {
	if server != s.server {
		return true
	}
	h := s.Loaded()
	if time.Now().Before(s.next) || h == nil {
		return false
	}
	h.mu.RLock()
	defer h.mu.RUnlock()
	return s.failed || time.Since(s.takenAt) > refreshEvery || h.unknownAt.Compare(s.since) > 0
}

func (s *snapshotter) report(problem string) {
	limit := longestPause
	if s.failed = problem != ""; s.failed {
		limit = longestRetry
	}
	s.pause = min(max(2*s.pause, firstPause), limit)
	s.next = time.Now().Add(s.pause)
	s.updateStatus(func(status *Status) {
		if problem != "" && problem != status.Problem {
			s.config.Log.WithField("reason", problem).Info("table definitions are known only from the DDL in the log")
		}
		status.Problem = problem
	})
}

func (s *snapshotter) take(ctx context.Context) error {
	taken, err := s.server.snapshot(ctx)
	if err != nil {
		return fmt.Errorf("cannot take a snapshot of %s: %w", s.server.URL.Address, err)
	}
	var errGrant error
	if taken.grant != "" {
		errGrant = fmt.Errorf("the account cannot see all table definitions; run on %s: %s", s.server.URL.Address, taken.grant)
		if len(taken.Tables) == 0 {
			return errGrant
		}
	}
	placed, err := s.await(ctx, taken)
	if err == nil {
		err = s.add(ctx, placed)
	}
	if err != nil {
		return fmt.Errorf("cannot use the snapshot of %s: %w", s.server.URL.Address, err)
	}
	return errGrant
}

var errOtherSource = errors.New("the source changed before the archive reached it")

// await returns a snapshot once the archive has reached it.
func (s *snapshotter) await(ctx context.Context, taken serverSnapshot) (*snapshot, error) {
	for began := time.Now(); ; {
		placed, err := taken.inArchive(ctx, s.archive)
		if !errors.Is(err, errAhead) {
			return placed, err
		}
		if server, available := s.config.Server(); available && server != s.server {
			return nil, errOtherSource
		}
		if state := s.archive.State(); !state.Fetching && state.End.File != "" && time.Since(began) > directoryLag {
			return taken.atArchiveEnd(ctx, s.archive, s.server)
		}
		if err := retry.Sleep(ctx, pollEvery); err != nil {
			return nil, err
		}
	}
}

func (s *snapshotter) add(ctx context.Context, placed *snapshot) error {
	h, err := s.History(ctx, placed.At.Position)
	if err != nil {
		return err
	}
	// A managed archive keeps what is known when it purges, so a snapshot need not repeat it.
	if s.archive.Writable() && s.config.Supplied == nil {
		h.mu.RLock()
		h.reduce(placed)
		h.mu.RUnlock()
	}
	if placed.Complete || len(placed.Tables)+len(placed.Databases) > 0 {
		if err := s.keep(placed); err != nil {
			return err
		}
		if _, err := s.load(ctx, true); err != nil {
			return err
		}
	}
	s.since, s.takenAt = placed.Since, time.Now()
	s.updateStatus(func(status *Status) { status.Snapshot = placed.Time })
	s.config.Log.WithField("position", placed.At.Position.String()).Debug("snapshot of table definitions taken")
	return nil
}
