package retention

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus/hooks/test"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/protocol/binlog"
)

const day = 24 * time.Hour

// A fixture has an archive whose file n was written on day n, and a clock set to just after the last.
type fixture struct {
	*Manager
	dir     string
	log     binlogtest.Log
	clock   time.Time
	readers []Stream
}

func newFixture(t testing.TB, files int) *fixture {
	t.Helper()
	b := binlogtest.NewBuilder(binlogtest.Options{FirstNumber: 999_998})
	for n := range files {
		b.Now = binlogtest.Epoch.Add(time.Duration(n) * day)
		if n > 0 {
			b.Rotate()
		}
		b.Rows(binlogtest.MySQLGTID(1, "", uint64(n+1)), "t", 1000)
	}
	r := &fixture{dir: t.TempDir(), log: b.Log(), clock: b.Now.Add(time.Minute)}
	archive, writer, err := binlogstore.OpenForWriting(t.Context(), r.dir, binlogstore.Options{})
	binlogtest.Check(t, err)
	t.Cleanup(func() { binlogtest.Check(t, archive.Close()) })
	_, err = writer.Import(t.Context(), []string{r.log.Dir(t)}, nil)
	binlogtest.Check(t, err)
	r.start(t, archive)
	return r
}

func (r *fixture) start(t testing.TB, archive *binlogstore.Archive) {
	t.Helper()
	log, _ := test.NewNullLogger()
	r.Manager = New(archive, func() []Stream { return r.readers }, log)
	r.now = func() time.Time { return r.clock }
	binlogtest.Check(t, r.LoadReplicas(r.dir))
}

// reader returns a stream that is at the start of a file.
func (r *fixture) reader(serverID uint32, file int) Stream {
	at := binlog.Position{File: r.log.Files[file].Name, Offset: 4}
	return Stream{Account: "repl", ServerID: serverID, Since: r.clock, Start: at, Sent: at}
}

func (r *fixture) wantOldest(t *testing.T, policy Policy, file int) {
	t.Helper()
	r.SetPolicy(policy)
	binlogtest.Check(t, r.round(t.Context()))
	if got := r.archive.FileSummaries()[0].Name; got != r.log.Files[file].Name {
		t.Fatalf("with %+v the oldest file is %s, want %s", policy, got, r.log.Files[file].Name)
	}
	if got, want := r.archive.State().Purged, r.log.GTIDs(file); !got.Equal(want) {
		t.Fatalf("%s count as purged, want %s", got, want)
	}
}

func TestAgeKeepsEveryFileThatWasInUseAndAlwaysTheNewest(t *testing.T) {
	r := newFixture(t, 6)
	r.wantOldest(t, Policy{Remember: day}, 0)
	r.wantOldest(t, Policy{KeepWithin: 5 * day}, 0)
	r.wantOldest(t, Policy{KeepWithin: 2*day + time.Hour}, 2)
	r.wantOldest(t, Policy{KeepWithin: time.Second, MaxSize: 1}, 5)
}

func TestAReplicaHoldsItsFilesUntilItIsForgotten(t *testing.T) {
	r, policy := newFixture(t, 6), Policy{KeepWithin: time.Second, Remember: day}
	r.readers = []Stream{r.reader(0, 1), r.reader(7, 2), r.reader(8, 4)}
	r.wantOldest(t, policy, 1)
	r.StreamEnded(r.readers[0])
	r.StreamEnded(r.readers[1])
	r.readers = r.readers[2:]
	r.wantOldest(t, policy, 2)
	if report := r.Report(); !report.Overdue || len(report.HeldBy) != 1 || report.HeldBy[0].ServerID != 7 || report.HeldBy[0].Connected {
		t.Errorf("got %+v, want the oldest file held for server 7 alone", report)
	}

	// Server 8 was connected when binlogd stopped, so its day begins with the restart.
	r.readers, r.clock = nil, r.clock.Add(day-time.Second)
	r.start(t, r.archive)
	r.wantOldest(t, policy, 2)
	r.clock = r.clock.Add(time.Second)
	r.wantOldest(t, policy, 4)
	r.clock = r.clock.Add(day)
	r.wantOldest(t, policy, 5)
}

func TestAClientWithANewUUIDForEachConnectionHoldsOnlyItsLastFiles(t *testing.T) {
	r, policy := newFixture(t, 6), Policy{KeepWithin: time.Second, Remember: day}
	connect := func(host string, file int) {
		r.clock = r.clock.Add(time.Second)
		stream := r.reader(7, file)
		stream.Host, stream.ServerUUID = host, r.clock.String()
		r.StreamEnded(stream)
	}
	connect("indexer", 1)
	connect("clone", 2)
	r.wantOldest(t, policy, 1)
	connect("indexer", 4)
	r.wantOldest(t, policy, 2)
}

func TestFilesWithDataInFlightAreKept(t *testing.T) {
	r := newFixture(t, 6)
	reader := r.reader(7, 1)
	reader.Sent.File, reader.SentBytes = r.log.Files[4].Name, 4000
	r.readers = []Stream{reader}
	r.wantOldest(t, Policy{KeepWithin: time.Second}, 1)
}

func TestOnlySizePurgesWhatAReaderNeedsAndReportsIt(t *testing.T) {
	const files = 6
	for seed := range uint64(12) {
		r, random := newFixture(t, files), rand.New(rand.NewPCG(seed, 0))
		days, fitting := 1+random.IntN(files), 1+random.IntN(files)
		needs := []int{random.IntN(files), random.IntN(files)}
		r.readers = []Stream{r.reader(7, needs[0])}
		r.StreamEnded(r.reader(8, needs[1]))
		bySize := files - fitting
		limit := totalSize(r.archive.FileSummaries()[bySize:])
		overruns := len(slices.DeleteFunc(slices.Clone(needs), func(n int) bool { return n >= bySize }))
		if needs[1] < bySize {
			needs = needs[:1] // it cannot come back
		}
		byAge := min(max(0, files-1-days), slices.Min(needs))

		t.Logf("seed %d", seed)
		r.wantOldest(t, Policy{KeepWithin: time.Duration(days) * day, MaxSize: limit, Remember: day}, max(bySize, byAge))
		if got := r.Report().OverrunCount; got != int64(overruns) {
			t.Fatalf("%d overruns, want %d", got, overruns)
		}
	}
}

func TestARequestStopsAtAConnectedReader(t *testing.T) {
	r := newFixture(t, 6)
	policy := Policy{Remember: day}
	r.SetPolicy(policy)
	r.StreamEnded(r.reader(8, 1))
	r.readers = []Stream{r.reader(7, 3)}
	for _, c := range []struct {
		request        Request
		listed, oldest int
	}{
		{Request{Since: r.clock, DryRun: true}, 1, 0},
		{Request{Since: r.clock}, 1, 1},
		{Request{KeepFrom: r.log.Files[5].Name, ConnectedOnly: true}, 2, 3},
	} {
		if plan, err := r.Purge(t.Context(), c.request); err != nil || len(plan.Files) != c.listed || len(plan.HeldBy) == 0 {
			t.Fatalf("%+v: %+v, %v", c.request, plan, err)
		}
		r.wantOldest(t, policy, c.oldest)
	}
}

func FuzzRememberedReplicas(f *testing.F) {
	f.Add(`{"replicas":[{"account":"repl","server_id":7,"needs":"binlog.999999","sent_file":"binlog.1000000","connected":true}]}`)
	f.Add(`{"replicas":[{"needs":"","sent_file":"x.99999999","connected":true},{"last_seen":"9999-01-01T00:00:00Z"}]}`)
	f.Add(`{"replicas":[`)
	r := newFixture(f, 3)
	r.SetPolicy(Policy{Remember: day})
	f.Fuzz(func(t *testing.T, stored string) {
		r.replicas = newTracker(r.archive)
		binlogtest.Check(t, os.WriteFile(r.replicas.path(), []byte(stored), 0o600))
		if err := r.LoadReplicas(r.dir); err != nil && !strings.Contains(err.Error(), "replicas.json is corrupt") {
			t.Fatal(err)
		}
		plan, err := r.Purge(t.Context(), Request{Since: r.clock, DryRun: true})
		if err != nil || len(plan.Files) > 2 || len(plan.Files) < 2 && len(plan.HeldBy) == 0 {
			t.Fatalf("%+v, %v", plan, err)
		}
	})
}
