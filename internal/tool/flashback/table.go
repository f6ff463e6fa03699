package flashback

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// An undoTable is a table that the undo changes, or that a foreign key joins to one. All its images
// have the columns that it has at the archive's end.
type undoTable struct {
	*rowchange.Table
	// key identifies a row, and versions is the same for all that system versioning keeps of it.
	key, versions *rowchange.Key
	unique        []*rowchange.Key
	// parents and children are the foreign keys in force.
	parents, children []*rowchange.ForeignKey
	// stored are the columns that are not generated, and declared the generated ones that come from --generated.
	stored, declared []int
	// titles are the names of the columns, safe in a comment.
	titles []string

	// affected is whether the undo changes it, and upstream whether a change to it is or can cascade to such a table.
	affected, upstream bool
	// hasNewChecks is whether it has gained a CHECK constraint that old rows may violate.
	hasNewChecks bool
	// partial is whether its foreign keys are unknown, and spooled whether the spool has a change of it.
	partial, spooled bool

	// kinds are those of the changes to undo, and unchanged the indexed columns that none of the updates among them changes.
	kinds     [rows.Delete + 1]bool
	unchanged []int
	// added has, for a table without a key, by how much the undo changes the count of some rows.
	added  map[uint64]*countedRow
	counts []countedRow
	// nonTransactional is whether a transaction changed it without an Xid event.
	nonTransactional bool

	// undone counts the changes of each kind that the script undoes, and skipped those that it does not.
	undone  [rows.Delete + 1]int64
	skipped int64
}

func newUndoTable(t *rowchange.Table, since binlog.Position) *undoTable {
	u := &undoTable{Table: t}
	if t.Last == nil {
		return u
	}
	u.setKey(t.RowKey(since))
	for _, k := range t.UniqueKeys() {
		isText := func(i int) bool { return t.Columns[i].Logged.IsString() }
		if !slices.Equal(k.Columns, u.versions.Columns) || slices.ContainsFunc(k.Columns, isText) {
			u.unique = append(u.unique, k)
		}
	}
	hasEnded := func(k *rowchange.ForeignKey) bool { return !k.IsInForce() }
	u.parents, u.children = slices.DeleteFunc(slices.Clone(t.Parents()), hasEnded), slices.DeleteFunc(slices.Clone(t.Children()), hasEnded)
	for i, c := range t.Columns[:t.Width] {
		if !c.IsComputed() && !table.IsHashColumn(c.Name) {
			u.stored = append(u.stored, i)
		}
	}
	for _, c := range t.Columns {
		u.titles = append(u.titles, printable.Line(c.Name))
	}
	return u
}

func (t *undoTable) setKey(k *rowchange.Key) { t.key, t.versions = k, t.WithoutRowEnd(k) }

func (t *undoTable) applyOptions(options *Options) error {
	key, err := options.Keys.of(t.Table)
	if err != nil {
		return fmt.Errorf("--key %w", err)
	}
	if t.declared, err = options.Generated.of(t.Table); err != nil {
		return fmt.Errorf("--generated %w", err)
	}
	for _, i := range t.declared {
		if t.Last.Definition.Partial == "" && !t.Columns[i].IsComputed() {
			return fmt.Errorf("--generated names %s of %s, which is not a generated column", printable.Line(t.Columns[i].Name), t)
		}
	}
	t.stored = slices.DeleteFunc(slices.Clone(t.stored), func(i int) bool { return slices.Contains(t.declared, i) })
	t.unchanged = slices.DeleteFunc(slices.Clone(t.stored), func(i int) bool { return !t.mayBeIndexed(i) })
	switch {
	case t.key.Unique:
	case key != nil:
		t.setKey(t.NewKey(key, true))
	default:
		t.setKey(t.NewKey(slices.DeleteFunc(slices.Clone(t.key.Columns), func(i int) bool { return !slices.Contains(t.stored, i) }), false))
	}
	return nil
}

// checksOf returns the expressions of a table's CHECK constraints.
func checksOf(d *table.Definition) (expressions []string) {
	for _, check := range d.Checks {
		expressions = append(expressions, check.Expression)
	}
	for _, c := range d.Columns {
		if c.Check != "" {
			expressions = append(expressions, c.Check)
		}
	}
	return expressions
}

// irreversible says why a logged change cannot be undone, or returns "" if it can.
func (t *undoTable) irreversible(c *rowchange.Change) string {
	if c.Event.Type == binlog.TypePartialUpdateRows {
		return "partial JSON updates, which log edits instead of values (binlog_row_value_options=PARTIAL_JSON)"
	}
	// MariaDB 11.8 leaves generated columns out even of full images.
	for _, image := range [...][]rows.Value{c.Logged.Before.Values, c.Logged.After.Values} {
		for n := range image {
			if image[n].State == rows.Absent && slices.Contains(t.stored, c.Stage.Columns[n]) {
				return "minimal row images, which lack some columns (binlog_row_image is not FULL)" + t.generatedHint(c)
			}
		}
	}
	return ""
}

func (t *undoTable) generatedHint(c *rowchange.Change) string {
	if c.Stage.Definition.Partial == "" || !c.Stage.Version.MariaDBAtLeast(11, 0, 0) {
		return ""
	}
	return ", or without generated columns, which --generated can name"
}

// lacking says why too little is known of a row that a cascade has reached, or returns "".
func (t *undoTable) lacking(c *rowchange.Change) string {
	for _, i := range t.stored {
		known := c.Before[i].State != rows.Absent
		if c.Kind == rows.Update && known && c.After[i].State == rows.Absent || c.Kind == rows.Delete && !known && t.Columns[i].Added.Compare(c.Position) < 0 {
			return "neither a full row image nor the backup shows the value of its column " + printable.Line(t.Columns[i].Name)
		}
	}
	if t.key.Lacks(c.Before) {
		return "neither a full row image nor the backup shows all that identifies a row"
	}
	return ""
}

// isVersioned goes by the names of the hidden columns too, which is all that a Table_map shows.
func (t *undoTable) isVersioned() bool {
	d := t.Last.Definition
	return d.Versioned || d.Partial != "" && t.Last.Version.MariaDB && d.Column("row_start") != nil && d.Column("row_end") != nil
}

// appendRow appends the identifying columns of a row, on one line.
func (t *undoTable) appendRow(dst []byte, image rowchange.Image) []byte {
	dst = append(dst, '(')
	for n, i := range t.versions.Columns {
		if n > 0 {
			dst = append(dst, ", "...)
		}
		if n == maxOnLine {
			return append(dst, "…)"...)
		}
		dst = appendValue(append(append(dst, t.titles[i]...), '='), &image[i], 40)
	}
	return append(dst, ')')
}

// appendValue appends a value for a person, cut off after so many bytes.
func appendValue(dst []byte, v *rows.Value, most int) []byte {
	limit := len(dst) + most
	if v.State == rows.Absent {
		return append(dst, "DEFAULT"...)
	}
	if dst = v.AppendTextOrInvalid(dst); len(dst) > limit {
		for !utf8.RuneStart(dst[limit]) {
			limit--
		}
		dst = append(dst[:limit], "…"...)
	}
	return dst
}

// either returns the first of two images that is not nil.
func either(first, second rowchange.Image) rowchange.Image {
	if first != nil {
		return first
	}
	return second
}
