package restore

import (
	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// milestoneBytes is how much log lies between two milestones.
const milestoneBytes = 32 << 20

// totals sums up the transactions that are sent to the target, up to some position.
type totals struct {
	// Count includes the Skipped, which are sent empty.
	Count, Skipped int64
	// Bytes includes transactions that the target already has, since they may be sent too.
	Bytes int64
	// Uncounted are those of Bytes whose transactions Count lacks: only MySQL's GTIDs tell how many an unread block has.
	Uncounted int64
	GTIDs     gtid.Set
	// Last is the last transaction to apply, and Through the last of any kind.
	Last, Through binlogstore.Transaction
}

// An action is what the restore does with a transaction between the start and the stop.
type action uint8

const (
	toApply action = iota
	toSkip
	inBackup
)

func (t *totals) add(transaction binlogstore.Transaction, a action) {
	t.Through, t.Bytes = transaction, t.Bytes+transaction.End-transaction.Position.Offset
	switch a {
	case inBackup:
		return
	case toSkip:
		t.Skipped++
	case toApply:
		t.Last = transaction
	}
	t.Count++
	t.GTIDs.Add(transaction.GTID)
}

// A rangeSummary is the result of reading the whole range.
type rangeSummary struct {
	totals
	// milestones are the totals at regular intervals. The last one is at the end of the range.
	milestones []totals
	// first and lastSent are the first and the last transaction that the target gets.
	first, lastSent binlogstore.Transaction
	// anonymous is the first transaction without a GTID, and lastInBackup the last one that the
	// starting history contains. Either may be zero.
	anonymous, lastInBackup binlogstore.Transaction
	// renumbered, if not zero, is the first transaction whose MariaDB sequence number is no higher
	// than an earlier one from the same server.
	renumbered binlogstore.Transaction
	// onTarget are the GTIDs to apply that the target's own GTID set already contains, and
	// firstNotOnTarget is the first transaction after them.
	onTarget         gtid.Set
	firstNotOnTarget binlogstore.Transaction
	// extraSkips must be sent empty although no --skip names them. So must inBackup, whose changes the target has.
	extraSkips, inBackup skipList
	// unlogged are GTIDs that a file's Previous_gtids event lists but no earlier file contains.
	unlogged gtid.Set
	// unread is how many of Bytes are in blocks that have nothing for the target.
	unread int64
	// nextFile is the file named by the Rotate event that ends the last file read.
	nextFile string
	// versions are those of the servers that wrote the transactions to apply.
	versions []binlog.ServerVersion
	// types, serverIDs and largestEvent come from the event headers.
	types        [256]bool
	serverIDs    map[uint32]bool
	largestEvent int
}

func (s *rangeSummary) addMilestone() {
	milestone := s.totals
	milestone.GTIDs = s.GTIDs.Clone()
	s.milestones = append(s.milestones, milestone)
}

// actionFor must be called once for each transaction, in log order.
func (r *Restore) actionFor(t binlogstore.Transaction, backup *tracker) action {
	switch only := r.start.requested.GTIDs; {
	case backup.has(t.GTID):
		return inBackup
	case r.skipOf(t) != nil, only != nil && !only.Contains(t.GTID):
		return toSkip
	}
	return toApply
}

// byGTID reports whether the target's GTIDs will show its progress.
func (r *Restore) byGTID() bool {
	s := r.summary
	return !exists(s.anonymous) && !exists(s.renumbered) && s.GTIDs.Flavor() == r.target.version.Flavor()
}
