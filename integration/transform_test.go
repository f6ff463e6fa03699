package integration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
	"github.com/go-mysql-org/go-mysql/replication"
)

// shopTraffic has every form in which a version logs changes as rows. Each item runs in a session of its own.
func shopTraffic(v harness.Version) [][]string {
	traffic := [][]string{
		newCustomer(1), between("BEGIN", newCustomer(2), "COMMIT"), between("BEGIN", newCustomer(3), "SAVEPOINT s", "DELETE FROM shop.cards", "ROLLBACK TO s", "COMMIT"),
		between("XA START 'a'", newCustomer(4), "XA END 'a'", "XA PREPARE 'a'"),
		{"XA START 'b'", "UPDATE shop.cards SET number = 's3cr3t 2' WHERE id = 1", "XA END 'b'", "XA PREPARE 'b'"},
		{"XA START 'd'", "DELETE FROM shop.cards WHERE id = 2", "XA END 'd'", "XA PREPARE 'd'"},
		{"FLUSH BINARY LOGS", "XA COMMIT 'a'", "FLUSH BINARY LOGS", "XA ROLLBACK 'd'", "FLUSH BINARY LOGS", "XA COMMIT 'b'"},
		{"XA START 'c'", "DELETE FROM vault.passwords WHERE id = 1", "XA END 'c'", "XA COMMIT 'c' ONE PHASE"},
		{"UPDATE shop.users u JOIN shop.cards c USING (id) SET u.city = 'Bergen', c.number = 's3cr3t 3' WHERE id < 3"},
		{"UPDATE shop.cards c JOIN shop.users u USING (id) SET u.city = 'Bodø', c.number = 's3cr3t 4' WHERE id = 3"},
		{"UPDATE shop.visits SET page = 'cart' WHERE token = 2000", "DELETE FROM shop.visits WHERE token = 3000", "DELETE FROM shop.users WHERE id = 3"},
		between("SET binlog_row_image = MINIMAL", newCustomer(5), "UPDATE shop.users SET email = 'new.s3cr3t@mail.org' WHERE id = 5",
			"UPDATE shop.visits SET token = 7 WHERE token = 5000"),
		{"SET binlog_row_image = NOBLOB", "UPDATE shop.users SET name = 'Bo s3cr3t' WHERE id = 2"},
		{"FLUSH BINARY LOGS", "CREATE USER app IDENTIFIED BY 's3cr3t-Password1'", "GRANT SELECT ON shop.cards TO app", "ANALYZE TABLE shop.cards, shop.users"},
		{"ALTER TABLE shop.users ADD vip BOOL NOT NULL DEFAULT 0 AFTER id, MODIFY email VARCHAR(200) NOT NULL", "ALTER TABLE shop.cards ADD note TEXT"},
		{"USE vault", "ALTER TABLE `shop` . users CHANGE name full_name VARCHAR(70)", "UPDATE shop.users SET full_name = 'Cy s3cr3t', vip = 1 WHERE id = 1"},
		{"USE shop", "CREATE TABLE _visits_gho LIKE visits", "ALTER TABLE _visits_gho ADD n INT FIRST", "INSERT INTO _visits_gho SELECT 1, v.* FROM visits v",
			"RENAME TABLE visits TO _visits_del, _visits_gho TO visits", "DROP TABLE _visits_del", "UPDATE visits SET n = 2"},
		{"USE shop", "CREATE TABLE _cards_new LIKE cards", "INSERT INTO _cards_new SELECT * FROM cards",
			"RENAME TABLE cards TO _cards_old, _cards_new TO cards", "CREATE TABLE scratch (id INT)", "DROP TABLE _cards_old, scratch"},
		{"CREATE TABLE shop.people LIKE shop.users", "INSERT INTO shop.people SELECT * FROM shop.users", "RENAME TABLE shop.people TO shop.users_2026"},
		{"CREATE VIEW shop.totals AS SELECT user_id, SUM(total) FROM shop.orders GROUP BY 1", "TRUNCATE shop.cards", "DROP VIEW shop.totals"},
		{"CREATE VIEW shop.numbers AS SELECT number FROM shop.cards", "DROP VIEW shop.numbers", "CREATE VIEW shop.payers AS SELECT id FROM shop.cards"},
		{"CREATE TRIGGER shop.on_card AFTER INSERT ON shop.cards FOR EACH ROW UPDATE shop.orders SET total = total + 1",
			"INSERT INTO shop.cards VALUES (9, 's3cr3t', NULL)", "DROP TRIGGER shop.on_card"},
		{"UPDATE shop.users SET notes = REPEAT('s3cr3t', 10000)"}, {"UPDATE shop.users SET notes = 's3cr3t'"},
	}
	change := []string{"BEGIN", "UPDATE shop.users SET notes = REPEAT('s3cr3t ', 99), city = 'Moss'", "UPDATE vault.passwords SET password = 's3cr3t 5'", "COMMIT"}
	const copyUsers = "CREATE TABLE shop.backup AS SELECT * FROM shop.users"
	switch {
	case v.IsMariaDB():
		return append(traffic, between("SET GLOBAL log_bin_compress = ON", change, "SET GLOBAL log_bin_compress = OFF"), []string{copyUsers},
			[]string{"SET binlog_alter_two_phase = ON", "ALTER TABLE shop.orders ADD note TEXT", "ALTER TABLE shop.cards ADD more TEXT"},
			[]string{"UPDATE shop.users_2026 SET notes = CONCAT('s3cr3t', id)"},
			[]string{"ALTER TABLE shop.users_2026 ADD UNIQUE (notes)", "UPDATE shop.users_2026 SET notes = CONCAT('more s3cr3t', id)"},
			[]string{"ANALYZE TABLE shop.users PERSISTENT FOR ALL"})
	case v == harness.MySQL57:
		return append(traffic, between("SET binlog_rows_query_log_events = ON", change))
	}
	return append(traffic, between("SET binlog_transaction_compression = ON, binlog_rows_query_log_events = ON", change), []string{copyUsers},
		[]string{"SET binlog_transaction_compression = ON", "DELETE FROM vault.passwords"},
		[]string{"SET binlog_row_value_options = PARTIAL_JSON", `UPDATE shop.users SET profile = JSON_SET(profile, '$.born', 's3cr3t'),
			settings = JSON_SET(settings, '$.theme', 'red')`, "UPDATE shop.users SET profile = JSON_REPLACE(profile, '$.born', 'S3CR3T')"})
}

func eachWayToAsk(t *testing.T, test func(t *testing.T, clause string)) {
	t.Helper()
	t.Run("gtid", func(t *testing.T) { test(t, harness.AutoPosition) })
	t.Run("position", func(t *testing.T) { test(t, harness.At(firstPosition)) })
}

func TestAStagingReplicaGetsNoRealValue(t *testing.T) {
	eachPolicyVersion(t, func(t *testing.T, v harness.Version) {
		f := newStagingFixture(t, harness.Borrow(t, v), shopRules, createShop...)
		live := harness.Borrow(t, v)
		f.replicate(t, live, harness.AutoPosition)
		for _, statements := range shopTraffic(v) {
			f.origin.Exec(t, statements...)
		}
		f.await(t, live)
		f.link.RequireConnections(t, 1)
		f.requireShop(t, live)
		live.Admin(t, "STOP REPLICA")

		eachWayToAsk(t, func(t *testing.T, clause string) {
			replica, before := harness.Borrow(t, v), f.link.Connections()
			useWorkers(t, replica)
			f.replicateThroughCuts(t, replica, clause)
			f.requireShop(t, replica)
			if cuts := f.link.Connections() - before; cuts < 8 {
				t.Errorf("the link was cut only %d times", cuts)
			}
		})
	})
}

// Statements are what MariaDB logs by default.
func TestStatementsAreFilteredAndMasked(t *testing.T) {
	eachPolicyVersion(t, func(t *testing.T, v harness.Version) {
		format := map[bool]string{true: "MIXED", false: "STATEMENT"}[v.IsMariaDB()]
		f := newStagingFixture(t, harness.Borrow(t, v), shopRules, createShop...)
		file := filepath.Join(t.TempDir(), "cards.tsv")
		harness.Check(t, os.WriteFile(file, []byte("70\ts3cr3t\n"), 0o600))
		f.origin.SetGlobal(t, "local_infile", "ON")
		f.origin.SetGlobal(t, "binlog_format", format)
		for _, statements := range [][]string{
			newCustomer(1), newCustomer(2), between("BEGIN", newCustomer(3), "COMMIT"), newCustomer(4),
			{"USE shop", "UPDATE /* for s3cr3t */ users SET name = 'Bø s3cr3t', city = 'Bodø' WHERE email = 'USER1.s3cr3t@mail.org'"},
			{"USE vault", "DELETE FROM shop.visits WHERE token IN (2000, 9) AND page = 'home'", "DELETE FROM shop.users WHERE id = 4"},
			{"SET @number = 's3cr3t', @city = 'Moss'", "BEGIN", "UPDATE shop.cards SET number = @number", "UPDATE shop.users SET city = @city WHERE id = 2", "COMMIT"},
			{"INSERT INTO shop.visits SET token = 18446744073709551615, email = 'é.s3cr3t@mail.org', page = 'a''b'"},
			{"SET NAMES latin1", "UPDATE shop.users SET name = '\xe9 s3cr3t', city = 'Troms\xf8' WHERE id = 3"},
			{"INSERT INTO shop.orders VALUES (1, 1, 'x.s3cr3t@mail.org', 2) ON DUPLICATE KEY UPDATE email = VALUES(email), total = total + 1"},
			{"CREATE TABLE shop.sums (user_id INT, total DECIMAL(9,2))", "INSERT INTO shop.sums SELECT user_id, SUM(total) FROM shop.orders GROUP BY 1"},
		} {
			f.origin.Exec(t, statements...)
		}
		harness.MustRun(t, v.ClientCommand(t, "mysql", f.origin.Endpoint, "--local-infile", "-e", "LOAD DATA LOCAL INFILE '"+file+"' INTO TABLE shop.cards"))
		eachWayToAsk(t, func(t *testing.T, clause string) {
			replica := harness.Borrow(t, v)
			replica.SetGlobal(t, "binlog_format", format)
			f.replicateThroughCuts(t, replica, clause)
			f.requireShop(t, replica)
		})
	})
}

func TestASeededReplicaFollowsItsStream(t *testing.T) {
	eachPolicyVersion(t, func(t *testing.T, v harness.Version) {
		f := newStagingFixture(t, harness.Borrow(t, v), shopRules, slices.Concat(createShop, newCustomer(21), newCustomer(22))...)
		replica := harness.Borrow(t, v)
		f.replicate(t, replica, harness.At(f.seed(t, replica, "shop", "vault")))
		f.origin.Exec(t, slices.Concat(newCustomer(23), []string{
			"UPDATE shop.visits SET page = 'cart'", "UPDATE shop.users SET city = 'Moss'", "DELETE FROM shop.users WHERE id = 21",
		})...)
		f.await(t, replica)
		f.requireShop(t, replica)
		f.link.RequireConnections(t, 1)

		r := restoreFixture{origin: f.origin}
		r.backUp(t, "shop")
		for _, options := range [][]string{
			{"--skip-extended-insert", "--complete-insert"}, {"--hex-blob", "--replace"}, {"--compact", "--skip-quote-names"},
			{"--default-character-set=latin1", "--insert-ignore"}, {"--where", "'s3cr3t' <> ''"},
		} {
			if !v.IsMariaDB() {
				options = append(options, "--set-gtid-purged=OFF")
			}
			result := f.filterDump(t, harness.MustRun(t, v.ClientCommand(t, "mysqldump", f.origin.Endpoint, append(options, "--databases", "shop")...)))
			requireExit(t, result, 0)
			twin := harness.Borrow(t, v)
			client := v.ClientCommand(t, "mysql", twin.Endpoint, "--init-command=SET foreign_key_checks = 0")
			client.Stdin = strings.NewReader(result.Stdout)
			harness.MustRun(t, client)
			requireSameItems(t, contentsOf(t, twin), contentsOf(t, replica))
		}

		mistyped := f.filterDump(t, r.dump, "--mask", "shop.users.emial=null")
		if requireExit(t, mistyped, 1); mistyped.Stdout != "" {
			t.Errorf("%d bytes were written under a mask that matches nothing", len(mistyped.Stdout))
		}
		requireMentions(t, mistyped.Stderr, "shop.users.emial=null matches no column")
		requireMentions(t, f.filterDump(t, r.dump, "--exclude", "staging.cards").Stderr, "exclude staging.cards matches no table")
		requireMentions(t, f.filterDump(t, "", "--archive", f.origin.DataDir).Stderr, "defines no table")
		f.origin.Exec(t, "CREATE TABLE shop.saved LIKE shop.cards")
		requireMentions(t, f.filterDump(t, r.dump, "--archive", f.origin.DataDir).Stderr, "shop.saved was renamed or copied from the excluded shop.cards")
		requireMentions(t, f.filterDump(t, r.dump[:strings.LastIndex(r.dump, "INSERT")+30]).Stderr, "may be truncated")
	})
}

func TestMasksFitEveryColumnType(t *testing.T) {
	eachPolicyVersion(t, func(t *testing.T, v harness.Version) {
		random := rand.New(rand.NewPCG(18, 0))
		tables, statements := harness.RandomTables(random, v, "shop"), []string{harness.RandomSession, "CREATE DATABASE shop"}
		masks := []string{"shop.*.id=hash"}
		for _, table := range tables {
			statements = append(statements, table.Create(), table.Insert(random, 1, 12), table.Update(random, 3, 8), table.Delete(7, 9))
			for _, c := range table.Columns {
				name := strings.ReplaceAll(table.Name+"."+c.Name, "`", "")
				switch {
				case strings.HasSuffix(c.Kind, "INT") && !c.IsGeometry(), c.IsBytes(), strings.HasSuffix(c.Kind, "CHAR"), strings.HasSuffix(c.Kind, "TEXT"):
					masks = append(masks, name+"=hash")
				case c.Kind == "JSON": // some of which MySQL 5.7 cannot load from its own dump
					masks = append(masks, name+`=constant:{"a": [1]}`)
				case c.Nullable && random.IntN(2) == 0:
					masks = append(masks, name+"=null")
				}
			}
		}
		f := newStagingFixture(t, harness.Borrow(t, v), "mask: ['"+strings.Join(masks, "', '")+"']", statements...)
		replica := harness.Borrow(t, v)
		f.replicate(t, replica, harness.AutoPosition)
		f.await(t, replica)
		r := restoreFixture{origin: f.origin, target: harness.Borrow(t, v)}
		options := []string{"--hex-blob", "--databases", "shop"}
		result := f.filterDump(t, harness.MustRun(t, v.ClientCommand(t, "mysqldump", f.origin.Endpoint, options...)))
		requireExit(t, result, 0)
		r.dump = result.Stdout
		r.load(t)
		for _, table := range tables {
			// A dump rounds floats and loses the types in JSON, so only the masked columns are compared.
			query := "SELECT id, " + table.List(func(c harness.RandomColumn) string {
				if slices.Contains(masks, strings.ReplaceAll(table.Name+"."+c.Name, "`", "")+"=hash") {
					return c.Exact()
				}
				return c.Name + " IS NULL"
			}) + " FROM " + table.Name + " ORDER BY id"
			got := replica.Query(t, query)
			if want := r.target.Query(t, query); len(got) != 9 || !reflect.DeepEqual(got, want) {
				t.Errorf("%s\nhas %.3000q\nand in the dump %.3000q", table.Create(), got, want)
			}
		}
	})
}

// A real server that logs full metadata shows what binlogd has to add.
func TestRowMetadataIsAddedAsAServerLogsIt(t *testing.T) {
	eachPolicyVersion(t, func(t *testing.T, v harness.Version) {
		const tableMap, tableIDEnd, checksum = 19, harness.HeaderSize + 6, 4
		if v == harness.MySQL57 {
			t.Skip("it cannot log the metadata")
		}
		random := rand.New(rand.NewPCG(19, 0))
		statements := []string{
			harness.RandomSession, "CREATE DATABASE shop",
			"CREATE TABLE shop.prefixed (a INT UNSIGNED, b VARCHAR(40), c ENUM('x', 'é'), hidden INT INVISIBLE, PRIMARY KEY (b(5), a))",
			"CREATE TABLE shop.keyless (a SET('x') CHARACTER SET latin1, b INT NOT NULL UNIQUE)",
		}
		inserts := []string{"INSERT INTO shop.prefixed VALUES (#, 'b', 'x')", "INSERT INTO shop.keyless VALUES ('x', #)"}
		tables := harness.RandomTables(random, v, "shop")
		for _, table := range tables {
			statements = append(statements, table.Create())
		}
		for id := 1; id <= 2; id++ {
			for _, insert := range inserts {
				statements = append(statements, strings.ReplaceAll(insert, "#", strconv.Itoa(id)))
			}
			for _, table := range tables {
				statements = append(statements, table.Insert(random, id, id))
			}
			statements = append(statements, "SET GLOBAL binlog_row_metadata = FULL")
		}
		origin := harness.Borrow(t, v)
		origin.SetGlobal(t, "binlog_row_metadata", origin.Value(t, "SELECT @@binlog_row_metadata"))
		f := newStagingFixture(t, origin, "row-metadata: full", statements...)
		events, err := f.link.Dump(t, harness.DumpRequest{From: firstPosition}).All()
		harness.Check(t, err)
		events = slices.DeleteFunc(events, func(e harness.Event) bool { return e.Type() != tableMap })
		if len(events) != 2*(len(tables)+len(inserts)) {
			t.Fatalf("%d Table_map events were sent", len(events))
		}
		for i, added := range events[:len(events)/2] {
			logged := events[i+len(events)/2]
			requireSameBytes(t, fmt.Sprint("Table_map ", i), added[tableIDEnd:len(added)-checksum], logged[tableIDEnd:len(logged)-checksum])
		}
		if got := f.link.Value(t, "SELECT @@binlog_row_metadata"); got != "FULL" {
			t.Errorf("binlog_row_metadata is %s", got)
		}
		replica := harness.Borrow(t, v)
		f.replicate(t, replica, harness.At(firstPosition))
		requireCatchesUp(t, replica, origin)
	})
}

func TestACDCLibraryGetsNamesFromAPrimaryThatLogsNone(t *testing.T) {
	binlogdOnly(t)
	t.Parallel()
	harness.TheseVersions(t, []harness.Version{harness.MySQL57, harness.MySQL84}, func(t *testing.T, v harness.Version) {
		f := newStagingFixture(t, harness.Borrow(t, v), "row-metadata: full", "CREATE DATABASE shop",
			"CREATE TABLE shop.t (state ENUM('new', 'paid'), id INT UNSIGNED PRIMARY KEY)", "INSERT INTO shop.t VALUES ('paid', 1)",
			"ALTER TABLE shop.t ADD note TEXT FIRST", "DELETE FROM shop.t")
		events, err := f.link.Dump(t, harness.DumpRequest{From: firstPosition}).All()
		harness.Check(t, err)
		var got []string
		parser := replication.NewBinlogParser()
		for _, e := range events[1:] {
			parsed, err := parser.Parse(e)
			harness.Check(t, err)
			if m, ok := parsed.Event.(*replication.TableMapEvent); ok {
				got = append(got, fmt.Sprint(m.ColumnNameString(), m.PrimaryKey, m.EnumStrValueString(), m.UnsignedMap()))
			}
		}
		requireSameItems(t, got, []string{"[state id] [1] [[new paid]] map[1:true]", "[note state id] [2] [[new paid]] map[2:true]"})
	})
}
