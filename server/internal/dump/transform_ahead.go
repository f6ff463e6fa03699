package dump

import (
	"bytes"
	"context"
	"runtime"
	"sync"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/protocol/binlog"
)

const (
	// minAheadBacklog is the backlog from which a second goroutine is worth starting.
	minAheadBacklog = 4 << 20
	// runsAhead bounds its memory.
	runsAhead = 8
)

// aheadSlots limits those goroutines to the cores that their readers leave.
var aheadSlots = make(chan struct{}, runtime.GOMAXPROCS(0)/2)

// A transformAhead transforms every other run of a backlog on another core, with a cursor of its own. It
// decides nothing: the Sender takes a result if it has chosen that very run, and else does the work itself.
type transformAhead struct {
	file    string
	history *schema.History
	runs    chan *transformedRun
	// next has been received, and the Sender has not reached it yet.
	next *transformedRun
	stop func()
}

// A transformedRun has nil for events if the Sender must transform it, to report an error or because it has XA transactions.
type transformedRun struct {
	start binlog.Position
	end   int64
	// done is closed once events is set.
	done   chan struct{}
	events *bytes.Buffer
}

var runBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// sendAhead sends a run if it has been transformed ahead, and may start that for the runs after it.
func (s *Sender) sendAhead(ctx context.Context, t *transformer, span *binlogstore.Span) (sent bool, err error) {
	if t.repairs != nil || t.transform.IsSequential() || s.compactor != nil || span.Kind != binlogstore.SpanRun {
		return false, nil
	}
	if t.ahead == nil || t.ahead.file != span.Position.File || t.ahead.history != s.source.Schema.Loaded() {
		t.ahead.close()
		t.ahead = s.startAhead(ctx, t, span.EndPosition())
		return false, nil
	}
	run := t.ahead.take(span)
	if run == nil {
		return false, nil
	}
	defer runBuffers.Put(run)
	_, err = t.out.Write(run.Bytes())
	return true, err
}

// startAhead returns nil if there is no backlog, or no core for it.
func (s *Sender) startAhead(ctx context.Context, t *transformer, from binlog.Position) *transformAhead {
	history := s.source.Schema.Loaded()
	if end := s.source.Archive.State().End; history == nil || end.File == from.File && end.Offset-from.Offset < minAheadBacklog {
		return nil
	}
	select {
	case aheadSlots <- struct{}{}:
	default:
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	var working sync.WaitGroup
	a := &transformAhead{file: from.File, history: history, runs: make(chan *transformedRun, runsAhead), stop: func() { cancel(); working.Wait() }}
	second, format := newTransformer(ctx, s.source.Archive, t.transform, nil), s.format
	second.stream.SetHistory(history)
	working.Go(func() {
		defer func() { <-aheadSlots }()
		defer close(a.runs)
		defer second.close()
		if cursor, err := s.source.Archive.OpenCursor(ctx, from); err == nil {
			defer cursor.Close()
			a.work(ctx, second, cursor, format)
		}
	})
	return a
}

// work ends with the file, or at anything unusual.
func (a *transformAhead) work(ctx context.Context, t *transformer, cursor *binlogstore.Cursor, format binlog.Format) {
	for turn := 0; ; turn++ {
		span, err := cursor.Next(ctx)
		if err != nil || span.Position.File != a.file {
			return
		}
		if span.MayHoldStatements() {
			t.stream.ForgetTables()
		}
		if span.Kind != binlogstore.SpanRun || span.MayHoldStatements() || turn%2 == 0 {
			continue
		}
		run := &transformedRun{start: span.Position, end: span.End, done: make(chan struct{})}
		select {
		case a.runs <- run:
		case <-ctx.Done():
			return
		}
		events := runBuffers.Get().(*bytes.Buffer)
		events.Reset()
		t.out = events
		t.feed.Begin(format, span.Position)
		if cursor.Send(ctx, t.feed) == nil && !t.stream.HasReadXA() {
			run.events = events
		}
		if close(run.done); run.events == nil {
			return
		}
	}
}

// take returns the events of a run, or nil.
func (a *transformAhead) take(span *binlogstore.Span) *bytes.Buffer {
	for a.next == nil || a.next.start.Compare(span.Position) < 0 {
		if a.next = <-a.runs; a.next == nil {
			return nil
		}
	}
	if a.next.start != span.Position || a.next.end != span.End {
		return nil
	}
	run := a.next
	<-run.done
	a.next = nil
	return run.events
}

// close may be called on nil.
func (a *transformAhead) close() {
	if a != nil {
		a.stop()
	}
}
