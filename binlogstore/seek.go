package binlogstore

import (
	"context"
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// OpenCursor returns a Cursor at an event boundary, which may be inside a
// transaction. No file name means the oldest file.
//
// The start of the file that the newest one's Rotate names is a position too,
// since that is where a replica that has read everything stands.
func (a *Archive) OpenCursor(ctx context.Context, at binlog.Position) (*Cursor, error) {
	if err := a.files.CatchUp(ctx); err != nil {
		return nil, err
	}
	l := a.files.List()
	if f := l.Newest(); f != nil && at.Offset == binlog.FirstOffset && at.File != "" {
		v := f.View()
		if at.File == f.Name && v.End == 0 && len(l.Files) > 1 {
			return a.cursorAtEnd(ctx, l, l.Files[len(l.Files)-2])
		}
		if at.File == v.Next && l.Named(at.File) == nil {
			return a.cursorAtEnd(ctx, l, f)
		}
	}
	f, err := l.Resolve(at.File)
	if err != nil {
		return nil, l.MarkAhead(at, err)
	}
	c, err := a.cursorIn(ctx, l, f, at.Offset)
	if err != nil {
		return nil, l.MarkAhead(at, err)
	}
	if err := c.checkBoundary(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// cursorIn checks that offset is in f, but not that an event begins there.
func (a *Archive) cursorIn(ctx context.Context, l *logfile.List, f *logfile.File, offset int64) (*Cursor, error) {
	if offset < binlog.FirstOffset {
		return nil, logfile.NotFound("%s is before the file's first event, which is at %d", f.At(offset), binlog.FirstOffset)
	}
	v, err := f.Through(ctx, offset)
	switch {
	case err != nil:
		return nil, err
	case v.End == 0 && f == l.Newest():
		return nil, ErrEmpty
	case offset > v.End && offset <= v.Size:
		return nil, logfile.NotFound("%s is in an unfinished transaction; the file's last whole one ends at %d", f.At(offset), v.End)
	case offset > v.End && v.Usable():
		return nil, logfile.NotFound("%s is past the end of the file, which is at %d", f.At(offset), v.End)
	}
	a.files.Continuity.FindOmissions(ctx, f)
	c := &Cursor{archive: a, resets: l.Resets, omitted: a.files.Continuity.OmittedBefore(f)}
	if err := c.enter(ctx, f, offset, gtid.Set{}); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// cursorAtEnd returns a Cursor whose first span will be the next file's head.
func (a *Archive) cursorAtEnd(ctx context.Context, l *logfile.List, f *logfile.File) (*Cursor, error) {
	v, err := f.Whole(ctx)
	if err != nil {
		return nil, err
	}
	c, err := a.cursorIn(ctx, l, f, v.End)
	if err == nil {
		c.head = nil
	}
	return c, err
}

func (c *Cursor) checkBoundary(ctx context.Context) error {
	if c.offset == binlog.FirstOffset || c.offset >= c.view.End {
		return nil
	}
	c.block = c.index.Find(c.offset)
	b := c.index.Block(c.block)
	start := max(b.Offset, binlog.FirstOffset)
	if b.Has(index.Damaged) || start == c.offset {
		return nil // Next reports the damage
	}
	end := b.End
	if !b.Has(index.Oversized) {
		data, err := c.reader.Within(ctx).Read(c.index, c.block)
		if err != nil {
			c.span.Position.Offset = c.offset
			if err = c.explain(ctx, err); errors.Is(err, errStale) {
				return c.checkBoundary(ctx)
			}
			return err
		}
		start, end = eventAround(data[start-b.Offset:], start, c.offset)
	}
	if start != c.offset {
		return logfile.NotFound("%s is inside an event, which runs from %d to %d; start at an event's boundary", c.file.At(c.offset), start, end)
	}
	return nil
}

// eventAround returns the bounds of the event that holds offset, among those in
// data, which begins at start.
func eventAround(data []byte, start, offset int64) (from, to int64) {
	for at, e := range binlog.Events(data) {
		if from, to = start+int64(at), start+int64(at+len(e)); to > offset {
			break
		}
	}
	return from, to
}

// WidenPosition returns the position that a replica means by one whose offset was cut
// to 32 bits, as the request for a dump by position does. In a file past 4 GiB
// that is the one offset with those low bits at which an event begins. If there
// are several it refuses, since a wrong guess would repeat or lose transactions.
// It also refuses a file that CheckName does.
func (a *Archive) WidenPosition(ctx context.Context, at binlog.Position) (binlog.Position, error) {
	f := a.files.List().Named(at.File)
	if err := a.CheckName(ctx, at.File); err != nil || f == nil || at.Offset == binlog.FirstOffset {
		return at, err
	}
	v, err := f.WithSize(ctx)
	if err != nil || max(v.Size, v.Location.Size()) <= math.MaxUint32 {
		return at, err
	}
	var candidates []binlog.Position
	for offset := at.Offset; offset <= max(v.Size, v.Location.Size()); offset += math.MaxUint32 + 1 {
		c, err := a.OpenCursor(ctx, f.At(offset))
		if err == nil {
			c.Close()
			candidates = append(candidates, f.At(offset))
		} else if !errors.Is(err, ErrNotFound) {
			return at, err
		}
	}
	switch len(candidates) {
	case 0:
		return at, nil
	case 1:
		return candidates[0], nil
	default:
		return at, logfile.NotFound("%s is ambiguous: the file is past 4 GiB, the request holds only 32 bits, and events begin at each of %v; "+
			"replicate by GTID, or start at another position", at, candidates)
	}
}

// LastFileWhere returns the name of the newest file for whose head, the history
// before it, accept is true. That is where a reader by GTID begins. If there is
// none its error matches ErrNotFound. Where accept is false for a MySQL history,
// it must be so for every larger one.
func (a *Archive) LastFileWhere(ctx context.Context, accept func(previous gtid.Set) bool) (string, error) {
	if err := a.files.CatchUp(ctx); err != nil {
		return "", err
	}
	l := a.files.List()
	chain := a.files.Continuity.Chain(l)
	accepted := sort.Search(len(chain), func(i int) bool { return !accept(chain[i].View().Previous) })
	candidates := slices.Concat(chain[max(accepted-1, 0):accepted], l.Files[len(chain):])
	for _, f := range slices.Backward(candidates) {
		v, err := f.Head(ctx)
		if err != nil {
			return "", err
		}
		// A file with no list of GTIDs says nothing of what came before it.
		if (v.HasPrevious || f == l.Files[0] && v.Usable()) && accept(v.Previous) {
			return a.files.Continuity.WithHolders(ctx, f, accept).Name, nil
		}
	}
	if len(l.Files) == 0 {
		return "", ErrEmpty
	}
	if v := l.Files[0].View(); !v.Usable() && len(v.Damage) > 0 {
		return "", l.Files[0].DamageProblem(v.Damage[0])
	}
	return "", logfile.NotFound("the archive begins too late, with %s", l.Files[0].Name)
}

// CheckHistory returns a *Problem if a reader that has the given GTIDs would, by starting in
// the named file, pass from one history to another unawares. Heads alone cannot choose a
// start there: after a reset an empty one suits every reader, and old GTIDs name new
// transactions. Only a GTID that the earlier history never had places a reader in the later.
func (a *Archive) CheckHistory(ctx context.Context, start string, has gtid.Set) error {
	if err := a.CheckOrphansIn(has); err != nil {
		return err
	}
	return a.files.Continuity.CheckHistory(ctx, start, has, func() gtid.Set { return a.State().Executed })
}

// CheckName returns a *Problem if Rotate events or GTIDs show that the named file
// had another number on its server. A position that comes from that server, or from
// one of its replicas or backups, then lies in a different file.
func (a *Archive) CheckName(ctx context.Context, name string) error {
	return a.files.Continuity.CheckName(ctx, name)
}
