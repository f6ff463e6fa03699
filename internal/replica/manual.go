package replica

import (
	"errors"
	"math"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/sirupsen/logrus"
)

// joinByHand continues the archive at Config.ContinueAt, with a server for which GTIDs cannot show where.
func (a *attempt) joinByHand() error {
	if err := a.checkJoin(a.config.ContinueAt); err != nil {
		return err
	}
	a.joinedAt = a.config.ContinueAt
	if err := a.record(); err != nil {
		return err
	}
	return a.continueByHand()
}

// continueByHand follows such a server where no checkpoint says how far it has been fetched.
func (a *attempt) continueByHand() error {
	file, err := a.writer.ManualStart()
	if err != nil {
		return a.diverged("%v", err)
	}
	err = a.rewriteFile(file)
	if refusal, ok := asRefusal(err, protocol.CodeFatal); ok {
		return faultf(Gap, "keep this directory, and fetch into a new one", "the source will not send %s, where the archive ends (%v)", file, refusal)
	}
	return err
}

// mayJoinByHand reports whether the operator has given a position, and nothing better is to be had.
func (a *attempt) mayJoinByHand() bool {
	refusal := a.checkFlavorAndMode(a.archive.State())
	return a.config.ContinueAt.File != "" && !a.server.is(a.writer.Source()) && !a.server.transformed &&
		!a.server.isMariaDB() && refusal != nil && refusal.Kind == Unsafe
}

// A joinCheck compares a position with where the archive's last transaction is in the server's file, if it has logged that.
type joinCheck struct {
	at   binlog.Position
	last binlogstore.Fingerprint
	// boundary is whether at lies between two transactions, and follows whether the one before it matches last.
	boundary, follows bool
	// match is the end of the last transaction that does, and older the start of one after at that is older than last.
	match, older binlog.Position
	// lags is whether the last transaction before at that comes from the same server as last is older than that.
	lags bool
	// hasEarlier is whether any transaction comes before at, and compared whether one from the same server as last does.
	hasEarlier, compared bool
}

func (a *attempt) checkJoin(at binlog.Position) error {
	const hint = "give the position that SHOW MASTER STATUS showed on it before its first write as the primary"
	last, err := a.archive.LastFingerprint(a.ctx)
	if err != nil {
		return archiveFault(err, a.writer.End().File)
	}
	c := joinCheck{at: at, last: last}
	if err = c.read(a); err == nil && c.boundary && a.server.logsReplicated {
		err = c.readEarlier(a)
	}
	refusal, refused := asRefusal(err, protocol.CodeFatal)
	switch {
	case refused:
		return faultf(BadStart, hint, "%s will not send %s (%v)", a.server.Address, at.File, refusal)
	case err != nil:
		return err
	case !c.boundary:
		return faultf(BadStart, hint, "no transaction of %s begins or ends at %s", a.server.Address, at)
	case c.match.File != "" && !c.follows:
		return faultf(BadStart, "continue at "+c.match.String(), "the archive's last transaction ends at %s on %s, so continuing at %s would lose or repeat transactions",
			c.match, a.server.Address, at)
	case c.lags && c.match.File == "":
		return faultf(Ahead, "unless it has taken writes, let it catch up from this binlogd first; otherwise keep this directory, and fetch into a new one",
			"at %s, %s had not applied the archive's last transaction, so its history contradicts the archive's", at, a.server.Address)
	case c.older.File != "":
		return faultf(BadStart, hint, "the transaction at %s on %s is older than the archive's last, and from the same server, so it would be repeated", c.older, a.server.Address)
	}
	a.tracker.log.WithFields(logrus.Fields{"source": a.server.Address, "at": at.String(), "follows_last_transaction": c.follows}).
		Warn("continuing at a position that was given by hand")
	return nil
}

// readEarlier goes back through the server's files until one has a transaction to compare with, or none is left.
func (c *joinCheck) readEarlier(a *attempt) error {
	name, _ := binlog.ParseFileName(c.at.File)
	for number := name.Number; number > 1 && !c.compared && c.match.File == ""; number-- {
		earlier := joinCheck{at: binlog.Position{File: name.WithNumber(number - 1), Offset: math.MaxInt64}, last: c.last}
		err := earlier.read(a)
		if _, purged := asRefusal(err, protocol.CodeFatal); purged {
			return nil
		} else if err != nil {
			return err
		}
		c.match, c.lags, c.compared = earlier.match, earlier.lags, earlier.compared
		if !c.hasEarlier {
			c.follows, c.hasEarlier = earlier.follows, earlier.hasEarlier
		}
	}
	return nil
}

// read goes through the file of c.at.
func (c *joinCheck) read(a *attempt) error {
	feed, err := a.dump(binlog.Position{File: c.at.File, Offset: binlog.FirstOffset}, forReading)
	if err != nil {
		return err
	}
	if err := feed.open(nil); err != nil {
		return err
	}
	var events binlog.Cutter
	var opened binlogstore.Fingerprint
	scanner, at := binlog.NewScanner(feed.format), feed.at
	c.boundary = c.at.Offset == binlog.FirstOffset || c.at == at
	for {
		p, err := feed.next()
		if errors.Is(err, client.ErrEnded) || err == nil && p.kind != stored {
			return nil
		} else if err != nil {
			return err
		}
		for piece, err := range events.Cut(p.bytes) {
			var step binlog.Step
			if err == nil && piece.Begins {
				step, err = scanner.Scan(piece.Data)
			}
			if err != nil {
				return feed.invalid(err)
			}
			if step&binlog.Begins != 0 {
				opened = binlogstore.Fingerprint{ServerID: binlog.Event(piece.Data).ServerID(), Committed: scanner.CommitUnixMicro()}
				c.begin(opened, at)
			}
			if at.Offset += int64(len(piece.Data)); piece.Ends && !scanner.InTransaction() {
				c.end(opened, at)
				opened = binlogstore.Fingerprint{}
			}
		}
	}
}

func (c *joinCheck) begin(t binlogstore.Fingerprint, at binlog.Position) {
	if at.Offset >= c.at.Offset && t.ServerID == c.last.ServerID && t.Committed < c.last.Committed && c.older.File == "" {
		c.older = at
	}
}

// end is called at each boundary. t is the transaction that ends there, if any.
func (c *joinCheck) end(t binlogstore.Fingerprint, at binlog.Position) {
	c.boundary = c.boundary || at == c.at
	if t == (binlogstore.Fingerprint{}) {
		return
	}
	if t == c.last {
		c.match = at
	}
	if at.Offset <= c.at.Offset {
		if c.follows, c.hasEarlier = t == c.last, true; t.ServerID == c.last.ServerID {
			c.lags, c.compared = t.Committed < c.last.Committed, true
		}
	}
}
