package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/rowchange"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/tool/flashback"
)

type flashbackFlags struct {
	rangeFlags
	options                            flashback.Options
	filter                             filterFlags
	format, onConflict, output, backup string
}

func newFlashbackCommand() *cobra.Command {
	f := flashbackFlags{format: string(flashback.Binlog), onConflict: string(flashback.Fail)}
	cmd := &cobra.Command{
		Use:   "flashback DIR",
		Short: "Write a script that undoes a range of row changes",
		Long: `Write a script that undoes a range of transactions on a live server, or refuse if
they cannot be undone exactly. That includes the rows which foreign keys deleted or
changed. The script locks and checks each row, and stops if one has changed.
binlogd does not run the script: apply it with the mysql or mariadb client.`,
		Example: `  binlogd flashback /backup/binlogs --gtids 3e11fa47-71ca-11e1-9e33-c80aa9429562:30226 -o undo.sql
  binlogd flashback /backup/binlogs --from '10m ago' --table shop.orders --where id=4711 --format sql
  binlogd flashback /backup/binlogs --from '1h ago' --thread 8841 --on-conflict merge --backup last-night.sql.gz`,
		Args: oneDirectory,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.checkStart(); err != nil {
				return err
			}
			f.options.Format, f.options.OnConflict = flashback.Format(f.format), flashback.Policy(f.onConflict)
			f.options.Filter = f.filter.Filter
			return f.run(cmd, args[0])
		},
	}
	f.bind(cmd)
	flags := cmd.Flags()
	f.filter.bind(flags)
	flags.Var(config.ChoiceValue(&f.format, string(flashback.Binlog), string(flashback.SQL)), "format",
		"`kind` of statements: binlog, which fires no trigger, or sql")
	flags.Var(config.ChoiceValue(&f.onConflict, string(flashback.Fail), string(flashback.Merge), string(flashback.Skip), string(flashback.Overwrite)), "on-conflict",
		"`policy` for rows that were changed again later: fail, merge, skip or overwrite")
	flags.StringVar(&f.backup, "backup", "", "a dump `file` from before the range, for rows that foreign keys changed and the archive lacks")
	flags.Lookup("backup").Annotations = map[string][]string{config.HasDefinitions: {}}
	flags.BoolVar(&f.options.AllowIncomplete, "allow-incomplete", false, "go on without the rows that foreign keys changed and that cannot be rebuilt")
	flags.Var(&f.options.Keys, "key",
		"the columns that identify a row in a table without a primary key, as in shop.log=id; may be repeated")
	flags.Var(&f.options.Generated, "generated",
		"the generated columns of a table that only binlog_row_metadata=FULL describes, "+
			"as in shop.orders=total; may be repeated")
	flags.StringVarP(&f.output, "output", "o", "", "write the script to this `file` instead of standard output")
	new(config.Schema).Bind(flags)
	bindArchive(flags)
	return cmd
}

// checkStart refuses a range that begins with the archive, which is hardly ever what is meant.
func (f *flashbackFlags) checkStart() error {
	switch {
	case f.IsZero():
		return errors.New("say what to undo, with --gtids, or with --from and --stop-after; " +
			"`binlogd find` shows the transactions")
	case f.From == nil && f.After == nil && f.GTIDs == nil:
		return errors.New("a stop point alone would undo everything since the archive began; " +
			"say where to start with --from, or use --gtids")
	case f.After != nil && f.After.IsEmpty():
		return errors.New("--after has no GTIDs, which would undo everything since the archive began; say where to start")
	}
	return nil
}

func (f *flashbackFlags) run(cmd *cobra.Command, dir string) error {
	// Nearly all of the heap is large tables of hashes, which cost the collector nothing to scan.
	defer debug.SetGCPercent(debug.SetGCPercent(20))
	for _, input := range []string{"backup", "schema"} {
		if path, _ := cmd.Flags().GetString(input); areSameFile(path, f.output) {
			return fmt.Errorf("-o %s would replace the file of --%s; choose another path", f.output, input)
		}
	}
	if info, err := os.Stat(f.backup); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("--backup %s is not a regular file; it is read more than once, and may be compressed", f.backup)
	}
	from, err := newSource(cmd, dir)
	if err != nil {
		return err
	}
	undo := func(archive *binlogstore.Archive, history *schema.History) error {
		// Only now does the state directory exist.
		if err := checkOutput(cmd.OutOrStdout(), f.output); err != nil {
			return err
		}
		if err := f.placeBackup(cmd.Context(), archive, from.supplied); err != nil {
			return err
		}
		return f.undo(cmd, archive, history)
	}
	// A server's earlier binlogs are fetched only if the range turns out to need them.
	if from.server != nil && from.supplied == nil && !f.options.AllowIncomplete {
		from.part = &f.Range
		if err := from.readWithSchema(undo); !errors.Is(err, flashback.ErrNeedsHistory) {
			return err
		}
		from.part = nil
		fmt.Fprintln(cmd.ErrOrStderr(), "Reading the server's earlier binlogs too")
	}
	return from.readWithSchema(undo)
}

func (f *flashbackFlags) placeBackup(ctx context.Context, archive *binlogstore.Archive, supplied *schema.Supplied) (err error) {
	if f.backup == "" {
		return nil
	}
	if !supplied.IsBackup() {
		if supplied, err = schema.ReadBackup(ctx, f.backup, ""); err != nil {
			return err
		}
	}
	at, err := supplied.Position(ctx, archive)
	if err == nil && at.File == "" {
		err = fmt.Errorf("--backup %s has no position, so it cannot be rolled forward; give --schema-at the point at which it was taken, "+
			"or dump with GTIDs or --source-data (--master-data)", f.backup)
	}
	f.options.Backup = &rowchange.Backup{Path: f.backup, At: at}
	return err
}

func (f *flashbackFlags) undo(cmd *cobra.Command, archive *binlogstore.Archive, history *schema.History) error {
	plan, err := f.prepare(cmd, archive, history)
	if plan != nil {
		defer plan.Close()
	}
	if err == nil {
		err = writeOutput(cmd.OutOrStdout(), f.output, func(out io.Writer) error { return plan.WriteScript(cmd.Context(), out) })
	}
	if err == nil {
		_, err = io.WriteString(cmd.ErrOrStderr(), printable.Text(plan.Summary()))
	} else if isRegular(f.output) {
		err = fmt.Errorf("%w\n%s is from an earlier run, and was not changed", err, f.output)
	}
	return err
}

func (f *flashbackFlags) prepare(cmd *cobra.Command, archive *binlogstore.Archive, history *schema.History) (*flashback.Plan, error) {
	bounds, err := f.resolve(cmd, archive)
	if err != nil {
		return nil, err
	}
	f.options.OnProgress = newProgress(cmd).callback()
	plan, err := flashback.Prepare(cmd.Context(), archive, history, bounds, f.options)
	for _, line := range plan.Findings() {
		_, printErr := fmt.Fprintln(cmd.ErrOrStderr(), printable.Line(line))
		err = cmp.Or(err, printErr)
	}
	return plan, err
}
