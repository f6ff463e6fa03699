package web

import "github.com/binlogd/binlogd/internal/status"

func (m metrics) retention(r *status.Retention) {
	if r == nil {
		return
	}
	m.flag("retention_overdue", "Whether the oldest file is old enough to go, and kept for a reader.", r.Overdue)
	m.gauge("retention_holders", "Readers, connected or remembered, that need the oldest file.", float64(len(r.HeldBy)))
	m.counter("retention_overruns", "Times that --max-size purged what a reader still needed.", r.OverrunCount)
	m.counter("purged_files", "Files that were purged.", r.PurgedFiles)
	m.counter("purged_bytes", "Size on disk of the files that were purged.", r.PurgedBytes)
}
