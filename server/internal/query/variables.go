package query

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dolthub/vitess/go/sqltypes"
	"github.com/dolthub/vitess/go/vt/sqlparser"
)

// A variable is a system variable's value. A switch is 1 or 0 to SELECT, and ON or
// OFF to SHOW VARIABLES.
type variable struct {
	value    value
	isSwitch bool
}

func word(s string) variable { return variable{value: text(s)} }

func count(n int64) variable { return variable{value: integer(n)} }

func onOff(on bool) variable { return variable{value: boolean(on), isSwitch: true} }

func (v variable) shown() string {
	switch {
	case !v.isSwitch:
		return v.value.ToString()
	case isTrue(v.value):
		return "ON"
	}
	return "OFF"
}

// settings are what drivers read and set when they connect. A session may change
// them, though only skip_replication has any effect.
var settings = map[string]variable{
	"auto_increment_increment": count(1),
	"auto_increment_offset":    count(1),
	"autocommit":               onOff(true),
	"character_set_client":     word("utf8mb4"),
	"character_set_connection": word("utf8mb4"),
	"character_set_database":   word("utf8mb4"),
	"character_set_results":    word("utf8mb4"),
	"character_set_server":     word("utf8mb4"),
	"collation_connection":     word("utf8mb4_general_ci"),
	"collation_database":       word("utf8mb4_general_ci"),
	"collation_server":         word("utf8mb4_general_ci"),
	"init_connect":             word(""),
	"interactive_timeout":      count(28800),
	"lock_wait_timeout":        count(31536000),
	"lower_case_table_names":   count(0),
	"max_allowed_packet":       count(1 << 30),
	"net_buffer_length":        count(16384),
	"net_read_timeout":         count(30),
	"net_write_timeout":        count(60),
	"performance_schema":       onOff(false),
	"query_cache_size":         count(0),
	"query_cache_type":         word("OFF"),
	"skip_replication":         onOff(false),
	"sql_mode":                 word(""),
	"time_zone":                word("SYSTEM"),
	"transaction_isolation":    word("REPEATABLE-READ"),
	"transaction_read_only":    onOff(false),
	"tx_isolation":             word("REPEATABLE-READ"),
	"tx_read_only":             onOff(false),
	"wait_timeout":             count(28800),
}

// serverVariables describe the server and its archive. No session can set them.
func (st *statement) serverVariables() map[string]variable {
	if st.ofServer != nil {
		return st.ofServer
	}
	hostname, _ := os.Hostname() // empty is a fair answer if it fails
	zone, _ := time.Now().Zone()
	st.ofServer = map[string]variable{
		"binlog_checksum":   word(st.checksumName()),
		"hostname":          word(hostname),
		"license":           word(""),
		"log_bin":           onOff(true),
		"log_slave_updates": onOff(true),
		"port":              count(int64(st.server.Port)),
		"read_only":         onOff(true),
		"server_id":         count(int64(st.server.ID)),
		"system_time_zone":  word(zone),
		"version":           word(Version(st.archive.ServerVersion)),
		"version_comment":   word("binlogd binlog server"),
		// A replica takes the mere presence of these to mean that it may ask for
		// semi-sync framing. OFF says that no commit waits for its answers.
		"rpl_semi_sync_master_enabled": onOff(false),
		"rpl_semi_sync_source_enabled": onOff(false),
	}
	maps.Copy(st.ofServer, st.flavorVariables())
	return st.ofServer
}

func (st *statement) flavorVariables() map[string]variable {
	if st.release.MariaDB {
		return map[string]variable{
			"gtid_binlog_pos":   word(st.archive.Executed.Position().String()),
			"gtid_binlog_state": word(st.archive.Executed.String()),
			"gtid_current_pos":  word(st.archive.Executed.Position().String()),
			"gtid_domain_id":    count(0),
			"gtid_slave_pos":    word(""),
			"gtid_strict_mode":  onOff(false),
		}
	}
	consistency := "ON"
	if st.gtidMode() != "ON" {
		consistency = "OFF"
	}
	return map[string]variable{
		"enforce_gtid_consistency": word(consistency),
		"gtid_executed":            word(mysqlText(st.archive.Executed)),
		"gtid_mode":                word(st.gtidMode()),
		"gtid_purged":              word(mysqlText(st.archive.Purged)),
		"log_replica_updates":      onOff(true),
		"server_uuid":              word(st.server.UUID),
		"super_read_only":          onOff(true),
	}
}

// variable finds a system variable by its lower-case name, in the session's scope
// or else in the global one.
func (st *statement) variable(name string, inSession bool) (variable, bool) {
	found, known := settings[name]
	if v, ok := st.assigned[name]; ok && inSession && !strings.HasPrefix(name, "@") {
		if found.isSwitch {
			return onOff(isTrue(v) || strings.EqualFold(v.ToString(), "ON")), true
		}
		return variable{value: v}, true
	}
	if !known {
		found, known = st.serverVariables()[name]
	}
	return found, known
}

func (st *statement) showVariables(ctx context.Context, tree *sqlparser.Show) (*sqltypes.Result, error) {
	names := slices.Collect(maps.Keys(settings))
	names = slices.AppendSeq(names, maps.Keys(st.serverVariables()))
	names = slices.AppendSeq(names, maps.Keys(st.assigned))
	slices.Sort(names)

	var rows [][]value
	for _, name := range slices.Compact(names) {
		found, ok := st.variable(name, !strings.EqualFold(tree.Scope, "global"))
		if !ok {
			continue
		}
		st.row = []value{text(name), text(found.shown())}
		wanted, err := st.wantsRow(ctx, tree.Filter)
		if err != nil {
			return nil, err
		}
		if isTrue(wanted) {
			rows = append(rows, st.row)
		}
	}
	return table([]string{"Variable_name", "Value"}, rows...), nil
}

func (st *statement) wantsRow(ctx context.Context, filter *sqlparser.ShowFilter) (value, error) {
	switch {
	case filter == nil:
		return boolean(true), nil
	case filter.Filter != nil:
		return st.eval(ctx, filter.Filter, 0)
	}
	return st.like([]value{st.row[0], text(filter.Like)})
}
