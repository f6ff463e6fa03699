package objstore_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/objstore"
	"github.com/binlogd/binlogd/binlogstore/internal/objstore/objstoretest"
)

func TestCacheSharesRequestsAndKeepsToItsSize(t *testing.T) {
	const chunks = 24
	content := make([]byte, chunks*objstore.ChunkSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	var store objstoretest.Store
	store.Set("object", content)
	read := func(cache *objstore.Cache) {
		r := cache.NewReader(t.Context(), objstore.Range{Key: "object", Size: int64(len(content))}, 0)
		defer r.Release()
		if got, err := io.ReadAll(io.NewSectionReader(r, 0, 1<<30)); !bytes.Equal(got, content) {
			t.Errorf("read %d bytes that are not the object's: %v", len(got), err)
		}
	}

	roomy := objstore.NewCache(&store, objstore.NewMemory(2*chunks*objstore.ChunkSize))
	defer roomy.Close()
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() { read(roomy) })
	}
	readers.Wait()
	if requests, _ := roomy.Traffic(); requests != chunks {
		t.Errorf("three readers of %d chunks made %d requests", chunks, requests)
	}

	small := objstore.NewCache(&store, objstore.NewMemory(8*objstore.ChunkSize))
	defer small.Close()
	read(small)
	read(small)
	if requests, _ := small.Traffic(); requests != 2*chunks {
		t.Errorf("two skips %d chunks, of which 8 fit, made %d requests", chunks, requests)
	}
}

func TestCacheKeepsOnlyWhatIsStillRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var store objstoretest.Store
		cache := objstore.NewCache(&store, nil)
		defer cache.Close()
		requestsFor := func(key string) int64 {
			store.Set(key, []byte("x"))
			before, _ := cache.Traffic()
			if _, err := cache.Get(t.Context(), objstore.Range{Key: key, Size: 1}); err != nil {
				t.Fatal(err)
			}
			after, _ := cache.Traffic()
			return after - before
		}
		requestsFor("idle")
		requestsFor("busy")
		for range 6 {
			if time.Sleep(time.Minute); requestsFor("busy") != 0 {
				t.Error("a range that is read each minute was fetched again")
			}
		}
		if requestsFor("idle") != 1 {
			t.Error("a range was kept for six idle minutes")
		}
	})
}
