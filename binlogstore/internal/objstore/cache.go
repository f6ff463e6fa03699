package objstore

import (
	"cmp"
	"container/list"
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxFetches bounds the requests that a Cache has under way.
	maxFetches = 64
	// maxIdle is how long an unused range is kept. Otherwise the memory would fill up with deleted objects.
	maxIdle = 5 * time.Minute
)

// A Cache keeps the ranges last read in memory, and fetches each once however many
// ask for it. It is safe for concurrent use.
type Cache struct {
	*Memory
	store             Store
	turns             chan struct{}
	requests, fetched atomic.Int64

	// A fetch outlives the reader that began it, since others may be waiting.
	ctx      context.Context
	stop     context.CancelFunc
	fetching sync.WaitGroup

	// ranges is guarded by the Memory's lock.
	ranges map[Range]*list.Element
}

// A Memory bounds what any number of Caches keep in all.
type Memory struct {
	capacity int64
	// streams counts the Readers that read ahead, and so share the capacity.
	streams atomic.Int64

	mu     sync.Mutex
	recent list.List // of *fetch, the last used first
	size   int64
	// expiring is whether a call of expire is due.
	expiring bool
}

// A Range is a part of an object.
type Range struct {
	Key string
	// Version tells apart the objects that have had this key.
	Version      string
	Offset, Size int64
}

type fetch struct {
	Range
	owner *Cache
	used  time.Time // guarded by the Memory's lock
	done  chan struct{}
	data  []byte
	err   error
}

// NewMemory returns a Memory of capacity bytes, or for 0 of 256 MiB.
func NewMemory(capacity int64) *Memory { return &Memory{capacity: cmp.Or(capacity, 256<<20)} }

// NewCache returns a Cache, which must be closed. Without memory to share, it gets its own.
func NewCache(store Store, memory *Memory) *Cache {
	c := &Cache{Memory: cmp.Or(memory, NewMemory(0)), store: store, turns: make(chan struct{}, maxFetches), ranges: map[Range]*list.Element{}}
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c
}

// Close ends the fetches under way.
func (c *Cache) Close() {
	c.mu.Lock()
	c.stop()
	for _, element := range c.ranges {
		c.drop(element)
	}
	c.mu.Unlock()
	c.fetching.Wait()
}

// Traffic returns the ranges and bytes fetched so far.
func (c *Cache) Traffic() (requests, bytes int64) { return c.requests.Load(), c.fetched.Load() }

// Get returns a range's bytes, which must not be changed.
func (c *Cache) Get(ctx context.Context, r Range) ([]byte, error) {
	f := c.begin(r)
	select {
	case <-f.done:
		return f.data, f.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Prefetch has a range fetched, unless others are waiting for their turn.
func (c *Cache) Prefetch(r Range) {
	if len(c.turns) < cap(c.turns) {
		c.begin(r)
	}
}

func (c *Cache) begin(r Range) *fetch {
	c.mu.Lock()
	defer c.mu.Unlock()
	if element := c.ranges[r]; element != nil {
		c.recent.MoveToFront(element)
		fetchIn(element).used = time.Now()
		return fetchIn(element)
	}
	f := &fetch{Range: r, owner: c, used: time.Now(), done: make(chan struct{})}
	if f.err = c.ctx.Err(); f.err != nil {
		close(f.done)
		return f
	}
	c.ranges[r] = c.recent.PushFront(f)
	for c.size += r.Size; c.size > c.capacity && c.recent.Len() > 1; {
		c.drop(c.recent.Back())
	}
	if !c.expiring {
		c.expiring = true
		time.AfterFunc(maxIdle, c.expire)
	}
	c.fetching.Go(func() { c.run(f) })
	return f
}

// expire drops the ranges that have been idle for too long, and runs again while any are left.
func (m *Memory) expire() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.recent.Len() > 0 && time.Since(fetchIn(m.recent.Back()).used) >= maxIdle {
		m.drop(m.recent.Back())
	}
	if m.expiring = m.recent.Len() > 0; m.expiring {
		time.AfterFunc(maxIdle/10, m.expire)
	}
}

func fetchIn(element *list.Element) *fetch {
	f, _ := element.Value.(*fetch)
	return f
}

func (m *Memory) drop(element *list.Element) {
	f := fetchIn(element)
	m.recent.Remove(element)
	delete(f.owner.ranges, f.Range)
	m.size -= f.Size
}

func (c *Cache) run(f *fetch) {
	defer close(f.done)
	c.turns <- struct{}{}
	f.data = make([]byte, f.Size)
	f.err = c.store.GetRange(c.ctx, f.Key, f.data, f.Offset)
	<-c.turns
	if c.requests.Add(1); f.err == nil {
		c.fetched.Add(f.Size)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if element := c.ranges[f.Range]; element != nil && fetchIn(element) == f {
		c.drop(element)
	}
}

// Forget drops what is kept of an object, so that a repaired one is read afresh.
func (c *Cache) Forget(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for r, element := range c.ranges {
		if r.Key == key {
			c.drop(element)
		}
	}
}
