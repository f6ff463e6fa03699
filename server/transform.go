package server

import (
	"github.com/binlogd/binlogd/internal/transform"
	"github.com/binlogd/binlogd/server/internal/replay"
)

// A Transform changes what an account's streams and schema queries show. Each transaction keeps its GTID.
// If a transaction cannot be changed with certainty, the stream ends before it with an error that says why.
// The zero value changes nothing.
type Transform struct {
	// Include and Exclude are patterns such as "shop.*". The account gets the tables that match Include,
	// or all if that is empty, except those that match Exclude.
	Include, Exclude []string
	// RenameDB has items of the form FROM=TO. The other fields use the source's names.
	RenameDB []string
	// Mask has items of the form DATABASE.TABLE.COLUMN=METHOD, of which the last that matches a column applies.
	// The methods are null, constant:VALUE, hash, email and keep. MaskKey is the secret for hash and email.
	Mask    []string
	MaskKey []byte
	// FullRowMetadata adds what binlog_row_metadata=FULL logs to each Table_map event.
	FullRowMetadata bool
	// Dependencies recomputes, from the keys that each transaction writes, which a MySQL replica's workers may apply at once.
	Dependencies bool
	// NotSecret is for filters that only select. An exclusion then need not match, and a copy of an excluded table is sent.
	NotSecret bool
}

// Conflicts describes the first transactions before an account's stop that depend on one which it skips.
func (s *Server) Conflicts(account string) []string {
	return replay.Describe(s.policies.of(account).Load().Conflicts(s.archive))
}

// transform returns that of the session's account, or nil.
func (s *session) transform() *transform.Transform {
	return s.server.policies.of(s.client.user).Load().Transform
}
