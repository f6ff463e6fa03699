package dump_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/server/internal/dump"
)

func TestReadersThatShareBlocksEachGetTheirOwnStream(t *testing.T) {
	for seed, server := range []binlogtest.Server{binlogtest.MySQL, binlogtest.MariaDB} {
		t.Run(server.String(), func(t *testing.T) {
			log := binlogtest.Generate(binlogtest.Options{Seed: uint64(seed), Server: server, Transactions: 2500, RowBytes: 600, Large: 0.002, Oversized: 0.001})
			source, random := serve(t, log.Dir(t), false), rand.New(rand.NewPCG(uint64(seed), 0))
			readers, wanted := make([]*reader, dump.MaxReservations+12), map[*reader][]byte{}
			for i := range readers {
				// Few starts, so that some readers have the same sequence numbers and some do not.
				start, annotated := log.Transactions[random.IntN(3)].Position(), i%7 != 0
				r := fromPosition(start.File, start.Offset).asMariaDB()
				if i%5 == 0 {
					r = r.with("rpl_semi_sync_slave=1")
				}
				if !annotated {
					r.Flags &^= protocol.DumpAnnotateRows
				}
				readers[i] = startDump(t, source, r)
				wanted[readers[i]] = eventBytes(log.Files[0].Data[start.Offset:], annotated)
			}

			if readInRandomTurns(random, readers) == 0 {
				t.Error("no block was shared")
			}
			for i, r := range readers {
				if got := r.wantEnd("EOF").storedBytes(); !bytes.Equal(got, wanted[r]) {
					t.Errorf("reader %d got %d bytes that differ from the file's %d", i, len(got), len(wanted[r]))
				}
			}
		})
	}
	if blocks, reserved := dump.SharedMemory(); blocks != 0 || reserved != 0 {
		t.Errorf("%d blocks and %d reservations outlive their readers", blocks, reserved)
	}
}

// storedBytes returns what came after the Rotate and the Format_description.
func (r *reader) storedBytes() (all []byte) {
	for _, e := range r.received[2:] {
		all = append(all, e.Event...)
	}
	return all
}

func eventBytes(data []byte, annotated bool) (kept []byte) {
	for _, e := range binlog.Events(data) {
		if annotated || e.Type() != binlog.TypeAnnotateRows {
			kept = append(kept, e...)
		}
	}
	return kept
}

// readInRandomTurns takes all readers to their end, and returns the most blocks that the cache held.
func readInRandomTurns(random *rand.Rand, readers []*reader) (cached int) {
	for running := slices.Clone(readers); len(running) > 0; {
		i := random.IntN(len(running))
		for range random.IntN(400) {
			running[i].next()
		}
		if running[i].end != "" {
			running = slices.Delete(running, i, i+1)
		}
		blocks, _ := dump.SharedMemory()
		cached = max(cached, blocks)
	}
	return cached
}

func TestAReplicaIsRefusedItsOwnEventsFromTheCacheToo(t *testing.T) {
	source := serve(t, binlogtest.Generate(binlogtest.Options{Transactions: 3000, RowBytes: 600}).Dir(t), false)
	stalled := startDump(t, source, fromOldest())
	stalled.next()
	for range 2 {
		startDump(t, source, fromOldest()).wantEnd("EOF")
	}
	own := fromOldest()
	own.isServer, own.ServerID = true, binlogtest.ServerID
	startDump(t, source, own).wantEnd(fmt.Sprint("server id ", binlogtest.ServerID))
}
