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

	"github.com/dustin/go-humanize/english"
	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/internal/daemon"
	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/daemon/logqueue"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve (DIR | --config FILE)",
		Short: "Serve a directory of binlogs to replicas",
		Long: `Serve a directory of binlogs to replicas, as if binlogd were their primary, and
print the statement that points a replica at it. With --source, binlogd fetches
that server's binlogs into the directory; without it, the directory is only read,
unless it is a managed archive that binlogd is told to compress, upload or encrypt.
DIR may also be an s3://BUCKET/PREFIX that another binlogd uploads to. Without DIR,
serve runs all the archives that its configuration file lists.

Every flag is also an environment variable (--state-dir is BINLOGD_STATE_DIR) and
a key in the configuration file. Flags override variables, which override the file.
SIGHUP reloads accounts, replay policies, rates, certificates, keys, retention and
the source.`,
		Example: `  binlogd serve /backup/binlogs
  binlogd serve /var/lib/mysql --listen :3307 --password-file repl.password
  binlogd serve /srv/archive --source 'mysql://binlogd@db1?ca=ca.pem' --source-password-file db1.password`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			return oneDirectory(cmd, args)
		},
		RunE: runServe,
	}
	cmd.Flags().SortFlags = false
	config.BindServe(cmd.Flags())
	cmd.Flags().Bool("check", false, "validate the settings and the files that they name, and start nothing")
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

	if len(args) == 0 {
		return serveFleet(cmd, hangups)
	}
	ctx, dir := cmd.Context(), args[0]
	settings, err := config.Load(dir, cmd.Flags())
	if err != nil {
		return err
	}
	if isCheck(cmd) {
		return reportCheck(cmd, settings.JSON, 1, daemon.Check(settings.Config))
	}
	log := prepareProcess(cmd, &settings)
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

func serveFleet(cmd *cobra.Command, hangups <-chan os.Signal) error {
	settings, err := config.LoadFleet(cmd.Flags())
	if err != nil {
		return err
	}
	if isCheck(cmd) {
		return reportCheck(cmd, settings.JSON, len(settings.Archives), daemon.CheckFleet(settings))
	}
	log := prepareProcess(cmd, &settings.Serve)
	fleet, err := daemon.StartFleet(settings, log, func(ctx context.Context, running *daemon.Daemon) {
		if err := printStatement(ctx, running, cmd.OutOrStdout(), settings.JSON); err != nil && ctx.Err() == nil {
			log.WithError(err).Error("cannot print the statement for replicas")
		}
	})
	if err != nil {
		return startFailure(cmd.Context(), err, log)
	}
	fleet.ReloadOn(cmd.Context(), hangups, func() (config.Fleet, error) { return config.LoadFleet(cmd.Flags()) })
	log.Info("stopping")
	return failed(fleet.Close())
}

// prepareProcess completes the settings, and returns the logger.
func prepareProcess(cmd *cobra.Command, settings *config.Serve) *logrus.Logger {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	settings.Process.Version = buildVersion()
	log := settings.Log.NewLogger(cmd.ErrOrStderr())
	if queue, ok := cmd.ErrOrStderr().(*logqueue.Queue); ok {
		settings.Process.DroppedLogLines = queue.Dropped
		queue.OnResume(func(dropped int64) {
			log.WithField("lines", dropped).Warn("log lines were dropped, because standard error was blocked or closed")
		})
	}
	return log
}

func isCheck(cmd *cobra.Command) bool { return cmd.Flags().Lookup("check").Value.String() == "true" }

type checkReport struct {
	Archives int `json:"archives"`
}

func (r checkReport) String() string {
	return "OK: the settings of " + english.Plural(r.Archives, "archive", "") + " are valid"
}

func reportCheck(cmd *cobra.Command, asJSON bool, archives int, mistake error) error {
	if mistake != nil {
		return mistake
	}
	return failed(printResult(cmd.OutOrStdout(), asJSON, checkReport{archives}))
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
	Archive   string `json:"archive,omitempty"`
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
	return printResult(out, asJSON, serveReport{setup.Host, setup.Port, setup.User, setup.Password, setup.Statement(), setup.Archive})
}
