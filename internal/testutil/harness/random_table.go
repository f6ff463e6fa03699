package harness

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// RandomSession must come before the statements of a [RandomTable]. Its lax mode admits zero
// dates, and turns characters that a character set lacks into question marks.
const RandomSession = "SET NAMES utf8mb4, sql_mode = '', time_zone = '+00:00'"

// A RandomColumn is a column that can make up values for itself.
type RandomColumn struct {
	Name string
	// Kind is the type's keyword, such as DECIMAL, and Definition all that follows the name.
	Kind, Definition string
	// Charset is that of text, ENUM and SET.
	Charset  string
	Nullable bool

	value func(*rand.Rand) string
}

// Value returns an SQL expression: often NULL or a value at one of the type's limits.
func (c RandomColumn) Value(r *rand.Rand) string {
	if c.Nullable && r.IntN(8) == 0 {
		return "NULL"
	}
	return c.value(r)
}

// A RandomTable has the primary key `id INT`, and then its Columns.
type RandomTable struct {
	// Name is as SQL takes it, with its database.
	Name    string
	Columns []RandomColumn
}

// RandomTables returns tables named t0, t1 and so on, which together have every column type and
// character set of a version, with random sizes and in a random order.
func RandomTables(r *rand.Rand, v Version, database string) (tables []RandomTable) {
	// More would pass InnoDB's limit on the size of a row.
	const perTable = 18
	columns := slices.Concat(numberColumns(r), timeColumns(r), stringColumns(r, v), structuredColumns(v))
	r.Shuffle(len(columns), func(i, j int) { columns[i], columns[j] = columns[j], columns[i] })
	for some := range slices.Chunk(columns, perTable) {
		for i := range some {
			some[i].Name, some[i].Nullable = fmt.Sprintf("c%d_%s", i, strings.ToLower(some[i].Kind)), r.IntN(4) > 0
		}
		tables = append(tables, RandomTable{Name: fmt.Sprintf("%s.t%d", database, len(tables)), Columns: some})
	}
	return tables
}

// Create returns the table's CREATE TABLE statement.
func (t RandomTable) Create() string {
	definitions := t.List(func(c RandomColumn) string {
		if c.Nullable {
			return c.Name + " " + c.Definition + " NULL"
		}
		if c.Kind == "TIMESTAMP" { // or old servers would update it by themselves
			return c.Name + " " + c.Definition + " NOT NULL DEFAULT 0"
		}
		return c.Name + " " + c.Definition + " NOT NULL"
	})
	return "CREATE TABLE " + t.Name + " (id INT PRIMARY KEY, " + definitions + ")"
}

// Insert returns one statement that adds rows with the ids first to last.
func (t RandomTable) Insert(r *rand.Rand, first, last int) string {
	var rows []string
	for id := first; id <= last; id++ {
		rows = append(rows, fmt.Sprintf("(%d, %s)", id, t.List(func(c RandomColumn) string { return c.Value(r) })))
	}
	return "INSERT INTO " + t.Name + " VALUES " + strings.Join(rows, ", ")
}

// Update returns a statement that sets some columns of the rows with the ids first to last.
func (t RandomTable) Update(r *rand.Rand, first, last int) string {
	var changes []string
	for _, i := range r.Perm(len(t.Columns))[:1+r.IntN(len(t.Columns))] {
		changes = append(changes, t.Columns[i].Name+" = "+t.Columns[i].Value(r))
	}
	return fmt.Sprintf("UPDATE %s SET %s WHERE id BETWEEN %d AND %d", t.Name, strings.Join(changes, ", "), first, last)
}

// Delete returns a statement that removes the rows with the ids first to last.
func (t RandomTable) Delete(first, last int) string {
	return fmt.Sprintf("DELETE FROM %s WHERE id BETWEEN %d AND %d", t.Name, first, last)
}

// SelectExact returns a query whose answer changes with any bit of any value, under
// [RandomSession]. CHECKSUM TABLE does not serve: equal JSON can be stored in several ways.
func (t RandomTable) SelectExact() string {
	return "SELECT id, " + t.List(RandomColumn.Exact) + " FROM " + t.Name + " ORDER BY id"
}

// Exact returns an expression that changes with any bit of the value.
func (c RandomColumn) Exact() string {
	switch {
	case c.Kind == "FLOAT":
		return c.Name + " + 0e0" // which shows all its digits
	case c.Kind == "BIT" || c.Kind == "ENUM" || c.Kind == "SET":
		return "CAST(" + c.Name + " AS UNSIGNED)"
	case c.Kind == "TIMESTAMP":
		return "UNIX_TIMESTAMP(" + c.Name + ")"
	case c.Charset != "" || c.IsBytes() || c.Kind == "VECTOR" || c.IsGeometry():
		return "HEX(" + c.Name + ")"
	default:
		return c.Name
	}
}

// IsBytes reports whether the column is a BINARY, VARBINARY or BLOB.
func (c RandomColumn) IsBytes() bool {
	return strings.HasSuffix(c.Kind, "BINARY") || strings.HasSuffix(c.Kind, "BLOB")
}

// IsGeometry reports whether the column is of a spatial type.
func (c RandomColumn) IsGeometry() bool {
	return c.Kind == "GEOMETRY" || slices.Contains(shapes, c.Kind)
}

// List joins a piece of SQL for each column with commas.
func (t RandomTable) List(each func(RandomColumn) string) string {
	return listOf(len(t.Columns), func(i int) string { return each(t.Columns[i]) })
}

func listOf(n int, item func(i int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ", ")
}

func column(value func(*rand.Rand) string, format string, args ...any) RandomColumn {
	definition := fmt.Sprintf(format, args...)
	kind := strings.FieldsFunc(definition, func(r rune) bool { return r == ' ' || r == '(' })[0]
	return RandomColumn{Kind: kind, Definition: definition, value: value}
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// edgeOr returns one of the edges a third of the time.
func edgeOr[T any](r *rand.Rand, usual T, edges ...T) T {
	if r.IntN(3) == 0 {
		return oneOf(r, edges...)
	}
	return usual
}
