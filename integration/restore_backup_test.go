package integration

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// storeTraffic has enough transactions for a window, and blocks without the table sales.
func storeTraffic(first int) (statements []string) {
	for id := first; id < first+12; id++ {
		statements = append(statements, fmt.Sprintf("INSERT INTO store.items VALUES (%d, 'sku%[1]d', 1, 1, REPEAT('x', 40000))", id),
			"UPDATE store.log SET n = n + 1", insertRow(id))
	}
	return append(statements, fmt.Sprintf("INSERT INTO store.sales VALUES (%d, 1, 5)", first), "UPDATE store.sales SET amount = amount + 1")
}

// dumpToFile returns the path of a compressed dump of the origin.
func (r *restoreFixture) dumpToFile(t *testing.T, selection ...string) string {
	t.Helper()
	v, position := r.origin.Version, "--source-data=1"
	if v == harness.MySQL57 || v.IsMariaDB() {
		position = "--master-data=1"
	}
	dump := harness.MustRun(t, v.ClientCommand(t, "mysqldump", r.origin.Endpoint, append([]string{"--single-transaction", position}, selection...)...))
	path := filepath.Join(t.TempDir(), "backup.sql.gz")
	harness.Check(t, os.WriteFile(path, binlogtest.Pipe(t, "gzip", []byte(dump)), 0o600))
	return path
}

func eachRestoreFixture(t *testing.T, test func(*testing.T, *restoreFixture)) {
	t.Helper()
	eachPolicyVersion(t, func(t *testing.T, v harness.Version) {
		for _, gtids := range []bool{true, false} {
			if gtids || !v.IsMariaDB() {
				t.Run(fmt.Sprint("gtids=", gtids), func(t *testing.T) {
					r := borrowRestoreFixture(t, v, gtids)
					r.origin.Exec(t, createStore...)
					test(t, r)
				})
			}
		}
	})
}

func TestOneCommandLoadsABackupAndRollsItForward(t *testing.T) {
	eachRestoreFixture(t, func(t *testing.T, r *restoreFixture) {
		backup := "--backup=" + r.dumpToFile(t, "--databases", "store", "d")
		r.origin.Exec(t, storeTraffic(100)...)
		before := r.origin.Checksums(t)
		stop := "--stop-before=" + r.commit(t, storeTraffic(200)...)
		requireMentions(t, runCommand(t, "verify", r.archive, backup).Stdout, "ecover")

		r.target.Exec(t, "SET sql_log_bin = 0", "CREATE DATABASE store", "CREATE TABLE store.sales (precious INT)")
		requireMentions(t, r.refuse(t, backup), "already has store.sales", "--overwrite")
		r.restore(t, backup, stop, "--overwrite", "--dry-run")
		r.restore(t, backup, stop, "--overwrite", "--fast")
		r.requireTables(t, before)
		r.restore(t, backup, "--fast")
		r.requireTables(t, r.origin.Checksums(t))
		if has := r.target.GTIDs(t); !r.origin.Version.IsMariaDB() && !strings.Contains(has, r.origin.GTIDs(t)) {
			t.Errorf("the target has the GTIDs %s, and the origin %s", has, r.origin.GTIDs(t))
		}
	})
}

func TestOneTableIsRestoredIntoAScratchDatabase(t *testing.T) {
	eachRestoreFixture(t, func(t *testing.T, r *restoreFixture) {
		backup := "--backup=" + r.dumpToFile(t, "store")
		r.origin.Exec(t, storeTraffic(100)...)
		r.origin.Exec(t, "ALTER TABLE store.sales ADD note TEXT", "UPDATE store.sales SET note = 'kept'", "ALTER TABLE store.sales DROP note")
		r.origin.Exec(t, append(storeTraffic(200)[:36], "UPDATE store.items SET note = REPEAT('y', 40000) WHERE id = 1", "CREATE TABLE d.after (id INT)",
			"SET binlog_format = STATEMENT", "UPDATE store.log SET n = 0")...)
		want := r.origin.Query(t, "SELECT * FROM store.sales")
		stop := "--stop-before=" + r.commit(t, "DELETE FROM store.items WHERE id = 2")
		partial := []string{backup, "--include=store.sales", "--rename-db=store=scratch_of_today"}

		requireMentions(t, r.refuse(t, backup, "--include=store.sale", "--rename-db=stroe=scratch"), "--include store.sale matches no table", "--rename-db stroe")
		if r.origin.Version != harness.MySQL96 { // which logs cascades
			requireMentions(t, r.refuse(t, partial...), "store.items is excluded, and its foreign key may have changed rows of store.sales")
		}
		plan := r.restore(t, append(partial, stop)...)
		requireMentions(t, plan, "that may have the tables",
			map[bool]string{true: "Done: applied 80 transactions", false: "Done: applied at least"}[r.gtids && !r.origin.Version.IsMariaDB()])
		requireSameItems(t, r.target.Query(t, "SELECT * FROM scratch_of_today.sales"), want)
		requireSameItems(t, slices.Collect(maps.Keys(r.target.Checksums(t))), []string{"scratch_of_today.sales"})

		// The dump of one database restores that one.
		r.target.Reset(t)
		r.target.SetGTIDMode(t, r.gtids)
		r.restore(t, backup)
		tables := r.origin.Checksums(t)
		maps.DeleteFunc(tables, func(name, _ string) bool { return strings.HasPrefix(name, "d.") })
		r.requireTables(t, tables)
	})
}

func TestADumpOfOneDatabaseKeepsItsCharacterSet(t *testing.T) {
	eachRestoreFixture(t, func(t *testing.T, r *restoreFixture) {
		r.origin.Exec(t, "CREATE DATABASE legacy CHARACTER SET cp1251", "CREATE TABLE legacy.old (id INT)", "FLUSH BINARY LOGS")
		r.origin.AwaitCheckpoint(t)
		backup := "--backup=" + r.dumpToFile(t, "legacy")
		r.restore(t, backup) // which nothing follows yet
		r.origin.Exec(t, "SET NAMES utf8mb4", "CREATE TABLE legacy.new (s TEXT)", "INSERT INTO legacy.new VALUES ('чай')")
		r.restore(t, backup)
		const query = "SELECT HEX(s), CHARSET(s) FROM legacy.new"
		requireSameItems(t, r.target.Query(t, query), r.origin.Query(t, query))

		r.target.Reset(t)
		r.target.SetGTIDMode(t, r.gtids)
		r.origin.Exec(t, "PURGE BINARY LOGS TO '"+r.origin.End(t).File+"'")
		requireMentions(t, r.refuse(t, backup), "default character set of `legacy`")
		r.target.Exec(t, "SET sql_log_bin = 0", "CREATE DATABASE legacy CHARACTER SET cp1251", "CREATE TABLE legacy.new (id INT)")
		requireMentions(t, r.refuse(t, backup, "--overwrite"), "already has legacy.new")
	})
}

func TestADumpOfAllDatabasesBringsItsAccounts(t *testing.T) {
	eachPolicyVersion(t, func(t *testing.T, v harness.Version) {
		r := newRestoreFixture(t, harness.Borrow(t, v), harness.Start(t, v), true)
		r.origin.Exec(t, "CREATE USER app")
		backup := "--backup=" + r.dumpToFile(t, "--all-databases")
		r.origin.Exec(t, "GRANT INSERT ON d.* TO app", insertRow(1))
		requireMentions(t, r.refuse(t, backup), "already has the account "+harness.User)
		r.target.Exec(t, "SET sql_log_bin = 0", "CREATE USER dba IDENTIFIED BY '"+harness.Password+"'", "GRANT ALL ON *.* TO dba")
		r.login.User = "dba"
		requireMentions(t, r.refuse(t, backup, "--overwrite"), "lacks dba")
		r.login.User = harness.User
		r.restore(t, backup, "--overwrite", "--fast")
		r.requireTables(t, r.origin.Checksums(t))
		requireSameItems(t, r.target.Query(t, "SHOW GRANTS FOR app"), r.origin.Query(t, "SHOW GRANTS FOR app"))

		dump := harness.MustRun(t, v.ClientCommand(t, "mysqldump", r.origin.Endpoint, "--skip-comments", "--databases", "d"))
		cut, _, _ := strings.Cut(dump, "INSERT")
		requireMentions(t, runCommand(t, "verify", r.archive, "--backup", saved(t, cut)).Stderr, "may be truncated")
	})
}

func TestADumpWithoutTheTriggersThatTheRangeFiresIsRefused(t *testing.T) {
	eachPolicyVersion(t, func(t *testing.T, v harness.Version) {
		r := borrowRestoreFixture(t, v, true)
		r.origin.Exec(t, "USE d", "CREATE TABLE sales (n INT)", "CREATE TABLE audit (n INT)",
			"CREATE TRIGGER noted AFTER INSERT ON sales FOR EACH ROW INSERT INTO audit VALUES (NEW.n)")
		whole, bare := "--backup="+r.dumpToFile(t, "d"), "--backup="+r.dumpToFile(t, "--skip-triggers", "d")
		r.origin.Exec(t, "SET binlog_format = STATEMENT", "INSERT INTO d.sales VALUES (1)")
		for _, selection := range []string{"--include=d.*", "--include=d.audit"} {
			requireMentions(t, r.refuse(t, bare, selection), "the trigger `noted` on d.sales, which the backup lacks")
		}
		r.restore(t, whole)
		r.requireRestored(t)
	})
}

func TestABackupOfMariaDBBackupIsRolledForward(t *testing.T) {
	harness.Parallel(t)
	r := newRestoreFixture(t, harness.Start(t, harness.MariaDB), harness.Start(t, harness.MariaDB), true)
	r.origin.Exec(t, append(createStore[:len(createStore):len(createStore)], storeTraffic(100)...)...)
	dir := t.TempDir()
	backup := func(args ...string) {
		harness.MustRun(t, exec.Command(harness.Tool(t, "backup-tools", "mariadb-backup"), append([]string{"--no-defaults", "--target-dir=" + dir}, args...)...))
	}
	backup("--backup", "--host="+harness.Host, fmt.Sprint("--port=", r.origin.Port), "--user="+harness.User, "--password="+harness.Password)
	r.origin.Exec(t, storeTraffic(200)...)
	backup("--prepare")
	r.target.Stop(t)
	harness.Check(t, os.RemoveAll(r.target.DataDir))
	backup("--copy-back", "--datadir="+r.target.DataDir)
	r.target.Start(t)

	requireExit(t, runCommand(t, "verify", r.archive, "--backup", dir), 0)
	r.restore(t, "--backup", dir, "--fast")
	r.requireRestored(t)
}

func TestABackupOfMydumperIsRolledForward(t *testing.T) {
	t.Parallel()
	harness.TheseVersions(t, []harness.Version{harness.MySQL80, harness.MariaDB}, func(t *testing.T, v harness.Version) {
		r, dir := borrowRestoreFixture(t, v, true), t.TempDir()
		r.origin.Exec(t, createStore...)
		run := func(program string, s *harness.Server, args ...string) {
			login := []string{"--defaults-file=" + saved(t, "[client]\n"), "-h", harness.Host, "-P", fmt.Sprint(s.Port), "-u", harness.User, "-p", harness.Password}
			harness.MustRun(t, exec.Command(harness.Tool(t, "backup-tools", program), append(login, args...)...))
		}
		run("mydumper", r.origin, "--regex", `^(d|store)\.`, "-o", dir)
		r.origin.Exec(t, storeTraffic(100)...)
		run("myloader", r.target, "-d", dir)
		r.restore(t, "--backup", dir)
		r.requireRestored(t)

		requireMentions(t, runCommand(t, "verify", harness.Borrow(t, harness.MySQL84).DataDir, "--backup", dir).Stderr, "from another server")
	})
}

func TestTheStartIsReadFromABackupToolsMetadata(t *testing.T) {
	eachRestoreFixture(t, func(t *testing.T, r *restoreFixture) {
		r.origin.AwaitCheckpoint(t)
		at, gtids, dir := r.origin.End(t), r.origin.GTIDs(t), t.TempDir()
		options := []string{"--databases", "store", "d"}
		if !r.origin.Version.IsMariaDB() {
			options = append(options, "--set-gtid-purged=OFF")
		}
		r.dump = "SET sql_log_bin = 0;\n" + harness.MustRun(t, r.origin.Version.ClientCommand(t, "mysqldump", r.origin.Endpoint, options...))
		harness.Check(t, os.WriteFile(filepath.Join(dir, "xtrabackup_binlog_info"), fmt.Appendf(nil, "%s\t%d\t%s\n", at.File, at.Offset, gtids), 0o600))
		r.origin.Exec(t, storeTraffic(100)...)
		before := r.origin.Checksums(t)
		stop := "--stop-before=" + r.commit(t, storeTraffic(200)...)

		requireMentions(t, r.refuse(t, "--backup", dir), "the target has no tables")
		r.load(t)
		r.restore(t, "--backup", dir, stop)
		r.requireTables(t, before)
		r.restore(t, "--backup", dir)
		r.requireRestored(t)
	})
}
