package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// A statusJSON holds the fields of /status.json that these tests read.
type statusJSON struct {
	Verdict, Cause string
	Causes         []string
	Archive        struct {
		End             string
		RecoverableFrom string `json:"recoverable_from"`
	}
	Source struct {
		State    string
		ServerID uint32 `json:"server_id"`
	}
	Schema struct {
		Tables            int
		Snapshot, Problem string
	}
	Readers []struct {
		State, Sent string
		ServerID    uint32 `json:"server_id"`
	}
	Recent []struct {
		Kind, Reason string
		ServerID     uint32 `json:"server_id"`
	} `json:"recent_incidents"`
}

func runStatus(t *testing.T, b *harness.Binlogd, args ...string) harness.Result {
	t.Helper()
	result := harness.Run(t, harness.BinlogdCommand(t, append([]string{"status", "--http", b.HTTPAddr(t)}, args...)...))
	if strings.Contains(result.Stdout+result.Stderr+b.Stderr(), harness.Password) {
		t.Fatalf("a password was shown:\n%s%s", result.Stdout, result.Stderr)
	}
	return result
}

// awaitStatus returns the first status that check accepts.
func awaitStatus(t *testing.T, b *harness.Binlogd, check func(statusJSON) bool) (s statusJSON) {
	t.Helper()
	harness.Eventually(t, func() error {
		result := runStatus(t, b, "--json")
		s = statusJSON{}
		harness.Check(t, json.Unmarshal([]byte(result.Stdout), &s))
		if (result.ExitCode == 0) != (s.Verdict == "healthy") {
			t.Fatalf("exit status %d with the verdict %s", result.ExitCode, s.Verdict)
		}
		if !check(s) {
			return errors.New(result.Stdout)
		}
		return nil
	})
	return s
}

func requireStatusPage(t *testing.T, b *harness.Binlogd, path string, code int, parts ...string) {
	t.Helper()
	response, err := http.Get("http://" + b.HTTPAddr(t) + path)
	harness.Check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	harness.Check(t, err)
	if response.StatusCode != code {
		t.Errorf("%s answers %d, want %d: %s", path, response.StatusCode, code, body)
	}
	requireStatusText(t, string(body), parts...)
}

func requireStatusText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// requireReplicaStatus compares the columns with a real replica's, in each spelling
// that it knows, and some cells with want.
func requireReplicaStatus(t *testing.T, b *harness.Binlogd, replica *harness.Server, want map[string]string) {
	t.Helper()
	for _, query := range []string{"SHOW SLAVE STATUS", "SHOW REPLICA STATUS"} {
		got, err := b.TryQuery(query)
		harness.Check(t, err)
		if theirs, err := replica.TryQuery(query); err == nil && !slices.Equal(got.Columns, theirs.Columns) {
			t.Errorf("%s has the columns\n%s, want\n%s", query, got.Columns, theirs.Columns)
		}
	}
	got, err := b.TryQuery("SHOW SLAVE STATUS")
	harness.Check(t, err)
	for column, value := range want {
		if cell := got.Rows[0][slices.Index(got.Columns, column)]; cell != value {
			t.Errorf("%s is %q, want %q", column, cell, value)
		}
	}
}

func TestReplicaStatusShowsTheTLSSettingsAsAReplicaDoes(t *testing.T) {
	binlogdOnly(t)
	harness.Parallel(t)
	authority := issue(t, "authority", nil)
	theirs, ours := issue(t, harness.Host, authority), issue(t, "replica", authority)
	primary := harness.Start(t, harness.MariaDB, "--ssl-ca="+authority.certFile, "--ssl-cert="+theirs.certFile, "--ssl-key="+theirs.keyFile)
	relay, replica := harness.Relay(t, primary.Endpoint, adminConfig(t)...), harness.Borrow(t, harness.MariaDB)
	relay.WaitEnd(t, primary.End(t))

	options := fmt.Sprintf("SOURCE_SSL=1, SOURCE_SSL_VERIFY_SERVER_CERT=1, SOURCE_SSL_CA='%s', SOURCE_SSL_CERT='%s', SOURCE_SSL_KEY='%s'",
		authority.certFile, ours.certFile, ours.keyFile)
	replica.ChangeSource(t, primary.Endpoint, harness.AutoPosition, options)
	relay.Exec(t, "STOP REPLICA")
	awaitCause(t, relay, "an administrator has stopped it")
	relay.Exec(t, "CHANGE REPLICATION SOURCE TO "+options, "START REPLICA")
	awaitStatus(t, relay, func(s statusJSON) bool { return s.Source.State == "streaming" })
	want := map[string]string{}
	for column, value := range replica.ReplicaStatus(t) {
		if setting, ok := strings.CutPrefix(column, "Source_SSL_"); ok {
			want["Master_SSL_"+setting] = value
		}
	}
	if want["Master_SSL_CA_File"] != authority.certFile {
		t.Fatalf("the real replica shows %v", want)
	}
	requireReplicaStatus(t, relay, replica, want)
}

func TestStatusFollowsTheSource(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, v harness.Version) {
		primary, replica := harness.Borrow(t, v), harness.Borrow(t, v)
		primary.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.t (id INT PRIMARY KEY)", "INSERT INTO shop.t VALUES (1)")
		link := harness.NewProxy(t, primary.Endpoint)
		b := harness.Serve(t, t.TempDir(), "--source", link.URL())
		end := primary.End(t)
		b.WaitEnd(t, end)
		replica.Replicate(t, b.Endpoint, harness.AutoPosition)
		replica.WaitApplied(t, end)

		s := awaitStatus(t, b, func(s statusJSON) bool {
			return s.Verdict == "healthy" && len(s.Readers) == 1 && s.Readers[0].State == "caught_up"
		})
		if r := s.Readers[0]; r.ServerID != replica.ServerID || r.Sent != end.String() || s.Archive.End != end.String() || s.Source.ServerID != primary.ServerID {
			t.Errorf("got %+v, want replica %d of primary %d at %s", s, replica.ServerID, primary.ServerID, end)
		}
		requireStatusText(t, runStatus(t, b).Stdout, "HEALTHY", "no gaps", link.Addr(), "ROW", "caught up")
		requireStatusPage(t, b, "/healthz?strict", http.StatusOK, "HEALTHY")
		requireStatusPage(t, b, "/metrics", http.StatusOK, "binlogd_healthy 1", `binlogd_readers{account="repl",state="caught_up"} 1`)
		requireReplicaStatus(t, b, replica, map[string]string{
			"Slave_IO_Running": "Yes", "Master_Port": strconv.Itoa(link.Port), "Last_IO_Error": "",
			"Master_Log_File": end.File, "Read_Master_Log_Pos": fmt.Sprint(end.Offset),
		})

		link.CutAfter(func() int64 { return 1 })
		link.Cut()
		s = awaitStatus(t, b, func(s statusJSON) bool { return s.Verdict == "degraded" && s.Source.State == "retrying" })
		requireStatusText(t, s.Cause, link.Addr(), "replicas are still served")
		requireStatusPage(t, b, "/healthz", http.StatusOK, "DEGRADED")
		requireStatusPage(t, b, "/healthz?strict", http.StatusServiceUnavailable)
		requireStatusPage(t, b, "/readyz", http.StatusOK)
		requireStatusPage(t, b, "/metrics", http.StatusOK, "binlogd_healthy 0", `binlogd_source_fault_info{kind="unreachable"} 1`)
		requireReplicaStatus(t, b, replica, map[string]string{"Slave_IO_Running": "Connecting", "Seconds_Behind_Master": "NULL"})

		link.CutAfter(nil)
		awaitStatus(t, b, func(s statusJSON) bool { return s.Verdict == "healthy" })
		requireStatusText(t, harness.MustRun(t, harness.BinlogdCommand(t, "ls", b.Dir)), "ORIGIN", link.Addr())
	})
}

func TestStatusNamesAGapAndWhomItStopped(t *testing.T) {
	harness.Parallel(t)
	primary, replica := harness.Borrow(t, harness.MySQL84), harness.Borrow(t, harness.MySQL84)
	primary.Exec(t, "CREATE DATABASE a", "FLUSH BINARY LOGS")
	before := primary.GTIDs(t)
	primary.Exec(t, "CREATE DATABASE b", "CREATE DATABASE c", "FLUSH BINARY LOGS")
	missing := primary.Value(t, "SELECT GTID_SUBTRACT(@@gtid_executed, '"+before+"')")
	primary.Exec(t, "CREATE DATABASE d")
	dir := t.TempDir()
	names := harness.CopyBinlogs(t, primary.DataDir, dir)
	lost, last := names[len(names)-2], names[len(names)-1]
	harness.Check(t, os.Remove(filepath.Join(dir, lost)))

	b := harness.Serve(t, dir)
	s := awaitStatus(t, b, func(s statusJSON) bool { return s.Verdict == "degraded" })
	requireStatusText(t, s.Cause, lost+" is missing", missing)
	requireStatusText(t, s.Archive.RecoverableFrom, last+":4")
	requireStatusPage(t, b, "/metrics", http.StatusOK, `binlogd_archive_problems{kind="gap"} 1`, `missing_gtids="`+missing+`"`)

	replica.Replicate(t, b.Endpoint, harness.AutoPosition)
	replica.WaitRefused(t)
	s = awaitStatus(t, b, func(s statusJSON) bool { return len(s.Recent) > 0 })
	if got := s.Recent[0]; got.Kind != "refused" || got.ServerID != replica.ServerID || !strings.Contains(got.Reason, missing) {
		t.Errorf("got %+v, want a refusal of server %d that names %s", got, replica.ServerID, missing)
	}
}

// Load can only make the copy slower, so the bound on its speed always holds.
func TestMaxRateSlowsARealReplicaWithoutLosingIt(t *testing.T) {
	harness.Parallel(t)
	const rate = 500_000
	primary, replica := harness.Borrow(t, harness.MySQL84), harness.Borrow(t, harness.MySQL84)
	primary.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.t (id INT PRIMARY KEY, pad LONGBLOB)", "INSERT INTO shop.t VALUES (1, REPEAT('x', 1500000))")
	b := harness.Serve(t, primary.DataDir, "--max-rate", "500kB")
	link := harness.NewProxy(t, b.Endpoint)

	began := time.Now()
	replica.Replicate(t, link.Endpoint, harness.AutoPosition)
	replica.WaitApplied(t, primary.End(t))
	const burstAndLogin = rate / 5
	if sent, elapsed := link.Delivered(), time.Since(began); float64(sent) > rate*elapsed.Seconds()+burstAndLogin {
		t.Errorf("%d bytes were sent in %s", sent, elapsed)
	}
	replica.RequireEqual(t, primary)
	link.RequireConnections(t, 1)
}
