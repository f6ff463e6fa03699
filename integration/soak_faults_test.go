package integration

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

type soakFault struct {
	name   string
	strike func(*soakCluster, *testing.T, *rand.Rand)
}

var soakKills = []soakFault{
	{"kill near", func(c *soakCluster, t *testing.T, _ *rand.Rand) { c.soak.near.Kill(); c.soak.near.Start(t) }},
	{"kill far", func(c *soakCluster, t *testing.T, _ *rand.Rand) { c.soak.far.Kill(); c.soak.far.Start(t) }},
}

var soakFaults = []soakFault{
	{"kill a replica", func(c *soakCluster, t *testing.T, _ *rand.Rand) { c.staging.Kill(); c.staging.Start(t) }},
	{"failover", (*soakCluster).failOver},
	{"failover with orphans", (*soakCluster).failOverWithOrphans},
	{"DDL", (*soakCluster).changeTable},
	{"purge the primaries", (*soakCluster).purgePrimaries},
	{"reload", (*soakCluster).reload},
	{"cut a link", func(c *soakCluster, _ *testing.T, random *rand.Rand) { c.links[random.IntN(len(c.links))].Cut() }},
	{"stall a link", (*soakCluster).stallLink},
	{"full disk", (*soakCluster).fillDisk},
	{"bucket outage", (*soakCluster).breakBucket},
}

// failOver kills the primary in mid-load. It comes back read-only, and hands the
// standby its last commits, so that the two can change places.
func (c *soakCluster) failOver(t *testing.T, _ *rand.Rand) {
	c.primary.Kill()
	c.load.Kill()
	c.primary.Start(t)
	c.standby.WaitGTIDs(t, c.primary.GTIDs(t))
	c.swap(t)
	if c.primary.Version.IsMariaDB() {
		c.standby.SetGTIDs(t, c.standby.GTIDs(t))
	}
	standBy(t, c.standby, c.primary)
	c.startLoad(t)
}

func (c *soakCluster) swap(t *testing.T) {
	c.primary, c.standby = c.standby, c.primary
	promote(t, c.primary)
}

// failOverWithOrphans promotes a standby that lacks the last commits, which both binlogds have and no
// reader does. The old primary is repaired as the manual says, with a flashback of the orphans.
func (c *soakCluster) failOverWithOrphans(t *testing.T, _ *rand.Rand) {
	c.stopLoad(t)
	c.catchUp(t)
	shared, readers := c.primary.GTIDs(t), []*harness.Server{c.staging, c.byPosition}
	c.feed.pause()
	for _, replica := range append(readers, c.standby) {
		replica.Admin(t, "STOP REPLICA")
	}
	c.primary.Exec(t, "UPDATE sbtest.sbtest1 SET c = 'orphan' WHERE id < 20", "FLUSH BINARY LOGS", "INSERT INTO d.t (id, v) VALUES (-1, 'orphan')")
	awaitGTIDs(t, c.far.Endpoint, c.primary)
	c.primary.SetGlobal(t, "read_only", 1)
	c.swap(t)
	c.orphans++
	c.primary.Exec(t, fmt.Sprint("UPDATE sbtest.sbtest1 SET pad = ", c.orphans, " WHERE id = 100"), "UPDATE sbtest.sbtest1 SET k = k + 1 WHERE id = 100")
	awaitGTIDs(t, c.near.Endpoint, c.primary)
	awaitGTIDs(t, c.far.Endpoint, c.primary)
	for _, replica := range readers {
		replica.Admin(t, "START REPLICA")
	}
	c.feed.resume()

	orphans := statusOf(t, c.soak.near.Binlogd, c.name).Archive.Orphans
	if len(orphans) != c.orphans {
		t.Fatalf("%s has %d sets of orphans, want %d", c.name, len(orphans), c.orphans)
	}
	loadScript(t, c.standby, c.command(t, "", "flashback", orphans[c.orphans-1].Path, c.soak.key, "--after", shared))
	c.standby.Admin(t, "RESET BINARY LOGS AND GTIDS")
	c.standby.SetGTIDs(t, shared)
	standBy(t, c.standby, c.primary)
	c.startLoad(t)
}

// changeTable moves the columns of the table that the CDC client follows, with rows before and after.
func (c *soakCluster) changeTable(t *testing.T, _ *rand.Rand) {
	c.changes++
	change := fmt.Sprintf("ADD added%d INT DEFAULT 7 FIRST", c.changes)
	if c.changes > 1 {
		change += fmt.Sprintf(", DROP added%d", c.changes-1)
	}
	if c.changes%2 == 0 {
		change += ", MODIFY v TEXT FIRST"
	}
	insert := func(id int) string { return fmt.Sprintf("INSERT INTO d.t (id, v) VALUES (%d, 'row %[1]d')", id) }
	c.primary.Exec(t, insert(2*c.changes), "ALTER TABLE d.t "+change, insert(2*c.changes+1))
}

// purgePrimaries leaves them more than a round's worth.
func (c *soakCluster) purgePrimaries(t *testing.T, _ *rand.Rand) {
	for _, server := range []*harness.Server{c.primary, c.standby} {
		server.Exec(t, "PURGE BINARY LOGS BEFORE NOW() - INTERVAL 5 MINUTE")
	}
}

func (c *soakCluster) reload(t *testing.T, _ *rand.Rand) {
	for _, fleet := range c.soak.fleets() {
		reloadAndWait(t, fleet.Binlogd)
	}
}

func (c *soakCluster) stallLink(_ *testing.T, random *rand.Rand) {
	defer c.links[random.IntN(len(c.links))].Stall()()
	pauseUpTo(random, 6*time.Second)
}

func (c *soakCluster) fillDisk(t *testing.T, random *rand.Rand) {
	ballast := filepath.Join(c.soak.disk, "ballast")
	if err := os.WriteFile(ballast, make([]byte, soakDiskSize), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
	pauseUpTo(random, 5*time.Second)
	harness.Check(t, os.Remove(ballast))
}

// breakBucket goes on while the next faults strike.
func (c *soakCluster) breakBucket(_ *testing.T, random *rand.Rand) {
	mishaps := []harness.Mishap{harness.Unavailable, harness.Forbidden, harness.AnswerLost, harness.AnswerCut}
	mishap, until := mishaps[random.IntN(len(mishaps))], time.Now().Add(time.Duration(2+random.IntN(10))*time.Second)
	c.soak.bucketLink.Misbehave(func(*http.Request) harness.Mishap {
		if time.Now().After(until) {
			return harness.NoMishap
		}
		return mishap
	})
}
