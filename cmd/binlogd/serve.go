package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/internal/daemon"
	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/daemon/logqueue"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve DIR",
		Short: "Serve a directory of binlogs to replicas",
		Long: `Serve a directory of binlogs to replicas, as if binlogd were their primary, and
print the statement that points a replica at it. With --source, binlogd fetches
that server's binlogs into the directory; without it, the directory is only read.
DIR may also be an s3://BUCKET/PREFIX that another binlogd uploads to.

Every flag is also an environment variable (--state-dir is BINLOGD_STATE_DIR) and
a key in the configuration file. Flags override variables, which override the file.
SIGHUP reloads accounts, replay policies, rates, certificates, keys, retention and
the source.`,
		Example: `  binlogd serve /backup/binlogs
  binlogd serve /var/lib/mysql --listen :3307 --password-file repl.password
  binlogd serve /srv/archive --source 'mysql://binlogd@db1?ca=ca.pem' --source-password-file db1.password`,
		Args: oneDirectory,
		RunE: runServe,
	}
	cmd.Flags().SortFlags = false
	config.BindServe(cmd.Flags())
	return cmd
}

// gcPercent is half of Go's default. The collector counts the stacks of idle readers when it sizes the heap,
// and streams allocate almost nothing, so it still runs rarely.
const gcPercent = 50

func runServe(cmd *cobra.Command, args []string) error {
	// This comes first, because an unhandled SIGHUP ends the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	ctx, dir := cmd.Context(), args[0]
	settings, err := config.Load(dir, cmd.Flags())
	if err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	log := settings.Log.NewLogger(cmd.ErrOrStderr())
	if queue, ok := cmd.ErrOrStderr().(*logqueue.Queue); ok {
		settings.DroppedLogLines = queue.Dropped
		queue.OnResume(func(dropped int64) {
			log.WithField("lines", dropped).Warn("log lines were dropped, because standard error was blocked or closed")
		})
	}
	running, err := daemon.Start(ctx, settings.Config, log)
	if err != nil {
		return startFailure(ctx, err, log)
	}
	printed := make(chan struct{})
	go func() {
		defer close(printed)
		// Serving continues if the statement cannot be written, for example to a full disk.
		if err := printStatement(ctx, running, cmd.OutOrStdout(), settings.JSON); err != nil && ctx.Err() == nil {
			log.WithError(err).Error("cannot print the statement for replicas")
		}
	}()
	running.ReloadOn(ctx, hangups, func() (config.Config, error) {
		reloaded, err := config.Load(dir, cmd.Flags())
		return reloaded.Config, err
	})

	log.Info("stopping")
	select {
	case <-printed:
	case <-time.After(stopGrace): // nobody reads standard output
	}
	return failed(running.Close())
}

// startFailure returns nil if a signal interrupted the start, which is a normal stop.
func startFailure(ctx context.Context, err error, log logrus.FieldLogger) error {
	if _, misconfigured := errors.AsType[daemon.ConfigError](err); misconfigured {
		return err
	}
	if ctx.Err() == nil {
		return failed(err)
	}
	log.WithError(err).Info("stopping before the start was complete")
	return nil
}

type serveReport struct {
	Host      string `json:"host"`
	Port      uint16 `json:"port"`
	User      string `json:"user"`
	Password  string `json:"password,omitempty"`
	Statement string `json:"statement"`
}

func (r serveReport) String() string { return r.Statement }

// printStatement prints the statement for replicas. Text that does not go to a terminal usually ends up in a
// service's log, so it omits the password.
func printStatement(ctx context.Context, running *daemon.Daemon, out io.Writer, asJSON bool) error {
	setup, err := running.ReplicaSetup(ctx)
	if err != nil {
		return err
	}
	if !asJSON && !isTerminal(out) {
		setup.Password = ""
	}
	return printResult(out, asJSON, serveReport{setup.Host, setup.Port, setup.User, setup.Password, setup.Statement()})
}
