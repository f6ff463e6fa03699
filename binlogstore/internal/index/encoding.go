package index

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/binlogd/binlogd/internal/mysql/codec"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A stored index is its signature and two sections, the summary and the blocks,
// so that the first can be read without the second. docs/formats.md gives every
// field. One with another signature is simply made again.
//
//	section   length:4  CRC-32C:4  content
const (
	signature         = "binlogd index 1\n"
	sectionHeaderSize = 4 + 4
)

// A Stamp is the state of a log file when it was indexed.
type Stamp struct {
	// StoredSize and Modified, in Unix nanoseconds, are the file system's.
	StoredSize, Modified int64
	// Size counts the plain bytes, a torn tail included.
	Size int64
}

// Encode returns x as it is stored. An index with damage is not to be stored:
// the file is read again, in case it has been repaired.
func (x *Index) Encode(stamp Stamp) []byte {
	return appendSection(appendSection([]byte(signature), x.appendSummary(nil, stamp)), x.appendBlocks(nil))
}

// EncodeSummary returns the start of a stored index, for ReadSummary.
func (s *Summary) EncodeSummary() []byte {
	return appendSection([]byte(signature), s.appendSummary(nil, Stamp{Size: s.End}))
}

func appendSection(dst, content []byte) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(content)))
	return append(binary.LittleEndian.AppendUint32(dst, Checksum(0, content)), content...)
}

func readSection(stored io.Reader) (*codec.Reader, error) {
	var header [sectionHeaderSize]byte
	if _, err := io.ReadFull(stored, header[:]); err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(stored, int64(binary.LittleEndian.Uint32(header[:]))))
	if err == nil && Checksum(0, content) != binary.LittleEndian.Uint32(header[4:]) {
		err = binlog.ErrChecksum
	}
	return codec.NewReader(content), err
}

func appendNumbers(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return dst
}

func readNumbers(r *codec.Reader, numbers ...*int64) {
	for _, n := range numbers {
		*n = int64(r.Uvarint())
	}
}

func appendSet(dst []byte, set gtid.Set) []byte {
	encoded, _ := set.AppendBinary(nil) // cannot fail
	return codec.AppendPrefixed(dst, encoded)
}

func readSet(r *codec.Reader) (set gtid.Set) {
	if err := set.UnmarshalBinary(r.Prefixed()); err != nil {
		r.Fail(err)
	}
	return set
}

func (s *Summary) marks() []*bool {
	return []*bool{&s.InUse, &s.HeadRead, &s.HasPrevious, &s.Closed, &s.SkipsNumbers}
}

func (s *Summary) appendSummary(dst []byte, stamp Stamp) []byte {
	dst = appendNumbers(dst, stamp.StoredSize, stamp.Modified, stamp.Size, s.End, s.Transactions, s.Times.Earliest, s.Times.Latest)
	var marks byte
	for bit, set := range s.marks() {
		if *set {
			marks |= 1 << bit
		}
	}
	dst = codec.AppendPrefixed(codec.AppendPrefixed(append(dst, marks), []byte(s.Description)), s.Next)
	for _, set := range []gtid.Set{s.Previous, s.GTIDs, gtid.SetOf(s.FirstGTID), gtid.SetOf(s.LastGTID)} {
		dst = appendSet(dst, set)
	}
	if s.RotatedAt != 0 {
		dst = binary.LittleEndian.AppendUint32(dst, s.RotatedAt)
	}
	return dst
}

// ReadSummary reads the start of a stored index.
func ReadSummary(stored io.Reader) (*Summary, Stamp, error) {
	start := make([]byte, len(signature))
	if _, err := io.ReadFull(stored, start); err != nil || string(start) != signature {
		return nil, Stamp{}, errors.New("not an index of this version")
	}
	r, err := readSection(stored)
	if err != nil {
		return nil, Stamp{}, fmt.Errorf("bad index summary: %w", err)
	}
	s, stamp := &Summary{}, Stamp{}
	readNumbers(r, &stamp.StoredSize, &stamp.Modified, &stamp.Size, &s.End, &s.Transactions, &s.Times.Earliest, &s.Times.Latest)
	marks := r.Uint8()
	for bit, set := range s.marks() {
		*set = marks&(1<<bit) != 0
	}
	s.Description, s.Next = append(binlog.Event(nil), r.Prefixed()...), string(r.Prefixed())
	s.Previous, s.GTIDs, s.FirstGTID, s.LastGTID = readSet(r), readSet(r), readSet(r).Last(), readSet(r).Last()
	if r.Len() > 0 {
		s.RotatedAt = r.Uint32()
	}
	s.Format, err = binlog.ParseFormat(s.Description)
	if err := errors.Join(r.Finish(), err); err != nil {
		return nil, Stamp{}, fmt.Errorf("bad index summary: %w", err)
	}
	return s, stamp, nil
}

func (x *Index) appendBlocks(dst []byte) []byte {
	dst = appendNumbers(dst, int64(len(x.Tables)))
	for _, t := range x.Tables {
		dst = codec.AppendPrefixed(codec.AppendPrefixed(dst, t.Database), t.Name)
	}
	dst = appendNumbers(dst, int64(x.Len()))
	for i := range x.Len() {
		b := x.Block(i)
		dst = binary.LittleEndian.AppendUint32(appendNumbers(append(dst, byte(b.Flags)), b.End-b.Offset), b.Checksum)
		if b.Has(Continued) {
			continue
		}
		dst = appendNumbers(appendSet(dst, b.GTIDs), b.Times.Earliest, b.Times.Latest-b.Times.Earliest, int64(len(b.Tables)))
		previous := uint32(0)
		for _, id := range b.Tables {
			dst, previous = appendNumbers(dst, int64(id-previous)), id
		}
	}
	return dst
}

// Read reads a whole stored index.
func Read(stored io.Reader) (*Index, error) {
	summary, _, err := ReadSummary(stored)
	if err != nil {
		return nil, err
	}
	r, err := readSection(stored)
	if err != nil {
		return nil, fmt.Errorf("bad index blocks: %w", err)
	}
	x := &Index{Summary: *summary, Tables: make([]Table, r.Count(r.Uvarint(), 2))}
	for i := range x.Tables {
		x.Tables[i] = Table{string(r.Prefixed()), string(r.Prefixed())}
	}
	x.closed = make([]Block, r.Count(r.Uvarint(), 1+1+4))
	previous := Block{Contents: &Contents{}}
	for i := range x.closed {
		previous = readBlock(r, &previous, len(x.Tables))
		x.closed[i] = previous
	}
	if len(x.closed) == 0 || x.closed[0].End < int64(len(binlog.Magic)+len(x.Description)) || previous.End != x.End {
		r.Fail(errors.New("they do not fit the summary"))
	}
	if err := r.Finish(); err != nil {
		return nil, fmt.Errorf("bad index blocks: %w", err)
	}
	x.groups = appendGroups(nil, x.closed)
	return x, nil
}

func readBlock(r *codec.Reader, previous *Block, tables int) Block {
	b := Block{Offset: previous.End, Flags: Flags(r.Uint8())}
	size := r.Uvarint()
	limit := uint64(maxGTIDListSize + BlockSize)
	if b.Has(Oversized) {
		limit = binlog.MaxEventSize
	}
	if size < binlog.HeaderSize || size > limit || b.Has(Damaged) {
		r.Fail(errors.New("one is impossible"))
	}
	b.End, b.Checksum = b.Offset+int64(size), r.Uint32()
	if b.Has(Continued) {
		b.Contents = previous.Contents
		return b
	}
	b.Contents = &Contents{GTIDs: readSet(r)}
	readNumbers(r, &b.Times.Earliest, &b.Times.Latest)
	b.Times.Latest += b.Times.Earliest
	b.Tables = make([]uint32, r.Count(r.Uvarint(), 1))
	id := uint64(0)
	for i := range b.Tables {
		if id += min(r.Uvarint(), math.MaxUint32); id >= uint64(tables) {
			r.Fail(errors.New("one names an unknown table"))
		}
		b.Tables[i] = uint32(id)
	}
	return b
}
