package flashback

import (
	"bytes"
	"slices"

	"github.com/segmentio/asm/base64"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A statement ends after statementSize bytes of events, and an event after eventSize. In base64 that
// stays below 1 MiB, unless a single row is larger.
const statementSize, eventSize = 512 << 10, 128 << 10

// A binlogStatement is the BINLOG statement that is being built for one table.
type binlogStatement struct {
	// event is the last row event. It stays open until it is known whether it is the statement's
	// last. text has the finished events in base64, and size their raw size.
	event, text []byte
	size        int
	// before and after are the columns in the event's images, or empty.
	before, after, scratch rows.Bitmap
	images                 []byte
}

func (s *script) putDescription() {
	s.put("BINLOG '\n", base64.StdEncoding.EncodeToString(s.description), "\n';\n")
	if s.format.Flavor() == gtid.MySQL {
		// The Format_description has made the session wait for a Gtid event.
		s.put("/*!50605 SET gtid_next = 'AUTOMATIC' */;\n")
	}
}

// needsSQL says why a row event cannot make a step, or returns "".
func (t *undoTable) needsSQL(s *step) string {
	d, isAbsent := t.Last.Definition, func(image rowchange.Image) func(int) bool {
		return func(i int) bool { return image != nil && image[i].State == rows.Absent }
	}
	// MariaDB 11 takes an image without generated columns as whole.
	isPartial := func(image rowchange.Image) bool {
		if t.Last.Version.MariaDBAtLeast(11, 0, 0) {
			return slices.ContainsFunc(t.stored, isAbsent(image))
		}
		return slices.ContainsFunc(t.Last.Columns, isAbsent(image))
	}
	switch {
	case d.HasGeneratedInvisibleKey() && slices.ContainsFunc(d.Indexes, func(x *table.Index) bool { return slices.Contains(x.ColumnNames(), "") }):
		return "MySQL cannot apply a row event to a table with a generated invisible primary key and a functional index"
	case t.hasNewChecks && t.Last.Version.MariaDB && s.to != nil:
		return "MariaDB does not test a row event against a CHECK constraint that was added later"
	case s.from == nil && slices.ContainsFunc(t.stored, isAbsent(s.to)):
		return "the server has to give a later column its default"
	case len(t.stored) < t.Width && isPartial(s.to):
		return "the server has to compute its generated columns"
	case s.from == nil:
	case len(t.Last.Map.PrimaryKey) == 0 && isPartial(s.from),
		slices.ContainsFunc(t.Last.Map.PrimaryKey, func(part rows.KeyPart) bool { return s.from[part.Column].State == rows.Absent }):
		return "a row event would not find the row"
	}
	return ""
}

// addBinlog adds a step to the statement, and to the comments before it. A server may apply the rows
// of one event in any order if their table has no key, so a repeated row starts another.
func (w *tableWriter) addBinlog(next *step, repeated bool) {
	b := &w.binlog
	b.images = b.images[:0]
	continues := len(b.event) > 0 && !repeated && (len(w.Last.Map.PrimaryKey) > 0 || len(w.unique) == 0)
	for _, side := range [...]struct {
		image rowchange.Image
		held  *rows.Bitmap
	}{{next.from, &b.before}, {next.to, &b.after}} {
		image := side.image[:min(len(side.image), w.Width)]
		b.images, b.scratch = rows.AppendImage(b.images, image), rows.Held(b.scratch, image)
		if !bytes.Equal(b.scratch, *side.held) {
			continues, *side.held = false, append((*side.held)[:0], b.scratch...)
		}
	}
	if b.size+len(b.event)+len(b.images) > statementSize {
		w.endBinlogStatement()
		continues = false
	}
	if !continues || len(b.event)+len(b.images) > eventSize {
		w.beginRows(next)
	}
	b.event = append(b.event, b.images...)
	w.changes = w.appendComment(w.changes, next)
}

func (w *tableWriter) appendComment(dst []byte, s *step) []byte {
	const mostShown = 200
	dst = append(append(append(append(append(dst, "-- "...), verbOf(s)...), ' '), w.title...), ' ')
	isUpdate := s.from != nil && s.to != nil
	if isUpdate {
		dst = append(append(dst, w.rowTitle(s.from)...), ' ')
	}
	start, image := len(dst), either(s.to, s.from)
	for _, i := range w.stored {
		if isUpdate && s.from[i].Same(&s.to[i]) {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ", "...)
		}
		if dst = appendValue(append(append(dst, w.titles[i]...), '='), &image[i], mostShown); isUpdate {
			dst = append(appendValue(append(dst, " (now "...), &s.from[i], mostShown), ')')
		}
	}
	if s.isCascade {
		dst = append(dst, " [cascade]"...)
	}
	return append(dst, '\n')
}

func (w *tableWriter) beginRows(next *step) {
	b, m := &w.binlog, w.Last.Map
	// A server takes the event's time for NOW(), and logs the rows under its own id.
	header := binlog.Header{Timestamp: uint32(next.transaction.unpack().Time.Unix()), ServerID: w.script.description.ServerID()}
	if len(b.event) == 0 {
		header.Type = binlog.TypeTableMap
		b.event = append(header.Append(b.event), m.Body...)
	}
	w.finishEvent()
	header.Type = [...]binlog.Type{rows.Insert: binlog.TypeDeleteRowsV1, rows.Update: binlog.TypeUpdateRowsV1, rows.Delete: binlog.TypeWriteRowsV1}[next.kind()]
	if w.script.format.Version.MySQLAtLeast(5, 6, 6) {
		header.Type += binlog.TypeWriteRows - binlog.TypeWriteRowsV1
	}
	head := binlog.RowsEvent{Type: header.Type, TableRef: binlog.TableRef{TableID: m.ID}, Columns: w.Width, Before: b.before, After: b.after}
	if !w.script.checksForeignKeys {
		head.Flags = uint16(rows.NoForeignKeyChecks)
	}
	b.event = head.AppendBody(header.Append(b.event))
}

func (w *tableWriter) finishEvent() {
	b := &w.binlog
	event := w.script.format.FinishEvent(b.event, 0)
	start, size := len(b.text), base64.StdEncoding.EncodedLen(len(event))
	b.text = slices.Grow(b.text, size)[:start+size]
	base64.StdEncoding.Encode(b.text[start:], event)
	b.text = append(b.text, '\n')
	b.event, b.size = event[:0], b.size+len(event)
}

func (w *tableWriter) endBinlogStatement() {
	const framing = 64
	b, s := &w.binlog, w.script
	if len(b.event) == 0 {
		return
	}
	s.format.SetStatementEnd(b.event)
	w.finishEvent()
	quote := func(lead string, text []byte) {
		w.changes = append(append(append(w.changes, lead...), text...), "';\n"...)
		s.largest = max(s.largest, len(text)+framing)
	}
	if half := len(b.text) / 2; s.format.Flavor() == gtid.MariaDB && len(b.text)+framing >= defaultPacket(s.format) {
		quote("SET @binlog_fragment_0 = '", b.text[:half])
		quote("SET @binlog_fragment_1 = '", b.text[half:])
		w.changes = append(w.changes, "BINLOG @binlog_fragment_0, @binlog_fragment_1;\n"...)
	} else {
		quote("BINLOG '\n", b.text)
	}
	w.changes = append(w.changes, "SET @binlogd_failed = @binlogd_failed + @@error_count;\n"...)
	b.text, b.size = b.text[:0], 0
}
