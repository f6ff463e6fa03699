package follower

import (
	"cmp"
	"io"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/binlogd/binlogd/internal/upstream"
	"github.com/binlogd/binlogd/internal/wire"
)

// The values of Config.From that name no file.
const (
	FromOldest = "oldest"
	FromNewest = "newest"
)

const (
	defaultHeartbeat = time.Second
	// missedHeartbeats is how many make a link dead.
	missedHeartbeats = 10
)

// Config says what to follow, and how.
type Config struct {
	Source upstream.URL
	// Password is used unless Source has its own.
	Password string
	// From is the file with which an empty archive starts: FromOldest, which is the
	// default, FromNewest or a name. An archive that holds anything ignores it.
	From string
	// Compress is a wish; Status tells what the source agreed to.
	Compress wire.Algorithm
	// SemiSync acknowledges each commit that the source waits for, once it is synced.
	SemiSync bool
	// AcceptGap names the file with which to go on if the history before it cannot
	// be had. It does nothing once the archive has reached that file.
	AcceptGap string
	// ServerID, which must not be 0, and ServerUUID are binlogd's own.
	ServerID   uint32
	ServerUUID string
	// Heartbeat is how often an idle source is to show that it is alive, by default
	// every second. A link is dead after ten periods of silence.
	Heartbeat time.Duration
	// Log may be nil. Reload does not change it.
	Log logrus.FieldLogger
}

// normalized is comparable, and equal for settings that mean the same.
func (c Config) normalized() Config {
	c.From, c.AcceptGap = cmp.Or(strings.TrimSpace(c.From), FromOldest), strings.TrimSpace(c.AcceptGap)
	if word := strings.ToLower(c.From); word == FromOldest || word == FromNewest {
		c.From = word
	}
	if c.Heartbeat <= 0 {
		c.Heartbeat = defaultHeartbeat
	}
	c.Log = nil
	return c
}

func (c Config) logger() logrus.FieldLogger {
	if c.Log != nil {
		return c.Log
	}
	silent := logrus.New()
	silent.SetOutput(io.Discard)
	return silent
}
