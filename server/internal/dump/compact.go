package dump

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/transform"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// sendWindow sends the transactions from a span's start on as one, if the policy says so and they allow it.
func (s *Sender) sendWindow(ctx context.Context, span *binlogstore.Span) (sent bool, err error) {
	policy, start := s.lastPolicy, span.Position
	compaction := policy.Rules.Compaction
	if compaction == nil || span.Kind != binlogstore.SpanRun && !span.Begins || start.Compare(compaction.From) < 0 ||
		start.File == s.nextWindow.File && start.Offset < s.nextWindow.Offset {
		return false, nil
	}
	limit := s.source.Archive.State().End
	if stop := policy.Stop.Known(); stop.Final {
		limit = stop.At
	}
	if limit.File != start.File {
		file, err := s.source.Archive.File(ctx, start.File)
		if limit = (binlog.Position{File: start.File, Offset: file.Bytes}); err != nil {
			return false, err
		}
	}
	history, err := s.source.Schema.History(ctx, limit)
	if err = cmp.Or(err, policy.Repairs.ScanTo(ctx, s.source.Schema, limit)); err != nil {
		return false, err
	}
	if s.compactor == nil {
		s.compactor = transform.NewCompactor(s.source.Archive, compaction, policy.Transform, policy.Repairs, policy.Skips)
	}
	stopBeating := s.beatMeanwhile()
	end, next, err := s.compactor.Read(ctx, history, start, limit.Offset)
	stopBeating()
	if s.nextWindow = (binlog.Position{File: start.File, Offset: next}); err != nil || end == 0 {
		s.nextWindow.Offset = max(next, span.End)
		return false, err
	}
	s.selector.reportSkips()
	s.leavePositions(start)
	if err := s.compactor.Write(ctx, &s.out); err != nil {
		return false, err
	}
	s.windowEnd = binlog.Position{File: start.File, Offset: end}
	s.moveTo(s.windowEnd)
	return true, s.out.flush()
}

// passWindow takes a span that begins within the window that has been sent.
func (s *Sender) passWindow(ctx context.Context, span *binlogstore.Span) error {
	if span.End > s.windowEnd.Offset {
		return s.cursor.Split(ctx)
	}
	return nil
}

func (s *Sender) isInWindow(span *binlogstore.Span) bool {
	return span.Position.Offset < s.windowEnd.Offset && span.Position.File == s.windowEnd.File
}

// beatMeanwhile keeps the reader from timing out while its next window is read.
func (s *Sender) beatMeanwhile() (stop func()) {
	if s.client.heartbeat == 0 {
		return func() {}
	}
	done := make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(s.client.heartbeat):
				s.sendHeartbeat()
				_ = s.out.flush() // the next write fails too
			}
		}
	})
	return func() { close(done); beating.Wait() }
}

// leavePositions comes before events whose sizes differ from the stored ones, for a reader that cannot
// resume among them. A replica by position is moved to a part name, so that it is refused if it tries.
func (s *Sender) leavePositions(at binlog.Position) {
	if s.countsBytes && !s.drifted {
		s.reposition(binlog.Position{File: transform.PartName(at), Offset: binlog.FirstOffset})
	}
	s.drifted = s.isServer
}
