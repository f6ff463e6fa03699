package transform

import (
	"cmp"
	"compress/gzip"
	"io"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/protocol/binlog"
)

const testDump = testSchema + `INSERT INTO users VALUES (4711,'ann.smith@mail.org','+47','secret','Oslo');
LOCK TABLES cards WRITE;
INSERT INTO cards VALUES (1,'secret');
UNLOCK TABLES;
`

func filtered(t testing.TB, dump string) (string, error) {
	t.Helper()
	var out strings.Builder
	err := testTransform(t).FilterDump(t.Context(), strings.NewReader(dump), &out, DumpOptions{})
	return out.String(), err
}

func TestADumpIsFilteredHoweverItWasSaved(t *testing.T) {
	var compressed strings.Builder
	w := gzip.NewWriter(&compressed)
	_, err := io.WriteString(w, testDump)
	binlogtest.Check(t, cmp.Or(err, w.Close()))
	for _, dump := range []string{testDump, "\ufeff" + testDump, strings.ReplaceAll(testDump, "\n", "\r\n"), strings.ToLower(testDump), compressed.String()} {
		got, err := filtered(t, dump)
		if err != nil || strings.Contains(got, "secret") || strings.Contains(got, "cards") || strings.Contains(got, "shop") ||
			!strings.Contains(got, "(2432,'jifl7jf3f3u3yb@example.com','+54',NULL,") {
			t.Errorf("%.40q gives %v and\n%s", dump, err, got)
		}
	}
}

func TestRowsWithoutADefinitionAreRefused(t *testing.T) {
	got, err := filtered(t, "USE shop; INSERT INTO users VALUES (1,'secret','','','');")
	if err == nil || got != "" {
		t.Errorf("got %q and %v, want only a refusal", got, err)
	}
}

func TestAPossibleCopyOfAHiddenTableIsRefused(t *testing.T) {
	const rows = "INSERT INTO saved VALUES (1,'secret');"
	for _, dump := range []string{
		testDump + "CREATE TABLE saved (id INT, number VARCHAR(40));" + rows,
		"CREATE DATABASE shop CHARACTER SET utf8mb4; USE shop; CREATE TABLE saved (id INT, number VARCHAR(40));" + rows + strings.SplitN(testDump, "\n", 2)[1],
		testDump + "CREATE TABLE saved (id INT, email TEXT, code TEXT, phone TEXT, city TEXT);",
	} {
		if got, err := filtered(t, dump); err == nil || !strings.Contains(err.Error(), "shop.saved has the same columns") || strings.Contains(got, "secret") {
			t.Errorf("%q gives %v and\n%s", dump, err, got)
		}
	}
}

func TestAnExclusionThatCannotBeCheckedIsRefused(t *testing.T) {
	for exclusion, refused := range map[string]bool{"shop.card": true, "optional:shop.card": false} {
		transform, err := New(Rules{Exclude: []string{exclusion}})
		binlogtest.Check(t, err)
		_, err = transform.Check(schema.NewHistory(nil, schema.Options{}), binlog.Position{File: "binlog.000001", Offset: 4}, binlog.ServerVersion{})
		if (err != nil) != refused {
			t.Errorf("%s without definitions gives %v", exclusion, err)
		}
	}
}

func FuzzFilterDump(f *testing.F) {
	f.Add(testDump)
	f.Add("-- MySQL dump 10.13\n-- Host: x    Database: shop\n-- WHERE: 1\n-- Table structure for table `cards`\n" + testDump)
	f.Fuzz(func(t *testing.T, dump string) {
		first, _ := filtered(t, dump)
		if second, _ := filtered(t, dump); first != second {
			t.Errorf("%q gives both %q and %q", dump, first, second)
		}
	})
}
