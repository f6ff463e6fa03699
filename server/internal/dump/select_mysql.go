package dump

import (
	"cmp"
	"context"
	"errors"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
	"github.com/binlogd/binlogd/server/internal/replay"
)

// byGTIDSet selects the transactions that a MySQL replica is missing. As in MySQL, the dump
// starts at the newest file whose Previous_gtids the replica has, and a heartbeat tells the
// replica its position after a skip.
type byGTIDSet struct {
	s   *Sender
	has gtid.Set

	entered, resumed bool
	// skipped is whether the last transaction was skipped, and heartbeatDue
	// whether the replica has not been told yet.
	skipped, heartbeatDue bool
}

func (g *byGTIDSet) start(ctx context.Context) (binlog.Position, error) {
	archive := g.s.source.Archive
	name, err := archive.LastFileWhere(ctx, g.has.Covers)
	state := archive.State()
	if refusal := cmp.Or(g.checkMode(state), archive.CheckOrphansIn(g.has)); refusal != nil {
		return binlog.Position{}, refusal
	}
	if g.s.dump.Position.File != "" {
		return g.s.dump.Position, nil
	}
	if err == nil {
		err = archive.CheckHistory(ctx, name, g.has)
	}
	if refusal := g.checkPurged(state.Purged); refusal != nil {
		return binlog.Position{}, refusal
	}
	if errors.Is(err, binlogstore.ErrNotFound) {
		err = refuse("Cannot replicate because the source purged required binary logs: %v", err)
	}
	if err == nil {
		err = g.s.checkUnlogged(ctx, g.has)
	}
	return binlog.Position{File: name, Offset: binlog.FirstOffset}, err
}

func (g *byGTIDSet) checkMode(state binlogstore.State) error {
	switch mode := cmp.Or(g.s.source.GTIDMode, state.GTIDMode); {
	case state.Flavor == 0:
		return binlogstore.ErrEmpty
	case state.Flavor == gtid.MariaDB:
		return refuse("The archive holds MariaDB binlogs, which have no MySQL GTIDs; " +
			"read it with a MariaDB replica or mariadb-binlog")
	case mode != "ON":
		return refuse("The replication sender thread cannot start in AUTO_POSITION mode: "+
			"this server has GTID_MODE = %s instead of ON. Replicate by file and position or, "+
			"if the logs do have GTIDs, start binlogd with --gtid-mode ON", mode)
	default:
		return nil
	}
}

func (g *byGTIDSet) checkPurged(purged gtid.Set) error {
	missing := purged.Subtract(g.has)
	switch {
	case missing.IsEmpty():
		return nil
	case missing.HasTags() && g.s.dump.Flags&protocol.DumpTagsOmitted != 0 && !g.has.HasTags():
		return refuse("Cannot replicate because the source purged required binary logs, "+
			"as far as can be told from a request without tagged GTIDs; use a replica or client that sends them. "+
			"The missing transactions are '%s'", missing)
	default:
		return refuse("Cannot replicate because the source purged required binary logs. "+
			"Replicate the missing transactions from elsewhere, or provision a new replica from backup. "+
			"The missing transactions are '%s', and the GTID set sent by the replica is '%s'", missing, g.has)
	}
}

func (g *byGTIDSet) enterFile(head *binlogstore.Head) (bool, error) {
	if !g.entered {
		// MySQL decides this once, and applies it to every later file.
		g.entered, g.resumed = true, g.s.dump.Position.File == "" && g.has.Contains(head.FirstGTID)
	}
	// Since 8.0 a skip that runs to the end of a file is reported by the Rotate alone.
	if !g.s.format.Version.AtLeast(8, 0, 0) {
		g.reportSkips()
	}
	g.skipped, g.heartbeatDue = false, false
	return g.resumed, g.checkPurged(head.Unlogged)
}

func (g *byGTIDSet) choose(span *binlogstore.Span) (choice, error) {
	switch {
	case span.Kind == binlogstore.SpanRun:
		return g.chooseRun(span), nil
	case span.Kind == binlogstore.SpanEvent && span.Type == binlog.TypeStop && g.skipped:
		return skip, nil
	case span.Kind == binlogstore.SpanEvent:
		return send, nil
	case span.GTID.Flavor != gtid.MySQL:
		return skip, refuse("Cannot replicate anonymous transaction when AUTO_POSITION = 1, at file %s, position %d. "+
			"Replicate this part of the archive by file and position", span.Position.File, span.Position.Offset)
	case g.has.Contains(span.GTID):
		return skip, nil
	default:
		return send, nil
	}
}

func (g *byGTIDSet) chooseRun(run *binlogstore.Span) choice {
	switch {
	case run.GTIDs.Flavor() != gtid.MySQL || run.MayBeAnonymous():
		return split
	case !g.has.Overlaps(run.GTIDs) && (!g.skipped || !run.Loose): // a Stop event after a skip is skipped too
		return send
	case !run.Listed || run.Loose:
		return split
	case g.has.Covers(run.GTIDs):
		if g.s.lastPolicy.IsEmpty() { // a stop must see every run
			g.s.cursor.Skip(g.has)
		}
		return skip
	default:
		return split
	}
}

func (g *byGTIDSet) advanced(c choice) bool {
	g.skipped, g.heartbeatDue = c == skip, c == skip
	return false
}

func (g *byGTIDSet) reportSkips() {
	if g.heartbeatDue {
		g.heartbeatDue = false
		g.s.sendHeartbeat()
	}
}

func (g *byGTIDSet) canSkip(corruption *binlogstore.Problem) bool {
	return !corruption.Missing.IsEmpty() && g.has.Covers(corruption.Missing)
}

func (g *byGTIDSet) pastStop(stop *replay.Limit) gtid.Set {
	// The archive may end at the stop, while the primary has logged more.
	next := stop.Last.GTID
	if next.Flavor == gtid.MySQL {
		next.Number++
	}
	withheld := g.s.source.Archive.State().Executed.Union(gtid.SetOf(next)).Subtract(stop.Executed)
	return withheld.Intersect(g.has)
}
