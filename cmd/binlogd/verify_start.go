package main

import (
	"context"
	"errors"
	"fmt"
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

func (f *startFlags) bind(cmd *cobra.Command) { bindStart(cmd, &f.from, &f.after, parsePointNow) }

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
	if f.from == nil && f.after == nil {
		return start{}, nil
	}
	bounds, err := point.Range{From: f.from, After: f.after}.Resolve(ctx, archive, time.Local)
	if errors.Is(err, point.ErrEmptyRange) {
		return start{position: archive.State().End, echo: "The set lacks nothing that the archive holds"}, nil
	} else if err != nil {
		return start{}, err
	}
	t := bounds.First
	return start{t.Position, &transactionReport{t.GTID.String(), t.Position, t.Time.Local()}, bounds.Echoes[0]}, nil
}

// notes warn of a set that may not be of this archive's history at all.
func (f *startFlags) notes(archive *binlogstore.Archive) []string {
	if f.after == nil {
		return nil
	}
	if unknown := f.after.Subtract(archive.State().Executed); !unknown.IsEmpty() {
		return []string{fmt.Sprintf("The set has %.500s, which the archive does not know: is the backup newer, or of another server?", unknown)}
	}
	return nil
}
