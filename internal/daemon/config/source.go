package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/mysql/wire"
	"github.com/binlogd/binlogd/internal/replica"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// sourceSettings holds the flags for the source.
type sourceSettings struct {
	// urls are parsed late, because a flag's errors quote its value, password and all.
	urls     ListValue
	password Secret
	compress string
	unlogged string
	orphans  string
	config   replica.Config
}

func (s *sourceSettings) bind(flags *pflag.FlagSet) {
	flags.Var(&s.urls, "source", "fetch binlogs into DIR from this `URL`: "+
		"mysql://USER@HOST:PORT[?tls=MODE&ca=FILE&cert=FILE&key=FILE]; "+
		"repeat it for each server that may become the primary")
	flags.Var(durationValue(&s.config.FailoverAfter), "failover-after",
		"how long the source must be unreachable before switching to another (default 5s)")
	s.password.Bind(flags, "source-password",
		"`file` with the password for the source (default: $BINLOGD_SOURCE_PASSWORD)")
	flags.StringVar(&s.config.From, "source-from", replica.FromOldest,
		"the source's `file` at which an empty archive starts: oldest, newest or a name")
	flags.Var(ChoiceValue(&s.compress, string(wire.Zstd), string(wire.Zlib)), "source-compress",
		"compress the connection to the source with this `algorithm`: zstd or zlib")
	flags.BoolVar(&s.config.SemiSync, "semi-sync", false,
		"act as a semi-synchronous replica, acknowledging transactions once they are synced to disk")
	flags.StringVar(&s.config.AcceptGap, "accept-gap", "",
		"continue at this `file` of the source if the binlogs before it are gone, and record the gap")
	s.orphans = "wait"
	flags.Var(ChoiceValue(&s.orphans, "wait", "set-aside"), "on-orphans",
		"if a new primary lacks transactions of the archive: wait for it to get them, or set-aside to move them out and continue")
	flags.Var(ParsedValue(&s.config.ContinueAt, "position", binlog.ParsePosition), "continue-at",
		"without GTIDs, the `FILE:POS` of a new source at which it continues the archive")
	flags.StringVar(&s.config.ReportHost, "report-host", "", "the `host` under which the source lists binlogd (default: binlogd's address)")
	flags.Var(CountValue(&s.config.ReportPort, math.MaxUint16), "report-port", "the port under which the source lists binlogd (default: that of --listen)")
	flags.StringVar(&s.unlogged, "accept-unlogged", "",
		"continue although a MySQL source has executed these `GTIDs` without logging them, and record them as purged")
	flags.BoolVar(&s.config.AcceptBinlogFilters, "accept-binlog-filters", false,
		"fetch from a source with binlog-do-db or binlog-ignore-db, although the archive then lacks the filtered writes")
}

// resolve returns nil if there is no source.
func (s *sourceSettings) resolve(commandLine *pflag.FlagSet, file configFile) (*replica.Config, error) {
	if len(s.urls) == 0 {
		if file.ofArchive { // the defaults are for those that have a source
			return nil, nil
		}
		return nil, s.checkUnused()
	}
	var err error
	cfg := s.config
	// File names are often pasted from the server's index file, which lists them with a path.
	cfg.From, cfg.AcceptGap = binlog.FileNameFromPath(cfg.From), binlog.FileNameFromPath(cfg.AcceptGap)
	cfg.Compress, cfg.SetAsideOrphans = wire.Algorithm(s.compress), s.orphans == "set-aside"
	if len(cfg.ReportHost) > math.MaxUint8 {
		return nil, errors.New("report-host: a server takes at most 255 bytes")
	}
	if cfg.AcceptUnlogged, err = gtid.ParseSet(s.unlogged); err != nil {
		return nil, fmt.Errorf("accept-unlogged: %w", err)
	}
	if cfg.AcceptUnlogged.Flavor() == gtid.MariaDB {
		return nil, errors.New("accept-unlogged: only MySQL's GTIDs can be recorded as purged")
	}
	if cfg.Sources, err = s.parseURLs(); err != nil {
		return nil, err
	}
	if file.decides(commandLine, "source") {
		for i := range cfg.Sources {
			url := &cfg.Sources[i]
			url.CA, url.Cert, url.Key = file.resolvePath(url.CA), file.resolvePath(url.Cert), file.resolvePath(url.Key)
		}
	}
	s.password.isOwn = file.settings["source-password-file"].isOwn
	if cfg.Password, err = s.password.Read(commandLine); err != nil {
		return nil, err
	}
	return &cfg, nil
}

func (s *sourceSettings) parseURLs() (urls []client.URL, err error) {
	for _, text := range s.urls {
		url, err := client.ParseURL(text)
		if err != nil {
			return nil, fmt.Errorf("source: %w", err)
		}
		if slices.ContainsFunc(urls, func(u client.URL) bool { return u.Address == url.Address }) {
			return nil, fmt.Errorf("source: %s is given twice; list each server once", url.Address)
		}
		urls = append(urls, url)
	}
	return urls, nil
}

// checkUnused refuses source settings when there is no source.
func (s *sourceSettings) checkUnused() error {
	if s.config.SemiSync || s.config.AcceptGap != "" || s.config.AcceptBinlogFilters || s.unlogged != "" || s.orphans != "wait" || s.config.ContinueAt.File != "" ||
		s.compress != "" || s.config.FailoverAfter != 0 || !strings.EqualFold(s.config.From, replica.FromOldest) {
		return errors.New("--source-from, --source-compress, --semi-sync, --failover-after, --on-orphans, --continue-at, " +
			"--accept-binlog-filters, --accept-unlogged and --accept-gap need --source")
	}
	return nil
}
