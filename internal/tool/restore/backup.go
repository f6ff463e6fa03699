package restore

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/dumpfile"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/schema"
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
	// hasSystem is whether it has the accounts. uncreated is the database of a dump that does not create its only one.
	hasSystem bool
	uncreated string
}

const systemDatabase = "mysql"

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
	if dump.IsTruncated() {
		return nil, fmt.Errorf("--backup %s: it lacks the lines with which a dump ends, so it may be truncated", path)
	}
	if b.hasSystem = slices.Contains(databases, systemDatabase); dump.Used == "" {
		b.uncreated = dump.Database
	}
	// The header of a dump of all databases names none.
	if b.Origin, b.size = dump.Origin, info.Size(); dump.Database != "" || !b.hasSystem {
		b.databases = databases
	}
	return b, nil
}

// Start sets a range's start to the backup's coordinates, unless it has one.
func (b *Backup) Start(r *point.Range, archive *binlogstore.Archive) error {
	switch archived := archive.State().Executed; {
	case hasStart(*r):
	case !b.GTIDs.IsEmpty() && !archived.SharesHistory(b.GTIDs) && !b.GTIDs.SharesHistory(archived):
		return fmt.Errorf("%s has the GTIDs %.300s, and the archive none of their history, so it is from another server; "+
			"use that server's archive, or give the start as --from FILE:POS", b.path, b.GTIDs)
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
	if err := b.Start(&r.opts.Range, r.archive); err != nil {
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
