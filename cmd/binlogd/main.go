// Command binlogd archives the binary logs of MySQL and MariaDB, serves them to replicas as if it were their
// primary, searches them, and runs point-in-time recovery from them. See docs/command-line.md.
//
// Each command has one file here, which declares its flags, calls the package that does the work, and prints
// the result.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/daemon/logqueue"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/printable"
)

const (
	exitDone     = 0
	exitFailed   = 1
	exitBadUsage = 2
	// exitBrokenPipe is what a shell reports for a program that SIGPIPE has ended.
	exitBrokenPipe = 128 + int(syscall.SIGPIPE)
)

// urlPassword matches the password of a URL that an error message quotes, for example because it was given as
// the directory or after a mistyped flag.
var urlPassword = regexp.MustCompile(`(mysql:/+[^:\s]*):\S*@`)

func main() {
	// On failure the zone is UTC, and times without an offset are refused when they are parsed.
	time.Local, _ = point.LocalZone()
	// SIGPIPE would kill a server, or a command in the middle of its work.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// run executes one command line and returns the exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(args)
	logs := logqueue.New(stderr)
	defer logs.Flush()
	connectOutputs(root, stdout, stderr, logs)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	if (cmd.Name() == "flashback" || cmd.Name() == "filter-dump") && isClosedPipe(err) {
		return exitBrokenPipe // an incomplete script is not a success
	}
	if errors.Is(err, context.Canceled) {
		err = failure{errors.New("interrupted")}
	}
	report := "binlogd: " + printable.Text(urlPassword.ReplaceAllString(err.Error(), "$1@")) + "\n"
	code := exitFailed
	if _, failed := errors.AsType[failure](err); !failed {
		report += fmt.Sprintf("Run '%s --help' for usage.\n", cmd.CommandPath())
		code = exitBadUsage
	}
	if ctx.Err() != nil {
		cmd.SetErr(logs) // an interrupted command ends even if nobody reads this
	}
	_, _ = io.WriteString(cmd.ErrOrStderr(), report) // there is nowhere left to report a failure
	return code
}

// connectOutputs sets how each command reacts to a closed or unread pipe.
func connectOutputs(root *cobra.Command, stdout, stderr io.Writer, logs *logqueue.Queue) {
	root.SetOut(ignoringClosedPipe(stdout))
	root.SetErr(ignoringClosedPipe(stderr))
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "events", "find", "history", "flashback", "restore", "filter-dump", "keygen":
			cmd.SetOut(stdout) // these stop when their reader exits
		case "serve":
			cmd.SetErr(logs)
		}
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "binlogd",
		Short:         "A fake MySQL primary that serves an archive of binlogs to real replicas",
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newServeCommand(), newStatusCommand(), newLsCommand(), newVerifyCommand(), newImportCommand(),
		newPurgeCommand(), newEventsCommand(), newFindCommand(), newHistoryCommand(), newSchemaCommand(),
		newFlashbackCommand(), newRestoreCommand(), newFilterDumpCommand(), newKeygenCommand(), newDoctorCommand(), newVersionCommand(),
	)
	for _, cmd := range root.Commands() {
		if takesConfig(cmd) {
			bindConfig(cmd)
		}
		config.RefuseBlanks(cmd)
	}
	root.SetGlobalNormalizationFunc(config.NormalizeName)
	return root
}

// A failure is an error from running a command. Any other error, including cobra's own, means that the command
// line or the configuration is wrong.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// failed marks err, unless it is nil, as a [failure].
func failed(err error) error {
	if err == nil {
		return nil
	}
	return failure{err}
}

// oneDirectory checks the arguments of a command that takes DIR.
func oneDirectory(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes one argument, the directory of binlogs, but got %d", cmd.Name(), len(args))
	}
	return nil
}
