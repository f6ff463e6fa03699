package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/tool/find"
	"github.com/binlogd/binlogd/internal/tool/verify"
)

// filterFlags are the flags that select changes.
type filterFlags struct{ find.Filter }

// bindRows declares those that history has too.
func (f *filterFlags) bindRows(flags *pflag.FlagSet) {
	flags.Var(&f.Tables, "table", "select changes to this table; * and ? are wildcards; may be repeated")
	flags.Var(&f.Where, "where", "select changes to rows with this value, before or after; may be repeated, for more columns or values")
	flags.Var(config.ParsedValue(&f.Threads, "id", f.addThreads), "thread", "select the changes of the connection with this id; may be repeated")
}

func (f *filterFlags) addThreads(text string) ([]uint32, error) {
	threads := f.Threads
	for id := range strings.SplitSeq(text, ",") {
		n, err := strconv.ParseUint(strings.TrimSpace(id), 10, 32)
		if err != nil {
			return nil, errors.New("want a connection's id, as `binlogd history` and SHOW PROCESSLIST print it")
		}
		threads = append(threads, uint32(n))
	}
	return threads, nil
}

func (f *filterFlags) bind(flags *pflag.FlagSet) {
	f.bindRows(flags)
	flags.Var(config.ParsedValue(&f.Kinds, "kind", f.addKinds), "type",
		"select changes of this type: insert, update, delete or ddl; may be repeated")
	flags.Var(config.CountValue(&f.MinRows, math.MaxInt), "min-rows",
		"select transactions with at least this many matching rows")
	flags.Var((*grepValue)(&f.Filter), "grep",
		"select changes whose statement or values match this regular expression")
}

var changeKinds = map[string]sqlparse.Kind{
	"insert": sqlparse.Insert, "update": sqlparse.Update, "delete": sqlparse.Delete,
	"ddl": sqlparse.DDL | sqlparse.Admin,
}

func (f *filterFlags) addKinds(text string) (sqlparse.Kind, error) {
	kinds := f.Kinds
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
type grepValue find.Filter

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

// noteNoMatch reports that nothing matched, with hints for filters that match less than users often expect.
func (f *filterFlags) noteNoMatch(cmd *cobra.Command, archive *binlogstore.Archive, history *schema.History) error {
	note := "No transaction matches\n"
	unseen, err := find.ExplainUnseen(cmd.Context(), archive, history, f.Tables)
	if err != nil {
		return err
	}
	if len(f.Tables) > 0 {
		if err := history.Extend(cmd.Context(), archive.State().End); err != nil {
			return err
		}
	}
	impossible, err := find.ExplainImpossible(cmd.Context(), archive, history, f.Filter)
	if err != nil {
		return err
	}
	for _, line := range slices.Concat(unseen, impossible, find.ExplainCascades(archive, history, f.Tables)) {
		note += printable.Line(line) + "\n"
	}
	if f.Kinds.Has(sqlparse.Delete) && !f.Kinds.Has(sqlparse.DDL) {
		note += "TRUNCATE and DROP are found by --type ddl\n"
	}
	if tables := f.Tables.String(); tables != "" && !strings.ContainsAny(tables, ".,*%?") {
		note += "A database's tables are found by --table 'DATABASE.*'\n"
	}
	_, err = io.WriteString(cmd.ErrOrStderr(), note)
	return err
}

// explainUnread takes the error that ended find or events, and explains what was not read: everything after a
// gap or corruption, or unfinished transactions.
func explainUnread(cmd *cobra.Command, archive *binlogstore.Archive, bounds *point.Bounds, err error) error {
	problem, ok := errors.AsType[*binlogstore.Problem](err)
	if ok && problem.Resume.File != "" && archive.CheckName(cmd.Context(), problem.Resume.File) == nil {
		return fmt.Errorf("%w; reading ended there, and --from %s would continue past it",
			err, archive.SourceNames().Qualify(problem.Resume))
	}
	if err != nil || bounds.Stopped || bounds.First.Position.File != "" {
		return err
	}
	files, err := archive.Files(cmd.Context())
	for _, file := range files {
		if file.TornBytes > 0 && err == nil {
			_, err = fmt.Fprintln(cmd.ErrOrStderr(), verify.TornNote(file)+"; give events that file alone to see them")
		}
	}
	return err
}
