// Package status is the one model of a running binlogd's state. A [Monitor] gathers a [Report] from the
// archive, the source and the server. The status command, the HTTP pages and SHOW REPLICA STATUS only present
// it.
//
// The JSON names are a stable interface, which docs/monitoring.md describes. Much of the text in a report
// comes unchanged from clients, sources and files, so whatever presents it must escape it.
package status

import (
	"strings"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/retention"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A Report is the state of a daemon at one moment.
type Report struct {
	// Name is the archive's, and empty outside a fleet.
	Name    string  `json:"name,omitempty"`
	Verdict Verdict `json:"verdict"`
	// Cause explains the verdict. Causes lists everything that is wrong, worst first.
	Cause  string   `json:"cause"`
	Causes []string `json:"causes"`
	// Conditions are the causes, each with its kind.
	Conditions []Condition `json:"conditions"`
	// Ready is whether replicas can be served, which can be true with any verdict.
	Ready bool      `json:"ready"`
	Time  time.Time `json:"time"`

	Archive Archive    `json:"archive"`
	Source  *Source    `json:"source,omitempty"`
	Disk    *Disk      `json:"disk,omitempty"`
	Server  Server     `json:"server"`
	Process Process    `json:"process"`
	Readers []Reader   `json:"readers"`
	Recent  []Incident `json:"recent_incidents"`
	// Retention is nil for a read-only directory.
	Retention *retention.Report `json:"retention,omitempty"`
	// Cold is nil for an archive that is neither compressed nor in a bucket.
	Cold *Cold `json:"cold,omitempty"`
	// Encryption is nil without keys.
	Encryption *Encryption `json:"encryption,omitempty"`
	// Schema is nil for a server that is not run by the daemon.
	Schema *Schema `json:"schema,omitempty"`
}

// Archive describes the binlogs, as far as they have been indexed.
type Archive struct {
	Dir            string          `json:"folder"`
	ServerVersion  string          `json:"server_version"`
	Files          int             `json:"files"`
	UnindexedFiles int             `json:"unindexed_files"`
	StoredBytes    int64           `json:"stored_bytes"`
	LocalBytes     int64           `json:"local_bytes"`
	Start          binlog.Position `json:"start"`
	End            binlog.Position `json:"end"`
	Earliest       time.Time       `json:"earliest,omitzero"`
	Latest         time.Time       `json:"latest,omitzero"`
	// RecoverableFrom and RecoverableSince are the start of the history that reaches End without a break.
	RecoverableFrom  binlog.Position `json:"recoverable_from"`
	RecoverableSince time.Time       `json:"recoverable_since,omitzero"`
	ExecutedGTIDs    gtid.Set        `json:"executed_gtids"`
	PurgedGTIDs      gtid.Set        `json:"purged_gtids"`
	Problems         []Problem       `json:"problems"`
	// Orphans are oldest first.
	Orphans []Orphans `json:"orphans"`
	// Losses are the most recent ones, oldest first. LossCount counts all since the start.
	Losses    []Loss `json:"losses"`
	LossCount int64  `json:"loss_count"`
	// unserved names the binlogs in the directory that cannot be served.
	unserved string
}

// A Problem is a gap or a corrupt range, in the form that every command reports.
type Problem struct {
	Kind     binlogstore.ProblemKind `json:"kind"`
	Position binlog.Position         `json:"position"`
	Resume   binlog.Position         `json:"resume"`
	Missing  gtid.Set                `json:"missing_gtids"`
	Accepted bool                    `json:"accepted"`
	Message  string                  `json:"message"`
	// NeedsKeyring is whether the file is encrypted by its server, and so may be intact.
	NeedsKeyring bool `json:"needs_keyring,omitzero"`
}

// String is one line that is safe for a terminal.
func (p Problem) String() string {
	label := strings.ToUpper(string(p.Kind))
	if p.Accepted {
		label += " (accepted)"
	} else if p.NeedsKeyring {
		label = "ENCRYPTED"
	}
	return label + ": " + printable.Line(p.Message)
}

// Problems converts an archive's problems. The result is never nil.
func Problems(found []*binlogstore.Problem) []Problem {
	problems := make([]Problem, len(found))
	for i, p := range found {
		problems[i] = Problem{p.Kind, p.Position, p.Resume, p.Missing, p.Accepted, p.Error(), p.NeedsKeyring()}
	}
	return problems
}

// Disk describes the file system that holds the archive.
type Disk struct {
	SizeBytes int64 `json:"size_bytes"`
	FreeBytes int64 `json:"free_bytes"`
	// FullInSeconds is zero where there is no estimate.
	FullInSeconds float64 `json:"full_in_seconds,omitzero"`
}

// Server describes the fake primary.
type Server struct {
	Address     string    `json:"address"`
	ServerID    uint32    `json:"server_id"`
	Started     time.Time `json:"started"`
	Connections int64     `json:"connections"`
	MaxRate     int64     `json:"max_rate_bytes_per_second,omitzero"`
	Accounts    []Account `json:"accounts"`
	// DroppedLogLines counts the lines that could not be written to standard error, since the start.
	DroppedLogLines int64 `json:"dropped_log_lines"`
	// Incidents counts each kind since the start.
	Incidents map[IncidentKind]int64 `json:"incident_counts"`
}

// An Account has the totals and settings of one login name.
type Account struct {
	Name      string  `json:"name"`
	SentBytes int64   `json:"sent_bytes"`
	MaxRate   int64   `json:"max_rate_bytes_per_second,omitzero"`
	Replay    *Replay `json:"replay,omitempty"`
}
