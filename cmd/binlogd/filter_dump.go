package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/transform"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/spf13/cobra"
)

type filterDumpFlags struct{ account, archive, output string }

func newFilterDumpCommand() *cobra.Command {
	var f filterDumpFlags
	cmd := &cobra.Command{
		Use:   "filter-dump",
		Short: "Filter, rename and mask a dump as an account's stream is",
		Long: `Read a dump of mysqldump or mariadb-dump, plain or compressed, from standard input,
and write it with the same tables, names and masked values as a transformed stream
has. A replica that is seeded from the result can follow that stream.`,
		Example: `  mysqldump --single-transaction --databases shop | binlogd filter-dump --config binlogd.yaml --account staging | mysql -h staging
  binlogd filter-dump --exclude shop.cards --mask shop.users.email=email --mask-key-file mask.key < dump.sql > seed.sql`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("filter-dump takes no argument; give it the dump as its standard input, as in < dump.sql")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	config.BindTransform(flags)
	flags.StringVar(&f.account, "account", "", "the `name` of the account in --config whose settings apply")
	flags.StringVar(&f.archive, "archive", "", "the `DIR` of the server's binlogs, from which masks follow renamed and copied columns")
	flags.StringVarP(&f.output, "output", "o", "", "write to this `file`, which appears only once it is complete")
	new(config.Schema).Bind(flags)
	bindArchive(flags)
	return cmd
}

func (f *filterDumpFlags) run(cmd *cobra.Command) error {
	rules, err := config.ReadTransform(cmd.Flags(), f.archive, f.account)
	if err == nil && f.archive != "" {
		f.archive, err = config.ApplyConfig(cmd.Flags(), f.archive)
	}
	if err != nil {
		return err
	}
	t, err := transform.New(transform.Rules(rules))
	switch {
	case err != nil:
		return err
	case !t.HidesLog():
		return errors.New("nothing would change; give --include, --exclude, --rename-db or --mask, or the --config and --account that have them")
	}
	if err := checkOutput(cmd.OutOrStdout(), f.output); err != nil {
		return failed(err)
	}
	options := transform.DumpOptions{Warn: func(warning string) { fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", printable.Line(warning)) }}
	filter := func() error {
		return writeOutput(cmd.OutOrStdout(), f.output, func(out io.Writer) error { return t.FilterDump(cmd.Context(), cmd.InOrStdin(), out, options) })
	}
	if f.archive == "" {
		return failed(filter())
	}
	return readWithSchema(cmd, f.archive, nil, func(archive *binlogstore.Archive, history *schema.History) error {
		state := archive.State()
		options.History, options.At, options.Version = history, state.End, binlog.ParseServerVersion(state.ServerVersion)
		if err := history.Extend(cmd.Context(), state.End); err != nil {
			return err
		}
		return filter()
	})
}
