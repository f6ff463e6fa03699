package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/internal/node"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve DIR",
		Short: "Serve a folder of binlogs to replicas",
		Long: `Serve a folder of binlogs to replicas, as if binlogd were their primary, and
print the statement that points a replica here. The folder is only read.

Every flag is also a variable (--state-dir is BINLOGD_STATE_DIR) and a key in
the configuration file. Flags beat variables, which beat the file. SIGHUP
reloads accounts and certificates.`,
		Example: "  binlogd serve /backup/binlogs\n  binlogd serve /var/lib/mysql --listen :3307 --password-file repl.password",
		Args:    oneFolder,
		RunE:    runServe,
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().String("config", "", "YAML `file` with these settings and further accounts")
	new(serveSettings).bind(cmd.Flags())
	return cmd
}

func runServe(cmd *cobra.Command, args []string) error {
	// Asked for first, since a SIGHUP that nobody awaits ends the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	ctx, dir := cmd.Context(), args[0]
	settings, err := loadServeSettings(cmd.Flags())
	if err != nil {
		return err
	}
	log := settings.newLogger(cmd.ErrOrStderr())
	running, err := node.Start(settings.nodeConfig(dir), log)
	if err != nil {
		return failed(err)
	}
	if err := announce(ctx, running, cmd.OutOrStdout(), settings.json); err != nil && ctx.Err() == nil {
		return failed(errors.Join(err, running.Close()))
	}
	for {
		select {
		case <-ctx.Done():
			log.Info("stopping")
			return failed(running.Close())
		case <-hangups:
			if err := reload(running, cmd.Flags(), dir); err != nil {
				log.WithError(err).Error("not reloaded; the old settings stay in force")
			} else {
				log.Info("reloaded")
			}
		}
	}
}

func (s *serveSettings) nodeConfig(dir string) node.Config {
	return node.Config{Dir: dir, Archive: s.archive, Server: s.server}
}

func reload(running *node.Node, commandLine *pflag.FlagSet, dir string) error {
	settings, err := loadServeSettings(commandLine)
	if err != nil {
		return err
	}
	return running.Reload(settings.nodeConfig(dir))
}

type serveReport struct {
	Host      string `json:"host"`
	Port      uint16 `json:"port"`
	User      string `json:"user"`
	Password  string `json:"password,omitempty"`
	Statement string `json:"statement"`
}

func (r serveReport) String() string { return r.Statement }

func announce(ctx context.Context, running *node.Node, out io.Writer, asJSON bool) error {
	inv, err := running.Invitation(ctx)
	if err != nil {
		return err
	}
	return printResult(out, asJSON, serveReport{inv.Host, inv.Port, inv.User, inv.Password, inv.Statement()})
}
