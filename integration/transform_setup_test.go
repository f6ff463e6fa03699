package integration

import (
	"bytes"
	"encoding/hex"
	"errors"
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
)

// marker is planted in every masked and excluded value.
const marker = "s3cr3t"

// shopRules send the database shop as staging, without its cards and with its people masked.
const shopRules = "include: 'shop.*', exclude: shop.cards, rename-db: shop=staging, mask: ['shop.*.email=email', shop.users.name=hash, " +
	"'shop.users.phone=constant:555', shop.users.profile=null, shop.users.notes=hash, shop.visits.token=hash]"

var createShop = []string{
	"CREATE DATABASE shop CHARACTER SET utf8mb4", "CREATE DATABASE vault", "USE shop",
	`CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(100) NOT NULL UNIQUE, name VARCHAR(60), phone CHAR(20), profile JSON,
		notes TEXT, settings JSON, city VARCHAR(30) NOT NULL DEFAULT 'Oslo')`,
	`CREATE TABLE shop.orders (id INT PRIMARY KEY AUTO_INCREMENT, user_id INT, email VARCHAR(100), total DECIMAL(8,2),
		FOREIGN KEY (user_id) REFERENCES shop.users (id) ON DELETE CASCADE)`,
	"CREATE TABLE visits (token BIGINT UNSIGNED, email VARCHAR(80) CHARACTER SET latin1, page VARCHAR(20))",
	"CREATE TABLE cards (id INT PRIMARY KEY, number VARCHAR(40))",
	"CREATE TABLE vault.passwords (id INT PRIMARY KEY, password VARCHAR(40))",
}

// newCustomer returns the statements that add a row to each table.
func newCustomer(id int) []string {
	return strings.Split(strings.ReplaceAll(`INSERT INTO shop.users (id, email, name, phone, profile, notes, settings)
		VALUES (#, 'User#.s3cr3t@mail.org', 'Ann s3cr3t #', '+47s3cr3t#', '{"born": "s3cr3t"}', 'Likes s3cr3t tea', '{"theme": "dark", "n": #}');
		INSERT INTO shop.cards VALUES (#, 's3cr3t');
		INSERT INTO shop.orders (user_id, email, total) VALUES (#, 'user#.s3cr3t@mail.org', #.5), (#, NULL, 1);
		INSERT INTO shop.visits VALUES (#000, 'USER#.s3cr3t@mail.org', 'home');
		INSERT INTO vault.passwords VALUES (#, 's3cr3t')`, "#", strconv.Itoa(id)), ";")
}

func between(first string, statements []string, last ...string) []string {
	return slices.Concat([]string{first}, statements, last)
}

// A stagingFixture is a primary, and a binlogd that serves its binlogs to the account staging.
type stagingFixture struct {
	policyFixture
	origin  *harness.Server
	keyFile string
	// link is the account's only way to binlogd, and received gives all that has come over it.
	link     *harness.Proxy
	received func() []byte
}

// newStagingFixture runs statements on an empty primary, and then serves it under the rules.
func newStagingFixture(t *testing.T, origin *harness.Server, rules string, statements ...string) *stagingFixture {
	t.Helper()
	origin.Exec(t, statements...)
	f := &stagingFixture{origin: origin, keyFile: filepath.Join(t.TempDir(), "mask.key")}
	harness.Check(t, os.WriteFile(f.keyFile, []byte("0123456789abcdef0123456789abcdef\n"), 0o600))
	f.policyFixture = servePolicies(t, origin.DataDir, policies{"staging": rules}, "--mask-key-file", f.keyFile)
	f.link = harness.NewProxy(t, f.as("staging"))
	f.received = f.link.Record()
	t.Cleanup(func() { requireNoMarker(t, f.received()) })
	return f
}

func requireNoMarker(t *testing.T, data []byte) {
	t.Helper()
	data = bytes.ToLower(data)
	for _, form := range []string{marker, hex.EncodeToString([]byte(marker))} {
		if at := bytes.Index(data, []byte(form)); at >= 0 {
			t.Errorf("a real value was sent: %q", data[max(0, at-200):min(at+100, len(data))])
		}
	}
}

func (f *stagingFixture) replicate(t *testing.T, replica *harness.Server, clause string) {
	t.Helper()
	replica.Replicate(t, f.link.Endpoint, clause, "SOURCE_HEARTBEAT_PERIOD=0.05", "SOURCE_SSL=0")
}

// await waits until a replica has applied all that the primary has logged.
func (f *stagingFixture) await(t *testing.T, replica *harness.Server) {
	t.Helper()
	f.origin.AwaitCheckpoint(t)
	replica.WaitApplied(t, f.origin.End(t))
}

// replicateThroughCuts ends each connection at a random place among the next few transactions, until the replica has all.
//
// Two kinds of cut stop a replica whatever its source, a real primary too: MySQL's by GTID in an XA
// transaction, and MariaDB's by position between the row events of a statement. It is then started again.
func (f *stagingFixture) replicateThroughCuts(t *testing.T, replica *harness.Server, clause string) {
	t.Helper()
	const login = 1200
	f.origin.AwaitCheckpoint(t)
	random, end := rand.New(rand.NewPCG(16, uint64(len(clause)))), f.origin.End(t)
	f.link.CutAfter(func() int64 { return login + random.Int64N([]int64{600, 600, 1200, 1200, 2400, 6000}[random.IntN(6)]) })
	defer f.link.CutAfter(nil)
	f.replicate(t, replica, clause)
	harness.Eventually(t, func() error {
		switch status := replica.ReplicaStatus(t); {
		case status["Last_SQL_Errno"] == "1399" && clause == harness.AutoPosition:
			f.replicate(t, replica, clause)
		case status["Last_IO_Errno"] == "1595" && strings.Contains(replica.Log(), "Rows-log end-of-statement"):
			replica.Admin(t, "START REPLICA")
		case status["Last_SQL_Errno"] != "0", status["Relay_Source_Log_File"]+":"+status["Exec_Source_Log_Pos"] == end.String():
			return nil
		}
		return errors.New("the replica has not reached " + end.String())
	})
	f.await(t, replica)
}

// filterDump passes a dump of the primary through filter-dump.
func (f *stagingFixture) filterDump(t *testing.T, dump string, args ...string) harness.Result {
	t.Helper()
	cmd := harness.BinlogdCommand(t, append(args, "filter-dump", "--config", f.config, "--account", "staging", "--mask-key-file", f.keyFile)...)
	cmd.Stdin = strings.NewReader(dump)
	result := harness.Run(t, cmd)
	requireNoMarker(t, []byte(result.Stdout+result.Stderr))
	return result
}

// seed loads a server with a filtered dump of the primary, and returns the dump's position.
func (f *stagingFixture) seed(t *testing.T, target *harness.Server, databases ...string) harness.Position {
	t.Helper()
	r := restoreFixture{origin: f.origin, target: target}
	r.backUp(t, databases...)
	result := f.filterDump(t, r.dump, "--archive", f.origin.DataDir)
	requireExit(t, result, 0)
	r.dump = result.Stdout
	r.load(t)
	match := dumpedPosition.FindStringSubmatch(r.dump)
	return harness.ParsePosition(t, match[1], match[2])
}

// requireAsSeeded compares a replica with one that is seeded now. Rows and dumps are masked by different code.
func (f *stagingFixture) requireAsSeeded(t *testing.T, replica *harness.Server, databases ...string) {
	t.Helper()
	twin := harness.Borrow(t, replica.Version)
	f.seed(t, twin, databases...)
	got, want := contentsOf(t, replica), contentsOf(t, twin)
	requireSameItems(t, got, want)
}

// contentsOf returns a line for each of a server's tables and rows.
func contentsOf(t *testing.T, s *harness.Server) (lines []string) {
	t.Helper()
	for name := range s.Checksums(t) {
		lines = append(lines, name)
		for _, row := range s.Query(t, "SELECT * FROM "+name) {
			lines = append(lines, fmt.Sprintf("%s %q", name, row))
		}
	}
	slices.Sort(lines)
	return lines
}

// requireSameAnswers runs queries on the primary and, with the other name for the database, on a replica.
func (f *stagingFixture) requireSameAnswers(t *testing.T, replica *harness.Server, queries ...string) {
	t.Helper()
	for _, query := range queries {
		got, want := replica.Query(t, strings.ReplaceAll(query, "shop.", "staging.")), f.origin.Query(t, query)
		if len(want) == 0 || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s gives\n%q, and on the primary\n%q", query, got, want)
		}
	}
}

// requireShop checks with the primary's own answers that only the masked values differ.
func (f *stagingFixture) requireShop(t *testing.T, replica *harness.Server) {
	t.Helper()
	f.requireSameAnswers(t, replica,
		"SELECT id, settings, city, phone IS NULL, notes IS NULL FROM shop.users ORDER BY id",
		"SELECT id, user_id, total FROM shop.orders ORDER BY id",
		"SELECT u.id, o.id FROM shop.users u JOIN shop.orders o USING (email) ORDER BY 1, 2",
		"SELECT u.id, v.page FROM shop.users u JOIN shop.visits v ON u.email = CONVERT(v.email USING utf8mb4) ORDER BY 1, 2",
		"SELECT COUNT(*), COUNT(DISTINCT token), COUNT(DISTINCT email) FROM shop.visits")
	unmasked := "SELECT id FROM staging.users WHERE profile IS NOT NULL OR phone <> '555' OR email NOT LIKE '%@example.com'"
	if rows := replica.Query(t, unmasked); len(rows) > 0 {
		t.Errorf("these users are not masked: %q", rows)
	}
	for name := range replica.Checksums(t) {
		if !strings.HasPrefix(name, "staging.") || name == "staging.cards" {
			t.Errorf("the replica has %s", name)
		}
	}
	if got, want := replica.GTIDs(t), f.origin.GTIDs(t); got != want {
		t.Errorf("GTIDs are %q, want %q", got, want)
	}
	f.requireAsSeeded(t, replica, "shop", "vault")
}
