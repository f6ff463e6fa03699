package catalog

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/binlogd/binlogd/binlogstore/internal/objstore"
)

// Discard has Collect delete a piece that was never staged.
func (p *Publisher) Discard(key string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.garbage = append(p.garbage, key)
}

// Collect deletes the objects that a stored head has dropped. No whole file may be
// being uploaded meanwhile, since its key could be among them.
func (p *Publisher) Collect(ctx context.Context) error {
	p.mu.Lock()
	keys, c := p.garbage, p.wanted.Load()
	p.garbage = nil
	p.mu.Unlock()
	if c == nil {
		return nil
	}
	var group errgroup.Group
	group.SetLimit(atOnce)
	for batch := range slices.Chunk(keys, 4*atOnce) {
		for _, key := range batch {
			if !c.leadsTo(key) {
				group.Go(func() error { return p.store.Delete(ctx, key) })
			}
		}
		if err := group.Wait(); err != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.garbage = append(p.garbage, keys...)
			return err
		}
		keys = keys[len(batch):]
	}
	return nil
}

// Sweep compares the catalog with a listing of the prefix. What a crash has left behind
// goes to Collect, a lost page is stored again, and the keys of lost files and pieces
// are returned. uploads must be held from a piece's Put until it is staged, and no
// whole file may be being uploaded.
func (p *Publisher) Sweep(ctx context.Context, uploads sync.Locker) (lost []string, err error) {
	before := p.committed.Load()
	if before == nil {
		return nil, ErrUnclaimed
	}
	listed := map[string]objstore.Object{}
	for _, prefix := range []string{pagesPrefix, filesPrefix, openPrefix, sidecarsPrefix} {
		found, err := p.store.List(ctx, prefix)
		if err != nil {
			return nil, err
		}
		for _, object := range found {
			listed[object.Key] = object
		}
	}
	uploads.Lock()
	defer uploads.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	// After this, nothing that was listed can be the work of a later writer.
	if err := p.commit(ctx, false); err != nil {
		return nil, err
	}
	c := p.committed.Load()
	used := c.sizes()
	for key := range listed {
		if _, inUse := used[key]; !inUse && c.mayDelete(key) {
			p.garbage = append(p.garbage, key)
		}
	}
	for key := range before.sizes() {
		object, isThere := listed[key]
		if size, inUse := used[key]; inUse && (!isThere || size != 0 && size != object.Size) {
			lost = append(lost, key)
		}
	}
	p.wanted.Store(c.withoutKeys(lost).withoutSidecars(lost))
	return slices.DeleteFunc(lost, func(key string) bool { return pageKey.MatchString(key) || sidecarKey.MatchString(key) }), nil
}

// mayDelete saves all that a writer has not made, and any file that has been neither purged nor encrypted.
func (c *Catalog) mayDelete(key string) bool {
	_, number, isFile := fileOfKey(key)
	return isFile && (number < c.PurgedBefore || c.leadsTo(key+encryptedSuffix)) || pageKey.MatchString(key) || pieceKey.MatchString(key) || sidecarKey.MatchString(key)
}

// withoutKeys has the pages and the state with these keys stored again.
func (c *Catalog) withoutKeys(keys []string) *Catalog {
	if !slices.ContainsFunc(keys, pageKey.MatchString) {
		return c
	}
	next := c.clone()
	for i, page := range next.Pages {
		if slices.Contains(keys, page.Key) {
			next.rewritePage(i, page.files)
		}
	}
	if slices.Contains(keys, next.StateKey) {
		next.StateKey = ""
	}
	return next
}
