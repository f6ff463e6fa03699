package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/replica"
	"github.com/binlogd/binlogd/internal/retry"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/sirupsen/logrus"
)

// The codes with which real servers refuse these statements.
const (
	codeReplicaMustStop = 1198
	codeWrongArguments  = 1210
)

// sourceOverride is what statements have set. It is stored, with its password, in a file that only binlogd's user can read.
type sourceOverride struct {
	// Stopped is whether fetching is, and ApplierStopped whether SHOW REPLICA STATUS says so of both threads.
	Stopped        bool `json:"stopped,omitempty"`
	ApplierStopped bool `json:"applier_stopped,omitempty"`
	// URL, unless empty, takes the place of the configured sources for as long as their addresses are Replaces.
	URL        string          `json:"url,omitempty"`
	Password   string          `json:"password,omitempty"`
	ContinueAt binlog.Position `json:"continue_at,omitzero"`
	Replaces   []string        `json:"replaces,omitempty"`
	SetBy      string          `json:"set_by,omitempty"`
	SetAt      time.Time       `json:"set_at,omitzero"`
}

// A sourceControl gives the follower its settings: those of the configuration, under those of the statements.
type sourceControl struct {
	archive  *binlogstore.Archive
	follower *replica.Follower
	log      logrus.FieldLogger
	// shown is override, for a status that must not wait for the disk.
	shown atomic.Pointer[sourceOverride]

	mu         sync.Mutex
	configured replica.Config
	override   sourceOverride
	// until is not stored: after a restart, fetching stays stopped.
	until binlog.Position
}

func (c *sourceControl) path() string {
	return filepath.Join(c.archive.StateDir(), "source-override.json")
}

func (c *sourceControl) load() error {
	content, err := os.ReadFile(c.path())
	if err == nil {
		err = json.Unmarshal(content, &c.override)
	}
	if err == nil && c.override.URL != "" {
		_, err = client.ParseURL(c.override.URL)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot read %s (%w); delete it to follow the configured source", c.path(), err)
	}
	c.shown.Store(new(c.override))
	return nil
}

// configure takes the configuration. If its sources have been edited since a CHANGE, they are the later word.
func (c *sourceControl) configure(cfg replica.Config) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.configured = cfg
	if o := c.override; o.URL != "" && !slices.Equal(o.Replaces, c.configuredAddresses()) {
		c.log.WithField("was", o.URL).Warn("the configured sources have changed, and replace the one that was set by SQL")
		c.override = sourceOverride{Stopped: o.Stopped, ApplierStopped: o.ApplierStopped}
		_ = c.set(c.override) // the next start drops it again
	}
	c.apply()
}

// configuredAddresses leaves out the rest of the URLs, so that a new certificate does not send binlogd back to an old primary.
func (c *sourceControl) configuredAddresses() (addresses []string) {
	for _, url := range c.configured.Sources {
		addresses = append(addresses, url.Address)
	}
	slices.Sort(addresses)
	return addresses
}

// set stores next, and only then puts it in force.
func (c *sourceControl) set(next sourceOverride) error {
	if err := vfs.WriteJSON(c.path(), next, 0o600); err != nil {
		return fmt.Errorf("nothing has changed, because the setting cannot be stored: %w", err)
	}
	c.override = next
	c.apply()
	return nil
}

func (c *sourceControl) apply() {
	cfg, o := c.configured, c.override
	if url, err := client.ParseURL(o.URL); err == nil {
		cfg.Sources, cfg.ContinueAt = []client.URL{url.WithPassword(o.Password)}, cmp.Or(o.ContinueAt, cfg.ContinueAt)
	}
	cfg.Suspended, cfg.Until = o.Stopped && c.until.File == "", c.until
	c.shown.Store(&o)
	c.follower.Reload(cfg)
}

func (c *sourceControl) isStopped() bool { return c.follower.Status().State == replica.Stopped }

func (c *sourceControl) Stop(ctx context.Context, user string, receiverOnly bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := c.override
	next.Stopped, next.ApplierStopped, c.until = true, next.ApplierStopped || !receiverOnly, binlog.Position{}
	err := c.set(next)
	if err == nil {
		c.log.WithField("user", user).Warn("STOP REPLICA")
	}
	for err == nil && !c.follower.IsSuspended() {
		err = retry.Sleep(ctx, 5*time.Millisecond)
	}
	return err
}

func (c *sourceControl) Start(user string, applierOnly bool, until binlog.Position) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if until.File != "" && (applierOnly || c.archive.State().Rewritten) {
		return protocol.Errorf(codeWrongArguments, "UNTIL applies to fetching, and only while the archive has its source's file names and positions")
	}
	next := c.override
	next.Stopped, next.ApplierStopped = applierOnly && next.Stopped || until.File != "", false
	if !applierOnly {
		c.until = until
	}
	c.log.WithField("user", user).Info("START REPLICA")
	return c.set(next)
}

func (c *sourceControl) Reset(user string) error {
	return c.whileStopped(func() error {
		c.log.WithField("user", user).Warn("RESET REPLICA: the configured sources are in force")
		return c.set(sourceOverride{Stopped: true, ApplierStopped: c.override.ApplierStopped})
	})
}

// whileStopped also counts fetching as stopped after a fault that needs an operator, as a real replica's receiver is.
func (c *sourceControl) whileStopped(change func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isStopped() || !c.override.Stopped && c.follower.IsSuspended() {
		return protocol.Errorf(codeReplicaMustStop, "This operation cannot be performed with a running replica; run STOP REPLICA first")
	}
	c.until = binlog.Position{}
	return change()
}

func (c *sourceControl) Change(user string, options map[string]string) error {
	return c.whileStopped(func() error {
		next := c.override
		url, err := c.startingPoint(options)
		if err == nil {
			url, err = applyOptions(url, &next.ContinueAt, options)
		}
		if err != nil {
			return protocol.Errorf(codeWrongArguments, "Incorrect arguments to CHANGE REPLICATION SOURCE: %v", err)
		}
		next.Stopped, next.URL, next.Password, next.Replaces = true, url.String(), url.Password(), c.configuredAddresses()
		next.SetBy, next.SetAt = user, time.Now().UTC().Truncate(time.Second)
		if options["LOG_FILE"] != "" {
			c.follower.RenewContinueAt()
		}
		c.log.WithFields(logrus.Fields{"user": user, "source": next.URL}).Warn("CHANGE REPLICATION SOURCE")
		return c.set(next)
	})
}

// startingPoint returns the URL whose settings hold where the statement gives none: that of a configured
// source with the new address, or else the present one. An account that a statement has given stays.
func (c *sourceControl) startingPoint(options map[string]string) (client.URL, error) {
	present, _, _ := c.follower.Streaming()
	present = cmp.Or(present, c.configured.Sources[0])
	host, port, _ := net.SplitHostPort(present.Address)
	if named, given := options["HOST"]; given && strings.TrimSpace(named) == "" {
		return present, errors.New("SOURCE_HOST is empty; RESET REPLICA returns to the configured sources")
	}
	address := net.JoinHostPort(strings.Trim(cmp.Or(options["HOST"], host), "[] "), cmp.Or(options["PORT"], port))
	if i := slices.IndexFunc(c.configured.Sources, func(u client.URL) bool { return u.Address == address }); i >= 0 && address != present.Address {
		url := c.configured.Sources[i]
		if !slices.ContainsFunc(c.configured.Sources, func(u client.URL) bool { return u.User == present.User && u.Password() == present.Password() }) {
			url = url.WithPassword(present.Password())
			url.User = present.User
		}
		return url, nil
	}
	present.Address = address
	return present, nil
}
