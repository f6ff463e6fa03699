package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/binlogd/binlogd/internal/printable"
)

// A FleetReport is the state of a binlogd that runs several archives.
type FleetReport struct {
	// Verdict is the worst of the archives', and at least Degraded after a failed reload.
	Verdict Verdict `json:"verdict"`
	Cause   string  `json:"cause"`
	// Ready is whether any archive is.
	Ready bool      `json:"ready"`
	Time  time.Time `json:"time"`
	// Archives are worst first, and otherwise by name.
	Archives []Report `json:"archives"`
}

// NewFleetReport sums up the reports. reloadFailure is empty unless the last reload has failed as a whole.
func NewFleetReport(reports []Report, reloadFailure string) FleetReport {
	slices.SortFunc(reports, func(a, b Report) int {
		return cmp.Or(cmp.Compare(slices.Index(Verdicts, b.Verdict), slices.Index(Verdicts, a.Verdict)), cmp.Compare(a.worstRank(), b.worstRank()), cmp.Compare(a.Name, b.Name))
	})
	f := FleetReport{Verdict: Healthy, Time: time.Now().UTC(), Archives: reports}
	counts := map[Verdict]int{}
	for _, r := range reports {
		counts[r.Verdict]++
		f.Ready = f.Ready || r.Ready
	}
	var parts []string
	for _, verdict := range slices.Backward(Verdicts) {
		parts = append(parts, onlyIf(counts[verdict] > 0, fmt.Sprintf("%d %s", counts[verdict], verdict)))
	}
	f.Cause = joinNonEmpty("; ", count(len(reports), "archive")+": "+joinNonEmpty(", ", parts...), reloadFailure)
	if len(reports) > 0 && reports[0].Verdict != Healthy {
		f.Verdict = reports[0].Verdict
	} else if reloadFailure != "" {
		f.Verdict = Degraded
	}
	return f
}

func (r Report) worstRank() int {
	if len(r.Conditions) == 0 {
		return len(ConditionKinds)
	}
	return r.Conditions[0].Kind.rank()
}

// Unavailable returns the report of an archive that is not running, or does not answer.
func Unavailable(name, dir, cause string, verdict Verdict) Report {
	return Report{
		Name: name, Verdict: verdict, Cause: cause, Causes: []string{cause}, Conditions: []Condition{{NotRunning, cause}}, Time: time.Now().UTC(),
		Archive: Archive{Dir: dir}, Readers: []Reader{}, Recent: []Incident{},
	}
}

// IsRunning is false for a report from Unavailable.
func (r Report) IsRunning() bool { return len(r.Conditions) == 0 || r.Conditions[0].Kind != NotRunning }

// Summary returns the cells of an archive's line, after its name and verdict: the address, its size, the recoverable range and the cause.
func (r Report) Summary() []string {
	recoverable := "-"
	if since := r.Archive.RecoverableSince; !since.IsZero() {
		recoverable = duration(r.Archive.Latest.Sub(since).Seconds()) + " to " + timestamp(r.Archive.Latest)
	}
	return []string{cmp.Or(r.Server.Address, "-"), size(r.Archive.StoredBytes), recoverable, r.Cause}
}

// Headline is the verdict and its cause, on one line that is safe for a terminal.
func (f FleetReport) Headline() string { return Report{Verdict: f.Verdict, Cause: f.Cause}.Headline() }

// String formats the report for a terminal.
func (f FleetReport) String() string {
	var out strings.Builder
	out.WriteString(f.Headline() + "\n")
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "ARCHIVE\tVERDICT\tADDRESS\tSIZE\tRECOVERABLE\tCAUSE") // writing to memory cannot fail
	for _, r := range f.Archives {
		cells := append([]string{r.Name, string(r.Verdict)}, r.Summary()...)
		for i, cell := range cells {
			cells[i] = printable.Line(cell)
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush()
	return strings.TrimSuffix(out.String(), "\n")
}
