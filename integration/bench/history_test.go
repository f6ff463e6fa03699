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

	// Half of the rows never change, and a few change thousands of times. Those that do have 20 changes or so.
	id, first := 3000, ""
	command := func() *exec.Cmd {
		return harness.BinlogdCommand(b, "history", relay.Dir, "--table", "sbtest1", "--where", fmt.Sprint("id=", id), "--json")
	}
	for strings.Count(first, "\n") < 20 {
		id += 20
		first = harness.MustRun(b, command())
	}
	history := func() float64 {
		var out strings.Builder
		cmd := command()
		cmd.Stdout = &out
		ms, _ := runMeasured(b, cmd)
		if out.String() != first {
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
