package event

import (
	"slices"

	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
)

// AppendText appends the statement in UTF-8 or, if that would lose something, as it is
// logged. The status must be q's.
func (q Query) AppendText(dst []byte, status *Status) (_ []byte, isText bool) {
	return clientCharset(status).Decode(append(dst, q.Statement...), len(dst))
}

// A Client remembers who sent a transaction's statements. An [Annotation] is in that
// client's character set, which only the Query events before it name: in MySQL the BEGIN.
type Client struct{ status []byte }

// Reset is for the start of a transaction.
func (c *Client) Reset() { c.status = c.status[:0] }

// Note takes each Query of the transaction. It decodes nothing, since most text is ASCII.
func (c *Client) Note(q *Query) { c.status = append(c.status[:0], q.StatusVars...) }

// CharsetOf returns the character set of one of the client's statements. That is nil if
// the log does not name it or it makes no difference.
func (c *Client) CharsetOf(statement []byte) *charset.Charset {
	if charset.IsASCII(statement) {
		return nil
	}
	status, _ := parseStatus(c.status, false) // the character set comes early
	return clientCharset(&status)
}

func clientCharset(status *Status) *charset.Charset {
	if set := charset.OfCollation(uint32(status.ClientCharset)); set != charset.Binary {
		return set
	}
	return nil // as in a dump: the names are UTF-8, and the strings may be anything
}

// Analyze returns the statement's text and its Effect, for a caller to whom a partly readable status will do.
func (q Query) Analyze() (text []byte, effect sqlparse.Effect) {
	status, _ := q.Status()
	text, isText := q.AppendText(nil, &status)
	return text, q.Effect(text, isText, &status)
}

// Effect tells what the statement does, from the results of AppendText.
func (q Query) Effect(text []byte, isText bool, status *Status) sqlparse.Effect {
	database := string(q.Database)
	session := sqlparse.Session{Database: database, SQLMode: status.SQLMode.Bits, MariaDB: q.mariaDB}
	effect := sqlparse.Analyze(text, session)
	if set := clientCharset(status); isText || set == nil || set.IsUTF8() {
		return effect
	}
	// A binary string has kept the text from being converted, and so the names in it.
	if slices.ContainsFunc(effect.Tables, func(t sqlparse.Table) bool {
		return !charset.IsASCII([]byte(t.Name)) || t.Database != database && !charset.IsASCII([]byte(t.Database))
	}) {
		return sqlparse.Effect{}
	}
	return effect
}

// Effect tells what the load does.
func (l OldLoad) Effect() sqlparse.Effect {
	table := sqlparse.Table{Database: string(l.Database), Name: string(l.Table)}
	return sqlparse.Effect{Kind: sqlparse.Insert, Verb: "LOAD DATA", Tables: []sqlparse.Table{table}}
}

// Outcome says how the transaction ends, and is empty if it commits.
func (p XAPrepare) Outcome() string {
	if p.OnePhase {
		return ""
	}
	return p.Info()
}
