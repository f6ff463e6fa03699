package integration

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// eachPolicyVersion leaves all but one version of each flavor to the long tests.
func eachPolicyVersion(t *testing.T, test func(*testing.T, harness.Version)) {
	t.Helper()
	binlogdOnly(t)
	t.Parallel()
	eachMainVersion(t, func(t *testing.T, v harness.Version) {
		test(t, v)
	})
}

// policies holds the YAML keys of each account's replay policy, by its name.
type policies map[string]string

// A policyFixture is a binlogd whose accounts are in a configuration file.
type policyFixture struct {
	*harness.Binlogd
	config string
}

func servePolicies(t *testing.T, dir string, accounts policies, args ...string) policyFixture {
	t.Helper()
	r := policyFixture{config: filepath.Join(t.TempDir(), "binlogd.yaml")}
	r.write(t, accounts)
	r.Binlogd = harness.Serve(t, dir, append(args, "--config", r.config)...)
	return r
}

func (r policyFixture) write(t *testing.T, accounts policies) {
	t.Helper()
	text := "accounts:\n"
	for name, keys := range accounts {
		text += fmt.Sprintf("- {name: %s, password: %s, %s}\n", name, harness.Password, keys)
	}
	harness.Check(t, os.WriteFile(r.config, []byte(text), 0o600))
}

// tryReload returns what binlogd logs of a reload.
func (r policyFixture) tryReload(t *testing.T, accounts policies) (logged string) {
	t.Helper()
	r.write(t, accounts)
	before := len(r.Stderr())
	r.Signal(t, syscall.SIGHUP)
	harness.Eventually(t, func() error {
		logged = r.Stderr()[before:]
		if !strings.Contains(strings.ReplaceAll(logged, "reloaded with SIGHUP", ""), "reloaded") {
			return errors.New("binlogd has not reloaded")
		}
		return nil
	})
	return logged
}

func (r policyFixture) reload(t *testing.T, accounts policies) {
	t.Helper()
	if logged := r.tryReload(t, accounts); strings.Contains(logged, "not reloaded") {
		t.Fatal(logged)
	}
}

func (r policyFixture) as(account string) harness.Endpoint {
	return harness.Endpoint{Port: r.Port, User: account, Password: harness.Password}
}

// follow requests frequent heartbeats, since a replica checks each against its own position.
func (r policyFixture) follow(t *testing.T, replica *harness.Server, account, clause string) *harness.Proxy {
	t.Helper()
	return follow(t, replica, r.as(account), clause, "SOURCE_HEARTBEAT_PERIOD=0.05", "SOURCE_SSL=0")
}

// awaitState returns once status shows a replica in a state, and the replica has accepted two heartbeats in it.
func (r policyFixture) awaitState(t *testing.T, replica *harness.Server, link *harness.Proxy, state string) {
	t.Helper()
	awaitStatus(t, r.Binlogd, func(s statusJSON) bool {
		for _, reader := range s.Readers {
			if reader.ServerID == replica.ServerID && reader.State == state {
				return s.Verdict == "healthy"
			}
		}
		return false
	})
	for range 2 {
		before := link.Delivered()
		replica.WaitReplica(t, func(status map[string]string) error {
			if link.Delivered() == before || status["Replica_IO_Running"] != "Yes" || status["Replica_SQL_Running"] != "Yes" {
				return errors.New("the replica is not running, or gets no heartbeat")
			}
			return nil
		})
	}
}

// requireStopped waits until a replica has fetched and applied exactly what precedes its stop.
func (r policyFixture) requireStopped(t *testing.T, replica *harness.Server, link *harness.Proxy, want serverSnapshot) {
	t.Helper()
	r.awaitState(t, replica, link, "reached")
	replica.WaitApplied(t, want.end)
	if got := received(t, replica.ReplicaStatus(t)); got != want.end {
		t.Errorf("the replica has fetched up to %s, want %s", got, want.end)
	}
	want.requireOn(t, replica)
}

// A serverSnapshot is a real server's position, GTIDs and table checksums at one time.
type serverSnapshot struct {
	end    harness.Position
	gtids  string
	tables map[string]string
}

func snapshotOf(t *testing.T, s *harness.Server) serverSnapshot {
	t.Helper()
	return serverSnapshot{s.End(t), s.GTIDs(t), s.Checksums(t)}
}

func (m serverSnapshot) requireOn(t *testing.T, replica *harness.Server) {
	t.Helper()
	if got := replica.Checksums(t); len(got) == 0 || !maps.Equal(got, m.tables) {
		t.Fatalf("table checksums are\n%v, want\n%v", got, m.tables)
	}
	if got := replica.GTIDs(t); got != m.gtids {
		t.Fatalf("GTIDs are %q, want %q", got, m.gtids)
	}
}

// A loggedTransaction is a transaction, as SHOW BINLOG EVENTS of its server names it.
type loggedTransaction struct {
	gtid  string
	start harness.Position
}

// findLogged returns the first transaction from a position on, within its file, whose events mention a text.
func findLogged(t *testing.T, origin *harness.Server, from harness.Position, text string) (m loggedTransaction) {
	t.Helper()
	for _, row := range origin.Query(t, fmt.Sprintf("SHOW BINLOG EVENTS IN '%s' FROM %d", from.File, from.Offset)) {
		if kind, info := row[2], row[5]; strings.Contains(kind, "Gtid") {
			words := strings.Fields(strings.ReplaceAll(info, "'", " "))
			at := slices.IndexFunc(words, func(word string) bool {
				return strings.HasSuffix(word, "GTID") || strings.HasSuffix(word, "GTID_NEXT=")
			})
			m = loggedTransaction{words[at+1], harness.ParsePosition(t, row[0], row[1])}
		}
		if strings.Contains(row[5], text) {
			return m
		}
	}
	t.Fatalf("no event from %s on mentions %q", from, text)
	return m
}

func useWorkers(t *testing.T, replica *harness.Server) {
	t.Helper()
	replica.SetGlobal(t, "replica_parallel_workers", 4)
	if replica.Version == harness.MySQL57 {
		replica.SetGlobal(t, "replica_parallel_type", "LOGICAL_CLOCK")
	}
}
