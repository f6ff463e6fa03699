package integration

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// markedTraffic has the marker in rows, statements and names, and leaves two closed files.
func markedTraffic(t *testing.T, s *harness.Server, n int) {
	t.Helper()
	name := fmt.Sprint("d.", marker, n)
	s.Exec(t, "CREATE TABLE "+name+" (id INT PRIMARY KEY, "+marker+"_column TEXT)", "INSERT INTO "+name+" VALUES (1, '"+marker+"')")
	rotate(t, s)
	s.Exec(t, "SET binlog_format = STATEMENT", "UPDATE "+name+" SET "+marker+"_column = REPEAT('"+marker+"', 1000)")
	rotate(t, s)
	s.Exec(t, "UPDATE "+name+" SET id = 2")
}

// filesWithMarker also looks inside those that are compressed.
func filesWithMarker(t *testing.T, dirs ...string) (paths []string) {
	t.Helper()
	decoder, err := zstd.NewReader(nil)
	harness.Check(t, err)
	defer decoder.Close()
	for _, dir := range dirs {
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { // files come and go
			stored, _ := os.ReadFile(path)
			if unpacked, _ := decoder.DecodeAll(stored, nil); bytes.Contains(append(stored, unpacked...), []byte(marker)) {
				paths = append(paths, path)
			}
			return nil
		})
	}
	return paths
}

func keyPath(flag string) string { return flag[strings.Index(flag, "=")+1:] }

func TestAnArchiveIsEncryptedInPlaceAndHoldsNoPlainText(t *testing.T) {
	t.Parallel()
	harness.TheseVersions(t, oneOfEachFlavour, func(t *testing.T, v harness.Version) {
		bucket, key := harness.NewBucket(t), harness.NewKey(t)
		r := newRelayFixture(t, borrowWithTable(t, v), "--bucket", bucket.URL, "--upload-every", "100ms", "--keep-local", "3kB")
		markedTraffic(t, r.primary, 1)
		r.catchUp(t)
		r.relay.WaitUploaded(t)
		r.relay.Stop(t)
		if len(filesWithMarker(t, r.relay.Dir)) < 2 || len(filesWithMarker(t, bucket.Download(t))) < 3 {
			t.Fatal("the search does not find the marker in a plain archive")
		}
		newest := filepath.Join(r.relay.Dir, r.primary.End(t).File)
		stored, err := os.ReadFile(newest)
		harness.Check(t, errors.Join(err, os.WriteFile(newest, append(stored, "a torn "+marker...), 0o600)))

		requireMentions(t, runCommand(t, "import", r.relay.Dir, r.primary.DataDir, key).Stderr, "is not encrypted")
		stray := harness.BinlogdCommand(t, "serve", r.relay.Dir, "--keep-within=9d", "--check")
		stray.Env = append(stray.Env, "BINLOGD_ENCRYPTION_KEY_FILE="+keyPath(key))
		if output, _ := stray.CombinedOutput(); !bytes.Contains(output, []byte("is not encrypted")) {
			t.Errorf("with a key from the environment: %s", output)
		}

		r.relay.Args = append(r.relay.Args, key, "--keep-local", "off", "--compress-after", "0")
		r.relay.Start(t)
		markedTraffic(t, r.primary, 2)
		r.catchUp(t)
		first := r.relay.WaitCold(t, func(s harness.ColdStatus) bool { return s.Verdict == "healthy" && s.Encryption.Key != "" }).Encryption.Key

		harness.MustRun(t, harness.BinlogdCommand(t, "keygen", "-o", keyPath(key), "--add"))
		r.relay.Signal(t, syscall.SIGHUP)
		r.relay.WaitLog(t, "reloaded")
		markedTraffic(t, r.primary, 3)
		r.catchUp(t)
		r.relay.WaitCold(t, func(s harness.ColdStatus) bool { return s.Encryption.Key != first && len(s.Encryption.KeysInUse) == 2 })
		r.requireRebuilt(t, harness.AutoPosition)
		r.relay.WaitUploaded(t)
		r.relay.Stop(t)

		cache := t.TempDir()
		for _, archive := range []string{r.relay.Dir, bucket.URL} {
			requireMentions(t, runCommand(t, "events", archive, key, "--rows", "--state-dir", cache).Stdout, marker+"_column")
			requireExit(t, runCommand(t, "verify", archive, key), 0)
			for _, wrong := range [][]string{nil, {harness.NewKey(t)}} {
				if result := runCommand(t, append([]string{"verify", archive}, wrong...)...); result.ExitCode != 1 ||
					!strings.Contains(result.Stderr, "--encryption-key-file") || strings.Contains(result.Stdout+result.Stderr, "corrupt") {
					t.Errorf("with a missing key: %+v", result)
				}
			}
		}
		objects := bucket.Download(t)
		if found := filesWithMarker(t, r.relay.Dir, objects, cache); found != nil {
			t.Errorf("the marker is in %v", found)
		}

		name, recovered := harness.BinlogNames(t, r.primary.DataDir)[0], filepath.Join(t.TempDir(), "binlog")
		harness.MustRun(t, exec.Command("sh", "-c", `"$0" -d -i "$1" "$2" | zstd -d -o "$3"`,
			harness.Tool(t, "age", "age"), keyPath(key), filepath.Join(objects, "files", name+".zst.age"), recovered))
		requireMirrorFile(t, recovered, filepath.Join(r.primary.DataDir, name))

		// The key does not help with a file that age itself has encrypted, so asking for it again would be no advice.
		harness.MustRun(t, exec.Command(harness.Tool(t, "age", "age"), "-e", "-i", keyPath(key), "-o", recovered+".age", recovered))
		requireMentions(t, runCommand(t, "events", recovered+".age", key).Stderr, "age -d")

		// A lost disk is replaced from the encrypted bucket, and a relay of the result needs a key too.
		r.relay.Dir = filepath.Join(t.TempDir(), "new")
		r.relay.Start(t)
		r.requireRebuilt(t, harness.AutoPosition)
		harness.Relay(t, r.relay.Endpoint).WaitLog(t, "encrypts its binlogs")
	})
}

func TestACorruptFileIsRepairedFromTheBucket(t *testing.T) {
	harness.Parallel(t)
	primary, bucket, key := borrowWithTable(t, harness.MySQL84), harness.NewBucket(t), harness.NewKey(t)
	markedTraffic(t, primary, 1)
	archive := filepath.Join(t.TempDir(), "archive")
	harness.MustRun(t, harness.BinlogdCommand(t, "import", archive, primary.DataDir, key))
	writer := harness.NewBinlogd(t, archive, key, "--bucket", bucket.URL, "--upload-every", "100ms")
	writer.StateDir = ""
	writer.Start(t)
	writer.WaitUploaded(t)
	writer.Stop(t)

	names := harness.BinlogNames(t, archive)
	for i, name := range names[:2] {
		stored, err := os.ReadFile(filepath.Join(archive, name))
		stored[[]int{40, len(stored) - 100}[i]] ^= 1 // the key's ID, and an event
		harness.Check(t, errors.Join(err, os.WriteFile(filepath.Join(archive, name), stored, 0o600)))
	}
	result := runCommand(t, "verify", archive, key)
	requireExit(t, result, 1)
	requireMentions(t, result.Stdout, names[0], names[1], "authentication")

	writer.Start(t)
	harness.Eventually(t, func() error {
		if result := runCommand(t, "verify", archive, key); result.ExitCode != 0 {
			return errors.New(result.Stdout)
		}
		return nil
	})
	if got := harness.BinlogNames(t, archive); !slices.Equal(got, names) {
		t.Errorf("the directory has %v, want %v", got, names)
	}

	// Whoever lacks the key can still write a plain file.
	writer.Stop(t)
	plain, err := os.ReadFile(filepath.Join(primary.DataDir, names[0]))
	harness.Check(t, errors.Join(err, os.WriteFile(filepath.Join(archive, names[0]), plain, 0o600)))
	requireExit(t, runCommand(t, "verify", archive, key), 1)
}
