package binlogstore

import (
	"context"
	"io"

	"github.com/binlogd/binlogd/binlogstore/internal/continuity"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A Cursor walks an archive from some position on. Next describes each span
// from the index; only Split and Send read the file, so a span that is not
// wanted costs nothing. A Cursor belongs to one goroutine.
type Cursor struct {
	archive *Archive
	resets  int
	// fromDisk keeps the cursor from the newest bytes in memory.
	fromDisk bool

	file   *logfile.File
	view   *logfile.View
	index  *index.Index
	reader logfile.Reader
	// head is the file's, until Next has returned it.
	head *Head
	// reindexed is whether this cursor has had the file indexed again.
	reindexed bool

	// offset is where the next span begins, and between whether that is known
	// to be between transactions.
	offset  int64
	between bool
	// gapPassed is whether Next has reported the gap after the file.
	gapPassed bool
	// omitted are the earlier transactions that the file's Previous_gtids event may omit.
	omitted gtid.Set

	span     Span
	block    int    // of span, unless data is set
	data     []byte // of span, if it is in memory already
	splitter splitter
	// stale is whether span comes from an index that has been replaced.
	stale bool
	// begun is the offset of the last transaction in the file whose first span Next has returned.
	begun int64
}

// Next returns the next span, which is good until the next call. The first is
// the head of the file that the cursor starts in.
//
// At the end of the archive it returns io.EOF; see Archive.Changed. At a gap or
// damage it returns a *Problem. Calling it again then continues from the other
// side, and so leaves transactions out.
func (c *Cursor) Next(ctx context.Context) (*Span, error) {
	for {
		c.span, c.data, c.stale = Span{Position: c.file.At(c.offset), End: c.offset}, nil, false
		switch {
		case c.archive.files.CutSince(c.resets):
			return nil, ErrCut
		case c.head != nil:
			c.span.Kind, c.span.Head, c.head = SpanHead, c.head, nil
			c.offset = max(c.offset, binlog.FirstOffset+int64(len(c.span.Head.Description)))
			c.span.End = c.offset
			return &c.span, nil
		case len(c.splitter.data) > 0:
			if c.nextPiece() {
				return c.yield(), nil
			}
		case c.offset < c.view.End:
			return c.nextBlock(ctx)
		default:
			if err := c.lookFurther(ctx); err != nil {
				return nil, err
			}
		}
	}
}

func (c *Cursor) yield() *Span {
	if c.offset = c.span.End; c.offset == c.view.End {
		c.span.RotatesTo = c.view.Next
	}
	c.between = c.span.Kind != SpanTransaction || c.span.Ends
	if c.span.Begins {
		c.begun = c.span.Position.Offset
	}
	c.span.begun = c.begun
	return &c.span
}

// nextPiece reports false for a piece that lies before the cursor.
func (c *Cursor) nextPiece() bool {
	offset, data := c.splitter.next(&c.span)
	if c.span.End <= c.offset {
		return false
	}
	c.span.Begins = c.span.Begins && offset == c.offset
	c.data = data[c.offset-offset:]
	return true
}

func (c *Cursor) nextBlock(ctx context.Context) (*Span, error) {
	if c.block++; c.block >= c.index.Len() || c.index.Block(c.block).Offset != c.offset {
		c.block = c.index.Find(c.offset)
	}
	b := c.index.Block(c.block)
	if b.Has(index.Damaged) {
		return nil, c.passDamage(ctx)
	}
	c.span.describe(b, c.offset)
	c.span.block, c.span.index = b, c.index
	if !c.fromDisk && (c.between || b.Has(index.Continued|index.Unfinished)) {
		c.data = c.view.Tail.Slice(c.offset, b.End)
	}
	return c.yield(), nil
}

// Skip lengthens the SpanRun that Next last returned, for a reader that has no use
// for it, over the runs after it in the file of which has holds every transaction.
// That is far quicker than a call of Next for each. Only the span's End
// and RotatesTo change, and it must not be sent or split.
func (c *Cursor) Skip(has gtid.Set) {
	const special = index.Loose | index.Anonymous | index.Continued | index.Unfinished | index.Oversized | index.Damaged
	if c.span.Kind != SpanRun || c.span.block == nil || c.stale {
		return
	}
	c.block = c.index.Pass(c.block+1, special, has) - 1
	c.span.End = c.index.Block(c.block).End
	c.yield()
}

func (c *Cursor) passDamage(ctx context.Context) error {
	v, next := c.view, c.successor(c.archive.files.List())
	if next != nil {
		// Naming what is lost takes the rest of this file and the next one's head.
		if whole, err := c.file.Whole(ctx); err == nil {
			v = whole
		}
		_, _ = next.Head(ctx)
	}
	problem := c.archive.files.Continuity.DamageAt(c.file, c.view, c.offset, nil)
	problem.Missing = c.archive.files.Continuity.LostIn(c.file, v, next)
	if problem.Position.Offset == binlog.FirstOffset && v.InBucket() {
		problem.Missing.AddSet(v.GTIDs) // the catalog still says what a lost object held
	}
	c.offset, c.between, c.begun = problem.Resume.Offset, true, 0
	return problem
}

func (c *Cursor) successor(l *logfile.List) *logfile.File {
	if i := l.After(c.file.Number); i < len(l.Files) {
		return l.Files[i]
	}
	return nil
}

// lookFurther finds more to read, in this file or the next, or returns io.EOF.
func (c *Cursor) lookFurther(ctx context.Context) error {
	// The listing comes first: if it has a later file, this one is whole.
	l := c.archive.files.List()
	if c.archive.files.CutSince(c.resets) {
		return ErrCut
	} else if l.Resets != c.resets {
		return logfile.NotFound("the newest binlog was removed, cut or replaced, as by RESET BINARY LOGS, so the history after %s is gone; "+
			"check where this reader stands, and start it again", c.file.At(c.offset))
	}
	if err := c.reach(ctx); err != nil || c.offset < c.view.End {
		return err
	}
	next := c.successor(l)
	if next == nil {
		c.reader.Release()
		return io.EOF
	}
	return c.cross(ctx, next, next == l.Newest())
}

// reach takes the file's latest view, indexed past the cursor if it can be.
func (c *Cursor) reach(ctx context.Context) error {
	for {
		if _, err := c.file.Through(ctx, c.offset); err != nil {
			return err
		}
		if c.file.View() == c.view {
			return nil
		}
		v, x, err := c.file.Load(ctx)
		switch {
		case err != nil:
			return err
		case v.End <= c.offset && !v.Complete:
			continue
		case c.view != nil && c.view.Usable() && v.Usable() && (v.End < c.offset || string(v.Description) != string(c.view.Description)):
			return logfile.Removed(c.file.Name)
		}
		c.view, c.index = v, x
		return nil
	}
}

func (c *Cursor) cross(ctx context.Context, next *logfile.File, isNewest bool) error {
	if c.file.Removed() && c.archive.files.List().Named(c.file.Name) != nil {
		return logfile.Removed(c.file.Name) // its replacement may be longer
	}
	v, err := next.Head(ctx)
	if err != nil {
		return err
	}
	if isNewest && v.AwaitsHead() {
		c.reader.Release()
		return io.EOF
	}
	// Where GTIDs do not prove that the file comes next, its Rotate or its own GTIDs may tell.
	if after := c.view.After(); c.fromDisk || c.view.LacksGTIDs() || !after.Covers(v.Previous) || !v.Previous.Covers(after) {
		if v, err = next.Whole(ctx); err != nil {
			return err
		}
	}
	gap, unlogged := c.archive.files.Continuity.Cross(ctx, c.file, next, c.view, v)
	switch {
	case gap == nil:
		c.omitted = c.omitted.Union(continuity.Omitted(c.view, v))
	case c.gapPassed:
		c.omitted = c.archive.files.Continuity.OmittedBefore(next)
	default:
		c.gapPassed = true
		return gap
	}
	if b := c.archive.bucket; b != nil {
		b.PrefetchAfter(c.file)
	}
	return c.enter(ctx, next, binlog.FirstOffset, unlogged)
}

// enter moves to an offset in f, which the caller has checked.
func (c *Cursor) enter(ctx context.Context, f *logfile.File, offset int64, unlogged gtid.Set) error {
	entered := Cursor{archive: c.archive, resets: c.resets, fromDisk: c.fromDisk, file: f, offset: offset, omitted: c.omitted}
	_, err := f.ThroughFirstTransaction(ctx)
	if err == nil {
		err = entered.reach(ctx)
	}
	if err == nil {
		err = entered.openFile()
	}
	if err != nil {
		return err
	}
	c.reader.Close()
	*c = entered
	switch v := c.view; {
	case v.Usable():
		previous := c.archive.withUnlogged(v.Previous.Union(c.omitted))
		c.head = &Head{Description: v.Description, Format: v.Format, Previous: previous, Unlogged: unlogged, FirstGTID: v.FirstGTID}
		c.between = offset == v.End
	case len(v.Damage) > 0:
		c.offset = v.Damage[0].Offset
	default:
		return f.HeadlessProblem(v)
	}
	return nil
}

// Release gives back what the cursor has read ahead, before a long wait. It has no effect while a
// run is being split. The span that Next last returned must not be sent or split afterwards.
func (c *Cursor) Release() {
	if len(c.splitter.data) > 0 {
		return
	}
	c.reader.Release()
	view := *c.view
	view.Tail = logfile.Tail{}
	c.view, c.data, c.splitter = &view, nil, splitter{}
}

// IsInFrames reports whether the current file is compressed, encrypted or in a bucket. After Release, reading
// on in such a file repeats work.
func (c *Cursor) IsInFrames() bool { return c.reader.Framed() }

// Close releases the cursor's file and memory.
func (c *Cursor) Close() { c.reader.Close() }
