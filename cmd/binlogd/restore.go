package main

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/tool/restore"
	"github.com/binlogd/binlogd/internal/tool/verify"
)

type restoreFlags struct {
	rangeFlags
	// targets are parsed late, because a flag's errors quote its value, password and all.
	targets    config.ListValue
	options    restore.Options
	onConflict string
	backup     string

	include, exclude, renameDB config.ListValue
	asJSON                     bool
	// ambiguousTime is the error for a local time that a daylight saving change skipped or repeated.
	ambiguousTime error
}

func newRestoreCommand() *cobra.Command {
	var f restoreFlags
	cmd := &cobra.Command{
		Use:   "restore DIR --target URL",
		Short: "Run point-in-time recovery on a server loaded from a backup",
		Long: `Run point-in-time recovery on a server that was loaded from a backup. binlogd
checks the range and the target, applies the range by replication with parallel
workers, and then puts the target's settings back. Without --from or --after, it
starts after the target's GTIDs.

After an interrupt or an error, run the same command again to continue.`,
		Example: `  binlogd restore /backup/binlogs --target 'mysql://root@db2?ca=ca.pem' --stop-before binlog.000042:1337 --dry-run
  binlogd restore /backup/binlogs --target 'mysql://root@db2?ca=ca.pem' --backup all.sql.gz --stop-before '2026-12-25 14:05' --fast
  binlogd restore /backup/binlogs --target 'mysql://root@db2?ca=ca.pem' --from binlog.000040:157 --skip binlog.000042:1337`,
		Args: oneDirectory,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.complete(cmd); err != nil {
				return err
			}
			s, err := newSource(cmd, args[0])
			if err != nil {
				return err
			}
			if f.backup != "" {
				if f.options.Backup, err = restore.ReadBackup(cmd.Context(), f.backup); err != nil {
					return failed(err)
				}
			}
			return s.read(func(archive *binlogstore.Archive) error {
				f.options.Schema = s.definitions(archive)
				f.options.LaterFiles = verify.ListedAfter(args[0], archive.State().End.File)
				return f.restore(cmd, archive)
			})
		},
	}
	f.bindWith(cmd, f.parsePoint)
	flags := cmd.Flags()
	flags.Var(&f.targets, "target",
		"the server to restore, as a `URL`: mysql://USER@HOST:PORT[?tls=MODE&ca=FILE&cert=FILE&key=FILE]")
	flags.Var(config.ParsedValue(&f.options.Skip, "gtids", f.addSkip), "skip",
		"skip these GTIDs, or the transaction at FILE:POS; may be repeated")
	config.BindOnConflict(flags, &f.onConflict)
	flags.StringVar(&f.backup, "backup", "", "load this dump first, or take the start from the directory of a backup that the target has; a `path`")
	flags.BoolVar(&f.options.Overwrite, "overwrite", false, "let the dump of --backup replace tables that the target has")
	flags.BoolVar(&f.options.Fast, "fast", false, "apply only each row's net change; the target's binlog then lacks the original transactions")
	flags.BoolVar(&f.options.KeepGoing, "keep-going", false, "leave out the transactions that the target cannot apply, and list them at the end")
	flags.Var(&f.include, "include", "restore only the tables that match this `pattern`, such as 'shop.*'; may be repeated")
	flags.Var(&f.exclude, "exclude", "leave out the tables that match this `pattern`; may be repeated")
	flags.Var(&f.renameDB, "rename-db", "restore a database under another name, given as `FROM=TO`; may be repeated")
	flags.Var(config.ListenValue(&f.options.Advertise), "advertise",
		"HOST:PORT at which the target reaches this machine (default: where it listens)")
	flags.Var(config.ListenValue(&f.options.Listen), "listen",
		"HOST:PORT to serve the range on (default: --advertise, or a free port on the interface that reaches the target)")
	flags.BoolVar(&f.options.DryRun, "dry-run", false, "print the plan and its checks, and change nothing")
	config.BindJSON(flags, &f.asJSON)
	new(config.Schema).Bind(flags)
	new(restoreSettings).bind(flags)
	return cmd
}

// restoreSettings holds the flags that are also environment variables. The others are not, because a variable
// that was meant for serve must not decide what is done to a server.
type restoreSettings struct {
	archive  config.Archive
	password config.Secret
}

func (s *restoreSettings) bind(flags *pflag.FlagSet) {
	s.archive.Bind(flags)
	new(config.Remote).Bind(flags)
	s.password.Bind(flags, "target-password",
		"`file` with the password for the target (default: $BINLOGD_TARGET_PASSWORD)")
}

// parsePoint defers the error for an ambiguous local time until the archive is open, so that the error can
// include the archive's time range.
func (f *restoreFlags) parsePoint(text string) (point.Point, error) {
	p, err := parsePointNow(text)
	if _, inUTC := point.Parse(text, time.Now().UTC()); err != nil && inUTC == nil {
		f.ambiguousTime, err = fmt.Errorf("%w: %w", binlogstore.ErrNotFound, err), nil
	}
	return p, err
}

func (f *restoreFlags) addSkip(text string) ([]restore.Skip, error) {
	skip, err := restore.ParseSkip(text)
	return append(f.options.Skip, skip), err
}

// complete fills in the options that take more than one flag.
func (f *restoreFlags) complete(cmd *cobra.Command) (err error) {
	if len(f.targets) != 1 {
		return errors.New("give one --target, the server to restore, as mysql://USER@HOST:PORT")
	}
	if f.options.Target, err = client.ParseURL(f.targets[0]); err != nil {
		return fmt.Errorf("target: %w", err)
	}
	f.options.Tables = restore.Tables{Include: f.include, Exclude: f.exclude, RenameDB: f.renameDB}
	if err := f.options.Tables.Check(); err != nil {
		return err
	} else if f.options.Overwrite && f.backup == "" {
		return errors.New("--overwrite needs --backup")
	}
	var settings restoreSettings
	if err := config.Read(settings.bind, cmd.Flags()); err != nil {
		return err
	}
	f.options.Range, f.options.Log = f.Range, settings.archive.Log.NewLogger(cmd.ErrOrStderr())
	f.options.ListTables, f.options.Merge = f.asJSON, f.onConflict == "merge"
	f.options.Password, err = settings.password.Read(cmd.Flags())
	return err
}

func (f *restoreFlags) restore(cmd *cobra.Command, archive *binlogstore.Archive) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	if f.ambiguousTime != nil {
		return point.WithWindow(ctx, f.ambiguousTime, archive, time.Local)
	}
	f.options.OnProgress = newProgress(cmd).callback()
	r, err := restore.Prepare(ctx, archive, f.options)
	if err != nil {
		return err
	}
	defer r.Close()
	if err := errors.Join(r.Plan.Refusal(), printResult(out, f.asJSON, r.Plan)); err != nil || f.options.DryRun {
		return err
	}
	ctx, release := cancelOnHangup(ctx)
	defer release()
	result, err := r.Apply(ctx)
	if result != nil {
		err = errors.Join(err, printResult(out, f.asJSON, result))
	}
	return err
}

// cancelOnHangup lets a restore clean up when its output goes away: Ctrl-C also ends the tee that it is piped
// to, and a dropped login sends SIGHUP. Under nohup, SIGHUP stays ignored.
func cancelOnHangup(ctx context.Context) (context.Context, context.CancelFunc) {
	signal.Ignore(syscall.SIGPIPE)
	if signal.Ignored(syscall.SIGHUP) {
		return context.WithCancel(ctx)
	}
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}
