package restore

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/retry"
	"github.com/binlogd/binlogd/internal/transform"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// channelName is fixed, so that a run recognizes the channel that a killed run left behind.
const channelName = "binlogd_restore"

const pollPeriod = 50 * time.Millisecond

// The servers' ER_PARSE_ERROR and ER_SLAVE_CONFIGURATION.
const errorSyntax, errorNotConfigured = 1064, 1794

func applierFailed(c client.Channel) bool { return c["last_sql_errno"] != "0" }

// applierPosition is truncated to 32 bits. With parallel workers it is exact only once they have
// stopped and left no gaps.
func applierPosition(c client.Channel) binlog.Position {
	offset, _ := strconv.ParseInt(c["exec_source_log_pos"], 10, 64)
	return transform.Executed(binlog.Position{File: c["relay_source_log_file"], Offset: offset})
}

func findRestoreChannel(channels []client.Channel) client.Channel {
	for _, c := range channels {
		if c.Name() == channelName {
			return c
		}
	}
	return nil
}

func (t *target) channels() ([]client.Channel, error) {
	result, err := t.query(t.dialect.ShowChannels())
	return client.Channels(result), err
}

var errNoChannel = errors.New("the channel " + channelName + " was removed from the target during the restore")

func (t *target) channel() (client.Channel, error) {
	channels, err := t.channels()
	c := findRestoreChannel(channels)
	if err == nil && c == nil {
		err = errNoChannel
	}
	return c, err
}

// createChannel points the channel at the source. With a zero position, MariaDB starts from its
// gtid_slave_pos.
func (t *target) createChannel(s *source, at binlog.Position) error {
	ssl := "SSL=0"
	if s.config.TLS.Require {
		ssl = "SSL=1"
	}
	options := []string{
		"HOST=" + sqlparse.QuoteText(s.host),
		"PORT=" + strconv.Itoa(s.port),
		"USER=" + sqlparse.QuoteText(s.account().Name),
		"PASSWORD=" + sqlparse.QuoteText(s.account().Password),
		"CONNECT_RETRY=1",
		ssl,
		"SSL_VERIFY_SERVER_CERT=0", // the certificate is self-signed
		t.dialect.GTIDOption(at.File == ""),
	}
	if !t.version.MariaDB {
		options = append(options, "RETRY_COUNT=3600")
	}
	if at.File != "" {
		options = append(options, "LOG_FILE="+sqlparse.QuoteText(at.File), fmt.Sprint("LOG_POS=", at.Offset))
	}
	err := t.exec(t.dialect.ChangeSource(channelName, options...))
	switch serverErr, ok := errors.AsType[*protocol.Error](err); {
	case ok && serverErr.Code == errorNotConfigured:
		return fmt.Errorf("%w\nPossible cause: %s", err, needsServerID)
	case ok && serverErr.Code == errorSyntax:
		// The server's message quotes the statement, which has the password.
		return fmt.Errorf("the target cannot parse the statement that creates a channel (error %d); "+
			"restore onto a supported version", errorSyntax)
	}
	return err
}

func (t *target) execOnChannel(verb, clauses string) error {
	return t.exec(t.dialect.OnChannel(verb, channelName, clauses))
}

func (t *target) startChannel() error  { return t.execOnChannel("START REPLICA", "") }
func (t *target) removeChannel() error { return t.execOnChannel("RESET REPLICA", "ALL") }

// stopChannel stops the channel, and returns its status and whether its position is exact.
//
// After an error or a crash, MySQL's workers may have committed past that position.
// Closing the gaps moves it up to them.
func (t *target) stopChannel(ctx context.Context) (c client.Channel, exact bool, err error) {
	c, err = t.channel()
	if err != nil {
		return nil, false, err
	}
	wasApplying := c.Applying()
	if err := t.execOnChannel("STOP REPLICA", ""); err != nil {
		return nil, false, err
	}
	c, err = t.channel()
	if err != nil {
		return nil, false, err
	}
	parallel := t.variables.number("replica_parallel_workers") > 0
	if t.version.MariaDB || wasApplying && !applierFailed(c) || !parallel {
		return c, true, nil
	}
	if t.execOnChannel("START REPLICA", "SQL_THREAD UNTIL SQL_AFTER_MTS_GAPS") != nil {
		return c, false, nil //nolint:nilerr // the channel can still be removed
	}
	for {
		c, err = t.channel()
		if err != nil || !c.Applying() {
			return c, err == nil && !applierFailed(c), err
		}
		if err := retry.Sleep(ctx, pollPeriod); err != nil {
			return nil, false, err
		}
	}
}
