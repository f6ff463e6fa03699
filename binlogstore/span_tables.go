package binlogstore

import (
	"iter"

	"github.com/binlogd/binlogd/binlogstore/internal/index"
)

// MayHoldStatements reports whether the span may change tables that Tables does
// not list: by statements, in compressed payloads, or because it is not indexed.
func (s *Span) MayHoldStatements() bool { return s.block == nil || s.block.Has(index.Statements) }

// Tables yields the database and name of each table that the index lists for the
// span's row events. Every part of a large transaction has those of the whole.
func (s *Span) Tables() iter.Seq2[string, string] {
	return func(yield func(database, name string) bool) {
		if s.block == nil {
			return
		}
		for _, id := range s.block.Tables {
			if table := s.index.Tables[id]; !yield(table.Database, table.Name) {
				return
			}
		}
	}
}
