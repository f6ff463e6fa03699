package server

import (
	"context"
	"fmt"
	"time"

	"github.com/dolthub/vitess/go/mysql"

	"github.com/binlogd/binlogd/protocol"
)

const comStatistics = 0x09

// okPayload says that no rows were changed, in autocommit mode and without warnings.
var okPayload = []byte{mysql.OKPacket, 0, 0, mysql.ServerStatusAutocommit, 0, 0, 0}

// Command answers the commands that vitess lacks or must not see, and leaves it the rest.
func (s *session) Command(payload []byte) (answered bool, err error) {
	if s.ctx.Err() != nil {
		return true, context.Cause(s.ctx)
	}
	if len(payload) == 0 {
		return true, s.reply(errUnknownCommand)
	}
	switch payload[0] {
	case mysql.ComQuery, mysql.ComPing, mysql.ComInitDB, mysql.ComResetConnection:
		return false, nil
	case mysql.ComSetOption:
		// Vitess answers an option that it does not know twice.
		if option := string(payload[1:]); option == "\x00\x00" || option == "\x01\x00" {
			return false, nil
		}
	case mysql.ComQuit:
		return true, errQuit
	case comStatistics:
		return true, s.conn.WritePacket(s.server.statistics())
	case protocol.ComRegisterReplica:
		return true, s.register(payload)
	case protocol.ComBinlogDump, protocol.ComBinlogDumpGTID:
		return true, s.dump(payload)
	case mysql.ComPrepare:
		return true, s.reply(errNoPrepared)
	case mysql.ComStmtClose, mysql.ComStmtSendLongData:
		return true, nil // these never get an answer
	}
	s.log.WithField("command", fmt.Sprintf("%#02x", payload[0])).Info("command not served")
	return true, s.reply(errUnknownCommand)
}

// statistics is the line that mysqladmin status prints. Its readers expect the uptime first.
func (s *Server) statistics() []byte {
	return fmt.Appendf(nil, "Uptime: %d  Threads: %d  Questions: %d",
		int64(time.Since(s.started).Seconds()), s.connections.Load(), s.questions.Load())
}
