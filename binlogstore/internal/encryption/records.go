package encryption

import (
	"bytes"
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/binlogd/binlogd/internal/vfs"
)

// A file that is appended to is cut into segments, which no record crosses. So any offset is found by
// a binary search, and damage costs the rest of one segment.
//
//	file    recordsMagic  an age file that holds the key  record ...
//	record  plain offset:8  plain size:4  nonce:12  ciphertext  tag:16
//
// Nonces are random, so that bytes which are written again after a truncation never get the same one.
const (
	recordsMagic   = "binlogd records 1\n"
	recordKeySize  = 32
	segmentSize    = 32 << 10
	recordHeader   = 8 + 4
	recordOverhead = recordHeader + 12 + tagSize
)

var le = binary.LittleEndian

// paddedSize returns how much a record at a stored position encrypts. It fills a segment that would have no room for another.
func paddedSize(position int64, size int) int {
	if room := capacityAt(position); room-size <= recordOverhead {
		return room
	}
	return size
}

func capacityAt(position int64) int { return segmentSize - int(position%segmentSize) - recordOverhead }

// additionalData binds a record to its place.
func additionalData(dst, header []byte, position int64) []byte {
	return append(le.AppendUint64(dst[:0], uint64(position)), header[:recordHeader]...)
}

func newAEAD(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// records reads such a file. It keeps none of its bytes between reads, since another handle may replace them.
type records struct {
	stored vfs.File
	aead   cipher.AEAD
	// first is the position of the first record.
	first int64
	// last is where the last read ended.
	last atomic.Pointer[place]
}

// A place is a plain offset and the stored position that goes with it.
type place struct{ offset, position int64 }

// parseRecordsHeader returns the header of the age file with the key, and that file.
func parseRecordsHeader(start []byte) (h header, sealedKey []byte, ok bool) {
	rest, found := bytes.CutPrefix(start, []byte(recordsMagic))
	if h, ok = parseHeader(rest); !found || !ok || len(rest) < len(h.bytes)+recordKeySize+tagSize {
		return header{}, nil, false
	}
	return h, rest[:len(h.bytes)+recordKeySize+tagSize], true
}

func (k *Keys) openRecords(stored vfs.File, sealedKey []byte) (*records, error) {
	key, err := k.Unseal(sealedKey)
	if err != nil {
		return nil, err
	}
	aead, err := newAEAD(key)
	return &records{stored: stored, aead: aead, first: int64(len(recordsMagic) + len(sealedKey))}, err
}

// A segment is the valid records with which one starts.
type segment struct {
	number int64
	start  int64
	end    place
	data   []byte

	stored, plain [segmentSize]byte
	additional    [8 + recordHeader]byte
}

var segments = sync.Pool{New: func() any { return new(segment) }}

func takeSegment() *segment {
	s, _ := segments.Get().(*segment)
	return s
}

// load decrypts a segment, as far as the records that end at or before a plain offset.
func (r *records) load(s *segment, number, limit int64) error {
	position := max(number*segmentSize, r.first)
	n, err := r.stored.ReadAt(s.stored[position%segmentSize:], position)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	rest := s.stored[position%segmentSize:][:n]
	s.number, s.data, s.end.position = number, s.plain[:0], position
	if len(rest) >= recordHeader {
		s.start = int64(le.Uint64(rest))
	}
	for s.end.offset = s.start; len(rest) >= recordHeader; {
		size, length, plausible := parseRecord(rest, s.end)
		if !plausible || length > len(rest) || s.end.offset+int64(size) > limit {
			break
		}
		if _, err := r.aead.Open(s.data, nil, rest[recordHeader:length], additionalData(s.additional[:], rest, s.end.position)); err != nil {
			break
		}
		s.data, rest = s.data[:len(s.data)+size], rest[length:]
		s.end = place{s.end.offset + int64(size), s.end.position + int64(length)}
	}
	return nil //nolint:nilerr // a record that fails authentication only ends the segment
}

// parseRecord returns the plain and the stored size in a header, and whether a record at that place can have it.
func parseRecord(header []byte, at place) (size, length int, plausible bool) {
	size = int(min(le.Uint32(header[8:]), segmentSize))
	return size, recordOverhead + paddedSize(at.position, size), int64(le.Uint64(header)) == at.offset && size > 0 && size <= capacityAt(at.position)
}

// loadNext loads the first segment from a number on that has a valid record. It leaves s empty if there is none.
func (r *records) loadNext(s *segment, number, storedSize int64) (err error) {
	for s.data = nil; err == nil && len(s.data) == 0 && number*segmentSize < storedSize; number++ {
		err = r.load(s, number, math.MaxInt64)
	}
	return err
}

// seek loads the first segment that reaches past a plain offset.
func (r *records) seek(s *segment, offset, storedSize int64) (err error) {
	number := sort.Search(int((storedSize+segmentSize-1)/segmentSize), func(number int) bool {
		err = cmp.Or(err, r.loadNext(s, int64(number), storedSize))
		return len(s.data) == 0 || s.end.offset > offset
	})
	return cmp.Or(err, r.loadNext(s, int64(number), storedSize))
}

// validEnd returns the end of the last valid record before a stored size.
func (r *records) validEnd(storedSize int64) (place, error) {
	s := takeSegment()
	defer segments.Put(s)
	for number := (storedSize - 1) / segmentSize; number >= 0; number-- {
		if err := r.load(s, number, math.MaxInt64); err != nil || len(s.data) > 0 {
			return s.end, err
		}
	}
	return place{0, r.first}, nil
}

// sizeAfter counts the bytes after the last valid record as plain ones, so that they show as a torn tail or as damage.
func sizeAfter(end place, storedSize int64) int64 {
	return end.offset + max(storedSize-end.position, 0)
}

func (r *records) ReadAt(p []byte, offset int64) (n int, err error) {
	s := takeSegment()
	defer segments.Put(s)
	s.data = nil
	if last := r.last.Load(); last != nil && last.offset == offset {
		err = r.load(s, last.position/segmentSize, math.MaxInt64)
	}
	for n < len(p) && err == nil {
		at := offset + int64(n)
		if len(s.data) > 0 && s.end.offset == at {
			err = r.load(s, s.number+1, math.MaxInt64)
		}
		if err == nil && !s.holds(at) {
			err = r.find(s, at)
		}
		if err == nil {
			n += copy(p[n:], s.data[at-s.start:])
		}
	}
	if err == nil && n > 0 {
		r.last.Store(&place{offset + int64(n), s.number * segmentSize})
	}
	return n, err
}

func (s *segment) holds(offset int64) bool {
	return len(s.data) > 0 && s.start <= offset && offset < s.end.offset
}

// find loads the segment that holds an offset, or says why there is none.
func (r *records) find(s *segment, offset int64) error {
	info, err := r.stored.Stat()
	if err == nil {
		err = r.seek(s, offset, info.Size())
	}
	switch {
	case err != nil || s.holds(offset):
		return err
	case len(s.data) > 0 && s.start > offset:
		return DamagedError{s.start}
	}
	end, err := r.validEnd(info.Size())
	if size := sizeAfter(end, info.Size()); err == nil && end.offset <= offset && offset < size && !r.isUnfinished(end, info.Size()) {
		return DamagedError{size}
	}
	return cmp.Or(err, io.EOF)
}

// isUnfinished reports whether the file ends within the record at a place, as it does while that is being written.
func (r *records) isUnfinished(at place, storedSize int64) bool {
	header := make([]byte, recordHeader)
	if n, _ := r.stored.ReadAt(header, at.position); n < recordHeader {
		return true
	}
	_, length, plausible := parseRecord(header, at)
	return plausible && at.position+int64(length) > storedSize
}
