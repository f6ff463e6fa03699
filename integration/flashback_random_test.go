package integration

import (
	"cmp"
	"crypto/sha256"
	"database/sql"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

var accidents = flag.Int("accidents", 10, "how many random accidents TestFlashbackEqualsAServerWithoutTheAccident undoes on each server")

// The database twin gets the same statements as shop, but for the accident, and is not logged.
func TestFlashbackEqualsAServerWithoutTheAccident(t *testing.T) {
	eachUndoServer(t, func(r undoFixture) {
		outcomes := map[string]int{}
		for n := range *accidents {
			r.run(fmt.Sprint(n), func(r undoFixture) { outcomes[newTwinDatabases(r).undoRandomAccident()]++ })
		}
		r.Log(outcomes)
		if ran := slices.Collect(maps.Values(outcomes)); len(ran) > 1 && outcomes["equal"] < *accidents/4 {
			r.Errorf("too few accidents were undone: %v", outcomes)
		}
	})
}

// twinDatabases have one random schema.
type twinDatabases struct {
	undoFixture
	random     *rand.Rand
	schema     *harness.RandomSchema
	shop, twin *sql.DB
	clock      int
	// diverged is whether a later statement has found other rows in the two.
	diverged bool
	// log has the statements since the tables were filled.
	log []string
}

func newTwinDatabases(r undoFixture) *twinDatabases {
	d := &twinDatabases{undoFixture: r, random: seeded(r.T), shop: oneSession(r.T, r.server.Endpoint), twin: oneSession(r.T, r.server.Endpoint)}
	d.schema, d.format = harness.NewRandomSchema(d.random, r.server.Version), []string{"binlog", "binlog", "sql"}[d.random.IntN(3)]
	d.must(d.shop, harness.RandomSession, "USE shop")
	d.must(d.twin, harness.RandomSession, "SET sql_log_bin = 0", "CREATE DATABASE twin CHARACTER SET utf8mb4", "USE twin")
	d.onBoth(d.schema.Create()...)
	d.log = d.schema.Create()
	r.Cleanup(func() {
		if r.Failed() {
			r.Logf("--format %s after:\n%s", d.format, strings.Join(d.log, ";\n"))
		}
	})
	return d
}

func (d *twinDatabases) must(db *sql.DB, statements ...string) {
	d.Helper()
	for _, statement := range statements {
		if _, err := db.Exec(statement); err != nil {
			d.Fatalf("%s: %v", statement, err)
		}
	}
}

func (d *twinDatabases) onBoth(statements ...string) {
	d.Helper()
	d.must(d.shop, statements...)
	d.must(d.twin, statements...)
}

func (d *twinDatabases) tick(statement string) {
	d.clock++
	d.onBoth(fmt.Sprint("SET timestamp = ", 1_700_000_000+d.clock))
	d.log = append(d.log, fmt.Sprintf("%.200s", statement))
}

// tryBoth runs statements that may fail on a key.
func (d *twinDatabases) tryBoth(statements ...string) {
	for _, statement := range statements {
		d.tick(statement)
		_, _ = d.shop.Exec(statement)
		_, _ = d.twin.Exec(statement)
	}
}

// A content counts the rows of a database. Each is its table, its key and its values, with tabs between.
type content map[string]int

func (d *twinDatabases) content(db *sql.DB) content {
	c := content{}
	for _, t := range d.schema.Tables {
		answer, err := tableOf(db.Query(t.Select()))
		harness.Check(d, err)
		for _, row := range answer.Rows {
			values := fmt.Sprintf("%q", row[1:])
			if len(values) > 400 {
				values = fmt.Sprintf("%.400s %x", values, sha256.Sum256([]byte(values)))
			}
			c[t.Name+"\t"+cmp.Or(row[0], values)+"\t"+values]++
		}
	}
	return c
}

func (c content) minus(other content) content {
	difference := maps.Clone(c)
	for row, n := range other {
		if difference[row] -= n; difference[row] == 0 {
			delete(difference, row)
		}
	}
	return difference
}

func (c content) keys() map[string]bool {
	keys := map[string]bool{}
	for row := range c {
		keys[row[:strings.LastIndexByte(row, '\t')]] = true
	}
	return keys
}

// effect runs a statement, and returns the rows that it has added and removed.
func (d *twinDatabases) effect(db *sql.DB, statement string) content {
	before := d.content(db)
	_, _ = db.Exec(statement) // which has no effect if it fails
	return d.content(db).minus(before)
}

func (d *twinDatabases) traffic(n int) {
	for range n {
		d.tryBoth(d.schema.Change(d.random))
	}
	if d.random.IntN(3) == 0 {
		d.onBoth(d.alter())
	}
}

func (d *twinDatabases) alter() string {
	statement := d.schema.Alter(d.random)
	d.log = append(d.log, statement)
	return statement
}

// forget purges the log of the tables so far, and returns the flags with a dump of them.
func (d *twinDatabases) forget(withData bool) []string {
	d.purge()
	options, flag := []string{"--single-transaction", "--set-gtid-purged=ON"}, "--backup"
	if d.server.Version.IsMariaDB() {
		options = []string{"--single-transaction", "--master-data=2"}
	}
	if options = append(options, []string{"--hex-blob", "--skip-extended-insert", "--complete-insert", "--opt"}[d.random.IntN(4)]); !withData {
		options, flag = append(options, "--no-data"), "--schema"
	}
	dump := harness.MustRun(d, d.server.Version.ClientCommand(d, "mysqldump", d.server.Endpoint, append(options, "shop")...))
	d.log = append(d.log, fmt.Sprint("-- dump ", options))
	return []string{flag, saved(d.T, dump)}
}

// accident changes only shop. It returns the flags for its range, and the keys of the rows that it has changed.
func (d *twinDatabases) accident() (flags []string, changed map[string]bool) {
	d.log = append(d.log, "-- the accident:")
	from := d.settledEnd()
	for len(changed) == 0 {
		statement := d.schema.ChangeMany(d.random)
		d.tick(statement)
		d.must(d.shop, "BEGIN")
		if changed = d.effect(d.shop, statement).keys(); len(changed) == 0 {
			d.must(d.shop, "ROLLBACK")
			d.log = d.log[:len(d.log)-1]
		}
	}
	d.must(d.shop, "COMMIT")
	d.log = append(d.log, "-- later:")
	return []string{"--from", from.String(), "--stop-after", from.String()}, changed
}

// laterTraffic reports whether a statement has changed a row of the accident, or has done something else without that.
func (d *twinDatabases) laterTraffic(changed map[string]bool, mayDepend bool) (depends bool) {
	for range 20 {
		statement := d.schema.Change(d.random)
		d.tick(statement)
		d.onBoth("BEGIN")
		effect := d.effect(d.shop, statement)
		twinEffect := d.effect(d.twin, statement)
		differs := !maps.Equal(effect, twinEffect) || isRespelling(statement)
		for key := range effect.keys() {
			differs = differs || changed[key]
		}
		if len(effect) == 0 || differs && !mayDepend || findsMore(statement, effect, twinEffect) {
			d.onBoth("ROLLBACK")
			d.log = d.log[:len(d.log)-1]
			continue
		}
		d.onBoth("COMMIT")
		depends, d.diverged = depends || differs, d.diverged || !maps.Equal(effect.keys(), twinEffect.keys())
	}
	return depends
}

var keyChange = regexp.MustCompile(`\bk = '\D+(\d+) ?'.* WHERE k = '\D+(\d+)`)

// isRespelling reports whether a statement sets a key to an equal one. Whether that would have changed
// a child depends on how the child spells it.
func isRespelling(statement string) bool {
	numbers := keyChange.FindStringSubmatch(statement)
	return numbers != nil && numbers[1] == numbers[2]
}

// findsMore reports whether a statement's WHERE finds further rows without the accident, which no log shows.
func findsMore(statement string, effect, twinEffect content) bool {
	name, keys := regexp.MustCompile(`\bt\d`).FindString(statement), effect.keys()
	for row, n := range twinEffect {
		if n < effect[row] && n < 0 && strings.HasPrefix(row, name) && (!keys[row[:strings.LastIndexByte(row, '\t')]] || effect[row] < 0) {
			return true
		}
	}
	return false
}

func (d *twinDatabases) undoRandomAccident() (outcome string) {
	d.tryBoth(d.schema.Fill(d.random)...)
	d.log = slices.DeleteFunc(d.log, func(statement string) bool { return strings.HasPrefix(statement, "INSERT") })
	d.traffic(15)
	var sources []string
	if n := d.random.IntN(5); n < 2 {
		sources = d.forget(n == 0)
	}
	d.traffic(15)
	if d.random.IntN(3) == 0 {
		d.onBoth(d.alter())
	}
	accident, changed := d.accident()
	depends := d.laterTraffic(changed, d.random.IntN(3) == 0)
	if d.random.IntN(3) == 0 {
		d.onBoth(d.alter())
	}
	accident = append(accident, sources...)
	result := d.flashback(accident)
	switch {
	case result.ExitCode == 0 && depends && slices.Contains(sources, "--schema"):
		return d.applyOrStop(result.Stdout)
	case result.ExitCode == 0:
		d.apply(result.Stdout)
		d.requireEqual()
		return "equal"
	case depends && strings.Contains(result.Stderr, "Conflict: "):
		return d.undoWithPolicy(accident, result.Stderr)
	}
	return d.requireTrueReason(result.Stderr, sources)
}

// applyOrStop lets the script's own check find a later cascade through rows that are not in the log.
func (d *twinDatabases) applyOrStop(script string) (outcome string) {
	requireUnchanged := d.snapshot()
	if result := d.tryApply(script); result.ExitCode != 0 {
		d.requireContains(result.Stderr, "has changed or is missing")
		requireUnchanged()
		return "stopped by the script"
	}
	d.requireEqual()
	return "equal"
}

func (d *twinDatabases) requireEqual() {
	d.Helper()
	for row, n := range d.content(d.shop).minus(d.content(d.twin)) {
		d.Errorf("%+d %s", n, row)
	}
}

// requireTrueReason accepts the refusals that the schema or the purged log explains.
func (d *twinDatabases) requireTrueReason(report string, sources []string) (outcome string) {
	for _, t := range d.schema.Tables {
		name := "shop." + t.Name
		for reason, holds := range map[string]bool{
			"its trigger " + t.Name + "_":                                                t.Triggers,
			name + ", it has system versioning":                                          t.Versioned,
			name + " it takes SQL":                                                       t.Versioned,
			name + ": the log does not show the versions":                                t.Versioned && t.Acts,
			name + ": it may have rows from before":                                      slices.Contains(sources, "--schema") && t.Acts,
			name + ": a cascade may have reached it":                                     t.Acts && (slices.Contains(sources, "--schema") || d.hasVersioning()),
			name + ": neither a full row image nor the backup shows all that identifies": slices.Contains(sources, "--backup") && t.Key == nil,
			name + ": the backup does not have the exact values of its column c":         slices.Contains(sources, "--backup") && t.Acts,
		} {
			if holds && strings.Contains(report, reason) {
				return strings.TrimLeft(strings.NewReplacer(name, "", t.Name+"_", "").Replace(reason), ":, ")
			}
		}
	}
	d.Fatalf("flashback refuses without a true reason:\n%s", report)
	return ""
}

func (d *twinDatabases) hasVersioning() bool {
	return slices.ContainsFunc(d.schema.Tables, func(t *harness.RelatedTable) bool { return t.Versioned })
}

// undoWithPolicy requires a script that applies and leaves no orphan. If the refusal has promised that a merge undoes
// everything, it must.
func (d *twinDatabases) undoWithPolicy(accident []string, refusal string) (outcome string) {
	policy, whole := []string{"merge", "skip", "overwrite"}[d.random.IntN(3)], strings.Contains(refusal, "merge would undo all")
	if whole {
		policy = "merge"
	}
	d.log = append(d.log, "-- "+policy+" after "+refusal)
	result := d.flashback(accident, "--on-conflict", policy)
	if strings.Contains(result.Stderr, "nothing to undo") {
		return "all in conflict"
	} else if result.ExitCode != 0 {
		return d.requireTrueReason(result.Stderr, accident)
	}
	d.apply(result.Stdout)
	for _, t := range d.schema.Tables {
		for _, query := range t.Orphans() {
			if answer, err := tableOf(d.shop.Query(query)); err != nil || answer.Rows[0][0] != "0" {
				d.Errorf("%s: %v %v", query, answer.Rows, err)
			}
		}
	}
	if whole && !d.diverged && !slices.ContainsFunc(d.schema.Tables, func(t *harness.RelatedTable) bool { return t.Triggers }) { // which copy values
		d.requireEqual()
		return "merged whole"
	}
	return policy
}
