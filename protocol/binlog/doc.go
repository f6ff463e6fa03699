// Package binlog reads the events of a MySQL or MariaDB binary log, from bytes
// alone. It knows format version 4, which every server since MySQL 5.0 writes.
//
// A file is [Magic] followed by events, the first of which gives the file's
// [Format]. Every event is laid out alike, with little-endian integers:
//
//	0           4      5           9        13        17      19
//	+-----------+------+-----------+--------+---------+-------+------ ~ ------+----------+
//	| timestamp | type | server id | size   | end pos | flags | body          | [CRC-32] |
//	+-----------+------+-----------+--------+---------+-------+------ ~ ------+----------+
//
// The end position is 32 bits wide and some servers leave it wrong or zero, so
// offsets are to be counted from sizes.
//
// Start with [Events], which cuts bytes into events, and give each to a [Scanner],
// which groups them into transactions and keeps the [Format] that decodes them.
package binlog
