package dump_test

import (
	"bytes"
	"hash/crc32"
	"math/rand/v2"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/internal/transform"
	"github.com/binlogd/binlogd/protocol/gtid"
	"github.com/binlogd/binlogd/server/internal/replay"
)

// The backlog is long enough for a second goroutine to take a share of it.
func TestATransformedBacklogIsSentOnceAndInOrder(t *testing.T) {
	for seed, server := range []binlogtest.Server{binlogtest.MySQL, binlogtest.MySQLAnonymous} {
		b, random := binlogtest.NewBuilder(binlogtest.Options{Server: server}), rand.New(rand.NewPCG(9, uint64(seed)))
		for n := 1; n <= 3000; n++ {
			switch id := map[bool]gtid.GTID{true: gtidOf(server, n)}[server.HasGTIDs()]; {
			case n == 1500:
				b.Rotate()
				fallthrough
			case n%400 == 0:
				b.DDL(id, "CREATE TABLE t (id INT)")
			default:
				b.Rows(id, "t", 100+random.IntN(8000))
			}
		}
		log := b.Log()
		source := serve(t, log.Dir(t), false)
		policy := under(t, source, replay.Rules{Transform: transform.Rules{RenameDB: []string{"shop=copy"}}})
		for _, has := range []int{0, 777} {
			for _, request := range requestsAfter(server, log, has) {
				r := startDump(t, source, request.under(policy)).wantEnd("EOF")
				for _, e := range r.received {
					if bytes.Contains(e.Event, []byte("shop\x00")) {
						t.Fatalf("the event that ends at %d has the source's name", e.EndPosition())
					} else if at := bytes.Index(e.Event, []byte("copy\x00")); at >= 0 {
						copy(e.Event[at:], "shop")
						le.PutUint32(e.Event[len(e.Event)-crc32.Size:], crc32.ChecksumIEEE(e.Event[:len(e.Event)-crc32.Size]))
					}
				}
				r.wantTransactions(log.Transactions[has:])
			}
		}
	}
}
