package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// busyShop logs 4 MiB of changes to other orders around each of three to order 4711.
func busyShop(r undoFixture) {
	r.exec(familyOfOrders...)
	r.exec("ALTER TABLE orders ADD note TEXT", "INSERT INTO orders VALUES (4711, 2, 'new', '')", "INSERT INTO items VALUES (4711, 1, 1)")
	for _, change := range []string{"UPDATE orders SET status = 'paid' WHERE id = 4711", "FLUSH BINARY LOGS", "DELETE FROM customers WHERE id = 2"} {
		var noise []string
		for range 250 {
			noise = append(noise, "UPDATE orders SET note = CONCAT(SHA2(RAND(), 512), REPEAT('x', 8000)) WHERE id = 10")
		}
		r.exec(append(noise, change)...)
	}
}

func awaitFiles(t *testing.T, pattern string, count int) (paths []string) {
	t.Helper()
	harness.Eventually(t, func() (err error) {
		if paths, err = filepath.Glob(pattern); len(paths) < count {
			return fmt.Errorf("%s matches %q", pattern, paths)
		}
		return err
	})
	return paths
}

// rowAnswers returns what the commands say of order 4711 and its item.
func rowAnswers(t *testing.T, dir string) (answers string) {
	t.Helper()
	for _, command := range []string{
		"history --table orders --where id=4711", "history --table items --where o=4711", "find --table orders --where id=4711",
		"events --rows --table orders --where id=4711 --type update",
	} {
		answers += harness.MustRun(t, harness.BinlogdCommand(t, append(strings.Fields(command), dir)...))
	}
	return answers
}

func TestRowIndexIsBuiltAgainOnceATableIsDefined(t *testing.T) {
	binlogdOnly(t)
	harness.Parallel(t)
	r := undoFixture{T: t, server: harness.Borrow(t, harness.MySQL84)}
	r.run("by --schema", func(r undoFixture) {
		r.exec("CREATE TABLE t (id INT PRIMARY KEY, note TEXT)", "INSERT INTO t VALUES (1, ''), (2, '')")
		r.purge()
		r.exec(append(slices.Repeat([]string{"UPDATE t SET note = REPEAT(SHA2(RAND(), 512), 60) WHERE id = 1"}, 500), "DELETE FROM t WHERE id = 2", "FLUSH BINARY LOGS")...)
		state, schema := r.TempDir(), saved(r.T, dumpShop(r.T, r.server, true, "--no-data"))
		blind := harness.Serve(r, r.server.DataDir, "--state-dir", state)
		awaitFiles(r.T, filepath.Join(state, "index", "*.openrows"), 1)
		blind.Stop(r)
		harness.Serve(r, r.server.DataDir, "--state-dir", state, "--schema", schema)
		awaitFiles(r.T, filepath.Join(state, "index", "*.rows"), 1)
		if read := bytesRead(r.T, "history", r.server.DataDir, "--state-dir", state, "--schema", schema, "--table", "t", "--where", "id=2"); read > 2<<20 {
			r.Errorf("history reads %d bytes of 7 MB", read)
		}
	})
}

func TestRowIndexSkipsBlocksAndChangesNoAnswer(t *testing.T) {
	binlogdOnly(t)
	harness.Parallel(t)
	r := undoFixture{T: t, server: harness.Borrow(t, harness.MySQL84)}
	r.run("compressed or not", func(r undoFixture) {
		t, bucket := r.T, harness.NewBucket(r.T)
		busyShop(r)
		r.exec("SET binlog_transaction_compression = ON", "INSERT INTO orders VALUES (4711, 1, 'again', '')", "FLUSH BINARY LOGS")
		want := rowAnswers(t, r.server.DataDir)
		r.requireContains(want, "status: 'new' -> 'paid'", "cascade from the delete of shop.customers", "status='again'")
		relay := harness.Relay(t, r.server.Endpoint, "--bucket", bucket.URL)
		indexes := awaitFiles(t, filepath.Join(relay.Dir, ".binlogd", "index", "*.rows"), 2)
		harness.Eventually(t, func() error {
			if keys := fmt.Sprint(bucket.Objects(t, "sidecars")); strings.Count(keys, ".rows") < 2 {
				return fmt.Errorf("the bucket has %s", keys)
			}
			return nil
		})
		relay.Stop(t)

		first := filepath.Join(relay.Dir, "binlog.000001")
		info, err := os.Stat(first)
		harness.Check(t, err)
		for _, dir := range []string{relay.Dir, bucket.URL} {
			if got := rowAnswers(t, dir); got != want {
				t.Errorf("from %s:\n%s\nwant:\n%s", dir, got, want)
			}
		}
		if read := bytesRead(t, "history", relay.Dir, "--table", "orders", "--where", "id=4711"); read > info.Size()/4 {
			t.Errorf("history reads %d bytes, and one file has %d", read, info.Size())
		}
		content, err := os.ReadFile(indexes[0])
		harness.Check(t, err)
		for name, replacement := range map[string][]byte{"another file's": content, "a truncated": content[:len(content)/2], "an empty": nil} {
			harness.Check(t, os.WriteFile(indexes[1], replacement, 0o600))
			if got := rowAnswers(t, relay.Dir); got != want {
				t.Errorf("with %s index:\n%s\nwant:\n%s", name, got, want)
			}
		}

		harness.MustRun(t, harness.BinlogdCommand(t, "purge", relay.Dir, "--before", "binlog.000002", "--remember-replicas", "0"))
		relay.Start(t)
		harness.Eventually(t, func() error {
			if keys := fmt.Sprint(bucket.Objects(t, "sidecars")); strings.Contains(keys, "binlog.000001") || !strings.Contains(keys, "binlog.000002") {
				return fmt.Errorf("after a purge the bucket has %s", keys)
			}
			return nil
		})
	})
}

// bytesRead returns how much a command reads from files with pread.
func bytesRead(t *testing.T, args ...string) (total int64) {
	t.Helper()
	cmd, trace := harness.BinlogdCommand(t, args...), filepath.Join(t.TempDir(), "trace")
	cmd.Path = harness.Tool(t, "strace", "strace")
	cmd.Args = append([]string{cmd.Path, "-f", "-e", "trace=pread64", "-o", trace}, cmd.Args...)
	harness.MustRun(t, cmd)
	calls, err := os.ReadFile(trace)
	harness.Check(t, err)
	for _, match := range regexp.MustCompile(`(?m) = (\d+)$`).FindAllSubmatch(calls, -1) {
		n, _ := strconv.ParseInt(string(match[1]), 10, 64)
		total += n
	}
	return total
}
