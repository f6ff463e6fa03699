package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

const undoneRows, undoneTransactions = 2_000_000, 300_000

const createUndone = "CREATE TABLE t (id INT PRIMARY KEY, k INT, note VARCHAR(100))"

// An undoing is a run of flashback from a file's start, with no index yet.
type undoing struct {
	path, file string
	flags      []string
}

func (u undoing) command(b *testing.B) *exec.Cmd {
	args := []string{"flashback", u.path, "--from", u.file + ":4", "--state-dir", b.TempDir(), "-o", os.DevNull}
	return harness.BinlogdCommand(b, append(args, u.flags...)...)
}

func (u undoing) mustCount(b *testing.B, inserted, updated, skipped int) {
	result := harness.Run(b, u.command(b))
	if want := fmt.Sprintf("bench.t %d %d 0 %d ", inserted, updated, skipped); !strings.Contains(strings.Join(strings.Fields(result.Stderr), " ")+" ", want) {
		b.Fatalf("the summary lacks %q:\n%s", want, result.Stderr)
	}
}

func stockFlashback(b *testing.B, u undoing) *exec.Cmd {
	return exec.CommandContext(b.Context(), harness.MariaDB.Program(b, "mysqlbinlog"), "--no-defaults", "--flashback", u.path)
}

// flashbacks uses MariaDB's logs, since the stock tool is made for those.
func flashbacks(b *testing.B) []figure {
	needsLinux(b)
	mariadb := harness.Start(b, harness.MariaDB)
	mariadb.Exec(b, "CREATE DATABASE bench", "USE bench", createUndone+" ENGINE=MyISAM", "SET sql_log_bin = 0",
		fmt.Sprint("INSERT INTO t SELECT seq, 0, SHA2(seq, 256) FROM seq_1_to_", undoneRows))
	schema := filepath.Join(b.TempDir(), "schema.sql")
	harness.Check(b, os.WriteFile(schema, []byte("USE bench; "+createUndone+" ENGINE=MyISAM CHARSET latin1;"), 0o600))
	logged := func(format string, n int) undoing {
		mariadb.Exec(b, "FLUSH BINARY LOGS", fmt.Sprintf(format, n))
		file := mariadb.End(b).File
		return undoing{filepath.Join(mariadb.DataDir, file), file, []string{"--schema", schema, "--schema-at", "within"}}
	}
	const atOnce = "UPDATE bench.t SET k = k + 1 WHERE id <= %d"
	many := logged("FOR i IN 1..%d DO UPDATE bench.t SET k = k + 1 WHERE id = i; END FOR", undoneTransactions)
	whole, quarter := logged(atOnce, undoneRows), logged(atOnce, undoneRows/4)
	mariadb.Stop(b)
	conflicting := undoing{mariadb.DataDir, whole.file, []string{"--stop-before", quarter.file + ":4", "--on-conflict", "skip"}}
	many.mustCount(b, 0, undoneTransactions, 0)
	whole.mustCount(b, 0, undoneRows, 0)
	quarter.mustCount(b, 0, undoneRows/4, 0)
	conflicting.mustCount(b, 0, undoneRows*3/4, undoneRows/4)

	const ofWhole, ofQuarter, ofConflicting, ofMany, stockOfWhole, stockOfMany = 0, 1, 2, 3, 4, 5
	var peaks [stockOfMany + 1]float64
	var trials []trial
	for i, u := range []undoing{whole, quarter, conflicting, many, whole, many} {
		trials = append(trials, func() float64 {
			cmd := stockFlashback(b, u)
			if i < stockOfWhole {
				cmd = u.command(b)
			}
			ms, peak := runMeasured(b, cmd)
			peaks[i] = max(peaks[i], peak/mib)
			return ms
		})
	}
	ms := interleave(b, 3, trials...)
	const stock = "`mariadb-binlog --flashback`"
	return []figure{
		{name: "`flashback` of 300,000 transactions of one row", unit: milliseconds, binlogd: ms[ofMany], rival: stock, theirs: ms[stockOfMany], target: times(3)},
		{name: "`flashback` of two million rows in one transaction", unit: milliseconds, binlogd: ms[ofWhole], rival: stock, theirs: ms[stockOfWhole], target: times(3)},
		{name: "Its time for each row, against that for a quarter as many", unit: percent, binlogd: 100 * ms[ofWhole] / (4 * ms[ofQuarter]), target: reaches(125)},
		{name: "Its peak memory", unit: mebibytes, binlogd: peaks[ofWhole], rival: stock, theirs: peaks[stockOfWhole], target: reaches(128)},
		{name: "Its time when a quarter of the rows conflict", unit: milliseconds, binlogd: ms[ofConflicting]},
		{name: "Its peak memory then", unit: mebibytes, binlogd: peaks[ofConflicting], target: reaches(128)},
	}
}
