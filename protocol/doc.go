// Package protocol holds the messages with which a replica asks a primary for
// its binary log, and the errors that it may get back. Events are in package
// binlog, and GTIDs in package gtid.
//
// A primary starts with [ParseRegister] and [ParseDump], and refuses with an [Error].
// A replica fills in a [Register] and a [Dump], and sends what their Append methods
// give. All deal in a packet's payload, without its header.
package protocol
