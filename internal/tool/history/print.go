package history

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/internal/vfs/tempfile"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// maxStatementBytes is how much of a statement is shown.
const maxStatementBytes = 4 << 10

// A Report is one change in JSON, or a row at the stop.
type Report struct {
	// Type is insert, update or delete, or else row.
	Type     string          `json:"type"`
	GTID     string          `json:"gtid,omitempty"`
	Position json.RawMessage `json:"position"`
	Time     time.Time       `json:"time,omitzero"`
	Thread   *uint32         `json:"thread,omitempty"`
	Database json.RawMessage `json:"database"`
	Table    json.RawMessage `json:"table"`
	// Before and After are null where there is no row.
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
	// Changed has the names of the columns that an update changes.
	Changed   []json.RawMessage `json:"changed,omitempty"`
	Statement json.RawMessage   `json:"statement,omitempty"`
	// Cascade is whether a foreign key made the change, and CascadeFrom the table of the row that was changed itself, if that is known.
	Cascade     bool            `json:"cascade,omitempty"`
	CascadeFrom json.RawMessage `json:"cascade_from,omitempty"`

	// text is what follows the position in the output for a person.
	text []byte
}

// A printer holds the changes of a transaction until its end, which has its time.
type printer struct {
	options   *Options
	out       *tempfile.File
	names     binlogstore.SourceNames
	statement []byte
	pending   []Report
}

func (p *printer) annotate(logged []byte, set *charset.Charset) {
	if p.statement = set.AppendReadable(p.statement[:0], logged[:min(len(logged), maxStatementBytes)]); len(logged) > maxStatementBytes {
		p.statement = append(p.statement, "…"...)
	}
}

func quote(text string) json.RawMessage { return printable.AppendJSON(nil, []byte(text)) }

// A shownRow has the values of a row under the names that its columns then had.
type shownRow struct {
	stage  *rowchange.Stage
	values []rows.Value
}

// show prefers the values that the log has.
func show(s *rowchange.Stage, image rowchange.Image, logged []rows.Value) (shown shownRow) {
	for n, i := range s.Columns {
		switch {
		case image == nil:
		case logged != nil && logged[n].State != rows.Absent:
			shown.values = append(shown.values, logged[n])
		default:
			shown.values = append(shown.values, image[i])
		}
	}
	shown.stage = s
	return shown
}

func (r shownRow) name(n int) string { return r.stage.Map.Columns[n].Name }

func (r shownRow) json() json.RawMessage {
	if r.values == nil {
		return nil
	}
	object := []byte{'{'}
	for n := range r.values {
		if r.values[n].State == rows.Absent {
			continue
		} else if len(object) > 1 {
			object = append(object, ',')
		}
		object = r.values[n].AppendJSONOrInvalid(append(append(object, quote(r.name(n))...), ':'))
	}
	return append(object, '}')
}

// appendText appends the columns for which has is true.
func (r shownRow) appendText(dst []byte, has func(n int) bool) []byte {
	start := len(dst)
	for n := range r.values {
		if r.values[n].State == rows.Absent || !has(n) {
			continue
		} else if len(dst) > start {
			dst = append(dst, ", "...)
		}
		dst = r.values[n].AppendTextOrInvalid(append(printable.AppendLine(dst, []byte(sqlparse.QuotePattern(r.name(n)))), '='))
	}
	return dst
}

func all(int) bool { return true }

// appendTitle appends the table's name and the row's key.
func (r shownRow) appendTitle(dst []byte) []byte {
	dst = printable.AppendLine(dst, []byte(sqlparse.FormatTableName(r.stage.Name.Database, r.stage.Name.Name)))
	key := r.stage.Map.PrimaryKey
	if len(key) == 0 {
		return dst
	}
	return append(r.appendText(append(dst, " ("...), func(n int) bool {
		isKey := slices.ContainsFunc(key, func(part rows.KeyPart) bool { return part.Column == n })
		return isKey && n < len(r.stage.Definition.Columns) && r.stage.Definition.Columns[n].Generation != table.RowEnd
	}), ')')
}

// imagesOf returns no new row for a delete from a system-versioned table, which is logged as an update.
func imagesOf(c *rowchange.Change) (kind rows.Kind, before, after shownRow) {
	var logged rows.Row
	if c.Logged != nil {
		logged = *c.Logged
	}
	kind, before, after = c.Kind, show(c.Stage, c.Before, logged.Before.Values), show(c.Stage, c.After, logged.After.Values)
	if kind == rows.Update && !c.Table.IsCurrent(c.After) {
		kind, after.values = rows.Delete, nil
	}
	return kind, before, after
}

func (p *printer) add(t *followedTable, c *rowchange.Change) {
	if threads := p.options.Threads; threads != nil && c.HasThread && !slices.Contains(threads, c.Thread) {
		return
	}
	kind, before, after := imagesOf(c)
	either := after
	if before.values != nil {
		either = before
	}
	r := Report{
		Type: kind.String(), Database: quote(c.Stage.Name.Database), Table: quote(c.Stage.Name.Name), Before: before.json(), After: after.json(),
		Cascade: c.Cause != nil || c.IsLoggedCascade() && len(t.Ancestors()) > 0,
	}
	if r.text = either.appendTitle([]byte(r.Type + "  ")); r.Cascade {
		r.text = append(r.text, "  cascade"...)
	}
	if cause := c.Cause; cause != nil {
		for cause.Cause != nil {
			cause = cause.Cause
		}
		causeKind, parent, _ := imagesOf(cause)
		r.CascadeFrom = quote(cause.Stage.Name.String())
		r.text = parent.appendTitle(append(r.text, " from the "+causeKind.String()+" of "...))
	}
	if r.text = append(r.text, '\n'); kind == rows.Update {
		r.addChanged(before, after)
	} else {
		r.text = append(either.appendText(append(r.text, indent...), all), '\n')
	}
	if len(p.statement) > 0 {
		r.Statement = printable.AppendJSON(nil, p.statement)
		r.text = append(printable.AppendLine(append(r.text, indent+"-- "...), bytes.Join(bytes.Fields(p.statement), []byte(" "))), '\n')
	}
	p.pending = append(p.pending, r)
}

const indent = "    "

func (r *Report) addChanged(before, after shownRow) {
	for n := range after.values {
		was, is := &before.values[n], &after.values[n]
		if is.State == rows.Absent || is.Same(was) {
			continue
		}
		r.Changed = append(r.Changed, quote(after.name(n)))
		r.text = append(printable.AppendLine(append(r.text, indent...), []byte(sqlparse.QuotePattern(after.name(n)))), ": "...)
		if was.State != rows.Absent {
			r.text = append(was.AppendTextOrInvalid(r.text), ' ')
		}
		r.text = append(is.AppendTextOrInvalid(append(r.text, "-> "...)), '\n')
	}
}

func (p *pass) endTransaction(tx *rowchange.Transaction) error {
	if len(p.pending) > 0 && p.Threads != nil && !tx.HasThread {
		p.note("the log does not name the thread of every change, and those without one are all shown")
	}
	at, id := p.printer.names.Qualify(tx.Position).String(), "-"
	for _, r := range p.pending {
		r.GTID, r.Position, r.Time = tx.GTID.String(), quote(at), tx.Time.In(p.Zone)
		if !tx.GTID.IsZero() {
			id = point.Point{GTID: tx.GTID}.String()
		}
		heading := r.Time.Format("2006-01-02T15:04:05.000000Z07:00") + "  " + id + "  " + printable.Line(at) + "  "
		if tx.HasThread {
			r.Thread, heading = &tx.Thread, heading+fmt.Sprintf("thread=%d  ", tx.Thread)
		}
		if err := p.write(heading, r); err != nil {
			return err
		}
	}
	p.pending = p.pending[:0]
	return nil
}

func (p *printer) printRow(r *row, at binlog.Position) error {
	stage := r.table.StageAt(at)
	if stage == nil || stage.Map == nil {
		stage = r.table.Last
	}
	shown := show(stage, r.image, nil)
	report := Report{Type: "row", Position: quote(p.names.Qualify(at).String()), Database: quote(stage.Name.Database), Table: quote(stage.Name.Name)}
	if report.text = shown.appendTitle(nil); r.deleted {
		report.text = append(report.text, " did not exist\n"...)
	} else {
		report.After, report.text = shown.json(), append(shown.appendText(append(report.text, " was:\n"+indent...), all), '\n')
	}
	return p.write("At the stop, ", report)
}

func (p *printer) write(heading string, r Report) error {
	if !p.options.JSON {
		_, err := p.out.Write(append([]byte(heading), r.text...))
		return err
	}
	encoder := json.NewEncoder(p.out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}
