package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/binlogd/binlogd/binlogstore/internal/catalog"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/binlogstore/internal/objstore"
	"github.com/binlogd/binlogd/binlogstore/internal/seekable"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// bucketContent reads a file from whichever objects hold it at the moment: pieces
// are merged, and in the end replaced by the whole.
type bucketContent struct {
	// ctx bounds the waits of a read, and may be changed between reads.
	ctx    context.Context
	file   binlog.FileName
	bucket *Bucket

	piece  catalog.Piece
	object *objstore.Reader
	// packed is the object, decrypted.
	packed io.ReaderAt
	table  *seekable.Table
	frames *seekable.Reader // nil unless piece is open
}

func (b *Bucket) readerOf(ctx context.Context, p catalog.Piece) *objstore.Reader {
	return b.cache.NewReader(ctx, objstore.Range{Key: p.Key, Version: p.Tag, Size: p.Size}, p.Trailer)
}

func (c *bucketContent) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) && err == nil {
		at := offset + int64(n)
		err = c.withPiece(at, func() error {
			wanted := p[n:][:min(int64(len(p)-n), c.piece.End-at)]
			_, err := c.frames.ReadAt(wanted, at-c.piece.Start)
			if err == nil {
				n += len(wanted)
			}
			return err
		})
	}
	return n, err
}

// indexAt returns the index in the object that holds offset.
func (c *bucketContent) indexAt(offset int64) (x *index.Index, err error) {
	err = c.withPiece(offset, func() error {
		annex, err := c.table.Annex(c.packed)
		if err != nil {
			return err
		}
		if x, err = index.Read(bytes.NewReader(annex)); err != nil || x.End != c.piece.End {
			return fmt.Errorf("%w (its index is invalid)", localdir.ErrDecompress)
		}
		return nil
	})
	return x, err
}

// withPiece opens the object that holds offset, and reads it. One that fails is lost
// only if it fails again, though a head read in between still leads to it.
func (c *bucketContent) withPiece(offset int64, read func() error) error {
	const tries = 5
	known, failedBefore := c.bucket.catalog.Load(), catalog.Piece{}
	for try := range tries {
		piece, found := known.Locate(c.file.Number, offset)
		switch _, newest := known.Newest(); {
		case found && piece.Key == "":
			return logfile.LostError{Message: "it was damaged before it could be uploaded"}
		case found:
			err := c.open(piece)
			if err == nil {
				err = read()
			}
			if !catalog.IsLoss(err) {
				return err
			}
			_ = c.Close()
			c.bucket.cache.Forget(piece.Key)
			if piece == failedBefore && known.Replacing != piece.Key {
				return c.lost(piece, err)
			}
		case try > 0 && known.End(c.file.Number) == 0 && c.file.Number < max(newest, known.PurgedBefore):
			return logfile.Removed(c.file.Name)
		}
		var err error
		if known, err = c.bucket.readCatalog(c.ctx); err != nil {
			return err
		}
		failedBefore = piece
	}
	return fmt.Errorf("%s is changing in the bucket", c.file.Name)
}

func (c *bucketContent) lost(piece catalog.Piece, cause error) error {
	if errors.Is(cause, objstore.ErrMissing) {
		return logfile.LostError{Message: cause.Error()}
	}
	return logfile.LostError{Message: fmt.Sprintf("%s/%s cannot be read: %v", c.bucket.url, piece.Key, cause)}
}

func (c *bucketContent) open(piece catalog.Piece) (err error) {
	if c.frames != nil && c.piece == piece {
		c.object.Context = c.ctx
		return nil
	}
	_ = c.Close()
	c.piece, c.object = piece, c.bucket.readerOf(c.ctx, piece)
	var size int64
	if c.packed, size, err = c.bucket.store.Decrypt(c.object, piece); err != nil {
		return err
	}
	if c.table, err = seekable.ReadTable(c.packed, size); err != nil {
		return err
	}
	if c.table.Size() != piece.End-piece.Start {
		return fmt.Errorf("%w (it is not of the size that the catalog gives)", localdir.ErrDecompress)
	}
	c.frames = seekable.NewReader(c.packed, c.table)
	return nil
}

// Release implements framer.
func (c *bucketContent) Release() {
	if c.frames != nil {
		c.frames.Release()
	}
	if c.object != nil {
		c.object.Release()
	}
}

func (c *bucketContent) Close() error {
	c.Release()
	c.object, c.packed, c.table, c.frames = nil, nil, nil, nil
	return nil
}

func (b *Bucket) open(ctx context.Context, name binlog.FileName) *bucketContent {
	return &bucketContent{ctx: ctx, file: name, bucket: b}
}

// SetContext has the reads that follow end with ctx.
func (c *bucketContent) SetContext(ctx context.Context) { c.ctx = ctx }
