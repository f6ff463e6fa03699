package rowchange

import (
	"encoding/binary"
	"slices"

	"github.com/binlogd/binlogd/internal/hashmap"
	"github.com/binlogd/binlogd/internal/mysql/codec"
	"github.com/binlogd/binlogd/internal/vfs/tempfile"
)

// A store holds rows, and finds them by their keys and by the rows that they refer to. Only the
// hashes are in memory. Each row is appended to a file as
//
//	size:4  slot:8  for each of its table's links, the offset of the last row with the same parent:8  inexact:prefixed  image
//
// A row that has changed since stays in the file, but its slot no longer leads to it.
type store struct {
	file tempfile.File
	// slots has the offset of each row. Identical rows take consecutive slots, and copies counts those after the first.
	slots  hashmap.Map[int64]
	copies map[uint64]uint64
	// children has the offset of the last row that was stored with each value of a foreign key.
	children hashmap.Map[int64]
	record   []byte
}

// none is the offset of no row.
const none = -1

// A storedTable is a table whose rows are in a store.
type storedTable struct {
	*Table
	key *Key
	// links are its foreign keys that act.
	links []*ForeignKey
	// emptied is the store's size when the table was last emptied.
	emptied int64
}

// A storedRow is a buffer into which a row is read.
type storedRow struct {
	data  []byte
	image Image
	// inexact has the numbers of the columns whose values a backup gives only roughly.
	inexact []byte
}

func newStore() store {
	return store{copies: map[uint64]uint64{}}
}

// firstSlot reports false if the image lacks the key.
func (t *storedTable) firstSlot(image Image) (_ uint64, ok bool) {
	hash, ok := t.key.Hash(image)
	return hash + uint64(t.emptied)<<24, ok
}

func (s *store) count(first uint64) uint64 {
	if !s.slots.Has(first) {
		return 0
	}
	return 1 + s.copies[first]
}

func (s *store) put(t *storedTable, slot uint64, image Image, inexact []byte) error {
	if n := s.count(slot); n > 0 && !t.key.Unique {
		s.copies[slot], slot = n, slot+n
	}
	offset := s.file.Size()
	record := binary.LittleEndian.AppendUint64(append(s.record[:0], 0, 0, 0, 0), slot)
	for _, k := range t.links {
		previous := int64(none)
		if parent, refers := k.ChildKey.Hash(image); refers {
			previous = s.lastChild(parent)
			s.children.Put(parent, offset)
		}
		record = binary.LittleEndian.AppendUint64(record, uint64(previous))
	}
	s.record = AppendImage(codec.AppendPrefixed(record, inexact), image, nil)
	binary.LittleEndian.PutUint32(s.record, uint32(len(s.record)))
	s.slots.Put(slot, offset)
	_, err := s.file.Write(s.record)
	return err
}

// skip returns an offset that is above those of all rows so far, and that it has not returned before.
func (s *store) skip() int64 {
	_, _ = s.file.Write([]byte{0}) // a failure comes again with the next row
	return s.file.Size()
}

func (s *store) lastChild(parent uint64) int64 {
	if offset, found := s.children.Get(parent); found {
		return offset
	}
	return none
}

// remove drops one of the rows with a key, and returns its offset.
func (s *store) remove(first uint64) int64 {
	n := s.count(first)
	switch n {
	case 0:
		return none
	case 1:
	case 2:
		delete(s.copies, first)
	default:
		s.copies[first]--
	}
	offset, _ := s.slots.Get(first + n - 1)
	s.slots.Delete(first + n - 1)
	return offset
}

const linksStart = 4 + 8

func (s *store) read(t *storedTable, offset int64, row *storedRow) error {
	const usualSize = 256
	size := int(min(usualSize, s.file.Size()-offset))
	for read := 0; read < size; size = int(binary.LittleEndian.Uint32(row.data)) {
		row.data = slices.Grow(row.data[:read], size-read)[:size]
		if _, err := s.file.ReadAt(row.data[read:], offset+int64(read)); err != nil {
			return err
		}
		read = size
	}
	r := codec.NewReader(row.data[linksStart+8*len(t.links):])
	row.inexact = r.Prefixed()
	row.image, _ = t.ReadImage(slices.Grow(row.image[:0], len(t.Columns)), nil, r.Rest())
	return nil
}

// takeChildren visits the rows that refer to a parent, each after removing it.
func (s *store) takeChildren(t *storedTable, k *ForeignKey, parent uint64, row *storedRow, visit func() error) error {
	link, next := slices.Index(t.links, k), s.lastChild(parent)
	s.children.Delete(parent)
	for offset := next; offset >= t.emptied; offset = next {
		if err := s.read(t, offset, row); err != nil {
			return err
		}
		next = int64(binary.LittleEndian.Uint64(row.data[linksStart+8*link:]))
		if current, found := s.slots.Get(binary.LittleEndian.Uint64(row.data[4:])); !found || current != offset {
			continue
		}
		first, _ := t.firstSlot(row.image) // it was stored with its key
		s.remove(first)
		if err := visit(); err != nil {
			return err
		}
	}
	return nil
}
