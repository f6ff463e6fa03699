package bench

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"
)

// A unit is what a figure is measured in.
type unit struct {
	symbol       string
	lessIsBetter bool
}

var (
	megabytesPerSecond = unit{"MB/s", false}
	commitsPerSecond   = unit{"commits/s", false}
	rowsPerSecond      = unit{"rows/s", false}
	milliseconds       = unit{"ms", true}
	megabytes          = unit{"MB", true}
	mebibytes          = unit{"MiB", true}
	percent            = unit{"%", true}
)

const mb, mib = 1e6, 1 << 20

func millisecondsSince(start time.Time) float64 { return time.Since(start).Seconds() * 1000 }

func rateSince(start time.Time, bytes int64) float64 {
	return float64(bytes) / mb / time.Since(start).Seconds()
}

func (u unit) format(value float64) string { return threeDigits(value) + " " + u.symbol }

func threeDigits(value float64) string {
	if math.Abs(value) >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

// A figure is one row of the table.
type figure struct {
	name    string
	unit    unit
	binlogd float64
	// rival names what binlogd is compared with, if anything, and theirs is its result.
	rival  string
	theirs float64
	// target is what binlogd is held to, and goals are what it aims for beyond that.
	target bound
	goals  []bound
}

// ratio is above 1 where binlogd does better, whichever way the unit runs.
func (f figure) ratio() float64 {
	if f.unit.lessIsBetter {
		return f.theirs / f.binlogd
	}
	return f.binlogd / f.theirs
}

// A bound words a target for a figure, and says whether the figure meets it.
type bound func(figure) (text string, met bool)

// times bounds the ratio.
func times(least float64) bound {
	return func(f figure) (string, bool) { return fmt.Sprintf("≥ %g×", least), f.ratio() >= least }
}

// reaches bounds binlogd's own result.
func reaches(worst float64) bound {
	return func(f figure) (string, bool) {
		if f.unit.lessIsBetter {
			return "≤ " + f.unit.format(worst), f.binlogd <= worst
		}
		return "≥ " + f.unit.format(worst), f.binlogd >= worst
	}
}

func (f figure) judge(bounds ...bound) string {
	var verdicts []string
	for _, bound := range bounds {
		if bound == nil {
			continue
		}
		if text, met := bound(f); met {
			verdicts = append(verdicts, text+": met")
		} else {
			verdicts = append(verdicts, text+": **missed**")
		}
	}
	return strings.Join(verdicts, "; ")
}

func (f figure) row() string {
	var rival, ratio string
	if f.rival != "" {
		rival, ratio = f.rival+": "+f.unit.format(f.theirs), threeDigits(f.ratio())+"×"
	}
	cells := []string{f.name, f.unit.format(f.binlogd), rival, ratio, f.judge(f.target), f.judge(f.goals...)}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

// table returns the figures as Markdown.
func table(figures []figure) string {
	var text strings.Builder
	text.WriteString("| Figure | binlogd | Compared with | Ratio | Target | Further goals |\n")
	text.WriteString("| --- | --- | --- | --- | --- | --- |\n")
	for _, f := range figures {
		text.WriteString(f.row())
	}
	return text.String()
}

func TestMissesAreShownAsMisses(t *testing.T) {
	for want, f := range map[string]figure{
		"| rate | 1000 MB/s | mysqld: 400 MB/s | 2.5× | ≥ 2.5×: met | ≥ 3×: **missed**; ≥ 1001 MB/s: **missed** |\n": {
			name: "rate", unit: megabytesPerSecond, binlogd: 1000, rival: "mysqld", theirs: 400,
			target: times(2.5), goals: []bound{times(3), reaches(1001)},
		},
		"| delay | 20 ms | mysqld: 10 ms | 0.5× | ≥ 1×: **missed** | ≤ 20 ms: met |\n": {
			name: "delay", unit: milliseconds, binlogd: 20, rival: "mysqld", theirs: 10,
			target: times(1), goals: []bound{reaches(20)},
		},
		"| memory | 129 MiB |  |  | ≤ 128 MiB: **missed** |  |\n": {
			name: "memory", unit: mebibytes, binlogd: 129, target: reaches(128),
		},
	} {
		if got := f.row(); got != want {
			t.Errorf("got  %swant %s", got, want)
		}
	}
}
