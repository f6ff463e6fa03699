package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// errStartOver ends an attempt that has met no fault, for another to begin at once.
var errStartOver = errors.New("starting over")

// An attempt is one try at following the source, from the login to the fault.
type attempt struct {
	ctx     context.Context
	cancel  context.CancelFunc
	archive *binlogstore.Archive
	writer  *binlogstore.Writer
	tracker *statusTracker
	// keepDefinitions is the Follower's.
	keepDefinitions func(context.Context, binlog.Position, *binlogstore.Archive) error
	target
	past pastAttempts
	// timeout, if set, is how long a new connection may be silent.
	timeout time.Duration

	// conn is the newest connection. A dump uses it up.
	conn      *client.Conn
	used      bool
	server    server
	clockLead time.Duration
	// checked is the server as checkLogging found it.
	checked server
	// staleGap is a Config.AcceptGap that was given for another server, and is not in force.
	staleGap string
	// staleJoin is whether that is so of Config.ContinueAt.
	staleJoin bool
	// joinedAt is set once Config.ContinueAt has been accepted.
	joinedAt binlog.Position
	// cutAlike is whether the server is a binlogd that has cut its files where the archive ends.
	cutAlike bool

	// What the attempt came to: whether it started at an accepted gap's end, found
	// the archive's last bytes on the source, synced anything or found the source
	// idle, and ended in silence. For the others, see pastAttempts.
	skipping, compared, progressed, silent, mismatched bool
	validTo                                            binlog.Position
}

// run returns nil if the attempt was called off.
func (a *attempt) run() *Fault {
	defer a.close()
	if a.config.Suspended {
		return faultf(Suspended, "run START REPLICA on binlogd", "an administrator has stopped it")
	}
	if a.url.Address == "" {
		<-a.ctx.Done()
		return nil
	}
	err := a.follow()
	if a.ctx.Err() != nil || errors.Is(err, errStartOver) {
		return nil
	}
	a.silent = errors.Is(err, client.ErrSilent)
	cause := explain(err, a.url)
	if cause.Kind == Corrupt && a.hasOtherFiles() {
		return faultf(Corrupt, rebuildHint, "%s", cause.Message)
	}
	return a.explainStale(cause)
}

// hasOtherFiles reports whether the names of the archive's files mean nothing on the
// server, so that none of them can say where a gap is to end.
func (a *attempt) hasOtherFiles() bool {
	_, rewritten := a.writer.Origin()
	return rewritten || a.writer.Checkpoint().File != "" || a.server.ServerID != 0 && !a.server.is(a.writer.Source())
}

func (a *attempt) close() {
	a.disconnect()
	a.cancel()
}

func (a *attempt) disconnect() {
	if a.conn != nil {
		a.conn.Close()
		a.conn = nil
	}
}

func (a *attempt) follow() error {
	a.forgetScopes()
	rewindErr := a.rewind()
	end := a.writer.End()
	a.skipping = a.past.skipsNext(a.config, a.fetchedTo())
	origin, rewritten := a.writer.Origin()
	if _, corrupt := errors.AsType[*binlogstore.Problem](rewindErr); rewindErr != nil && (!corrupt || !a.skipping) {
		return archiveFault(rewindErr, end.File)
	}
	if err := a.connect(); err != nil {
		return err
	}
	if err := a.applyScopes(); err != nil {
		return err
	}
	if rewindErr != nil && !a.skipping {
		return archiveFault(rewindErr, end.File)
	}
	if err := a.checkLogging(); err != nil {
		return err
	}
	if err := a.refuseOrphansAgain(); err != nil {
		return err
	}
	if err := a.followSetAside(); err != nil {
		return err
	}
	switch {
	case end.File == "":
		return a.start()
	case rewritten || !a.server.is(origin) || a.needsRewriting():
		return a.join()
	case a.skipping:
		return a.skip(a.readFileStart, a.fetchFile)
	default:
		return a.resume()
	}
}

// fetchedTo returns about where the archive ends, in the source's own coordinates.
func (a *attempt) fetchedTo() binlog.Position {
	return cmp.Or(a.writer.Checkpoint(), a.writer.End())
}

// origin is how the archive is to record the server. One that is read-only when
// the operator names it is a standby, until it is seen to be writable.
func (a *attempt) origin() binlogstore.Source {
	was, now := a.writer.Source(), a.server.origin()
	named := !a.server.is(was) && (len(a.config.Sources) == 1 || a.writer.End().File == "")
	now.Standby = a.server.ReadOnly && (was.Standby || named)
	if now.JoinedAt = a.joinedAt; a.server.is(was) {
		now.JoinedAt = was.JoinedAt
	}
	return now
}

// record makes the server the archive's source.
func (a *attempt) record() error {
	was := a.writer.Source()
	if !a.feedsArchive() {
		if err := a.writeState(a.loggingRecordPath(), newLoggingRecord(a.checked)); err != nil {
			return err
		}
	}
	if err := a.writer.SetSource(a.origin()); err != nil {
		return archiveFault(err, a.writer.End().File)
	}
	if was.ServerID != 0 && !a.server.is(was) {
		a.tracker.changed(was.Address, a.server.Address)
	}
	return nil
}

func (a *attempt) dial(ctx context.Context) (*client.Conn, error) {
	// A source sends no heartbeat while it reads a huge event, however long that takes.
	timeout := cmp.Or(a.timeout, missedHeartbeats*a.config.Heartbeat<<min(a.past.silences, 3))
	return client.Dial(ctx, a.url, client.Options{
		Password: a.config.Password, Compress: a.config.Compress, SemiSync: a.config.SemiSync, Timeout: timeout,
	})
}

func (a *attempt) connect() (err error) {
	if a.conn, err = a.dial(a.ctx); err != nil {
		return err
	}
	a.used = false
	if a.server, err = describe(a.conn, a.url); err != nil {
		return err
	}
	a.tracker.update(func(s *Status) { s.Source = a.server.Source })
	if err := cmp.Or(a.server.check(a.config), a.checkEncryption(a.server)); err != nil {
		return err
	}
	a.clockLead, err = clockLead(a.conn)
	return err
}

// reconnect replaces a used connection with one to the same server.
func (a *attempt) reconnect() error {
	if !a.used {
		return nil
	}
	a.disconnect()
	before := a.server.origin()
	if err := a.connect(); err != nil {
		return err
	}
	if !a.server.is(before) {
		return faultf(Unreachable, "point --source at one server, not at a load balancer",
			"two connections to %s reached different servers", a.server.Address)
	}
	return nil
}

// A purpose is what a dump is for.
type purpose int

const (
	// forReading reads what is there, as no replica.
	forReading purpose = iota
	// forComparing is a replica's dump that acknowledges nothing.
	forComparing
	// forFetching is semi-synchronous if that is asked for, and then its very start
	// counts as an acknowledgement of all before it.
	forFetching
)

func (a *attempt) usesSemiSync() bool { return a.config.SemiSync && a.server.hasSemiSync }

// dump asks for the log from a position on. No file name means the oldest.
func (a *attempt) dump(from binlog.Position, why purpose) (*dumpReader, error) {
	return a.request(protocol.Dump{Position: from}, why)
}

// request sends a dump request, after any further declarations.
func (a *attempt) request(request protocol.Dump, why purpose, declarations ...string) (*dumpReader, error) {
	if err := a.reconnect(); err != nil {
		return nil, err
	}
	if why != forReading {
		if err := a.checkEncryptedFiles(request.Position.File); err != nil {
			return nil, err
		}
	}
	a.used = true
	if _, err := a.conn.Query("SET " + strings.Join(append(a.declarations(why), declarations...), ", ")); err != nil {
		return nil, err
	}
	request.Flags = protocol.DumpNonBlocking
	if why != forReading {
		request.ServerID, request.Flags = a.config.ServerID, 0
		if err := a.register(); err != nil {
			return nil, err
		}
	}
	if a.server.isMariaDB() {
		request.Flags |= protocol.DumpAnnotateRows
	}
	stream, err := a.conn.Dump(request)
	feed := newDumpReader(stream, request.Position)
	feed.transformed, feed.refusesEncrypted = a.server.transformed, why != forReading && a.storesPlaintext()
	return feed, err
}

// declarations tell the source, under old names and new, what this replica understands.
func (a *attempt) declarations(why purpose) []string {
	period := a.config.Heartbeat.Nanoseconds()
	all := []string{
		"@master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32'",
		fmt.Sprintf("@master_heartbeat_period = %d, @source_heartbeat_period = %d", period, period),
	}
	if a.server.isMariaDB() {
		all = append(all, "@mariadb_slave_capability = 4")
	}
	if a.server.transformed {
		all = append(all, "@binlogd_transformed = 1")
	}
	if id, err := uuid.Parse(a.config.ServerUUID); err == nil && why != forReading {
		all = append(all, fmt.Sprintf("@slave_uuid = '%s', @replica_uuid = '%s'", id, id))
	}
	if why == forFetching && a.usesSemiSync() {
		all = append(all, "@rpl_semi_sync_slave = 1, @rpl_semi_sync_replica = 1")
	}
	return all
}

func (a *attempt) register() error {
	err := a.conn.Register(protocol.Register{
		ServerID: a.config.ServerID, Host: cmp.Or(a.config.ReportHost, a.conn.LocalIP().String()), Port: a.config.ReportPort,
	})
	if refusal, ok := asRefusal(err, codeAccessDenied, codeNeedsPrivilege); ok {
		return missingGrant("REPLICATION SLAVE", refusal, a.url)
	}
	return err
}
