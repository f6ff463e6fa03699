package encryption

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"

	"github.com/binlogd/binlogd/internal/vfs"
)

// A recordWriter appends records. It belongs to one goroutine.
//
// A truncation within a record writes that record's start again, and a crash then loses it. So whoever
// syncs the file must end a write at each offset up to which it will rely on the sync.
type recordWriter struct {
	vfs.File
	fs   *FS
	path string
	// records is nil while the file has no header.
	records *records
	form    Form
	end     place
	// dirty is whether the file may have bytes after end.
	dirty       bool
	out, padded []byte
}

var errNotAtEnd = errors.New("an encrypted file can only be appended to")

func (w *recordWriter) ReadAt(p []byte, offset int64) (int, error) {
	if w.records == nil {
		return 0, io.EOF
	}
	return w.records.ReadAt(p, offset)
}

func (w *recordWriter) WriteAt(p []byte, offset int64) (n int, err error) {
	if offset != w.end.offset || w.dirty {
		return 0, &fs.PathError{Op: "write", Path: w.path, Err: errNotAtEnd}
	}
	out, end, records, form := w.out[:0], w.end, w.records, w.form
	if records == nil {
		key := make([]byte, recordKeySize)
		_, _ = rand.Read(key) // which never fails
		out = append(append(out, recordsMagic...), w.fs.keys.Seal(key)...)
		_, form.KeyID = Header(out[len(recordsMagic):])
		if records, err = w.fs.keys.openRecords(w.File, out[len(recordsMagic):]); err != nil {
			return 0, err
		}
		end.position, form.Kind = records.first, Records
	}
	var additional [8 + recordHeader]byte
	for rest := p; len(rest) > 0; {
		size := min(len(rest), capacityAt(end.position))
		plain, start := rest[:size], len(out)
		if padded := paddedSize(end.position, size); padded > size {
			w.padded = append(append(w.padded[:0], plain...), make([]byte, padded-size)...)
			plain = w.padded
		}
		out = le.AppendUint32(le.AppendUint64(out, uint64(end.offset)), uint32(size))
		out = records.aead.Seal(out, nil, plain, additionalData(additional[:], out[start:], end.position))
		rest, end = rest[size:], place{end.offset + int64(size), end.position + int64(len(out)-start)}
	}
	w.out = out
	if _, err := w.File.WriteAt(out, w.end.position); err != nil {
		w.dirty = true
		return 0, err
	}
	w.end, w.records, w.form = end, records, form
	return len(p), nil
}

// Truncate leaves a shorter file if the bytes before size are damaged.
func (w *recordWriter) Truncate(size int64) error {
	end, kept, err := w.cutFor(size)
	if err != nil {
		return err
	}
	if err := w.File.Truncate(end.position); err != nil {
		return err
	}
	if w.end, w.dirty = end, false; end.position == 0 {
		w.records, w.form = nil, Form{}
	}
	if len(kept) > 0 {
		_, err = w.WriteAt(kept, end.offset)
	}
	return err
}

// cutFor returns the last boundary between records at or before size, and the bytes from there to size.
func (w *recordWriter) cutFor(size int64) (end place, kept []byte, _ error) {
	switch {
	case size == 0:
		return place{}, nil, nil
	case w.records == nil:
		return end, nil, &fs.PathError{Op: "truncate", Path: w.path, Err: errNotAtEnd}
	case size >= w.end.offset:
		return w.end, nil, nil
	}
	s := takeSegment()
	defer segments.Put(s)
	if err := w.records.seek(s, size-1, w.end.position); err != nil {
		return end, nil, err
	}
	if !s.holds(size - 1) {
		end, err := w.records.validEnd(min(s.number*segmentSize, w.end.position))
		return end, nil, err
	}
	start, all := s.start, append([]byte{}, s.data[:size-s.start]...)
	err := w.records.load(s, s.number, size)
	return s.end, all[max(0, s.end.offset-start):], err
}

// Rewrite implements vfs.Rewriter.
func (w *recordWriter) Rewrite(from, _ int64) error {
	if w.records == nil || from >= w.end.offset {
		return nil
	}
	s := takeSegment()
	defer segments.Put(s)
	err := w.records.seek(s, from, w.end.position)
	position := s.number * segmentSize
	_, errCopy := io.Copy(io.NewOffsetWriter(w.File, position), io.NewSectionReader(w.File, position, w.end.position-position))
	return cmp.Or(err, errCopy)
}

// Stat also saves the FS from reading the end of the file after each write.
func (w *recordWriter) Stat() (fs.FileInfo, error) {
	info, err := w.File.Stat()
	switch {
	case err != nil || w.records == nil:
		return info, err
	case info.Size() != w.end.position:
		return w.fs.statOpen(w.File, w.path, info)
	}
	return w.fs.remember(info, w.end.offset, w.form), nil
}
