package restore

import (
	"context"
	"errors"
	"slices"

	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/transform"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// Tables select a part of the backup and the log; see server.Transform.
type Tables struct{ Include, Exclude, RenameDB []string }

// rules returns those of the options. A dump of some databases restores only those.
func (o Options) rules() transform.Rules {
	rules := transform.Rules{Include: o.Tables.Include, Exclude: o.Tables.Exclude, RenameDB: o.Tables.RenameDB, NotSecret: true}
	if o.Backup != nil && rules.Include == nil {
		for _, database := range o.Backup.databases {
			rules.Include = append(rules.Include, sqlparse.QuoteName(database)+".*")
		}
	}
	return rules
}

// Check reports a mistake in the patterns.
func (t Tables) Check() error {
	_, err := transform.New(Options{Tables: t}.rules())
	return err
}

func justAfter(at binlog.Position) binlog.Position {
	at.Offset++
	return at
}

// sourceHistory returns what the archive itself, and --schema, know of the source's tables up to the start.
func (r *Restore) sourceHistory(ctx context.Context) (*schema.History, error) {
	history := schema.NewHistory(r.archive, schema.Options{Supplied: r.opts.Schema})
	return history, history.Extend(ctx, r.start.at)
}

// readDefinitions finds those that the target has at the start, and chooses those with which the log is read.
// Without the privileges for the former, it returns why they are unknown.
func (r *Restore) readDefinitions(ctx context.Context) (unknown error) {
	var dumped, own *schema.Supplied
	var dumpedAt binlog.Position
	if b := r.opts.Backup; b != nil && b.definitions != nil {
		if dumped = b.definitions; !r.loads {
			dumpedAt, _ = dumped.Position(ctx, r.archive) // if it has none here, the target's own will do
		}
	}
	if r.loads {
		own = dumped
	} else if own, unknown = schema.ReadServer(ctx, schema.Server{URL: r.target.url, Options: client.Options{Password: r.target.password}}, ""); unknown != nil || !own.SeesAll() {
		own, unknown = nil, errors.New("the account cannot see the target's tables; grant it SELECT on *.*")
	} else {
		own = own.WithSourceNames(r.transform.SourceName)
	}
	if own != nil {
		own = own.OfTarget(r.start.at)
		r.tables = schema.NewHistory(r.archive, schema.Options{Supplied: own})
	}
	// The target lacks the excluded tables, and does not show what an earlier run's skips met.
	switch isResumed := len(r.skippedSoFar()) > len(r.skips) || slices.ContainsFunc(r.skips, r.skippedPreviously); {
	case r.opts.Schema != nil:
		r.definitions = r.opts.Schema
	case r.loads || r.transform == nil && !isResumed:
		r.definitions = own
	case dumpedAt.File != "":
		r.definitions = dumped.OfTarget(dumpedAt)
	case isResumed && own != nil && !before(r.start.at, r.previous.From):
		r.definitions = own.OfTarget(r.previous.From) // which the rows contradict if a table has been altered since
	default:
		r.definitions = own
	}
	return unknown
}
