package main

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/daemon/doctor"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
)

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor (--source URL | --config FILE [ARCHIVE...])",
		Short: "Check that a source's settings allow fetching, failover and recovery",
		Long: `Check a source's grants, GTIDs, row format and image, binlog retention,
log_replica_updates, semi-sync, encryption and clock. Each finding says which feature
is lost and how to fix it. Nothing is changed. The exit status is 1 if there is a
problem, and 0 if there is only advice.`,
		Example: `  binlogd doctor --source 'mysql://binlogd@db1?ca=ca.pem' --source-password-file source.password
  binlogd doctor --config /etc/binlogd/binlogd.yaml`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			archives, err := config.LoadDoctor(cmd.Flags(), args)
			if err != nil {
				return err
			}
			return failed(runDoctor(cmd, archives))
		},
	}
	config.BindDoctor(cmd.Flags())
	return cmd
}

// runDoctor asks all servers at once, so that those which are down cost one timeout in all.
func runDoctor(cmd *cobra.Command, archives []config.Serve) error {
	var reports []*doctor.Report
	var asking sync.WaitGroup
	for _, a := range archives {
		for _, url := range a.Source.Sources {
			r := new(doctor.Report)
			reports = append(reports, r)
			asking.Go(func() { *r = doctor.Check(cmd.Context(), a.Name, url, *a.Source, a.Archive.Keys != nil) })
		}
	}
	asking.Wait()
	problems := 0
	for _, r := range reports {
		if err := cmp.Or(cmd.Context().Err(), printResult(cmd.OutOrStdout(), archives[0].JSON, r)); err != nil {
			return err
		}
		if !r.OK {
			problems++
		}
	}
	if problems > 0 {
		return fmt.Errorf("found problems on %d of %s", problems, english.Plural(len(reports), "server", ""))
	}
	return nil
}
