// Package seekable reads and writes Zstandard's seekable format: independent
// frames, followed by a table of their sizes in a frame that zstd skips.
//
//	frame ...  [annex]  table
//	annex      0x184D2A5B:4  size:4  a frame
//	table      0x184D2A5E:4  size:4  (stored size:4  plain size:4 [hash:4]) ...  count:4  flags:1  0x8F92EAB1:4
//
// The annex is binlogd's addition. To other readers it is a frame without content.
package seekable

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sort"
)

const (
	annexMagic  = 0x184D2A5B
	tableMagic  = 0x184D2A5E
	footerMagic = 0x8F92EAB1

	skipHeaderSize = 4 + 4
	footerSize     = 4 + 1 + 4
	entrySize      = 4 + 4
	flagHashes     = 0x80

	// Other writers may go past these bounds. Their files are left to a reader that streams.
	maxFrame  = 16 << 20
	maxFrames = 4 << 20
	maxAnnex  = 1 << 30
)

var (
	// ErrNoTable is the error for bytes that do not end in a table which fits them.
	ErrNoTable = errors.New("no seek table")
	// ErrDamaged matches the error for a frame that cannot be unpacked.
	ErrDamaged = errors.New("the compressed file is damaged or cut short")
)

var le = binary.LittleEndian

// A Table says where a file's frames are. It never changes.
type Table struct {
	// bounds has the start of each frame, and the end of the last.
	bounds []bound
}

type bound struct{ stored, plain int64 }

// ReadTable reads the table at the end of size stored bytes.
func ReadTable(stored io.ReaderAt, size int64) (*Table, error) {
	if size < skipHeaderSize+footerSize {
		return nil, ErrNoTable
	}
	footer := make([]byte, footerSize)
	if err := readFull(stored, footer, size-footerSize); err != nil {
		return nil, err
	}
	count, stride := int64(le.Uint32(footer)), int64(entrySize)
	if footer[4] == flagHashes {
		stride += 4
	}
	start := size - footerSize - count*stride - skipHeaderSize
	if le.Uint32(footer[5:]) != footerMagic || footer[4]&^flagHashes != 0 || count > maxFrames || start < 0 {
		return nil, ErrNoTable
	}
	frame := make([]byte, size-footerSize-start)
	if err := readFull(stored, frame, start); err != nil {
		return nil, err
	}
	t := &Table{bounds: make([]bound, 1, count+1)}
	for i := range count {
		entry := frame[skipHeaderSize+i*stride:]
		packed, plain := int64(le.Uint32(entry)), int64(le.Uint32(entry[4:]))
		if plain > maxFrame || plain > 0 && packed > 2*maxFrame {
			return nil, ErrNoTable
		}
		t.bounds = append(t.bounds, bound{t.bounds[i].stored + packed, t.bounds[i].plain + plain})
	}
	if le.Uint32(frame) != tableMagic || t.bounds[count].stored != start {
		return nil, ErrNoTable
	}
	return t, nil
}

func readFull(from io.ReaderAt, p []byte, offset int64) error {
	n, err := from.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%w (it ends at %d)", ErrDamaged, offset+int64(n))
	default:
		return err
	}
}

// Size returns the number of plain bytes.
func (t *Table) Size() int64 { return t.bounds[t.frames()].plain }

// ContentSize returns the number of stored bytes before the annex and the table.
func (t *Table) ContentSize() int64 {
	return t.bounds[sort.Search(t.frames(), func(i int) bool { return t.bounds[i].plain == t.Size() })].stored
}

func (t *Table) frames() int { return len(t.bounds) - 1 }

// find returns the frame that holds a plain offset, or the number of frames.
func (t *Table) find(offset int64) int {
	return sort.Search(t.frames(), func(i int) bool { return t.bounds[i+1].plain > offset })
}

// Annex returns what was given to Finish, or an error that matches ErrDamaged.
func (t *Table) Annex(stored io.ReaderAt) ([]byte, error) {
	from, to := t.bounds[max(t.frames()-1, 0)], t.bounds[t.frames()]
	if size := to.stored - from.stored; to.plain != from.plain || size <= skipHeaderSize || size > maxAnnex {
		return nil, fmt.Errorf("%w (it has no index)", ErrDamaged)
	}
	frame := make([]byte, to.stored-from.stored)
	if err := readFull(stored, frame, from.stored); err != nil {
		return nil, err
	}
	return Unpack(frame[skipHeaderSize:])
}
