package sender

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/binlogd/binlogd/protocol/binlog"
)

// A breakingLink takes so many writes, and then fails once.
type breakingLink struct {
	bytes.Buffer
	writes int
}

func (l *breakingLink) Write(data []byte) (int, error) {
	if l.writes--; l.writes == -1 {
		return 0, io.ErrClosedPipe
	}
	return l.Buffer.Write(data)
}

func TestOutboxWritesAPrefixAndNeverClaimsMore(t *testing.T) {
	stream := make([]byte, 12*batchSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(stream)
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		link, told := &breakingLink{writes: random.IntN(30)}, int64(0)
		out := outbox{to: link, wrote: func(at binlog.Position) {
			if link.writes >= 0 && (at.Offset < told || at.Offset > int64(link.Len())) {
				t.Errorf("seed %d: told of %d after %d, with %d written", seed, at.Offset, told, link.Len())
			}
			told = at.Offset
		}}
		for at := 0; at < len(stream) && out.err == nil; {
			end := min(at+1+random.IntN(batchSize), len(stream))
			out.put(stream[at:end])
			out.reach(binlog.Position{Offset: int64(end)})
			if at = end; random.IntN(10) == 0 {
				_ = out.flush()
			}
		}
		switch err := out.flush(); {
		case !bytes.HasPrefix(stream, link.Bytes()):
			t.Errorf("seed %d: other bytes were written", seed)
		case link.writes < 0 && (link.writes != -1 || !errors.Is(err, io.ErrClosedPipe)):
			t.Errorf("seed %d: %d writes followed the failure, and the error is %v", seed, -1-link.writes, err)
		case link.writes >= 0 && (err != nil || told != int64(len(stream))):
			t.Errorf("seed %d: told of %d of %d bytes, and the error is %v", seed, told, len(stream), err)
		}
	}
	if len(couriers) != 0 {
		t.Errorf("%d couriers were left", len(couriers))
	}
}
