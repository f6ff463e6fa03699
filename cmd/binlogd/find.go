package main

import (
	"bufio"
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/tool/find"
)

type findFlags struct {
	rangeFlags
	filter          filterFlags
	summary, asJSON bool
}

func newFindCommand() *cobra.Command {
	var f findFlags
	cmd := &cobra.Command{
		Use:   "find DIR",
		Short: "Find transactions by table, type of change, row count, value, thread or text",
		Long: `Print one line for each transaction with a change that matches all the filters.
If the binlog lacks the information to decide, the transaction is shown as a
possible match.`,
		Example: `  binlogd find /backup/binlogs --table shop.orders --type delete --min-rows 1000
  binlogd find /backup/binlogs --from '2h ago' --summary`,
		Args: oneDirectory,
		RunE: func(cmd *cobra.Command, args []string) error {
			return untilPipeCloses(cmd.Context(), func() error {
				return readWithSchema(cmd, args[0], &f.Range, func(archive *binlogstore.Archive, history *schema.History) error {
					return f.find(cmd, archive, history)
				})
			})
		},
	}
	f.Lenient = true
	f.bind(cmd)
	flags := cmd.Flags()
	f.filter.bind(flags)
	flags.BoolVar(&f.summary, "summary", false,
		"print totals by table and activity over time, instead of the transactions")
	config.BindJSON(flags, &f.asJSON)
	new(config.Schema).Bind(flags)
	bindArchive(flags)
	return cmd
}

func (f *findFlags) find(cmd *cobra.Command, archive *binlogstore.Archive, history *schema.History) error {
	bounds, err := f.resolve(cmd, archive)
	if err != nil {
		return err
	}
	bar := newProgress(cmd)
	results := findResults{
		findFlags: f, bar: bar, names: archive.SourceNames(),
		out: bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10), interactive: isTerminal(cmd.OutOrStdout()),
	}
	searchErr := find.Search{Filter: f.filter.Filter, Found: results.add, Schema: history, Progress: bar.callback()}.Archive(cmd.Context(), archive, bounds)
	// The matches found before a failure are still printed.
	noteNoMatch := func() error { return f.filter.noteNoMatch(cmd, archive, history) }
	return cmp.Or(results.finish(searchErr == nil, noteNoMatch), explainUnread(cmd, archive, bounds, searchErr))
}

// findResults prints matches as they are found, or adds them to a summary.
type findResults struct {
	*findFlags
	bar   *progress
	names binlogstore.SourceNames
	out   *bufio.Writer
	// interactive is whether the output is a terminal, where each line is flushed at once.
	interactive bool
	found       bool
	totals      find.Summary
}

func (r *findResults) add(match find.Match) (err error) {
	r.found, match.Position = true, r.names.Qualify(match.Position)
	switch {
	case r.summary:
		r.totals.Add(match)
		return nil
	case r.asJSON:
		err = printJSON(r.out, match.Report())
	default:
		_, err = fmt.Fprintln(r.out, match)
	}
	if r.interactive && err == nil {
		r.bar.clear()
		err = r.out.Flush()
	}
	return err
}

func (r *findResults) finish(complete bool, noteNoMatch func() error) (err error) {
	switch {
	case !r.found && !complete:
	case r.summary && r.asJSON:
		err = printJSON(r.out, r.totals.Report())
	case !r.found:
		err = noteNoMatch()
	case r.summary:
		_, err = fmt.Fprintln(r.out, &r.totals)
	}
	return cmp.Or(err, r.out.Flush())
}
