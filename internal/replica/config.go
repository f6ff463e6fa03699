package replica

import (
	"cmp"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/mysql/wire"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// The values of Config.From that name no file.
const (
	FromOldest = "oldest"
	FromNewest = "newest"
)

// DefaultFailoverAfter outlasts a restart of the link, but hardly one of the server.
const DefaultFailoverAfter = 5 * time.Second

const (
	defaultHeartbeat = time.Second
	// missedHeartbeats is how many make a link dead.
	missedHeartbeats = 10
)

// Config says what to follow, and how.
type Config struct {
	// Sources must not be empty. Of several, one is followed at a time.
	Sources []client.URL
	// FailoverAfter is how long the source must be gone before another is taken, by
	// default DefaultFailoverAfter.
	FailoverAfter time.Duration
	// Password is used for each source that has none of its own.
	Password string
	// From is the file with which an empty archive starts: FromOldest, which is the
	// default, FromNewest or a name. An archive that holds anything ignores it.
	From string
	// Compress is a wish; Status tells what the source agreed to.
	Compress wire.Algorithm
	// SemiSync acknowledges each commit that the source waits for, once it is synced.
	SemiSync bool
	// AcceptGap names the file with which to continue if the history before it cannot
	// be had. It does nothing once the archive has reached that file, and
	// holds only for the first server that is reached with it.
	AcceptGap string
	// AcceptBinlogFilters follows a source whose binlog-do-db or binlog-ignore-db keeps
	// writes out of its binlogs.
	AcceptBinlogFilters bool
	// AcceptUnlogged are GTIDs that a MySQL source may have executed without logging them.
	// They are then recorded as older than the archive.
	AcceptUnlogged gtid.Set
	// SetAsideOrphans moves the transactions that a new primary never got out of the archive, instead of waiting for it to get them.
	SetAsideOrphans bool
	// ContinueAt is the position at which a new source continues the archive, where GTIDs cannot show that.
	// It holds only for the first other server that is reached with it.
	ContinueAt binlog.Position
	// Suspended fetches nothing. Until, if set, suspends fetching once the source has been fetched that far.
	Suspended bool
	Until     binlog.Position
	// AllowPlaintext follows a source that encrypts its binlogs into an archive that does not.
	AllowPlaintext bool

	// ServerID, which must not be 0, and ServerUUID are binlogd's own.
	ServerID   uint32
	ServerUUID string
	// ReportHost and ReportPort are where the source is told that binlogd listens. The default host is the connection's own address.
	ReportHost string
	ReportPort uint16

	// Heartbeat is how often an idle source is to show that it is alive, by default
	// every second. A link is dead after ten periods of silence.
	Heartbeat time.Duration
	// Log may be nil. Reload does not change it.
	Log logrus.FieldLogger
}

// normalized is equal for settings that mean the same.
func (c Config) normalized() Config {
	c.From, c.AcceptGap = cmp.Or(strings.TrimSpace(c.From), FromOldest), strings.TrimSpace(c.AcceptGap)
	if word := strings.ToLower(c.From); word == FromOldest || word == FromNewest {
		c.From = word
	}
	if c.Heartbeat <= 0 {
		c.Heartbeat = defaultHeartbeat
	}
	if c.FailoverAfter <= 0 {
		c.FailoverAfter = DefaultFailoverAfter
	}
	c.Log = nil
	return c
}

// listed returns the source with the given address, or the zero URL.
func (c Config) listed(address string) client.URL {
	if i := slices.IndexFunc(c.Sources, func(u client.URL) bool { return u.Address == address }); i >= 0 {
		return c.Sources[i]
	}
	return client.URL{}
}

// A target is a source, and the settings with which to follow it.
type target struct {
	url    client.URL
	config Config
}

// equal takes no notice of the sources that are not being followed.
func (c target) equal(other target) bool {
	c.config.Sources, c.config.FailoverAfter = other.config.Sources, other.config.FailoverAfter
	return reflect.DeepEqual(c, other)
}

func (c Config) logger() logrus.FieldLogger {
	if c.Log != nil {
		return c.Log
	}
	silent := logrus.New()
	silent.SetOutput(io.Discard)
	return silent
}
