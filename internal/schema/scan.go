package schema

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A scanner feeds a History the DDL and the snapshots of its archive, in order.
type scanner struct {
	*History
	// snapshots are those that are still to be applied.
	snapshots []*snapshot
	// reached is where the scan continues. It is zero before the first file.
	reached binlog.Position
	// executed is the history up to the end of the last file.
	executed gtid.Set
	// lost is whether a part of the current file could not be read, so that executed may lack some.
	lost bool
	// found is the DDL of the current file, for its sidecar. It is nil once that cannot be written.
	found *sidecar
	meter *binlogstore.Meter
	// parsed has the statements that are still to be applied. It is empty between files.
	parsed queue
}

// Extend reads the archive at least up to a position, or to its end if that comes first. The first
// call also reads up to the last snapshot, which may hold backwards.
func (h *History) Extend(ctx context.Context, to binlog.Position) error {
	_, err := h.extend(ctx, to)
	return err
}

func (h *History) extend(ctx context.Context, to binlog.Position) (reached binlog.Position, err error) {
	if h.archive == nil {
		return binlog.Position{File: to.File, Offset: math.MaxInt64}, nil
	}
	h.extending.Lock()
	defer h.extending.Unlock()
	if h.scan == nil {
		err = h.load(ctx, to)
	} else {
		err = h.scan.run(ctx, to)
	}
	if err != nil {
		return binlog.Position{}, err
	}
	return h.scan.reached, nil
}

// load scans a second time if the first has shown where something holds that came too late for it.
func (h *History) load(ctx context.Context, to binlog.Position) error {
	snapshots, err := h.placeStored(ctx)
	if err != nil {
		return err
	}
	supplied, err := h.options.Supplied.place(ctx, h.archive)
	if err != nil {
		return err
	}
	if h.options.Supplied.isOfTarget() {
		snapshots = nil
	}
	unplaced := supplied != nil && supplied.At.Position.File == ""
	if unplaced {
		to = h.archive.State().End
	} else if supplied != nil {
		snapshots, h.suppliedAt = append(snapshots, supplied), supplied.At.Position
	}
	scan, err := h.scanAll(ctx, snapshots, to)
	if err != nil {
		return err
	}
	var late []*snapshot
	h.update(func(c *catalog) {
		if late = c.late; unplaced {
			late = append(late, c.infer(supplied)...)
		}
	})
	if len(late) > 0 {
		scan, err = h.scanAll(ctx, append(late, snapshots...), to)
	}
	if err == nil && unplaced {
		h.update(func(c *catalog) { c.explainUnplaced(supplied) })
	}
	h.scan = scan
	return err
}

func (h *History) scanAll(ctx context.Context, snapshots []*snapshot, to binlog.Position) (*scanner, error) {
	s := &scanner{History: h, snapshots: slices.Clone(snapshots)}
	slices.SortStableFunc(s.snapshots, func(a, b *snapshot) int { return a.At.Position.Compare(b.At.Position) })
	c := newCatalog()
	if err := h.Failure(); err != nil {
		c.unseen.current().reason += ", and " + err.Error()
	}
	for _, snapshot := range s.snapshots {
		if setting := snapshot.LowerCaseTableNames; setting != nil {
			c.lowerCase = *setting
		}
		if snapshot.At.Position.Compare(to) > 0 {
			to = snapshot.At.Position
		}
	}
	h.update(func(*catalog) { h.catalog = c })
	s.meter = h.archive.NewMeter(ctx, h.options.Progress, "reading table definitions", binlog.Position{}, to)
	defer func() { s.meter.Finish(); s.meter = nil }()
	if err := s.run(ctx, to); err != nil {
		return nil, err
	}
	return s, nil
}

// run reads whole files, as far as they have been written.
func (s *scanner) run(ctx context.Context, to binlog.Position) error {
	if s.reached.File != "" && s.reached.Compare(to) >= 0 {
		return nil
	}
	names, newest := s.filesFromHere()
	for _, name := range names {
		switch err := s.readFile(ctx, name, name != newest); {
		case err == nil:
		case ctx.Err() != nil:
			return err
		case errors.Is(err, binlogstore.ErrNotFound):
			s.skip(name, "it has been purged")
		default:
			s.noteFailure(err)
			s.skip(name, err.Error())
		}
		if s.reached.Compare(to) >= 0 {
			break
		}
	}
	s.applySnapshots(after(s.reached))
	return nil
}

func (s *scanner) filesFromHere() (names []string, newest string) {
	newest = s.archive.State().End.File
	if newest == s.reached.File && newest != "" {
		return []string{newest}, newest
	}
	from := s.reached.File
	if from == "" && s.options.Supplied.isOfTarget() {
		from = s.options.Supplied.targetAt.File
	}
	for _, file := range s.archive.FileSummariesFrom(from) {
		if binlog.CompareFileNames(file.Name, newest) <= 0 {
			names = append(names, file.Name)
		}
	}
	if s.reached.File != "" && s.found != nil && len(names) > 0 && names[0] != s.reached.File {
		s.skip(s.reached.File, "it has been purged")
	}
	return names, newest
}

// skip gives up on the rest of a file, with the snapshots in it.
func (s *scanner) skip(name, cause string) {
	if s.reached.File != name {
		s.reached = binlog.Position{File: name, Offset: binlog.FirstOffset}
	}
	s.gap(after(s.reached), "the DDL in "+name+" cannot be read: "+cause)
	s.found, s.reached.Offset, s.lost = nil, math.MaxInt64-1, true
	s.snapshots = slices.DeleteFunc(s.snapshots, func(later *snapshot) bool { return later.At.Position.File == name })
}

// applySnapshots applies those before a position.
func (s *scanner) applySnapshots(before binlog.Position) {
	for len(s.snapshots) > 0 && s.snapshots[0].At.Position.Compare(before) < 0 {
		s.update(func(c *catalog) { c.applySnapshot(s.snapshots[0]) })
		s.snapshots[0], s.snapshots = nil, s.snapshots[1:]
	}
}

func (s *scanner) gap(at binlog.Position, reason string) {
	s.parsed.drain()
	s.applySnapshots(at)
	s.update(func(c *catalog) {
		c.now = at
		c.invalidateAll(reason)
	})
}

func (s *scanner) take(f binlog.Format, e binlog.Event, at binlog.Position, continued bool) (isDDL bool) {
	parsed := parseEvent(f, e, continued)
	if supplied := s.options.Supplied; parsed.Statement == nil || supplied.isOfTarget() && at.Compare(supplied.targetAt) < 0 {
		return parsed.Statement != nil
	}
	s.parsed.add(func() {
		s.applySnapshots(after(at))
		s.update(func(c *catalog) { c.apply(parsed, at) })
	})
	return true
}

func (s *scanner) readFile(ctx context.Context, name string, closed bool) error {
	file, err := s.archive.File(ctx, name)
	if err != nil {
		return err
	}
	end := binlog.Position{File: name, Offset: file.Bytes}
	damage := slices.IndexFunc(file.Problems, func(p *binlogstore.Problem) bool { return p.Kind == binlogstore.ProblemDamage })
	if name != s.reached.File {
		s.enterFile(file)
		if damage < 0 && s.readSidecar(ctx, file) {
			s.reached, s.found = end, nil
		}
	}
	if s.reached.Offset < end.Offset {
		if err := s.readEvents(ctx, end); err != nil {
			return err
		}
	}
	if s.lost = damage >= 0; s.lost && closed && s.gapBefore(file.Problems[len(file.Problems)-1].Position) {
		s.gap(end, "the DDL in a damaged part of "+name+" cannot be read")
	}
	if closed && damage < 0 && s.found != nil {
		_ = s.archive.WriteSidecar(name, binlogstore.SidecarDDL, s.found.encode(file)) // it only saves time
	}
	if s.executed = s.executed.Union(file.Previous).Union(file.GTIDs); closed {
		s.found = nil
	}
	s.meter.Reach(end)
	return nil
}

// gapBefore reports whether the last gap that has been applied comes before a position.
func (s *scanner) gapBefore(at binlog.Position) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.gapAt.Compare(at) < 0
}

func (s *scanner) enterFile(file binlogstore.FileInfo) {
	start := binlog.Position{File: file.Name, Offset: binlog.FirstOffset}
	unlogged := !s.lost && file.Previous.Flavor() == gtid.MySQL && !s.executed.Covers(file.Previous)
	switch {
	case s.reached.File == "":
		s.update(func(c *catalog) {
			c.start, c.gapAt, c.serverVersion = start, start, binlog.ParseServerVersion(file.ServerVersion)
		})
	case slices.ContainsFunc(file.Problems, func(p *binlogstore.Problem) bool { return p.Kind == binlogstore.ProblemGap }):
		s.gap(start, "the archive has a gap before "+file.Name)
	case unlogged:
		s.gap(start, "the source executed transactions before "+file.Name+" without logging them")
	}
	s.reached, s.found, s.lost = start, &sidecar{}, false
}

func (s *scanner) readEvents(ctx context.Context, end binlog.Position) error {
	defer s.parsed.drain()
	options := decode.Options{Until: end, Skip: func(span *binlogstore.Span) bool { return !span.MayHoldStatements() }}
	options.OnFile = func(head *binlogstore.Head) { s.found.setDescription(head.Description) }
	for e, err := range decode.Events(ctx, s.archive, s.reached, options) {
		if problem, isProblem := errors.AsType[*binlogstore.Problem](err); isProblem {
			s.found = nil
			s.gap(problem.Position, "the DDL in a damaged part of "+end.File+" cannot be read")
			if problem.Resume.File != end.File {
				break
			}
			continue
		} else if err != nil {
			return err
		}
		if mayDefine(e.Format, e.Data) && s.take(e.Format, e.Data, e.Position, !e.Ends()) {
			s.found.add(e)
		}
		if e.Ends() {
			s.reached.Offset = e.End // so that no statement is applied twice after an error
		}
	}
	s.reached = end
	return nil
}
