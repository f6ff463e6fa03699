package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/catalog"
	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/jobs"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/binlogstore/internal/manifest"
	"github.com/binlogd/binlogd/internal/retry"
)

func (b *Bucket) followBucket(ctx context.Context) {
	var writer writerHeartbeat
	for retry.Sleep(ctx, b.catalog.Load().Beat()/2) == nil {
		if err := b.Refresh(ctx); ctx.Err() == nil {
			b.faults.Note(jobs.Follow, cmp.Or(err, writer.check(b, time.Now())))
		}
	}
}

// writerSilence is well past a restart, in which a writer waits ten seconds for its claim.
const writerSilence = time.Minute

// A writerHeartbeat is the last head that a node has seen, and since when.
type writerHeartbeat struct {
	sequence int64
	since    time.Time
}

// check tells a writer that has died or is cut off from one that is idle or was stopped.
func (p *writerHeartbeat) check(b *Bucket, now time.Time) error {
	c := b.catalog.Load()
	if c.Sequence != p.sequence || c.Released {
		p.sequence, p.since = c.Sequence, now
	}
	if now.Sub(p.since) < writerSilence {
		return nil
	}
	return fmt.Errorf("the writer of %s has been silent since %s or before, so the archive may be behind its source; check that binlogd",
		b.url, p.since.UTC().Format(time.RFC3339))
}

// readCatalog returns what the bucket holds now.
func (b *Bucket) readCatalog(ctx context.Context) (*catalog.Catalog, error) {
	known := b.catalog.Load()
	c, _, err := catalog.Read(ctx, b.store, known)
	if err != nil {
		return nil, err
	}
	if archive := cmp.Or(b.bound().Archive, known.Archive, c.Archive); archive != c.Archive {
		return nil, fmt.Errorf("%s now holds another archive; restart binlogd to read that one", b.url)
	}
	// A directory goes by what its own writer has seen. If two read at once, either may be the later.
	if !b.archive.HasDirectory() && b.catalog.CompareAndSwap(known, c) {
		b.contact.Store(new(time.Now()))
	}
	return c, nil
}

// Refresh is refresh for an archive without a directory.
func (b *Bucket) Refresh(ctx context.Context) error {
	c, err := b.readCatalog(ctx)
	if err != nil {
		return err
	}
	if c.StateKey != b.manifestKey {
		if m, err := manifest.Parse(b.url, []byte(c.State[localdir.ManifestName])); err == nil {
			b.archive.SetManifest(m)
			b.manifestKey = c.StateKey
		}
	}
	if err := b.checkNotBehind(c); err != nil {
		return err
	}
	var files []*logfile.File
	partial := map[uint64]*partialFile{}
	for _, open := range c.Open {
		p := b.partial[open.Number]
		if end := c.End(open.Number); p == nil || p.Name != open.Name || p.View().End > end {
			p = b.newPartialFile(open.Name, end)
			b.partial[open.Number], b.listed = p, nil
		}
		// Each is brought to its end before the next is shown, as in a directory.
		if err := p.extend(ctx, open); err != nil {
			return err
		}
		files, partial[open.Number] = append(files, p.File), p
	}
	b.partial = partial

	var listed []string
	for _, page := range c.Pages {
		listed = append(listed, page.Key)
	}
	for _, f := range files {
		listed = append(listed, f.Name)
	}
	if slices.Equal(listed, b.listed) {
		return nil
	}
	err = b.archive.Replace(ctx, func(old *logfile.List) []*logfile.File { return b.completeFrom(c, old, files, math.MaxUint64) })
	if err == nil {
		b.listed = listed
	}
	return err
}

// checkNotBehind has a node wait while the bucket holds less than it has shown, as when
// the writer is making up for a lost head or piece. Readers are stopped only if the
// archive then continues from an earlier place.
func (b *Bucket) checkNotBehind(c *catalog.Catalog) error {
	f := b.archive.List().Newest()
	if f == nil {
		return nil
	}
	shown := f.View().End
	if _, orphaned := b.archive.Manifest().OrphansAt(f.At(shown)); orphaned && !f.View().SkipsNumbers {
		return nil
	}
	if _, newest := c.Newest(); newest < f.Number || newest == f.Number && c.End(newest) < shown {
		return fmt.Errorf("%s no longer reaches %s; its writer has to upload that again", b.url, f.At(shown))
	}
	return nil
}

// Open fills a set that has no directory from the bucket at config.URL and, if the set
// follows, keeps doing so until ctx ends. A Bucket that it returns must be closed, even with an error.
func Open(ctx context.Context, archive *fileset.Set, config Config) (*Bucket, error) {
	b, err := newBucket(archive, Binding{URL: config.URL}, config)
	if err != nil {
		return nil, err
	}
	archive.Bucket = b
	if archive.StateDir == "" {
		if archive.StateDir, err = fileset.StateDirFor(filepath.Base(b.url), b.url+"\x00"+b.bound().Endpoint); err != nil {
			return b, err
		}
	}
	if err = b.Refresh(ctx); err == nil {
		err = b.checkKeys(b.catalog.Load())
	}
	switch {
	case errors.Is(err, catalog.ErrNoArchive):
		return b, fmt.Errorf("cannot open %s: %w; give the URL that its writer has as --bucket", b.url, err)
	case err != nil:
		return b, fmt.Errorf("cannot open %s: %w", b.url, err)
	case archive.Follow:
		archive.Go(func() { b.followBucket(ctx) })
	case len(archive.List().Files) == 0:
		return b, fmt.Errorf("%w: %s holds no binlog yet", logfile.ErrEmpty, b.url)
	}
	return b, nil
}
