package daemon

import (
	"context"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/status"
)

// prepareSchema takes snapshots of the server that --schema names, or else of the source.
func (d *Daemon) prepareSchema(ctx context.Context) (err error) {
	settings, cfg := d.started.Schema, schema.TrackerConfig{Log: d.log, OnDemand: binlogstore.IsURL(d.started.Dir)}
	if server, live := settings.LiveServer(); live {
		cfg.Server = func() (schema.Server, bool) { return server, true }
	} else if cfg.Supplied, err = settings.Supplied(ctx); err != nil {
		return err
	}
	if cfg.Server == nil && d.replica != nil {
		cfg.Server = func() (schema.Server, bool) {
			url, options, streaming := d.replica.Streaming()
			return schema.Server{URL: url, Options: options}, streaming
		}
	}
	if d.replica == nil { // or the archive may yet reach it
		if err := cfg.Supplied.Check(ctx, d.archive); err != nil {
			return err
		}
	}
	d.schema = schema.NewTracker(d.archive, cfg)
	d.monitor.WatchDDL(func() (all []status.DDL) {
		for _, s := range d.schema.Loaded().Statements() {
			all = append(all, status.DDL{At: s.At, Time: s.Time, Subject: s.Subject})
		}
		return all
	})
	d.monitor.WatchSchema(func() status.Schema {
		s := d.schema.Status()
		return status.Schema{Tables: s.Tables, Unknown: s.Unknown, Snapshot: s.Snapshot, Problem: s.Problem}
	})
	return nil
}
