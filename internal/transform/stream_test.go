package transform

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/internal/testutil/checkout"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// transformed returns the GTIDs of an archive, and its events after a transform.
func transformed(t *testing.T, archive *binlogstore.Archive, rules Rules) (gtids []string, sent []byte) {
	t.Helper()
	transform, err := New(rules)
	binlogtest.Check(t, err)
	var out bytes.Buffer
	stream := NewStream(archive, transform, nil, &out)
	defer stream.Close()
	stream.SetHistory(schema.NewHistory(archive, schema.Options{}))
	for e, err := range decode.Events(t.Context(), archive, binlog.Position{}, decode.Options{}) {
		binlogtest.Check(t, err)
		binlogtest.Check(t, stream.Add(t.Context(), e))
		if e.Ends() {
			gtids = append(gtids, fmt.Sprint(e.Transaction().GTID, " ", e.End))
		}
	}
	return gtids, out.Bytes()
}

func TestEachTransactionKeepsItsGTIDAndItsEnd(t *testing.T) {
	for _, name := range []string{"mysql-5.7-gtid", "mysql-8.0-row", "mysql-8.4-gtid", "mysql-8.4-compressed", "mysql-9.6-gtid", "mariadb-10.11"} {
		archive, err := binlogstore.Open(t.Context(), checkout.Path("testdata", "recorded", name, "logs"), binlogstore.Options{StateDir: t.TempDir()})
		binlogtest.Check(t, err)
		t.Cleanup(func() { _ = archive.Close() })
		for _, rules := range []Rules{{Include: []string{"none.*"}}, {RenameDB: []string{"shop=staging"}, FullRowMetadata: true}} {
			want, sent := transformed(t, archive, rules)
			var got []string
			var scanner binlog.Scanner
			for rest := sent; len(rest) > 0; rest = rest[binlog.Event(rest).Size():] {
				e := binlog.Event(rest[:binlog.Event(rest).Size()])
				step, err := scanner.Scan(e)
				if binlogtest.Check(t, err); step&binlog.Ends != 0 {
					got = append(got, fmt.Sprint(scanner.GTID(), " ", e.EndPosition()))
				}
				if step != binlog.Outside {
					binlogtest.Check(t, scanner.Format().Verify(e))
				}
			}
			if _, again := transformed(t, archive, rules); !slices.Equal(got, want) || !bytes.Equal(again, sent) {
				t.Errorf("%s under %+v: %d transactions of %d, which differ from the log's or from one run to the next", name, rules, len(got), len(want))
			}
		}
	}
}
