package schema

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/schema/ddl"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/protocol/binlog"
)

var (
	mysql84    = binlog.ParseServerVersion("8.4.2")
	tableNames = []string{"a", "b", "c"}
)

// A model is a server whose tables are lists of column names. Each of its steps is a statement.
type model struct {
	tables  map[string][]string
	columns int
}

func (m *model) step(t *rapid.T) string {
	name, other := rapid.SampledFrom(tableNames).Draw(t, "table"), rapid.SampledFrom(tableNames).Draw(t, "other")
	columns, action := m.tables[name], rapid.IntRange(0, 7).Draw(t, "action")
	m.columns++
	fresh := fmt.Sprint("c", m.columns)
	switch {
	case columns == nil && m.tables[other] != nil && action < 2:
		m.tables[name] = m.tables[other]
		return "CREATE TABLE " + name + " LIKE " + other
	case columns == nil && action < 5:
		m.tables[name] = []string{fresh}
		return "CREATE TABLE " + name + " (" + fresh + " INT)"
	case columns == nil:
		m.tables[name] = []string{fresh}
		fallthrough
	case action == 0:
		return "CREATE TABLE IF NOT EXISTS " + name + " (" + fresh + " INT)"
	case action == 1:
		delete(m.tables, name)
		return "DROP TABLE " + name
	case action == 2 && m.tables[other] == nil:
		m.tables[other] = columns
		delete(m.tables, name)
		return "RENAME TABLE " + name + " TO " + other
	case action <= 3:
		m.tables[name] = append([]string{fresh}, columns[1:]...)
		return "ALTER TABLE " + name + " CHANGE " + columns[0] + " " + fresh + " INT"
	case action == 4:
		return "ALTER TABLE " + name + " ENGINE=InnoDB"
	}
	m.tables[name] = append([]string{fresh}, columns...)
	return "ALTER TABLE " + name + " ADD " + fresh + " INT FIRST"
}

func (m *model) snapshot(since, at binlog.Position) *snapshot {
	s := &snapshot{
		Kind: ofServer, At: mark{Position: at}, Since: since, Basis: since, Complete: true, LowerCaseTableNames: new(0),
		Databases: []snapshotDatabase{{Name: "d", Collation: "latin1_bin"}},
	}
	for name, columns := range m.tables {
		s.Tables = append(s.Tables, snapshotTable{Database: "d", Name: name, SQL: "CREATE TABLE t (" + strings.Join(columns, " INT, ") + " INT)"})
	}
	return s
}

func position(step int) binlog.Position {
	return binlog.Position{File: "binlog.000001", Offset: int64(10 * (step + 1))}
}

// The log begins late and has gaps, snapshots overlap DDL, and the history is carried over a purge.
func TestHistoryIsRightOrUnknown(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, h := &model{tables: map[string][]string{}}, NewHistory(nil, Options{})
		h.serverVersion = mysql84
		for range rapid.IntRange(0, 6).Draw(t, "unlogged") {
			m.step(t)
		}
		var truth []map[string][]string
		var pending *snapshot
		purged, steps := 0, rapid.IntRange(1, 30).Draw(t, "steps")
		for step := range steps + 1 {
			truth = append(truth, maps.Clone(m.tables))
			if step == steps {
				pending = m.snapshot(position(step), position(step))
			}
			if pending != nil {
				pending.At.Position = position(step)
				h.reduce(pending)
				h.applySnapshot(pending)
				pending = nil
			}
			switch action := rapid.IntRange(0, 9).Draw(t, "event"); {
			case step == steps:
			case action == 0:
				m.step(t)
				h.now = after(position(step))
				h.invalidateAll("a gap")
			case action == 1:
				kept := h.snapshotAt(mark{Position: position(step)})
				h, purged = NewHistory(nil, Options{}), step
				h.start, h.gapAt = position(step), position(step)
				h.applySnapshot(kept)
			default:
				if action == 2 {
					pending = m.snapshot(position(step), position(step))
				}
				session := &ddl.Session{Version: mysql84, Database: "d"}
				h.apply(statement{Statement: ddl.Parse([]byte(m.step(t)), session), session: session}, position(step))
				if action == 3 {
					pending = m.snapshot(position(step), position(step))
				}
			}
		}
		for step := purged; step <= steps; step++ {
			requireRightOrUnknown(t, h, truth[step], position(step), step == steps)
		}
	})
}

func requireRightOrUnknown(t *rapid.T, h *History, truth map[string][]string, at binlog.Position, mustKnow bool) {
	for _, name := range tableNames {
		got, mayExist := h.Table(table.Name{Database: "d", Name: name}, at)
		var columns []string
		if got.Definition != nil {
			for _, c := range got.Definition.Columns {
				columns = append(columns, c.Name)
			}
		}
		if (!mayExist || columns != nil || mustKnow) && !slices.Equal(columns, truth[name]) || mayExist && columns == nil && got.Unknown == "" {
			t.Fatalf("at %s, %s has the columns %q (%+v), want %q", at, name, columns, got, truth[name])
		}
	}
}

// threeFiles each change the table once.
func threeFiles(t *testing.T) (dir string) {
	b := binlogtest.NewBuilder(binlogtest.Options{})
	b.DDL(binlogtest.MySQLGTID(1, "", 1), "CREATE TABLE d.t (a INT)")
	for i, column := range []string{"b", "c"} {
		b.Rotate()
		b.DDL(binlogtest.MySQLGTID(1, "", uint64(i+2)), "ALTER TABLE d.t ADD "+column+" INT")
	}
	return b.Log().Dir(t)
}

func tableAtEnd(t *testing.T, dir, stateDir string) Table {
	t.Helper()
	archive, err := binlogstore.Open(t.Context(), dir, binlogstore.Options{StateDir: stateDir})
	binlogtest.Check(t, err)
	defer archive.Close()
	h, end := NewHistory(archive, Options{}), archive.State().End
	binlogtest.Check(t, h.Extend(t.Context(), end))
	found, _ := h.Table(table.Name{Database: "d", Name: "t"}, end)
	return found
}

func TestALostOrDamagedFileMakesTablesUnknown(t *testing.T) {
	for want, spoil := range map[string]func(path string) error{
		"gap": os.Remove,
		"binlog.000002": func(path string) error {
			content, err := os.ReadFile(path)
			return errors.Join(err, os.WriteFile(path, bytes.Replace(content, []byte("ADD b"), []byte("ADD x"), 1), 0o600))
		},
	} {
		dir := threeFiles(t)
		binlogtest.Check(t, spoil(filepath.Join(dir, "binlog.000002")))
		if got := tableAtEnd(t, dir, t.TempDir()); got.Definition != nil || !strings.Contains(got.Unknown, want) {
			t.Errorf("got %+v, want it unknown for %q", got, want)
		}
	}
}

func TestAnInvalidSidecarIsIgnored(t *testing.T) {
	dir, stateDir := threeFiles(t), t.TempDir()
	tableAtEnd(t, dir, stateDir)
	first, second := filepath.Join(stateDir, "index", "binlog.000001.ddl"), filepath.Join(stateDir, "index", "binlog.000002.ddl")
	content, err := os.ReadFile(second)
	binlogtest.Check(t, errors.Join(err, os.WriteFile(first, content, 0o600),
		os.WriteFile(second, bytes.Replace(content, []byte("ADD b"), []byte("ADD x"), 1), 0o600)))
	if got := tableAtEnd(t, dir, stateDir); got.Definition == nil || len(got.Definition.Columns) != 3 || got.Definition.Column("b") == nil {
		t.Errorf("got %+v", got)
	}
}

func FuzzSidecar(f *testing.F) {
	s := sidecar{description: binlogtest.Event(byte(binlog.TypeFormatDescription), 0, make([]byte, 100))}
	encoded := s.encode(binlogstore.FileInfo{})
	f.Add(encoded[:len(encoded)-crc32.Size])
	f.Fuzz(func(t *testing.T, content []byte) {
		content = binary.LittleEndian.AppendUint32(content, crc32.ChecksumIEEE(content))
		format, events, valid := decodeSidecar(content, sidecarKey(binlogstore.FileInfo{}))
		for _, e := range events {
			if valid && parseEvent(format, e.data, e.continued).session == nil {
				t.Fatal("a statement has no session")
			}
		}
	})
}

func FuzzStore(f *testing.F) {
	f.Add(`{"version":1,"snapshots":[{"kind":"server","at":{"position":"binlog.000001:4"},"complete":true,"databases":[{"name":"d"}],
		"tables":[{"database":"d","name":"t","sql":"CREATE TABLE t (a INT)"},{"database":"d","name":"v","view":true}]}]}`)
	f.Fuzz(func(t *testing.T, content string) {
		stored, _ := parseStore([]byte(content), nil)
		h := NewHistory(nil, Options{})
		for _, s := range stored.Snapshots {
			h.applySnapshot(s)
		}
		for _, name := range h.Names() {
			if got, _ := h.Table(name, h.now); got.View && got.Definition != nil {
				t.Fatalf("the view %s has a definition", name)
			}
		}
	})
}
