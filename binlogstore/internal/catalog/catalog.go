// Package catalog says what a bucket holds of an archive.
//
//	head.json                      who writes, and the keys of all the rest
//	catalog/ID.json.zst            a page of whole files, or the state that cannot be derived
//	files/binlog.000041.zst        a whole file, with its index
//	sidecars/binlog.000041.ID.rows  data derived from a whole file
//	orphans/NAME/binlog.000001.zst  a file of orphans, which no catalog lists and nothing deletes
//	open/binlog.000042.START.ID.zst   a piece of a file that is not there whole yet
//
// An object counts only once the head leads to it, and the head is replaced only on
// the condition that it is the one last seen. So a reader always finds one consistent
// archive, and a writer that has been superseded can change nothing in it.
package catalog

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/binlogstore/internal/index"
)

const (
	headKey     = "head.json"
	pagesPrefix = "catalog/"
	filesPrefix = "files/"
	openPrefix  = "open/"

	// pageFiles consecutive numbers share a page.
	pageFiles = 512
)

// A Piece is one object: the plain bytes of a file from Start to End, as seekable zstd.
type Piece struct {
	// Key is empty for bytes that were damaged or deleted before they could be uploaded.
	Key   string `json:"key"`
	Start int64  `json:"start"`
	End   int64  `json:"end"`
	// Size counts the object's bytes, and Trailer those of its index and seek table.
	Size    int64 `json:"size"`
	Trailer int64 `json:"trailer"`
	// Indexed is whether it has the file's index up to End.
	Indexed bool   `json:"indexed,omitempty"`
	Tag     string `json:"etag,omitempty"`
	// Header is that of an encrypted object, in base64, which saves a request. KeyID is the ID in it.
	Header string `json:"age_header,omitempty"`
	KeyID  string `json:"key_id,omitempty"`
}

// A File is a binlog that is one object.
type File struct {
	Name    string  `json:"name"`
	Number  uint64  `json:"number"`
	Object  Piece   `json:"object"`
	Summary Summary `json:"summary"`
	// Sidecars are by their kind. Each is stored as it is.
	Sidecars map[string]Piece `json:"sidecars,omitempty"`
}

// A Summary is stored as the start of an index is, in base64.
type Summary struct{ *index.Summary }

// MarshalText implements encoding.TextMarshaler.
func (s Summary) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, s.EncodeSummary()), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Summary) UnmarshalText(text []byte) error {
	stored, err := base64.StdEncoding.AppendDecode(nil, text)
	if err == nil {
		s.Summary, _, err = index.ReadSummary(bytes.NewReader(stored))
	}
	return err
}

// An Open is a binlog that is in pieces, which follow one another from offset 0 and
// end between transactions.
type Open struct {
	Name   string  `json:"name"`
	Number uint64  `json:"number"`
	Pieces []Piece `json:"pieces"`
	// Last lets a writer check that its own file is the one that it is to continue.
	Last Range `json:"last"`
}

// A Range is some bytes of a file, and their CRC-32C.
type Range struct {
	Start    int64  `json:"start"`
	End      int64  `json:"end"`
	Checksum uint32 `json:"checksum"`
}

// End returns where the pieces end, and 0 for a nil Open.
func (o *Open) End() int64 {
	if o == nil || len(o.Pieces) == 0 {
		return 0
	}
	return o.Pieces[len(o.Pieces)-1].End
}

// UnknownLoss is the length of a piece without a key that stands for any number of bytes, or none.
const UnknownLoss = 1

// EndsLost reports whether the last piece has no key. It is false for a nil Open.
func (o *Open) EndsLost() bool { return o.End() > 0 && o.Pieces[len(o.Pieces)-1].Key == "" }

// KnownEnd returns the least size that the file can have.
func (o *Open) KnownEnd() int64 {
	if o.EndsLost() && o.Pieces[len(o.Pieces)-1].Start == o.End()-UnknownLoss {
		return o.End() - UnknownLoss
	}
	return o.End()
}

// A Page lists the whole files whose numbers lie from First to before First+512.
type Page struct {
	// Key is empty until the page has been stored.
	Key   string `json:"key"`
	First uint64 `json:"first"`
	files []*File
	// rebuilt is whether the object with that key is lost.
	rebuilt bool
}

// A Catalog is a head with all that it leads to. It never changes; the methods whose
// names begin with With return another.
type Catalog struct {
	Head
	// State has the archive's state files by name, and is nil if they are lost.
	State map[string]string
	// stateKeyID is that of the key with which they are stored.
	stateKeyID string
	// dropped are the keys that an earlier catalog had, for a Publisher to delete.
	dropped []string
}

// FileKey returns the key of a whole file that is not encrypted.
func FileKey(name string) string { return filesPrefix + name + ".zst" }

// OrphansKey is FileKey for a file of the named orphans.
func OrphansKey(orphans, name string) string { return "orphans/" + orphans + "/" + name + ".zst" }

// NewPieceKey returns a key that has never been used.
func NewPieceKey(name string, start int64) string {
	return fmt.Sprintf("%s%s.%015d.%s.zst", openPrefix, name, start, NewID())
}

func newPageKey() string { return pagesPrefix + NewID() + ".json.zst" }

// NewID returns 80 random bits as text.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }

// Files yields the whole files, oldest first.
func (c *Catalog) Files() iter.Seq[*File] {
	return func(yield func(*File) bool) {
		for _, p := range c.Pages {
			for _, f := range p.files {
				if !yield(f) {
					return
				}
			}
		}
	}
}

func (c *Catalog) findPage(number uint64) (int, bool) {
	return slices.BinarySearchFunc(c.Pages, number-number%pageFiles, func(p Page, first uint64) int { return cmp.Compare(p.First, first) })
}

func (p Page) find(number uint64) (int, bool) {
	return slices.BinarySearchFunc(p.files, number, func(f *File, n uint64) int { return cmp.Compare(f.Number, n) })
}

// leadsTo reports whether key is that of one of the whole files.
func (c *Catalog) leadsTo(key string) bool {
	_, number, isFile := fileOfKey(key)
	return isFile && c.Whole(number) != nil && c.Whole(number).Object.Key == key
}

// Whole returns nil unless the file is there whole.
func (c *Catalog) Whole(number uint64) *File {
	if i, found := c.findPage(number); found {
		if j, found := c.Pages[i].find(number); found {
			return c.Pages[i].files[j]
		}
	}
	return nil
}

func (c *Catalog) findOpen(number uint64) (int, bool) {
	return slices.BinarySearchFunc(c.Open, number, func(o *Open, n uint64) int { return cmp.Compare(o.Number, n) })
}

// InPieces returns nil unless the file is in pieces. One that is also there whole
// has grown since.
func (c *Catalog) InPieces(number uint64) *Open {
	if i, found := c.findOpen(number); found {
		return c.Open[i]
	}
	return nil
}

// End returns how much of a file there is.
func (c *Catalog) End(number uint64) int64 {
	end := c.InPieces(number).End()
	if f := c.Whole(number); f != nil {
		end = max(end, f.Object.End)
	}
	return end
}

// Newest returns the last file, whole or not, and "" if there is none.
func (c *Catalog) Newest() (name string, number uint64) {
	for _, p := range slices.Backward(c.Pages) {
		if n := len(p.files); n > 0 {
			name, number = p.files[n-1].Name, p.files[n-1].Number
			break
		}
	}
	if n := len(c.Open); n > 0 && c.Open[n-1].Number >= number {
		return c.Open[n-1].Name, c.Open[n-1].Number
	}
	return name, number
}

// OldestKey returns that of the first whole file or else of the first piece, or "".
func (c *Catalog) OldestKey() string {
	for f := range c.Files() {
		return f.Object.Key
	}
	if len(c.Open) > 0 {
		return c.Open[0].Pieces[0].Key
	}
	return ""
}

// Locate returns the object that holds a byte of a file.
func (c *Catalog) Locate(number uint64, offset int64) (Piece, bool) {
	if f := c.Whole(number); f != nil && offset < f.Object.End {
		return f.Object, true
	}
	if o := c.InPieces(number); offset < o.End() {
		return o.Pieces[slices.IndexFunc(o.Pieces, func(p Piece) bool { return offset < p.End })], true
	}
	return Piece{}, false
}

// sizes returns the key of each object that c leads to, with its size if that is known.
func (c *Catalog) sizes() map[string]int64 {
	sizes := map[string]int64{c.StateKey: 0}
	for _, p := range c.Pages {
		sizes[p.Key] = 0
	}
	for f := range c.Files() {
		sizes[f.Object.Key] = f.Object.Size
		for _, p := range f.Sidecars {
			sizes[p.Key] = p.Size
		}
	}
	for _, o := range c.Open {
		for _, p := range o.Pieces {
			sizes[p.Key] = p.Size
		}
	}
	delete(sizes, "")
	return sizes
}

// Usage returns the number of files, and the size of their objects.
func (c *Catalog) Usage() (files int, bytes int64) {
	for f := range c.Files() {
		files, bytes = files+1, bytes+f.Object.Size
		for _, p := range f.Sidecars {
			bytes += p.Size
		}
	}
	for _, o := range c.Open {
		if c.Whole(o.Number) == nil {
			files++
		}
		bytes += o.Size()
	}
	return files, bytes
}

// Size returns that of all the pieces' objects.
func (o *Open) Size() (bytes int64) {
	for _, p := range o.Pieces {
		bytes += p.Size
	}
	return bytes
}
