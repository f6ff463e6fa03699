package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/tool/definitions"
	"github.com/binlogd/binlogd/internal/tool/find"
	"github.com/binlogd/binlogd/protocol/binlog"
)

type schemaFlags struct {
	at     *point.Point
	tables sqlparse.TablePatterns
}

func newSchemaCommand() *cobra.Command {
	var f schemaFlags
	cmd := &cobra.Command{
		Use:   "schema DIR",
		Short: "Print table definitions as they were at any point",
		Long: `Print the CREATE statements for the tables as they were just before a point, or at
the archive's end. A server can load them. The exit status is 1 if a table's
definition is unknown; the others are still printed.`,
		Example: `  binlogd schema /srv/archive --table shop.orders --at '2026-12-25 17:15'
  binlogd schema /srv/archive --at binlog.000042:1337 | mysql -h test-db`,
		Args: oneDirectory,
		RunE: func(cmd *cobra.Command, args []string) error {
			return readWithSchema(cmd, args[0], nil, func(archive *binlogstore.Archive, history *schema.History) error {
				return f.print(cmd, archive, history)
			})
		},
	}
	flags := cmd.Flags()
	flags.Var(config.OnceValue(&f.at, "point", parsePointNow), "at", "print the tables as they were just before this GTID, FILE:POS or time")
	flags.Var(&f.tables, "table", "print only this table; * and ? are wildcards; may be repeated")
	new(config.Schema).Bind(flags)
	bindArchive(flags)
	return cmd
}

func (f *schemaFlags) print(cmd *cobra.Command, archive *binlogstore.Archive, history *schema.History) error {
	at, err := f.resolve(cmd, archive)
	if err != nil {
		return err
	}
	script, err := definitions.Collect(cmd.Context(), archive, history, at, f.tables)
	if err != nil {
		return err
	}
	if script.Tables == 0 && len(script.Missing) == 0 && (len(f.tables) > 0 || !script.Complete) {
		return f.explainEmpty(cmd, archive, history, at)
	}
	if err := writeScript(cmd.OutOrStdout(), script); err != nil {
		return err
	}
	if n := len(script.Missing); n > 0 {
		const shown = 10
		lines := script.Missing[:min(n, shown):min(n, shown)]
		if n > shown {
			lines = append(lines, fmt.Sprintf("and %d more, which the script has as comments", n-shown))
		}
		return errors.New(strings.Join(lines, "\n") + "\nTo supply them, " + schema.Remedy)
	}
	if !script.Complete && len(f.tables) == 0 {
		_, err = fmt.Fprintln(cmd.ErrOrStderr(), "The archive does not show whether there were other tables")
	}
	return err
}

// writeScript escapes the control characters of names and comments for a terminal.
func writeScript(out io.Writer, script *definitions.Script) error {
	if !isTerminal(out) {
		return script.Write(out)
	}
	var text bytes.Buffer
	_ = script.Write(&text) // writing to memory cannot fail
	_, err := io.WriteString(out, printable.Text(text.String()))
	return err
}

func (f *schemaFlags) resolve(cmd *cobra.Command, archive *binlogstore.Archive) (binlog.Position, error) {
	r := rangeFlags{point.Range{Lenient: true}}
	if f.at != nil {
		r.Stop = &point.Stop{Point: *f.at}
	}
	bounds, err := r.resolve(cmd, archive)
	if errors.Is(err, point.ErrEmptyRange) {
		t, err := f.at.Resolve(cmd.Context(), archive)
		if err == nil {
			_, err = fmt.Fprintln(cmd.ErrOrStderr(), printable.Line(f.at.Echo(t, time.Local)))
		}
		return t.Position, err
	} else if err != nil {
		return binlog.Position{}, err
	}
	return bounds.End, nil
}

func (f *schemaFlags) explainEmpty(cmd *cobra.Command, archive *binlogstore.Archive, history *schema.History, at binlog.Position) error {
	lines, err := find.ExplainUnseen(cmd.Context(), archive, history, f.tables)
	switch {
	case err != nil:
		return err
	case len(lines) > 0:
		return errors.New(strings.Join(lines, "\n"))
	case len(f.tables) > 0:
		return fmt.Errorf("no table that matches %s is known to have existed at %s, though one did at another time", f.tables, at)
	}
	return fmt.Errorf("no table is known at %s; %s", at, schema.Remedy)
}
