// Package replica keeps an archive up to date with a live source: a MySQL or
// MariaDB server, or another binlogd.
//
// It fetches by file and position, so files keep the source's names and bytes.
// Each attempt goes through the same steps:
//
//	rewind    drop whatever the last attempt left unsynced
//	connect   log in, and ask the source to describe itself
//	check     refuse a source whose binlogs leave out some of its writes
//	compare   dump from the archive's last transaction, and expect the same bytes
//	receive   append what follows, sync when the link runs dry, then acknowledge
//
// Whatever ends an attempt becomes a Cause. One that may pass is retried for ever.
// One that would put the archive's history in doubt stops the fetching until an
// operator has acted. The archive can be read throughout.
//
// A server with other files than the archive's is checked, and then read through the
// archive's Rewriter. With several sources, a failover monitor decides when to try which.
//
// Beside the dump, a second connection watches the source's settings and how far
// ahead it is. Fetching does not depend on it.
package replica

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Follower fetches a source's binlogs into an archive. Status and Reload may be
// called from any goroutine.
type Follower struct {
	// KeepDefinitions may be set before Run. It stores the table definitions at a position in the archive of the orphans from there on.
	KeepDefinitions func(ctx context.Context, at binlog.Position, orphans *binlogstore.Archive) error

	archive *binlogstore.Archive
	writer  *binlogstore.Writer
	tracker statusTracker
	// imported is taken at the start for the failover monitor, which may not ask the Writer.
	imported importedEnd

	mu sync.Mutex
	// target has no URL while there is no telling which source to follow.
	target        target
	cancelAttempt context.CancelFunc // ends the current attempt
	// wake is closed by the first Reload or change of course after the current
	// attempt began.
	wake chan struct{}
}

// New returns a Follower that has the use of writer for as long as it runs.
func New(archive *binlogstore.Archive, writer *binlogstore.Writer, config Config) *Follower {
	f := &Follower{archive: archive, writer: writer, tracker: statusTracker{log: config.logger()}, imported: importedEndOf(writer)}
	f.Reload(config)
	f.tracker.connecting(f.target)
	return f
}

// Status returns the present state of things, without waiting for the source or the disk.
func (f *Follower) Status() Status { return f.tracker.read() }

// IsSuspended reports whether fetching has ended for Config.Suspended or Config.Until.
func (f *Follower) IsSuspended() bool {
	cause := f.Status().Cause
	return cause != nil && cause.Kind == Suspended
}

// Reload puts new settings in force. A stream is dropped only if its own differ
// from the old. A Follower that is waiting or has stopped tries again at once.
func (f *Follower) Reload(config Config) {
	f.mu.Lock()
	defer f.mu.Unlock()
	config = config.normalized()
	url := config.listed(f.writer.Source().Address)
	if len(config.Sources) == 1 || url.Address == "" && f.archive.State().End.File == "" {
		url = config.Sources[0]
	}
	f.setTarget(target{url, config})
}

// setTarget needs f.mu.
func (f *Follower) setTarget(next target) {
	if !next.equal(f.target) && f.cancelAttempt != nil {
		f.cancelAttempt()
	}
	f.target = next
	if f.wake != nil {
		close(f.wake)
		f.wake = nil
	}
}

func (f *Follower) currentTarget() target {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.target
}

// switchSource turns to another source, unless the settings that led to it are outdated.
func (f *Follower) switchSource(next target) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if next.url != f.target.url && reflect.DeepEqual(next.config, f.target.config) {
		f.setTarget(next)
	}
}

// Streaming returns how to connect to the source, and reports whether it is sending its log.
func (f *Follower) Streaming() (client.URL, client.Options, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := f.tracker.read()
	return f.target.url, client.Options{Password: f.target.config.Password}, s.State == Streaming && s.Source.Address == f.target.url.Address
}

// Run follows the source until ctx ends, and returns once all that has arrived
// whole is synced. No fault makes it return sooner.
func (f *Follower) Run(ctx context.Context) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	peers := &peerWatch{Follower: f}
	watchers.Go(func() { peers.run(ctx) })
	watchers.Go(func() { (&failoverMonitor{Follower: f, peers: peers}).run(ctx) })

	delays := newRetryDelays()
	var past pastAttempts
	for ctx.Err() == nil {
		a, interrupted := f.newAttempt(ctx, past)
		cause := a.run()
		past = a.past.after(a, cause)
		delays.record(cause, a.progressed)
		if cause != nil && !past.skipsNext(a.config, a.fetchedTo()) {
			f.wait(ctx, cause, delays.NextBackOff(), interrupted)
		}
	}
}

func (f *Follower) newAttempt(ctx context.Context, past pastAttempts) (*attempt, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !past.target.equal(f.target) {
		past = pastAttempts{target: f.target}
		f.tracker.connecting(f.target)
	}
	a := &attempt{archive: f.archive, writer: f.writer, tracker: &f.tracker, keepDefinitions: f.KeepDefinitions, target: f.target, past: past}
	a.ctx, a.cancel = context.WithCancel(ctx)
	f.cancelAttempt, f.wake = a.cancel, make(chan struct{})
	return a, f.wake
}

func (f *Follower) wait(ctx context.Context, cause *Fault, delay time.Duration, interrupted <-chan struct{}) {
	var retry <-chan time.Time
	var retryAt time.Time
	if cause.Kind.state() != Stopped {
		retry, retryAt = time.After(delay), time.Now().Add(delay)
	}
	f.tracker.failed(cause, retryAt)
	select {
	case <-ctx.Done():
	case <-interrupted:
	case <-retry:
	}
	f.tracker.update(func(s *Status) { s.NextRetry = time.Time{} })
}

// A pastAttempts is what earlier attempts with the same settings have to tell the next.
type pastAttempts struct {
	target target
	// cause ended the last attempt, and end is where the archive then ended.
	cause *Fault
	end   binlog.Position
	// validTo is where the source's bytes were last found to stop being valid.
	validTo binlog.Position
	// blocked is whether the history that comes next has proved not to be had, and
	// skipped whether the last attempt tried to continue without it.
	blocked, skipped bool
	// mismatched is whether the source has sent other bytes than the archive's, and not
	// the same ones since.
	mismatched bool
	// silences counts the attempts in a row that ended in silence with nothing gained.
	silences int
}

func (h pastAttempts) after(a *attempt, cause *Fault) pastAttempts {
	next := pastAttempts{target: h.target, cause: cause, end: a.writer.End(), validTo: a.validTo, skipped: a.skipping}
	next.mismatched = a.mismatched || h.mismatched && !a.compared
	if a.silent && !a.progressed {
		next.silences = h.silences + 1
	}
	switch {
	case cause == nil:
	case cause.Kind == Gap:
		next.blocked = true
	case cause.Kind == Corrupt:
		next.blocked = !a.hasOtherFiles()
	case cause.Kind == Invalid:
		// Once could be the link's doing, which is no reason to leave a gap.
		next.blocked = a.compared && h.cause != nil && *h.cause == *cause && h.end == next.end
	}
	return next
}

// skipsNext reports whether the next attempt is to start at the accepted gap's end.
func (h pastAttempts) skipsNext(config Config, end binlog.Position) bool {
	return h.blocked && !h.skipped && binlog.FileFollows(config.AcceptGap, end.File)
}
