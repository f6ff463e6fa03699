package integration

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func TestRelayChainLosesNothingToKills(t *testing.T) {
	t.Parallel()
	testChains(t, 1)
}

func TestRelayChainLosesNothingToManyKills(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	testChains(t, 12)
}

func testChains(t *testing.T, rounds int) {
	binlogdOnly(t)
	eachMainVersion(t, func(t *testing.T, v harness.Version) { testChain(t, newChain(t, v, true), rounds) })
	t.Run("without GTIDs", func(t *testing.T) {
		harness.Parallel(t)
		testChain(t, newChain(t, harness.MySQL80, false), rounds)
	})
}

func testChain(t *testing.T, c *chain, rounds int) {
	random := seeded(t)
	c.startLoad(t)
	for range rounds {
		kills := []func(*testing.T, *rand.Rand){c.killPrimary, c.killReplica}
		kills = append(kills, slices.Repeat([]func(*testing.T, *rand.Rand){c.killNear, c.killFar}, 3)...)
		for _, i := range random.Perm(len(kills)) {
			kills[i](t, random)
		}
	}
	c.stopLoad(t)
	c.requireEqual(t)

	// Left alone, every link lasts. A snapshot has a short connection of its own.
	for _, relay := range []*harness.Binlogd{c.near, c.far} {
		awaitStatus(t, relay, func(s statusJSON) bool { return s.Schema.Snapshot != "" && s.Schema.Problem == "" })
	}
	before := c.endedConnections()
	harness.MustRun(t, c.primary.SysbenchCommand(t, "oltp_write_only", chainRows, "--events=40", "run"))
	c.requireEqual(t)
	if after := c.endedConnections(); !slices.Equal(after, before) {
		t.Errorf("the links' ended connections went from %v to %v with nobody killed", before, after)
	}
}

// A chain is primary → near → far → replica.
type chain struct {
	primary, replica *harness.Server
	near, far        *harness.Binlogd
	links            []*harness.Proxy
	load             *harness.Process
}

const chainRows = "--table-size=300"

func newChain(t *testing.T, v harness.Version, gtids bool) *chain {
	t.Helper()
	options, start := []string{"--max-binlog-size=32K", "--innodb-doublewrite=1", "--relay-log-recovery"}, harness.AutoPosition
	if !gtids {
		// By position, only a replica with one applier knows exactly where it was killed.
		options, start = append(options, "--gtid-mode=OFF", v.Spell("--replica_parallel_workers=0")), harness.At(firstPosition)
	}
	c := &chain{primary: harness.Start(t, v, options...), replica: harness.Start(t, v, options...)}
	c.near = harness.Relay(t, c.linkTo(t, c.primary.Endpoint))
	c.far = harness.Relay(t, c.linkTo(t, c.near.Endpoint), "--source-compress", "zstd")
	c.replica.Replicate(t, c.linkTo(t, c.far.Endpoint), start)
	// Not every server survives a kill in the middle of DDL.
	harness.MustRun(t, c.primary.SysbenchCommand(t, "oltp_write_only", chainRows, "prepare"))
	c.requireEqual(t)
	return c
}

func (c *chain) linkTo(t *testing.T, source harness.Endpoint) harness.Endpoint {
	link := harness.NewProxy(t, source)
	c.links = append(c.links, link)
	return link.Endpoint
}

func (c *chain) endedConnections() (counts []int) {
	for _, link := range c.links {
		counts = append(counts, link.Ended())
	}
	return counts
}

// startLoad fills about four files a second.
func (c *chain) startLoad(t *testing.T) {
	c.load = harness.Background(t, c.primary.SysbenchCommand(t, "oltp_write_only", chainRows, "--threads=2", "--rate=60", "--time=0", "run"))
}

func (c *chain) stopLoad(t *testing.T) {
	t.Helper()
	if !c.load.Running() {
		t.Fatalf("sysbench gave up: %s", c.load.Stdout())
	}
	c.load.Kill()
	harness.Eventually(t, func() error {
		if len(c.primary.Query(t, "SELECT id FROM information_schema.processlist WHERE db = 'sbtest'")) > 0 {
			return errors.New("a commit may still be under way")
		}
		return nil
	})
}

// awaitRandomMoment returns at some point while where is moving, so that no kill finds its victim idle.
func awaitRandomMoment(t *testing.T, random *rand.Rand, where func() string) {
	t.Helper()
	awaitMovement(t, where)
	time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
}

func (c *chain) killPrimary(t *testing.T, random *rand.Rand) {
	awaitRandomMoment(t, random, func() string { return c.near.End(t).String() })
	c.primary.Kill()
	c.load.Kill()
	if c.primary.Version.IsMariaDB() {
		cutTornTails(t, c.primary.DataDir)
	}
	c.primary.Start(t)
	c.startLoad(t)
}

func (c *chain) killNear(t *testing.T, random *rand.Rand) { killBusyRelay(t, random, c.near) }
func (c *chain) killFar(t *testing.T, random *rand.Rand)  { killBusyRelay(t, random, c.far) }

func killBusyRelay(t *testing.T, random *rand.Rand, relay *harness.Binlogd) {
	t.Helper()
	awaitRandomMoment(t, random, func() string { return relay.End(t).String() })
	served := relay.End(t)
	relay.Kill()
	relay.Start(t)
	if end := relay.End(t); end.File < served.File || end.File == served.File && end.Offset < served.Offset {
		t.Fatalf("the relay had served up to %v, and came back with %v", served, end)
	}
}

func (c *chain) killReplica(t *testing.T, random *rand.Rand) {
	awaitRandomMoment(t, random, func() string { return c.replica.End(t).String() })
	c.replica.Kill()
	c.replica.Start(t)
}

func (c *chain) requireEqual(t *testing.T) {
	t.Helper()
	rotate(t, c.primary)
	requireMirror(t, c.near, c.primary)
	requireMirror(t, c.far, c.primary)
	requireCatchesUp(t, c.replica, c.primary)
}

// cutTornTails does for MariaDB what MySQL does itself after a crash: it drops the piece of a
// transaction that a kill in mid-write has left, and past which it would send nothing. The files that
// were killed keep their in-use flag.
func cutTornTails(t *testing.T, dir string) {
	t.Helper()
	for _, name := range harness.BinlogNames(t, dir) {
		path := filepath.Join(dir, name)
		content, err := os.ReadFile(path)
		harness.Check(t, err)
		if len(content) > 4+17 && content[4+17]&0x01 != 0 {
			harness.Check(t, os.Truncate(path, int64(endOfLastCommit(content))))
		}
	}
}

// endOfLastCommit knows only transactions that end with an Xid event, as all of sysbench's do.
func endOfLastCommit(content []byte) int {
	end, open := 4, false
	for at := 4; at+harness.HeaderSize <= len(content); {
		event := harness.Event(content[at:])
		if at += int(binary.LittleEndian.Uint32(event[9:])); at > len(content) {
			break
		}
		if open = event.StartsTransaction() || open && event.Type() != harness.XidEvent; !open {
			end = at
		}
	}
	return end
}
