package rowindex

import (
	"context"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/codec"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/internal/where"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Query says which rows of one table are wanted.
type Query struct {
	// alternatives is nil if all are.
	alternatives [][]term
}

// A term has the hashes of the values of which a column must have one.
type term struct {
	// signature is as in a layout.
	signature string
	hashes    []uint64
}

// AllRows is the query for a whole table.
var AllRows = &Query{}

// NewQuery returns the query for the rows that meet all terms of any one alternative.
func NewQuery(logged *rows.Table, alternatives ...[]where.Term) *Query {
	q := &Query{alternatives: [][]term{}}
	var scratch []byte
	for _, terms := range alternatives {
		var hashed []term
		for _, t := range terms {
			k := newKeyColumn(logged, t.Column)
			one := term{signature: string(binary.LittleEndian.AppendUint64(nil, k.signature))}
			for i := range t.Values {
				one.hashes = append(one.hashes, k.hash(&scratch, &t.Values[i]))
			}
			hashed = append(hashed, one)
		}
		q.alternatives = append(q.alternatives, hashed)
	}
	return q
}

func (q *Query) mayMatch(l layout, f filter) bool {
	rulesOut := func(t term) bool { return l.indexes(t.signature) && !slices.ContainsFunc(t.hashes, f.mayHave) }
	return q.alternatives == nil || slices.ContainsFunc(q.alternatives, func(terms []term) bool { return !slices.ContainsFunc(terms, rulesOut) })
}

func (l layout) indexes(signature string) bool {
	for rest := l.columns; len(rest) >= len(signature); rest = rest[len(signature):] {
		if strings.HasPrefix(rest, signature) {
			return true
		}
	}
	return false
}

// A Search decides which spans of an archive need not be read. It belongs to one goroutine.
type Search struct {
	Archive *binlogstore.Archive
	// QueryFor returns what is wanted of the table with a name at a position, or nil for nothing.
	QueryFor func(name table.Name, at binlog.Position) *Query

	file  string
	index *index
}

// Skips reports whether a span has neither a wanted row nor a statement. It reads a row index only
// if the block index does not tell.
func (s *Search) Skips(ctx context.Context, span *binlogstore.Span) bool {
	undecided := span.MayHoldStatements()
	for database, name := range span.Tables() {
		q := s.QueryFor(table.Name{Database: database, Name: name}, span.Position)
		if q == AllRows {
			return false
		}
		undecided = undecided || q != nil
	}
	if !undecided {
		return true
	}
	e := s.indexOf(ctx, span.Position.File).entryOf(span)
	if e == nil || e.opaque {
		return false
	}
	for numbers := codec.NewReader(e.layouts); numbers.Len() > 0; {
		l := s.index.layouts[numbers.Uvarint()]
		if q := s.QueryFor(l.name, span.Position); q != nil && q.mayMatch(l, e.filter) {
			return false
		}
	}
	return true
}

func (s *Search) indexOf(ctx context.Context, file string) *index {
	if file != s.file {
		stored, err := s.Archive.ReadSidecar(ctx, file, binlogstore.SidecarRows)
		if err != nil {
			stored, _ = s.Archive.ReadSidecar(ctx, file, binlogstore.SidecarOpenRows) // a missing one is empty
		}
		s.file, s.index = file, decodeIndex(stored)
	}
	return s.index
}

// ByConditions returns a QueryFor that wants the rows which meet conditions, of the tables that are selected.
// history may be nil if there are no conditions.
func ByConditions(ctx context.Context, history *schema.History, version binlog.ServerVersion, conditions where.Conditions,
	selects func(table.Name) bool,
) func(table.Name, binlog.Position) *Query {
	queries := map[*table.Definition]*Query{}
	return func(name table.Name, at binlog.Position) *Query {
		switch {
		case !selects(name):
			return nil
		case len(conditions) == 0 || history.Extend(ctx, at) != nil: // reading the rows reports that
			return AllRows
		}
		t, _ := history.Table(name, at)
		q, known := queries[t.Definition]
		if !known {
			q = queryOf(t.Definition, version, conditions)
			queries[t.Definition] = q
		}
		return q
	}
}

func queryOf(d *table.Definition, version binlog.ServerVersion, conditions where.Conditions) *Query {
	if d == nil || !d.HasCollations() {
		return AllRows
	}
	logged, err := d.TableMap(version, nil)
	if err != nil {
		return AllRows
	}
	if terms := conditions.ForMap(logged, d).Terms; terms != nil {
		return NewQuery(logged, terms)
	}
	return nil
}
