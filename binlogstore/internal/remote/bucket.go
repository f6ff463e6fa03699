package remote

import (
	"cmp"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/catalog"
	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/jobs"
	"github.com/binlogd/binlogd/binlogstore/internal/objstore"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Bucket is where an archive has files besides its directory, or instead of one.
type Bucket struct {
	archive *fileset.Set
	faults  *jobs.Faults
	// uploader is nil unless this process fills the bucket.
	uploader *Uploader

	url   string
	store catalog.Store
	cache *objstore.Cache
	// catalog is what the bucket was last known to hold, and contact when.
	catalog atomic.Pointer[catalog.Catalog]
	contact atomic.Pointer[time.Time]
	// purgedBefore is the binding's, which a full disk may keep from being stored.
	purgedBefore atomic.Uint64

	// Of whoever follows the bucket for an archive without a directory: the files that
	// are in pieces, the state from which the manifest was taken, and the pages and
	// names from which the listing was.
	partial     map[uint64]*partialFile
	manifestKey string
	listed      []string

	// copying is held while the directory's copy of the catalog is replaced.
	copying sync.Mutex

	mu      sync.Mutex
	binding Binding
	// local has the pages of which the directory has valid copies.
	local *catalog.Catalog
}

// A Dialer returns the store behind a URL. It sends no request.
type Dialer func(at objstore.Location, endpoint string) (objstore.Store, error)

func dialS3(at objstore.Location, endpoint string) (objstore.Store, error) {
	return objstore.NewS3(at, endpoint)
}

// newBucket goes by the environment's endpoint or, without one, by the binding's.
func newBucket(archive *fileset.Set, bound Binding, opts Config) (*Bucket, error) {
	at, err := objstore.ParseURL(bound.URL)
	if err != nil {
		return nil, err
	}
	dial := opts.Dial
	if dial == nil {
		dial = dialS3
	}
	bound.URL, bound.Endpoint = at.String(), cmp.Or(objstore.Endpoint(), bound.Endpoint)
	store, err := dial(at, bound.Endpoint)
	if err != nil {
		return nil, err
	}
	b := &Bucket{archive: archive, faults: opts.Faults, url: bound.URL, store: catalog.Store{Store: store, Keys: archive.Keys}, binding: bound, local: &catalog.Catalog{}, partial: map[uint64]*partialFile{}}
	b.cache = objstore.NewCache(store, opts.Memory)
	b.catalog.Store(&catalog.Catalog{})
	b.contact.Store(&time.Time{})
	b.purgedBefore.Store(bound.PurgedBefore)
	return b, nil
}

func (b *Bucket) errUpload(cause error) error {
	return fmt.Errorf("cannot upload to %s: %w", b.url, cause)
}

// Close releases the cache and the connections.
func (b *Bucket) Close() {
	b.cache.Close()
	if connections, ok := b.store.Store.(io.Closer); ok {
		_ = connections.Close() // idle ones
	}
}

// A Config says which bucket to use, and how.
type Config struct {
	// URL is the s3://BUCKET/PREFIX for Open and Join.
	URL    string
	Memory *objstore.Memory
	// UploadEvery has a default.
	UploadEvery time.Duration
	// Sources are the addresses that will be fetched from. An archive is taken over only if its last source is among them.
	Sources []string
	// Faults is told of failures in the background.
	Faults *jobs.Faults
	// Dial is nil except in tests.
	Dial Dialer
}

// A Status describes what a bucket was last known to hold.
type Status struct {
	URL string
	// Files and Bytes count the objects, and LastHeard is when they were last confirmed.
	Files     int
	Bytes     int64
	LastHeard time.Time
	// Reads counts the ranges of objects that readers have asked for, and ReadBytes their bytes.
	Reads, ReadBytes int64
}

// Status sends no request.
func (b *Bucket) Status() Status {
	s := Status{URL: b.url, LastHeard: *b.contact.Load()}
	s.Files, s.Bytes = b.catalog.Load().Usage()
	s.Reads, s.ReadBytes = b.cache.Traffic()
	return s
}

// StateFile returns a file of the state directory as the bucket was last known to hold it.
func (b *Bucket) StateFile(name string) (content string, found bool) {
	content, found = b.catalog.Load().State[name]
	return content, found
}

// End returns how far the bucket was last known to reach.
func (b *Bucket) End() binlog.Position {
	c := b.catalog.Load()
	name, number := c.Newest()
	return binlog.Position{File: name, Offset: c.End(number)}
}

// Uploader returns nil unless this process fills the bucket. b may be nil.
func (b *Bucket) Uploader() *Uploader {
	if b == nil {
		return nil
	}
	return b.uploader
}
