package integration

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// A powerScenario is what binlogd is doing when the power goes.
type powerScenario struct {
	serverOptions, args                    []string
	rewrites, compresses, purges, encrypts bool
}

// A powerFixture is a semi-sync relay on a disk that can lose power. Between two cuts it
// rests with its link stalled, so that all it has is what it recovered.
type powerFixture struct {
	relayFixture
	powerScenario
	random   *rand.Rand
	disk     *loopDisk
	load     *committers
	resume   func()
	serverID string
	keyFlags []string
	// served has, for each reader since the last check, a function that waits for all that it was sent.
	served []func() transcript
}

func newPowerFixture(t *testing.T, v harness.Version, s powerScenario) *powerFixture {
	t.Helper()
	r := &powerFixture{powerScenario: s, random: seeded(t), disk: newLoopDisk(t, int64(32+2**powerCuts)<<20)}
	r.primary = harness.Start(t, v, slices.Concat(harness.SemiSyncPrimary(v), s.serverOptions, []string{"--max-binlog-size=16K"})...)
	waits := "rpl_semi_sync_source_enabled"
	if v.IsMariaDB() {
		waits = "rpl_semi_sync_master_enabled"
	}
	r.primary.SetGlobal(t, waits, 0)
	r.link = harness.NewProxy(t, r.primary.Endpoint)
	if s.encrypts {
		r.keyFlags = []string{harness.NewKey(t)}
	}
	r.relay = harness.NewRelay(t, r.link.Endpoint, "tls=disabled", slices.Concat(s.args, r.keyFlags, []string{"--semi-sync"})...)
	r.relay.Dir = filepath.Join(r.disk.dir, "archive")

	first := r.primary
	if s.rewrites {
		first = harness.Borrow(t, v)
	}
	first.Exec(t, append(createTable, insertRow(0))...)
	before := harness.NewRelay(t, first.Endpoint, "")
	if before.Dir = r.relay.Dir; !s.rewrites {
		before = r.relay
	}
	before.Start(t)
	before.WaitEnd(t, first.End(t))
	r.serverID = before.Value(t, "SELECT @@server_id")
	before.Stop(t)
	if s.rewrites {
		standBy(t, r.primary, first)
		promote(t, r.primary)
	}

	r.primary.SetGlobal(t, waits, 1)
	r.resume = r.link.Stall()
	r.relay.Start(t)
	r.load = startCommitters(t, r.primary.Endpoint, 6)
	return r
}

// A powerMoment lets the relay fetch, and returns when the power is to go.
type powerMoment func(*powerFixture, *testing.T)

func (r *powerFixture) moments() []powerMoment {
	moments := []powerMoment{
		(*powerFixture).atANewFile, (*powerFixture).amidCommits, (*powerFixture).inALargeTransaction,
		(*powerFixture).afterAKill, (*powerFixture).duringRecovery,
	}
	if r.compresses || r.purges {
		moments = append(moments, (*powerFixture).atARemoval, (*powerFixture).atARemoval)
	}
	return moments
}

func (r *powerFixture) amidCommits(t *testing.T) {
	r.resume()
	r.load.awaitMore(t, 20+r.random.IntN(150))
	pauseUpTo(r.random, 5*time.Millisecond)
}

func (r *powerFixture) atANewFile(t *testing.T) { r.atChange(t, fsnotify.Create) }

func (r *powerFixture) atARemoval(t *testing.T) { r.atChange(t, fsnotify.Remove) }

func (r *powerFixture) atChange(t *testing.T, op fsnotify.Op) {
	watcher, err := fsnotify.NewBufferedWatcher(1 << 10)
	harness.Check(t, err)
	t.Cleanup(func() { watcher.Close() }) // not now, since closing takes longer than the moment lasts
	harness.Check(t, watcher.Add(r.relay.Dir))
	r.resume()
	deadline := time.After(harness.Timeout)
	for left := 1 + r.random.IntN(2); left > 0; {
		select {
		case event := <-watcher.Events:
			if event.Has(op) {
				left--
			}
		case <-deadline:
			t.Fatalf("the directory has seen no %v", op)
		}
	}
	pauseUpTo(r.random, time.Millisecond)
}

// inALargeTransaction returns once so much of one has arrived that a part is in the file.
func (r *powerFixture) inALargeTransaction(t *testing.T) {
	const size = 3 << 20
	r.amidCommits(t)
	goal, id := r.link.Delivered()+size/2+r.random.Int64N(size/2), -int(r.load.lastID.Load())
	go func() { _ = r.primary.TryExec(bulkyRow(id, size)) }() // it returns after the next start
	for deadline := time.Now().Add(harness.Timeout); r.link.Delivered() < goal; time.Sleep(100 * time.Microsecond) {
		if time.Now().After(deadline) {
			t.Fatal("the large transaction has not come")
		}
	}
}

// afterAKill has a new process serve what the killed one may have left in the kernel's cache alone.
func (r *powerFixture) afterAKill(t *testing.T) {
	r.amidCommits(t)
	r.kill()
	r.relay.Start(t)
	all := transcribeAll(t, r.relay.Endpoint)
	r.served = append(r.served, func() transcript { return all })
}

// duringRecovery has the kernel write half a transaction back, for a new process to cut off.
func (r *powerFixture) duringRecovery(t *testing.T) {
	r.inALargeTransaction(t)
	r.kill()
	harness.MustRun(t, exec.Command("sync", "--file-system", r.disk.dir))
	cmd := harness.BinlogdCommand(t, append([]string{"serve", r.relay.Dir, "--listen", r.relay.Addr()}, r.relay.Args...)...)
	cmd.Env = append(cmd.Env, r.relay.Env...)
	r.relay.Process = harness.Background(t, cmd)
	pauseUpTo(r.random, 60*time.Millisecond)
}

func (r *powerFixture) kill() {
	r.relay.Kill()
	r.resume()
	r.resume = r.link.Stall()
}

// cut has a reader follow the relay until the power goes, and then restarts the relay.
func (r *powerFixture) cut(t *testing.T, moment powerMoment) {
	t.Helper()
	from := harness.Position{File: r.relay.End(t).File}
	stream, read := r.relay.Dump(t, harness.DumpRequest{From: from, ServerID: 1, Flags: harness.AnnotateRows}), make(chan transcript, 1)
	go func() {
		sent, _ := transcribe(stream) // the kill ends it
		read <- sent
	}()
	r.served = append(r.served, func() transcript { return <-read })
	moment(r, t)
	r.kill()
	r.disk.losePower(t)
	r.relay.Start(t)
}

// The promises that a cut can break.
var (
	errServedIsLost    = errors.New("what a reader was sent is lost")
	errConfirmedIsLost = errors.New("an acknowledged commit is lost")
	errNoPrefix        = errors.New("what is recovered is no prefix of the source's transactions")
)

// check returns the promises that the last cut has broken.
func (r *powerFixture) check(t *testing.T) (err error) {
	t.Helper()
	broken := func(promise, how error) {
		if how != nil {
			err = errors.Join(err, fmt.Errorf("%w: %w", promise, how))
		}
	}
	recovered, source := transcribeAll(t, r.relay.Endpoint), transcribeAll(t, r.primary.Endpoint)
	oldest := firstPosition.File
	if r.purges {
		oldest = recovered.names()[0]
	}
	for _, sent := range r.served {
		broken(errServedIsLost, recovered.lacks(sent().since(oldest)))
	}
	r.served = nil

	broken(errNoPrefix, recovered.checkWhole())
	kept := recovered.rows()
	if all := source.rows(); !r.rewrites {
		prefix := source.upTo(recovered)
		broken(errNoPrefix, errors.Join(prefix.lacks(recovered), recovered.lacks(prefix.since(oldest))))
		kept = prefix.rows()
	} else if !slices.Equal(kept, all[:min(len(all), len(kept))]) {
		broken(errNoPrefix, fmt.Errorf("its rows are %v, and the source's %v", kept, all))
	}
	broken(errConfirmedIsLost, r.load.checkAmong(kept))

	if id := r.relay.Value(t, "SELECT @@server_id"); id != r.serverID {
		t.Errorf("the server id has changed from %s to %s", r.serverID, id)
	}
	return err
}

func (c *committers) checkAmong(kept []int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	sorted := slices.Sorted(slices.Values(kept))
	for _, id := range c.confirmed {
		if _, found := slices.BinarySearch(sorted, id); !found {
			return fmt.Errorf("row %d", id)
		}
	}
	return nil
}
