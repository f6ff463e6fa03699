package dump

import (
	"cmp"
	"context"
	"slices"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// beginFile sends the artificial Rotate and the Format_description of a file.
func (s *Sender) beginFile(ctx context.Context, span *binlogstore.Span) error {
	if s.head != nil {
		if err := s.waitIfAtStop(ctx); err != nil {
			return err
		}
	}
	head := span.Head
	if s.at.File == "" {
		s.begin(span.Position)
	}
	resumed, err := s.selector.enterFile(head)
	if err != nil {
		return err
	}
	s.out.event(binlog.NewRotate(s.format, s.source.ServerID, cmp.Or(s.resume, span.Position)))
	if err := s.checkClientSupports(head.Format, span.Position.File); err != nil {
		return err
	}
	s.head, s.format, s.drifted = head, head.Format, false
	s.sendFormatDescription(span.Position.Offset > binlog.FirstOffset && s.dump.GTIDs == nil, resumed)
	s.moveTo(span.EndPosition())
	return nil
}

// sendFormatDescription sends the file's Format_description, in a form that lets a reader which has
// applied something of the file keep its temporary tables.
func (s *Sender) sendFormatDescription(midFile, resumed bool) {
	description := slices.Clone(s.head.Description)
	if midFile {
		description.SetEndPosition(0) // or the reader would move back to it
	}
	if midFile || resumed {
		binlog.ClearCreated(description)
		s.format.Seal(description)
	}
	s.out.event(description)
}

func (s *Sender) checkClientSupports(format binlog.Format, file string) error {
	switch {
	case format.Checksum && !s.client.knowsChecksums:
		return refuse("Replica can not handle replication events with the checksum that source is configured to log, "+
			"in %s; a client that supports checksums must SET @source_binlog_checksum", file)
	case format.Version.MariaDBAtLeast(10, 0, 0) && s.client.mariadbCapability < gtidCapability:
		return refuse("%s is a MariaDB binlog, and this client has not declared that it understands MariaDB's events; "+
			"use a MariaDB replica or mariadb-binlog, or have the client SET @mariadb_slave_capability=4", file)
	default:
		return nil
	}
}
