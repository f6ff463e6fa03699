package main

import (
	"io"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/binlogstore"
)

// archiveSettings holds what the flags of every command that opens an archive say.
type archiveSettings struct {
	archive   binlogstore.Options
	logLevel  string
	logFormat string
}

func (s *archiveSettings) bind(flags *pflag.FlagSet) {
	flags.StringVar(&s.archive.BaseName, "base-name", "", "use the files `name`.NNNNNN, where the folder holds several sequences")
	pathFlag(flags, &s.archive.StateDir, "state-dir", "`folder` for the index and binlogd's identity (default: DIR/.binlogd if binlogd filled DIR, else in the user's cache folder)")
	s.bindOwned(flags)
}

// bindOwned is for a folder that binlogd has filled, which holds one sequence of files
// and its own state.
func (s *archiveSettings) bindOwned(flags *pflag.FlagSet) {
	s.logLevel, s.logFormat = "info", "text"
	flags.Var(cacheSizeValue(&s.archive.CacheSize), "cache-size", "memory for what has been read from a bucket (default 256MiB)")
	flags.Var(choiceValue(&s.logLevel, "debug", "info", "warn", "error"), "log-level", "least `level` to log: debug, info, warn or error")
	flags.Var(choiceValue(&s.logFormat, "text", "json"), "log-format", "`format` of the log: text or json")
}

func (s *archiveSettings) newLogger(out io.Writer) *logrus.Logger {
	log := logrus.New()
	log.SetOutput(out)
	log.Level, _ = logrus.ParseLevel(s.logLevel) // the flag admits only real levels
	// Without colours the formatter quotes messages as well as fields, so that
	// no client's text reaches a terminal raw.
	log.SetFormatter(&logrus.TextFormatter{DisableColors: true})
	if s.logFormat == "json" {
		log.SetFormatter(&logrus.JSONFormatter{})
	}
	return log
}

// newQuietLogger is for an archive that is opened for one command.
func (s *archiveSettings) newQuietLogger(out io.Writer) *logrus.Logger {
	log := s.newLogger(out)
	log.SetFormatter(withoutErrors{log.Formatter})
	return log
}

// withoutErrors keeps errors out of the log. An archive that is read once logs only
// damage as an error, and a command reports that itself where it matters.
type withoutErrors struct{ logrus.Formatter }

func (f withoutErrors) Format(entry *logrus.Entry) ([]byte, error) {
	if entry.Level == logrus.ErrorLevel {
		return nil, nil
	}
	return f.Formatter.Format(entry)
}

// readArchive gives a command that only reads the archive that its argument names:
// a folder, one file or an s3:// URL.
// Those flags of [archiveSettings] that the command lacks keep their defaults.
func readArchive(cmd *cobra.Command, dir string, read func(*binlogstore.Archive) error) error {
	var settings archiveSettings
	if err := applyLayers(newFlagSet(settings.bind), cmd.Flags(), configFile{}); err != nil {
		return err
	}
	settings.archive.Log = settings.newQuietLogger(cmd.ErrOrStderr())
	archive, err := binlogstore.Open(cmd.Context(), dir, settings.archive)
	if err != nil {
		return failed(err)
	}
	defer archive.Close()
	return failed(read(archive))
}
