package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// A soak is two fleets with an archive of each cluster. Near fetches from the clusters onto a
// small disk and into a bucket, and far from near. Both encrypt.
type soak struct {
	near, far    *harness.Fleet
	clusters     []*soakCluster
	key, maskKey string
	disk         string
	bucketLink   *harness.BucketLink
}

// A soakCluster is a primary with a standby. It has a masked staging replica of near
// by GTID, a CDC client of near, and a replica of far by position.
type soakCluster struct {
	chain
	soak                         *soak
	name                         string
	standby, staging, byPosition *harness.Server
	bucket                       harness.Bucket
	feed                         *soakFeed
	// changes counts the steps of DDL, and orphans the failovers that have left some.
	changes, orphans int
}

const soakDiskSize = 256 << 20

func newSoak(t *testing.T) *soak {
	t.Helper()
	s := &soak{near: harness.NewFleet(t), far: harness.NewFleet(t), key: harness.NewKey(t), maskKey: saved(t, strings.Repeat("k", 32))}
	s.disk = mountSmallDisk(t, soakDiskSize)
	both := fmt.Sprintf("encryption-key-file: %s\nkeep-within: 5min\non-orphans: set-aside\n", keyPath(s.key))
	s.near.Defaults = both + fmt.Sprintf(`compress-after: 5s
mask-key-file: %s
accounts:
  - {name: staging, password: p, mask: ['sbtest.sbtest1.c=hash']}
  - {name: indexer, password: p, cdc: true, row-metadata: full}
`, s.maskKey)
	s.far.Defaults, s.near.Dir = both+"source-compress: zstd", s.disk
	for _, v := range oneOfEachFlavour {
		s.clusters = append(s.clusters, s.newCluster(t, v))
	}
	s.bucketLink = s.clusters[0].bucket.NewLink(t)
	s.near.Env = []string{s.bucketLink.Variable}
	s.near.Start(t)
	s.far.Start(t)
	for _, c := range s.clusters {
		c.start(t)
	}
	return s
}

func (s *soak) fleets() map[string]*harness.Fleet {
	return map[string]*harness.Fleet{"near": s.near, "far": s.far}
}

func (s *soak) newCluster(t *testing.T, v harness.Version) *soakCluster {
	t.Helper()
	options := []string{"--max-binlog-size=512K", "--innodb-doublewrite=1", "--relay-log-recovery", "--read-only"}
	c := &soakCluster{soak: s, name: fmt.Sprint("cluster", len(s.clusters)), bucket: harness.NewBucket(t)}
	c.primary, c.standby = harness.Start(t, v, options...), harness.Start(t, v, options...)
	c.staging, c.byPosition = harness.Start(t, v, options...), harness.Start(t, v, options...)
	c.primary.Exec(t, "SET GLOBAL read_only = 0", "CREATE DATABASE d", "CREATE TABLE d.t (id INT PRIMARY KEY, v TEXT)")
	harness.MustRun(t, c.primary.SysbenchCommand(t, "oltp_write_only", chainRows, "prepare"))
	standBy(t, c.standby, c.primary)

	sources := fmt.Sprintf("source: ['mysql://%s@%s', 'mysql://%[1]s@%[3]s']", harness.User, c.linkTo(t, c.primary.Endpoint).Addr(), c.linkTo(t, c.standby.Endpoint).Addr())
	c.near = s.near.Add(t, c.name, harness.Endpoint{}, sources, "bucket: "+c.bucket.URL, "keep-local: 1MB")
	c.far = s.far.Add(t, c.name, c.linkTo(t, c.near.Endpoint))
	return c
}

func (c *soakCluster) as(account string) harness.Endpoint {
	return harness.Endpoint{Port: c.near.Port, User: account, Password: "p"}
}

func (c *soakCluster) start(t *testing.T) {
	t.Helper()
	awaitGTIDs(t, c.far.Endpoint, c.primary)
	applyInParallel(t, c.byPosition)
	c.staging.Replicate(t, c.linkTo(t, c.as("staging")), harness.AutoPosition)
	c.byPosition.Replicate(t, c.linkTo(t, c.far.Endpoint), harness.At(firstPosition))
	c.feed = startSoakFeed(t, c.primary.Version, c.as("indexer"))
	c.catchUp(t)
	c.startLoad(t)
}

func (c *soakCluster) catchUp(t *testing.T) {
	t.Helper()
	history := c.primary.GTIDs(t)
	wait := "SELECT WAIT_FOR_EXECUTED_GTID_SET('" + history + "', 1)"
	if c.primary.Version.IsMariaDB() {
		wait = "SELECT MASTER_GTID_WAIT('" + history + "', 1)"
	}
	for _, replica := range []*harness.Server{c.standby, c.staging, c.byPosition} {
		replica.WaitReplica(t, func(map[string]string) error {
			if replica.Value(t, wait) != "0" {
				return errors.New("it has not reached " + history)
			}
			return nil
		})
	}
	c.feed.requireRowsOf(t, c.primary)
}

func (c *soakCluster) command(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	cmd := harness.BinlogdCommand(t, args...)
	cmd.Stdin, cmd.Env = strings.NewReader(stdin), append(cmd.Env, "BINLOGD_TARGET_PASSWORD="+harness.Password)
	return harness.MustRun(t, cmd)
}

// finish takes a backup under load, has an accident and undoes it, and restores the backup to the end.
func (c *soakCluster) finish(t *testing.T) {
	t.Helper()
	backup := restoreFixture{origin: c.primary}
	backup.backUp(t, "d", "sbtest")
	c.changeTable(t, nil)
	c.stopLoad(t)
	harness.MustRun(t, c.primary.SysbenchCommand(t, "oltp_write_only", chainRows, "--events=1000", "--time=0", "run"))

	before, history := c.primary.Checksums(t), c.primary.GTIDs(t)
	c.primary.Exec(t, "DELETE FROM sbtest.sbtest1 WHERE id % 3 = 0", "UPDATE d.t SET v = 'accident'")
	awaitGTIDs(t, c.near.Endpoint, c.primary)
	loadScript(t, c.primary, c.command(t, "", "flashback", c.near.Dir, c.soak.key, "--after", history))
	if got := c.primary.Checksums(t); fmt.Sprint(got) != fmt.Sprint(before) {
		t.Errorf("%s has %v after the flashback, and had %v", c.name, got, before)
	}
	c.catchUp(t)
	requireEndsAs(t, c.primary, c.standby, c.byPosition)

	harness.Eventually(t, func() error {
		if lag := metric(t, c.soak.near.Binlogd, c.labeled("binlogd_bucket_lag_bytes")); lag != 0 {
			return fmt.Errorf("the bucket lacks %.0f bytes", lag)
		}
		return nil
	})
	target := harness.Start(t, c.primary.Version)
	c.command(t, "", "restore", c.bucket.URL, c.soak.key, "--fast", "--backup", saved(t, backup.dump), "--target", fmt.Sprintf("mysql://%s@%s", target.User, target.Addr()))
	target.RequireEqual(t, c.primary)

	backup.backUp(t, "d", "sbtest")
	twin := harness.Start(t, c.primary.Version)
	rules := saved(t, "accounts: [{name: staging, password: p, mask: ['sbtest.sbtest1.c=hash']}]")
	loadScript(t, twin, c.command(t, backup.dump, "filter-dump", "--config", rules, "--account", "staging", "--mask-key-file", c.soak.maskKey))
	requireSameItems(t, contentsOf(t, c.staging), contentsOf(t, twin))
	if value := "SELECT c FROM sbtest.sbtest1 WHERE id = 1"; c.staging.Value(t, value) == c.primary.Value(t, value) {
		t.Errorf("the staging replica of %s has a real value", c.name)
	}

	for name, fleet := range c.soak.fleets() {
		if metric(t, fleet.Binlogd, c.labeled("binlogd_retention_purged_files_total")) == 0 {
			t.Errorf("%s has purged nothing of %s", name, c.name)
		}
	}
	t.Logf("%s has the history %s", c.name, c.primary.GTIDs(t))
}

func (c *soakCluster) labeled(metric string) string {
	return fmt.Sprintf("%s{archive=%q}", metric, c.name)
}
