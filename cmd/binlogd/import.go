package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/status"
	"github.com/binlogd/binlogd/protocol/gtid"
)

func newImportCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "import DIR FILE...",
		Short: "Build, extend or repair an archive from binlog files",
		Long: `Add binlog files to the archive in DIR, which may be new. They may be plain, .gz,
.zst, .xz or .bz2, in any order, and from several servers that share one history.
A directory is searched recursively. Each transaction is stored once. Files that
continue the sequence, fill a gap or replace a corrupt file keep their names and
contents.

Histories that cannot be joined are refused before anything is written. It is safe
to interrupt an import and run it again.`,
		Example: `  binlogd import /srv/archive /backup/raw
  binlogd import /srv/archive db1/binlog.* db2/binlog.*.zst`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 {
				return errors.New("import takes the archive's directory, and then the files or directories to import")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			var settings config.Archive
			if err := config.Read(bindImport(&settings), cmd.Flags()); err != nil {
				return err
			}
			if err := settings.LoadKeys(); err != nil {
				return err
			}
			return failed(runImport(cmd, args[0], args[1:], settings.Options, asJSON))
		},
	}
	config.BindJSON(cmd.Flags(), &asJSON)
	bindImport(new(config.Archive))(cmd.Flags())
	return cmd
}

func bindImport(settings *config.Archive) func(*pflag.FlagSet) {
	return func(flags *pflag.FlagSet) {
		settings.BindKeys(flags)
		settings.BindPlaintext(flags)
	}
}

func runImport(cmd *cobra.Command, dir string, paths []string, options binlogstore.Options, asJSON bool) (err error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file; name the archive's directory first, and then the files to import", dir)
	}
	if options.Keys != nil && binlogstore.IsPlain(dir) { // the key may be another archive's, from the environment
		return fmt.Errorf("%s is not encrypted; import without the key, or first encrypt it with binlogd serve --encryption-key-file", dir)
	}
	options.Log = newQuietLogger(config.Log{Level: "warn"}, cmd.ErrOrStderr())
	archive, writer, err := binlogstore.OpenForWriting(cmd.Context(), dir, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, archive.Close()) }()

	progress := newProgress(cmd).callback()
	results, err := writer.Import(cmd.Context(), paths, progress)
	var leftOut gtid.Set
	for _, result := range results {
		leftOut.AddSet(result.LeftOut)
		if err := printResult(cmd.OutOrStdout(), asJSON, importReport(result)); err != nil {
			return err
		}
	}
	for _, path := range paths {
		if err == nil {
			err = schema.Import(cmd.Context(), archive, path)
		}
	}
	if err == nil && !asJSON {
		err = printImportSummary(cmd, archive)
	}
	if err == nil && !leftOut.IsEmpty() {
		err = fmt.Errorf("%.1000s were left out: they are older than the archive or belong in a gap, "+
			"which only the archive's own files can fill; "+
			"to keep them all, import %s and these files together into a new directory",
			describeLeftOut(leftOut), dir)
	}
	return err
}

func printImportSummary(cmd *cobra.Command, archive *binlogstore.Archive) error {
	// The overview knows the gaps of indexed files only.
	if _, err := archive.Files(cmd.Context()); err != nil {
		return err
	}
	return printResult(cmd.OutOrStdout(), false, importSummary(archive.Overview()))
}

func describeLeftOut(set gtid.Set) string {
	if set.Flavor() == gtid.MariaDB {
		return "transactions up to " + set.String()
	}
	return "the transactions " + set.String()
}

type importReport struct {
	Path      string                   `json:"path"`
	Action    binlogstore.ImportAction `json:"action"`
	Name      string                   `json:"name,omitempty"`
	TornBytes int64                    `json:"torn_bytes"`
	LeftOut   gtid.Set                 `json:"left_out_gtids"`
}

func (r importReport) String() string {
	text := r.Path + map[binlogstore.ImportAction]string{
		binlogstore.ImportCopy:    ": copied as " + r.Name,
		binlogstore.ImportReplace: ": replaces " + r.Name,
		binlogstore.ImportRewrite: ": rewritten as " + r.Name,
		binlogstore.ImportSkip:    ": skipped",
	}[r.Action]
	if !r.LeftOut.IsEmpty() {
		text += fmt.Sprintf("; %.300s are left out", describeLeftOut(r.LeftOut))
	} else if r.Action == binlogstore.ImportSkip {
		text += ", nothing new"
	}
	if r.TornBytes > 0 {
		text += fmt.Sprintf("; its last %d bytes are unfinished, and were not imported", r.TornBytes)
	}
	return printable.Line(text)
}

type importSummary binlogstore.Overview

func (s importSummary) String() string {
	if s.Files == 0 {
		return "The archive is empty"
	}
	text := fmt.Sprintf("The archive has %s from %s on", english.Plural(s.Files, "file", ""), printable.Line(s.Start.File))
	if len(s.Problems) == 0 {
		return text + ", with no gaps"
	}
	for _, problem := range status.Problems(s.Problems) {
		text += "\n" + problem.String()
	}
	return text
}
