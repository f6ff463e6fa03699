package point

import (
	"context"
	"errors"
	"slices"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// completeHistory turns a MariaDB position into the history that ends with it. A position
// names one GTID in each domain, and numbers do not tell which of another server's came
// before that; the log does. Other sets are returned as they are.
func completeHistory(ctx context.Context, archive *binlogstore.Archive, position gtid.Set) (gtid.Set, error) {
	var history gtid.Set
	archived := archive.State().Executed
	for _, last := range position.Position().Tips() {
		servers := inDomain(archived, last.Domain)
		if len(servers) < 2 {
			continue
		}
		then, err := historyThrough(ctx, archive, last)
		if errors.Is(err, binlogstore.ErrNotFound) {
			continue // numbers are all there is to go by
		} else if err != nil {
			return gtid.Set{}, err
		}
		// Without a number of its own, a server that came later would be judged by last's.
		for _, g := range servers {
			g.Number = 0
			history.Add(g)
		}
		for _, g := range inDomain(then, last.Domain) {
			history.Add(g)
		}
	}
	return history.Union(position), nil
}

// historyThrough returns the archive's history up to a GTID, with or without that.
func historyThrough(ctx context.Context, archive *binlogstore.Archive, g gtid.GTID) (gtid.Set, error) {
	purged := archive.State().Purged
	if last, _ := purged.LastInDomain(g.Domain); last == g {
		return purged, nil
	}
	t, err := archive.FindGTID(ctx, g)
	if err != nil {
		return gtid.Set{}, err
	}
	return archive.GTIDsAt(ctx, t.Position)
}

func inDomain(s gtid.Set, domain uint32) []gtid.GTID {
	return slices.DeleteFunc(s.Tips(), func(g gtid.GTID) bool { return g.Domain != domain })
}
