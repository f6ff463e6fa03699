package binlog

import (
	"github.com/binlogd/binlogd/internal/mysql/codec"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// The body of MariaDB's Gtid event is padded with zeros to mariaDBGTIDSize:
//
//	number:8 domain:4 flags:1 [commit id:8] [format:4 length:1 length:1 xid]
//	[extra flags:1 [engines:1] [start of ALTER:8] [thread:4]]
const mariaDBGTIDSize = 19

// MariaDB's values for [GTIDEvent.Flags].
const (
	// GTIDTransactional marks a transaction that can be rolled back.
	GTIDTransactional = 0x04
	// GTIDAllowParallel marks one that a replica may apply in parallel with others.
	GTIDAllowParallel = 0x08
)

// The flags that have a field in a GTIDEvent.
const (
	flagStandalone  = 0x01
	flagCommitID    = 0x02
	flagDDL         = 0x20
	flagPreparesXA  = 0x40
	flagCompletesXA = 0x80
)

// The extra flags.
const (
	extraEngines       = 0x01
	extraStartAlter    = 0x02
	extraCommitAlter   = 0x04
	extraRollbackAlter = 0x08
	extraThread        = 0x10
)

func (g *GTIDEvent) readMariaDBStart(r *codec.Reader, serverID uint32) {
	g.ID = gtid.GTID{Flavor: gtid.MariaDB, ServerID: serverID, Number: r.Uint64(), Domain: r.Uint32()}
	g.Flags = r.Uint8()
	g.Standalone = g.Flags&flagStandalone != 0
}

func (g *GTIDEvent) readMariaDBRest(r *codec.Reader) {
	flags := g.Flags
	g.Flags &^= flagStandalone | flagCommitID | flagDDL | flagPreparesXA | flagCompletesXA
	g.DDL, g.PreparesXA, g.CompletesXA = flags&flagDDL != 0, flags&flagPreparesXA != 0, flags&flagCompletesXA != 0
	if flags&flagCommitID != 0 {
		g.CommitID = r.Uint64()
	}
	if g.PreparesXA || g.CompletesXA {
		g.XID = readXID(r, 1)
	}
	if ahead := *r; ahead.Uint8() == 0 {
		return // only padding follows
	}
	extra := r.Uint8()
	g.extraFlags = extra &^ (extraStartAlter | extraCommitAlter | extraRollbackAlter)
	if extra&extraEngines != 0 {
		g.extraEngines = r.Uint8()
	}
	switch {
	case extra&extraStartAlter != 0:
		g.AlterPhase = "START"
	case extra&extraCommitAlter != 0:
		g.AlterPhase, g.AlterStart = "COMMIT", r.Uint64()
	case extra&extraRollbackAlter != 0:
		g.AlterPhase, g.AlterStart = "ROLLBACK", r.Uint64()
	}
}

// Thread returns the id of the connection that ran the transaction, which MariaDB logs here since 11.5.
func (g *GTIDEvent) Thread() (id uint32, logged bool) {
	if g.extraFlags&extraThread == 0 || len(g.trailing) < 4 {
		return 0, false
	}
	return le.Uint32(g.trailing), true
}

func (g *GTIDEvent) appendMariaDB(dst []byte) []byte {
	paddedEnd := len(dst) + mariaDBGTIDSize
	dst = le.AppendUint32(le.AppendUint64(dst, g.ID.Number), g.ID.Domain)
	dst = append(dst, g.Flags|flagIf(g.Standalone, flagStandalone)|flagIf(g.CommitID != 0, flagCommitID)|
		flagIf(g.DDL, flagDDL)|flagIf(g.PreparesXA, flagPreparesXA)|flagIf(g.CompletesXA, flagCompletesXA))
	if g.CommitID != 0 {
		dst = le.AppendUint64(dst, g.CommitID)
	}
	if g.PreparesXA || g.CompletesXA {
		dst = g.XID.append(dst, 1)
	}
	extra := g.extraFlags | flagIf(g.AlterPhase == "START", extraStartAlter) |
		flagIf(g.AlterPhase == "COMMIT", extraCommitAlter) | flagIf(g.AlterPhase == "ROLLBACK", extraRollbackAlter)
	if extra != 0 {
		dst = append(dst, extra)
	}
	if extra&extraEngines != 0 {
		dst = append(dst, g.extraEngines)
	}
	if extra&(extraCommitAlter|extraRollbackAlter) != 0 {
		dst = le.AppendUint64(dst, g.AlterStart)
	}
	dst = append(dst, g.trailing...)
	return append(dst, make([]byte, max(0, paddedEnd-len(dst)))...)
}

func flagIf(set bool, flag uint8) uint8 {
	if set {
		return flag
	}
	return 0
}
