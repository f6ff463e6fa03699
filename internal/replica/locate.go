package replica

import (
	"errors"
	"fmt"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// locate returns the newest of the server's files before which the archive has
// everything, unless refusal, which is checkCandidate's, stands.
//
// It asks for the archive's last transaction again, since a server that has lost its
// tail may have given the same GTID to another.
func (a *attempt) locate(refusal *Fault) (file string, err error) {
	current := a.server.is(a.writer.Source())
	switch {
	case refusal == nil:
	case refusal.Kind == Gap:
		return a.pastGap(refusal)
	case refusal.Kind == Ahead && current:
		// MySQL does not own to the commits that wait for our acknowledgement.
		refusal = a.diverged("it has lost its tail or been reset, and %s", refusal.Message)
	default:
		return "", refusal
	}
	if file, err = a.locateNewest(); file != "" || err != nil {
		return file, err
	} else if refusal != nil {
		return "", refusal
	}
	feed, err := a.dumpAfter(a.archive.State().Executed)
	if answer, ok := asRefusal(err, protocol.CodeFatal); ok {
		return a.pastGap(a.withholding(fmt.Sprintf("it answers with %v", answer)))
	} else if err != nil {
		return "", err
	}
	a.tracker.log.WithField("source", a.server.Address).
		Warn("the archive's last transaction is not in the source's binlogs, so only the GTIDs could be compared")
	return feed.at.File, nil
}

// locateNewest returns no file if the server does not send the archive's last transaction.
func (a *attempt) locateNewest() (file string, err error) {
	newest := a.writer.NewestGTID()
	if newest.IsZero() {
		return "", nil
	}
	before, err := a.historyBefore(newest)
	if err != nil {
		return "", archiveFault(err, a.archive.State().End.File)
	}
	feed, err := a.dumpAfter(before)
	if err == nil {
		err = a.awaitTransaction(feed, newest)
	}
	if _, refused := asRefusal(err, protocol.CodeFatal); refused || errors.Is(err, client.ErrEnded) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return feed.at.File, nil
}

func (a *attempt) historyBefore(newest gtid.GTID) (gtid.Set, error) {
	if newest.Flavor == gtid.MySQL {
		return a.archive.State().Executed.Subtract(gtid.SetOf(newest)), nil
	}
	t, err := a.archive.FindGTID(a.ctx, newest)
	if err != nil {
		return gtid.Set{}, err
	}
	return a.archive.GTIDsAt(a.ctx, t.Position)
}

// dumpAfter looks at what history lacks, and returns a feed that has opened the first
// file. Such a dump leaves events out, so only its stream is of further use.
func (a *attempt) dumpAfter(history gtid.Set) (feed *dumpReader, err error) {
	request := protocol.Dump{Position: binlog.Position{Offset: binlog.FirstOffset}}
	if a.server.isMariaDB() {
		feed, err = a.request(request, forReading, fmt.Sprintf("@slave_connect_state = '%s'", history.Position()))
	} else {
		request.GTIDs = &history
		feed, err = a.request(request, forReading)
	}
	if err != nil {
		return nil, err
	}
	feed.byGTID = true
	return feed, feed.open(nil)
}

// awaitTransaction reads up to the wanted Gtid event, and expects it to open the same
// transaction as in the archive.
func (a *attempt) awaitTransaction(feed *dumpReader, wanted gtid.GTID) error {
	for format := feed.format; ; {
		part, err := feed.stream.Next()
		if err != nil {
			return err
		}
		if !part.First || !part.Last {
			continue
		}
		switch e := binlog.Event(part.Bytes); {
		case e.Type() == binlog.TypeFormatDescription:
			if format, err = binlog.ParseFormat(e); err != nil {
				return feed.invalid(err)
			}
		case e.Type().IsGTID():
			scanner := binlog.NewScanner(format)
			if _, err := scanner.Scan(e); err != nil || format.Verify(e) != nil {
				return feed.invalid(errors.Join(err, format.Verify(e)))
			}
			if scanner.GTID() == wanted {
				return a.compareOpening(feed, wanted, binlogstore.FingerprintOf(e, &scanner))
			}
		}
	}
}

// compareOpening is called with a feed that has just sent the Gtid event.
func (a *attempt) compareOpening(feed *dumpReader, g gtid.GTID, opened binlogstore.Fingerprint) error {
	second, err := feed.stream.Next()
	if err != nil {
		return err
	}
	same, err := a.archive.HoldsTransaction(a.ctx, g, opened.WithSecond(second.Bytes))
	if err != nil {
		return archiveFault(err, a.archive.State().End.File)
	} else if !same {
		return a.diverged("its %s is another transaction than the archive's, as after it has lost its tail and used those GTIDs again", g)
	}
	return nil
}

// mayLeaveGap is false for one new source among several, which is never taken on those terms.
func (a *attempt) mayLeaveGap() bool {
	return len(a.config.Sources) == 1 || a.server.is(a.writer.Source())
}

// pastGap lets the operator continue with the oldest file of a server that has purged
// what comes next.
func (a *attempt) pastGap(refusal *Fault) (file string, err error) {
	if !a.mayLeaveGap() {
		return "", refusal
	}
	oldest, err := a.readSeededFileStart("")
	switch {
	case err != nil:
		return "", err
	case !oldest.previous.Covers(a.listed().Position()) || a.archive.State().Executed.Covers(oldest.previous):
		return "", faultf(Gap, refusal.Hint+unlistedGapHint, "%s", refusal.Message) // the gap is not at the start of its files
	case oldest.file != a.config.AcceptGap:
		return "", faultf(Gap, refusal.Hint+"; "+acceptGapHint(oldest.file), "%s", refusal.Message)
	}
	a.tracker.log.WithField("file", oldest.file).Warnf("continuing past an accepted gap: %s", refusal.Message)
	return oldest.file, nil
}
