// Package web serves a daemon's status page, JSON, metrics and health checks over HTTP, and has the client for
// the status command. No request changes the daemon.
package web

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/binlogd/binlogd/internal/status"
	"github.com/binlogd/binlogd/internal/vfs/fdlimit"
)

// A Monitor supplies the report for each request.
type Monitor interface {
	Report() status.Report
	Timeline(context.Context, status.Report, status.Window) status.Timeline
}

// A Server answers HTTP requests in the background.
type Server struct {
	http        *http.Server
	address     net.Addr
	credentials atomic.Pointer[Credentials]
	done        chan struct{}
}

// Start listens on address.
func Start(address string, credentials *Credentials, monitor Monitor) (*Server, error) {
	return start(address, credentials, func(credentials func() *Credentials) http.Handler { return newHandler(monitor, credentials) })
}

func start(address string, credentials *Credentials, handler func(func() *Credentials) http.Handler) (*Server, error) {
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	s := &Server{address: socket.Addr(), done: make(chan struct{})}
	s.SetCredentials(credentials)
	// Each connection takes a descriptor that a replica or the archive may need.
	open := newConnections(fdlimit.HTTP())
	s.http = &http.Server{
		ConnContext:    open.admit,
		ConnState:      open.track,
		Handler:        handler(s.credentials.Load),
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   30 * time.Second,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
		// Anyone could fill the log with failed handshakes, and the client sees its own error anyway.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	if credentials.certificate != nil {
		socket = tls.NewListener(socket, &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
				return s.credentials.Load().certificate, nil
			},
		})
	}
	go func() {
		defer close(s.done)
		_ = s.http.Serve(socket) // it retries temporary errors, so it returns only after Close
	}()
	return s, nil
}

// SetCredentials applies to later requests and connections. It cannot turn TLS on or off.
func (s *Server) SetCredentials(credentials *Credentials) { s.credentials.Store(credentials) }

// Addr returns the address that the server listens on.
func (s *Server) Addr() net.Addr { return s.address }

// Close stops listening and ends every connection.
func (s *Server) Close() error {
	err := s.http.Close()
	<-s.done
	return err
}
