package index

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/vfs/decompress"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// The reasons for which a whole file cannot be served, each with its way out.
var (
	ErrNotBinlog = errors.New("it does not begin like a binlog (mysqlbinlog copies one only with --raw); " +
		"restore it from a good copy, or move it out of the directory")
	// ErrInnoDB is for the files of binlog_storage_engine=innodb.
	ErrInnoDB = errors.New("it is an InnoDB-based binlog (binlog_storage_engine=innodb, MariaDB 12.3 and later), a format that binlogd does not read; " +
		"use mariadb-binlog for it")
	// ErrPacked matches the error for a container, or for compression that the name does not announce.
	ErrPacked    = errors.New("not a plain binlog")
	ErrEncrypted = errors.New("it is an encrypted binlog; give --keyring with the key file of its server or, for another kind of keyring, " +
		"pull it from that server with mysqlbinlog --read-from-remote-server --raw, which gives a plain-text copy")
	errVersion3 = errors.New("it is in the binlog format of MySQL 4.1 or older, which no current replica can replay; " +
		"apply it with the mysqlbinlog of MySQL 5.7 and a client")
	ErrRelayLog = errors.New("it is a relay log, whose positions are those of another server's files; " +
		"serve that server's binlogs, or this replica's own (log_replica_updates). " +
		"`binlogd events FILE`, with no range, reads a relay log")
	errExcerpt = errors.New("it is a copy that starts in mid-file (mysqlbinlog --raw --start-position), " +
		"so its offsets are not the server's and its earlier GTIDs are unknown; fetch the file again from its start")
)

// maxDescriptionSize is above any Format_description: it has a byte for each
// type of event.
const maxDescriptionSize = 512

// Identify returns the reason not to serve a file that begins with the given
// bytes, or nil if they show none.
func Identify(start []byte) error {
	var b Builder
	if damage := b.Add(start); damage != nil && damage.Unusable {
		return damage.Cause
	}
	return nil
}

// checkMagic takes as much of a file's start as there is, and at least its magic number.
func checkMagic(start []byte) error {
	switch string(start[:len(binlog.Magic)]) {
	case binlog.Magic:
		return nil
	case binlog.EncryptedMagic:
		return ErrEncrypted
	case binlog.InnoDBMagic:
		return ErrInnoDB
	}
	switch format := decompress.Detect(start); {
	case format == "":
		return ErrNotBinlog
	case format.Readable():
		return fmt.Errorf("it is %s, %w; unpack it, or let its name end in one of %s", format, ErrPacked, decompress.SuffixList)
	default:
		return fmt.Errorf("it is %s, %w; unpack it first", format, ErrPacked)
	}
}

// beginsAnotherFile reports whether an event's header is really a magic number and a
// Format_description. Taken for an event, it could pass for a torn tail.
func beginsAnotherFile(header binlog.Event) bool {
	const typeAt, sizeAt = len(binlog.Magic) + 4, len(binlog.Magic) + 9
	return string(header[:len(binlog.Magic)]) == binlog.Magic && binlog.Type(header[typeAt]) == binlog.TypeFormatDescription &&
		binary.LittleEndian.Uint32(header[sizeAt:]) <= maxDescriptionSize
}

// checkFirstHeader looks at the header of a file's first event.
func checkFirstHeader(e binlog.Event) error {
	switch {
	case e.Type() == binlog.TypeStartV3:
		return errVersion3
	case e.Type() != binlog.TypeFormatDescription || e.Size() > maxDescriptionSize:
		return ErrNotBinlog
	default:
		return nil
	}
}

// readHead takes the first two events of a file.
func (s *Summary) readHead(e binlog.Event, format binlog.Format) (err error) {
	if s.Description == nil {
		switch {
		case e.Flags()&binlog.FlagRelayLog != 0:
			return ErrRelayLog
		case e.EndPosition() == 0:
			return errExcerpt
		}
		s.Description, s.Format = slices.Clone(e), format
		return nil
	}
	switch e.Type() {
	case binlog.TypeStartEncryption, binlog.TypePerconaStartEncryption:
		return ErrEncrypted
	case binlog.TypeRotate:
		// Before 5.5 nothing marks a relay log but the source's artificial Rotate.
		if e.EndPosition() == 0 {
			return ErrRelayLog
		}
	case binlog.TypePreviousGTIDs, binlog.TypeGTIDList:
		s.Previous, err = format.ParsePreviousGTIDs(e)
		s.HasPrevious = err == nil
	}
	s.HeadRead = err == nil
	return err
}
