package config

import (
	"errors"

	"github.com/spf13/pflag"
)

// doctorKeys are the settings of serve that bear on what is checked.
var doctorKeys = []string{"source", "source-password-file", "semi-sync", "encryption-key-file", "allow-plaintext", "accept-binlog-filters", "json"}

// BindDoctor declares the flags that [LoadDoctor] reads.
func BindDoctor(flags *pflag.FlagSet) {
	flags.String("config", "", "check the sources in this YAML `file` of serve")
	serve := newFlagSet(new(serveSettings).bind)
	serve.Lookup("source").Usage = "the server to check, as mysql://USER@HOST:PORT[?tls=MODE&ca=FILE]; may be repeated"
	for _, key := range doctorKeys {
		flags.AddFlag(serve.Lookup(key))
	}
}

// LoadDoctor returns the archives whose sources are to be checked: all, or those that are named. It reads no account's password.
func LoadDoctor(commandLine *pflag.FlagSet, names []string) (archives []Serve, err error) {
	file, err := readFileOf(commandLine, true)
	if err != nil {
		return nil, err
	}
	chosen := file.archives
	switch {
	case chosen == nil && len(names) > 0:
		return nil, errors.New("doctor takes only the names of archives in its --config file; give a server as --source")
	case chosen == nil:
		chosen = []fileArchive{{}}
	case len(names) > 0:
		chosen = make([]fileArchive, len(names))
	}
	for i, a := range chosen {
		if len(names) > 0 {
			if a, err = file.named(names[i]); err != nil {
				return nil, err
			}
		}
		s := serveSettings{Serve: Serve{Config: Config{Name: a.name}}}
		if err := s.readSource(newFlagSet(s.bind), commandLine, file.of(a)); err != nil {
			return nil, err
		}
		if s.Source != nil {
			archives = append(archives, s.Serve)
		}
	}
	if archives == nil {
		return nil, errors.New("there is nothing to check; give --source URL, or a --config file that has a source")
	}
	return archives, nil
}
