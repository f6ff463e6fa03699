package dumpfile

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"iter"
	"slices"
	"strconv"

	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
)

// A LiteralKind says how a value is written.
type LiteralKind uint8

// The kinds of literal.
const (
	Null LiteralKind = iota
	Number
	// Text is a quoted string. The dump of a binary column has its bytes as they are.
	Text
	// Bytes is a hexadecimal, bit or _binary literal.
	Bytes
)

// A Literal is one value of a row.
type Literal struct {
	Kind LiteralKind
	// Data is without quotes and escapes.
	Data []byte
}

// An Insert is an INSERT or REPLACE statement with a list of rows.
type Insert struct {
	Table sqlparse.Table
	// Columns is nil if the statement names none.
	Columns []string
	parser  sqlparse.Parser
}

// ParseInsert reads a statement up to its rows. It reports false if it is of another kind.
func ParseInsert(text []byte, database string) (_ *Insert, isInsert bool) {
	session := lexing
	session.Database = database
	s := &Insert{parser: sqlparse.NewParser(text, session)}
	p := &s.parser
	if !p.Accept("INSERT", "REPLACE") {
		return nil, false
	}
	p.AcceptAll("DELAYED", "LOW_PRIORITY", "IGNORE", "INTO")
	s.Table = p.Table()
	if p.Accept("(") {
		for more := true; more; more = p.Accept(",") {
			s.Columns = append(s.Columns, p.Name())
		}
		p.Expect(")")
	}
	p.Expect("VALUES")
	return s, true
}

var errNotLiterals = errors.New("the statement is not an INSERT of plain values; give a file that mysqldump wrote")

// Rows yields each row, which is valid until the next, or an error and no more.
func (s *Insert) Rows() iter.Seq2[[]Literal, error] {
	return func(yield func([]Literal, error) bool) {
		p := &s.parser
		var row []Literal
		for more := true; more; more = p.Accept(",") {
			ok := true
			p.Expect("(")
			for row = row[:0]; ok && (len(row) == 0 || p.Accept(",")); {
				row = append(row, Literal{})
				row[len(row)-1], _, ok = ParseLiteral(p)
			}
			if p.Expect(")"); !ok || p.Failed() {
				yield(nil, errNotLiterals)
				return
			}
			if !yield(row, nil) {
				return
			}
		}
		if p.Token.Kind != sqlparse.EOF {
			yield(nil, errNotLiterals)
		}
	}
}

// ParseLiteral reads one, and returns the offset after it. It reports false if something else comes next.
func ParseLiteral(p *sqlparse.Parser) (_ Literal, end int, ok bool) {
	first, kind := p.Token, Text
	if p.Accept("NULL") {
		return Literal{}, first.End(), true
	} else if p.Accept("_binary") {
		first, kind = p.Token, Bytes
	}
	p.Advance()
	switch second := p.Token; {
	case first.Kind == sqlparse.String:
		return Literal{kind, []byte(p.Unquote(first))}, first.End(), true
	case first.Kind == sqlparse.Word && bytes.HasPrefix(first.Text, []byte("0x")):
		data, err := hex.AppendDecode(nil, first.Text[2:])
		return Literal{Bytes, data}, first.End(), err == nil
	case first.Is("x") && second.Kind == sqlparse.String:
		p.Advance()
		data, err := hex.DecodeString(p.Unquote(second))
		return Literal{Bytes, data}, second.End(), err == nil
	case first.Is("b") && second.Kind == sqlparse.String:
		p.Advance()
		n, err := strconv.ParseUint("0"+p.Unquote(second), 2, 64)
		return Literal{Bytes, binary.BigEndian.AppendUint64(nil, n)}, second.End(), err == nil
	}
	// The lexer cuts a number at its signs and its point.
	number, end := slices.Clip(first.Text), first.End()
	for ; p.Token.Offset == end && !p.Token.Is(",", ")") && p.Token.Kind != sqlparse.EOF; p.Advance() {
		number, end = append(number, p.Token.Text...), p.Token.End()
	}
	return Literal{Number, number}, end, bytes.ContainsAny(number, "0123456789") && len(bytes.Trim(number, "0123456789+-.eE")) == 0
}
