package flashback

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/schema/table"
)

const (
	// checksPerQuery is small because the server tries each row against each condition.
	checksPerQuery = 64
	// Values above digestSize are compared by their SHA-256.
	digestSize = 1 << 10
)

// rowChecks lock rows, and stop the script with the key of the first that is not as expected.
type rowChecks struct {
	// queries ends with the start of one for count rows, from open on. keys will select those rows.
	queries, keys []byte
	open, count   int
}

// addChecks checks the rows of a step, unless the batch has left them in a known state. It reports
// whether the batch has touched one of them before.
func (w *tableWriter) addChecks(next *step) (repeated bool) {
	s := w.script
	whole := next.from == nil || !slices.ContainsFunc(w.stored, func(i int) bool { return next.from[i].State == rows.Absent })
	from, hasFrom := w.key.Hash(next.from)
	wasWhole, seen := s.seen[from]
	if seen && hasFrom && (!whole || !wasWhole) {
		s.flush()
		seen = false
	}
	if next.from != nil && (!seen || !hasFrom) {
		w.addCheck(next.from, w.stored, " = 0", " has changed or is missing")
		s.seen[from] = whole
	}
	if next.to == nil || next.from != nil && !rowchange.Differ(next.from, next.to, w.key.Columns) {
		return seen
	}
	to, _ := w.key.Hash(next.to)
	_, seenTo := s.seen[to]
	if !seenTo && w.key.Unique {
		w.addCheck(next.to, w.key.Columns, " > 0", " exists already")
	}
	s.seen[to] = whole
	return seen && hasFrom || seenTo
}

// requireCounts checks the sample of a table without a key.
func (w *tableWriter) requireCounts() {
	for _, counted := range w.counts {
		w.addCheck(counted.image, w.stored, fmt.Sprintf(" <> %d AND @binlogd_allow_duplicates IS NULL", counted.count),
			" has changed; if the script was not applied before and the table has identical rows SET @binlogd_allow_duplicates = 1")
	}
	w.flushChecks()
}

// addCheck stops the script if the count of the rows that equal an image in some columns meets a condition.
// problem must need no escape in a message.
func (w *tableWriter) addCheck(image rowchange.Image, columns []int, failsIf, problem string) {
	c := &w.checks
	if c.count == 0 {
		c.open, c.queries = len(c.queries), append(c.queries, "SELECT CASE"...)
	}
	c.queries = append(c.queries, "\n  WHEN COUNT("...)
	start := len(c.queries)
	c.queries = w.appendEquals(c.queries, image, columns)
	switch key := w.key.Columns; {
	case w.hasIntegerKey():
		c.keys, _ = image[key[0]].AppendSQL(append(c.keys, ','))
	case w.key.Unique:
		c.keys = w.appendEquals(append(c.keys, " OR "...), image, key)
	default:
		c.keys = append(append(c.keys, " OR "...), c.queries[start:]...)
	}
	c.queries = append(append(append(c.queries, " OR NULL)"...), failsIf...), w.thenTitle...)
	c.queries = append(append(appendMessage(c.queries, w.rowTitle(image)), problem...), '\'')
	if c.count++; c.count == checksPerQuery || len(c.queries)-c.open > batchSize/2 {
		w.endQuery()
	}
}

// rowTitle returns what appendRow appends. It is kept for the rest of the step, whose comment needs it too.
func (w *tableWriter) rowTitle(image rowchange.Image) []byte {
	if w.titled != &image[0] {
		w.titled, w.lastTitle = &image[0], w.appendRow(w.lastTitle[:0], image)
	}
	return w.lastTitle
}

func (w *tableWriter) hasIntegerKey() bool {
	return w.key.Unique && len(w.key.Columns) == 1 && w.Columns[w.key.Columns[0]].Type.Class == table.Integer
}

func (w *tableWriter) endQuery() {
	c := &w.checks
	if c.count == 0 {
		return
	}
	query := c.queries
	query = append(query, "\n  ELSE '' END INTO @binlogd_found FROM "...)
	if query = append(append(query, w.source...), " WHERE "...); w.hasIntegerKey() {
		query = append(append(append(append(query, w.names[w.key.Columns[0]]...), " IN ("...), c.keys[len(","):]...), ')')
	} else {
		query = append(query, c.keys[len(" OR "):]...)
	}
	c.queries = append(w.script.endStatement(append(query, w.lock...), c.open, w.hasOddName), stopIfFound...)
	c.keys, c.count = c.keys[:0], 0
}

func (w *tableWriter) flushChecks() {
	w.endQuery()
	w.script.putBytes(w.checks.queries)
	w.checks.queries = w.checks.queries[:0]
}

// appendConditions appends those that only a row meets which equals an image.
func (w *tableWriter) appendConditions(dst []byte, image rowchange.Image) []byte {
	return w.appendEquals(dst, image, w.stored)
}

// appendEquals compares the columns that an image has, byte by byte, and so that an index can be used.
func (w *tableWriter) appendEquals(dst []byte, image rowchange.Image, columns []int) []byte {
	start := len(dst)
	for _, i := range columns {
		v := &image[i]
		if v.State == rows.Absent {
			continue
		}
		if len(dst) > start {
			dst = append(dst, " AND "...)
		}
		if indexable := !w.key.Unique || slices.Contains(w.key.Columns, i); indexable && isCollated(v) && len(v.Raw) <= digestSize {
			dst = append(appendEqual(dst, w.names[i], v), " AND "...)
		}
		dst = appendIdentical(dst, w.names[i], v)
	}
	if len(dst) == start {
		return append(dst, "TRUE"...)
	}
	return dst
}

// isCollated reports whether = would overlook letter case or trailing spaces.
func isCollated(v *rows.Value) bool {
	return v.State == rows.Present && v.Column.IsString() && !v.Column.IsBinary() && v.Column.Charset != nil
}

// appendEqual compares as the server does. A value without a literal, which no server stores, equals nothing.
func appendEqual(dst []byte, column string, v *rows.Value) []byte {
	if v.State == rows.Null {
		return append(append(dst, column...), " IS NULL"...)
	}
	dst = append(append(dst, column...), " = "...)
	if v.Column.Type == rows.TypeBit { // MySQL 5.7 takes a literal of 64 bits as signed
		return strconv.AppendUint(dst, v.Unsigned(), 10)
	}
	dst, err := v.AppendSQL(dst)
	if err != nil {
		return append(dst, "NULL"...)
	}
	return dst
}

func appendIdentical(dst []byte, column string, v *rows.Value) []byte {
	c := v.Column
	switch isBytes := c.IsString() || c.Type == rows.TypeGeometry || c.Type == rows.TypeVector; {
	case v.State == rows.Null:
	case c.Type == rows.TypeJSON: // for which = takes 1 and 1.0 as the same, and not every value has a literal
		text, _ := v.AppendPlain(nil)
		return appendDigest(dst, "CAST("+column+" AS CHAR)", text, v.AppendDocumentOf57(nil))
	case c.Type == rows.TypeSet:
		return strconv.AppendUint(append(append(append(dst, "CAST("...), column...), " AS UNSIGNED) = "...), v.Unsigned(), 10)
	case isBytes && (len(v.Raw) > digestSize || c.Type == rows.TypeCompressedBlob):
		stored, _ := v.AppendStored(nil)
		return appendDigest(dst, "CAST("+column+" AS BINARY)", stored)
	case isBytes && (!c.IsBinary() || !c.IsString()):
		return appendEqual(append(append(dst, "CAST("...), column...), " AS BINARY)", v)
	}
	return appendEqual(dst, column, v)
}

// appendDigest requires that an expression equals one of some texts.
func appendDigest(dst []byte, expression string, texts ...[]byte) []byte {
	dst = fmt.Appendf(dst, "SHA2(%s, 256) IN (", expression)
	for _, text := range slices.CompactFunc(texts, bytes.Equal) {
		dst = fmt.Appendf(dst, "'%x',", sha256.Sum256(text))
	}
	return append(dst[:len(dst)-1], ')')
}
