package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// An undoFixture is a server on which accidents happen, and are undone from its own binlogs.
type undoFixture struct {
	*testing.T
	server *harness.Server
	// format is that of the scripts.
	format string
}

// eachUndoServer gives each version's test one server, which its cases use in turn.
func eachUndoServer(t *testing.T, test func(undoFixture)) {
	eachMainVersion(t, func(t *testing.T, v harness.Version) {
		test(undoFixture{T: t, server: harness.Borrow(t, v), format: "binlog"})
	})
}

// run runs a case on an empty database shop, with the server's default metadata.
func (r undoFixture) run(name string, test func(undoFixture)) {
	r.Run(name, func(t *testing.T) {
		r.T = t
		r.server.Reset(t)
		r.server.Exec(t, "CREATE DATABASE shop CHARACTER SET utf8mb4")
		test(r)
	})
}

// runBoth runs a case once in each format.
func (r undoFixture) runBoth(name string, test func(undoFixture)) {
	for _, r.format = range []string{"binlog", "sql"} {
		r.run(name+" as "+r.format, test)
	}
}

func (r undoFixture) logNames() {
	if r.server.Version == harness.MySQL57 {
		r.Skip("MySQL 5.7 logs no column names")
	}
	r.server.SetGlobal(r, "binlog_row_metadata", "FULL")
}

// purge leaves the server with one empty binlog.
func (r undoFixture) purge() {
	r.exec("FLUSH BINARY LOGS")
	r.server.AwaitCheckpoint(r)
	r.exec("PURGE BINARY LOGS TO '" + r.server.End(r).File + "'")
}

func (r undoFixture) onlyOn(versions ...harness.Version) {
	if !slices.Contains(versions, r.server.Version) {
		r.Skip("this version cannot log that")
	}
}

func (r undoFixture) exec(statements ...string) {
	r.Helper()
	r.server.Exec(r, append([]string{harness.RandomSession, "USE shop"}, statements...)...)
}

// commit runs statements, and returns the flags for the range that they logged.
func (r undoFixture) commit(statements ...string) (flags []string) {
	r.Helper()
	from := r.settledEnd()
	r.exec(statements...)
	last := r.settledEnd()
	last.Offset = r.lastCommit(last.File)
	return []string{"--from", from.String(), "--stop-after", last.String()}
}

func (r undoFixture) settledEnd() harness.Position {
	r.server.AwaitCheckpoint(r)
	return r.server.End(r)
}

// lastCommit returns the offset of the last Gtid event in a file.
func (r undoFixture) lastCommit(file string) (offset uint64) {
	for _, e := range r.events(file) {
		if strings.HasSuffix(e[2], "Gtid") {
			offset = harness.ParsePosition(r, file, e[1]).Offset
		}
	}
	return offset
}

func (r undoFixture) events(file string) [][]string {
	return r.server.Query(r, "SHOW BINLOG EVENTS IN '"+file+"'")
}

// rows returns the answer to a query as "1 a, 2 b".
func (r undoFixture) rows(query string) string {
	r.Helper()
	var lines []string
	for _, row := range r.server.Query(r, query) {
		lines = append(lines, strings.Join(row, " "))
	}
	return strings.Join(lines, ", ")
}

func (r undoFixture) requireRows(query, want string) {
	r.Helper()
	if got := r.rows(query); got != want {
		r.Fatalf("%s\n got %.2000s\nwant %.2000s", query, got, want)
	}
}

// snapshot returns a function that fails unless every table is as it is now.
func (r undoFixture) snapshot() (requireSame func()) {
	want := fmt.Sprint(r.server.Checksums(r))
	return func() {
		r.Helper()
		if got := fmt.Sprint(r.server.Checksums(r)); got != want {
			r.Fatalf("the tables' checksums are\n%s, want\n%s", got, want)
		}
	}
}

func (r undoFixture) flashback(flags []string, more ...string) harness.Result {
	r.Helper()
	return harness.Run(r, harness.BinlogdCommand(r,
		slices.Concat([]string{"flashback", archiveOf(r.T, r.server.DataDir), "--format", r.format}, flags, more)...))
}

// script requires success, and returns the script and the report.
func (r undoFixture) script(flags []string, more ...string) (script, report string) {
	r.Helper()
	result := r.flashback(flags, more...)
	if result.ExitCode != 0 {
		r.Fatalf("flashback exits with %d:\n%s", result.ExitCode, result.Stderr)
	}
	return result.Stdout, result.Stderr
}

func (r undoFixture) tryApply(script string, clientArgs ...string) harness.Result {
	r.Helper()
	client := r.server.Version.ClientCommand(r, "mysql", r.server.Endpoint, clientArgs...)
	client.Stdin = strings.NewReader(script)
	return harness.Run(r, client)
}

func (r undoFixture) apply(script string) {
	r.Helper()
	if result := r.tryApply(script); result.ExitCode != 0 || result.Stdout != "" {
		var line int
		_, where, _ := strings.Cut(result.Stderr, " at line ")
		_, _ = fmt.Sscanf(where, "%d", &line) // 0 shows no line
		lines := strings.Split(script, "\n")[max(0, line-2):line]
		r.Fatalf("the client exits with %d: %.500s%s%.9000s",
			result.ExitCode, result.Stdout, tail(result.Stderr), strings.Join(lines, "\n"))
	}
}

// requireStop requires that a script stops with some words and changes nothing, even under --force.
func (r undoFixture) requireStop(script string, words ...string) {
	r.Helper()
	requireUnchanged := r.snapshot()
	for _, args := range [][]string{nil, {"--force"}} {
		r.requireContains(r.tryApply(script, args...).Stderr, words...)
		requireUnchanged()
	}
}

func tail(text string) string { return text[max(0, len(text)-3000):] }

// undo applies a flashback with the stock client, and returns the report.
func (r undoFixture) undo(flags []string, more ...string) (report string) {
	r.Helper()
	script, report := r.script(flags, more...)
	r.apply(script)
	return report
}

// refused requires a refusal that contains all of words, and writes neither output nor file.
func (r undoFixture) refused(flags []string, words ...string) (report string) {
	r.Helper()
	dir := r.TempDir()
	for _, output := range [][]string{nil, {"-o", filepath.Join(dir, "undo.sql")}} {
		result := r.flashback(flags, output...)
		if left, _ := os.ReadDir(dir); result.ExitCode != 1 || result.Stdout != "" || len(left) > 0 {
			r.Fatalf("want a refusal, got exit status %d, the files %v and\n%s%.1000s",
				result.ExitCode, left, result.Stderr, result.Stdout)
		}
		report = result.Stderr
	}
	_, refusal, _ := strings.Cut(report, "binlogd: ")
	r.requireContains(refusal, words...)
	return report
}

func (r undoFixture) requireContains(report string, words ...string) {
	r.Helper()
	for _, want := range words {
		if !strings.Contains(report, want) {
			r.Fatalf("%q is not in:\n%s", want, tail(report))
		}
	}
}

// at returns how a report names the first transaction of a range.
func at(flags []string) string { return " at " + flags[1] + "," }
