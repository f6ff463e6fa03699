package bench

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// rowHistory reads the archive of a relay, which has built the row index and compressed the files.
func rowHistory(b *testing.B) []figure {
	needsLinux(b)
	mysqld := sysbenchPrimary(b)
	relay := harness.Relay(b, mysqld.Endpoint, "--compress-after", "0")
	relay.WaitEnd(b, mysqld.End(b))
	var index os.FileInfo
	path := filepath.Join(relay.Dir, ".binlogd", "index", sysbenchFile+".rows")
	harness.Eventually(b, func() (err error) {
		if _, err = os.Stat(filepath.Join(relay.Dir, sysbenchFile+".zst")); err == nil {
			index, err = os.Stat(path)
		}
		return err
	})
	relay.Stop(b)
	mysqld.Stop(b)
	log, err := os.Stat(filepath.Join(mysqld.DataDir, sysbenchFile))
	harness.Check(b, err)

	var first string
	history := func() float64 {
		var out strings.Builder
		cmd := harness.BinlogdCommand(b, "history", relay.Dir, "--table", "sbtest1", "--where", "id=2711", "--json")
		cmd.Stdout = &out
		ms, _ := runMeasured(b, cmd)
		if first = cmp.Or(first, out.String()); first == "" || out.String() != first {
			b.Fatalf("history prints:\n%s\nand at first:\n%s", &out, first)
		}
		return ms
	}
	ms := interleave(b, 3, printAllRows(b, mysqld), history, func() float64 {
		harness.Check(b, os.Rename(path, path+".away"))
		defer func() { harness.Check(b, os.Rename(path+".away", path)) }()
		return history()
	})
	const stock = "`mysqlbinlog -vv`"
	name := fmt.Sprintf("`history` of a row with %d changes", strings.Count(first, "\n"))
	return []figure{
		{name: name, unit: milliseconds, binlogd: ms[1], rival: stock, theirs: ms[0], target: times(200)},
		{name: "The same with no row index", unit: milliseconds, binlogd: ms[2], rival: stock, theirs: ms[0]},
		{name: "The row index, as a share of the log", unit: percent, binlogd: 100 * float64(index.Size()) / float64(log.Size()), target: reaches(3)},
	}
}
