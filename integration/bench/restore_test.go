package bench

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

const (
	restoredTransactions = 30_000
	// restoredFile holds them all, and backupFile, beside it, is a dump from just before.
	restoredFile = "binlog.000002"
	backupFile   = "backup.sql"
)

var transactionsPerSecond = unit{"transactions/s", false}

func restoreOntoABackup(b *testing.B) (figures []figure) {
	origin := backedUpPrimary(b, "restore", "--table-size=10000")
	for _, syncing := range []struct {
		name    string
		options []string
	}{{"never syncs", nil}, {"syncs each commit", harness.Durable}} {
		target := harness.Start(b, origin.Version, syncing.options...)
		rates := interleave(b, 1,
			onBackup(b, origin, target, func() { replayByRestore(b, origin, target) }), onBackup(b, origin, target, func() { replayByPipe(b, origin, target) }))
		target.Kill()
		figures = append(figures, figure{
			name: "Restore onto a server that " + syncing.name, unit: transactionsPerSecond,
			binlogd: rates[0], rival: "`mysqlbinlog \\| mysql`", theirs: rates[1], target: times(4),
		})
	}
	return figures
}

// onBackup measures replay alone, each time on a target that has just been loaded.
func onBackup(b *testing.B, origin, target *harness.Server, replay func()) trial {
	b.Helper()
	harness.MustRun(b, harness.BinlogdCommand(b, "version")) // builds it, outside any trial
	backup, err := os.ReadFile(filepath.Join(origin.DataDir, backupFile))
	harness.Check(b, err)
	return func() float64 {
		target.Reset(b)
		client := target.Version.ClientCommand(b, "mysql", target.Endpoint)
		client.Stdin = bytes.NewReader(backup)
		harness.MustRun(b, client)
		start := time.Now()
		replay()
		rate := restoredTransactions / time.Since(start).Seconds()
		target.RequireEqual(b, origin)
		return rate
	}
}

func backedUpPrimary(b *testing.B, name string, load ...string) *harness.Server {
	b.Helper()
	return cachedPrimary(b, fmt.Sprint(name, "-", restoredTransactions), func(s *harness.Server) {
		sysbench := func(args ...string) {
			harness.MustRun(b, s.SysbenchCommand(b, "oltp_write_only", slices.Concat([]string{"--tables=4"}, load, args)...))
		}
		sysbench("prepare")
		harness.MustRun(b, s.Version.ClientCommand(b, "mysqldump", s.Endpoint,
			"--single-transaction", "--flush-logs", "--result-file="+filepath.Join(s.DataDir, backupFile), "--databases", "sbtest"))
		sysbench("--threads=4", "--time=0", fmt.Sprint("--events=", restoredTransactions), "run")
	})
}

// replayByRestore starts with no index, as on the day that it is needed.
func replayByRestore(b *testing.B, origin, target *harness.Server, args ...string) {
	b.Helper()
	harness.MustRun(b, restoreCommand(b, origin, target, args...))
}

func restoreCommand(b *testing.B, origin, target *harness.Server, args ...string) *exec.Cmd {
	b.Helper()
	cmd := harness.BinlogdCommand(b, "restore", origin.DataDir, "--target", fmt.Sprintf("mysql://%s@%s", target.User, target.Addr()))
	cmd.Args, cmd.Env = append(cmd.Args, args...), append(cmd.Env, "BINLOGD_TARGET_PASSWORD="+target.Password)
	return cmd
}

func replayByPipe(b *testing.B, origin, target *harness.Server) {
	b.Helper()
	decoder := origin.Version.ClientCommand(b, "mysqlbinlog", origin.Endpoint, filepath.Join(origin.DataDir, restoredFile))
	client := target.Version.ClientCommand(b, "mysql", target.Endpoint)
	var err error
	client.Stdin, err = decoder.StdoutPipe()
	harness.Check(b, cmp.Or(err, decoder.Start()))
	if output, err := client.CombinedOutput(); err != nil {
		b.Fatalf("mysql: %v\n%s", err, output)
	}
	harness.Check(b, decoder.Wait())
}
