package server

import (
	"time"

	"github.com/sirupsen/logrus"

	"github.com/binlogd/binlogd/internal/retention"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/status"
	"github.com/binlogd/binlogd/internal/transform"
	"github.com/binlogd/binlogd/server/internal/query"
)

// Config describes a server. Only Accounts must be set.
type Config struct {
	// Listen is the TCP address, as host:port. Empty means a free port on 127.0.0.1.
	Listen string

	// Accounts lists who may log in. There must be at least one.
	Accounts []Account

	// TLS is always offered. This sets the certificate, and whether TLS is required.
	TLS TLS

	// ServerID and ServerUUID identify the server to its replicas and must differ from theirs.
	// Each is random if unset, so a caller that wants to keep its identity across restarts must
	// store it.
	ServerID   uint32
	ServerUUID string

	// GTIDMode is the gtid_mode to report: ON, ON_PERMISSIVE, OFF_PERMISSIVE or OFF, in any
	// letter case. Empty means that it is inferred from the archive.
	GTIDMode string

	// AllowSameServerID sends a replica events that carry its own server id. The replica
	// silently skips them, which is correct only in circular replication.
	AllowSameServerID bool

	// MaxRate limits all streams together, in bytes per second before compression.
	// Zero means no limit.
	MaxRate int64

	// Limits bounds the resources of each client, and of all together.
	Limits Limits

	// Log records connections, requests and disconnect reasons. Nil discards them.
	Log logrus.FieldLogger

	// Monitor and Retention are for binlogd's own daemon, which shares them with the
	// server: the first so that one status covers the source too, the second so that
	// PURGE BINARY LOGS also keeps the files of disconnected replicas. The server
	// creates its own in place of one that is nil.
	Monitor   *status.Monitor
	Retention *retention.Manager

	// Schema is the daemon's too. Without it the server reads table definitions when a client first asks.
	Schema *schema.Tracker
	// SourceControl is the daemon's too. Without it, STOP REPLICA and its kin are refused.
	SourceControl query.SourceControl

	// DeferPolicies is for a caller whose other work must not wait for a replay policy.
	// Start then searches for no stop or skip, and accounts that have one wait for the
	// first Reload. A Reload that cannot find an account's points refuses that account
	// and succeeds.
	DeferPolicies bool
}

// An Account is a name that may log in. It has either a Password or Hashes.
type Account struct {
	// Name is matched exactly, letter case included.
	Name string

	// Password serves both mysql_native_password and caching_sha2_password.
	Password string

	// Hashes holds values of mysql.user.authentication_string, at most one for each
	// method: "*" and 40 hexadecimal digits for mysql_native_password, "$A$…" for
	// caching_sha2_password. The latter contains unprintable bytes, so either may
	// also be given in hexadecimal, as HEX() or SHOW CREATE USER prints it.
	Hashes []string

	// Networks lists where the account may connect from, as addresses ("10.0.0.7")
	// or prefixes ("10.0.0.0/8"). Empty means anywhere.
	Networks []string

	// Admin allows PURGE BINARY LOGS and the statements that change the source, and lets the account see and KILL
	// the connections of every account.
	Admin bool

	// MaxRate is like the server's, for this account's streams together.
	MaxRate int64

	// CDC is for clients that ask for a table's columns while they read the stream. Their stream is
	// held before DDL on a table until they have asked about its earlier rows, for a few seconds at most.
	CDC bool
	// Replay sets where the account's streams stop, what they skip, and their delay and speed.
	Replay Replay
	// Transform filters, renames and masks them.
	Transform Transform
}

// A Replay is a replay policy. It acts on whole transactions. The zero value
// sends all of them, at once.
//
// A point names one transaction: by its GTID; by FILE:POS, the one that contains that byte or
// else the next; or by a time, such as 2026-12-25T17:15:00Z, the first in log order that
// committed at or after it. A point must be in the archive, except that a time may be in the
// future.
type Replay struct {
	// StopBefore is the point at which the archive ends for this account. StopAfter
	// includes its transaction or, for a time, all up to the first that committed
	// later. Only one may be set. A reader that is past the stop is refused.
	StopBefore, StopAfter string

	// Skip lists transactions that are sent empty, so that a replica records their
	// GTIDs and applies nothing. An item is a FILE:POS, a MySQL GTID set, or MariaDB
	// GTIDs with commas between them. An XA transaction needs both its halves listed.
	// Later row events are repaired so that they do not bring back what was skipped. One that
	// depends on a skipped transaction refuses the account, unless Merge lets it through as logged.
	Skip  []string
	Merge bool
	// Applied is like Skip, for transactions whose effects the readers already have. It needs no repairs,
	// and may list one half of an XA transaction.
	Applied []string
	// Compaction, unless nil, is that of a restore. Its reader cannot resume where events have been changed.
	Compaction *transform.Compaction

	// Delay holds each transaction until that long after its commit time.
	Delay time.Duration

	// Speed replays at that multiple of the original pace, counted from a
	// connection's first transaction. Zero means as fast as the reader reads.
	Speed float64
}

// TLS configures encrypted connections.
type TLS struct {
	// CertFile and KeyFile name the server's certificate chain and key, in PEM.
	// Without them the server generates a self-signed certificate when it starts.
	CertFile string
	KeyFile  string

	// ClientCAFile names certificate authorities, in PEM. If it is set, every
	// client must use TLS and present a certificate that one of them signed.
	ClientCAFile string

	// Require refuses logins that do not use TLS.
	Require bool

	// Legacy also accepts TLS 1.0 and 1.1 and RSA key exchange, which is all that
	// clients as old as MySQL 5.7.20 support.
	Legacy bool
}

// Limits bounds the resources that clients may use. A zero field means its default.
type Limits struct {
	// Connections is how many may be open at once, logged in or not. Default 4096.
	// It is lowered to what the process's open-file limit leaves room for.
	Connections int

	// FailedLogins is how many one address may cause in a minute before it is blocked. Default 60.
	FailedLogins int

	// LoginPacketBytes is the largest packet accepted before login. Default 128 KiB.
	LoginPacketBytes int

	// PacketBytes is the largest packet accepted after login. It does not limit
	// the events that are sent. Default 8 MiB.
	PacketBytes int

	// LoginTimeout is the time from connecting to being logged in. Default 10 seconds.
	LoginTimeout time.Duration

	// IdleTimeout is how long a client that is not in a binlog dump may stay idle. Default 8 hours.
	IdleTimeout time.Duration

	// WriteTimeout is how long a write to a client may make no progress. Default 1 hour.
	WriteTimeout time.Duration
}
