// Package follower keeps an archive up to date with a live source: a MySQL or
// MariaDB server, or another binlogd.
//
// It fetches by file and position, so files keep the source's names and bytes.
// Each attempt goes through the same steps:
//
//	rewind    drop whatever the last attempt left unsynced
//	connect   log in, and ask the source to describe itself
//	compare   dump from the archive's last transaction, and expect the same bytes
//	receive   append what follows, sync when the link runs dry, then acknowledge
//
// Whatever ends an attempt becomes a Cause. One that may pass is retried for ever.
// One that would put the archive's history in doubt stops the fetching until an
// operator has acted. The archive can be read throughout.
//
// Beside the dump, a second connection watches the source's settings and how far
// ahead it is. Fetching does not depend on it.
package follower

import (
	"context"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
)

const (
	firstRetry   = 20 * time.Millisecond
	slowestRetry = 5 * time.Second
)

// A Follower fetches a source's binlogs into an archive. Status and Reload may be
// called from any goroutine.
type Follower struct {
	archive *binlogstore.Archive
	writer  *binlogstore.Writer
	board   board

	mu      sync.Mutex
	config  Config
	abandon context.CancelFunc // ends the current attempt
	// reloaded is closed by the first Reload after the current attempt began.
	reloaded chan struct{}
}

// New returns a Follower that has the use of writer for as long as it runs.
func New(archive *binlogstore.Archive, writer *binlogstore.Writer, config Config) *Follower {
	f := &Follower{archive: archive, writer: writer, board: board{log: config.logger()}, config: config.normalized()}
	f.board.connecting(f.config)
	return f
}

// Status returns the present state of things, without waiting for the source or the disk.
func (f *Follower) Status() Status { return f.board.read() }

// Reload puts new settings in force. A stream is dropped only if they differ from
// the old. A Follower that is waiting or has stopped tries again at once.
func (f *Follower) Reload(config Config) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if config = config.normalized(); config != f.config && f.abandon != nil {
		f.abandon()
	}
	f.config = config
	if f.reloaded != nil {
		close(f.reloaded)
		f.reloaded = nil
	}
}

// Run follows the source until ctx ends, and returns once all that has arrived
// whole is synced. No fault makes it return sooner.
func (f *Follower) Run(ctx context.Context) {
	delays := &backoff.ExponentialBackOff{InitialInterval: firstRetry, MaxInterval: slowestRetry, Multiplier: 2, RandomizationFactor: 0.2}
	var past history
	for ctx.Err() == nil {
		a, reloaded := f.newAttempt(ctx, past)
		cause := a.run()
		if past = a.past.after(a, cause); a.progressed || cause == nil {
			delays.Reset()
		}
		if cause != nil && !past.skipsNext(a.config, f.writer.End()) {
			f.wait(ctx, cause, delays.NextBackOff(), reloaded)
		}
	}
}

func (f *Follower) newAttempt(ctx context.Context, past history) (*attempt, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if past.config != f.config {
		past = history{config: f.config}
		f.board.connecting(f.config)
	}
	a := &attempt{archive: f.archive, writer: f.writer, board: &f.board, config: f.config, past: past}
	a.ctx, a.cancel = context.WithCancel(ctx)
	f.abandon, f.reloaded = a.cancel, make(chan struct{})
	return a, f.reloaded
}

func (f *Follower) wait(ctx context.Context, cause *Cause, delay time.Duration, reloaded <-chan struct{}) {
	var retry <-chan time.Time
	var retryAt time.Time
	if cause.Kind.state() != Stopped {
		retry, retryAt = time.After(delay), time.Now().Add(delay)
	}
	f.board.failed(cause, retryAt)
	select {
	case <-ctx.Done():
	case <-reloaded:
	case <-retry:
	}
	f.board.update(func(s *Status) { s.NextRetry = time.Time{} })
}

// A history is what earlier attempts with the same settings have to tell the next.
type history struct {
	config Config
	// cause ended the last attempt, and end is where the archive then ended.
	cause *Cause
	end   binlog.Position
	// sound is where the source's bytes were last found to stop being sound.
	sound binlog.Position
	// blocked is whether the history that comes next has proved not to be had, and
	// skipped whether the last attempt tried to go on without it.
	blocked, skipped bool
	// doubted is whether the source has sent other bytes than the archive's, and not
	// the same ones since.
	doubted bool
	// silences counts the attempts in a row that ended in silence with nothing gained.
	silences int
}

func (h history) after(a *attempt, cause *Cause) history {
	next := history{config: h.config, cause: cause, end: a.writer.End(), sound: a.sound, skipped: a.skipping}
	next.doubted = a.doubted || h.doubted && !a.compared
	if a.silent && !a.progressed {
		next.silences = h.silences + 1
	}
	switch {
	case cause == nil:
	case cause.Kind == Gap, cause.Kind == Corrupt:
		next.blocked = true
	case cause.Kind == Unsound:
		// Once could be the link's doing, which is no reason to leave a gap.
		next.blocked = a.compared && h.cause != nil && *h.cause == *cause && h.end == next.end
	}
	return next
}

// skipsNext reports whether the next attempt is to start at the accepted gap's end.
func (h history) skipsNext(config Config, end binlog.Position) bool {
	return h.blocked && !h.skipped && follows(config.AcceptGap, end.File)
}
