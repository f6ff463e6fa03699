package remote

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"

	"github.com/binlogd/binlogd/binlogstore/internal/catalog"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/manifest"
	"github.com/binlogd/binlogd/binlogstore/internal/objstore"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/klauspost/compress/zstd"
)

// moveOrphans does in the bucket what has been done in the directory. It uploads the orphans' own files, and
// then in one commit replaces the file that was cut and drops the later ones. The caller holds sendingPieces.
func (u *Uploader) moveOrphans(ctx context.Context) error {
	m := u.archive.Manifest()
	switch last := m.LastOrphans(); {
	case u.hasMovedOrphans(m):
		return nil
	case last.Unfinished:
		return errors.New("orphans are being set aside")
	}
	for _, o := range slices.Backward(m.Orphans) {
		if err := u.sendOrphans(ctx, o); err != nil {
			return err
		}
	}
	for _, o := range slices.Backward(m.Orphans) {
		if err := u.dropOrphans(ctx, o); err != nil {
			return err
		}
	}
	u.movedOrphans.Store(int64(len(m.Orphans)))
	return u.Commit(ctx)
}

func (u *Uploader) hasMovedOrphans(m *manifest.Manifest) bool {
	return u.movedOrphans.Load() == int64(len(m.AllOrphans()))
}

// sendOrphans does nothing for those whose files have been removed from the directory.
func (u *Uploader) sendOrphans(ctx context.Context, o manifest.Orphans) error {
	dir := u.archive.Dir.OrphansPath(o.Name)
	names, _ := u.archive.FS.List(dir)
	for _, name := range names {
		stored, err := localdir.Stat(u.archive.FS, filepath.Join(dir, name))
		if _, numbered := binlog.ParseFileName(name); err != nil || !numbered {
			continue
		}
		plainKey := catalog.OrphansKey(o.Name, name)
		piece := catalog.Piece{Key: u.bucket.store.ObjectKey(plainKey)}
		if _, err = u.bucket.store.Stat(ctx, piece.Key); errors.Is(err, objstore.ErrMissing) {
			err = u.put(ctx, &piece, "", stored.Size, func(to io.Writer) error { return u.compress(to, stored) })
		}
		if err == nil && piece.Key != plainKey { // from before the archive was encrypted
			err = u.bucket.store.Delete(ctx, plainKey)
		}
		if err != nil {
			return u.bucket.errUpload(err)
		}
	}
	return nil
}

func (u *Uploader) compress(to io.Writer, stored localdir.File) error {
	content, err := u.archive.FS.Open(stored.Path)
	if err != nil {
		return err
	}
	defer content.Close()
	frames, err := zstd.NewWriter(to, zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	_, err = io.Copy(frames, io.NewSectionReader(content, 0, stored.Size))
	return errors.Join(err, frames.Close())
}

func (u *Uploader) dropOrphans(ctx context.Context, o manifest.Orphans) error {
	c := u.publisher.Wanted()
	if c == nil {
		return catalog.ErrUnclaimed
	}
	name, number := c.Newest()
	if !o.Covers(binlog.Position{File: name, Offset: c.End(number)}) {
		return nil
	}
	cut, _ := binlog.ParseFileName(o.Cut.File)
	rest := &catalog.Open{Name: cut.Name, Number: cut.Number}
	if f := u.archive.List().Named(cut.Name); f != nil { // unless it has been purged
		v, x, err := f.Load(ctx)
		if err != nil {
			return err
		}
		if same, err := u.continues(c, f, v); err != nil || same && number == cut.Number {
			return err // what follows the cut there is the Rotate event
		}
		if rest, err = u.packPiece(ctx, f, x, nil); err != nil {
			return err
		}
	}
	return u.publisher.Stage(func(c *catalog.Catalog) *catalog.Catalog { return c.WithoutFrom(cut.Number).WithPieces(rest) })
}

// isOrphaned reports whether a whole file in the bucket is from before orphans were set aside, and has some.
func (b *Bucket) isOrphaned(whole *catalog.File) bool {
	_, found := b.archive.Manifest().OrphansAt(binlog.Position{File: whole.Name, Offset: whole.Object.End})
	return found && !whole.Summary.SkipsNumbers
}
