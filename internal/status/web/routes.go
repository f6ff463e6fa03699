package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/status"
	"golang.org/x/time/rate"
)

const statusPath = "/status.json"

// A router serves the pages of one archive, or those of a fleet.
type router struct {
	mux         *http.ServeMux
	credentials func() *Credentials
	// wrongPasswords is shared by the routers of a fleet.
	wrongPasswords *rate.Limiter
}

func newRouter(credentials func() *Credentials) router {
	return router{http.NewServeMux(), credentials, rate.NewLimiter(rate.Every(time.Second/wrongPasswordsPerSecond), wrongPasswordsPerSecond)}
}

func newHandler(monitor Monitor, credentials func() *Credentials) http.Handler {
	r := newRouter(credentials).forArchive(monitor)
	r.protect("GET /metrics", metricsHandler(func() []status.Report { return []status.Report{monitor.Report()} }))
	return r
}

// forArchive returns a router with all of an archive's routes but the metrics.
func (r router) forArchive(monitor Monitor) router {
	r.mux = http.NewServeMux()
	r.addPages(pageHandler(monitor), func() any { return monitor.Report() })
	r.addProbes(monitor.Report)
	return r
}

func (r router) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	r.mux.ServeHTTP(w, request)
}

func (r router) protect(pattern string, handler http.Handler) {
	r.mux.Handle(pattern, r.requirePassword(handler))
}

func (r router) addPages(page http.HandlerFunc, report func() any) {
	r.protect("GET /{$}", page)
	r.protect("GET /page/{file}", http.FileServerFS(assets))
	r.protect("GET "+statusPath, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(report()) // fails only if the client disconnects
	}))
}

// addProbes adds the health checks. Load balancers rarely have a password, so these need none. If one is set, they omit the cause.
func (r router) addProbes(report func() status.Report) {
	probe := func(passes func(status.Report, *http.Request) bool) http.HandlerFunc {
		return func(w http.ResponseWriter, request *http.Request) {
			now := report()
			if r.credentials().password != "" {
				now.Cause = ""
			}
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			if !passes(now, request) {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			_, _ = fmt.Fprintln(w, strings.TrimSpace(now.Headline())) // fails only if the client disconnects
		}
	}
	// A supervisor restarts a process that fails this check. That would not fix a bad verdict, and would
	// disconnect the replicas just when the primary is down.
	r.mux.Handle("GET /healthz", probe(func(now status.Report, request *http.Request) bool {
		return now.Verdict == status.Healthy || !request.URL.Query().Has("strict")
	}))
	r.mux.Handle("GET /readyz", probe(func(now status.Report, _ *http.Request) bool { return now.Ready }))
}
