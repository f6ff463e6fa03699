package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/retention"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/status"
	"github.com/binlogd/binlogd/server/internal/auth"
	"github.com/binlogd/binlogd/server/internal/dump"
	"github.com/binlogd/binlogd/server/internal/query"
)

// A Server is a running fake primary. Its methods may be called from any goroutine.
type Server struct {
	archive           *binlogstore.Archive
	identity          identity
	allowSameServerID bool
	deferPolicies     bool // see Config.DeferPolicies
	limits            Limits
	log               logrus.FieldLogger
	started           time.Time
	access            atomic.Pointer[access]

	socket      net.Listener
	throttle    *auth.Throttle
	clients     *registry
	wake        dump.WakeQueue
	traffic     traffic
	policies    policies
	reloading   sync.Mutex
	monitor     *status.Monitor
	retention   *retention.Manager
	schema      *schema.Tracker
	control     query.SourceControl
	connections atomic.Int64 // open now, logged in or not
	accepted    atomic.Int64 // connections since the start
	questions   atomic.Int64 // statements since the start

	ctx     context.Context // canceled by Close, which ends every session
	stop    context.CancelCauseFunc
	running sync.WaitGroup
}

// Start listens and serves in the background until Close. The caller still owns the archive,
// and must close it after the server.
func Start(archive *binlogstore.Archive, cfg Config) (*Server, error) {
	s, err := newServer(archive, cfg)
	if err != nil {
		return nil, err
	}
	if s.socket, err = net.Listen("tcp", cmp.Or(cfg.Listen, "127.0.0.1:0")); err != nil {
		return nil, fmt.Errorf("%w; choose another address to listen on", err)
	}
	vitess, err := newVitessListener(&listener{Listener: s.socket, server: s})
	if err != nil {
		return nil, errors.Join(err, s.socket.Close())
	}
	s.monitor.WatchServer(s.status)
	s.monitor.WatchConditions(s.conditions)
	s.running.Go(vitess.Accept)
	s.running.Go(s.retryRefused)
	return s, nil
}

func newServer(archive *binlogstore.Archive, cfg Config) (s *Server, err error) {
	if archive == nil {
		return nil, errors.New("there is no archive to serve; open one with binlogstore.Open")
	}
	s = &Server{archive: archive, allowSameServerID: cfg.AllowSameServerID, log: cfg.Log, started: time.Now()}
	if s.log == nil {
		s.log = &logrus.Logger{Out: io.Discard, Level: logrus.PanicLevel}
	}
	if s.identity, err = newIdentity(cfg); err != nil {
		return nil, err
	}
	if s.limits, err = cfg.Limits.withDefaults(); err != nil {
		return nil, err
	}
	s.throttle, s.clients = auth.NewThrottle(s.limits.FailedLogins), newRegistry()
	s.traffic.accounts = map[string]*accountTraffic{}
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.monitor = cmp.Or(cfg.Monitor, status.NewMonitor(archive, ""))
	s.schema = cmp.Or(cfg.Schema, schema.NewTracker(archive, schema.TrackerConfig{Log: s.log}))
	if s.retention = cfg.Retention; s.retention == nil {
		s.retention = retention.New(archive, s.monitor.Streams, s.log)
		s.retention.KeepDefinitions = s.schema.KeepFrom
	}
	s.deferPolicies, s.control = cfg.DeferPolicies, cfg.SourceControl
	s.applyOpenFileLimit()
	toResolve := cfg.Accounts
	if s.deferPolicies {
		toResolve = s.postponePolicies(cfg.Accounts)
	}
	return s, s.apply(s.ctx, cfg, toResolve)
}

// Addr returns the address that the server listens on, a *net.TCPAddr.
func (s *Server) Addr() net.Addr { return s.socket.Addr() }

// Reload applies cfg's Accounts, TLS and MaxRate, rereads the certificate files, and ignores
// the rest. It closes the connections whose login would now be refused. For the others, rates
// and Admin change at once, and replay policies from their next transaction on. After an error
// nothing has changed.
func (s *Server) Reload(cfg Config) error { return s.ReloadContext(s.ctx, cfg) }

// ReloadContext is Reload with a context that cancels the search for stops and skips,
// which is slow in an archive that is not indexed yet.
func (s *Server) ReloadContext(ctx context.Context, cfg Config) error {
	return s.apply(ctx, cfg, cfg.Accounts)
}

// apply reloads cfg, but resolves the replay policies of the accounts in toResolve only.
func (s *Server) apply(ctx context.Context, cfg Config, toResolve []Account) error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	access, err := newAccess(cfg)
	if err != nil {
		return err
	}
	changed, err := s.resolvePolicies(ctx, toResolve)
	if err != nil {
		return err
	}
	// A policy must be in force before its account can log in, and a connection that
	// has lost its access must be sent nothing under a less restrictive one.
	s.closeRevoked(access)
	for account, policy := range changed {
		s.setPolicy(account, policy)
	}
	s.traffic.configure(cfg)
	s.access.Store(access)
	s.closeRevoked(access) // those that have logged in meanwhile
	return nil
}

// Close stops listening and ends every connection, telling replicas to try again.
// It returns once all have ended, which takes two seconds at most. A second call
// does nothing.
func (s *Server) Close() error {
	s.stop(errShutdown)
	err := s.socket.Close()
	s.running.Wait()
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}
