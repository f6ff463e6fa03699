package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/retry"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

const (
	// connectTimeout is how long the target may stay disconnected from the source.
	connectTimeout = 45 * time.Second
	// gtidLagTimeout is how long the target's GTIDs may lag behind its position.
	gtidLagTimeout = 10 * time.Second
	// completionPeriod is how often the target gets the GTIDs of the windows that it has applied.
	completionPeriod = 5 * time.Second
)

var errStopped = errors.New("the channel " + channelName + " was stopped on the target; run the same command again")

// Apply replicates the range to the target, unless a check has refused. It always cleans up, even
// after ctx is canceled. The Result is nil only if the channel never started or it is not known what
// was applied.
func (r *Restore) Apply(ctx context.Context) (*Result, error) {
	if err := cmp.Or(r.Plan.Refusal(), ctx.Err()); err != nil {
		return nil, err
	}
	if r.summary.Count == 0 && !r.loads {
		return &Result{Complete: true, AbsentFile: r.absentFile()}, nil
	}
	r.progress = &progress{report: r.opts.OnProgress, log: max(r.summary.Bytes, 1)}
	defer r.progress.finish()
	run := r.newRecord()
	if err := r.save(run); err != nil {
		return nil, err
	}
	err := r.setUp(ctx, run)
	if r.summary.Count == 0 { // there is only the backup
		if _, err = r.finish(context.WithoutCancel(ctx), run, false, err); err != nil {
			return nil, err
		}
		return &Result{Complete: true, AbsentFile: r.absentFile()}, nil
	}
	started := err == nil
	if started {
		err = r.target.startChannel()
	}
	if err == nil {
		err = r.run(ctx, run)
	}
	if ctx.Err() != nil {
		r.opts.Log.Info("interrupted; waiting for the target to finish its current transactions")
	}
	return r.finish(context.WithoutCancel(ctx), run, started, err)
}

func (r *Restore) newRecord() *record {
	run := &record{
		From: r.start.bounds.Start, Next: cmp.Or(r.summary.first.Position, r.start.at), Unsure: true, SchedulerOff: r.ownsScheduler(),
		Backup: r.backupIdentity(), Loading: r.loads,
	}
	if run.Compacted = r.source != nil && r.source.compaction() != nil; run.Compacted {
		run.Had = r.target.applied.Union(r.start.history)
	}
	// Cleaning up after a killed run must not turn the scheduler on before the next run.
	run.Undo = slices.DeleteFunc(slices.Clone(r.Plan.Settings), func(s Setting) bool { return s == schedulerOff })
	if after := r.start.requested.After; after != nil {
		run.After = *after
	}
	if r.start.basis == fromPreviousRun {
		run.From, run.After = r.previous.From, r.previous.After
	}
	run.Skipped = r.skippedSoFar()
	return run
}

func (r *Restore) setUp(ctx context.Context, run *record) error {
	if err := r.target.change(r.Plan.Settings); err != nil {
		return err
	}
	// Reading the range may have taken minutes, with the scheduler on.
	if r.schedulerWasOn && !r.loads {
		if err := (Plan{Checks: []Check{r.checkEvents()}}).Refusal(); err != nil {
			return err
		}
	}
	if r.loads {
		// The record stays whatever follows: the tables that an earlier one is about are gone.
		r.progress.dump, r.previous = r.opts.Backup.size, run
		if err := r.load(ctx); err != nil {
			return err
		}
	}
	if err := r.adoptBackupGTIDs(ctx); err != nil {
		return err
	}
	if run.Compacted && (r.byGTID() || !r.target.version.MariaDB) { // MariaDB's position does not survive a crash
		now, _ := r.target.value("SELECT UNIX_TIMESTAMP()")
		run.Began, _ = strconv.ParseInt(now, 10, 64) // without it, a killed run is resumed only by GTIDs
	}
	if run.Loading = false; r.loads || run.Compacted {
		if err := r.save(run); err != nil || r.summary.Count == 0 {
			return err
		}
	}
	return r.createChannel(r.summary.first.Position)
}

func (r *Restore) createChannel(at binlog.Position) error {
	t := r.target
	// MySQL replicates by position, so it needs no GTIDs from before the start. MariaDB advances
	// gtid_slave_pos either way, but only by GTID can it skip what it already has of each domain.
	if r.byGTID() && t.version.MariaDB {
		at = binlog.Position{}
	}
	if err := t.createChannel(r.source, at); err != nil {
		return err
	}
	c, err := t.channel()
	if filters := client.ReplicationFilters(c); len(filters) > 0 {
		return Plan{Checks: []Check{refusedFilters(filters)}}.Refusal()
	}
	return err
}

// wait polls, because the servers' own wait functions do not return when the applier fails.
func (r *Restore) wait(ctx context.Context, run *record, meter *binlogstore.Meter) error {
	end := point.EndOf(r.summary.Through)
	connection, lastBehind, lastCompleted := connectionMonitor{since: time.Now()}, time.Now(), time.Now()
	for {
		c, err := r.target.channel()
		if err != nil {
			return err
		}
		at := r.widen(ctx, applierPosition(c))
		if done, err := r.isDone(at); done || err != nil {
			return err
		}
		if time.Since(lastCompleted) > completionPeriod {
			if lastCompleted, err = time.Now(), r.completeWindows(ctx, run); err != nil {
				return err
			}
		}
		switch {
		case applierFailed(c) && !c.Applying():
			return errApplier
		case !c.Applying():
			return errStopped
		case at.File == "" || before(at, end) || r.target.version.MariaDB:
			lastBehind = time.Now()
		case time.Since(lastBehind) > gtidLagTimeout:
			return errors.New("the target read the whole range, but its gtid_executed lacks part of it; " +
				"check its error log")
		}
		meter.Reach(at)
		err = cmp.Or(connection.check(c, r.source), r.source.keepAhead(at), retry.Sleep(ctx, pollPeriod))
		if err != nil {
			return err
		}
	}
}

func (r *Restore) isDone(at binlog.Position) (bool, error) {
	if !r.byGTID() {
		return at.File != "" && !before(at, point.EndOf(r.summary.Through)), nil
	}
	has, err := r.target.readApplied()
	if last := r.summary.lastSent.GTID; r.source.compaction() != nil && last.Flavor == gtid.MySQL {
		return has.Contains(last), err // the cleanup adds those before it
	}
	return has.HasApplied(r.summary.GTIDs, r.start.history.Union(r.summary.GTIDs)), err
}

// widen recovers the high bits that a replica's 32-bit position loses in a file over 4 GiB. It returns
// the zero position if it cannot.
func (r *Restore) widen(ctx context.Context, at binlog.Position) binlog.Position {
	if at.File == "" || at.Offset > math.MaxUint32 {
		return at
	}
	at, err := r.archive.WidenPosition(ctx, at)
	if err != nil {
		return binlog.Position{}
	}
	return at
}

// A connectionMonitor watches the target's connection to the source.
type connectionMonitor struct {
	// since is when the connection was last up, or else when the channel started.
	since time.Time
	wasUp bool
	// failingAt is how far the target had fetched at its first error there, which was at failingSince.
	failingAt    string
	failingSince time.Time
}

func (m *connectionMonitor) check(c client.Channel, s *source) error {
	problem := c["last_io_error"]
	if fetched := c["source_log_file"] + ":" + c["read_source_log_pos"]; problem != "" && fetched != m.failingAt {
		m.failingAt, m.failingSince = fetched, time.Now()
	}
	switch {
	case m.wasUp && problem != "" && time.Since(m.since) < connectTimeout/2 && time.Since(m.failingSince) > connectTimeout:
		return fmt.Errorf("the target keeps reconnecting at %s: %s", m.failingAt, problem)
	case c["replica_io_running"] == "Yes":
		m.since, m.wasUp = time.Now(), true
		return nil
	case !c.Receiving() && problem == "":
		return errStopped
	case !c.Receiving() && strings.Contains(problem, "cannot be resumed"):
		return errNotResumed
	case !c.Receiving():
		return fmt.Errorf("the target's receiver thread stopped with error %s: %s", c["last_io_errno"], problem)
	case !m.wasUp && problem != "", time.Since(m.since) > connectTimeout:
		return fmt.Errorf("the target cannot connect to this machine at %s (%s); "+
			"pass an address that it can reach as --advertise HOST:PORT",
			s.address(), cmp.Or(problem, "no answer"))
	}
	return nil
}
