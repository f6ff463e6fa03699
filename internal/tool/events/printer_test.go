package events

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/protocol/binlog"
)

type line struct {
	Type, Event, Position string
	Packed                bool
	Rows                  int
}

// list prints a file in both formats, requires that they are safe and agree, and returns the JSON.
func list(t testing.TB, data []byte) (lines []line, err error) {
	t.Helper()
	var text, objects bytes.Buffer
	printTo := func(out *bytes.Buffer) error {
		it := decode.Reader(t.Context(), "log", bytes.NewReader(data))
		defer it.Close()
		return Print(context.Background(), out, it, Options{Rows: true, JSON: out == &objects, Zone: time.UTC})
	}
	errText, err := printTo(&text), printTo(&objects)
	if (errText == nil) != (err == nil) {
		t.Fatalf("as text: %v; as JSON: %v", errText, err)
	}
	for l := range strings.Lines(strings.ReplaceAll(text.String(), "\t", " ") + objects.String()) {
		if content, whole := strings.CutSuffix(l, "\n"); !whole || !printable.IsGraphic([]byte(content)) {
			t.Fatalf("this line is truncated or has a control character: %q", l)
		}
	}
	for object := range bytes.Lines(objects.Bytes()) {
		lines = append(lines, line{})
		if err := json.Unmarshal(object, &lines[len(lines)-1]); err != nil {
			t.Fatalf("%v: %s", err, object)
		}
	}
	return lines, err
}

// eventsIn returns the events of a valid file, having checked that each has the rows that it counts.
func eventsIn(t *testing.T, path string) (events []line) {
	data, err := os.ReadFile(path)
	lines, errList := list(t, data)
	if err := errors.Join(err, errList); err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	missing := 0
	for _, l := range lines {
		switch l.Type {
		case "event":
			events, missing = append(events, l), missing+l.Rows
		case "row":
			missing--
		}
	}
	if missing != 0 {
		t.Errorf("%s: the events count %d rows more than were printed", path, missing)
	}
	return events
}

func readTSV(t *testing.T, path string) (rows [][]string) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for l := range strings.Lines(string(text)) {
		rows = append(rows, strings.Split(l, "\t"))
	}
	return rows
}

func TestListsTheEventsThatTheServerDoes(t *testing.T) {
	dirs, _ := filepath.Glob("../../../testdata/recorded/*")
	if len(dirs) == 0 {
		t.Fatal("no recorded archives")
	}
	for _, dir := range dirs {
		var got, want []string
		for _, row := range readTSV(t, filepath.Join(dir, "expected", "events.tsv")) {
			want = append(want, row[2])
		}
		paths, _ := filepath.Glob(filepath.Join(dir, "logs", "*.0*"))
		for _, path := range paths {
			for _, e := range eventsIn(t, path) {
				got = append(got, e.Event)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %d events and want %d, or of other types", dir, len(got), len(want))
		}
	}
}

func TestPublicFilesHaveTheManifestsEvents(t *testing.T) {
	corpus := binlogtest.Corpus(t)
	for _, row := range readTSV(t, filepath.Join(corpus, "MANIFEST.tsv"))[1:] {
		path, want := filepath.Join(corpus, row[0]), row[6]
		if strings.Contains(row[0], "binlog-v3") {
			data, _ := os.ReadFile(path)
			if _, err := list(t, data); err == nil || !strings.Contains(err.Error(), "MySQL 4.1") {
				t.Errorf("%s: %v", row[0], err)
			}
		} else if got := len(slices.DeleteFunc(eventsIn(t, path), func(e line) bool { return e.Packed })); strconv.Itoa(got) != want {
			t.Errorf("%s has %s events, but %d were printed", row[0], want, got)
		}
	}
}

func TestAStatementCannotImitateOtherLines(t *testing.T) {
	b := binlogtest.NewBuilder(binlogtest.Options{})
	b.DDL(binlogtest.MySQLGTID(1, "", 1), "DROP TABLE t /*\r\n  4  Xid\x1b[2J\r*/")
	var out bytes.Buffer
	it := decode.Reader(t.Context(), "log", bytes.NewReader(b.Log().Files[0].Data))
	defer it.Close()
	if err := Print(t.Context(), &out, it, Options{Zone: time.UTC}); err != nil ||
		!strings.Contains(out.String(), "t /*\n      |   4  Xid\\x1b[2J\\r*/\n") {
		t.Errorf("got %v and\n%s", err, &out)
	}
}

// samples returns the start of a log without checksums, and a recorded transaction of each shape to follow it.
func samples(f *testing.F) (start []byte, transactions [][]byte) {
	paths, _ := filepath.Glob("../../../testdata/recorded/*/logs/*.0*")
	shapes := map[string]bool{}
	for _, path := range paths {
		it, err := decode.File(f.Context(), path, binlogstore.Options{})
		if err != nil {
			f.Fatal(err)
		}
		var events, shape []byte
		for e, err := range it.All() {
			if err != nil {
				f.Fatal(err)
			} else if kind := e.Data.Type(); kind != binlog.TypeTransactionPayload && e.InTransaction() {
				events, shape = append(events, binlogtest.Event(byte(kind), 0, e.Format.Body(e.Data))...), append(shape, byte(kind))
			}
			if !e.Ends() {
				continue
			}
			if !shapes[string(shape)] && len(events) < 2000 {
				shapes[string(shape)], transactions = true, append(transactions, events)
			}
			events, shape = nil, nil
		}
		it.Close()
	}
	return binlogtest.NewBuilder(binlogtest.Options{NoChecksums: true}).Log().Files[0].Data, transactions
}

func FuzzPrint(f *testing.F) {
	start, transactions := samples(f)
	for _, events := range transactions {
		f.Add(events)
	}
	f.Fuzz(func(t *testing.T, events []byte) {
		if _, err := list(t, slices.Concat(start, events)); err != nil && !strings.HasPrefix(err.Error(), "log at ") {
			t.Errorf("this error names no position: %v", err)
		}
	})
}
