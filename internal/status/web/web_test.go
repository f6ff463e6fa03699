package web

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/retention"
	"github.com/binlogd/binlogd/internal/status"
	"github.com/binlogd/binlogd/internal/testutil/promised"
	"github.com/binlogd/binlogd/protocol/binlog"
)

type fixedMonitor status.Report

func (m fixedMonitor) Report() status.Report { return status.Report(m) }
func (fixedMonitor) Timeline(context.Context, status.Report, status.Window) status.Timeline {
	return status.Timeline{}
}

func ask(r status.Report, method, path string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	newHandler(fixedMonitor(r), func() *Credentials { return new(Credentials) }).ServeHTTP(answer, httptest.NewRequest(method, path, nil))
	return answer
}

func TestProbesAndMethods(t *testing.T) {
	empty, stopped := status.Report{Verdict: status.Degraded}, status.Report{Verdict: status.Failed, Ready: true}
	for _, c := range []struct {
		report       status.Report
		method, path string
		want         int
	}{
		{empty, "GET", "/healthz", 200},
		{empty, "GET", "/readyz", 503},
		{stopped, "HEAD", "/readyz", 200},
		{stopped, "GET", "/healthz?strict", 503},
		{stopped, "GET", "/status.json", 200},
		{empty, "GET", "/", 200},
		{empty, "GET", "/page/page.css", 200},
		{empty, "GET", "/page/page.html", 404},
		{stopped, "POST", "/status.json", 405},
		{stopped, "GET", "/debug/pprof/", 404},
	} {
		if got := ask(c.report, c.method, c.path).Code; got != c.want {
			t.Errorf("%s %s when %s: got %d, want %d", c.method, c.path, c.report.Verdict, got, c.want)
		}
	}
}

// fullReport returns a report with every optional field, and n problems and readers.
func fullReport(n int) status.Report {
	now := time.Now()
	r := status.Report{
		Archive: status.Archive{Earliest: now, Latest: now, RecoverableSince: now}, Disk: &status.Disk{},
		Source:    &status.Source{Fault: &status.Fault{}, LastHeard: now, LagBytes: new(int64), LagSeconds: new(int64)},
		Retention: &retention.Report{}, Cold: &status.Cold{Bucket: &status.Bucket{LastHeard: now}},
		Server: status.Server{Accounts: []status.Account{{Name: "a\"\n\xff"}}, Incidents: map[status.IncidentKind]int64{status.Refused: 1}},
	}
	for i := range n {
		r.Archive.Problems = append(r.Archive.Problems, status.Problem{Kind: binlogstore.ProblemGap, Position: binlog.Position{File: fmt.Sprint("\xff.", i)}})
		r.Readers = append(r.Readers, status.Reader{Account: r.Server.Accounts[0].Name, ServerID: uint32(i), State: status.Behind, LagBytes: int64(i)})
	}
	return r
}

var ownSeries = regexp.MustCompile(`(?m)^binlogd_\w+`)

func TestMetricsAreWellFormedBoundedAndDocumented(t *testing.T) {
	text := ask(fullReport(500), "GET", "/metrics").Body.String()
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("got %v, %v", problems, err)
	}
	if !regexp.MustCompile(`binlogd_reader_max_lag_bytes\{.*\} 499\n`).MatchString(text) {
		t.Errorf("the worst lag is not in:\n%s", text)
	}
	series := ownSeries.FindAllString(text, -1)
	if fewer := ownSeries.FindAllString(ask(fullReport(50), "GET", "/metrics").Body.String(), -1); len(series) != len(fewer) {
		t.Errorf("%d series grew to %d", len(fewer), len(series))
	}
	page, err := os.ReadFile("../../../docs/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range series {
		if !strings.Contains(string(page), "`"+name+"`") {
			t.Errorf("docs/monitoring.md lacks %s", name)
		}
	}
}

func TestPromisedMetrics(t *testing.T) {
	text := ask(fullReport(1), "GET", "/metrics").Body.String()
	withoutValues := regexp.MustCompile(`="(\\.|[^"\\])*"`).ReplaceAllString(text, "")
	promised.Hold(t, "metrics", regexp.MustCompile(`(?m)^binlogd_\S+`).FindAllString(withoutValues, -1))
}

func TestFetch(t *testing.T) {
	s, err := Start("127.0.0.1:0", new(Credentials), fixedMonitor{Verdict: status.Failed, Cause: "why"})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if got, _, err := (Remote{Address: s.Addr().String()}).Fetch(t.Context()); err != nil || got.Headline() != "FAILED  why" {
		t.Errorf("got %q, %v", got.Headline(), err)
	}

	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "{}") }))
	defer other.Close()
	if _, _, err := (Remote{Address: other.Listener.Addr().String()}).Fetch(t.Context()); err == nil || !strings.Contains(err.Error(), "is not binlogd") {
		t.Errorf("got %v", err)
	}
}
