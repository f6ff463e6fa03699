package replica

import (
	"cmp"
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

// A joinCheck compares a position with where the archive's last transaction is in the server's files, if it has logged that.
type joinCheck struct {
	at   binlog.Position
	last binlogstore.Fingerprint
	// opened is whether the server has the file of at, and nextFile is the one after it, if any.
	opened   bool
	nextFile string
	// boundary is whether at lies between two transactions, and hasEarlier whether any comes before it.
	boundary, hasEarlier bool
	// follows is whether the transaction before at matches last, and match is the end of the last one that does.
	follows bool
	match   binlog.Position

	// The rest is about the other transactions from the same server as last.
	// lags is whether the last of them before at is older than last, and leads whether one there is newer.
	lags, leads bool
	// older is the start of one after at that is older than last, and continues is whether one there is newer.
	older     binlog.Position
	continues bool
}

func (a *attempt) checkJoin(at binlog.Position) error {
	const hint = "give the position that SHOW BINARY LOG STATUS or SHOW MASTER STATUS showed on it before its first write as the primary"
	last, err := a.archive.LastFingerprint(a.ctx)
	if err != nil {
		return archiveFault(err, a.writer.End().File)
	}
	c := joinCheck{at: at, last: last}
	if err = c.read(a); err == nil && c.boundary && a.server.logsReplicated {
		if err = c.readEarlier(a); err == nil {
			err = c.readLater(a)
		}
	}
	refusal, refused := asRefusal(err, protocol.CodeFatal)
	switch {
	case refused:
		return faultf(BadStart, hint, "%s will not send the files around %s (%v)", a.server.Address, at, refusal)
	case err != nil:
		return err
	case !c.boundary:
		return faultf(BadStart, hint, "no transaction of %s begins or ends at %s", a.server.Address, at)
	case c.match.File != "" && !c.follows:
		return faultf(BadStart, "continue at "+c.match.String(), "the archive's last transaction ends at %s on %s, so continuing at %s would lose or repeat transactions",
			c.match, a.server.Address, at)
	case c.leads && c.match.File == "":
		return faultf(Gap, "keep this directory, and fetch into a new one",
			"before %s, %s has transactions that come after the archive's last, and that one is not in its binlogs, so continuing would lose some", at, a.server.Address)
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

// readEarlier goes back through the server's files until it has come to the archive's last transaction or an older one.
func (c *joinCheck) readEarlier(a *attempt) error {
	name, _ := binlog.ParseFileName(c.at.File)
	for number := name.Number; number > 1 && !c.lags && c.match.File == ""; number-- {
		earlier := joinCheck{at: binlog.Position{File: name.WithNumber(number - 1), Offset: math.MaxInt64}, last: c.last}
		err := earlier.read(a)
		if _, refused := asRefusal(err, protocol.CodeFatal); refused && !earlier.opened {
			return nil // purged
		} else if err != nil {
			return err
		}
		c.match, c.lags, c.leads = earlier.match, earlier.lags, c.leads || earlier.leads
		if !c.hasEarlier {
			c.follows, c.hasEarlier = earlier.follows, earlier.hasEarlier
		}
	}
	return nil
}

// readLater goes on through the server's files until it has come to the archive's last transaction or a newer one.
func (c *joinCheck) readLater(a *attempt) error {
	for file := c.nextFile; file != "" && c.match.File == "" && !c.leads && !c.continues; {
		later := joinCheck{at: binlog.Position{File: file}, last: c.last}
		if err := later.read(a); err != nil {
			return err
		}
		file, c.match, c.older, c.continues = later.nextFile, later.match, cmp.Or(c.older, later.older), later.continues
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
	r := fingerprintReader{scanner: binlog.NewScanner(feed.format), at: feed.at}
	c.opened, c.boundary = true, c.at.Offset == binlog.FirstOffset || c.at == feed.at
	for {
		p, err := feed.next()
		switch {
		case errors.Is(err, client.ErrEnded), err == nil && p.kind == heartbeat:
			return nil
		case err != nil:
			return err
		case p.kind == opening:
			c.nextFile = feed.at.File
			return nil
		}
		if err := r.read(p.bytes, c.compare); err != nil {
			return feed.invalid(err)
		}
	}
}

// compare takes a transaction or, if t is zero, an event that is in none.
func (c *joinCheck) compare(t binlogstore.Fingerprint, start, end binlog.Position) {
	c.boundary = c.boundary || end == c.at
	if t == (binlogstore.Fingerprint{}) {
		return
	}
	// Without a GTID, times that only overlap say too little.
	matches, isOlder, isBefore := t.Begun == c.last.Begun && c.last.Matches(t), t.Committed < c.last.Committed, end.Offset <= c.at.Offset
	if isBefore {
		c.follows, c.hasEarlier = matches, true
	}
	switch {
	case matches:
		c.match = end
	case t.ServerID != c.last.ServerID:
	case isBefore:
		c.lags, c.leads = isOlder, c.leads || !isOlder
	case isOlder:
		c.older = cmp.Or(c.older, start)
	default:
		c.continues = true
	}
}

// A fingerprintReader finds the transactions in a file's bytes.
type fingerprintReader struct {
	events    binlog.Cutter
	scanner   binlog.Scanner
	start, at binlog.Position
	// current is that of the transaction under way, of which seen events have begun.
	current binlogstore.Fingerprint
	seen    int
}

// read visits each transaction that ends in data, and with a zero Fingerprint each event between them.
func (r *fingerprintReader) read(data []byte, visit func(t binlogstore.Fingerprint, start, end binlog.Position)) error {
	for piece, err := range r.events.Cut(data) {
		if err == nil && piece.Begins {
			err = r.begin(piece.Data)
		}
		if err != nil {
			return err
		}
		if r.at.Offset += int64(len(piece.Data)); piece.Ends && !r.scanner.InTransaction() {
			visit(r.current, r.start, r.at)
			r.current, r.seen = binlogstore.Fingerprint{}, 0
		}
	}
	return nil
}

func (r *fingerprintReader) begin(e binlog.Event) error {
	step, err := r.scanner.Scan(e)
	if r.seen++; step&binlog.Begins != 0 {
		r.current, r.start = binlogstore.FingerprintOf(e, &r.scanner), r.at
	} else if r.seen == 2 {
		r.current = r.current.WithSecond(e)
	}
	return err
}
