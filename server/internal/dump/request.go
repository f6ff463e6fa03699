package dump

import (
	"strconv"
	"strings"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
	"github.com/binlogd/binlogd/server/internal/replay"
)

// A Source is the primary that a dump comes from.
type Source struct {
	Archive *binlogstore.Archive
	// Wake is shared by all readers of Archive.
	Wake *WakeQueue
	// Schema is needed for transforms and skips.
	Schema   *schema.Tracker
	ServerID uint32
	// GTIDMode overrides the archive's, if not empty.
	GTIDMode string
	// AllowSameServerID sends a replica events with its own id, for circular replication.
	AllowSameServerID bool
}

// A Request is a dump command and the state of its session.
type Request struct {
	Dump protocol.Dump
	// IsServer is whether the client is a real mysqld or mariadbd, which drops
	// events that carry its own server id.
	IsServer bool
	// IsBinlogd is whether the client is a binlogd, which keeps its source's files byte for byte.
	IsBinlogd bool
	// Policy is the account's replay policy, or nil for none.
	Policy *replay.Slot
	// CDC is nil unless the client asks about tables in mid-stream, so that DDL is to be held back for it.
	CDC *schema.Tracker
	// Variable returns a user variable of the session or, for a name that starts with @,
	// a system variable. Only NewSender calls it.
	Variable func(name string) (string, bool)
	// Assigned lists what the session has set, by the names that Variable takes.
	Assigned []string
	// OnStart, if not nil, is called with the stream's start position.
	OnStart func(binlog.Position)
	// OnStopReached, if not nil, is called when everything before the policy's stop has been sent.
	OnStopReached func(*replay.Limit)
	// OnLateSkip, if not nil, is called when a new policy skips a transaction that the reader has.
	OnLateSkip func(binlog.Position)
}

const (
	// minHeartbeat is the shortest period that a replica can be set to.
	minHeartbeat = time.Millisecond
	// gtidCapability is the MariaDB capability level that knows Gtid events.
	gtidCapability = 4
)

// A client is what the session's variables say of the reader.
type client struct {
	// knowsChecksums is whether it can take events with checksums, and
	// wantsChecksum whether it expects one before any Format_description.
	knowsChecksums, wantsChecksum bool
	heartbeat                     time.Duration
	semiSync                      bool
	mariadbCapability             int64
	// skipsMarked is MariaDB's @@skip_replication filter on the primary.
	skipsMarked bool
	// takesTransformed is whether a binlogd is ready for events whose sizes do not add up to their positions.
	takesTransformed bool
}

// variables looks up a session's variables under their old and new names.
type variables func(name string) (string, bool)

func (v variables) text(names ...string) (string, bool) {
	for _, name := range names {
		if value, ok := v(name); ok {
			return value, true
		}
	}
	return "", false
}

// number returns zero for a variable that is unset or not a number, as servers do.
func (v variables) number(names ...string) int64 {
	text, _ := v.text(names...)
	n, _ := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return int64(max(0, min(n, 1<<62)))
}

func (v variables) client() client {
	checksum, declared := v.text("source_binlog_checksum", "master_binlog_checksum")
	c := client{
		knowsChecksums:    declared,
		wantsChecksum:     strings.EqualFold(checksum, "CRC32"),
		heartbeat:         time.Duration(v.number("source_heartbeat_period", "master_heartbeat_period")),
		semiSync:          v.number("rpl_semi_sync_replica", "rpl_semi_sync_slave") != 0,
		mariadbCapability: v.number("mariadb_slave_capability"),
		skipsMarked:       v.number("@skip_replication") != 0,
		takesTransformed:  v.number("binlogd_transformed") != 0,
	}
	if c.heartbeat > 0 {
		c.heartbeat = max(c.heartbeat, minHeartbeat)
	}
	return c
}

// flavor tells which meaning the client gives to the dump's flags.
func (c client) flavor() gtid.Flavor {
	if c.mariadbCapability > 0 {
		return gtid.MariaDB
	}
	return gtid.MySQL
}

func refuse(format string, args ...any) error {
	return protocol.Errorf(protocol.CodeFatal, format, args...)
}
