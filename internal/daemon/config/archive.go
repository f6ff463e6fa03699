package config

import (
	"io"

	"github.com/sirupsen/logrus"
	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/binlogstore"
)

// Archive holds the settings of every command that opens an archive.
type Archive struct {
	Options binlogstore.Options
	Log     Log

	keyFile, keyringFile string
}

// Bind declares the flags.
func (a *Archive) Bind(flags *pflag.FlagSet) {
	flags.StringVar(&a.Options.BaseName, "base-name", "",
		"use the files `name`.NNNNNN, if the directory holds binlogs with several base names")
	pathFlag(flags, &a.Options.StateDir, "state-dir", "`directory` for the index and binlogd's identity "+
		"(default: DIR/.binlogd in a managed archive, otherwise in the user's cache directory)")
	a.BindManaged(flags)
}

// BindManaged declares only the flags that apply to a managed archive, which has one base name and its own
// state directory.
func (a *Archive) BindManaged(flags *pflag.FlagSet) {
	a.Log = Log{Level: "info", Format: "text"}
	a.BindKeys(flags)
	flags.Var(cacheSizeValue(&a.Options.CacheSize), "cache-size",
		"memory for caching data read from a bucket (default 256MiB)")
	flags.Var(ChoiceValue(&a.Log.Level, "debug", "info", "warn", "error"), "log-level",
		"lowest `level` to log: debug, info, warn or error")
	flags.Var(ChoiceValue(&a.Log.Format, "text", "json"), "log-format", "log `format`: text or json")
}

// Log holds the logging settings.
type Log struct {
	Level, Format string
}

// NewLogger returns a logger that writes to out.
func (l Log) NewLogger(out io.Writer) *logrus.Logger {
	log := logrus.New()
	log.SetOutput(out)
	log.Level, _ = logrus.ParseLevel(l.Level) // the flag accepts only valid levels
	// Without colors the formatter quotes messages as well as fields, so no client's text reaches a terminal raw.
	log.SetFormatter(&logrus.TextFormatter{DisableColors: true})
	if l.Format == "json" {
		log.SetFormatter(&logrus.JSONFormatter{})
	}
	return log
}
