package main

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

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

// reach moves the bar. Failing to draw it is no reason to stop the work.
func (p progress) reach(at binlog.Position) { _ = p.Set64(p.starts[at.File] + at.Offset) }

func (p progress) remove() { _ = p.Finish() }

func isTerminal(out io.Writer) bool {
	file, isFile := out.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}
