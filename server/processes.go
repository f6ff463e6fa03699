package server

import (
	"time"

	"github.com/binlogd/binlogd/server/internal/query"
)

func (s *Server) processes() []query.Process {
	var processes []query.Process
	for _, client := range s.clients.All() {
		process := query.Process{ID: client.ID, User: client.User, Address: client.Address.String(), Activity: client.Activity()}
		if client.Dump != nil {
			progress := client.Dump.Progress()
			process.Dump = &query.Dump{Sent: progress.Position, Ahead: progress.Ahead}
		}
		processes = append(processes, process)
	}
	return processes
}

func (s *Server) counters() query.Counters {
	counters := query.Counters{
		Uptime: time.Since(s.started), Accepted: s.accepted.Load(), Connected: s.connections.Load(), Questions: s.questions.Load(),
	}
	for _, account := range s.traffic.report() {
		counters.StreamedBytes += account.SentBytes
	}
	return counters
}
