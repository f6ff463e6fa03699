package restore

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/binlogd/binlogd/protocol/gtid"
)

// A targetState is what the target contains before the restore.
type targetState struct {
	// applied is its gtid_executed or, on MariaDB, its gtid_slave_pos.
	applied gtid.Set
	// logged is the GTIDs in its own binlogs; on MariaDB, the last one from each server.
	logged gtid.Set
	// empty is whether it is known to have no user tables.
	empty       bool
	fingerprint fingerprint
}

// A fingerprint shows whether a server has changed between two moments. Loading a dump advances the
// counters, with or without a binlog, and replacing data files needs a restart.
type fingerprint struct {
	// Started is the server's start time, in Unix seconds.
	Started int64  `json:"started"`
	Writes  uint64 `json:"writes"`
	// Creates counts CREATE TABLE statements, which every dump contains.
	Creates uint64 `json:"creates"`
	GTIDs   string `json:"gtids"`
}

const systemDatabases = "('mysql', 'sys', 'information_schema', 'performance_schema')"

// writeCounters count the statements that can add or remove data.
var writeCounters = []string{
	"create_table", "alter_table", "rename_table", "drop_table", "drop_db", "truncate", "import", "load", "binlog",
	"insert", "insert_select", "replace", "replace_select", "update", "update_multi", "delete", "delete_multi",
	"replica_start", "start_replica", "start_all_replicas",
}

// sameStart reports whether the server has not restarted. It tolerates one second, because Started is
// the difference of two values in whole seconds.
func (m fingerprint) sameStart(other fingerprint) bool {
	return max(m.Started-other.Started, other.Started-m.Started) <= 1
}

func (m fingerprint) matches(other fingerprint) bool {
	return m.sameStart(other) && m.Writes == other.Writes && m.GTIDs == other.GTIDs
}

// identify reads the variables and grants, which needs no privilege.
func (t *target) identify() error {
	if t.isBinlogd() {
		return errors.New("the target is a binlogd server; give the MySQL or MariaDB server that was loaded from the " +
			"backup")
	}
	if err := t.readVariables(); err != nil {
		return err
	}
	result, err := t.query("SHOW GRANTS")
	t.grants = parseGrants(result.Rows)
	return err
}

func (t *target) readVariables() (err error) {
	t.variables, err = t.show("VARIABLES")
	if err != nil || !t.version.MariaDB {
		return err
	}
	// SHOW truncates long values.
	position, err := t.readApplied()
	t.variables[gtidPosition] = variable{"gtid_slave_pos", position.String()}
	return err
}

// identity stays the same when the server restarts or is reached by another address.
func (t *target) identity() string {
	if t.version.MariaDB {
		return t.variables.text("hostname") + ":" + t.variables.text("datadir")
	}
	return t.variables.text("server_uuid")
}

func (t *target) inspect() (err error) {
	t.applied, err = t.readApplied()
	if err != nil {
		return err
	}
	t.logged, err = t.readLogged()
	if err != nil {
		return err
	}
	t.fingerprint, _, err = t.readFingerprint()
	if err != nil {
		return err
	}
	table, err := t.value("SELECT 1 FROM information_schema.tables WHERE table_schema NOT IN " + systemDatabases + " LIMIT 1")
	t.empty = table == "" && t.grants.seesAllTables()
	return err
}

func (t *target) gtidVariable() string { return t.dialect.AppliedGTIDsVariable() }

func (t *target) readApplied() (gtid.Set, error) { return t.gtids(t.gtidVariable()) }

func (t *target) readLogged() (gtid.Set, error) {
	if t.version.MariaDB {
		return t.gtids("gtid_binlog_state")
	}
	purged, err := t.gtids("gtid_purged")
	return t.applied.Subtract(purged), err
}

func (t *target) gtids(name string) (gtid.Set, error) {
	text, err := t.value("SELECT @@GLOBAL." + name)
	if err != nil {
		return gtid.Set{}, err
	}
	set, err := gtid.ParseSet(text)
	if err != nil {
		err = fmt.Errorf("the target's %s: %w", name, err)
	}
	return set, err
}

// readFingerprint also returns how many temporary tables the target's appliers have open.
func (t *target) readFingerprint() (m fingerprint, temporaryTables uint64, err error) {
	counters, err := t.show("STATUS")
	if err != nil {
		return m, 0, err
	}
	for _, name := range writeCounters {
		m.Writes += counters.number("com_" + name)
	}
	m.Creates = counters.number("com_create_table")
	// One statement reads both the clock and the uptime, so that no time passes between them.
	started, err := t.query("SHOW GLOBAL STATUS WHERE Variable_name = 'Uptime' AND (@started := UNIX_TIMESTAMP() - " +
		"Value) IS NOT NULL")
	if err != nil || len(started.Rows) == 0 {
		return m, 0, errors.Join(errors.New("cannot read the target's uptime"), err)
	}
	text, err := t.value("SELECT CAST(@started AS SIGNED)")
	if err != nil {
		return m, 0, err
	}
	m.Started, _ = strconv.ParseInt(text, 10, 64) // the server has cast it to an integer
	has, err := t.readApplied()
	m.GTIDs = has.String()
	return m, counters.number("replica_open_temp_tables"), err
}
