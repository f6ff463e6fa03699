package bench

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/integration/harness"
)

func hugeTransactions(b *testing.B) (figures []figure) {
	needsLinux(b)
	for _, shape := range []struct {
		name          string
		rows, rowSize int
	}{
		// mysqld closes a rows event at 8 KiB, so that each of these rows gets its own.
		{"events of 8 KiB", 128 << 10, 8 << 10},
		{"events of 100 MiB", 11, 100 << 20},
	} {
		figures = append(figures, hugeTransaction(b, shape.name, shape.rows, shape.rowSize)...)
	}
	return figures
}

func hugeTransaction(b *testing.B, shape string, rows, rowSize int) []figure {
	mysqld := harness.Start(b, harness.MySQL84, "--cte-max-recursion-depth=1000000")
	createTicks(b, mysqld)
	// The engine stores nothing, but its rows are logged like any others. Its transaction has no Xid,
	// so the tick's is the first, and the end of the log.
	mysqld.Exec(b, "CREATE TABLE bench.sink (content LONGBLOB) ENGINE=BLACKHOLE",
		fmt.Sprintf(`INSERT INTO bench.sink WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
			SELECT REPEAT('0123456789abcdef', %d) FROM n`, rows, rowSize/16),
		insertTick)
	mysqld.Restart(b) // Its peak so far is that of making the transaction.
	whole := tallyOf(b, mysqld.DataDir)
	if whole.bytes < 1<<30 {
		b.Fatalf("the log has only %d bytes", whole.bytes)
	}

	peakServing := func(server harness.Endpoint, pid int) float64 {
		reader := logIn(b, server)
		defer reader.close()
		harness.Check(b, reader.readAll(fromTheStart(0), whole))
		return peakMemory(b, pid) / mib
	}
	peaks := interleave(b, 3,
		func() float64 { return peakServing(mysqld.Endpoint, mysqld.PID()) },
		func() float64 {
			binlogd := harness.Serve(b, mysqld.DataDir)
			defer binlogd.Kill()
			return peakServing(binlogd.Endpoint, binlogd.PID())
		})
	mysqld.Kill()
	harness.Check(b, os.RemoveAll(mysqld.DataDir))
	return []figure{{
		name: "Peak memory serving a 1 GiB transaction, " + shape, unit: mebibytes,
		binlogd: peaks[1], rival: "mysqld", theirs: peaks[0], target: reaches(128),
	}}
}

func needsLinux(b *testing.B) {
	b.Helper()
	if runtime.GOOS != "linux" {
		b.Skip("peak memory is read from Linux's /proc")
	}
}

// peakMemory returns the most bytes that a process has had resident.
func peakMemory(b *testing.B, pid int) float64 {
	b.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	harness.Check(b, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(rest, &kibibytes)
	harness.Check(b, err)
	return kibibytes * 1024
}
