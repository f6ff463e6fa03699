package restore

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/client"
)

const needsServerID = "a server started without an ID cannot replicate; " +
	"restart it with --server-id (SET GLOBAL is not enough)"

func (r *Restore) checkServer() Check {
	const name = "server"
	switch t := r.target; {
	case !t.version.MySQLAtLeast(5, 7, 6) && !t.version.MariaDBAtLeast(10, 2, 0):
		return refused(name, "the target is %s; a restore needs MySQL 5.7 or MariaDB 10.2, or later", t.version)
	case t.variables.number("server_id") == 0:
		return refused(name, "the target has server_id 0; %s", needsServerID)
	}
	return passed(name, "supports replication channels")
}

func (r *Restore) checkPrivileges() Check {
	const name = "privileges"
	if missing := r.target.grants.missing(r.target.version); len(missing) > 0 {
		user := r.opts.Target.User
		return refused(name, "the account %s lacks privileges; run: GRANT %s ON *.* TO %s",
			user, strings.Join(missing, ", "), cmp.Or(r.target.grants.account, user))
	}
	return passed(name, "the account can set up and remove a channel")
}

func (r *Restore) checkReplication(channels []client.Channel, alone bool) Check {
	const name = "replication"
	if !alone {
		return refused(name, "another binlogd restore is running on the target; wait for it or interrupt it")
	}
	for _, c := range channels {
		if c.Name() != channelName && (c.Receiving() || c.Applying()) {
			return refused(name, "the target is replicating from %s:%s on %s; stop that channel first",
				c["source_host"], c["source_port"], cmp.Or(c.Name(), "its default channel"))
		}
	}
	switch leftover := findRestoreChannel(channels); {
	case leftover != nil && r.opts.DryRun:
		return warning(name, "a killed restore left its channel behind; "+
			"a real run removes it first, and its start may differ from this plan")
	case leftover != nil:
		return warning(name, "removed the channel that a killed restore left behind")
	case len(channels) > 0:
		return warning(name, "the target has a stopped channel from %s:%s; "+
			"if it is started or the target restarts, it will fetch the transactions that this restore leaves out",
			channels[0]["source_host"], channels[0]["source_port"])
	}
	return passed(name, "no channel is running")
}

// checkFilters looks for global replication filters, which a new channel inherits.
func (r *Restore) checkFilters(channels []client.Channel) Check {
	const name = "filters"
	t := r.target
	if ignored := t.variables.text("replica_skip_errors"); ignored != "OFF" && ignored != "" {
		return refused(name, "the target skips changes that fail (%s=%s); restart it without that option",
			t.variables["replica_skip_errors"].name, ignored)
	}
	filters, known := t.globalFilters(channels)
	if !known && r.Plan.Refusal() == nil {
		filters, known = t.probeFilters(channels)
	}
	switch {
	case !known:
		return deferred(name, "checked after the channel is created and before it starts")
	case len(filters) > 0:
		return refusedFilters(filters)
	}
	return passed(name, "none")
}

func refusedFilters(filters []string) Check {
	return refused("filters", "the target would silently drop or redirect changes (%s); "+
		"remove its replication filters", strings.Join(filters, ", "))
}

// probeFilters is for a MySQL server that shows them only in a channel's status. It creates a channel,
// which it never starts, and removes it again.
func (t *target) probeFilters(channels []client.Channel) (filters []string, known bool) {
	if leftover := findRestoreChannel(channels); leftover != nil {
		return client.ReplicationFilters(leftover), true
	}
	name := channelName
	if !t.version.MySQLAtLeast(8, 0, 0) {
		name = "" // the default channel needs no settings, and the server has none
	}
	if t.exec(t.dialect.ChangeSource(name, "HOST='127.0.0.1'", "PORT=1")) != nil {
		return nil, false
	}
	channels, err := t.channels()
	i := slices.IndexFunc(channels, func(c client.Channel) bool { return c.Name() == name })
	if errors.Join(err, t.exec(t.dialect.OnChannel("RESET REPLICA", name, "ALL"))) != nil || i < 0 {
		return nil, false
	}
	return client.ReplicationFilters(channels[i]), true
}

func (t *target) globalFilters(channels []client.Channel) (filters []string, known bool) {
	values := map[string]string{}
	switch {
	case t.version.MariaDB:
		for key, v := range t.variables {
			values[key] = v.value
		}
	case !t.version.MySQLAtLeast(8, 0, 0):
		if len(channels) == 0 {
			return nil, false
		}
		values = channels[0]
	default:
		// With performance_schema off, the table is empty whatever is set.
		result, err := t.query("SELECT filter_name, filter_rule FROM " +
			"performance_schema.replication_applier_global_filters")
		if err != nil || len(result.Columns) != 2 || !t.variables.on("performance_schema") {
			return nil, false
		}
		for _, row := range result.Rows {
			values[strings.ToLower(row[0])] = row[1]
		}
	}
	return client.ReplicationFilters(values), true
}
