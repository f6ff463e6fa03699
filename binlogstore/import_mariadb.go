package binlogstore

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A MariaDB head lists what its server has logged, not what it has applied. That of
// a replica made from a backup is empty at first, and never names the servers that
// wrote before. So an import places MariaDB's files by sequence numbers.

// historyBefore returns what the file's head lists and, for each MariaDB domain that
// is new in the file and begins above 1, a GTID with the number before its first.
func (f *file) historyBefore(ctx context.Context, v *view) (gtid.Set, error) {
	unlisted := slices.DeleteFunc(v.GTIDs.Position().Tips(), func(g gtid.GTID) bool { return lastNumber(v.Previous, g.Domain) > 0 })
	if len(unlisted) == 0 {
		return v.Previous, nil
	}
	c, err := f.archive.cursorIn(ctx, f.archive.listing.Load(), f, binlog.FirstOffset)
	if err != nil {
		return gtid.Set{}, err
	}
	defer c.Close()
	before := v.Previous.Clone()
	for len(unlisted) > 0 && err == nil {
		var span *Span
		switch span, err = c.Next(ctx); {
		case err != nil:
		case span.Kind == SpanRun && (!span.Listed || slices.ContainsFunc(unlisted, func(g gtid.GTID) bool { return lastNumber(span.GTIDs, g.Domain) > 0 })):
			err = c.Split(ctx)
		case span.Kind == SpanTransaction && span.Begins:
			first := span.GTID
			if i := slices.IndexFunc(unlisted, func(g gtid.GTID) bool { return g.Domain == first.Domain }); i >= 0 {
				if unlisted = slices.Delete(unlisted, i, i+1); first.Number > 1 {
					first.Number--
					before.Add(first)
				}
			}
		}
	}
	if _, damaged := errors.AsType[*Problem](err); damaged || errors.Is(err, io.EOF) || errors.Is(err, ErrReindexed) {
		err = nil // only a file of the archive, which the import may be about to mend
	}
	return before, err
}

// lastNumber is 0 for a domain that the history does not know.
func lastNumber(history gtid.Set, domain uint32) uint64 {
	last, _ := history.LastInDomain(domain)
	return last.Number
}

// beyond returns the part of a that comes after all of b. For MariaDB it goes by
// each domain's last number, whichever server wrote it.
func beyond(a, b gtid.Set) gtid.Set {
	if a.Flavor() != gtid.MariaDB {
		return a.Subtract(b)
	}
	return gtid.SetOf(slices.DeleteFunc(a.Position().Tips(), func(g gtid.GTID) bool { return g.Number <= lastNumber(b, g.Domain) })...)
}

// bypassed returns the last GTID of each domain to which the input adds
// transactions, though its server neither logged that one nor began just after it.
func (in *input) bypassed(history gtid.Set) (last gtid.Set) {
	after := in.view.After()
	for _, fresh := range unreached(in.view.GTIDs, history).Position().Tips() {
		g, known := history.LastInDomain(fresh.Domain)
		beginsAfter := lastNumber(in.view.Previous, g.Domain) == 0 && lastNumber(in.before, g.Domain) == g.Number
		if known && !after.Reached(g) && !beginsAfter {
			last.Add(g)
		}
	}
	return last
}
