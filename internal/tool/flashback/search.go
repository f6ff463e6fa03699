package flashback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/hashmap"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/internal/tool/find"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A search is what one pass over the archive leaves for the next.
type search struct {
	archive *binlogstore.Archive
	history *schema.History
	reader  *rowchange.Reader
	bounds  *point.Bounds
	// large has the transactions that meet --min-rows, and is nil without that.
	large map[binlog.Position]bool

	// parents are the rows whose children are needed.
	parents hashmap.Set
	// fromOrigin is whether rows from before the range are needed.
	fromOrigin bool
	// followed has a name of each table whose changes are needed, by its number.
	followed map[int]table.Name
	// overwritten has the later changes that are undone because one of their cascades is.
	overwritten map[rowchange.Group]bool
	// causes has the parents whose changes are undone, for their cascades that MySQL 9.6 logs before them.
	causes map[cause]role
	// partlyUndone has the statements of which a later logged cascade may have an earlier one as its cause.
	partlyUndone map[rowchange.Statement]bool
	// samples has the rows that are counted of each table without a key, by its number.
	samples map[int]*sample
	// readsAll is whether no span may be skipped, so that every XA PREPARE is seen.
	readsAll bool
}

func (p *Plan) search(ctx context.Context, archive *binlogstore.Archive, history *schema.History, bounds *point.Bounds) (err error) {
	if p.Backup != nil && p.Backup.At.Compare(bounds.Start) > 0 {
		return fmt.Errorf("--backup %s is from %s, after the range's start; use an older backup", p.Backup.Path, p.Backup.At)
	}
	s := &search{
		archive: archive, history: history, bounds: bounds,
		followed: map[int]table.Name{}, overwritten: map[rowchange.Group]bool{}, causes: map[cause]role{},
		partlyUndone: map[rowchange.Statement]bool{}, samples: map[int]*sample{},
	}
	if s.reader, err = rowchange.NewReader(ctx, archive, history); err != nil {
		return err
	}
	s.reader.Progress = p.OnProgress
	if p.MinRows > 0 {
		s.large = map[binlog.Position]bool{}
		found := func(m find.Match) error { s.large[m.Position] = true; return nil }
		if err := (find.Search{Filter: p.Filter, Schema: history, Found: found, Progress: p.OnProgress}).Archive(ctx, archive, bounds); err != nil {
			return err
		}
	}
	for again := true; again; again = s.reader.Again() {
		p.spool.reset()
		p.Report, p.selected, p.regained = Report{}, 0, hashmap.Set{}
		scan := newScanner(p, s)
		switch err := scan.run(ctx); {
		case err == nil, s.reader.Repeats() && ctx.Err() == nil: // a refusal may come from what this pass has since learned better
		case errors.Is(err, ErrNeedsHistory):
			return cmp.Or(scan.findLostChanges(ctx), err)
		default:
			return err
		}
	}
	return nil
}

// followedTables returns those of this pass.
func (s *search) followedTables() (tables []*rowchange.Table) {
	for number, name := range s.followed {
		for _, t := range s.reader.Tables(name) {
			if t.Number == number {
				tables = append(tables, t)
			}
		}
	}
	return tables
}

// origin returns from where the rows of some tables can be known.
func (s *search) origin(tables []*rowchange.Table, backup *rowchange.Backup) binlog.Position {
	if backup != nil {
		return backup.At
	}
	first := binlog.Position{File: s.bounds.Start.File, Offset: binlog.FirstOffset}
	for _, t := range tables {
		needed := slices.ContainsFunc(t.Parents(), (*rowchange.ForeignKey).Acts) || s.samples[t.Number] != nil
		switch {
		case !needed:
		case t.Created.File == "":
			return s.archive.Overview().Start
		case t.Created.Compare(first) < 0:
			first.File = t.Created.File
		}
	}
	return first
}

func (s *search) needOrigin() {
	if !s.fromOrigin {
		s.fromOrigin = true
		s.reader.Repeat()
	}
}
