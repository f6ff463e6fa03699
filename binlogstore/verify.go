package binlogstore

import (
	"context"
	"errors"
	"io"

	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// VerifyOptions say what to verify. The zero value stands for the whole archive.
type VerifyOptions struct {
	// From is where to begin. No file name means the oldest file.
	From binlog.Position
	// Progress, if not nil, is told each position reached.
	Progress func(binlog.Position)
}

// Verify reads every byte up to the archive's end, and returns the gaps and damage
// in order.
func (a *Archive) Verify(ctx context.Context, opts VerifyOptions) ([]*Problem, error) {
	l := a.listing.Load()
	first, err := l.resolve(opts.From.File)
	if err != nil {
		return nil, err
	}
	c := &Cursor{archive: a, resets: l.resets, fromDisk: true}
	defer c.Close()
	var problems []*Problem
	for err = c.enter(ctx, first, max(opts.From.Offset, binlog.FirstOffset), gtid.Set{}); !errors.Is(err, io.EOF); err = c.verifyNext(ctx, opts.Progress) {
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
