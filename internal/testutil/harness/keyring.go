package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// StartWithKeyringComponent is [Start] for a MySQL that keeps its keys in a file, with component_keyring_file.
// The server looks for its components beside its program, so it runs from a copy of that.
func StartWithKeyringComponent(t testing.TB, v Version, keyring string, options ...string) *Server {
	t.Helper()
	s := newServer(t, v)
	t.Cleanup(func() { s.discard(t) })
	bin, plugins, library := filepath.Join(s.dir, "bin"), filepath.Join(s.dir, "plugin"), "component_keyring_file"
	s.program = filepath.Join(bin, "mysqld")
	Check(t, errors.Join(
		os.Mkdir(bin, 0o700), os.Mkdir(plugins, 0o700), copyFile(v.Program(t, "mysqld"), s.program), os.Chmod(s.program, 0o700),
		os.Symlink(filepath.Join(v.baseDir(t), "lib"), filepath.Join(s.dir, "lib")),
		os.Symlink(filepath.Join(v.PluginDir(t), library+".so"), filepath.Join(plugins, library+".so")),
		os.WriteFile(s.program+".my", fmt.Appendf(nil, `{"components": "file://%s"}`, library), 0o400),
		os.WriteFile(filepath.Join(plugins, library+".cnf"), fmt.Appendf(nil, `{"path": %q, "read_only": false}`, keyring), 0o400)))
	s.Start(t, append(options, "--plugin-dir="+plugins)...)
	return s
}
