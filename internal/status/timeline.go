package status

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Timeline lays a report out by commit time. Its places are percentages of the
// way from the archive's earliest commit to its latest.
type Timeline struct {
	// Ticks are evenly spaced times, the first and last of them at the ends.
	Ticks []time.Time
	Bands []Band
	// Marks are in order of place.
	Marks []Mark
	// Readers has one mark for all that are at about one place.
	Readers []Mark
}

// A Band is a stretch of files that are stored alike.
type Band struct {
	Storage      binlogstore.Storage
	Place, Width float64
	Label        string
}

// A Mark is something at one place. Its kind is "gap", "damage", "failover", "stop"
// or "reader".
type Mark struct {
	Kind  string
	Place float64
	Label string
	// Count is how many readers it stands for.
	Count int
}

const (
	// shownMarks keeps the picture legible. The newest matter most.
	shownMarks = 24
	// readerStep is the distance within which readers share a mark.
	readerStep   = 4
	namedReaders = 5
)

// Timeline places r, a report of this monitor. It is empty without any commit.
func (m *Monitor) Timeline(r Report) (t Timeline) {
	a := axis{m.archive, r.Archive.Earliest, r.Archive.Latest}
	if a.from.IsZero() {
		return t
	}
	t.Ticks = []time.Time{a.from, a.from.Add(a.to.Sub(a.from) / 2), a.to}
	for _, s := range stretchesOf(m.archive.FileSummaries(), r.Archive.Problems) {
		if s.newOrigin {
			label := fmt.Sprintf("from %s on, the source is %s (server %d)", s.Name, s.Origin.Address, s.Origin.ServerID)
			t.Marks = append(t.Marks, Mark{Kind: "failover", Place: a.placeOf(binlog.Position{File: s.Name, Offset: binlog.FirstOffset}), Label: label})
		}
		if !s.Earliest.IsZero() {
			t.Bands = append(t.Bands, a.band(s))
		}
	}
	for _, p := range r.Archive.Problems {
		label := fmt.Sprintf("history breaks at %s, and goes on at %s", p.Position, p.Resume)
		t.Marks = append(t.Marks, Mark{Kind: string(p.Kind), Place: a.placeOf(p.Resume), Label: label})
	}
	t.Marks = t.Marks[max(len(t.Marks)-shownMarks, 0):]
	for _, account := range r.Server.Accounts {
		if replay := account.Replay; replay != nil && replay.StopPosition.File != "" {
			t.Marks = append(t.Marks, Mark{Kind: "stop", Place: a.placeOf(replay.StopPosition), Label: account.Name + " " + replay.describeStop()})
		}
	}
	slices.SortStableFunc(t.Marks, func(x, y Mark) int { return cmp.Compare(x.Place, y.Place) })
	t.Readers = a.readers(r.Readers)
	return t
}

type axis struct {
	archive  *binlogstore.Archive
	from, to time.Time
}

// place puts the zero time, which no transaction follows, at the end.
func (a axis) place(t time.Time) float64 {
	if t.IsZero() || !a.to.After(a.from) {
		return 100
	}
	return min(max(100*t.Sub(a.from).Seconds()/a.to.Sub(a.from).Seconds(), 0), 100)
}

func (a axis) placeOf(at binlog.Position) float64 {
	_, next := a.archive.Backlog(at)
	return a.place(next)
}

func (a axis) band(s stretch) Band {
	const thinnest = 0.5
	start, end := min(a.place(s.Earliest), 100-thinnest), a.place(s.Latest)
	if !a.to.After(a.from) {
		start = 0
	}
	return Band{s.Storage, start, max(end-start, thinnest),
		fmt.Sprintf("%s from %s, %s to %s", count(s.files, "file"), s.Name, stamp(s.Earliest), stamp(s.Latest))}
}

func (a axis) readers(readers []Reader) (marks []Mark) {
	groups := map[float64]*Mark{}
	for _, r := range readers {
		if r.Sent.File == "" {
			continue
		}
		place := a.placeOf(r.Sent)
		step := math.Round(place / readerStep)
		group := cmp.Or(groups[step], &Mark{Kind: "reader", Place: place})
		groups[step], group.Place = group, min(group.Place, place)
		if group.Count++; group.Count <= namedReaders {
			group.Label = joinSet(", ", group.Label, r.name())
		} else if group.Count == namedReaders+1 {
			group.Label += " and more"
		}
	}
	for _, step := range slices.Sorted(maps.Keys(groups)) {
		marks = append(marks, *groups[step])
	}
	return marks
}
