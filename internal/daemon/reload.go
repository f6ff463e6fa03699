package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/status"
	"github.com/sirupsen/logrus"
)

// ReloadOn loads and applies the configuration each time a signal arrives, until ctx ends.
func (d *Daemon) ReloadOn(ctx context.Context, signals <-chan os.Signal, load func() (config.Config, error)) {
	reloadOn(ctx, signals, d.log, func() error {
		cfg, err := load()
		if err != nil {
			d.recordReloadFailure(err)
			return err
		}
		return d.Reload(ctx, cfg)
	})
}

func reloadOn(ctx context.Context, signals <-chan os.Signal, log logrus.FieldLogger, reload func() error) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
		}
		if err := reload(); err == nil {
			log.Info("reloaded")
		} else if ctx.Err() == nil {
			log.WithError(err).Error("not reloaded; the old settings still apply")
		}
	}
}

// Reload applies cfg's accounts, rates, TLS settings, retention and source, and warns if anything else
// differs. It ends only the streams of accounts that lose their access. After an error the old settings still
// apply and, unless ctx canceled the reload, the status is degraded until a reload succeeds.
func (d *Daemon) Reload(ctx context.Context, cfg config.Config) error {
	if err := d.apply(ctx, cfg); err != nil {
		if ctx.Err() == nil {
			d.recordReloadFailure(err)
		}
		return err
	}
	d.reloadFailure.Store(nil)
	d.setCurrent(cfg)
	d.showProcess(cfg, time.Now())
	return nil
}

// showProcess is for a configuration whose certificates have just been put in force.
func (d *Daemon) showProcess(cfg config.Config, reloaded time.Time) {
	d.process = status.Process{Version: d.started.Process.Version, LastReload: reloaded.UTC(), Certificates: certificates(cfg)}
	d.monitor.SetProcess(d.process)
}

// needsRestart reports whether a reload would refuse cfg for that reason, or not apply all of it.
func (d *Daemon) needsRestart(cfg config.Config) bool {
	return cfg.NeedsRestart(d.started) || cfg.Writes() != d.started.Writes() && cfg.Writes() ||
		(cfg.Source == nil) != (d.replica == nil) || (cfg.Archive.Keys != nil) && d.started.Archive.Keys == nil
}

func (d *Daemon) recordReloadFailure(cause error) {
	d.reloadFailure.Store(&status.Condition{Kind: status.ReloadFailed, Message: describeReloadFailure(cause)})
	d.process.LastReload = time.Now().UTC()
	d.monitor.SetProcess(d.process)
}

func describeReloadFailure(cause error) string {
	return fmt.Sprintf("the reload at %s failed, and the old settings still apply: %v", time.Now().UTC().Format(time.RFC3339), cause)
}

func (d *Daemon) reloadConditions() []status.Condition {
	if failure := d.reloadFailure.Load(); failure != nil {
		return []status.Condition{*failure}
	}
	return nil
}

func (d *Daemon) apply(ctx context.Context, cfg config.Config) error {
	if (cfg.Source == nil) != (d.replica == nil) {
		return errors.New("a source can be changed by a reload, but adding or removing one takes a restart")
	}
	if err := cmp.Or(cfg.CheckComplete(d.current), d.checkRetention(cfg.Retention), d.checkCold(cfg.Cold), d.archive.CheckKeys(cfg.Archive.Keys)); err != nil {
		return err
	}
	credentials, err := reloadedCredentials(cfg, d.started)
	if err != nil {
		return err
	}
	if err := d.server.ReloadContext(ctx, d.serverConfig(cfg.Server)); err != nil {
		return err
	}
	if err := d.archive.SetKeys(cfg.Archive.Keys); err != nil {
		return err
	}
	if d.http != nil {
		d.http.SetCredentials(credentials)
	}
	d.retention.SetPolicy(cfg.Retention)
	d.archive.SetColdPolicy(cfg.Cold)
	if cfg.Source != nil {
		d.control.configure(d.sourceConfig(*cfg.Source))
	}
	if cfg.NeedsRestart(d.started) {
		d.log.Warn("settings other than accounts, replay policies, rates, TLS, keys, retention and the source have changed; " +
			"they take effect at the next start")
	}
	return nil
}
