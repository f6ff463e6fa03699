package restore

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/tool/find"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Transaction describes a transaction in a plan or a result.
type Transaction struct {
	GTID     string          `json:"gtid"`
	Position binlog.Position `json:"position"`
	Time     time.Time       `json:"time"`
	// Tables is nil unless [Options.ListTables] is set.
	Tables      []find.TableReport `json:"tables"`
	description string
}

func (r *Restore) reportOf(ctx context.Context, t binlogstore.Transaction) *Transaction {
	if !exists(t) {
		return nil
	}
	report := &Transaction{
		GTID: t.GTID.String(), Position: r.qualified(t.Position), Time: t.Time.Local(),
		description: printable.Line(r.describe(t)),
	}
	if !r.opts.ListTables {
		return report
	}
	err := find.Search{Found: func(m find.Match) error {
		report.Tables = m.Report().Tables
		return nil
	}}.Archive(ctx, r.archive, &point.Bounds{Start: t.Position, End: point.EndOf(t), Stopped: true})
	// Only a warning: the target may be able to apply rows that binlogd cannot decode.
	if err != nil && ctx.Err() == nil {
		r.opts.Log.WithError(err).Warn("cannot list a transaction's tables")
	}
	return report
}

// A Plan is what a restore would do. It is incomplete if a check refused early.
type Plan struct {
	Target        string `json:"target"`
	ServerVersion string `json:"server_version"`
	// Notes say how each start, stop and skip was resolved.
	Notes []string `json:"notes"`
	// Transactions counts those to apply, and Skipped those to send empty.
	Transactions int64 `json:"transactions"`
	Skipped      int64 `json:"skipped_transactions"`
	Bytes        int64 `json:"bytes"`
	// Uncounted are the bytes that have none of the tables, and whose transactions are not counted.
	Uncounted int64        `json:"uncounted_bytes,omitempty"`
	First     *Transaction `json:"first,omitempty"`
	Last      *Transaction `json:"last,omitempty"`
	// Listen is the address that serves the range, and Advertise the one that the target connects to.
	Listen    string    `json:"listen,omitempty"`
	Advertise string    `json:"advertise,omitempty"`
	Settings  []Setting `json:"settings"`
	Checks    []Check   `json:"checks"`
}

// add records a check, and reports whether the restore can continue.
func (p *Plan) add(c Check) bool {
	p.Checks = append(p.Checks, c)
	return c.Outcome != Refused
}

// Refusal returns an error that lists the checks that refused, or nil if none did.
func (p Plan) Refusal() error {
	var reasons []string
	for _, c := range p.Checks {
		if c.Outcome == Refused {
			reasons = append(reasons, printable.Line(c.Name+": "+c.Detail))
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	return errors.New("restore refused; nothing was applied\n" + strings.Join(reasons, "\n"))
}

func (p Plan) String() string {
	lines := append([]string{}, p.Notes...)
	row := func(label, format string, args ...any) {
		lines = append(lines, fmt.Sprintf("%-9s ", label)+fmt.Sprintf(format, args...))
	}
	if len(lines) > 0 {
		lines = append(lines, "")
	}
	row("Target", "%s, version %s", p.Target, p.ServerVersion)
	if p.First != nil {
		row("Apply", "%s%s, %s of log", atLeast(p.Uncounted), formatCounts(p.Transactions, p.Skipped), humanize.Bytes(uint64(p.Bytes)))
		row("First", "%s", p.First.description)
	}
	if p.Last != nil {
		row("Last", "%s", p.Last.description)
	}
	if p.Listen != "" {
		row("Serve", "on %s", p.Listen)
	}
	for _, s := range p.Settings {
		row("Set", "%s from %s to %s", s.Name, sqlparse.QuoteText(s.Before), sqlparse.QuoteText(s.During))
	}
	lines = append(lines, "")
	for _, c := range p.Checks {
		row(string(c.Outcome), "%s: %s", c.Name, c.Detail)
	}
	for i, line := range lines {
		lines[i] = printable.Line(line)
	}
	return strings.Join(lines, "\n")
}

func atLeast(uncounted int64) string {
	if uncounted > 0 {
		return "at least "
	}
	return ""
}

func formatCounts(transactions, skipped int64) string {
	text := humanize.Comma(transactions) + " " + english.PluralWord(int(transactions), "transaction", "")
	if skipped > 0 {
		text += fmt.Sprintf(" (and %s skipped)", humanize.Comma(skipped))
	}
	return text
}

// A Result is what one run has done.
type Result struct {
	Complete  bool  `json:"complete"`
	Applied   int64 `json:"applied_transactions"`
	Skipped   int64 `json:"skipped_transactions"`
	Uncounted int64 `json:"uncounted_bytes,omitempty"`
	// Last is the last transaction that this run applied, and Next the first that is left.
	Last *Transaction `json:"last,omitempty"`
	Next *Transaction `json:"next,omitempty"`
	// TemporaryTables were open in the replicated sessions when the run ended.
	TemporaryTables uint64 `json:"temporary_tables,omitempty"`
	// PreparedXA counts the XA transactions on the target that await a commit or rollback.
	PreparedXA int `json:"prepared_xa,omitempty"`
	// AbsentFile is the file in which the log continues, if the range has no stop and the archive
	// lacks that file.
	AbsentFile string `json:"absent_file,omitempty"`
	// SchedulerOff is whether the event scheduler was on before the restore, and has been left off.
	SchedulerOff bool `json:"event_scheduler_off,omitempty"`
	// Failures are the transactions that --keep-going has left out, by cause.
	Failures []Failure `json:"failures,omitempty"`
}

func (r Result) failed() (count int64) {
	for _, f := range r.Failures {
		count += f.Count
	}
	return count
}

func (r Result) failure() error {
	if r.Failures == nil {
		return nil
	}
	return fmt.Errorf("%s failed, so the target's tables are not those of the source", formatCounts(r.failed(), 0))
}

func (r *Restore) newResult(
	ctx context.Context, applied totals, next binlogstore.Transaction, temporaryTables uint64,
) *Result {
	result := &Result{
		Complete: !exists(next), Applied: applied.Count - applied.Skipped, Skipped: applied.Skipped,
		Last: r.reportOf(ctx, applied.Last), Next: r.reportOf(ctx, next),
		TemporaryTables: temporaryTables, AbsentFile: r.absentFile(), Failures: r.failures, Uncounted: applied.Uncounted,
	}
	result.Applied -= result.failed()
	return result
}

func (r Result) String() string {
	applied := atLeast(r.Uncounted) + formatCounts(r.Applied, r.Skipped)
	lines := []string{"", "Done: applied " + applied}
	switch {
	case !r.Complete:
		lines[1] = fmt.Sprintf("Not done: applied %s; the next run resumes from %s", applied, printable.Line(r.Next.Position.String()))
	case r.Failures != nil:
		lines[1] = fmt.Sprintf("Reached the end: applied %s, and %d failed", applied, r.failed())
	case r.Applied+r.Skipped == 0:
		lines[1] = "Done: an earlier run applied the whole range, or the backup has it"
	}
	if r.Complete && r.AbsentFile != "" {
		lines[1] += printable.Line(", but the log continues in " + r.AbsentFile +
			", which the archive lacks; add that file and run the command again")
	}
	if r.TemporaryTables > 0 {
		lines = append(lines, "Temporary tables were open and have been dropped, "+
			"so a later run cannot safely resume from here")
	}
	if r.PreparedXA > 0 {
		lines = append(lines, fmt.Sprintf("Prepared XA transactions hold locks "+
			"until you or a later run commit or roll them back: XA RECOVER lists %d", r.PreparedXA))
	}
	if r.SchedulerOff {
		lines = append(lines, schedulerNote)
	}
	if r.Last != nil {
		lines = append(lines, "Last applied: "+r.Last.description)
	}
	for _, f := range r.Failures {
		lines = append(append(lines, ""), f.lines()...)
	}
	return strings.Join(lines, "\n")
}
