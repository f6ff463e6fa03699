package flashback

import (
	"encoding/binary"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/codec"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
	"github.com/cespare/xxhash/v2"
)

// A packedTransaction is an encoded transaction, decoded only for display. It starts with the
// position.
type packedTransaction []byte

func appendTransaction(dst []byte, t binlogstore.Transaction) []byte {
	g := t.GTID
	dst = binary.AppendUvarint(codec.AppendPrefixed(dst, t.Position.File), uint64(t.Position.Offset))
	for _, n := range [...]uint64{
		uint64(t.Time.UnixMicro()), uint64(g.Flavor), uint64(g.Domain), uint64(g.ServerID), g.Number,
	} {
		dst = binary.AppendUvarint(dst, n)
	}
	return append(append(dst, g.UUID[:]...), g.Tag...)
}

func (p packedTransaction) hash() uint64 { return xxhash.Sum64(p) }

func (p packedTransaction) unpack() (t binlogstore.Transaction) {
	r, g := codec.NewReader(p), &t.GTID
	t.Position = binlog.Position{File: string(r.Prefixed()), Offset: int64(r.Uvarint())}
	t.Time = time.UnixMicro(int64(r.Uvarint()))
	g.Flavor = gtid.Flavor(r.Uvarint())
	g.Domain, g.ServerID, g.Number = uint32(r.Uvarint()), uint32(r.Uvarint()), r.Uvarint()
	copy(g.UUID[:], r.Bytes(uint64(len(g.UUID))))
	g.Tag = string(r.Rest())
	return t
}
