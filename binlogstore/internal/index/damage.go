package index

import (
	"bufio"
	"errors"
	"io"
	"slices"

	"github.com/binlogd/binlogd/internal/vfs/decompress"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// maxDamage is the number of damaged ranges after which the rest of a file
// is given up, which bounds the time and memory that a ruined file can take.
const maxDamage = 100

// Damage is a range of a file that cannot be served.
type Damage struct {
	// Offset is the last valid transaction boundary, At the invalid event after
	// it, and End the next valid boundary or the end of the file.
	Offset, At, End int64
	Cause           error
	// Unusable is whether the cause rules out the whole file, and names its own
	// way out.
	Unusable bool
}

func newDamage(offset, at int64, cause error) *Damage {
	wholeFile := []error{ErrNotBinlog, ErrInnoDB, ErrPacked, ErrEncrypted, errVersion3, ErrRelayLog, errExcerpt, decompress.ErrUnsupported}
	unusable := slices.ContainsFunc(wholeFile, func(reason error) bool { return errors.Is(cause, reason) })
	return &Damage{Offset: offset, At: at, Cause: cause, Unusable: unusable}
}

// Lost returns the index of a file of which only the summary can be had.
func Lost(s Summary, cause error) *Index {
	start := binlog.FirstOffset
	s.Damage = []Damage{{Offset: start, At: start, End: s.End, Cause: cause}}
	return &Index{Summary: s, closed: []Block{{End: s.End, Flags: Damaged, Contents: &Contents{}}}}
}

// Abort rewinds, and returns damage at the event that has not arrived whole.
func (b *Builder) Abort(cause error) *Damage { return b.reject(cause) }

// PassOver records damage, whose End must be set, and continues from that end.
func (b *Builder) PassOver(damage Damage) {
	damage.End = max(damage.End, damage.Offset+1)
	if n := len(b.summary.Damage); n > 0 && b.summary.Damage[n-1].End == damage.Offset {
		// A growing file has only made the last damage longer.
		b.summary.Damage = slices.Clone(b.summary.Damage)
		b.summary.Damage[n-1].End = damage.End
	} else {
		b.summary.Damage = append(b.summary.Damage, damage)
	}
	b.summary.Closed, b.summary.Next, b.summary.RotatedAt = false, "", 0
	b.addAlone(Block{Offset: damage.Offset, End: damage.End, Flags: Damaged, Contents: &Contents{}})
	b.Rewind()
}

// Resync searches rest, the file's bytes from offset on, for the next
// transaction boundary. If there is none it returns the end of the file.
func (b *Builder) Resync(rest io.Reader, offset int64) (boundary int64, found bool, err error) {
	if !b.summary.HeadRead || len(b.summary.Damage) >= maxDamage {
		n, err := io.Copy(io.Discard, rest)
		return offset + n, false, err
	}
	return b.search(rest, offset, func(e binlog.Event) bool {
		if e.Type().IsGTID() || e.Type() == binlog.TypeRotate || e.Type() == binlog.TypeStop {
			return true
		}
		// Where transactions have Gtid events, a BEGIN is not their start.
		if b.summary.HasPrevious || e.Type() != binlog.TypeQuery {
			return false
		}
		scanner := binlog.NewScanner(b.summary.Format)
		_, err := scanner.Scan(e)
		return err == nil && scanner.InTransaction()
	})
}

// CheckTail tells a torn tail from an event whose size was damaged so that it
// seems to run past the end of the file, and would hide all that follows it.
// It is for a Builder that has been given the whole file, and returns nil if
// the file merely ends too soon.
func (b *Builder) CheckTail(file io.ReaderAt) (*Damage, error) {
	at, header := b.unfinished()
	if header == nil || header.EndPosition() == uint32(at+int64(header.Size())) {
		return nil, nil
	}
	rest := io.NewSectionReader(file, at+1, b.Offset()-at-1)
	_, followed, err := b.search(rest, at+1, func(binlog.Event) bool { return true })
	if err != nil || !followed && header.EndPosition() != uint32(b.Offset()) {
		return nil, err
	}
	return b.reject(errors.New("an event's size reaches past the end of the file")), nil
}

// search returns the offset of the first small event in rest that is wanted,
// matches its checksum, and states its own end. A copy of an event inside a row
// would state another.
func (b *Builder) search(rest io.Reader, offset int64, wanted func(binlog.Event) bool) (at int64, found bool, err error) {
	const maxCandidate = 4 << 10
	format := b.summary.Format
	r := bufio.NewReaderSize(rest, BlockSize)
	for {
		window, err := r.Peek(BlockSize)
		atEnd := errors.Is(err, io.EOF)
		if err != nil && !atEnd {
			return offset, false, err
		}
		limit := len(window) - maxCandidate
		if atEnd {
			limit = len(window)
		}
		for i := range min(limit, len(window)-binlog.HeaderSize+1) {
			e := binlog.Event(window[i:])
			size := e.Size()
			if e.EndPosition() == uint32(offset+int64(i+size)) && size >= format.MinEventSize() &&
				size <= min(len(e), maxCandidate) && format.Verify(e[:size]) == nil && wanted(e[:size]) {
				return offset + int64(i), true, nil
			}
		}
		if offset += int64(limit); atEnd {
			return offset, false, nil
		}
		_, _ = r.Discard(limit) // cannot fail: these bytes are buffered
	}
}
