package rowchange

import (
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/event"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// An Opaque is something that may have changed rows which cannot be read from the log. It is a
// statement, unless Problem, Does, Unknown or XACommit is set.
type Opaque struct {
	*Transaction
	// Effect is zero if any table may have changed.
	Effect sqlparse.Effect
	// Text is the statement, in UTF-8 if it can be. It is valid during the call.
	Text []byte

	// Problem is a gap or corruption. The Transaction then has only a position.
	Problem *binlogstore.Problem
	// Does says what is wrong with the transaction, as in "is an incident".
	Does string
	// Unknown says why the definition that its rows need is unknown.
	Unknown string
	// XACommit is the XID of a commit. FirstHalf is the transaction with its rows, if this pass has read that.
	XACommit  string
	FirstHalf *Transaction
}

// IsStatement reports whether o is one.
func (o *Opaque) IsStatement() bool { return o.Text != nil }

// Affects reports whether o names a table, or may change any.
func (o *Opaque) Affects(t *Table) bool {
	s := t.StageAt(o.Position)
	return s != nil && o.XACommit == "" && (o.Effect.Kind == sqlparse.Unknown ||
		slices.ContainsFunc(o.Effect.Tables, func(name table.Name) bool { return sameTable(s.Name, name) }))
}

// KeepsRows reports whether o is DDL after which its tables have the same rows, or changes no table.
func (o *Opaque) KeepsRows() bool {
	switch o.Effect.Verb {
	case "ALTER TABLE", "RENAME TABLE", "CREATE INDEX", "DROP INDEX":
		return !o.Effect.DropsRows
	}
	return o.Effect.Kind == sqlparse.Admin
}

// String says what happened where, as in "DELETE in statement format at binlog.000001:4".
func (o *Opaque) String() string {
	at := " at " + printable.Line(o.Position.String())
	switch {
	case o.Problem != nil:
		return "a gap or corruption" + at
	case o.Unknown != "":
		return "rows" + at + " whose definition is unknown"
	case o.XACommit != "":
		return "the commit" + at + " of an earlier XA transaction"
	case o.Does != "":
		return "a transaction" + at + " that " + o.Does
	case o.Effect.Kind == sqlparse.Unknown:
		return "a statement" + at + " that may change any table"
	case o.Effect.Kind.Has(sqlparse.DML):
		return o.Effect.Verb + " in statement format" + at
	}
	return o.Effect.Verb + at
}

func (p *pass) unreadable(e *decode.Event, cause error) *Opaque {
	return &Opaque{Transaction: p.tx, Does: fmt.Sprintf("has an event that cannot be read (%v)", e.Errorf("%w", cause))}
}

func (p *pass) readQuery(e *decode.Event) error {
	query, err := event.ParseQuery(e.Format, e.Data)
	if err != nil {
		return p.OnOpaque(p.unreadable(e, err))
	}
	p.client.Note(&query)
	p.tx.Thread, p.tx.HasThread = query.Thread, true
	if controls, err := p.control(e, query.Statement); controls {
		return err
	}
	status, err := query.Status()
	if err != nil {
		return p.OnOpaque(p.unreadable(e, err))
	}
	var isText bool
	p.text, isText = query.AppendText(p.text[:0], &status)
	effect := query.Effect(p.text, isText, &status)
	if changesNothing(effect) {
		return nil
	}
	// MySQL logs CREATE TABLE IF NOT EXISTS even if the table exists. MariaDB does not.
	if effect.Verb == "CREATE TABLE" && effect.Kind == sqlparse.DDL && e.Format.Flavor() == gtid.MySQL && hasIfNotExists(p.text) {
		if t, _ := p.tables.at(effect.Tables[0], e.Position); t != nil {
			return nil
		}
	}
	return p.OnOpaque(&Opaque{Transaction: p.tx, Effect: effect, Text: p.text})
}

// hasIfNotExists reports whether a CREATE TABLE statement has that clause. It ignores the session's
// sql_mode, because no quoted text can come before the clause.
func hasIfNotExists(createTable []byte) bool {
	lexer := sqlparse.NewLexer(createTable, sqlparse.Session{})
	return lexer.Next().Is("CREATE") && lexer.Next().Is("TABLE") && lexer.Next().Is("IF")
}

func changesNothing(effect sqlparse.Effect) bool {
	switch effect.Verb {
	case "ANALYZE TABLE", "OPTIMIZE TABLE", "FLUSH":
		return true
	default:
		return effect.Kind == sqlparse.Control || effect.Temporary
	}
}

func (p *pass) readOther(e *decode.Event) error {
	decoded, err := event.Decode(e.Format, e.Data)
	if err != nil {
		return p.OnOpaque(p.unreadable(e, err))
	}
	switch decoded := decoded.(type) {
	case event.Annotation:
		p.annotate(decoded.Statement)
	case event.XAPrepare:
		if p.tx.Prepared = !decoded.OnePhase; p.tx.Prepared {
			p.prepared[decoded.XID.String()] = p.current
		}
	case event.OldLoad:
		return p.OnOpaque(&Opaque{Transaction: p.tx, Effect: decoded.Effect(), Text: []byte(decoded.Info())})
	case event.Incident:
		return p.OnOpaque(&Opaque{Transaction: p.tx, Does: "is an incident (the server could not log a change)"})
	case event.Unknown:
		if !decoded.Ignorable {
			return p.OnOpaque(&Opaque{Transaction: p.tx, Does: "has " + decoded.What()})
		}
	}
	return nil
}
