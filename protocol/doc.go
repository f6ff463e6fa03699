// Package protocol holds the messages with which a replica asks a primary for
// its binary log, and the errors that it may get back. Events are in package
// binlog, and GTIDs in package gtid.
package protocol
