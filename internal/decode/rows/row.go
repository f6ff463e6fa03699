package rows

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/binlogd/binlogd/internal/mysql/codec"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// ErrNoLayout is the error for rows that only the table's definition could
// split, as those that the betas of MySQL 5.1 logged.
var ErrNoLayout = errors.New("the log is from before MySQL 5.1.21, and does not say how its rows are laid out")

// A Row is one change. An insert has no Before, and a delete no After.
type Row struct{ Before, After Image }

// An Image is a row at one moment:
//
//	a bit for each column that it holds, set if NULL  the values that are not NULL
//
// The After of a partial update opens with options:lenenc and, if their low bit
// is set, a bit for each JSON column of the table, set if it holds a diff.
type Image struct {
	// Raw is all of the image's bytes.
	Raw []byte
	// Values has an entry for each column of the table, held or not. It is empty
	// if the row has no such image.
	Values []Value
}

// Count returns the number of rows, having checked that they fill the event.
func (e *Event) Count() (int, error) {
	s, n := e.split(), 0
	for ; s.more(); n++ {
		s.row(nil, nil)
	}
	if s.err != nil {
		return 0, s.rowError(n)
	}
	return n, nil
}

// Rows yields each row, or an error and no more. A Row is valid until the next,
// but the bytes in it for as long as e.Data is.
func (e *Event) Rows() iter.Seq2[*Row, error] {
	return func(yield func(*Row, error) bool) {
		row := &e.row
		row.Before.prepare(e.Table, e.Kind != Insert)
		row.After.prepare(e.Table, e.Kind != Delete)
		s, n := e.split(), 0
		for ; s.more(); n++ {
			row.Before.Raw, row.After.Raw = s.row(row.Before.Values, row.After.Values)
			if s.err == nil && !yield(row, nil) {
				return
			}
		}
		if s.err != nil {
			yield(nil, s.rowError(n))
		}
	}
}

func (m *Image) prepare(t *Table, exists bool) {
	m.Values = m.Values[:0]
	if !exists {
		return
	}
	m.Values = slices.Grow(m.Values, len(t.Columns))[:len(t.Columns)]
	for i := range m.Values {
		m.Values[i] = Value{Column: &t.Columns[i]}
	}
}

// A splitter finds where images and values end. It does its own bounds checks,
// being the inner loop of every search.
type splitter struct {
	event *Event
	rest  []byte
	// How many columns each image holds.
	inBefore, inAfter int
	// defaults is whether a row without bytes is still to come.
	defaults bool
	err      error
}

func (e *Event) split() splitter {
	s := splitter{event: e, rest: e.Data, inBefore: e.Before.count(e.width), inAfter: e.After.count(e.width)}
	switch {
	case len(e.Data) == 0:
		s.defaults = e.insertsDefaults()
	case e.Version() == 0 || e.Table.typesOnly:
		s.err = ErrNoLayout
	case s.inBefore+s.inAfter == 0:
		s.err = errors.New("the event has rows, but no columns")
	}
	return s
}

func (s *splitter) more() bool { return (len(s.rest) > 0 || s.defaults) && s.err == nil }

func (s *splitter) rowError(row int) error {
	e := s.event
	if !errors.Is(s.err, codec.ErrShort) {
		return fmt.Errorf("cannot read the rows of %s: %w", e.Table, s.err)
	}
	hint := ""
	if e.Version() == 1 && slices.ContainsFunc(e.Table.Columns, mayHideFraction) {
		hint = "; if the table has fractions of seconds in the format of MariaDB 5.3, only its own server can read them"
	}
	return fmt.Errorf("bad %s event: row %d of %s runs past its end%s", e.Type, row, e.Table, hint)
}

// mayHideFraction reports whether MariaDB may have logged c without its size.
func mayHideFraction(c Column) bool {
	return c.Type == TypeOldTime || c.Type == TypeOldDatetime || c.Type == TypeOldTimestamp
}

// row advances over one row, and fills in its values unless they are nil.
func (s *splitter) row(before, after []Value) (rawBefore, rawAfter []byte) {
	e, start := s.event, s.rest
	s.defaults = false
	if e.Kind != Insert {
		s.image(e.Before, s.inBefore, before)
		rawBefore, start = start[:len(start)-len(s.rest)], s.rest
	}
	if e.Kind == Delete || s.err != nil {
		return rawBefore, nil
	}
	var diffs Bitmap
	if e.Type == binlog.TypePartialUpdateRows {
		diffs = s.diffs()
	}
	s.image(e.After, s.inAfter, after)
	if diffs != nil {
		markDiffs(after, diffs)
	}
	return rawBefore, start[:len(start)-len(s.rest)]
}

// partialJSON is the option of an image that holds diffs.
const partialJSON = 1

func (s *splitter) diffs() (diffs Bitmap) {
	r := codec.NewReader(s.rest)
	switch options := r.Lenenc(); options {
	case 0:
	case partialJSON:
		diffs = r.Bytes(uint64(bitmapSize(s.event.Table.jsonColumns)))
	default:
		r.Fail(fmt.Errorf("a row has the unknown options %#x", options))
	}
	s.rest, s.err = r.Rest(), r.Err()
	return diffs
}

func markDiffs(values []Value, diffs Bitmap) {
	n := 0
	for i := range values {
		if v := &values[i]; v.Column.Type == TypeJSON {
			if diffs.Has(n) && v.State == Present {
				v.State = Diff
			}
			n++
		}
	}
}

func (s *splitter) image(held Bitmap, count int, values []Value) {
	data, at := s.rest, bitmapSize(count)
	if at > len(data) {
		s.fail()
		return
	}
	nulls, n := Bitmap(data[:at]), 0
	columns := s.event.Table.Columns[:s.event.width]
	for i := range columns {
		if count != len(columns) && !held.Has(i) {
			continue
		}
		state, end := Null, at
		if !nulls.Has(n) {
			state, end = Present, columns[i].end(data, at)
			if end < 0 {
				s.fail()
				return
			}
		}
		if values != nil {
			values[i].State, values[i].Raw = state, data[at:end:end]
		}
		n, at = n+1, end
	}
	s.rest = data[at:]
}

func (s *splitter) fail() {
	s.rest = nil
	if s.err == nil {
		s.err = codec.ErrShort
	}
}

// end returns where the value at data[at] ends, or -1 if data does first.
func (c *Column) end(data []byte, at int) int {
	size := uint64(c.size + c.prefix)
	if c.prefix > 0 && c.prefix <= len(data)-at {
		size += littleEndian(data[at : at+c.prefix])
	}
	if size > uint64(len(data)-at) {
		return -1
	}
	return at + int(size)
}

func littleEndian(b []byte) (n uint64) {
	for i := len(b) - 1; i >= 0; i-- {
		n = n<<8 | uint64(b[i])
	}
	return n
}

func bigEndian(b []byte) (n uint64) {
	for _, digit := range b {
		n = n<<8 | uint64(digit)
	}
	return n
}
