package replica

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A server is what a source says of itself.
type server struct {
	Source
	asked      time.Time
	logsBinary bool
	// logsReplicated is whether it logs what it applies as a replica.
	logsReplicated bool
	// hostPort is its host name and port, as it knows them.
	hostPort string
	// hasSemiSync is whether it has the plugin, and waitsForAcks whether that is enabled.
	hasSemiSync, waitsForAcks bool
	// resets changes with every RESET statement.
	resets string
	// binlogEngine is MariaDB's binlog_storage_engine, and empty for binlogs in plain files.
	binlogEngine string
	logging      logging
	// transformed is whether it is a binlogd that filters, renames or masks this account's stream.
	transformed bool
	// hasOrphans is whether it is a binlogd that has set some aside.
	hasOrphans bool
	// cluster identifies its Galera cluster or replication group, and node a Galera node. clusterGTIDs is wsrep_gtid_mode.
	cluster, node string
	clusterGTIDs  bool
	// encrypts is whether it encrypts its binlogs, and mayEncrypt whether it can begin to without a restart.
	encrypts, mayEncrypt bool
}

// Unlike SHOW BINARY LOGS, this is answered even while commits wait for an
// acknowledgement, and a variable that a version lacks is no error.
const variablesQuery = "SHOW GLOBAL VARIABLES WHERE Variable_name IN (" +
	"'server_id', 'server_uuid', 'log_bin', 'gtid_mode', 'read_only', " +
	"'hostname', 'port', 'log_slave_updates', 'log_replica_updates', " +
	"'binlog_format', 'binlog_row_image', 'binlog_row_metadata', 'binlog_storage_engine', 'binlog_do_db', 'binlog_ignore_db', " +
	"'wsrep_on', 'wsrep_node_name', 'wsrep_gtid_mode', 'group_replication_group_name', 'binlogd_orphans', " +
	"'binlog_encryption', 'encrypt_binlog', 'binlogd_transformed', 'rpl_semi_sync_master_enabled', 'rpl_semi_sync_source_enabled')"

const statusQuery = "SHOW GLOBAL STATUS WHERE Variable_name IN ('Com_reset', 'Slaves_running', 'wsrep_connected', 'wsrep_cluster_state_uuid', 'wsrep_ready', " +
	"'Com_slave_start', 'Com_replica_start', 'Com_start_slave', 'Com_start_all_slaves')"

// byName returns the answer to SHOW VARIABLES or SHOW STATUS, with names in lower case.
func byName(result client.Result) map[string]string {
	values := map[string]string{}
	for _, row := range result.Rows {
		values[strings.ToLower(row[0])] = clip(row[len(row)-1])
	}
	return values
}

func describe(conn *client.Conn, url client.URL) (server, error) {
	asked := time.Now()
	result, err := conn.Query(variablesQuery)
	if err != nil {
		return server{}, err
	}
	values := byName(result)
	id, err := strconv.ParseUint(values["server_id"], 10, 32)
	if err != nil {
		return server{}, fmt.Errorf("%w: it has no server_id", client.ErrProtocol)
	}
	semiSync := cmp.Or(values["rpl_semi_sync_source_enabled"], values["rpl_semi_sync_master_enabled"])
	s := server{asked: asked, logsBinary: values["log_bin"] == "ON", Source: Source{
		URL: url, Address: url.Address, User: url.User,
		Version: clip(conn.Version()), ServerID: uint32(id), ServerUUID: values["server_uuid"], GTIDMode: values["gtid_mode"],
		BinlogFormat: values["binlog_format"], RowImage: values["binlog_row_image"], RowMetadata: values["binlog_row_metadata"],
		ReadOnly: values["read_only"] != "OFF", TLS: conn.Encrypted(), Compression: string(conn.Compression()),
	}}
	s.logsReplicated = cmp.Or(values["log_replica_updates"], values["log_slave_updates"]) == "ON"
	s.encrypts, s.mayEncrypt = cmp.Or(values["binlog_encryption"], values["encrypt_binlog"]) == "ON", values["binlog_encryption"] != "" && !s.isBinlogd()
	s.hostPort = values["hostname"] + ":" + values["port"]
	s.hasSemiSync, s.waitsForAcks = semiSync != "" && !s.isBinlogd(), semiSync == "ON"
	s.binlogEngine, s.transformed = values["binlog_storage_engine"], values["binlogd_transformed"] == "ON"
	s.hasOrphans, s.cluster = values["binlogd_orphans"] != "", values["group_replication_group_name"]
	if values["wsrep_on"] == "ON" {
		s.node, s.clusterGTIDs = values["wsrep_node_name"]+":"+values["port"], values["wsrep_gtid_mode"] == "ON" || !s.isMariaDB()
	}
	if ignored, shown := values["binlog_ignore_db"]; shown { // from MariaDB 11.2 on
		s.logging.filters, s.logging.filtersAsked = describeFilters(values["binlog_do_db"], ignored), true
	}
	if !s.isBinlogd() {
		err = s.readStatus(conn)
	}
	return s, err
}

// readStatus takes in the status variables, which need no privilege.
func (s *server) readStatus(conn *client.Conn) error {
	result, err := conn.Query(statusQuery)
	if isRefusal(err) {
		return nil // as by a proxy; a reset is then noticed later
	}
	values := byName(result)
	if !s.isMariaDB() {
		// After a reset, a waiting dump continues sending heartbeats for the deleted file
		// until the new one of that name has outgrown it.
		s.resets = values["com_reset"]
	}
	if s.node != "" {
		// A node that has lost its cluster takes no writes.
		s.cluster, s.ReadOnly = values["wsrep_cluster_state_uuid"], s.ReadOnly || values["wsrep_ready"] != "ON"
	}
	s.logging.readStatus(values)
	return err
}

func clip(text string) string { return printable.Line(text[:min(len(text), 100)]) }

func (s server) isMariaDB() bool { return s.flavor() == gtid.MariaDB }

func (s server) flavor() gtid.Flavor { return binlog.ParseServerVersion(s.Version).Flavor() }

// isSameInstance reports whether two addresses have led to one running server.
func (s server) isSameInstance(other server) bool {
	return s.is(other.origin()) && s.hostPort == other.hostPort
}

func (s server) sharesCluster(other server) bool {
	return s.cluster != "" && s.cluster == other.cluster
}

func (s server) isBinlogd() bool { return strings.Contains(s.Version, "-binlogd") }

func (s server) origin() binlogstore.Source {
	return binlogstore.Source{Address: s.Address, ServerID: s.ServerID, ServerUUID: s.ServerUUID, GTIDMode: s.GTIDMode, Node: s.node}
}

// is reports whether s is the given server.
func (s server) is(other binlogstore.Source) bool {
	return s.origin().SameServer(other)
}

func identity(s binlogstore.Source) string {
	if s.Node != "" {
		return fmt.Sprintf("server id %d, node %s", s.ServerID, s.Node)
	} else if s.ServerUUID == "" {
		return fmt.Sprint("server id ", s.ServerID)
	}
	return fmt.Sprintf("server id %d, UUID %s", s.ServerID, s.ServerUUID)
}

// check refuses a source that cannot be followed with the given settings.
func (s server) check(config Config) error {
	switch {
	case !s.logsBinary:
		return faultf(NoBinlog, "restart it with --log-bin and a server_id", "binary logging is off on the source")
	case s.binlogEngine != "":
		return faultf(Unsupported, "restart it without binlog_storage_engine, or follow a replica that writes ordinary binlog files",
			"the source has binlog_storage_engine=%s, and binlogd cannot fetch MariaDB's InnoDB-based binlog", s.binlogEngine)
	case s.ServerID == config.ServerID, s.ServerUUID != "" && s.ServerUUID == config.ServerUUID:
		return faultf(Duplicate, "point --source at another server, or change --server-id",
			"the source has binlogd's own identity (%s)", identity(s.origin()))
	default:
		return nil
	}
}

// clockLead returns how far the source's clock is ahead of ours.
func clockLead(conn *client.Conn) (time.Duration, error) {
	result, err := conn.Query("SELECT UNIX_TIMESTAMP()")
	if err != nil || len(result.Rows) != 1 {
		return 0, err
	}
	seconds, _ := strconv.ParseUint(result.Rows[0][0], 10, 32)
	// The answer is in whole seconds, so a small difference is none.
	if lead := time.Until(time.Unix(int64(seconds), 0)); seconds > 0 && lead.Abs() > 2*time.Second {
		return lead, nil
	}
	return 0, nil
}

// listFiles returns the name and size of each binlog, oldest first. The source
// may not answer while commits wait for an acknowledgement.
func listFiles(conn *client.Conn) ([]binlog.Position, error) {
	result, err := conn.Query("SHOW BINARY LOGS")
	if err != nil {
		return nil, err
	}
	if len(result.Rows) == 0 || len(result.Columns) < 2 {
		return nil, faultf(Refused, "", "the source lists no binlog")
	}
	files := make([]binlog.Position, len(result.Rows))
	for i, row := range result.Rows {
		size, _ := strconv.ParseUint(row[1], 10, 48) // a file of no size is not read
		files[i] = binlog.Position{File: row[0], Offset: int64(size)}
		if len(row) > 2 && row[2] == "Yes" {
			const encryptionHeader = 512 // which a dump leaves out
			files[i].Offset -= encryptionHeader
		}
	}
	return files, nil
}
