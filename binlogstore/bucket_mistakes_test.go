package binlogstore

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/binlogtest"
)

func TestCopyOfThePrefixMadeTooEarlyForgetsNoFile(t *testing.T) {
	log := smallLog()
	old := newWorld()
	c := old.writer(t)
	c.upload(t, log, 2)
	moved := world{old.disk, old.store.Clone()}
	c.upload(t, log, 20)
	must(t, c.Close())

	c = moved.writer(t)
	must(t, cmp.Or(c.round(), c.round(), c.refresh(t.Context())))
	if o := c.Overview(); o.Files != 4 || len(o.Problems) != 3 || !c.State().Purged.IsEmpty() {
		t.Fatalf("there are %d files, the problems %v, and the purged GTIDs %q", o.Files, o.Problems, c.State().Purged)
	}

	for _, key := range old.store.Keys("files/") {
		moved.store.Set(key, old.store.Content(key))
	}
	c.sweepAt = time.Time{}
	if must(t, c.round()); len(c.Overview().Problems) > 0 {
		t.Fatalf("the objects have been copied, and still there is %v", c.Overview().Problems)
	}
	wantAll(t, c.Archive, log)
	wantAll(t, moved.reader(t), log)
}

func TestAnotherServerIsTakenOnlyIfNoFileIsLost(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL_S3", "http://127.0.0.1:1")
	log := smallLog()
	w, c := uploaded(t, log)
	must(t, c.Close())

	t.Setenv("AWS_ENDPOINT_URL_S3", "http://127.0.0.1:2")
	c, err := world{w.disk, newWorld().store}.openWriter()
	if err == nil {
		must(t, c.Close())
	}
	wantError(t, err, "files are only at http://127.0.0.1:1")
	wantAll(t, w.writer(t).Archive, log)
}

func TestImportMendsADamagedObject(t *testing.T) {
	log := binlogtest.Generate(binlogtest.Options{Seed: 6, Files: 3, Transactions: 60, RowBytes: 6000})
	const key = "files/binlog.000002.zst"
	for _, damage := range []func(sound []byte) []byte{
		func([]byte) []byte { return nil },
		func(sound []byte) []byte { return slices.Concat(sound[:999], []byte{^sound[999]}, sound[1000:]) },
	} {
		w, c := uploaded(t, log)
		must(t, c.Close())
		w.store.Set(key, damage(w.store.Content(key)))
		c = w.writer(t)
		_, err := c.w.Import(t.Context(), store(t, w.disk, "/loose", log.Files[1]), nil)
		must(t, cmp.Or(err, c.Close()))

		c = w.writer(t)
		c.SetColdPolicy(ColdPolicy{})
		must(t, cmp.Or(c.round(), c.round()))
		wantAll(t, w.reader(t), log)
		puts := w.count("put done")
		if must(t, c.sendFiles(t.Context())); puts.Load() > 0 {
			t.Fatal("the file is uploaded again and again")
		}
	}
}
