package query

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"
	"github.com/sirupsen/logrus/hooks/test"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/internal/status"
	"github.com/binlogd/binlogd/internal/transform"
	"github.com/binlogd/binlogd/protocol/binlog"
)

const (
	recorded = "../../../testdata/recorded/"
	ownUUID  = "3e11fa47-71ca-11e1-9e33-c80aa9429562"
)

func newSession(t testing.TB, recording string) *Session {
	t.Helper()
	archive, err := binlogstore.Open(t.Context(), recorded+recording+"/logs", binlogstore.Options{StateDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = archive.Close() })
	log, _ := test.NewNullLogger()
	tracker := schema.NewTracker(archive, schema.TrackerConfig{Log: log})
	definitions := func(ctx context.Context, end binlog.Position, _ bool) (*View, error) {
		history, err := tracker.History(ctx, end)
		return &View{View: transform.View{History: history}, At: end, Current: func(name table.Name, _ Question) (schema.Table, bool, error) {
			found, exists := history.Table(name, end)
			return found, exists, nil
		}}, err
	}
	return NewSession(Server{
		Settings: tracker.Settings,
		Archive:  archive, ID: 99, UUID: ownUUID, Port: 3307,
		Replicas:  func() []Replica { return []Replica{{ServerID: 2, Host: "db2", Port: 3306, UUID: "its-uuid"}} },
		Counters:  func() Counters { return Counters{Uptime: time.Minute, Connected: 3} },
		Processes: func() []Process { return nil },
		Source:    func() *status.Source { return nil },
		IsAdmin:   func(string) bool { return false },
		Kill: func(user string, id uint32) error {
			return map[string]error{"repl 9": ErrNotOwner, "repl 10": ErrNoSuchConnection}[fmt.Sprint(user, " ", id)]
		},
	}, Client{ID: 7, User: "repl", Host: "10.0.0.2", Log: log, Definitions: definitions})
}

func execute(t *testing.T, s *Session, sql string) *sqltypes.Result {
	t.Helper()
	result, err := s.Execute(t.Context(), sql)
	if err != nil {
		t.Fatalf("%.80s: %v", sql, err)
	}
	return result
}

// rowsText prints a result as `mysql --batch --skip-column-names` does.
func rowsText(result *sqltypes.Result) string {
	var lines []string
	for _, row := range result.Rows {
		var cells []string
		for _, v := range row {
			if v.IsNull() {
				v = text("NULL")
			}
			cells = append(cells, strings.ReplaceAll(v.ToString(), "\n", `\n`))
		}
		lines = append(lines, strings.Join(cells, "\t"))
	}
	return strings.Join(lines, "\n")
}

func headerRow(result *sqltypes.Result) string {
	var names []string
	for _, field := range result.Fields {
		names = append(names, field.Name)
	}
	return strings.Join(names, "\t")
}

func wantRows(t *testing.T, s *Session, sql, want string) {
	t.Helper()
	if got := rowsText(execute(t, s, sql)); got != want {
		t.Errorf("%s\n got: %q\nwant: %q", sql, got, want)
	}
}

func wantError(t *testing.T, s *Session, sql string, number int) {
	t.Helper()
	_, err := s.Execute(t.Context(), sql)
	if refusal, ok := err.(*mysql.SQLError); !ok || refusal.Num != number { //nolint:errorlint // vitess does not unwrap
		t.Errorf("%.80s: got %v, want a bare error %d", sql, err, number)
	}
}

func readText(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSuffix(string(data), "\n")
}

// The file holds an expression, and then the column name and the value that MySQL 8.4.2 gave for it.
func TestExpressionsAnswerAsMySQLDoes(t *testing.T) {
	s := newSession(t, "mysql-8.4-gtid")
	for line := range strings.SplitSeq(readText(t, "testdata/expressions.tsv"), "\n") {
		expression, want, _ := strings.Cut(line, "\t")
		result := execute(t, s, "SELECT "+expression)
		if got := headerRow(result) + "\t" + rowsText(result); got != want {
			t.Errorf("%s: got %q, want %q", expression, got, want)
		}
	}
}

// A conversation pairs statements with their rows.
type conversation [][2]string

var conversations = map[string]conversation{
	"mysql-8.4-gtid": {
		{"SELECT UNIX_TIMESTAMP() > 1700000000", "1"},
		{"SELECT @@GLOBAL.SERVER_ID", "99"},
		{"SET @master_binlog_checksum = @@global.binlog_checksum, @source_binlog_checksum = @@global.binlog_checksum", ""},
		{"SELECT @source_binlog_checksum", "CRC32"},
		{"SELECT @@GLOBAL.SERVER_UUID", ownUUID},
		{"SELECT @@global.rpl_semi_sync_source_enabled", "0"},
		{"SHOW VARIABLES WHERE Variable_name IN ('rpl_semi_sync_master_enabled', 'RPL_SEMI_SYNC_SOURCE_ENABLED')",
			"rpl_semi_sync_master_enabled\tOFF\nrpl_semi_sync_source_enabled\tOFF"},
		{"show global variables like 'rds\\_%'", ""},
		{"/* hello */ select /* again */VERSION() AS version ;;", "8.4.2-binlogd"},
		{"use information_schema", ""},
		{"select DATABASE(), USER(), connection_id() limit 1", "information_schema\trepl@10.0.0.2\t7"},
		{"select 1 limit 0", ""},
		{"select 1 limit 1, 1", ""},
		{"select 1 from dual where 2 < 1", ""},
		{"/*!40101 SET NAMES latin1 */", ""},
		{"select @@character_set_client, @@global.character_set_client", "latin1\tutf8mb4"},
		{"set names default", ""},
		{"select @@character_set_results", "utf8mb4"},
		{"set autocommit=off, sql_mode = concat(@@sql_mode,'ANSI'), session custom = ROW_ONLY", ""},
		{"select @@autocommit, @@sql_mode, @@custom", "0\tANSI\tROW_ONLY"},
		{"/*!40101 SET @note = 'a=row,', binlog_format := row, optimizer_switch = ALL */", ""},
		{"select @note, @@binlog_format, @@optimizer_switch", "a=row,\trow\tALL"},
		{"SHOW SESSION VARIABLES LIKE 'autocommit'", "autocommit\tOFF"},
		{"SHOW GLOBAL VARIABLES LIKE 'autocommit'", "autocommit\tON"},
		{"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", ""},
		{"SHOW REPLICAS", "2\tdb2\t3306\t99\tits-uuid"},
		{"KILL CONNECTION 8", ""},
	},
	"mariadb-10.11": {
		{"SHOW VARIABLES LIKE 'SERVER_ID'", "server_id\t99"},
		{"SHOW VARIABLES LIKE 'rpl_semi_sync_master_enabled'", "rpl_semi_sync_master_enabled\tOFF"},
		{"SET @slave_connect_state='0-1-2'", ""},
		{"SELECT VERSION()", "10.11.19-MariaDB-binlogd"},
		{"SHOW SLAVE HOSTS", "2\tdb2\t3306\t99"},
		{"KILL 8", ""},
	},
}

func TestConversations(t *testing.T) {
	for recording, turns := range conversations {
		s := newSession(t, recording)
		for _, turn := range turns {
			wantRows(t, s, turn[0], turn[1])
		}
	}
}

func TestUserVariables(t *testing.T) {
	s := newSession(t, "mysql-8.4-gtid")
	execute(t, s, "SET @Master_Heartbeat_Period= 30000001024, @null := NULL, @empty = '', @a.b = 1, skip_replication = ON")
	wantError(t, s, "SET @half = 1, @other = @@no_such", mysql.ERUnknownSystemVariable)
	for name, want := range map[string]string{
		"master_heartbeat_PERIOD": "30000001024 true", "null": " false", "empty": " true", "a.b": "1 true", "half": " false",
		"@skip_replication": "1 true", "skip_replication": " false",
	} {
		if v, ok := s.UserVariable(name); fmt.Sprint(v, " ", ok) != want {
			t.Errorf("@%s is %q, %v; want %q", name, v, ok, want)
		}
	}
	s.Reset()
	wantRows(t, s, "SELECT @master_heartbeat_period", "NULL")
}

var refusals = map[string]int{
	" /* */ ;":                       mysql.EREmptyQuery,
	"select $$":                      mysql.ERParseError,
	"select nothing":                 mysql.ERBadFieldError,
	"select 'open":                   mysql.ERParseError,
	"select 1; select 2":             mysql.ERParseError,
	"SELECT @@no_such":               mysql.ERUnknownSystemVariable,
	"SELECT @@gtid_domain_id":        mysql.ERUnknownSystemVariable,
	"SELECT version(1)":              erWrongParamCount,
	"SELECT 9223372036854775807 + 1": mysql.ERDataOutOfRange,
	"SELECT * FROM mysql.user":       mysql.ERNotSupportedYet,
	"SELECT sleep(1)":                mysql.ERNotSupportedYet,
	"SELECT 1 UNION SELECT 2":        mysql.ERNotSupportedYet,
	"SHOW BINARY LOGS please":        mysql.ERNotSupportedYet,
	"RESET MASTER":                   mysql.ERNotSupportedYet,
	"SET GLOBAL wait_timeout = 1":    mysql.EROptionPreventsStatement,
	"SET server_id = 1":              mysql.ERIncorrectGlobalLocalVar,
	"SET PASSWORD = 'new'":           mysql.ERNotSupportedYet,
	"SELECT ?":                       mysql.ERParseError,
	"SELECT (SELECT 1 FROM t)":       mysql.ERNotSupportedYet,
	"SELECT GTID_SUBSET('x', '')":    erMalformedGTIDSet,
	"SHOW GRANTS FOR root@localhost": mysql.ERDBAccessDenied,
	"SHOW GRANTS FOR":                mysql.ERNotSupportedYet,
	"SHOW STATUS LIKE":               mysql.ERParseError,
	"SET STATEMENT a=1 FOR ;":        mysql.EREmptyQuery,
	"KILL 9":                         mysql.ERKillDenied,
	"KILL 10":                        mysql.ERNoSuchThread,
	"KILL 4294967304":                mysql.ERNoSuchThread,
}

func TestTheShellsProbeIsNotLogged(t *testing.T) {
	s := newSession(t, "mysql-8.4-gtid")
	log, logged := test.NewNullLogger()
	s.client.Log = log
	wantError(t, s, "select $$", mysql.ERParseError)
	wantError(t, s, "RESET MASTER", mysql.ERNotSupportedYet)
	if entries := logged.AllEntries(); len(entries) != 1 {
		t.Errorf("%d lines were logged, want that of the second statement alone", len(entries))
	}
}

func TestRefusalsLeaveTheSessionUsable(t *testing.T) {
	s := newSession(t, "mysql-8.4-gtid")
	for sql, number := range refusals {
		wantError(t, s, sql, number)
	}
	wantRows(t, s, "SELECT 1", "1")
}

func TestLimits(t *testing.T) {
	s := newSession(t, "mysql-8.4-gtid")
	execute(t, s, "SET @big = '"+strings.Repeat("x", 1<<17)+"'")
	execute(t, s, "SET @big = CONCAT(@big"+strings.Repeat(", @big", 7)+")") // 1 MiB
	var many []string
	for i := range maxVariables {
		many = append(many, fmt.Sprintf("@v%d=1", i))
	}
	for _, sql := range []string{
		"SELECT 1" + strings.Repeat("+1", maxDepth+1),
		"SELECT 1" + strings.Repeat(",1", maxTokens),
		"SELECT " + strings.Repeat("NOT ", 60_000) + "1",
		"SELECT '" + strings.Repeat("x", MaxStatementBytes) + "'",
		"SELECT @big" + strings.Repeat(",@big", 16),
		"SELECT @big IN (1" + strings.Repeat(",1", 100) + ")",
		"SELECT @big LIKE '" + strings.Repeat("%x", 100) + "'",
		"SELECT REPLACE(@big, 'x', @big)",
		"SET @big = CONCAT(@big, @big, @big, @big)",
		"SET " + strings.Join(many, ","),
	} {
		wantError(t, s, sql, mysql.EROutOfResources)
	}
}

func TestAnUnsupportedStatementIsLoggedWithoutItsStrings(t *testing.T) {
	s := newSession(t, "mysql-8.4-gtid")
	log, hook := test.NewNullLogger()
	s.client.Log = log
	wantError(t, s, "INSERT INTO t SET card='secret'", mysql.ERNotSupportedYet)
	if got, want := hook.LastEntry().Data["statement"], "INSERT INTO t SET card = ?"; got != want {
		t.Errorf("logged %q, want %q", got, want)
	}
}

func FuzzExecute(f *testing.F) {
	for _, turns := range conversations {
		for _, turn := range turns {
			f.Add(turn[0])
		}
	}
	for sql := range refusals {
		f.Add(sql)
	}
	for line := range strings.SplitSeq(readText(f, "testdata/expressions.tsv"), "\n") {
		f.Add("SELECT " + strings.Split(line, "\t")[0])
	}
	f.Add("select''") // makes the parser panic
	f.Add("SELECT binlog_gtid_pos('mariadb-bin.000002', 4)")
	s := newSession(f, "mariadb-10.11")
	f.Fuzz(func(t *testing.T, sql string) {
		s.Reset()
		result, err := s.Execute(t.Context(), sql)
		if (result == nil) == (err == nil) {
			t.Fatalf("got result %v with error %v", result, err)
		}
		for i := 0; err == nil && i < len(result.Rows); i++ {
			if len(result.Rows[i]) != len(result.Fields) {
				t.Fatalf("row %v does not fit the columns %q", result.Rows[i], headerRow(result))
			}
		}
	})
}
