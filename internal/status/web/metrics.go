package web

import (
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/retention"
	"github.com/binlogd/binlogd/internal/status"
)

// No label takes its value from a client, so clients cannot create series.
const (
	// maxProblemSeries is how many of the newest problems get a series of their own.
	maxProblemSeries = 20
	maxLabelSize     = 1024
)

func metricsHandler(report func() []status.Report) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(report),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// A collector makes all of an archive's metrics from one report, so that they agree.
type collector func() []status.Report

// Describe declares no metrics in advance, because which ones exist depends on the report.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for _, r := range c() {
		metrics{out, r.Name}.report(r)
	}
}

func (m metrics) report(r status.Report) {
	m.flag("healthy", "Whether the verdict is healthy.", r.Verdict == status.Healthy)
	m.flag("ready", "Whether replicas can be served.", r.Ready)
	for _, verdict := range status.Verdicts {
		m.flag("verdict", "1 for the current verdict.", r.Verdict == verdict, "verdict", string(verdict))
	}
	m.conditions(r.Conditions)
	if !r.IsRunning() {
		return
	}
	m.process(r)
	m.archive(r.Archive)
	m.problems(r.Archive.Problems)
	m.retention(r.Retention)
	m.cold(r.Cold)
	m.server(r.Server)
	m.readers(r.Server.Accounts, r.Readers)
	if r.Source != nil {
		m.source(r.Source)
	}
	if s := r.Schema; s != nil {
		m.gauge("schema_tables", "Tables at the archive's end, outside the system databases.", float64(s.Tables))
		m.gauge("schema_unknown_tables", "Those among them whose definition is unknown.", float64(s.Unknown))
		m.timestamp("schema_snapshot", "The last snapshot of the source's table definitions.", s.Snapshot)
	}
	if r.Disk != nil {
		m.gauge("disk_size_bytes", "Size of the file system that holds the archive.", float64(r.Disk.SizeBytes))
		m.gauge("disk_free_bytes", "Space left on the file system that holds the archive.", float64(r.Disk.FreeBytes))
	}
}

func (m metrics) process(r status.Report) {
	failed := slices.ContainsFunc(r.Conditions, func(c status.Condition) bool { return c.Kind == status.ReloadFailed })
	m.gauge("build_info", "1, with binlogd's version as a label.", 1, "version", r.Process.Version)
	m.flag("last_reload_successful", "Whether the last reload, if there has been one, was applied.", !failed)
	m.timestamp("last_reload", "The last reload, whether or not it was applied.", r.Process.LastReload)
	for _, c := range r.Process.Certificates {
		m.gauge("certificate_expiry_timestamp_seconds", "When a certificate that binlogd was given expires.", float64(c.Expires.Unix()), "use", c.Use)
	}
}

func (m metrics) conditions(conditions []status.Condition) {
	present := map[status.ConditionKind]bool{}
	for _, kind := range status.ConditionKinds {
		present[kind] = false
	}
	for _, c := range conditions {
		present[c.Kind] = true
	}
	for kind, set := range present {
		m.flag("condition", "1 while the verdict has a cause of this kind.", set, "kind", string(kind))
	}
}

func (m metrics) archive(a status.Archive) {
	m.gauge("archive_files", "Binlog files in the archive.", float64(a.Files))
	m.gauge("archive_unindexed_files", "Files that have not been indexed yet.", float64(a.UnindexedFiles))
	m.gauge("archive_stored_bytes", "Size of the binlog files, on disk or else in the bucket.", float64(a.StoredBytes))
	m.gauge("archive_local_bytes", "Size of the binlog files on disk.", float64(a.LocalBytes))
	m.counter("archive_losses", "Times that history was removed or replaced on disk by something other than binlogd.", a.LossCount)
	var orphans int64
	for _, o := range a.Orphans {
		orphans += o.Transactions
	}
	m.gauge("archive_orphans", "Transactions that were set aside because a new primary never got them.", float64(orphans))
	m.timestamp("archive_earliest_commit", "The earliest commit in the archive.", a.Earliest)
	m.timestamp("archive_latest_commit", "The latest commit in the archive.", a.Latest)
	m.timestamp("archive_recoverable_since", "Start of the history that has no gaps or corruption.", a.RecoverableSince)
}

// acceptedGap is a kind of its own, so that an alert can leave such gaps out.
const acceptedGap = "accepted_gap"

func kindLabel(p status.Problem) string {
	if p.Accepted {
		return acceptedGap
	}
	return string(p.Kind)
}

func (m metrics) problems(problems []status.Problem) {
	counts := map[string]float64{string(binlogstore.ProblemGap): 0, string(binlogstore.ProblemDamage): 0, acceptedGap: 0}
	for _, p := range problems {
		counts[kindLabel(p)]++
	}
	for kind, count := range counts {
		m.gauge("archive_problems", "Gaps and corrupt ranges, past which history cannot be replayed.", count, "kind", kind)
	}
	for _, p := range problems[max(len(problems)-maxProblemSeries, 0):] {
		m.gauge("archive_problem_info", "Describes one gap or corrupt range.", 1, "kind", kindLabel(p),
			"position", p.Position.String(), "resume", p.Resume.String(), "missing_gtids", p.Missing.String())
	}
}

func (m metrics) retention(r *retention.Report) {
	if r == nil {
		return
	}
	m.flag("retention_overdue", "Whether the oldest file is old enough to purge, but kept for a reader.", r.Overdue)
	m.gauge("retention_holders", "Readers, connected or remembered, that need the oldest file.", float64(len(r.HeldBy)))
	m.counter("retention_overruns", "Times that --max-size purged files that a reader still needed.", r.OverrunCount)
	m.counter("retention_purged_files", "Files that were purged.", r.PurgedFiles)
	m.counter("retention_purged_bytes", "Size on disk of the files that were purged.", r.PurgedBytes)
}

func (m metrics) cold(c *status.Cold) {
	if c == nil {
		return
	}
	m.flag("cold_failing", "Whether compressing, uploading, deleting local copies or reading the bucket is failing.", len(c.Faults) > 0)
	if b := c.Bucket; b != nil {
		m.gauge("bucket_files", "Binlog files in the bucket.", float64(b.Files))
		m.gauge("bucket_stored_bytes", "Size of the objects of the binlog files in the bucket.", float64(b.Bytes))
		m.gauge("bucket_lag_bytes", "Bytes of the archive that are not in the bucket yet.", float64(b.LagBytes))
		m.gauge("bucket_lag_seconds", "Age of the oldest transaction after the bucket's end.", b.LagSeconds)
		m.timestamp("bucket_last_heard", "The last time that the bucket's head was written or read.", b.LastHeard)
		m.counter("bucket_reads", "Ranges of objects fetched for readers.", b.Reads)
		m.counter("bucket_read_bytes", "Bytes of objects fetched for readers.", b.ReadBytes)
	}
}

func (m metrics) server(s status.Server) {
	m.gauge("connections", "Open connections, logged in or not.", float64(s.Connections))
	m.counter("dropped_log_lines", "Log lines that could not be written to standard error.", s.DroppedLogLines)
	for kind, count := range s.Incidents {
		m.counter("incidents", "Clients that were refused or disconnected.", count, "kind", string(kind))
	}
	for _, account := range s.Accounts {
		m.counter("sent_bytes", "Bytes of streams, before compression.", account.SentBytes, "account", account.Name)
	}
}

func (m metrics) readers(accounts []status.Account, readers []status.Reader) {
	byAccount := map[string][]status.Reader{}
	for _, r := range readers {
		byAccount[r.Account] = append(byAccount[r.Account], r)
	}
	for _, account := range accounts {
		var lagBytes, lagSeconds float64
		counts := map[status.ReaderState]float64{}
		for _, r := range byAccount[account.Name] {
			counts[r.State]++
			lagBytes, lagSeconds = max(lagBytes, float64(r.LagBytes)), max(lagSeconds, r.LagSeconds)
		}
		for _, state := range status.ReaderStates {
			m.gauge("readers", "Connections that are being sent a stream.", counts[state], "account", account.Name, "state", string(state))
		}
		m.gauge("reader_max_lag_bytes", "Most bytes that any reader has yet to be sent.", lagBytes, "account", account.Name)
		m.gauge("reader_max_lag_seconds", "Age of the oldest transaction that some reader has yet to be sent.", lagSeconds, "account", account.Name)
	}
}

func (m metrics) source(s *status.Source) {
	for _, state := range status.SourceStates {
		m.flag("source_state", "1 for the current state of fetching.", s.State == state, "state", string(state))
	}
	m.flag("source_semi_sync", "Whether binlogd is a semi-synchronous replica of its source.", s.SemiSync)
	m.timestamp("source_last_heard", "The last event or heartbeat from the source.", s.LastHeard)
	problems := slices.DeleteFunc(slices.Clone(s.Findings), func(f status.Finding) bool { return !f.Problem })
	m.gauge("source_problems", "Settings of the source that binlogd doctor reports as problems.", float64(len(problems)))
	if s.Fault != nil {
		m.gauge("source_fault_info", "The kind of error that prevents fetching.", 1, "kind", s.Fault.Kind)
	}
	if s.LagBytes != nil {
		m.gauge("source_lag_bytes", "Bytes that the source has yet to send.", float64(*s.LagBytes))
	}
	if s.LagSeconds != nil {
		m.gauge("source_lag_seconds", "Age of the newest event when it was synced; 0 if the source is idle.", float64(*s.LagSeconds))
	}
	m.counter("source_reconnects", "Times that streaming from the source began again.", s.Reconnects)
	m.counter("source_fetched_bytes", "Bytes added to the archive.", s.FetchedBytes)
	m.counter("source_changes", "Times that another server became the source.", s.Changes)
	m.counter("source_syncs", "Syncs of fetched bytes to disk.", s.Syncs)
}
