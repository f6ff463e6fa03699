package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// rareInserts are spread thinly, so that each costs a search a block of its own.
const rareInserts = 20

func findRareTable(b *testing.B) []figure {
	needsLinux(b)
	mysqld := sysbenchPrimary(b)
	createTicks(b, mysqld)
	for range rareInserts {
		harness.MustRun(b, mysqld.SysbenchCommand(b, "oltp_write_only", "--tables=4", "--table-size=10000", "--time=0", "--events=100", "run"))
		mysqld.Exec(b, insertTick)
	}
	transactions := historyOf(b, mysqld).last
	mysqld.Stop(b)

	var peak float64
	find := func(stateDir string, args ...string) (ms float64, output string) {
		var out bytes.Buffer
		cmd := harness.BinlogdCommand(b, append([]string{"find", mysqld.DataDir, "--state-dir", stateDir}, args...)...)
		cmd.Stdout = &out
		ms, memory := runMeasured(b, cmd)
		peak = max(peak, memory)
		return ms, out.String()
	}
	rare := func(stateDir string) float64 {
		ms, output := find(stateDir, "--table", "bench.ticks")
		// One more line is the CREATE TABLE.
		if strings.Count(output, "bench.ticks: 1 inserted") != rareInserts || strings.Count(output, "\n") != rareInserts+1 {
			b.Fatalf("want %d inserts, but found:\n%s", rareInserts, output)
		}
		return ms
	}
	indexed := b.TempDir()
	harness.MustRun(b, harness.BinlogdCommand(b, "ls", mysqld.DataDir, "--state-dir", indexed))
	summary := func() float64 {
		ms, output := find(indexed, "--summary", "--json")
		var total struct{ Transactions int64 }
		if harness.Check(b, json.Unmarshal([]byte(output), &total)); total.Transactions != transactions {
			b.Fatalf("the summary has %d transactions, want %d", total.Transactions, transactions)
		}
		return ms
	}
	ms := interleave(b, 3, printAllRows(b, mysqld), func() float64 { return rare(indexed) }, func() float64 { return rare(b.TempDir()) }, summary)
	against := func(name string, binlogd float64, target bound) figure {
		return figure{name: name, unit: milliseconds, binlogd: binlogd, rival: "`mysqlbinlog -vv`", theirs: ms[0], target: target}
	}
	return []figure{
		against("`find` for a rarely touched table", ms[1], times(1000)),
		against("The same with no index yet", ms[2], nil),
		against("`find --summary`", ms[3], nil),
		{name: "Peak memory of `find`", unit: megabytes, binlogd: peak / mb, target: reaches(100)},
		{name: "The same in a 1 GiB transaction", unit: megabytes, binlogd: peakFindingInHugeTransaction(b) / mb, target: reaches(100)},
	}
}

// printAllRows times mysqlbinlog -vv on a server's binlogs.
func printAllRows(b *testing.B, mysqld *harness.Server) trial {
	return func() float64 {
		cmd := exec.CommandContext(b.Context(), mysqld.Version.Program(b, "mysqlbinlog"),
			append([]string{"--no-defaults", "-vv"}, harness.BinlogNames(b, mysqld.DataDir)...)...)
		cmd.Dir = mysqld.DataDir
		ms, _ := runMeasured(b, cmd)
		return ms
	}
}

func peakFindingInHugeTransaction(b *testing.B) float64 {
	const rows = 128 << 10
	mysqld := harness.Start(b, harness.MySQL84)
	createTicks(b, mysqld)
	createSink(b, mysqld)
	commitToSink(b, mysqld, rows, 8<<10)
	mysqld.Kill()

	var out bytes.Buffer
	cmd := harness.BinlogdCommand(b, "find", mysqld.DataDir, "--state-dir", b.TempDir(), "--grep", "f0123")
	cmd.Stdout = &out
	_, peak := runMeasured(b, cmd)
	if !strings.Contains(out.String(), fmt.Sprintf("bench.sink: %d inserted", rows)) {
		b.Fatalf("want %d rows, but found:\n%s", rows, &out)
	}
	harness.Check(b, os.RemoveAll(mysqld.DataDir))
	return peak
}

// runMeasured returns how long a command took, and an upper bound on its resident bytes.
func runMeasured(b *testing.B, cmd *exec.Cmd) (ms, peak float64) {
	b.Helper()
	// Linux starts a child's peak at its parent's, so that is first brought down.
	debug.FreeOSMemory()
	harness.Check(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
	var complaints strings.Builder
	cmd.Stderr = &complaints
	start := time.Now()
	if err := cmd.Run(); err != nil {
		b.Fatalf("%s: %v\n%s", cmd, err, &complaints)
	}
	return millisecondsSince(start), float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024
}
