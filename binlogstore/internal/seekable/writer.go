package seekable

import (
	"bytes"
	"errors"
	"io"
)

// frameSize is the plain size at which a frame is closed. Larger frames pack a
// little better, but a seek unpacks a whole one and a reader holds several.
const frameSize = 256 << 10

// A Writer packs what is written to it, and checks that each frame unpacks to the same.
type Writer struct {
	to                      io.Writer
	plain, packed, unpacked []byte
	entries                 []byte
	size                    int64
}

// NewWriter returns a Writer that must be ended with Finish.
func NewWriter(to io.Writer) *Writer { return &Writer{to: to} }

// Write begins a new frame only before p, so that frames end where writes do.
func (w *Writer) Write(p []byte) (int, error) {
	if len(w.plain) >= frameSize {
		if err := w.flush(); err != nil {
			return 0, err
		}
	}
	w.plain = append(w.plain, p...)
	return len(p), nil
}

func (w *Writer) flush() error {
	if len(w.plain) == 0 {
		return nil
	}
	w.packed = encoder().EncodeAll(w.plain, w.packed[:0])
	var err error
	if w.unpacked, err = wholeDecoder().DecodeAll(w.packed, w.unpacked[:0]); err != nil || !bytes.Equal(w.unpacked, w.plain) {
		return errors.New("a frame does not unpack to what was packed; check this machine's memory")
	}
	size := len(w.plain)
	w.plain = w.plain[:0]
	return w.add(w.packed, size)
}

func (w *Writer) add(frame []byte, plainSize int) error {
	w.entries = le.AppendUint32(le.AppendUint32(w.entries, uint32(len(frame))), uint32(plainSize))
	w.size += int64(len(frame))
	_, err := w.to.Write(frame)
	return err
}

// Finish writes the last frame, the annex if it is not nil, and the table. It
// returns the size of all that was written, and of those last two.
func (w *Writer) Finish(annex []byte) (size, trailer int64, err error) {
	err = w.flush()
	content := w.size
	if err == nil && annex != nil {
		err = w.add(skippable(annexMagic, Pack(annex)), 0)
	}
	if err != nil {
		return 0, 0, err
	}
	table := le.AppendUint32(w.entries, uint32(len(w.entries)/entrySize))
	table = skippable(tableMagic, le.AppendUint32(append(table, 0), footerMagic))
	_, err = w.to.Write(table)
	size = w.size + int64(len(table))
	return size, size - content, err
}

func skippable(magic uint32, content []byte) []byte {
	return append(le.AppendUint32(le.AppendUint32(nil, magic), uint32(len(content))), content...)
}
