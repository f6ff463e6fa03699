package remote

import (
	"context"
	"io"

	"github.com/binlogd/binlogd/binlogstore/internal/catalog"
	"github.com/binlogd/binlogd/binlogstore/internal/sidecar"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// NoteSidecar has a file's sidecars of the kinds in [sidecar.Uploaded] follow it into the bucket.
func (u *Uploader) NoteSidecar(name string) { u.newSidecars.Store(name, true) }

// SendSidecars uploads those that have been noted and, the first time, any that the bucket lacks.
func (u *Uploader) SendSidecars(ctx context.Context) (err error) {
	if !u.listedSidecars {
		u.listedSidecars = true
		for _, kind := range sidecar.Uploaded {
			for _, name := range u.archive.Sidecars.List(kind) {
				u.NoteSidecar(name)
			}
		}
	}
	c := u.publisher.Wanted()
	if c == nil {
		return catalog.ErrUnclaimed
	}
	u.newSidecars.Range(func(noted, _ any) bool {
		name, _ := binlog.ParseFileName(noted.(string))
		if whole := c.Whole(name.Number); whole != nil {
			err = u.sendSidecarsOf(ctx, whole)
		} else if u.archive.List().Named(name.Name) != nil {
			return true // it is still to be uploaded
		}
		if err == nil {
			u.newSidecars.Delete(noted)
		}
		return err == nil
	})
	return err
}

func (u *Uploader) sendSidecarsOf(ctx context.Context, whole *catalog.File) error {
	for _, kind := range sidecar.Uploaded {
		if _, sent := whole.Sidecars[string(kind)]; sent {
			continue
		}
		content, err := u.archive.Sidecars.ReadAll(whole.Name, kind)
		if err != nil { // it has not been built
			continue
		}
		piece := catalog.Piece{Key: catalog.NewSidecarKey(whole.Name, string(kind)), Size: int64(len(content))}
		err = u.put(ctx, &piece, "", piece.Size, func(to io.Writer) error {
			_, err := to.Write(content)
			return err
		})
		if err != nil {
			return u.bucket.errUpload(err)
		}
		if err := u.publisher.Stage(func(c *catalog.Catalog) *catalog.Catalog { return c.WithSidecar(whole.Number, string(kind), piece) }); err != nil {
			return err
		}
	}
	return nil
}

// Sidecar returns the object of a file's sidecar, if the bucket has it. b may be nil.
func (b *Bucket) Sidecar(name string, kind sidecar.Kind) (_ catalog.Piece, found bool) {
	if b == nil || b.catalog.Load() == nil {
		return catalog.Piece{}, false
	}
	parsed, _ := binlog.ParseFileName(name)
	whole := b.catalog.Load().Whole(parsed.Number)
	if whole == nil || b.isOrphaned(whole) {
		return catalog.Piece{}, false
	}
	piece, found := whole.Sidecars[string(kind)]
	return piece, found
}

// ReadObject returns the bytes of a small object.
func (b *Bucket) ReadObject(ctx context.Context, piece catalog.Piece) ([]byte, error) {
	object := b.readerOf(ctx, piece)
	defer object.Release()
	stored, err := io.ReadAll(io.NewSectionReader(object, 0, piece.Size))
	if err != nil {
		return nil, err
	}
	return b.archive.Keys.Unseal(stored)
}
