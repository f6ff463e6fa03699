package restore

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/dumpfile"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/dustin/go-humanize"
)

// A Backup is the file or directory of --backup.
type Backup struct {
	path string
	dumpfile.Origin
	// definitions is nil unless it is a dump, which the restore loads. size is that of its file.
	definitions *schema.Supplied
	size        int64
	// databases are those of a dump that does not have all.
	databases []string
}

// ReadBackup reads all of a dump, or the metadata of a backup that another tool loads.
func ReadBackup(ctx context.Context, path string) (b *Backup, err error) {
	b = &Backup{path: path}
	var isMetadata bool
	if b.Origin, isMetadata, err = dumpfile.ReadMetadata(path); err != nil {
		return nil, fmt.Errorf("--backup %s: %w", path, err)
	} else if isMetadata {
		return b, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("--backup %s: it is read twice, so it must be a file and not a pipe", path)
	}
	if b.definitions, err = schema.ReadBackup(ctx, path, ""); err != nil {
		return nil, err
	}
	dump, databases := b.definitions.Dump()
	if !dump.Finished && dump.ServerVersion != "" {
		return nil, fmt.Errorf("--backup %s: it lacks the lines with which a dump ends, so it may be truncated", path)
	}
	// The header of a dump of all databases names none.
	if b.Origin, b.size = dump.Origin, info.Size(); dump.Database != "" {
		b.databases = databases
	}
	return b, nil
}

// Start sets a range's start to the backup's coordinates, unless it has one.
func (b *Backup) Start(r *point.Range) error {
	switch {
	case hasStart(*r):
	case !b.GTIDs.IsEmpty():
		r.After = &b.GTIDs
	case b.Position.File != "":
		r.From = new(point.At(b.Position))
	default:
		return fmt.Errorf("%s has neither GTIDs nor a binlog position; give the start as --from FILE:POS, "+
			"or dump with --source-data (--master-data)", b.path)
	}
	return nil
}

// backupIdentity tells the backup, and what is taken of it, from any other.
func (r *Restore) backupIdentity() string {
	b := r.opts.Backup
	if b == nil {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, b.size, b.Position, b.GTIDs, b.Completed, r.opts.Tables)))[:16]
}

// hasBackup reports whether the last run began with the same backup, and the target still has it.
func (r *Restore) hasBackup() bool {
	e := r.previous
	return e != nil && e.Backup == r.backupIdentity() && !e.Loading && !r.opts.Overwrite && !r.target.empty &&
		(r.canResume() || r.target.applied.SharesHistory(r.archive.State().Executed) || r.opts.Backup.GTIDs.IsEmpty())
}

// checkBackup takes the start from the backup, unless a run that did so is to be resumed.
func (r *Restore) checkBackup() Check {
	const name = "backup"
	b, t := r.opts.Backup, r.target
	if r.hasBackup() && (r.canResume() || !b.GTIDs.IsEmpty()) {
		return passed(name, "an earlier run has begun with it")
	}
	if err := b.Start(&r.opts.Range); err != nil {
		return refused(name, "%v", err)
	}
	switch {
	case b.definitions == nil && t.empty:
		return refused(name, "the target has no tables; load %s with the tool that made it, and run this again", b.path)
	case b.definitions == nil || r.hasBackup():
		return passed(name, "the target has been loaded from it")
	}
	r.loads = true
	r.interruptedLoad = r.previous != nil && r.previous.Loading && r.previous.Backup == r.backupIdentity()
	r.schedulerWasOn, r.previous = r.ownsScheduler(), nil
	return passed(name, "will be loaded: %s", humanize.Bytes(uint64(b.size)))
}

// checkLoad refuses a dump that would replace tables, or that cannot be filtered.
func (r *Restore) checkLoad(ctx context.Context) Check {
	const name = "load"
	existing, err := r.target.query("SELECT table_schema, table_name FROM information_schema.tables")
	if err != nil {
		return refused(name, "%v", err)
	}
	var replaced []string
	for _, row := range existing.Rows {
		dumped := table.Name{Database: r.transform.SourceName(row[0]), Name: row[1]}
		if known, _ := r.tables.Table(dumped, justAfter(r.start.at)); known.Present && r.transform.Sees(dumped) && !schema.IsSystemDatabase(row[0]) {
			replaced = append(replaced, sqlparse.FormatTableName(row[0], row[1]))
		}
	}
	if r.transform != nil {
		err = r.readDump(ctx, io.Discard, func(dumpfile.Statement, *dumpfile.Session) error { return nil })
	}
	switch {
	case err != nil:
		return refused(name, "%v", err)
	case !r.target.grants.seesAllTables():
		return refused(name, "without SELECT on *.*, binlogd cannot check that the dump replaces no table; load it as an account with all privileges")
	case replaced == nil:
		return passed(name, "the target has none of its tables")
	case r.opts.Overwrite || r.interruptedLoad:
		return warning(name, "replaces %.300s", strings.Join(replaced, ", "))
	}
	return refused(name, "the target already has %.300s; add --overwrite to replace that, or --rename-db to restore beside it", strings.Join(replaced, ", "))
}
