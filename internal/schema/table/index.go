package table

import (
	"slices"
	"strings"

	"github.com/binlogd/binlogd/protocol/binlog"
)

// An IndexKind is spelled as in SHOW CREATE TABLE.
type IndexKind string

// The kinds of index.
const (
	Primary     IndexKind = "PRIMARY KEY"
	Unique      IndexKind = "UNIQUE KEY"
	Plain       IndexKind = "KEY"
	Fulltext    IndexKind = "FULLTEXT KEY"
	Spatial     IndexKind = "SPATIAL KEY"
	VectorIndex IndexKind = "VECTOR KEY"
)

// An Origin says whether a server added an index for a foreign key. It silently drops such
// an index when another can serve the key.
type Origin uint8

// The origins. SHOW CREATE TABLE does not tell them apart.
const (
	Declared Origin = iota
	Implicit
	MaybeImplicit
)

// An Index is a key. That of the Kind Primary has the Name PRIMARY.
type Index struct {
	Name  string
	Kind  IndexKind
	Parts []IndexPart
	// Using is BTREE, HASH or RTREE, if the statement said so.
	Using, Parser, Comment string
	// Period is the one that is named WITHOUT OVERLAPS.
	Period    string
	Invisible bool
	Origin    Origin
}

// An IndexPart has either a Column or an Expression.
type IndexPart struct {
	Column, Expression string
	// Prefix is how many characters are indexed, or 0 for all.
	Prefix     int
	Descending bool
}

// The actions of a foreign key that leave the child's rows alone.
const (
	Restrict = "RESTRICT"
	NoAction = "NO ACTION"
)

// A ForeignKey has actions that are spelled as in information_schema.
type ForeignKey struct {
	Name                   string
	Columns, ParentColumns []string
	Parent                 Name
	OnDelete, OnUpdate     string
}

// Acts reports whether the key can change its child's rows.
func (k *ForeignKey) Acts() bool {
	acts := func(action string) bool { return action == "CASCADE" || action == "SET NULL" }
	return acts(k.OnDelete) || acts(k.OnUpdate)
}

// DefaultAction returns the action of a foreign key that names none.
func DefaultAction(v binlog.ServerVersion) string {
	if v.MySQLAtLeast(8, 0, 0) {
		return NoAction
	}
	return Restrict
}

// IsUnique is true for a primary key too.
func (x *Index) IsUnique() bool { return x.Kind == Primary || x.Kind == Unique }

// ColumnNames has an empty name for each expression.
func (x *Index) ColumnNames() []string {
	names := make([]string, len(x.Parts))
	for i, part := range x.Parts {
		names[i] = part.Column
	}
	return names
}

// HasPrefix reports whether a column is indexed only in part.
func (x *Index) HasPrefix() bool {
	return slices.ContainsFunc(x.Parts, func(p IndexPart) bool { return p.Prefix > 0 })
}

// PrimaryKey returns nil if none is declared.
func (d *Definition) PrimaryKey() *Index {
	if len(d.Indexes) > 0 && d.Indexes[0].Kind == Primary {
		return d.Indexes[0]
	}
	return nil
}

// RowKey returns the primary key, or else the unique key that a server uses as one, or nil.
func (d *Definition) RowKey(v binlog.ServerVersion) *Index {
	for _, x := range d.Indexes {
		if x.Kind == Primary || x.Kind == Unique && !x.HasPrefix() && !d.AllowsNull(x) && !d.IsLongUnique(x, v) &&
			!slices.ContainsFunc(x.Parts, func(p IndexPart) bool { return d.Column(p.Column).IsVirtual() }) {
			return x
		}
	}
	return nil
}

// AllowsNull reports whether a part of an index may be NULL.
func (d *Definition) AllowsNull(x *Index) bool {
	return slices.ContainsFunc(x.Parts, func(p IndexPart) bool {
		c := d.Column(p.Column)
		return c == nil || !c.NotNull
	})
}

// MaxKeyBytes returns the longest key that the table's engine can index.
func (o *Options) MaxKeyBytes() int {
	switch o.Engine {
	case "MyISAM", "MRG_MyISAM":
		return 1000
	case "Aria":
		return 2300
	default:
		return 3072
	}
}

// IsLongUnique reports whether MariaDB enforces a unique key through a hidden column with a hash.
func (d *Definition) IsLongUnique(x *Index, v binlog.ServerVersion) bool {
	if x.Kind != Unique || !v.MariaDBAtLeast(10, 4, 0) || d.Engine == "MEMORY" {
		return false
	}
	size := 0
	for _, part := range x.Parts {
		if c := d.Column(part.Column); c != nil {
			size += c.keyBytes(part.Prefix)
		}
	}
	return size > d.MaxKeyBytes() || x.Using == "HASH"
}

func (c *Column) keyBytes(prefix int) int {
	const tooLong, typical, point = 1 << 20, 4, 25
	switch {
	case prefix > 0:
		return prefix * c.BytesPerCharacter()
	case c.Type.Name == "point":
		return point
	case c.Type.Class == LargeString || c.Type.Class == Geometry:
		return tooLong
	case c.Type.Class == String:
		return int(c.Length) * c.BytesPerCharacter()
	}
	return typical
}

// Method returns the Index_type of SHOW INDEX.
func (d *Definition) Method(x *Index, v binlog.ServerVersion) string {
	switch {
	case x.Kind == Fulltext || x.Kind == Spatial || x.Kind == VectorIndex:
		return strings.TrimSuffix(string(x.Kind), " KEY")
	case d.IsLongUnique(x, v) || d.Engine == "MEMORY" && x.Using != "BTREE":
		return "HASH"
	}
	return "BTREE"
}

// PartsWithPeriod returns the parts of an index as SHOW INDEX lists them.
func (d *Definition) PartsWithPeriod(x *Index) []IndexPart {
	if x.Period == "" || d.Period == nil {
		return x.Parts
	}
	return append(slices.Clip(x.Parts), IndexPart{Column: d.Period.End}, IndexPart{Column: d.Period.Start})
}

// KeyOf returns the Key of SHOW COLUMNS: PRI, UNI, MUL or "".
func (d *Definition) KeyOf(c *Column, v binlog.ServerVersion) (key string) {
	if x := d.RowKey(v); x != nil && slices.ContainsFunc(d.PartsWithPeriod(x), func(p IndexPart) bool { return p.Column == c.Name }) {
		return "PRI"
	}
	for _, x := range d.Indexes {
		switch {
		case x.Parts[0].Column != c.Name:
		case x.IsUnique() && len(d.PartsWithPeriod(x)) == 1 && !d.HasImplicitVersioning():
			return "UNI"
		case v.MySQLAtLeast(8, 0, 0): // which goes by the first index
			return "MUL"
		default:
			key = "MUL"
		}
	}
	return key
}

// HasImplicitVersioning reports whether MariaDB adds the hidden columns row_start and row_end.
func (d *Definition) HasImplicitVersioning() bool { return d.Versioned && d.RowEnd() == nil }

// RowEnd returns the column that is declared AS ROW END, or nil.
func (d *Definition) RowEnd() *Column { return d.columnGeneratedAs(RowEnd) }

func (d *Definition) columnGeneratedAs(generation Generation) *Column {
	for _, c := range d.Columns {
		if c.Generation == generation {
			return c
		}
	}
	return nil
}
