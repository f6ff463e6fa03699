package harness

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// A Server is a real mysqld or mariadbd. It logs rows to binlog.NNNNNN in its data directory, with
// GTIDs on and no fsync, and can be a primary and a replica at once. Its account may do anything.
type Server struct {
	Endpoint
	Version  Version
	DataDir  string
	ServerID uint32

	dir     string
	program string // unless it is the version's own
	options []string
	process *Process
	undo    []string // Statements that restore the globals which a test has changed.
}

// Server ids start above those of the recorded archives.
var serversMade atomic.Uint32

const firstServerID = 50_000

// Start starts a new, empty server with extra mysqld options, which override the harness's own.
// A test that needs no such option and no restart is quicker with [Borrow].
func Start(t testing.TB, v Version, options ...string) *Server {
	t.Helper()
	s := newServer(t, v)
	t.Cleanup(func() { s.discard(t) })
	s.Start(t, options...)
	return s
}

// StartWithBinlogs starts a real server on a copy of a directory of plain binlogs, so that it serves
// them as its own. As after any start, it adds one file. Its tables stay empty.
// It takes its server UUID from an auto.cnf beside them, if there is one.
func StartWithBinlogs(t testing.TB, v Version, dir string, options ...string) *Server {
	t.Helper()
	s := newServer(t, v)
	t.Cleanup(func() { s.discard(t) })
	names := CopyBinlogs(t, dir, s.DataDir)
	if err := copyFile(filepath.Join(dir, "auto.cnf"), filepath.Join(s.DataDir, "auto.cnf")); !os.IsNotExist(err) {
		Check(t, err)
	}
	base := strings.TrimSuffix(names[0], filepath.Ext(names[0]))
	index := "./" + strings.Join(names, "\n./") + "\n"
	Check(t, os.WriteFile(filepath.Join(s.DataDir, base+".index"), []byte(index), 0o600))
	s.Start(t, append([]string{"--log-bin=" + base}, options...)...)
	return s
}

func newServer(t testing.TB, v Version) *Server {
	t.Helper()
	template := v.template(t)
	id := firstServerID + serversMade.Add(1)
	dir := filepath.Join(scratchDir(t), fmt.Sprint(id))
	s := &Server{
		Endpoint: Endpoint{Port: FreePort(t), User: User, Password: Password},
		Version:  v, DataDir: filepath.Join(dir, "data"), ServerID: id, dir: dir,
	}
	Check(t, os.CopyFS(s.DataDir, os.DirFS(template)))
	Check(t, os.WriteFile(filepath.Join(dir, "init.sql"), []byte(accountSetup), 0o600))
	return s
}

// Start starts a stopped or killed server again, on the same port and data. Options add to the earlier ones.
func (s *Server) Start(t testing.TB, options ...string) {
	t.Helper()
	s.options = append(s.options, options...)
	args := slices.Concat(s.Version.storageOptions(t, s.DataDir), s.Version.runOptions(t), []string{
		"--port=" + s.port(), fmt.Sprint("--server-id=", s.ServerID), "--tmpdir=" + s.dir,
		"--socket=" + filepath.Join(s.dir, "sock"), "--pid-file=" + filepath.Join(s.dir, "pid"),
		"--init-file=" + filepath.Join(s.dir, "init.sql"),
	}, s.options)
	command := exec.Command(cmp.Or(s.program, s.Version.Program(t, "mysqld")), args...)
	command.Env = append(os.Environ(), "PATH="+os.Getenv("PATH")+":"+s.dir) // for Galera's state transfer
	process, err := spawn(command)
	Check(t, err)
	s.process = process
	Eventually(t, func() error {
		if !process.Running() {
			t.Fatalf("%s exited while starting:\n%s", s.Version.Name, lastLines(s.Log()))
		}
		// Nobody connects until the port is known to be this server's.
		if !strings.Contains(s.Log(), "ready for connections") {
			return errors.New(s.Version.Name + " is still starting")
		}
		return s.TryExec("DO 0")
	})
}

// Stop shuts the server down cleanly.
func (s *Server) Stop(t testing.TB) {
	t.Helper()
	s.process.Signal(t, syscall.SIGTERM)
	s.process.Wait(t)
}

// Kill is kill -9.
func (s *Server) Kill() { s.process.Kill() }

// Restart is [Server.Stop] and then [Server.Start].
func (s *Server) Restart(t testing.TB, options ...string) {
	t.Helper()
	s.Stop(t)
	s.Start(t, options...)
}

// PID returns the server's process id.
func (s *Server) PID() int { return s.process.PID() }

// Log returns the server's error log since it last started.
func (s *Server) Log() string { return s.process.Stderr() }

// Admin runs replication statements written as for MySQL 8.4; see [Version.Spell].
func (s *Server) Admin(t testing.TB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		s.Exec(t, s.Version.Spell(statement))
	}
}

// SysbenchCommand prepares sysbench against the database sbtest, which it creates if need be:
//
//	MustRun(t, s.SysbenchCommand(t, "oltp_write_only", "--table-size=1000", "prepare"))
//	load := Background(t, s.SysbenchCommand(t, "oltp_write_only", "--table-size=1000", "--time=0", "run"))
func (s *Server) SysbenchCommand(t testing.TB, workload string, args ...string) *exec.Cmd {
	t.Helper()
	program := Tool(t, "sysbench", "sysbench")
	if len(s.Query(t, "SHOW DATABASES LIKE 'sbtest'")) == 0 {
		s.Exec(t, "CREATE DATABASE sbtest")
	}
	return exec.CommandContext(t.Context(), program, append([]string{
		workload, "--db-driver=mysql", "--mysql-host=" + Host, "--mysql-port=" + s.port(),
		"--mysql-user=" + s.User, "--mysql-password=" + s.Password, "--rand-seed=1",
	}, args...)...)
}

func (s *Server) discard(t testing.TB) {
	if t.Failed() && s.process != nil {
		t.Logf("log of %s on port %d:\n%s", s.Version.Name, s.Port, lastLines(s.Log()))
	}
	s.destroy()
}

func (s *Server) destroy() {
	if s.process != nil {
		s.Kill()
	}
	_ = os.RemoveAll(s.dir)
}
