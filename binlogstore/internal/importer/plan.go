package importer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/binlogstore/internal/manifest"
	"github.com/binlogd/binlogd/binlogstore/internal/rewrite"
	"github.com/binlogd/binlogd/protocol/gtid"
)

type importStep struct {
	*input
	action Action
	// appends is whether a copy goes at the archive's end.
	appends bool
	leftOut gtid.Set
}

// An importPlan works out, without changing anything, what the archive will be.
type importPlan struct {
	*Importer
	inputs []*input
	steps  []importStep
	// files are the archive's once the steps so far are done, and history all
	// that they account for.
	files   []*input
	history gtid.Set
	// index follows files from when only their end changes.
	index *gtidIndex
}

func (im *Importer) planImport(ctx context.Context, inputs []*input) ([]importStep, error) {
	p := &importPlan{Importer: im}
	if err := p.readArchive(ctx); err != nil {
		return nil, err
	}
	for _, in := range inputs {
		if in.view.AwaitsHead() { // as is the file that a copying tool has only just begun
			p.steps = append(p.steps, importStep{input: in, action: Skip})
		} else {
			p.inputs = append(p.inputs, in)
		}
	}
	restoreOmitted(slices.Concat(p.files, p.inputs))
	rest, err := p.placeOwnFiles(ctx, slices.Clone(p.inputs))
	if err != nil {
		return nil, err
	}
	if last := p.last(); last != nil && last.path == "" && im.w.Err() != nil {
		return nil, im.w.Err()
	}
	for _, in := range slices.Backward(p.files) {
		if in.view.HeadRead {
			p.history = in.view.After()
			break
		}
	}
	p.inferDumps()
	err = cmp.Or(p.checkOneFlavor(), p.checkOneHistory())
	p.index = newGTIDIndex(p.files)
	for queue := newImportQueue(rest); !queue.isEmpty() && err == nil; {
		err = p.extend(ctx, queue)
	}
	return p.steps, err
}

func (p *importPlan) readArchive(ctx context.Context) (err error) {
	for _, f := range p.archive.List().Files {
		own := &input{file: f}
		if own.view, err = f.Whole(ctx); err != nil {
			return err
		}
		if own.before, err = p.reader.HistoryBefore(ctx, f, own.view); err != nil {
			return err
		}
		own.rewritten = p.originOf(own).File != ""
		p.files = append(p.files, own)
	}
	return nil
}

func (p *importPlan) last() *input {
	if len(p.files) == 0 {
		return nil
	}
	return p.files[len(p.files)-1]
}

func (in *input) String() string { return cmp.Or(in.path, "the archive") }

func (p *importPlan) checkOneFlavor() error {
	var first *input
	for _, in := range slices.Concat(p.files, p.inputs) {
		if !in.view.Usable() {
			continue
		}
		if first = cmp.Or(first, in); in.view.Format.Flavor() != first.view.Format.Flavor() {
			return fmt.Errorf("%s is %s's, and %s is %s's; import it into another directory", in, in.view.Format.Flavor(), first, first.view.Format.Flavor())
		}
	}
	return nil
}

// inferDumps makes up for MySQL's heads, which leave out what a server was loaded with
// from a dump. A file comes after the lower numbers that other files show to exist.
func (p *importPlan) inferDumps() {
	known := p.history.Clone()
	for _, in := range p.inputs {
		known.AddSet(in.view.After())
	}
	unknown := gtid.Preceding(known)
	for _, in := range p.inputs {
		in.dumped = gtid.Preceding(in.view.After()).Subtract(unknown)
		in.before = in.before.Union(in.dumped)
	}
}

// after returns all that the input's server had at the file's end.
func (in *input) after() gtid.Set { return in.view.After().Union(in.dumped) }

func errForked(format string, args ...any) error {
	return fmt.Errorf("the histories cannot be joined: %s; leave one side's files out, or import them into another directory", fmt.Sprintf(format, args...))
}

// checkOneHistory refuses a fork: some one server must have had all of it.
func (p *importPlan) checkOneHistory() error {
	fullest, name := p.history, "the archive"
	for _, in := range p.inputs {
		if after := in.after(); after.Covers(fullest) {
			fullest, name = after, in.path
		}
	}
	for _, in := range p.inputs {
		if extra := in.view.GTIDs.Subtract(fullest); !extra.IsEmpty() {
			return errForked("%s has %.300s, which %s lacks, and lacks its %.300s", in, extra, name, fullest.Subtract(in.after()))
		}
	}
	return nil
}

// extend plans for the input that comes next, and takes it from the queue.
func (p *importPlan) extend(ctx context.Context, rest *importQueue) error {
	in, action := p.next(rest)
	rest.take(in)
	if p.last() == nil {
		p.history = in.before.Clone()
	}
	step := importStep{input: in, action: action, appends: action == Copy}
	if action != Copy {
		if err := p.checkRewritable(ctx, in); err != nil {
			return err
		}
		if step.leftOut = p.leftOut(in); in.view.GTIDs.Unreached(p.history).IsEmpty() {
			step.action = Skip
		}
	}
	if step.action != Skip {
		p.files, in.rewritten = append(p.files, in), action == Rewrite
		p.index.add(in)
		p.history.AddSet(in.view.After().Unreached(p.history))
	}
	p.steps = append(p.steps, step)
	return nil
}

// next prefers the file that simply continues the sequence, and then the one that
// begins earliest.
func (p *importPlan) next(rest *importQueue) (*input, Action) {
	last := p.last()
	if last == nil {
		return p.first(rest)
	}
	// What a Rewriter has yet to make has neither its input's name nor its head.
	if toCome := last.rewritten && last.path != ""; !toCome {
		// A replica that has rotated in step has files that fit too, at other positions.
		for _, sameServer := range []bool{true, false} {
			continues := func(in *input) bool {
				return sameServer == (last.view.Usable() && last.serverID() == in.serverID()) && p.joins(last, in)
			}
			if in := rest.numbered(last.view.NextNumber(last.file.Number), continues); in != nil {
				return in, Copy
			}
		}
	}
	return rest.earliest(func(in *input) bool { return in.before.Beyond(p.history).IsEmpty() }), Rewrite
}

// first goes by the files with transactions: a new replica's empty file lists no
// history, however late it was made.
func (p *importPlan) first(rest *importQueue) (first *input, action Action) {
	for in := rest.earliest(func(in *input) bool { return in.view.Transactions > 0 }); in != nil; {
		first = in
		in = rest.numbered(first.file.Number-1, func(in *input) bool { return in.view.Transactions == 0 && p.joins(in, first) })
	}
	if manifest.FetchedName.MatchString(first.file.Name) && !p.archive.Continuity.WasRenumbered(first.file, first.view) {
		return first, Copy
	}
	return first, Rewrite
}

func (p *importPlan) checkRewritable(ctx context.Context, in *input) error {
	if in.view.Transactions == 0 || p.hasCopyOf(in) {
		return nil
	}
	if in.anonymous || p.endsAnonymous() {
		return fmt.Errorf("%s does not continue the archive's files by name, and without GTIDs nothing else can show where it belongs; "+
			"add the files in between, under their own names, or import it into another directory", in)
	}
	if missing := in.view.Previous.Unreached(p.history).Union(in.before.Beyond(p.history)); !missing.IsEmpty() {
		return fmt.Errorf("%s comes after transactions that neither the archive nor the other files have: %.1000s; add the files that hold them",
			in, missing.Describe())
	}
	if late := in.view.GTIDs.Intersect(gtid.Preceding(p.history)); !late.IsEmpty() {
		return fmt.Errorf("%s has %.300s, which belong before transactions that the archive has; import the archive and this file together into a new directory", in, late)
	}
	if last := in.bypassed(p.history); !last.IsEmpty() {
		return errForked("%s has %.300s, and lacks %.300s of %s", in, in.view.GTIDs.Unreached(p.history), last, p.last())
	}
	return p.checkOverlap(ctx, in)
}

func (p *importPlan) endsAnonymous() bool {
	for _, f := range slices.Backward(p.files) {
		if f.view.Transactions > 0 {
			return f.view.LastGTID.IsZero()
		}
	}
	return false
}

// hasCopyOf reports whether in has transactions without GTIDs, and a file with its
// name and head, at least as long, is planned already.
func (p *importPlan) hasCopyOf(in *input) bool {
	return in.anonymous && slices.ContainsFunc(p.files, func(f *input) bool {
		return f.path != "" && f.file.Name == in.file.Name && f.view.End >= in.view.End && bytes.Equal(f.view.Description, in.view.Description)
	})
}

// checkOverlap compares the last transaction from each server that the input and
// a file share. Once two histories have parted, all later ones differ.
func (p *importPlan) checkOverlap(ctx context.Context, in *input) error {
	var all []gtid.GTID
	files, shared := p.index.sharingWith(in), map[*input][]gtid.GTID{}
	for _, f := range files {
		if gtids := lastShared(f, in); len(gtids) > 0 {
			shared[f], all = gtids, append(all, gtids...)
		}
	}
	theirs, err := p.fingerprints(ctx, in, all)
	if err != nil {
		return err
	}
	for _, f := range files {
		ours, err := p.fingerprints(ctx, f, shared[f])
		if err != nil {
			return err
		}
		for _, g := range shared[f] {
			if !ours[g].Matches(theirs[g]) && ours[g] != (rewrite.Fingerprint{}) && theirs[g] != (rewrite.Fingerprint{}) {
				return errForked("%s names one transaction in %s and another in %s", g, in, f)
			}
		}
	}
	return nil
}

func lastShared(a, b *input) (shared []gtid.GTID) {
	if own := a.view.GTIDs; own.Flavor() != gtid.MariaDB {
		return gtid.LastOfEach(own.Intersect(b.view.GTIDs))
	}
	holds := func(in *input, g gtid.GTID) bool { return in.view.GTIDs.Reached(g) && !in.before.Reached(g) }
	return slices.DeleteFunc(append(a.view.GTIDs.Tips(), b.view.GTIDs.Tips()...), func(g gtid.GTID) bool { return !holds(a, g) || !holds(b, g) })
}

// fingerprints leaves out the transactions that cannot be found or read.
func (p *importPlan) fingerprints(ctx context.Context, in *input, gtids []gtid.GTID) (map[gtid.GTID]rewrite.Fingerprint, error) {
	found := map[gtid.GTID]rewrite.Fingerprint{}
	collect := func(from Reader, _ *logfile.File) error {
		for _, g := range gtids {
			f, err := from.Fingerprint(ctx, g)
			if _, damaged := errors.AsType[*logfile.Problem](err); err == nil {
				found[g] = f
			} else if !damaged && !errors.Is(err, logfile.ErrNotFound) {
				return err
			}
		}
		return nil
	}
	if in.path == "" || len(gtids) == 0 {
		return found, collect(p.reader, nil)
	}
	return found, p.withInput(ctx, in.path, collect)
}

// leftOut returns the input's transactions that the history accounts for and no
// file holds.
func (p *importPlan) leftOut(in *input) gtid.Set {
	if in.view.GTIDs.Flavor() == gtid.MariaDB {
		return p.index.lastInHoles(in)
	}
	known := in.view.GTIDs.Subtract(in.view.GTIDs.Unreached(p.history))
	for _, f := range p.index.sharingWith(in) {
		known = known.Subtract(f.view.GTIDs)
	}
	return known
}
