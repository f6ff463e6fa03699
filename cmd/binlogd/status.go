package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/internal/status"
	"github.com/binlogd/binlogd/internal/web"
)

const defaultHTTP = "127.0.0.1:9307"

func newStatusCommand() *cobra.Command {
	var address string
	var asJSON bool
	bindAddress := func(flags *pflag.FlagSet) {
		address = defaultHTTP
		flags.Var(httpValue(&address), "http", "the --http `address` of the running binlogd")
	}
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show how a running binlogd is doing",
		Long:  "Show a running binlogd's verdict, recoverable window, source, disk, readers and recent refusals.\nThe exit status is 0 if it is healthy, and 1 if it is not or does not answer.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := applyLayers(newFlagSet(bindAddress), cmd.Flags(), configFile{}); err != nil {
				return err
			}
			if address == "" {
				return errors.New("status is read over HTTP, so --http needs an address")
			}
			return failed(printStatus(cmd, address, asJSON))
		},
	}
	bindAddress(cmd.Flags())
	bindJSON(cmd.Flags(), &asJSON)
	return cmd
}

func printStatus(cmd *cobra.Command, address string, asJSON bool) error {
	report, raw, err := web.Fetch(cmd.Context(), address)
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
