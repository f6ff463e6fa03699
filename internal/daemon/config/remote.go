package config

import (
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/spf13/pflag"
)

// Remote holds the settings for reading a server's binlogs in place of a directory.
type Remote struct{ password Secret }

// Bind declares the flags.
func (r *Remote) Bind(flags *pflag.FlagSet) {
	r.password.Bind(flags, "source-password", "`file` with the password if DIR is mysql://USER@HOST:PORT (default: $BINLOGD_SOURCE_PASSWORD)")
}

// IsServerURL reports whether text is meant as mysql://…, and not as a path.
func IsServerURL(text string) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(text)), "mysql:")
}

// ReadRemote returns the server that a URL names, with the password that a command's flags give.
func ReadRemote(commandLine *pflag.FlagSet, url string) (server schema.Server, err error) {
	var r Remote
	if err := Read(r.Bind, commandLine); err != nil {
		return server, err
	}
	if server.URL, err = client.ParseURL(url); err != nil {
		return server, err
	}
	server.Options.Password, err = r.password.Read(commandLine)
	return server, err
}
