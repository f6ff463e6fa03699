package binlogstore

import (
	"context"
	"errors"
	"io"

	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// Verify reads every byte from a position on, or from the start for the zero
// Position, and returns the gaps and damage in order. progress, if not nil, is
// told each position reached.
func (a *Archive) Verify(ctx context.Context, from binlog.Position, progress func(binlog.Position)) ([]*Problem, error) {
	l := a.listing.Load()
	first, err := l.resolve(from.File)
	if err != nil {
		return nil, err
	}
	c := &Cursor{archive: a, resets: l.resets, fromDisk: true}
	defer c.Close()
	var problems []*Problem
	for err = c.enter(ctx, first, max(from.Offset, binlog.FirstOffset), gtid.Set{}); !errors.Is(err, io.EOF); err = c.verifyNext(ctx, progress) {
		if problem, ok := errors.AsType[*Problem](err); ok {
			problems = append(problems, c.placed(problem))
		} else if err != nil && !errors.Is(err, ErrReindexed) {
			return problems, err
		}
	}
	return problems, nil
}

// placed is resumingIn for a problem that the cursor has just come to.
func (c *Cursor) placed(p *Problem) *Problem {
	if p.Kind != ProblemDamage || c.file == nil || p.Position.File != c.file.name {
		return p
	}
	return c.file.resumingIn(c.successor(c.archive.listing.Load()), p)
}

func (c *Cursor) verifyNext(ctx context.Context, progress func(binlog.Position)) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	span, err := c.Next(ctx)
	if err != nil {
		return err
	}
	if progress != nil {
		progress(c.file.at(span.End))
	}
	return c.Send(ctx, io.Discard)
}
