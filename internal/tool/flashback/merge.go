package flashback

import (
	"slices"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/rowchange"
)

// A changedRow is what the changes that stay in place have done to a row. It is not changed once it is made.
type changedRow struct {
	// columns has a 1 for each column that they have set.
	columns string
	// moved is an image with the key that the row now has, or nil if that is the same.
	moved []byte
	// gone is whether they have deleted it.
	gone bool
	// next is another row with the same values, in a table without a key.
	next *changedRow
}

var gone = &changedRow{gone: true}

func (c *changedRow) isGone() bool { return c != nil && c.gone }

// A merger has the buffers of a merge.
type merger struct {
	mask                        []byte
	restored                    []int
	found, fromBuffer, toBuffer rowchange.Image
}

// takeChanged removes what is known of the row that an image shows.
func (w *stepper) takeChanged(image rowchange.Image) *changedRow {
	hash, _ := w.table.key.Hash(image)
	c := w.changed[hash]
	if delete(w.changed, hash); c != nil && c.next != nil {
		w.changed[hash] = c.next
	}
	if w.mask = append(w.mask[:0], make([]byte, len(w.table.Columns))...); c != nil {
		copy(w.mask, c.columns)
	}
	return c
}

// putChanged records what becomes of the row that an image shows.
func (w *stepper) putChanged(image rowchange.Image, c *changedRow) {
	hash, _ := w.table.key.Hash(image)
	if other := w.changed[hash]; other != nil && !w.table.key.Unique {
		c = new(*c)
		c.next = other
	}
	w.changed[hash] = c
	w.kept.Add(hash)
}

// currentKey returns an image with the key that a row has now.
func (w *stepper) currentKey(c *changedRow, logged rowchange.Image) rowchange.Image {
	if c == nil || c.moved == nil {
		return logged
	}
	w.found, _ = w.table.ReadImage(slices.Grow(w.found[:0], len(logged)), nil, c.moved)
	return w.found
}

// remember records the mask for the row that was once as before, and whose key is now that of current.
func (w *stepper) remember(before, current rowchange.Image) {
	if rowchange.Differ(before, current, w.table.key.Columns) {
		w.putChanged(before, &changedRow{columns: string(w.mask), moved: rowchange.AppendImage(nil, current, nil)})
		return
	}
	if w.shared[string(w.mask)] == nil {
		w.shared[string(w.mask)] = &changedRow{columns: string(w.mask)}
	}
	w.putChanged(before, w.shared[string(w.mask)])
}

func (w *stepper) noteKept(before, after rowchange.Image) {
	c := gone
	if after != nil {
		c = w.takeChanged(after)
	}
	switch {
	case before == nil:
	case c.isGone():
		w.putChanged(before, gone)
	default:
		for _, i := range w.table.stored {
			if !before[i].Same(&after[i]) {
				w.mask[i] = 1
			}
		}
		w.remember(before, w.currentKey(c, after))
	}
}

// merge narrows the undo of an update to the columns that can be put back.
func (w *stepper) merge() {
	t, c := w.table, w.takeChanged(w.after)
	if c.isGone() {
		w.from, w.to = nil, nil
		w.putChanged(w.before, gone)
		return
	}
	w.blockConstrained(c)
	current := w.currentKey(c, w.after)
	w.fromBuffer = w.fromBuffer[:0]
	for i := range t.Columns {
		w.fromBuffer = append(w.fromBuffer, rows.Value{Column: t.Columns[i].Logged})
	}
	for _, i := range t.key.Columns {
		w.fromBuffer[i] = current[i]
	}
	w.toBuffer = append(w.toBuffer[:0], w.fromBuffer...)
	w.from, w.to, w.restored = w.fromBuffer, w.toBuffer, w.restored[:0]
	for _, i := range t.stored {
		switch {
		case w.before[i].Same(&w.after[i]):
		case w.mask[i] == 0:
			w.from[i], w.to[i], w.restored = w.after[i], w.before[i], append(w.restored, i)
		case !t.Columns[i].OnUpdate: // which the later change would have set anyway
			w.left = append(w.left, i)
		}
	}
	if slices.Contains(w.mask, 1) {
		w.remember(w.before, w.to)
	}
	if len(w.restored) == 0 && len(w.left) > 0 {
		w.from, w.to = nil, nil
	}
}

// blockConstrained adds the columns to the mask whose old values a key would now refuse, and keeps the claims of their new values.
func (w *stepper) blockConstrained(c *changedRow) {
	t := w.table
	w.claims = t.undoNeeds(w.claims[:0], w.before, w.after)
	blocked, current := w.restored[:0], uint64(0)
	if len(w.claims) > 0 && w.claims[0].kind == rowKey {
		current = w.claims[0].hash
	}
	for _, needed := range w.claims {
		// Half of an old key could be another row's.
		if needed.hash != current && (w.isTaken(needed) || needed.kind == rowKey && c != nil && c.moved != nil) {
			for _, i := range needed.columns {
				if w.mask[i] == 0 && !w.before[i].Same(&w.after[i]) {
					w.mask[i], blocked = 1, append(blocked, i)
				}
			}
		}
	}
	if w.restored = blocked; len(blocked) == 0 {
		return
	}
	w.claims = t.needs(w.claims[:0], w.before, w.after)
	for _, held := range w.claims {
		if slices.ContainsFunc(held.columns, func(i int) bool { return slices.Contains(blocked, i) }) {
			w.addKept(held)
		}
	}
}
