package replica

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// checkCandidate returns why the server's own account of itself makes it unsafe to continue from,
// or nil. A dump by GTID would skip most of these faults silently.
func (a *attempt) checkCandidate() (refusal *Fault, err error) {
	if err := a.reconnect(); err != nil {
		return nil, err
	}
	// The archive first: what it gains meanwhile must not count against the server.
	state := a.archive.State()
	if refusal := a.checkFlavorAndMode(state); refusal != nil {
		return refusal, nil
	}
	theirs, err := a.askHistory()
	if err != nil {
		return nil, err
	}
	if refusal := a.checkGTIDs(state, theirs); refusal != nil {
		return refusal, nil
	}
	return a.checkCompleteness()
}

// checkCompleteness returns why the server's binlogs leave out writes, or nil.
func (a *attempt) checkCompleteness() (*Fault, error) {
	if refusal, err := a.checkReplicationFilters(); refusal != nil || err != nil {
		return refusal, err
	}
	return a.askWhyLoggingIsIncomplete()
}

func (a *attempt) checkFlavorAndMode(state binlogstore.State) *Fault {
	const unprovable = "and without GTIDs nothing can prove that continuing from its files loses or repeats no transaction"
	const hint = "bring the earlier source back, say with --continue-at FILE:POS where this one continues it, or fetch this one into a new directory"
	switch flavor := a.server.flavor(); {
	case flavor != state.Flavor:
		return faultf(Diverged, "fetch it into a new directory", "%s is another server, a %s, and the archive holds %s binlogs", a.server.Address, flavor, state.Flavor)
	case a.logsOwnGTIDs():
		return faultf(Unsafe, "bring the earlier node back, or set wsrep_gtid_mode=ON on all nodes and fetch into a new directory",
			"%s is a Galera node with wsrep_gtid_mode off, so its GTIDs are not those of the other nodes", a.server.Address)
	case flavor == gtid.MariaDB:
		return nil
	case a.server.GTIDMode != "ON":
		return faultf(Unsafe, hint, "%s has gtid_mode=%s, %s", a.server.Address, a.server.GTIDMode, unprovable)
	case state.GTIDMode != "ON" || a.endsAnonymously():
		return faultf(Unsafe, hint, "the archive was written with GTIDs off, %s has other files, %s", a.server.Address, unprovable)
	default:
		return nil
	}
}

// logsOwnGTIDs reports whether the server is another Galera node than the archive's, and numbers transactions by itself.
func (a *attempt) logsOwnGTIDs() bool {
	was := a.writer.Source()
	return a.server.isMariaDB() && a.server.node != "" && !a.server.clusterGTIDs && was.Node != "" && !a.server.is(was)
}

func (a *attempt) endsAnonymously() bool {
	if !a.writer.NewestGTID().IsZero() {
		return false
	}
	_, err := a.archive.FindTime(a.ctx, time.Unix(0, 0))
	return !errors.Is(err, binlogstore.ErrNotFound)
}

// A gtidState is what a server says of its history.
type gtidState struct {
	// logged is gtid_executed or gtid_binlog_state.
	logged gtid.Set
	// purged is MySQL's gtid_purged, and applied MariaDB's gtid_slave_pos.
	purged, applied gtid.Set
}

func (a *attempt) askHistory() (gtidState, error) { return a.server.askHistory(a.conn) }

// askHistory does not use SHOW VARIABLES, which cuts long values short.
func (s server) askHistory(conn *client.Conn) (l gtidState, err error) {
	query, sets := "SELECT @@global.gtid_purged, @@global.gtid_executed", []*gtid.Set{&l.purged, &l.logged}
	if s.isMariaDB() {
		query, sets[0] = "SELECT @@global.gtid_slave_pos, @@global.gtid_binlog_state", &l.applied
	}
	result, err := conn.Query(query)
	if err != nil {
		return l, err
	}
	if len(result.Rows) != 1 || len(result.Rows[0]) != len(sets) {
		return l, fmt.Errorf("%w: it does not tell its GTIDs", client.ErrProtocol)
	}
	for i, set := range sets {
		if *set, err = gtid.ParseSet(result.Rows[0][i]); err != nil {
			return l, fmt.Errorf("%w: its GTIDs: %w", client.ErrProtocol, err)
		}
	}
	return l, nil
}

// lacks returns what the server does not have of ours.
func (l gtidState) lacks(ours gtid.Set) gtid.Set {
	if ours.Flavor() != gtid.MariaDB {
		return ours.Subtract(l.logged)
	}
	return gtid.SetOf(slices.DeleteFunc(ours.Position().Tips(), func(g gtid.GTID) bool {
		return l.logged.Reached(g) || l.applied.Reached(g)
	})...)
}

// withholds returns what the server has beyond ours, and cannot send.
func (l gtidState) withholds(ours gtid.Set) gtid.Set {
	unlogged := slices.DeleteFunc(l.applied.Tips(), func(g gtid.GTID) bool { return ours.Contains(g) || l.logged.Reached(g) })
	return l.purged.Subtract(ours).Union(gtid.SetOf(unlogged...))
}

// unlisted returns what the server had before a file, and the file's head leaves out.
// For MariaDB that is the domains in which it had logged nothing by then.
func (l gtidState) unlisted(previous gtid.Set) gtid.Set {
	unlogged := slices.DeleteFunc(l.applied.Tips(), func(g gtid.GTID) bool {
		_, listed := previous.LastInDomain(g.Domain)
		return listed
	})
	return l.purged.Subtract(previous).Union(gtid.SetOf(unlogged...))
}

// isUnrelated reports whether the server has a history, and none of it is ours.
func (l gtidState) isUnrelated(ours gtid.Set) bool {
	theirs := l.logged.Union(l.applied)
	if ours.Flavor() != gtid.MariaDB {
		return !theirs.IsEmpty() && !theirs.Overlaps(ours)
	}
	return !theirs.IsEmpty() && !slices.ContainsFunc(theirs.Tips(), ours.Reached) && !slices.ContainsFunc(ours.Tips(), theirs.Reached)
}

func (a *attempt) checkGTIDs(state binlogstore.State, theirs gtidState) *Fault {
	ours := state.Executed
	lacked, withheld := theirs.lacks(ours.Subtract(a.writer.Unlogged())), theirs.withholds(ours)
	switch {
	case !lacked.IsEmpty() && theirs.isUnrelated(ours):
		return a.diverged("it has none of the archive's transactions")
	case !withheld.IsEmpty() && (lacked.IsEmpty() || a.server.isMariaDB()):
		return a.withholding(describeSet(withheld))
	case !lacked.IsEmpty() && a.server.isBinlogd():
		return faultf(Waiting, "fetching from it continues once it has caught up", "%s, a binlogd, has not reached %s yet", a.server.Address, state.End)
	case !lacked.IsEmpty():
		return faultf(Ahead, a.aheadHint(theirs, ours), "the archive is ahead of %s, which lacks %s", a.server.Address, describeSet(lacked))
	default:
		return nil
	}
}

func (a *attempt) withholding(what string) *Fault {
	return faultf(Gap, "take a server that has logged them, or add them with binlogd import",
		"%s has purged or never logged transactions that the archive lacks: %s", a.server.Address, what)
}

func describeSet(set gtid.Set) string {
	if set.Flavor() == gtid.MariaDB {
		return fmt.Sprintf("those up to %.1000s", set)
	}
	return fmt.Sprintf("%.1000s", set)
}

func catchUpHint(s server) string {
	clause := "SOURCE_AUTO_POSITION=1"
	if s.isMariaDB() {
		clause = "MASTER_USE_GTID=slave_pos"
	}
	return "before it takes writes, make it a replica of this binlogd with " + clause + " until it has caught up, and binlogd moves by itself"
}

// checkReplicationFilters refuses a new source that replicates only some tables. It has the
// GTIDs of the transactions that it filtered out, and its binlogs have none of their rows.
// Filters that the account may not see, or that RESET REPLICA ALL has removed, go unnoticed.
func (a *attempt) checkReplicationFilters() (*Fault, error) {
	if a.config.AcceptBinlogFilters || a.server.isBinlogd() || a.server.is(a.writer.Source()) {
		return nil, nil
	}
	channels, err := a.server.showChannels(a.conn)
	if isRefusal(err) {
		return nil, nil
	}
	for _, channel := range channels.Rows {
		for i, column := range channels.Columns {
			if tableFilter.MatchString(column) && channel[i] != "" {
				return faultf(Unsafe, "follow a server without replication filters, or run with --accept-binlog-filters to do without those writes",
					"%s replicates with %s=%s, so its binlogs leave out some of its primary's writes", a.server.Address, column, clip(channel[i])), nil
			}
		}
	}
	return nil, err
}

var tableFilter = regexp.MustCompile(`^Replicate_(Wild_)?(Do|Ignore)_(DB|Table)$`)
