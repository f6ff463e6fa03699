package web

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/status"
)

// No label takes its value from a client, so clients cannot make series.
const (
	// namedProblems is how many problems, the newest, get a series each.
	namedProblems = 20
	maxLabelSize  = 1024
)

func metricsHandler(report func() status.Report) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(report), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// A collector makes all of binlogd's metrics from one report, so that they agree.
type collector func() status.Report

// Describe names none in advance, since which there are depends on the report.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	r, m := c(), metrics(out)
	m.flag("healthy", "Whether the verdict is healthy.", r.Verdict == status.Healthy)
	m.flag("ready", "Whether replicas can be served.", r.Ready)
	for _, verdict := range status.Verdicts {
		m.flag("verdict", "1 for the present verdict.", r.Verdict == verdict, "verdict", string(verdict))
	}
	m.archive(r.Archive)
	m.problems(r.Archive.Problems)
	m.retention(r.Retention)
	m.cold(r.Cold)
	m.server(r.Server)
	m.readers(r.Server.Accounts, r.Readers)
	if r.Source != nil {
		m.source(r.Source)
	}
	if r.Disk != nil {
		m.gauge("disk_size_bytes", "Size of the file system that holds the archive.", float64(r.Disk.SizeBytes))
		m.gauge("disk_free_bytes", "Space left on the file system that holds the archive.", float64(r.Disk.FreeBytes))
	}
}

type metrics chan<- prometheus.Metric

func (m metrics) archive(a status.Archive) {
	m.gauge("archive_files", "Binlog files in the archive.", float64(a.Files))
	m.gauge("archive_unindexed_files", "Files that have not been indexed yet.", float64(a.UnindexedFiles))
	m.gauge("archive_stored_bytes", "Size of the binlog files, on disk or else in the bucket.", float64(a.StoredBytes))
	m.gauge("archive_local_bytes", "Size of the binlog files on disk.", float64(a.LocalBytes))
	m.timestamp("archive_earliest_commit", "The earliest commit in the archive.", a.Earliest)
	m.timestamp("archive_latest_commit", "The latest commit in the archive.", a.Latest)
	m.timestamp("archive_recoverable_since", "Since when history is unbroken.", a.RecoverableSince)
}

func (m metrics) problems(problems []status.Problem) {
	counts := map[string]float64{string(binlogstore.Gap): 0, string(binlogstore.Damage): 0, "accepted_gap": 0}
	for _, p := range problems {
		if p.Accepted {
			counts["accepted_gap"]++
		} else {
			counts[string(p.Kind)]++
		}
	}
	for kind, count := range counts {
		m.gauge("archive_problems", "Places past which history cannot be replayed.", count, "kind", kind)
	}
	for _, p := range problems[max(len(problems)-namedProblems, 0):] {
		m.gauge("archive_problem_info", "Names one gap or damaged place.", 1, "kind", string(p.Kind), "accepted", strconv.FormatBool(p.Accepted),
			"position", p.Position.String(), "resume", p.Resume.String(), "missing_gtids", p.Missing.String())
	}
}

func (m metrics) server(s status.Server) {
	m.gauge("connections", "Open connections, logged in or not.", float64(s.Connections))
	for kind, count := range s.Incidents {
		m.counter("incidents", "Clients that were turned away or cut off.", count, "kind", string(kind))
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
		m.gauge("reader_max_lag_bytes", "The most that any reader has yet to be sent.", lagBytes, "account", account.Name)
		m.gauge("reader_max_lag_seconds", "Age of the oldest transaction that some reader has yet to be sent.", lagSeconds, "account", account.Name)
	}
}

func (m metrics) source(s *status.Source) {
	for _, state := range status.SourceStates {
		m.flag("source_state", "1 for the present state of fetching.", s.State == state, "state", string(state))
	}
	m.flag("source_semi_sync", "Whether binlogd is a semi-synchronous replica of its source.", s.SemiSync)
	m.timestamp("source_last_heard", "The last event or heartbeat from the source.", s.LastHeard)
	if s.Fault != nil {
		m.gauge("source_fault_info", "Names the kind of fault for which nothing is being fetched.", 1, "kind", s.Fault.Kind)
	}
	if s.LagBytes != nil {
		m.gauge("source_lag_bytes", "What the source has yet to send.", float64(*s.LagBytes))
	}
	if s.LagSeconds != nil {
		m.gauge("source_lag_seconds", "Age of the newest event when it was synced; 0 if the source is idle.", float64(*s.LagSeconds))
	}
	m.counter("source_reconnects", "Times that streaming from the source began again.", s.Reconnects)
	m.counter("source_fetched_bytes", "Bytes added to the archive.", s.FetchedBytes)
	m.counter("source_changes", "Times that another server became the source.", s.Changes)
	m.counter("source_syncs", "Syncs of fetched bytes to disk.", s.Syncs)
}

func (m metrics) flag(name, help string, set bool, labels ...string) {
	value := 0.0
	if set {
		value = 1
	}
	m.gauge(name, help, value, labels...)
}

// timestamp leaves out a time that is not known, which as zero would read as 1970.
func (m metrics) timestamp(name, help string, t time.Time) {
	if !t.IsZero() {
		m.gauge(name+"_timestamp_seconds", help, float64(t.UnixMicro())/1e6)
	}
}

func (m metrics) gauge(name, help string, value float64, labels ...string) {
	m.send(prometheus.GaugeValue, name, help, value, labels)
}

func (m metrics) counter(name, help string, value int64, labels ...string) {
	m.send(prometheus.CounterValue, name+"_total", help, float64(value), labels)
}

// send takes labels as names and values in turn.
func (m metrics) send(kind prometheus.ValueType, name, help string, value float64, labels []string) {
	named := prometheus.Labels{}
	for pair := range slices.Chunk(labels, 2) {
		text := pair[1]
		if len(text) > maxLabelSize {
			text = text[:maxLabelSize] + "…"
		}
		named[pair[0]] = strings.ToValidUTF8(text, "\ufffd") // the library accepts nothing else
	}
	m <- prometheus.MustNewConstMetric(prometheus.NewDesc("binlogd_"+name, help, nil, named), kind, value)
}
