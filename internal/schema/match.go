package schema

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A mismatch is a Table_map that has contradicted a definition.
type mismatch struct {
	name   table.Name
	at     binlog.Position
	reason string
}

// maxMismatches limits those that are remembered for a Tracker to store.
const maxMismatches = 4096

// Match returns the table as it was for the Table_map e, and the position up to which that holds,
// which is zero if nothing later is known. A definition that the event contradicts is unknown
// from there on. A Table_map with full metadata stands in for a definition that is unknown.
func (h *History) Match(logged *rows.Table, e *decode.Event) (_ Table, until binlog.Position) {
	h.mu.Lock()
	defer h.mu.Unlock()
	at, name := after(e.Position), table.Name{Database: logged.Database, Name: logged.Name}
	found, _ := h.find(name, at)
	if found == nil {
		found = h.exactEntry(name)
	}
	v := found.at(at)
	if v.presence == Absent && h.predate(found, at, logged, e.Format.Version) {
		v = found.at(at)
		h.changes.Add(1)
	}
	fitting, err := v.fitting(logged, e.Format.Version)
	if err != nil {
		v = h.contradict(found, at, err)
		h.changes.Add(1)
	}
	if v.presence == Possible {
		v.presence = Present
		h.database(name.Database).markPresent(at)
	}
	if v.definition == nil && logged.HasNames() {
		v.definition = table.FromTableMap(logged, e.Format)
		v.uncertainty.fromRows = v.definition != nil
	}
	t := v.describe(found.name)
	if len(fitting) == 1 {
		t.Definition, t.Unknown = fitting[0], ""
	}
	if next := found.indexAt(at) + 1; next < len(found.versions) {
		until = found.versions[next].from
	}
	return t, until
}

// predate lets a table that was created without being logged exist from its first rows on, if they fit
// the snapshot that has it. Loading a dump with GTIDs does that.
func (c *catalog) predate(e *entry, at binlog.Position, logged *rows.Table, server binlog.ServerVersion) bool {
	i := e.indexAt(at) + 1
	if i == len(e.versions) || !e.versions[i].unlogged || e.versions[i].definition == nil || e.versions[i].definition.Check(logged, server) != nil {
		return false
	}
	earlier := new(*e.versions[i])
	earlier.from, earlier.definition = at, c.asOf(earlier.definition, at)
	e.versions = slices.Insert(e.versions, i, earlier)
	return true
}

// fitting returns the version's definitions that agree with a Table_map, or else how they differ.
func (v *version) fitting(logged *rows.Table, server binlog.ServerVersion) (fitting []*table.Definition, err error) {
	if v.presence == Absent || v.view {
		return nil, fmt.Errorf("no statement in the log has created it")
	}
	candidates := []*table.Definition{v.definition, nil}
	if v.uncertainty != nil {
		candidates[1] = v.uncertainty.alternative
	}
	for _, d := range candidates {
		if d == nil {
			continue
		}
		if err = d.Check(logged, server); err == nil {
			fitting = append(fitting, d)
		}
	}
	if len(fitting) > 0 {
		return fitting, nil
	}
	return nil, err
}

// contradict makes a table unknown from a position on, with all that was derived from it.
func (c *catalog) contradict(e *entry, at binlog.Position, cause error) *version {
	i := e.indexAt(at)
	reason := fmt.Sprintf("the Table_map at %s contradicts its definition: %v", binlog.Position{File: at.File, Offset: at.Offset - 1}, cause)
	if old := e.versions[i]; (old.uncertainty == nil || !old.uncertainty.fromRows) && len(c.mismatches) < maxMismatches {
		c.mismatches = append(c.mismatches, mismatch{e.name, at, reason})
	}
	v := &version{from: at, presence: Present, uncertainty: &uncertainty{reason: reason}}
	if old := e.versions[i]; old.presence != Absent {
		v.identity = e.identify(old)
	}
	e.versions = slices.Insert(e.versions, i+1, v)
	for _, later := range e.versions[i+2:] {
		if !later.derived {
			return v
		}
		later.definition, later.uncertainty = nil, &uncertainty{reason: reason}
	}
	if end := e.current(); end.uncertainty != nil && c.unknownAt.Compare(end.from) < 0 {
		c.unknownAt = end.from
	}
	return v
}

// Check compares definitions with the last rows of each table between two positions, and so also
// learns of the tables that have only rows in the log. It finds those rows through the index.
func (h *History) Check(ctx context.Context, from, to binlog.Position) error {
	ranges, err := h.lastRows(ctx, from, to)
	for _, r := range ranges {
		if err == nil {
			err = h.checkRange(ctx, r)
		}
	}
	return err
}

type eventRange struct {
	from, to binlog.Position
	// large is whether it is part of a transaction whose events may be too large to hold.
	large bool
}

func (h *History) lastRows(ctx context.Context, from, to binlog.Position) ([]eventRange, error) {
	// The index does not list the tables of compressed transactions, so the last few spans stand for them.
	const unlistedSpans = 16
	from.Offset = max(from.Offset, binlog.FirstOffset)
	cursor, err := h.archive.OpenCursor(ctx, from)
	if err != nil {
		return nil, err
	}
	defer cursor.Close()
	last, unlisted := map[table.Name]eventRange{}, 0
	for span, err := range cursor.Spans(ctx, nil) {
		if binlogstore.IsProblem(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		if span.Position.Compare(to) >= 0 {
			break
		}
		r := eventRange{span.Position, span.EndPosition(), span.Kind == binlogstore.SpanTransaction}
		if r.to.Compare(to) > 0 {
			r.to = to
		}
		if span.Kind != binlogstore.SpanRun && !span.Begins {
			continue
		}
		for database, name := range span.Tables() {
			last[table.Name{Database: database, Name: name}] = r
		}
		if span.MayHoldStatements() {
			unlisted++
			last[table.Name{Name: fmt.Sprint(unlisted % unlistedSpans)}] = r
		}
	}
	return slices.Compact(slices.SortedFunc(maps.Values(last), func(a, b eventRange) int { return a.from.Compare(b.from) })), nil
}

func (h *History) checkRange(ctx context.Context, r eventRange) error {
	decoder := Decoder{History: h, ChecksAll: true}
	for e, err := range decode.Events(ctx, h.archive, r.from, decode.Options{Until: r.to, EventsOnly: true, HeadersOnly: r.large}) {
		if binlogstore.IsProblem(err) {
			continue
		} else if err != nil {
			return err
		}
		if e.Data.Type() == binlog.TypeTableMap && len(e.Data) == e.Data.Size() {
			_, _ = decoder.Map(ctx, e) // an invalid event is for those who read its rows to report
		}
	}
	return nil
}
