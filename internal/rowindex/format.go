// Package rowindex tells which blocks of a binlog cannot change a row, by its primary key.
//
// A file's row index is a sidecar. It has an entry for each block, or for each transaction that is
// larger, with the tables in it and a Bloom filter of their keys' values. An entry is used only for
// a block with the same checksum, and only for columns that the reader takes to be of the same type
// and collation. So an index that is missing, stale or made with other definitions changes no answer.
package rowindex

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/codec"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/internal/where"
	"github.com/cespare/xxhash/v2"
)

// magic begins a row index, and has the version of its format. docs/formats.md describes the rest.
const magic = "binlogd rows 1\n"

// An index is that of one file, or of its start.
type index struct {
	layouts []layout
	// entries are in order.
	entries []entry
}

// A layout is a table with the columns of it that are indexed.
type layout struct {
	name table.Name
	// columns are the results of signature, each in 8 bytes, or else undefined.
	columns string
}

// undefined stands for the columns of a table whose definition was unknown.
const undefined = "?"

type entry struct {
	offset   int64
	checksum uint32
	// opaque is whether it has anything that may change other rows than those in the filter.
	opaque bool
	// layouts are numbers in the index's list, as varints.
	layouts []byte
	filter  filter
}

func (x *index) encode() []byte {
	data := binary.AppendUvarint([]byte(magic), uint64(len(x.layouts)))
	for _, l := range x.layouts {
		data = codec.AppendPrefixed(codec.AppendPrefixed(codec.AppendPrefixed(data, l.name.Database), l.name.Name), l.columns)
	}
	for _, e := range x.entries {
		data = append(binary.LittleEndian.AppendUint32(binary.AppendUvarint(data, uint64(e.offset)), e.checksum), 0)
		if e.opaque {
			data[len(data)-1] = 1
		}
		data = codec.AppendPrefixed(codec.AppendPrefixed(data, e.layouts), []byte(e.filter))
	}
	return binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

// decodeIndex returns an empty index for invalid data. The result shares the memory of data.
func decodeIndex(data []byte) *index {
	end := len(data) - crc32.Size
	if end < len(magic) || string(data[:len(magic)]) != magic || binary.LittleEndian.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) {
		return &index{}
	}
	r := codec.NewReader(data[len(magic):end])
	x := &index{layouts: make([]layout, r.Count(r.Uvarint(), 3))}
	for i := range x.layouts {
		x.layouts[i] = layout{table.Name{Database: string(r.Prefixed()), Name: string(r.Prefixed())}, string(r.Prefixed())}
	}
	for r.Len() > 0 {
		e := entry{offset: int64(r.Uvarint()), checksum: r.Uint32(), opaque: r.Uint8() != 0, layouts: r.Prefixed(), filter: r.Prefixed()}
		for numbers := codec.NewReader(e.layouts); numbers.Len() > 0; {
			if numbers.Uvarint() >= uint64(len(x.layouts)) || numbers.Err() != nil {
				return &index{}
			}
		}
		x.entries = append(x.entries, e)
	}
	if r.Err() != nil {
		return &index{}
	}
	return x
}

// entryOf returns the entry that begins with a span, or nil.
func (x *index) entryOf(span *binlogstore.Span) *entry {
	i, found := slices.BinarySearchFunc(x.entries, span.Position.Offset, func(e entry, offset int64) int { return cmp.Compare(e.offset, offset) })
	if checksum, isBlock := span.BlockChecksum(); found && isBlock && x.entries[i].checksum == checksum {
		return &x.entries[i]
	}
	return nil
}

// undefinedTables yields each table that was indexed without its definition, with the offset of its first entry.
func (x *index) undefinedTables(yield func(table.Name, int64) bool) {
	seen := map[uint64]bool{}
	for _, e := range x.entries {
		for numbers := codec.NewReader(e.layouts); numbers.Len() > 0; {
			if n := numbers.Uvarint(); x.layouts[n].columns == undefined && !seen[n] {
				if seen[n] = true; !yield(x.layouts[n].name, e.offset) {
					return
				}
			}
		}
	}
}

// signature identifies a column of a table by all that the keys of its values depend on.
func signature(logged *rows.Table, c where.Column) uint64 {
	collation := ""
	if c.Defined != nil {
		collation = c.Defined.Collation.String()
	}
	return xxhash.Sum64(fmt.Appendf(nil, "%q %q %d %d %d %d %d %q", logged.Database, logged.Name, len(logged.Columns), c.Index,
		c.Logged.Type, c.Logged.Sign, c.Logged.Scale<<16|c.Logged.Length, collation))
}

// A keyColumn hashes the values of one column.
type keyColumn struct {
	index      int
	signature  uint64
	comparison *charset.Comparison
}

func newKeyColumn(logged *rows.Table, c where.Column) keyColumn {
	k := keyColumn{index: c.Index, signature: signature(logged, c)}
	if c.Defined != nil {
		k.comparison, _ = c.Defined.Comparison() // as package where compares
	}
	return k
}

func (k *keyColumn) hash(scratch *[]byte, v *rows.Value) uint64 {
	*scratch = v.AppendKey(binary.LittleEndian.AppendUint64((*scratch)[:0], k.signature), k.comparison, 0)
	return xxhash.Sum64(*scratch)
}
