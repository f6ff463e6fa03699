package server

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/binlogd/binlogd/server/internal/auth"
	"github.com/binlogd/binlogd/server/internal/certs"
)

// access is the part of a Config that Reload replaces.
type access struct {
	accounts   *auth.Accounts
	admins     map[string]bool
	tls        *tls.Config
	requireTLS bool
}

func newAccess(cfg Config) (*access, error) {
	if cfg.MaxRate < 0 || slices.ContainsFunc(cfg.Accounts, func(a Account) bool { return a.MaxRate < 0 }) {
		return nil, errors.New("a rate is negative; make it positive, or zero for no limit")
	}
	accounts, err := newAccounts(cfg.Accounts)
	if err != nil {
		return nil, err
	}
	t := cfg.TLS
	config, err := certs.Load(certs.Options{CertFile: t.CertFile, KeyFile: t.KeyFile, ClientCAFile: t.ClientCAFile, Legacy: t.Legacy})
	if err != nil {
		return nil, err
	}
	// A certificate can only be asked of a client that uses TLS.
	return &access{accounts: accounts, admins: adminsOf(cfg.Accounts), tls: config, requireTLS: t.Require || t.ClientCAFile != ""}, nil
}

func newAccounts(listed []Account) (*auth.Accounts, error) {
	var accounts []*auth.Account
	for i, a := range listed {
		account, err := auth.NewAccount(a.Name, a.Password, a.Hashes, a.Networks)
		if err != nil {
			return nil, fmt.Errorf("account %d (%q): %w", i+1, a.Name, err)
		}
		accounts = append(accounts, account)
	}
	return auth.NewAccounts(accounts)
}

func adminsOf(accounts []Account) map[string]bool {
	admins := map[string]bool{}
	for _, account := range accounts {
		admins[account.Name] = account.Admin
	}
	return admins
}

// identity is what the server tells replicas about itself.
type identity struct {
	id       uint32
	uuid     string
	gtidMode string // empty for the archive's
}

var gtidModes = []string{"ON", "ON_PERMISSIVE", "OFF_PERMISSIVE", "OFF"}

func newIdentity(cfg Config) (identity, error) {
	name, err := uuid.Parse(cmp.Or(strings.TrimSpace(cfg.ServerUUID), uuid.NewString()))
	if err != nil {
		return identity{}, fmt.Errorf("server UUID %q: %w", cfg.ServerUUID, err)
	}
	mode := strings.ToUpper(strings.TrimSpace(cfg.GTIDMode))
	if mode != "" && !slices.Contains(gtidModes, mode) {
		return identity{}, fmt.Errorf("GTID mode %q is none of %s", cfg.GTIDMode, strings.Join(gtidModes, ", "))
	}
	// Far above the ids that people choose, yet within a Java client's signed int.
	random := 1<<30 + rand.Uint32N(1<<30)
	return identity{id: cmp.Or(cfg.ServerID, random), uuid: name.String(), gtidMode: mode}, nil
}

func (l Limits) withDefaults() (Limits, error) {
	if min(l.Connections, l.FailedLogins, l.LoginPacketBytes, l.PacketBytes) < 0 || min(l.LoginTimeout, l.IdleTimeout, l.WriteTimeout) < 0 {
		return l, errors.New("a limit is negative; make it positive, or zero for its default")
	}
	return Limits{
		Connections:      cmp.Or(l.Connections, 4096),
		FailedLogins:     cmp.Or(l.FailedLogins, 60),
		LoginPacketBytes: cmp.Or(l.LoginPacketBytes, 128<<10),
		PacketBytes:      cmp.Or(l.PacketBytes, 8<<20),
		LoginTimeout:     cmp.Or(l.LoginTimeout, 10*time.Second),
		IdleTimeout:      cmp.Or(l.IdleTimeout, 8*time.Hour),
		WriteTimeout:     cmp.Or(l.WriteTimeout, time.Hour),
	}, nil
}
