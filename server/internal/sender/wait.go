package sender

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// waitUntil calls ready each time that the archive changes, until it is true.
// Heartbeats keep the reader's connection alive meanwhile.
func (s *Sender) waitUntil(ctx context.Context, ready func() bool) error {
	var beat <-chan time.Time
	if s.client.heartbeat > 0 {
		ticker := time.NewTicker(s.client.heartbeat)
		defer ticker.Stop()
		beat = ticker.C
	}
	for {
		if err := s.out.flush(); err != nil {
			return err
		}
		changed := s.source.Archive.Changed()
		if ready() {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-changed:
		case <-beat:
			s.heartbeat()
		}
	}
}

// await returns the next span once there is one.
func (s *Sender) await(ctx context.Context) (span *binlogstore.Span, err error) {
	s.selector.resume()
	if !s.dump.Blocks() {
		return nil, errDone
	}
	stopped := s.waitUntil(ctx, func() bool {
		span, err = s.cursor.Next(ctx)
		return !errors.Is(err, io.EOF)
	})
	if stopped != nil {
		return nil, stopped
	}
	return span, err
}

// openOrWait holds a reader whose start is still on its way from the source, as
// that of a replica which has just come over from the primary may be.
func (s *Sender) openOrWait(ctx context.Context) error {
	err := s.open(ctx)
	if !errors.Is(err, binlogstore.ErrAhead) || !s.dump.Blocks() || !s.source.Archive.State().Fetching {
		return err
	}
	s.setAhead(true)
	defer s.setAhead(false)
	standing := s.dump.Position
	if standing.File == "" {
		// A MariaDB replica by GTID stands nowhere yet, and stops at a heartbeat that names no file.
		standing = binlog.Position{File: s.source.Archive.State().End.File, Offset: firstEvent}
		s.out.event(s.format.NewRotate(s.source.ServerID, standing))
	}
	stopped := s.waitUntil(ctx, func() bool {
		s.at.File = ""
		if err = s.open(ctx); !errors.Is(err, binlogstore.ErrAhead) {
			return true
		}
		s.at = standing // a replica accepts heartbeats only for where it stands
		return false
	})
	if stopped != nil {
		return stopped
	}
	return err
}

func (s *Sender) setAhead(ahead bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.progress.Ahead = ahead
}
