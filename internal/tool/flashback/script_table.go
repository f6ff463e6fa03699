package flashback

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/schema/table"
)

// A tableWriter has the statements for one table in the current batch.
type tableWriter struct {
	*undoTable
	script *script
	// key is the table's, for this goroutine.
	key *rowchange.Key
	// name and names are quoted for SQL, and title is safe in a comment.
	name, title string
	names       []string
	// written counts its steps by the kind of change that they undo.
	written [rows.Delete + 1]int64
	// thenTitle begins the result of a failed check.
	thenTitle string
	// lastTitle names the row of the current step whose first value is titled.
	lastTitle []byte
	titled    *rows.Value
	// source names the table in a SELECT, and lock ends that.
	source, lock string
	// hasOddName is whether a name in its statements has a control character.
	hasOddName bool
	// guarded has the verbs for which the script has checked that no trigger fires.
	guarded map[string]bool
	// verified is whether the script has checked that a BINLOG statement reaches the table.
	verified bool

	inBatch bool
	checks  rowChecks
	changes []byte
	// transaction is the last that a comment has named.
	transaction packedTransaction
	binlog      binlogStatement
	orphans     []*orphanCheck
	scratch     []byte
}

func newTableWriter(s *script, t *undoTable) *tableWriter {
	w := &tableWriter{undoTable: t, script: s, key: t.key.Clone(), name: quoteTable(t.Last.Name), title: t.String(), guarded: map[string]bool{}}
	for _, c := range t.Columns {
		w.names = append(w.names, sqlparse.QuoteName(c.Name))
	}
	if w.source, w.lock = w.name, " FOR UPDATE"; t.isVersioned() { // whose old versions cannot be locked for an update
		w.source, w.lock = w.name+" FOR SYSTEM_TIME ALL", " LOCK IN SHARE MODE"
	}
	w.thenTitle = " THEN " + strings.TrimSuffix(quoteMessage(w.title+" "), "'")
	w.hasOddName = !printable.IsGraphic([]byte(w.name + strings.Join(w.names, "")))
	w.prepareOrphanChecks()
	return w
}

func quoteTable(name table.Name) string {
	return sqlparse.QuoteName(name.Database) + "." + sqlparse.QuoteName(name.Name)
}

func (s *script) appendStatement(dst, statement []byte, hasOddName bool) []byte {
	return s.endStatement(append(dst, statement...), len(dst), hasOddName)
}

// endStatement adds the delimiter to the one in dst from start on. A terminal would act on the control characters of a
// name, and the client would change a carriage return, so such a statement is written in hexadecimal.
func (s *script) endStatement(dst []byte, start int, hasOddName bool) []byte {
	if hasOddName {
		statement := slices.Clone(dst[start:])
		dst = append(hex.AppendEncode(append(dst[:start], "SET @binlogd_sql = _utf8mb4 X'"...), statement), "';\n"+runSQL...)
	}
	s.largest = max(s.largest, len(dst)-start)
	return append(dst, ";\n"...)
}

func (w *tableWriter) add(next *step) error {
	s := w.script
	w.titled = nil
	asSQL := s.Format == SQL || w.needsSQL(next) != ""
	if verb := verbOf(next); asSQL && !w.guarded[verb] {
		w.guarded[verb] = true
		w.requireNoTriggers(verb)
	}
	verifies := !asSQL && !w.verified && w.showsInSQL(next)
	if verifies {
		s.flush()
	}
	repeated := w.addChecks(next)
	if !w.inBatch {
		w.inBatch, s.batch = true, append(s.batch, w)
	}
	if asSQL {
		w.endBinlogStatement()
	}
	if !bytes.Equal(next.transaction, w.transaction) {
		w.transaction = append(w.transaction[:0], next.transaction...)
		w.scratch = point.AppendDescription(w.scratch[:0], next.transaction.unpack(), time.Local)
		w.changes = append(printable.AppendLine(append(w.changes, "\n-- Undoes "...), w.scratch), '\n')
	}
	var err error
	if asSQL {
		err = w.addSQL(next)
	} else {
		w.addBinlog(next, repeated)
	}
	if verifies {
		w.verifyArrival(either(next.from, next.to))
	}
	return cmp.Or(err, w.addOrphanChecks(next))
}

func verbOf(s *step) string {
	return [...]string{rows.Insert: "DELETE", rows.Update: "UPDATE", rows.Delete: "INSERT"}[s.kind()]
}

func (w *tableWriter) flushChanges() {
	w.endBinlogStatement()
	w.script.putBytes(w.changes)
	w.changes, w.inBatch = w.changes[:0], false
}

// showsInSQL reports whether the conditions of a check tell a step's old row from its new one.
func (w *tableWriter) showsInSQL(s *step) bool {
	return s.from == nil || s.to == nil || slices.ContainsFunc(w.stored, func(i int) bool {
		return s.from[i].State != rows.Absent && !s.from[i].Equal(&s.to[i])
	})
}

// verifyArrival ends a batch of one BINLOG statement, and checks that it changes the count of a row.
// Some servers apply replicate-rewrite-db or a replication filter to such statements.
func (w *tableWriter) verifyArrival(image rowchange.Image) {
	s := w.script
	count := func(variable string) {
		query := w.appendConditions([]byte("SELECT COUNT(*) INTO "+variable+" FROM "+w.source+" WHERE "), image)
		s.putBytes(s.appendStatement(nil, append(query, w.lock...), w.hasOddName))
	}
	w.flushChecks()
	count("@binlogd_before")
	s.flush()
	count("@binlogd_after")
	s.require("@binlogd_before <> @binlogd_after",
		"a BINLOG statement did not reach "+w.title+"; if the server has replicate-rewrite-db or a replication filter use --format sql")
	w.verified = true
}
