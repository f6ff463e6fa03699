package remote

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/binlogd/binlogd/binlogstore/internal/catalog"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/binlogstore/internal/objstore"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// An object is the Location of a file in the bucket: whole, or in pieces while it grows.
type object struct {
	bucket *Bucket
	file   binlog.FileName
	key    string
	size   int64
	// tag tells two uploads of a whole file apart.
	tag string
}

func (b *Bucket) wholeObject(whole *catalog.File) object {
	name, _ := binlog.ParseFileName(whole.Name)
	return object{bucket: b, file: name, key: whole.Object.Key, size: whole.Object.Size, tag: whole.Object.Tag}
}

func (b *Bucket) partialObject(name binlog.FileName, size int64) object {
	return object{bucket: b, file: name, key: "open/" + name.Name, size: size}
}

func (o object) Storage() localdir.Storage { return localdir.StorageBucket }
func (o object) Path() string              { return o.bucket.url + "/" + o.key }
func (o object) Size() int64               { return o.size }

func (o object) Open(ctx context.Context) (localdir.Content, error) {
	return o.bucket.open(ctx, o.file), nil
}

func (o object) LoadIndex(ctx context.Context, want *index.Summary) (*index.Index, error) {
	stored := o.bucket.open(ctx, o.file)
	defer stored.Close()
	x, err := stored.indexAt(want.End - 1)
	if err == nil && x.End != want.End {
		return nil, fmt.Errorf("%s is changing in the bucket", o.file.Name)
	}
	return x, err
}

func (b *Bucket) viewOf(whole *catalog.File) *logfile.View {
	return &logfile.View{Summary: whole.Summary.Summary, Location: b.wholeObject(whole), Size: whole.Object.End, Complete: true}
}

// wholeFiles yields the files of c that have not been purged, oldest first.
func (b *Bucket) wholeFiles(c *catalog.Catalog) iter.Seq[*catalog.File] {
	return func(yield func(*catalog.File) bool) {
		purgedBefore := b.purgedBefore.Load()
		for whole := range c.Files() {
			if whole.Number >= purgedBefore && !b.isOrphaned(whole) && !yield(whole) {
				return
			}
		}
	}
}

// FirstFreed returns the oldest whole file for which isLocal is false, or "".
func (b *Bucket) FirstFreed(isLocal func(name string) bool) string {
	for whole := range b.wholeFiles(b.catalog.Load()) {
		if !isLocal(whole.Name) {
			return whole.Name
		}
	}
	return ""
}

func (b *Bucket) hasFreed(local []localdir.Entry) bool {
	return b.FirstFreed(func(name string) bool {
		parsed, _ := binlog.ParseFileName(name)
		_, found := slices.BinarySearchFunc(local, parsed.Number, func(e localdir.Entry, number uint64) int { return cmp.Compare(e.Number, number) })
		return found
	}) != ""
}

// HasWhole implements fileset.Bucket.
func (b *Bucket) HasWhole(number uint64) bool {
	whole := b.catalog.Load().Whole(number)
	return whole != nil && !b.isOrphaned(whole)
}

// HasFile reports whether the bucket has all of the named file.
func (b *Bucket) HasFile(name string) bool {
	parsed, _ := binlog.ParseFileName(name)
	whole := b.catalog.Load().Whole(parsed.Number)
	return b.HasWhole(parsed.Number) && whole != nil && whole.Name == name && !slices.Contains(b.bound().Corrupt, catalog.FileKey(name))
}

// Fetch writes such a file, from its Format_description on.
func (b *Bucket) Fetch(ctx context.Context, name string, to io.Writer) error {
	parsed, _ := binlog.ParseFileName(name)
	content := b.open(ctx, parsed)
	defer content.Close()
	_, err := io.Copy(to, io.NewSectionReader(content, binlog.FirstOffset, b.catalog.Load().End(parsed.Number)-binlog.FirstOffset))
	return err
}

// Complete implements fileset.Bucket.
func (b *Bucket) Complete(old *logfile.List, files []*logfile.File, below uint64) []*logfile.File {
	return b.completeFrom(b.catalog.Load(), old, files, below)
}

func (b *Bucket) completeFrom(c *catalog.Catalog, old *logfile.List, files []*logfile.File, below uint64) []*logfile.File {
	byNumber := func(f *logfile.File, number uint64) int { return cmp.Compare(f.Number, number) }
	given := files
	for whole := range b.wholeFiles(c) {
		if _, found := slices.BinarySearchFunc(given, whole.Number, byNumber); !found && whole.Number < below {
			files = append(files, b.fileOf(whole, old.Named(whole.Name)))
		}
	}
	slices.SortFunc(files, func(f, g *logfile.File) int { return byNumber(f, g.Number) })
	return files
}

// fileOf returns the file for a whole object. That is known, which may be nil, if its readers can continue there.
func (b *Bucket) fileOf(whole *catalog.File, known *logfile.File) *logfile.File {
	at := b.wholeObject(whole)
	if known != nil && (known.View().Location == at || known.MoveToBucket(b.viewOf(whole))) {
		return known
	}
	return b.archive.NewFile(at.file, b.viewOf(whole))
}

// Adopt implements fileset.Bucket.
func (b *Bucket) Adopt(f *logfile.File) bool {
	whole := b.catalog.Load().Whole(f.Number)
	return whole != nil && f.Number >= b.purgedBefore.Load() && f.MoveToBucket(b.viewOf(whole))
}

// PrefetchAfter saves a reader that goes from file to file the wait for each.
func (b *Bucket) PrefetchAfter(f *logfile.File) {
	const maxFiles = 8
	l, c, budget := b.archive.List(), b.catalog.Load(), int64(2*objstore.ChunkSize)
	later := l.Files[l.After(f.Number):]
	for _, next := range later[:min(len(later), maxFiles)] {
		whole := c.Whole(next.Number)
		if budget <= 0 || whole == nil || !next.View().InBucket() {
			return
		}
		budget -= whole.Object.Size
		b.readerOf(context.Background(), whole.Object).Prefetch()
	}
}

// NotePurged implements fileset.Bucket.
func (b *Bucket) NotePurged(f *logfile.File) {
	b.purgedBefore.Store(max(f.Number+1, b.purgedBefore.Load()))
	// A purge must be able to free a full disk. At worst a crash brings files back.
	if err := b.rebind(func(*Binding) {}); err != nil {
		b.archive.Log.WithError(err).Debug("cannot record what is purged")
	}
}
