package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/status"
	"github.com/binlogd/binlogd/internal/status/web"
	"github.com/sirupsen/logrus"
)

// A Fleet runs several archives in one process, each as a Daemon of its own, and serves their status together.
// Reload and Close belong to one goroutine.
type Fleet struct {
	log     logrus.FieldLogger
	started config.Fleet
	current config.Fleet
	cache   *binlogstore.CacheMemory
	http    *web.Server // nil without HTTP
	// onStart is called, in a goroutine of its own, with each archive that has started. Its context ends with that archive.
	onStart func(context.Context, *Daemon)
	running sync.WaitGroup

	mu      sync.Mutex
	members map[string]*member
	// reloadFailure is empty unless the last reload was refused as a whole.
	reloadFailure string
	lastReload    time.Time
}

// StartFleet returns at once. An archive that cannot start shows that in the status, and is tried again.
func StartFleet(cfg config.Fleet, log logrus.FieldLogger, onStart func(context.Context, *Daemon)) (f *Fleet, err error) {
	f = &Fleet{log: log, started: cfg, onStart: onStart, members: map[string]*member{}, cache: binlogstore.NewCacheMemory(cfg.Archive.CacheSize)}
	if err := CheckFleet(cfg); err != nil {
		return nil, ConfigError{err}
	}
	f.http, err = serveHTTP(cfg.Config, log, func(address string, c *web.Credentials) (*web.Server, error) { return web.StartFleet(address, c, f) })
	if err != nil {
		return nil, err
	}
	f.apply(cfg)
	return f, nil
}

// CheckFleet is Check for each archive.
func CheckFleet(cfg config.Fleet) error {
	for _, archive := range cfg.Archives {
		if err := Check(archive); err != nil {
			return fmt.Errorf("archive %s: %w", archive.Name, err)
		}
	}
	// Whatever is left of a truncated file has the first archive, so that one keeps the outline.
	if first := cfg.Archives[0]; !binlogstore.IsURL(first.Dir) {
		return cfg.Outline.CheckComplete(readOutline(cmp.Or(first.Archive.StateDir, binlogstore.StateDirOf(first.Dir))))
	}
	return nil
}

// ReloadOn is that of a Daemon.
func (f *Fleet) ReloadOn(ctx context.Context, signals <-chan os.Signal, load func() (config.Fleet, error)) {
	reloadOn(ctx, signals, f.log, func() error {
		cfg, err := load()
		if err == nil {
			err = f.check(cfg)
		}
		f.mu.Lock()
		if f.reloadFailure, f.lastReload = "", time.Now().UTC(); err != nil {
			f.reloadFailure = describeReloadFailure(err)
		}
		f.mu.Unlock()
		if err == nil {
			f.apply(cfg)
		}
		return err
	})
}

// check also puts the new credentials for HTTP in force.
func (f *Fleet) check(cfg config.Fleet) error {
	if err := cmp.Or(cfg.CheckComplete(f.current.Config), CheckFleet(cfg)); err != nil {
		return err
	}
	credentials, err := reloadedCredentials(cfg.Config, f.started.Config)
	if err == nil && f.http != nil {
		f.http.SetCredentials(credentials)
	}
	if cfg.HTTP != f.started.HTTP || cfg.Log != f.started.Log || cfg.Archive.CacheSize != f.started.Archive.CacheSize {
		f.log.Warn("the HTTP address, the log's settings and the cache's size take effect at the next start")
	}
	return err
}

// apply starts, reloads and stops archives, and waits for none of them.
func (f *Fleet) apply(cfg config.Fleet) {
	f.current = cfg
	f.mu.Lock()
	defer f.mu.Unlock()
	old := f.members
	f.members = map[string]*member{}
	for i, archive := range cfg.Archives {
		archive.Archive.CacheMemory, archive.FleetSize, archive.Process = f.cache, len(cfg.Archives), f.started.Process
		if archive.HTTP = ""; i > 0 {
			archive.Outline = nil
		}
		m := old[archive.Name]
		if delete(old, archive.Name); m == nil {
			m = newMember(f, archive)
			f.running.Go(m.run)
		} else {
			m.reload(archive)
		}
		f.members[archive.Name] = m
	}
	for _, m := range old {
		m.log.Warn("the archive has been removed from the configuration; its files stay")
		m.stop()
	}
}

// Report implements web.Fleet.
func (f *Fleet) Report() status.FleetReport {
	f.mu.Lock()
	members, failure := slices.Collect(maps.Values(f.members)), f.reloadFailure
	f.mu.Unlock()
	reports := make([]status.Report, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		asking.Go(func() { reports[i] = m.Report() })
	}
	asking.Wait()
	return status.NewFleetReport(reports, failure)
}

// Archive implements web.Fleet.
func (f *Fleet) Archive(name string) web.Monitor {
	f.mu.Lock()
	defer f.mu.Unlock()
	if m := f.members[name]; m != nil {
		return m
	}
	return nil
}

// Close stops all archives at once.
func (f *Fleet) Close() (err error) {
	if f.http != nil {
		err = f.http.Close()
	}
	for _, m := range f.members {
		m.stop()
	}
	f.running.Wait()
	for name, m := range f.members {
		if m.closeErr != nil {
			err = errors.Join(err, fmt.Errorf("archive %s: %w", name, m.closeErr))
		}
	}
	return err
}
