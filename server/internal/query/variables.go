package query

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
)

// A variable is a system variable's value. A boolean is 1 or 0 to SELECT, and ON or
// OFF to SHOW VARIABLES.
type variable struct {
	value  value
	isBool bool
	// load computes the value on demand, if that is expensive and rarely needed.
	load func(context.Context) value
	// perSession lets a session set its own copy of one that describes the server.
	perSession bool
}

func textVar(s string) variable { return variable{value: text(s)} }

func intVar(n int64) variable { return variable{value: integer(n)} }

func boolVar(on bool) variable { return variable{value: boolean(on), isBool: true} }

func (v variable) read(ctx context.Context) value {
	if v.load != nil {
		return v.load(ctx)
	}
	return v.value
}

func (v variable) showValue(ctx context.Context) string {
	switch current := v.read(ctx); {
	case !v.isBool:
		return current.ToString()
	case isTrue(current):
		return "ON"
	}
	return "OFF"
}

// settings are what drivers read and set when they connect. A session may change
// them, though only skip_replication and time_zone have any effect.
var settings = map[string]variable{
	"auto_increment_increment":       intVar(1),
	"auto_increment_offset":          intVar(1),
	"autocommit":                     boolVar(true),
	"character_set_client":           textVar("utf8mb4"),
	"character_set_connection":       textVar("utf8mb4"),
	"character_set_database":         textVar("utf8mb4"),
	"character_set_results":          textVar("utf8mb4"),
	"character_set_system":           textVar("utf8mb4"),
	"collation_connection":           textVar("utf8mb4_general_ci"),
	"collation_database":             textVar("utf8mb4_general_ci"),
	"init_connect":                   textVar(""),
	"interactive_timeout":            intVar(28800),
	"language":                       textVar(""),
	"lock_wait_timeout":              intVar(31536000),
	"max_allowed_packet":             intVar(1 << 30),
	"net_buffer_length":              intVar(16384),
	"net_read_timeout":               intVar(30),
	"net_write_timeout":              intVar(60),
	"performance_schema":             boolVar(false),
	"query_cache_size":               intVar(0),
	"query_cache_type":               textVar("OFF"),
	"session_track_system_variables": textVar(""),
	"skip_replication":               boolVar(false),
	"sql_auto_is_null":               boolVar(false),
	"sql_log_bin":                    boolVar(true),
	"sql_mode":                       textVar(""),
	"time_zone":                      textVar("SYSTEM"),
	"transaction_isolation":          textVar("REPEATABLE-READ"),
	"transaction_read_only":          boolVar(false),
	"tx_isolation":                   textVar("REPEATABLE-READ"),
	"tx_read_only":                   boolVar(false),
	"wait_timeout":                   intVar(28800),
}

// serverVariables describe the server and its archive. No session can change them for others.
func (st *statement) serverVariables() map[string]variable {
	if st.serverVars != nil {
		return st.serverVars
	}
	hostname, _ := os.Hostname() // empty is acceptable if it fails
	zone, _ := time.Now().In(systemZone()).Zone()
	st.serverVars = map[string]variable{
		"binlog_checksum":   textVar(st.checksumName()),
		"hostname":          textVar(hostname),
		"license":           textVar(""),
		"log_bin":           boolVar(true),
		"log_slave_updates": boolVar(true),
		"max_connections":   intVar(int64(st.server.MaxConnections)),
		"protocol_version":  intVar(10),
		"report_host":       {},
		"port":              intVar(int64(st.server.Port)),
		"read_only":         boolVar(true),
		"server_id":         intVar(int64(st.server.ID)),
		"system_time_zone":  textVar(zone),
		"version":           textVar(versionText(st.archive.ServerVersion)),
		"version_comment":   textVar("binlogd binlog server"),
		// A replica takes the mere presence of these to mean that it may ask for
		// semi-sync framing. OFF says that no commit waits for its acknowledgments.
		"rpl_semi_sync_master_enabled": boolVar(false),
		"rpl_semi_sync_source_enabled": boolVar(false),
	}
	if st.transform() != nil { // for a binlogd, which cannot then keep the stream as a copy of these files
		st.serverVars["binlogd_transformed"] = boolVar(true)
	}
	if st.server.Archive.Encrypted() { // so that a binlogd downstream does not store it in plain text
		st.serverVars["binlog_encryption"] = boolVar(true)
	}
	if orphans := st.server.Archive.Orphans(); len(orphans) > 0 { // for a binlogd, which may have them too
		listed, _ := json.Marshal(orphans) // none of their fields can fail
		st.serverVars["binlogd_orphans"] = textVar(string(listed))
	}
	maps.Copy(st.serverVars, st.flavorVariables())
	maps.Copy(st.serverVars, st.loggingVariables())
	maps.Copy(st.serverVars, st.definitionVariables())
	return st.serverVars
}

// definitionVariables are the source's, since CDC tools apply them to the DDL in the stream.
func (st *statement) definitionVariables() map[string]variable {
	setting := func(of func(schema.Settings) value) variable {
		return variable{perSession: true, load: func(ctx context.Context) value {
			settings := st.server.Settings(ctx)
			settings.Collation = cmp.Or(settings.Collation, table.CollationNamed("utf8mb4_general_ci"))
			return of(settings)
		}}
	}
	return map[string]variable{
		"character_set_server":   setting(func(s schema.Settings) value { return text(s.Collation.CharsetName(st.version)) }),
		"collation_server":       setting(func(s schema.Settings) value { return text(s.Collation.Name(st.version)) }),
		"lower_case_table_names": setting(func(s schema.Settings) value { return integer(int64(s.LowerCaseTableNames)) }),
	}
}

func (st *statement) flavorVariables() map[string]variable {
	if st.version.MariaDB {
		return map[string]variable{
			"gtid_binlog_pos":   st.gtidVar(st.archive.Executed.Position().String()),
			"gtid_binlog_state": st.gtidVar(st.archive.Executed.String()),
			"gtid_current_pos":  st.gtidVar(st.archive.Executed.Position().String()),
			"gtid_domain_id":    {value: integer(0), perSession: true},
			"gtid_slave_pos":    textVar(""),
			"gtid_strict_mode":  boolVar(false),
		}
	}
	consistency := "ON"
	if st.gtidMode() != "ON" {
		consistency = "OFF"
	}
	return map[string]variable{
		"enforce_gtid_consistency": textVar(consistency),
		"gtid_executed":            st.gtidVar(mysqlText(st.archive.Executed)),
		"gtid_mode":                textVar(st.gtidMode()),
		"gtid_purged":              st.gtidVar(mysqlText(st.archive.Purged)),
		"log_replica_updates":      boolVar(true),
		"master_info_repository":   textVar("FILE"),
		"server_uuid":              textVar(st.server.UUID),
		"super_read_only":          boolVar(true),
	}
}

// gtidVar is a variable that holds GTIDs of the log. To an account that is refused it is NULL.
func (st *statement) gtidVar(gtids string) variable {
	if st.refusal != nil {
		return variable{}
	}
	return textVar(gtids)
}

// variable finds a system variable by its lower-case name, in the session's scope
// or else in the global one.
func (st *statement) variable(name string, inSession bool) (variable, bool) {
	found, known := settings[name]
	if v, ok := st.assigned[name]; ok && inSession && !strings.HasPrefix(name, "@") {
		if found.isBool {
			return boolVar(isTrue(v) || strings.EqualFold(v.ToString(), "ON")), true
		}
		return variable{value: v}, true
	}
	if !known {
		found, known = st.serverVariables()[name]
	}
	return found, known
}

// variables lists the system variables of the session's scope, or else of the global one.
func (st *statement) variables(inSession bool) map[string]variable {
	all := map[string]variable{}
	for _, names := range []iter.Seq[string]{
		maps.Keys(settings), maps.Keys(st.serverVariables()), maps.Keys(st.assigned),
	} {
		for name := range names {
			if found, ok := st.variable(name, inSession); ok {
				all[name] = found
			}
		}
	}
	return all
}
