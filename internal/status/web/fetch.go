package web

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/status"
	"github.com/binlogd/binlogd/internal/tlsconfig"
)

const (
	fetchTimeout  = 10 * time.Second
	maxReportSize = 256 << 20
)

// A Remote is the HTTP endpoint of a running binlogd.
type Remote struct {
	// Address is HOST:PORT.
	Address  string
	Password string
	// Archive, unless empty, names one of a fleet.
	Archive string
	// With TLS, the certificate must be signed by a system CA or, if CAFile is set, by a CA in that file.
	TLS    bool
	CAFile string
	// Plain allows sending the password to another machine without TLS.
	Plain bool
}

// checkPasswordIsSafe refuses to send the password to another machine unencrypted, unless Plain is set.
func (r Remote) checkPasswordIsSafe() error {
	host, _, _ := net.SplitHostPort(r.Address)
	ip := net.ParseIP(host)
	local := host == "" || strings.EqualFold(host, "localhost") || ip.IsLoopback() || ip.IsUnspecified()
	if r.Password == "" || r.TLS || r.CAFile != "" || r.Plain || local {
		return nil
	}
	return fmt.Errorf("the HTTP password would go to %s unencrypted; "+
		"use --http https://%[1]s or, to accept that, --http http://%[1]s", r.Address)
}

// An Answer is the report of one archive or, if Archives is set, that of a fleet.
type Answer struct {
	status.Report
	Archives []status.Report `json:"archives"`
}

// String formats it for a terminal.
func (a Answer) String() string {
	if a.Archives != nil {
		return status.FleetReport{Verdict: a.Verdict, Cause: a.Cause, Archives: a.Archives}.String()
	}
	return a.Report.String()
}

// Fetch requests the report. It also returns the raw JSON, which may have more fields if the daemon is newer.
func (r Remote) Fetch(ctx context.Context) (report Answer, raw json.RawMessage, err error) {
	path := statusPath
	if r.Archive != "" {
		path = "/archives/" + url.PathEscape(r.Archive) + path
	}
	if err := r.checkPasswordIsSafe(); err != nil {
		return report, nil, err
	}
	address, scheme, trust := r.Address, "http://", new(tls.Config)
	if r.TLS || r.CAFile != "" {
		scheme = "https://"
	}
	if r.CAFile != "" {
		if trust.RootCAs, err = tlsconfig.Authorities(r.CAFile); err != nil {
			return report, nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+address+path, nil)
	if err != nil {
		return report, nil, err
	}
	if r.Password != "" {
		request.SetBasicAuth("binlogd", r.Password)
	}
	client := http.Client{
		Timeout:       fetchTimeout,
		Transport:     &http.Transport{DisableKeepAlives: true, TLSClientConfig: trust}, // and no proxy
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return report, nil, fmt.Errorf("%s: %w; use a name that the certificate has, "+
			"and give its CA with --http-tls-ca", address, untrusted)
	} else if err != nil {
		return report, nil, fmt.Errorf("no binlogd answers at %s: %w; "+
			"if it is running, give the --http address of `binlogd serve`, not its --listen address", address, err)
	}
	defer response.Body.Close()
	if raw, err = io.ReadAll(io.LimitReader(response.Body, maxReportSize)); err != nil {
		return report, nil, fmt.Errorf("reading the status from %s: %w", address, err)
	}
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return report, nil, fmt.Errorf("%s wants the HTTP password of `binlogd serve`; "+
			"give it with --http-password-file or BINLOGD_HTTP_PASSWORD", address)
	case response.StatusCode == http.StatusNotFound && r.Archive != "":
		return report, nil, fmt.Errorf("%s has no archive %.100q; binlogd status without a name lists them", address, r.Archive)
	case response.StatusCode == http.StatusBadRequest && bytes.Contains(raw, []byte("HTTPS")):
		return report, nil, fmt.Errorf("%s uses TLS; use --http https://%[1]s", address)
	case response.StatusCode != http.StatusOK || json.Unmarshal(raw, &report) != nil || report.Verdict == "":
		return report, nil, fmt.Errorf("the server at %s is not binlogd (HTTP status %d); "+
			"give the --http address of `binlogd serve`", address, response.StatusCode)
	}
	return report, raw, nil
}
