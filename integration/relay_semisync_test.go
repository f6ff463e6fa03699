package integration

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/binlogd/binlogd/internal/harness"
)

// newSemiSyncRig returns a primary that has d.t, and whose commits wait for the relay.
func newSemiSyncRig(t *testing.T, v harness.Version, args ...string) relayRig {
	t.Helper()
	primary := harness.Start(t, v, append(harness.SemiSyncPrimary(v), "--max-binlog-size=16K")...)
	r := newRelayRig(t, primary, append([]string{"--semi-sync"}, args...)...)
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
		if v == harness.MySQL80 {
			args = []string{"--source-compress", "zlib"} // Acknowledgements restart the frames' numbering too.
		}
		r, random := newSemiSyncRig(t, v, args...), seeded(t)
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
	if v == harness.MariaDB {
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

// A kill cannot show this, since what was only written survives it in the kernel's cache.
func TestSemiSyncNeverAcknowledgesWhatIsNotOnDisk(t *testing.T) {
	t.Parallel()
	harness.TheseVersions(t, oneOfEachFlavour, func(t *testing.T, v harness.Version) {
		const sessions, commits = 4, 200
		r := newSemiSyncRig(t, v)
		detach := r.relay.Strace(t, "--trace=write,pwrite64,fsync,fdatasync", "--signal=none",
			"--decode-fds=path", "--strings-in-hex=non-ascii", "--string-limit=512")
		startCommitters(t, r.primary.Endpoint, sessions).awaitMore(t, commits)

		disk := newTracedDisk()
		for line := range strings.Lines(detach()) {
			if err := disk.replay(strings.TrimSpace(line)); err != nil {
				t.Fatalf("%v: %s", err, line)
			}
		}
		if disk.acknowledgements < commits/sessions/2 || len(disk.synced) < 3 {
			t.Errorf("the trace shows only %d acknowledgements, and syncs of %v", disk.acknowledgements, disk.synced)
		}
	})
}

// A tracedDisk works out from strace's lines what a power cut would leave of each file.
type tracedDisk struct {
	written, synced map[string]uint64 // by file name
	// unnamed holds the new files whose folder has not been synced since, and that folder.
	unnamed map[string]string
	// underWay holds what each thread's current call will have done if it succeeds.
	underWay         map[string]func()
	acknowledgements int
}

func newTracedDisk() *tracedDisk {
	return &tracedDisk{written: map[string]uint64{}, synced: map[string]uint64{}, unnamed: map[string]string{}, underWay: map[string]func(){}}
}

var (
	// The groups are the call, the descriptor's path and, for writes, the bytes, their number and the offset.
	tracedCall    = regexp.MustCompile(`^\d+ +(\w+)\(\d+<([^>]*)>(?:, (".*")(?:\.\.\.)?, (\d+)(?:, (\d+))?)?`)
	tracedSuccess = regexp.MustCompile(`\) += \d+$`)
)

// replay takes one line. When threads overlap, a call's start and its result come on separate lines.
func (d *tracedDisk) replay(line string) error {
	thread, _, _ := strings.Cut(line, " ")
	if call := tracedCall.FindStringSubmatch(line); call != nil {
		delete(d.underWay, thread)
		switch name, path := call[1], call[2]; {
		case name == "pwrite64":
			d.underWay[thread] = d.write(path, call[4], call[5])
		case name != "write":
			d.underWay[thread] = d.sync(path)
		case strings.HasPrefix(path, "socket:"):
			return d.send(call[3])
		}
	}
	if finish := d.underWay[thread]; finish != nil && tracedSuccess.MatchString(line) {
		finish()
	}
	return nil
}

func (d *tracedDisk) write(path, size, offset string) (finish func()) {
	length, _ := strconv.ParseUint(size, 10, 64) // The pattern admits only digits.
	start, _ := strconv.ParseUint(offset, 10, 64)
	return func() {
		d.written[filepath.Base(path)] = start + length
		if start == 0 {
			d.unnamed[filepath.Base(path)] = filepath.Dir(path)
		}
	}
}

// sync vouches only for what was there when it began.
func (d *tracedDisk) sync(path string) (finish func()) {
	var named []string
	for name, folder := range d.unnamed {
		if folder == path {
			named = append(named, name)
		}
	}
	size, isFile := d.written[filepath.Base(path)]
	return func() {
		if isFile {
			d.synced[filepath.Base(path)] = size
		}
		for _, name := range named {
			delete(d.unnamed, name)
		}
	}
}

// send checks the acknowledgements among the packets: ef, the position in 8 bytes, the file's name.
func (d *tracedDisk) send(quoted string) error {
	packets, err := strconv.Unquote(quoted)
	for err == nil && len(packets) > 13 && packets[4] == 0xef {
		end := 4 + int(packets[0])
		file, offset := packets[13:end], binary.LittleEndian.Uint64([]byte(packets[5:]))
		if offset > d.synced[file] {
			return fmt.Errorf("%s:%d is acknowledged with %d bytes written and %d synced", file, offset, d.written[file], d.synced[file])
		}
		if _, unnamed := d.unnamed[file]; unnamed {
			return errors.New(file + " is acknowledged before its folder is synced")
		}
		d.acknowledgements++
		packets = packets[end:]
	}
	return err
}

// A replica drops the connection at a packet whose header or number is not what semi-sync calls for.
func TestSemiSyncReplicaStaysConnected(t *testing.T) {
	t.Parallel()
	harness.EachVersion(t, func(t *testing.T, v harness.Version) {
		r := newRelayRig(t, borrowWithTable(t, v))
		replica := harness.Start(t, v, harness.SemiSyncReplica(v)...)
		algorithms := []string{"uncompressed", "zlib", "zstd"}
		older := v == harness.MySQL57 || v == harness.MariaDB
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

func testSemiSyncReplica(t *testing.T, r relayRig, replica *harness.Server, firstID int, clauses []string) {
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
