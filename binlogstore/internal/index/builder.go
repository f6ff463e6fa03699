package index

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/binlogd/binlogd/protocol/binlog"
)

const (
	// maxHeldEvent is the largest event that is checked in one piece.
	maxHeldEvent = binlog.ScanPrefix
	// maxGTIDListSize bounds the one kind of event that must be held whole.
	maxGTIDListSize = 8 << 20
	// stride is how much is taken in at a time, so that the bytes are still in
	// the processor's cache when they are checksummed.
	stride = 128 << 10
)

// A Builder indexes a file as its bytes arrive, in pieces of any size, and
// verifies each event. It holds a few blocks of them at most. The zero Builder
// is ready for a file's first byte.
type Builder struct {
	blocks
	scanner binlog.Scanner

	// held are the bytes from heldAt on that are in no block yet. The first
	// scanned of them are whole events of the transaction under way.
	held    []byte
	heldAt  int64
	scanned int
	buffer  []byte // the memory behind held
	large   largeEvent
}

// A largeEvent is an event that is passing through without being held.
type largeEvent struct {
	header    binlog.Event
	step      binlog.Step
	block     Block
	remaining int
	crc       uint32 // of all but the event's own checksum, which is trailer
	trailer   []byte
}

// Resume returns a Builder that continues from the end of x.
func Resume(x *Index) *Builder {
	b := &Builder{blocks: resumeBlocks(x)}
	b.Rewind()
	return b
}

// Offset returns the offset of the next byte to add.
func (b *Builder) Offset() int64 { return b.heldAt + int64(len(b.held)) }

// End returns the last transaction boundary.
func (b *Builder) End() int64 { return b.summary.End }

// Format returns the file's format, once its first event has been added.
func (b *Builder) Format() binlog.Format { return b.summary.Format }

// Rewind forgets all that came after End.
func (b *Builder) Rewind() {
	b.abandon()
	b.scanner = binlog.NewScanner(b.summary.Format)
	b.held, b.heldAt, b.scanned, b.large = nil, b.summary.End, 0, largeEvent{}
}

// Trim gives back the memory that the Builder needs only while bytes arrive.
func (b *Builder) Trim() { b.held, b.buffer = slices.Clone(b.held), nil }

// Add takes the file's next bytes. If they are invalid it returns where and
// why, and rewinds.
func (b *Builder) Add(data []byte) *Damage {
	if len(data) > 0 && len(b.summary.Damage) > 0 && !b.summary.HeadRead {
		return b.reject(b.summary.Damage[0].Cause) // nothing can be read without the head
	}
	for len(data) > 0 {
		var n int
		var err error
		if b.large.remaining > 0 {
			n = min(len(data), b.large.remaining)
			err = b.continueLarge(data[:n])
		} else {
			n = min(len(data), stride)
			b.hold(data[:n])
			err = b.scanHeld()
		}
		if err != nil {
			return b.reject(err)
		}
		data = data[n:]
	}
	return nil
}

// unfinished returns the offset of the first event that has not arrived whole, and
// its header if that has.
func (b *Builder) unfinished() (offset int64, header binlog.Event) {
	if b.large.header != nil {
		return b.large.block.Offset, b.large.header
	}
	if rest := b.held[b.scanned:]; len(rest) >= binlog.HeaderSize {
		header = slices.Clone(rest[:binlog.HeaderSize])
	}
	return b.heldAt + int64(b.scanned), header
}

func (b *Builder) reject(cause error) *Damage {
	at, _ := b.unfinished()
	b.Rewind()
	return newDamage(b.summary.End, at, cause)
}

func (b *Builder) hold(data []byte) {
	if len(b.held)+len(data) > cap(b.held) {
		b.buffer = slices.Grow(b.buffer[:0], len(b.held)+len(data))
		b.held = append(b.buffer, b.held...)
	}
	b.held = append(b.held, data...)
	if ClearInUse(b.held, b.heldAt) {
		b.summary.InUse = true
	}
}

// take removes the scanned bytes from those held, and returns them.
func (b *Builder) take() []byte {
	data := b.held[:b.scanned]
	b.held, b.heldAt, b.scanned = b.held[b.scanned:], b.heldAt+int64(b.scanned), 0
	return data
}

func (b *Builder) scanHeld() error {
	if b.heldAt == 0 && b.scanned == 0 {
		if len(b.held) < len(binlog.Magic) {
			return nil
		}
		if err := checkMagic(b.held); err != nil {
			return err
		}
		b.scanned = len(binlog.Magic)
	}
	for len(b.held)-b.scanned >= binlog.HeaderSize {
		e := binlog.Event(b.held[b.scanned:])
		oversized, err := b.checkHeader(e)
		switch {
		case err != nil:
		case oversized && len(e) >= maxHeldEvent:
			err = b.beginLarge(e[:min(len(e), e.Size())])
		case e.Size() <= len(e):
			err = b.addEvent(e[:e.Size()])
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *Builder) checkHeader(e binlog.Event) (oversized bool, err error) {
	if b.summary.Description == nil {
		if err := checkFirstHeader(e); err != nil {
			return false, err
		}
	}
	size := e.Size()
	switch {
	case beginsAnotherFile(e):
		return false, errors.New("another binlog begins here, as if files had been concatenated")
	case size < b.summary.Format.MinEventSize() || size > binlog.MaxEventSize,
		size > maxGTIDListSize && e.Type().DescribesLog():
		return false, fmt.Errorf("an event claims the impossible size %d", size)
	default:
		return size > maxHeldEvent && !e.Type().DescribesLog(), nil
	}
}

func (b *Builder) addEvent(e binlog.Event) error {
	if err := b.summary.Format.Verify(e); err != nil {
		return err
	}
	step, err := b.scan(e)
	if err != nil {
		return err
	}
	b.scanned += len(e)
	switch {
	case step == binlog.Outside:
		b.addLoose(b.take())
	case step&binlog.Ends != 0:
		b.commit(b.take(), &b.scanner)
	case b.scanned >= BlockSize:
		b.addPart(b.take())
	}
	return nil
}

// scan notes what the index needs of an event, or of the start of a large one.
func (b *Builder) scan(e binlog.Event) (binlog.Step, error) {
	if e.Type() == binlog.TypeFormatDescription && b.summary.Description != nil {
		return 0, errors.New("a second Format_description event, as in a relay log or in files joined together")
	}
	step, err := b.scanner.Scan(e)
	if err == nil && !b.summary.HeadRead {
		err = b.summary.readHead(e, b.scanner.Format())
	}
	switch {
	case err != nil:
	case e.Type() == binlog.TypeTableMap:
		err = b.noteTable(e)
	case step == binlog.Outside:
		err = b.summary.noteClosing(e)
	}
	return step, err
}

func (s *Summary) noteClosing(e binlog.Event) error {
	if e.Type() != binlog.TypeRotate {
		s.Closed, s.Next, s.RotatedAt, s.SkipsNumbers = e.Type() == binlog.TypeStop, "", 0, false
		return nil
	}
	next, err := s.Format.ParseRotate(e)
	if err == nil {
		s.Closed, s.Next, s.RotatedAt, s.SkipsNumbers = true, next.File, e.Timestamp(), e.Flags()&FlagSkipsNumbers != 0
	}
	return err
}

// beginLarge takes the held start of a large event, which may be all of it.
func (b *Builder) beginLarge(start binlog.Event) error {
	step, err := b.scan(start[:maxHeldEvent])
	if err != nil {
		return err
	}
	b.addPart(b.take())
	b.large = largeEvent{
		header:    slices.Clone(start[:binlog.HeaderSize]),
		step:      step,
		block:     Block{Offset: b.heldAt, End: b.heldAt + int64(start.Size()), Flags: Oversized},
		remaining: start.Size(),
	}
	b.held = b.held[len(start):]
	return b.continueLarge(start)
}

func (b *Builder) continueLarge(data []byte) error {
	l := &b.large
	body := min(len(data), max(0, l.remaining-binlog.ChecksumSize))
	l.crc = crc32.Update(l.crc, crc32.IEEETable, data[:body])
	l.trailer = append(l.trailer, data[body:]...)
	l.block.Checksum = Checksum(l.block.Checksum, data)
	l.remaining -= len(data)
	b.heldAt += int64(len(data))
	switch {
	case l.remaining > 0:
		return nil
	case b.summary.Format.Checksum && l.crc != binary.LittleEndian.Uint32(l.trailer):
		return binlog.ErrChecksum
	case l.step == binlog.Outside:
		l.block.Flags, l.block.Contents = l.block.Flags|Loose, &Contents{}
		b.addAlone(l.block)
	default:
		b.appendPart(l.block)
		if l.step&binlog.Ends != 0 {
			b.commit(nil, &b.scanner)
		}
	}
	*l = largeEvent{}
	return nil
}
