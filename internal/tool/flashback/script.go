package flashback

import (
	"bufio"
	"bytes"
	"context"
	"io"

	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/vfs/tempfile"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// laxMode stores zero dates, invalid dates and an AUTO_INCREMENT of 0 as given. strictMode also
// refuses to truncate a value, but cannot store an ENUM's 0.
const (
	laxMode    = "NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES"
	strictMode = laxMode + ",STRICT_ALL_TABLES"
)

// A script is one transaction, however it is run. A client that reads a pipe stops at the first error,
// but with --force or `source` it continues to the COMMIT. So the script counts failures, and rolls
// back if there are any. Autocommit is off because some errors end the transaction. After a reconnect
// the count is NULL. Reading a table makes MariaDB clear the errors of statements that ran before the
// script.
const (
	beginScript = `SET @binlogd_mode = @@sql_mode, @binlogd_zone = @@time_zone, @binlogd_foreign_keys = @@foreign_key_checks,
  @binlogd_client = @@character_set_client, @binlogd_results = @@character_set_results, @binlogd_collation = @@collation_connection,
  @binlogd_autocommit = @@autocommit, @binlogd_failed = (SELECT n FROM (SELECT 0 AS n) AS fresh_start);
` + rows.SQLSession + `, foreign_key_checks = 0, sql_mode = '` + strictMode + `', autocommit = 0;
START TRANSACTION;
`
	// Row events set the session's clock, and the commit would be logged at their time.
	endScript = `
SET timestamp = DEFAULT, @binlogd_end = IF(@binlogd_failed = 0, 'DO 0', 'ROLLBACK');
PREPARE binlogd_end FROM @binlogd_end;
EXECUTE binlogd_end;
COMMIT;
SET sql_mode = @binlogd_mode, time_zone = @binlogd_zone, foreign_key_checks = @binlogd_foreign_keys, autocommit = @binlogd_autocommit,
  character_set_client = @binlogd_client, character_set_results = @binlogd_results, collation_connection = @binlogd_collation;
SET sql_mode = IF(@binlogd_failed = 0, @@sql_mode, 'binlogd: a statement failed and the script was rolled back');
`
	// SIGNAL cannot be conditional outside a stored program. An invalid sql_mode raises an error that
	// quotes it, up to its first comma.
	stopIfFound = `SET @binlogd_failed = @binlogd_failed + IF(@@error_count = 0 AND @binlogd_found = '', 0, 1);
SET sql_mode = IF(@binlogd_found = '', @@sql_mode, CONCAT('binlogd: ', @binlogd_found));
`
)

// A batch ends after so many steps, or once one table's statements have so many bytes.
const batchSteps, batchSize = 1024, 512 << 10

// A script writes a Plan's output in batches. For each table in a batch it first locks and checks
// the rows, and then changes them. Without foreign key checks, the order of the tables does not matter.
type script struct {
	*Plan
	// out keeps its first error for Flush.
	out interface {
		io.Writer
		io.StringWriter
	}
	writers map[*undoTable]*tableWriter
	// batch has the tables with steps in the current batch, and steps counts those.
	batch []*tableWriter
	steps int
	// seen has the rows that the batch has checked or written, and whether it knows all their columns.
	seen map[uint64]bool
	// checksForeignKeys is the session's setting, and that of the batch.
	checksForeignKeys bool
	// orphanChecks come after all changes.
	orphanChecks tempfile.File
	last         *tableWriter
	// largest is the size of its largest statement.
	largest int
}

func (p *Plan) newScript() *script {
	s := &script{Plan: p, writers: map[*undoTable]*tableWriter{}, seen: map[uint64]bool{}}
	for _, t := range p.tables {
		s.writers[t] = newTableWriter(s, t)
	}
	return s
}

func (s *script) put(texts ...string) {
	for _, text := range texts {
		_, _ = s.out.WriteString(text)
	}
}

func (s *script) putBytes(data []byte) { _, _ = s.out.Write(data) }

// comment writes an SQL comment. text must be a single line.
func (s *script) comment(text string) { s.put("-- ", text, "\n") }

// require makes the script fail unless a condition holds.
func (s *script) require(condition, message string) {
	s.put("SET @binlogd_found = IF(", condition, ", '', ", quoteMessage(message), ");\n", stopIfFound)
}

// quoteMessage returns a literal that needs no escapes and has no comma.
func quoteMessage(text string) string { return "'" + string(appendMessage(nil, []byte(text))) + "'" }

// appendMessage appends a part of such a literal.
func appendMessage(dst, text []byte) []byte {
	if printable.IsPlain(text) && bytes.IndexByte(text, ',') < 0 {
		return append(dst, text...)
	}
	for _, b := range text {
		switch b {
		case ',':
			b = ';'
		case '\'':
			dst = append(dst, b)
		case '\\':
			b = '/'
		}
		dst = append(dst, b)
	}
	return dst
}

// WriteScript writes the script. It fails only if out or a temporary file fails, or ctx is canceled. The
// partial script then has no COMMIT.
func (p *Plan) WriteScript(ctx context.Context, out io.Writer) error {
	buffered, s := bufio.NewWriterSize(out, 256<<10), p.newScript()
	s.out = buffered
	changes := plural(p.selected-p.skipped, "row change")
	if p.OnConflict == Overwrite && p.conflicts.rows > 0 {
		changes += " and " + plural(p.conflicts.rows, "later change")
	}
	s.comment("binlogd flashback: undoes " + changes + " in one transaction. Apply it once, with the mysql or mariadb client.")
	s.comment(p.checkedRange() + ".")
	if p.Format != SQL {
		s.putDescription()
	}
	s.put(beginScript)
	s.requireServer()
	for _, t := range p.tables {
		t.undone, t.skipped = [len(t.undone)]int64{}, 0
		s.writers[t].requireCounts()
	}
	p.notMerged, p.notMergedCount = nil, 0
	var err error
	if p.undoesAll(p.OnConflict) && len(p.spool.starts) > 0 {
		err = p.writeParts(ctx, buffered)
	} else {
		defer s.orphanChecks.Reset()
		if err = p.steps(ctx, p.OnConflict, s.visit); err == nil {
			err = s.finish()
		}
	}
	if err != nil {
		return err
	}
	s.put(endScript)
	return buffered.Flush()
}

// finish writes what must follow all changes, and adds the script's counts to the Plan.
func (s *script) finish() error {
	s.flush()
	for _, t := range s.tables {
		if err := s.writers[t].flushOrphanChecks(); err != nil {
			return err
		}
		for kind, n := range s.writers[t].written {
			t.undone[kind] += n
		}
	}
	if s.maxStatement = max(s.maxStatement, s.largest); s.orphanChecks.Size() > 0 {
		s.put("\n")
		s.comment("No row may be left without its parent.")
	}
	_, err := io.Copy(s.out, io.NewSectionReader(&s.orphanChecks, 0, s.orphanChecks.Size()))
	return err
}

func (s *script) visit(next *step) error {
	if s.last == nil || s.last.undoTable != next.table {
		s.last = s.writers[next.table]
	}
	w := s.last
	if next.isSkipped() || len(next.left) > 0 {
		s.noteLeft(next)
	}
	if next.isSkipped() {
		return nil
	}
	w.written[next.kind()]++
	if next.from != nil && next.to != nil && !rowchange.Differ(next.from, next.to, w.stored) {
		return nil
	}
	// Where the rows of a cascade are not all known, the server has to take the rest back.
	checks := !next.unchecked && !next.isCascade && (w.partial || next.incomplete && next.kind() == rows.Update)
	if checks != s.checksForeignKeys || checks && len(s.batch) > 0 && s.batch[0] != w {
		s.flush()
		s.setForeignKeyChecks(checks)
	}
	if err := w.add(next); err != nil {
		return err
	}
	if s.steps++; s.steps < batchSteps && len(w.changes) < batchSize {
		return nil
	}
	s.flush()
	_, err := s.out.Write(nil) // to detect a full disk or a closed pipe
	return err
}

func (s *script) setForeignKeyChecks(on bool) {
	if on != s.checksForeignKeys {
		s.checksForeignKeys = on
		s.put("SET foreign_key_checks = ", map[bool]string{false: "0", true: "1"}[on], ";\n")
	}
}

func (s *script) flush() {
	for _, w := range s.batch {
		w.flushChecks()
	}
	for _, w := range s.batch {
		w.flushChanges()
	}
	s.batch, s.steps = s.batch[:0], 0
	clear(s.seen)
}

func (s *script) noteLeft(next *step) {
	t := next.table
	line := t.appendRow([]byte("the "+next.kind().String()+" of "+t.String()+" "), either(next.before, next.after))
	for n, i := range next.left {
		line = printable.AppendLine(append(line, []string{": ", ", "}[min(n, 1)]...), []byte(t.Columns[i].Name))
	}
	if next.isSkipped() {
		t.skipped++
	}
	if s.OnConflict != Merge {
		s.comment("Skipped: " + string(line))
		return
	}
	s.comment("Not merged: " + string(line))
	if s.notMergedCount++; len(s.notMerged) < maxListed {
		s.notMerged = append(s.notMerged, string(line))
	}
}

// defaultPacket returns the lower of the server's and the client's default max_allowed_packet.
func defaultPacket(f binlog.Format) int {
	if f.Flavor() == gtid.MySQL && !f.Version.AtLeast(8, 0, 3) {
		return 4 << 20
	}
	return 16 << 20
}
