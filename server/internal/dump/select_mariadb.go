package dump

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
	"github.com/binlogd/binlogd/server/internal/replay"
)

// MariaDB's answers to a GTID state that cannot be read, or that names a domain twice.
const (
	codeBadGTIDState    = 1941
	codeDuplicateDomain = 1943
)

// byGTIDState selects what follows a MariaDB replica's last GTID in each
// domain. Numbers need not rise outside strict mode, so, as from MariaDB, a
// domain is skipped until that very GTID has gone by, and an artificial
// Gtid_list then tells the replica how far that has taken it.
type byGTIDState struct {
	s *Sender
	// has is the replica's state, and pending the part of it that the stream has not reached.
	has     gtid.Set
	pending gtid.Tracker
	// unseen are the pending domains that the archive did not know at the start.
	unseen map[uint32]bool
	// until holds the stops not yet reached. It is nil without UNTIL.
	until gtid.Tracker
	// untilBefore is SQL_BEFORE_GTIDS: the stops themselves are left out.
	untilBefore              bool
	strict, ignoreDuplicates bool

	entered bool
	// seen holds the GTIDs read while skipping, for the artificial Gtid_list events.
	seen gtid.Set
	// listDue and stopDue say what follows the current transaction: a Gtid_list, or the end.
	listDue, stopDue bool
	// skippedCorruption is the error to report if a pending GTID does not appear after it.
	skippedCorruption *binlogstore.Problem
}

func newByGTIDState(s *Sender, state string, vars variables) (*byGTIDState, error) {
	g := &byGTIDState{
		s: s, unseen: map[uint32]bool{},
		untilBefore:      vars.number("slave_gtid_until_before_gtids") != 0,
		strict:           vars.number("slave_gtid_strict_mode") != 0,
		ignoreDuplicates: vars.number("slave_gtid_ignore_duplicates") != 0,
	}
	var err error
	if g.has, g.pending, err = parseState(state); err != nil {
		return nil, err
	}
	if until, ok := vars("slave_until_gtid"); ok {
		_, g.until, err = parseState(until)
	}
	return g, err
}

func parseState(text string) (state gtid.Set, byDomain gtid.Tracker, err error) {
	byDomain = gtid.Tracker{}
	for entry := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		g, err := gtid.Parse(entry)
		if err == nil && g.Flavor != gtid.MariaDB {
			err = fmt.Errorf("%s is a MySQL GTID", g)
		}
		if err != nil {
			return state, nil, protocol.Errorf(codeBadGTIDState, "Could not parse GTID list: %v", err)
		}
		if other, twice := byDomain[g.Domain]; twice {
			return state, nil, protocol.Errorf(codeDuplicateDomain, "GTID %s and %s conflict (duplicate domain id %d)",
				g, other, g.Domain)
		}
		byDomain[g.Domain] = g
	}
	for _, domain := range slices.Sorted(maps.Keys(byDomain)) {
		state.Add(byDomain[domain])
	}
	return state, byDomain, nil
}

func (g *byGTIDState) start(ctx context.Context) (binlog.Position, error) {
	archive := g.s.source.Archive
	name, err := archive.LastFileWhere(ctx, g.hasAllOf)
	state := archive.State()
	if state.Flavor == gtid.MySQL {
		return binlog.Position{}, refuse("The archive holds MySQL binlogs, which have no MariaDB GTIDs; " +
			"replicate by file and position (MASTER_USE_GTID=no)")
	}
	if refusal := archive.CheckOrphansIn(g.has); refusal != nil {
		return binlog.Position{}, refusal
	}
	for _, wanted := range g.has.Tips() {
		if refusal := g.checkKnown(wanted, state.Executed); refusal != nil {
			return binlog.Position{}, refusal
		}
	}
	if errors.Is(err, binlogstore.ErrNotFound) {
		err = g.errPurged(state.Purged)
	} else if err == nil {
		err = archive.CheckHistory(ctx, name, g.has)
	}
	if err == nil {
		err = g.s.checkUnloggedMariaDB(ctx, g.has, name)
	}
	return binlog.Position{File: name, Offset: binlog.FirstOffset}, err
}

func (g *byGTIDState) errPurged(purged gtid.Set) error {
	return refuse("Could not find GTID state requested by slave in any binlog files. "+
		"The slave is at '%.150s', and the archive has only what follows '%.150s'. "+
		"Replicate the missing transactions from elsewhere, or provision a new replica "+
		"from backup", g.has, purged.Position())
}

// hasAllOf reports whether the replica needs nothing from before a file. It must know each
// domain in the file's Gtid_list, and its GTID must be the last one there or a later one.
func (g *byGTIDState) hasAllOf(previous gtid.Set) bool {
	for _, last := range previous.DomainEnds() {
		wanted, known := g.has.LastInDomain(last.Domain)
		if !known || wanted != last && previous.Reached(wanted) {
			return false
		}
	}
	return true
}

// checkKnown refuses a start that the archive has never reached.
func (g *byGTIDState) checkKnown(wanted gtid.GTID, executed gtid.Set) error {
	last, domainKnown := executed.LastInDomain(wanted.Domain)
	stop, stopping := g.until[wanted.Domain]
	switch {
	case executed.Reached(wanted):
		return nil
	case !domainKnown:
		g.unseen[wanted.Domain] = true // another primary may serve this domain
		return nil
	case g.ignoreDuplicates && last.Number < wanted.Number:
		return nil
	case g.until != nil && (!stopping || executed.Reached(stop)):
		delete(g.until, wanted.Domain) // the replica is past its stop already
		return nil
	case last.Number < wanted.Number:
		return errors.Join(binlogstore.ErrAhead, refuse("Error: connecting slave requested to start from GTID %s, "+
			"which is not in the master's binlog; the archive ends at %s", wanted, last))
	default:
		return refuse("Error: connecting slave requested to start from GTID %s, which is not in the master's binlog. "+
			"Since the master's binlog contains GTIDs with higher sequence numbers, up to %s, "+
			"the slave has probably diverged", wanted, last)
	}
}

func (g *byGTIDState) enterFile(head *binlogstore.Head) (bool, error) {
	if !g.has.Covers(head.Unlogged) {
		return false, g.errPurged(head.Unlogged)
	}
	if !g.entered {
		g.entered = true
		for _, before := range head.Previous.Tips() {
			if g.pending[before.Domain] == before {
				delete(g.pending, before.Domain)
			}
			if stop, ok := g.until[before.Domain]; ok && head.Previous.Reached(stop) {
				delete(g.until, before.Domain)
			}
		}
		g.stopDue = g.until != nil && len(g.until) == 0
	}
	if g.until != nil {
		g.seen = head.Previous.Clone()
	}
	return len(g.pending) > 0, nil
}

func (g *byGTIDState) choose(span *binlogstore.Span) (choice, error) {
	switch {
	case len(g.pending) == 0 && g.until == nil:
		return send, nil
	case span.Kind == binlogstore.SpanRun:
		return g.chooseRun(span), nil
	case span.GTID.Flavor != gtid.MariaDB:
		return send, nil
	}
	g.seen.Add(span.GTID)
	beforeStart, err := g.isBeforeStart(span.GTID)
	if pastStop := g.isPastStop(span.GTID); beforeStart || pastStop {
		return skip, err
	}
	if g.listDue {
		// The requested GTID does not exist, so the Gtid_list follows this Gtid event at once.
		g.listDue, g.s.afterGTID = false, func(offset int64) { g.sendList(offset, false) }
	}
	return send, err
}

// chooseRun decides on a whole run if it contains no start or stop, and the decision is the
// same for all its domains.
func (g *byGTIDState) chooseRun(run *binlogstore.Span) choice {
	if !run.Listed || run.Loose || run.GTIDs.Flavor() != gtid.MariaDB {
		return split
	}
	var choices []choice
	for _, last := range run.GTIDs.DomainEnds() {
		wanted, waiting := g.pending[last.Domain]
		stop, stopping := g.until[last.Domain]
		switch {
		case waiting && (g.unseen[last.Domain] || run.GTIDs.Reached(wanted)), stopping && run.GTIDs.Reached(stop):
			return split
		case waiting || g.until != nil && !stopping:
			choices = append(choices, skip)
		default:
			choices = append(choices, send)
		}
	}
	if len(slices.Compact(choices)) != 1 {
		return split
	}
	g.seen.AddSet(run.GTIDs)
	return choices[0]
}

func (g *byGTIDState) isBeforeStart(id gtid.GTID) (bool, error) {
	order, wanted := g.pending.Compare(id), g.pending[id.Domain]
	if order == gtid.NotAwaited {
		return false, nil
	}
	if g.unseen[id.Domain] {
		delete(g.unseen, id.Domain)
		if err := g.checkKnown(wanted, g.s.source.Archive.State().Executed); err != nil {
			return true, err
		}
	}
	switch {
	case order == gtid.Before:
		return true, nil
	case order == gtid.Past && g.skippedCorruption != nil:
		return true, g.skippedCorruption
	case order == gtid.Past && g.strict:
		return true, refuse("The binlog on the master is missing the GTID %s requested by the slave (even though both "+
			"a prior and a subsequent sequence number does exist), and GTID strict mode is enabled", wanted)
	}
	g.pending.Observe(id)
	g.listDue = true
	return order == gtid.At, nil
}

func (g *byGTIDState) isPastStop(id gtid.GTID) bool {
	switch order := g.until.Observe(id); order {
	case gtid.NotAwaited:
		return g.until != nil
	case gtid.Before:
		return false
	default:
		g.stopDue = len(g.until) == 0
		return order == gtid.Past || g.untilBefore
	}
}

// advanced ends an UNTIL exactly at its stop. MariaDB overshoots a stop that is also the start
// and ends in a COMMIT statement, because its first Gtid_list overwrites that event before it
// is examined. The replica's position would then be past transactions that it does not have.
func (g *byGTIDState) advanced(choice) bool {
	if g.listDue {
		g.listDue = false
		g.sendList(g.s.at.Offset, false)
	}
	if g.stopDue {
		g.sendList(g.s.at.Offset, true)
	}
	return g.stopDue
}

func (g *byGTIDState) sendList(offset int64, untilReached bool) {
	g.s.out.event(binlog.NewGTIDList(g.s.format, g.s.source.ServerID, offset, g.seen, untilReached))
}

func (g *byGTIDState) reportSkips() {}

// canSkip allows a replica to skip corruption if its start is still ahead in every domain.
func (g *byGTIDState) canSkip(corruption *binlogstore.Problem) bool {
	for _, last := range g.s.source.Archive.State().Executed.DomainEnds() {
		wanted, waiting := g.pending[last.Domain]
		if !waiting || corruption.Missing.Reached(wanted) {
			return false
		}
	}
	g.skippedCorruption = corruption
	return len(g.pending) > 0
}

func (g *byGTIDState) pastStop(stop *replay.Limit) gtid.Set {
	executed := g.s.source.Archive.State().Executed
	return g.has.Unreached(stop.Executed).WithoutTips(func(id gtid.GTID) bool { return !executed.HasDomain(id.Domain) })
}
