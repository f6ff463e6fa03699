package events

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"github.com/binlogd/binlogd/internal/decode/event"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// margin starts each continuation line of an event, so that the lines of a statement
// cannot be mistaken for an event or a transaction.
const margin = "      "

// textFormat gives a transaction a heading, and each event a line.
type textFormat struct {
	withColumns bool
	// started is whether anything has been printed, and needsBlankLine whether the last
	// line ended a transaction.
	started, needsBlankLine bool
	headingTime             time.Time
	// shown is the session that was last printed.
	shown, scratch settings

	// described has the columns that were last printed for each table. A worker cannot know them, so it defers.
	described map[describedTable]string
	defers    bool
	deferred  []deferredDefinition

	gtids gtidFormatter
	times timeFormatter
}

func (f *textFormat) appendBegin(dst []byte, t *transaction) []byte {
	if f.started {
		dst = append(dst, '\n')
	}
	f.started, f.needsBlankLine, f.headingTime = true, false, t.Time
	dst = append(f.times.append(dst, t.Time), "  "...)
	switch t.GTID.Flavor {
	case gtid.MySQL:
		dst = f.gtids.append(dst, t.GTID)
	case gtid.MariaDB: // which may look like a date
		dst = append(dst, point.Point{GTID: t.GTID}.String()...)
	default:
		dst = append(dst, '-')
	}
	dst = appendPosition(append(dst, "  "...), t.shownAt)
	if t.uncertainty != "" {
		dst = append(dst, "  [possible match: "+t.uncertainty+"]"...)
	}
	return append(dst, '\n')
}

func (f *textFormat) appendEnd(dst []byte, t *transaction) []byte {
	f.needsBlankLine = true
	switch {
	case !t.finished:
		return append(dst, "  unfinished: the end of this transaction has not been read\n"...)
	case !t.Time.Equal(f.headingTime):
		return append(f.times.append(append(dst, "  committed "...), t.Time), '\n')
	default:
		return dst
	}
}

func appendPosition(dst []byte, at binlog.Position) []byte {
	return strconv.AppendInt(append(appendLine(dst, at.File), ':'), at.Offset, 10)
}

func appendLine(dst []byte, text string) []byte { return printable.AppendLine(dst, []byte(text)) }

// appendLines keeps the line breaks and tabs of a statement.
func appendLines(dst, text []byte) []byte {
	for {
		at := slices.IndexFunc(text, func(b byte) bool { return b == '\n' || b == '\t' })
		if at < 0 {
			return printable.AppendLine(dst, text)
		}
		if text[at] == '\t' {
			dst = append(printable.AppendLine(dst, text[:at]), '\t')
		} else {
			dst = append(printable.AppendLine(dst, bytes.TrimSuffix(text[:at], []byte{'\r'})), "\n"+margin+"| "...)
		}
		text = text[at+1:]
	}
}

func (f *textFormat) appendEvent(dst []byte, e *entry) []byte {
	if f.needsBlankLine {
		dst = append(dst, '\n')
	}
	f.started, f.needsBlankLine = true, false
	switch {
	case !e.InTransaction():
		dst = appendPosition(dst, e.Position)
	case e.Compressed:
		dst = append(dst, "  ."...)
	default:
		dst = strconv.AppendInt(append(dst, "  "...), e.Position.Offset, 10)
	}
	dst = append(append(dst, "  "...), e.typeName()...)
	detailsStart := len(dst)
	dst = f.appendDetails(append(dst, "  "...), e)
	if len(dst) == detailsStart+len("  ") {
		dst = dst[:detailsStart]
	}
	return append(dst, '\n')
}

func (f *textFormat) appendDetails(dst []byte, e *entry) []byte {
	switch decoded := e.decoded.(type) {
	case nil:
		if e.Data.Type() == binlog.TypeTableMap {
			return f.appendTable(dst, e.table)
		}
		return appendChanges(dst, e)
	case *event.GTID:
		return appendGTIDDetails(dst, e, decoded)
	case *event.Query:
		return f.appendQuery(dst, e, decoded)
	case event.Annotation:
		return appendLines(dst, e.text)
	case *event.Commit:
		return strconv.AppendUint(append(dst, "COMMIT  xid="...), decoded.XID, 10)
	case event.UserVar:
		if decoded.Kind == event.String && e.isText {
			dst = append(printable.AppendLine(append(dst, '@'), decoded.Name), '=')
			dst = append(printable.AppendQuoted(dst, e.text), " COLLATE "...)
			return append(dst, decoded.Collation.Name(e.Format)...)
		}
	}
	return appendLines(dst, []byte(e.decoded.Info()))
}

// appendGTIDDetails describes a Gtid event, whose GTID is in the heading.
func appendGTIDDetails(dst []byte, e *entry, g *event.GTID) []byte {
	dst = strconv.AppendUint(append(dst, "server_id="...), uint64(e.Data.ServerID()), 10)
	if g.PreparesXA || g.AlterPhase != "" {
		dst = append(append(dst, "  "...), g.Info()...)
	}
	return dst
}

func (f *textFormat) appendQuery(dst []byte, e *entry, q *event.Query) []byte {
	dst = appendLines(dst, e.text)
	if e.session == nil {
		dst = append(dst, "  "...)
	} else {
		dst = append(dst, "\n"+margin...)
	}
	if e.session != nil && len(q.Database) > 0 && !q.NoUse {
		dst = append(printable.AppendLine(append(dst, "database="...), q.Database), ' ')
	}
	dst = strconv.AppendUint(append(dst, "thread="...), uint64(q.Thread), 10)
	dst = appendIfSet(dst, " seconds=", q.Seconds)
	dst = appendIfSet(dst, " error_code=", uint32(q.ErrorCode))
	dst = appendIfSet(dst, " file_id=", q.FileID)
	if e.session == nil {
		return dst
	}
	return f.appendSession(dst, e)
}

func appendIfSet(dst []byte, label string, n uint32) []byte {
	if n == 0 {
		return dst
	}
	return strconv.AppendUint(append(dst, label...), uint64(n), 10)
}

// appendSession appends the session settings, unless they are the same as those last printed.
func (f *textFormat) appendSession(dst []byte, e *entry) []byte {
	f.scratch = appendSettings(f.scratch[:0], e.session, e.Format)
	if slices.Equal(f.scratch, f.shown) {
		return dst
	}
	f.shown, f.scratch = f.scratch, f.shown
	dst = append(dst, "\n"+margin+"session:"...)
	for _, s := range f.shown {
		dst = appendLine(append(append(append(dst, ' '), s.name...), '='), s.value)
	}
	return dst
}
