package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/status"
	"github.com/binlogd/binlogd/internal/status/web"
)

func newStatusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status [ARCHIVE]",
		Short: "Show the status of a running binlogd",
		Long: `Show a running binlogd's health, recoverable range, source, disk, readers and
recent errors. The exit status is 0 if it is healthy, and 1 if it is not or does
not answer. For a fleet it shows a line for each archive, worst first, or all about
the one that is named.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			remote, err := config.LoadStatus(cmd.Flags())
			if err != nil {
				return err
			}
			remote.Archive = strings.Join(args, "")
			return failed(printStatus(cmd, remote, asJSON))
		},
	}
	config.BindStatus(cmd.Flags())
	config.BindJSON(cmd.Flags(), &asJSON)
	return cmd
}

func printStatus(cmd *cobra.Command, remote web.Remote, asJSON bool) error {
	report, raw, err := remote.Fetch(cmd.Context())
	if err != nil {
		return err
	}
	if asJSON {
		err = printJSON(cmd.OutOrStdout(), raw)
	} else {
		err = printResult(cmd.OutOrStdout(), false, report)
	}
	if err == nil && report.Verdict != status.Healthy {
		return fmt.Errorf("the verdict is %s", report.Verdict)
	}
	return err
}
