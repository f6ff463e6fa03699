package rowchange

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/cespare/xxhash/v2"
)

// A Key hashes some columns of an image. With 64 bits, two million rows and as many others give a
// false match once in a million runs.
type Key struct {
	Columns []int
	// Unique is false if several rows may have the same values.
	Unique bool

	// space tells the key from every other, unless their hashes are to be compared.
	space string
	// comparisons and prefixes, unless nil, have an entry for each column. Without them bytes are compared, and NULL is a value.
	comparisons []*charset.Comparison
	prefixes    []int
	buffer      []byte
}

// Clone returns a Key for another goroutine.
func (k *Key) Clone() *Key {
	clone := *k
	clone.buffer = nil
	return &clone
}

// Hash reports false if the image is nil or lacks a column. It also does for a NULL, unless the key is a [Table.RowKey].
func (k *Key) Hash(image Image) (_ uint64, ok bool) {
	if image == nil || k.Columns == nil {
		return 0, false
	}
	b := k.buffer[:0]
	b = append(b, k.space...)
	for n, i := range k.Columns {
		v := &image[i]
		switch {
		case v.State == rows.Present && k.comparisons != nil:
			b = v.AppendKey(b, k.comparisons[n], k.prefixes[n])
		case v.State == rows.Present:
			b = v.AppendKey(b, nil, 0)
		case v.State != rows.Null || k.comparisons != nil:
			return 0, false
		}
		b = append(binary.LittleEndian.AppendUint32(b, uint32(len(b))), byte(v.State))
	}
	k.buffer = b
	return xxhash.Sum64(b), true
}

// Lacks reports whether an image leaves out one of the key's columns.
func (k *Key) Lacks(image Image) bool {
	return k.Columns == nil || slices.ContainsFunc(k.Columns, func(i int) bool { return image[i].State == rows.Absent })
}

// NewKey returns one that compares the bytes of some columns.
func (t *Table) NewKey(columns []int, unique bool) *Key {
	return &Key{Columns: columns, Unique: unique, space: string(binary.AppendUvarint(nil, uint64(t.Number)))}
}

// KeyOf returns a key for images as they are logged under a definition. It compares as an index on some
// of the columns does or, if parts is nil, the bytes of all that are stored. It has no columns if a part is an expression.
func KeyOf(d *table.Definition, parts []table.IndexPart, space string) *Key {
	k := &Key{space: space, Unique: parts != nil}
	for _, part := range parts {
		i := d.ColumnIndex(part.Column)
		if i < 0 {
			return &Key{}
		}
		comparison, _ := d.Columns[i].Comparison() // or else bytes are compared
		k.Columns, k.comparisons, k.prefixes = append(k.Columns, i), append(k.comparisons, comparison), append(k.prefixes, part.Prefix)
	}
	for i, c := range d.Columns {
		if parts == nil && !c.IsComputed() {
			k.Columns = append(k.Columns, i)
		}
	}
	return k
}

// RowKey returns what identifies a row at any time from a position on: the columns of each primary
// key that the table has had since, or else all that are stored.
func (t *Table) RowKey(since binlog.Position) *Key {
	usable := func(i int) bool {
		c := &t.Columns[i]
		return i < t.Width && !c.IsComputed() && (c.Added.Compare(since) <= 0 || c.earlier.State != rows.Absent)
	}
	var columns []int
	unique := true
	for _, s := range t.StagesFrom(since) {
		if s.Map != nil {
			key := s.KeyColumns()
			unique = unique && key != nil && !slices.ContainsFunc(key, func(i int) bool { return !usable(i) })
			columns = append(columns, slices.DeleteFunc(key, func(i int) bool { return slices.Contains(columns, i) })...)
		}
	}
	if unique {
		return t.NewKey(columns, true)
	}
	columns = nil
	for i := range t.Columns {
		if usable(i) {
			columns = append(columns, i)
		}
	}
	return t.NewKey(columns, false)
}

// WithoutRowEnd returns a key that is the same for all versions of a row in a system-versioned table.
func (t *Table) WithoutRowEnd(k *Key) *Key {
	if t.rowEnd < 0 || !k.Unique {
		return k
	}
	return t.NewKey(slices.DeleteFunc(slices.Clone(k.Columns), func(i int) bool { return i == t.rowEnd }), true)
}

// collatedKey returns a key that compares as the server does, and whether its collations are known. If not, it compares bytes.
func (t *Table) collatedKey(s *Stage, columns []int, space string) (_ *Key, exact bool) {
	k := &Key{Columns: columns, space: space, comparisons: make([]*charset.Comparison, len(columns)), prefixes: make([]int, len(columns))}
	exact = true
	for n, i := range columns {
		c := &t.Columns[i]
		comparison, known := c.forms[c.formAt(s.index)].Comparison()
		if c.forms[c.formAt(s.index)].logged.Charset != c.Logged.Charset { // in which its values are held
			comparison, known = c.Comparison()
		}
		k.comparisons[n], exact = comparison, exact && known
	}
	return k, exact
}

// UniqueKeys returns those of the last definition that are on columns, and not on expressions.
func (t *Table) UniqueKeys() (keys []*Key) {
	for n, x := range t.Last.Definition.Indexes {
		if columns := t.Last.ColumnsNamed(x.ColumnNames()); x.IsUnique() && x.Period == "" && columns != nil {
			k, _ := t.collatedKey(t.Last, columns, fmt.Sprint("unique ", t.Number, n))
			for i, part := range x.Parts {
				k.prefixes[i] = part.Prefix
			}
			k.Unique, keys = true, append(keys, k)
		}
	}
	return keys
}
