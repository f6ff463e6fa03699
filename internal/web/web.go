// Package web presents a node's status over HTTP, and reads it back from there.
// Nothing in it changes the node.
package web

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"github.com/binlogd/binlogd/internal/status"
)

const (
	statusPath     = "/status.json"
	maxConnections = 256
)

// A Server answers HTTP requests in the background.
type Server struct {
	http    *http.Server
	address net.Addr
	done    chan struct{}
}

// Start listens on address. report is called once for each request.
func Start(address string, report func() status.Report) (*Server, error) {
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	s := &Server{address: socket.Addr(), done: make(chan struct{}), http: &http.Server{
		Handler:        newHandler(report),
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   30 * time.Second,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
	}}
	go func() {
		defer close(s.done)
		// Each connection takes a descriptor that a replica or the archive may need.
		_ = s.http.Serve(netutil.LimitListener(socket, maxConnections)) // it retries what can be, so this is Close
	}()
	return s, nil
}

// Addr returns the address that the server listens on.
func (s *Server) Addr() net.Addr { return s.address }

// Close stops listening and ends every connection.
func (s *Server) Close() error {
	err := s.http.Close()
	<-s.done
	return err
}

func newHandler(report func() status.Report) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metricsHandler(report))
	mux.HandleFunc("GET "+statusPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(report()) // only the client can fail, by leaving
	})
	// A supervisor restarts what fails this check. That cures no bad verdict, and
	// would cut the replicas off just when the primary is down.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, request *http.Request) {
		r := report()
		answerProbe(w, r, r.Verdict == status.Healthy || !request.URL.Query().Has("strict"))
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		r := report()
		answerProbe(w, r, r.Ready)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		mux.ServeHTTP(w, request)
	})
}

func answerProbe(w http.ResponseWriter, r status.Report, passed bool) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if !passed {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_, _ = fmt.Fprintln(w, r.Headline()) // only the client can fail, by leaving
}
