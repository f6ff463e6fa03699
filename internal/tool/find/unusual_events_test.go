package find

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// searchWith searches a MariaDB transaction that has one event in place of its row event.
func searchWith(t *testing.T, filter Filter, event []byte) (matches []Match) {
	t.Helper()
	b := binlogtest.NewBuilder(binlogtest.Options{Server: binlogtest.MariaDB, NoChecksums: true})
	b.Rows(binlogtest.MariaDBGTID(0, 1, 1), "orders", 100)
	f := b.Files()[0]
	rows, commit := f.Events[len(f.Events)-2], f.Events[len(f.Events)-1]
	it := decode.Reader(t.Context(), f.Name, bytes.NewReader(slices.Concat(f.Data[:rows], event, f.Data[commit:])))
	defer it.Close()
	binlogtest.Check(t, collect(filter, &matches).run(context.Background(), it, newScanner(filter), func(gtid.GTID) bool { return true }))
	return matches
}

func TestAFragmentedRowEventIsAPossibleMatch(t *testing.T) {
	const partialRowData = 172
	matches := searchWith(t, Filter{Tables: tables(t, "orders")}, binlogtest.Event(partialRowData, 0, make([]byte, 40)))
	if len(matches) != 1 || !strings.Contains(matches[0].Uncertainty, "split into Partial_rows events") {
		t.Errorf("got %v", matches)
	}
}

func TestTextOfAnUnnamedCharacterSetIsTriedInThoseOfTheExpression(t *testing.T) {
	const inGBK = "delete /* \xc7\xe5\xc0\xed */ from t"
	for expression, want := range map[string]bool{
		"清理": true, `\p{Han}{2} \*/`: true, "(?i)DELETE /. 清": true, "订单": false, "update": false,
	} {
		if _, got := NewGrep(regexp.MustCompile(expression)).Statement([]byte(inGBK), nil); got != want {
			t.Errorf("%s: got %t", expression, got)
		}
	}
	// In latin1 the UTF-8 of 中 begins with ä.
	if _, got := NewGrep(regexp.MustCompile("ä")).Statement([]byte("中"), nil); got {
		t.Error("valid UTF-8 was read as another character set")
	}
}
