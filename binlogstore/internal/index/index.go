// Package index describes one binlog file in a form that is quick to search
// and can always be made again from the file.
//
// The file is cut into blocks at event boundaries. Each block is one of:
//
//   - whole transactions and the events between them, about BlockSize in all;
//   - a part of one transaction that is larger than that;
//   - a single event too large to hold in memory;
//   - a damaged range, from one valid transaction boundary to the next.
//
// The blocks follow one another from offset 0 to the end of the last whole
// transaction.
package index

import (
	"hash/crc32"
	"sort"

	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// BlockSize is the size at which a block is closed.
const BlockSize = 64 << 10

// Flags say what a block holds.
type Flags uint8

// The flags are stored, so their values are fixed.
const (
	// Loose marks events that are in no transaction.
	Loose Flags = 1 << iota
	// Statements marks statements or compressed payloads, whose tables the
	// index does not know.
	Statements
	// Anonymous marks a transaction that has no GTID.
	Anonymous
	// Continued marks a block that begins inside a transaction.
	Continued
	// Unfinished marks a block that ends inside a transaction.
	Unfinished
	// Oversized marks a block that is one large event.
	Oversized
	// Damaged marks a block that must not be read.
	Damaged
)

// A Block is one entry of the index.
type Block struct {
	Offset, End int64
	// Checksum is the CRC-32C of the block's bytes, with the in-use flag clear.
	Checksum uint32
	Flags    Flags
	// Contents is never nil in an Index. The parts of a large transaction share
	// those of the whole, so that each costs only 32 bytes.
	*Contents
}

// Contents describes the transactions in a block.
type Contents struct {
	GTIDs gtid.Set
	Times Times
	// Tables are sorted indexes into Index.Tables.
	Tables []uint32
}

// Has reports whether b has any of the given flags.
func (b *Block) Has(flags Flags) bool { return b.Flags&flags != 0 }

// Times is a range of commit times in Unix microseconds, zero if empty.
type Times struct{ Earliest, Latest int64 }

// Add widens t to include other.
func (t *Times) Add(other Times) {
	switch {
	case other == Times{}:
	case *t == Times{}:
		*t = other
	default:
		*t = Times{min(t.Earliest, other.Earliest), max(t.Latest, other.Latest)}
	}
}

// A Table is a name from a Table_map event.
type Table struct{ Database, Name string }

// A Summary is what is known of a file as a whole.
type Summary struct {
	// Description is the Format_description event with its in-use flag clear,
	// and Format what it says. InUse is the flag as it was found.
	Description binlog.Event
	Format      binlog.Format
	InUse       bool
	// HeadRead is whether the event after that has been seen too, which is the
	// one that lists the Previous GTIDs if HasPrevious.
	HeadRead    bool
	HasPrevious bool
	Previous    gtid.Set

	// End is where the blocks end.
	End          int64
	Transactions int64
	GTIDs        gtid.Set
	// FirstGTID and LastGTID are those of the first and last transactions.
	FirstGTID, LastGTID gtid.GTID
	Times               Times

	// Closed is whether the last event is a Stop or a Rotate, and Next the file
	// that the Rotate names.
	Closed bool
	Next   string
	// RotatedAt is the timestamp of that Rotate, or 0 if it is unknown.
	RotatedAt uint32
	// SkipsNumbers is whether it has FlagSkipsNumbers.
	SkipsNumbers bool
	Damage       []Damage
}

// FlagSkipsNumbers marks a Rotate event that binlogd added where a new source took over: no file is missing before
// the one that it names. Servers never set this flag on a Rotate event, and ignore it there.
const FlagSkipsNumbers = binlog.FlagIgnorable

// NextNumber returns the number of the file that follows, given this one's.
func (s *Summary) NextNumber(own uint64) uint64 {
	if s.SkipsNumbers {
		next, _ := binlog.ParseFileName(s.Next)
		return max(next.Number, own+1)
	}
	return own + 1
}

// After returns the history up to the end of the file.
func (s *Summary) After() gtid.Set { return s.Previous.Union(s.GTIDs) }

// An Index is a file's summary and blocks at one moment. It never changes.
type Index struct {
	Summary
	Tables []Table

	closed []Block
	groups []blockGroup
	open   Block // the block that is still growing, if not empty
}

// Len returns the number of blocks.
func (x *Index) Len() int {
	if x.open.End > x.open.Offset {
		return len(x.closed) + 1
	}
	return len(x.closed)
}

// Block returns block i, which the caller must not change.
func (x *Index) Block(i int) *Block {
	if i == len(x.closed) {
		return &x.open
	}
	return &x.closed[i]
}

// Find returns the number of the block that holds offset, or Len.
func (x *Index) Find(offset int64) int {
	return sort.Search(x.Len(), func(i int) bool { return x.Block(i).End > offset })
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum continues a block's checksum, which starts at 0, over data.
func Checksum(sum uint32, data []byte) uint32 { return crc32.Update(sum, castagnoli, data) }

// inUseOffset is the offset in a file of the byte that holds the in-use flag.
const inUseOffset = int64(len(binlog.Magic) + binlog.HeaderSize - 2)

// ClearInUse clears the in-use flag in data, which was read at offset, and
// reports whether it was there and set.
func ClearInUse(data []byte, offset int64) bool {
	i := inUseOffset - offset
	if i < 0 || i >= int64(len(data)) {
		return false
	}
	wasSet := data[i]&byte(binlog.FlagInUse) != 0
	data[i] &^= byte(binlog.FlagInUse)
	return wasSet
}
