package schema

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/mysql/codec"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A sidecar holds the DDL events of one closed file, so that the file need not be read again.
// Every length and offset is a varint. The methods that add to it do nothing if it is nil.
//
//	key  Format_description  (offset  flags:1  event)…  CRC-32:4
type sidecar struct {
	description []byte
	events      bytes.Buffer
}

// The flags say that an event is in a compressed payload, and that more of its transaction follows it.
const flagInPayload, flagContinued = 1, 2

// sidecarKey begins with the version of the format, and identifies the file.
func sidecarKey(file binlogstore.FileInfo) string {
	return fmt.Sprint("2 ", file.Bytes, file.Transactions, file.Earliest.UnixMicro(), file.Latest.UnixMicro(), file.GTIDs)
}

func (s *sidecar) setDescription(description binlog.Event) {
	if s != nil {
		s.description = description
	}
}

func (s *sidecar) add(e *decode.Event) {
	if s == nil {
		return
	}
	record := append(binary.AppendUvarint(s.events.AvailableBuffer(), uint64(e.Position.Offset)), 0)
	if e.Compressed {
		record[len(record)-1] |= flagInPayload
	}
	if !e.Ends() {
		record[len(record)-1] |= flagContinued
	}
	s.events.Write(codec.AppendPrefixed(record, []byte(e.Data)))
}

func (s *sidecar) encode(file binlogstore.FileInfo) []byte {
	content := append(codec.AppendPrefixed(codec.AppendPrefixed(nil, sidecarKey(file)), s.description), s.events.Bytes()...)
	return binary.LittleEndian.AppendUint32(content, crc32.ChecksumIEEE(content))
}

// A sidecarEvent shares the memory of its sidecar.
type sidecarEvent struct {
	offset               int64
	inPayload, continued bool
	data                 binlog.Event
}

// decodeSidecar reports false for one that is invalid, or belongs to another file.
func decodeSidecar(content []byte, key string) (format binlog.Format, events []sidecarEvent, valid bool) {
	end := len(content) - crc32.Size
	if end < 0 || binary.LittleEndian.Uint32(content[end:]) != crc32.ChecksumIEEE(content[:end]) {
		return format, nil, false
	}
	r := codec.NewReader(content[:end])
	isEvent := func(e binlog.Event) bool {
		return len(e) >= binlog.HeaderSize+binlog.ChecksumSize && e.Size() == len(e)
	}
	stored, description := r.Prefixed(), r.Prefixed()
	if !bytes.Equal(stored, []byte(key)) || !isEvent(description) {
		return format, nil, false
	}
	format, err := binlog.ParseFormat(description)
	for r.Len() > 0 {
		offset, flags := int64(r.Uvarint()), r.Uint8()
		e := sidecarEvent{offset: offset, inPayload: flags&flagInPayload != 0, continued: flags&flagContinued != 0, data: r.Prefixed()}
		if !isEvent(e.data) {
			return format, nil, false
		}
		events = append(events, e)
	}
	return format, events, err == nil && r.Err() == nil
}

// readSidecar applies the DDL of a file from its sidecar, if it has a valid one.
func (s *scanner) readSidecar(ctx context.Context, file binlogstore.FileInfo) bool {
	content, _ := s.archive.ReadSidecar(ctx, file.Name, binlogstore.SidecarDDL) // a missing one is invalid
	format, events, valid := decodeSidecar(content, sidecarKey(file))
	if !valid {
		return false
	}
	for _, e := range events {
		f := format
		f.Checksum = f.Checksum && !e.inPayload
		s.take(f, e.data, binlog.Position{File: file.Name, Offset: e.offset}, e.continued)
	}
	s.parsed.drain()
	return true
}
