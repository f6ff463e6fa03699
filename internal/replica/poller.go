package replica

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/protocol/binlog"
)

const (
	// pollHeartbeats is how many heartbeat periods pass between two looks.
	pollHeartbeats = 5
	// liveSeconds is the lag up to which the follower counts as keeping up. Event
	// times are in whole seconds, so one second may be none.
	liveSeconds = 1
)

// A sourcePoller watches what a dump does not tell: the source's settings, and how much
// it has yet to send. It has a connection of its own, and its failures only leave
// those facts as they were.
type sourcePoller struct {
	dial    func(context.Context) (*client.Conn, error)
	url     client.URL
	every   time.Duration
	tracker *statusTracker
	// examine returns the findings about the source, which it last did at examined.
	examine  func(*client.Conn, server) ([]Finding, error)
	examined time.Time
	// requests cut a pause short, and answered is closed after the look that follows.
	requests chan chan struct{}
	answered chan struct{}

	mu     sync.Mutex
	server *server
	// files are the source's, from the one being fetched on, and total their size.
	files  []binlog.Position
	total  int64
	behind bool
	// filters are the source's binlog filters, once filtersAsked. Only a restart changes them.
	filters      string
	filtersAsked bool
}

func newSourcePoller(a *attempt) *sourcePoller {
	return &sourcePoller{
		dial: a.dial, url: a.url, every: pollHeartbeats * a.config.Heartbeat, tracker: a.tracker, requests: make(chan chan struct{}),
		examine: func(conn *client.Conn, s server) ([]Finding, error) {
			return examine(conn, s, a.config, a.archive.Encrypted())
		},
		server: new(a.server), behind: true, filters: a.checked.logging.filters, filtersAsked: a.checked.logging.filtersAsked,
	}
}

func (s *sourcePoller) run(ctx context.Context) {
	// A source that only had a moment's backlog is never asked for its files.
	for delay := s.every / pollHeartbeats; s.pause(ctx, delay); delay = s.every {
		if err := s.watch(ctx); ctx.Err() == nil {
			s.tracker.log.WithError(err).Debug("cannot watch the source's settings")
		}
	}
}

// watch looks again and again, for as long as one connection lasts.
func (s *sourcePoller) watch(ctx context.Context) error {
	conn, err := s.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	for {
		if err := s.ask(conn); err != nil {
			return err
		}
		s.answer()
		if err := s.askFilters(conn); err != nil {
			return err
		}
		if err := s.measure(conn); err != nil {
			return err
		}
		if err := s.showFindings(conn); err != nil {
			return err
		}
		if !s.pause(ctx, s.every) {
			return nil
		}
	}
}

// examineLooks is how many looks pass between two examinations.
const examineLooks = 12

func (s *sourcePoller) showFindings(conn *client.Conn) error {
	if time.Since(s.examined) < examineLooks*s.every {
		return nil
	}
	s.examined = time.Now()
	findings, err := s.examine(conn, *s.latest())
	if err == nil {
		s.tracker.update(func(status *Status) { status.Findings = findings })
	} else if isRefusal(err) {
		return nil
	}
	return err
}

// pause reports false once ctx has ended.
func (s *sourcePoller) pause(ctx context.Context, delay time.Duration) bool {
	s.answer()
	select {
	case s.answered = <-s.requests:
	case <-time.After(delay):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (s *sourcePoller) answer() {
	if s.answered != nil {
		close(s.answered)
		s.answered = nil
	}
}

// refresh is askNow over the poller's own connection. It waits for one heartbeat at most, since commits may be waiting for the caller.
func (s *sourcePoller) refresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, s.every/pollHeartbeats)
	defer cancel()
	answered := make(chan struct{})
	select {
	case s.requests <- answered:
	case <-ctx.Done():
	}
	select {
	case <-answered:
	case <-ctx.Done():
	}
}

// askNow brings latest up to date, if the source answers.
func (s *sourcePoller) askNow(ctx context.Context) {
	conn, err := s.dial(ctx)
	if err == nil {
		defer conn.Close()
		err = s.ask(conn)
	}
	if err != nil {
		s.tracker.log.WithError(err).Debug("cannot ask for the source's settings")
	}
}

func (s *sourcePoller) ask(conn *client.Conn) error {
	now, err := describe(conn, s.url)
	if err == nil {
		err = now.askLogging(conn)
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !now.is(s.server.origin()) {
		return errors.New("another server answers at its address")
	}
	if now.asked.After(s.server.asked) {
		now.logging.filters = s.filters
		s.server = &now
	}
	return nil
}

// askFilters makes up for an attempt that could not wait for the answer.
func (s *sourcePoller) askFilters(conn *client.Conn) error {
	if s.filtersAsked {
		return nil
	}
	now := *s.latest()
	if err := now.askFilters(conn, 2*s.every); err != nil {
		return err
	}
	s.mu.Lock()
	s.filters, s.filtersAsked = now.logging.filters, true
	s.mu.Unlock()
	return s.ask(conn)
}

// measure lists the source's files only in a backlog, since that opens each one.
func (s *sourcePoller) measure(conn *client.Conn) error {
	s.mu.Lock()
	behind := s.behind
	s.mu.Unlock()
	if !behind {
		return nil
	}
	files, err := listFiles(conn)
	if _, denied := asRefusal(err, codeNeedsPrivilege); denied {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files, s.total = files, 0
	for _, file := range files {
		s.total += file.Offset
	}
	return err
}

func (s *sourcePoller) latest() *server {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.server
}

func (s *sourcePoller) forgetFiles() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files = nil
}

// bytesAfter returns how much the source has beyond end, or -1 if that is unknown.
func (s *sourcePoller) bytesAfter(end binlog.Position, secondsBehind int64) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.files) > 0 && s.files[0].File != end.File {
		s.files, s.total = s.files[1:], s.total-s.files[0].Offset
	}
	s.behind = secondsBehind > liveSeconds
	switch {
	case len(s.files) > 0:
		return max(0, s.total-end.Offset)
	case s.behind:
		return -1
	default:
		return 0
	}
}
