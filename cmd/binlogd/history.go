package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/tool/find"
	"github.com/binlogd/binlogd/internal/tool/history"
	"github.com/spf13/cobra"
)

type historyFlags struct {
	rangeFlags
	filter filterFlags
	asJSON bool
}

func newHistoryCommand() *cobra.Command {
	var f historyFlags
	cmd := &cobra.Command{
		Use:   "history DIR",
		Short: "Print what happened to a row",
		Long: `Print each change to the rows that match --where, and nothing else. A row is
followed through changes to its key, ALTERs and renames of its table, and the
cascades of foreign keys. With a stop, the output ends with the row as it then was.`,
		Example: `  binlogd history /srv/archive --table shop.orders --where id=4711
  binlogd history mysql://oncall@archive1:3307 --table shop.orders --where id=4711 --stop-before '2h ago'`,
		Args: oneDirectory,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(f.filter.Tables) == 0 || len(f.filter.Where) == 0 {
				return errors.New("say which row, as in --table shop.orders --where id=4711")
			}
			return untilPipeCloses(cmd.Context(), func() error {
				return readWithSchema(cmd, args[0], nil, func(archive *binlogstore.Archive, definitions *schema.History) error {
					return f.print(cmd, archive, definitions)
				})
			})
		},
	}
	f.Lenient = true
	f.bind(cmd)
	f.filter.bindRows(cmd.Flags())
	config.BindJSON(cmd.Flags(), &f.asJSON)
	new(config.Schema).Bind(cmd.Flags())
	bindArchive(cmd.Flags())
	return cmd
}

func (f *historyFlags) print(cmd *cobra.Command, archive *binlogstore.Archive, definitions *schema.History) error {
	bounds, err := f.resolve(cmd, archive)
	if err != nil {
		return err
	}
	result, err := history.Print(cmd.Context(), cmd.OutOrStdout(), archive, definitions, bounds, history.Options{
		Tables: f.filter.Tables, Where: f.filter.Where, Threads: f.filter.Threads, JSON: f.asJSON, Zone: time.Local,
		Progress: newProgress(cmd).callback(),
	})
	lines := result.Notes
	if err == nil && !result.Found {
		var unseen []string
		unseen, err = find.ExplainUnseen(cmd.Context(), archive, definitions, f.filter.Tables)
		lines = slices.Concat([]string{"No change to such a row was found"}, unseen, lines)
	}
	for _, line := range lines {
		fmt.Fprintln(cmd.ErrOrStderr(), printable.Line(line))
	}
	return explainUnread(cmd, archive, bounds, err)
}
