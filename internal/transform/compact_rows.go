package transform

import (
	"bytes"
	"context"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A netTable has the net changes to a table in one window.
type netTable struct {
	defined *table.Definition
	logged  *rows.Table
	actions
	// inOrder is whether its row events are sent as they come instead.
	inOrder, hasForeignKeys bool

	// key are the columns that identify a row, and unique those of its other unique keys.
	key, unique []int
	rows        map[string]*netRow
	// head is one of its events, without rows.
	head rows.Event

	// counter is the AUTO_INCREMENT column, or -1. highest is the inserted row that has advanced it most.
	counter int
	highest struct {
		value uint64
		key   string
		image []byte
	}
	scratch []byte
}

// A netRow has the first and the last image with one key. Either is nil if there was no such row.
type netRow struct {
	first, last []byte
	// replaced is whether it has given up a unique value, which another row may have taken. It is then
	// deleted before all updates and inserted after them, so that no order of rows can give a duplicate.
	replaced bool
}

// netRowBytes is what a netRow takes beside its key and its images.
const netRowBytes = 130

func newNetTable(s scope, d *table.Definition, logged *rows.Table) *netTable {
	t := &netTable{defined: d, logged: logged, inOrder: true, counter: -1, rows: map[string]*netRow{}}
	if !isPlainInnoDB(d) {
		return t
	}
	t.actions, t.hasForeignKeys = actionsOf(s.history, d, s.at), len(d.ForeignKeys)+len(childrenOf(s.history, d.Name, s.at)) > 0
	identifying := d.RowKey(s.version)
	t.counter = slices.IndexFunc(d.Columns, func(c *table.Column) bool { return c.AutoIncrement })
	if identifying == nil || len(d.Columns) != len(logged.Columns) || t.counter >= 0 && d.Columns[t.counter].Type.Class != table.Integer {
		return t
	}
	for _, x := range d.Indexes {
		for _, part := range x.Parts {
			i := d.ColumnIndex(part.Column)
			switch {
			case !x.IsUnique():
			case i < 0 || d.Columns[i].IsVirtual():
				return t
			case x == identifying:
				t.key = append(t.key, i)
			default:
				t.unique = append(t.unique, i)
			}
		}
	}
	t.inOrder = false
	return t
}

// keyOf returns bytes that identify a row, and that sort much as its index does. They are valid until the next call.
func (t *netTable) keyOf(image []rows.Value) []byte {
	key := t.scratch[:0]
	for _, i := range t.key {
		if v := &image[i]; t.defined.Columns[i].Type.Class == table.Integer {
			key = binary.BigEndian.AppendUint64(key, v.Unsigned())
		} else {
			key = binary.BigEndian.AppendUint32(append(key, v.Bytes()...), uint32(len(v.Bytes())))
		}
	}
	t.scratch = key
	return key
}

// add returns how many more bytes the table takes. It reports false if the changes must be applied as they were logged.
func (t *netTable) add(changes *rows.Event) (added int, merged bool) {
	if !changes.Full() || changes.Type == binlog.TypePartialUpdateRows {
		return 0, false
	}
	if t.head.Table == nil {
		t.head = *changes
		all := slices.Clone(map[bool]rows.Bitmap{true: changes.After, false: changes.Before}[changes.Kind == rows.Insert])
		t.head.Table, t.head.Extra, t.head.Data, t.head.Before, t.head.After = t.logged, nil, nil, all, all
	}
	for row, err := range changes.Rows() {
		if err != nil {
			return added, false
		}
		size, ok := t.addRow(changes.Kind, row)
		if added += size; !ok {
			return added, false
		}
	}
	return added, true
}

// addRow reports false for a change that does not follow from those before, which the target is to report.
func (t *netTable) addRow(kind rows.Kind, row *rows.Row) (added int, ok bool) {
	changed := func(i int) bool { return !row.Before.Values[i].Same(&row.After.Values[i]) }
	if kind == rows.Update && t.counter >= 0 && changed(t.counter) { // which advances the counter on some versions only
		return 0, false
	}
	inPlace := kind == rows.Update && !slices.ContainsFunc(t.key, changed)
	var r *netRow
	if kind != rows.Insert {
		if r, added = t.rowWith(row.Before, true); r.last == nil {
			return added, false
		}
		r.replaced = r.replaced || t.unique != nil && (!inPlace || slices.ContainsFunc(t.unique, changed))
		if !inPlace {
			r.last = nil
		}
	}
	if kind == rows.Delete {
		return added, true
	}
	if !inPlace {
		var more int
		if r, more = t.rowWith(row.After, false); r.last != nil {
			return added, false
		}
		added += more
	}
	if len(r.first) > 0 && len(r.last) > 0 && &r.first[0] == &r.last[0] {
		r.last = nil
	}
	added -= cap(r.last)
	if r.last = append(r.last[:0], row.After.Raw...); kind == rows.Insert && t.counter >= 0 {
		t.noteCounter(row.After)
	}
	return added + cap(r.last), true
}

// rowWith returns the netRow with an image's key. existed is whether the image shows it as it is before the change.
func (t *netTable) rowWith(image rows.Image, existed bool) (r *netRow, added int) {
	key := t.keyOf(image.Values)
	if r = t.rows[string(key)]; r != nil {
		return r, 0
	}
	if r = new(netRow); existed {
		r.first = slices.Clone(image.Raw)
		r.last = r.first
	}
	t.rows[string(key)] = r
	return r, netRowBytes + len(key) + len(r.first)
}

func (t *netTable) noteCounter(image rows.Image) {
	v, c := &image.Values[t.counter], t.defined.Columns[t.counter]
	if v.State != rows.Present {
		return
	}
	if n := v.Unsigned(); n > t.highest.value && (c.Unsigned || n>>(8*c.Type.Size-1) == 0) {
		t.highest.value, t.highest.key, t.highest.image = n, string(t.keyOf(image.Values)), append(t.highest.image[:0], image.Raw...)
	}
}

// A netStep is one kind of event, and the images that it has for a row.
type netStep struct {
	kind   rows.Kind
	images func(*netRow) (before, after []byte)
	rows   []*netRow
}

// steps returns the changes in an order in which no key is ever duplicated.
func (t *netTable) steps() []netStep {
	var deleted, updated, inserted, passing []*netRow
	// A row that is gone again has still advanced AUTO_INCREMENT.
	if r := t.rows[t.highest.key]; r != nil && r.first == nil && !bytes.Equal(r.last, t.highest.image) || r != nil && r.first != nil && t.counter != t.key[0] {
		r.replaced, passing = true, []*netRow{{first: t.highest.image, last: t.highest.image}}
	}
	for _, key := range slices.Sorted(maps.Keys(t.rows)) {
		r := t.rows[key]
		if r.first != nil && r.last != nil && !r.replaced {
			if !bytes.Equal(r.first, r.last) {
				updated = append(updated, r)
			}
			continue
		}
		if r.first != nil {
			deleted = append(deleted, r)
		}
		if r.last != nil {
			inserted = append(inserted, r)
		}
	}
	first, last := func(r *netRow) (_, _ []byte) { return r.first, nil }, func(r *netRow) (_, _ []byte) { return nil, r.last }
	return []netStep{
		{rows.Delete, first, deleted}, {rows.Update, func(r *netRow) (_, _ []byte) { return r.first, r.last }, updated},
		{rows.Insert, last, passing}, {rows.Delete, first, passing}, {rows.Insert, last, inserted},
	}
}

// netEventBytes is the size at which a row event is closed.
const netEventBytes = 128 << 10

// send passes the net changes through the Compactor's Stream, as one statement for each step.
func (t *netTable) send(ctx context.Context, c *Compactor, header binlog.Header) error {
	if len(t.rows) == 0 {
		return nil
	}
	e := decode.Event{Position: c.start, End: c.start.Offset + 1, Format: c.format}
	header.EndPosition, header.Flags = uint32(c.start.Offset), 0
	for _, step := range t.steps() {
		head := t.head
		if head.Kind, head.Flags = step.kind, rows.NoForeignKeyChecks; step.kind == rows.Insert {
			head.Before = nil
		} else if step.kind == rows.Delete {
			head.After = nil
		}
		header.Type = binlog.TypeTableMap
		e.Data = c.format.FinishEvent(append(header.Append(nil), t.logged.Body...), 0)
		if err := c.stream.addTableMap(ctx, &e); err != nil {
			return err
		}
		header.Type, e.Data = head.PlainType(), nil
		for i, r := range step.rows {
			if len(e.Data) == 0 {
				e.Data = head.AppendHead(header.Append(e.Data))
			}
			before, after := step.images(r)
			if e.Data = append(append(e.Data, before...), after...); len(e.Data) < netEventBytes && i < len(step.rows)-1 {
				continue
			}
			e.Data = c.format.FinishEvent(e.Data, 0)
			if err := c.stream.addRows(&e); err != nil {
				return err
			}
			e.Data = e.Data[:0]
		}
		c.stream.endStatement()
	}
	return nil
}
