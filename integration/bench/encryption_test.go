package bench

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func encryptedArchives(b *testing.B) []figure {
	mysqld, key := sysbenchPrimary(b), harness.NewKey(b)
	archive := filepath.Join(b.TempDir(), "archive")
	harness.MustRun(b, harness.BinlogdCommand(b, "import", archive, mysqld.DataDir, key))
	r := race{b, mysqld, harness.Serve(b, archive, key), tallyOf(b, mysqld.DataDir)}
	r.throughput(r.binlogd.Endpoint, 1, fromTheStart(0))()
	awaitIdle(b, r.binlogd)
	rates := interleave(b, 9, r.throughput(r.binlogd.Endpoint, 1, fromTheStart(0)), r.throughput(mysqld.Endpoint, 1, fromTheStart(0)))

	history := historyOf(b, mysqld)
	wanted := history.last
	seek := func(server harness.Endpoint) float64 {
		reader, dump := logIn(b, server), byGTID(b, history.before(wanted))
		defer reader.close()
		start := time.Now()
		harness.Check(b, reader.seek(dump, wanted))
		return millisecondsSince(start)
	}
	delay := interleave(b, 21, func() float64 { wanted -= history.last / 23; return seek(r.binlogd.Endpoint) })[0]
	r.binlogd.Stop(b)

	// Each seek has a new node, whose cache is empty.
	requestsFor := func(args ...string) (counts []int) {
		bucket, dir := harness.NewBucket(b), filepath.Join(b.TempDir(), "archive")
		harness.MustRun(b, harness.BinlogdCommand(b, append([]string{"import", dir, mysqld.DataDir}, args...)...))
		defer os.RemoveAll(dir)
		writer, link := harness.NewBinlogd(b, dir, append(args, "--bucket", bucket.URL)...), bucket.NewLink(b)
		writer.StateDir = ""
		writer.Start(b)
		writer.WaitUploaded(b)
		writer.Stop(b)
		for wanted = history.last; len(counts) < 9; wanted -= history.last / 11 {
			before, node := link.Requests("/files/"), harness.NewBinlogd(b, bucket.URL, args...)
			node.Env = []string{link.Variable}
			node.Start(b)
			seek(node.Endpoint)
			counts = append(counts, link.Requests("/files/")-before)
			node.Stop(b)
		}
		return counts
	}
	plain, extra := requestsFor(), 0
	for i, n := range requestsFor(key) {
		extra = max(extra, n-plain[i])
	}
	return []figure{
		{name: "One reader, encrypted files", unit: megabytesPerSecond, binlogd: rates[0], rival: "mysqld, plain files", theirs: rates[1], target: times(1)},
		{name: "First transaction of a GTID seek, encrypted", unit: milliseconds, binlogd: delay, target: reaches(2)},
		{name: "Further requests for a GTID seek in an encrypted bucket, at most", unit: requests, binlogd: float64(extra), target: reaches(1)},
		encryptedFetching(b, mysqld, key), encryptedSemiSync(b, key),
	}
}

// awaitIdle waits for the row index, which would take a core from the readers.
func awaitIdle(b *testing.B, binlogd *harness.Binlogd) {
	b.Helper()
	harness.Eventually(b, func() error {
		_, err := os.Stat(filepath.Join(binlogd.StateDir, "index", sysbenchFile+".rows"))
		if _, errOpen := os.Stat(filepath.Join(binlogd.StateDir, "index", sysbenchFile+".openrows")); errOpen == nil {
			return nil
		}
		return err
	})
}

func encryptedFetching(b *testing.B, primary *harness.Server, key string) figure {
	end, size := primary.End(b), sizeOf(b, filepath.Join(primary.DataDir, sysbenchFile))
	fetch := func(args ...string) trial {
		return func() float64 {
			relay := newRelay(b, primary, args...)
			defer discard(b, relay)
			start := time.Now()
			relay.Start(b)
			awaitEnd(b, relay, end)
			return rateSince(start, size)
		}
	}
	rates := interleave(b, 7, fetch(key), fetch())
	return figure{name: "Fetching a backlog, encrypted", unit: megabytesPerSecond, binlogd: rates[0], rival: "unencrypted", theirs: rates[1], target: times(0.85)}
}

func encryptedSemiSync(b *testing.B, key string) figure {
	primary := startSemiSyncPrimary(b)
	commits := func(relay *harness.Binlogd) trial {
		return func() float64 {
			relay.Start(b)
			defer relay.Stop(b)
			return acknowledgedRate(b, primary, load{clients: 1, duration: 2 * time.Second}, func(end harness.Position) { awaitEnd(b, relay, end) })
		}
	}
	rates := interleave(b, 5, commits(newRelay(b, primary, "--semi-sync", key)), commits(newRelay(b, primary, "--semi-sync")))
	return figure{name: "Commits with an encrypting semi-sync replica, one client", unit: commitsPerSecond, binlogd: rates[0], rival: "unencrypted", theirs: rates[1], target: times(0.85)}
}
