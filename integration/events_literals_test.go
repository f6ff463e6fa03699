package integration

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/testutil/harness"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// requireLiteralsReadBack writes each table again from the SQL of its logged values, in modes that
// change how strings are read.
func requireLiteralsReadBack(t *testing.T, s *harness.Server, tables []harness.RandomTable) {
	literals := literalsFromLog(t, s, tables)
	modes := []string{"", "ANSI,NO_BACKSLASH_ESCAPES"}
	if s.Version.IsMariaDB() {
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
	it, err := decode.File(t.Context(), filepath.Join(s.DataDir, s.End(t).File), binlogstore.Options{})
	harness.Check(t, err)
	defer it.Close()
	literals := map[string]map[string]string{}
	for _, table := range tables {
		literals[table.Name] = map[string]string{}
	}
	var d rows.Decoder
	for e, err := range it.All() {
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
			c.Sign = rows.Signed
			if strings.Contains(table.Columns[i].Definition, "UNSIGNED") {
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
