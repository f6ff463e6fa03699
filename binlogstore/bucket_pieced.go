package binlogstore

import (
	"context"
	"errors"
	"slices"

	"github.com/binlogd/binlogd/binlogstore/internal/catalog"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
)

// A piecedFile is a file of which a bucket gets more every few seconds. It is indexed
// here, from the last piece that brings an index.
type piecedFile struct {
	*file
	builder *index.Builder
	tail    tail
	// lost are the pieces that have been passed over as damage.
	lost []catalog.Piece
}

// newPiecedFile goes on with a file that is known whole, and has grown since. One that
// now ends earlier is another file, since what it had may come again in the next.
func (a *Archive) newPiecedFile(name string, end int64) *piecedFile {
	f := a.listing.Load().named(name)
	if f == nil || f.view.Load().End > end {
		return a.blankPiecedFile(name)
	}
	f.active.Store(true)
	return &piecedFile{file: f, builder: &index.Builder{}}
}

func (a *Archive) blankPiecedFile(name string) *piecedFile {
	parsed, _ := parseFileName(name)
	f := &file{fileName: parsed, archive: a}
	f.view.Store(emptyView(storedFile{path: a.bucket.url + "/open/" + name}))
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
