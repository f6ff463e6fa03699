package binlogstore

import (
	"cmp"
	"testing"
	"time"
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
