package rewrite

import (
	"context"

	"github.com/binlogd/binlogd/binlogstore/internal/appender"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// gtidDeduper decides which incoming transactions the archive lacks.
type gtidDeduper struct {
	// history is what a head is to list, which like a server's leaves out unlogged.
	history, unlogged gtid.Set
	// missing is what an accepted gap has added to history since the last head.
	missing gtid.Set
	// newest is the archive's last transaction as it was at the start. A source
	// that has lost its tail and used those GTIDs again differs in that one.
	newest      gtid.GTID
	newestPrint Fingerprint
	// level are the MariaDB authors whose last transaction in the archive the
	// incoming log has come to. Outside strict mode their numbers may then fall,
	// and still be new. Only one author's order is the same on every server: a
	// candidate's own writes lie amid what it has replicated. So this is not
	// the rule of gtid.Tracker, which awaits one GTID for each domain.
	level map[author]bool
}

// An author is one MariaDB server, writing in one domain.
type author struct{ domain, server uint32 }

func authorOf(g gtid.GTID) author { return author{g.Domain, g.ServerID} }

func (n *gtidDeduper) load(ctx context.Context, w *appender.Appender, archive Archive) (err error) {
	n.unlogged, n.newest, n.level = w.Unlogged(), w.NewestGTID(), map[author]bool{}
	_, logged := archive.Logged()
	n.history = logged.Clone()
	if !n.newest.IsZero() {
		n.newestPrint, err = archive.Fingerprint(ctx, n.newest)
	}
	return err
}

// enter takes a file's head, and the part of it that the archive will never have.
func (n *gtidDeduper) enter(previous, missing gtid.Set) {
	n.history.AddSet(missing)
	n.missing.AddSet(missing)
	clear(n.level)
	for _, last := range previous.Tips() {
		n.passed(last, false)
	}
}

// levelTips returns the last GTID of each author that is level.
func (n *gtidDeduper) levelTips() gtid.Set {
	return n.history.WithoutTips(func(g gtid.GTID) bool { return !n.level[authorOf(g)] })
}

func (n *gtidDeduper) lacks(g gtid.GTID) bool {
	return g.Flavor == gtid.MariaDB && n.level[authorOf(g)] || !n.history.Reached(g) && !n.unlogged.Contains(g)
}

func (n *gtidDeduper) passed(g gtid.GTID, kept bool) {
	if g.Flavor == gtid.MariaDB && !n.level[authorOf(g)] {
		next := g
		next.Number++
		n.level[authorOf(g)] = kept || n.history.Reached(g) && !n.history.Reached(next)
	}
	if kept {
		n.history.Add(g)
	}
}

// A Fingerprint is what replication preserves of a transaction. Two that share a
// GTID and do not match in it are not the same.
type Fingerprint struct {
	ServerID uint32
	// Begun and Committed are in Unix microseconds. Where the log has the original commit time, both are that.
	Begun, Committed int64
	// Local marks a view change of Group Replication, which each member logs with its own id and time.
	Local bool
}

// Matches reports whether another server's transaction can be the one that has f.
//
// Their times need only overlap: a replica of MariaDB or MySQL 5.7 stamps the Gtid event with
// the time of the last statement, and the primary with that of the COMMIT.
func (f Fingerprint) Matches(other Fingerprint) bool {
	return f.Local || f.ServerID == other.ServerID && f.Begun <= other.Committed && other.Begun <= f.Committed
}

// FingerprintOf takes a transaction's first event and the scanner that has just seen it.
// If the transaction has a second event, WithSecond completes the result.
func FingerprintOf(opening binlog.Event, s *binlog.Scanner) Fingerprint {
	return Fingerprint{ServerID: opening.ServerID(), Begun: s.CommitUnixMicro(), Committed: s.CommitUnixMicro()}
}

// WithSecond adds the time of the first statement, which is in the header of the second event.
func (f Fingerprint) WithSecond(e binlog.Event) Fingerprint {
	if inSeconds := f.Committed%1e6 == 0; inSeconds {
		stated := int64(e.Timestamp()) * 1e6
		f.Begun, f.Committed = min(f.Begun, stated), max(f.Committed, stated)
	}
	return f
}
