package daemon

import (
	"errors"
	"fmt"

	"github.com/binlogd/binlogd/internal/daemon/config"
	"github.com/binlogd/binlogd/internal/status/web"
	"github.com/sirupsen/logrus"
)

// serveHTTP returns nil if there is to be no HTTP, or it is optional and cannot be had.
func serveHTTP(cfg config.Config, log logrus.FieldLogger, start func(string, *web.Credentials) (*web.Server, error)) (*web.Server, error) {
	if cfg.HTTP == "" {
		return nil, nil
	}
	credentials, err := cfg.HTTPAccess.Load()
	if err != nil {
		return nil, fmt.Errorf("for HTTP: %w", err)
	}
	http, err := start(cfg.HTTP, credentials)
	switch {
	case err == nil:
		log.WithField("http", http.Addr().String()).Info("serving status and metrics")
	case cfg.HTTPOptional:
		log.WithError(err).Warn("status and metrics are not served; choose another address with --http")
	default:
		return nil, fmt.Errorf("%w; choose another address with --http", err)
	}
	return http, nil
}

func reloadedCredentials(cfg, started config.Config) (*web.Credentials, error) {
	if cfg.HTTPAccess.UsesTLS() != started.HTTPAccess.UsesTLS() {
		return nil, errors.New("the certificate for HTTP can be changed by a reload, but adding or removing it takes a restart")
	}
	credentials, err := cfg.HTTPAccess.Load()
	if err != nil {
		return nil, fmt.Errorf("for HTTP: %w", err)
	}
	return credentials, nil
}
