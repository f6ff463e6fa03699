package binlogstore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/protocol/gtid"
)

type importStep struct {
	*input
	action ImportAction
	// appends is whether a copy goes at the archive's end.
	appends bool
	leftOut gtid.Set
}

// An importPlan works out, without changing anything, what the archive will be.
type importPlan struct {
	w     *Writer
	steps []importStep
	// files are the archive's once the steps so far are done, and history all
	// that they account for. Those that are in the archive now have no path.
	files   []*input
	history gtid.Set
	// rewritten is whether the last file is one that a Rewriter will make.
	rewritten bool
}

func (w *Writer) planImport(ctx context.Context, inputs []*input) ([]importStep, error) {
	p := &importPlan{w: w}
	for _, f := range w.archive.listing.Load().files {
		v, err := f.whole(ctx)
		if err != nil {
			return nil, err
		}
		p.files = append(p.files, &input{file: f, view: v})
	}
	// The longest copy of a file comes first, and makes the others needless.
	slices.SortStableFunc(inputs, func(a, b *input) int {
		return cmp.Or(cmp.Compare(a.file.number, b.file.number), cmp.Compare(b.view.End, a.view.End))
	})
	rest, err := p.placeOwnFiles(ctx, inputs)
	if err != nil {
		return nil, err
	}
	if last := p.last(); last != nil && last.path == "" && w.err != nil {
		return nil, w.err
	}
	for _, in := range slices.Backward(p.files) {
		if in.view.HeadRead {
			p.history = in.view.After()
			break
		}
	}
	if err := p.checkOneHistory(inputs); err != nil {
		return nil, err
	}
	for len(rest) > 0 && err == nil {
		rest, err = p.extend(ctx, rest)
	}
	return p.steps, err
}

func (p *importPlan) last() *input {
	if len(p.files) == 0 {
		return nil
	}
	return p.files[len(p.files)-1]
}

// placeOwnFiles plans for the inputs that are copies of the archive's files, or
// missing from among them, and returns the others.
func (p *importPlan) placeOwnFiles(ctx context.Context, inputs []*input) (rest []*input, err error) {
	// A file is known by a neighbour, which may have to be placed first: so go
	// forwards, and then backwards.
	for range 2 {
		rest = nil
		for _, in := range inputs {
			if placed, err := p.place(ctx, in); err != nil {
				return nil, err
			} else if !placed {
				rest = append(rest, in)
			}
		}
		slices.Reverse(rest)
		inputs = rest
	}
	return rest, nil
}

func (p *importPlan) place(ctx context.Context, in *input) (bool, error) {
	if last := p.last(); last == nil || in.file.base != last.file.base || in.file.number > last.file.number {
		return false, nil
	}
	i, exists := slices.BinarySearchFunc(p.files, in.file.number, func(f *input, n uint64) int { return cmp.Compare(f.file.number, n) })
	action, replaced := ImportCopy, 0
	if exists {
		var err error
		if action, err = p.compare(ctx, p.files[i], in); action == "" || err != nil {
			return false, err
		}
		replaced = 1
	}
	if action != ImportSkip {
		if !p.fits(in, i-1, i+replaced, exists && p.files[i].view.usable()) {
			return false, nil
		}
		p.files = slices.Replace(p.files, i, i+replaced, in)
	}
	p.steps = append(p.steps, importStep{input: in, action: action})
	return true, nil
}

// fits reports whether in joins those of the files before and after it that are
// its neighbours by number. Unless it is known to belong, one of them must be.
func (p *importPlan) fits(in *input, before, after int, belongs bool) bool {
	if before >= 0 && p.files[before].file.number+1 == in.file.number && !belongs {
		if belongs = joins(p.files[before], in); !belongs {
			return false
		}
	}
	if after < len(p.files) && p.files[after].file.number == in.file.number+1 {
		return joins(in, p.files[after])
	}
	return belongs || len(p.files) == 1 && after == 1
}

// joins reports whether next is the very file that followed prev on their server.
func joins(prev, next *input) bool {
	if !prev.view.usable() || !next.view.usable() {
		return true // damage hides the answer
	}
	gap, unlogged := jointOf(prev.file, next.file, prev.view, next.view)
	sameServer := prev.view.Description.ServerID() == next.view.Description.ServerID()
	repeats := !unreached(prev.view.After(), next.view.Previous).IsEmpty()
	return gap == nil && !repeats && (sameServer || unlogged.IsEmpty() && !next.view.Previous.IsEmpty())
}

// compare returns what to do with an input that has the name of a file, or "" if
// it is another file.
func (p *importPlan) compare(ctx context.Context, own, in *input) (ImportAction, error) {
	if own.view.usable() && !bytes.Equal(own.view.Description, in.view.Description) {
		return "", nil
	}
	if own.path != "" {
		return "", nil // the longest copy has been taken; its GTIDs will judge this one
	}
	_, x, err := own.file.load(ctx)
	if err != nil {
		return "", err
	}
	same, err := p.matches(in.path, x, in.view.End)
	if !same || err != nil {
		return "", err
	}
	sound, err := p.matches(own.view.stored.path, x, x.End)
	soundEnd := x.End
	if n := len(x.Damage); n > 0 && x.Damage[n-1].End == x.End {
		soundEnd = x.Damage[n-1].Offset
	}
	if in.view.End > x.End || (!sound || len(x.Damage) > 0) && in.view.End >= soundEnd {
		return ImportReplace, err
	}
	if in.view.End < x.End && !unreached(in.view.GTIDs, own.view.After()).IsEmpty() {
		return "", err // it differs in its last, partial block
	}
	return ImportSkip, err
}

// matches reports whether a file has the sound blocks of x that lie before end.
func (p *importPlan) matches(path string, x *index.Index, end int64) (bool, error) {
	content, err := openContent(p.w.archive.fs, path)
	if err != nil {
		return false, err
	}
	defer content.Close()
	for i := 0; i < x.Len() && x.Block(i).End <= end && err == nil; i++ {
		if !x.Block(i).Has(index.Damaged) {
			err = streamBlock(content, x.Block(i), io.Discard)
		}
	}
	if isMismatch(err) {
		return false, nil
	}
	return err == nil, err
}

// checkOneHistory refuses a fork: some one server must have had all of it.
func (p *importPlan) checkOneHistory(inputs []*input) error {
	fullest, name := p.history, "the archive"
	for _, in := range inputs {
		if after := in.view.After(); unreached(fullest, after).IsEmpty() {
			fullest, name = after, in.path
		}
	}
	for _, in := range inputs {
		if extra := unreached(in.view.GTIDs, fullest); !extra.IsEmpty() {
			return fmt.Errorf("the histories cannot be joined: %s has %.300s, which %s lacks, and lacks its %.300s; "+
				"leave one side's files out, or import them into another folder", in.path, extra, name, unreached(fullest, in.view.After()))
		}
	}
	return nil
}

// extend plans for the input that comes next, and returns the others.
func (p *importPlan) extend(ctx context.Context, rest []*input) ([]*input, error) {
	i, action := p.next(rest)
	in := rest[i]
	step := importStep{input: in, action: action, appends: action == ImportCopy}
	if action != ImportCopy {
		if err := p.checkRewritable(ctx, in); err != nil {
			return nil, err
		}
		if step.leftOut = p.leftOut(in); unreached(in.view.GTIDs, p.history).IsEmpty() {
			step.action = ImportSkip
		}
	}
	if step.action != ImportSkip {
		p.files, p.rewritten = append(p.files, in), action == ImportRewrite
		p.history.AddSet(unreached(in.view.After(), p.history))
	}
	p.steps = append(p.steps, step)
	return slices.Delete(rest, i, i+1), nil
}

// next prefers the file that simply continues the sequence, and then the one that
// begins earliest.
func (p *importPlan) next(rest []*input) (int, ImportAction) {
	last := p.last()
	if last != nil && !p.rewritten {
		if i := slices.IndexFunc(rest, func(in *input) bool { return in.file.base == last.file.base && joins(last, in) }); i >= 0 {
			return i, ImportCopy
		}
	}
	first := 0
	for i, in := range rest {
		a, b := in.view.Previous, rest[first].view.Previous
		follows := last != nil && unreached(a, p.history).IsEmpty()
		if earlier := unreached(a, b).IsEmpty() && !unreached(b, a).IsEmpty(); earlier || follows && !unreached(b, p.history).IsEmpty() {
			first = i
		}
	}
	if last == nil && fetchedName.MatchString(rest[first].file.name) {
		return first, ImportCopy
	}
	return first, ImportRewrite
}

func (p *importPlan) checkRewritable(ctx context.Context, in *input) error {
	v, last := in.view, p.last()
	if last == nil {
		p.history = v.Previous.Clone()
	} else if flavor := last.view.Format.Flavor(); flavor != v.Format.Flavor() {
		return fmt.Errorf("%s is %s's, and the archive is %s's; import it into another folder", in.path, v.Format.Flavor(), flavor)
	}
	if v.Transactions > 0 && p.hasCopyOf(in) {
		return nil
	}
	if v.Transactions > 0 && (v.FirstGTID.IsZero() || v.LastGTID.IsZero()) || last != nil && last.view.Transactions > 0 && last.view.LastGTID.IsZero() {
		return fmt.Errorf("%s does not continue the archive's files by name, and without GTIDs nothing else can show where it belongs; "+
			"add the files in between, under their own names, or import it into another folder", in.path)
	}
	if missing := unreached(v.Previous, p.history); !missing.IsEmpty() {
		return fmt.Errorf("%s comes after transactions that neither the archive nor the other files have: %s; add the files that hold them",
			in.path, describeMissing(missing))
	}
	return p.checkOverlap(ctx, in)
}

// hasCopyOf reports whether a file with in's name and head is planned already.
func (p *importPlan) hasCopyOf(in *input) bool {
	return in.view.GTIDs.IsEmpty() && slices.ContainsFunc(p.files, func(f *input) bool {
		return f.path != "" && f.file.name == in.file.name && bytes.Equal(f.view.Description, in.view.Description)
	})
}

// checkOverlap compares the last transaction from each server that the input and
// the archive share. Once two histories have parted, all later ones differ.
func (p *importPlan) checkOverlap(ctx context.Context, in *input) error {
	for _, f := range p.files {
		for _, g := range lastShared(f.view, in.view) {
			theirs, errTheirs := p.fingerprint(ctx, in, g)
			ours, errOurs := p.fingerprint(ctx, f, g)
			if err := errors.Join(errTheirs, errOurs); err != nil && !errors.Is(err, ErrNotFound) {
				return err
			} else if err == nil && theirs != ours {
				return fmt.Errorf("the histories cannot be joined: %s names one transaction in %s and another in %s; "+
					"leave one side's files out, or import them into another folder", g, in.path, cmp.Or(f.path, "the archive"))
			}
		}
	}
	return nil
}

func lastShared(a, b *view) (shared []gtid.GTID) {
	if a.GTIDs.Flavor() != gtid.MariaDB {
		return a.GTIDs.Subtract(a.GTIDs.Subtract(b.GTIDs)).LastOfEach()
	}
	for _, g := range append(a.GTIDs.Tips(), b.GTIDs.Tips()...) {
		if a.GTIDs.Reached(g) && b.GTIDs.Reached(g) && !a.Previous.Reached(g) && !b.Previous.Reached(g) {
			shared = append(shared, g)
		}
	}
	return shared
}

func (p *importPlan) fingerprint(ctx context.Context, in *input, g gtid.GTID) (f fingerprint, err error) {
	if in.path == "" {
		return p.w.archive.fingerprint(ctx, g)
	}
	err = p.w.archive.withInput(ctx, in.path, func(loose *Archive, _ *file) (err error) {
		f, err = loose.fingerprint(ctx, g)
		return err
	})
	return f, err
}

// leftOut returns the input's transactions that the history accounts for and no
// file holds.
func (p *importPlan) leftOut(in *input) gtid.Set {
	if in.view.GTIDs.Flavor() == gtid.MariaDB {
		return gtid.SetOf(slices.DeleteFunc(in.view.GTIDs.Tips(), func(g gtid.GTID) bool {
			return !p.history.Reached(g) || slices.ContainsFunc(p.files, func(f *input) bool {
				return f.view.GTIDs.Reached(g) && !f.view.Previous.Reached(g)
			})
		})...)
	}
	known := in.view.GTIDs.Subtract(unreached(in.view.GTIDs, p.history))
	for _, f := range p.files {
		known = known.Subtract(f.view.GTIDs)
	}
	return known
}
