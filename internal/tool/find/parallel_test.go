package find

import (
	"regexp"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
)

func TestWorkersReportEveryMatchInLogOrder(t *testing.T) {
	b := binlogtest.NewBuilder(binlogtest.Options{})
	for n := range uint64(4000) {
		if id := binlogtest.MySQLGTID(1, "", 1+n); n%1500 == 0 {
			b.Statements(id, "INSERT INTO t VALUES (1)")
		} else {
			b.Rows(id, "t", 1000)
		}
	}
	log := b.Log()
	matches := withoutIndex(t, log.Dir(t), Filter{Grep: regexp.MustCompile("")})
	if len(matches) != len(log.Transactions) {
		t.Fatalf("got %d matches, want %d", len(matches), len(log.Transactions))
	}
	for i, m := range matches {
		if want := log.Transactions[i].Position(); m.Position != want {
			t.Fatalf("match %d is at %s, want %s", i, m.Position, want)
		}
	}
}
