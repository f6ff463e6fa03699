package binlogstore

import (
	"context"

	"github.com/binlogd/binlogd/protocol/binlog"
)

// Holds reports whether a Gtid event from another server opens the archive's own
// transaction of that GTID, going by what replication leaves unchanged: the server
// that committed it, and when.
func (a *Archive) Holds(ctx context.Context, format binlog.Format, opening binlog.Event) (bool, error) {
	scanner := binlog.NewScanner(format)
	if _, err := scanner.Scan(opening); err != nil {
		return false, err
	}
	ours, err := a.fingerprint(ctx, scanner.GTID())
	return err == nil && ours == fingerprintOf(opening, &scanner), err
}
