package dump_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
	"github.com/binlogd/binlogd/server/internal/dump"
	"github.com/binlogd/binlogd/server/internal/replay"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	senderID    = 900
	replicaID   = 901
	dumpTimeout = time.Minute
)

var le = binary.LittleEndian

func serve(t *testing.T, dir string, follow bool) dump.Source {
	t.Helper()
	archive, err := binlogstore.Open(t.Context(), dir, binlogstore.Options{StateDir: t.TempDir(), Follow: follow})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = archive.Close() })
	return dump.Source{Archive: archive, Wake: new(dump.WakeQueue), Schema: schema.NewTracker(archive, schema.TrackerConfig{}), ServerID: senderID}
}

// A request is a dump with the session's variables, as NAME=VALUE.
type request struct {
	protocol.Dump
	variables []string
	isServer  bool
	policy    *replay.Slot
	// timeout bounds the dump in place of dumpTimeout, on a fake clock.
	timeout time.Duration
}

func fromPosition(file string, offset int64) request {
	return request{
		Dump: protocol.Dump{
			Flags: protocol.DumpNonBlocking, ServerID: replicaID, Position: binlog.Position{File: file, Offset: offset},
		},
		variables: []string{"master_binlog_checksum=CRC32"},
	}
}

func fromOldest() request { return fromPosition("", 4) }

func afterSet(has gtid.Set) request {
	r := fromOldest()
	r.GTIDs = &has
	return r
}

func afterState(state any) request {
	return fromOldest().asMariaDB().with(fmt.Sprint("slave_connect_state=", state))
}

// after asks as a replica of the server would that has the given history.
func after(server binlogtest.Server, has gtid.Set) request {
	if server == binlogtest.MariaDB {
		return afterState(has.Position())
	}
	return afterSet(has)
}

func (r request) with(variables ...string) request {
	r.variables = slices.Concat(variables, r.variables)
	return r
}

func (r request) asMariaDB() request {
	r.Flags |= protocol.DumpAnnotateRows
	return r.with("mariadb_slave_capability=4")
}

func (r request) blocking(heartbeat time.Duration) request {
	r.Flags &^= protocol.DumpNonBlocking
	return r.with(fmt.Sprint("master_heartbeat_period=", heartbeat.Nanoseconds()))
}

func (r request) variable(name string) (string, bool) {
	for _, variable := range r.variables {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// A reader parses a dump as a replica does, with none of the sender's code.
type reader struct {
	*testing.T
	in       *bufio.Reader
	sender   *dump.Sender
	prefix   string
	sequence byte
	checksum bool

	// at is the reader's position, and file the one in the last artificial Rotate.
	at   binlog.Position
	file string
	// packets are the sizes of all so far, and received all events.
	packets  []int
	received []received
	// end is the last packet: "EOF", or an error's code and message.
	end string
}

// A received event is made by the sender, or else was stored in file.
type received struct {
	binlog.Event
	file string
}

func (e received) isArtificial() bool { return e.ServerID() == senderID }

func startDump(t *testing.T, source dump.Source, r request) *reader {
	t.Helper()
	c := &reader{T: t, prefix: "\x00", at: r.Position}
	if _, semiSync := r.variable("rpl_semi_sync_slave"); semiSync {
		c.prefix = "\x00\xef\x00"
	}
	checksum, _ := r.variable("master_binlog_checksum")
	c.checksum = checksum == "CRC32"
	s, err := dump.NewSender(source, dump.Request{
		Dump: r.Dump, IsServer: r.isServer, Policy: r.policy, Variable: r.variable,
	})
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		c.end = fmt.Sprint(refusal.Code, " ", refusal.Message)
		return c
	}
	in, out := io.Pipe()
	ctx, cancel := context.WithTimeout(t.Context(), cmp.Or(r.timeout, dumpTimeout))
	done := make(chan struct{})
	go func() {
		defer close(done)
		out.CloseWithError(s.Run(ctx, out))
	}()
	t.Cleanup(func() {
		cancel()
		in.Close()
		<-done
	})
	c.in, c.sender = bufio.NewReader(in), s
	return c
}

func (c *reader) payload() (payload []byte) {
	for size := 0xffffff; size == 0xffffff; {
		var header [4]byte
		if _, err := io.ReadFull(c.in, header[:]); err != nil {
			c.Fatalf("the stream is truncated at %s: %v", c.at, err)
		}
		c.sequence++
		if header[3] != c.sequence {
			c.Fatalf("packet %d has the number %d", c.sequence, header[3])
		}
		size = int(le.Uint32(header[:]) & 0xffffff)
		c.packets, payload = append(c.packets, size), slices.Grow(payload, size+8)[:len(payload)+size]
		if _, err := io.ReadFull(c.in, payload[len(payload)-size:]); err != nil {
			c.Fatalf("a packet is truncated after %s: %v", c.at, err)
		}
	}
	return payload
}

// next returns the next event, or nil at the end of the dump.
func (c *reader) next() binlog.Event {
	if c.end != "" {
		return nil
	}
	payload := c.payload()
	event, isEvent := bytes.CutPrefix(payload, []byte(c.prefix))
	switch e := binlog.Event(event); {
	case string(payload) == "\xfe\x00\x00\x02\x00":
		c.end = "EOF"
	case payload[0] == 0xff:
		c.end = fmt.Sprint(le.Uint16(payload[1:]), " ", string(payload[9:]))
	case !isEvent || e.Size() != len(e):
		c.Fatalf("after %s comes the packet %.40x", c.at, payload)
	default:
		c.take(e)
		return e
	}
	return nil
}

func (c *reader) take(e binlog.Event) {
	if e.Type() == binlog.TypeFormatDescription {
		c.checksum = e[len(e)-5] == 1
	}
	body := e[binlog.HeaderSize:]
	if c.checksum {
		body = body[:len(body)-4]
		if crc32.ChecksumIEEE(e[:len(e)-4]) != le.Uint32(e[len(e)-4:]) {
			c.Fatalf("the %s event after %s has a wrong checksum", e.Type(), c.at)
		}
	}
	switch {
	case e.Type() == binlog.TypeRotate:
		c.at = (binlog.Position{File: string(body[8:]), Offset: int64(le.Uint64(body))})
		if e.ServerID() == senderID {
			c.file = c.at.File
		}
	case e.Type() == binlog.TypeHeartbeat && string(body) != c.at.File,
		e.Type() == binlog.TypeHeartbeatV2 && string(body[2:2+body[1]]) != c.at.File:
		c.Fatalf("a reader at %s gets the heartbeat %q", c.at, body)
	case e.Type() == binlog.TypeFormatDescription && (c.at.Offset > 4 || strings.Contains(c.at.File, "@")):
	case int64(e.EndPosition()) < c.at.Offset:
		c.Fatalf("a %s event takes the reader from %s back to %d", e.Type(), c.at, e.EndPosition())
	default:
		c.at.Offset = int64(e.EndPosition())
	}
	c.received = append(c.received, received{e, c.file})
}

// wantEnd reads to the end of the dump, whose last packet must have the words.
func (c *reader) wantEnd(parts ...string) *reader {
	c.Helper()
	for c.end == "" {
		c.next()
	}
	for _, word := range parts {
		if !strings.Contains(c.end, word) {
			c.Fatalf("the dump ends at %s with %q, want %q", c.at, c.end, word)
		}
	}
	return c
}

// wantTransactions compares all that was received, except events about the log.
func (c *reader) wantTransactions(want []binlogtest.Transaction) {
	c.Helper()
	events := slices.DeleteFunc(slices.Clone(c.received), func(e received) bool { return e.Type().DescribesLog() })
	for _, tx := range want {
		for rest := tx.Data; len(rest) > 0; events = events[1:] {
			if len(events) == 0 || events[0].file != tx.File || !bytes.HasPrefix(rest, events[0].Event) {
				c.Fatalf("%s, at %s:%d, was not sent in order", tx.GTID, tx.File, tx.Offset)
			}
			rest = rest[len(events[0].Event):]
		}
	}
	if len(events) > 0 {
		c.Fatalf("%d events too many were sent, the first of which ends at %s:%d",
			len(events), events[0].file, events[0].EndPosition())
	}
}

// outline names the events received, with a star on those that the sender made.
func (c *reader) outline() string {
	var names []string
	for _, e := range c.received {
		names = append(names, e.Type().String()+map[bool]string{true: "*"}[e.isArtificial()])
	}
	return strings.Join(names, " ")
}

func (c *reader) wantOutline(want string) *reader {
	c.Helper()
	if got := c.wantEnd("EOF").outline(); got != want {
		c.Fatalf("got  %s\nwant %s", got, want)
	}
	return c
}
