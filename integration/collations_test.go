package integration

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/testutil/harness"
)

var recordCollations = flag.Bool("record-collations", false, "write the character equivalents of package charset from the installed servers")

// For every collation whose rules binlogd claims to know, it must group strings as the server does.
func TestCollationsAreTheServers(t *testing.T) {
	binlogdOnly(t)
	if *recordCollations {
		recordEquivalents(t)
		return
	}
	harness.EachVersion(t, func(t *testing.T, v harness.Version) {
		if v != harness.MySQL84 && v != harness.MariaDB118 {
			harness.Long(t)
		}
		s, list := harness.Borrow(t, v), "collation_name, character_set_name FROM information_schema.collations"
		if v.IsMariaDB() {
			list = "full_collation_name, character_set_name FROM information_schema.collation_character_set_applicability"
		}
		s.Exec(t, "CREATE DATABASE d", "CREATE TABLE d.words (w VARCHAR(9) CHARACTER SET utf8mb4)", "INSERT INTO d.words VALUES "+similarWords(seeded(t)))
		compared := 0
		for _, row := range s.Query(t, "SELECT "+list+" WHERE character_set_name <> 'binary'") {
			set := charset.Named(row[1])
			if comparison, known := set.Comparison(strings.TrimPrefix(row[0], row[1]+"_")); known {
				compareCollation(t, s, row[1], row[0], set, comparison)
				compared++
			}
		}
		if compared < 90 {
			t.Errorf("only %d collations are known", compared)
		}
	})
}

func similarWords(random *rand.Rand) string {
	letters := []rune("aAäÄáeEsSßuüyYiIıİ[Åæøo  \t\u00a0\u00adжЖёеσςΣあアｱａ中😀😁ﬁf")
	var words []string
	for range 600 {
		word := make([]rune, 1+random.IntN(2))
		for i := range word {
			word[i] = letters[random.IntN(len(letters))]
		}
		words = append(words, fmt.Sprintf("(_utf8mb4 X'%x')", string(word)))
	}
	return strings.Join(words, ", ")
}

func compareCollation(t *testing.T, s *harness.Server, setName, collation string, set *charset.Charset, comparison *charset.Comparison) {
	word := "CONVERT(w USING " + setName + ")"
	groupOf := map[string]string{}
	areEqual := func(a, b string) bool {
		a, _, _ = strings.Cut(a, ":")
		b, _, _ = strings.Cut(b, ":")
		const converted = "CONVERT(_utf8mb4 X'%s' USING %s)"
		return s.Query(t, fmt.Sprintf("SELECT "+converted+" = "+converted+" COLLATE %s", a, setName, b, setName, collation))[0][0] == "1"
	}
	for _, group := range s.Query(t, "SELECT GROUP_CONCAT(DISTINCT HEX(w), ':', HEX("+word+")) FROM d.words "+
		"WHERE HEX(CONVERT("+word+" USING utf8mb4)) = HEX(w) GROUP BY "+word+" COLLATE "+collation) {
		keys := map[string]bool{}
		for pair := range strings.SplitSeq(group[0], ",") {
			utf8, stored, whole := strings.Cut(pair, ":")
			if !whole || len(group[0]) > 1000 { // where GROUP_CONCAT cuts off
				break
			}
			text, _ := hex.DecodeString(utf8)
			encoded, ok := set.AppendEncoded(nil, text)
			if !ok || fmt.Sprintf("%X", encoded) != stored {
				t.Errorf("%q is %s in %s, not %X", text, stored, setName, encoded)
			}
			key := string(comparison.AppendKey(nil, encoded, 0))
			// GROUP BY sometimes keeps apart what = takes as equal.
			if other, seen := groupOf[key]; seen && other != group[0] && !areEqual(other, group[0]) {
				t.Errorf("%s: %s and %s differ, and have the same key", collation, other, group[0])
			}
			groupOf[key], keys[key] = group[0], true
		}
		if len(keys) > 1 {
			t.Errorf("%s: %s are equal, and have %d keys", collation, group[0], len(keys))
		}
	}
}

func recordEquivalents(t *testing.T) {
	mysql, mariadb := harness.Borrow(t, harness.MySQL84), harness.Borrow(t, harness.MariaDB118)
	for _, s := range []*harness.Server{mysql, mariadb} {
		s.Exec(t, "CREATE DATABASE codes", "CREATE TABLE codes.bytes (b BINARY(1))", "INSERT INTO codes.bytes VALUES "+everyByte())
	}
	names := map[string][]string{}
	add := func(s *harness.Server, name, set, collation, lastPlane string) {
		lines := equivalentsOf(t, s, set, collation, lastPlane)
		names[lines] = append(names[lines], name)
	}
	for _, name := range []string{"general_ci", "unicode_ci", "unicode_520_ci", "0900_ai_ci"} {
		add(mysql, name, "utf8mb4", "utf8mb4_"+name, "10")
	}
	add(mariadb, "uca1400_ai_ci", "utf8mb4", "utf8mb4_uca1400_ai_ci", "10")
	// The other collations weigh some pairs of characters as one, and big5's weights do not tell its characters apart.
	for _, row := range mysql.Query(t, "SELECT character_set_name, collation_name FROM information_schema.collations "+
		"WHERE sortlen = 1 AND character_set_name NOT RLIKE '^(utf|ucs|binary|big5)' AND collation_name NOT LIKE '%bin' ORDER BY 2") {
		add(mysql, row[1], row[0], row[1], "00")
	}
	var file bytes.Buffer
	packed, _ := gzip.NewWriterLevel(&file, gzip.BestCompression)
	for _, lines := range slices.Sorted(maps.Keys(names)) {
		fmt.Fprintf(packed, "= %s\n%s", strings.Join(names[lines], " "), lines)
	}
	harness.Check(t, errors.Join(packed.Close(), os.WriteFile("../internal/mysql/charset/equivalents.txt.gz", file.Bytes(), 0o600)))
}

// equivalentsOf spells each character's weights as the first characters that have them alone.
func equivalentsOf(t *testing.T, s *harness.Server, set, collation, lastPlane string) string {
	weights := s.Query(t, fmt.Sprintf(`SELECT HEX(code), HEX(WEIGHT_STRING(CONVERT(CONVERT(code USING utf32) USING %[1]s) COLLATE %[2]s))
		FROM (SELECT CONCAT(X'00', p.b, x.b, y.b) AS code FROM codes.bytes p, codes.bytes x, codes.bytes y
			WHERE p.b <= X'%[3]s' AND (p.b > X'00' OR x.b NOT BETWEEN X'd8' AND X'df') LIMIT 2000000) codes
		WHERE HEX(CONVERT(CONVERT(CONVERT(code USING utf32) USING %[1]s) USING utf32)) = HEX(code) ORDER BY code`, set, collation, lastPlane))
	split := func(weight string) []string { return []string{weight} }
	if set == "utf8mb4" && collation != "utf8mb4_general_ci" {
		unit := regexp.MustCompile(`FB.{6}|.{4}`) // a weight that is computed from the code has two parts
		split = func(weight string) []string { return unit.FindAllString(weight, -1) }
	}
	first := map[string]string{}
	for _, row := range weights {
		row[0] = strings.ToLower(cmp.Or(strings.TrimLeft(row[0], "0"), "0"))
		if parts := split(row[1]); len(parts) == 1 && (first[row[1]] == "" || row[0] == "20") {
			first[row[1]] = row[0]
		}
	}
	var lines [][3]string
	beyond, previous := 0x110000, int64(-2)
	for _, row := range weights {
		equal := ""
		for _, part := range split(row[1]) {
			if first[part] == "" {
				first[part], beyond = fmt.Sprintf("%x", beyond), beyond+1
			}
			equal += " " + first[part]
		}
		code, _ := strconv.ParseInt(row[0], 16, 32)
		switch last := len(lines) - 1; {
		case equal == " "+row[0]:
			continue
		case code == previous+1 && lines[last][2] == equal:
			lines[last][1] = "-" + row[0]
		default:
			lines = append(lines, [3]string{row[0], "", equal})
		}
		previous = code
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(strings.Join(line[:], "") + "\n")
	}
	return text.String()
}
