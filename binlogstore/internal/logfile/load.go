package logfile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"weak"

	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/sidecar"
)

// ReadSummary returns the summary in a file's stored index, and the stamp of that index.
func (e *Env) ReadSummary(name string) (summary *index.Summary, stamp index.Stamp, err error) {
	err = e.Sidecars.Read(name, sidecar.BlockIndex, func(stored io.Reader) (err error) {
		summary, stamp, err = index.ReadSummary(stored)
		return err
	})
	return summary, stamp, err
}

// indexOf returns the blocks of v, a view of a file on disk, or nil if they were only in
// a sidecar and are there no longer. The caller holds f.mu.
func (f *File) indexOf(v *View) *index.Index {
	if v.index != nil {
		return v.index
	}
	if x := f.blocks.Value(); describes(x, v.Summary) {
		return x
	}
	x, err := v.Location.LoadIndex(context.Background(), v.Summary)
	if err != nil {
		return nil
	}
	f.blocks = weak.Make(x)
	return x
}

// StoredIndex returns the index that was stored for the file, or nil if there is none that can be trusted.
func (f *File) StoredIndex() *index.Index {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.suspect.Load() {
		return nil
	}
	return f.indexOf(f.View())
}

// Load returns the current view with its blocks. It holds no lock while it reads them,
// or a slow bucket could hold up a purge, and so fetching.
//
// For a lost object it returns a view of the caller's own, which is all damage. The
// next reader looks again, and so finds one that has been put back.
func (f *File) Load(ctx context.Context) (*View, *index.Index, error) {
	v := f.View()
	if v.index != nil {
		return v, v.index, nil
	}
	if x := f.shareIndex(v, nil); x != nil {
		return v, x, nil
	}
	x, err := v.Location.LoadIndex(ctx, v.Summary)
	switch lost, isLost := errors.AsType[LostError](err); {
	case isLost:
		x = index.Lost(*v.Summary, lost)
		f.NoteLost(lost)
		return &View{Summary: &x.Summary, index: x, Location: v.Location, Size: v.Size, Complete: true}, x, nil
	case errors.Is(err, errNoIndex):
		return f.loadRebuilt(ctx, v)
	case err != nil:
		return nil, nil, err
	}
	x = f.shareIndex(v, x)
	if v.Corruption != nil && v.Corruption.objectLost {
		f.SetCorruption(nil)
		return f.Load(ctx)
	}
	return v, x, nil
}

// shareIndex returns the blocks of v that another reader holds, or else offers x to the next.
func (f *File) shareIndex(v *View, x *index.Index) *index.Index {
	f.mu.Lock()
	defer f.mu.Unlock()
	if shared := f.blocks.Value(); describes(shared, v.Summary) {
		return shared
	}
	if x != nil && f.View() == v {
		f.blocks = weak.Make(x)
	}
	return x
}

// loadRebuilt is load for a view whose stored index is gone.
func (f *File) loadRebuilt(ctx context.Context, seen *View) (*View, *index.Index, error) {
	rebuilt, err := f.rebuildUnlessChanged(ctx, seen)
	if errors.Is(err, fs.ErrNotExist) {
		if err = f.relocate(ctx, seen.Location.Path()); err == nil {
			_, err = f.Whole(ctx)
		}
	}
	switch {
	case err != nil:
		return nil, nil, err
	case rebuilt == nil:
		return f.Load(ctx)
	default:
		return rebuilt, rebuilt.index, nil
	}
}

// rebuildUnlessChanged returns nil if another reader has replaced seen.
func (f *File) rebuildUnlessChanged(ctx context.Context, seen *View) (*View, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.View() != seen {
		return nil, nil
	}
	if err := f.rebuild(ctx); err != nil {
		return nil, err
	}
	v := f.View()
	f.store()
	return v, nil
}

// LoadWhole is Load for a view that is complete.
func (f *File) LoadWhole(ctx context.Context) (*View, *index.Index, error) {
	if _, err := f.Whole(ctx); err != nil {
		return nil, nil, err
	}
	return f.Load(ctx)
}

// KeepIndex stores the index if it is complete and has changed.
func (f *File) KeepIndex() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.store()
}

// store is KeepIndex for a caller that holds f.mu. Once an older file's blocks
// are stored they leave memory, which so grows only with the number of files.
func (f *File) store() {
	v := f.View()
	if !v.Complete || v.index == nil || v.Description == nil || len(v.Damage) > 0 || f.Removed() || f.IsActive() {
		return
	}
	stamp := v.stamp()
	if f.suspect.Load() || v.Corruption != nil {
		stamp.Modified = 0 // so that whoever loads the index checks the file against it
	}
	if stamp != f.kept {
		if err := f.env.Sidecars.Write(f.Name, sidecar.BlockIndex, v.index.Encode(stamp)); err != nil {
			f.env.Log.WithError(err).Debug("the index stays in memory")
			return
		}
		f.kept = stamp
	}
	if !f.IsNewest() {
		summary := *v.Summary
		summary.Previous = f.env.Histories.Share(summary.Previous)
		f.blocks = weak.Make(v.index)
		f.view.Store(&View{Summary: &summary, Location: v.Location, Size: v.Size, Complete: true, Corruption: v.Corruption})
	}
}
