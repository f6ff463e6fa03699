package daemon

import (
	"cmp"
	"net"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/replica"
	"github.com/binlogd/binlogd/internal/status"
)

// prepareReplica makes the follower, which gets its settings in full once the server has a port to report.
func (d *Daemon) prepareReplica(writer *binlogstore.Writer) error {
	first := *d.started.Source
	first.Log = d.log
	d.replica = replica.New(d.archive, writer, first)
	d.control = &sourceControl{archive: d.archive, follower: d.replica, log: d.log, configured: first}
	d.monitor.WatchSource(func() *status.Source {
		source, o := describeSource(d.replica.Status()), d.control.shown.Load()
		source.JoinedAt, source.ApplierStopped = writer.Source().JoinedAt, o.ApplierStopped
		if source.InForce = "configuration"; o.URL != "" {
			source.InForce, source.SetBy, source.SetAt = "sql", o.SetBy, o.SetAt
		}
		return source
	})
	d.monitor.WatchConditions(func() []status.Condition {
		s := d.replica.Status()
		return []status.Condition{
			{Kind: status.MultiplePrimaries, Message: s.MultiplePrimaries},
			{Kind: status.FailoverUnavailable, Message: s.NoFailover},
		}
	})
	return d.control.load()
}

// sourceConfig completes cfg with the identity that the server has had since the start.
func (d *Daemon) sourceConfig(cfg replica.Config) replica.Config {
	me := d.serverConfig(d.started.Server)
	cfg.ServerID, cfg.ServerUUID, cfg.Log = me.ServerID, me.ServerUUID, d.log
	listening := d.Addr().(*net.TCPAddr).AddrPort()
	if ip := listening.Addr().Unmap(); cfg.ReportHost == "" && !ip.IsUnspecified() && !ip.IsLoopback() {
		cfg.ReportHost = ip.String()
	}
	cfg.ReportPort = cmp.Or(cfg.ReportPort, listening.Port())
	return cfg
}

func describeSource(s replica.Status) *status.Source {
	from := s.Source
	source := &status.Source{
		Address: from.Address, User: from.User,
		State: status.SourceState(s.State), Since: s.Since.UTC(), NextRetry: s.NextRetry.UTC(),
		ServerVersion: from.Version, ServerID: from.ServerID, ServerUUID: from.ServerUUID, GTIDMode: from.GTIDMode,
		BinlogFormat: from.BinlogFormat, RowImage: from.RowImage, RowMetadata: from.RowMetadata, ReadOnly: from.ReadOnly,
		TLS: from.TLS, Compression: from.Compression, SemiSync: s.SemiSync,
		CAFile: from.URL.CA, CertFile: from.URL.Cert, KeyFile: from.URL.Key, VerifiesIdentity: from.URL.TLS == client.TLSVerifyIdentity,
		LastHeard: s.LastContact.UTC(), LagBytes: ifKnown(s.BytesBehind), LagSeconds: ifKnown(s.SecondsBehind),
		Reconnects: s.Reconnects, FetchedBytes: s.BytesFetched, Syncs: s.Syncs, Changes: s.Changes,
	}
	source.Fault, source.Failover = describeFault(s.Cause), describeFault(s.Failover)
	source.Suspended, source.Findings = s.Cause != nil && s.Cause.Kind == replica.Suspended, []status.Finding{}
	for _, f := range s.Findings {
		source.Findings = append(source.Findings, status.Finding(f))
	}
	return source
}

func describeFault(cause *replica.Fault) *status.Fault {
	if cause == nil {
		return nil
	}
	return &status.Fault{Kind: string(cause.Kind), Message: cause.Message, Hint: cause.Hint}
}

func ifKnown(n int64) *int64 {
	if n < 0 {
		return nil
	}
	return &n
}
