package flashback

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/rows"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A report lists this many conflicts, and this many rows or tables on a line.
const maxListed, maxOnLine = 100, 5

// A Report is what an operator should know before applying a script.
type Report struct {
	// tables are those that the range changes, in the order of their first change.
	tables    []*table
	conflicts conflictList
	// lookedTo is where the look-ahead ended, and lookedUntil the latest commit before that.
	lookedTo    binlog.Position
	lookedUntil time.Time
	// unreadFile is the one in which the log goes on, if the archive's last file names it.
	unreadFile string
	// unseen counts the later statements that may have changed the same rows.
	unseen      int64
	firstUnseen binlogstore.Transaction
	// otherStatements is whether other tables were changed in statement format.
	otherStatements bool
	// largest is the size of the script's largest statement.
	largest int
}

// A conflictList has a line for each run of like changes by a later transaction.
type conflictList struct {
	lines []conflict
	// rows counts all later changes, and unlisted those that came after the last line.
	rows, unlisted int64
}

type conflict struct {
	transaction packedTransaction
	table       *table
	kind        rows.Kind
	rows        int64
	examples    []string
}

func (l *conflictList) add(r *record, kind rows.Kind, change *rows.Row) {
	if l.rows++; l.unlisted > 0 {
		l.unlisted++
		return
	}
	line := l.lineFor(r, kind)
	if line == nil {
		l.unlisted++
		return
	}
	if line.rows++; len(line.examples) < maxOnLine {
		line.examples = append(line.examples, string(r.table.appendRow(nil, change)))
	}
}

func (l *conflictList) lineFor(r *record, kind rows.Kind) *conflict {
	for i := len(l.lines) - 1; i >= 0 && bytes.Equal(l.lines[i].transaction, r.transaction); i-- {
		if line := &l.lines[i]; line.table == r.table && line.kind == kind {
			return line
		}
	}
	if len(l.lines) == maxListed {
		return nil
	}
	l.lines = append(l.lines, conflict{transaction: bytes.Clone(r.transaction), table: r.table, kind: kind})
	return &l.lines[len(l.lines)-1]
}

// appendRow shows a changed row by the columns that tell it from others, on one line.
func (t *table) appendRow(dst []byte, change *rows.Row) []byte {
	const maxValue = 40
	image := change.Before.Values
	if len(image) == 0 {
		image = change.After.Values
	}
	dst = append(dst, '(')
	for n, i := range t.identity {
		if n > 0 {
			dst = append(dst, ", "...)
		}
		if n == maxOnLine {
			return append(dst, "…)"...)
		}
		if column := t.Columns[i].Name; column != "" {
			dst = printable.AppendLine(dst, []byte(column))
		} else {
			dst = strconv.AppendInt(append(dst, '@'), int64(i+1), 10)
		}
		limit := len(dst) + len("=") + maxValue
		if dst, _ = image[i].AppendText(append(dst, '=')); len(dst) > limit { // one that cannot be shown is left out
			for !utf8.RuneStart(dst[limit]) {
				limit--
			}
			dst = append(dst[:limit], "…"...)
		}
	}
	return append(dst, ')')
}

// abridged joins the first few items of a list that has total of them.
func abridged(items []string, total int64) string {
	if total > maxOnLine {
		items = append(slices.Clone(items[:maxOnLine]), "…")
	}
	return strings.Join(items, ", ")
}

func counted(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

// Findings returns lines that say what came after the range, and how far that is known.
// There are none if reading did not get that far.
func (r *Report) Findings() (lines []string) {
	for _, c := range r.conflicts.lines {
		lines = append(lines, fmt.Sprintf("Conflict: %s, %ss %s of %s: %s",
			name(c.transaction.unpack()), c.kind, counted(c.rows, "row"), c.table, abridged(c.examples, c.rows)))
	}
	if r.conflicts.unlisted > 0 {
		lines = append(lines, "Conflict: and "+counted(r.conflicts.unlisted, "more later change"))
	}
	if r.lookedTo.File != "" && len(r.tables) > 0 {
		lines = append(lines, r.reach())
	}
	return lines
}

func (r *Report) reach() string {
	return fmt.Sprintf("Looked ahead to the archive's end at %s, last commit %s; changes after that are not checked",
		printable.Line(r.lookedTo.String()), point.FormatTime(r.lookedUntil.Local()))
}

// Summary returns what the script does to each table, and the warnings. It needs the
// script to have been written.
func (p *Plan) Summary() string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "TABLE\tTO INSERT\tTO UPDATE\tTO DELETE\tSKIPPED")
	for _, t := range p.tables {
		fmt.Fprintf(columns, "%s\t%d\t%d\t%d\t%d\n", t, t.undone[rows.Delete], t.undone[rows.Update], t.undone[rows.Insert], t.skipped)
	}
	_ = columns.Flush() // a Builder takes everything
	for _, warning := range p.warnings() {
		text.WriteString("Warning: " + warning + "\n")
	}
	return text.String()
}

var tableWarnings = []struct {
	applies func(*table) bool
	text    string
}{
	{
		func(t *table) bool { return t.undone[rows.Delete] > 0 },
		"rows that a foreign key deleted or changed along with those of %s (ON DELETE CASCADE or SET NULL) may not be in the log, and then stay lost",
	},
	{
		func(t *table) bool { return t.undone[rows.Insert] > 0 },
		"deleting from %s also deletes any rows that have come to depend on those by ON DELETE CASCADE",
	},
	{
		func(t *table) bool { return t.key == nil && t.HasNames() },
		"there is no primary key in %s, so applying the script twice would double rows, and each row may take a scan of its table",
	},
	{
		func(t *table) bool { return t.key == nil && !t.HasNames() },
		"the log names no key of %s, so conflicts were looked for by row image. A key that was used again stops the script " +
			"with error 1062, unless --key names its columns; where there is no key, applying the script twice would double rows",
	},
	{
		func(t *table) bool { return t.nonTransactional },
		"%s cannot be rolled back, so a script that fails leaves its changes there",
	},
}

// omissions warn of what an operator may think that the script covers.
func (p *Plan) omissions() (warnings []string) {
	if p.unreadFile != "" {
		warnings = append(warnings, fmt.Sprintf("the log goes on in %s, which was not read, so the script may overwrite later changes; "+
			"give a folder that has the newest binlogs", printable.Line(p.unreadFile)))
	}
	for pattern := range slices.Chunk(p.Tables, 1) {
		if !slices.ContainsFunc(p.tables, func(t *table) bool { return pattern.Match(t.Database, t.Name) }) {
			warnings = append(warnings, fmt.Sprintf("--table %s matches no table that the range changes; check its spelling", pattern))
		}
	}
	return warnings
}

func (p *Plan) warnings() []string {
	warnings := p.omissions()
	for _, warning := range tableWarnings {
		var names []string
		for _, t := range p.tables {
			if warning.applies(t) {
				names = append(names, t.String())
			}
		}
		if names != nil {
			warnings = append(warnings, fmt.Sprintf(warning.text, abridged(names, int64(len(names)))))
		}
	}
	if p.OnConflict == Overwrite && p.conflicts.rows > 0 {
		warnings = append(warnings, "the script also undoes "+counted(p.conflicts.rows, "later change")+" to the same rows")
	}
	if p.unseen > 0 {
		warnings = append(warnings, fmt.Sprintf("%s may have changed the same rows, the first in %s",
			counted(p.unseen, "later statement"), name(p.firstUnseen)))
	}
	if p.otherStatements {
		warnings = append(warnings, "other tables were changed in statement format, and the log does not show what their triggers did, or whether one is a view")
	}
	if p.Format == SQL {
		warnings = append(warnings, "SQL statements fire triggers, which --format binlog does not")
	}
	if p.largest >= defaultPacket(p.format) {
		warnings = append(warnings, fmt.Sprintf("one row needs a max_allowed_packet of %dM, on the server and in the client", p.largest>>20+1))
	}
	return warnings
}
