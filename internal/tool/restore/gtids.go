package restore

import (
	"context"

	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/protocol/gtid"
	"golang.org/x/sync/errgroup"
)

// fillSessions is how many commit empty transactions at once, and so share a sync.
const fillSessions = 16

// addGTIDs makes a MySQL target count transactions as executed whose changes it has got in another way.
func (t *target) addGTIDs(ctx context.Context, set gtid.Set) error {
	has, err := t.readApplied()
	switch set = set.Subtract(has); {
	case err != nil || set.IsEmpty() || set.Flavor() != gtid.MySQL || t.version.MariaDB:
		return err
	case t.version.MySQLAtLeast(8, 0, 0):
		return t.exec("SET GLOBAL gtid_purged=" + sqlparse.QuoteText("+"+set.String()))
	case has.IsEmpty():
		return t.exec("SET GLOBAL gtid_purged=" + sqlparse.QuoteText(set.String()))
	}
	// MySQL 5.7 cannot add to a set.
	group, ctx := errgroup.WithContext(ctx)
	gtids := make(chan gtid.GTID)
	for range min(fillSessions, set.Count()) {
		group.Go(func() error { return t.commitEmpty(ctx, gtids) })
	}
	for next, last := range set.Intervals() {
		for ; next.Number <= last.Number && ctx.Err() == nil; next.Number++ {
			select {
			case gtids <- next:
			case <-ctx.Done():
			}
		}
	}
	close(gtids)
	return group.Wait()
}

func (t *target) commitEmpty(ctx context.Context, gtids <-chan gtid.GTID) error {
	session, err := connect(ctx, t.url, t.password)
	if err != nil {
		return err
	}
	defer session.close()
	for g := range gtids {
		if err := session.exec("SET gtid_next=" + sqlparse.QuoteText(g.String())); err != nil {
			return err
		}
		if err := session.exec("COMMIT"); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// completeWindows adds the GTIDs of the windows that a MySQL target has applied, each under its last GTID.
// It commits in order, so it has the changes of everything before the latest.
func (r *Restore) completeWindows(ctx context.Context, run *record) error {
	if run == nil || !run.Compacted || r.target.version.MariaDB {
		return nil
	}
	has, err := r.target.readApplied()
	if err != nil {
		return err
	}
	preceding, err := r.archive.GTIDsAt(ctx, run.Next)
	if err != nil {
		return err
	}
	end := run.Next
	for _, last := range has.Subtract(run.Had).Subtract(preceding).Intersect(r.archive.State().Executed).Intervals() {
		t, err := r.archive.FindGTID(ctx, last)
		if err != nil {
			return err
		} else if before(end, point.EndOf(t)) {
			end = point.EndOf(t)
		}
	}
	through, err := r.archive.GTIDsAt(ctx, end)
	if err != nil {
		return err
	}
	return r.target.addGTIDs(ctx, through.Subtract(preceding))
}

// adoptBackupGTIDs gives a MySQL target those of its backup, so that another run can tell where it is.
func (r *Restore) adoptBackupGTIDs(ctx context.Context) error {
	t, b := r.target, r.opts.Backup
	if b == nil || t.variables.text("gtid_mode") == "OFF" || !t.version.MySQLAtLeast(8, 0, 0) && !t.applied.IsEmpty() {
		return nil // on 5.7 that would take a commit for each
	}
	return t.addGTIDs(ctx, b.GTIDs)
}
