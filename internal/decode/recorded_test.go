package decode_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/protocol/binlog"
)

func eachRecorded(t *testing.T, test func(t *testing.T, dir string)) {
	dirs, _ := filepath.Glob("../../testdata/recorded/*")
	if len(dirs) == 0 {
		t.Fatal("no recorded archives")
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) { test(t, dir) })
	}
}

func open(t testing.TB, dir string) *binlogstore.Archive {
	t.Helper()
	archive, err := binlogstore.Open(t.Context(), dir, binlogstore.Options{StateDir: t.TempDir()})
	binlogtest.Check(t, err)
	t.Cleanup(func() { _ = archive.Close() })
	return archive
}

// drain visits every event up to the first error, and closes the Iterator.
func drain(it *decode.Iterator, visit func(*decode.Event)) error {
	defer it.Close()
	for e, err := range it.All() {
		if err != nil {
			return err
		}
		visit(e)
	}
	return nil
}

// positionOf gives the file and the two positions as SHOW BINLOG EVENTS does.
func positionOf(e *decode.Event) string {
	if e.Compressed {
		return fmt.Sprint(e.Position.File, " ", e.End, " ", e.End)
	}
	return fmt.Sprint(e.Position.File, " ", e.Position.Offset, " ", e.End)
}

func TestYieldsWhatTheServerLists(t *testing.T) {
	eachRecorded(t, func(t *testing.T, dir string) {
		listing, err := os.ReadFile(filepath.Join(dir, "expected", "events.tsv"))
		binlogtest.Check(t, err)
		var want, indexed, unindexed []string
		for line := range strings.Lines(string(listing)) {
			cells := strings.Split(line, "\t")
			want = append(want, cells[0]+" "+cells[1]+" "+cells[4])
		}
		it, err := decode.Archive(t.Context(), open(t, filepath.Join(dir, "logs")), binlog.Position{}, decode.Options{})
		binlogtest.Check(t, err)
		binlogtest.Check(t, drain(it, func(e *decode.Event) { indexed = append(indexed, positionOf(e)) }))
		files, _ := filepath.Glob(filepath.Join(dir, "logs", "*.0*"))
		for _, file := range files {
			it, err := decode.File(t.Context(), file, binlogstore.Options{})
			binlogtest.Check(t, err)
			binlogtest.Check(t, drain(it, func(e *decode.Event) { unindexed = append(unindexed, positionOf(e)) }))
		}
		if !slices.Equal(indexed, want) || !slices.Equal(unindexed, want) {
			t.Errorf("the server lists %d events; the archive gave %d and the files %d, or at other positions",
				len(want), len(indexed), len(unindexed))
		}
	})
}

func TestRecordedRowsSplitAndJoin(t *testing.T) {
	eachRecorded(t, func(t *testing.T, dir string) {
		it, err := decode.Archive(t.Context(), open(t, filepath.Join(dir, "logs")), binlog.Position{}, decode.Options{})
		binlogtest.Check(t, err)
		var d rows.Decoder
		binlogtest.Check(t, drain(it, func(e *decode.Event) {
			if e.Data.Type() == binlog.TypeTableMap {
				_, err := d.Map(e.Format, e.Data)
				binlogtest.Check(t, err)
			} else if rows.KindOf(e.Data.Type()) != 0 {
				changes, err := d.Open(e.Format, e.Data)
				binlogtest.Check(t, err)
				if body := rejoin(t, changes); changes.PlainType() == changes.Type && string(body) != string(e.Format.Body(e.Data)) {
					t.Errorf("the rows at %s do not join into their event", e.Position)
				}
			}
		}))
	})
}

func rejoin(t *testing.T, changes *rows.Event) []byte {
	body := changes.AppendHead(nil)
	for row, err := range changes.Rows() {
		binlogtest.Check(t, err)
		body = slices.Concat(body, row.Before.Raw, row.After.Raw)
		for _, v := range slices.Concat(row.Before.Values, row.After.Values) {
			_, errText := v.AppendText(nil)
			_, errJSON := v.AppendJSON(nil)
			binlogtest.Check(t, errors.Join(errText, errJSON))
		}
	}
	return body
}
