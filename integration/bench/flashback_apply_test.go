package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// applyFlashbacks times the stock client on each kind of script. The stock tool's checks no row.
func applyFlashbacks(b *testing.B) (figures []figure) {
	const rows = 100_000
	mariadb := harness.Start(b, harness.MariaDB)
	mariadb.Exec(b, "CREATE DATABASE bench", "USE bench", createUndone, fmt.Sprint("INSERT INTO t SELECT seq, 0, SHA2(seq, 256) FROM seq_1_to_", rows))
	checksum := func() string { return mariadb.Query(b, "CHECKSUM TABLE bench.t")[0][1] }
	want := checksum()
	for _, accident := range []string{"UPDATE bench.t SET k = k + 1", "DELETE FROM bench.t"} {
		// An empty format is the stock tool's.
		applying := func(format string) trial {
			return func() float64 {
				mariadb.Exec(b, "FLUSH BINARY LOGS", accident)
				file := mariadb.End(b).File
				writer := stockFlashback(b, undoing{path: filepath.Join(mariadb.DataDir, file)})
				if format != "" {
					writer = harness.BinlogdCommand(b, "flashback", mariadb.DataDir, "--from", file+":4", "--format", format)
				}
				client := mariadb.Version.ClientCommand(b, "mysql", mariadb.Endpoint)
				client.Stdin = strings.NewReader(harness.MustRun(b, writer))
				start := time.Now()
				harness.MustRun(b, client)
				rate := rows / time.Since(start).Seconds()
				if checksum() != want {
					b.Fatalf("%s does not bring the table back", writer)
				}
				return rate
			}
		}
		rates := interleave(b, 3, applying(""), applying("binlog"), applying("sql"))
		for i, format := range []string{"binlog", "sql"} {
			figures = append(figures, figure{
				name: fmt.Sprintf("Applying the `%s` script for a mass %s", format, strings.Fields(accident)[0]),
				unit: rowsPerSecond, binlogd: rates[1+i], rival: "that of `mariadb-binlog --flashback`", theirs: rates[0],
			})
		}
	}
	return figures
}
