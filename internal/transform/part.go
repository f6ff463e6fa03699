package transform

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/binlogd/binlogd/protocol/binlog"
)

// A replica that replicates by position adds up the sizes of the events that it gets, and asks for that
// offset when it reconnects. Within a transaction that has grown, such an offset could also be one of
// a later transaction. So that transaction is sent under a file name of its own: FILE@START.

// PartName returns the file name for the transaction that starts at a position.
func PartName(start binlog.Position) string { return fmt.Sprint(start.File, "@", start.Offset) }

// ParsePartName is the inverse of [PartName]. It reports false for the name of a real file.
func ParsePartName(name string) (start binlog.Position, isPart bool) {
	at := strings.LastIndexByte(name, '@')
	offset, err := strconv.ParseUint(name[at+1:], 10, 63)
	if at < 1 || err != nil {
		return start, false
	}
	return binlog.Position{File: name[:at], Offset: int64(offset)}, true
}

// MaxPartStart bounds the offset at which a part begins. No event ends so early.
const MaxPartStart = binlog.FirstOffset + binlog.HeaderSize - 1

// Executed returns the position in the archive for the one up to which a replica has applied.
func Executed(at binlog.Position) binlog.Position {
	start, isPart := ParsePartName(at.File)
	switch {
	case !isPart:
		return at
	case at.Offset <= MaxPartStart:
		return start
	}
	return binlog.Position{File: start.File, Offset: at.Offset}
}
