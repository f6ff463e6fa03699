package status

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Replay is an account's replay policy.
type Replay struct {
	// Pending is whether the stop and skip points are still being looked up, and Refused is why they cannot be
	// applied. With either, the account is sent nothing and the other fields are unset.
	Pending bool   `json:"pending,omitempty"`
	Refused string `json:"refused,omitempty"`

	// Stop is "before POINT" or "after POINT". StopPosition is set once the archive reaches that point.
	Stop         string          `json:"stop,omitempty"`
	StopPosition binlog.Position `json:"stop_position,omitzero"`
	// LastGTID and LastPosition name the last transaction before the stop.
	LastGTID     string          `json:"last_gtid,omitempty"`
	LastPosition binlog.Position `json:"last_position,omitzero"`

	Skipped      int     `json:"skipped_transactions,omitempty"`
	DelaySeconds float64 `json:"delay_seconds,omitempty"`
	Speed        float64 `json:"speed,omitempty"`

	// The rest is its transform. Masks counts the rules.
	Include         []string `json:"include,omitempty"`
	Exclude         []string `json:"exclude,omitempty"`
	RenameDB        []string `json:"rename_db,omitempty"`
	Masks           int      `json:"masks,omitempty"`
	FullRowMetadata bool     `json:"full_row_metadata,omitempty"`

	RecomputedDependencies bool `json:"recomputed_dependencies,omitempty"`
}

// String describes the policy on one line. r may be nil.
func (r *Replay) String() string {
	switch {
	case r == nil:
		return "none"
	case r.Pending:
		return "waits while its policy is checked against the archive"
	case r.Refused != "":
		return "refused: " + r.Refused
	}
	return joinNonEmpty("; ", r.describeStop(),
		onlyIf(r.Skipped > 0, "skips "+count(r.Skipped, "transaction")),
		onlyIf(r.DelaySeconds > 0, "delayed by "+time.Duration(r.DelaySeconds*float64(time.Second)).String()),
		onlyIf(r.Speed > 0, fmt.Sprintf("at %g× the original speed", r.Speed)),
		onlyIf(r.Include != nil, "includes "+strings.Join(r.Include, ", ")), onlyIf(r.Exclude != nil, "excludes "+strings.Join(r.Exclude, ", ")),
		onlyIf(r.RenameDB != nil, "renames "+strings.Join(r.RenameDB, ", ")), onlyIf(r.Masks > 0, count(r.Masks, "mask")),
		onlyIf(r.FullRowMetadata, "adds full row metadata"), onlyIf(r.RecomputedDependencies, "recomputes dependencies"))
}

func (r *Replay) describeStop() string {
	switch last := cmp.Or(r.LastGTID, r.LastPosition.String()); {
	case r.Stop == "":
		return ""
	case r.StopPosition.File == "":
		// Only readers search for such a stop point, so the archive may already have passed it.
		return "stops " + r.Stop + ", which no reader has reached"
	default:
		at := r.StopPosition.String()
		return "stops " + r.Stop + onlyIf(r.Stop != "before "+at, ", at "+at) +
			onlyIf(last != "", ", last transaction "+last)
	}
}

func (s Server) policyRows() (rows [][]string) {
	for _, account := range s.Accounts {
		if account.Replay != nil {
			rows = append(rows, []string{account.Name + ": " + account.Replay.String()})
		}
	}
	return rows
}
