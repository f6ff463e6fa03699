package importer

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/binlogstore/internal/manifest"
)

// placeOwnFiles plans for the inputs that are copies of the archive's files, or
// missing from among them, and returns the others.
func (p *importPlan) placeOwnFiles(ctx context.Context, inputs []*input) (rest []*input, err error) {
	// A file is known by a neighbor, which may have to be placed first: so go
	// forwards, and then backwards.
	for _, direction := range []int{1, -1} {
		sortInputs(inputs, direction)
		rest = nil
		for _, in := range inputs {
			if placed, err := p.place(ctx, in); err != nil {
				return nil, err
			} else if !placed {
				rest = append(rest, in)
			}
		}
		inputs = rest
	}
	sortInputs(rest, 1)
	return rest, nil
}

// sortInputs goes by number. The longest copy of a file comes first, and makes the
// others needless.
func sortInputs(inputs []*input, direction int) {
	slices.SortStableFunc(inputs, func(a, b *input) int {
		return cmp.Or(direction*cmp.Compare(a.file.Number, b.file.Number), cmp.Compare(b.view.End, a.view.End))
	})
}

func (p *importPlan) place(ctx context.Context, in *input) (bool, error) {
	if last := p.last(); last == nil || in.file.Base != last.file.Base || in.file.Number > last.file.Number {
		return false, nil
	}
	i, exists := slices.BinarySearchFunc(p.files, in.file.Number, func(f *input, n uint64) int { return cmp.Compare(f.file.Number, n) })
	action, replaced := Copy, 0
	if exists {
		var err error
		if action, err = p.compare(ctx, p.files[i], in); action == "" || err != nil {
			return false, err
		}
		replaced = 1
	}
	if action != Skip {
		if !p.fits(in, i-1, i+replaced, exists && p.files[i].view.Usable()) {
			return false, nil
		}
		in.rewritten = p.originOf(in).File != ""
		p.files = slices.Replace(p.files, i, i+replaced, in)
	}
	p.steps = append(p.steps, importStep{input: in, action: action})
	return true, nil
}

func (p *importPlan) originOf(in *input) manifest.Origin {
	return p.archive.Manifest().OriginOf(in.file.Number)
}

// fits reports whether in can go between two of the files, either of which may lie
// outside the list. Unless it is known to belong, it must adjoin one of them.
//
// Another server's file may match by name and GTIDs, but its positions are not
// those that replicas know.
func (p *importPlan) fits(in *input, before, after int, belongs bool) bool {
	rightServer := belongs || p.originOf(in).Source.ServerID == in.serverID()
	adjoins := belongs || len(p.files) == 1 && after == 1
	accepts := func(prev, next, neighbor *input) bool {
		if prev.view.NextNumber(prev.file.Number) != next.file.Number {
			return !repeats(prev, next)
		}
		adjoins, rightServer = true, rightServer || neighbor.view.Usable() && neighbor.serverID() == in.serverID()
		return p.joins(prev, next)
	}
	return (before < 0 || belongs || accepts(p.files[before], in, p.files[before])) &&
		(after == len(p.files) || accepts(in, p.files[after], p.files[after])) && adjoins && rightServer
}

// repeats reports whether next could hold transactions of prev, or of files before it.
func repeats(prev, next *input) bool {
	return prev.view.Usable() && next.view.Usable() && !prev.view.After().Unreached(next.view.Previous).IsEmpty()
}

// joins reports whether next is the very file that followed prev on their server.
func (p *importPlan) joins(prev, next *input) bool {
	if prev.file.Base != next.file.Base || prev.view.NextNumber(prev.file.Number) != next.file.Number {
		return false
	}
	if !prev.view.Usable() || !next.view.Usable() {
		return true // damage hides the answer
	}
	gap, unlogged := p.archive.Continuity.BetweenViews(prev.file, next.file, prev.view, next.view)
	switch {
	case gap != nil || repeats(prev, next) || prev.view.Format.Flavor() != next.view.Format.Flavor():
		return false
	case prev.serverID() != next.serverID():
		return unlogged.IsEmpty() && !next.view.Previous.IsEmpty() && next.before.Beyond(prev.view.After()).IsEmpty()
	case unlogged.IsEmpty():
		return true
	}
	// An old server's head also lists what SET gtid_purged has added. But clones share a server id,
	// so that is believed only of transactions that no file at hand could bring.
	return !prev.rewritten && !next.rewritten && !slices.ContainsFunc(p.inputs, func(in *input) bool {
		return in != prev && in != next && !in.view.GTIDs.Unreached(prev.view.After()).Equal(in.view.GTIDs.Unreached(next.view.Previous))
	})
}

// compare returns what to do with an input that has the name of a file, or "" if
// it is another file.
func (p *importPlan) compare(ctx context.Context, own, in *input) (Action, error) {
	if own.view.Usable() && !bytes.Equal(own.view.Description, in.view.Description) {
		return "", nil
	}
	if own.path != "" {
		return "", nil // the longest copy has been taken; its GTIDs will judge this one
	}
	_, x, err := own.file.Load(ctx)
	if err != nil {
		return "", err
	}
	same, err := matches(ctx, func() (localdir.Content, error) { return localdir.OpenContent(p.archive.FS, in.path) }, x, in.view.End)
	if !same || err != nil {
		return "", err
	}
	valid, err := matches(ctx, own.file.Open, x, x.End)
	validEnd := x.End
	if n := len(x.Damage); n > 0 && x.Damage[n-1].End == x.End {
		validEnd = x.Damage[n-1].Offset
	}
	if in.view.End > x.End || (!valid || len(x.Damage) > 0) && in.view.End >= validEnd {
		return Replace, err
	}
	if in.view.End < x.End && !in.view.GTIDs.Unreached(own.view.After()).IsEmpty() {
		return "", err // it differs in its last, partial block
	}
	return Skip, err
}

// matches reports whether a file has the valid blocks of x that lie before end.
func matches(ctx context.Context, open func() (localdir.Content, error), x *index.Index, end int64) (bool, error) {
	content, err := open()
	if err != nil {
		return false, err
	}
	defer content.Close()
	for i := 0; i < x.Len() && x.Block(i).End <= end && err == nil; i++ {
		if err = context.Cause(ctx); err == nil && !x.Block(i).Has(index.Damaged) {
			err = logfile.StreamBlock(content, x.Block(i), io.Discard)
		}
	}
	if localdir.IsMismatch(err) {
		return false, nil
	}
	return err == nil, err
}
