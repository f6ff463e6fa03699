package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/event"
	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// cleanUpKilledRun does the cleanup that a killed run could not.
func (r *Restore) cleanUpKilledRun(ctx context.Context, channels []client.Channel) error {
	e := r.previous
	if findRestoreChannel(channels) == nil && (e == nil || len(e.Undo) == 0 && !e.Compacted) {
		return nil
	}
	if e == nil {
		e = &record{Unsure: true} // the run had another state directory
	}
	r.opts.Log.Info("cleaning up after a killed restore; MySQL may wait up to a minute for the rest of a transaction")
	err := r.cleanUp(ctx, e, func(status finalStatus) error {
		if e.Began != 0 && r.followsKilledRun && r.target.version.MariaDB {
			status.at = r.positionByGTID(ctx)
		}
		if status.at.File == "" || e.Next.File != "" && before(status.at, e.Next) {
			return nil
		}
		e.Next, e.Unsure, e.TemporaryTables, r.previous = status.at, false, status.temporaryTables, e
		return r.save(e)
	})
	if err == nil && e.SchedulerOff && r.target.hasNoEnabledEvent() {
		err = r.resumeScheduler(e)
	}
	if err != nil || r.previous == nil {
		return err
	}
	if e.Compacted && !e.Unsure && r.hasTablesOf(ctx, e) {
		e.Fingerprint, _, err = r.target.readFingerprint() // with which this run resumes it
	}
	e.Undo, e.Compacted, e.Had = nil, false, gtid.Set{}
	return errors.Join(err, r.save(e))
}

// positionByGTID returns where a MariaDB target stands, or the zero position.
func (r *Restore) positionByGTID(ctx context.Context) binlog.Position {
	has, err := r.target.readApplied()
	if err != nil {
		return binlog.Position{}
	}
	switch bounds, err := (point.Range{After: &has}).Resolve(ctx, r.archive, time.Local); {
	case errors.Is(err, point.ErrEmptyRange):
		return r.archive.State().End
	case err == nil:
		return bounds.First.Position
	}
	return binlog.Position{}
}

// hasTablesOf reports whether no backup has been loaded since a run began, so that its channel's position is that of
// the tables. A load creates every table of a database anew, and the range only those that its DDL names.
func (r *Restore) hasTablesOf(ctx context.Context, run *record) bool {
	if run.Began == 0 || !r.target.grants.seesAllTables() {
		return false
	}
	tables, err := r.target.query(fmt.Sprintf("SELECT table_schema, table_name, UNIX_TIMESTAMP(create_time) > %d FROM information_schema.tables "+
		"WHERE create_time IS NOT NULL AND table_schema NOT IN %s", run.Began, systemDatabases))
	if err != nil {
		return false
	}
	var newer []table.Name
	hasOlder := map[string]bool{}
	for _, row := range tables.Rows {
		if name := (table.Name{Database: r.transform.SourceName(row[0]), Name: row[1]}); row[2] == "1" {
			newer = append(newer, name)
		} else {
			hasOlder[name.Database] = true
		}
	}
	if newer == nil {
		return true
	}
	named, err := r.namedByDDL(ctx, run.From, run.Next)
	return err == nil && !slices.ContainsFunc(newer, func(name table.Name) bool {
		return !named[name] || !hasOlder[name.Database] && !named[table.Name{Database: name.Database}]
	})
}

// namedByDDL returns the tables that DDL names between two positions, and the databases that it creates.
func (r *Restore) namedByDDL(ctx context.Context, from, until binlog.Position) (map[table.Name]bool, error) {
	named := map[table.Name]bool{}
	options := decode.Options{Until: until, MaxEvent: maxCheckedEvent, Skip: func(span *binlogstore.Span) bool { return !span.MayHoldStatements() }}
	for e, err := range decode.Events(ctx, r.archive, from, options) {
		if err != nil {
			return nil, err
		} else if !event.IsQuery(e.Data.Type()) || len(e.Data) < e.Data.Size() {
			continue
		}
		q, err := event.ParseQuery(e.Format, e.Data)
		if err != nil {
			return nil, err
		}
		_, effect := q.Analyze()
		for _, name := range effect.Tables {
			named[name] = named[name] || effect.Kind.Has(sqlparse.DDL) && (name.Name != "" || effect.Verb == "CREATE DATABASE")
		}
	}
	return named, nil
}
