package rows_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"testing"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// eachRecordedChange visits the first small row event of each type on each table of each recording.
func eachRecordedChange(f testing.TB, visit func(e *decode.Event, changes *rows.Event)) {
	paths, _ := filepath.Glob("../../../testdata/recorded/*/logs/*.0*")
	seen := map[string]bool{}
	for _, path := range paths {
		w, err := decode.File(f.Context(), path, binlogstore.Options{})
		binlogtest.Check(f, err)
		var d rows.Decoder
		for e, err := w.Next(); !errors.Is(err, io.EOF); e, err = w.Next() {
			binlogtest.Check(f, err)
			if e.Data.Type() == binlog.TypeTableMap {
				_, err = d.Map(e.Format, e.Data)
				binlogtest.Check(f, err)
			} else if rows.KindOf(e.Data.Type()) != 0 && len(e.Data) < 2000 {
				changes, err := d.Open(e.Format, e.Data)
				binlogtest.Check(f, err)
				if key := filepath.Dir(path) + changes.Table.String() + changes.Type.String(); !seen[key] {
					seen[key] = true
					visit(e, changes)
				}
			}
		}
		w.Close()
	}
}

// checkForms requires of every form that it keeps what came before it, and is what it promises.
func checkForms(t *testing.T, v *rows.Value) {
	for name, form := range map[string]func([]byte) ([]byte, error){
		"plain": v.AppendPlain, "text": v.AppendText, "JSON": v.AppendJSON, "SQL": v.AppendSQL,
	} {
		output, err := form([]byte("before"))
		switch text, kept := bytes.CutPrefix(output, []byte("before")); {
		case !kept || err != nil && len(text) > 0:
			t.Fatalf("as %s: %q, %v", name, output, err)
		case name != "plain" && !printable.IsGraphic(text):
			t.Fatalf("as %s it has a control character: %q", name, text)
		case name == "JSON" && err == nil && !json.Valid(text):
			t.Fatalf("invalid JSON: %s", text)
		}
	}
}

func formatOf(mariaDB bool) binlog.Format {
	if mariaDB {
		return binlog.Format{Version: binlog.ParseServerVersion("10.11.19-MariaDB")}
	}
	return mysql
}

func FuzzTableMap(f *testing.F) {
	eachRecordedChange(f, func(e *decode.Event, changes *rows.Event) {
		f.Add(string(changes.Table.Body), e.Format.Version.AtLeast(10, 0, 0))
	})
	f.Fuzz(func(t *testing.T, body string, mariaDB bool) {
		table, err := rows.ParseTable(formatOf(mariaDB), rowsEvent(binlog.TypeTableMap, body))
		if err != nil {
			return
		}
		for _, c := range table.Columns {
			if c.TypeName() == "" {
				t.Errorf("%+v has no type name", c)
			}
		}
		for _, part := range table.PrimaryKey {
			_ = table.Columns[part.Column]
		}
	})
}

func FuzzRows(f *testing.F) {
	eachRecordedChange(f, func(e *decode.Event, changes *rows.Event) {
		f.Add(string(changes.Table.Body), byte(changes.Type), string(e.Format.Body(e.Data)), e.Format.Version.AtLeast(10, 0, 0))
	})
	f.Fuzz(func(t *testing.T, table string, kind byte, body string, mariaDB bool) {
		var d rows.Decoder
		_, _ = d.Map(formatOf(mariaDB), rowsEvent(binlog.TypeTableMap, table))
		changes, err := d.Open(formatOf(mariaDB), rowsEvent(binlog.Type(kind), body))
		if err != nil {
			return
		}
		want, errCount := changes.Count()
		count, joined := 0, []byte{}
		for row, err := range changes.Rows() {
			if err != nil {
				break
			}
			count, joined = count+1, append(append(joined, row.Before.Raw...), row.After.Raw...)
			for _, v := range slices.Concat(row.Before.Values, row.After.Values) {
				checkForms(t, &v)
			}
		}
		if errCount == nil && (count != want || !bytes.Equal(joined, changes.Data)) {
			t.Errorf("counted %d rows in %x, but split %d that make %x", want, changes.Data, count, joined)
		}
	})
}

// FuzzValue reaches the types of a fixed size, with any metadata.
func FuzzValue(f *testing.F) {
	f.Add(byte(rows.TypeDecimal), "\x0a\x02", "", "\x80\x00\x00\x01\x02")
	f.Add(byte(rows.TypeTime), "\x03", "", "\x7f\xef\x7c\xee\x30")
	f.Add(byte(rows.TypeDatetime), "\x06", "", "\x99\xb2\xbb\x00\x00\x00\x00\x01")
	f.Add(byte(rows.TypeOldTime), "", "", "\x01\x02\x03")
	f.Add(byte(rows.TypeBit), "\x01\x01", "", "\x01\x01")
	f.Add(byte(rows.TypeChar), "\xf8\x01", "\x05\x04\x02\x01a\x00", "\x03")
	f.Add(byte(rows.TypeVector), "\x04", "", long("\x00\x00\x80\x3f"))
	f.Add(byte(rows.TypeCompressedBlob), "\x04", "", long(deflated(3, "abc")))
	f.Fuzz(func(t *testing.T, kind byte, metadata, optional, raw string) {
		if v, err := firstValue(oneColumn(rows.Type(kind), metadata, optional), raw); err == nil {
			checkForms(t, v)
		}
	})
}

// fuzzContent gives the values of a column their right length, and starts from the recorded ones.
func fuzzContent(f *testing.F, table string, kind rows.Type, state rows.State) {
	seen := map[string]bool{}
	eachRecordedChange(f, func(_ *decode.Event, changes *rows.Event) {
		for row, err := range changes.Rows() {
			binlogtest.Check(f, err)
			for _, v := range row.After.Values {
				if content := string(v.Bytes()); v.Column.Type == kind && v.State == state && !seen[content] {
					seen[content] = true
					f.Add(content)
				}
			}
		}
	})
	if len(seen) == 0 {
		f.Fatal("the recordings have no such value")
	}
	f.Fuzz(func(t *testing.T, content string) {
		v, err := firstValue(table, long(content))
		binlogtest.Check(t, err)
		v.State = state
		checkForms(t, v)
		if text, err := v.AppendPlain(nil); kind == rows.TypeJSON && state == rows.Present && err == nil && !json.Valid(text) {
			t.Errorf("invalid JSON: %s", text)
		}
	})
}

func FuzzDocument(f *testing.F) { fuzzContent(f, jsonColumn, rows.TypeJSON, rows.Present) }

func FuzzDiff(f *testing.F) { fuzzContent(f, jsonColumn, rows.TypeJSON, rows.Diff) }

func FuzzGeometry(f *testing.F) { fuzzContent(f, geometryColumn, rows.TypeGeometry, rows.Present) }
