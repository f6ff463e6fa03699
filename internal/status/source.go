package status

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/binlogd/binlogd/protocol/binlog"
)

// Source describes the server that binlogs are fetched from, and how that is going.
type Source struct {
	Address string `json:"address"`
	User    string `json:"user"`

	State SourceState `json:"state"`
	Since time.Time   `json:"since"`
	// Fault is nil while connecting or streaming.
	Fault     *Fault    `json:"fault,omitempty"`
	NextRetry time.Time `json:"next_retry,omitzero"`
	// Failover is why no other source was chosen while this one is unreachable or read-only.
	Failover *Fault `json:"failover,omitempty"`

	// Suspended is whether STOP REPLICA is the Fault, and ApplierStopped whether that was meant for both of a replica's threads.
	Suspended      bool `json:"-"`
	ApplierStopped bool `json:"-"`
	// These are the TLS settings that SHOW REPLICA STATUS has columns for.
	CAFile, CertFile, KeyFile string `json:"-"`
	VerifiesIdentity          bool   `json:"-"`
	// InForce is "configuration", or "sql" if the account SetBy has changed the source by a statement.
	InForce string    `json:"in_force"`
	SetBy   string    `json:"set_by,omitempty"`
	SetAt   time.Time `json:"set_at,omitzero"`
	// JoinedAt is the source's position at which an operator has had it continue the archive.
	JoinedAt binlog.Position `json:"joined_at,omitzero"`
	Findings []Finding       `json:"findings"`

	// These are from the last connection that queried the source.
	ServerVersion string `json:"server_version,omitempty"`
	ServerID      uint32 `json:"server_id,omitzero"`
	ServerUUID    string `json:"server_uuid,omitempty"`
	GTIDMode      string `json:"gtid_mode,omitempty"`
	BinlogFormat  string `json:"binlog_format,omitempty"`
	RowImage      string `json:"binlog_row_image,omitempty"`
	RowMetadata   string `json:"binlog_row_metadata,omitempty"`
	ReadOnly      bool   `json:"read_only"`
	TLS           bool   `json:"tls"`
	Compression   string `json:"compression,omitempty"`
	SemiSync      bool   `json:"semi_sync"`

	LastHeard time.Time `json:"last_heard,omitzero"`
	// LagBytes and LagSeconds are nil if unknown.
	LagBytes   *int64 `json:"lag_bytes,omitempty"`
	LagSeconds *int64 `json:"lag_seconds,omitempty"`

	Reconnects   int64 `json:"reconnects"`
	FetchedBytes int64 `json:"fetched_bytes"`
	Syncs        int64 `json:"syncs"`
	Changes      int64 `json:"changes"`
}

// A Fault is why nothing is being fetched.
type Fault struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
	Hint    string `json:"cure,omitempty"`
}

func (f Fault) String() string { return joinNonEmpty("; ", f.Message, f.Hint) }

// A SourceState is the state of fetching.
type SourceState string

// The states of fetching. The last three come with a Fault.
const (
	Connecting SourceState = "connecting"
	Streaming  SourceState = "streaming"
	Retrying   SourceState = "retrying"
	Paused     SourceState = "paused"
	Stopped    SourceState = "stopped"
)

// SourceStates lists them all.
var SourceStates = []SourceState{Connecting, Streaming, Retrying, Paused, Stopped}

func (s *Source) warning(now time.Time) string {
	if s != nil && s.Failover != nil && s.State != Stopped {
		return "waiting to change source: " + s.Failover.String()
	}
	if s == nil || s.State == Streaming {
		return ""
	}
	lasted := duration(now.Sub(s.Since).Seconds())
	if s.Fault == nil {
		return fmt.Sprintf("connecting to %s for %s", s.Address, lasted)
	}
	if s.State == Stopped {
		return fmt.Sprintf("fetching stopped %s ago: %s", lasted, s.Fault)
	}
	text := fmt.Sprintf("not fetching for %s: %s", lasted, s.Fault)
	if s.NextRetry.After(now) {
		text += "; retry in " + duration(math.Ceil(s.NextRetry.Sub(now).Seconds()))
	}
	return text
}

func (s *Source) describe(now time.Time) string {
	if s == nil {
		return "none; the directory is only read"
	}
	server := joinNonEmpty(", ", s.Address, s.ServerVersion, s.BinlogFormat,
		labeled("image ", s.RowImage), labeled("metadata ", s.RowMetadata))
	link := joinNonEmpty(", ", string(s.State), onlyIf(s.TLS, "TLS"), s.Compression, onlyIf(s.SemiSync, "semi-sync"))
	var heard, lagBytes, lagTime string
	if !s.LastHeard.IsZero() {
		heard = "last heard " + duration(now.Sub(s.LastHeard).Seconds()) + " ago"
	}
	if s.LagBytes != nil {
		lagBytes = size(*s.LagBytes)
	}
	if s.LagSeconds != nil {
		lagTime = duration(float64(*s.LagSeconds))
	}
	lag := joinNonEmpty(" and ", lagBytes, lagTime)
	return joinNonEmpty("; ", server, link, cmp.Or(heard, "never heard"), onlyIf(lag != "", lag+" behind"),
		labeled("joined by hand at ", s.JoinedAt.String()),
		onlyIf(s.SetBy != "", fmt.Sprintf("set by SQL (%s, %s) in place of the configured source", s.SetBy, timestamp(s.SetAt))))
}
