// Package doctor checks a source's settings before anything depends on them.
package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/replica"
	"github.com/binlogd/binlogd/internal/status"
)

// A Report is the result for one server.
type Report struct {
	// Archive is empty outside a fleet.
	Archive       string `json:"archive,omitempty"`
	Address       string `json:"address"`
	ServerVersion string `json:"server_version,omitempty"`
	// OK is whether it could be checked, and no finding is a problem. Error says why it could not.
	OK       bool             `json:"ok"`
	Error    string           `json:"error,omitempty"`
	Findings []status.Finding `json:"findings"`
}

// Check examines one of an archive's sources. encrypted is whether the archive has a key.
func Check(ctx context.Context, archive string, url client.URL, config replica.Config, encrypted bool) Report {
	source, findings, err := replica.Examine(ctx, url, config, encrypted)
	r := Report{Archive: archive, Address: url.Address, ServerVersion: source.Version, OK: err == nil, Findings: []status.Finding{}}
	if err != nil {
		r.Error = err.Error()
	}
	for _, f := range findings {
		r.Findings, r.OK = append(r.Findings, status.Finding(f)), r.OK && !f.Problem
	}
	return r
}

func (r Report) String() string {
	text := strings.TrimSpace(r.Address + " " + r.ServerVersion)
	if r.Archive != "" {
		text = r.Archive + ": " + text
	}
	switch {
	case r.Error != "":
		return text + "\n  PROBLEM  cannot be checked: " + r.Error
	case len(r.Findings) == 0:
		return text + "\n  OK       nothing to fix"
	}
	for _, f := range r.Findings {
		text += fmt.Sprintf("\n  %-7s  %s\n           Lost: %s\n           Fix:  %s", f.Label(), f.Message, f.Loses, f.Fix)
	}
	return text
}
