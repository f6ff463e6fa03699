// Package node is a running binlogd: an archive and the server on it, which are
// started, reloaded and stopped together. It also keeps what replicas remember of
// binlogd, its server id, UUID and generated password, in the archive's state folder.
package node

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"reflect"
	"slices"

	"github.com/sirupsen/logrus"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/server"
)

// Config describes a node.
type Config struct {
	Dir     string
	Archive binlogstore.Options
	// Server is completed from the node's identity: an unset ServerID or ServerUUID,
	// and the password of an account that has neither a password nor hashes.
	Server server.Config
}

// A Node is a running binlogd. Its methods belong to one goroutine.
type Node struct {
	started  Config
	log      logrus.FieldLogger
	identity identity
	archive  *binlogstore.Archive
	server   *server.Server
}

// Start opens the archive and serves it until Close. All parts write to log.
func Start(cfg Config, log logrus.FieldLogger) (n *Node, err error) {
	n = &Node{started: cfg, log: log}
	cfg.Archive.Follow, cfg.Archive.Log = true, log
	if n.archive, err = binlogstore.Open(cfg.Dir, cfg.Archive); err != nil {
		return nil, err
	}
	if err := n.serve(cfg.Server); err != nil {
		return nil, errors.Join(err, n.archive.Close())
	}
	return n, nil
}

func (n *Node) serve(cfg server.Config) (err error) {
	if n.identity, err = loadIdentity(n.archive.StateDir()); err != nil {
		return fmt.Errorf("keeping binlogd's identity (--state-dir chooses where): %w", err)
	}
	cfg = n.complete(cfg)
	if n.server, err = server.Start(n.archive, cfg); err != nil {
		return err
	}
	n.log.WithFields(logrus.Fields{
		"address": n.server.Addr().String(), "folder": n.started.Dir, "state": n.archive.StateDir(),
		"server_id": cfg.ServerID, "end": n.archive.State().End.String(),
	}).Info("serving")
	if n.archive.State().End.File == "" {
		n.log.Warn("the folder holds no binlog yet; replicas are told to try again, and MySQL 8.4 with GTIDs is assumed until one appears")
	}
	return nil
}

func (n *Node) complete(cfg server.Config) server.Config {
	cfg.Log = n.log
	cfg.ServerID = cmp.Or(cfg.ServerID, n.identity.ServerID)
	cfg.ServerUUID = cmp.Or(cfg.ServerUUID, n.identity.ServerUUID)
	cfg.Accounts = slices.Clone(cfg.Accounts)
	for i, account := range cfg.Accounts {
		if lacksPassword(account) {
			cfg.Accounts[i].Password = n.identity.Password
		}
	}
	return cfg
}

func lacksPassword(account server.Account) bool {
	return account.Password == "" && len(account.Hashes) == 0
}

// Addr returns the address that replicas connect to.
func (n *Node) Addr() net.Addr { return n.server.Addr() }

// Reload applies cfg's accounts and TLS settings without ending any stream, and
// warns if anything else differs. After an error the old settings remain in force.
func (n *Node) Reload(cfg Config) error {
	if err := n.server.Reload(n.complete(cfg.Server)); err != nil {
		return err
	}
	if !reflect.DeepEqual(fixedPart(cfg), fixedPart(n.started)) {
		n.log.Warn("settings other than accounts and TLS have changed; they take effect at the next start")
	}
	return nil
}

// fixedPart is cfg without what can be reloaded.
func fixedPart(cfg Config) Config {
	cfg.Server.Accounts, cfg.Server.TLS = nil, server.TLS{}
	return cfg
}

// Close ends every connection and then closes the archive.
func (n *Node) Close() error {
	return errors.Join(n.server.Close(), n.archive.Close())
}
