package objstore_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"sync"
	"testing"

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
