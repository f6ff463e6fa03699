package status

import (
	"fmt"
	"time"
)

// Process has what is the same for all the archives of one binlogd, and what a reload changes.
type Process struct {
	Version string `json:"version"`
	// LastReload is zero before the first.
	LastReload   time.Time     `json:"last_reload,omitzero"`
	Certificates []Certificate `json:"certificates"`
}

// A Certificate is one that binlogd has been given. Its Use is "replicas", "http" or "source".
type Certificate struct {
	Use     string    `json:"use"`
	Expires time.Time `json:"expires"`
}

// SetProcess replaces that part of the reports.
func (m *Monitor) SetProcess(p Process) { m.process.Store(&p) }

// expiryNotice is how long before a certificate expires that the text says so.
const expiryNotice = 30 * day

func (p Process) certificateRows(now time.Time) (rows [][]string) {
	for _, c := range p.Certificates {
		if c.Expires.Sub(now) < expiryNotice {
			rows = append(rows, []string{fmt.Sprintf("the certificate for %s is valid until %s; renew it and send SIGHUP", c.Use, timestamp(c.Expires))})
		}
	}
	return rows
}
