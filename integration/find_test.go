package integration

import (
	"bufio"
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/checkout"
	"github.com/binlogd/binlogd/internal/testutil/harness"
)

type foundTable struct {
	Database, Table            string
	Inserted, Updated, Deleted int
}

type foundTransaction struct {
	GTID, Position, Time string
	Possible             string `json:"possible_match"`
	Tables               []foundTable
}

func findTransactions(t *testing.T, dir string, args ...string) (all []foundTransaction) {
	t.Helper()
	for line := range strings.Lines(harness.MustRun(t, harness.BinlogdCommand(t, append([]string{"find", archiveOf(t, dir), "--json"}, args...)...))) {
		var found foundTransaction
		harness.Check(t, json.Unmarshal([]byte(line), &found))
		all = append(all, found)
	}
	return all
}

var decodedRow = regexp.MustCompile("(?m)^### (INSERT|UPDATE|DELETE)[A-Z ]*`(.*)`\\.`(.*)`$")

// requireRowTotals compares find's totals with the rows that the stock tool prints.
func requireRowTotals(t *testing.T, v harness.Version, dir string, files []string) {
	t.Helper()
	stock := exec.CommandContext(t.Context(), v.Program(t, "mysqlbinlog"), append([]string{"--no-defaults", "-v", "--base64-output=decode-rows"}, files...)...)
	stock.Dir = dir
	want, got := map[string]int{}, map[string]int{}
	for _, row := range decodedRow.FindAllStringSubmatch(harness.MustRun(t, stock), -1) {
		want[fmt.Sprint(row[1:])]++
	}
	// MySQL's tool leaves an event at its first geometry. The recorded workloads insert three rows.
	if shapes := "[INSERT types shapes]"; want[shapes] > 0 {
		want[shapes] = 3
	}
	for _, table := range findTransactions(t, dir, "--summary")[0].Tables {
		for verb, rows := range map[string]int{"INSERT": table.Inserted, "UPDATE": table.Updated, "DELETE": table.Deleted} {
			if rows > 0 {
				got[fmt.Sprint([]string{verb, table.Database, table.Table})] = rows
			}
		}
	}
	if len(want) == 0 || !maps.Equal(got, want) {
		t.Errorf("find counts %v\nthe stock tool %v", got, want)
	}
}

func TestFindCountsRowsAsTheStockToolsDo(t *testing.T) {
	for recording, v := range map[string]harness.Version{
		"mysql-5.7-gtid": harness.MySQL84, "mysql-8.0-row": harness.MySQL84, "mysql-8.4-gtid": harness.MySQL84,
		"mysql-8.4-compressed": harness.MySQL84, "mysql-9.6-gtid": harness.MySQL96, "mariadb-10.11": harness.MariaDB,
	} {
		t.Run(recording, func(t *testing.T) {
			dir := checkout.Path("testdata", "recorded", recording, "logs")
			files, err := filepath.Glob(filepath.Join(dir, "*.0*"))
			harness.Check(t, err)
			requireRowTotals(t, v, dir, files)
		})
	}
}

func TestFindNamesAMassDeleteAmidLoad(t *testing.T) {
	eachMainVersion(t, func(t *testing.T, v harness.Version) {
		primary := harness.Borrow(t, v)
		sysbench := func(args ...string) {
			harness.MustRun(t, primary.SysbenchCommand(t, "oltp_write_only", append([]string{"--tables=2", "--table-size=12000"}, args...)...))
		}
		sysbench("prepare")
		sysbench("--time=0", "--events=500", "run")
		before, history := primary.End(t), primary.GTIDs(t)
		primary.Exec(t, "DELETE FROM sbtest.sbtest2 ORDER BY id LIMIT 10000")
		executed := primary.GTIDs(t)
		sysbench("--time=0", "--events=500", "run")

		found := findTransactions(t, primary.DataDir, "--table", "sbtest.sbtest2", "--min-rows", "10000")
		if len(found) != 1 || len(found[0].Tables) != 1 {
			t.Fatalf("found %+v, want one transaction on one table", found)
		}
		accident := found[0]
		// MySQL's set ends in :1-N, and MariaDB's is the GTID itself.
		if accident.GTID != strings.Replace(executed, ":1-", ":", 1) || accident.Position != before.String() || accident.Possible != "" ||
			accident.Tables[0] != (foundTable{Database: "sbtest", Table: "sbtest2", Deleted: 10000}) {
			t.Errorf("found %+v; the server logged it at %s, which brought it to %s", accident, before, executed)
		}
		for _, pasted := range [][]string{
			{"--gtids", accident.GTID},
			{"--from", accident.Position, "--stop-after", accident.GTID},
			{"--after", history, "--stop-after", accident.Position},
			{"--from", accident.Time, "--type", "delete", "--min-rows", "2"},
		} {
			if again := findTransactions(t, primary.DataDir, pasted...); len(again) != 1 || again[0].GTID != accident.GTID {
				t.Errorf("%v finds %d transactions, want the accident alone", pasted, len(again))
			}
		}
		requireRowTotals(t, v, primary.DataDir, harness.BinlogNames(t, primary.DataDir))
		requireQuietEndOnClosedPipe(t, harness.BinlogdCommand(t, "find", primary.DataDir, "--json"))
	})
}

// requireQuietEndOnClosedPipe needs a command that prints more than a pipe holds.
func requireQuietEndOnClosedPipe(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	pipe, err := cmd.StdoutPipe()
	harness.Check(t, err)
	harness.Check(t, cmd.Start())
	_, err = bufio.NewReader(pipe).ReadString('\n')
	harness.Check(t, err)
	harness.Check(t, pipe.Close())
	if err := cmd.Wait(); err != nil || stderr.Len() > 0 {
		t.Errorf("on a closed pipe it ended with %v, and said %q", err, &stderr)
	}
}

// The same work is logged as rows, in which the server itself names the tables that
// changed, and as statements.
func TestFindSeesTheSameTablesInStatementsAsInRows(t *testing.T) {
	harness.TheseVersions(t, []harness.Version{harness.MySQL84, harness.MariaDB}, func(t *testing.T, v harness.Version) {
		primary := harness.Borrow(t, v)
		work := []string{
			"INSERT /* INTO b */ a VALUES (1, 1), (2, 2), (3, 3), (4, 4)",
			"REPLACE INTO `b` SELECT * FROM a",
			"UPDATE a x JOIN b y USING (id) SET y.n = y.n + x.n",
			"UPDATE a b, b a SET b.n = 7 WHERE a.id = b.id",
			"UPDATE a, b SET a.n = 8, b.n = 9 WHERE a.id = b.id",
			"UPDATE (SELECT 1 AS id) s JOIN a USING (id) SET n = 10",
			"DELETE b FROM a JOIN b USING (id) WHERE a.id = 1",
			"DELETE FROM a USING a, b WHERE a.id = b.id AND b.id = 2",
			"DELETE FROM /*!99999 b */ /*!50000 a */ WHERE id = 3",
			"SET sql_mode = 'ANSI_QUOTES'", `DELETE FROM "b"`,
		}
		changed := map[string]string{}
		for _, format := range []string{"ROW", "STATEMENT"} {
			primary.Exec(t, "CREATE DATABASE in_"+format, "USE in_"+format, "CREATE TABLE a (id INT PRIMARY KEY, n INT)", "CREATE TABLE b LIKE a")
			from := primary.End(t)
			primary.Exec(t, append([]string{"USE in_" + format, "SET binlog_format = '" + format + "'"}, work...)...)
			for _, found := range findTransactions(t, primary.DataDir, "--from", from.String(), "--table", "in_"+format+".*") {
				names := map[string]bool{}
				for _, table := range found.Tables {
					names[table.Table] = true
				}
				changed[format] += fmt.Sprintln(names, found.Possible)
			}
		}
		if strings.Count(changed["ROW"], "\n") != len(work)-1 || changed["ROW"] != changed["STATEMENT"] {
			t.Errorf("in rows:\n%sin statements:\n%s", changed["ROW"], changed["STATEMENT"])
		}
	})
}

func TestFindMatchesValuesAsTheServerShowsThem(t *testing.T) {
	harness.TheseVersions(t, []harness.Version{harness.MySQL84, harness.MariaDB}, func(t *testing.T, v harness.Version) {
		primary := harness.Borrow(t, v)
		primary.Exec(t, "CREATE DATABASE shop")
		for i, c := range []struct{ column, value, shown string }{
			{"DOUBLE", "1234567890123456.8", "a"},
			{"FLOAT", "1e15", "a"},
			{"FLOAT", "123456789", "a"},
			{"INT UNSIGNED", "4294967295", "a"},
			{"VARCHAR(9) CHARACTER SET latin1", "_latin1 X'426af6726e'", "CONVERT(a USING utf8mb4)"},
			{"BINARY(4)", "X'11e100ff'", "CONCAT('0x', LOWER(HEX(a)))"},
		} {
			table := fmt.Sprint("shop.t", i)
			primary.Exec(t, "SET binlog_format = ROW", "CREATE TABLE "+table+" (a "+c.column+")", "INSERT INTO "+table+" VALUES ("+c.value+")")
			shown := primary.Query(t, "SELECT CONCAT("+c.shown+") FROM "+table)[0][0]
			if found := findTransactions(t, primary.DataDir, "--table", table, "--grep", "^"+regexp.QuoteMeta(shown)+"$"); len(found) != 1 {
				t.Errorf("%s, which the server shows as %s: found %+v", c.column, shown, found)
			}
		}
	})
}

func TestFindDropsNoChangeThatIsLoggedOddly(t *testing.T) {
	primary := harness.Borrow(t, harness.MySQL84)
	primary.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.defaults (a INT DEFAULT 5)", "CREATE TABLE shop.订单 (a BLOB)")
	primary.Exec(t, "SET binlog_row_image = MINIMAL", "INSERT INTO shop.defaults VALUES ()")
	found := findTransactions(t, primary.DataDir, "--table", "defaults", "--type", "insert")
	if len(found) != 1 || found[0].Tables[0].Inserted != 1 {
		t.Fatalf("for a row of defaults, which takes no bytes, found %+v", found)
	}
	if said, _ := harness.BinlogdCommand(t, "flashback", primary.DataDir, "--gtids", found[0].GTID).CombinedOutput(); !strings.Contains(string(said), "minimal row images") {
		t.Errorf("flashback must refuse that row, but said %s", said)
	}
	primary.Exec(t, "SET NAMES gbk", "SET binlog_format = STATEMENT", "INSERT INTO shop.\xb6\xa9\xb5\xa5 VALUES (_binary'\xff\xff')")
	if found := findTransactions(t, primary.DataDir, "--table", "订单", "--type", "insert"); len(found) != 1 {
		t.Errorf("for a name in GBK beside a binary string, found %+v", found)
	}
}
