package remote

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/catalog"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/binlogstore/internal/sidecar"
)

// encryptingTurn is how long old objects are encrypted before new files get their turn again.
const encryptingTurn = 5 * time.Second

// put stores an object, encrypted if the archive is, and completes piece. fill sets its plain sizes.
func (u *Uploader) put(ctx context.Context, piece *catalog.Piece, replaces string, limit int64, fill func(io.Writer) error) (err error) {
	piece.Tag, err = u.bucket.store.Put(ctx, piece.Key, replaces, limit, func(to io.Writer) error {
		header, size, err := u.archive.Keys.Encrypt(to, fill)
		piece.SetEncrypted(header, size)
		return err
	})
	return err
}

// needsEncrypting reports whether an object is in plain text, and should not be.
func (u *Uploader) needsEncrypting(p catalog.Piece) bool {
	return u.archive.Keys != nil && p.Header == ""
}

// EncryptObjects replaces whole files that were uploaded before the archive was encrypted. The new object
// has another key, and the old one is deleted once the head leads to that.
func (u *Uploader) EncryptObjects(ctx context.Context) (failure error) {
	c := u.publisher.Wanted()
	if c == nil || u.archive.Keys == nil {
		return nil
	}
	deadline := time.Now().Add(encryptingTurn)
	for whole := range c.Files() {
		if f := u.archive.List().Named(whole.Name); f != nil && u.needsEncrypting(whole.Object) && time.Now().Before(deadline) {
			if err := u.encryptObject(ctx, f, whole); err != nil && !f.Removed() {
				failure = cmp.Or(failure, fmt.Errorf("cannot encrypt %s in the bucket: %w", f.Name, err))
			}
		}
	}
	if committed, _ := u.publisher.Committed(); committed != u.publisher.Wanted() {
		return cmp.Or(u.Commit(ctx), failure)
	}
	return failure
}

func (u *Uploader) encryptObject(ctx context.Context, f *logfile.File, whole *catalog.File) error {
	for kind, piece := range whole.Sidecars { // which go with the old object
		if content, err := u.bucket.ReadObject(ctx, piece); err == nil {
			_ = u.archive.Sidecars.Write(f.Name, sidecar.Kind(kind), content) // their loss changes no result
		}
	}
	if _, err := f.Whole(ctx); err != nil {
		return err
	}
	if _, err := u.upload(ctx, u.publisher.Wanted(), f); err != nil {
		return err
	}
	u.NoteSidecar(f.Name)
	return u.SendSidecars(ctx)
}

// KeyUsage counts the objects by the ID of their key, which is empty for those in plain text. b may be nil.
func (b *Bucket) KeyUsage() map[string]int {
	if b == nil {
		return map[string]int{}
	}
	return b.catalog.Load().KeyUsage()
}

// checkKeys refuses a catalog with an object that cannot be decrypted.
func (b *Bucket) checkKeys(c *catalog.Catalog) error {
	for id := range c.KeyUsage() {
		if err := b.archive.Keys.Require(id); err != nil {
			return fmt.Errorf("%s: %w", b.url, err)
		}
	}
	return nil
}
