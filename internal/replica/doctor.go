package replica

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Finding is a setting of a source that costs a feature.
type Finding struct {
	// Check names what was looked at: grants, binlog, gtids, row_format, row_image, retention, log_replica_updates, semi_sync, encryption or clock.
	Check string `json:"check"`
	// Problem is whether fetching or recovery is affected. Other findings are advice.
	Problem bool   `json:"problem"`
	Message string `json:"message"`
	// Loses says which feature is lost, and Fix is the statement that restores it, or else what to do.
	Loses string `json:"loses"`
	Fix   string `json:"fix"`
}

// Examine checks one of config's sources, and changes nothing on it. encrypted is whether the archive is.
func Examine(ctx context.Context, url client.URL, config Config, encrypted bool) (Source, []Finding, error) {
	a := &attempt{ctx: ctx, target: target{url, config.normalized()}}
	conn, err := a.dial(ctx)
	if err != nil {
		return Source{}, nil, explain(err, url)
	}
	defer conn.Close()
	s, err := describe(conn, url)
	if err == nil {
		err = s.askFilters(conn, filtersTimeout)
	}
	var findings []Finding
	if err == nil {
		findings, err = examine(conn, s, config, encrypted)
	}
	if err != nil {
		return s.Source, nil, explain(err, url)
	}
	return s.Source, findings, nil
}

const doctorQuery = "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('binlog_expire_logs_seconds', 'expire_logs_days', 'binlog_expire_logs_auto_purge', " +
	"'binlog_row_value_options', 'wsrep_gtid_mode', 'rpl_semi_sync_master_wait_point', 'rpl_semi_sync_source_wait_point')"

// An examination gathers the findings about one server.
type examination struct {
	server
	config   Config
	version  binlog.ServerVersion
	values   map[string]string
	findings []Finding
}

// examine checks only the encryption of a binlogd, whose own status has the findings about its source.
func examine(conn *client.Conn, s server, config Config, encrypted bool) ([]Finding, error) {
	e := &examination{server: s, config: config, version: binlog.ParseServerVersion(s.Version)}
	if s.encrypts && !encrypted {
		e.add(!config.AllowPlaintext, "encryption", "it encrypts its binlogs, and binlogd has no key", "encryption at rest, and fetching without --allow-plaintext",
			"run binlogd keygen -o FILE, and add --encryption-key-file FILE")
	}
	if s.isBinlogd() {
		return e.findings, nil
	}
	result, err := conn.Query(doctorQuery)
	if err != nil {
		return nil, err
	}
	e.values = byName(result)
	if err := cmp.Or(e.checkGrants(conn), e.checkClock(conn)); err != nil {
		return nil, err
	}
	e.checkLogging()
	e.checkGTIDs()
	e.checkRows()
	e.checkRetention()
	e.checkSemiSync()
	slices.SortStableFunc(e.findings, func(a, b Finding) int { return cmp.Compare(rank(a), rank(b)) })
	return e.findings, nil
}

func rank(f Finding) int {
	if f.Problem {
		return 0
	}
	return 1
}

func (e *examination) add(problem bool, check, message, loses, fix string) {
	e.findings = append(e.findings, Finding{check, problem, printable.Line(message), loses, printable.Line(fix)})
}

// set returns the statement that changes a variable for good, as far as the version can.
func (e *examination) set(assignment string) string {
	if e.version.MySQLAtLeast(8, 0, 0) {
		return "SET PERSIST " + assignment + ";"
	}
	return "SET GLOBAL " + assignment + "; -- and in my.cnf"
}

var globalGrant = regexp.MustCompile(`^GRANT (.*?) ON \*\.\* TO `)

func (e *examination) checkGrants(conn *client.Conn) error {
	grants, err := conn.Query("SHOW GRANTS")
	if isRefusal(err) {
		return nil // as by a proxy
	} else if err != nil {
		return err
	}
	var granted []string
	for _, row := range grants.Rows {
		if match := globalGrant.FindStringSubmatch(row[0]); match != nil {
			granted = append(granted, strings.Split(match[1], ", ")...)
		}
	}
	account, err := currentAccount(conn)
	need := func(problem bool, loses, privilege string, alternatives ...string) {
		if !slices.ContainsFunc(append(alternatives, privilege, "ALL PRIVILEGES"), func(p string) bool { return slices.Contains(granted, p) }) {
			e.add(problem, "grants", "the account lacks "+privilege, loses, fmt.Sprintf("GRANT %s ON *.* TO %s;", privilege, account))
		}
	}
	need(true, "fetching", "REPLICATION SLAVE", "REPLICATION REPLICA")
	need(false, "the lag in bytes, and noticing binlog filters", "REPLICATION CLIENT", "BINLOG MONITOR", "SUPER")
	need(true, "column names and flashback for tables that are older than the archive", "REFERENCES", "SELECT")
	return err
}

// currentAccount returns it quoted.
func currentAccount(conn *client.Conn) (string, error) {
	result, err := conn.Query("SELECT CURRENT_USER()")
	if err != nil || len(result.Rows) != 1 {
		return "CURRENT_USER()", err
	}
	name := result.Rows[0][0]
	at := max(strings.LastIndexByte(name, '@'), 0)
	return sqlparse.QuoteText(name[:at]) + "@" + sqlparse.QuoteText(strings.TrimPrefix(name[at:], "@")), nil
}

func (e *examination) checkClock(conn *client.Conn) error {
	lead, err := clockLead(conn)
	if lead != 0 {
		// Rounded, so that the finding stays the same from one look to the next.
		e.add(true, "clock", fmt.Sprintf("its clock differs from this machine's by about %v", max(lead.Abs().Round(5*time.Second), 5*time.Second)),
			"exact relative times such as '10min ago', delays and retention by age", "synchronize both clocks, as with timedatectl set-ntp true")
	}
	return err
}

func (e *examination) checkLogging() {
	if !e.logsBinary {
		e.add(true, "binlog", "binary logging is off", "everything", "add log_bin=binlog and a server_id to my.cnf, and restart it")
	}
	if filters := e.logging.filters; filters != "" {
		e.add(!e.config.AcceptBinlogFilters, "binlog", "it runs with "+filters, "a complete archive, and fetching without --accept-binlog-filters",
			"remove that option from my.cnf, and restart it")
	}
	if !e.logsReplicated {
		name := "log_slave_updates"
		if e.version.MySQLAtLeast(8, 0, 26) {
			name = "log_replica_updates"
		}
		e.add(e.ReadOnly || e.logging.galera || len(e.config.Sources) > 1, "log_replica_updates", name+" is off",
			"following it while it replicates, and a failover to it after binlogd has fallen behind", "add "+name+"=ON to my.cnf, and restart it")
	}
}

func (e *examination) checkGTIDs() {
	const loses = "automatic failover, and replicas, skips and restores by GTID"
	switch {
	case e.logging.galera && !e.clusterGTIDs:
		e.add(true, "gtids", "wsrep_gtid_mode is off, so each node numbers transactions in its own way", "a change of node",
			"add wsrep_gtid_mode=ON and the same wsrep_gtid_domain_id and server_id to every node's my.cnf, and restart them")
	case !e.isMariaDB() && e.GTIDMode != "ON":
		steps := []string{"SET GLOBAL enforce_gtid_consistency=ON;"}
		for _, mode := range []string{"OFF_PERMISSIVE", "ON_PERMISSIVE"}[slices.Index([]string{"OFF_PERMISSIVE", "ON_PERMISSIVE"}, e.GTIDMode)+1:] {
			steps = append(steps, "SET GLOBAL gtid_mode="+mode+";")
		}
		e.add(true, "gtids", "gtid_mode is "+e.GTIDMode, loses,
			strings.Join(steps, " ")+" SET GLOBAL gtid_mode=ON; -- each step on all servers before the next, and then in my.cnf")
	}
}

func (e *examination) checkRows() {
	if e.BinlogFormat != "ROW" {
		e.add(true, "row_format", "binlog_format is "+e.BinlogFormat, "flashback, row history and masks for the changes that are logged as statements", e.set("binlog_format=ROW"))
	}
	if e.RowImage != "FULL" && e.RowImage != "" && e.RowImage != "FULL_NODUP" {
		e.add(true, "row_image", "binlog_row_image is "+e.RowImage, "flashback, and the old values in a row's history", e.set("binlog_row_image=FULL"))
	}
	if options := e.values["binlog_row_value_options"]; options != "" {
		e.add(false, "row_image", "binlog_row_value_options is "+options, "whole JSON values in after images", e.set("binlog_row_value_options=''"))
	}
}

// leastRetention lets binlogd be down for a weekend.
const leastRetention = 3 * 24 * time.Hour

func (e *examination) checkRetention() {
	seconds, _ := strconv.ParseFloat(e.values["binlog_expire_logs_seconds"], 64) // a version without it has 0
	days, _ := strconv.ParseFloat(e.values["expire_logs_days"], 64)
	kept := time.Duration(min(cmp.Or(seconds, days*86400), 1e9)) * time.Second
	if kept == 0 || kept >= leastRetention || e.values["binlog_expire_logs_auto_purge"] == "OFF" {
		return
	}
	fix := "binlog_expire_logs_seconds=604800"
	if _, found := e.values["binlog_expire_logs_seconds"]; !found {
		fix = "expire_logs_days=7"
	}
	e.add(kept < 24*time.Hour, "retention", fmt.Sprintf("it purges binlogs after %v", kept), "an archive without a gap, if binlogd is down for longer", e.set(fix))
}

func (e *examination) checkSemiSync() {
	const loses = "the last commits of a primary that dies"
	side := "master"
	if _, found := e.values["rpl_semi_sync_source_wait_point"]; found || !e.hasSemiSync && e.version.MySQLAtLeast(8, 0, 26) {
		side = "source"
	}
	prefix := "rpl_semi_sync_" + side
	waitFirst := ""
	if e.values[prefix+"_wait_point"] == "AFTER_COMMIT" {
		waitFirst = prefix + "_wait_point=AFTER_SYNC"
	}
	switch {
	case e.cluster != "" || e.ReadOnly && e.hasSemiSync:
	case !e.hasSemiSync && e.ReadOnly: // Enabled on a replica, it would make the applier wait.
		e.add(e.config.SemiSync, "semi_sync", "the semi-sync plugin is not installed", loses,
			fmt.Sprintf("INSTALL PLUGIN %s SONAME 'semisync_%s.so'; -- and enable it only when you promote this server", prefix, side))
	case !e.hasSemiSync:
		e.add(e.config.SemiSync, "semi_sync", "the semi-sync plugin is not installed", loses,
			fmt.Sprintf("INSTALL PLUGIN %s SONAME 'semisync_%s.so'; %s", prefix, side, e.set(prefix+"_enabled=ON")))
	case !e.waitsForAcks && waitFirst != "":
		e.add(e.config.SemiSync, "semi_sync", "semi-sync is off", loses, "SET GLOBAL "+waitFirst+"; "+e.set(prefix+"_enabled=ON"))
	case !e.waitsForAcks:
		e.add(e.config.SemiSync, "semi_sync", "semi-sync is off", loses, e.set(prefix+"_enabled=ON"))
	case !e.config.SemiSync:
		e.add(false, "semi_sync", "semi-sync is on, and binlogd sends no acknowledgments", loses, "add --semi-sync to binlogd serve")
	case waitFirst != "":
		e.add(false, "semi_sync", "other clients see a commit before it is acknowledged", "having every commit that a client has seen", e.set(waitFirst))
	}
}
