package catalog

import (
	"maps"
	"regexp"
	"slices"
)

const sidecarsPrefix = "sidecars/"

var sidecarKey = regexp.MustCompile(`^` + sidecarsPrefix + `[^/]+\.[a-z2-7]{16}\.[a-z]+$`)

// NewSidecarKey returns a key that has never been used. kind begins with a dot.
func NewSidecarKey(name, kind string) string { return sidecarsPrefix + name + "." + NewID() + kind }

// WithSidecar adds one to a whole file or, if the piece has no key, removes it.
func (c *Catalog) WithSidecar(number uint64, kind string, piece Piece) *Catalog {
	next := c.clone()
	old := c.Whole(number)
	if old == nil {
		next.drop(piece.Key)
		return next
	}
	f := new(*old)
	f.Sidecars = map[string]Piece{}
	maps.Copy(f.Sidecars, old.Sidecars)
	next.drop(old.Sidecars[kind].Key)
	if f.Sidecars[kind] = piece; piece.Key == "" {
		delete(f.Sidecars, kind)
	}
	i, _ := next.findPage(number)
	files := slices.Clone(next.Pages[i].files)
	files[slices.Index(files, old)] = f
	next.rewritePage(i, files)
	return next
}

func (c *Catalog) dropSidecars(f *File) {
	for _, piece := range f.Sidecars {
		c.drop(piece.Key)
	}
}

// withoutSidecars forgets those with some keys. Their loss changes no result.
func (c *Catalog) withoutSidecars(keys []string) *Catalog {
	for f := range c.Files() {
		for kind, piece := range f.Sidecars {
			if slices.Contains(keys, piece.Key) {
				c = c.WithSidecar(f.Number, kind, Piece{})
			}
		}
	}
	return c
}
