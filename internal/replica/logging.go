package replica

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/protocol/binlog"
)

const (
	codeSyntax = 1064
	// filtersTimeout is short because the statement that shows the filters is not
	// answered while commits wait for an acknowledgement.
	filtersTimeout = 2 * time.Second
)

// logging is what a server shows of writes that may not reach its binlogs. All of it
// but MySQL's filters, and MariaDB's before 11.2, shows with REPLICATION SLAVE alone.
type logging struct {
	// replicating is whether a replication channel runs, and hiddenChannel whether there
	// is one whose state the account may not see. On MySQL they are only asked of a
	// server that does not log what it replicates.
	replicating, hiddenChannel bool
	// starts counts the START REPLICA statements since the server started.
	starts uint64
	galera bool
	// filters are its binlog filters as options, if filtersAsked.
	filters      string
	filtersAsked bool
	history      gtidState
}

func (l *logging) readStatus(values map[string]string) {
	number := func(name string) uint64 {
		n, _ := strconv.ParseUint(values[name], 10, 32) // what a version lacks counts as 0
		return n
	}
	l.replicating, l.galera = number("slaves_running") > 0, values["wsrep_connected"] == "ON"
	l.starts = max(number("com_slave_start"), number("com_replica_start")) + number("com_start_slave") + number("com_start_all_slaves")
}

// askLogging completes what describe has found, but for the filters.
func (s *server) askLogging(conn *client.Conn) (err error) {
	if !s.isMariaDB() && !s.isBinlogd() && !s.logsReplicated {
		if err := s.askChannels(conn); err != nil {
			return err
		}
	}
	s.logging.history, err = s.askHistory(conn)
	if isRefusal(err) {
		return nil // a server from before GTIDs
	}
	return err
}

func (s *server) showChannels(conn *client.Conn) (client.Result, error) {
	if s.isMariaDB() {
		return conn.Query("SHOW ALL SLAVES STATUS")
	}
	channels, err := conn.Query("SHOW REPLICA STATUS")
	if _, old := asRefusal(err, codeSyntax); old {
		return conn.Query("SHOW SLAVE STATUS")
	}
	return channels, err
}

func (s *server) askChannels(conn *client.Conn) error {
	channels, err := s.showChannels(conn)
	if isRefusal(err) {
		return s.askRelayLog(conn)
	}
	for _, channel := range channels.Rows {
		for i, column := range channels.Columns {
			if strings.HasSuffix(column, "_Running") && channel[i] != "No" {
				s.logging.replicating = true
			}
		}
	}
	return err
}

// askRelayLog needs only REPLICATION SLAVE. A server without a channel has no relay
// log, and one with a named channel answers with an error.
func (s *server) askRelayLog(conn *client.Conn) error {
	events, err := conn.Query("SHOW RELAYLOG EVENTS LIMIT 1")
	_, denied := asRefusal(err, codeNeedsPrivilege)
	s.logging.hiddenChannel = len(events.Rows) > 0 || isRefusal(err) && !denied
	if isRefusal(err) {
		return nil
	}
	return err
}

// askFilters finds none if the account lacks REPLICATION CLIENT.
func (s *server) askFilters(conn *client.Conn, timeout time.Duration) error {
	if s.logging.filtersAsked || s.isBinlogd() {
		s.logging.filtersAsked = true
		return nil
	}
	query := "SHOW MASTER STATUS"
	if binlog.ParseServerVersion(s.Version).MySQLAtLeast(8, 2, 0) {
		query = "SHOW BINARY LOG STATUS"
	}
	status, err := conn.QueryWithin(query, timeout)
	if err != nil && !isRefusal(err) {
		return err
	}
	const doColumn, ignoreColumn = 2, 3
	if len(status.Rows) == 1 && len(status.Columns) > ignoreColumn {
		s.logging.filters = describeFilters(clip(status.Rows[0][doColumn]), clip(status.Rows[0][ignoreColumn]))
	}
	s.logging.filtersAsked = true
	return nil
}

// describeFilters returns "" for filters that keep no write out. As on the server,
// binlog-do-db overrides binlog-ignore-db.
func describeFilters(do, ignore string) string {
	if do != "" {
		return "binlog-do-db=" + do
	}
	ignored := slices.DeleteFunc(strings.Split(ignore, ","), func(database string) bool {
		return slices.Contains([]string{"", "information_schema", "performance_schema"}, strings.ToLower(database))
	})
	if len(ignored) == 0 {
		return ""
	}
	return "binlog-ignore-db=" + strings.Join(ignored, ",")
}

// askFilters leaves the question to the poller if the server does not answer at once.
func (a *attempt) askFilters() error {
	err := a.server.askFilters(a.conn, filtersTimeout)
	if errors.Is(err, client.ErrSilent) {
		a.used = true
		return nil
	}
	return err
}

// askWhyLoggingIsIncomplete returns why the server's binlogs would leave out writes from now on, or
// nil. It may use up the connection.
func (a *attempt) askWhyLoggingIsIncomplete() (refusal *Fault, err error) {
	if err := a.server.askLogging(a.conn); err != nil {
		return nil, err
	}
	if !a.isAwaited() {
		err = a.askFilters()
	}
	return a.server.loggingRefusal(a.config), err
}

// isAwaited reports whether commits may be waiting for this very attempt.
func (a *attempt) isAwaited() bool {
	return a.usesSemiSync() && a.server.waitsForAcks && a.server.is(a.writer.Source())
}

func (s server) loggingRefusal(config Config) *Fault {
	const restart = "restart it with log_slave_updates (log_replica_updates) on"
	switch l := s.logging; {
	case l.filters != "" && !config.AcceptBinlogFilters:
		return faultf(Unsafe, "follow a server without binlog filters, or run with --accept-binlog-filters to do without those writes",
			"%s runs with %s, so its binlogs leave out some of its writes", s.Address, l.filters)
	case s.logsReplicated:
		return nil
	case l.galera:
		return faultf(Unsafe, restart, "%s is a Galera node with log_slave_updates off, so its binlogs leave out the other nodes' writes", s.Address)
	case l.replicating:
		return faultf(Unsafe, "follow the primary instead, stop its replication, or "+restart,
			"%s is still replicating with log_slave_updates off, so its binlogs leave out what it applies", s.Address)
	case l.hiddenChannel:
		return faultf(Unsafe, "if it is a replica, "+restart+"; if not, grant the account REPLICATION CLIENT or remove the channel with RESET REPLICA ALL",
			"%s has a replication channel and log_slave_updates off, so its binlogs may leave out what it applies", s.Address)
	default:
		return nil
	}
}
