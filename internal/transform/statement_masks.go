package transform

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/dumpfile"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema/table"
)

// A valueMasker masks the literals of one statement that changes rows. A masked column may be given a
// literal, and compared with one for equality. Any other use of it would give another result on masked
// values, or reveal a real one, and is refused.
type valueMasker struct {
	*statement
	sqlparse.Parser
	// used has the masked columns of all the statement's tables, by their names in lower case.
	used map[string]*columnMask
	// target is the table that it changes, and columns that table's masks.
	target  *table.Definition
	logged  *rows.Table
	columns []*columnMask
	// isSimple is whether it has no other table.
	isSimple bool
	// previous is the token before the current one, and clause the last keyword that began one.
	previous sqlparse.Token
	clause   string
}

func (s *statement) maskValues() error {
	if len(s.masks) == 0 {
		return nil
	}
	m := valueMasker{statement: s, Parser: sqlparse.NewParser(s.text, s.session), used: map[string]*columnMask{}}
	if err := m.findMasks(); err != nil || len(m.used) == 0 {
		return err
	}
	m.SkipSetStatement()
	if m.columns != nil && s.effect.Kind.Has(sqlparse.Insert) && !s.effect.Kind.Has(sqlparse.DDL) {
		if err := m.insert(); err != nil {
			return err
		}
	}
	for m.Token.Kind != sqlparse.EOF {
		if err := m.step(); err != nil {
			return err
		}
	}
	return nil
}

func (m *valueMasker) findMasks() error {
	names := slices.Clone(m.effect.Tables)
	for _, r := range m.references {
		if r.Kind == sqlparse.ToTable && m.Sees(r.Table) {
			names = append(names, r.Table)
		}
	}
	m.isSimple = len(names) <= 2 && names[0] == names[len(names)-1]
	for i, name := range names {
		t, exists := m.history.Table(name, m.at)
		if !exists || slices.Contains(names[:i], name) {
			continue
		} else if t.View {
			return refuse("a statement reads the view %s, which may have masked columns; %s", format(name), logRows)
		}
		masks, err := m.masksOf(t)
		if err != nil {
			return err
		}
		for _, mask := range masks {
			if mask != nil {
				m.used[strings.ToLower(mask.column.Name)] = mask
			}
		}
		if masks != nil && i < len(m.effect.Tables) {
			if err := m.setTarget(t.Definition, masks); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *valueMasker) setTarget(d *table.Definition, masks []*columnMask) (err error) {
	for _, mask := range masks {
		if mask == nil || m.inDump {
			continue
		}
		c := mask.column
		if m.effect.Kind.Has(sqlparse.Insert) && (c.AutoIncrement || c.DefaultKind > table.Literal) || m.effect.Kind.Has(sqlparse.Update) && c.OnUpdate {
			return m.errUse(mask)
		}
	}
	m.target, m.columns = d, masks
	m.logged, err = d.TableMap(m.version, nil)
	return err
}

func (m *valueMasker) errUse(mask *columnMask) error {
	if m.inDump {
		return refuse("the statement does not give the masked column %s a value that it can hold; give a file that mysqldump wrote", mask.column.Name)
	}
	return refuse("a statement on %s uses the masked column %s in a way that cannot be masked; %s", format(m.effect.Tables[0]), mask.column.Name, logRows)
}

func (m *valueMasker) advance() { m.previous = m.Token; m.Advance() }

// insert reads up to the end of the rows, or to SET.
func (m *valueMasker) insert() error {
	anyMask := m.columns[slices.IndexFunc(m.columns, isSet)]
	if !m.Accept("INSERT", "REPLACE") {
		return m.errUse(anyMask)
	}
	m.AcceptAll("LOW_PRIORITY", "DELAYED", "HIGH_PRIORITY", "IGNORE", "INTO")
	if m.Path(); m.Accept("PARTITION") {
		m.Skip()
	}
	var names []string
	if m.Token.Is("(") && !m.Peek().Is("SELECT", "WITH", "(") {
		for m.Advance(); !m.Accept(")") && m.Token.Kind != sqlparse.EOF; m.Accept(",") {
			path := m.Path()
			names = append(names, path[len(path)-1])
		}
	}
	var masks []*columnMask
	for _, i := range m.target.InsertedColumns(names) {
		if i < 0 {
			return m.errUse(anyMask)
		}
		masks = append(masks, m.columns[i])
	}
	switch {
	case m.Token.Is("SET"):
		return nil
	case m.Accept("VALUES", "VALUE"):
		return m.rows(masks, anyMask)
	case slices.ContainsFunc(masks, isSet):
		return m.errUse(anyMask)
	}
	return nil
}

func (m *valueMasker) rows(masks []*columnMask, anyMask *columnMask) error {
	for more := true; more; more = m.Accept(",") {
		if m.Accept("ROW"); !m.Accept("(") {
			return m.errUse(anyMask)
		}
		n := 0
		for ; !m.Token.Is(")") && n < len(masks); n++ {
			if err := m.item(masks[n]); err != nil {
				return err
			}
			m.Accept(",")
		}
		if !m.Accept(")") || n != len(masks) && n != 0 {
			return m.errUse(anyMask)
		}
	}
	return nil
}

// item reads one value of a row. mask is nil if its column has none.
func (m *valueMasker) item(mask *columnMask) error {
	if mask != nil {
		return m.literal(mask, ",", ")")
	}
	for depth := 0; m.Token.Kind != sqlparse.EOF && (depth > 0 || !m.Token.Is(",", ")")); m.advance() {
		if m.Token.Is("(") {
			depth++
		} else if m.Token.Is(")") {
			depth--
		} else if used := m.mention(); used != nil && !m.inDump {
			return m.errUse(used)
		}
	}
	return nil
}

// mention returns the mask of the column that the current token names, or nil.
func (m *valueMasker) mention() *columnMask {
	if !m.Token.IsName() || m.inDump {
		return nil
	}
	mask := m.used[strings.ToLower(m.Unquote(m.Token))]
	if mask == nil || m.Peek().Is("(", ".") || m.previous.Is("@") ||
		slices.ContainsFunc(m.references, func(r sqlparse.Reference) bool { return r.Kind == sqlparse.ToTable && r.End == m.Token.End() }) {
		return nil
	}
	return mask
}

// literal masks the one that comes next, which one of the delimiters or the end must follow.
func (m *valueMasker) literal(mask *columnMask, delimiters ...string) error {
	start, isDefault := m.Token.Offset, m.Accept("DEFAULT")
	literal, end, ok := dumpfile.Literal{}, start, isDefault
	if !isDefault {
		literal, end, ok = dumpfile.ParseLiteral(&m.Parser)
	}
	if !ok || m.Token.Kind != sqlparse.EOF && !m.Token.Is(delimiters...) {
		return m.errUse(mask)
	} else if literal.Kind == dumpfile.Null {
		return nil
	}
	m.masker.parser.Reset()
	c := mask.column
	v := rows.Value{Column: &m.logged.Columns[m.target.ColumnIndex(c.Name)], State: rows.Present}
	if mask.method.keepsKeys() {
		var err error
		// A server would convert a number to text, or text to a number, in ways of its own.
		converted := c.Type.Class == table.Integer && literal.Kind == dumpfile.Bytes || c.Type.Class != table.Integer && literal.Kind == dumpfile.Number
		if v, err = c.ParseLiteral(&m.masker.parser, v.Column, literal, m.charset); err != nil || converted {
			return m.errUse(mask)
		}
	}
	if err := m.masker.apply(mask, &v); err != nil {
		return err
	}
	masked, err := v.AppendSQL(nil)
	if err != nil {
		return m.errUse(mask)
	}
	if start > 0 && !bytes.ContainsAny(m.text[start-1:start], " ,(=") {
		masked = append([]byte{' '}, masked...)
	}
	if end < len(m.text) && !bytes.ContainsAny(m.text[end:end+1], " ,)") {
		masked = append(masked, ' ')
	}
	m.edits = append(m.edits, edit{start, end, string(masked)})
	return nil
}

// step reads a token outside the rows of an INSERT, or one use of a masked column.
func (m *valueMasker) step() error {
	before := m.previous
	for m.Token.IsName() && m.Peek().Is(".") {
		m.advance()
		m.advance()
	}
	mask := m.mention()
	// CREATE TABLE … SELECT copies the replica's masked values, and the new column takes over the mask.
	copies := m.effect.Kind.Has(sqlparse.DDL) && m.clause == "SELECT" && before.Is("SELECT", ",") && m.Peek().Is(",", "FROM")
	switch {
	case copies:
	case mask != nil && m.isSimple && m.columns != nil:
		return m.use(mask, before)
	case mask != nil:
		return m.errUse(mask)
	case m.Token.Is("*") && m.previous.Is("SELECT", ",", ".", "DISTINCT", "DISTINCTROW", "ALL"), m.Token.Is("NATURAL"),
		m.Token.Is("TABLE") && m.effect.Verb != "LOAD DATA" && !m.effect.Kind.Has(sqlparse.DDL):
		return m.errUse(m.used[slices.Min(slices.Collect(maps.Keys(m.used)))])
	case m.Token.Is("SET", "UPDATE", "WHERE", "ORDER", "SELECT", "FROM", "RETURNING"):
		m.clause = strings.ToUpper(string(m.Token.Text))
	}
	m.advance()
	return nil
}

// use reads a masked column's name, and what it is set to or compared with.
func (m *valueMasker) use(mask *columnMask, before sqlparse.Token) error {
	m.Advance()
	m.previous = sqlparse.Token{}
	assigns := (m.clause == "SET" || m.clause == "UPDATE") && before.Is("SET", "UPDATE", ",") && m.isOutermost()
	compares := m.clause == "WHERE" && before.Is("WHERE", "AND", "OR", "NOT", "(")
	switch {
	case assigns && m.Accept("="):
		if m.acceptInsertedValue(mask) {
			return nil
		}
		return m.literal(mask, ",", "WHERE", "ORDER", "LIMIT", "ON", "RETURNING")
	case compares && mask.method != methodNull && (m.AcceptPhrase("IS", "NULL") || m.AcceptPhrase("IS", "NOT", "NULL")):
		return nil
	case compares && mask.method.keepsKeys() && m.Accept("="):
		return m.literal(mask, "AND", "OR", ")", "ORDER", "LIMIT", "RETURNING")
	case compares && mask.method.keepsKeys() && m.AcceptPhrase("IN", "("):
		for more := true; more; more = m.Accept(",") {
			if err := m.literal(mask, ",", ")"); err != nil {
				return err
			}
		}
		return nil
	}
	return m.errUse(mask)
}

// isOutermost reports whether the current token is in no parentheses, where = would compare.
func (m *valueMasker) isOutermost() bool {
	rest, depth := m.Parser, 0
	for ; rest.Token.Kind != sqlparse.EOF && depth >= 0 && (depth > 0 || !rest.Token.Is("WHERE")); rest.Advance() {
		if rest.Token.Is("(") {
			depth++
		} else if rest.Token.Is(")") {
			depth--
		}
	}
	return depth >= 0
}

// acceptInsertedValue reads VALUES(column) for the same column, which has been masked in its row.
func (m *valueMasker) acceptInsertedValue(mask *columnMask) bool {
	ahead := m.Parser
	if !ahead.Accept("VALUES", "VALUE") || !ahead.Accept("(") || !table.SameName(ahead.Name(), mask.column.Name) || !ahead.Accept(")") ||
		ahead.Token.Kind != sqlparse.EOF && !ahead.Token.Is(",", "RETURNING") {
		return false
	}
	m.Parser = ahead
	return true
}
