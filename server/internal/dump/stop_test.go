package dump_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/server/internal/dump"
	"github.com/binlogd/binlogd/server/internal/replay"
)

func setPolicy(t *testing.T, source dump.Source, slot *replay.Slot, rules replay.Rules) *replay.Slot {
	t.Helper()
	policy, err := slot.Load().Resolve(t.Context(), source.Archive, source.Schema, rules, time.Now())
	if err != nil {
		t.Fatalf("%+v: %v", rules, err)
	}
	slot.Store(policy)
	return slot
}

func under(t *testing.T, source dump.Source, rules replay.Rules) *replay.Slot {
	t.Helper()
	return setPolicy(t, source, new(replay.Slot), rules)
}

func (r request) under(policy *replay.Slot) request {
	r.policy = policy
	return r
}

func startOf(tx binlogtest.Transaction) string { return fmt.Sprint(tx.File, ":", tx.Offset) }

func stamp(t time.Time) string { return t.Format(time.RFC3339Nano) }

// requestsAfter asks, in every way that the server has, as a reader with the first n transactions.
func requestsAfter(server binlogtest.Server, log binlogtest.Log, n int) []request {
	requests := []request{fromOldest().asMariaDB()}
	if n > 0 {
		requests[0] = fromPosition(log.Transactions[n-1].File, log.Transactions[n-1].End).asMariaDB()
	}
	if server.HasGTIDs() {
		requests = append(requests, after(server, log.GTIDs(n)))
	}
	return requests
}

// randomStop returns a stop of any kind, and how many transactions come before it.
func randomStop(random *rand.Rand, all []binlogtest.Transaction) (replay.Rules, int) {
	i := random.IntN(len(all))
	tx, point := all[i], fmt.Sprint(all[i].File, ":", all[i].Offset+random.Int64N(all[i].End-all[i].Offset))
	firstWhere := func(late func(binlogtest.Transaction) bool) int {
		return (slices.IndexFunc(all, late) + len(all) + 1) % (len(all) + 1)
	}
	switch kind := random.IntN(6); {
	case kind == 0:
		return replay.Rules{StopBefore: stamp(tx.Time)}, firstWhere(func(o binlogtest.Transaction) bool {
			return !o.Time.Before(tx.Time)
		})
	case kind == 1:
		return replay.Rules{StopAfter: stamp(tx.Time)}, firstWhere(func(o binlogtest.Transaction) bool {
			return o.Time.After(tx.Time)
		})
	case kind < 4 && !tx.GTID.IsZero():
		point = tx.GTID.String()
	}
	if random.IntN(2) == 0 {
		return replay.Rules{StopAfter: point}, i + 1
	}
	return replay.Rules{StopBefore: point}, i
}

func TestAStopGivesAPrefixOrARefusal(t *testing.T) {
	for seed, server := range binlogtest.Servers {
		t.Run(server.String(), func(t *testing.T) {
			t.Parallel()
			log := binlogtest.Generate(binlogtest.Options{
				Seed: uint64(seed), Server: server, FirstNumber: 999998, Files: 4, Transactions: 25, RowBytes: 3000,
				Large: 0.03, Oversized: 0.02, Restarts: true, Origins: 2, Writers: 2, UnorderedTimes: true,
			})
			source, random := serve(t, log.Dir(t), false), rand.New(rand.NewPCG(7, uint64(seed)))
			for range 40 {
				rules, n := randomStop(random, log.Transactions)
				if n == 0 {
					continue // an empty range is refused
				}
				checkStop(t, server, log, source, rules, n, max(0, n-random.IntN(30)))
			}
		})
	}
}

// checkStop tries a stop after n transactions on readers that have fewer, just those, and one more.
func checkStop(t *testing.T, server binlogtest.Server, log binlogtest.Log, source dump.Source, rules replay.Rules, n, fewer int) {
	t.Helper()
	policy := under(t, source, rules)
	for _, has := range []int{fewer, n} {
		for _, r := range requestsAfter(server, log, has) {
			startDump(t, source, r.under(policy)).wantEnd("EOF").wantTransactions(log.Transactions[has:n])
		}
	}
	if n == len(log.Transactions) {
		return
	}
	if last := policy.Load().Stop.Known().Last; last.Position.String() != startOf(log.Transactions[n-1]) {
		t.Fatalf("%+v: the last is %+v, want %s", rules, last, startOf(log.Transactions[n-1]))
	}
	for _, r := range requestsAfter(server, log, n+1) {
		startDump(t, source, r.under(policy)).wantEnd("1236", "past its account's stop point").wantTransactions(nil)
	}
}

func endOfTransaction(tx binlogtest.Transaction) binlog.Position {
	return binlog.Position{File: tx.File, Offset: tx.End}
}

func TestAReloadMovesTheStop(t *testing.T) {
	t.Parallel()
	for _, server := range binlogtest.Servers {
		log := binlogtest.Generate(binlogtest.Options{Server: server, Files: 3})
		source, all := serve(t, log.Dir(t), false), log.Transactions
		for _, request := range requestsAfter(server, log, 2) {
			policy := under(t, source, replay.Rules{StopBefore: startOf(all[5])})
			r := startDump(t, source, request.under(policy).blocking(period))
			for _, n := range []int{5, 6, 10, 25} {
				setPolicy(t, source, policy, replay.Rules{StopAfter: startOf(all[n-1])})
				r.idleAt(endOfTransaction(all[n-1]), binlog.TypeHeartbeat)
				r.wantTransactions(all[2:n])
			}
			setPolicy(t, source, policy, replay.Rules{})
			r.idleAt(endOf(log.Files[2]), binlog.TypeHeartbeat)
			setPolicy(t, source, policy, replay.Rules{StopBefore: startOf(all[29])})
			r.wantEnd("1236", "past its account's stop point").wantTransactions(all[2:])
		}
	}
}

func TestAStopTimeTakesEffectWhenTheArchiveReachesIt(t *testing.T) {
	t.Parallel()
	for _, server := range binlogtest.Servers {
		b := binlogtest.NewBuilder(binlogtest.Options{Server: server})
		// The sixth is stamped too early, and must not be sent after the fifth was held back.
		for n, second := range []int{0, 1, 2, 3, 9, 4, 10} {
			b.Now = binlogtest.Epoch.Add(time.Duration(second) * time.Second)
			if n == 3 {
				b.Rotate()
			}
			b.Rows(gtidOf(server, n+1), "t", 100)
		}
		log, dir := b.Log(), t.TempDir()
		all := log.Transactions
		binlogtest.File{Name: all[0].File, Data: log.Files[0].Data[:all[1].End]}.Write(t, dir, "")
		source := serve(t, dir, true)
		var readers []*reader
		for _, rules := range []replay.Rules{{StopBefore: stamp(all[4].Time)}, {StopAfter: stamp(all[3].Time)}} {
			for _, request := range requestsAfter(server, log, 0) {
				readers = append(readers, startDump(t, source, request.under(under(t, source, rules)).blocking(period)))
				readers[len(readers)-1].idleAt(endOfTransaction(all[1]), binlog.TypeHeartbeat)
			}
		}
		unwatched := under(t, source, replay.Rules{StopBefore: stamp(all[4].Time)})

		appendTo(t, filepath.Join(dir, all[0].File), log.Files[0].Data[all[1].End:])
		log.Files[1].Write(t, dir, "")
		for _, r := range readers {
			r.idleAt(endOfTransaction(all[3]), binlog.TypeHeartbeat)
			for !r.sender.Progress().Reached {
				r.next()
			}
			r.wantTransactions(all[:4])
		}
		for _, request := range requestsAfter(server, log, 5) {
			startDump(t, source, request.under(unwatched)).wantEnd("1236", "past its account's stop point")
		}
	}
}

func appendTo(t *testing.T, path string, data []byte) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.Write(data); err != nil {
		t.Fatal(err)
	}
}

func TestAGapAfterTheStopAffectsNoReader(t *testing.T) {
	t.Parallel()
	b := binlogtest.NewBuilder(binlogtest.Options{})
	for n := range uint64(3) {
		b.Rows(mysql(n+1), "t", 100)
		b.Crash()
	}
	log := b.Log()
	log.Files = slices.Delete(log.Files, 1, 2)
	source := serve(t, log.Dir(t), false)
	policy := under(t, source, replay.Rules{StopAfter: mysql(1).String()})
	r := startDump(t, source, fromOldest().under(policy).blocking(period))
	r.idleAt(endOfTransaction(log.Transactions[0]), binlog.TypeHeartbeat)
	setPolicy(t, source, policy, replay.Rules{StopAfter: mysql(3).String()})
	r.wantEnd("1236", "binlog.000002").wantTransactions(log.Transactions[:1])
}

func TestWhatCountsAsPastTheStop(t *testing.T) {
	t.Parallel()
	log := binlogtest.Generate(binlogtest.Options{Files: 2})
	source, all := serve(t, log.Dir(t), false), log.Transactions
	policy := under(t, source, replay.Rules{StopAfter: all[9].GTID.String()})
	// A reader is not past the stop after a Rotate or a Previous_gtids event, but is after a Gtid event.
	startDump(t, source, fromPosition(all[10].File, all[10].Offset).under(policy)).wantEnd("EOF").wantTransactions(nil)
	inside := all[10].Offset + int64(binlog.Event(all[10].Data).Size())
	startDump(t, source, fromPosition(all[10].File, inside).under(policy)).wantEnd("1236", "past")

	withHole, errant := log.GTIDs(3), log.GTIDs(3)
	withHole.Add(all[15].GTID)
	startDump(t, source, afterSet(withHole).under(policy)).wantEnd("1236", all[15].GTID.String()).wantTransactions(nil)
	errant.Add(binlogtest.MySQLGTID(0xee, "", 1))
	startDump(t, source, afterSet(errant).under(policy)).wantEnd("EOF").wantTransactions(all[3:10])

	ahead, next := log.GTIDs(20), all[19].GTID
	next.Number++
	ahead.Add(next)
	setPolicy(t, source, policy, replay.Rules{StopAfter: all[19].GTID.String()})
	startDump(t, source, afterSet(ahead).under(policy)).wantEnd("1236", next.String())
}
