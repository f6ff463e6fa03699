package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/internal/follower"
	"github.com/binlogd/binlogd/internal/upstream"
	"github.com/binlogd/binlogd/internal/wire"
)

// sourceSettings holds what the flags about the source say.
type sourceSettings struct {
	// urls are parsed late, because a flag's errors quote its value, password and all.
	urls     listValue
	password secret
	compress string
	config   follower.Config
}

func (s *sourceSettings) bind(flags *pflag.FlagSet) {
	flags.Var(&s.urls, "source", "fetch binlogs into DIR from this `URL`: mysql://USER@HOST:PORT[?tls=MODE&ca=FILE&cert=FILE&key=FILE]")
	s.password.bind(flags, "source-password", "`file` with the password for the source (default: $BINLOGD_SOURCE_PASSWORD)")
	flags.StringVar(&s.config.From, "source-from", follower.FromOldest, "the `file` of the source with which an empty archive starts: oldest, newest or a name")
	flags.Var(choiceValue(&s.compress, string(wire.Zstd), string(wire.Zlib)), "source-compress", "compress the link to the source with this `algorithm`: zstd or zlib")
	flags.BoolVar(&s.config.SemiSync, "semi-sync", false, "be the source's semi-synchronous replica, acknowledging only what is synced")
	flags.StringVar(&s.config.AcceptGap, "accept-gap", "", "go on with this `file` of the source if the history before it cannot be had, and record the gap")
}

// resolve returns nil if there is no source.
func (s *sourceSettings) resolve(commandLine *pflag.FlagSet, file configFile) (*follower.Config, error) {
	switch {
	case len(s.urls) > 1:
		return nil, fmt.Errorf("%d sources are given, but binlogd follows only one", len(s.urls))
	case len(s.urls) == 0:
		return nil, s.checkUnused()
	}
	var err error
	cfg := s.config
	// A server's index file lists its binlogs with a path, and they are pasted from there.
	for _, name := range []*string{&cfg.From, &cfg.AcceptGap} {
		*name = (*name)[strings.LastIndexAny(*name, `/\`)+1:]
	}
	cfg.Compress = wire.Algorithm(s.compress)
	if cfg.Source, err = upstream.ParseURL(s.urls[0]); err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	if !commandLine.Changed("source") && os.Getenv(variableFor("source")) == "" {
		for _, path := range []*string{&cfg.Source.CA, &cfg.Source.Cert, &cfg.Source.Key} {
			*path = file.beside(*path)
		}
	}
	if cfg.Password, err = s.password.read(commandLine); err != nil {
		return nil, err
	}
	return &cfg, nil
}

// checkUnused refuses settings that promise something of a source which is not there.
func (s *sourceSettings) checkUnused() error {
	if s.config.SemiSync || s.config.AcceptGap != "" || s.compress != "" || !strings.EqualFold(s.config.From, follower.FromOldest) {
		return errors.New("--source-from, --source-compress, --semi-sync and --accept-gap need --source")
	}
	return nil
}
