package event

import (
	"fmt"

	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A GTID is a Gtid event of any kind.
type GTID struct{ binlog.GTIDEvent }

// ParseGTID reads a Gtid event of any kind.
func ParseGTID(f binlog.Format, e binlog.Event) (g GTID, err error) {
	err = g.Decode(f, e)
	return g, err
}

// ThreadOf returns the id of the connection that an event names: a Query, or MariaDB's Gtid since 11.5.
func ThreadOf(f binlog.Format, e binlog.Event) (id uint32, logged bool) {
	switch kind := e.Type(); {
	case kind == binlog.TypeMariaDBGTID && f.Version.MariaDBAtLeast(11, 5, 0):
		g, _ := ParseGTID(f, e) // an invalid one names none
		return g.Thread()
	case IsQuery(kind):
		q, err := ParseQuery(f, e)
		return q.Thread, err == nil
	}
	return 0, false
}

// Info implements [Event].
func (g GTID) Info() string {
	switch g.ID.Flavor {
	case gtid.MariaDB:
		return g.mariaDBInfo()
	case gtid.MySQL:
		return "SET @@SESSION.GTID_NEXT= '" + g.ID.String() + "'"
	default:
		return "SET @@SESSION.GTID_NEXT= 'ANONYMOUS'"
	}
}

func (g GTID) mariaDBInfo() string {
	info := "GTID " + g.ID.String()
	if g.PreparesXA {
		info = "XA START " + g.XID.String() + " " + info
	} else if !g.Standalone {
		info = "BEGIN " + info
	}
	if g.CommitID != 0 {
		info += fmt.Sprintf(" cid=%d", g.CommitID)
	}
	if g.AlterPhase != "" {
		info += " " + g.AlterPhase + " ALTER"
	}
	if g.AlterStart != 0 {
		info += fmt.Sprintf(" id=%d", g.AlterStart)
	}
	return info
}
