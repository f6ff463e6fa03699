package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/binlogstore/internal/catalog"
	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/internal/vfs"
)

// BindingName is that of the Binding in the state directory.
const BindingName = "bucket.json"

// A Binding ties a directory to its bucket. With the copies of the pages that it lists, it
// tells which files have been freed, even while the bucket cannot be reached.
type Binding struct {
	URL      string `json:"url"`
	Endpoint string `json:"endpoint,omitempty"`
	catalog.Owner
	// TakingOver is whether the directory has yet to get all that it needs from the bucket.
	TakingOver bool `json:"taking_over,omitempty"`
	// PurgedBefore is a file number below which the bucket has yet to be purged.
	PurgedBefore uint64         `json:"purged_before,omitempty"`
	Pages        []catalog.Page `json:"pages"`
	// Corrupt are the keys of the objects for which an import has brought a better copy.
	// Their size and tag may give nothing away.
	Corrupt []string `json:"unsound,omitempty"`

	// outdated is whether files have been freed that Pages do not list.
	outdated bool
}

// readBinding returns nil for a directory that has no bucket.
func readBinding(archive *fileset.Set) (*Binding, error) {
	// First, since the marker is removed after the binding has been brought up to date.
	_, errOutdated := archive.FS.Stat(archive.Dir.StatePath(outdatedName))
	path := archive.Dir.StatePath(BindingName)
	content, err := vfs.ReadFile(archive.FS, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot open the archive: %w", err)
	}
	bound := Binding{outdated: errOutdated == nil}
	if json.Unmarshal(content, &bound) != nil || bound.Archive == "" || !(&catalog.Head{Pages: bound.Pages}).IsSound() {
		return nil, fmt.Errorf("%s is damaged; restore it, or take the archive over from its bucket into an empty directory", path)
	}
	return &bound, nil
}

// Reload keeps up with the process that writes the directory.
func (b *Bucket) Reload(ctx context.Context) error {
	bound, err := readBinding(b.archive)
	if bound == nil {
		return err
	}
	return b.adoptBinding(ctx, *bound)
}

func (b *Bucket) adoptBinding(ctx context.Context, bound Binding) error {
	c, err := catalog.FromCopies(ctx, b.store, bound.Pages, b.catalog.Load(), func(key string) ([]byte, error) {
		return vfs.ReadFile(b.archive.FS, b.pageCopyPath(key))
	})
	if err != nil {
		return fmt.Errorf("the directory's list of the files in %s is damaged, and cannot be fetched again: %w", b.url, err)
	}
	if bound.outdated {
		if c, err = b.catchUpCatalog(ctx, c); err != nil {
			return err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.binding.Pages = bound.Pages
	if c.Archive == "" && !bound.outdated { // only the bucket's own head has an Archive
		b.local = c
	}
	b.purgedBefore.Store(bound.PurgedBefore)
	b.catalog.Store(c)
	return nil
}

// catchUpCatalog asks the bucket which files it has, where the directory's copy of the
// catalog could not be brought up to date on a full disk.
func (b *Bucket) catchUpCatalog(ctx context.Context, copied *catalog.Catalog) (*catalog.Catalog, error) {
	ctx, cancel := context.WithTimeout(ctx, startupTimeout)
	defer cancel()
	c, err := b.readCatalog(ctx)
	if err == nil {
		return c, nil
	}
	err = fmt.Errorf("files were freed while the disk was full, and %s cannot be asked which: %w", b.url, err)
	if b.archive.Writer == nil {
		return nil, err
	}
	b.archive.Log.Warn(err) // fetching must continue, and the uploader reads the catalog as soon as it can
	return copied, nil
}

const (
	pageCopyPrefix = "catalog."
	// outdatedName is an empty file, which a full disk still has room for. Its prefix
	// has it removed with the old copies of pages.
	outdatedName = pageCopyPrefix + "outdated"
)

func (b *Bucket) pageCopyPath(key string) string {
	return b.archive.Dir.StatePath(strings.Replace(key, "/", ".", 1))
}

// rebind stores a change to the binding, durably.
func (b *Bucket) rebind(change func(*Binding)) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	next := b.binding
	next.PurgedBefore = b.purgedBefore.Load()
	change(&next)
	content, err := json.MarshalIndent(next, "", "  ")
	if err == nil {
		err = vfs.Replace(b.archive.FS, b.archive.Dir.StatePath(BindingName), bytes.NewReader(append(content, '\n')))
	}
	if err == nil {
		b.binding = next
	}
	return err
}

func (b *Bucket) bound() Binding {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.binding
}

func (b *Bucket) localCatalog() *catalog.Catalog {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.local
}

// saveCatalog makes the directory's copy of the catalog that of c.
func (b *Bucket) saveCatalog(c *catalog.Catalog) error {
	before := b.localCatalog()
	switch {
	case !b.hasCopies(before):
		return b.resaveCatalog(c)
	case slices.EqualFunc(before.Pages, c.Pages, sameKey) && b.bound().PurgedBefore == b.purgedBefore.Load():
		return nil
	default:
		return b.storeCopies(c, before)
	}
}

func sameKey(p, q catalog.Page) bool { return p.Key == q.Key }

// hasCopies reports false if another program has removed the binding or a page of c.
func (b *Bucket) hasCopies(c *catalog.Catalog) bool {
	absent := func(path string) bool {
		_, err := b.archive.FS.Stat(path)
		return localdir.IsNoSuchFile(err)
	}
	return !absent(b.archive.Dir.StatePath(BindingName)) && !slices.ContainsFunc(c.Pages, func(p catalog.Page) bool { return absent(b.pageCopyPath(p.Key)) })
}

// resaveCatalog is remember for a directory that may have none of the copies.
func (b *Bucket) resaveCatalog(c *catalog.Catalog) error {
	return b.storeCopies(c, &catalog.Catalog{})
}

// storeCopies stores the pages of c that before lacks, and then the binding that lists them.
func (b *Bucket) storeCopies(c, before *catalog.Catalog) error {
	if err := b.archive.RequireDirectory(); err != nil {
		return err
	}
	b.copying.Lock()
	defer b.copying.Unlock()
	kept := map[string]bool{}
	for _, page := range c.Pages {
		path := b.pageCopyPath(page.Key)
		if kept[path] = true; slices.ContainsFunc(before.Pages, func(p catalog.Page) bool { return sameKey(p, page) }) {
			continue
		}
		content, err := page.Encode()
		if err == nil {
			err = vfs.Replace(b.archive.FS, path, bytes.NewReader(content))
		}
		if err != nil {
			return err
		}
	}
	if err := b.rebind(func(next *Binding) { next.Pages = c.Pages }); err != nil {
		return err
	}
	b.mu.Lock()
	b.local = c
	b.mu.Unlock()
	names, _ := b.archive.FS.List(b.archive.Dir.StatePath("")) // old copies only waste space
	for _, name := range names {
		if strings.HasPrefix(name, pageCopyPrefix) && !kept[b.archive.Dir.StatePath(name)] {
			_ = b.archive.FS.Remove(b.archive.Dir.StatePath(name))
		}
	}
	return nil
}

// SetCorrupt records whether a file's object has to be uploaded again.
func (b *Bucket) SetCorrupt(name string, corrupt bool) error {
	key := catalog.FileKey(name)
	if slices.Contains(b.bound().Corrupt, key) == corrupt {
		return nil
	}
	return b.rebind(func(next *Binding) {
		if next.Corrupt = slices.DeleteFunc(slices.Clone(next.Corrupt), func(k string) bool { return k == key }); corrupt {
			next.Corrupt = append(next.Corrupt, key)
		}
	})
}

// Attach gives a directory that is bound to a bucket the files that are only there. It
// returns nil for any other. A Bucket that it returns must be closed, even with an error.
func Attach(ctx context.Context, archive *fileset.Set, config Config) (*Bucket, error) {
	if m := archive.Manifest(); m == nil || m.BaseName != archive.Dir.Base {
		return nil, nil
	}
	bound, err := readBinding(archive)
	if bound == nil {
		return nil, err
	}
	b, err := newBucket(archive, *bound, config)
	if err != nil {
		return nil, err
	}
	archive.Bucket = b
	if err := b.adoptBinding(ctx, *bound); err != nil {
		return b, err
	}
	return b, b.checkKeys(b.catalog.Load())
}

// RestoreState implements fileset.Bucket.
func (b *Bucket) RestoreState() error { return b.resaveCatalog(b.catalog.Load()) }
