package dump

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/transform"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/server/internal/conn"
	"github.com/binlogd/binlogd/server/internal/replay"
)

// A Sender serves one dump request.
type Sender struct {
	source   Source
	dump     protocol.Dump
	client   client
	onStart  func(binlog.Position)
	selector selector
	unlogged unloggedCheck
	out      framer

	isServer      bool
	isBinlogd     bool
	policy        *replay.Slot
	lastPolicy    *replay.Policy
	onStopReached func(*replay.Limit)
	onLateSkip    func(binlog.Position)
	pacer         replay.Pacer
	// cdc is nil unless the account has that setting.
	cdc *cdcStream
	// transformer is nil until something is transformed.
	transformer *transformer
	// resume is the position requested by a reader that disconnected in the middle of a changed
	// transaction. It is zero again once the rest has been sent.
	resume binlog.Position
	// countsBytes is whether the reader is a replica by position. spool holds a changed transaction
	// for such a reader, or for one that resumes.
	countsBytes bool
	spool       transform.Spool
	// drifted is whether a replica by GTID has been sent changed transactions since it was told its position.
	drifted bool
	// compactor is nil until a window is tried. The last has been sent up to windowEnd, and none begins before nextWindow.
	compactor             *transform.Compactor
	windowEnd, nextWindow binlog.Position

	cursor *binlogstore.Cursor
	// region is where in a backlog the reader is, and waiter its place among those at the end.
	region region
	waiter waiter
	// head describes the current file.
	head *binlogstore.Head
	// format is what the reader parses the next event with. at is the reader's position, once
	// it has been told of every skip.
	format binlog.Format
	at     binlog.Position
	// choice is the selector's decision for the transaction at chosenAt.
	choice   choice
	chosenAt binlog.Position
	// afterGTID, if set, is called once with the end of the next Gtid event sent.
	afterGTID func(offset int64)
	// sentFirst is whether a transaction has been sent.
	sentFirst bool
	// silentSince is when the current run of skips began, during which nothing is sent.
	silentSince time.Time
	// heartbeatTimer was last set when sentAtReset bytes had been sent.
	heartbeatTimer *time.Timer
	sentAtReset    int64

	mu       sync.Mutex
	progress Progress
}

// Progress describes how far a dump has got.
type Progress struct {
	// Start and Position are zero until the dump has found its start.
	Start, Position binlog.Position
	// First and Last bound the transactions that the reader may have got. First is zero if there are none.
	First, Last binlog.Position
	Bytes       int64
	// Ahead is whether the reader waits for the archive to reach its start.
	Ahead bool
	// Reached is whether it waits at its stop point. HeldUntil is when the transaction that a
	// delay or a speed holds back is due.
	Reached   bool
	HeldUntil time.Time
}

// NewSender reads the request and the session's variables. Its error is a
// *protocol.Error for the client.
func NewSender(source Source, request Request) (*Sender, error) {
	if err := request.checkSupported(); err != nil {
		return nil, err
	}
	vars := variables(request.Variable)
	s := &Sender{source: source, dump: request.Dump, client: vars.client(), onStart: request.OnStart}
	s.isServer, s.isBinlogd = request.IsServer, request.IsBinlogd
	s.policy = cmp.Or(request.Policy, new(replay.Slot))
	s.onStopReached, s.onLateSkip = request.OnStopReached, request.OnLateSkip
	if request.CDC != nil {
		s.cdc = &cdcStream{tracker: request.CDC, sent: newSentTables()}
	}
	s.format.Checksum = s.client.wantsChecksum
	s.out.prefix, s.out.filter = plainPrefix, s.newEventFilter(request.IsServer)
	if s.client.semiSync {
		s.out.prefix = semiSyncPrefix
	}
	var err error
	if state, ok := vars("slave_connect_state"); ok && request.Dump.GTIDs == nil {
		s.selector, err = newByGTIDState(s, state, vars)
	} else if request.Dump.GTIDs != nil {
		s.selector = &byGTIDSet{s: s, has: *request.Dump.GTIDs}
	} else {
		s.selector, s.countsBytes = byPosition{s}, request.IsServer
	}
	return s, err
}

func (s *Sender) newEventFilter(isServer bool) eventFilter {
	filter := eventFilter{ownID: -1}
	if isServer && !s.source.AllowSameServerID {
		filter.ownID = int64(s.dump.ServerID)
	}
	if s.dump.Flags&protocol.DumpAnnotateRows == 0 {
		filter.dropType = binlog.TypeAnnotateRows
	}
	if s.client.skipsMarked {
		filter.dropFlags = binlog.FlagSkipReplication
	}
	return filter
}

// Progress may be called from any goroutine.
func (s *Sender) Progress() Progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.progress
	p.Bytes = s.out.sent.Load()
	return p
}

func (s *Sender) moveTo(at binlog.Position) {
	s.at = at
	s.out.markPosition(at)
}

func (s *Sender) publish(at binlog.Position) {
	s.mu.Lock()
	s.progress.Position = at
	s.mu.Unlock()
}

// Run writes the dump to w as packets numbered from 1, including the final EOF or ERR packet.
// It returns nil after EOF, and otherwise why the dump ended, which is a *protocol.Error if the
// client was sent one. If ctx is canceled with a *protocol.Error as its cause, the client is
// sent that.
func (s *Sender) Run(ctx context.Context, w io.Writer) error {
	s.out.w, s.out.onWritten = w, s.publish
	defer s.out.close() // after a panic too
	defer sharedBlocks.leave(&s.region)
	err := s.stream(ctx)
	if s.out.err != nil {
		return s.out.flush()
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
		if _, hasCode := errors.AsType[*protocol.Error](err); !hasCode {
			_ = s.out.flush() // the connection is being closed anyway
			return err
		}
	}
	if err == nil {
		return s.out.finish(conn.EOFPacket)
	}
	refusal := toClientError(err)
	_ = s.out.finish(refusal.Append(nil)) // the refusal says more than a failure to send it
	return refusal
}

// toClientError uses error 1236, which stops a replica, only where a retry cannot help.
func toClientError(err error) *protocol.Error {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return refusal
	}
	if binlogstore.IsProblem(err) || errors.Is(err, binlogstore.ErrNotFound) {
		return protocol.Errorf(protocol.CodeFatal, "%v", err)
	}
	return protocol.Errorf(protocol.CodeRetry, "%v; try again", err)
}
