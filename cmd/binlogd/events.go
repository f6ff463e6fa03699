package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/listing"
	"github.com/binlogd/binlogd/internal/walk"
)

type eventsFlags struct {
	rangeFlags
	listing.Options
}

func newEventsCommand() *cobra.Command {
	var f eventsFlags
	cmd := &cobra.Command{
		Use:   "events DIR",
		Short: "Print transactions, their statements and their rows",
		Long: "Print the events of a range, or of the whole archive. DIR may be a single file, which without\n" +
			"a range is read as it is: a relay log too, or a transaction that lacks its end.",
		Example: "  binlogd events /backup/binlogs --from '10m ago' --rows | less -S\n" +
			"  binlogd events /backup/binlogs --gtids 3e11fa47-71ca-11e1-9e33-c80aa9429562:23 --rows --json",
		Args: oneFolder,
		RunE: func(cmd *cobra.Command, args []string) error {
			return untilPipeCloses(func() error { return f.print(cmd, args[0]) })
		},
	}
	f.Lenient, f.Zone = true, time.Local
	f.bind(cmd)
	cmd.Flags().BoolVar(&f.Rows, "rows", false, "print each changed row, before and after")
	bindJSON(cmd.Flags(), &f.JSON)
	new(archiveSettings).bind(cmd.Flags())
	return cmd
}

func (f *eventsFlags) print(cmd *cobra.Command, path string) error {
	if info, err := os.Stat(path); err == nil && !info.IsDir() && f.IsZero() {
		return failed(f.printFile(cmd, path))
	}
	return readArchive(cmd, path, func(archive *binlogstore.Archive) error { return f.printRange(cmd, archive) })
}

func (f *eventsFlags) printFile(cmd *cobra.Command, path string) error {
	walker, err := walk.File(cmd.Context(), path)
	if err != nil {
		return err
	}
	defer walker.Close()
	return listing.Print(cmd.OutOrStdout(), walker, f.Options)
}

func (f *eventsFlags) printRange(cmd *cobra.Command, archive *binlogstore.Archive) error {
	bounds, err := f.resolve(cmd, archive)
	if err != nil {
		return err
	}
	var narrowed walk.Options
	if bounds.Stopped {
		narrowed.Until = bounds.End
	}
	if f.GTIDs != nil || f.After != nil {
		f.Selects, f.TransactionsOnly = bounds.Selects, true
		narrowed.Skip = func(span *binlogstore.Span) bool { return !bounds.MaySelect(span) }
	}
	walker, err := walk.Archive(cmd.Context(), archive, bounds.Start, narrowed)
	if err != nil {
		return err
	}
	defer walker.Close()
	err = listing.Print(cmd.OutOrStdout(), walker, f.Options)
	if problem, ok := errors.AsType[*binlogstore.Problem](err); ok && problem.Resume.File != "" {
		return fmt.Errorf("%w; --from %s would go on past it", err, problem.Resume)
	}
	if err != nil || !f.IsZero() {
		return err
	}
	return noteTornFiles(cmd, archive)
}

// noteTornFiles names what a listing of the whole archive has left out.
func noteTornFiles(cmd *cobra.Command, archive *binlogstore.Archive) error {
	files, err := archive.Files(cmd.Context())
	for _, file := range files {
		if file.TornBytes > 0 && err == nil {
			_, err = fmt.Fprintln(cmd.ErrOrStderr(), tornNote(file)+"; name that file alone to see them")
		}
	}
	return err
}
