package table

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/binlogd/binlogd/internal/decode/event"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// LoggedColumns returns the columns of a row event: the declared ones, and then those that
// MariaDB hides.
func (d *Definition) LoggedColumns(v binlog.ServerVersion) []*Column {
	columns := slices.Clip(d.Columns)
	if d.HasImplicitVersioning() {
		for i, name := range []string{"row_start", "row_end"} {
			columns = append(columns, &Column{Name: name, Type: Timestamp, Scale: 6, NotNull: true, Invisible: true, Generation: RowStart + Generation(i)})
		}
	}
	hashes := 0
	for _, x := range d.Indexes {
		if d.IsLongUnique(x, v) {
			hashes++
			columns = append(columns, &Column{Name: hashPrefix + strconv.Itoa(hashes), Type: BigInt, Unsigned: true, Invisible: true, Generation: Virtual})
		}
	}
	return columns
}

const hashPrefix = "DB_ROW_HASH_"

// IsHashColumn reports whether a name is that of the hidden column behind one of MariaDB's long unique keys.
func IsHashColumn(name string) bool { return strings.HasPrefix(name, hashPrefix) }

// Check returns how a Table_map contradicts the definition, or nil if it does not.
func (d *Definition) Check(logged *rows.Table, v binlog.ServerVersion) error {
	columns := d.LoggedColumns(v)
	if len(columns) != len(logged.Columns) {
		return fmt.Errorf("the rows have %d columns, and the definition has %d", len(logged.Columns), len(columns))
	}
	for i, c := range columns {
		if what := c.differenceFrom(&logged.Columns[i], v); what != "" {
			return fmt.Errorf("column %d has another %s in the rows than %s %s", i+1, what, c.Name, c.ColumnType(v))
		}
	}
	return nil
}

func (c *Column) differenceFrom(logged *rows.Column, v binlog.ServerVersion) string {
	switch {
	case logged.Name != "" && !SameName(logged.Name, c.Name):
		return "name"
	case c.loggedType(v) != currentType(logged.Type):
		return "type"
	case !c.hasSizeOf(logged):
		return "size"
	// MariaDB and MySQL 5.7 log every column of an outer join's inner table as nullable.
	case logged.Nullable == c.NotNull && !IsHashColumn(c.Name) && (v.MySQLAtLeast(8, 0, 0) || !logged.Nullable):
		return "nullability"
	case c.Type.IsNumber() && logged.Sign != rows.SignUnknown && (logged.Sign == rows.Unsigned) != c.Unsigned:
		return "sign"
	case logged.Charset != nil && c.charset() != nil && logged.Charset != c.charset():
		return "character set"
	case logged.Members != nil && len(logged.Members) != len(c.Members):
		return "number of members"
	}
	return ""
}

func (c *Column) loggedType(v binlog.ServerVersion) rows.Type {
	switch {
	case c.Compressed && c.Type.Class == String:
		return rows.TypeCompressedVarchar
	case c.Compressed:
		return rows.TypeCompressedBlob
	case c.Type == Vector && v.MariaDB:
		return rows.TypeVarchar
	}
	return c.Type.logged
}

// currentType hides whether a table still has the temporal formats of MySQL 5.5.
func currentType(logged rows.Type) rows.Type {
	switch logged {
	case rows.TypeOldTime:
		return rows.TypeTime
	case rows.TypeOldDatetime:
		return rows.TypeDatetime
	case rows.TypeOldTimestamp:
		return rows.TypeTimestamp
	}
	return logged
}

func (c *Column) hasSizeOf(logged *rows.Column) bool {
	length := int(c.Length)
	switch t := c.Type; {
	case t.Class == String:
		bytes := logged.Length
		if c.Compressed {
			bytes--
		}
		if t.HasCharset() && c.Collation == nil {
			return slices.Contains([]int{length, 2 * length, 3 * length, 4 * length}, bytes)
		}
		return bytes == length*c.BytesPerCharacter()
	case t.Class == LargeString:
		return logged.PackLength() == t.Size
	case t.Class == Decimal || t == Bit:
		return logged.Length == length && logged.Scale == int(c.Scale)
	case t.Class == Temporal:
		return logged.Scale == int(c.Scale)
	case t.Class == Enumerated:
		return logged.PackLength() == c.memberBytes()
	case t.logged == rows.TypeChar:
		return logged.Length == t.Size
	}
	return true
}

// charset returns nil if the column has none, or it is unknown.
func (c *Column) charset() *charset.Charset {
	switch t := c.Type; {
	case c.Collation != nil:
		return c.Collation.Charset
	case !t.HasCharset() && (t.Class == String || t.Class == LargeString || t.logged == rows.TypeChar || t == Vector):
		return charset.Binary
	}
	return nil
}

// Complete returns a copy of a Table_map that has passed Check, with all that
// binlog_row_metadata=FULL would have logged.
func (d *Definition) Complete(logged *rows.Table, v binlog.ServerVersion) *rows.Table {
	full := *logged
	full.Columns = slices.Clone(logged.Columns)
	columns := d.LoggedColumns(v)
	for i, c := range columns {
		c.complete(&full.Columns[i])
	}
	key := d.RowKey(v)
	if key == nil {
		return &full
	}
	full.PrimaryKey = nil
	for _, part := range d.PartsWithPeriod(key) {
		full.PrimaryKey = append(full.PrimaryKey, rows.KeyPart{Column: d.ColumnIndex(part.Column), Prefix: part.Prefix})
	}
	if d.HasImplicitVersioning() {
		full.PrimaryKey = append(full.PrimaryKey, rows.KeyPart{Column: len(d.Columns) + 1})
	}
	return &full
}

func (c *Column) complete(logged *rows.Column) {
	logged.Name, logged.Invisible = c.Name, c.Invisible
	if c.Unsigned {
		logged.Sign = rows.Unsigned
	} else if c.Type.IsNumber() {
		logged.Sign = rows.Signed
	}
	if set := c.charset(); set != nil {
		logged.Charset = set
	}
	if c.Type.Class == Geometry {
		logged.Geometry = uint8(slices.Index(shapes, c.Type))
	}
	if c.Members != nil && !c.LossyMembers {
		logged.Members, logged.MembersSupplied = make([][]byte, len(c.Members)), true
		for i, member := range c.Members {
			logged.Members[i] = []byte(member)
		}
	}
}

// FromTableMap returns the partial definition in a Table_map that was logged with
// binlog_row_metadata=FULL, or nil.
func FromTableMap(logged *rows.Table, f binlog.Format) *Definition {
	d := &Definition{
		Name:    Name{Database: logged.Database, Name: logged.Name},
		Options: &Options{Partial: "only its row events describe it"},
	}
	for i := range logged.Columns {
		c := columnOf(&logged.Columns[i], f)
		if c == nil || c.Name == "" {
			return nil
		}
		d.Columns = append(d.Columns, c)
	}
	key := &Index{Name: "PRIMARY", Kind: Primary}
	for _, part := range logged.PrimaryKey {
		key.Parts = append(key.Parts, IndexPart{Column: d.Columns[part.Column].Name, Prefix: part.Prefix})
	}
	if key.Parts != nil {
		d.Indexes = []*Index{key}
	}
	if d.Check(logged, f.Version) != nil {
		return nil
	}
	return d
}

func columnOf(logged *rows.Column, f binlog.Format) *Column {
	name, _, _ := strings.Cut(strings.ToLower(strings.TrimSuffix(logged.TypeName(), " COMPRESSED")), "(")
	t := types[name]
	if t == nil {
		return nil
	}
	c := &Column{
		Name: logged.Name, Type: t, Length: int32(logged.Length), Scale: uint8(logged.Scale), NotNull: !logged.Nullable,
		Unsigned: logged.Sign == rows.Unsigned && t.IsNumber(), Invisible: logged.Invisible,
		Compressed: logged.Type == rows.TypeCompressedBlob || logged.Type == rows.TypeCompressedVarchar,
	}
	if t.HasCharset() {
		_, collation := event.Collation(logged.Collation).Names(f)
		c.Collation = CollationNamed(collation)
	}
	switch {
	case t.Class == Integer:
		c.Length = int32(t.DefaultWidth(c.Unsigned))
	case t == Year:
		c.Length = 4
	case t.Class == String && c.Compressed:
		c.Length = (c.Length - 1) / int32(c.BytesPerCharacter())
	case t.Class == String:
		c.Length /= int32(c.BytesPerCharacter())
	}
	for _, member := range logged.Members {
		text, _ := logged.Charset.Decode(slices.Clone(member), 0)
		c.Members = append(c.Members, string(text))
	}
	return c
}
