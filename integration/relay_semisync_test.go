package integration

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// newSemiSyncFixture returns a primary that has d.t, and whose commits wait for the relay.
func newSemiSyncFixture(t *testing.T, v harness.Version, args ...string) relayFixture {
	t.Helper()
	primary := harness.Start(t, v, append(harness.SemiSyncPrimary(v), "--max-binlog-size=16K")...)
	r := newRelayFixture(t, primary, append([]string{"--semi-sync"}, args...)...)
	harness.Eventually(t, func() error {
		if status := primary.SemiSyncStatus(t); status["source_clients"] != "1" {
			return fmt.Errorf("the primary has no semi-sync replica: %v", status)
		}
		return nil
	})
	primary.Exec(t, createTable...)
	return r
}

func TestSemiSyncKeepsEveryConfirmedCommit(t *testing.T) {
	t.Parallel()
	harness.EachVersion(t, func(t *testing.T, v harness.Version) {
		var args []string
		switch v {
		case harness.MySQL80:
			args = []string{"--source-compress", "zlib"} // Acknowledgements restart the frames' numbering too.
		case harness.MySQL96, harness.MariaDB118:
			args = []string{harness.NewKey(t)}
		}
		r, random := newSemiSyncFixture(t, v, args...), seeded(t)
		writers := startCommitters(t, r.primary.Endpoint, 6)
		for range 3 {
			writers.awaitMore(t, 50+random.IntN(100))
			r.relay.Kill()
			r.relay.Start(t)
		}
		writers.awaitMore(t, 50+random.IntN(100))
		r.relay.Kill()
		status := r.primary.SemiSyncStatus(t)
		r.primary.Kill()
		if status["source_status"] != "ON" || status["source_no_times"] != "0" || status["source_no_tx"] != "0" {
			t.Errorf("the primary fell back to asynchronous replication: %v", status)
		}

		r.relay.Start(t)
		replica := harness.Borrow(t, v)
		follow(t, replica, r.relay.Endpoint, harness.AutoPosition)
		// Not by position: the kill may have left the archive with a Rotate for its last event.
		replica.WaitGTIDs(t, executedGTIDs(t, v, r.relay.Endpoint))
		kept := slices.Concat(replica.Query(t, "SELECT id FROM d.t")...)
		for _, id := range writers.stop() {
			if !slices.Contains(kept, strconv.Itoa(id)) {
				t.Errorf("row %d was confirmed, and is not in the archive", id)
			}
		}
	})
}

func executedGTIDs(t *testing.T, v harness.Version, relay harness.Endpoint) string {
	t.Helper()
	if v.IsMariaDB() {
		return relay.Value(t, "SELECT @@GLOBAL.gtid_binlog_pos")
	}
	return relay.Value(t, "SELECT @@GLOBAL.gtid_executed")
}

// committers insert rows until their server dies, and remember those that it confirmed.
type committers struct {
	cancel  context.CancelFunc
	workers sync.WaitGroup
	lastID  atomic.Int64

	mu        sync.Mutex
	confirmed []int
}

func startCommitters(t *testing.T, server harness.Endpoint, sessions int) *committers {
	t.Helper()
	db, err := server.Open()
	harness.Check(t, err)
	db.SetMaxIdleConns(sessions)
	ctx, cancel := context.WithCancel(t.Context())
	c := &committers{cancel: cancel}
	t.Cleanup(func() {
		c.stop()
		db.Close()
	})
	for range sessions {
		c.workers.Go(func() {
			for {
				id := int(c.lastID.Add(1))
				if _, err := db.ExecContext(ctx, insertRow(id)); err != nil {
					return
				}
				c.mu.Lock()
				c.confirmed = append(c.confirmed, id)
				c.mu.Unlock()
			}
		})
	}
	return c
}

func (c *committers) count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.confirmed)
}

func (c *committers) awaitMore(t *testing.T, commits int) {
	t.Helper()
	want := c.count() + commits
	harness.Eventually(t, func() error {
		if got := c.count(); got < want {
			return fmt.Errorf("%d commits are confirmed, want %d", got, want)
		}
		return nil
	})
}

func (c *committers) stop() (confirmed []int) {
	c.cancel()
	c.workers.Wait()
	return c.confirmed
}

// A replica drops the connection at a packet whose header or number is not what semi-sync calls for.
func TestSemiSyncReplicaStaysConnected(t *testing.T) {
	t.Parallel()
	harness.EachVersion(t, func(t *testing.T, v harness.Version) {
		r := newRelayFixture(t, borrowWithTable(t, v))
		replica := harness.Start(t, v, harness.SemiSyncReplica(v)...)
		algorithms := []string{"uncompressed", "zlib", "zstd"}
		older := v == harness.MySQL57 || v.IsMariaDB()
		if older {
			algorithms = algorithms[:2]
		}
		for i, algorithm := range algorithms {
			t.Run(algorithm, func(t *testing.T) {
				clauses := []string{harness.AutoPosition, "SOURCE_HEARTBEAT_PERIOD=0.1"}
				if older {
					replica.SetGlobal(t, "replica_compressed_protocol", i)
				} else {
					clauses = append(clauses, "SOURCE_COMPRESSION_ALGORITHMS='"+algorithm+"'")
				}
				testSemiSyncReplica(t, r, replica, 10*i, clauses)
			})
		}
	})
}

func testSemiSyncReplica(t *testing.T, r relayFixture, replica *harness.Server, firstID int, clauses []string) {
	const rowSize = 1 << 20
	link := follow(t, replica, r.relay.Endpoint, clauses...)
	for id := firstID; id < firstID+3; id++ {
		r.primary.Exec(t, insertRow(id))
		requireCatchesUp(t, replica, r.primary)
	}
	r.primary.Exec(t, bulkyRow(firstID+3, rowSize))
	rotate(t, r.primary)
	requireCatchesUp(t, replica, r.primary)
	awaitHeartbeats(t, replica, link)
	link.RequireConnections(t, 1)
	if status := replica.SemiSyncStatus(t); status["replica_status"] != "ON" {
		t.Errorf("the replica is not using semi-sync: %v", status)
	}
	if compressed := link.Delivered() < rowSize; compressed == strings.HasSuffix(t.Name(), "uncompressed") {
		t.Errorf("a repetitive row of %d bytes took %d on the link", rowSize, link.Delivered())
	}
}
