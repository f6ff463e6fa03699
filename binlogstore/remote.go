package binlogstore

import (
	"cmp"
	"context"

	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/remotefs"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Remote is a server whose binlogs are read where they are.
type Remote struct {
	// Name stands for its directory in paths and messages.
	Name string
	// Files has where each binlog ends, as SHOW BINARY LOGS lists them.
	Files []binlog.Position
	Fetch Fetcher
}

// OpenRemote is [Open] for a server. It fetches only the files that are read, and keeps up to 4 GiB of
// them in TMPDIR. The index stays in memory. Of the options, only Log and StateDir apply.
func OpenRemote(ctx context.Context, server Remote, opts Options) (*Archive, error) {
	if err := checkStateDir(opts.StateDir, server.Name); err != nil {
		return nil, err
	}
	fetching, stop := context.WithCancel(ctx)
	files := remotefs.New(fetching, server.Name, server.Files, server.Fetch)
	release := func() { stop(); files.Close() }
	a, err := open(ctx, files, server.Name, Options{StateDir: fileset.NoStateDir, Log: opts.Log, remote: true})
	if err != nil {
		release()
		return nil, err
	}
	// The state directory is only for the caller's own files, so most callers can do without one.
	usual, _ := fileset.StateDirFor("server", server.Name)
	a.files.StateDir = cmp.Or(opts.StateDir, usual, fileset.NoStateDir)
	stopWork := a.stop
	a.stop = func() { stopWork(); release() }
	return a, nil
}
