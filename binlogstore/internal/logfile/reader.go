package logfile

import (
	"context"
	"errors"
	"io"

	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Reader reads and verifies the blocks of one file.
type Reader struct {
	file    *File
	content localdir.Content
	// verifier verifies oversized blocks ahead of content, so that neither has to go
	// back in a compressed file.
	verifier localdir.Content
	// inode is the one that the file had when content was opened.
	inode vfs.Inode

	buffer *localdir.Buffer
	ahead  []byte // what has been read, from at on
	at     int64
}

// Open is a no-op if the file is open. Once a local one is, purging it does no harm.
func (r *Reader) Open(f *File) (err error) {
	if r.content == nil {
		r.file, r.inode = f, f.View().Disk().Inode
		r.content, err = f.Open()
	}
	return err
}

// reopen reports whether a mismatch came from a file that has been replaced since it
// was opened, as by a repair. The reader then has the new one.
func (r *Reader) reopen(mismatch error) bool {
	if !localdir.IsMismatch(mismatch) {
		return false
	}
	if r.file.View().Disk().Inode == r.inode || r.file.Removed() {
		return false
	}
	var fresh Reader
	if fresh.Open(r.file) != nil {
		return false
	}
	r.Close()
	*r = fresh
	return true
}

// Within has the reads that follow, if they wait for a bucket, end with ctx.
func (r *Reader) Within(ctx context.Context) *Reader {
	if waiting, ok := r.content.(interface{ SetContext(ctx context.Context) }); ok {
		waiting.SetContext(ctx)
	}
	return r
}

// Framed reports whether damage to the stored bytes stays within its frame.
func (r *Reader) Framed() bool {
	_, ok := r.content.(localdir.Framer)
	return ok
}

// Read returns block i of x, which is not oversized. The bytes are good until
// the next call.
func (r *Reader) Read(x *index.Index, i int) ([]byte, error) {
	data, err := r.readOnce(x, i)
	if err != nil && r.reopen(err) {
		return r.readOnce(x, i)
	}
	return data, err
}

func (r *Reader) readOnce(x *index.Index, i int) ([]byte, error) {
	b := x.Block(i)
	if b.Offset < r.at || b.End > r.at+int64(len(r.ahead)) {
		if err := r.fill(b.Offset, r.readAheadEnd(x, i)); err != nil && b.End > r.at+int64(len(r.ahead)) {
			return nil, err
		}
	}
	data := r.ahead[b.Offset-r.at : b.End-r.at]
	if index.Checksum(0, data) != b.Checksum {
		r.ahead = nil
		return nil, binlog.ErrChecksum
	}
	return data, nil
}

// readAheadEnd returns how far to read for block i: that block alone after a
// seek, else all that fit.
func (r *Reader) readAheadEnd(x *index.Index, i int) int64 {
	start, end := x.Block(i).Offset, x.Block(i).End
	if len(r.ahead) == 0 || start != r.at+int64(len(r.ahead)) {
		return end
	}
	for i++; i < x.Len() && x.Block(i).End-start <= localdir.BufferSize && !x.Block(i).Has(index.Oversized|index.Damaged); i++ {
		end = x.Block(i).End
	}
	return end
}

func (r *Reader) fill(offset, end int64) error {
	if r.buffer == nil {
		r.buffer = localdir.TakeBuffer()
	}
	space := r.buffer[:]
	if end-offset > localdir.BufferSize {
		space = make([]byte, end-offset)
	}
	n, err := r.content.ReadAt(space[:end-offset], offset)
	r.ahead, r.at = space[:n], offset
	index.ClearInUse(r.ahead, offset)
	return err
}

// errChanged is the error for a block that was valid, and is not a moment later.
var errChanged = errors.New("the file changed while it was being read")

// Stream writes an oversized block to w, having first read all of it to verify
// it: an event that has begun to go out cannot be followed by an error.
func (r *Reader) Stream(b *index.Block, w io.Writer) (err error) {
	if !localdir.IsSequential(r.content) {
		err = StreamBlock(r.content, b, io.Discard)
	} else if err = r.openVerifier(); err == nil {
		err = StreamBlock(r.verifier, b, io.Discard)
	}
	if err != nil && r.reopen(err) {
		return r.Stream(b, w)
	}
	if err != nil || w == io.Discard {
		return err
	}
	if err = StreamBlock(r.content, b, w); localdir.IsMismatch(err) {
		return errChanged
	}
	return err
}

func (r *Reader) openVerifier() (err error) {
	if r.verifier == nil {
		r.verifier, err = r.file.Open()
	}
	return err
}

// StreamBlock writes a block to w in pieces, the last only if all was valid.
func StreamBlock(from io.ReaderAt, b *index.Block, w io.Writer) error {
	buf := localdir.TakeBuffer()
	defer localdir.Buffers.Put(buf)
	sum := uint32(0)
	for offset := b.Offset; offset < b.End; offset += localdir.BufferSize {
		piece := buf[:min(b.End-offset, localdir.BufferSize)]
		if n, err := from.ReadAt(piece, offset); n < len(piece) {
			return err
		}
		index.ClearInUse(piece, offset)
		if sum = index.Checksum(sum, piece); offset+localdir.BufferSize >= b.End && sum != b.Checksum {
			return binlog.ErrChecksum
		}
		if _, err := w.Write(piece); err != nil {
			return WriteError{err}
		}
	}
	return nil
}

// A WriteError is the destination's error, kept from being taken for the
// file's.
type WriteError struct{ Cause error }

func (e WriteError) Error() string { return e.Cause.Error() }

// Release gives back the buffer while the reader is idle.
func (r *Reader) Release() {
	if r.buffer != nil {
		localdir.Buffers.Put(r.buffer)
		r.buffer, r.ahead = nil, nil
		if frames, ok := r.content.(localdir.Framer); ok {
			frames.Release()
		}
	}
}

// Close releases the file and the buffer. The Reader can then be opened again.
func (r *Reader) Close() {
	r.Release()
	for _, c := range []localdir.Content{r.content, r.verifier} {
		if c != nil {
			_ = c.Close() // only read
		}
	}
	*r = Reader{}
}

// CopyVerified writes the file from an offset to the end of x, a block at a time.
func (f *File) CopyVerified(ctx context.Context, to io.Writer, x *index.Index, from int64) error {
	var r Reader
	defer r.Close()
	if err := r.Open(f); err != nil {
		return err
	}
	r.Within(ctx)
	for i := x.Find(from); i < x.Len(); i++ {
		b, err := x.Block(i), context.Cause(ctx)
		if err == nil && b.Has(index.Oversized) {
			err = r.Stream(b, to)
		} else if err == nil {
			var data []byte
			if data, err = r.Read(x, i); err == nil {
				_, err = to.Write(data[max(from-b.Offset, 0):])
				err = asWriteError(err)
			}
		}
		if written, ok := errors.AsType[WriteError](err); ok {
			return written.Cause
		} else if localdir.IsMismatch(err) {
			return f.MarkCorrupt(b, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func asWriteError(err error) error {
	if err == nil {
		return nil
	}
	return WriteError{err}
}

// ErrEnough is returned by a writer to end a copy once it has what it needs.
var ErrEnough = errors.New("enough")
