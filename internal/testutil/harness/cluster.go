package harness

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// StartGroup starts a Group Replication cluster in single-primary mode. The first member is the primary.
// A member that is started again rejoins with [Server.JoinGroup].
func StartGroup(t testing.TB, v Version, size int) (members []*Server) {
	t.Helper()
	var seeds []string
	for range size {
		s := newServer(t, v)
		t.Cleanup(func() { s.discard(t) })
		members, seeds = append(members, s), append(seeds, s.Addr())
	}
	for i, s := range members {
		// The default stack, XCom, would listen on every interface.
		s.Start(t, "--group-replication-communication-stack=MYSQL", "--performance-schema=ON", "--report-host="+Host, "--plugin-load-add=group_replication.so",
			"--group-replication-group-name=6d1d4776-0087-11f2-bd44-02fc00000001", "--group-replication-start-on-boot=OFF",
			"--group-replication-local-address="+s.Addr(), "--group-replication-group-seeds="+strings.Join(seeds, ","),
			"--group-replication-recovery-get-public-key=ON")
		if i == 0 {
			s.Exec(t, "SET GLOBAL group_replication_bootstrap_group = ON")
		}
		s.JoinGroup(t)
		s.Exec(t, "SET GLOBAL group_replication_bootstrap_group = OFF")
	}
	return members
}

// JoinGroup returns once the member is online.
func (s *Server) JoinGroup(t testing.TB) {
	t.Helper()
	s.Exec(t, fmt.Sprintf("START GROUP_REPLICATION USER = '%s', PASSWORD = '%s'", User, Password))
	s.awaitValue(t, "SELECT member_state FROM performance_schema.replication_group_members WHERE member_id = @@server_uuid", "ONLINE")
}

// galeraTransfer stands in for the scripts that transfer a node's state, which listen on every interface. It sends no
// data and reports the state that all nodes begin with, from which Galera itself brings a node up to date.
const galeraTransfer = `#!/bin/sh
case "$*" in
*joiner*) echo "ready 127.0.0.1:1"; echo "%[1]s 9" ;;
*) echo "done %[1]s" ;;
esac
`

// StartGalera starts a Galera cluster whose nodes have one server id and the same GTIDs. They begin as copies of the first.
func StartGalera(t testing.TB, size int) (nodes []*Server) {
	t.Helper()
	for range size {
		s := newServer(t, MariaDB)
		t.Cleanup(func() { s.discard(t) })
		nodes = append(nodes, s)
	}
	first := nodes[0]
	first.startGaleraNode(t, "")
	first.Stop(t)
	saved, err := os.ReadFile(filepath.Join(first.DataDir, "grastate.dat"))
	Check(t, err)
	state := regexp.MustCompile(`uuid: +(\S+)\nseqno: +(\d+)`).FindStringSubmatch(string(saved))
	for _, s := range nodes {
		Check(t, os.WriteFile(filepath.Join(s.dir, "wsrep_sst_empty"), fmt.Appendf(nil, galeraTransfer, state[1]+":"+state[2]), 0o700))
		if s != first {
			Check(t, errors.Join(os.RemoveAll(s.DataDir), os.CopyFS(s.DataDir, os.DirFS(first.DataDir))))
		}
	}
	var seed string
	for _, s := range nodes {
		seed = cmp.Or(seed, s.startGaleraNode(t, seed))
	}
	return nodes
}

// startGaleraNode begins a cluster if there is no seed, and returns the node's address in it.
func (s *Server) startGaleraNode(t testing.TB, seed string) string {
	t.Helper()
	address := fmt.Sprint(Host, ":", FreePort(t))
	s.Start(t, "--server-id=77", "--wsrep-on=ON", "--wsrep-provider="+filepath.Join(installed(t, "galera"), "root/usr/lib/galera/libgalera_smm.so"),
		"--wsrep-sst-method=empty", "--wsrep-gtid-mode=ON", "--wsrep-gtid-domain-id=9", fmt.Sprint("--gtid-domain-id=", s.ServerID),
		"--innodb-autoinc-lock-mode=2", "--wsrep-cluster-address=gcomm://"+seed, "--wsrep-node-address="+address, fmt.Sprint("--wsrep-node-name=node", s.ServerID),
		fmt.Sprintf("--wsrep-provider-options=gmcast.listen_addr=tcp://%s;ist.recv_addr=%s:%d;gcache.size=16M", address, Host, FreePort(t)))
	s.awaitValue(t, "SELECT variable_value FROM information_schema.global_status WHERE variable_name = 'wsrep_local_state_comment'", "Synced")
	return address
}

func (s *Server) awaitValue(t testing.TB, query, want string) {
	t.Helper()
	Eventually(t, func() error {
		if got, err := s.TryQuery(query); err != nil || len(got.Rows) != 1 || got.Rows[0][0] != want {
			return errors.Join(fmt.Errorf("%s gives %v, want %s", query, got.Rows, want), err)
		}
		return nil
	})
}
