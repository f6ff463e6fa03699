package replica

import (
	"errors"
	"fmt"

	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// start fills an empty archive. The first file's head tells it what was purged.
func (a *attempt) start() error {
	if err := a.noteUnlogged(); err != nil {
		return err
	}
	file, err := a.firstFile()
	if err != nil {
		return err
	}
	if a.server.transformed {
		err = a.rewriteFile(file)
	} else {
		err = a.fetchFile(file)
	}
	if refusal, ok := asRefusal(err, protocol.CodeFatal); ok && file == a.config.From {
		oldest, err := a.readFileStart("")
		if err != nil {
			return err
		}
		return faultf(BadStart, "give --source-from one of the names in its SHOW BINARY LOGS, oldest or newest",
			"the source, whose oldest file is %s, will not send %s (%v)", oldest.file, file, refusal)
	}
	return err
}

// noteUnlogged records the part of the source's gtid_purged that no head lists. It is
// for the archive's first source only: on a later one, that is what the archive misses.
func (a *attempt) noteUnlogged() error {
	var unlogged gtid.Set
	if !a.server.isMariaDB() {
		if err := a.reconnect(); err != nil {
			return err
		}
		// In this order, a purge in between adds nothing.
		theirs, err := a.askHistory()
		if err != nil {
			return err
		}
		if !theirs.purged.IsEmpty() {
			oldest, err := a.readFileStart("")
			if err != nil {
				return err
			}
			unlogged = theirs.purged.Subtract(oldest.previous)
		}
	}
	if err := a.writer.SetUnlogged(unlogged); err != nil {
		return archiveFault(err, a.writer.End().File)
	}
	a.writer.SetHolesUnused(a.server.tellsUnlogged())
	return nil
}

// listed returns the archive's history as a head would list it.
func (a *attempt) listed() gtid.Set { return a.archive.State().Executed.Subtract(a.writer.Unlogged()) }

func (a *attempt) firstFile() (string, error) {
	switch a.config.From {
	case FromOldest:
		return "", nil
	case FromNewest:
		if err := a.reconnect(); err != nil {
			return "", err
		}
		files, err := listFiles(a.conn)
		if refusal, ok := asRefusal(err, codeNeedsPrivilege); ok {
			return "", missingGrant("REPLICATION CLIENT", refusal, a.url)
		} else if err != nil {
			return "", err
		}
		return files[len(files)-1].File, nil
	default:
		return a.config.From, nil
	}
}

// A fileStart is how one of the source's files begins.
type fileStart struct {
	file        string
	description binlog.Event
	// previous is the history before the file, if listed says that it has such a list.
	previous gtid.Set
	listed   bool
}

// readFileStart looks at the named file, or at the oldest.
func (a *attempt) readFileStart(file string) (fileStart, error) {
	feed, err := a.dump(binlog.Position{File: file, Offset: binlog.FirstOffset}, forReading)
	if err != nil {
		return fileStart{}, err
	}
	if err := feed.open(nil); err != nil {
		return fileStart{}, err
	}
	h := fileStart{file: feed.at.File, description: feed.description}
	list, err := feed.nextList()
	if errors.Is(err, client.ErrEnded) || err == nil && list == nil {
		return h, nil
	} else if err != nil {
		return fileStart{}, err
	}
	if h.previous, err = feed.format.ParsePreviousGTIDs(list); err != nil {
		return fileStart{}, feed.invalid(err)
	}
	h.listed = true
	return h, nil
}

// readSeededFileStart is readFileStart for a server that may have been loaded from a dump, whose
// GTIDs no head lists. They count as history before the file only if the archive has
// them all: a Rewriter takes a gap's GTIDs from the head, and would leave theirs unrecorded.
func (a *attempt) readSeededFileStart(file string) (fileStart, error) {
	h, err := a.readFileStart(file)
	if err != nil {
		return fileStart{}, err
	}
	if err := a.reconnect(); err != nil {
		return fileStart{}, err
	}
	theirs, err := a.askHistory()
	if err != nil {
		return fileStart{}, err
	}
	if seed := theirs.unlisted(h.previous); a.archive.State().Executed.Covers(seed) {
		h.previous = seed.Union(h.previous)
	}
	return h, nil
}

// continueAfterRefusal finds out why the source refuses to send the archive's newest file,
// and continues with the next if that is sure to lose nothing.
func (a *attempt) continueAfterRefusal(refusal *protocol.Error) error {
	oldest, err := a.readFileStart("")
	if err != nil {
		return err
	}
	newest := a.writer.End().File
	switch {
	case !binlog.SameSeries(oldest.file, newest):
		return faultf(Renamed, "restart it with the earlier base name in --log-bin, or fetch it into a new directory",
			"the source's binlogs now begin with %s, which cannot follow the archive's %s", oldest.file, newest)
	case !binlog.FileFollows(oldest.file, newest):
		return a.diverged("it has been reset or has lost its tail, and answers with %v", refusal)
	}
	if err := a.checkDescends(oldest); err != nil {
		return err
	}
	if !a.adjoins(oldest) {
		return a.purged(oldest)
	}
	return a.fetchFile(oldest.file)
}

// checkDescends refuses a later file that did not come after the archive's history.
func (a *attempt) checkDescends(h fileStart) error {
	if lost := a.missingFrom(h); !lost.IsEmpty() {
		return a.diverged("the history before its %s lacks %.300s", h.file, lost)
	}
	return nil
}

// missingFrom returns the archive's history that h lacks, as far as it has a list.
func (a *attempt) missingFrom(h fileStart) gtid.Set {
	if !h.listed {
		return gtid.Set{}
	}
	return a.archive.Forgotten(h.file, h.description, h.previous)
}

// adjoins reports whether nothing but events between transactions can lie between
// the archive's end and h.
func (a *attempt) adjoins(h fileStart) bool {
	return h.file == a.writer.NextFile() || h.file == binlog.NextFileName(a.archive.State().End.File) && a.lacksNothingBefore(h)
}

// lacksNothingBefore reports whether GTIDs prove that the archive has every transaction before h.
func (a *attempt) lacksNothingBefore(h fileStart) bool {
	state := a.archive.State()
	allHaveGTIDs := a.server.isMariaDB() || a.server.GTIDMode == "ON" && state.GTIDMode == "ON"
	return h.listed && allHaveGTIDs && state.Executed.Covers(h.previous)
}

func (a *attempt) purged(oldest fileStart) *Fault {
	missing := oldest.previous.Subtract(a.archive.State().Executed)
	var transactions string
	switch {
	case missing.IsEmpty():
	case missing.Flavor() == gtid.MariaDB:
		transactions = fmt.Sprintf(", with the transactions up to %.1000s", missing)
	default:
		transactions = fmt.Sprintf(", with the transactions %.1000s", missing)
	}
	hint := "stop binlogd and add those files from a backup with binlogd import"
	if !missing.IsEmpty() { // a change of source needs GTIDs
		hint = "take a server that still has them, or " + hint
	}
	return faultf(Gap, hint+"; "+acceptGapHint(oldest.file), "the source has purged its history from %s to the start of %s%s",
		a.writer.End(), oldest.file, transactions)
}

// skip continues at the end of a gap that the operator has accepted. That does
// not extend to joining two histories.
func (a *attempt) skip(read func(file string) (fileStart, error), fetch func(file string) error) error {
	file := a.config.AcceptGap
	h, err := read(file)
	if refusal, ok := asRefusal(err, protocol.CodeFatal); ok {
		return faultf(Gap, "give --accept-gap a file that is in its SHOW BINARY LOGS",
			"%s, and it will not send %s either (%v)", a.past.cause.Message, file, refusal)
	} else if err != nil {
		return err
	}
	if err := a.checkDescends(h); err != nil {
		return err
	}
	a.tracker.log.WithField("file", file).Warnf("continuing past an accepted gap: %s", a.past.cause.Message)
	return fetch(file)
}

func (a *attempt) fetchFile(file string) error {
	feed, err := a.dump(binlog.Position{File: file, Offset: binlog.FirstOffset}, forFetching)
	if err != nil {
		return err
	}
	return a.receive(feed, verbatim{a.writer})
}
