package server

import (
	"cmp"
	"context"
	"time"

	"github.com/binlogd/binlogd/internal/retention"
	"github.com/binlogd/binlogd/server/internal/query"
)

// queryServer describes the server to the sessions that answer SQL.
func (s *Server) queryServer() query.Server {
	return query.Server{
		Archive:  s.archive,
		ID:       s.identity.id,
		UUID:     s.identity.uuid,
		Port:     int(addressOf(s.Addr()).Port()),
		GTIDMode: s.identity.gtidMode,
		Replicas: s.replicas,
		Source:   s.monitor.Source,
		Settings: s.schema.Settings,
		IsAdmin:  s.isAdmin,
		Kill:     s.kill,
		Purge:    s.purge,

		SourceControl:  s.control,
		MaxConnections: s.limits.Connections,
		Processes:      s.processes,
		Counters:       s.counters,
	}
}

func (s *Server) replicas() []query.Replica {
	var replicas []query.Replica
	for _, client := range s.clients.all() {
		if r := client.registered; r != nil {
			replicas = append(replicas, query.Replica{
				ServerID: r.ServerID, Host: cmp.Or(r.Host, client.address.Addr().String()), Port: r.Port, UUID: client.uuid,
			})
		}
	}
	return replicas
}

func (s *Server) kill(user string, id uint32) error {
	client, ok := s.clients.find(id)
	switch {
	case !ok:
		return query.ErrNoSuchConnection
	case client.user != user && !s.isAdmin(user):
		return query.ErrNotOwner
	}
	client.stop(errKilled)
	return nil
}

func (s *Server) processes() []query.Process {
	var processes []query.Process
	for _, client := range s.clients.all() {
		process := query.Process{
			ID: client.id, User: client.user, Address: client.address.String(), Activity: client.activity(),
		}
		if client.dump != nil {
			progress := client.dump.progress()
			process.Dump = &query.DumpProgress{Sent: progress.Position, Ahead: progress.Ahead}
		}
		processes = append(processes, process)
	}
	return processes
}

func (s *Server) counters() query.Counters {
	counters := query.Counters{
		Uptime: time.Since(s.started), Accepted: s.accepted.Load(),
		Connected: s.connections.Load(), Questions: s.questions.Load(),
	}
	for _, account := range s.traffic.report() {
		counters.StreamedBytes += account.SentBytes
	}
	return counters
}

func (s *Server) purge(ctx context.Context, user string, request retention.Request) (retention.Plan, error) {
	if !s.isAdmin(user) {
		return retention.Plan{}, query.ErrNotAdmin
	}
	request.By = "account " + user
	return s.retention.Purge(ctx, request)
}
