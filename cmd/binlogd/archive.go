package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/replica"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// bindArchive declares the flags of a command that reads an archive.
func bindArchive(flags *pflag.FlagSet) {
	new(config.Archive).Bind(flags)
	new(config.Remote).Bind(flags)
}

// takesConfig reports whether a command's first argument is an archive, whose keys a configuration file could give.
func takesConfig(cmd *cobra.Command) bool {
	return cmd.Flags().Lookup("encryption-key-file") != nil && cmd.Flags().Lookup("config") == nil
}

// bindConfig gives such a command --config, and puts the directory in the place of an archive's name.
func bindConfig(cmd *cobra.Command) {
	config.BindConfig(cmd.Flags())
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if args[0], err = config.ApplyConfig(cmd.Flags(), args[0]); err != nil {
			return err
		}
		return run(cmd, args)
	}
}

// A source is what a command reads.
type source struct {
	cmd *cobra.Command
	// dir is a directory, a single file, an s3:// URL or a mysql:// URL.
	dir string
	// server is nil unless dir names one.
	server *schema.Server
	// supplied has the definitions of --schema, and own those of the server. Either may be nil.
	supplied, own *schema.Supplied
	// part, unless nil, is the only range that is needed. A server's earlier binlogs are then not fetched.
	part *point.Range
}

// readArchive opens an archive for reading, and calls read. The flags of [config.Archive] that cmd
// does not declare keep their defaults.
func readArchive(cmd *cobra.Command, dir string, read func(*binlogstore.Archive) error) error {
	s := source{cmd: cmd, dir: dir}
	if err := s.resolveServer(); err != nil {
		return err
	}
	return s.read(read)
}

func (s *source) resolveServer() error {
	if !config.IsServerURL(s.dir) {
		return nil
	}
	server, err := config.ReadRemote(s.cmd.Flags(), s.dir)
	s.server = &server
	return err
}

func readArchiveSettings(cmd *cobra.Command) (settings config.Archive, err error) {
	if err = config.Read(settings.Bind, cmd.Flags()); err == nil {
		err = settings.LoadKeys()
	}
	return settings, err
}

func (s source) read(read func(*binlogstore.Archive) error) error {
	settings, err := readArchiveSettings(s.cmd)
	if err != nil {
		return err
	}
	settings.Options.Log = newQuietLogger(settings.Log, s.cmd.ErrOrStderr())
	archive, err := s.open(settings.Options)
	if err != nil {
		return failed(err)
	}
	defer archive.Close()
	return failed(read(archive))
}

func (s source) open(options binlogstore.Options) (*binlogstore.Archive, error) {
	ctx := s.cmd.Context()
	if s.server == nil {
		return binlogstore.Open(ctx, s.dir, options)
	}
	remote, err := replica.Remote(ctx, s.server.URL, s.server.Options.Password)
	if err != nil {
		return nil, err
	}
	whole, err := binlogstore.OpenRemote(ctx, remote, options)
	if err != nil || s.part == nil {
		return whole, err
	}
	bounds, err := s.part.Resolve(ctx, whole, time.Local)
	if err != nil {
		return whole, nil //nolint:nilerr // the command resolves the range again, and reports that
	}
	// The file before shows that nothing is missing between a time and the range's first transaction.
	first := slices.IndexFunc(remote.Files, func(end binlog.Position) bool { return end.File == bounds.Start.File }) - 1
	if first <= 0 {
		return whole, nil
	}
	_ = whole.Close() // it was only read
	remote.Files = remote.Files[first:]
	return binlogstore.OpenRemote(ctx, remote, options)
}

// newSource is for a command with the flags of [config.Schema].
func newSource(cmd *cobra.Command, dir string) (source, error) {
	s := source{cmd: cmd, dir: dir}
	settings, err := config.ReadSchema(cmd.Flags())
	if err = cmp.Or(err, s.resolveServer()); err != nil {
		return s, err
	}
	if s.supplied, err = settings.Supplied(cmd.Context()); err == nil && s.supplied == nil && s.server != nil {
		s.own, _ = schema.ReadServer(cmd.Context(), *s.server, "") // the account may not see them, and the log may have them all the same
	}
	return s, failed(err)
}

// definitions returns those of --schema, or else those of the server that is read if they fit its archive, or nil.
func (s source) definitions(archive *binlogstore.Archive) *schema.Supplied {
	if s.own != nil && s.own.Check(s.cmd.Context(), archive) == nil {
		return s.own
	}
	return s.supplied
}

// readWithSchema calls read with the definitions of --schema, or else with those of a server that is
// read. The history has read nothing yet, unless that was needed to see whether --schema fits the archive.
func (s source) readWithSchema(read func(*binlogstore.Archive, *schema.History) error) error {
	ctx := s.cmd.Context()
	if s.supplied != nil {
		s.part = nil // the definitions may be from an earlier file
	}
	return s.read(func(archive *binlogstore.Archive) error {
		history := schema.NewHistory(archive, schema.Options{Supplied: s.definitions(archive), Progress: newProgress(s.cmd).callback()})
		if s.supplied != nil {
			if err := history.Extend(ctx, binlog.Position{}); err != nil {
				return err
			}
			fmt.Fprintln(s.cmd.ErrOrStderr(), printable.Line(history.DescribeSupplied()))
		}
		return read(archive, history)
	})
}

// readWithSchema is [source.readWithSchema] for a command that needs only a range, or else nil.
func readWithSchema(cmd *cobra.Command, dir string, part *point.Range, read func(*binlogstore.Archive, *schema.History) error) error {
	s, err := newSource(cmd, dir)
	if err != nil {
		return err
	}
	s.part = part
	return s.readWithSchema(read)
}

// newQuietLogger returns a logger that drops errors. The only errors that an archive logs during a single
// command are about corruption, which the command reports itself.
func newQuietLogger(settings config.Log, out io.Writer) *logrus.Logger {
	log := settings.NewLogger(out)
	log.SetFormatter(withoutErrors{log.Formatter})
	return log
}

type withoutErrors struct{ logrus.Formatter }

func (f withoutErrors) Format(entry *logrus.Entry) ([]byte, error) {
	if entry.Level == logrus.ErrorLevel {
		return nil, nil
	}
	return f.Formatter.Format(entry)
}
