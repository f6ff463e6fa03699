package schema

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/mysql/dumpfile"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/schema/ddl"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// Supplied are definitions from outside the archive: those of a dump or of a live server.
type Supplied struct {
	// name is the path or the address, and flag the one that gave it, for messages.
	name, flag string
	// at is what the user says of where they hold.
	at string

	// targetAt is zero unless they are those of a restore's target.
	targetAt binlog.Position

	dump       dumpfile.Session
	statements []dumpStatement
	// databases are those that the dump selects.
	databases map[string]bool

	server *Server
	taken  serverSnapshot
}

type dumpStatement struct {
	text, database string
	line           int
}

// maxDumpDDL limits the DDL that is kept of a dump. A table takes about a kilobyte.
const maxDumpDDL = 1 << 30

// ReadDump reads the definitions in a file that mysqldump wrote, or in any other script. at is
// "start", "end" or a point of the archive at which they hold, "within" if they hold somewhere
// in it, or empty if the dump is to tell.
func ReadDump(ctx context.Context, path, at string) (*Supplied, error) {
	return readDump(ctx, "--schema", path, at)
}

// ReadBackup is [ReadDump] for the file of --backup.
func ReadBackup(ctx context.Context, path, at string) (*Supplied, error) {
	return readDump(ctx, "--backup", path, at)
}

func readDump(ctx context.Context, flag, path, at string) (*Supplied, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	defer file.Close()
	s := &Supplied{name: path, flag: flag, at: at}
	if err := s.read(ctx, file); err != nil {
		return nil, fmt.Errorf("%s %s: %w", flag, path, err)
	}
	return s, nil
}

func (s *Supplied) read(ctx context.Context, file io.Reader) error {
	size := 0
	s.databases = map[string]bool{}
	last, err := dumpfile.Read(ctx, file, func(next dumpfile.Statement, session *dumpfile.Session) error {
		switch {
		case session.Compatible:
			return errors.New("it was written with --compatible, which leaves out parts of definitions; dump again without that option")
		case !ddl.MayDefine(next.Text, true):
			return nil
		case next.Unfinished && session.ServerVersion != "":
			return errors.New("the statement has no end; the file may be truncated")
		}
		s.statements = append(s.statements, dumpStatement{string(next.Text), session.CurrentDatabase(), next.Line})
		s.databases[session.CurrentDatabase()] = true
		if size += len(next.Text); size > maxDumpDDL {
			return errors.New("it has more than 1 GiB of definitions")
		}
		return nil
	})
	s.dump = last
	return err
}

// ReadServer takes a snapshot of a server; see [ReadDump] for at. Call it before opening the
// archive, which may then already reach the snapshot's position.
func ReadServer(ctx context.Context, server Server, at string) (_ *Supplied, err error) {
	s := &Supplied{name: server.URL.Address, flag: "--schema", at: at, server: &server}
	if s.taken, err = server.snapshot(ctx); err != nil {
		return nil, fmt.Errorf("--schema %s: %w", s.name, err)
	}
	if s.taken.grant != "" && len(s.taken.Tables) == 0 {
		return nil, fmt.Errorf("--schema %s: the account sees no table; run there: %s", s.name, s.taken.grant)
	}
	return s, nil
}

// place returns the definitions as a snapshot, which has no position if nothing tells it. It returns nil if s is nil.
func (s *Supplied) place(ctx context.Context, archive *binlogstore.Archive) (*snapshot, error) {
	if s == nil {
		return nil, nil
	}
	placed, err := s.locate(ctx, archive)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", s.flag, s.name, err)
	}
	return placed, nil
}

// IsBackup reports whether s comes from [ReadBackup]. It is false for nil.
func (s *Supplied) IsBackup() bool { return s != nil && s.flag == "--backup" }

// Position returns where in an archive the dump was taken. It is zero if that is not known exactly.
func (s *Supplied) Position(ctx context.Context, archive *binlogstore.Archive) (binlog.Position, error) {
	placed, err := s.place(ctx, archive)
	if err != nil {
		return binlog.Position{}, err
	}
	return placed.At.Position, nil
}

func (s *Supplied) locate(ctx context.Context, archive *binlogstore.Archive) (placed *snapshot, err error) {
	taken := s.taken
	if s.server == nil {
		taken.since = mark{Position: s.dump.Position, GTIDs: s.dump.GTIDs}
		if taken.snapshot, err = s.run(binlog.ParseServerVersion(cmp.Or(s.dump.ServerVersion, archive.State().ServerVersion))); err != nil {
			return nil, err
		}
		taken.At = taken.since
	}
	withoutPosition := new(*taken.snapshot)
	withoutPosition.At, withoutPosition.Complete = mark{}, false
	switch {
	case s.isOfTarget():
		withoutPosition.At.Position, withoutPosition.Basis, withoutPosition.Since, withoutPosition.Complete = s.targetAt, s.targetAt, binlog.Position{}, true
		return withoutPosition, nil
	// A backup has rows too, so nothing may move it from where its own GTIDs put it.
	case s.at != "" && (!s.IsBackup() || taken.At.GTIDs.IsEmpty() || !taken.isOf(ctx, archive, s.dump.ServerVersion)):
		withoutPosition.At.Position, err = resolveAt(ctx, archive, s.at)
		return withoutPosition, err
	case !taken.isOf(ctx, archive, s.dump.ServerVersion):
		placed, err = withoutPosition, s.checkTime(ctx, archive)
	default:
		if placed, err = taken.inArchive(ctx, archive); errors.Is(err, errAhead) && s.server != nil {
			placed, err = taken.atArchiveEnd(ctx, archive, *s.server)
		}
	}
	switch {
	case s.IsBackup() && (errors.Is(err, errAhead) || errors.Is(err, errBehind)):
		err = fmt.Errorf("%w, so its rows cannot be rolled forward; add the binlogs in between, or use another backup", err)
	case s.IsBackup() && err != nil && ctx.Err() == nil && !taken.At.GTIDs.IsEmpty() && !errors.Is(err, errUnplaced):
		err = fmt.Errorf("%w; use another backup", err)
	case s.IsBackup() && errors.Is(err, errUnplaced):
		err = errors.New("it has no position in this archive, so its rows cannot be rolled forward; if you know exactly where it was taken, give that point as --schema-at")
	case errors.Is(err, errAhead):
		err = fmt.Errorf("%w, so a table may have changed in between; add the later binlogs or, if none has, give --schema-at end", err)
	case errors.Is(err, errBehind):
		err = fmt.Errorf("%w, so a table may have changed in between; add the earlier binlogs or, if none has, give --schema-at start", err)
	case err != nil && !errors.Is(err, errUnplaced) && ctx.Err() == nil:
		err = fmt.Errorf("%w; say with --schema-at where its definitions hold", err)
	}
	return placed, err
}

var errUnplaced = errors.New("it has no position in this archive, so a table may have changed outside the binlogs. " +
	"If none has, give --schema-at within, or a point at which its definitions hold")

// checkTime fails unless a dump without a position is certainly from the time that an archive covers.
func (s *Supplied) checkTime(ctx context.Context, archive *binlogstore.Archive) error {
	const largestZoneOffset = 14 * time.Hour
	completed, files := s.dump.Completed, archive.FileSummaries()
	oldest, newest := firstWithCommits(ctx, archive, slices.All(files)), firstWithCommits(ctx, archive, slices.Backward(files))
	switch {
	case completed.IsZero() || oldest.Earliest.IsZero():
		return errUnplaced
	case completed.Sub(newest.Latest) > largestZoneOffset:
		return fmt.Errorf("it was completed on %s: %w", completed.Format(time.DateTime), errAhead)
	case oldest.Earliest.Sub(completed) > largestZoneOffset:
		return fmt.Errorf("it was completed on %s: %w", completed.Format(time.DateTime), errBehind)
	case completed.Sub(oldest.Earliest) < largestZoneOffset || newest.Latest.Sub(completed) < largestZoneOffset:
		return errUnplaced
	}
	return nil
}

func firstWithCommits(ctx context.Context, archive *binlogstore.Archive, files iter.Seq2[int, binlogstore.FileSummary]) binlogstore.FileInfo {
	for _, summary := range files {
		if file, err := archive.File(ctx, summary.Name); err == nil && !file.Latest.IsZero() {
			return file
		}
	}
	return binlogstore.FileInfo{}
}

// isOf reports whether the snapshot's position is one in the history that an archive holds. A
// dump does not name its server, but may tell that server's version.
func (s serverSnapshot) isOf(ctx context.Context, archive *binlogstore.Archive, dumpVersion string) bool {
	state := archive.State()
	if !s.At.GTIDs.IsEmpty() {
		return s.At.GTIDs.SharesTransactions(state.Executed) || state.Executed.SharesTransactions(s.At.GTIDs)
	}
	theirs, _ := binlog.ParseFileName(s.At.Position.File)
	ours, _ := binlog.ParseFileName(state.End.File)
	if theirs.Base == "" || theirs.Base != ours.Base {
		return false
	}
	if dumpVersion != "" {
		file, _ := archive.File(ctx, s.At.Position.File) // which may be outside the archive
		return binlog.ParseServerVersion(dumpVersion) == binlog.ParseServerVersion(cmp.Or(file.ServerVersion, state.ServerVersion))
	}
	if s.serverID == 0 || s.isBinlogd {
		return true
	}
	for e, err := range decode.Events(ctx, archive, binlog.Position{File: state.End.File}, decode.Options{}) {
		return err == nil && e.Data.ServerID() == s.serverID
	}
	return false
}

// resolveAt returns the position that --schema-at names, which is zero for "within".
func resolveAt(ctx context.Context, archive *binlogstore.Archive, text string) (binlog.Position, error) {
	switch strings.ToLower(text) {
	case "within":
		return binlog.Position{}, nil
	case "start":
		return binlog.Position{File: archive.Overview().Start.File, Offset: binlog.FirstOffset}, nil
	case "end":
		return archive.State().End, nil
	}
	p, err := point.Parse(text, time.Now())
	if err != nil {
		return binlog.Position{}, err
	}
	t, err := p.Resolve(ctx, archive)
	return t.Position, err
}

// CheckAt reports whether text can be the value of --schema-at.
func CheckAt(text string) error {
	if slices.Contains([]string{"start", "end", "within"}, strings.ToLower(text)) {
		return nil
	}
	_, err := point.Parse(text, time.Now())
	return err
}

// run applies a dump's statements to an empty server of a version.
func (s *Supplied) run(v binlog.ServerVersion) (*snapshot, error) {
	c := newCatalog()
	c.lowerCase, c.serverVersion = 0, v
	c.markComplete(c.unseen)
	for _, next := range s.statements {
		session := &ddl.Session{Version: v, Database: next.database, Printed: s.dump.ServerVersion != ""}
		parsed := ddl.Parse([]byte(next.text), session)
		if unreadable, ok := parsed.(*ddl.Unreadable); ok && len(unreadable.Tables) == 0 {
			if next.database == "" {
				return nil, fmt.Errorf("line %d: no database is selected; put a USE statement before it", next.line)
			}
			return nil, fmt.Errorf("line %d: %w; the file may be truncated", next.line, unreadable.Cause)
		}
		c.apply(statement{Statement: parsed, session: session}, binlog.Position{File: s.name, Offset: int64(next.line)})
	}
	result := c.snapshotAt(mark{Position: c.now})
	if len(result.Tables) == 0 {
		return nil, errors.New("it has no CREATE TABLE statement; give a file that mysqldump wrote")
	}
	// A dump may leave out tables and triggers.
	result.Kind, result.Complete, result.LowerCaseTableNames = ofServer, false, nil
	for i := range result.Databases {
		result.Databases[i].Complete = false
	}
	for i, t := range result.Tables {
		if t.Triggers != nil && len(*t.Triggers) == 0 {
			result.Tables[i].Triggers = nil
		}
	}
	return result, nil
}

// Check returns the error that a History of the archive would have for s, which may be nil.
func (s *Supplied) Check(ctx context.Context, archive *binlogstore.Archive) error {
	if archive.State().End.File == "" {
		return nil
	}
	_, err := s.place(ctx, archive)
	return err
}
