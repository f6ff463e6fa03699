package integration

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func TestFlashbackOfAMassDelete(t *testing.T) {
	for _, rows := range []int{50_000, 2_000_000} {
		t.Run(fmt.Sprint(rows), func(t *testing.T) {
			if rows > 1_000_000 {
				harness.Long(t)
			}
			harness.Parallel(t)
			r := undoFixture{T: t, server: harness.Borrow(t, harness.MySQL84), format: "binlog"}
			r.run("onto a server with GTIDs", func(r undoFixture) { undoMassDelete(r, rows) })
		})
	}
}

func undoMassDelete(r undoFixture, rows int) {
	r.exec("SET sql_log_bin = 0", fmt.Sprint("SET cte_max_recursion_depth = ", rows),
		"CREATE TABLE t (id INT PRIMARY KEY, note VARCHAR(99))",
		fmt.Sprintf("INSERT INTO t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) "+
			"SELECT i, SHA2(i, 256) FROM n", rows))
	requireRestored := r.snapshot()
	accident := r.commit("DELETE FROM t")
	r.exec("INSERT INTO t VALUES (44, SHA2(44, 256))")
	r.server.SetGlobal(r, "max_allowed_packet", 1<<20)

	args := append([]string{"flashback", r.server.DataDir, "--on-conflict", "skip", "--schema", r.server.URL()}, accident...)
	flashback := harness.BinlogdCommand(r, args...)
	flashback.Stderr = r.Output()
	script, err := flashback.StdoutPipe()
	harness.Check(r, errors.Join(err, flashback.Start()))
	watched := &memoryWatch{Reader: script, pid: flashback.Process.Pid}
	client := r.server.Version.ClientCommand(r, "mysql", r.server.Endpoint)
	client.Stdin = watched
	harness.MustRun(r, client)
	harness.Check(r, flashback.Wait())
	requireRestored()
	r.Logf("peak memory: %d KiB", watched.peakKiB)
	if runtime.GOOS == "linux" && (watched.peakKiB == 0 || watched.peakKiB > 128<<10) {
		r.Errorf("flashback took %d KiB", watched.peakKiB)
	}
}

// A memoryWatch notes a process's peak memory for as long as it has output to read.
type memoryWatch struct {
	io.Reader
	pid, peakKiB int
}

func (w *memoryWatch) Read(p []byte) (int, error) {
	if peak, err := harness.PeakMemory(w.pid); err == nil { // it may have ended with output unread
		w.peakKiB = int(peak >> 10)
	}
	return w.Reader.Read(p)
}
