package status

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Window is the part of an archive that a Timeline shows: that between two times, or that which has committed in
// the Last period before its end. The zero value is all of it.
type Window struct {
	From, To time.Time
	Last     time.Duration
}

// A DDL is a statement that has changed a table.
type DDL struct {
	At      binlog.Position
	Time    time.Time
	Subject string
}

// WatchDDL sets the function that lists them, oldest first. It must not block.
func (m *Monitor) WatchDDL(ask func() []DDL) { m.ddl.Store(&ask) }

// A Timeline lays out a report by commit time. Each Percent is a position on the axis from the window's
// start (0) to its end (100).
type Timeline struct {
	// Ticks are evenly spaced times, the first and last of them at the ends.
	Ticks []time.Time
	Bands []Band
	// Bars are the periods that have writes, and Peak the one with the most.
	Bars []Bar
	Peak Bar
	// Marks are sorted by Percent.
	Marks []Mark
	// Readers has one mark for each group of readers that are close together.
	Readers []Mark
}

// A Band is a run of files that are stored in the same way.
type Band struct {
	Storage        binlogstore.Storage
	Percent, Width float64
	Label          string
}

// A Mark is a point on the timeline. Its kind is "gap", "damage", "failover", "orphans", "ddl", "stop" or "reader".
type Mark struct {
	Kind    string
	Percent float64
	Label   string
	// Count is the number of readers or statements at the mark.
	Count int
	// Row is above 0 for a mark that would hide an earlier one.
	Row int
}

const (
	// maxMarks keeps the timeline legible. The newest marks are kept.
	maxMarks = 24
	// readerStep is the distance within which readers share a mark.
	readerStep      = 4
	maxNamedReaders = 5
	// ddlStep is that for statements, and markWidth what a mark takes on a phone.
	ddlStep, markWidth = 8, 7
)

// Timeline lays out r, which must be a report of this monitor. It is empty if the archive has no commit.
func (m *Monitor) Timeline(ctx context.Context, r Report, window Window) (t Timeline) {
	a := axis{archive: m.archive, from: r.Archive.Earliest, to: r.Archive.Latest}
	if a.from.IsZero() {
		return t
	}
	a = a.within(window)
	t.Bars, t.Peak = m.chart.bars(ctx, window, a)
	t.Ticks = []time.Time{a.from, a.from.Add(a.to.Sub(a.from) / 2), a.to}
	for _, s := range segmentsOf(m.archive.FileSummaries(), r.Archive.Problems) {
		if s.newOrigin {
			label := fmt.Sprintf("from %s on, the source is %s (server %d)", s.Name, s.Origin.Address, s.Origin.ServerID)
			t.Marks = a.mark(t.Marks, "failover", binlog.Position{File: s.Name, Offset: binlog.FirstOffset}, label)
		}
		if !s.Earliest.IsZero() && (a.shows(s.Earliest) || a.shows(s.Latest) || s.Earliest.Before(a.from) && s.Latest.After(a.to)) {
			t.Bands = append(t.Bands, a.band(s))
		}
	}
	for _, p := range r.Archive.Problems {
		label := fmt.Sprintf("history breaks at %s and resumes at %s", p.Position, p.Resume)
		t.Marks = a.mark(t.Marks, string(p.Kind), p.Resume, label)
	}
	for _, o := range r.Archive.Orphans {
		t.Marks = a.mark(t.Marks, "orphans", o.Cut, fmt.Sprintf("%s left the archive at %s", count(int(o.Transactions), "transaction"), o.Cut))
	}
	t.Marks = t.Marks[max(len(t.Marks)-maxMarks, 0):]
	for _, account := range r.Server.Accounts {
		if replay := account.Replay; replay != nil && replay.StopPosition.File != "" {
			t.Marks = a.mark(t.Marks, "stop", replay.StopPosition, account.Name+" "+replay.describeStop())
		}
	}
	if ask := m.ddl.Load(); ask != nil {
		t.Marks = append(t.Marks, a.statements((*ask)())...)
	}
	slices.SortStableFunc(t.Marks, func(x, y Mark) int { return cmp.Compare(x.Percent, y.Percent) })
	stack(t.Marks)
	t.Readers = a.readers(r.Readers)
	return t
}

// stack gives each of the sorted marks the first row in which it hides none.
func stack(marks []Mark) {
	var ends []float64
	for i := range marks {
		row := slices.IndexFunc(ends, func(end float64) bool { return end <= marks[i].Percent })
		if row < 0 {
			row, ends = len(ends), append(ends, 0)
		}
		marks[i].Row, ends[row] = row, marks[i].Percent+markWidth
	}
}

type axis struct {
	archive  *binlogstore.Archive
	from, to time.Time
	// cutsStart and cutsEnd are whether the archive has commits before from, and after to.
	cutsStart, cutsEnd bool
}

func (a axis) within(w Window) axis {
	from, to := cmp.Or(w.From, a.from), cmp.Or(w.To, a.to)
	if w.Last > 0 {
		from = a.to.Add(-w.Last)
	}
	if a.cutsStart = from.After(a.from) && from.Before(a.to); a.cutsStart {
		a.from = from
	}
	if a.cutsEnd = to.Before(a.to) && to.After(a.from); a.cutsEnd {
		a.to = to
	}
	return a
}

// shows reports whether a time is in the window. The zero time means the archive's end.
func (a axis) shows(t time.Time) bool {
	if t.IsZero() {
		return !a.cutsEnd
	}
	return (!a.cutsStart || !t.Before(a.from)) && (!a.cutsEnd || !t.After(a.to))
}

// mark appends one, if the position is in the window.
func (a axis) mark(marks []Mark, kind string, at binlog.Position, label string) []Mark {
	if _, next := a.archive.Backlog(at); a.shows(next) {
		return append(marks, Mark{Kind: kind, Percent: a.percent(next), Label: label})
	}
	return marks
}

// statements has one mark for each group of statements that are close together.
func (a axis) statements(all []DDL) (marks []Mark) {
	for _, ddl := range all {
		if !a.shows(ddl.Time) {
			continue
		}
		percent := a.percent(ddl.Time)
		if n := len(marks); n == 0 || percent-marks[n-1].Percent >= ddlStep {
			marks = append(marks, Mark{Kind: "ddl", Percent: percent, Label: fmt.Sprintf("%s at %s (%s)", ddl.Subject, timestamp(ddl.Time), ddl.At)})
		}
		marks[len(marks)-1].Count++
	}
	for i, mark := range marks {
		marks[i].Label += onlyIf(mark.Count > 1, fmt.Sprintf(", and %d more after it", mark.Count-1))
	}
	return marks
}

// percent returns the position of a time on the axis. The zero time, which means "caught up", is at the end.
func (a axis) percent(t time.Time) float64 {
	if t.IsZero() || !a.to.After(a.from) {
		return 100
	}
	return min(max(100*t.Sub(a.from).Seconds()/a.to.Sub(a.from).Seconds(), 0), 100)
}

func (a axis) band(s segment) Band {
	const thinnest = 0.5
	start, end := min(a.percent(s.Earliest), 100-thinnest), a.percent(s.Latest)
	if !a.to.After(a.from) {
		start = 0
	}
	return Band{s.Storage, start, max(end-start, thinnest),
		fmt.Sprintf("%s from %s, %s to %s", count(s.files, "file"), s.Name, timestamp(s.Earliest), timestamp(s.Latest))}
}

func (a axis) readers(readers []Reader) (marks []Mark) {
	groups := map[float64]*Mark{}
	for _, r := range readers {
		_, next := a.archive.Backlog(r.Sent)
		if r.Sent.File == "" || !a.shows(next) {
			continue
		}
		percent := a.percent(next)
		step := math.Round(percent / readerStep)
		group := cmp.Or(groups[step], &Mark{Kind: "reader", Percent: percent})
		groups[step], group.Percent = group, min(group.Percent, percent)
		group.Count++
		if group.Count <= maxNamedReaders {
			group.Label = joinNonEmpty(", ", group.Label, r.name())
		} else if group.Count == maxNamedReaders+1 {
			group.Label += " and more"
		}
	}
	for _, step := range slices.Sorted(maps.Keys(groups)) {
		marks = append(marks, *groups[step])
	}
	return marks
}
