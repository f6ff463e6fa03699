package logfile

import (
	"context"
	"errors"
	"fmt"

	"github.com/binlogd/binlogd/binlogstore/internal/encryption"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// KeepsIndex reports whether the index says more about a mismatch than a new one would.
func (f *File) KeepsIndex(r *Reader, mismatch error) bool {
	if r.Framed() && errors.Is(mismatch, localdir.ErrDecompress) {
		return true // a new index would end at this frame, and so lose the valid ones after it
	}
	// The index has the only checksums, or was made from the bytes as they arrived.
	v := f.View()
	return !v.Format.Checksum || f.IsActive() || v.InBucket()
}

// Reindex builds the index afresh, unless another reader has replaced stale.
func (f *File) Reindex(ctx context.Context, stale *index.Index) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if v := f.View(); v.index != nil && v.index != stale && len(v.Damage) > len(stale.Damage) {
		return nil
	}
	if f.View().InBucket() {
		return nil
	}
	if err := f.rebuild(ctx); err != nil {
		return err
	}
	f.store()
	return nil
}

// MarkCorrupt records that a block does not match the index, and returns the problem.
func (f *File) MarkCorrupt(b *index.Block, mismatch error) *Problem {
	cause := fmt.Errorf("the bytes from there to %d are not those that were indexed", b.End)
	if lost, ok := errors.AsType[LostError](mismatch); ok {
		cause = lost
	} else if unauthentic, ok := errors.AsType[encryption.DamagedError](mismatch); ok {
		cause = unauthentic
	}
	problem := f.DamageProblem(index.Damage{Offset: b.Offset, At: b.Offset, End: b.End, Cause: cause})
	f.SetCorruption(problem)
	return problem
}

// SetCorruption records damage that only the index can show. Nil clears it.
func (f *File) SetCorruption(problem *Problem) {
	f.mu.Lock()
	defer f.mu.Unlock()
	v := *f.View()
	v.Corruption = problem
	f.view.Store(&v)
}

// NoteLost records that the file's object is missing from the bucket, or unreadable.
func (f *File) NoteLost(cause error) {
	v := f.View()
	problem := f.DamageProblem(index.Damage{Offset: binlog.FirstOffset, At: binlog.FirstOffset, End: v.End, Cause: cause})
	problem.Missing, problem.objectLost = v.GTIDs, true
	if v.Corruption == nil || v.Corruption.Message != problem.Message {
		f.SetCorruption(problem)
	}
}

// A LostError says that an object is missing or damaged for good. It is damage, and
// any other failure of the bucket is not.
type LostError struct{ Message string }

func (e LostError) Error() string { return e.Message }

func (LostError) Unwrap() error { return localdir.ErrDecompress }

// FirstDamage returns what is known to be wrong with the file after offset, or nil.
func (f *File) FirstDamage(v *View, offset int64) *Problem {
	for _, d := range v.Damage {
		if d.End > offset {
			return f.DamageProblem(d)
		}
	}
	switch {
	case v.Corruption != nil && v.Corruption.Resume.Offset > offset:
		return v.Corruption
	case v.End == 0:
		return f.HeadlessProblem(v)
	}
	return nil
}
