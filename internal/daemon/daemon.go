// Package daemon is a running binlogd. It starts, reloads and stops the parts together: the archive, the
// replica that fetches into it, the server, retention, cold storage and HTTP. It also stores binlogd's
// identity (server id, UUID and generated password) in the archive's state directory.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"net"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/replica"
	"github.com/binlogd/binlogd/internal/retention"
	"github.com/binlogd/binlogd/internal/rowindex"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/status"
	"github.com/binlogd/binlogd/internal/status/web"
	"github.com/binlogd/binlogd/internal/vfs/fdlimit"
	"github.com/binlogd/binlogd/server"
)

// A Daemon is a running binlogd. Reload and Close belong to one goroutine.
type Daemon struct {
	started   config.Config // as given to Start
	current   config.Config // as of the last reload
	log       logrus.FieldLogger
	identity  identity
	process   status.Process
	archive   *binlogstore.Archive
	monitor   *status.Monitor
	retention *retention.Manager
	schema    *schema.Tracker
	server    *server.Server
	http      *web.Server       // nil without HTTP
	replica   *replica.Follower // nil without a source
	control   *sourceControl    // likewise
	stops     []func() error    // one for each started part, in start order

	reloadFailure atomic.Pointer[status.Condition] // nil unless the last reload failed
}

// Start opens the archive and serves it until Close. All parts write to log. ctx can cancel the start, and has
// no effect afterward.
func Start(ctx context.Context, cfg config.Config, log logrus.FieldLogger) (*Daemon, error) {
	d := &Daemon{started: cfg, log: log}
	if err := d.start(ctx); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// start connects to the source last. Otherwise a daemon that fails to start could displace, on the source, a
// running one with the same server id.
func (d *Daemon) start(ctx context.Context) error {
	writer, err := d.openArchive(ctx)
	if err != nil {
		return err
	}
	d.stops = append(d.stops, d.archive.Close)
	if err := d.lockIdentity(); err != nil {
		return err
	}
	if err := d.checkFirstConfig(); err != nil {
		return err
	}
	location := d.archive.ColdStatus().Bucket
	if !binlogstore.IsURL(d.started.Dir) {
		if location, err = filepath.Abs(d.started.Dir); err != nil {
			return err
		}
	}
	d.monitor = status.NewMonitor(d.archive, location)
	d.monitor.WatchConditions(d.reloadConditions)
	if dropped := d.started.Process.DroppedLogLines; dropped != nil {
		d.monitor.WatchLog(dropped)
	}
	d.showProcess(d.started, time.Time{})
	if writer != nil {
		if err := d.prepareReplica(writer); err != nil {
			return err
		}
	}
	if err := d.prepareSchema(ctx); err != nil {
		return err
	}
	if err := d.prepareRetention(); err != nil {
		return err
	}
	if err := d.serve(); err != nil {
		return err
	}
	d.http, err = serveHTTP(d.started, d.log, func(address string, c *web.Credentials) (*web.Server, error) { return web.Start(address, c, d.monitor) })
	if err != nil {
		return err
	} else if d.http != nil {
		d.stops = append(d.stops, d.http.Close)
	}
	d.startCold()
	if writer != nil {
		d.replica.KeepDefinitions = d.schema.CopyTo
		d.control.configure(d.sourceConfig(*d.started.Source))
		d.runUntilClose(func(ctx context.Context) error { d.replica.Run(ctx); return nil })
	}
	d.runUntilClose(func(ctx context.Context) error { d.schema.Run(ctx); return nil })
	if !binlogstore.IsURL(d.started.Dir) {
		indexer := &rowindex.Indexer{Archive: d.archive, History: d.schema.History, Log: d.log}
		d.runUntilClose(func(ctx context.Context) error { indexer.Run(ctx); return nil })
	}
	if err := d.resolvePolicies(ctx); err != nil {
		return err
	}
	d.startRetention() // last, or it might delete a file before a stop or skip point is found in it
	return nil
}

// resolvePolicies looks up the accounts' stop and skip points, which can be slow. If no account can be served
// as a result, it fails, unless the daemon has other work such as fetching or purging.
func (d *Daemon) resolvePolicies(ctx context.Context) error {
	cfg := d.started
	if err := d.server.ReloadContext(ctx, d.serverConfig(cfg.Server)); err != nil {
		return err
	}
	if cfg.Writes() || cfg.Retention.Deletes() {
		return nil
	}
	return d.server.Unusable()
}

// runUntilClose runs a part in the background. Close cancels its context and waits for it.
func (d *Daemon) runUntilClose(run func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	d.stops = append(d.stops, func() error {
		cancel()
		return <-done
	})
}

func (d *Daemon) serve() (err error) {
	cfg := d.serverConfig(d.started.Server)
	if share := fdlimit.Clients() / max(d.started.FleetSize, 1); d.started.FleetSize > 1 && cfg.Limits.Connections == 0 && share < server.DefaultConnections {
		cfg.Limits.Connections = max(share, 1) // so that one archive's clients leave the others their descriptors
	}
	if d.server, err = server.Start(d.archive, cfg); err != nil {
		return err
	}
	d.stops = append(d.stops, d.server.Close)
	d.log.WithFields(logrus.Fields{
		"address": d.Addr().String(), "dir": d.started.Dir, "state": d.archive.StateDir(),
		"server_id": cfg.ServerID, "end": d.archive.State().End.String(),
	}).Info("serving")
	return nil
}

// serverConfig completes cfg with the daemon's identity and shared parts.
func (d *Daemon) serverConfig(cfg server.Config) server.Config {
	cfg.Monitor, cfg.Retention, cfg.DeferPolicies = d.monitor, d.retention, true
	cfg.Log, cfg.Schema = d.log, d.schema
	cfg.ServerID = cmp.Or(cfg.ServerID, d.identity.ServerID)
	cfg.ServerUUID = cmp.Or(cfg.ServerUUID, d.identity.ServerUUID)
	cfg.Accounts = withPassword(cfg.Accounts, d.identity.Password)
	if d.control != nil {
		cfg.SourceControl = d.control
	}
	return cfg
}

// withPassword gives the generated one to the accounts that have none.
func withPassword(accounts []server.Account, generated string) []server.Account {
	accounts = slices.Clone(accounts)
	for i, account := range accounts {
		if lacksPassword(account) {
			accounts[i].Password = generated
		}
	}
	return accounts
}

func lacksPassword(account server.Account) bool {
	return account.Password == "" && len(account.Hashes) == 0
}

// Addr returns the address that replicas connect to.
func (d *Daemon) Addr() net.Addr { return d.server.Addr() }

// Close stops fetching, ends every connection and then closes the archive.
func (d *Daemon) Close() (err error) {
	for _, stop := range slices.Backward(d.stops) {
		err = errors.Join(err, stop())
	}
	d.stops = nil
	return err
}
