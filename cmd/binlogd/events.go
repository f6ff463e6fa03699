package main

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/tool/events"
)

type eventsFlags struct {
	rangeFlags
	filter filterFlags
	events.Options
}

func newEventsCommand() *cobra.Command {
	var f eventsFlags
	cmd := &cobra.Command{
		Use:   "events DIR",
		Short: "Print transactions, their statements and their rows",
		Long: `Print the events of a range, or of the whole archive. With the filters of find,
print each matching transaction in full, except that --where leaves out other rows.

DIR may be a single file. Without a range, a filter or --schema, that file is read
as it is, so it can be a relay log or end in an unfinished transaction.

Columns are named as they were at each event, from the DDL in the archive, its
snapshots of the source, or --schema.`,
		Example: `  binlogd events /backup/binlogs --from '10m ago' --table shop.orders --rows | less -S
  binlogd events /backup/binlogs --gtids 3e11fa47-71ca-11e1-9e33-c80aa9429562:23 --rows --json`,
		Args: oneDirectory,
		RunE: func(cmd *cobra.Command, args []string) error {
			return untilPipeCloses(cmd.Context(), func() error { return f.print(cmd, args[0]) })
		},
	}
	f.Lenient, f.Zone = true, time.Local
	f.bind(cmd)
	f.filter.bind(cmd.Flags())
	cmd.Flags().BoolVar(&f.Rows, "rows", false, "print each changed row, before and after")
	config.BindJSON(cmd.Flags(), &f.JSON)
	new(config.Schema).Bind(cmd.Flags())
	bindArchive(cmd.Flags())
	return cmd
}

func (f *eventsFlags) print(cmd *cobra.Command, path string) error {
	from, err := newSource(cmd, path)
	if err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && !info.IsDir() && f.IsZero() && f.filter.IsZero() && from.supplied == nil {
		f.Schema = schema.NewHistory(nil, schema.Options{})
		return failed(f.printFile(cmd, path))
	}
	from.part = &f.Range
	return from.readWithSchema(func(archive *binlogstore.Archive, history *schema.History) error {
		f.Schema = history
		return f.printRange(cmd, archive)
	})
}

func (f *eventsFlags) printFile(cmd *cobra.Command, path string) error {
	settings, err := readArchiveSettings(cmd)
	if err != nil {
		return err
	}
	file, err := decode.File(cmd.Context(), path, settings.Options)
	if err != nil {
		return err
	}
	defer file.Close()
	return events.Print(cmd.Context(), cmd.OutOrStdout(), file, f.Options)
}

func (f *eventsFlags) printRange(cmd *cobra.Command, archive *binlogstore.Archive) error {
	bounds, err := f.resolve(cmd, archive)
	if err != nil {
		return err
	}
	if f.filter.IsZero() {
		return explainUnread(cmd, archive, bounds, events.PrintRange(cmd.Context(), cmd.OutOrStdout(), archive, bounds, f.Options))
	}
	found, err := events.PrintMatches(cmd.Context(), cmd.OutOrStdout(), archive, bounds, f.filter.Filter, f.Options)
	if err == nil && !found {
		err = f.filter.noteNoMatch(cmd, archive, f.Schema)
	}
	return explainUnread(cmd, archive, bounds, err)
}
