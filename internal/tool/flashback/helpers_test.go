package flashback

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/protocol/binlog"
)

var le = binary.LittleEndian

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A log is one MariaDB binlog file, built event by event.
type log struct {
	data []byte
	// transactions is their count, and so the sequence number of the last GTID.
	transactions uint64
}

// newLog returns a log that begins with some DDL.
func newLog(statements ...string) *log {
	l := &log{data: bytes.Clone(binlogtest.NewBuilder(binlogtest.Options{Server: binlogtest.MariaDB}).Log().Files[0].Data)}
	for _, statement := range statements {
		l.ddl(statement)
	}
	return l
}

func (l *log) ddl(statement string) string {
	const standaloneDDL = 0x21
	id := l.begin(standaloneDDL)
	l.add(binlog.TypeQuery, binlogtest.Query(statement))
	return id
}

func (l *log) begin(flags byte) (gtid string) {
	l.transactions++
	l.add(binlog.TypeMariaDBGTID, append(le.AppendUint64(nil, l.transactions), 0, 0, 0, 0, flags, 0, 0, 0, 0, 0, 0))
	return binlogtest.MariaDBGTID(0, binlogtest.ServerID, l.transactions).String()
}

func (l *log) add(kind binlog.Type, body []byte) {
	event := append(binlogtest.Event(byte(kind), 0, body), 0, 0, 0, 0)
	le.PutUint32(event[9:], uint32(len(event)))
	le.PutUint32(event[13:], uint32(len(l.data)+len(event)))
	le.PutUint32(event[len(event)-4:], crc32.ChecksumIEEE(event[:len(event)-4]))
	l.data = append(l.data, event...)
}

// transaction logs what fill adds as a transaction, and returns its GTID.
func (l *log) transaction(fill func()) string {
	id := l.begin(0)
	fill()
	l.add(binlog.TypeXID, make([]byte, 8))
	return id
}

func (l *log) dir(t testing.TB) string {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "binlog.000001"), l.data, 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

// flashback returns the script for some GTIDs, and what is reported with it.
func flashback(t testing.TB, dir, gtids string, options Options) (script, report string, err error) {
	archive, err := binlogstore.Open(t.Context(), dir, binlogstore.Options{StateDir: t.TempDir()})
	if err != nil {
		return "", "", err
	}
	defer archive.Close()
	bounds, err := point.Range{GTIDs: new(must(point.ParseGTIDs(gtids)))}.Resolve(t.Context(), archive, time.UTC)
	if err != nil {
		return "", "", err
	}
	plan, err := Prepare(t.Context(), archive, schema.NewHistory(archive, schema.Options{}), bounds, options)
	t.Cleanup(plan.Close)
	report = strings.Join(plan.Findings(), "\n")
	if err != nil {
		return "", report, err
	}
	var out strings.Builder
	if err := plan.WriteScript(t.Context(), &out); err != nil {
		t.Fatalf("a plan that passed its checks fails: %v", err)
	}
	return out.String(), report + "\n" + plan.Summary(), nil
}

var quotedEvents = regexp.MustCompile(`BINLOG '\n([^']*)\n';`)

// statementsOf returns the events of each BINLOG statement after the Format_description's.
func statementsOf(t testing.TB, script string) (statements [][]binlog.Event) {
	for _, match := range quotedEvents.FindAllStringSubmatch(script, -1) {
		var events []binlog.Event
		for line := range strings.SplitSeq(match[1], "\n") {
			e := binlog.Event(must(base64.StdEncoding.DecodeString(line)))
			if end := len(e) - 4; e.Size() != len(e) || crc32.ChecksumIEEE(e[:end]) != le.Uint32(e[end:]) {
				t.Fatalf("a %s event has a wrong size or checksum", e.Type())
			}
			events = append(events, e)
		}
		statements = append(statements, events)
	}
	return statements[1:]
}
