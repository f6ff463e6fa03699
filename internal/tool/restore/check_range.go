package restore

import (
	"context"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

func (r *Restore) checkRange(ctx context.Context) Check {
	const name = "range"
	err := r.resolveSkips(ctx)
	if err == nil {
		r.summary, err = r.readRange(ctx)
	}
	if err != nil {
		return refused(name, "%v", err)
	}
	sum := r.summary
	r.Plan.Transactions, r.Plan.Skipped, r.Plan.Bytes = sum.Count-sum.Skipped, sum.Skipped, sum.Bytes
	r.Plan.Uncounted = sum.Uncounted
	r.Plan.First, r.Plan.Last = r.reportOf(ctx, sum.first), r.reportOf(ctx, sum.Last)
	switch lost := sum.unlogged.Subtract(r.start.history).Subtract(r.target.applied); {
	case !lost.IsEmpty():
		return refused(name, "%.300s belongs in the range, but was never logged in these files; "+
			"stop before it, or load a backup that contains it", lost)
	case sum.Count == 0 && r.start.basis != fromPreviousRun && !r.loads:
		return refused(name, "the range is empty: there is no transaction from %s to %s",
			r.start.at, r.start.bounds.End)
	case len(sum.extraSkips.others) > maxListedSkips:
		return refused(name, "--gtids would skip more than %d transactions; give a start and a stop instead",
			maxListedSkips)
	case r.start.requested.GTIDs != nil && sum.Skipped > 0:
		return warning(name, "complete and intact; the %d transactions between those of --gtids are skipped, "+
			"and count as executed afterward", sum.Skipped)
	case sum.unread > 0:
		return passed(name, "complete and intact: read the %s that may have the tables", humanize.Bytes(uint64(sum.Bytes-sum.unread)))
	}
	return passed(name, "complete and intact: read all %s", humanize.Bytes(uint64(sum.Bytes)))
}

// checkEnd guards against mistaking the end of the archive for the end of history. A copy of a live
// server's closed files always lacks one file, so it refuses only if more are missing.
func (r *Restore) checkEnd() Check {
	const name = "end"
	switch bounds, later := r.start.bounds, r.opts.LaterFiles; {
	case bounds.Stopped:
		return passed(name, "as given")
	case len(later) > 1:
		return refused(name, "the server's index file lists %s to %s, which the archive lacks; "+
			"add them, or restore only what is here with --stop-before %s",
			later[0], later[len(later)-1], r.qualified(bounds.End))
	case r.absentFile() != "":
		return warning(name, "the log continues in %s, which the archive lacks", r.absentFile())
	}
	return passed(name, "the end of the archive")
}

// absentFile returns the missing file in which the log continues after a range without a stop, or ""
// if none is known.
func (r *Restore) absentFile() string {
	switch {
	case r.start.bounds.Stopped:
		return ""
	case len(r.opts.LaterFiles) > 0:
		return r.opts.LaterFiles[0]
	}
	return r.summary.nextFile
}

func (r *Restore) checkVersions() Check {
	const name = "versions"
	to := r.target.version
	contains := func(types ...binlog.Type) bool {
		return slices.ContainsFunc(types, func(t binlog.Type) bool { return r.summary.types[t] })
	}
	check := passed(name, "the target can apply this log")
	for _, from := range r.summary.versions {
		switch result := compareVersions(from, to); result.Outcome {
		case Refused:
			return result
		case Warning:
			check = result
		}
	}
	switch {
	case contains(binlog.TypeIncident):
		return refused(name, "the range contains an Incident event, so some changes were not logged; stop before it")
	case contains(binlog.TypeWriteRowsV1, binlog.TypeUpdateRowsV1, binlog.TypeDeleteRowsV1) && to.MySQLAtLeast(8, 3, 0):
		return refused(name, "the range has version 1 row events, which MySQL %s cannot apply; "+
			"restore onto MySQL 5.7 or 8.0", to)
	case contains(binlog.TypeTaggedGTID) && !to.MySQLAtLeast(8, 3, 0):
		return refused(name, "the range has tagged GTIDs, which %s cannot read; restore onto MySQL 8.4 or later", to)
	case contains(binlog.TypeTransactionPayload) && !to.MySQLAtLeast(8, 0, 20):
		return refused(name, "the range has compressed transactions, which %s cannot read; "+
			"restore onto MySQL 8.0.20 or later", to)
	}
	return check
}

// compareVersions checks whether a log written by one version can be applied on another.
func compareVersions(from, to binlog.ServerVersion) Check {
	const name = "versions"
	switch {
	case from.MariaDB && from.Major >= 10 && !to.MariaDB:
		return refused(name, "the log is from %s, whose events MySQL cannot apply; restore onto MariaDB", from)
	case from.MySQLAtLeast(8, 0, 0) && !to.MySQLAtLeast(8, 0, 0):
		return refused(name, "the log is from MySQL %s, whose collations and events %s lacks; "+
			"restore onto MySQL %d.%d or later", from, to, from.Major, from.Minor)
	case from.MariaDB != to.MariaDB:
		return warning(name, "the log is from %s and the target is %s; "+
			"a JSON column or a statement that the target does not support will stop the restore", from, to)
	case !to.AtLeast(from.Major, from.Minor, 0):
		return warning(name, "the log is from %s, which is newer than the target; "+
			"a statement that %s does not support will stop the restore", from, to)
	case !from.MySQLAtLeast(8, 0, 0) && to.MySQLAtLeast(8, 0, 0):
		return warning(name, "the log is from MySQL %s; an account statement that %s no longer supports will stop "+
			"the restore, and can then be skipped", from, to)
	}
	return passed(name, "compatible")
}

func (r *Restore) checkGTIDMode() Check {
	const name = "gtid mode"
	sum, t := r.summary, r.target
	switch mode := t.variables.text("gtid_mode"); {
	case mode == "ON" && exists(sum.anonymous):
		return refused(name, "the target has gtid_mode=ON, but the transaction at %s has no GTID; "+
			"run SET GLOBAL gtid_mode=ON_PERMISSIVE on the target", sum.anonymous.Position)
	case mode == "OFF" && sum.GTIDs.Flavor() == gtid.MySQL:
		return refused(name, "the target has gtid_mode=OFF, but the range has GTIDs; "+
			"run SET GLOBAL gtid_mode=OFF_PERMISSIVE on the target")
	case r.needsAnotherServerID() && t.version.MariaDB && !t.grants.hasOrSuper("REPLICATION MASTER ADMIN", t.version):
		return refused("server id", "the target would ignore the range, because both have server_id %s; "+
			"change its server_id, or let binlogd do so with GRANT REPLICATION MASTER ADMIN ON *.*",
			t.variables.text("server_id"))
	case r.byGTID():
		return passed(name, "progress is tracked in the target's %s", t.gtidVariable())
	}
	return passed(name, "progress is tracked by file and position in %s", r.recordPath())
}
