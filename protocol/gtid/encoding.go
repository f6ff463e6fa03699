package gtid

import (
	"encoding/binary"
	"fmt"

	"github.com/binlogd/binlogd/internal/mysql/codec"
)

// MySQL has two encodings of a set, told apart by the eighth byte:
//
//	classic  origins:8         each  uuid:16                  n:8  n × (first:8 last+1:8)
//	tagged   01 origins:6 01   each  uuid:16  length×2:1 tag  n:8  n × (first:8 last+1:8)
//
// MariaDB's Gtid_list is
//
//	count:4 (the top four bits are flags)   each  domain:4 server:4 number:8
const (
	taggedEncoding   = 1
	mariadbCountMask = 1<<28 - 1
)

// AppendMySQL appends the MySQL part of s as Previous_gtids events and GTID
// dump requests hold it. The tagged encoding, which servers before 8.3 cannot
// read, is used only if s has tags.
func (s Set) AppendMySQL(dst []byte) []byte {
	runs, tagged := s.intervals().byOrigin(), s.HasTags()
	count := uint64(len(runs))
	if tagged {
		count = taggedEncoding<<56 | count<<8 | taggedEncoding
	}
	dst = binary.LittleEndian.AppendUint64(dst, count)
	for _, run := range runs {
		dst = append(dst, run[0].uuid[:]...)
		if tagged {
			dst = append(append(dst, byte(len(run[0].tag))<<1), run[0].tag...)
		}
		dst = binary.LittleEndian.AppendUint64(dst, uint64(len(run)))
		for _, v := range run {
			dst = binary.LittleEndian.AppendUint64(dst, v.first)
			dst = binary.LittleEndian.AppendUint64(dst, v.last+1)
		}
	}
	return dst
}

// DecodeMySQL reads either of MySQL's encodings of a set.
func DecodeMySQL(data []byte) (Set, error) {
	r := codec.NewReader(data)
	count := r.Uint64()
	tagged := count>>56 == taggedEncoding
	if tagged {
		count = count >> 8 & (1<<48 - 1)
	}
	var list []interval
	for range r.Count(count, 16+8) {
		var from origin
		copy(from.uuid[:], r.Bytes(16))
		if tagged {
			from.tag = readTag(r, r.SerialUint())
		}
		for range r.Count(r.Uint64(), 8+8) {
			first, end := r.Uint64(), r.Uint64()
			list = appendChecked(list, r, from, first, end-1)
		}
	}
	if err := r.Finish(); err != nil {
		return Set{}, fmt.Errorf("bad binary GTID set: %w", err)
	}
	return Set{mysql: normalize(list)}, nil
}

func readTag(r *codec.Reader, length uint64) string {
	tag := string(r.Bytes(length))
	if err := validateTag(tag); err != nil {
		r.Fail(err)
	}
	return tag
}

func appendChecked(list []interval, r *codec.Reader, from origin, first, last uint64) []interval {
	v, err := newInterval(from, first, last)
	if err != nil {
		r.Fail(err)
		return list
	}
	return append(list, v)
}

// AppendMariaDB appends the MariaDB part of s as the body of a Gtid_list event
// with no flags.
func (s Set) AppendMariaDB(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(s.mariadb)))
	for _, t := range s.mariadb {
		dst = binary.LittleEndian.AppendUint32(dst, t.domain)
		dst = binary.LittleEndian.AppendUint32(dst, t.server)
		dst = binary.LittleEndian.AppendUint64(dst, t.number)
	}
	return dst
}

// DecodeMariaDB reads the body of a Gtid_list event. It ignores the flags, and
// the padding that follows an empty list.
func DecodeMariaDB(data []byte) (Set, error) {
	r := codec.NewReader(data)
	list := make([]stateEntry, r.Count(uint64(r.Uint32()&mariadbCountMask), 4+4+8))
	for i := range list {
		list[i] = stateEntry{r.Uint32(), r.Uint32(), r.Uint64()}
	}
	if err := r.Err(); err != nil {
		return Set{}, fmt.Errorf("bad binary GTID list: %w", err)
	}
	return Set{mariadb: newBinlogState(list)}, nil
}

// AppendBinary implements encoding.BinaryAppender with a compact form of
// either flavor, in which every number is a varint:
//
//	origins   each  uuid:16 length tag n   n × (first-previous last, last-first)
//	binlogState      each  domain server number
func (s Set) AppendBinary(dst []byte) ([]byte, error) {
	runs := s.intervals().byOrigin()
	dst = binary.AppendUvarint(dst, uint64(len(runs)))
	for _, run := range runs {
		dst = codec.AppendPrefixed(append(dst, run[0].uuid[:]...), run[0].tag)
		dst = binary.AppendUvarint(dst, uint64(len(run)))
		previous := uint64(0)
		for _, v := range run {
			dst = binary.AppendUvarint(binary.AppendUvarint(dst, v.first-previous), v.last-v.first)
			previous = v.last
		}
	}
	dst = binary.AppendUvarint(dst, uint64(len(s.mariadb)))
	for _, t := range s.mariadb {
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(t.domain)), uint64(t.server))
		dst = binary.AppendUvarint(dst, t.number)
	}
	return dst, nil
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler for what AppendBinary
// wrote.
func (s *Set) UnmarshalBinary(data []byte) error {
	r := codec.NewReader(data)
	var list []interval
	for range r.Count(r.Uvarint(), 16+2) {
		var from origin
		copy(from.uuid[:], r.Bytes(16))
		from.tag = readTag(r, r.Uvarint())
		last := uint64(0)
		for range r.Count(r.Uvarint(), 2) {
			first := last + r.Uvarint()
			last = first + r.Uvarint()
			list = appendChecked(list, r, from, first, last)
		}
	}
	var state []stateEntry
	for range r.Count(r.Uvarint(), 3) {
		state = append(state, stateEntry{uint32(r.Uvarint()), uint32(r.Uvarint()), r.Uvarint()})
	}
	if err := r.Finish(); err != nil {
		return fmt.Errorf("bad stored GTID set: %w", err)
	}
	*s = Set{mysql: normalize(list), mariadb: newBinlogState(state)}
	return nil
}
