package harness

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/checkout"
)

var build = sync.OnceValues(func() (string, error) {
	binary := filepath.Join(scratch, "binlogd")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", fmt.Sprint("-race=", detectRaces), "-o", binary, "./cmd/binlogd")
	cmd.Dir = checkout.Path()
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building binlogd: %w\n%s", err, output)
	}
	return binary, nil
})

// BinlogdCommand prepares any binlogd command, building the program on first use. The command has
// [Password] in BINLOGD_PASSWORD, a free port for HTTP, a cache directory of its own, and none of the user's BINLOGD_ or AWS_ variables.
// It asks no metadata service for credentials.
func BinlogdCommand(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	scratchDir(t)
	binary, err := build()
	Check(t, err)
	cmd := exec.Command(binary, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "BINLOGD_") || strings.HasPrefix(variable, "AWS_")
	})
	cmd.Env = append(cmd.Env, "AWS_EC2_METADATA_DISABLED=true", "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull, "AWS_CONFIG_FILE="+os.DevNull)
	cmd.Env = append(cmd.Env, bucketVariables()...)
	cmd.Env = append(cmd.Env, "BINLOGD_PASSWORD="+Password, "BINLOGD_HTTP="+Host+":0", "XDG_CACHE_HOME="+t.TempDir())
	if detectRaces {
		cmd.Env = append(cmd.Env, raceReporting(t))
	}
	return cmd
}

// NewKey returns the flag --encryption-key-file with a new key.
func NewKey(t testing.TB) (flag string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "archive.key")
	MustRun(t, BinlogdCommand(t, "keygen", "-o", path))
	return "--encryption-key-file=" + path
}

// A Binlogd is a running `binlogd serve`.
type Binlogd struct {
	Endpoint
	*Process

	// Dir is the directory served. The other fields may be changed before a Start.
	Dir string
	// StateDir is passed as --state-dir unless it is empty.
	StateDir string
	Args     []string
	// Env holds NAME=VALUE pairs that add to or override those of [BinlogdCommand].
	Env []string
	// Program, if not empty, is the path of another build to run.
	Program string
}

// Serve starts `binlogd serve dir` on a free port, with extra arguments, and returns once it listens.
// With --source the archive may still be empty then: see [Endpoint.WaitEnd].
func Serve(t testing.TB, dir string, args ...string) *Binlogd {
	t.Helper()
	b := NewBinlogd(t, dir, args...)
	b.Start(t)
	return b
}

// NewBinlogd is [Serve] without the start.
func NewBinlogd(t testing.TB, dir string, args ...string) *Binlogd {
	t.Helper()
	b := &Binlogd{Endpoint: Endpoint{Port: FreePort(t), User: User, Password: Password}, Dir: dir, Args: args}
	if !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--source") }) {
		b.StateDir = t.TempDir()
	}
	return b
}

var (
	printedPort = regexp.MustCompile(`(?:SOURCE|MASTER)_PORT *= *(\d+)\D`)
	// An empty archive has no statement for replicas yet.
	loggedPort = regexp.MustCompile(`holds no binlog yet.*address="[^"]*:(\d+)"`)
	loggedHTTP = regexp.MustCompile(` http="([^"]+)"`)
)

// Start starts binlogd, on the same port as before if it has run before.
func (b *Binlogd) Start(t testing.TB) {
	t.Helper()
	args := []string{"serve", b.Dir, "--listen", b.Addr()}
	if b.StateDir != "" {
		args = append(args, "--state-dir", b.StateDir)
	}
	cmd := BinlogdCommand(t, append(args, b.Args...)...)
	cmd.Path, cmd.Env = cmp.Or(b.Program, cmd.Path), append(cmd.Env, b.Env...)
	process := Background(t, cmd)
	b.Process = process
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("log of binlogd on port %d:\n%s", b.Port, lastLines(process.Stderr()))
		}
	})
	Eventually(t, func() (err error) {
		if !process.Running() {
			t.Fatal("binlogd exited while starting")
		}
		match := printedPort.FindStringSubmatch(process.Stdout())
		if match == nil {
			match = loggedPort.FindStringSubmatch(process.Stderr())
		}
		if match == nil {
			return errors.New("binlogd has printed no statement for replicas")
		}
		b.Port, err = strconv.Atoi(match[1])
		return err
	})
}

// HTTPAddr returns the HOST:PORT of the status pages, which changes with each start.
func (b *Binlogd) HTTPAddr(t testing.TB) string {
	t.Helper()
	b.WaitLog(t, ` http="`)
	return loggedHTTP.FindStringSubmatch(b.Stderr())[1]
}

// Stop sends SIGTERM and fails unless binlogd exits with status 0.
func (b *Binlogd) Stop(t testing.TB) {
	t.Helper()
	b.Signal(t, syscall.SIGTERM)
	if result := b.Wait(t); result.ExitCode != 0 {
		t.Fatalf("binlogd exited with status %d after SIGTERM", result.ExitCode)
	}
}

// Restart is [Binlogd.Stop] and then [Binlogd.Start].
func (b *Binlogd) Restart(t testing.TB) {
	t.Helper()
	b.Stop(t)
	b.Start(t)
}

// WaitLog waits until binlogd has logged this text.
func (b *Binlogd) WaitLog(t testing.TB, text string) {
	t.Helper()
	Eventually(t, func() error {
		if !strings.Contains(b.Stderr(), text) {
			return fmt.Errorf("binlogd has not logged %q", text)
		}
		return nil
	})
}
