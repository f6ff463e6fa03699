package web

import (
	"net/http"

	"github.com/binlogd/binlogd/internal/status"
)

// A Fleet supplies the reports of a binlogd that runs several archives.
type Fleet interface {
	Report() status.FleetReport
	// Archive returns nil for an unknown name.
	Archive(name string) Monitor
}

// StartFleet is Start for a fleet. Each archive has its own pages and health checks under /archives/NAME/.
func StartFleet(address string, credentials *Credentials, fleet Fleet) (*Server, error) {
	return start(address, credentials, func(credentials func() *Credentials) http.Handler { return newFleetHandler(fleet, credentials) })
}

func newFleetHandler(fleet Fleet, credentials func() *Credentials) http.Handler {
	r := newRouter(credentials)
	r.addPages(func(w http.ResponseWriter, _ *http.Request) { writePage(w, "fleet", fleet.Report()) }, func() any { return fleet.Report() })
	r.protect("GET /metrics", metricsHandler(func() []status.Report { return fleet.Report().Archives }))
	r.addProbes(func() status.Report {
		f := fleet.Report()
		return status.Report{Verdict: f.Verdict, Cause: f.Cause, Ready: f.Ready}
	})
	unknown := r.requirePassword(http.NotFoundHandler())
	r.mux.HandleFunc("GET /archives/{name}/", func(w http.ResponseWriter, request *http.Request) {
		name := request.PathValue("name")
		if monitor := fleet.Archive(name); monitor != nil {
			http.StripPrefix("/archives/"+name, r.forArchive(monitor)).ServeHTTP(w, request)
		} else {
			unknown.ServeHTTP(w, request)
		}
	})
	return r
}
