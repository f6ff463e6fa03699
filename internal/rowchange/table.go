package rowchange

import (
	"slices"
	"sort"
	"strings"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/internal/where"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Table is one table through all its renames and ALTERs. It is valid for one pass.
type Table struct {
	// Number is the same in every pass.
	Number int
	// Stages are in log order. Last is the last one with a definition, or nil.
	Stages []*Stage
	Last   *Stage
	// Columns are the Width columns of Last, and then those that have been dropped.
	Columns []Column
	Width   int
	// Created and Dropped are zero if the archive does not show that.
	Created, Dropped binlog.Position

	// rowEnd is the index of the column that says until when a row was current, or -1.
	rowEnd int
	tables *tables
	// parents and children are found when they are first asked for.
	parents, children       []*ForeignKey
	hasParents, hasChildren bool
}

// A Column has its last definition.
type Column struct {
	*table.Column
	Logged *rows.Column
	// Added is where an ALTER TABLE added it, or zero.
	Added binlog.Position

	// forms are its definitions, oldest first.
	forms []form
	// earlier is its value in the rows from before Added. It is Absent if the server computed that.
	earlier rows.Value
}

// A form is how a column is defined from one stage on.
type form struct {
	*table.Column
	logged *rows.Column
	stage  int
}

// A Stage is a table from one position up to the next stage.
type Stage struct {
	schema.Stage
	// Map is its Table_map, and Columns the index in [Table.Columns] of each column in that.
	// Both are nil if its definition is unknown.
	Map     *rows.Table
	Columns []int
	Version binlog.ServerVersion
	index   int
}

// String returns the table's last name, safe for a terminal.
func (t *Table) String() string {
	name := t.Stages[len(t.Stages)-1].Name
	return printable.Line(sqlparse.FormatTableName(name.Database, name.Name))
}

// StageAt returns the table as it was just before a position, or nil if it did not exist.
func (t *Table) StageAt(at binlog.Position) *Stage {
	i := sort.Search(len(t.Stages), func(i int) bool { return t.Stages[i].From.Compare(at) > 0 })
	if i == 0 || t.Dropped.File != "" && t.Dropped.Compare(at) <= 0 {
		return nil
	}
	return t.Stages[i-1]
}

// StagesFrom returns the stage at a position, and the later ones.
func (t *Table) StagesFrom(at binlog.Position) []*Stage {
	if s := t.StageAt(at); s != nil {
		return t.Stages[s.index:]
	}
	return t.Stages
}

// HasName reports whether a stage's name matches.
func (t *Table) HasName(patterns sqlparse.TablePatterns) bool {
	return slices.ContainsFunc(t.Stages, func(s *Stage) bool { return patterns.Match(s.Name.Database, s.Name.Name) })
}

// Column returns the one that has a name or a number, as in @1, or that had the name last. It returns nil if there is none.
func (t *Table) Column(name string) *where.Column {
	for _, s := range slices.Backward(t.Stages) {
		if s.Map == nil {
			continue
		}
		if n := where.IndexOf(s.Map, name); n >= 0 {
			c := &t.Columns[s.Columns[n]]
			return &where.Column{Index: s.Columns[n], Logged: c.Logged, Defined: c.Column}
		}
	}
	return nil
}

// IsCurrent is false for the old versions of a row in a system-versioned table, and for no image.
func (t *Table) IsCurrent(image Image) bool {
	if t.rowEnd < 0 || image == nil || image[t.rowEnd].State != rows.Present {
		return image != nil
	}
	// The largest TIMESTAMP or transaction id stands for "not yet". MariaDB 11.5 has raised the first.
	end := image[t.rowEnd].Raw
	return end[0]|0x80 == 0xff && string(end[1:4]) == "\xff\xff\xff"
}

// ColumnsNamed returns the indexes in [Table.Columns] of some of the stage's columns, or nil if one is unknown.
func (s *Stage) ColumnsNamed(names []string) (columns []int) {
	for _, name := range names {
		if s.Map == nil {
			return nil
		}
		i := slices.IndexFunc(s.Map.Columns, func(c rows.Column) bool { return table.SameName(c.Name, name) })
		if i < 0 {
			return nil
		}
		columns = append(columns, s.Columns[i])
	}
	return columns
}

// KeyColumns returns the indexes in [Table.Columns] of the stage's primary key, or of the unique key that
// serves as one.
func (s *Stage) KeyColumns() (columns []int) {
	for _, part := range s.Map.PrimaryKey {
		columns = append(columns, s.Columns[part.Column])
	}
	return columns
}

// addStage follows each column of the stage before by its name.
func (t *Table) addStage(s *Stage) {
	s.index, t.Stages = len(t.Stages), append(t.Stages, s)
	if s.Map == nil {
		return
	}
	earlier := map[string]int{}
	if t.Last != nil {
		for _, i := range t.Last.Columns {
			name, renamed := s.RenamedColumns[t.Columns[i].Name]
			if !renamed {
				name = t.Columns[i].Name
			}
			earlier[strings.ToLower(name)] = i
		}
	}
	for n, defined := range s.Definition.LoggedColumns(s.Version) {
		i, found := earlier[strings.ToLower(defined.Name)]
		if !found {
			i, t.Columns = len(t.Columns), append(t.Columns, Column{})
		}
		c := &t.Columns[i]
		if !found && t.Last != nil {
			c.Added = s.From
		}
		if c.Column != defined {
			c.forms = append(c.forms, form{defined, &s.Map.Columns[n], s.index})
		}
		c.Column, c.Logged, s.Columns = defined, &s.Map.Columns[n], append(s.Columns, i)
	}
	t.Last = s
}

// finish puts the columns in their last order, so that most rows need no conversion.
func (t *Table) finish() {
	if t.rowEnd = -1; t.Last == nil {
		return
	}
	order := slices.Clone(t.Last.Columns)
	t.Width = len(order)
	for i := range t.Columns {
		if !slices.Contains(t.Last.Columns, i) {
			order = append(order, i)
		}
	}
	columns, moved := make([]Column, len(order)), make([]int, len(order))
	for to, from := range order {
		c := &columns[to]
		*c, moved[from] = t.Columns[from], to
		if first := c.forms[0]; c.Added.File != "" {
			c.earlier, _ = c.convert(new(rows.Parser), first.ValueWhenAdded(first.logged), 0) // Absent on failure
		}
		if c.earlier.Column = c.Logged; c.Generation == table.RowEnd {
			t.rowEnd = to
		}
	}
	t.Columns = columns
	for _, s := range t.Stages {
		for n, i := range s.Columns {
			s.Columns[n] = moved[i]
		}
	}
}
