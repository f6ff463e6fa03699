// Package flashback writes the script that undoes a range of row changes.
//
// [Prepare] reads the archive from the range's start to the archive's end, and from further back if
// it needs rows that a foreign key deleted or changed without logging them. It refuses what cannot be
// undone exactly, and copies two things to a spool: the selected changes with their cascades, and the
// later ones that depend on them. [Plan.WriteScript] then reads the spool backward. So every refusal
// comes before the script's first byte, and the range need not fit in memory.
//
// A later change depends on an earlier one if it needs something that undoing that would take away: a
// row, a unique value, a parent, or the absence of children. Such a conflict propagates
//
//	forward from the range        to the later changes, which Overwrite undoes as well
//	backward from those           to the range's changes that Skip and Merge must leave alone
//
// The script turns foreign key checks off and undoes every cascade itself, so the server changes no row
// that it has not locked and checked. At its end it checks that it has left no orphan.
package flashback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/hashmap"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/tool/find"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Format is the kind of statement that a script is made of.
type Format string

// The formats.
const (
	Binlog Format = "binlog"
	SQL    Format = "sql"
)

// A Policy says what to do with rows that were changed again after the range.
type Policy string

// The policies.
const (
	Fail      Policy = "fail"
	Skip      Policy = "skip"
	Merge     Policy = "merge"
	Overwrite Policy = "overwrite"
)

// Options say what to undo, and how. The zero value is every change, Binlog and Fail.
type Options struct {
	// Filter selects the changes. Those that it leaves out count as later ones.
	find.Filter
	Format     Format
	OnConflict Policy

	// Backup, unless nil, has rows that the archive may not.
	Backup *rowchange.Backup
	// AllowIncomplete goes on without the rows of a cascade that cannot be rebuilt, and with
	// tables whose foreign keys are unknown.
	AllowIncomplete bool
	// Keys identify the rows of tables without a primary key. Generated are the generated columns of
	// tables that only their Table_map describes.
	Keys, Generated ColumnLists

	// OnProgress, if not nil, is told how much of the archive has been searched.
	OnProgress binlogstore.ProgressFunc
}

// A Plan is a flashback that has passed every check. It belongs to one goroutine.
type Plan struct {
	Options
	Report
	spool spool
	// The newest file's format serves the whole script, because a second Format_description can make
	// the server end its transaction.
	description binlog.Event
	format      binlog.Format
	// selected counts the range's changes, with their cascades, and skipped those that a conflict leaves in place.
	selected, skipped int64
	// regained has the claims on parent keys that the range removes and then creates again. The undo leaves those in place.
	regained hashmap.Set
	// blocked has the claims of the parents and cascades that are left alone, each with its transaction.
	// A parent and its children change at one moment, so these count for the whole transaction.
	blocked hashmap.Set
}

// Prepare plans how to undo a range, or says why that is impossible. It returns a Plan even with an
// error, so that the caller can print its Report. The caller closes the Plan.
func Prepare(ctx context.Context, archive *binlogstore.Archive, history *schema.History, bounds *point.Bounds, options Options) (*Plan, error) {
	p := &Plan{Options: options}
	if err := p.search(ctx, archive, history, bounds); err != nil {
		return p, err
	}
	if p.selected == 0 {
		return p, p.nothingMatches()
	}
	err := errors.Join(p.Keys.checkUsed("--key", p.tables), p.Generated.checkUsed("--generated", p.tables))
	if err != nil {
		return p, err
	}
	if err := p.checkComplete(); err != nil {
		return p, err
	}
	if err := p.resolveConflicts(ctx); err != nil {
		return p, err
	}
	return p, p.checkSQL(ctx)
}

func (p *Plan) nothingMatches() error {
	what := "rows"
	if len(p.Tables) > 0 {
		what = "rows of " + p.Tables.String()
	}
	if others := p.Filter; len(others.Where) > 0 || others.Grep != nil || others.Kinds != 0 || others.MinRows > 0 || others.Threads != nil {
		what += " that match the filters"
	}
	return fmt.Errorf("nothing to undo: the range changes no %s; %s", what,
		cmp.Or(p.impossible, "run `binlogd find` to see what it contains. To undo a cascade, select the change to its parent"))
}

func (p *Plan) checkComplete() error {
	if len(p.incomplete) == 0 || p.AllowIncomplete {
		return nil
	}
	var lines strings.Builder
	for _, child := range p.incomplete {
		fmt.Fprintf(&lines, "\n  %s: %s", child.Table, child.Reason)
	}
	remedy := "Give --backup a dump from before the range"
	if p.Backup != nil {
		remedy = "Give --backup another dump if that can help, such as a whole one in UTC and utf8mb4"
	}
	return needsHistoryError{fmt.Errorf("cannot undo the range exactly: foreign keys may have deleted or changed rows that cannot be rebuilt, in%s\n"+
		"%s, or pass --allow-incomplete to undo the rest without those rows", &lines, remedy)}
}

// ErrNeedsHistory matches the refusals that earlier binlogs may remove.
var ErrNeedsHistory = errors.New("the archive begins too late")

type needsHistoryError struct{ error }

func (needsHistoryError) Is(target error) bool { return target == ErrNeedsHistory }

// Close frees the spool.
func (p *Plan) Close() { p.spool.reset() }

func describe(t binlogstore.Transaction) string { return point.Describe(t, time.Local) }

const useRestore = "use `binlogd restore` to recover from a backup instead"
