package web

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/binlogd/binlogd/internal/status"
)

const (
	fetchTimeout  = 10 * time.Second
	maxReportSize = 256 << 20
)

// Fetch asks the binlogd at address, a host and port, for its report. It also returns
// the JSON as it came, which from a newer binlogd may hold more.
func Fetch(ctx context.Context, address string) (report status.Report, raw json.RawMessage, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+statusPath, nil)
	if err != nil {
		return report, nil, err
	}
	client := http.Client{
		Timeout:       fetchTimeout,
		Transport:     &http.Transport{DisableKeepAlives: true}, // and no proxy
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return report, nil, fmt.Errorf("no binlogd answers at %s: %w; if it is running, give the --http address of `binlogd serve`, not its --listen address", address, err)
	}
	defer response.Body.Close()
	if raw, err = io.ReadAll(io.LimitReader(response.Body, maxReportSize)); err != nil {
		return report, nil, fmt.Errorf("reading the status from %s: %w", address, err)
	}
	if response.StatusCode != http.StatusOK || json.Unmarshal(raw, &report) != nil || report.Verdict == "" {
		return report, nil, fmt.Errorf("what answers at %s is not binlogd (HTTP status %d); give the --http address of `binlogd serve`", address, response.StatusCode)
	}
	return report, raw, nil
}
