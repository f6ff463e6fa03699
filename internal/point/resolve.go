package point

import (
	"context"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
)

// Resolve finds the transaction that p names. If the archive has none, the error
// matches [binlogstore.ErrNotFound].
func (p Point) Resolve(ctx context.Context, archive *binlogstore.Archive) (binlogstore.Transaction, error) {
	switch {
	case !p.GTID.IsZero():
		return archive.FindGTID(ctx, p.GTID)
	case p.Position.File != "":
		return archive.FindPosition(ctx, p.Position)
	}
	return archive.FindTime(ctx, p.Time)
}

// Echo tells the operator how p was understood, and which transaction it came to.
func (p Point) Echo(resolved binlogstore.Transaction, zone *time.Location) string {
	return fmt.Sprintf("%s is %s", p, Describe(resolved, zone))
}

// Describe names a transaction in every way that pastes as a point.
func Describe(t binlogstore.Transaction, zone *time.Location) string {
	name := "the transaction"
	if !t.GTID.IsZero() {
		name = "transaction " + Point{GTID: t.GTID}.String()
	}
	return fmt.Sprintf("%s at %s, committed %s", name, t.Position, FormatTime(t.Time.In(zone)))
}
