package transform

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var sentStatements = map[string]string{
	"ALTER TABLE `shop` . orders ADD shop INT COMMENT 'shop.orders'": "ALTER TABLE `staging` . orders ADD shop INT COMMENT 'shop.orders'",
	"UPDATE shop.orders shop SET shop.total = 1":                     "UPDATE `staging`.orders shop SET shop.total = 1",
	"CREATE VIEW v AS SELECT shop.orders.id FROM shop.orders":        "CREATE VIEW v AS SELECT `staging`.orders.id FROM `staging`.orders",
	"DROP DATABASE shop":                                  "DROP DATABASE `staging`",
	"DROP TABLE cards, orders":                            "DROP TABLE  orders",
	"RENAME TABLE orders TO o2, cards TO _cards_old":      "RENAME TABLE orders TO o2 ",
	"UPDATE users SET phone = '555' WHERE id IN (4711)":   "UPDATE users SET phone = NULL WHERE id IN (2432)",
	"DELETE FROM users WHERE code = '+47' AND city = 'x'": "DELETE FROM users WHERE code = '+54' AND city = 'x'",
	"INSERT INTO cards VALUES (1, 'secret')":              "",
	"ALTER TABLE _cards_gho ADD n INT":                    "",
	"GRANT SELECT ON shop.cards TO app":                   "",
}

var refusedStatements = []string{
	"UPDATE users SET city = phone",
	"UPDATE users SET phone = CONCAT('secret', 1)",
	"UPDATE users SET city = IF(id = 1, 'a', 'b')",
	"UPDATE users SET city = 'x' WHERE email > 'secret'",
	"UPDATE users SET city = 'x' WHERE id = 1 + 1",
	"UPDATE users SET city = 'x' WHERE phone = 'secret'",
	"UPDATE users SET city = 'x' ORDER BY id LIMIT 1",
	"INSERT INTO users SELECT 1, 'secret', '', '', ''",
	"INSERT INTO users VALUES (1, 'secret')",
	"INSERT INTO orders SELECT id, 0 FROM users",
	"INSERT INTO orders SELECT id, 0 FROM cards WHERE number = 'secret'",
	"INSERT INTO cards VALUES (next_id(), 'secret')",
	"RENAME TABLE cards TO tokens",
	"SELECT `shop`.`store`('secret')",
}

func TestStatementsAreRewrittenOrRefused(t *testing.T) {
	transform := testTransform(t)
	for text, want := range sentStatements {
		if got, err := rewritten(transform, text); err != nil || got != want {
			t.Errorf("%s\nis sent as %q, %v\nwant %q", text, got, err, want)
		}
	}
	for _, text := range refusedStatements {
		got, err := rewritten(transform, text)
		if _, isRefusal := errors.AsType[*RefusalError](err); !isRefusal || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s\nis sent as %q, %v; want a refusal without its values", text, got, err)
		}
	}
}

func FuzzStatement(f *testing.F) {
	for _, text := range slices.Concat(slices.Collect(maps.Keys(sentStatements)), refusedStatements) {
		f.Add(text)
	}
	transform := testTransform(f)
	f.Fuzz(func(t *testing.T, text string) {
		_, err := rewritten(transform, text)
		if _, isRefusal := errors.AsType[*RefusalError](err); err != nil && !isRefusal {
			t.Errorf("%q fails with %v", text, err)
		}
	})
}

// Whatever a masked column is given as a string, the string is not sent.
func FuzzMaskedLiteral(f *testing.F) {
	f.Add("", "a'b")
	f.Add("_latin1 ", "\\")
	transform := testTransform(f)
	f.Fuzz(func(t *testing.T, prefix, value string) {
		literal := "'" + strings.NewReplacer(`\`, `\\`, "'", "''").Replace(value) + "secret'"
		if !regexp.MustCompile(`^[\w ]*$`).MatchString(prefix) || strings.Contains(prefix, "secret") {
			t.Skip()
		}
		if got, _ := rewritten(transform, "UPDATE users SET email = "+prefix+literal); strings.Contains(got, "secret") {
			t.Errorf("%s is sent", got)
		}
	})
}
