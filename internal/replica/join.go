package replica

import (
	"errors"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// errNoCheckpoint says that the archive's end has to be found by GTID.
var errNoCheckpoint = errors.New("the source does not have the checkpoint")

// join follows a server of whose files the archive's newest is not known to be a
// copy: a new source, or one that is being rewritten.
func (a *attempt) join() error {
	if a.server.is(a.writer.Source()) {
		rewriting := a.writer.Checkpoint().File != ""
		switch {
		case a.writer.Source().JoinedAt.File != "":
			if err := a.resumeRewriting(); !errors.Is(err, errNoCheckpoint) {
				return err
			}
			return a.continueByHand()
		case a.skipping && (rewriting || a.needsRewriting()):
			return a.skip(a.readSeededFileStart, a.rewriteFile)
		case a.skipping:
			return a.skip(a.readFileStart, a.fetchFile)
		case rewriting:
			if err := a.resumeRewriting(); !errors.Is(err, errNoCheckpoint) {
				return err
			}
		}
	}
	if continues, err := a.continuesImport(importedEndOf(a.writer)); err != nil {
		return err
	} else if continues && !a.needsRewriting() {
		return a.continueCopying()
	}
	anchor, err := a.writer.Anchor(a.ctx)
	if err != nil {
		return archiveFault(err, a.writer.End().File)
	}
	file, err := a.findEntry(anchor)
	switch fault, _ := errors.AsType[*Fault](err); {
	case fault != nil && fault.Kind == Ahead:
		return a.leaveOrphans(err)
	case fault != nil && fault.Kind == Unsafe && a.mayJoinByHand():
		return a.joinByHand()
	case err != nil:
		return err
	case file == "":
		return a.continueCopying()
	default:
		return a.rewriteFile(file)
	}
}

// continueCopying follows a server whose files are the archive's.
func (a *attempt) continueCopying() error {
	if a.writer.Source().ServerID == 0 { // so far the archive has only been imported
		if err := a.noteUnlogged(); err != nil {
			return err
		}
	}
	if a.skipping {
		return a.skip(a.readFileStart, a.fetchFile)
	}
	return a.resume()
}

// findEntry returns the server's file from which to rewrite, or none if its files
// are the archive's from anchor on. It changes nothing.
func (a *attempt) findEntry(anchor binlog.Position) (file string, err error) {
	// In this order, a sibling that is catching up is never taken for a stranger.
	refusal, err := a.checkCandidate()
	if err != nil {
		return "", err
	}
	if a.needsRewriting() {
		return a.locate(refusal)
	}
	if same, err := a.holdsSameFiles(anchor); same || err != nil {
		return "", err
	}
	return a.locate(refusal)
}

func (a *attempt) holdsSameFiles(from binlog.Position) (bool, error) {
	_, err := a.rejoin(from, forReading)
	a.mismatched = false
	if showsOtherFiles(err) {
		return false, nil
	}
	return err == nil, err
}

// showsOtherFiles tells a dump that failed for what it asked from one that broke.
func showsOtherFiles(err error) bool {
	if cause, ok := errors.AsType[*Fault](err); ok {
		return cause.Kind == Diverged || cause.Kind == Invalid
	}
	_, refused := asRefusal(err, protocol.CodeFatal)
	return refused || errors.Is(err, client.ErrEnded)
}

// rewriteFile fetches from the start of a file, before which the archive has all.
func (a *attempt) rewriteFile(file string) error {
	if err := a.record(); err != nil {
		return err
	}
	rewriter, err := a.newRewriter()
	if err != nil {
		return archiveFault(err, a.writer.End().File)
	}
	feed, err := a.dump(binlog.Position{File: file, Offset: binlog.FirstOffset}, forFetching)
	if err != nil {
		return err
	}
	return a.receive(feed, rewriter)
}

func (a *attempt) newRewriter() (*binlogstore.Rewriter, error) {
	rewriter, err := a.writer.NewRewriter(a.ctx)
	rewriter.Transformed = a.server.transformed
	return rewriter, err
}

// resumeRewriting is resume in the source's own coordinates.
func (a *attempt) resumeRewriting() error {
	feed, rewriter, err := a.rejoinCheckpoint(forComparing)
	if err == nil && a.usesSemiSync() {
		feed, rewriter, err = a.rejoinCheckpoint(forFetching)
	}
	if err != nil {
		return err
	}
	a.compared = true
	return a.receive(feed, rewriter)
}

// rejoinCheckpoint returns a feed that has sent the checkpoint's transaction again,
// and the Rewriter that has found it unchanged.
func (a *attempt) rejoinCheckpoint(why purpose) (*dumpReader, *binlogstore.Rewriter, error) {
	from := a.writer.Checkpoint()
	if from.File == "" || from.Offset != int64(uint32(from.Offset)) {
		return nil, nil, errNoCheckpoint
	}
	rewriter, err := a.newRewriter()
	if err == nil {
		err = rewriter.Begin(from, binlogstore.BeginOptions{})
	}
	if err != nil {
		return nil, nil, archiveFault(err, a.writer.End().File)
	}
	feed, err := a.dump(from, why)
	if err != nil {
		return nil, nil, err
	}
	for rewriter.End().Offset <= from.Offset {
		p, err := feed.next()
		switch {
		case showsOtherFiles(err), err == nil && (p.kind == heartbeat || feed.at.File != from.File):
			return nil, nil, errNoCheckpoint
		case err != nil:
			return nil, nil, err
		}
		if _, err = rewriter.Write(p.bytes); err == nil {
			err = rewriter.Sync()
		}
		if err != nil {
			return nil, nil, a.rewritingFault(err, from.File)
		}
	}
	return feed, rewriter, nil
}

// rewritingFault explains an error of the Rewriter in the named file of the source.
func (a *attempt) rewritingFault(err error, file string) *Fault {
	problem, ok := errors.AsType[*binlogstore.Problem](err)
	switch {
	case !ok:
		return archiveFault(err, a.writer.End().File)
	case problem.Kind == binlogstore.ProblemDamage:
		return faultf(Invalid, invalidHint(file), "%v", problem)
	case problem.Missing.IsEmpty():
		return faultf(Diverged, "", "the source does not continue the archive: %v", problem)
	default:
		return faultf(Gap, acceptGapHint(file), "the source's %v", problem)
	}
}
