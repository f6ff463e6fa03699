package rows

import (
	"maps"
	"slices"

	"github.com/binlogd/binlogd/internal/mysql/codec"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// AppendOptional appends the optional metadata of a Table_map event, as a server of the given version
// logs it with binlog_row_metadata=FULL. Members must be in their columns' character sets.
func (t *Table) AppendOptional(dst []byte, v binlog.ServerVersion) []byte {
	add := func(kind uint8, content []byte) {
		if len(content) > 0 {
			dst = codec.AppendLenencText(append(dst, kind), content)
		}
	}
	entries := func(kind uint8) {
		var content []byte
		for _, c := range t.columnsOf(kind, v.Flavor()) {
			content = c.appendEntry(content, kind)
		}
		add(kind, content)
	}
	add(fieldSigns, flagsOf(t.columnsOf(fieldSigns, v.Flavor()), func(c *Column) bool { return c.Sign == Unsigned || c.Type == TypeYear }))
	add(collationsOf(t.columnsOf(fieldCollations, v.Flavor()), fieldDefaultCollation, fieldCollations))
	entries(fieldGeometries)
	if !v.MariaDB {
		entries(fieldDimensions)
	}
	entries(fieldNames)
	add(collationsOf(t.columnsOf(fieldMemberCollations, v.Flavor()), fieldMemberDefaultCollation, fieldMemberCollations))
	entries(fieldSetMembers)
	entries(fieldEnumMembers)
	add(t.keyField())
	if v.MySQLAtLeast(8, 0, 23) {
		add(fieldVisibility, flagsOf(t.columnsOf(fieldVisibility, v.Flavor()), func(c *Column) bool { return !c.Invisible }))
	}
	return dst
}

func flagsOf(columns []*Column, isSet func(*Column) bool) []byte {
	flags := make([]byte, bitmapSize(len(columns)))
	for i, c := range columns {
		if isSet(c) {
			flags[i/8] |= 0x80 >> (i % 8)
		}
	}
	return flags
}

// collationsOf returns the shorter of the two forms: the most common collation and the exceptions, or one for each column.
func collationsOf(columns []*Column, withDefault, withEach uint8) (kind uint8, content []byte) {
	var each []byte
	counts, common := map[uint32]int{}, uint32(0)
	for _, c := range columns {
		each = codec.AppendLenenc(each, uint64(c.Collation))
		counts[c.Collation]++
	}
	for _, collation := range slices.Sorted(maps.Keys(counts)) {
		if counts[collation] > counts[common] {
			common = collation
		}
	}
	content = codec.AppendLenenc(nil, uint64(common))
	for i, c := range columns {
		if c.Collation != common {
			content = codec.AppendLenenc(codec.AppendLenenc(content, uint64(i)), uint64(c.Collation))
		}
	}
	if len(content) <= len(each) {
		return withDefault, content
	}
	return withEach, each
}

func (t *Table) keyField() (kind uint8, content []byte) {
	kind = fieldKey
	if slices.ContainsFunc(t.PrimaryKey, func(part KeyPart) bool { return part.Prefix > 0 }) {
		kind = fieldKeyWithPrefixes
	}
	for _, part := range t.PrimaryKey {
		if content = codec.AppendLenenc(content, uint64(part.Column)); kind == fieldKeyWithPrefixes {
			content = codec.AppendLenenc(content, uint64(part.Prefix))
		}
	}
	return kind, content
}

// appendEntry is the inverse of readEntry.
func (c *Column) appendEntry(dst []byte, kind uint8) []byte {
	switch kind {
	case fieldNames:
		return codec.AppendLenencText(dst, c.Name)
	case fieldGeometries:
		return codec.AppendLenenc(dst, uint64(c.Geometry))
	case fieldDimensions:
		return codec.AppendLenenc(dst, uint64(c.Length))
	}
	dst = codec.AppendLenenc(dst, uint64(len(c.Members)))
	for _, member := range c.Members {
		dst = codec.AppendLenencText(dst, member)
	}
	return dst
}
