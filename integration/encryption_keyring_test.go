package integration

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// startWithKeyring returns a server that can encrypt its binlogs, and its key file.
func startWithKeyring(t *testing.T, v harness.Version, options ...string) (_ *harness.Server, keyring string) {
	t.Helper()
	keyring = filepath.Join(t.TempDir(), "keyring")
	switch {
	case v.IsMariaDB():
		harness.Check(t, os.WriteFile(keyring, []byte("# binlogs\n1;"+strings.Repeat("5a0c", 16)+"\n"), 0o600))
		options = append(options, "--plugin-load-add=file_key_management", "--file-key-management-filename="+keyring, "--encrypt-binlog")
	case v == harness.MySQL80:
		options = append(options, "--early-plugin-load=keyring_file.so", "--keyring-file-data="+keyring)
	default:
		return harness.StartWithKeyringComponent(t, v, keyring, options...), keyring
	}
	return harness.Start(t, v, options...), keyring
}

func TestTheEncryptedBinlogsOfADeadServerAreRead(t *testing.T) {
	t.Parallel()
	harness.TheseVersions(t, []harness.Version{harness.MySQL80, harness.MySQL84, harness.MariaDB, harness.MariaDB118}, func(t *testing.T, v harness.Version) {
		options := map[harness.Version]string{harness.MariaDB: "--skip-networking=0", harness.MariaDB118: "--file-key-management-encryption-algorithm=aes_ctr"}
		primary, keyring := startWithKeyring(t, v, cmp.Or(options[v], "--binlog-encryption=ON"))
		primary.Exec(t, append(createTable, bulkyRow(1, 700_000), insertRow(2))...)
		markedTraffic(t, primary, 1)
		harness.Relay(t, primary.Endpoint).WaitLog(t, "encrypts its binlogs")
		fetched := harness.Relay(t, primary.Endpoint, "--allow-plaintext")
		primary.AwaitCheckpoint(t)
		fetched.WaitEnd(t, primary.End(t))
		want := primary.Checksums(t)
		primary.Kill()

		for _, command := range []string{"events", "verify", "ls"} {
			if result := runCommand(t, command, primary.DataDir); strings.Contains(result.Stdout, "DAMAGE") || !strings.Contains(result.Stdout+result.Stderr, "--keyring") {
				t.Errorf("without the keyring, %s gives %+v", command, result)
			}
		}
		requireMentions(t, runCommand(t, "verify", primary.DataDir, "--keyring", saved(t, "1;"+strings.Repeat("00", 32))).Stderr, "give the key file that its server had")
		cache, ring := t.TempDir(), "--keyring="+keyring
		requireMentions(t, runCommand(t, "events", primary.DataDir, ring, "--rows", "--state-dir", cache).Stdout, marker+"_column")

		oneFile := filepath.Join(primary.DataDir, harness.BinlogNames(t, fetched.Dir)[0])
		requireMentions(t, runCommand(t, "events", oneFile, ring).Stdout, "CREATE TABLE d.t")

		plain, encrypted, key := filepath.Join(t.TempDir(), "plain"), filepath.Join(t.TempDir(), "encrypted"), harness.NewKey(t)
		requireMentions(t, runCommand(t, "import", plain, primary.DataDir, ring).Stderr, "--allow-plaintext")
		harness.MustRun(t, harness.BinlogdCommand(t, "import", plain, primary.DataDir, ring, "--allow-plaintext"))
		for _, name := range harness.BinlogNames(t, fetched.Dir) { // which the server itself has decrypted
			requireMirrorFile(t, filepath.Join(plain, name), filepath.Join(fetched.Dir, name))
		}
		harness.MustRun(t, harness.BinlogdCommand(t, "import", encrypted, primary.DataDir, ring, key))
		if found := filesWithMarker(t, encrypted, cache); found != nil {
			t.Errorf("the marker is in %v", found)
		}
		target := harness.Borrow(t, v)
		r := &restoreFixture{target: target, login: target.Endpoint, archive: primary.DataDir, stateDir: t.TempDir()}
		r.restore(t, ring)
		r.requireTables(t, want)
	})
}

func TestFetchingStopsWhenTheSourceBeginsToEncrypt(t *testing.T) {
	harness.Parallel(t)
	primary, _ := startWithKeyring(t, harness.MySQL80)
	primary.Exec(t, createTable...)
	r := newRelayFixture(t, primary)
	primary.Exec(t, "SET GLOBAL binlog_encryption = ON", "CREATE TABLE d."+marker+" (id INT)", "SET GLOBAL binlog_encryption = OFF")
	r.relay.WaitCold(t, func(s harness.ColdStatus) bool {
		return s.Verdict == "failed" && strings.Contains(s.Cause, "--allow-plaintext")
	})
	r.relay.Stop(t)
	if found := filesWithMarker(t, r.relay.Dir); found != nil {
		t.Errorf("the marker is in %v", found)
	}
	primary.Exec(t, "SET sql_log_bin = 0", "CREATE USER unlisting IDENTIFIED BY 'p'", "GRANT REPLICATION SLAVE ON *.* TO unlisting")
	harness.Relay(t, harness.Endpoint{Port: primary.Port, User: "unlisting", Password: "p"}).WaitLog(t, "may have encrypted")
	r.relay.Args = append(r.relay.Args, harness.NewKey(t))
	r.relay.Start(t)
	r.requireRebuilt(t, harness.AutoPosition)
}

// After the restart, only the list of binlogs shows that a server with a keyring component has encrypted some.
func TestOlderEncryptedBinlogsAreNotFetchedAfterARestart(t *testing.T) {
	harness.Parallel(t)
	primary, _ := startWithKeyring(t, harness.MySQL84)
	primary.Exec(t, "SET GLOBAL binlog_encryption = ON", "CREATE DATABASE "+marker)
	primary.Restart(t)
	relay := harness.Relay(t, primary.Endpoint)
	relay.WaitLog(t, "has encrypted its")
	relay.Stop(t)
	if found := filesWithMarker(t, relay.Dir); found != nil {
		t.Errorf("the marker is in %v", found)
	}
}
