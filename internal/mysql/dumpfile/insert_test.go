package dumpfile

import (
	"fmt"
	"strings"
	"testing"
)

func rowsOf(statement string) (text string, err error) {
	insert, isInsert := ParseInsert([]byte(statement), "shop")
	if !isInsert {
		return "no insert", nil
	}
	text = fmt.Sprint(insert.Table.Database, ".", insert.Table.Name, insert.Columns)
	for row, err := range insert.Rows() {
		if err != nil {
			return text, err
		}
		text += " |"
		for _, value := range row {
			text += fmt.Sprintf(" %s%q", [...]string{Null: "null", Number: "n", Text: "t", Bytes: "b"}[value.Kind], value.Data)
		}
	}
	return text, nil
}

func TestInsertYieldsItsRows(t *testing.T) {
	for statement, want := range map[string]string{
		"INSERT INTO `t` VALUES (1,-1.5e-10,NULL),(2,'NULL','it\\'s\\0\\n),(')": `shop.t[] | n"1" n"-1.5e-10" null"" | n"2" t"NULL" t"it's\x00\n),("`,
		"REPLACE INTO `a``b` (`x`, `y`) VALUES\n(0x00FF,_binary 'a'),\n(X'',b'101')": "shop.a`b[x y]" +
			` | b"\x00\xff" b"a" | b"" b"\x00\x00\x00\x00\x00\x00\x00\x05"`,
		"INSERT  IGNORE INTO other.t VALUES ('')": `other.t[] | t""`,
		"CREATE TABLE t (id INT)":                 "no insert",
	} {
		if got, err := rowsOf(statement); got != want || err != nil {
			t.Errorf("%s:\n got %s, %v\nwant %s", statement, got, err, want)
		}
	}
}

func TestInsertRefusesAllButLiterals(t *testing.T) {
	for _, rest := range []string{
		"VALUES (NOW())", "VALUES (1", "VALUES (1),", "VALUES ()", "VALUES (0x1)", "VALUES (1) ON DUPLICATE KEY UPDATE n = 1", "SELECT 1", "SET n = 1",
	} {
		if got, err := rowsOf("INSERT INTO t " + rest); err == nil {
			t.Errorf("%s gives %s", rest, got)
		}
	}
}

func FuzzInsert(f *testing.F) {
	f.Add("(1,-2.5,NULL,0xff,_binary 'a',b'1'),(X'00')", "it's \\ \x00")
	f.Fuzz(func(t *testing.T, values, text string) {
		_, _ = rowsOf("INSERT INTO t VALUES " + values)
		quoted := strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\x00", `\0`).Replace(text)
		if got, err := rowsOf("INSERT INTO t VALUES ('" + quoted + "')"); got != fmt.Sprintf("shop.t[] | t%q", text) {
			t.Errorf("%q reads as %s, %v", text, got, err)
		}
	})
}
