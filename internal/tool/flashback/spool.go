package flashback

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/codec"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/vfs/tempfile"
)

// blockSize is how much of a spool is read at a time, unless one change is larger.
const blockSize = 256 << 10

// A spool keeps changes, and reads them back in either direction. A block of it is records of
//
//	size:4  transaction:prefixed  flags:1  table:varint  before  after
//
// where the transaction is empty if it is that of the record before.
type spool struct {
	file tempfile.File
	// starts are the offsets at which the blocks after the first begin.
	starts  []int64
	records int64
	tables  map[int]*undoTable
	// transaction is that of the last record.
	transaction *rowchange.Transaction

	scratch []byte
	spoolReader
}

// A spoolReader is the memory with which one goroutine reads a spool.
type spoolReader struct {
	block []byte
	// packed has a block's records, each with its transaction.
	packed        []packedRecord
	before, after rowchange.Image
}

type packedRecord struct {
	transaction packedTransaction
	rest        []byte
}

// A record is one change. It is valid until the next is read.
type record struct {
	transaction   packedTransaction
	table         *undoTable
	before, after rowchange.Image
	// later is whether it is not selected, but conflicts with a change that is.
	later bool
	// isCascade is whether a foreign key has made it, and cascading whether that is so or its table has foreign keys that act.
	isCascade, cascading bool
	// unchecked is whether it ran with foreign_key_checks=0.
	unchecked bool
	// incomplete is whether it has cascaded to rows that are not in the spool.
	incomplete bool
}

func (r *record) kind() rows.Kind {
	switch {
	case r.before == nil:
		return rows.Insert
	case r.after == nil:
		return rows.Delete
	}
	return rows.Update
}

func (s *spool) add(t *undoTable, c *rowchange.Change, later bool) error {
	if s.file.Size()-s.start(len(s.starts)) >= blockSize {
		s.starts, s.transaction = append(s.starts, s.file.Size()), nil
	}
	b := s.scratch[:0]
	b = append(b, 0, 0, 0, 0, 0)
	if c.Transaction != s.transaction {
		s.transaction, b = c.Transaction, codec.AppendPrefixed(b[:4], appendTransaction(nil, c.Transaction.Transaction))
	}
	var flags byte
	for i, set := range [...]bool{later, c.Cause != nil || c.IsLoggedCascade(), !c.ChecksForeignKeys(), len(c.Incomplete) > 0} {
		if set {
			flags |= 1 << i
		}
	}
	b = rowchange.AppendImage(rowchange.AppendImage(binary.AppendUvarint(append(b, flags), uint64(t.Number)), c.Before, nil), c.After, c.Before)
	binary.LittleEndian.PutUint32(b, uint32(len(b)))
	if s.tables == nil {
		s.tables = map[int]*undoTable{}
	}
	if s.scratch, s.records = b, s.records+1; !t.spooled {
		s.tables[t.Number], t.spooled = t, true
	}
	_, err := s.file.Write(b)
	return err
}

func (s *spool) start(block int) int64 {
	switch {
	case block == 0:
		return 0
	case block > len(s.starts):
		return s.file.Size()
	}
	return s.starts[block-1]
}

// A spoolPosition is a position between two records.
type spoolPosition struct {
	block           int
	offset, records int64
}

func (s *spool) end() spoolPosition { return spoolPosition{len(s.starts), s.file.Size(), s.records} }

// forward visits the records after a position. Unless that is the start of a block, the first records
// may lack their transaction.
func (s *spool) forward(ctx context.Context, from spoolPosition, visit func(*record) error) error {
	for block := from.block; block <= len(s.starts); block++ {
		if err := cmp.Or(ctx.Err(), s.load(s, max(from.offset, s.start(block)), s.start(block+1))); err != nil {
			return err
		}
		if err := s.visitAll(s, visit); err != nil {
			return err
		}
	}
	return nil
}

// backward visits all records, the newest first.
func (s *spool) backward(ctx context.Context, visit func(*record) error) error {
	for block := len(s.starts); block >= 0; block-- {
		if err := s.readBackward(ctx, s, block, visit); err != nil {
			return err
		}
	}
	return nil
}

// readBackward visits the records of one block, the newest first.
func (s *spoolReader) readBackward(ctx context.Context, from *spool, block int, visit func(*record) error) error {
	if err := cmp.Or(ctx.Err(), s.load(from, from.start(block), from.start(block+1))); err != nil {
		return err
	}
	slices.Reverse(s.packed)
	return s.visitAll(from, visit)
}

func (s *spoolReader) load(from *spool, start, end int64) error {
	s.block, s.packed = slices.Grow(s.block[:0], int(end-start))[:end-start], s.packed[:0]
	if _, err := from.file.ReadAt(s.block, start); err != nil {
		return err
	}
	var transaction packedTransaction
	for data := s.block; len(data) > 0; {
		size := binary.LittleEndian.Uint32(data)
		r := codec.NewReader(data[4:size])
		if packed := r.Prefixed(); len(packed) > 0 {
			transaction = packed
		}
		s.packed, data = append(s.packed, packedRecord{transaction, r.Rest()}), data[size:]
	}
	return nil
}

func (s *spoolReader) visitAll(from *spool, visit func(*record) error) error {
	r := &record{}
	for _, packed := range s.packed {
		flags := packed.rest[0]
		number, size := binary.Uvarint(packed.rest[1:])
		if r.table == nil || r.table.Number != int(number) {
			r.table = from.tables[int(number)]
			s.before, s.after = slices.Grow(s.before, len(r.table.Columns)), slices.Grow(s.after, len(r.table.Columns))
		}
		r.transaction, r.later, r.isCascade, r.unchecked, r.incomplete = packed.transaction, flags&1 != 0, flags&2 != 0, flags&4 != 0, flags&8 != 0
		r.cascading = r.isCascade || len(r.table.children) > 0
		rest := packed.rest[1+size:]
		r.before, rest = r.table.ReadImage(s.before, nil, rest)
		r.after, _ = r.table.ReadImage(s.after, r.before, rest)
		if err := visit(r); err != nil {
			return err
		}
	}
	return nil
}

func (s *spool) reset() {
	s.file.Reset()
	s.starts, s.records, s.tables, s.transaction = nil, 0, nil, nil
}
