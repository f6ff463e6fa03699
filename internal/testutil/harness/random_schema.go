package harness

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A RandomSchema is a few tables that foreign keys join. Its statements name no database, and change
// one row unless they say otherwise. Keys come from small sets, so that they are often reused.
type RandomSchema struct {
	Tables  []*RelatedTable
	version Version
}

// A RelatedTable has the columns k, n and u, those of its foreign keys, and some of random types.
type RelatedTable struct {
	Name string
	// Key has the columns that identify a row, and is empty if the table has no key.
	Key                 []string
	Versioned, Triggers bool
	// Acts is whether a foreign key can change its rows.
	Acts bool

	keyType keyType
	parents []reference
	payload []RandomColumn
	// clauses are further columns and keys, and shown the further columns to compare.
	clauses, shown []string
	altered        int
}

type reference struct {
	column string
	parent *RelatedTable
}

// A keyType has several spellings of each value if its collation takes them as equal.
type keyType struct {
	definition string
	value      func(r *rand.Rand, n int) string
}

const distinctKeys = 14

func keyTypes(v Version) []keyType {
	number := func(_ *rand.Rand, n int) string { return fmt.Sprint(n) }
	text := func(spellings ...string) func(*rand.Rand, int) string {
		return func(r *rand.Rand, n int) string { return fmt.Sprintf("'"+oneOf(r, spellings...)+"'", n) }
	}
	types := []keyType{
		{"INT", number}, {"INT", number}, {"BIGINT UNSIGNED", text("1844674407370955%04d")}, {"DECIMAL(6,2)", text("-%d.5")},
		{"VARCHAR(9) CHARACTER SET utf8mb4", text("é%d", "E%d", "e%d")}, {"CHAR(9) CHARACTER SET latin1", text("ü%d", "y%d", "Y%d")},
		{"VARCHAR(9) CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci", text("ß%d", "ss%d ", "SS%d")},
		{"BINARY(4)", text("%d")}, {"DATE", text("2026-01-%02d")},
	}
	if v.IsMariaDB() {
		types = append(types, keyType{"UUID", text("123e4567-e89b-12d3-a456-4266554400%02d")})
	}
	return types
}

// NewRandomSchema returns one with a table for the rows that triggers write, last.
func NewRandomSchema(r *rand.Rand, v Version) *RandomSchema {
	s := &RandomSchema{version: v}
	var columns []RandomColumn
	for _, t := range RandomTables(r, v, "") {
		columns = append(columns, t.Columns...)
	}
	for i := range 3 + r.IntN(2) {
		t := &RelatedTable{Name: fmt.Sprint("t", i), Key: []string{"k"}, keyType: oneOf(r, keyTypes(v)...), payload: columns[3*i:][:r.IntN(4)]}
		for n := range t.payload {
			t.payload[n].Name = fmt.Sprint("c", n)
		}
		s.Tables = append(s.Tables, t)
		s.addKeys(r, t, i)
		t.addFeatures(r, v)
	}
	s.Tables = append(s.Tables, &RelatedTable{Name: "audit", keyType: keyTypes(v)[0]})
	return s
}

func (s *RandomSchema) addKeys(r *rand.Rand, t *RelatedTable, position int) {
	isKey := false
	for n := range oneOf(r, 1, 1, 2) {
		parent := s.Tables[oneOf(r, max(position-1, 0), max(position-1, 0), r.IntN(position+1))]
		if !slices.Equal(parent.Key, []string{"k"}) || parent == t && (isKey || r.IntN(2) == 0) {
			continue
		}
		column, actions := fmt.Sprint("p", n), []string{"CASCADE", "CASCADE", "SET NULL", "RESTRICT"}
		if n == 0 && parent != t && r.IntN(4) == 0 {
			isKey, actions = true, []string{"CASCADE"}
		}
		onDelete, onUpdate := oneOf(r, actions...), oneOf(r, actions...)
		t.parents, t.shown = append(t.parents, reference{column, parent}), append(t.shown, "HEX("+column+")")
		t.clauses = append(t.clauses, column+" "+parent.keyType.definition,
			fmt.Sprintf("FOREIGN KEY (%s) REFERENCES %s (k) ON DELETE %s ON UPDATE %s", column, parent.Name, onDelete, onUpdate))
		t.Acts = t.Acts || onDelete != "RESTRICT" || onUpdate != "RESTRICT"
	}
	refersToItself := slices.ContainsFunc(t.parents, func(p reference) bool { return p.parent == t })
	switch {
	case isKey:
		t.Key, t.clauses = []string{"p0", "k"}, append(t.clauses, "PRIMARY KEY (p0, k)")
	case position > 1 && !refersToItself && r.IntN(3) == 0:
		t.Key = nil
	default:
		t.clauses = append(t.clauses, oneOf(r, "PRIMARY KEY (k)", "PRIMARY KEY (k)", "UNIQUE (k)"))
	}
}

func (t *RelatedTable) addFeatures(r *rand.Rand, v Version) {
	if r.IntN(3) == 0 {
		kind := oneOf(r, "STORED", "VIRTUAL")
		t.clauses, t.shown = append(t.clauses, "g BIGINT AS (n * 2) "+kind), append(t.shown, "g")
		// A cascade to an indexed virtual column can leave a table locked in MySQL 5.7, and crash 8.0.
		if v != MySQL57 && v != MySQL80 || kind == "STORED" {
			t.clauses = append(t.clauses, "KEY (g)")
		}
	}
	if r.IntN(3) == 0 {
		t.clauses = append(t.clauses, "at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP")
		t.shown = append(t.shown, "at")
	}
	if t.Key != nil && r.IntN(2) == 0 {
		t.clauses = append(t.clauses, "UNIQUE (u)")
	}
	if t.Triggers, t.Versioned = r.IntN(5) == 0, v.IsMariaDB() && r.IntN(8) == 0; t.Versioned {
		t.shown = append(t.shown, "row_start", "row_end")
	}
}

// Create returns the statements that create the tables and their triggers.
func (s *RandomSchema) Create() (statements []string) {
	for _, t := range s.Tables {
		clauses := []string{"k " + t.keyType.definition + " NOT NULL", "n INT", "u INT"}
		for _, c := range t.payload {
			clauses = append(clauses, c.Name+" "+c.Definition+" NULL")
		}
		statement := "CREATE TABLE " + t.Name + " (" + strings.Join(append(clauses, t.clauses...), ", ") + ")"
		if t.Versioned {
			statement += " WITH SYSTEM VERSIONING"
		}
		statements = append(statements, statement)
		for event, row := range map[string]string{"INSERT": "NEW", "UPDATE": "NEW", "DELETE": "OLD"} {
			if t.Triggers {
				statements = append(statements, fmt.Sprintf("CREATE TRIGGER %s_%s AFTER %[2]s ON %[1]s FOR EACH ROW "+
					"INSERT INTO audit (k, n) VALUES (UNIX_TIMESTAMP() %% 100000, %[3]s.n)", t.Name, event, row))
			}
		}
	}
	return statements
}

func (s *RandomSchema) table(r *rand.Rand) *RelatedTable { return s.Tables[r.IntN(len(s.Tables)-1)] }

func (t *RelatedTable) key(r *rand.Rand) string { return t.keyType.value(r, 1+r.IntN(distinctKeys)) }

// assignments returns one for each column that a client sets.
func (t *RelatedTable) assignments(r *rand.Rand) []string {
	set := []string{"k = " + t.key(r), fmt.Sprint("n = ", r.IntN(1000)), "u = " + oneOf(r, "NULL", fmt.Sprint(r.IntN(3*distinctKeys)))}
	for _, p := range t.parents {
		set = append(set, p.column+" = "+edgeOr(r, p.parent.key(r), p.parent.key(r), p.parent.key(r), "NULL"))
	}
	for _, c := range t.payload {
		set = append(set, c.Name+" = "+c.Value(r))
	}
	return set
}

// Fill returns inserts for each table in turn. Many of them fail on a key.
func (s *RandomSchema) Fill(r *rand.Rand) (statements []string) {
	for _, t := range s.Tables[:len(s.Tables)-1] {
		for range 2 * distinctKeys {
			insert := "INSERT INTO " + t.Name + " SET " + strings.Join(t.assignments(r), ", ")
			if statements = append(statements, insert); r.IntN(4) == 0 {
				statements = append(statements, insert)
			}
		}
	}
	return statements
}

// Change returns a statement on the rows with one value of k. It may fail on a key.
func (s *RandomSchema) Change(r *rand.Rand) string {
	t := s.table(r)
	return t.change(r, "k = "+t.key(r))
}

// ChangeMany is Change for many rows.
func (s *RandomSchema) ChangeMany(r *rand.Rand) string {
	t := oneOf(r, s.Tables[0], s.table(r))
	condition := "k IN (" + listOf(1+r.IntN(5), func(int) string { return t.key(r) }) + ")"
	if len(t.parents) > 0 && r.IntN(3) == 0 {
		return t.changeWithParent(r, "c."+condition)
	}
	return t.change(r, condition)
}

// changeWithParent returns a multi-table statement, in which a cascade can meet a row that the statement changes too.
func (t *RelatedTable) changeWithParent(r *rand.Rand, condition string) string {
	p := oneOf(r, t.parents...)
	child, parent := t.Name+" c", p.parent.Name+" p"
	join := oneOf(r, parent+" STRAIGHT_JOIN "+child, child+" STRAIGHT_JOIN "+parent, child+" LEFT JOIN "+parent) + " ON c." + p.column + " = p.k"
	if r.IntN(2) == 0 {
		return "DELETE " + oneOf(r, "p, c", "c, p", "p") + " FROM " + join + " WHERE " + condition
	}
	return "UPDATE " + join + " SET p." + p.parent.assignments(r)[r.IntN(2)] + ", c." + t.assignments(r)[1] + " WHERE " + condition
}

func (t *RelatedTable) change(r *rand.Rand, condition string) string {
	set := t.assignments(r)
	switch r.IntN(8) {
	case 0:
		return "INSERT INTO " + t.Name + " SET " + strings.Join(set, ", ")
	case 1:
		return oneOf(r, "INSERT", "REPLACE") + " INTO " + t.Name + " SET " + strings.Join(set, ", ")
	case 2, 3:
		return "DELETE FROM " + t.Name + " WHERE " + condition
	case 4:
		return "UPDATE " + t.Name + " SET " + set[0] + " WHERE " + condition
	}
	r.Shuffle(len(set), func(i, j int) { set[i], set[j] = set[j], set[i] })
	return "UPDATE " + t.Name + " SET " + strings.Join(set[:1+r.IntN(2)], ", ") + " WHERE " + condition
}

// Alter returns a statement that keeps every value.
func (s *RandomSchema) Alter(r *rand.Rand) string {
	t := s.table(r)
	t.altered++
	added := fmt.Sprint("added", t.altered)
	clause := oneOf(r, "ADD INDEX (n, u)", "MODIFY u BIGINT AFTER k", "COMMENT 'altered'",
		"ADD "+added+" "+oneOf(r, "INT FIRST", "VARCHAR(9) NOT NULL DEFAULT 'é'", "DECIMAL(5,2) NOT NULL", "DATETIME DEFAULT '2026-01-02 03:04:05'"))
	if t.Versioned {
		clause = "COMMENT 'altered'"
	} else if strings.Contains(clause, added) {
		t.shown = append(t.shown, added)
	}
	return "ALTER TABLE " + t.Name + " " + clause
}

// Select returns a query for every bit of every row. Its first column identifies the row.
func (t *RelatedTable) Select() string {
	key, from := "''", t.Name
	if t.Key != nil {
		key = "CONCAT_WS(' ', HEX(" + strings.Join(t.Key, "), HEX(") + "))"
	}
	if t.Versioned {
		from += " FOR SYSTEM_TIME ALL"
	}
	shown := slices.Concat([]string{key, "CONCAT(k)", "n", "u"}, t.shown)
	for _, c := range t.payload {
		shown = append(shown, c.Exact())
	}
	return "SELECT " + strings.NewReplacer("HEX(k)", "HEX(CONCAT(k))", "HEX(p0)", "HEX(CONCAT(p0))", "HEX(p1)", "HEX(CONCAT(p1))").
		Replace(strings.Join(shown, ", ")) + " FROM " + from
}

// Orphans returns a query for each foreign key, which counts the rows that violate it.
func (t *RelatedTable) Orphans() (queries []string) {
	for _, p := range t.parents {
		queries = append(queries, fmt.Sprintf("SELECT COUNT(*) FROM %s c LEFT JOIN %s p ON p.k = c.%s WHERE c.%[3]s IS NOT NULL AND p.k IS NULL",
			t.Name, p.parent.Name, p.column))
	}
	return queries
}
