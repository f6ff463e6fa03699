package integration

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/harness"
	"github.com/binlogd/binlogd/internal/rows"
	"github.com/binlogd/binlogd/internal/walk"
	"github.com/binlogd/binlogd/protocol/binlog"
)

func TestRandomValuesDecodeAsSelectReturnsThem(t *testing.T) {
	binlogdOnly(t)
	// 5.7 logs neither signs nor character sets, so its values are compared as they are stored.
	harness.EachVersion(t, func(t *testing.T, v harness.Version) {
		if v != harness.MySQL84 && v != harness.MariaDB {
			harness.Long(t)
		}
		r, s := seeded(t), harness.Borrow(t, v)
		if v != harness.MySQL57 {
			s.SetGlobal(t, "binlog_row_metadata", "FULL")
		}
		tables := harness.RandomTables(r, v, "shop")
		fillRandomTables(t, r, s, tables)
		logged := rowsFromEvents(t, s)
		for _, table := range tables {
			compareWithSelect(t, s, table, logged[table.Name])
		}
		t.Run("as SQL", func(t *testing.T) { requireLiteralsReadBack(t, s, tables) })
	})
}

// MariaDB can still make the columns of MySQL 5.5, which upgraded servers of either flavour keep.
func TestOldTemporalTypesDecodeAsSelectReturnsThem(t *testing.T) {
	binlogdOnly(t)
	harness.Parallel(t)
	r, s := seeded(t), harness.Borrow(t, harness.MariaDB)
	s.SetGlobal(t, "mysql56_temporal_format", "OFF")
	old := harness.RandomTable{Name: "shop.old"}
	for _, table := range harness.RandomTables(r, s.Version, "shop") {
		for _, c := range table.Columns {
			if strings.Contains(c.Kind, "TIME") && strings.HasSuffix(c.Definition, "(0)") {
				c.Name = "c_" + c.Kind
				old.Columns = append(old.Columns, c)
			}
		}
	}
	fillRandomTables(t, r, s, []harness.RandomTable{old})
	if definition := s.Query(t, "SHOW CREATE TABLE shop.old")[0][1]; strings.Count(definition, "mariadb-5.3") != 3 {
		t.Fatalf("the table lacks the old types: %s", definition)
	}
	compareWithSelect(t, s, old, rowsFromEvents(t, s)[old.Name])
}

// fillRandomTables makes some of the changes compressed, where the version can.
func fillRandomTables(t *testing.T, r *rand.Rand, s *harness.Server, tables []harness.RandomTable) {
	plain, packed := []string{harness.RandomSession, "CREATE DATABASE shop"}, []string{harness.RandomSession}
	if s.Version != harness.MariaDB && s.Version != harness.MySQL57 {
		packed = append(packed, "SET binlog_transaction_compression = ON")
	}
	for _, table := range tables {
		plain = append(plain, table.Create(), table.Insert(r, 1, 40), table.Update(r, 1, 3), table.Delete(3, 5))
		packed = append(packed, table.Insert(r, 41, 60), table.Update(r, 39, 42), table.Delete(42, 43))
	}
	s.Exec(t, plain...)
	if s.Version == harness.MariaDB {
		s.SetGlobal(t, "log_bin_compress", "ON")
	}
	s.Exec(t, packed...)
}

// eventObjects returns what `binlogd events --rows --json` prints.
func eventObjects(t *testing.T, args ...string) (objects []map[string]any) {
	t.Helper()
	output, err := harness.BinlogdCommand(t, append([]string{"events", "--rows", "--json"}, args...)...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		t.Fatalf("%v: %s", err, exit.Stderr)
	}
	harness.Check(t, err)
	for line := range strings.Lines(string(output)) {
		var object map[string]any
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.UseNumber()
		harness.Check(t, decoder.Decode(&object))
		objects = append(objects, object)
	}
	return objects
}

type loggedRow = map[string]any

// rowsFromEvents applies the logged changes, and returns the rows that are left by table and id.
func rowsFromEvents(t *testing.T, s *harness.Server) map[string]map[string]loggedRow {
	tables := map[string]map[string]loggedRow{}
	id := func(row loggedRow) string { return fmt.Sprint(cell(row, "id", 0)) }
	for _, object := range eventObjects(t, s.DataDir) {
		if object["type"] != "row" {
			continue
		}
		name := fmt.Sprint(object["database"], ".", object["table"])
		if tables[name] == nil {
			tables[name] = map[string]loggedRow{}
		}
		if before, ok := object["before"].(loggedRow); ok {
			if last := tables[name][id(before)]; !reflect.DeepEqual(before, last) {
				t.Errorf("%s: the row before a change is %.500v, but was logged as %.500v", name, fmt.Sprint(before), fmt.Sprint(last))
			}
			delete(tables[name], id(before))
		}
		if after, ok := object["after"].(loggedRow); ok {
			tables[name][id(after)] = after
		}
	}
	return tables
}

func cell(row loggedRow, name string, index int) any {
	if value, named := row[name]; named {
		return value
	}
	return row[fmt.Sprint("@", index+1)]
}

func compareWithSelect(t *testing.T, s *harness.Server, table harness.RandomTable, logged map[string]loggedRow) {
	bare := s.Version == harness.MySQL57
	selected := s.Query(t, "SELECT id, "+table.List(func(c harness.RandomColumn) string { return selectable(c, bare) })+" FROM "+table.Name)
	if len(selected) != len(logged) || len(selected) == 0 {
		t.Fatalf("%s has %d rows, and the log leaves %d", table.Name, len(selected), len(logged))
	}
	for _, row := range selected {
		for i, c := range table.Columns {
			if got, want := alike(t, c, cell(logged[row[0]], c.Name, i+1), row[i+1], bare); got != want {
				t.Errorf("%s, row %s, %.80s:\n got %.300q\nwant %.300q", table.Name, row[0], c.Definition, got, want)
			}
		}
	}
}

// selectable returns the expression whose answer a column's decoded values should equal.
func selectable(c harness.RandomColumn, bare bool) string {
	switch isMember := c.Kind == "ENUM" || c.Kind == "SET"; {
	case c.Kind == "FLOAT":
		return c.Name + " + 0e0"
	case c.Kind == "BIT" || c.Kind == "YEAR" || isMember && bare:
		return "CAST(" + c.Name + " AS UNSIGNED)"
	case c.Kind == "TIMESTAMP":
		return fmt.Sprintf("IF(%[1]s IS NULL OR %[1]s = 0, %[1]s, TIMESTAMP'1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP(%[1]s) SECOND)", c.Name)
	case c.IsGeometry():
		return fmt.Sprintf("CONCAT(ST_SRID(%[1]s), ' ', ST_AsText(%[1]s))", c.Name)
	case c.IsBytes() || c.Kind == "VECTOR" || c.Charset != "" && bare:
		return "LOWER(HEX(" + c.Name + "))"
	default:
		return c.Name
	}
}

// alike spells a decoded value and a selected one alike, if they are the same.
func alike(t *testing.T, c harness.RandomColumn, decoded any, selected string, bare bool) (got, want string) {
	object, _ := decoded.(map[string]any)
	switch got, want = fmt.Sprint(decoded), selected; {
	case decoded == nil:
		got = "NULL"
	case object["signed"] != nil && strings.Contains(c.Definition, "UNSIGNED"):
		got = fmt.Sprint(object["unsigned"])
	case object["signed"] != nil:
		got = fmt.Sprint(object["signed"])
	case c.Kind == "FLOAT":
		got, want = sameNumbers(got, 32), sameNumbers(want, 32)
	case c.Kind == "DOUBLE":
		got, want = sameNumbers(got, 64), sameNumbers(want, 64)
	case c.IsGeometry():
		got, want = sameShape(fmt.Sprint(object["srid"], " ", object["wkt"])), sameShape(want)
	case c.Kind == "VECTOR":
		got = vectorHex(t, decoded)
	case c.Kind == "JSON" && c.Charset == "":
		got, want = sameDocument(t, got, bare), sameDocument(t, want, bare)
	case c.IsBytes() || c.Charset != "" && bare && c.Kind != "ENUM" && c.Kind != "SET":
		if got = storedHex(t, decoded); c.Kind == "BINARY" && bare {
			got, want = strings.TrimRight(got, "0"), strings.TrimRight(want, "0")
		}
	}
	return got, want
}

func storedHex(t *testing.T, decoded any) string {
	object, isBytes := decoded.(map[string]any)
	if !isBytes {
		return fmt.Sprintf("%x", decoded)
	}
	data, err := base64.StdEncoding.DecodeString(fmt.Sprint(object["base64"]))
	harness.Check(t, err)
	return fmt.Sprintf("%x", data)
}

func vectorHex(t *testing.T, decoded any) string {
	var data []byte
	numbers, _ := decoded.([]any)
	for _, number := range numbers {
		f, err := strconv.ParseFloat(fmt.Sprint(number), 32)
		harness.Check(t, err)
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(f)))
	}
	return fmt.Sprintf("%x", data)
}

var numberInText = regexp.MustCompile(`-?[\d.]+(e[-+]?\d+)?`)

func sameNumbers(text string, bits int) string {
	return numberInText.ReplaceAllStringFunc(text, func(digits string) string {
		f, _ := strconv.ParseFloat(digits, bits)
		return strconv.FormatFloat(f, 'e', -1, bits)
	})
}

// sameShape drops the brackets that only MySQL puts around each point of a MULTIPOINT.
func sameShape(text string) string { return sameNumbers(lonePoint.ReplaceAllString(text, "$1$2"), 64) }

var lonePoint = regexp.MustCompile(`([(,])\(([^(),]+)\)`)

// sameDocument keeps the order of keys and the digits of numbers, and evens out escapes.
func sameDocument(t *testing.T, text string, is57 bool) string {
	var tokens []string
	decoder := json.NewDecoder(strings.NewReader(strings.ReplaceAll(text, "\n", ""))) // 5.7 breaks base64 with no escape
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return strings.Join(tokens, " ")
		}
		harness.Check(t, err)
		if s, ok := token.(string); ok && strings.HasPrefix(s, "base64:") {
			token = strings.ReplaceAll(s, "\n", "") // MySQL wraps it
		} else if n, ok := token.(json.Number); ok && is57 {
			token = json.Number(strings.TrimSuffix(string(n), ".0"))
		}
		tokens = append(tokens, fmt.Sprintf("%T:%v", token, token))
	}
}

// requireLiteralsReadBack writes each table anew from the SQL of its logged values, in modes that
// change how strings are read.
func requireLiteralsReadBack(t *testing.T, s *harness.Server, tables []harness.RandomTable) {
	literals := literalsFromLog(t, s, tables)
	modes := []string{"", "ANSI,NO_BACKSLASH_ESCAPES"}
	if s.Version == harness.MariaDB {
		modes = append(modes, "ORACLE,EMPTY_STRING_IS_NULL")
	}
	for _, table := range tables {
		want, values := s.Query(t, table.SelectExact()), slices.Collect(maps.Values(literals[table.Name]))
		for _, mode := range modes {
			s.Exec(t, "SET sql_log_bin = 0", "DELETE FROM "+table.Name, "SET sql_mode = '"+mode+"'", rows.SQLSession,
				"INSERT INTO "+table.Name+" VALUES "+strings.Join(values, ", "))
			for i, row := range s.Query(t, table.SelectExact()) {
				for j, c := range table.Columns {
					if row[j+1] != want[i][j+1] {
						t.Errorf("%s, row %s, %.80s, sql_mode %q:\n got %.300q\nwant %.300q", table.Name, row[0], c.Definition, mode, row[j+1], want[i][j+1])
					}
				}
			}
		}
	}
}

// literalsFromLog returns the rows that the log leaves as lists of SQL values, by table and id.
func literalsFromLog(t *testing.T, s *harness.Server, tables []harness.RandomTable) map[string]map[string]string {
	w, err := walk.File(t.Context(), filepath.Join(s.DataDir, s.End(t).File))
	harness.Check(t, err)
	defer w.Close()
	literals := map[string]map[string]string{}
	for _, table := range tables {
		literals[table.Name] = map[string]string{}
	}
	var d rows.Decoder
	for e, err := w.Next(); !errors.Is(err, io.EOF); e, err = w.Next() {
		harness.Check(t, err)
		if e.Data.Type() == binlog.TypeTableMap {
			table, err := rows.ParseTable(e.Format, e.Data)
			harness.Check(t, err)
			d.Remember(withSigns(table, tables))
		} else if rows.KindOf(e.Data.Type()) != 0 {
			changes, err := d.Open(e.Format, e.Data)
			harness.Check(t, err)
			applyAsSQL(t, changes, literals[changes.Table.String()])
		}
	}
	return literals
}

// withSigns fills in from the definitions what a log without metadata lacks.
func withSigns(logged *rows.Table, tables []harness.RandomTable) *rows.Table {
	table := tables[slices.IndexFunc(tables, func(t harness.RandomTable) bool { return t.Name == logged.String() })]
	for i := range table.Columns {
		if c := &logged.Columns[i+1]; c.Sign == rows.SignUnknown && !logged.HasNames() {
			if c.Sign = rows.Signed; strings.Contains(table.Columns[i].Definition, "UNSIGNED") {
				c.Sign = rows.Unsigned
			}
		}
	}
	return logged
}

func applyAsSQL(t *testing.T, changes *rows.Event, byID map[string]string) {
	for row, err := range changes.Rows() {
		harness.Check(t, err)
		if changes.Kind == rows.Delete {
			delete(byID, string(row.Before.Values[0].Raw))
			continue
		}
		var list []string
		for _, v := range row.After.Values {
			literal, err := v.AppendSQL(nil)
			harness.Check(t, err)
			list = append(list, string(literal))
		}
		byID[string(row.After.Values[0].Raw)] = "(" + strings.Join(list, ", ") + ")"
	}
}
