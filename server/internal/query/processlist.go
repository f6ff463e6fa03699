package query

import (
	"context"
	"fmt"
	"time"

	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/binlogd/binlogd/protocol/binlog"
)

// sleep is the command of a connection that waits for its client.
const sleep = "Sleep"

// An Activity is what a session is doing.
type Activity struct {
	Command   string // as SHOW PROCESSLIST names it
	Statement string // empty unless one is running
	Database  string
	Since     time.Time

	interrupt context.CancelCauseFunc // nil unless a statement is running
}

// A Process is one row of SHOW PROCESSLIST.
type Process struct {
	ID            uint32
	User, Address string
	Activity
	Dump *DumpProgress // nil unless it is in a binlog dump
}

// A DumpProgress is the state of a binlog dump.
type DumpProgress struct {
	Sent  binlog.Position
	Ahead bool // it waits for the archive to reach its start
}

// Begin records the command that the session runs from now on.
func (s *Session) Begin(command string) { s.begin(Activity{Command: command}) }

func (s *Session) begin(activity Activity) {
	activity.Database, activity.Since = s.database.ToString(), time.Now()
	s.activity.Store(&activity)
}

// Activity may be called from any goroutine.
func (s *Session) Activity() Activity { return *s.activity.Load() }

// canSee reports whether the account may list and kill a connection: an admin any, and
// the others their own, as on a real server without the PROCESS privilege.
func (st *statement) canSee(p Process) bool {
	return p.User == st.client.User || st.server.IsAdmin(st.client.User)
}

func (st *statement) showProcessList(full bool) *sqltypes.Result {
	columnNames := []string{"Id", "User", "Host", "db", "Command", "Time", "State", "Info"}
	if st.version.MariaDB {
		columnNames = append(columnNames, "Progress")
	}
	var rows [][]value
	for _, p := range st.server.Processes() {
		if !st.canSee(p) {
			continue
		}
		if p.Statement = withoutPassword(p.Statement); !full {
			p.Statement = fmt.Sprintf("%.100s", p.Statement)
		}
		rows = append(rows, []value{
			integer(int64(p.ID)), text(p.User), text(p.Address), textOrNull(p.Database), text(p.Command),
			integer(int64(time.Since(p.Since).Seconds())), text(st.processState(p)), textOrNull(p.Statement),
			sqltypes.MakeTrusted(sqltypes.Decimal, []byte("0.000")),
		}[:len(columnNames)])
	}
	return resultSet(columnNames, rows...)
}

// processState uses the real servers' words for a dump that has caught up, since scripts wait for them.
func (st *statement) processState(p Process) string {
	switch {
	case p.Command == sleep:
		return ""
	case p.Dump == nil:
		return "executing"
	case p.Dump.Ahead:
		return "Waiting for the archive to reach the requested start"
	case p.Dump.Sent != st.archive.End:
		return "Sending to client"
	case st.version.MySQLAtLeast(8, 0, 26):
		return "Source has sent all binlog to replica; waiting for more updates"
	}
	return "Master has sent all binlog to slave; waiting for more updates"
}

func textOrNull(s string) value {
	if s == "" {
		return sqltypes.NULL
	}
	return text(s)
}
