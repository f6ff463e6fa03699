package query

import (
	"context"

	"github.com/binlogd/binlogd/internal/release"
	"github.com/dolthub/vitess/go/sqltypes"
)

type snapshot struct {
	version, checksum, gtidMode, executed, purged, binlogState string
	release                                                    release.Release
}

func (s Server) snapshot() snapshot                   { return snapshot{} }
func (st *statement) showLogStatus() *sqltypes.Result { return done() }
func (st *statement) showBinaryLogs(context.Context) (*sqltypes.Result, error) {
	return nil, unserved("SHOW BINARY LOGS")
}
func (st *statement) gtidPosition(context.Context, value, value) (value, error) {
	return sqltypes.NULL, unserved("binlog_gtid_pos")
}
