package harness

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// A Fleet is one `binlogd serve --config` whose file lists archives. They are in Dir or, if that is empty, beside the file.
type Fleet struct {
	*Binlogd
	// Config is the path of the file, and Defaults its top-level keys.
	Config, Defaults string
	// Archives are the running ones by name. Each has a port and a directory, and no process of its own.
	Archives map[string]*Binlogd
	entries  []fleetEntry
}

type fleetEntry struct{ name, keys string }

// NewFleet returns one without archives.
func NewFleet(t testing.TB) *Fleet {
	t.Helper()
	return &Fleet{Binlogd: &Binlogd{}, Config: filepath.Join(t.TempDir(), "binlogd.yaml"), Archives: map[string]*Binlogd{}}
}

// Add lists an archive, with further keys as in "semi-sync: true". It has a source unless that is the zero value.
func (f *Fleet) Add(t testing.TB, name string, source Endpoint, keys ...string) *Binlogd {
	t.Helper()
	a := &Binlogd{Endpoint: Endpoint{Port: FreePort(t), User: User, Password: Password}, Dir: filepath.Join(cmp.Or(f.Dir, filepath.Dir(f.Config)), name)}
	keys = append(keys, "dir: "+filepath.Join(f.Dir, name), fmt.Sprint("listen: ", a.Port))
	if source.Port != 0 {
		keys = append(keys, fmt.Sprintf("source: 'mysql://%s@%s'", source.User, source.Addr()))
	}
	f.Archives[name], f.entries = a, append(f.entries, fleetEntry{name, strings.Join(keys, "\n    ")})
	return a
}

// Remove takes an archive off the list.
func (f *Fleet) Remove(name string) {
	delete(f.Archives, name)
	f.entries = slices.DeleteFunc(f.entries, func(e fleetEntry) bool { return e.name == name })
}

// Write saves the configuration file.
func (f *Fleet) Write(t testing.TB) {
	t.Helper()
	var text strings.Builder
	text.WriteString(f.Defaults + "\narchives:\n")
	for _, e := range f.entries {
		fmt.Fprintf(&text, "  - name: %s\n    %s\n", e.name, e.keys)
	}
	Check(t, os.WriteFile(f.Config, []byte(text.String()), 0o600))
}

// Start saves the file, and returns once the status is served. The archives may still be starting.
func (f *Fleet) Start(t testing.TB) {
	t.Helper()
	f.Write(t)
	cmd := BinlogdCommand(t, "serve", "--config", f.Config)
	cmd.Env = slices.Concat(cmd.Env, f.Env, []string{"BINLOGD_SOURCE_PASSWORD=" + Password})
	process := Background(t, cmd)
	f.Process = process
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("log of the fleet:\n%s", lastLines(process.Stderr()))
		}
	})
	f.HTTPAddr(t)
}

// Reload saves the file, and sends SIGHUP.
func (f *Fleet) Reload(t testing.TB) {
	t.Helper()
	f.Write(t)
	f.Signal(t, syscall.SIGHUP)
}
