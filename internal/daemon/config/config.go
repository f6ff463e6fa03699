// Package config reads binlogd's settings from flags, environment variables and a YAML file, in that order of
// precedence. Each setting is declared once, as a flag: its variable and its key take the flag's name and go
// through the flag's parser.
//
// [Load] returns the settings of the serve command as a [Config]. The other commands share the flag value
// types, [Archive] and [Secret].
package config

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/replica"
	"github.com/binlogd/binlogd/internal/retention"
	"github.com/binlogd/binlogd/internal/status/web"
	"github.com/binlogd/binlogd/server"
)

// Config holds the settings of a daemon.
type Config struct {
	// Name is the archive's in a fleet, and FleetSize the number of archives there. Both are zero otherwise.
	Name      string
	FleetSize int
	// Dir is the archive's directory, or the URL of a bucket.
	Dir     string
	Archive binlogstore.Options
	// Server may leave ServerID, ServerUUID and an account's password unset. The daemon fills them in from
	// its stored identity.
	Server server.Config
	// Source is nil if nothing is fetched. The daemon sets its server id and UUID.
	Source *replica.Config
	// Schema supplies table definitions beyond those of the log and the source.
	Schema Schema
	// Retention and Cold apply only to a managed archive.
	Retention retention.Policy
	Cold      binlogstore.ColdPolicy
	// HTTP is the address for status and metrics, or empty for none. With HTTPOptional, the daemon starts
	// even if it cannot listen there.
	HTTP         string
	HTTPOptional bool
	HTTPAccess   web.Access
	// Outline describes the configuration file, or is nil if there is none.
	Outline *Outline
	// Process is read only at the start.
	Process Process

	// unterminated marks the passwords, by owner, whose file does not show that they are complete.
	unterminated map[string]bool
	// encryptsInPlace is whether Dir is a managed archive for which there are keys.
	encryptsInPlace bool
}

// Process is what a daemon reports of the process that it runs in.
type Process struct {
	Version string
	// DroppedLogLines, if set, returns how many log lines were lost.
	DroppedLogLines func() int64
}

// Writes reports whether the daemon changes the archive's directory, and so needs its lock.
func (c Config) Writes() bool {
	return c.Source != nil || c.Archive.Bucket != "" || c.Cold.CompressAfter > 0 || c.encryptsInPlace
}

// NeedsRestart reports whether c differs from the running configuration in a setting that a reload cannot apply.
func (c Config) NeedsRestart(running Config) bool {
	return !reflect.DeepEqual(c.withoutReloadable(), running.withoutReloadable())
}

func (c Config) withoutReloadable() Config {
	c.Server.Accounts, c.Server.TLS, c.Server.MaxRate, c.Source = nil, server.TLS{}, 0, nil
	c.Retention, c.Cold, c.HTTPAccess = retention.Policy{}, binlogstore.ColdPolicy{}, web.Access{}
	c.Archive.Keys, c.Archive.AllowPlaintext, c.encryptsInPlace = nil, false, false
	c.Outline, c.Process, c.unterminated, c.FleetSize, c.Archive.CacheMemory = nil, Process{}, nil, 0, nil
	if c.Name != "" { // these are the fleet's
		c.HTTPOptional, c.Archive.CacheSize = false, 0
	}
	return c
}

// CheckComplete returns an error if the configuration file or a password looks like a truncated copy of the
// previous one, as a full disk or a copy in progress would leave it.
func (c Config) CheckComplete(previous Config) error {
	if err := c.Outline.CheckComplete(previous.Outline); err != nil {
		return err
	}
	before := previous.passwords()
	for owner, password := range c.passwords() {
		if c.unterminated[owner] && password != before[owner] && strings.HasPrefix(before[owner], password) {
			return fmt.Errorf("the password for %s looks cut off: it is a prefix of the current one; "+
				"restore it or, if it is complete, end its file with a line break", owner)
		}
	}
	return nil
}

// The owners of passwords, as error messages name them.
const (
	httpOwner   = "HTTP"
	sourceOwner = "the source"
)

func accountOwner(name string) string { return fmt.Sprintf("the account %q", name) }

// passwords returns the passwords by owner.
func (c Config) passwords() map[string]string {
	passwords := map[string]string{httpOwner: c.HTTPAccess.Password}
	if c.Source != nil {
		passwords[sourceOwner] = c.Source.Password
	}
	for _, account := range c.Server.Accounts {
		passwords[accountOwner(account.Name)] = account.Password
	}
	return passwords
}
