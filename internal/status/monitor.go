package status

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/retention"
)

// A Monitor builds reports from the parts of a daemon. It is safe for concurrent use, and does no work between
// reports.
type Monitor struct {
	archive         *binlogstore.Archive
	dir             string
	incidents       *incidents
	server          atomic.Pointer[func() (Server, []Stream)]
	source          atomic.Pointer[func() *Source]
	retention       atomic.Pointer[retention.Manager]
	schema          atomic.Pointer[func() Schema]
	process         atomic.Pointer[Process]
	ddl             atomic.Pointer[func() []DDL]
	chart           chart
	droppedLogLines atomic.Pointer[func() int64]

	watchersMu sync.Mutex
	watchers   []func() []Condition
}

// NewMonitor returns a Monitor for the archive in dir, which may be the URL of a bucket.
func NewMonitor(archive *binlogstore.Archive, dir string) *Monitor {
	return &Monitor{archive: archive, dir: dir, incidents: newIncidents()}
}

// WatchServer sets the function that returns the server's state. It must not block.
func (m *Monitor) WatchServer(ask func() (Server, []Stream)) { m.server.Store(&ask) }

// WatchSource sets the function that returns the state of fetching. It must not block.
func (m *Monitor) WatchSource(ask func() *Source) { m.source.Store(&ask) }

// WatchLog sets the function that returns the number of dropped log lines.
func (m *Monitor) WatchLog(dropped func() int64) { m.droppedLogLines.Store(&dropped) }

// Note records an incident that has just happened.
func (m *Monitor) Note(incident Incident) {
	incident.Time = time.Now().UTC()
	m.incidents.add(incident)
}

// Source returns only the source part of a report, or nil if there is no source.
func (m *Monitor) Source() *Source {
	if ask := m.source.Load(); ask != nil {
		return (*ask)()
	}
	return nil
}

// Report returns the current state. It reads no binlog.
func (m *Monitor) Report() Report {
	r := Report{Time: time.Now().UTC(), Archive: m.describeArchive(), Source: m.Source(), Readers: []Reader{}}
	r.Retention, r.Cold, r.Encryption = m.describeRetention(), m.describeCold(r.Time), m.describeEncryption()
	if r.Archive.hasDisk() {
		r.Disk = measureDisk(m.dir)
	}
	if r.Disk != nil && r.Source != nil {
		r.Disk.estimateTimeToFull(r.Archive, r.Time)
		if r.retentionStopsGrowth() || r.Cold.stopsGrowth(r.Disk, r.Archive) {
			r.Disk.FullInSeconds = 0
		}
	}
	if ask := m.server.Load(); ask != nil {
		var streams []Stream
		r.Server, streams = (*ask)()
		for _, stream := range streams {
			r.Readers = append(r.Readers, stream.measure(m.archive, r.Archive.ExecutedGTIDs, r.Time))
		}
	}
	if ask := m.schema.Load(); ask != nil {
		r.Schema = new((*ask)())
	}
	if dropped := m.droppedLogLines.Load(); dropped != nil {
		r.Server.DroppedLogLines = (*dropped)()
	}
	r.Process = *cmp.Or(m.process.Load(), &Process{Certificates: []Certificate{}})
	r.Recent, r.Server.Incidents = m.incidents.snapshot()
	r.Conditions = m.watchedConditions()
	r.setVerdict()
	return r
}

func (m *Monitor) describeArchive() Archive {
	state, all := m.archive.State(), m.archive.Overview()
	losses, lossCount := m.archive.Losses()
	return Archive{
		Dir: m.dir, ServerVersion: state.ServerVersion,
		Files: all.Files, UnindexedFiles: all.UnindexedFiles, StoredBytes: all.StoredBytes, LocalBytes: all.LocalBytes,
		Start: all.Start, End: state.End, Earliest: all.Earliest.UTC(), Latest: all.Latest.UTC(),
		RecoverableFrom: all.RecoverableFrom, RecoverableSince: all.RecoverableSince.UTC(),
		ExecutedGTIDs: state.Executed, PurgedGTIDs: state.Purged, Problems: Problems(all.Problems),
		Orphans: m.describeOrphans(), Losses: describeLosses(losses), LossCount: lossCount, unserved: m.archive.Unlisted(),
	}
}
