package flashback

import (
	"bytes"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// MariaDB 10.2.4 logged the events. Its mysqlbinlog reversed them.
func TestReversesEventsAsMariaDBDoes(t *testing.T) {
	for name, c := range map[string]struct {
		tableMap, logged, reversed string
		imagesAt                   int
	}{
		"insert": {
			"kK2qWBMBAAAALgAAAHkDAAAAABcAAAAAAAEAAmQyAAJ0MgACCA8CIAAC+QPF+g==",
			"kK2qWBcBAAAALwAAAKgDAAAAABcAAAAAAAEAAv/8AQAAAAAAAAAEZWlucyE+xJw=",
			"kK2qWBkBAAAALwAAAKgDAAAAABcAAAAAAAEAAv/8AQAAAAAAAAAEZWlucyE+xJw=", 10,
		},
		"update": {
			"m62qWBMBAAAALgAAAF0EAAAAABcAAAAAAAEAAmQyAAJ0MgACCA8CIAAC9DHiTg==",
			"m62qWBgBAAAAPQAAAJoEAAAAABcAAAAAAAEAAv///AEAAAAAAAAABGVpbnP8AQAAAAAAAAADb25lbwV+6A==",
			"m62qWBgBAAAAPQAAAJoEAAAAABcAAAAAAAEAAv///AEAAAAAAAAAA29uZfwBAAAAAAAAAARlaW5zbwV+6A==", 11,
		},
	} {
		decode := func(text string) []byte { return must(base64.StdEncoding.DecodeString(text)) }
		l := newLog("CREATE DATABASE d2 CHARACTER SET latin1", "CREATE TABLE d2.t2 (id BIGINT PRIMARY KEY, name VARCHAR(32))")
		id := l.transaction(func() { l.data = slices.Concat(l.data, decode(c.tableMap), decode(c.logged)) })
		script, _, err := flashback(t, l.dir(t), id, Options{})
		if err != nil {
			t.Fatal(err)
		}
		// The flags and the unused bits of the bitmaps may differ.
		want, got := binlog.Event(decode(c.reversed)), statementsOf(t, script)
		body := func(e []byte) []byte { return e[binlog.HeaderSize : len(e)-4] }
		images := func(e []byte) []byte { return bytes.ReplaceAll(body(e)[c.imagesAt:], []byte{0xfc}, []byte{0}) }
		if len(got) != 1 || len(got[0]) != 2 || !bytes.Equal(body(got[0][0]), body(decode(c.tableMap))) ||
			got[0][1].Type() != want.Type() || !bytes.Equal(images(got[0][1]), images(want)) {
			t.Errorf("%s: got %x, want the Table_map and %x", name, got, want)
		}
	}
}

func TestARangeLargerThanMemoryKeepsItsOrder(t *testing.T) {
	const events, perEvent = 8, 30_000
	l := newLog(createShop, createKeyed)
	var want []change
	accident := l.transaction(func() {
		for e := range uint32(events) {
			var changes []change
			for id := e * perEvent; id < (e+1)*perEvent; id++ {
				changes = append(changes, change{row{id, 1}, row{id, 2}})
				if id%1000 != 0 {
					want = append(want, change{row{id, 2}, row{id, 1}})
				}
			}
			l.statement(changes...)
		}
	})
	for id := uint32(0); id < events*perEvent; id += 1000 {
		l.transaction(func() { l.statement(change{before: row{id, 2}}) })
	}
	dir, temporary := l.dir(t), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	script, report, err := flashback(t, dir, accident, Options{OnConflict: Skip})
	if err != nil {
		t.Fatal(err)
	}
	slices.Reverse(want)
	if !slices.Equal(changesOf(t, script), want) {
		t.Error("the script does not hold the unchanged rows, last first")
	}
	if strings.Count(script, "-- Skipped") != 240 || !strings.Contains(report, "and 140 more later changes") {
		t.Errorf("not all conflicts are accounted for:\n%s", report)
	}
	for _, statement := range quotedEvents.FindAllString(script, -1) {
		if len(statement) >= 1<<20 {
			t.Errorf("a statement has %d bytes", len(statement))
		}
	}
	if left := must(os.ReadDir(temporary)); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
	// With nothing to leave out, the script is written in parts.
	if script, _, err = flashback(t, dir, accident, Options{OnConflict: Overwrite}); err != nil {
		t.Fatal(err)
	}
	isLater := func(c change) bool { return c.after.id%1000 == 0 }
	if got := changesOf(t, script); len(got) != events*perEvent+240 || !slices.Equal(slices.DeleteFunc(got, isLater), want) {
		t.Error("the parts of the script are incomplete or out of order")
	}
	t.Setenv("TMPDIR", filepath.Join(temporary, "absent"))
	_, _, err = flashback(t, dir, accident, Options{})
	if !errors.Is(err, os.ErrNotExist) || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("with no room for the spool: %v", err)
	}
}

func TestRefusesWhatHidesChanges(t *testing.T) {
	for want, hide := range map[string]func(*log){
		"is an incident":        func(l *log) { l.add(binlog.TypeIncident, []byte{1, 0, 0}) },
		"unknown type 99":       func(l *log) { l.add(99, nil) },
		"may change any table":  func(l *log) { l.add(binlog.TypeQuery, binlogtest.Query("SELECT f()")) },
		"runs DROP DATABASE on": func(l *log) { l.add(binlog.TypeQuery, binlogtest.Query("DROP DATABASE SHOP")) },
		"shop.t": func(l *log) {
			l.add(binlog.TypeQuery, binlogtest.Query("RENAME TABLE shop.t TO shop.old, shop.new TO shop.t"))
		},
		"an event that cannot be read (": func(l *log) {
			l.add(binlog.TypeWriteRowsV1, []byte(tableID+"\x01\x00\x02\xff\xfc\x01"))
		},
	} {
		l := newLog(createShop, createKeyed)
		accident := l.transaction(func() { l.statement(change{after: row{1, 1}}) })
		hidden := l.transaction(func() { hide(l) })
		for _, gtids := range []string{accident, accident + "," + hidden} {
			_, _, err := flashback(t, l.dir(t), gtids, Options{})
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), hidden) {
				t.Errorf("undoing %s: want %q of %s, got %v", gtids, want, hidden, err)
			}
		}
	}
}

// Every transaction of the recorded archives is either undone or refused by name.
func TestRecordedArchives(t *testing.T) {
	for _, dir := range must(filepath.Glob("../../../testdata/recorded/*/logs")) {
		archive := must(binlogstore.Open(t.Context(), dir, binlogstore.Options{StateDir: t.TempDir()}))
		defer archive.Close()
		undone, history := 0, schema.NewHistory(archive, schema.Options{})
		for at := archive.Overview().Start; ; {
			next, err := archive.FindPosition(t.Context(), at)
			if err != nil {
				break
			}
			at = binlog.Position{File: next.Position.File, Offset: next.End}
			only := point.Point{Position: next.Position}
			one := point.Range{From: &only, Stop: &point.Stop{Point: only, After: true}}
			bounds := must(one.Resolve(t.Context(), archive, time.UTC))
			plan, err := Prepare(t.Context(), archive, history, bounds, Options{OnConflict: Overwrite})
			plan.Close()
			if err == nil {
				undone++
			} else if text := err.Error(); strings.Contains(text, "cannot be read") ||
				!strings.Contains(text, ", committed ") && !strings.HasPrefix(text, "nothing to undo") {
				t.Errorf("%s at %s: %v", dir, next.Position, err)
			}
		}
		if undone == 0 && !strings.Contains(dir, "statement") {
			t.Errorf("%s: nothing can be undone", dir)
		}
	}
}

// FuzzFlashback puts any Table_map and row event through both formats, in and after the range.
func FuzzFlashback(f *testing.F) {
	f.Add([]byte("\x02\x03\x0f\x02\x20\x00\x02\x01\x01\x00\x04\x05\x02id\x01n\x08\x01\x00"),
		[]byte("\x02\xff\xff\xfc\x01\x00\x00\x00\x01a\xfe\x01\x00\x00\x00"), uint8(1))
	f.Fuzz(func(t *testing.T, columns, rows []byte, kind uint8) {
		l := newLog(createShop, "CREATE TABLE shop.t (id INT PRIMARY KEY, n VARCHAR(32) UNIQUE)")
		fill := func() {
			l.add(binlog.TypeTableMap, append([]byte(tableID+"\x01\x00\x04shop\x00\x01t\x00"), columns...))
			l.add(binlog.TypeWriteRowsV1+binlog.Type(kind%3), append([]byte(tableID+"\x01\x00"), rows...))
		}
		accident := l.transaction(fill)
		l.transaction(fill)
		if script, _, err := flashback(t, l.dir(t), accident, Options{OnConflict: Overwrite, AllowIncomplete: true}); err == nil {
			statementsOf(t, script)
		}
		_, _, _ = flashback(t, l.dir(t), accident, Options{OnConflict: Overwrite, Format: SQL})
		_, _, _ = flashback(t, l.dir(t), accident, Options{OnConflict: Merge, AllowIncomplete: true})
	})
}
