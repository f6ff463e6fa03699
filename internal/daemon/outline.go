package daemon

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"

	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/vfs"
)

// A ConfigError is an error in the configuration that shows only when it is compared with stored state.
type ConfigError struct{ error }

const outlineName = "config-outline.json"

// readOutline returns the outline of the last configuration file used, or nil if it cannot be read.
func readOutline(stateDir string) *config.Outline {
	var outline config.Outline
	data, err := os.ReadFile(filepath.Join(stateDir, outlineName))
	if err != nil || json.Unmarshal(data, &outline) != nil {
		return nil
	}
	return &outline
}

// checkFirstConfig compares the file with that of the last run, since a restart must
// not accept what a reload would refuse.
func (d *Daemon) checkFirstConfig() error {
	if err := d.started.Outline.CheckComplete(readOutline(d.archive.StateDir())); err != nil {
		return ConfigError{err}
	}
	d.setCurrent(d.started)
	return nil
}

// setCurrent records cfg as applied. It stores the outline only if that has changed, and only logs a failure,
// so that a full disk stops neither a start nor a reload.
func (d *Daemon) setCurrent(cfg config.Config) {
	d.current = cfg
	if cfg.Outline == nil || reflect.DeepEqual(cfg.Outline, readOutline(d.archive.StateDir())) {
		return
	}
	if err := vfs.WriteJSON(filepath.Join(d.archive.StateDir(), outlineName), cfg.Outline, 0o600); err != nil {
		d.log.WithError(err).Warn("cannot store the configuration file's outline, used to detect a truncated file")
	}
}
