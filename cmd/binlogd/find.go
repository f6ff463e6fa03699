package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/search"
	"github.com/binlogd/binlogd/internal/statement"
	"github.com/binlogd/binlogd/protocol/binlog"
)

type findFlags struct {
	rangeFlags
	filter          search.Filter
	minRows         int
	summary, asJSON bool
}

func newFindCommand() *cobra.Command {
	var f findFlags
	cmd := &cobra.Command{
		Use:   "find DIR",
		Short: "Find transactions by table, kind, row count or text",
		Long: "Print a line for each transaction that has a change which meets all the conditions.\n" +
			"Where the log cannot tell, the transaction is shown as a possible match.",
		Example: "  binlogd find /backup/binlogs --table shop.orders --type delete --min-rows 1000\n" +
			"  binlogd find /backup/binlogs --from '2h ago' --summary",
		Args: oneFolder,
		RunE: func(cmd *cobra.Command, args []string) error {
			return untilPipeCloses(func() error {
				return readArchive(cmd, args[0], func(archive *binlogstore.Archive) error { return f.find(cmd, archive) })
			})
		},
	}
	f.Lenient = true
	f.bind(cmd)
	flags := cmd.Flags()
	flags.Var(&f.filter.Tables, "table", "changes to this table; * and ? are wildcards; may be repeated")
	flags.Var(&parsedValue[statement.Kind]{target: &f.filter.Kinds, kind: "kind", parse: f.addKinds}, "type",
		"changes of this kind: insert, update, delete or ddl; may be repeated")
	flags.Var(countValue(&f.minRows, math.MaxInt), "min-rows", "transactions with at least this many matching rows")
	flags.Var((*grepValue)(&f.filter), "grep", "changes with a statement or a value that this regular expression matches")
	flags.BoolVar(&f.summary, "summary", false, "print totals by table and activity over time, in place of the transactions")
	bindJSON(flags, &f.asJSON)
	new(archiveSettings).bind(flags)
	return cmd
}

var changeKinds = map[string]statement.Kind{
	"insert": statement.Insert, "update": statement.Update, "delete": statement.Delete, "ddl": statement.DDL | statement.Admin,
}

func (f *findFlags) addKinds(text string) (statement.Kind, error) {
	kinds := f.filter.Kinds
	for name := range strings.SplitSeq(strings.ToLower(text), ",") {
		kind, known := changeKinds[strings.TrimSpace(name)]
		if !known {
			return 0, errors.New("want insert, update, delete or ddl; TRUNCATE and DROP are ddl")
		}
		kinds |= kind
	}
	return kinds, nil
}

// A grepValue sets a filter's Grep. Unlike other values it keeps its spaces.
type grepValue search.Filter

func (*grepValue) Type() string   { return "regexp" }
func (*grepValue) String() string { return "" }

func (v *grepValue) Set(text string) (err error) {
	const maxBytes = 16 << 10
	switch {
	case v.Grep != nil:
		return errors.New("give this flag only once, with | between alternatives")
	case text == "" || len(text) > maxBytes:
		return fmt.Errorf("want a regular expression of 1 to %d bytes", maxBytes)
	}
	v.Grep, err = regexp.Compile(text)
	return err
}

func (f *findFlags) find(cmd *cobra.Command, archive *binlogstore.Archive) error {
	bounds, err := f.resolve(cmd, archive)
	if err != nil {
		return err
	}
	bar, err := rangeProgress(cmd, archive, bounds)
	if err != nil {
		return err
	}
	results := findResults{findFlags: f, bar: bar, out: bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10), watched: isTerminal(cmd.OutOrStdout())}
	f.filter.MinRows = int64(f.minRows)
	stopped := search.Search{Filter: f.filter, Found: results.add, Reached: bar.reach}.Archive(cmd.Context(), archive, bounds)
	bar.remove()
	if problem, ok := errors.AsType[*binlogstore.Problem](stopped); ok && problem.Resume.File != "" {
		stopped = fmt.Errorf("%w; the search ended there, and --from %s would go on past it", stopped, problem.Resume)
	}
	// What came before a failure is still worth having.
	return cmp.Or(results.finish(stopped == nil, cmd.ErrOrStderr()), stopped)
}

// rangeProgress returns a bar that spans a range. Only a terminal is worth listing the files for.
func rangeProgress(cmd *cobra.Command, archive *binlogstore.Archive, bounds *point.Bounds) (bar progress, err error) {
	var ends []binlog.Position
	if isTerminal(cmd.ErrOrStderr()) {
		ends, err = archive.FileEnds(cmd.Context())
		ends = append(slices.DeleteFunc(ends, func(end binlog.Position) bool { return point.Compare(end, bounds.End) >= 0 }), bounds.End)
	}
	return newProgress(cmd.ErrOrStderr(), "searching", ends, bounds.Start), err
}

// findResults prints matches as they come, or sums them up.
type findResults struct {
	*findFlags
	bar progress
	out *bufio.Writer
	// watched is whether a person waits for each line.
	watched bool
	found   bool
	totals  search.Summary
}

func (r *findResults) add(match search.Match) (err error) {
	switch r.found = true; {
	case r.summary:
		r.totals.Add(match)
		return nil
	case r.asJSON:
		err = printJSON(r.out, match.Report())
	default:
		_, err = fmt.Fprintln(r.out, match)
	}
	if r.watched && err == nil {
		_ = r.bar.Clear() // at worst the line starts after the bar
		err = r.out.Flush()
	}
	return err
}

func (r *findResults) finish(complete bool, notes io.Writer) (err error) {
	switch {
	case !r.found && !complete:
	case r.summary && r.asJSON:
		err = printJSON(r.out, r.totals.Report())
	case !r.found:
		_, err = fmt.Fprintln(notes, "No transaction matches")
	case r.summary:
		_, err = fmt.Fprintln(r.out, &r.totals)
	}
	return cmp.Or(err, r.out.Flush())
}
