package rows_test

import (
	"bytes"
	"testing"

	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
)

// What a server has logged, parsing its text must give again.
func TestParseGivesTheRecordedBytes(t *testing.T) {
	types := map[rows.Type]bool{}
	eachRecordedChange(t, func(_ *decode.Event, changes *rows.Event) {
		for row, err := range changes.Rows() {
			binlogtest.Check(t, err)
			for _, v := range row.After.Values {
				if c := v.Column; v.State == rows.Present && c.Type != rows.TypeGeometry && c.Type != rows.TypeVector && (c.Charset != nil || !c.IsString()) {
					types[c.Type] = true
					checkParse(t, &v)
				}
			}
		}
	})
	if len(types) < 15 {
		t.Errorf("only the types %v are recorded", types)
	}
}

func checkParse(t *testing.T, v *rows.Value) {
	text, err := v.AppendPlain(nil)
	binlogtest.Check(t, err)
	parsed, err := new(rows.Parser).Parse(v.Column, text)
	again, _ := parsed.AppendPlain(nil)
	// Text does not tell the SQL types in JSON, nor whether a string was compressed.
	sameBytes := bytes.Equal(parsed.Raw, v.Raw) || v.Column.Type == rows.TypeJSON || v.Column.IsString()
	if err != nil || !sameBytes || !bytes.Equal(again, text) && v.Column.Type != rows.TypeJSON {
		t.Errorf("%s %.99q is logged as %.99x, and parsed as %.99x: %v", v.Column.TypeName(), text, v.Raw, parsed.Raw, err)
	}
}

// FuzzParse requires that a parsed value prints as text that parses to the same.
func FuzzParse(f *testing.F) {
	f.Add(byte(rows.TypeDecimal), "\x0a\x02", "\x80\x00\x00\x01\x02", "-12.5")
	f.Add(byte(rows.TypeTime), "\x03", "\x7f\xef\x7c\xee\x30", "-00:00:01.5")
	f.Add(byte(rows.TypeDatetime), "\x06", "\x99\xb2\xbb\x00\x00\x00\x00\x01", "2026-12-31 23:59:59.000001")
	f.Add(byte(rows.TypeBit), "\x01\x01", "\x01\x01", "511")
	f.Add(byte(rows.TypeJSON), "\x04", long("\x04\x00"), `{"b": [1, -70000, 4294967296, 1.5, null], "a": "\u001f"}`)
	f.Fuzz(func(t *testing.T, kind byte, metadata, raw, text string) {
		logged, err := firstValue(oneColumn(rows.Type(kind), metadata, ""), raw)
		if err != nil || logged.Column.Type == rows.TypeGeometry || logged.Column.Type == rows.TypeVector {
			return
		}
		if v, err := new(rows.Parser).Parse(logged.Column, []byte(text)); err == nil {
			checkForms(t, &v)
			checkParse(t, &v)
		}
	})
}

// MySQL 5.7 can log a virtual JSON column that it has not computed.
func TestAnInvalidValueIsMarked(t *testing.T) {
	v, err := firstValue(jsonColumn, long("\x0e\x01"))
	binlogtest.Check(t, err)
	if text, json := v.AppendTextOrInvalid(nil), v.AppendJSONOrInvalid(nil); string(text) != "invalid(0x0e01)" || string(json) != `{"invalid":{"base64":"DgE="}}` {
		t.Errorf("got %s and %s", text, json)
	}
}
