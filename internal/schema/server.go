package schema

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A Server is one from which snapshots can be taken.
type Server struct {
	URL     client.URL
	Options client.Options
}

// A serverSnapshot is in its server's coordinates.
type serverSnapshot struct {
	*snapshot
	since    mark
	serverID uint32
	// isBinlogd is whether the server is another binlogd, whose positions are those of its source.
	isBinlogd bool
	// grant is the statement that would let the account see all definitions, or empty.
	grant string
}

const (
	// queryTimeout is long because listing tens of thousands of tables can take a while.
	queryTimeout = 2 * time.Minute
	// lockWait is how many seconds a statement waits for DDL to end. It holds nothing meanwhile.
	lockWait = 5
)

// The errors with which a server answers for what has just been dropped.
const (
	erBadDatabase = 1049
	erNoSuchTable = 1146
)

// A snapshotReader takes one snapshot. It takes no lock: it reads the log position, the
// definitions, and the position again.
type snapshotReader struct {
	conn    *client.Conn
	version binlog.ServerVersion
	serverSnapshot
	usesGTIDs, seesTriggers bool
}

func (s Server) snapshot(ctx context.Context) (serverSnapshot, error) {
	conn, err := client.Dial(ctx, s.URL, s.Options)
	if err != nil {
		return serverSnapshot{}, err
	}
	defer conn.Close()
	r := snapshotReader{conn: conn, version: binlog.ParseServerVersion(conn.Version())}
	r.snapshot = &snapshot{Kind: ofServer, Time: time.Now().UTC(), ServerVersion: r.version.String()}
	r.isBinlogd = strings.HasSuffix(conn.Version(), "-binlogd")
	if err := r.readSettings(); err != nil {
		return r.serverSnapshot, err
	}
	if err := r.readGrants(); err != nil {
		return r.serverSnapshot, err
	}
	if r.since, err = r.readMark(); err != nil {
		return r.serverSnapshot, err
	}
	if err := r.readDatabases(); err != nil {
		return r.serverSnapshot, err
	}
	r.At, err = r.readMark()
	return r.serverSnapshot, err
}

// query returns rows that have at least so many columns.
func (r *snapshotReader) query(statement string, columns int) ([][]string, error) {
	result, err := r.conn.QueryWithin(statement, queryTimeout)
	if err == nil && len(result.Columns) < columns {
		err = fmt.Errorf("%w: too few columns in the answer to %.40s", client.ErrProtocol, statement)
	}
	return result.Rows, err
}

// refusalOf returns the server's own error, after which the connection is still usable, or nil.
func refusalOf(err error) *protocol.Error {
	refusal, _ := errors.AsType[*protocol.Error](err)
	return refusal
}

func (r *snapshotReader) readSettings() error {
	session := fmt.Sprintf("SET NAMES utf8mb4, sql_mode = '', time_zone = '+00:00', sql_quote_show_create = 1, lock_wait_timeout = %d", lockWait)
	if r.version.MySQLAtLeast(8, 0, 30) {
		session += ", show_gipk_in_create_table_and_information_schema = ON"
	}
	if _, err := r.query(session, 0); err != nil {
		return err
	}
	rows, err := r.query("SHOW GLOBAL VARIABLES WHERE Variable_name IN ('lower_case_table_names', 'collation_server', 'gtid_mode', 'server_id')", 2)
	r.usesGTIDs = r.version.MariaDB
	for _, row := range rows {
		n, _ := strconv.ParseUint(row[1], 10, 32) // 0 for the settings that are not numbers
		switch row[0] {
		case "lower_case_table_names":
			if !r.isBinlogd || n != 0 { // binlogd says 0 if it does not know
				r.LowerCaseTableNames = new(int(min(n, 2)))
			}
		case "collation_server":
			r.ServerCollation = row[1]
		case "gtid_mode":
			r.usesGTIDs = row[1] == "ON"
		case "server_id":
			r.serverID = uint32(n)
		}
	}
	return err
}

var globalGrant = regexp.MustCompile(`^GRANT (.+?) ON \*\.\* TO `)

func (r *snapshotReader) readGrants() error {
	rows, err := r.query("SHOW GRANTS", 1)
	if err != nil || r.isBinlogd {
		return err
	}
	has, revoked := map[string]bool{}, false
	for _, row := range rows {
		revoked = revoked || strings.HasPrefix(row[0], "REVOKE ")
		if match := globalGrant.FindStringSubmatch(row[0]); match != nil {
			for privilege := range strings.SplitSeq(match[1], ",") {
				has[strings.TrimSpace(privilege)] = true
			}
		}
	}
	r.Complete = !revoked && (has["ALL PRIVILEGES"] || has["SELECT"] || has["REFERENCES"])
	r.seesTriggers = !revoked && (has["ALL PRIVILEGES"] || has["TRIGGER"])
	if r.Complete {
		return nil
	}
	if rows, err = r.query("SELECT CURRENT_USER()", 1); len(rows) > 0 {
		at := max(strings.LastIndexByte(rows[0][0], '@'), 0)
		r.grant = "GRANT REFERENCES ON *.* TO " + sqlparse.QuoteText(rows[0][0][:at]) + "@" + sqlparse.QuoteText(strings.TrimPrefix(rows[0][0][at:], "@"))
	}
	return err
}

// errNoPosition matches the error for a server that has no binlog, or does not show its position.
var errNoPosition = errors.New("cannot read the binlog position, which needs the privilege REPLICATION CLIENT")

// readMark prefers GTIDs, which any account may read.
func (r *snapshotReader) readMark() (m mark, err error) {
	if r.usesGTIDs {
		variable := "gtid_executed"
		if r.version.MariaDB {
			variable = "gtid_binlog_pos"
		}
		rows, err := r.query("SELECT @@global."+variable, 1)
		if len(rows) > 0 {
			m.GTIDs, err = gtid.ParseSet(rows[0][0])
		}
		if err != nil || !m.GTIDs.IsEmpty() {
			return m, err
		}
	}
	rows, err := r.query(r.conn.Dialect().ShowBinlogStatus(), 2)
	if refusalOf(err) != nil || err == nil && len(rows) == 0 {
		r.grant = strings.Replace(r.grant, "REFERENCES ON", "REFERENCES, REPLICATION CLIENT ON", 1)
		return m, nil //nolint:nilerr // the snapshot has no position
	} else if err != nil {
		return m, err
	}
	m.Position, err = binlog.ParsePosition(rows[0][0] + ":" + rows[0][1])
	return m, err
}

func (r *snapshotReader) readDatabases() error {
	rows, err := r.query("SELECT SCHEMA_NAME, DEFAULT_COLLATION_NAME FROM information_schema.SCHEMATA", 2)
	for _, row := range rows {
		if err == nil && !isVirtualDatabase(row[0]) {
			r.Databases = append(r.Databases, snapshotDatabase{Name: row[0], Collation: table.CollationNamed(row[1]).String()})
			err = r.readTables(row[0])
		}
	}
	return err
}

func (r *snapshotReader) readTables(database string) error {
	rows, err := r.query("SHOW FULL TABLES FROM "+sqlparse.QuoteName(database), 2)
	if refusal := refusalOf(err); refusal != nil {
		r.Complete = r.Complete && refusal.Code == erBadDatabase
		return nil
	} else if err != nil {
		return err
	}
	triggers, err := r.readTriggers(database)
	for _, row := range rows {
		t := snapshotTable{Database: database, Name: row[0], View: strings.HasSuffix(row[1], "VIEW")}
		if triggers != nil && !t.View {
			t.Triggers = new(append([]table.Trigger{}, triggers[t.Name]...))
		}
		if err == nil {
			err = r.readTable(t)
		}
	}
	return err
}

// readTriggers returns them by table, or nil if they cannot be seen.
func (r *snapshotReader) readTriggers(database string) (map[string][]table.Trigger, error) {
	if !r.seesTriggers {
		return nil, nil
	}
	rows, err := r.query("SELECT EVENT_OBJECT_TABLE, TRIGGER_NAME, ACTION_TIMING, EVENT_MANIPULATION FROM information_schema.TRIGGERS "+
		"WHERE EVENT_OBJECT_SCHEMA = "+sqlparse.QuoteText(database), 4)
	if refusalOf(err) != nil {
		return nil, nil //nolint:nilerr // the triggers are unknown
	}
	triggers := map[string][]table.Trigger{}
	for _, row := range rows {
		triggers[row[0]] = append(triggers[row[0]], table.Trigger{Name: row[1], Timing: row[2], Event: row[3]})
	}
	return triggers, err
}

func (r *snapshotReader) readTable(t snapshotTable) error {
	if t.View {
		r.Tables = append(r.Tables, t)
		return nil
	}
	rows, err := r.query("SHOW CREATE TABLE "+sqlparse.QuoteName(t.Database)+"."+sqlparse.QuoteName(t.Name), 2)
	switch refusal := refusalOf(err); {
	case refusal != nil && (refusal.Code == erNoSuchTable || refusal.Code == erBadDatabase):
		return nil
	case refusal != nil:
		t.Unknown = fmt.Sprintf("the server did not show it: %.200s", refusal.Message)
	case err != nil || len(rows) == 0:
		return err
	default:
		t.SQL = rows[0][1]
		if t.parse(r.version); t.definition != nil {
			t.setDefinition(t.definition, r.version)
			t.definition = nil // parsing it again is cheaper than holding all of them twice
		}
	}
	r.Tables = append(r.Tables, t)
	return nil
}
