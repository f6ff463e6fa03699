package query

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/status"
)

// The columns of SHOW SLAVE STATUS, as MySQL 5.7 to 9.6 and MariaDB 10.11 send them.
var (
	sharedStatusColumns = strings.Fields(`
		Slave_IO_State Master_Host Master_User Master_Port Connect_Retry Master_Log_File Read_Master_Log_Pos
		Relay_Log_File Relay_Log_Pos Relay_Master_Log_File Slave_IO_Running Slave_SQL_Running Replicate_Do_DB
		Replicate_Ignore_DB Replicate_Do_Table Replicate_Ignore_Table Replicate_Wild_Do_Table
		Replicate_Wild_Ignore_Table Last_Errno Last_Error Skip_Counter Exec_Master_Log_Pos Relay_Log_Space
		Until_Condition Until_Log_File Until_Log_Pos Master_SSL_Allowed Master_SSL_CA_File Master_SSL_CA_Path
		Master_SSL_Cert Master_SSL_Cipher Master_SSL_Key Seconds_Behind_Master Master_SSL_Verify_Server_Cert
		Last_IO_Errno Last_IO_Error Last_SQL_Errno Last_SQL_Error Replicate_Ignore_Server_Ids Master_Server_Id`)
	mysqlStatusColumns = strings.Fields(`
		Master_UUID Master_Info_File SQL_Delay SQL_Remaining_Delay Slave_SQL_Running_State Master_Retry_Count
		Master_Bind Last_IO_Error_Timestamp Last_SQL_Error_Timestamp Master_SSL_Crl Master_SSL_Crlpath
		Retrieved_Gtid_Set Executed_Gtid_Set Auto_Position Replicate_Rewrite_DB Channel_Name Master_TLS_Version`)
	mysql8StatusColumns  = strings.Fields(`Master_public_key_path Get_master_public_key Network_Namespace`)
	mariadbStatusColumns = strings.Fields(`
		Master_SSL_Crl Master_SSL_Crlpath Using_Gtid Gtid_IO_Pos Replicate_Do_Domain_Ids Replicate_Ignore_Domain_Ids
		Parallel_Mode SQL_Delay SQL_Remaining_Delay Slave_SQL_Running_State Slave_DDL_Groups
		Slave_Non_Transactional_Groups Slave_Transactional_Groups Replicate_Rewrite_DB`)
	allReplicasColumns = strings.Fields(`
		Retried_transactions Max_relay_log_size Executed_log_entries Slave_received_heartbeats
		Slave_heartbeat_period Gtid_Slave_Pos`)

	// zeroStatusColumns are the numbers that mean nothing to binlogd.
	zeroStatusColumns = strings.Fields(`
		Connect_Retry Relay_Log_Pos Last_Errno Skip_Counter Relay_Log_Space Until_Log_Pos Last_SQL_Errno SQL_Delay
		Master_Retry_Count Auto_Position Get_master_public_key Slave_DDL_Groups Slave_Non_Transactional_Groups
		Slave_Transactional_Groups Retried_transactions Max_relay_log_size Executed_log_entries
		Slave_received_heartbeats Slave_heartbeat_period`)
)

// showReplicaStatus has no row without a source, like a server that is no replica.
func (st *statement) showReplicaStatus(useReplicaTerms bool) *sqltypes.Result {
	columnNames := slices.Concat(sharedStatusColumns, mysqlStatusColumns)
	if st.version.MariaDB {
		columnNames = slices.Concat(sharedStatusColumns, mariadbStatusColumns)
	} else if st.version.MySQLAtLeast(8, 0, 0) {
		columnNames = append(columnNames, mysql8StatusColumns...)
	}
	var rows [][]value
	if source := st.server.Source(); source != nil {
		rows = append(rows, statusRow(columnNames, st.replicaStatus(source)))
	}
	if useReplicaTerms {
		for i, name := range columnNames {
			columnNames[i] = client.DialectOf(st.version).ReplicaStatusColumn(name)
		}
	}
	return resultSet(columnNames, rows...)
}

// showAllReplicasStatus is MariaDB's list of all sources, of which binlogd has one at most.
func (st *statement) showAllReplicasStatus() *sqltypes.Result {
	columnNames := slices.Concat([]string{"Connection_name", "Slave_SQL_State"},
		sharedStatusColumns, mariadbStatusColumns, allReplicasColumns)
	if source := st.server.Source(); source != nil {
		return resultSet(columnNames, statusRow(columnNames, st.replicaStatus(source)))
	}
	return resultSet(columnNames)
}

func statusRow(columnNames []string, known map[string]value) []value {
	row := make([]value, len(columnNames))
	for i, name := range columnNames {
		if v, ok := known[name]; ok {
			row[i] = v
		} else if slices.Contains(zeroStatusColumns, name) {
			row[i] = integer(0)
		} else {
			row[i] = text("")
		}
	}
	return row
}

// replicaStatus shows an applier that is always running and never behind the
// receiver, since whatever has been fetched is being served.
func (st *statement) replicaStatus(source *status.Source) map[string]value {
	host, portText, _ := net.SplitHostPort(source.Address)
	port, _ := strconv.ParseInt(portText, 10, 64)
	file, offset := text(st.archive.End.File), integer(st.archive.End.Offset)
	executed := text(mysqlText(st.archive.Executed))
	known := map[string]value{
		"Master_Host": text(host), "Master_User": text(source.User), "Master_Port": integer(port),
		"Master_Server_Id": integer(int64(source.ServerID)), "Master_UUID": text(source.ServerUUID),
		"Master_Log_File": file, "Read_Master_Log_Pos": offset,
		"Relay_Master_Log_File": file, "Exec_Master_Log_Pos": offset,
		"Retrieved_Gtid_Set": executed, "Executed_Gtid_Set": executed,
		"Gtid_IO_Pos":    text(st.archive.Executed.Position().String()),
		"Slave_IO_State": text(string(source.State)), "Slave_IO_Running": text(receiverRunning(source.State)),
		"Slave_SQL_Running":  text("Yes"),
		"Master_SSL_Allowed": text("No"), "Master_SSL_Verify_Server_Cert": text("No"),
		"Master_SSL_CA_File": text(source.CAFile), "Master_SSL_Cert": text(source.CertFile), "Master_SSL_Key": text(source.KeyFile),
		"Until_Condition": text("None"), "Using_Gtid": text("No"), "Parallel_Mode": text("none"),
		"Seconds_Behind_Master": sqltypes.NULL, "SQL_Remaining_Delay": sqltypes.NULL, "Last_IO_Errno": integer(0),
	}
	if source.ApplierStopped {
		known["Slave_SQL_Running"] = text("No")
	}
	if source.TLS {
		known["Master_SSL_Allowed"] = text("Yes")
	}
	if source.VerifiesIdentity {
		known["Master_SSL_Verify_Server_Cert"] = text("Yes")
	}
	if source.State == status.Streaming && source.LagSeconds != nil {
		known["Seconds_Behind_Master"] = integer(*source.LagSeconds)
	}
	if source.Fault != nil && !source.Suspended {
		known["Last_IO_Errno"], known["Last_IO_Error"] = integer(mysql.ERUnknownError), text(source.Fault.String())
		known["Last_IO_Error_Timestamp"] = text(source.Since.Local().Format("060102 15:04:05"))
	}
	return known
}

func receiverRunning(state status.SourceState) string {
	switch state {
	case status.Streaming:
		return "Yes"
	case status.Connecting, status.Retrying:
		return "Connecting"
	}
	return "No"
}
