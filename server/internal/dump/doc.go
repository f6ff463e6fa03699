// Package dump streams an archive to one reader, as a real primary of the archive's
// flavor would answer COM_BINLOG_DUMP or COM_BINLOG_DUMP_GTID.
//
// A [Sender] passes each span of the archive through these stages:
//
//	cursor          describes the span from the index, and reads it only if it is sent
//	selector        decides whether the reader needs it: by position, MySQL GTID set or MariaDB GTID state
//	replay policy   may stop the stream, delay it, or replace a transaction with an empty one
//	transform       filters, renames, masks or repairs transactions, if the policy says so
//	framer          turns events into packets
//	batcher         collects packets into large writes
//
// Every file starts with an artificial Rotate event and the file's Format_description.
// [NewLimitedWriter] applies rate limits to the output.
package dump
