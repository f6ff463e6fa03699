// Package replies holds the packets that the server writes without vitess, in
// commands, prepared statements and dumps alike.
package replies

import (
	"errors"

	"github.com/dolthub/vitess/go/mysql"

	"github.com/binlogd/binlogd/protocol"
)

// These say that no rows were changed, in autocommit mode and without warnings.
var (
	OK  = []byte{mysql.OKPacket, 0, 0, mysql.ServerStatusAutocommit, 0, 0, 0}
	EOF = []byte{mysql.EOFPacket, 0, 0, mysql.ServerStatusAutocommit, 0}
	// OKAfterRows stands for EOF to a client with CLIENT_DEPRECATE_EOF.
	OKAfterRows = append([]byte{mysql.EOFPacket}, OK[1:]...)
)

// Refusal returns the ERR packet for err, with its own code if it has one.
func Refusal(err error) *protocol.Error {
	if refusal, ok := errors.AsType[*mysql.SQLError](err); ok {
		return &protocol.Error{Code: uint16(refusal.Num), SQLState: refusal.State, Message: refusal.Message}
	}
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return refusal
	}
	return protocol.Errorf(mysql.ERUnknownError, "%v", err)
}
