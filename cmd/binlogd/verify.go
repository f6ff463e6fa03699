package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/tool/restore"
	"github.com/binlogd/binlogd/internal/tool/verify"
)

func newVerifyCommand() *cobra.Command {
	var options verify.Options
	var asJSON bool
	var backup string
	cmd := &cobra.Command{
		Use:   "verify DIR",
		Short: "Check checksums and continuity, and show what can be recovered",
		Long: `Read every byte, check checksums and continuity, and show what can be recovered.
The exit status is 1 if the archive has a gap or is corrupt.`,
		Example: `  binlogd verify /backup/binlogs
  binlogd verify /backup/binlogs --from '2 days ago'`,
		Args: oneDirectory,
		RunE: func(cmd *cobra.Command, args []string) error {
			return readArchive(cmd, args[0], func(archive *binlogstore.Archive) error {
				if backup != "" {
					var start point.Range
					b, err := restore.ReadBackup(cmd.Context(), backup)
					if err == nil {
						err = b.Start(&start, archive)
					}
					if options.From, options.After = start.From, start.After; err != nil {
						return err
					}
				}
				return runVerify(cmd, archive, options, asJSON)
			})
		},
	}
	bindStart(cmd, &options.From, &options.After, parsePointNow)
	cmd.Flags().StringVar(&backup, "backup", "", "check that this dump, or the backup in this directory, can be rolled forward; a `path`")
	cmd.MarkFlagsMutuallyExclusive("from", "after", "backup")
	config.BindJSON(cmd.Flags(), &asJSON)
	bindArchive(cmd.Flags())
	return cmd
}

func runVerify(cmd *cobra.Command, archive *binlogstore.Archive, options verify.Options, asJSON bool) error {
	options.Progress = newProgress(cmd).callback()
	report, err := verify.Archive(cmd.Context(), archive, options)
	if err != nil {
		return err
	}
	if err := printResult(cmd.OutOrStdout(), asJSON, report); err != nil || report.OK {
		return err
	}
	return errors.New("the archive has gaps or corrupt data")
}
