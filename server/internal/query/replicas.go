package query

import (
	"errors"
	"strconv"

	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"
)

func (st *statement) showReplicas() *sqltypes.Result {
	return st.replicaTable("Server_Id", "Host", "Port", "Source_Id", "Replica_UUID")
}

func (st *statement) showSlaveHosts() *sqltypes.Result {
	if st.release.MariaDB {
		return st.replicaTable("Server_id", "Host", "Port", "Master_id")
	}
	return st.replicaTable("Server_id", "Host", "Port", "Master_id", "Slave_UUID")
}

func (st *statement) replicaTable(titles ...string) *sqltypes.Result {
	var rows [][]value
	for _, r := range st.server.Replicas() {
		row := []value{integer(int64(r.ServerID)), text(r.Host), integer(int64(r.Port)), integer(int64(st.server.ID)), text(r.UUID)}
		rows = append(rows, row[:len(titles)])
	}
	return table(titles, rows...)
}

// kill takes the words after KILL. KILL QUERY ends the connection too: a dump is
// the only thing that runs for long, and its connection does not outlive it.
func (st *statement) kill(words tokens) (*sqltypes.Result, error) {
	if words.startWith("connection", "query") {
		words = words[1:]
	}
	if len(words) != 1 {
		return nil, unserved("this form of KILL")
	}
	id, err := strconv.ParseUint(words[0].text, 10, 32)
	if err != nil {
		err = ErrNoSuchConnection
	} else {
		err = st.server.Kill(st.client.User, uint32(id))
	}
	switch {
	case errors.Is(err, ErrNoSuchConnection):
		return nil, refuse(mysql.ERNoSuchThread, "Unknown thread id: %.20s", words[0].text)
	case errors.Is(err, ErrNotOwner):
		return nil, refuse(mysql.ERKillDenied, "You are not owner of thread %d", id)
	}
	return done(), err
}
