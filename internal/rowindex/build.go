package rowindex

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/event"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/internal/where"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// maxKeys limits the memory for one entry. A transaction with more gets no filter.
const maxKeys = 2 << 20

// A builder adds entries to an index.
type builder struct {
	*index
	decoder schema.Decoder
	numbers map[layout]uint64
	tables  map[*rows.Table]*indexedTable

	// open is the entry of what is being read, or nil.
	open    *entry
	inOpen  []uint64
	hashes  []uint64
	scratch []byte
}

type indexedTable struct {
	definition *table.Definition
	layout     uint64
	columns    []keyColumn
}

// maxEvent keeps a relay's memory from growing with its largest row. A block with a larger event is always read.
const maxEvent = 4 << 20

// extend indexes a file up to a position. It calls pause before each block.
func (x *index) extend(ctx context.Context, archive *binlogstore.Archive, history *schema.History, end binlog.Position, pause func()) error {
	b := &builder{
		index: x, decoder: schema.Decoder{History: history, ChecksAll: true},
		numbers: map[layout]uint64{}, tables: map[*rows.Table]*indexedTable{},
	}
	for i, l := range x.layouts {
		b.numbers[l] = uint64(i)
	}
	from := binlog.Position{File: end.File}
	if last := len(x.entries) - 1; last >= 0 { // whose block may have grown
		from.Offset, x.entries = x.entries[last].offset, x.entries[:last]
	}
	begin := func(span *binlogstore.Span) (skip bool) {
		b.finish(span.Position.Offset)
		pause()
		if checksum, isBlock := span.BlockChecksum(); isBlock && span.End <= end.Offset {
			b.open = &entry{offset: span.Position.Offset, checksum: checksum}
		}
		return b.open == nil
	}
	for e, err := range decode.Events(ctx, archive, from, decode.Options{Until: end, Skip: begin, MaxEvent: maxEvent}) {
		if binlogstore.IsProblem(err) {
			b.open = nil
			continue
		} else if err != nil {
			return err
		}
		if b.open != nil && e.InTransaction() && !b.add(ctx, e) {
			b.open.opaque = true
		}
	}
	b.finish(end.Offset)
	return nil
}

func (b *builder) finish(end int64) {
	if b.open != nil {
		if len(b.hashes) <= maxKeys {
			slices.Sort(b.hashes)
			b.open.filter = newFilter(slices.Compact(b.hashes), end-b.open.offset)
		}
		for _, number := range b.inOpen {
			b.open.layouts = binary.AppendUvarint(b.open.layouts, number)
		}
		b.entries = append(b.entries, *b.open)
	}
	b.open, b.inOpen, b.hashes = nil, b.inOpen[:0], b.hashes[:0]
}

// add reports false for an event that may change rows unseen.
func (b *builder) add(ctx context.Context, e *decode.Event) (understood bool) {
	switch kind := e.Data.Type(); {
	case len(e.Data) < e.Data.Size() && kind != binlog.TypeTransactionPayload:
		return false
	case kind == binlog.TypeTableMap:
		logged, err := b.decoder.Map(ctx, e)
		if err == nil {
			b.addTable(logged)
		}
		return err == nil
	case rows.KindOf(kind) != 0:
		changes, err := b.decoder.Open(e.Format, e.Data)
		return err == nil && (changes.Empty() || b.addRows(changes))
	case kind == binlog.TypeQuery:
		query, err := event.ParseQuery(e.Format, e.Data)
		verb, _ := binlog.ParseVerb(query.Statement)
		return err == nil && verb != binlog.VerbOther && verb != binlog.VerbRollbackTo && verb != binlog.VerbXACommit
	default:
		return kind.IsGTID() || slices.Contains(withoutChanges, kind)
	}
}

var withoutChanges = []binlog.Type{
	binlog.TypeXID, binlog.TypeXAPrepare, binlog.TypeTransactionPayload, binlog.TypeAnnotateRows, binlog.TypeRowsQuery,
}

func (b *builder) addTable(logged *rows.Table) {
	d := b.decoder.Mapped().Definition
	t := b.tables[logged]
	if t == nil || t.definition != d {
		const maxTables = 1 << 14
		if len(b.tables) > maxTables {
			clear(b.tables)
		}
		t = b.newTable(logged, d)
		b.tables[logged] = t
	}
	if !slices.Contains(b.inOpen, t.layout) {
		b.inOpen = append(b.inOpen, t.layout)
	}
}

func (b *builder) newTable(logged *rows.Table, d *table.Definition) *indexedTable {
	t := &indexedTable{definition: d}
	var signatures []byte
	for _, part := range logged.PrimaryKey {
		if d != nil && part.Column < len(d.Columns) {
			k := newKeyColumn(logged, where.Column{Index: part.Column, Logged: &logged.Columns[part.Column], Defined: d.Columns[part.Column]})
			t.columns, signatures = append(t.columns, k), binary.LittleEndian.AppendUint64(signatures, k.signature)
		}
	}
	l := layout{table.Name{Database: logged.Database, Name: logged.Name}, string(signatures)}
	if d == nil && !schema.IsSystemDatabase(logged.Database) {
		l.columns = undefined
	}
	number, known := b.numbers[l]
	if !known {
		number = uint64(len(b.layouts))
		b.layouts, b.numbers[l] = append(b.layouts, l), number
	}
	t.layout = number
	return t
}

func (b *builder) addRows(changes *rows.Event) (understood bool) {
	t := b.tables[changes.Table]
	if t == nil {
		return false
	}
	for row, err := range changes.Rows() {
		if err != nil {
			return false
		}
		before, after := row.Before.Values, row.After.Values
		for i := 0; i < len(t.columns) && len(b.hashes) <= maxKeys; i++ {
			k := &t.columns[i]
			first := after
			if len(before) > 0 {
				first = before
			}
			if first[k.index].State != rows.Present {
				return false
			}
			b.hashes = append(b.hashes, k.hash(&b.scratch, &first[k.index]))
			if len(after) > 0 && after[k.index].State == rows.Present && !after[k.index].Same(&first[k.index]) {
				b.hashes = append(b.hashes, k.hash(&b.scratch, &after[k.index]))
			}
		}
	}
	return true
}
