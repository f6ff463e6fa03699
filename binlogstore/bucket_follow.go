package binlogstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/catalog"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
)

// openBucket opens an archive that has no folder.
func (a *Archive) openBucket(ctx context.Context, url string, opts Options) (err error) {
	if a.bucket, err = newBucket(binding{URL: url}, opts); err != nil {
		return err
	}
	if a.stateDir == "" {
		bound := a.bucket.bound()
		if a.stateDir, err = stateDirFor(filepath.Base(bound.URL), bound.URL+"\x00"+bound.Endpoint); err != nil {
			return err
		}
	}
	switch err = a.refreshFromBucket(ctx); {
	case errors.Is(err, catalog.ErrNoArchive):
		return fmt.Errorf("cannot open %s: %w; give the URL that its writer has as --bucket", a.bucket.url, err)
	case err != nil:
		return fmt.Errorf("cannot open %s: %w", a.bucket.url, err)
	case a.follow:
		a.workers.Go(func() { a.followBucket(ctx) })
	case len(a.listing.Load().files) == 0:
		return fmt.Errorf("%w: %s holds no binlog yet", ErrEmpty, a.bucket.url)
	}
	return nil
}

// hasFolder is false for an archive that is read from its bucket alone.
func (a *Archive) hasFolder() bool { return a.folder.dir != "" }

func (a *Archive) followBucket(ctx context.Context) {
	for pause(ctx, a.bucket.catalog.Load().Beat()/2) {
		if err := a.refreshFromBucket(ctx); ctx.Err() == nil {
			a.noteColdFault(jobFollow, err)
		}
	}
}

// pause reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// readCatalog returns what the bucket holds now.
func (a *Archive) readCatalog(ctx context.Context) (*catalog.Catalog, error) {
	b := a.bucket
	known := b.catalog.Load()
	c, _, err := catalog.Read(ctx, b.store, known)
	if err != nil {
		return nil, err
	}
	if archive := cmp.Or(b.bound().Archive, known.Archive, c.Archive); archive != c.Archive {
		return nil, fmt.Errorf("%s now holds another archive; restart binlogd to read that one", b.url)
	}
	// A folder goes by what its own writer has seen. If two read at once, either may be the later.
	if !a.hasFolder() && b.catalog.CompareAndSwap(known, c) {
		b.contact.Store(new(time.Now()))
	}
	return c, nil
}

// refreshFromBucket is refresh for an archive without a folder.
func (a *Archive) refreshFromBucket(ctx context.Context) error {
	b := a.bucket
	c, err := a.readCatalog(ctx)
	if err != nil {
		return err
	}
	if c.StateKey != b.manifestKey {
		if m, err := parseManifest(b.url, []byte(c.State[manifestName])); err == nil {
			a.manifest.Store(m)
			b.manifestKey = c.StateKey
		}
	}
	var entries []entry
	pieced := map[uint64]*piecedFile{}
	for _, open := range c.Open {
		p := b.pieced[open.Number]
		if p == nil || p.name != open.Name {
			p = a.newPiecedFile(open.Name)
			b.pieced[open.Number] = p
		}
		// Each is brought to its end before the next is shown, as in a folder.
		if err := p.extend(ctx, open); err != nil {
			return err
		}
		entries, pieced[open.Number] = append(entries, entry{fileName: p.fileName, pieced: p.file}), p
	}
	b.pieced = pieced

	var listed []string
	for _, page := range c.Pages {
		listed = append(listed, page.Key)
	}
	for _, e := range entries {
		listed = append(listed, e.name)
	}
	if slices.Equal(listed, b.listed) {
		return nil
	}
	a.refreshing.Lock()
	defer a.refreshing.Unlock()
	if err = a.relist(ctx, b.completed(entries, c)); err == nil {
		b.listed = listed
	}
	return err
}

// A piecedFile is a file of which a bucket gets more every few seconds. It is indexed
// here, from the last piece that brings an index.
type piecedFile struct {
	*file
	builder *index.Builder
	tail    tail
	// lost are the pieces that have been passed over as damage.
	lost []catalog.Piece
}

// newPiecedFile goes on with a file that is known whole, and has grown since.
func (a *Archive) newPiecedFile(name string) *piecedFile {
	f := a.listing.Load().named(name)
	if f == nil {
		parsed, _ := parseFileName(name)
		f = &file{fileName: parsed, archive: a}
		f.view.Store(emptyView(storedFile{path: a.bucket.url + "/open/" + name}))
	}
	f.active.Store(true)
	return &piecedFile{file: f, builder: &index.Builder{}}
}

func (p *piecedFile) extend(ctx context.Context, open *catalog.Open) error {
	if slices.ContainsFunc(p.lost, func(piece catalog.Piece) bool { return !slices.Contains(open.Pieces, piece) }) {
		p.builder, p.tail, p.lost = &index.Builder{}, tail{}, nil // the writer has sent it again
	}
	if p.builder.End() >= open.End() {
		return nil
	}
	content := p.openInBucket(ctx)
	defer content.Close()
	if err := p.leap(content, open); err != nil {
		return err
	}
	for _, piece := range open.Pieces {
		if err := p.addPiece(content, piece); err != nil {
			return err
		}
	}
	x := p.builder.Index()
	p.mu.Lock()
	defer p.mu.Unlock()
	v := p.view.Load()
	p.publish(&view{
		Summary: &x.Summary, index: x, stored: storedFile{path: p.archive.bucket.url + "/open/" + p.name, size: open.Size()},
		size: x.End, complete: true, tail: p.tail, rot: v.rot,
	})
	return nil
}

// leap takes the latest index that spares enough reading. A lost one costs only that reading.
func (p *piecedFile) leap(content *bucketContent, open *catalog.Open) error {
	for _, piece := range slices.Backward(open.Pieces) {
		if !piece.Indexed || piece.End-p.builder.End() < indexedPiece {
			continue
		}
		x, err := content.indexAt(piece.End - 1)
		if err == nil && x.End == piece.End {
			p.builder, p.tail = index.Resume(x), tail{}
			return nil
		} else if err != nil && !isMismatch(err) {
			return err
		}
	}
	return nil
}

func (p *piecedFile) addPiece(content *bucketContent, piece catalog.Piece) error {
	if piece.End <= p.builder.End() {
		return nil
	}
	buf := takeBuffer()
	defer buffers.Put(buf)
	var damage *index.Damage
	for offset := p.builder.Offset(); offset < piece.End && damage == nil; offset = p.builder.Offset() {
		data := buf[:min(piece.End-offset, bufferSize)]
		switch _, err := content.ReadAt(data, offset); {
		case isMismatch(err):
			damage = p.builder.Abort(err)
		case err != nil:
			p.builder.Rewind()
			return err
		default:
			if damage = p.builder.Add(data); offset > 0 {
				p.tail = p.tail.with(data, offset)
			}
		}
	}
	if damage == nil && p.builder.End() != piece.End {
		damage = p.builder.Abort(errors.New("a piece in the bucket ends inside a transaction"))
	}
	if damage != nil {
		damage.End = piece.End
		p.builder.PassOver(*damage)
		p.tail, p.lost = tail{}, append(p.lost, piece)
		p.archive.log.Error(p.damageProblem(*damage))
	}
	return nil
}
