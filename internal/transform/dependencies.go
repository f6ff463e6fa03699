package transform

import (
	"slices"

	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/hashmap"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// maxWrites bounds the keys that are remembered. When there are more, the next transaction waits for all before it.
const maxWrites = 200_000

// dependencies lowers last_committed in MySQL's Gtid events to the last transaction that wrote one of the
// same keys, so that a replica's workers can apply at once what the source committed one by one.
type dependencies struct {
	// writers has the sequence_number of the last transaction that wrote each key since floor, for which all wait.
	writers     hashmap.Map[int64]
	floor, last int64
	// writes are the keys of the current transaction. serial is whether it may depend on anything.
	writes []uint64
	serial bool
	after  rowchange.Image
}

// writeKeys are all through which a table's rows can conflict.
type writeKeys struct {
	actions
	keys []*rowchange.Key
	// identifying counts the first of them, which are unique. Each change writes those, and the others only if it changes them.
	identifying int
}

// writeKeysOf returns nil for a table whose conflicts cannot all be seen.
func (s scope) writeKeysOf(d *table.Definition) *writeKeys {
	if !isPlainInnoDB(d) || d.RowKey(s.version) == nil {
		return nil
	}
	of := keysOf(s.history, d, s.at)
	w := &writeKeys{actionsOf(s.history, d, s.at), of.unique, len(of.unique)}
	for _, l := range slices.Concat(of.parents, of.children) {
		if w.keys = append(w.keys, l.key); !s.table(l.other).Definition.KnowsForeignKeys() {
			return nil
		}
	}
	isUnsure := func(i int) bool {
		_, known := d.Columns[i].Comparison()
		return !known && d.Columns[i].Type.HasCharset()
	}
	for _, key := range w.keys {
		if key.Columns == nil || slices.ContainsFunc(key.Columns, isUnsure) {
			return nil
		}
	}
	return w
}

func (d *dependencies) addRows(changes *rows.Event, w *writeKeys) {
	if d.serial = w.mayCascade(changes); d.serial {
		return
	}
	for row, err := range changes.Rows() {
		if d.serial = d.serial || err != nil || len(d.writes) > maxWrites; d.serial {
			return
		}
		d.after = append(d.after[:0], row.After.Values...)
		for i := 0; changes.Kind == rows.Update && i < len(d.after); i++ {
			if d.after[i].State == rows.Absent {
				d.after[i] = row.Before.Values[i]
			}
		}
		for n, key := range w.keys {
			if n < w.identifying || changes.Kind != rows.Update || changesKey(row, key) {
				d.addKey(key, row.Before.Values)
				d.addKey(key, d.after)
			}
		}
	}
}

func (d *dependencies) addKey(key *rowchange.Key, image rowchange.Image) {
	if len(image) == 0 {
		return
	}
	if hash, ok := key.Hash(image); ok {
		d.writes = append(d.writes, hash)
	} else if key.Lacks(image) {
		d.serial = true
	}
}

// end changes the transaction's first event, which is nil if it has been sent.
func (d *dependencies) end(format binlog.Format, first binlog.Event) {
	writes, serial := d.writes, d.serial
	d.writes, d.serial = d.writes[:0], false
	var g binlog.GTIDEvent
	if first == nil || !first.Type().IsGTID() || g.Decode(format, first) != nil || g.Sequence == 0 {
		d.last = -1
		return
	}
	// After a new file, or a transaction that has gone another way, nothing is known of those before.
	if g.Sequence != d.last+1 || d.writers.Len() > maxWrites {
		d.writers, d.floor = hashmap.Map[int64]{}, g.Sequence-1
	}
	if d.last = g.Sequence; serial {
		d.floor = g.Sequence
		return
	}
	waitsFor := max(d.floor, 1) // a replica takes 0 as all
	for _, key := range writes {
		if writer, _ := d.writers.Get(key); writer < g.Sequence {
			waitsFor = max(waitsFor, writer)
		}
		d.writers.Put(key, g.Sequence)
	}
	if waitsFor < g.LastCommitted {
		g.LastCommitted = waitsFor
		if body := g.AppendBody(nil); len(body) == len(format.Body(first)) { // a tagged one may be shorter
			copy(format.Body(first), body)
			format.Seal(first)
		}
	}
}

func (s *Stream) noteWrites(e *decode.Event, p *tablePlan) {
	d := s.dependencies
	if d == nil || d.serial {
		return
	}
	if changes, err := s.decoder.Open(e.Format, e.Data); err == nil && p.writes != nil {
		d.addRows(changes, p.writes)
	} else {
		d.serial = true
	}
}

// noteSerial is for a transaction whose writes its rows do not show.
func (s *Stream) noteSerial() {
	if s.dependencies != nil {
		s.dependencies.serial = true
	}
}
