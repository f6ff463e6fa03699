package replica

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/protocol/gtid"
	"github.com/google/uuid"
	"github.com/sirupsen/logrus"
)

// Orphans are the archive's transactions that a new primary never got. Once that has taken writes it cannot
// catch up any more, and the archive can continue with it only without them.

// lacksFunc returns whether the server lacks one of the transactions in ours.
func (l gtidState) lacksFunc(ours gtid.Set) func(gtid.GTID) bool {
	if ours.Flavor() != gtid.MariaDB {
		return func(g gtid.GTID) bool { return !l.logged.Contains(g) }
	}
	// A MariaDB server that was loaded from a backup names only the last writer of each domain.
	return func(g gtid.GTID) bool {
		return !l.logged.Reached(g) && !l.applied.Reached(g) && g.Number > l.lastShared(ours, g.Domain)
	}
}

// lastShared returns the highest number in a MariaDB domain that both histories have from the same server.
func (l gtidState) lastShared(ours gtid.Set, domain uint32) (number uint64) {
	for _, theirs := range slices.Concat(l.logged.TipsInDomain(domain), l.applied.TipsInDomain(domain)) {
		for _, g := range ours.TipsInDomain(domain) {
			if g.ServerID == theirs.ServerID {
				number = max(number, min(g.Number, theirs.Number))
			}
		}
	}
	return number
}

// hasOwnWrites reports whether the server has logged anything that does not come from ours.
func (l gtidState) hasOwnWrites(ours gtid.Set) bool {
	own := l.logged.Unreached(ours).WithoutTips(func(g gtid.GTID) bool { return g.Number <= l.lastShared(ours, g.Domain) })
	return !own.IsEmpty()
}

// aheadHint says what to do about a server that lacks part of ours.
func (a *attempt) aheadHint(theirs gtidState, ours gtid.Set) string {
	const setAside = "move those transactions out of the archive with --on-orphans set-aside"
	switch {
	case a.server.cluster != "":
		return "it is a member of a cluster, so binlogd moves by itself once it has caught up"
	case !theirs.hasOwnWrites(ours):
		return catchUpHint(a.server) + "; or, to do without them, make it writable and " + setAside
	case a.server.ReadOnly:
		return "it has writes that the archive lacks: if those are a new primary's, follow that primary and " + setAside
	default:
		return "it has taken writes, so do not make it a replica of binlogd; " + setAside + ", and review them afterward"
	}
}

// findOrphans returns how the server's history differs from the archive's, if it is to be continued without the orphans.
func (a *attempt) findOrphans() (theirs gtidState, found bool, err error) {
	if !a.config.SetAsideOrphans || a.server.ReadOnly || a.server.cluster != "" {
		return theirs, false, nil
	}
	if err := a.reconnect(); err != nil {
		return theirs, false, err
	}
	ours := a.archive.State().Executed
	if theirs, err = a.askHistory(); err != nil {
		return theirs, false, err
	}
	if lacked := theirs.lacks(a.listed()); lacked.IsEmpty() || a.server.wroteAny(lacked) {
		return theirs, false, nil // it will use those GTIDs again, and then no reader could be told from one with orphans
	}
	if !theirs.hasOwnWrites(ours) {
		replicating, err := a.server.isReplicating(a.conn)
		if replicating || err != nil {
			return theirs, false, err
		}
	}
	refusal, err := a.checkCompleteness()
	if refusal != nil {
		return theirs, false, refusal
	}
	return theirs, err == nil, err
}

// wroteAny reports whether the server itself first committed one of the transactions.
func (s server) wroteAny(set gtid.Set) bool {
	id, _ := uuid.Parse(s.ServerUUID) // MariaDB has none
	return !gtid.OfServer(set, id).IsEmpty() || slices.ContainsFunc(set.Tips(), func(g gtid.GTID) bool { return g.ServerID == s.ServerID })
}

// isReplicating is false if the account may not see that.
func (s server) isReplicating(conn *client.Conn) (bool, error) {
	if s.isMariaDB() {
		return s.logging.replicating, nil
	}
	err := s.askChannels(conn)
	return s.logging.replicating, err
}

// leaveOrphans is called with the refusal of a server that the archive is ahead of.
func (a *attempt) leaveOrphans(refusal error) error {
	theirs, found, err := a.findOrphans()
	if !found {
		return cmp.Or(err, refusal)
	}
	return a.setAside(theirs)
}

// refuseOrphansAgain keeps the old primary from sending them back if the new one fails just after the cut.
func (a *attempt) refuseOrphansAgain() error {
	if !a.writer.EndsAtCut() || !a.server.ReadOnly || a.server.isBinlogd() || len(a.config.Sources) == 1 {
		return nil
	}
	if err := a.reconnect(); err != nil {
		return err
	}
	theirs, err := a.askHistory()
	if err != nil || a.archive.CheckOrphansIn(theirs.logged) == nil {
		return err
	}
	return faultf(NoPrimary, "binlogd continues with the new primary once that answers; to take the orphans back, make this server writable",
		"%s is read-only, and has the orphans that were just set aside", a.server.Address)
}

// followSetAside repeats what a source that is a binlogd has done about orphans.
func (a *attempt) followSetAside() error {
	if !a.server.hasOrphans {
		return nil
	}
	declared, err := a.askOrphans()
	if err != nil {
		return err
	}
	theirs, err := a.askHistory()
	ours := a.archive.State().Executed
	i := slices.IndexFunc(declared, func(o binlogstore.Orphans) bool { return o.In(ours, theirs.logged) })
	switch {
	case err != nil:
		return err
	case i >= 0 && !a.config.SetAsideOrphans:
		return faultf(Diverged, "run with --on-orphans set-aside to do the same here",
			"%s, a binlogd, has set aside orphans that this archive has too (%s)", a.server.Address, describeSet(declared[i].GTIDs))
	case i >= 0:
		return a.setAside(theirs)
	}
	a.cutAlike = slices.ContainsFunc(declared, func(o binlogstore.Orphans) bool { return o.Cut == a.writer.End() })
	return nil
}

func (a *attempt) askOrphans() (declared []binlogstore.Orphans, err error) {
	if err := a.reconnect(); err != nil {
		return nil, err
	}
	result, err := a.conn.Query("SELECT @@global.binlogd_orphans")
	if err == nil && (len(result.Rows) != 1 || json.Unmarshal([]byte(result.Rows[0][0]), &declared) != nil) {
		return nil, fmt.Errorf("%w: it does not tell its orphans", client.ErrProtocol)
	}
	return declared, err
}

// needsRewriting reports whether the server's files must not be copied, even if they match the archive's so far.
// After a cut they would have other events at the orphans' positions.
func (a *attempt) needsRewriting() bool {
	return a.server.transformed || a.writer.EndsAtCut() && !a.cutAlike
}

// setAside returns errStartOver once the orphans are out of the archive.
func (a *attempt) setAside(theirs gtidState) error {
	ours, unlogged := a.archive.State().Executed, a.writer.Unlogged()
	lacks := theirs.lacksFunc(ours)
	o, err := a.writer.SetAside(a.ctx, binlogstore.SetAsideRequest{
		LackedBy: a.server.Address, Lacks: lacks, Complete: a.keepDefinitions,
		HasAll: func(previous gtid.Set) bool {
			if previous.Flavor() == gtid.MariaDB {
				return !slices.ContainsFunc(previous.Tips(), lacks)
			}
			return theirs.logged.Covers(previous.Subtract(unlogged))
		},
		Check: func(left gtid.Set) error {
			if withheld := theirs.withholds(left); !withheld.IsEmpty() {
				return a.withholding(describeSet(withheld))
			}
			return nil
		},
	})
	if errors.Is(err, binlogstore.ErrNotFound) {
		return a.diverged("the orphans cannot be set aside: %v", err)
	} else if err != nil {
		return archiveFault(err, a.writer.End().File)
	}
	a.tracker.log.WithFields(logrus.Fields{"source": o.LackedBy, "transactions": o.Transactions, "gtids": describeSet(o.GTIDs), "to": a.archive.OrphansPath(o)}).
		Warn("set aside the transactions that the new primary never got")
	return errStartOver
}
