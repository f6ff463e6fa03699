package flashback

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/binlogtest"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// The events are MariaDB 10.2.4's, and the reversed ones its mysqlbinlog's, which leaves
// their checksums stale.
func TestReversesEventsAsMariaDBDoes(t *testing.T) {
	for name, c := range map[string]struct {
		tableMap, logged, reversed string
		checksum                   uint32
	}{
		"insert": {
			"kK2qWBMBAAAALgAAAHkDAAAAABcAAAAAAAEAAmQyAAJ0MgACCA8CIAAC+QPF+g==",
			"kK2qWBcBAAAALwAAAKgDAAAAABcAAAAAAAEAAv/8AQAAAAAAAAAEZWlucyE+xJw=",
			"kK2qWBkBAAAALwAAAKgDAAAAABcAAAAAAAEAAv/8AQAAAAAAAAAEZWlucyE+xJw=", 0xf958561d,
		},
		"update": {
			"m62qWBMBAAAALgAAAF0EAAAAABcAAAAAAAEAAmQyAAJ0MgACCA8CIAAC9DHiTg==",
			"m62qWBgBAAAAPQAAAJoEAAAAABcAAAAAAAEAAv///AEAAAAAAAAABGVpbnP8AQAAAAAAAAADb25lbwV+6A==",
			"m62qWBgBAAAAPQAAAJoEAAAAABcAAAAAAAEAAv///AEAAAAAAAAAA29uZfwBAAAAAAAAAARlaW5zbwV+6A==", 0x101567b3,
		},
	} {
		decode := func(text string) []byte { return must(base64.StdEncoding.DecodeString(text)) }
		l := newLog()
		id := l.transaction(func() { l.data = slices.Concat(l.data, decode(c.tableMap), decode(c.logged)) })
		script, _, err := flashback(t, l.dir(t), id, Options{})
		if err != nil {
			t.Fatal(err)
		}
		want := decode(c.reversed)
		le.PutUint32(want[len(want)-4:], c.checksum)
		if got := statementsOf(t, script); len(got) != 1 || len(got[0]) != 2 || !bytes.Equal(got[0][0], decode(c.tableMap)) || !bytes.Equal(got[0][1], want) {
			t.Errorf("%s: got %x, want the Table_map and %x", name, got, want)
		}
	}
}

// The model's table is shop.t (id INT NOT NULL, n INT NOT NULL), in which n is never 0.
type (
	model  map[uint32]uint32
	row    struct{ id, n uint32 }
	change struct{ before, after row }
)

const tableID = "\x07\x00\x00\x00\x00\x00"

func (l *log) statement(keyed bool, changes ...change) {
	tableMap := tableID + "\x01\x00\x04shop\x00\x01t\x00\x02\x03\x03\x00\x00"
	if keyed {
		tableMap += "\x01\x01\x00" + "\x04\x05\x02id\x01n" + "\x08\x01\x00"
	}
	l.add(binlog.TypeTableMap, []byte(tableMap))
	kind, body := changes[0].kind(), []byte(tableID+"\x01\x00\x02\xff")
	if kind == binlog.TypeUpdateRowsV1 {
		body = append(body, 0xff)
	}
	for _, c := range changes {
		for _, image := range []row{c.before, c.after} {
			if image.n != 0 {
				body = le.AppendUint32(le.AppendUint32(append(body, 0xfc), image.id), image.n)
			}
		}
	}
	l.add(kind, body)
}

func (c change) kind() binlog.Type {
	switch {
	case c.before.n == 0:
		return binlog.TypeWriteRowsV1
	case c.after.n == 0:
		return binlog.TypeDeleteRowsV1
	default:
		return binlog.TypeUpdateRowsV1
	}
}

func (c change) ids() (ids []uint32) {
	for _, image := range []row{c.before, c.after} {
		if image.n != 0 {
			ids = append(ids, image.id)
		}
	}
	return ids
}

// apply is stricter than a server: all of the old row must be as the change says.
func (m model) apply(c change) error {
	if c.before.n != 0 {
		if m[c.before.id] != c.before.n {
			return fmt.Errorf("%v finds n = %d", c, m[c.before.id])
		}
		delete(m, c.before.id)
	}
	if c.after.n != 0 {
		if m[c.after.id] != 0 {
			return fmt.Errorf("%v finds its key taken", c)
		}
		m[c.after.id] = c.after.n
	}
	return nil
}

func changesOf(t *testing.T, script string) (changes []change) {
	for _, events := range statementsOf(t, script) {
		for i, e := range events[1:] {
			body := e[binlog.HeaderSize : len(e)-4]
			if ends := body[6]&1 != 0; ends != (i == len(events)-2) {
				t.Fatalf("event %d of %d has the wrong STMT_END_F", i+2, len(events))
			}
			images := body[10:]
			next := func(has bool) (r row) {
				if has {
					r, images = row{le.Uint32(images[1:]), le.Uint32(images[5:])}, images[9:]
				}
				return r
			}
			if e.Type() == binlog.TypeUpdateRowsV1 {
				images = images[1:]
			}
			for len(images) > 0 {
				changes = append(changes, change{next(e.Type() != binlog.TypeWriteRowsV1), next(e.Type() != binlog.TypeDeleteRowsV1)})
			}
		}
	}
	return changes
}

// A history is random transactions on few rows, of which some are chosen to be undone.
type history struct {
	*log
	table  model
	steps  []step
	chosen []string
}

type step struct {
	change
	chosen bool
}

func randomHistory(random *rand.Rand, keyed bool) *history {
	h := &history{log: newLog(), table: model{}}
	ids := uint32(3) << random.IntN(7)
	for i := range 14 {
		chosen := i == 4 || i > 4 && i < 10 && random.IntN(3) > 0
		id := h.transaction(func() {
			var run []change
			for range 1 + random.IntN(4) {
				c := h.randomChange(random, ids)
				if len(run) > 0 && run[0].kind() != c.kind() {
					h.statement(keyed, run...)
					run = nil
				}
				run, h.steps = append(run, c), append(h.steps, step{c, chosen})
			}
			h.statement(keyed, run...)
		})
		if chosen {
			h.chosen = append(h.chosen, id)
		}
	}
	return h
}

func (h *history) randomChange(random *rand.Rand, ids uint32) change {
	id, other, fresh := random.Uint32N(ids), random.Uint32N(ids), uint32(len(h.steps)+1)
	c := change{row{id, h.table[id]}, row{id, fresh}}
	switch choice := random.IntN(4); {
	case c.before.n == 0:
		c.before = row{}
	case choice == 0:
		c.after = row{}
	case choice == 1 && h.table[other] == 0:
		c.after.id = other
	}
	_ = h.table.apply(c) // made to fit
	return c
}

// chains says of every two steps whether a chain of shared rows leads from one to the other.
func (h *history) chains() [][]bool {
	n := len(h.steps)
	leads := make([][]bool, n)
	for i := n - 1; i >= 0; i-- {
		leads[i] = make([]bool, n)
		for j := i + 1; j < n; j++ {
			if slices.ContainsFunc(h.steps[i].ids(), func(id uint32) bool { return slices.Contains(h.steps[j].ids(), id) }) {
				for k := j; k < n; k++ {
					leads[i][k] = leads[i][k] || k == j || leads[j][k]
				}
			}
		}
	}
	return leads
}

// wanted returns, newest first, the undoing that a policy asks for.
func (h *history) wanted(policy Policy) (undo []change, conflicts bool) {
	leads := h.chains()
	for i, s := range slices.Backward(h.steps) {
		blocked, follows := false, false
		for j, other := range h.steps {
			blocked, follows = blocked || leads[i][j] && !other.chosen, follows || leads[j][i] && other.chosen
		}
		conflicts = conflicts || s.chosen && blocked
		if s.chosen && (policy != Skip || !blocked) || policy == Overwrite && follows {
			undo = append(undo, change{s.after, s.before})
		}
	}
	return undo, conflicts
}

func TestPoliciesUndoWhatTheyPromise(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(120) {
		keyed := seed%2 == 0
		h, options := randomHistory(rand.New(rand.NewPCG(seed, 7)), keyed), Options{}
		if !keyed {
			_ = options.Keys.Set("t=1")
		}
		options.OnConflict = []Policy{Fail, Skip, Overwrite}[seed/2%3]
		want, conflicts := h.wanted(options.OnConflict)
		script, report, err := flashback(t, h.dir(t), strings.Join(h.chosen, ","), options)
		refuses := conflicts && options.OnConflict == Fail || len(want) == 0
		if outcomes[fmt.Sprintf("%s %t", options.OnConflict, refuses)]++; (err != nil) != refuses || strings.Contains(report, "Conflict:") != conflicts {
			t.Fatalf("seed %d: with conflicts %t, got %v and\n%s", seed, conflicts, err, report)
		} else if refuses {
			continue
		}
		got := changesOf(t, script)
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d, %s:\n got %v\nwant %v", seed, options.OnConflict, got, want)
		}
		for _, c := range got {
			if err := h.table.apply(c); err != nil {
				t.Fatalf("seed %d, %s: %v", seed, options.OnConflict, err)
			}
		}
	}
	if outcomes["fail true"] == 0 || outcomes["fail false"] == 0 || outcomes["skip false"] == 0 || outcomes["overwrite false"] == 0 {
		t.Errorf("the histories miss a case: %v", outcomes)
	}
}

func TestARangeLargerThanMemoryKeepsItsOrder(t *testing.T) {
	const events, perEvent = 8, 30_000
	l := newLog()
	var want []change
	accident := l.transaction(func() {
		for e := range uint32(events) {
			var changes []change
			for id := e * perEvent; id < (e+1)*perEvent; id++ {
				if changes = append(changes, change{row{id, 1}, row{id, 2}}); id%1000 != 0 {
					want = append(want, change{row{id, 2}, row{id, 1}})
				}
			}
			l.statement(false, changes...)
		}
	})
	for id := uint32(0); id < events*perEvent; id += 1000 {
		l.transaction(func() { l.statement(false, change{before: row{id, 2}}) })
	}
	dir, temporary := l.dir(t), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	script, report, err := flashback(t, dir, accident, Options{OnConflict: Skip})
	if err != nil {
		t.Fatal(err)
	}
	if slices.Reverse(want); !slices.Equal(changesOf(t, script), want) {
		t.Error("the script does not hold the unchanged rows, last first")
	}
	if strings.Count(script, "-- Skipped") != 240 || !strings.Contains(report, "and 140 more later changes") {
		t.Errorf("not all conflicts are accounted for:\n%s", report)
	}
	for _, statement := range binlogStatement.FindAllString(script, -1) {
		if len(statement) >= 1<<20 {
			t.Errorf("a statement has %d bytes", len(statement))
		}
	}
	if left := must(os.ReadDir(temporary)); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
	t.Setenv("TMPDIR", filepath.Join(temporary, "absent"))
	if _, _, err := flashback(t, dir, accident, Options{}); !errors.Is(err, os.ErrNotExist) || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("with no room for the spool: %v", err)
	}
}

func TestRefusesWhatHidesChanges(t *testing.T) {
	for want, hide := range map[string]func(*log){
		"is an incident":          func(l *log) { l.add(binlog.TypeIncident, []byte{1, 0, 0}) },
		"unknown type 99":         func(l *log) { l.add(99, nil) },
		"may change any table":    func(l *log) { l.add(binlog.TypeQuery, binlogtest.Query("SELECT f()")) },
		"DROP DATABASE on SHOP.*": func(l *log) { l.add(binlog.TypeQuery, binlogtest.Query("DROP DATABASE SHOP")) },
		"RENAME TABLE on shop.t": func(l *log) {
			l.add(binlog.TypeQuery, binlogtest.Query("RENAME TABLE shop.t TO shop.old, shop.new TO shop.t"))
		},
		"an event that cannot be read (": func(l *log) { l.add(binlog.TypeWriteRowsV1, []byte(tableID+"\x01\x00\x02\xff\xfc\x01")) },
	} {
		l := newLog()
		accident := l.transaction(func() { l.statement(true, change{after: row{1, 1}}) })
		hidden := l.transaction(func() { hide(l) })
		for _, gtids := range []string{accident, accident + "," + hidden} {
			if _, _, err := flashback(t, l.dir(t), gtids, Options{}); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), hidden) {
				t.Errorf("undoing %s: want %q of %s, got %v", gtids, want, hidden, err)
			}
		}
	}
}

// Every transaction of the recorded archives is either undone or refused by name.
func TestRecordedArchives(t *testing.T) {
	for _, dir := range must(filepath.Glob("../../testdata/recorded/*/logs")) {
		archive := must(binlogstore.Open(t.Context(), dir, binlogstore.Options{StateDir: t.TempDir()}))
		defer archive.Close()
		undone := 0
		for at := archive.Overview().Start; ; {
			next, err := archive.FindPosition(t.Context(), at)
			if err != nil {
				break
			}
			at = binlog.Position{File: next.Position.File, Offset: next.End}
			only := point.Point{Position: next.Position}
			bounds := must(point.Range{From: &only, Stop: &point.Stop{Point: only, After: true}}.Resolve(t.Context(), archive, time.UTC))
			plan, err := Prepare(t.Context(), archive, bounds, Options{OnConflict: Overwrite})
			if plan.Close(); err == nil {
				undone++
			} else if text := err.Error(); strings.Contains(text, "cannot be read") || !strings.Contains(text, ", committed ") && !strings.HasPrefix(text, "nothing to undo") {
				t.Errorf("%s at %s: %v", dir, next.Position, err)
			}
		}
		if undone == 0 && !strings.Contains(dir, "statement") {
			t.Errorf("%s: nothing can be undone", dir)
		}
	}
}

func TestColumnLists(t *testing.T) {
	for text, want := range map[string]string{
		"shop.t=1": "[1]", "Shop.T = ID ,\t2": "[ID 2]", "`a=b`.`c`=`d,e`,f": "[`d,e` f]",
		"shop.t": "", "shop.t=": "", "=1": "", "t=1,,2": "", "t=1=2": "",
	} {
		var lists ColumnLists
		if err := lists.Set(text); (err != nil) != (want == "") || err == nil && fmt.Sprint(lists[0].columns) != want {
			t.Errorf("%q: got %v, %v; want %s", text, lists, err, want)
		}
	}
}

func FuzzColumnLists(f *testing.F) {
	f.Add("`a=b`.c=1,`d,e`")
	f.Fuzz(func(t *testing.T, text string) {
		var first, second ColumnLists
		if first.Set(text) == nil && (second.Set(first.String()) != nil || !slices.Equal(first[0].columns, second[0].columns)) {
			t.Errorf("%q does not read back from %q", text, first)
		}
	})
}

// FuzzFlashback puts any Table_map and row event through both formats, in and after the range.
func FuzzFlashback(f *testing.F) {
	f.Add([]byte("\x02\x03\x0f\x02\x20\x00\x02\x04\x05\x02id\x01n\x08\x01\x00"), []byte("\x02\xff\xff\xfc\x01\x00\x00\x00\x01a\xfe\x01\x00\x00\x00"), uint8(1))
	f.Fuzz(func(t *testing.T, columns, rows []byte, kind uint8) {
		l := newLog()
		fill := func() {
			l.add(binlog.TypeTableMap, append([]byte(tableID+"\x01\x00\x04shop\x00\x01t\x00"), columns...))
			l.add(binlog.TypeWriteRowsV1+binlog.Type(kind%3), append([]byte(tableID+"\x01\x00"), rows...))
		}
		accident := l.transaction(fill)
		l.transaction(fill)
		if script, _, err := flashback(t, l.dir(t), accident, Options{OnConflict: Overwrite}); err == nil {
			statementsOf(t, script)
		}
		_, _, _ = flashback(t, l.dir(t), accident, Options{OnConflict: Overwrite, Format: SQL})
		_, _, _ = flashback(t, l.dir(t), accident, Options{OnConflict: Skip})
	})
}
