package binlogstore

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/binlogtest"
)

// Everything runs at once, as in a node, and one write to the bucket in ten fails.
func TestLiveReadersGetEveryByteWhileTheJobsRun(t *testing.T) {
	log := binlogtest.Generate(binlogtest.Options{Seed: 10, Files: 12, Transactions: 25, Large: 0.02, Oversized: 0.01})
	all := len(log.Transactions)
	w := newWorld()
	c := w.writer(t)
	c.SetColdPolicy(ColdPolicy{CompressAfter: 1, KeepLocal: 200_000})
	c.upload(t, log, 1)
	opts := w.options()
	opts.Follow = true
	node, err := open(t.Context(), w.disk, rigBucket, opts)
	must(t, err)
	defer node.Close()
	w.store.SetHook(func(request, _ string) error {
		if (strings.HasPrefix(request, "put") || strings.HasPrefix(request, "delete")) && rand.IntN(10) == 0 {
			return errDown
		}
		return nil
	})

	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	var jobs sync.WaitGroup
	defer jobs.Wait()
	defer stop()
	jobs.Go(func() { _ = c.RunCold(ctx) })
	jobs.Go(func() {
		for n := 2; n <= all && pause(ctx, time.Millisecond); n++ {
			if err := feed(c.w, log, n); err != nil {
				t.Error(err)
			}
		}
	})
	readers := []follower{followFromStart(t, node), followFromStart(t, c.Archive)}
	for caughtUp := false; !caughtUp; {
		changed := node.Changed()
		caughtUp = node.State().End == endOf(log, all)
		for _, r := range readers {
			r.read(t, 3)
		}
		select {
		case <-ctx.Done():
			t.Fatalf("the node is at %s, and the writer says %+v", node.State().End, c.ColdStatus())
		case <-changed:
		case <-time.After(time.Millisecond):
		}
	}
	for _, r := range readers {
		r.wantAll(t, log)
	}
}

const storedLogs = "../testdata/recorded/mysql-5.7-statement/logs"

// wantStoredLogs compares an archive with the server's files that it was made of.
func wantStoredLogs(t *testing.T, a *Archive) {
	t.Helper()
	got, err := readAllFiles(a)
	must(t, err)
	for _, f := range recordedSource(t, "mysql-5.7-statement", "mysql-bin.000003", "mysql-bin.000004").files {
		if string(got[f.name]) != string(f.data) {
			t.Fatalf("%s reads as %d bytes that are not the %d in %s", f.name, len(got[f.name]), len(f.data), storedLogs)
		}
	}
}

// The folder was written before there were buckets, and the bucket in its first format.
// Neither is ever to be made again.
func TestStoredArchivesStillOpen(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/version1/folder")))
	a, w := openWriter(t, dir)
	wantStoredLogs(t, a)
	if _, err := os.Stat(filepath.Join(dir, ownStateDir, bindingName)); !errors.Is(err, fs.ErrNotExist) || w.Rewind() != nil {
		t.Fatalf("the folder has got a bucket, or cannot be continued: %v, %v", err, w.Rewind())
	}

	world, stored := newWorld(), os.DirFS("testdata/version1/bucket")
	must(t, fs.WalkDir(stored, ".", func(key string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = fs.ReadFile(stored, key)
			world.store.Set(key, content)
		}
		return err
	}))
	wantStoredLogs(t, world.reader(t))
	heir := world.writer(t)
	wantStoredLogs(t, heir.Archive)
	problems, err := heir.Verify(t.Context(), VerifyOptions{})
	if must(t, cmp.Or(err, heir.round())); len(problems) > 0 {
		t.Fatal(problems)
	}
}
