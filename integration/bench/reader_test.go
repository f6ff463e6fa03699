package bench

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

const (
	packetHeaderSize = 4
	fullPacket       = 1<<24 - 1
	// headSize is how much of each packet a reader looks at: enough for a Gtid event's commit time.
	headSize = 72
	// noEvent is a type that no event has.
	noEvent = 0
)

var le = binary.LittleEndian

// A request is a dump command. With a server id of 0 its stream ends where the binlogs do.
type request []byte

func byPosition(from harness.Position, serverID uint32) request {
	command := le.AppendUint32([]byte{mysql.COM_BINLOG_DUMP}, uint32(from.Offset))
	return append(le.AppendUint32(le.AppendUint16(command, 0), serverID), from.File...)
}

func fromTheStart(serverID uint32) request { return byPosition(harness.Position{Offset: 4}, serverID) }

// byGTID asks for all that the set lacks.
func byGTID(b *testing.B, gtids string) request {
	b.Helper()
	set, err := mysql.ParseMysqlGTIDSet(gtids)
	harness.Check(b, err)
	const flagsServerIDAndEmptyName = 2 + 4 + 4
	command := append([]byte{mysql.COM_BINLOG_DUMP_GTID}, make([]byte, flagsServerIDAndEmptyName)...)
	command = le.AppendUint32(le.AppendUint64(command, 4), uint32(len(set.Encode())))
	return append(command, set.Encode()...)
}

// from gives a request by GTID a server id, so that its stream waits at the end.
func (r request) from(serverID uint32) request {
	le.PutUint32(r[1+2:], serverID)
	return r
}

// A reader walks a dump's packet headers. It shares the cores with the server under test, so unlike
// a [harness.Stream] it allocates nothing, and it logs in apart from asking, so that only a dump is timed.
type reader struct {
	got eventCount

	session *client.Conn
	conn    net.Conn
	buffer  []byte
	// next is where in buffer the next packet starts. It lies past filled while a packet's rest is to come.
	next, filled int
	continued    bool
}

func overTLS(c *client.Conn) error {
	c.SetTLSConfig(&tls.Config{InsecureSkipVerify: true}) // Test servers sign their own certificates.
	return nil
}

// logIn returns a reader that the caller closes.
func logIn(b *testing.B, server harness.Endpoint, options ...client.Option) *reader {
	b.Helper()
	session, err := client.ConnectWithTimeout(server.Addr(), server.User, server.Password, "", harness.Timeout, options...)
	harness.Check(b, err)
	_, err = session.Execute("SET @master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32'")
	harness.Check(b, err)
	r := &reader{session: session, conn: session.Conn.Conn, buffer: make([]byte, 256<<10)}
	harness.Check(b, r.conn.SetDeadline(time.Now().Add(2*harness.Timeout)))
	return r
}

func (r *reader) close() { r.conn.Close() }

func (r *reader) ask(dump request) error {
	r.session.ResetSequence()
	return r.session.WritePacket(append(make([]byte, packetHeaderSize), dump...))
}

var errEndOfDump = errors.New("the dump has ended")

// skipTo returns the head of the next event of a type. It is valid until the next call.
func (r *reader) skipTo(eventType byte) (harness.Event, error) {
	for {
		if head := r.walk(eventType); head != nil {
			return eventOf(head)
		}
		if err := r.fill(); err != nil {
			return nil, fmt.Errorf("after %+v: %w", r.got, err)
		}
	}
}

// walk returns the head of the next packet that holds an event of the type or no event at all,
// and nil if the buffer has none.
func (r *reader) walk(eventType byte) (head []byte) {
	data, at, got, continued := r.buffer[:r.filled], r.next, r.got, r.continued
	for head == nil && at+packetHeaderSize <= len(data) {
		size, payload := int(le.Uint32(data[at:])&fullPacket), at+packetHeaderSize
		if payload+headSize > len(data) && payload+size > len(data) {
			break
		}
		switch {
		case continued:
			got.bytes += int64(size)
		case size <= harness.HeaderSize || data[payload] != mysql.OK_HEADER:
			head = data[payload:min(payload+size, len(data))]
		default:
			got.events++
			got.bytes += int64(size - 1)
			if harness.Event(data[payload+1:]).Type() == eventType {
				head = data[payload : payload+min(size, headSize)]
			}
		}
		at, continued = payload+size, size == fullPacket
	}
	r.next, r.got, r.continued = at, got, continued
	return head
}

func eventOf(head []byte) (harness.Event, error) {
	switch {
	case len(head) > harness.HeaderSize && head[0] == mysql.OK_HEADER:
		return head[1:], nil
	case len(head) > 0 && head[0] == mysql.EOF_HEADER:
		return nil, errEndOfDump
	default:
		return nil, fmt.Errorf("the server sent %q", head)
	}
}

func (r *reader) fill() error {
	used := min(r.next, r.filled)
	r.next, r.filled = r.next-used, copy(r.buffer, r.buffer[used:r.filled])
	n, err := io.ReadAtLeast(r.conn, r.buffer[r.filled:], 1)
	r.filled += n
	return err
}
