package bench

import (
	"bufio"
	"bytes"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func printRows(b *testing.B) []figure {
	needsLinux(b)
	mysqld := sysbenchPrimary(b)
	definitions := dumpDefinitions(b, mysqld)
	mysqld.Stop(b)
	file, indexed := filepath.Join(mysqld.DataDir, sysbenchFile), b.TempDir()
	harness.MustRun(b, harness.BinlogdCommand(b, "ls", mysqld.DataDir, "--state-dir", indexed))
	size := float64(tallyOfFile(b, file).bytes)
	stock := func() *exec.Cmd {
		return exec.CommandContext(b.Context(), mysqld.Version.Program(b, "mysqlbinlog"), "--no-defaults", "-vv", file)
	}
	events := func(args ...string) *exec.Cmd {
		return harness.BinlogdCommand(b, append([]string{"events", "--rows", "--state-dir", indexed}, args...)...)
	}
	// mysqlbinlog opens each image with WHERE or SET.
	want := countLines(b, stock(), "### WHERE", "### SET")
	if got := countLines(b, events(mysqld.DataDir, "--schema", definitions), "      - id=", "      + id="); got != want || got == 0 {
		b.Fatalf("binlogd prints %d row images, and mysqlbinlog %d", got, want)
	}

	var peak float64
	ours := func(args ...string) trial {
		return func() float64 {
			ms, memory := runMeasured(b, events(args...))
			peak = max(peak, memory)
			return ms
		}
	}
	theirs := func() float64 {
		ms, _ := runMeasured(b, stock())
		return ms
	}
	ms := interleave(b, 3, theirs, ours(file), ours(mysqld.DataDir), ours(file, "--json"), ours(mysqld.DataDir, "--schema", definitions))
	against := func(name string, binlogd float64, target bound) figure {
		rate := func(ms float64) float64 { return size / mb / (ms / 1000) }
		return figure{name: name, unit: megabytesPerSecond, binlogd: rate(binlogd), rival: "`mysqlbinlog -vv`", theirs: rate(ms[0]), target: target}
	}
	return []figure{
		against("`events --rows` of a file", ms[1], times(12)),
		against("The same of its directory", ms[2], times(12)),
		{name: "The same with column names", unit: milliseconds, binlogd: ms[4], rival: "without", theirs: ms[2], target: times(0.85)},
		against("`events --rows --json`", ms[3], nil),
		{name: "Peak memory of `events`", unit: megabytes, binlogd: peak / mb, target: reaches(100)},
	}
}

// dumpDefinitions returns a file for --schema, since the sysbench binlog begins after its tables were created.
func dumpDefinitions(b *testing.B, mysqld *harness.Server) string {
	b.Helper()
	path := filepath.Join(b.TempDir(), "schema.sql")
	harness.MustRun(b, mysqld.Version.ClientCommand(b, "mysqldump", mysqld.Endpoint, "--no-data", "--result-file="+path, "sbtest"))
	return path
}

// countLines runs a command, and counts the lines of its output that start in one of two ways.
func countLines(b *testing.B, cmd *exec.Cmd, start, otherStart string) (count int) {
	b.Helper()
	output, err := cmd.StdoutPipe()
	harness.Check(b, err)
	harness.Check(b, cmd.Start())
	lines := bufio.NewScanner(output)
	for lines.Scan() {
		if bytes.HasPrefix(lines.Bytes(), []byte(start)) || bytes.HasPrefix(lines.Bytes(), []byte(otherStart)) {
			count++
		}
	}
	harness.Check(b, lines.Err())
	harness.Check(b, cmd.Wait())
	return count
}
