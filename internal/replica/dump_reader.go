package replica

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// maxListSize bounds the list of GTIDs at the head of a file.
const maxListSize = 8 << 20

// errMisplaced matches the error for an event that is not where it says it is.
var errMisplaced = errors.New("events have been left out or added, as by a filter or a replay policy on the source's account")

// A dumpReader turns a dump back into the source's files, by taking out what the sender
// made up and counting the rest.
type dumpReader struct {
	stream *client.Stream
	// at is the end of the last piece or, before any, where the dump was to start.
	at binlog.Position
	// description is the current file's, and nil before the first.
	description binlog.Event
	format      binlog.Format
	// byGTID lets the dump begin in mid-file, where MariaDB's GTID index (11.4 and later) puts it.
	byGTID bool
	// transformed is whether transactions have other sizes than in the source's files.
	transformed bool
	// refusesEncrypted is for a feed that would be stored in plain text.
	refusesEncrypted bool
	// owed is the end of the last event for which the source awaits an
	// acknowledgement, and zero if it awaits none.
	owed binlog.Position
}

// A piece is what a feed yields. Its bytes are valid until the next.
type piece struct {
	kind  pieceKind
	bytes []byte
	// first is whether stored bytes begin with an event's header.
	first bool
}

type pieceKind uint8

const (
	// stored is an event of the current file, or a part of one.
	stored pieceKind = iota
	// opening announces a file, and holds its Format_description.
	opening
	// heartbeat says that the source has sent all that it has.
	heartbeat
)

func newDumpReader(stream *client.Stream, from binlog.Position) *dumpReader {
	// The first Rotate has a checksum because the session has asked for one.
	return &dumpReader{stream: stream, at: from, format: binlog.Format{Checksum: true}}
}

// open reads up to the first file's opening, and calls idle, if not nil, for each
// heartbeat before it.
func (f *dumpReader) open(idle func() error) error {
	for {
		p, err := f.next()
		if err == nil && p.kind == heartbeat && idle != nil {
			err = idle()
		}
		if err != nil || p.kind == opening {
			return err
		}
	}
}

func (f *dumpReader) next() (piece, error) {
	part, err := f.stream.Next()
	if err != nil {
		return piece{}, err
	}
	if part.First {
		if e := binlog.Event(part.Bytes); e.Type().DescribesLog() || e.Type().IsGTID() || f.description == nil {
			return f.examine(part)
		}
	}
	return f.count(part), nil
}

func (f *dumpReader) count(part client.Part) piece {
	f.at.Offset += int64(len(part.Bytes))
	if part.WantsAck {
		f.owed = f.at
	}
	return piece{kind: stored, bytes: part.Bytes, first: part.First}
}

// examine takes the start of an event that is not in the middle of a transaction.
func (f *dumpReader) examine(part client.Part) (piece, error) {
	e := binlog.Event(part.Bytes)
	switch t := e.Type(); {
	case part.Last && (t == binlog.TypeHeartbeat || t == binlog.TypeHeartbeatV2):
		return piece{kind: heartbeat}, nil
	case part.Last && t == binlog.TypeRotate && (e.Flags()&binlog.FlagArtificial != 0 || e.Timestamp() == 0):
		return f.enter(e)
	case f.description == nil:
		return piece{}, f.invalid(fmt.Errorf("the dump begins with a %s event", t))
	case part.Last && t == binlog.TypeStartEncryption:
		return f.replaceEncryption(e)
	case f.showsPerconaEncryption(e):
		return piece{}, faultf(Unsupported, "follow a server without it, such as a replica of this one",
			"the source's %s is encrypted by Percona Server 5.7's encrypt_binlog, and cannot be copied with its positions", f.at.File)
	case f.transformed && e.EndPosition() != 0:
		f.at.Offset = max(int64(e.EndPosition())-int64(e.Size()), binlog.FirstOffset)
		return f.count(part), nil
	case e.EndPosition() != 0 && e.EndPosition() != uint32(f.at.Offset+int64(e.Size())):
		return piece{}, f.invalid(fmt.Errorf("a %s event says that it ends at %d: %w", t, e.EndPosition(), errMisplaced))
	default:
		return f.count(part), nil
	}
}

// showsPerconaEncryption reports whether e follows a Start_encryption event of Percona
// Server 5.7. That is a file's second event, and a dump leaves it out.
func (f *dumpReader) showsPerconaEncryption(e binlog.Event) bool {
	const bodySize = 1 + 4 + 12 // scheme, key version and nonce
	if e.Type() != binlog.TypePreviousGTIDs {
		return false
	}
	afterIt := binlog.FirstOffset + int64(len(f.description)+f.format.MinEventSize()+bodySize)
	return f.at.Offset < afterIt && int64(e.EndPosition()) == afterIt+int64(e.Size())
}

// enter reads the announcement of a file: an artificial Rotate, in the format of
// the file before, and a Format_description.
func (f *dumpReader) enter(rotate binlog.Event) (piece, error) {
	to, err := f.format.ParseRotate(rotate)
	if err = errors.Join(err, f.format.Verify(rotate)); err != nil {
		return piece{}, f.invalid(fmt.Errorf("the Rotate that announces a file: %w", err))
	}
	if _, numbered := binlog.ParseFileName(to.File); !numbered && strings.LastIndexByte(to.File, '.') > 0 {
		return piece{}, faultf(Unsupported, "restart it with a --log-bin name that has no dots",
			"the source's binlog %.100q has no sequence number: given a --log-bin name with several dots, MySQL reuses one file instead of rotating", to.File)
	}
	want := binlog.Position{File: to.File, Offset: binlog.FirstOffset}
	if f.description == nil && f.at.File != "" {
		want = f.at
	} else if f.description == nil && f.byGTID {
		want = to
	}
	if to != want || to.File == f.at.File && f.description != nil {
		return piece{}, f.invalid(fmt.Errorf("it moves to %.100q at %d: %w", to.File, to.Offset, errMisplaced))
	}
	part, err := f.stream.Next()
	if err != nil {
		return piece{}, err
	}
	if f.format, err = binlog.ParseFormat(part.Bytes); err != nil || !part.Last {
		return piece{}, f.invalid(fmt.Errorf("the first event of %.100q: %w", to.File, cmp.Or(err, binlog.ErrChecksum)))
	}
	f.at, f.description = to, slices.Clone(part.Bytes)
	if to.Offset == binlog.FirstOffset {
		f.at.Offset += int64(len(f.description))
	}
	return piece{kind: opening, bytes: f.description}, nil
}

// nextList returns the next event if it is a file's list of earlier GTIDs, and
// otherwise nil.
func (f *dumpReader) nextList() (binlog.Event, error) {
	p, err := f.next()
	if err != nil || p.kind != stored {
		return nil, err
	}
	list := binlog.Event(slices.Clone(p.bytes))
	if list.Type() != binlog.TypePreviousGTIDs && list.Type() != binlog.TypeGTIDList {
		return nil, nil
	}
	if list.Size() > maxListSize {
		return nil, f.invalid(fmt.Errorf("a list of GTIDs of %d bytes", list.Size()))
	}
	for len(list) < list.Size() {
		if p, err = f.next(); err != nil {
			return nil, err
		}
		list = append(list, p.bytes...)
	}
	list = list[:list.Size()]
	if err := f.format.Verify(list); err != nil {
		return nil, f.invalid(err)
	}
	return list, nil
}

// replaceEncryption deals with the second event of an encrypted MariaDB file. What
// follows arrives in plain text, which any reader that met this event would try
// to decrypt.
func (f *dumpReader) replaceEncryption(e binlog.Event) (piece, error) {
	if f.refusesEncrypted {
		return piece{}, errPlaintext("the source has encrypted its " + f.at.File)
	}
	if e.EndPosition() == 0 {
		return piece{kind: stored}, nil // only repeated for a start in mid-file
	}
	if e.Size() < f.format.MinEventSize() || f.at.Offset != binlog.FirstOffset+int64(len(f.description)) {
		return piece{}, f.invalid(errors.New("an unexpected Start_encryption event"))
	}
	start := slices.Clone(e)
	f.at.Offset += int64(len(start))
	list, err := f.nextList()
	if err != nil {
		return piece{}, err
	} else if list == nil {
		return piece{}, f.invalid(errors.New("no Gtid_list follows the Start_encryption event"))
	}
	return piece{kind: stored, bytes: binlog.WithoutEncryption(f.format, start, list), first: true}, nil
}

// A invalidEventError is a Cause that remembers what it was made from.
type invalidEventError struct {
	cause *Fault
	err   error
}

func (f invalidEventError) Error() string   { return f.cause.Error() }
func (f invalidEventError) Unwrap() []error { return []error{f.cause, f.err} }

func (f *dumpReader) invalid(err error) error {
	return invalidEventError{faultf(Invalid, f.hint(), "what the source sent after %s is invalid: %v", f.position(), err), err}
}

func (f *dumpReader) unreadable(refusal *protocol.Error) *Fault {
	if f.transformed {
		return faultf(Invalid, "do as that error says, on the source", "the source will not send what comes after %s (%v)", f.position(), refusal)
	}
	return faultf(Invalid, f.hint(), "the source cannot send what comes after %s (%v)", f.position(), refusal)
}

func (f *dumpReader) position() string {
	if f.description == nil {
		return "the request"
	}
	return f.at.String()
}

func (f *dumpReader) hint() string {
	if f.description == nil {
		return invalidHint("")
	}
	return invalidHint(f.at.File)
}
