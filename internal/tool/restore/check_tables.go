package restore

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/event"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// maxListedTables is how many problems the check names.
const maxListedTables = 20

// maxCheckedEvent is the size above which an event is neither a Table_map nor DDL.
const maxCheckedEvent = 4 << 20

// A tableChecker compares the range with the target's definitions, as the range's own DDL changes them.
type tableChecker struct {
	*Restore
	decoder rows.Decoder
	// checked are the tables that have been since the last statement, and reported those with a problem.
	checked, reported map[table.Name]bool
	checks            []Check
	// ignored is whether the target gets nothing of the current transaction. changesRDS and changesOthers are about its tables.
	ignored, changesRDS, changesOthers bool
	// statements are the kinds of change that the range makes to each table by statements, which fire triggers.
	statements map[table.Name]sqlparse.Kind
}

// checkTables also finds the transactions that only Amazon RDS can apply. unknown says why there are no definitions.
func (r *Restore) checkTables(ctx context.Context, unknown error) []Check {
	const name = "tables"
	c := &tableChecker{Restore: r, checked: map[table.Name]bool{}, reported: map[table.Name]bool{}, statements: map[table.Name]sqlparse.Kind{}}
	err := c.read(ctx)
	if err == nil {
		err = c.checkTriggers(ctx)
	}
	if err != nil {
		return []Check{refused(name, "%v", err)}
	}
	switch {
	case unknown != nil && r.opts.Fast:
		return []Check{refused(name, "--fast needs their definitions, but %v", unknown)}
	case unknown != nil:
		return []Check{warning(name, "not compared with the range: %v", unknown)}
	case c.checks == nil:
		return []Check{passed(name, "the target has all that the range changes, with the same columns")}
	}
	return c.checks
}

func (c *tableChecker) read(ctx context.Context) error {
	end := point.EndOf(c.summary.Through)
	if c.tables != nil {
		if err := c.tables.Extend(ctx, end); err != nil {
			return err
		}
	}
	options := decode.Options{Until: end, MaxEvent: maxCheckedEvent, Skip: func(span *binlogstore.Span) bool {
		for database, name := range span.Tables() {
			if name := (table.Name{Database: database, Name: name}); !c.checked[name] && c.transform.Sees(name) {
				return false
			}
		}
		return !span.MayHoldStatements()
	}}
	for e, err := range decode.Events(ctx, c.archive, c.summary.first.Position, options) {
		if err != nil {
			return err
		}
		c.add(e)
	}
	return nil
}

func (c *tableChecker) add(e *decode.Event) {
	if e.Begins() {
		t, only := e.Transaction(), c.start.requested.GTIDs
		c.ignored = c.skipOf(t) != nil || only != nil && !only.Contains(t.GTID) || t.GTID.Flavor == gtid.MySQL && c.start.history.Contains(t.GTID)
		c.changesRDS, c.changesOthers = false, false
	}
	switch kind := e.Data.Type(); {
	case c.ignored || len(e.Data) < e.Data.Size():
	case kind == binlog.TypeTableMap:
		if logged, err := c.decoder.Map(e.Format, e.Data); err == nil {
			c.checkRows(e, logged)
		}
	case event.IsQuery(kind):
		c.checkStatement(e)
	}
	if e.Ends() && c.changesRDS && !c.changesOthers {
		c.summary.inBackup.add(e.Transaction())
	}
}

// concerns reports whether the target needs a table. Amazon RDS logs changes to tables of its own, such as a heartbeat.
func (c *tableChecker) concerns(name table.Name) bool {
	isRDS := name.Database == "mysql" && strings.HasPrefix(name.Name, "rds_")
	c.changesRDS, c.changesOthers = c.changesRDS || isRDS, c.changesOthers || !isRDS
	return !isRDS && c.tables != nil && c.transform.Sees(name) && !schema.IsSystemDatabase(name.Database) && !c.reported[name]
}

func (c *tableChecker) report(name table.Name, outcome Outcome, format string, args ...any) {
	if c.reported[name] = true; c.opts.KeepGoing {
		outcome = Warning
	}
	if len(c.checks) < maxListedTables || outcome == Refused && !slices.ContainsFunc(c.checks, func(c Check) bool { return c.Outcome == Refused }) {
		c.checks = append(c.checks, Check{"tables", outcome, fmt.Sprintf(format, args...)})
	}
}

// checkExists reports a table that the target neither has nor gets from the range.
func (c *tableChecker) checkExists(name table.Name, e *decode.Event) schema.Table {
	atStart, existed := c.tables.Table(name, justAfter(c.start.at))
	known, exists := c.tables.Table(name, e.Position)
	if e.Position == c.start.at {
		known, exists = atStart, existed
	}
	if !exists && !existed {
		c.reportMissing(name, e)
	}
	return known
}

func (c *tableChecker) reportMissing(name table.Name, e *decode.Event) {
	kind, option := "table", name
	if _, presence := c.tables.Database(name.Database, justAfter(e.Position)); presence == schema.Absent {
		kind, name.Name, option.Name = "database", "", ""
	}
	if sent := c.transform.SentName(name); !c.reported[name] {
		c.report(name, Refused, "the target lacks the %s %s, which %s changes; load it, or leave it out with --exclude %s", kind,
			strings.TrimSuffix(sqlparse.FormatTableName(sent.Database, sent.Name), ".*"), c.nameOf(e), sqlparse.FormatTableName(option.Database, option.Name))
	}
}

func (c *tableChecker) nameOf(e *decode.Event) point.Point {
	t := e.Transaction()
	return point.Point{GTID: t.GTID, Position: c.qualified(t.Position)}
}

func (c *tableChecker) checkRows(e *decode.Event, logged *rows.Table) {
	name := table.Name{Database: logged.Database, Name: logged.Name}
	if !c.concerns(name) || c.checked[name] {
		c.checked[name] = c.checked[name] || c.changesOthers && !c.changesRDS
		return
	}
	c.checked[name] = true
	known := c.checkExists(name, e)
	if known.Definition == nil || known.Definition.Check(logged, e.Format.Version) == nil {
		return
	}
	has, err := known.Definition.TableMap(e.Format.Version, nil)
	if err != nil {
		return
	}
	outcome, problem := compareColumns(logged, has)
	if outcome == Refused && c.target.variables.text("replica_type_conversions") != "" && len(has.Columns) >= len(logged.Columns) {
		outcome = Warning
	}
	if sent := c.transform.SentName(name); problem != "" {
		c.report(name, outcome, "%s differs from its rows in %s: %s", sqlparse.FormatTableName(sent.Database, sent.Name), c.nameOf(e), problem)
	}
}

// compareColumns says what a replica would stop at, or would silently lose.
func compareColumns(logged, has *rows.Table) (_ Outcome, problem string) {
	oldTypes := []rows.Type{rows.TypeOldTimestamp, rows.TypeOldTime, rows.TypeOldDatetime} // which a replica converts
	for i := range min(len(logged.Columns), len(has.Columns)) {
		theirs, ours := &logged.Columns[i], &has.Columns[i]
		if theirs.TypeName() != ours.TypeName() && !theirs.StoresAs(ours) && !slices.Contains(oldTypes, theirs.Type) || theirs.Type == ours.Type && theirs.Length != ours.Length && theirs.IsString() {
			return Refused, fmt.Sprintf("column %d is %s on the target, and %s in the log; load a backup from the start of the range", i+1, ours.TypeName(), theirs.TypeName())
		}
	}
	counts := fmt.Sprintf("it has %d columns on the target, and %d in the log", len(has.Columns), len(logged.Columns))
	switch {
	case len(has.Columns) < len(logged.Columns):
		return Refused, counts + ", whose last values would be lost; load a backup from the start of the range"
	case len(has.Columns) > len(logged.Columns):
		return Warning, counts
	}
	return Passed, ""
}

func (c *tableChecker) checkStatement(e *decode.Event) {
	q, err := event.ParseQuery(e.Format, e.Data)
	if verb, _ := binlog.ParseVerb(q.Statement); err != nil || verb != binlog.VerbOther {
		return
	}
	text, effect := q.Analyze()
	if c.changesOthers = c.changesOthers || len(effect.Tables) == 0; effect.Kind.Has(sqlparse.DDL) {
		clear(c.checked)
	}
	for _, name := range effect.Tables {
		if !effect.Kind.Has(sqlparse.DDL) && effect.Kind.Has(sqlparse.DML) && !schema.IsSystemDatabase(name.Database) {
			c.statements[name] |= effect.Kind
		}
		isLeftOver := c.leftovers[name]
		delete(c.leftovers, name)
		switch presence := c.presenceOfDatabase(name, e); {
		case !c.concerns(name):
		case (effect.Verb == "CREATE TABLE" || effect.Verb == "CREATE DATABASE") && !effect.Temporary && !mayExist.Match(text) && (isLeftOver || c.isPresent(name, e)):
			sent := c.transform.SentName(name)
			c.report(name, Refused, "the target already has %s, which %s creates; check the start, or drop it if an earlier restore left it",
				sqlparse.FormatTableName(sent.Database, sent.Name), c.nameOf(e))
		case effect.Verb == "CREATE TABLE" && c.created.Name == c.transform.SentName(name).Database && c.created.Collation == nil && !hasOwnCharset.Match(text):
			c.report(name, Refused, "%s creates a table in the default character set of %s, which the dump does not have; "+
				"create that database on the target first, as SHOW CREATE DATABASE shows it on the source", c.nameOf(e), sqlparse.QuoteName(c.created.Name))
		case effect.Temporary: // which later statements do not mark as such
			c.reported[name] = true
		case presence == schema.Absent && strings.HasPrefix(effect.Verb, "CREATE ") && name.Name != "":
			c.reportMissing(name, e)
		case name.Name == "" || e.Position == c.start.at && effect.Kind.Has(sqlparse.DDL):
		case !effect.Kind.Has(sqlparse.DDL) && effect.Kind.Has(sqlparse.DML), effect.Verb == "TRUNCATE TABLE", effect.Verb == "ALTER TABLE" && name == effect.Tables[0] && !mayBeAbsent.Match(text):
			c.checkExists(name, e)
		}
	}
}

// checkTriggers reports those that the archive knows the source to have had at the start, that the range's
// statements fire, and that the backup lacks.
func (c *tableChecker) checkTriggers(ctx context.Context) error {
	if len(c.statements) == 0 || c.tables == nil {
		return nil
	}
	source, err := c.sourceHistory(ctx)
	if err != nil {
		return err
	}
	for _, name := range slices.SortedFunc(maps.Keys(c.statements), func(a, b table.Name) int { return cmp.Compare(a.String(), b.String()) }) {
		theirs, _ := source.Table(name, c.start.at)
		ours, _ := c.tables.Table(name, justAfter(c.start.at))
		// Those of an excluded table matter if they may change an included one.
		matters := c.transform.Sees(name) || c.loads && c.transform.Sees(table.Name{Database: name.Database})
		for _, trigger := range theirs.Triggers {
			isSame := func(other table.Trigger) bool { return table.SameName(other.Name, trigger.Name) }
			if matters && (c.loads || ours.Triggers != nil) && !slices.ContainsFunc(ours.Triggers, isSame) &&
				slices.ContainsFunc(c.statements[name].Names(), func(kind string) bool { return strings.EqualFold(kind, trigger.Event) }) {
				c.report(name, Refused, "the range has statements that fire the trigger %s on %s, which the backup lacks; use a backup with its triggers",
					sqlparse.QuoteName(trigger.Name), sqlparse.FormatTableName(name.Database, name.Name))
			}
		}
	}
	return nil
}

var (
	mayBeAbsent   = regexp.MustCompile(`(?i)\bTABLE\s+IF\s+EXISTS\b`)
	mayExist      = regexp.MustCompile(`(?i)\bIF\s+NOT\s+EXISTS\b|\bOR\s+REPLACE\b`)
	hasOwnCharset = regexp.MustCompile(`(?i)^[^(]*\bLIKE\b|\)[^()]*\b(?:CHARSET|CHARACTER\s+SET|COLLATE)\b[^()]*$`)
)

func (c *tableChecker) isPresent(name table.Name, e *decode.Event) bool {
	if presence := c.presenceOfDatabase(name, e); name.Name == "" || presence != schema.Present {
		return presence == schema.Present
	}
	known, _ := c.tables.Table(name, e.Position)
	return known.Present
}

func (c *tableChecker) presenceOfDatabase(name table.Name, e *decode.Event) schema.Presence {
	if c.tables == nil || e.Position == c.start.at {
		return schema.Possible
	}
	_, presence := c.tables.Database(name.Database, e.Position)
	return presence
}
