package daemon

import (
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/status"
	"github.com/binlogd/binlogd/internal/tlsconfig"
)

// Check reads the certificates that a configuration names, and validates what Load has left to the parts. It starts nothing and writes nothing.
func Check(cfg config.Config) error {
	listening := cfg.Server
	listening.Accounts = withPassword(listening.Accounts, "generated")
	if err := listening.Check(); err != nil {
		return err
	}
	if _, err := cfg.HTTPAccess.Load(); err != nil {
		return fmt.Errorf("for HTTP: %w", err)
	}
	if cfg.Source == nil {
		return nil
	}
	for _, url := range cfg.Source.Sources {
		var err error
		if url.CA != "" {
			_, err = tlsconfig.Authorities(url.CA)
		}
		if err == nil && url.Cert != "" {
			_, err = tlsconfig.KeyPair(url.Cert, url.Key)
		}
		if err != nil {
			return fmt.Errorf("source %s: %w", url.Address, err)
		}
	}
	return nil
}

// certificates returns the expiry of those that the configuration names, the first to expire for each use.
func certificates(cfg config.Config) []status.Certificate {
	all := []status.Certificate{}
	add := func(use, certFile, keyFile string) {
		pair, err := tlsconfig.KeyPair(certFile, keyFile)
		if certFile == "" || err != nil { // whatever uses it reports that
			return
		}
		expires := pair.Leaf.NotAfter.UTC()
		if i := slices.IndexFunc(all, func(c status.Certificate) bool { return c.Use == use }); i < 0 {
			all = append(all, status.Certificate{Use: use, Expires: expires})
		} else if expires.Before(all[i].Expires) {
			all[i].Expires = expires
		}
	}
	add("replicas", cfg.Server.TLS.CertFile, cfg.Server.TLS.KeyFile)
	add("http", cfg.HTTPAccess.CertFile, cfg.HTTPAccess.KeyFile)
	if cfg.Source != nil {
		for _, url := range cfg.Source.Sources {
			add("source", url.Cert, url.Key)
		}
	}
	return all
}
