package transform

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// Skips are the transactions whose effects a reader is to be spared.
type Skips interface {
	// Start returns where the first begins.
	Start() binlog.Position
	// Overlaps reports whether any byte from a position to an offset in its file is skipped.
	Overlaps(from binlog.Position, end int64) bool
}

// Repairs keeps later row events from undoing a skip. It is safe for concurrent use.
//
// A full row image also has the columns that its statement left alone, with the values that a skipped
// update gave them. So later updates are sent without those columns, unless they change them, and the
// replica keeps its own values. Changes to a row whose insert was skipped are left out. A later
// transaction that builds on a skipped one in any other way is a [Conflict].
type Repairs struct {
	archive *binlogstore.Archive
	skips   Skips

	// scanning guards scan.
	scanning sync.Mutex
	scan     repairScan
	found    atomic.Pointer[findings]
}

// findings are what a scan has found up to a position. They never change.
type findings struct {
	reached binlog.Position
	// damage is in log order. Each has all the columns of those before.
	damage    []*knownDamage
	dropped   []droppedRow
	conflicts []Conflict
}

// A knownDamage has the columns that may differ on a replica after a position.
type knownDamage struct {
	repairs *Repairs
	from    binlog.Position
	// columns has them by table, in lower case. The empty name of a table or a column stands for all.
	columns map[table.Name][]string
}

// A droppedRow is one of a row event that is to be left out. Events count from 1 in their transaction, and rows from 0.
type droppedRow struct {
	transaction binlog.Position
	event, row  int
}

// A Conflict is a later transaction whose result without the skipped ones the log does not show.
type Conflict struct {
	binlogstore.Transaction
	Table table.Name
	// Does says what it does to the table, as in "inserts a key that a skipped transaction removed".
	Does string
}

func (c Conflict) String() string {
	return fmt.Sprintf("%s on %s %s", point.Point{GTID: c.GTID, Position: c.Position}, format(c.Table), c.Does)
}

// MaxConflicts is how many are kept for each table.
const MaxConflicts = 20

// NewRepairs returns one that has read nothing yet.
func NewRepairs(archive *binlogstore.Archive, skips Skips) *Repairs {
	r := &Repairs{archive: archive, skips: skips}
	r.scan = repairScan{Repairs: r, findings: findings{reached: skips.Start()}, tables: map[table.Name]*damagedTable{}}
	r.found.Store(new(r.scan.findings))
	return r
}

// ScanTo reads at least up to a position, and must have before a [Stream] gets the events there. r may be nil.
func (r *Repairs) ScanTo(ctx context.Context, definitions *schema.Tracker, to binlog.Position) error {
	if r == nil || to.Compare(r.found.Load().reached) <= 0 {
		return nil
	}
	r.scanning.Lock()
	defer r.scanning.Unlock()
	if to.Compare(r.scan.reached) <= 0 {
		return nil
	}
	end := r.archive.State().End
	history, err := definitions.History(ctx, end)
	if err == nil {
		err = r.scan.run(ctx, history, to, end)
	}
	r.found.Store(new(r.scan.findings))
	return err
}

// Conflicts returns, in log order, those before a position in the tables that a reader gets. r and t may be nil.
func (r *Repairs) Conflicts(t *Transform, before binlog.Position) (conflicts []Conflict) {
	if r == nil {
		return nil
	}
	for _, c := range r.found.Load().conflicts {
		isRepeat := len(conflicts) > 0 && conflicts[len(conflicts)-1].Position == c.Position
		if c.Position.Compare(before) < 0 && !isRepeat && t.Sees(c.Table) {
			conflicts = append(conflicts, c)
		}
	}
	return conflicts
}

// MayChange reports whether a [Stream] may repair something in a span. r may be nil.
func (r *Repairs) MayChange(span *binlogstore.Span) bool {
	damage := r.at(binlog.Position{File: span.Position.File, Offset: span.End - 1})
	if damage == nil {
		return false
	}
	for database, name := range span.Tables() {
		if damage.of(table.Name{Database: database, Name: name}) != nil {
			return true
		}
	}
	return span.MayHoldStatements() || r.dropsBefore(span.Position) // which may have emptied the first half of an XA ROLLBACK
}

// dropsBefore reports whether a row is left out before a position. r may be nil.
func (r *Repairs) dropsBefore(at binlog.Position) bool {
	if r == nil {
		return false
	}
	dropped := r.found.Load().dropped
	return len(dropped) > 0 && dropped[0].transaction.Compare(at) < 0
}

// Follows reports whether a position comes after a skip that needs repairs. r may be nil.
func (r *Repairs) Follows(at binlog.Position) bool { return r.at(at) != nil }

// at returns nil if nothing differs before a position.
func (r *Repairs) at(at binlog.Position) *knownDamage {
	if r == nil {
		return nil
	}
	damage := r.found.Load().damage
	if i := sort.Search(len(damage), func(i int) bool { return damage[i].from.Compare(at) >= 0 }); i > 0 {
		return damage[i-1]
	}
	return nil
}

func lower(name table.Name) table.Name {
	return table.Name{Database: strings.ToLower(name.Database), Name: strings.ToLower(name.Name)}
}

// of returns nil for a table that does not differ.
func (d *knownDamage) of(name table.Name) []string {
	if name = lower(name); d.columns[table.Name{Database: name.Database}] != nil {
		name.Name = ""
	}
	return d.columns[name]
}

// An omission says from which images of an update a column is left out, if the update does not change it.
type omission struct{ before, after bool }

// omissions returns nil if there are none. d may be nil.
func (d *knownDamage) omissions(name table.Name, defined *table.Definition, logged *rows.Table) (omits []omission) {
	if d == nil || len(d.of(name)) == 0 || !isRepairable(defined, logged) {
		return nil
	}
	damaged := d.of(name)
	omits = make([]omission, len(logged.Columns))
	for i, c := range logged.Columns {
		// Two updates within a second set ON UPDATE CURRENT_TIMESTAMP to the same value.
		if hasName(damaged, "") || hasName(damaged, c.Name) {
			isKey := slices.ContainsFunc(logged.PrimaryKey, func(p rows.KeyPart) bool { return p.Column == i })
			omits[i] = omission{before: !isKey, after: i >= len(defined.Columns) || !defined.Columns[i].OnUpdate}
		}
	}
	return omits
}

// isRepairable reports whether a replica finds a table's rows by a key, and keeps no old versions of them.
func isRepairable(defined *table.Definition, logged *rows.Table) bool {
	return defined != nil && logged.PrimaryKey != nil && !defined.Versioned
}

// omit reports false if nothing is left of the update.
func omit(row *rows.Row, omits []omission) (changes bool) {
	for i, o := range omits {
		if o.after && !isChanged(row, i) {
			row.After.Values[i].State = rows.Absent
		}
		if o.before {
			row.Before.Values[i].State = rows.Absent
		}
		changes = changes || row.After.Values[i].State != rows.Absent
	}
	return changes
}

// droppedRows returns those of one event, in order. d may be nil.
func (d *knownDamage) droppedRows(transaction binlog.Position, event int) []droppedRow {
	if d == nil {
		return nil
	}
	dropped := d.repairs.found.Load().dropped
	from := func(event int) int {
		return sort.Search(len(dropped), func(i int) bool {
			return cmp.Or(dropped[i].transaction.Compare(transaction), cmp.Compare(dropped[i].event, event)) >= 0
		})
	}
	if start, end := from(event), from(event+1); start < end {
		return dropped[start:end]
	}
	return nil
}
