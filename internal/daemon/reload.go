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
)

// ReloadOn loads and applies the configuration each time a signal arrives, until ctx ends.
func (d *Daemon) ReloadOn(ctx context.Context, signals <-chan os.Signal, load func() (config.Config, error)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
		}
		cfg, err := load()
		if err == nil {
			err = d.Reload(ctx, cfg)
		} else {
			d.recordReloadFailure(err)
		}
		if err == nil {
			d.log.Info("reloaded")
		} else if ctx.Err() == nil {
			d.log.WithError(err).Error("not reloaded; the old settings still apply")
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
	return nil
}

func (d *Daemon) recordReloadFailure(cause error) {
	d.reloadFailure.Store(&status.Condition{Kind: status.ReloadFailed, Message: fmt.Sprintf(
		"the reload at %s failed, and the old settings still apply: %v", time.Now().UTC().Format(time.RFC3339), cause)})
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
	if cfg.HTTPAccess.UsesTLS() != d.started.HTTPAccess.UsesTLS() {
		return errors.New("the certificate for HTTP can be changed by a reload, but adding or removing it takes a restart")
	}
	credentials, err := cfg.HTTPAccess.Load()
	if err != nil {
		return fmt.Errorf("for HTTP: %w", err)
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
		d.replica.Reload(d.sourceConfig(*cfg.Source))
	}
	if cfg.NeedsRestart(d.started) {
		d.log.Warn("settings other than accounts, replay policies, rates, TLS, keys, retention and the source have changed; " +
			"they take effect at the next start")
	}
	return nil
}
