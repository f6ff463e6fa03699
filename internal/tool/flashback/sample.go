package flashback

import (
	"maps"
	"slices"

	"github.com/binlogd/binlogd/internal/rowchange"
)

// In a table without a key, inserting a row again would succeed. So the script first counts a few of
// the rows whose number it changes, and stops unless there are as many as the archive shows.
const sampleSize, maxTallied = 16, 1 << 12

// A countedRow is an image with a number of rows.
type countedRow struct {
	image rowchange.Image
	count int
}

// A sample has the hashes of the rows to count.
type sample map[uint64]bool

// tally counts how often the undo adds each row, less how often it removes it.
func (t *undoTable) tally(c *rowchange.Change) {
	if t.added == nil {
		t.added = map[uint64]*countedRow{}
	}
	for i, image := range [...]rowchange.Image{c.Before, c.After} {
		hash, known := t.key.Hash(image)
		row := t.added[hash]
		if !known || row == nil && len(t.added) == maxTallied {
			continue
		} else if row == nil {
			row = &countedRow{image: t.Clone(image)}
			t.added[hash] = row
		}
		if row.count += 1 - 2*i; row.count == 0 {
			delete(t.added, hash)
		}
	}
}

// countSamples chooses the rows at the end of one pass, and has their counts at the end of the next.
func (s *scanner) countSamples() {
	for _, t := range s.tables {
		hashes := slices.Sorted(maps.Keys(t.added))
		for _, hash := range hashes[:min(len(hashes), sampleSize)] {
			if s.samples[t.Number] == nil {
				s.samples[t.Number] = &sample{}
			}
			if chosen := *s.samples[t.Number]; !chosen[hash] {
				chosen[hash], s.fromOrigin = true, true
				s.reader.Repeat()
			}
			image := t.added[hash].image
			t.counts = append(t.counts, countedRow{image, s.cascades.Count(t.Table, image)})
		}
	}
}

func (s *scanner) isSampled(t *rowchange.Table, image rowchange.Image) bool {
	chosen := s.samples[t.Number]
	if chosen == nil {
		return false
	}
	hash, _ := s.related[t].key.Hash(image)
	return (*chosen)[hash]
}
