package bench

import (
	"fmt"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// flashbackOfACascade rebuilds a million rows that are not in the log.
func flashbackOfACascade(b *testing.B) []figure {
	const parents, children = 1_000_000, 1_000_000
	needsLinux(b)
	mariadb := harness.Start(b, harness.MariaDB)
	mariadb.Exec(b, "CREATE DATABASE bench", "USE bench", "CREATE TABLE parent (id INT PRIMARY KEY)",
		"CREATE TABLE t (id INT PRIMARY KEY, parent INT, note VARCHAR(100), FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE)",
		fmt.Sprint("INSERT INTO parent SELECT seq FROM seq_1_to_", parents),
		fmt.Sprintf("INSERT INTO t SELECT seq, 1 + seq MOD %d, SHA2(seq, 256) FROM seq_1_to_%d", parents, children),
		"FLUSH BINARY LOGS", "SET binlog_format = ROW", "DELETE FROM parent")
	accident := undoing{path: mariadb.DataDir, file: mariadb.End(b).File}
	mariadb.Stop(b)
	accident.mustCount(b, children, 0, 0)
	var peak float64
	ms := interleave(b, 3, func() float64 {
		ms, memory := runMeasured(b, accident.command(b))
		peak = max(peak, memory/mib)
		return ms
	})
	return []figure{
		{name: "`flashback` of a delete that cascaded to a million rows", unit: milliseconds, binlogd: ms[0]},
		{name: "Its peak memory in that cascade", unit: mebibytes, binlogd: peak, target: reaches(128)},
	}
}
