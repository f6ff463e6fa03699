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

func (f *startFlags) bind(cmd *cobra.Command) {
	cmd.Flags().Var(&parsedValue[*point.Point]{target: &f.from, kind: "point", parse: func(text string) (*point.Point, error) {
		p, err := point.Parse(text, time.Now())
		return &p, err
	}}, "from", `start at this GTID, FILE:POS or time, such as "2026-12-25 17:15" or "2h ago"`)
	cmd.Flags().Var(&parsedValue[*gtid.Set]{target: &f.after, kind: "gtids", parse: func(text string) (*gtid.Set, error) {
		set, err := gtid.ParseSet(text)
		return &set, err
	}}, "after", "start at the first transaction that this GTID set lacks, as from a backup")
	cmd.MarkFlagsMutuallyExclusive("from", "after")
}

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
		return startAt(t, f.from.Echo(t, time.Local)), err
	case f.after != nil:
		t, err := archive.FindAfter(ctx, *f.after)
		if errors.Is(err, io.EOF) {
			return start{position: archive.State().End, echo: "The set lacks nothing that the archive holds"}, nil
		}
		return startAt(t, "The first that the set lacks is "+point.Describe(t, time.Local)), err
	}
	return start{}, nil
}

func startAt(t binlogstore.Transaction, echo string) start {
	return start{t.Position, &transactionReport{t.GTID.String(), t.Position, t.Time.Local()}, echo}
}
