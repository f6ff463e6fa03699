package main

import (
	"io"
	"os"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A progress shows on a terminal how far through the archive a command has read.
type progress struct {
	*progressbar.ProgressBar
	starts map[string]int64 // of each file, in bytes from where reading began
}

func newProgress(out io.Writer, title string, ends []binlog.Position, from binlog.Position) progress {
	starts, total := map[string]int64{}, int64(0)
	for _, end := range ends {
		if end.File == from.File {
			total = -from.Offset
		}
		starts[end.File] = total
		total += end.Offset
	}
	return progress{starts: starts, ProgressBar: progressbar.NewOptions64(max(total, 1),
		progressbar.OptionSetWriter(out),
		progressbar.OptionSetVisibility(isTerminal(out)),
		progressbar.OptionSetDescription(title),
		progressbar.OptionShowBytes(true),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(),
	)}
}

// Reach moves the bar. Failing to draw it is no reason to stop the work.
func (p progress) Reach(at binlog.Position) { _ = p.Set64(p.starts[at.File] + at.Offset) }

func (p progress) Remove() { _ = p.Finish() }

func isTerminal(out io.Writer) bool {
	file, isFile := out.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// rangeProgress returns a bar from one position to another. Only a terminal is worth
// listing the files for.
func rangeProgress(cmd *cobra.Command, archive *binlogstore.Archive, title string, from, to binlog.Position) progress {
	var ends []binlog.Position
	if isTerminal(cmd.ErrOrStderr()) {
		ends, _ = archive.FileEnds(cmd.Context()) // whoever reads the range meets the same fault
		ends = append(slices.DeleteFunc(ends, func(end binlog.Position) bool { return point.Compare(end, to) >= 0 }), to)
	}
	return newProgress(cmd.ErrOrStderr(), title, ends, from)
}
