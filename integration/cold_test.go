package integration

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/internal/testutil/checkout"
	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// A coldFixture is a relay that fills a bucket, over a link that the test controls.
type coldFixture struct {
	primary *harness.Server
	bucket  harness.Bucket
	link    *harness.BucketLink
	writer  *harness.Binlogd
	rows    int
}

func newColdFixture(t *testing.T, v harness.Version, args ...string) *coldFixture {
	t.Helper()
	binlogdOnly(t)
	r := &coldFixture{primary: borrowWithTable(t, v), bucket: harness.NewBucket(t)}
	r.link = r.bucket.NewLink(t)
	r.writer = r.newWriter(t, args...)
	r.writer.Start(t)
	return r
}

// newWriter has an empty directory, and is not started.
func (r *coldFixture) newWriter(t *testing.T, args ...string) *harness.Binlogd {
	t.Helper()
	writer := harness.NewRelay(t, r.primary.Endpoint, "", append([]string{"--bucket", r.bucket.URL, "--upload-every", "100ms"}, args...)...)
	writer.Env = append(writer.Env, r.link.Variable)
	return writer
}

func (r *coldFixture) newNode(t *testing.T) *harness.Binlogd {
	t.Helper()
	node := harness.NewBinlogd(t, r.bucket.URL)
	node.Env = []string{r.link.Variable}
	node.Start(t)
	return node
}

// commit logs a row in the present file, and one in each of so many more.
func (r *coldFixture) commit(t *testing.T, rotations int) {
	t.Helper()
	for i := range rotations + 1 {
		if i > 0 {
			rotate(t, r.primary)
		}
		r.rows++
		r.primary.Exec(t, bulkyRow(r.rows, 200_000))
	}
}

func (r *coldFixture) awaitUpload(t *testing.T) {
	t.Helper()
	r.writer.WaitEnd(t, r.primary.End(t))
	r.writer.WaitUploaded(t)
}

// awaitWhole waits until the bucket has a closed file in one object, which it may get after later transactions.
func (r *coldFixture) awaitWhole(t *testing.T, file string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if len(r.bucket.Objects(t, "files/"+file)) == 0 {
			return errors.New("the bucket has only pieces of " + file)
		}
		return nil
	})
}

// awaitDirectory waits until these are all the binlogs in the writer's directory.
func (r *coldFixture) awaitDirectory(t *testing.T, want ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		paths, err := filepath.Glob(filepath.Join(r.writer.Dir, "binlog.*"))
		if got := strings.ReplaceAll(strings.Join(paths, " "), r.writer.Dir+"/", ""); got != strings.Join(want, " ") {
			err = fmt.Errorf("the directory holds %s", got)
		}
		return err
	})
}

func TestLostDiskIsReplacedFromTheBucket(t *testing.T) {
	eachMainVersion(t, func(t *testing.T, v harness.Version) {
		r := newColdFixture(t, v)
		r.commit(t, 3)
		r.awaitUpload(t)
		uploaded, identity := r.primary.End(t), r.writer.Query(t, "SELECT @@server_id")
		r.writer.Kill()
		harness.Check(t, os.RemoveAll(r.writer.Dir))
		r.commit(t, 1)
		// Only the bucket has the older history from here on.
		r.primary.Exec(t, "PURGE BINARY LOGS TO '"+uploaded.File+"'")

		node, replica := r.newNode(t), harness.Borrow(t, v)
		link := follow(t, replica, node.Endpoint, harness.AutoPosition)
		replica.WaitApplied(t, uploaded)

		r.writer = r.newWriter(t)
		r.writer.Start(t)
		r.commit(t, 2)
		requireCatchesUp(t, replica, r.primary)
		link.RequireConnections(t, 1)
		if got := r.writer.Query(t, "SELECT @@server_id"); fmt.Sprint(got) != fmt.Sprint(identity) {
			t.Errorf("the new writer has the server id %v, and the old one had %v", got, identity)
		}
		for _, name := range harness.BinlogNames(t, r.primary.DataDir) {
			requireMirrorFile(t, filepath.Join(r.writer.Dir, name), filepath.Join(r.primary.DataDir, name))
		}
		relayFixture{primary: r.primary, relay: r.writer}.requireRebuilt(t, harness.At(firstPosition))
		for _, b := range []*harness.Binlogd{node, r.writer} {
			b.WaitCold(t, func(s harness.ColdStatus) bool { return s.Verdict == "healthy" })
			requireStatusText(t, runStatus(t, b).Stdout, r.bucket.URL, "ends at "+r.primary.End(t).String())
		}
	})
}

func TestArchiveThatHasChangedSourceIsTakenOver(t *testing.T) {
	eachMainVersion(t, func(t *testing.T, v harness.Version) {
		r, promoted := newColdFixture(t, v), harness.Borrow(t, v)
		promoted.Replicate(t, r.primary.Endpoint, harness.AutoPosition)
		r.commit(t, 2)
		r.awaitUpload(t)
		requireCatchesUp(t, promoted, r.primary)
		promoted.Admin(t, "STOP REPLICA", "RESET REPLICA ALL")
		r.writer.Stop(t)

		r.primary = promoted
		directory := r.writer.Dir
		r.writer = r.newWriter(t)
		r.writer.Dir = directory
		r.writer.Start(t)
		replica := harness.Borrow(t, v)
		link := follow(t, replica, r.newNode(t).Endpoint, harness.At(firstPosition))
		awaitRows := func() {
			replica.WaitReplica(t, func(map[string]string) error {
				if got, _ := replica.TryQuery("SELECT COUNT(*) FROM d.t"); fmt.Sprint(got.Rows) != fmt.Sprintf("[[%d]]", r.rows) {
					return fmt.Errorf("it has %v rows of %d", got.Rows, r.rows)
				}
				return nil
			})
		}
		r.commit(t, 0)
		awaitRows()
		r.writer.Kill()
		r.commit(t, 1)
		r.writer = r.newWriter(t)
		r.writer.Start(t)
		awaitRows()
		link.RequireConnections(t, 1)
		if got, want := replica.Checksums(t), promoted.Checksums(t); !maps.Equal(got, want) {
			t.Errorf("the replica's tables are %v, and the source's %v", got, want)
		}
		harness.MustRun(t, harness.BinlogdCommand(t, "verify", r.bucket.URL))
		requireMentions(t, harness.MustRun(t, harness.BinlogdCommand(t, "ls", r.bucket.URL, "--json")), "origin_file", promoted.Addr())
	})
}

func TestFiveThousandObjectsOpenWithFewRequests(t *testing.T) {
	harness.Long(t)
	const files = 5001
	bucket := harness.NewBucket(t)
	link := bucket.NewLink(t)
	archive := bucket.Fill(t, binlogtest.Generate(binlogtest.Options{Files: files, Transactions: 1}).Dir(t))
	list := harness.BinlogdCommand(t, "ls", bucket.URL, "--json")
	list.Env = append(list.Env, link.Variable)
	if listed := strings.Count(harness.MustRun(t, list), "\n"); listed != files || link.Requests("") > 20 {
		t.Fatalf("%d files were listed with %d requests", listed, link.Requests(""))
	}

	// Only a writer lists the bucket, and this object is on the fifth page.
	const lost = "files/binlog.004900.zst"
	bucket.Remove(t, lost)
	writer := harness.NewBinlogd(t, archive, "--bucket", bucket.URL)
	writer.Start(t)
	harness.Eventually(t, func() error {
		if len(bucket.Objects(t, lost)) == 0 {
			return errors.New(lost + " has not been sent again")
		}
		return nil
	})
	if missed := strings.Count(writer.Stderr(), "missing from the bucket"); missed != 1 {
		t.Errorf("the writer missed %d objects", missed)
	}
}

func TestOneReplicaCrossesFromBucketToCompressedToPlainToLive(t *testing.T) {
	eachMainVersion(t, func(t *testing.T, v harness.Version) {
		r := newColdFixture(t, v, "--keep-local", "0")
		r.commit(t, 2)
		r.awaitDirectory(t, "binlog.000003")
		restartWith := func(args ...string) {
			r.writer.Args = append(r.writer.Args[:len(r.writer.Args)-2], args...)
			r.writer.Restart(t)
		}
		restartWith("--compress-after", "0")
		r.commit(t, 1)
		r.awaitDirectory(t, "binlog.000003.zst", "binlog.000004")
		restartWith("--compress-after", "1h")
		r.commit(t, 1)
		r.awaitDirectory(t, "binlog.000003.zst", "binlog.000004", "binlog.000005")

		replica := harness.Borrow(t, v)
		link := follow(t, replica, r.writer.Endpoint, harness.AutoPosition)
		requireCatchesUp(t, replica, r.primary)
		r.commit(t, 1)
		requireCatchesUp(t, replica, r.primary)
		link.RequireConnections(t, 1)

		r.awaitUpload(t)
		want := harness.MustRun(t, harness.BinlogdCommand(t, "events", r.primary.DataDir, "--json"))
		for _, archive := range []string{r.writer.Dir, r.bucket.URL} {
			if got := harness.MustRun(t, harness.BinlogdCommand(t, "events", archive, "--json")); got != want {
				t.Errorf("the events of %s are not the primary's", archive)
			}
			requireMentions(t, harness.MustRun(t, harness.BinlogdCommand(t, "ls", archive)), "binlog.000001", "binlog.000006")
			harness.MustRun(t, harness.BinlogdCommand(t, "verify", archive))
		}

		r.writer.Stop(t)
		harness.MustRun(t, harness.BinlogdCommand(t, "purge", r.writer.Dir, "--before", "binlog.000004", "--remember-replicas", "0"))
		if got := slices.Sorted(maps.Keys(r.bucket.Objects(t, "files/"))); fmt.Sprint(got) != "[files/binlog.000004.zst files/binlog.000005.zst]" {
			t.Errorf("after a purge the bucket holds %v", got)
		}
	})
}

var recoveryRecipe = regexp.MustCompile("(?s)```sh\naws s3 sync [^\n]*\n(.*?)```")

func TestStockToolsRecoverTheFilesAsTheDocsSay(t *testing.T) {
	harness.Parallel(t)
	r := newColdFixture(t, harness.MySQL84)
	r.commit(t, 2)
	for range 3 {
		r.awaitUpload(t)
		r.commit(t, 0)
	}
	r.writer.WaitEnd(t, r.primary.End(t))
	r.writer.Signal(t, syscall.SIGTERM) // and not a moment is given for the last upload
	r.writer.Wait(t)

	page, err := os.ReadFile(checkout.Path("docs", "bucket.md"))
	harness.Check(t, err)
	recipe := exec.CommandContext(t.Context(), "sh", "-ec", string(recoveryRecipe.FindSubmatch(page)[1]))
	recipe.Dir = r.bucket.Download(t)
	recipe.Env = append(os.Environ(), "PATH="+filepath.Dir(harness.MySQL84.Program(t, "zstd"))+":"+os.Getenv("PATH"))
	harness.MustRun(t, recipe)
	for _, name := range harness.BinlogNames(t, r.primary.DataDir) {
		requireMirrorFile(t, filepath.Join(recipe.Dir, "binlogs", name), filepath.Join(r.primary.DataDir, name))
	}
}

const coldReruns = "TestUsualTestsPassFromABucket"

// archiveOf returns dir or, for a test that is run again from a bucket, the URL of one with dir's binlogs.
func archiveOf(t *testing.T, dir string) string {
	t.Helper()
	if !strings.HasPrefix(t.Name(), coldReruns) {
		return dir
	}
	bucket := harness.NewBucket(t)
	bucket.Fill(t, dir)
	return bucket.URL
}

func TestUsualTestsPassFromABucket(t *testing.T) {
	binlogdOnly(t)
	t.Run("find", TestFindCountsRowsAsTheStockToolsDo)
	t.Run("flashback", TestFlashbackRestoresEveryColumnType)
	t.Run("restore", func(t *testing.T) {
		r := smallRestoreFixture(t, harness.Borrow(t, harness.MySQL84))
		r.archive = archiveOf(t, r.origin.DataDir)
		r.restore(t)
		r.requireRestored(t)
	})
	t.Run("serve", TestRecordingComesBackByteForByte)
	t.Run("streams", func(t *testing.T) {
		eachRecording(t, []recording{recorded84}, func(t *testing.T, r recording) {
			tw := newTwins(t, harness.StartWithBinlogs(t, r.version, r.logs(), r.options...))
			comparePositions(t, tw, r)
			compareHeartbeats(t, tw)
			compareGTIDSets(t, tw, r.transactions(t))
		})
	})
	for name, test := range map[string]func(*testing.T){
		"find amid load": TestFindNamesAMassDeleteAmidLoad, "more flashbacks": TestFlashbackRestores,
	} {
		t.Run(name, func(t *testing.T) {
			harness.Long(t)
			test(t)
		})
	}
}
