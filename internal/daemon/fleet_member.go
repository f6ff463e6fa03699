package daemon

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/status"
	"github.com/sirupsen/logrus"
	"golang.org/x/sync/singleflight"
)

const (
	// The pause after an archive has failed to start doubles between these.
	firstRestart, slowestRestart = 250 * time.Millisecond, 30 * time.Second
	// reportTimeout keeps a disk that hangs from holding up the other archives' status.
	reportTimeout = 3 * time.Second
)

// A member is one archive of a fleet. Its goroutine starts, reloads and stops the Daemon, so none of that delays another.
type member struct {
	fleet *Fleet
	name  string
	log   logrus.FieldLogger
	ctx   context.Context
	stop  context.CancelFunc
	// configs holds the latest configuration that has not been applied.
	configs  chan config.Config
	closeErr error

	// daemon is nil while the archive is not running, and unavailable then says why.
	daemon      atomic.Pointer[Daemon]
	unavailable atomic.Pointer[status.Report]
	reporting   singleflight.Group
}

func newMember(f *Fleet, cfg config.Config) *member {
	m := &member{fleet: f, name: cfg.Name, log: f.log.WithField("archive", cfg.Name), configs: make(chan config.Config, 1)}
	m.ctx, m.stop = context.WithCancel(context.Background())
	m.unavailable.Store(new(status.Unavailable(m.name, cfg.Dir, "starting", status.Degraded)))
	m.configs <- cfg
	return m
}

func (m *member) reload(cfg config.Config) {
	select {
	case <-m.configs:
	default:
	}
	m.configs <- cfg
}

func (m *member) run() {
	cfg, pause := <-m.configs, firstRestart
	for m.ctx.Err() == nil {
		d, err := Start(m.ctx, cfg, m.log)
		if err == nil {
			cfg, pause = m.serve(d), firstRestart
			continue
		}
		failure := status.Unavailable(m.name, cfg.Dir, "cannot start: "+err.Error(), status.Failed)
		if before := m.unavailable.Swap(&failure); before.Cause != failure.Cause && m.ctx.Err() == nil {
			m.log.WithError(err).Error("cannot start the archive, and will try again")
		}
		select {
		case <-m.ctx.Done():
		case cfg = <-m.configs:
		case <-time.After(pause):
			pause = min(2*pause, slowestRestart)
		}
	}
}

// serve returns when the member is stopped, or with a configuration for which d has to be started anew.
func (m *member) serve(d *Daemon) config.Config {
	d.monitor.WatchConditions(m.fleetConditions)
	m.daemon.Store(d)
	ctx, cancel := context.WithCancel(m.ctx)
	go m.fleet.onStart(ctx, d) // which may be stuck writing to standard output
	defer func() {
		cancel()
		m.unavailable.Store(new(status.Unavailable(m.name, d.started.Dir, "restarting", status.Degraded)))
		m.daemon.Store(nil)
		m.closeErr = d.Close()
	}()
	for {
		select {
		case <-ctx.Done():
			return config.Config{}
		case cfg := <-m.configs:
			if d.needsRestart(cfg) {
				m.log.Warn("restarting the archive, since a reload cannot apply its new settings")
				return cfg
			}
			if err := d.Reload(ctx, cfg); err != nil && ctx.Err() == nil {
				m.log.WithError(err).Error("not reloaded; the old settings still apply")
			}
		}
	}
}

func (m *member) fleetConditions() []status.Condition {
	m.fleet.mu.Lock()
	defer m.fleet.mu.Unlock()
	return []status.Condition{{Kind: status.ReloadFailed, Message: m.fleet.reloadFailure}}
}

// Report implements web.Monitor.
func (m *member) Report() status.Report {
	d := m.daemon.Load()
	if d == nil {
		r := *m.unavailable.Load()
		r.Time = time.Now().UTC()
		return r
	}
	select {
	case result := <-m.reporting.DoChan("", func() (any, error) { return d.monitor.Report(), nil }):
		r, _ := result.Val.(status.Report)
		m.fleet.mu.Lock()
		defer m.fleet.mu.Unlock()
		r.Name, r.Process.LastReload = m.name, m.fleet.lastReload
		return r
	case <-time.After(reportTimeout):
		return status.Unavailable(m.name, d.started.Dir, "its status does not come; check whether its disk hangs", status.Failed)
	}
}

// Timeline implements web.Monitor.
func (m *member) Timeline(ctx context.Context, r status.Report, window status.Window) status.Timeline {
	if d := m.daemon.Load(); d != nil {
		return d.monitor.Timeline(ctx, r, window)
	}
	return status.Timeline{}
}
