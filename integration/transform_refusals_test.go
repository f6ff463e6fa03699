package integration

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func TestAMaskThatCannotWorkIsRefusedAtOnce(t *testing.T) {
	eachPolicyVersion(t, func(t *testing.T, v harness.Version) {
		f := newStagingFixture(t, harness.Borrow(t, v), shopRules, slices.Concat(createShop, newCustomer(1), []string{
			"CREATE TABLE shop.staff (id INT PRIMARY KEY, login VARCHAR(40), shouted VARCHAR(40) AS (UPPER(login)) STORED)",
		})...)
		for rules, want := range map[string]string{
			"mask: shop.users.emial=email":           "shop.users.emial=email matches no column",
			"mask: shop.users.email=null":            "it is NOT NULL",
			"mask: 'shop.users.email=constant:x'":    "unique key",
			"mask: shop.users.phone=email":           "26 characters",
			"mask: shop.orders.total=hash":           "hash is for integers",
			"mask: 'shop.orders.total=constant:all'": "cannot hold that value",
			"mask: shop.users.profile=hash":          "not JSON",
			"mask: shop.users.id=hash":               "shop.orders.user_id refers to shop.users.id",
			"mask: shop.staff.login=hash":            "shop.staff.shouted would reveal",
			"exclude: shop.card":                     "exclude shop.card matches no table",
			"rename-db: shop=vault":                  "the source has a database of that name too",
		} {
			requireMentions(t, f.tryReload(t, policies{"staging": rules}), "account refused", want)
			events, err := f.link.Dump(t, harness.DumpRequest{From: firstPosition}).All()
			if len(events) > 0 || err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %d events were sent, and then %v", rules, len(events), err)
			}
		}
		requireMentions(t, f.tryReload(t, policies{"staging": "mask: shop.users.email=scramble"}), "not reloaded", "null, constant:VALUE, hash")
	})
}

func TestWhatCannotBeTransformedStopsTheStream(t *testing.T) {
	const asStatement = "SET binlog_format = STATEMENT"
	eachPolicyVersion(t, func(t *testing.T, v harness.Version) {
		origin := harness.Borrow(t, v)
		for _, test := range []struct {
			want       string
			statements []string
		}{
			{"both shop.tokens, which is included, and shop.cards", []string{"RENAME TABLE shop.cards TO shop.tokens"}},
			{"both shop.orders, which is included, and vault.orders", []string{"ALTER TABLE shop.orders RENAME vault.orders"}},
			{"both shop.sample, which is included, and vault.passwords", []string{"CREATE TABLE shop.sample LIKE vault.passwords"}},
			{"which is excluded", []string{asStatement, "UPDATE shop.users u, shop.cards c SET u.city = c.number"}},
			{"uses the masked column name", []string{asStatement, "UPDATE shop.users SET city = LEFT(name, 20)"}},
			{"uses the masked column email", []string{asStatement, "DELETE FROM shop.users WHERE email LIKE '%s3cr3t%'"}},
			{"uses the masked column name", []string{asStatement, "SET @name = 's3cr3t'", "UPDATE shop.users SET name = @name"}},
			{"shop.users.domain would reveal", []string{"ALTER TABLE shop.users ADD domain VARCHAR(100) AS (LOWER(email))", "UPDATE shop.users SET city = 'Moss'"}},
			{"it is NOT NULL", []string{"ALTER TABLE shop.users MODIFY profile JSON NOT NULL"}},
			{"matches no column", []string{"ALTER TABLE shop.users DROP notes"}},
			{"its foreign key may have changed rows of shop.orders", []string{
				"ALTER TABLE shop.orders ADD card INT, ADD FOREIGN KEY (card) REFERENCES shop.cards (id) ON DELETE CASCADE",
				"UPDATE shop.orders SET card = 1", "DELETE FROM shop.cards",
			}},
			{"because it has a trigger", []string{
				"CREATE TRIGGER shop.on_card AFTER UPDATE ON shop.cards FOR EACH ROW UPDATE shop.orders SET total = 0",
				asStatement, "UPDATE shop.cards SET number = 's3cr3t 2'",
			}},
			{"may have filled shop.list.", []string{"CREATE TABLE shop.list AS SELECT id, number AS page FROM shop.cards"}},
			{"may have filled shop.list.city", []string{"CREATE TABLE shop.list AS SELECT id, name AS city FROM shop.users"}},
			{"a temporary table", []string{asStatement, "CREATE TEMPORARY TABLE shop.draft LIKE shop.users", "INSERT INTO shop.draft (id, email) VALUES (1, 's3cr3t')"}},
			{"calls first_letter", []string{
				"CREATE FUNCTION shop.first_letter() RETURNS CHAR(1) DETERMINISTIC RETURN (SELECT LEFT(name, 1) FROM shop.users)",
				asStatement, "USE shop", "UPDATE visits SET page = first_letter()",
			}},
			{"the default of shop.users.shown", []string{"ALTER TABLE shop.users ADD shown VARCHAR(60) DEFAULT (name)"}},
			{"may have filled shop.list.line", []string{
				"CREATE TABLE shop.list AS SELECT CONCAT(name, email) line FROM shop.users", "INSERT INTO shop.list VALUES ('s3cr3t')",
			}},
		} {
			t.Run(test.want, func(t *testing.T) {
				if v == harness.MySQL96 && strings.Contains(test.want, "foreign key") || v == harness.MySQL57 && strings.Contains(test.want, "default") {
					t.Skip("this version logs cascades, or has no such default")
				}
				origin.Reset(t)
				origin.SetGTIDMode(t, v != harness.MySQL57) // which allows no CREATE TABLE … SELECT with them
				f := newStagingFixture(t, origin, shopRules, slices.Concat(createShop, newCustomer(1))...)
				accepted := origin.End(t)
				origin.Exec(t, test.statements...)
				harness.Eventually(t, func() error { // the end of that session may yet log a DROP TEMPORARY TABLE
					if got, want := f.End(t), origin.End(t); got != want {
						return fmt.Errorf("the archive ends at %s, want %s", got, want)
					}
					return nil
				})
				events, err := f.link.Dump(t, harness.DumpRequest{From: firstPosition}).All()
				refusal, ok := errors.AsType[*harness.ServerError](err)
				if !ok || refusal.Code != 1236 || uint64(events[len(events)-1].EndPosition()) < accepted.Offset {
					t.Fatalf("the stream ends after %d events with %v", len(events), err)
				}
				requireMentions(t, refusal.Message, "cannot send the transaction", test.want)
			})
		}
	})
}

func TestAnAccountSeesOnlyItsOwnTables(t *testing.T) {
	eachPolicyVersion(t, func(t *testing.T, v harness.Version) {
		f := newStagingFixture(t, harness.Borrow(t, v), shopRules, slices.Concat(createShop, newCustomer(1), []string{
			"ALTER TABLE shop.cards ADD s3cr3t INT COMMENT 's3cr3t'", "CREATE TABLE vault.s3cr3t (id INT)",
		})...)
		for query, want := range map[string]string{
			"SHOW DATABASES LIKE '%t%g'":  "[[staging]]",
			"SHOW DATABASES LIKE 'vault'": "[]",
			"SHOW TABLES FROM staging":    "[[orders] [users] [visits]]",
			"SELECT table_schema, table_name FROM information_schema.columns WHERE column_name = 'id' ORDER BY table_name": "[[staging orders] [staging users]]",
		} {
			if got := fmt.Sprint(f.link.Query(t, query)); got != want {
				t.Errorf("%s gives %s, want %s", query, got, want)
			}
		}
		if got := f.link.Query(t, "SHOW CREATE TABLE staging.orders")[0][1]; strings.Contains(got, "shop") {
			t.Errorf("the definition has the source's name: %s", got)
		}
		for _, query := range []string{
			"SHOW BINLOG EVENTS", "SHOW BINLOG EVENTS IN 'binlog.000001' FROM 4 LIMIT 100", "SHOW CREATE TABLE staging.cards", "SHOW CREATE TABLE shop.users",
			"SHOW FULL COLUMNS FROM shop.cards", "DESCRIBE staging.cards", "SHOW TABLES FROM vault", "SHOW INDEX FROM vault.passwords",
		} {
			if table, err := f.link.TryQuery(query); err == nil {
				t.Errorf("%s gives %q", query, table.Rows)
			}
		}
		// These need only leave the marker out.
		for _, query := range []string{"SHOW PROCESSLIST", "SHOW GLOBAL VARIABLES", "SHOW STATUS", "SELECT * FROM information_schema.columns", "SELECT * FROM information_schema.tables"} {
			_, _ = f.link.TryQuery(query)
		}
		harness.MustRun(t, v.ClientCommand(t, "mysqlbinlog", f.link.Endpoint, "--read-from-remote-server", "-vv", "binlog.000001",
			map[bool]string{true: "--skip-ssl", false: "--ssl-mode=DISABLED"}[v.IsMariaDB()]))
		// A dump may ask for any event, such as the rows that follow a Table_map.
		for _, event := range harness.ReadEvents(t, filepath.Join(f.origin.DataDir, "binlog.000001")) {
			from := harness.Position{File: "binlog.000001", Offset: uint64(event.EndPosition())}
			_, _ = f.link.Dump(t, harness.DumpRequest{From: from, Flags: harness.AnnotateRows}).All()
		}
	})
}

func TestAReloadChangesATransform(t *testing.T) {
	eachPolicyVersion(t, func(t *testing.T, v harness.Version) {
		f := newStagingFixture(t, harness.Borrow(t, v), shopRules, slices.Concat(createShop, newCustomer(1))...)
		replica := harness.Borrow(t, v)
		f.replicate(t, replica, harness.AutoPosition)
		f.await(t, replica)
		f.reload(t, policies{"staging": strings.NewReplacer("shop.cards", "[shop.cards, shop.orders]", "mask: [", "mask: ['optional:shop.users.ssn=hash', 'shop.users.city=constant:Atlantis', ").Replace(shopRules)})
		f.origin.Exec(t, "ALTER TABLE shop.users ADD ssn CHAR(20)", "UPDATE shop.users SET ssn = 's3cr3t', city = city WHERE id = 0",
			"INSERT INTO shop.users (id, email, ssn) VALUES (9, '', 's3cr3t')", "DELETE FROM shop.users WHERE id = 9", "ALTER TABLE shop.users DROP ssn")
		f.origin.Exec(t, newCustomer(2)...)
		f.await(t, replica)
		got := replica.Query(t, "SELECT city, (SELECT COUNT(*) FROM staging.orders WHERE user_id = u.id) FROM staging.users u ORDER BY id")
		if want := "[[Oslo 2] [Atlantis 0]]"; fmt.Sprint(got) != want {
			t.Errorf("the replica has %v, want %s", got, want)
		}
		f.link.RequireConnections(t, 1)
	})
}
