package catalog

import (
	"encoding/base64"
	"io"

	"github.com/binlogd/binlogd/binlogstore/internal/encryption"
	"github.com/binlogd/binlogd/binlogstore/internal/objstore"
)

// A Store is a bucket with the keys of its archive, which may be nil. The head and the pages have
// no row data and are never encrypted.
type Store struct {
	objstore.Store
	Keys *encryption.Keys
}

// encryptedSuffix ends the key of a whole file or a piece that is encrypted.
const encryptedSuffix = ".age"

// ObjectKey returns the key under which the result of FileKey or NewPieceKey is to be stored.
func (s Store) ObjectKey(key string) string {
	if s.Keys != nil {
		return key + encryptedSuffix
	}
	return key
}

// SetEncrypted gives a piece with plain sizes those of its age file, unless that has no header.
func (p *Piece) SetEncrypted(header []byte, size int64) {
	if header == nil {
		return
	}
	if p.Trailer > 0 {
		p.Trailer = size - encryption.ChunkOffset(header, p.Size-p.Trailer)
	}
	p.Header, p.Size = base64.StdEncoding.EncodeToString(header), size
	_, p.KeyID = encryption.Header(header)
}

// Decrypt returns the content of a piece's object, and its size.
func (s Store) Decrypt(object io.ReaderAt, p Piece) (io.ReaderAt, int64, error) {
	header, err := base64.StdEncoding.DecodeString(p.Header)
	if err != nil {
		return nil, 0, encryption.DamagedError{End: p.Size}
	}
	return s.Keys.Decrypt(object, p.Size, header)
}

// KeyUsage counts the objects by the ID of their key.
func (c *Catalog) KeyUsage() map[string]int {
	counts := map[string]int{}
	for f := range c.Files() {
		counts[f.Object.KeyID]++
		for _, p := range f.Sidecars {
			counts[p.KeyID]++
		}
	}
	for _, o := range c.Open {
		for _, p := range o.Pieces {
			if p.Key != "" {
				counts[p.KeyID]++
			}
		}
	}
	return counts
}
