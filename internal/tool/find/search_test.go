package find

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

func open(t testing.TB, dir string) *binlogstore.Archive {
	t.Helper()
	archive, err := binlogstore.Open(t.Context(), dir, binlogstore.Options{StateDir: t.TempDir()})
	binlogtest.Check(t, err)
	t.Cleanup(func() { _ = archive.Close() })
	return archive
}

func tables(t testing.TB, texts ...string) sqlparse.TablePatterns {
	t.Helper()
	patterns, err := sqlparse.ParseTablePatterns(texts...)
	binlogtest.Check(t, err)
	return patterns
}

func collect(filter Filter, into *[]Match) Search {
	return Search{Filter: filter, Found: func(m Match) error {
		*into = append(*into, m)
		return nil
	}}
}

func withIndex(t testing.TB, archive *binlogstore.Archive, filter Filter) (matches []Match, err error) {
	t.Helper()
	bounds, err := point.Range{}.Resolve(t.Context(), archive, time.UTC)
	binlogtest.Check(t, err)
	err = collect(filter, &matches).Archive(t.Context(), archive, bounds)
	return matches, err
}

// withoutIndex reads every byte of every file, with no archive.
func withoutIndex(t *testing.T, dir string, filter Filter) (matches []Match) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*.0*"))
	binlogtest.Check(t, err)
	for _, path := range paths {
		it, err := decode.File(t.Context(), path, binlogstore.Options{})
		binlogtest.Check(t, err)
		binlogtest.Check(t, collect(filter, &matches).run(context.Background(), it, newScanner(filter), func(gtid.GTID) bool { return true }))
		it.Close()
	}
	return matches
}

func randomFilter(t *testing.T, random *rand.Rand, all []Match) (f Filter) {
	t.Helper()
	if m := all[random.IntN(len(all))]; len(m.Tables) > 0 && random.IntN(4) > 0 {
		f.Tables = tables(t, sqlparse.FormatTableName(m.Tables[0].Database, m.Tables[0].Name))
	}
	if random.IntN(2) == 0 {
		f.Kinds = 1 << random.IntN(5)
	}
	if random.IntN(3) == 0 {
		f.MinRows = 1 + random.IntN(4)
	}
	if random.IntN(4) == 0 {
		f.Grep = regexp.MustCompile([]string{"^1$", "SAVEPOINT", "山田", "(?i)where"}[random.IntN(4)])
	}
	return f
}

// manyBlocks has tables and statements so rare that most blocks lack them.
func manyBlocks(server binlogtest.Server) binlogtest.Log {
	b, random := binlogtest.NewBuilder(binlogtest.Options{Server: server}), rand.New(rand.NewPCG(1, uint64(server)))
	for n := uint64(1); n <= 900; n++ {
		id := binlogtest.MySQLGTID(1, "", n)
		if server == binlogtest.MariaDB {
			id = binlogtest.MariaDBGTID(0, 1, n)
		}
		switch random.IntN(150) {
		case 0:
			b.Rows(id, "rare", 100, 100)
		case 1:
			b.Rows(id, "large", 50_000, 50_000, 200_000, 50_000)
		case 2:
			b.DDL(id, "TRUNCATE shop.rare")
		case 3:
			b.Statements(id, "DO f()")
		default:
			b.Rows(id, "busy", 2000)
		}
		if n%400 == 0 {
			b.Rotate()
		}
	}
	return b.Log()
}

func TestTheIndexChangesNoResult(t *testing.T) {
	dirs, _ := filepath.Glob("../../../testdata/recorded/*/logs")
	for _, server := range binlogtest.Servers {
		dirs = append(dirs, manyBlocks(server).Dir(t))
	}
	for seed, dir := range dirs {
		archive, random := open(t, dir), rand.New(rand.NewPCG(2, uint64(seed)))
		all := withoutIndex(t, dir, Filter{})
		filters := []Filter{{}, {Tables: tables(t, "rare")}, {Tables: tables(t, "large"), MinRows: 4}}
		for range 15 {
			filters = append(filters, randomFilter(t, random, all))
		}
		for _, filter := range filters {
			got, err := withIndex(t, archive, filter)
			binlogtest.Check(t, err)
			if want := withoutIndex(t, dir, filter); !slices.EqualFunc(got, want, sameMatch) {
				t.Fatalf("%s, %+v: %d matches with the index, and %d without:\n%v\n%v",
					dir, filter, len(got), len(want), got, want)
			}
		}
	}
}

func sameMatch(a, b Match) bool { return reflect.DeepEqual(a.Report(), b.Report()) }

func TestBlocksWithoutTheTableStayUnread(t *testing.T) {
	b := binlogtest.NewBuilder(binlogtest.Options{})
	for n := range uint64(200) {
		b.Rows(binlogtest.MySQLGTID(1, "", n+1), "busy", 2000)
	}
	b.Rows(binlogtest.MySQLGTID(1, "", 201), "rare", 100)
	log := b.Log()
	dir := log.Dir(t)
	archive := open(t, dir)
	file := log.Files[0]
	file.Data[log.Transactions[100].End-100] ^= 0xff
	binlogtest.Check(t, os.WriteFile(filepath.Join(dir, file.Name), file.Data, 0o600))

	if matches, err := withIndex(t, archive, Filter{Tables: tables(t, "rare")}); err != nil || len(matches) != 1 {
		t.Errorf("got %v, %v; want the one transaction, and the corrupt block unread", matches, err)
	}
	matches, err := withIndex(t, archive, Filter{Tables: tables(t, "busy")})
	if !binlogstore.IsProblem(err) || len(matches) != 100 {
		t.Errorf("got %d matches, %v; want the 100 before the corruption, and then a Problem", len(matches), err)
	}
}

func TestWhatTheLogCannotTellIsAPossibleMatch(t *testing.T) {
	b := binlogtest.NewBuilder(binlogtest.Options{})
	for n, sql := range []string{
		"DELETE FROM shop.t WHERE a = 'needle'", "UPDATE shop.t SET a = 1", "DELETE FROM shop.u", "DO f()",
		"TRUNCATE shop.t", "CREATE INDEX i ON shop.t (a)", "DROP DATABASE shop", "GRANT ALL ON *.* TO u",
		"ALTER TABLE shop.t DROP PARTITION p",
	} {
		b.Statements(binlogtest.MySQLGTID(1, "", uint64(n+1)), sql)
	}
	archive := open(t, b.Log().Dir(t))
	for want, filter := range map[string]Filter{
		"1 2 3 4 5 6 7 8 9": {},
		"1 2 4? 5 6 7 9":    {Tables: tables(t, "shop.t")},
		"1 4?":              {Tables: tables(t, "shop.t"), Kinds: sqlparse.Delete},
		"4? 5 6 7 8 9":      {Kinds: sqlparse.DDL | sqlparse.Admin},
		"1? 2? 4? 5? 7? 9?": {Tables: tables(t, "t"), MinRows: 1000},
		"1 4":               {Grep: regexp.MustCompile("needle|DO")},
		"1":                 {Tables: tables(t, "t"), Grep: regexp.MustCompile("needle")},
	} {
		matches, err := withIndex(t, archive, filter)
		binlogtest.Check(t, err)
		var got []string
		for _, m := range matches {
			_, number, _ := strings.Cut(m.GTID.String(), ":")
			got = append(got, number+strings.Repeat("?", min(len(m.Uncertainty), 1)))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%+v: got %v, want %s", filter, got, want)
		}
	}
}

func TestAnIncidentIsAPossibleMatch(t *testing.T) {
	log := binlogtest.NewBuilder(binlogtest.Options{NoChecksums: true}).Log()
	dir, file := t.TempDir(), log.Files[0]
	lostEvents := binlogtest.Event(byte(binlog.TypeIncident), 0, []byte{1, 0, 0})
	binary.LittleEndian.PutUint32(lostEvents[13:], uint32(len(file.Data)+len(lostEvents))) // its end
	binlogtest.Check(t, os.WriteFile(filepath.Join(dir, file.Name), append(file.Data, lostEvents...), 0o600))
	for _, filter := range []Filter{{}, {Tables: tables(t, "t"), Kinds: sqlparse.Delete}} {
		matches, err := withIndex(t, open(t, dir), filter)
		if err != nil || len(matches) != 1 ||
			!strings.HasSuffix(matches[0].String(), "[possible match: the server could not log a change]") {
			t.Errorf("%+v: got %v, %v", filter, matches, err)
		}
	}
}

func TestGrepSeesAcrossTheBlocksOfALoadedFile(t *testing.T) {
	for want, blocks := range map[bool][]string{true: {"a ne", "e", "dle"}, false: {"a nee", "x", "dle"}} {
		scan := newScanner(Filter{Grep: regexp.MustCompile("needle")})
		for _, block := range blocks {
			scan.readLoadBlock([]byte(block))
		}
		if scan.inputMatches != want {
			t.Errorf("%q matches: %t", blocks, scan.inputMatches)
		}
	}
}

// FuzzSearch takes a file without checksums, in which any change reaches the decoders.
func FuzzSearch(f *testing.F) {
	b := binlogtest.NewBuilder(binlogtest.Options{NoChecksums: true})
	b.Rows(binlogtest.MySQLGTID(1, "", 1), "t", 80, 80)
	b.Statements(binlogtest.MySQLGTID(1, "", 2), "UPDATE shop.t SET a = 1")
	f.Add(b.Log().Files[0].Data)
	recorded, err := os.ReadFile("../../../testdata/recorded/mysql-5.7-statement/logs/mysql-bin.000001")
	binlogtest.Check(f, err)
	f.Add(recorded)
	path := filepath.Join(f.TempDir(), "binlog.000001")
	f.Fuzz(func(t *testing.T, data []byte) {
		binlogtest.Check(t, os.WriteFile(path, data, 0o600))
		it, err := decode.File(t.Context(), path, binlogstore.Options{})
		if err != nil {
			return
		}
		defer it.Close()
		var summary Summary
		search := Search{Filter: Filter{Grep: regexp.MustCompile("1")}, Found: func(m Match) error {
			summary.Add(m)
			if strings.ContainsFunc(m.String(), unicode.IsControl) {
				t.Errorf("a raw control character in %q", m)
			}
			return nil
		}}
		if search.run(context.Background(), it, newScanner(search.Filter), func(gtid.GTID) bool { return true }) == nil {
			asJSON(t, summary.Report())
		}
		_ = summary.String()
	})
}

func TestStatementsAreTruncatedAndEscaped(t *testing.T) {
	b := binlogtest.NewBuilder(binlogtest.Options{})
	sql := "INSERT INTO shop.`\x1b[2J\u009b` VALUES\n('\a\u202e\xff" + strings.Repeat("é", maxStatementBytes) + "')"
	b.Statements(binlogtest.MySQLGTID(1, "", 1), slices.Repeat([]string{sql}, 25)...)
	matches, err := withIndex(t, open(t, b.Log().Dir(t)), Filter{})
	binlogtest.Check(t, err)
	m := matches[0]
	if len(m.Statements) != maxStatements || m.StatementCount != 25 || !strings.HasSuffix(m.Statements[0], "é…") {
		t.Errorf("kept %d of %d statements, ending in %q",
			len(m.Statements), m.StatementCount, m.Statements[0][maxStatementBytes-8:])
	}
	if !strings.Contains(m.String(), `\xffé`) {
		t.Errorf("a byte that is not text is lost from %s", m)
	}
	var summary Summary
	summary.Add(m)
	for _, text := range []string{m.String(), summary.String(), asJSON(t, m.Report()), asJSON(t, summary.Report())} {
		if strings.ContainsAny(text, "\x1b\u009b\a\u202e") || strings.Contains(text, "\xff") {
			t.Errorf("raw control characters in %.300q", text)
		}
	}
}
