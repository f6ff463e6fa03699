package catalog

import (
	"maps"
	"slices"
)

func (c *Catalog) clone() *Catalog {
	next := *c
	next.Pages, next.Open, next.dropped = slices.Clone(c.Pages), slices.Clone(c.Open), slices.Clip(c.dropped)
	return &next
}

func (c *Catalog) drop(key string) {
	if key != "" {
		c.dropped = append(c.dropped, key)
	}
}

func (c *Catalog) rewritePage(i int, files []*File) {
	c.drop(c.Pages[i].Key)
	c.Pages[i] = Page{First: c.Pages[i].First, files: files}
}

// WithFile adds a whole file, in the place of any other form of it.
func (c *Catalog) WithFile(f *File) *Catalog {
	next := c.WithPieces(&Open{Number: f.Number})
	i, found := next.findPage(f.Number)
	if !found {
		next.Pages = slices.Insert(next.Pages, i, Page{First: f.Number - f.Number%pageFiles})
	}
	files := slices.Clone(next.Pages[i].files)
	if j, found := next.Pages[i].find(f.Number); found {
		if next.dropSidecars(files[j]); files[j].Object.Key != f.Object.Key {
			next.drop(files[j].Object.Key)
		}
		files[j] = f
	} else {
		files = slices.Insert(files, j, f)
	}
	next.rewritePage(i, files)
	if next.Replacing == f.Object.Key {
		next.Replacing = ""
	}
	return next
}

// withFilesOf adds the whole files of known that c lacks and has not purged.
func (c *Catalog) withFilesOf(known *Catalog) *Catalog {
	for f := range known.Files() {
		if f.Number >= c.PurgedBefore && c.Whole(f.Number) == nil && c.End(f.Number) <= f.Object.End {
			c = c.WithFile(f)
		}
	}
	return c
}

// WithPieces gives a file other pieces, or none.
func (c *Catalog) WithPieces(o *Open) *Catalog {
	next := c.clone()
	i, found := next.findOpen(o.Number)
	if found {
		for _, p := range next.Open[i].Pieces {
			if !slices.Contains(o.Pieces, p) {
				next.drop(p.Key)
			}
		}
		next.Open = slices.Delete(next.Open, i, i+1)
	}
	if len(o.Pieces) > 0 {
		next.Open = slices.Insert(next.Open, i, o)
	}
	return next
}

// WithReplacing announces that a whole file's object is about to be written over.
func (c *Catalog) WithReplacing(key string) *Catalog {
	next := c.clone()
	next.Replacing = key
	return next
}

// WithState returns c itself if that is its state already.
func (c *Catalog) WithState(state map[string]string) *Catalog {
	if c.State != nil && maps.Equal(state, c.State) {
		return c
	}
	next := c.clone()
	next.drop(next.StateKey)
	next.StateKey, next.State = "", state
	return next
}

// hasBefore reports whether there is a file numbered below number.
func (c *Catalog) hasBefore(number uint64) bool {
	for f := range c.Files() {
		if f.Number < number {
			return true
		}
		break
	}
	return len(c.Open) > 0 && c.Open[0].Number < number
}

// WithoutBefore purges the files numbered below number. It returns c itself if there are none.
func (c *Catalog) WithoutBefore(number uint64) *Catalog {
	if !c.hasBefore(number) {
		return c
	}
	next := c.clone()
	for len(next.Open) > 0 && next.Open[0].Number < number {
		next = next.WithPieces(&Open{Number: next.Open[0].Number})
	}
	next.dropFiles(func(p Page) (dropped, kept []*File) {
		i, _ := p.find(number)
		return p.files[:i], p.files[i:]
	})
	next.PurgedBefore = max(next.PurgedBefore, number)
	return next
}

// WithoutFrom drops the files from a number on.
func (c *Catalog) WithoutFrom(number uint64) *Catalog {
	next := c.clone()
	for _, o := range c.Open {
		if o.Number >= number {
			next = next.WithPieces(&Open{Number: o.Number})
		}
	}
	next.dropFiles(func(p Page) (dropped, kept []*File) {
		i, _ := p.find(number)
		return p.files[i:], p.files[:i:i]
	})
	return next
}

func (c *Catalog) dropFiles(split func(Page) (dropped, kept []*File)) {
	for i, p := range c.Pages {
		dropped, kept := split(p)
		for _, f := range dropped {
			c.drop(f.Object.Key)
			c.dropSidecars(f)
		}
		if len(dropped) > 0 {
			c.rewritePage(i, kept)
		}
	}
	c.Pages = slices.DeleteFunc(c.Pages, func(p Page) bool { return len(p.files) == 0 })
}
