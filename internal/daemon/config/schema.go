package config

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/schema"
)

// Schema holds --schema and the flags that go with it.
type Schema struct {
	// from is parsed late, because a flag's errors quote its value, password and all.
	from, at string
	// isBackup is whether from is the file of --backup, which has definitions too.
	isBackup bool
	password Secret
	server   schema.Server
}

// Bind declares the flags.
func (s *Schema) Bind(flags *pflag.FlagSet) {
	flags.StringVar(&s.from, "schema", "",
		"take table definitions from this `FILE|URL`: a dump, which may be compressed, or mysql://USER@HOST:PORT")
	flags.StringVar(&s.at, "schema-at", "",
		"the `point` at which those definitions hold, or start, end or within (default: the position that the dump or server tells)")
	s.password.Bind(flags, "schema-password", "`file` with the password for that server (default: $BINLOGD_SCHEMA_PASSWORD)")
}

// ReadSchema returns the settings of a command that has declared the flags.
func ReadSchema(commandLine *pflag.FlagSet) (s Schema, err error) {
	if err := Read(s.Bind, commandLine); err != nil {
		return s, err
	}
	if backup := commandLine.Lookup("backup"); s.IsZero() && backup != nil && backup.Changed && backup.Annotations[HasDefinitions] != nil {
		s.from, s.isBackup = backup.Value.String(), true
	}
	err = s.resolve(commandLine)
	return s, err
}

// IsZero reports whether no definitions are supplied.
func (s Schema) IsZero() bool { return s.from == "" }

func (s Schema) isFile() bool {
	return s.from != "" && !IsServerURL(s.from)
}

func (s *Schema) resolve(commandLine *pflag.FlagSet) (err error) {
	if s.at = strings.TrimSpace(s.at); s.at != "" {
		if s.IsZero() {
			return errors.New("--schema-at needs --schema")
		}
		if err := schema.CheckAt(s.at); err != nil {
			return fmt.Errorf("schema-at: want start, end or a point, or within if it is unknown: %w", err)
		}
	}
	if s.IsZero() || s.isFile() {
		return nil
	}
	if s.server.URL, err = client.ParseURL(s.from); err != nil {
		return fmt.Errorf("schema: %w", err)
	}
	s.server.Options.Password, err = s.password.Read(commandLine)
	return err
}

// LiveServer returns the server to take snapshots of, if its own positions are to be used.
func (s Schema) LiveServer() (_ schema.Server, found bool) {
	return s.server, !s.IsZero() && !s.isFile() && s.at == ""
}

// Supplied reads the definitions. It returns nil if there are none.
func (s Schema) Supplied(ctx context.Context) (*schema.Supplied, error) {
	switch {
	case s.IsZero():
		return nil, nil
	case s.isBackup:
		return schema.ReadBackup(ctx, s.from, s.at)
	case s.isFile():
		return schema.ReadDump(ctx, s.from, s.at)
	}
	return schema.ReadServer(ctx, s.server, s.at)
}

// HasDefinitions is the annotation of a --backup flag whose dump stands in for --schema.
const HasDefinitions = "has-definitions"
