package main

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// startFlags say where a range of history starts. With neither, it is the whole archive.
type startFlags struct {
	from  *point.Point
	after *gtid.Set
}

func (f *startFlags) bind(cmd *cobra.Command) { bindStart(cmd, &f.from, &f.after) }

// A start is where the flags lead in one archive.
type start struct {
	position    binlog.Position    // zero for the start of the archive
	transaction *transactionReport // nil unless a flag named one
	echo        string             // how the flags were understood
}

type transactionReport struct {
	GTID     string          `json:"gtid"`
	Position binlog.Position `json:"position"`
	Time     time.Time       `json:"time"`
}

func (f *startFlags) resolve(ctx context.Context, archive *binlogstore.Archive) (start, error) {
	switch {
	case f.from != nil:
		t, err := f.from.Resolve(ctx, archive)
		return startAt(t, f.from.Echo(t, time.Local)), point.WithWindow(ctx, err, archive, time.Local)
	case f.after != nil:
		t, err := archive.FindAfter(ctx, *f.after)
		if errors.Is(err, io.EOF) {
			return start{position: archive.State().End, echo: "The set lacks nothing that the archive holds"}, nil
		}
		return startAt(t, "The first that the set lacks is "+point.Describe(t, time.Local)), point.WithWindow(ctx, err, archive, time.Local)
	}
	return start{}, nil
}

func startAt(t binlogstore.Transaction, echo string) start {
	return start{t.Position, &transactionReport{t.GTID.String(), t.Position, t.Time.Local()}, echo}
}
