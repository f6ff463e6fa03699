package index

import (
	"slices"

	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// blocks gathers scanned bytes into blocks. Nothing of a transaction reaches
// the summary or a block before its end has been seen.
type blocks struct {
	// summary's GTIDs and Times lack those of the open block.
	summary Summary
	closed  []Block
	open    Block

	tables   []Table
	tableIDs map[string]uint32
	tableKey []byte

	// Of the transaction under way:
	parts   []Block
	touched []uint32
}

func resumeBlocks(x *Index) blocks {
	b := blocks{summary: x.Summary, closed: slices.Clip(x.closed), open: x.open.clone(), tables: slices.Clip(x.Tables)}
	b.summary.GTIDs, b.summary.Damage = x.GTIDs.Clone(), slices.Clip(x.Damage)
	b.open.Offset, b.open.End = x.End-(x.open.End-x.open.Offset), x.End
	b.tableIDs = make(map[string]uint32, len(x.Tables))
	for id, t := range x.Tables {
		b.tableIDs[t.Database+"\x00"+t.Name] = uint32(id)
	}
	return b
}

func (b Block) clone() Block {
	b.GTIDs, b.Tables = b.GTIDs.Clone(), slices.Clone(b.Tables)
	return b
}

// Index returns the index of all whole transactions so far.
func (b *blocks) Index() *Index {
	x := &Index{Summary: b.summary, Tables: b.tables, closed: b.closed, open: b.open.clone()}
	x.GTIDs = b.summary.GTIDs.Union(b.open.GTIDs)
	x.Times.Add(b.open.Times)
	return x
}

func (b *blocks) abandon() { b.parts, b.touched = nil, b.touched[:0] }

func (b *blocks) noteTable(e binlog.Event) error {
	database, name, err := b.summary.Format.ParseTableName(e)
	if err != nil {
		return err
	}
	b.tableKey = append(append(append(b.tableKey[:0], database...), 0), name...)
	id, known := b.tableIDs[string(b.tableKey)]
	if !known {
		if b.tableIDs == nil {
			b.tableIDs = make(map[string]uint32)
		}
		id = uint32(len(b.tables))
		b.tableIDs[string(b.tableKey)] = id
		b.tables = append(b.tables, Table{string(database), string(name)})
	}
	b.touched = insertSorted(b.touched, id)
	return nil
}

func insertSorted(ids []uint32, id uint32) []uint32 {
	if i, found := slices.BinarySearch(ids, id); !found {
		return slices.Insert(ids, i, id)
	}
	return ids
}

// addLoose adds an event that is in no transaction.
func (b *blocks) addLoose(data []byte) {
	b.open.Flags |= Loose
	b.grow(data)
}

// addPart adds whole events of a transaction that goes on.
func (b *blocks) addPart(data []byte) {
	if len(data) == 0 {
		return
	}
	offset := b.summary.End
	if n := len(b.parts); n > 0 {
		offset = b.parts[n-1].End
	}
	b.parts = append(b.parts, Block{Offset: offset, End: offset + int64(len(data)), Checksum: Checksum(0, data)})
}

// commit adds the rest of the transaction whose end s has just seen.
func (b *blocks) commit(data []byte, s *binlog.Scanner) {
	if b.summary.Transactions++; b.summary.Transactions == 1 {
		b.summary.FirstGTID = s.GTID()
	}
	b.summary.LastGTID, b.summary.Closed, b.summary.Next = s.GTID(), false, ""
	if len(b.parts) == 0 {
		b.describe(&b.open, s)
		b.grow(data)
	} else {
		b.addPart(data)
		b.commitParts(s)
	}
	b.abandon()
}

func (b *blocks) describe(block *Block, s *binlog.Scanner) {
	if s.HasStatements() {
		block.Flags |= Statements
	}
	if s.GTID() == (gtid.GTID{}) {
		block.Flags |= Anonymous
	}
	block.GTIDs.Add(s.GTID())
	block.Times.Add(Times{s.CommitUnixMicro(), s.CommitUnixMicro()})
	for _, id := range b.touched {
		block.Tables = insertSorted(block.Tables, id)
	}
}

func (b *blocks) commitParts(s *binlog.Scanner) {
	var whole Block
	b.describe(&whole, s)
	for i, part := range b.parts {
		part.Flags |= whole.Flags
		part.GTIDs, part.Times, part.Tables = whole.GTIDs, whole.Times, whole.Tables
		if i > 0 {
			part.Flags |= Continued
		}
		if i < len(b.parts)-1 {
			part.Flags |= Unfinished
		}
		b.addAlone(part)
	}
}

func (b *blocks) grow(data []byte) {
	b.open.Checksum = Checksum(b.open.Checksum, data)
	b.open.End += int64(len(data))
	b.summary.End = b.open.End
	if b.open.End-b.open.Offset >= BlockSize {
		b.closeOpen()
	}
}

// addAlone adds a block that shares its bytes with no other transaction.
func (b *blocks) addAlone(block Block) {
	b.closeOpen()
	b.open, b.summary.End = block, block.End
	b.closeOpen()
}

func (b *blocks) closeOpen() {
	if b.open.End > b.open.Offset {
		b.closed = append(b.closed, b.open)
		b.summary.GTIDs.AddSet(b.open.GTIDs)
		b.summary.Times.Add(b.open.Times)
	}
	b.open = Block{Offset: b.summary.End, End: b.summary.End}
}
