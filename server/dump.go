package server

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/dolthub/vitess/go/mysql"
	"github.com/sirupsen/logrus"

	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/server/internal/conn"
	"github.com/binlogd/binlogd/server/internal/dump"
)

func (s *session) register(payload []byte) error {
	replica, err := protocol.ParseRegister(payload)
	if err != nil {
		return err
	}
	s.client.registered, s.client.uuid = &replica, s.replicaUUID()
	s.server.clients.put(s.client)
	return s.wire.WritePacket(conn.OKPacket)
}

func (s *session) replicaUUID() string {
	uuid, ok := s.sql.UserVariable("replica_uuid")
	if !ok {
		uuid, _ = s.sql.UserVariable("slave_uuid")
	}
	return truncate(uuid)
}

// serveDump sends the stream that payload asks for. It always returns an error, the
// reason why the stream ended, because a connection does not outlive its dump.
func (s *session) serveDump(payload []byte) error {
	request, err := protocol.ParseDump(payload)
	if err != nil {
		return err
	}
	s.readerID, s.log = request.ServerID, s.log.WithField("server_id", request.ServerID)
	if s.greetedVersion == "" {
		return errEmptyArchive // even if files have arrived since: the client was greeted with a guessed version
	}
	stream, err := s.newSender(request)
	if err != nil {
		return err
	}
	s.client.uuid = s.replicaUUID()
	out := &trafficMeter{out: s.wire, account: s.server.traffic.of(s.client.user), created: time.Now()}
	s.client.dump = &dumpInfo{
		serverID: request.ServerID, progress: stream.Progress, blocked: out.blocked,
		mayAsk: s.mayAsk(), sent: stream.SentTables(),
	}
	if request.GTIDs != nil {
		s.client.dump.gtids = *request.GTIDs
	}
	s.evictDuplicates()
	s.outcome = s.runDump(stream, dump.NewLimitedWriter(s.ctx, out, &out.account.limit, &s.server.traffic.limit))
	s.end(s.outcome) // the stream has sent its last packet, so HandleError must not add one
	return s.outcome
}

// mayAsk reports whether the reader could be one that asks about the tables in its stream.
func (s *session) mayAsk() bool {
	return (!s.isReplica || s.client.registered == nil) && s.client.program != "binlogd"
}

func (s *session) newSender(request protocol.Dump) (*dump.Sender, error) {
	me := s.server.identity
	var cdc *schema.Tracker
	if s.server.access.Load().cdc[s.client.user] && s.mayAsk() {
		cdc = s.server.schema
	}
	return dump.NewSender(
		dump.Source{
			Archive: s.server.archive, Wake: &s.server.wake, Schema: s.server.schema, ServerID: me.id, GTIDMode: me.gtidMode,
			AllowSameServerID: s.server.allowSameServerID,
		},
		dump.Request{
			Dump:          request,
			IsServer:      s.isReplica && s.client.registered != nil,
			IsBinlogd:     s.client.program == "binlogd",
			Policy:        s.server.policies.of(s.client.user),
			CDC:           cdc,
			OnStopReached: s.logReached,
			OnLateSkip:    s.logLateSkip,
			Variable:      s.sql.UserVariable,
			Assigned:      s.sql.Assigned(),
			OnStart:       func(at binlog.Position) { s.logStart(request, at) },
		},
	)
}

func (s *session) logStart(request protocol.Dump, at binlog.Position) {
	fields := logrus.Fields{"from": at.String()}
	if request.GTIDs != nil {
		fields["after_gtids"] = truncate(request.GTIDs.String())
	} else if state, ok := s.sql.UserVariable("slave_connect_state"); ok {
		fields["after_gtids"] = truncate(state)
	}
	s.log.WithFields(fields).Info("dump started")
}

func (s *session) evictDuplicates() {
	flavor := s.server.archive.State().Flavor
	for _, older := range s.server.clients.putDump(s.client, flavor) {
		older.stop(evictionError{errEvicted(flavor, s.client.address)})
	}
}

// runDump writes the stream while another goroutine watches the client, and returns why it ended.
func (s *session) runDump(stream *dump.Sender, out io.Writer) error {
	s.wire.Duplex()
	s.wire.SetReadTimeout(0)
	var watching sync.WaitGroup
	watching.Go(func() { s.end(s.watchClient()) })
	defer watching.Wait()
	defer s.wire.Interrupt()

	err := stream.Run(s.ctx, out)
	switch {
	case err == nil:
		return errEndOfLog
	case clientError(err) == nil && s.ctx.Err() != nil:
		return context.Cause(s.ctx)
	}
	return disconnectReason(err)
}

// watchClient reads until the client leaves, which a stream that is waiting for new
// events would otherwise not notice.
func (s *session) watchClient() error {
	for {
		s.wire.RestartReading(0)
		payload, err := s.wire.ReadPacket()
		if err != nil {
			return disconnectReason(err)
		}
		if len(payload) == 1 && payload[0] == mysql.ComQuit {
			return errQuit
		}
	}
}
