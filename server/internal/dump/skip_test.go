package dump_test

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
	"github.com/binlogd/binlogd/server/internal/replay"
)

func gtidOf(server binlogtest.Server, n int) gtid.GTID {
	if server == binlogtest.MariaDB {
		return binlogtest.MariaDBGTID(0, 1, uint64(n))
	}
	return mysql(uint64(n))
}

func (r request) asReplica() request {
	r.isServer = true
	return r
}

// takeEmpty removes from what was received the empty transaction that stands for tx.
func (c *reader) takeEmpty(server binlogtest.Server, tx binlogtest.Transaction) {
	c.Helper()
	last := slices.IndexFunc(c.received, func(e received) bool {
		return (e.file == tx.File || e.file == fmt.Sprint(tx.File, "@", tx.Offset)) && int64(e.EndPosition()) == tx.End && !e.isArtificial()
	})
	want := map[binlogtest.Server][]string{
		binlogtest.MySQL55: {"\x00BEGIN"}, binlogtest.MariaDB: {string(tx.Data[19:31]) + "\x0c"},
	}[server]
	if want == nil {
		want = []string{string(tx.Data[binlog.HeaderSize : binlog.Event(tx.Data).Size()-crc32.Size]), "\x00BEGIN"}
	}
	first := last - len(want)
	for i, part := range append(want, "\x00COMMIT") {
		if first < 0 || !bytes.Contains(c.received[first+i].Event, []byte(part)) {
			c.Fatalf("the transaction at %s was not sent empty", startOf(tx))
		}
	}
	c.received = slices.Delete(c.received, first, last+1)
}

// randomSkips returns skips of every kind, one of them twice, and the starts of their transactions.
func randomSkips(random *rand.Rand, all []binlogtest.Transaction) (items []string, chosen map[string]bool) {
	var gtids []string
	chosen, share := map[string]bool{}, random.Float64()
	for _, tx := range all {
		if random.Float64() >= share*share {
			continue
		}
		chosen[startOf(tx)] = true
		if !tx.GTID.IsZero() && random.IntN(2) == 0 {
			gtids = append(gtids, tx.GTID.String())
		} else {
			items = append(items, fmt.Sprint(tx.File, ":", tx.End-1))
		}
	}
	if len(gtids) > 0 {
		items = append(items, strings.Join(gtids, ",\n"), gtids[0])
	}
	return items, chosen
}

func TestSkippedTransactionsAreSentEmpty(t *testing.T) {
	for seed, server := range binlogtest.Servers {
		t.Run(server.String(), func(t *testing.T) {
			t.Parallel()
			log := binlogtest.Generate(binlogtest.Options{
				Seed: uint64(seed), Server: server, Files: 3, Transactions: 30, RowBytes: 3000,
				Large: 0.05, Oversized: 0.03, Restarts: true, Origins: 2, Writers: 2,
			})
			source, random := serve(t, log.Dir(t), false), rand.New(rand.NewPCG(8, uint64(seed)))
			for range 10 {
				has := random.IntN(40)
				items, chosen := randomSkips(random, log.Transactions)
				isChosen := func(tx binlogtest.Transaction) bool { return chosen[startOf(tx)] }
				kept := slices.DeleteFunc(slices.Clone(log.Transactions[has:]), isChosen)
				skipped := slices.DeleteFunc(slices.Clone(log.Transactions[has:]), func(tx binlogtest.Transaction) bool {
					return !isChosen(tx)
				})
				policy := under(t, source, replay.Rules{Skip: items, Merge: true})
				if got := policy.Load().Skips.Count; got != len(chosen) {
					t.Fatalf("%d transactions are counted, want %d", got, len(chosen))
				}
				for _, request := range requestsAfter(server, log, has) {
					r := startDump(t, source, request.asReplica().under(policy)).wantEnd("EOF")
					for _, tx := range skipped {
						r.takeEmpty(server, tx)
					}
					r.wantTransactions(kept)
				}
			}
		})
	}
}

// A replica by position reconnects at the offset to which the sizes of its events add up.
func TestAReaderThatDisconnectedInAnEmptyTransactionGetsTheRest(t *testing.T) {
	t.Parallel()
	for _, server := range []binlogtest.Server{binlogtest.MySQL, binlogtest.MariaDB} {
		// The first is shorter than its replacement, and the last takes several blocks.
		for _, statement := range []string{"X", "DROP TABLE t" + strings.Repeat(" ", 200), strings.Repeat("x", 200<<10)} {
			b := binlogtest.NewBuilder(binlogtest.Options{Server: server})
			for n, text := range []string{"CREATE TABLE t", statement, "CREATE TABLE u"} {
				b.DDL(gtidOf(server, n+1), text)
			}
			log := b.Log()
			source, tx := serve(t, log.Dir(t), false), log.Transactions[1]
			policy := under(t, source, replay.Rules{Skip: []string{tx.GTID.String()}, StopAfter: tx.GTID.String()})
			ask := func(at binlog.Position) (events []binlog.Event, ends []binlog.Position) {
				request := fromPosition(at.File, at.Offset).asReplica().under(policy)
				if server == binlogtest.MariaDB {
					request = request.asMariaDB()
				}
				return startDump(t, source, request).wantEnd("EOF").counted()
			}
			whole, ends := ask(binlog.Position{File: tx.File, Offset: tx.Offset})
			if len(whole) < 2 {
				t.Fatalf("%s: %d events were sent", server, len(whole))
			}
			for i, end := range append(ends[:len(ends)-1], endOfTransaction(tx)) {
				if rest, _ := ask(end); !slices.EqualFunc(rest, whole[i+1:], slices.Equal) {
					t.Errorf("%s: a reader at %s gets %d events, want the last %d", server, end, len(rest), len(whole)-i-1)
				}
			}
		}
	}
}

// counted returns the events of transactions, and where a replica that adds up their sizes is after each.
func (c *reader) counted() (events []binlog.Event, ends []binlog.Position) {
	var at binlog.Position
	for _, e := range c.received {
		if e.Type() == binlog.TypeRotate {
			at = binlog.Position{File: e.file, Offset: int64(le.Uint64(e.Event[binlog.HeaderSize:]))}
		} else if !e.Type().DescribesLog() {
			at.Offset += int64(len(e.Event))
			events, ends = append(events, e.Event), append(ends, at)
		}
	}
	return events, ends
}

func TestAReaderWithAPartOfASkippedTransactionIsRefused(t *testing.T) {
	t.Parallel()
	b := binlogtest.NewBuilder(binlogtest.Options{})
	b.Rows(mysql(1), "t", 100, 100)
	log := b.Log()
	source, events := serve(t, log.Dir(t), false), log.Files[0].Events
	policy := under(t, source, replay.Rules{Skip: []string{mysql(1).String()}})
	request := fromPosition(log.Files[0].Name, events[len(events)-2]).under(policy)
	startDump(t, source, request).wantEnd("1236", "is inside a transaction that this account is now sent in another form", startOf(log.Transactions[0])).wantTransactions(nil)
	// A client that does not register reads end positions, and needs no Rotate.
	startDump(t, source, fromOldest().under(policy)).wantOutline("Rotate* Format_desc Previous_gtids Gtid Query Query")
}
