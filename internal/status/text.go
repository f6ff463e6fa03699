package status

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/retention"
)

// Headline is the verdict and its cause, on one line that is safe for a terminal.
func (r Report) Headline() string {
	return printable.Line(strings.ToUpper(string(r.Verdict)) + "  " + r.Cause)
}

// String formats the report for a terminal.
func (r Report) String() string {
	var out strings.Builder
	out.WriteString(r.Headline() + "\n")
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, s := range r.Sections() {
		for _, cells := range s.Rows {
			for _, cell := range cells {
				s.Title += "\t" + printable.Line(cell)
			}
			_, _ = fmt.Fprintln(table, s.Title) // writing to memory cannot fail
			s.Title = ""
		}
	}
	_ = table.Flush()
	return strings.TrimSuffix(out.String(), "\n")
}

// A Section is one topic of a report, as text that is not yet escaped.
type Section struct {
	Title string
	Rows  [][]string
}

// Sections returns everything after the headline, omitting empty topics.
func (r Report) Sections() (sections []Section) {
	section := func(title string, rows ...[]string) {
		if len(rows) > 0 {
			sections = append(sections, Section{title, rows})
		}
	}
	if !r.IsRunning() {
		return nil
	}
	section("Also", lines(r.Causes[min(1, len(r.Causes)):], func(cause string) string { return cause })...)
	section("Recoverable", []string{r.Archive.window()})
	section("Breaks", lines(r.Archive.Problems, Problem.String)...)
	section("Lost", lines(r.Archive.Losses, Loss.describe)...)
	section("Orphans", lines(r.Archive.Orphans, Orphans.describe)...)
	section("Source", []string{r.Source.describe(r.Time)})
	section("Doctor", r.Source.findingRows()...)
	section("Expiring", r.Process.certificateRows(r.Time)...)
	if r.Archive.hasDisk() {
		section("Disk", []string{r.describeDisk()})
	}
	section("Bucket", r.Cold.rows()...)
	section("Encrypted", r.Encryption.rows()...)
	section("Tables", r.Schema.rows()...)
	section("Retention", r.retentionRows()...)
	section("Serving", []string{r.describeServer()})
	section("Replay", r.Server.policyRows()...)
	section("Readers", rowsOf(r.Readers, Reader.cells)...)
	section("Recent", lines(r.Recent, Incident.describe)...)
	return sections
}

// lines returns a row of one cell for each item.
func lines[T any](items []T, text func(T) string) [][]string {
	return rowsOf(items, func(item T) []string { return []string{text(item)} })
}

func rowsOf[T any](items []T, row func(T) []string) (rows [][]string) {
	for _, item := range items {
		rows = append(rows, row(item))
	}
	return rows
}

func (a Archive) window() string {
	if a.End.File == "" {
		return "nothing yet"
	}
	return onlyIf(!a.RecoverableSince.IsZero(), timestamp(a.RecoverableSince)+" to "+timestamp(a.Latest)+"; ") + a.Positions()
}

// Positions describes the recoverable range without its times.
func (a Archive) Positions() string {
	text := fmt.Sprintf("%s to %s", a.RecoverableFrom, a.End)
	switch {
	case a.UnindexedFiles > 0:
		return text + "; " + a.unchecked()
	case len(a.Problems) > 0:
		return text + fmt.Sprintf("; older history, from %s, has %s", a.Start, count(len(a.Problems), "break"))
	case a.latestLoss() != nil:
		return text + "; history was lost at " + timestamp(a.latestLoss().Time)
	}
	return text + "; no gaps"
}

func (r Report) describeDisk() string {
	text := fmt.Sprintf("%s in %s", size(r.Archive.StoredBytes), count(r.Archive.Files, "file"))
	if r.Cold != nil && r.Archive.LocalBytes < r.Archive.StoredBytes {
		text += ", of which " + size(r.Archive.LocalBytes) + " on disk"
	}
	if r.Disk != nil {
		text += ", " + size(r.Disk.FreeBytes) + " free"
	}
	if r.Disk != nil && r.Disk.FullInSeconds > 0 && r.Disk.FullInSeconds < 365*day.Seconds() {
		text += ", full in about " + duration(r.Disk.FullInSeconds)
	}
	return text
}

func (r Report) describeServer() string {
	text := fmt.Sprintf("%s on %s as server %d, for %s; %s", r.Archive.Dir, r.Server.Address, r.Server.ServerID,
		duration(r.Time.Sub(r.Server.Started).Seconds()), count(len(r.Readers), "reader"))
	if r.Server.MaxRate > 0 {
		text += ", at most " + size(r.Server.MaxRate) + "/s"
	}
	if dropped := r.Server.DroppedLogLines; dropped > 0 {
		text += "; " + count(int(dropped), "log line") + " dropped"
	}
	return text
}

// cells says "sent", never "applied": binlogd cannot know what a replica has executed.
func (r Reader) cells() []string {
	state := strings.ReplaceAll(string(r.State), "_", " ")
	if r.LagBytes > 0 {
		state = fmt.Sprintf("%s and %s behind", size(r.LagBytes), duration(r.LagSeconds))
	}
	if r.State == NotReading {
		state = strings.TrimPrefix(state+", not reading for "+duration(r.BlockedSeconds), "not reading, ")
	}
	if r.State == Held {
		state += ", held until " + timestamp(r.HeldUntil)
	}
	if !r.ExtraGTIDs.IsEmpty() {
		state += fmt.Sprintf("; has %.200s, which the archive lacks", r.ExtraGTIDs)
	}
	return []string{r.name(), "sent " + cmp.Or(r.Sent.String(), "nothing"), state}
}

func (r Reader) name() string {
	return retention.ClientName(r.Account, cmp.Or(r.Host, r.Address), r.ServerID)
}

func (i Incident) describe() string {
	text := fmt.Sprintf("%s %s %s", timestamp(i.Time), strings.ReplaceAll(string(i.Kind), "_", " "),
		retention.ClientName(i.Account, i.Host, i.ServerID))
	if i.Count > 1 {
		text += fmt.Sprintf(", %d times", i.Count)
	}
	return text + ": " + i.Reason
}
