package catalog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/binlogd/binlogd/binlogstore/internal/encryption"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/objstore"
	"github.com/binlogd/binlogd/binlogstore/internal/seekable"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// atOnce is how many requests a catalog has under way.
const atOnce = 16

// errLost is the error for a page or a state that is missing or damaged.
var errLost = errors.New("lost")

// Read returns the bucket's catalog, and its head's tag. It fetches only what known,
// which may be nil, lacks.
func Read(ctx context.Context, store Store, known *Catalog) (*Catalog, string, error) {
	var before *Head
	for {
		h, tag, err := ReadHead(ctx, store)
		if err != nil {
			return nil, "", err
		}
		// An object is lost, rather than just superseded, if two heads in turn lead to it.
		c, err := complete(ctx, store, h, known, before)
		if !errors.Is(err, errLost) {
			return c, tag, err
		}
		before, known = h, c
	}
}

// complete returns, with errLost, what it could read.
func complete(ctx context.Context, store Store, h *Head, known *Catalog, before *Head) (*Catalog, error) {
	c := &Catalog{Head: *h}
	c.Pages = slices.Clone(h.Pages)
	listed := sync.OnceValues(func() ([]objstore.Object, error) { return store.List(ctx, filesPrefix) })
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range c.Pages {
		if p := &c.Pages[i]; !p.copyFrom(known) {
			group.Go(func() error {
				err := p.decode(store.Get(ctx, p.Key))
				if errors.Is(err, errLost) && before != nil && slices.ContainsFunc(before.Pages, func(q Page) bool { return q.Key == p.Key }) {
					err = p.rebuild(ctx, store, h.PurgedBefore, listed)
				}
				return err
			})
		}
	}
	if known != nil && known.StateKey == h.StateKey && known.State != nil {
		c.State, c.stateKeyID = known.State, known.stateKeyID
	} else if h.StateKey != "" {
		group.Go(func() error {
			err := c.readState(ctx, store)
			if errors.Is(err, errLost) && before != nil && before.StateKey == h.StateKey {
				c.State, err = nil, nil
			}
			return err
		})
	}
	return c, group.Wait()
}

func (c *Catalog) readState(ctx context.Context, store Store) error {
	stored, _, err := store.Get(ctx, c.StateKey)
	if _, c.stateKeyID = encryption.Header(stored); err == nil {
		if stored, err = store.Keys.Unseal(stored); IsLoss(err) {
			return errLost
		}
	}
	return decode(stored, err, &c.State)
}

func (p *Page) copyFrom(known *Catalog) bool {
	if known != nil {
		if i, found := known.findPage(p.First); found && known.Pages[i].Key == p.Key {
			*p = known.Pages[i]
		}
	}
	return p.files != nil
}

func decode(stored []byte, errGet error, into any) error {
	if errGet != nil && !errors.Is(errGet, objstore.ErrMissing) {
		return errGet
	}
	if plain, err := seekable.Unpack(stored); err != nil || json.Unmarshal(plain, into) != nil {
		return errLost
	}
	return nil
}

func (p *Page) decode(stored []byte, _ string, errGet error) error {
	err := decode(stored, errGet, &p.files)
	if err == nil && !p.isSound() {
		err = errLost
	}
	if err != nil {
		p.files = nil
	}
	var histories gtid.Sharer
	for _, f := range p.files {
		f.Summary.Previous = histories.Share(f.Summary.Previous)
	}
	return err
}

func encode(content any) ([]byte, error) {
	plain, err := json.Marshal(content)
	return seekable.Pack(plain), err
}

// Encode returns the page as it is stored.
func (p Page) Encode() ([]byte, error) { return encode(p.files) }

// FromCopies returns the catalog of just these pages. read returns what Encode did; a
// page for which it does not is fetched from the bucket with all the others.
func FromCopies(ctx context.Context, store Store, pages []Page, known *Catalog, read func(key string) ([]byte, error)) (*Catalog, error) {
	c := &Catalog{Head: Head{Pages: slices.Clone(pages)}}
	for i := range c.Pages {
		if p := &c.Pages[i]; !p.copyFrom(known) {
			if stored, err := read(p.Key); p.decode(stored, "", err) != nil {
				c, _, err := Read(ctx, store, known)
				return c, err
			}
		}
	}
	return c, nil
}

// rebuild makes a lost page again from its files' own indexes. A file that is damaged
// too is left out, as a gap.
func (p *Page) rebuild(ctx context.Context, store Store, purgedBefore uint64, listed func() ([]objstore.Object, error)) error {
	all, err := listed()
	if err != nil {
		return err
	}
	files := make([]*File, pageFiles)
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, object := range all {
		isReplaced := i+1 < len(all) && all[i+1].Key == object.Key+encryptedSuffix
		if name, number, ok := fileOfKey(object.Key); ok && number >= max(p.First, purgedBefore) && number < p.First+pageFiles && !isReplaced {
			group.Go(func() error {
				f, err := store.describe(rangeReader{ctx, store, object.Key}, object)
				if err == nil {
					f.Name, f.Number = name, number
					files[number-p.First] = f
				} else if IsLoss(err) {
					return nil
				}
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	p.files, p.rebuilt = slices.DeleteFunc(files, func(f *File) bool { return f == nil }), true
	return nil
}

func (s Store) describe(stored io.ReaderAt, object objstore.Object) (*File, error) {
	var header []byte
	if strings.HasSuffix(object.Key, encryptedSuffix) {
		start := make([]byte, min(object.Size, encryption.HeaderLimit))
		if _, err := stored.ReadAt(start, 0); err != nil {
			return nil, err
		}
		header, _ = encryption.Header(start)
	}
	stored, size, err := s.Keys.Decrypt(stored, object.Size, header)
	if err != nil {
		return nil, err
	}
	table, err := seekable.ReadTable(stored, size)
	if err != nil {
		return nil, err
	}
	annex, err := table.Annex(stored)
	if err != nil {
		return nil, err
	}
	summary, _, err := index.ReadSummary(bytes.NewReader(annex))
	if err != nil || summary.End != table.Size() {
		return nil, seekable.ErrDamaged
	}
	piece := Piece{Key: object.Key, End: summary.End, Size: size, Trailer: size - table.ContentSize(), Indexed: true, Tag: object.Tag}
	piece.SetEncrypted(header, object.Size)
	return &File{Object: piece, Summary: Summary{summary}}, nil
}

// IsLoss reports whether an error says that an object is missing or damaged, rather
// than that it could not be had.
func IsLoss(err error) bool {
	return errors.Is(err, objstore.ErrMissing) || errors.Is(err, seekable.ErrDamaged) || errors.Is(err, seekable.ErrNoTable)
}

type rangeReader struct {
	ctx   context.Context
	store objstore.Store
	key   string
}

func (r rangeReader) ReadAt(p []byte, offset int64) (int, error) {
	if err := r.store.GetRange(r.ctx, r.key, p, offset); err != nil {
		return 0, err
	}
	return len(p), nil
}
