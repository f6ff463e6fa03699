package rewrite

import (
	"errors"
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/manifest"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// Without GTIDs, an operator says at which position the new source continues the archive. Every transaction from
// there on is kept, so the number of those in the archive's newest file says where the source is to continue.

// A manualJoin is the state of a Rewriter for such a source.
type manualJoin struct {
	// seen counts the incoming file's transactions from the join on, and stored those that the archive has of them.
	seen, stored int64
	// outrun is whether the archive has gone on to a later file.
	outrun bool
}

func (r *Rewriter) isManual() bool { return r.source.JoinedAt.File != "" }

// ManualStart returns the file of source in which the archive ends. It fails if files have been imported after those.
func ManualStart(files *fileset.Set, source manifest.Source) (string, error) {
	m, newest := files.Manifest(), files.List().Newest().Number
	if o := m.OriginOf(newest); isOfJoin(o, source) {
		return o.File, nil
	}
	if slices.ContainsFunc(m.WithoutOriginsFrom(newest+1).Origins, func(o manifest.Origin) bool { return isOfJoin(o, source) }) {
		return "", errors.New("files have been imported after its own, and without GTIDs nothing shows where it continues them")
	}
	return source.JoinedAt.File, nil
}

func isOfJoin(o manifest.Origin, source manifest.Source) bool {
	return o.Source.JoinedAt == source.JoinedAt && o.Source.SameServer(source)
}

// enterManual is called with the Format_description of each incoming file.
func (r *Rewriter) enterManual() error {
	r.manualJoin = manualJoin{seen: max(r.expected.Count-1, 0)}
	c, synced := r.w.Current()
	o := r.files.Manifest().OriginOf(c.Number)
	if r.outrun = isOfJoin(o, r.source) && binlog.FileFollows(o.File, r.at.File); isOfJoin(o, r.source) && o.File == r.at.File {
		if r.stored = synced.Transactions; synced.Description.Timestamp() != r.description.Timestamp() {
			return r.diverged(fmt.Sprintf("its %s has been begun anew", r.at.File))
		}
	}
	return nil
}

// leaveManual is called at the end of each.
func (r *Rewriter) leaveManual() error {
	if r.seen < r.stored {
		return r.diverged(fmt.Sprintf("its %s has lost %d transactions that the archive has", r.at.File, r.stored-r.seen))
	}
	return nil
}

// keepsManual reports whether the transaction that begins is new.
func (r *Rewriter) keepsManual(g gtid.GTID) (bool, error) {
	if r.at.Compare(r.source.JoinedAt) < 0 {
		return false, nil
	}
	if r.seen++; r.outrun || r.seen <= r.stored {
		return false, nil
	} else if r.history.Reached(g) {
		return false, r.diverged(fmt.Sprintf("the archive already has its %s", g))
	}
	return true, nil
}
