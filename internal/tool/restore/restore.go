// Package restore does point-in-time recovery. It takes a server that was loaded from a backup,
// the target, to a chosen point in an archive by making it a temporary replica.
//
//	r, err := restore.Prepare(ctx, archive, options)
//	...
//	defer r.Close()
//	result, err := r.Apply(ctx)
//
// Prepare inspects the target, finds the start, reads the whole range and checks it against the
// target. Apply serves the range to a replication channel of its own, waits, and then removes the
// channel and reverts the target's settings, however the wait ended. The source enforces the stop,
// so no failure of the target or of this process can take the target past it.
//
// A target with GTIDs knows what it has applied. For targets without GTIDs, and for state that no
// target keeps, each run writes a record to the archive's state directory.
package restore

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/internal/transform"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// Options say what to restore, and onto which server.
type Options struct {
	Target client.URL
	// Password is used unless the URL has its own.
	Password string
	// Range may lack a start, which is then taken from the target.
	Range point.Range
	Skip  []Skip
	// Merge applies the later transactions that depend on a skipped one as they were logged, instead of refusing.
	Merge bool
	// Schema, unless nil, has table definitions for repairing those that follow a skip.
	Schema *schema.Supplied
	// Backup, unless nil, gives the start, and is loaded first if it is a dump. Overwrite lets it replace tables.
	Backup    *Backup
	Overwrite bool
	Tables    Tables
	// Fast sends each row's net change over many transactions. KeepGoing leaves out those that the target cannot apply.
	Fast, KeepGoing bool
	// Advertise is the address that the target connects to, and Listen the one to bind. Each is
	// HOST:PORT, where port 0 means any free port, or empty for the default.
	Advertise, Listen string
	// LaterFiles are those that the server's index file lists after the archive's newest.
	LaterFiles []string
	// DryRun makes Prepare leave a killed run's channel alone, and continue checking after a refusal.
	// Apply must not be called.
	DryRun bool
	// ListTables adds the tables to each reported transaction, at the cost of reading it again.
	ListTables bool
	Log        *logrus.Logger
	// OnProgress, if not nil, is told the progress of checking and of restoring.
	OnProgress binlogstore.ProgressFunc
}

// A Restore is one run against one target. It belongs to one goroutine.
type Restore struct {
	Plan Plan

	archive *binlogstore.Archive
	opts    Options
	target  *target
	// previous is the record of the last run against the target, or nil.
	previous *record
	start    start
	skips    []resolvedSkip
	summary  *rangeSummary
	source   *source
	// followsKilledRun is whether the target had the channel of another run.
	followsKilledRun bool
	// schedulerWasOn is whether the target's event scheduler was on when this run began.
	schedulerWasOn bool

	// transform is nil if all tables are restored under their own names.
	transform *transform.Transform
	// loads is whether this run loads the backup, and interruptedLoad whether the last has begun to.
	loads, interruptedLoad bool
	// leftovers are what the target has beside the dump's tables. created is the database to create for a dump that does not.
	leftovers map[table.Name]bool
	created   schema.Database
	// tables has the target's definitions from the start on, and definitions those with which the log is read. Either may be nil.
	tables      *schema.History
	definitions *schema.Supplied

	progress *progress
	// stopped is the status of the channel, once it has been stopped for good.
	stopped  *finalStatus
	failures []Failure
}

// Prepare makes the plan and runs its checks. It changes nothing on the target, except to clean up
// after a killed run. A failed check is not an error here: see [Plan.Refusal].
func Prepare(ctx context.Context, archive *binlogstore.Archive, opts Options) (*Restore, error) {
	filter, err := transform.New(opts.rules())
	if err != nil {
		return nil, err
	}
	t, err := connect(ctx, opts.Target, opts.Password)
	if err != nil {
		if strings.Contains(err.Error(), "using password: NO") {
			err = fmt.Errorf("%w; give its password in BINLOGD_TARGET_PASSWORD or --target-password-file", err)
		}
		return nil, fmt.Errorf("cannot log in to the target %s: %w", opts.Target, err)
	}
	r := &Restore{archive: archive, opts: opts, target: t, transform: filter}
	r.Plan = Plan{
		Target: opts.Target.Address, ServerVersion: t.version.String(), Notes: []string{}, Settings: []Setting{},
	}
	// Nothing needs undoing yet, so an interrupt need not wait for the target to answer.
	defer context.AfterFunc(ctx, t.abort)()
	if err := r.prepare(ctx); err != nil {
		r.Close()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, err
	}
	return r, nil
}

func (r *Restore) prepare(ctx context.Context) error {
	if err := r.target.identify(); err != nil {
		return err
	}
	if !r.Plan.add(r.checkServer()) || !r.Plan.add(r.checkPrivileges()) {
		return nil
	}
	if err := r.inspectTarget(ctx); err != nil {
		return err
	}
	if r.Plan.Refusal() != nil && !r.opts.DryRun {
		return nil // reading the range may take minutes
	}
	if r.opts.Backup != nil && !r.Plan.add(r.checkBackup()) || !r.Plan.add(r.checkStart(ctx)) {
		return ctx.Err()
	}
	if r.summary != nil { // there is no range
		r.checkChanges(ctx)
		return ctx.Err()
	} else if !r.Plan.add(r.checkRange(ctx)) {
		return ctx.Err()
	}
	r.Plan.add(r.checkEnd())
	r.Plan.add(r.checkVersions())
	r.Plan.add(r.checkGTIDMode())
	r.Plan.add(r.checkHistory(ctx))
	if len(r.opts.Skip) > 0 {
		r.Plan.add(r.checkSkips())
	}
	r.Plan.Checks = append(r.Plan.Checks, r.checkEarlierSkips()...)
	r.checkChanges(ctx)
	return ctx.Err()
}

// checkChanges checks what is to be sent to the target.
func (r *Restore) checkChanges(ctx context.Context) {
	if r.summary.Count == 0 && !r.loads {
		return
	}
	r.Plan.Settings = r.settings()
	unknown := r.readDefinitions(ctx)
	if r.loads {
		if err := r.tables.Extend(ctx, justAfter(r.start.at)); err != nil {
			r.Plan.add(refused("load", "%v", err))
			return
		}
		r.Plan.add(r.checkLoad(ctx))
	}
	if r.summary.Count > 0 {
		r.Plan.Checks = append(r.Plan.Checks, r.checkTables(ctx, unknown)...)
		r.Plan.add(r.checkWorkers())
		r.Plan.add(r.checkSource(ctx))
	}
	r.Plan.Checks = append(r.Plan.Checks, r.checkSelection()...)
}

func (r *Restore) inspectTarget(ctx context.Context) (err error) {
	r.previous, err = readRecord(r.recordPath())
	if err != nil {
		return err
	}
	channels, err := r.target.channels()
	if err != nil {
		return err
	}
	alone, err := r.target.lock()
	if err != nil {
		return err
	}
	r.followsKilledRun = findRestoreChannel(channels) != nil
	if r.Plan.add(r.checkReplication(channels, alone)) && !r.opts.DryRun {
		if err := r.cleanUpKilledRun(ctx, channels); err != nil {
			return fmt.Errorf("cleaning up after a killed restore: %w", err)
		}
	}
	if err := r.target.inspect(); err != nil {
		return err
	}
	r.Plan.add(r.checkFilters(channels))
	r.schedulerWasOn = r.target.variables.on(schedulerOff.Name)
	r.Plan.add(r.checkEvents())
	return nil
}

// Close stops serving and logs out.
func (r *Restore) Close() {
	if r.source != nil {
		_ = r.source.server.Close() // nobody is left to report it to
	}
	r.target.close()
}

func (r *Restore) describe(t binlogstore.Transaction) string {
	return point.Describe(point.Qualified(r.archive, t), time.Local)
}

// qualified returns a position in the form that the operator can pass back as a flag.
func (r *Restore) qualified(at binlog.Position) binlog.Position {
	return r.archive.SourceNames().Qualify(at)
}

func before(a, b binlog.Position) bool { return a.Compare(b) < 0 }

func exists(t binlogstore.Transaction) bool { return t.Position.File != "" }
