package flashback

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A report lists at most maxListed conflicts, and maxOnLine rows or tables on one line.
const maxListed, maxOnLine = 100, 5

// A Report is what an operator should know before applying a script.
type Report struct {
	// tables are those that the range changes, in the order of their first change.
	tables    []*undoTable
	conflicts conflictList
	// incomplete are the tables with rows that a cascade may have reached, and that are not known exactly.
	incomplete []rowchange.Incomplete
	// impossible says why --where can match no row of a selected table.
	impossible string
	// notMerged lists the first of the notMergedCount changes that a merge leaves in place, wholly or partly.
	notMerged      []string
	notMergedCount int64
	// checkedTo is where the search for conflicts ended, and lastCommit the latest commit time before
	// that.
	checkedTo  binlog.Position
	lastCommit time.Time
	// nextFile is the file in which the log continues, if the archive's last file names one.
	nextFile string
	// laterStatements counts the later statements that may have changed the same rows.
	laterStatements     int64
	firstLaterStatement binlogstore.Transaction
	// otherStatements is whether a statement on other tables may have changed more than those.
	otherStatements bool
	// maxStatement is the size of the script's largest statement.
	maxStatement int
}

// abridged joins the first few of a list's items. total is the length of the whole list.
func abridged(items []string, total int64) string {
	if total > maxOnLine {
		items = append(slices.Clone(items[:maxOnLine]), "…")
	}
	return strings.Join(items, ", ")
}

func plural(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

// Findings returns lines that list the conflicts and say how far they were searched for. It returns
// none if reading stopped before that.
func (r *Report) Findings() (lines []string) {
	for _, c := range r.conflicts.lines {
		lines = append(lines, c.String())
	}
	if r.conflicts.unlisted > 0 {
		lines = append(lines, "Conflict: and "+plural(r.conflicts.unlisted, "more later change"))
	}
	if r.checkedTo.File != "" && len(r.tables) > 0 {
		lines = append(lines, r.checkedRange())
	}
	return lines
}

func (r *Report) checkedRange() string {
	return fmt.Sprintf("Checked for conflicts up to the archive's end at %s, last commit %s; "+
		"the script checks for later ones",
		printable.Line(r.checkedTo.String()), point.FormatTime(r.lastCommit.Local()))
}

// Summary returns what the script does to each table, and the warnings. Call it after
// [Plan.WriteScript].
func (p *Plan) Summary() string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "TABLE\tTO INSERT\tTO UPDATE\tTO DELETE\tSKIPPED")
	for _, t := range p.tables {
		fmt.Fprintf(columns, "%s\t%d\t%d\t%d\t%d\n",
			t, t.undone[rows.Delete], t.undone[rows.Update], t.undone[rows.Insert], t.skipped)
	}
	_ = columns.Flush() // writing to a Builder cannot fail
	for _, line := range p.notMerged {
		text.WriteString("Not merged: " + line + "\n")
	}
	if more := p.notMergedCount - int64(len(p.notMerged)); more > 0 {
		text.WriteString("Not merged: and " + plural(more, "more change") + ", which the script lists in comments\n")
	}
	for _, warning := range p.warnings() {
		text.WriteString("Warning: " + warning + "\n")
	}
	return text.String()
}
