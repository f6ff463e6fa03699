package transform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// tableKeys hash the values of a table's unique and foreign keys.
type tableKeys struct {
	unique []*rowchange.Key
	// parents are its foreign keys, and children those that refer to it.
	parents, children []link
}

// A link is one side of a foreign key.
type link struct {
	// other is the table on the other side. key gives the same hashes on both.
	other table.Name
	key   *rowchange.Key
}

func keysOf(history *schema.History, d *table.Definition, at binlog.Position) (keys tableKeys) {
	for _, x := range d.Indexes {
		if x.IsUnique() {
			keys.unique = append(keys.unique, rowchange.KeyOf(d, x.Parts, strings.ToLower(fmt.Sprint(d.Name, x.ColumnNames()))))
		}
	}
	for _, key := range d.ForeignKeys {
		keys.parents = append(keys.parents, link{key.Parent, linkKey(d, key.Columns, key)})
	}
	for _, key := range childrenOf(history, d.Name, at) {
		keys.children = append(keys.children, link{key.child.Name, linkKey(d, key.ParentColumns, key.ForeignKey)})
	}
	return keys
}

func linkKey(d *table.Definition, columns []string, key *table.ForeignKey) *rowchange.Key {
	parts := make([]table.IndexPart, len(columns))
	for i, column := range columns {
		parts[i].Column = column
	}
	return rowchange.KeyOf(d, parts, strings.ToLower(fmt.Sprint("foreign ", key.Parent, key.ParentColumns)))
}

func changesKeys(changes *rows.Event, links []link) bool {
	for row, err := range changes.Rows() {
		if err != nil || slices.ContainsFunc(links, func(l link) bool { return changesKey(row, l.key) }) {
			return true
		}
	}
	return false
}

func changesKey(row *rows.Row, key *rowchange.Key) bool {
	return slices.ContainsFunc(key.Columns, func(i int) bool { return isChanged(row, i) })
}

// actions says which of a table's changes may cascade.
type actions struct {
	onDelete bool
	onUpdate []link
}

func actionsOf(history *schema.History, d *table.Definition, at binlog.Position) (a actions) {
	for _, key := range childrenOf(history, d.Name, at) {
		if a.onDelete = a.onDelete || key.follows(rows.Delete) != 0; key.follows(rows.Update) != 0 {
			a.onUpdate = append(a.onUpdate, link{key.child.Name, linkKey(d, key.ParentColumns, key.ForeignKey)})
		}
	}
	return a
}

func (a *actions) mayCascade(changes *rows.Event) bool {
	return changes.Kind == rows.Delete && a.onDelete || changes.Kind == rows.Update && a.onUpdate != nil && changesKeys(changes, a.onUpdate)
}

// isPlainInnoDB reports whether all is known of a table, and its changes are undone by a rollback and have no history.
func isPlainInnoDB(d *table.Definition) bool {
	return d != nil && d.Partial == "" && strings.EqualFold(d.Engine, "InnoDB") && !d.Versioned && d.Period == nil
}
