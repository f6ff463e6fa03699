package query

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"
	querypb "github.com/dolthub/vitess/go/vt/proto/query"
	"github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/event"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// An eventsRequest is what follows SHOW BINLOG EVENTS:
//
//	[IN 'file'] [FROM position] [LIMIT [skip,] count | LIMIT count OFFSET skip]
type eventsRequest struct {
	from        binlog.Position
	skip, count int64
}

func parseEventsRequest(words tokens) (eventsRequest, error) {
	request := eventsRequest{count: math.MaxInt64}
	if len(words) >= 2 && words[0].is("in") && words[1].kind == sqlparser.STRING {
		request.from.File, words = strings.TrimPrefix(words[1].text, "./"), words[2:] // as index files name it
	}
	words.takeNumber("from", &request.from.Offset)
	if words.takeNumber("limit", &request.count) && !words.takeNumber("offset", &request.skip) {
		if first := request.count; words.takeNumber(",", &request.count) {
			request.skip = first
		}
	}
	if len(words) > 0 {
		return request, refuse(mysql.ERParseError,
			"You have an error in your SQL syntax: write SHOW BINLOG EVENTS [IN 'file'] [FROM position] [LIMIT "+
				"[offset,] count]")
	}
	request.from.Offset = max(request.from.Offset, binlog.FirstOffset)
	return request, nil
}

// takeNumber consumes a keyword and the whole number after it, if they come next.
// A number too large to hold counts as the largest.
func (t *tokens) takeNumber(keyword string, into *int64) bool {
	words := *t
	if len(words) < 2 || !words[0].is(keyword) || words[1].kind != sqlparser.INTEGRAL {
		return false
	}
	n, err := strconv.ParseUint(words[1].text, 10, 63)
	if errors.Is(err, strconv.ErrSyntax) {
		return false
	}
	*into, *t = int64(n), words[2:]
	return true
}

// showEvents lists one file. It sends every batch but the last itself.
func (st *statement) showEvents(ctx context.Context, words tokens) (*sqltypes.Result, error) {
	if st.transform().HidesLog() {
		return nil, refuse(mysql.ERSpecifiedAccessDenied, "Access denied; this account's stream is filtered, renamed or masked, "+
			"so it cannot list the stored events. Read its stream with mysqlbinlog --read-from-remote-server")
	}
	request, err := parseEventsRequest(words)
	if err != nil {
		return nil, err
	}
	listing := eventListing{send: st.send}
	if st.archive.End.File == "" && request.from.File == "" {
		return listing.take(), nil
	}
	if request.from.File == "" {
		request.from.File = st.server.Archive.Overview().Start.File
	}
	w, err := st.openFile(ctx, request.from)
	if err == nil {
		defer w.Close()
		err = listing.fill(w, request)
	}
	if err == nil {
		return listing.take(), nil
	}
	if len(listing.rows) > 0 {
		_ = st.send(listing.take()) // if that fails, the error cannot be sent either
	}
	return nil, refuse(erCommandFailed, "Error when executing command SHOW BINLOG EVENTS: %v", err)
}

var errPastEnd = errors.New("that position is past the end of the log; " +
	"SHOW BINARY LOGS lists the files and their sizes")

// openFile iterates from any event to the end of its file, as far as this account sees it.
func (st *statement) openFile(ctx context.Context, from binlog.Position) (*decode.Iterator, error) {
	until := binlog.Position{File: from.File, Offset: math.MaxInt64}
	if from.File == st.archive.End.File {
		until = st.archive.End
	}
	if from.Compare(st.archive.End) > 0 {
		return nil, fmt.Errorf("%s: %w", from, errPastEnd)
	}
	return decode.Archive(ctx, st.server.Archive, from, decode.Options{Until: until, EventsOnly: true})
}

// endsFile reports whether an iterator's error means only that the file has ended. That is so
// for a gap after a file that its server closed, but a file that was not closed may be
// truncated.
func endsFile(err error, file string, last binlog.Type) bool {
	if problem, ok := errors.AsType[*binlogstore.Problem](err); ok {
		closed := last == binlog.TypeRotate || last == binlog.TypeStop
		return problem.Position.File != file || problem.Kind == binlogstore.ProblemGap && closed
	}
	return errors.Is(err, io.EOF)
}

// A batch is sent when it reaches either of these.
const (
	batchRows  = 100
	batchBytes = 32 << 10
)

// An eventListing gathers rows, and sends them whenever there are enough.
type eventListing struct {
	send func(*sqltypes.Result) error
	rows [][]value
	// The rows are slices of cells, and the cells of bytes: a file has millions.
	cells []value
	bytes []byte
}

var eventFields = resultSet([]string{"Log_name", "Pos", "Event_type", "Server_id", "End_log_pos", "Info"},
	[]value{text(""), sqltypes.NewUint64(0), text(""), sqltypes.NewUint64(0), sqltypes.NewUint64(0), text("")}).Fields

func (l *eventListing) fill(w *decode.Iterator, request eventsRequest) error {
	var last binlog.Type
	for seen := int64(0); seen-request.skip < request.count; seen++ {
		e, err := w.Next()
		if err != nil {
			if endsFile(err, request.from.File, last) {
				return nil
			}
			return err
		}
		last = e.Data.Type()
		if seen < request.skip {
			continue
		}
		if err := l.add(e); err != nil {
			return err
		}
	}
	return nil
}

func (l *eventListing) add(e *decode.Event) error {
	decoded, err := event.Decode(e.Format, e.Data)
	if err != nil {
		return e.Errorf("%w", err)
	}
	start, end := e.Position.Offset, e.End
	switch {
	case e.Compressed:
		start = e.End // as MySQL shows it
	case e.Data.EndPosition() == 0:
		end = 0 // from 11.4 on, MariaDB logs and shows no position inside a transaction
	}
	l.addText(e.Position.File)
	l.addNumber(start)
	l.addText(event.TypeName(e.Data.Type()))
	l.addNumber(int64(e.Data.ServerID()))
	l.addNumber(end)
	l.addText(decoded.Info())
	l.rows = append(l.rows, l.cells[len(l.cells)-len(eventFields):])
	if len(l.rows) < batchRows && len(l.bytes) < batchBytes {
		return nil
	}
	return l.send(l.take())
}

func (l *eventListing) addText(s string) { l.addCell(sqltypes.VarChar, append(l.bytes, s...)) }

func (l *eventListing) addNumber(n int64) {
	l.addCell(sqltypes.Uint64, strconv.AppendInt(l.bytes, n, 10))
}

// addCell makes a value of what has been appended to the bytes.
func (l *eventListing) addCell(kind querypb.Type, bytes []byte) {
	l.cells, l.bytes = append(l.cells, sqltypes.MakeTrusted(kind, bytes[len(l.bytes):])), bytes
}

// take returns a batch that is valid until the next add.
func (l *eventListing) take() *sqltypes.Result {
	batch := &sqltypes.Result{Fields: eventFields, Rows: l.rows}
	l.rows, l.cells, l.bytes = l.rows[:0], l.cells[:0], l.bytes[:0]
	return batch
}
