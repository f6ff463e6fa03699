package schema

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// inArchive returns the snapshot in the archive's coordinates. Its error is errAhead until the archive has reached it.
func (s serverSnapshot) inArchive(ctx context.Context, archive *binlogstore.Archive) (*snapshot, error) {
	if s.At.GTIDs.IsEmpty() && s.At.Position.File == "" {
		return nil, errNoPosition
	}
	at, err := locate(ctx, archive, s.At)
	if err != nil {
		return nil, err
	}
	placed := *s.snapshot
	placed.Tables, placed.Databases = slices.Clone(s.Tables), slices.Clone(s.Databases)
	if placed.Since, err = locate(ctx, archive, s.since); err != nil {
		return nil, err
	}
	if placed.Since.Compare(at) > 0 { // the archive has grown between the two searches
		at = placed.Since
	}
	placed.Basis = placed.Since
	placed.At, err = markAt(ctx, archive, at)
	return &placed, err
}

// atArchiveEnd returns what holds at the end of an archive that its server has left behind. It
// reads the server's log from there on, and leaves out each table that has DDL in it.
func (s serverSnapshot) atArchiveEnd(ctx context.Context, archive *binlogstore.Archive, server Server) (*snapshot, error) {
	state := archive.State()
	end := mark{Position: state.End}
	if !s.At.GTIDs.IsEmpty() {
		end.GTIDs = state.Executed
	}
	later := newCatalog()
	later.lowerCase = 1 // so that no spelling of a name is missed
	if err := server.readLog(ctx, end, later); err != nil {
		return nil, fmt.Errorf("%w, and its binlogs from there on cannot be read: %w", errAhead, err)
	}
	behind := s
	behind.snapshot = new(*s.snapshot)
	behind.Complete = false
	if behind.At, behind.since = end, end; !end.GTIDs.IsEmpty() {
		behind.At.GTIDs, behind.since.GTIDs = s.At.GTIDs.Intersect(end.GTIDs), s.since.GTIDs.Intersect(end.GTIDs)
		if s.At.GTIDs.Covers(end.GTIDs) {
			behind.At.GTIDs = end.GTIDs
		}
		if s.since.GTIDs.Covers(end.GTIDs) {
			behind.since.GTIDs = end.GTIDs
		}
	}
	placed, err := behind.inArchive(ctx, archive)
	if err == nil {
		placed.dropChanged(later)
	}
	return placed, err
}

// dropChanged leaves out all that a catalog has a statement about.
func (s *snapshot) dropChanged(later *catalog) {
	changed := func(name table.Name) bool {
		e, _ := later.find(name, binlog.Position{})
		return len(later.unseen.versions) > 1 || e != nil && len(e.versions) > 1
	}
	s.Databases = slices.DeleteFunc(s.Databases, func(d snapshotDatabase) bool { return len(later.findDatabase(d.Name).versions) > 1 })
	s.Tables = slices.DeleteFunc(s.Tables, func(t snapshotTable) bool { return changed(t.name()) })
	for i := range s.Tables {
		t := &s.Tables[i]
		if later.findDatabase(t.Database).triggerDroppedAt.File != "" {
			t.Triggers = nil
		}
		if !strings.Contains(t.SQL, " REFERENCES ") {
			continue
		}
		t.parse(binlog.ParseServerVersion(s.ServerVersion))
		if d := t.definition; d != nil && slices.ContainsFunc(d.ForeignKeys, func(key *table.ForeignKey) bool { return changed(key.Parent) }) {
			t.setDefinition(d.AsPartial("a table that it refers to has changed since the archive's end"), binlog.ParseServerVersion(s.ServerVersion))
		}
	}
}

// readLog applies the DDL in a server's log, from a mark to its end.
func (s Server) readLog(ctx context.Context, from mark, to *catalog) error {
	conn, err := client.Dial(ctx, s.URL, s.Options)
	if err != nil {
		return err
	}
	defer conn.Close()
	request := protocol.Dump{Flags: protocol.DumpNonBlocking, Position: from.Position}
	session := "SET @master_binlog_checksum = @@global.binlog_checksum, @source_binlog_checksum = @@global.binlog_checksum, @mariadb_slave_capability = 4"
	if !from.GTIDs.IsEmpty() {
		request.Position = binlog.Position{Offset: binlog.FirstOffset}
		if binlog.ParseServerVersion(conn.Version()).MariaDB {
			session += fmt.Sprintf(", @slave_connect_state = '%s'", from.GTIDs.Position())
		} else {
			request.GTIDs = &from.GTIDs
		}
	}
	if _, err := conn.Query(session); err != nil {
		return err
	}
	stream, err := conn.Dump(request)
	if err != nil {
		return err
	}
	events := decode.Reader(ctx, "the server's log", io.MultiReader(strings.NewReader(binlog.Magic), &streamReader{stream: stream}))
	defer events.Close()
	for e, err := range events.All() {
		if refusal := refusalOf(err); refusal != nil {
			return refusal
		} else if err != nil {
			return err
		}
		if !mayDefine(e.Format, e.Data) {
			continue
		}
		if parsed := parseEvent(e.Format, e.Data, !e.Ends()); parsed.Statement != nil {
			to.apply(parsed, e.Position)
		}
	}
	return nil
}

// A streamReader reads a dump as the bytes of a relay log, without the events that the sender has made up.
type streamReader struct {
	stream   *client.Stream
	rest     []byte
	skipping bool
}

func (r *streamReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		part, err := r.stream.Next()
		if errors.Is(err, client.ErrEnded) {
			return 0, io.EOF
		} else if err != nil {
			return 0, err
		}
		if part.First {
			kind := binlog.Event(part.Bytes).Type()
			r.skipping = kind == binlog.TypeRotate || kind == binlog.TypeHeartbeat || kind == binlog.TypeHeartbeatV2
		}
		if !r.skipping {
			r.rest = part.Bytes
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
