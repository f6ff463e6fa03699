package continuity

import (
	"fmt"

	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

const (
	restoreMissing = "restore what is missing from the source or a backup"
	restoreNames   = "give the files the names that their server gave them"
)

// A filePair is two neighboring files, with a view of each.
type filePair struct {
	checker    *Checker
	prev, next *logfile.File
	p, n       *logfile.View
	// missing are the GTIDs that next's Previous_gtids event adds to the history at the end of prev.
	missing gtid.Set
	// exact is whether it lists just that history.
	exact bool
}

// newFilePair calls omitted, which returns what the Previous_gtids event of prev
// leaves out, only if that could matter.
func (c *Checker) newFilePair(prev, next *logfile.File, p, n *logfile.View, omitted func() gtid.Set) filePair {
	pair := filePair{checker: c, prev: prev, next: next, p: p, n: n}
	if p.Usable() && pair.indexed() {
		if pair.exact = next.Continues(p, n); !pair.exact {
			pair.missing = n.Previous.Subtract(p.After())
		}
	}
	if !pair.missing.IsEmpty() {
		pair.missing = pair.missing.Subtract(omitted())
	}
	return pair
}

func (j filePair) indexed() bool { return j.p.Complete && (j.n.Complete || j.n.HeadRead) }

// Between examines how next follows prev, as far as both have been indexed. It
// returns the gap between them or else the GTIDs that next's head lists though
// no file logged them, as after SET gtid_purged in MySQL 5.6.
func (c *Checker) Between(prev, next *logfile.File) (gap *logfile.Problem, unlogged gtid.Set) {
	return c.BetweenViews(prev, next, prev.View(), next.View())
}

// BetweenViews is joint for the given views of the two files.
func (c *Checker) BetweenViews(prev, next *logfile.File, p, n *logfile.View) (gap *logfile.Problem, unlogged gtid.Set) {
	return c.newFilePair(prev, next, p, n, func() gtid.Set { return c.OmittedBefore(prev) }).examine()
}

func (j filePair) examine() (gap *logfile.Problem, unlogged gtid.Set) {
	if !j.indexed() {
		return nil, gtid.Set{}
	}
	what, hint := j.describeGap()
	switch {
	case what != "":
		return &logfile.Problem{
			Kind: logfile.ProblemGap, Position: j.prev.At(j.p.End), Resume: j.next.At(binlog.FirstOffset),
			Missing: j.missing, Accepted: j.accepted(), Hint: hint,
			Message: fmt.Sprintf("gap between %s and %s: %s", j.prev.Name, j.next.Name, what),
		}, gtid.Set{}
	case len(j.p.Damage) > 0:
		return nil, gtid.Set{}
	default:
		return nil, j.missing
	}
}

func (j filePair) accepted() bool {
	return j.checker.archive.Manifest().AcceptsGapBefore(j.next.Name)
}

func (j filePair) describeGap() (what, hint string) {
	prev, next, p, n := j.prev, j.next, j.p, j.n
	// A server that recovers cuts off a torn tail before it clears the flag, and
	// one that has not restarted has written a Rotate. With GTIDs, the next head
	// says better whether anything is lost.
	cutCopy := p.LacksGTIDs() && (p.Size > p.End && !p.InUse || n.Usable() && !n.Format.AtStartup)
	switch expected := p.NextNumber(prev.Number); {
	case next.Number == expected+1:
		return prev.WithNumber(expected) + " is missing", restoreMissing
	case next.Number > expected:
		return prev.WithNumber(expected) + " to " + next.WithNumber(next.Number-1) + " are missing", restoreMissing
	case p.Next != "" && p.Next != next.Name:
		return fmt.Sprintf("the first ends with a Rotate to %q", p.Next), restoreNames
	case !j.missing.IsEmpty() && j.accepted():
		return "the source had lost what lay between", restoreMissing
	case !p.Usable() || len(p.Damage) > 0:
		return "", "" // the damage is the problem
	case !p.Closed && (!j.missing.IsEmpty() || cutCopy):
		return fmt.Sprintf("the first is cut short at %d", p.End), "copy it again from the source or a backup"
	case !j.exact && !LostHistory(p, n).IsEmpty():
		return fmt.Sprintf("the second belongs to another history, which lacks %.200s", LostHistory(p, n)), separateHistories
	case j.checker.WasRenumbered(next, n):
		return fmt.Sprintf("the second had another number, since it ends with a Rotate to %q", n.Next), restoreNames
	case j.skipsFile():
		return "the second is not the file that the server wrote after the first", restoreNames + ", and " + restoreMissing
	default:
		return "", ""
	}
}

// skipsFile reports whether, in spite of their numbers, another file came between
// the two or in the place of next.
func (j filePair) skipsFile() bool {
	switch {
	case !j.p.Closed || j.p.SkipsNumbers && j.missing.IsEmpty() || !j.n.Usable() || j.checker.hasTrustedName(j.next):
		return false
	case j.missing.IsEmpty():
		return j.p.LacksGTIDs() && j.p.Next != "" && !j.n.Format.AtStartup && !j.p.RotatedWhenBegan(j.n)
	case j.p.After().IsEmpty() && j.n.Format.Flavor() == gtid.MySQL && !j.n.Format.Version.AtLeast(5, 7, 20):
		return false // older servers rotate at SET gtid_purged, and list those GTIDs
	case !j.p.RotatedInto(j.n):
		return true
	default:
		// Either a Rotate confirms each name, or a file before prev may hold the GTIDs; see omitted.
		return j.n.Next == "" && !gtid.Preceding(j.p.GTIDs).Covers(j.missing)
	}
}
