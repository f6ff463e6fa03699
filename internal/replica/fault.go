package replica

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A Fault is why nothing is being fetched.
type Fault struct { //nolint:errname // as often shown in a status as returned
	Kind Kind
	// Message happened, and the Hint, are each a clause on one line. A fault that
	// passes by itself may have no Hint.
	Message, Hint string
}

func (c *Fault) Error() string {
	if c.Hint == "" {
		return c.Message
	}
	return c.Message + "; " + c.Hint
}

// A Kind sorts causes, for programs and for the labels of metrics.
type Kind string

// The kinds that are retried.
const (
	Unreachable Kind = "unreachable" // no connection, or one that broke or fell silent
	Login       Kind = "login"       // the account is refused
	Grant       Kind = "grant"       // the account lacks a privilege
	TLS         Kind = "tls"         // the URL's TLS mode cannot be met
	NoBinlog    Kind = "no_binlog"   // binary logging is off
	Unsupported Kind = "unsupported" // the source writes its binlogs in a way that cannot be copied
	Refused     Kind = "refused"     // any other error from the source
	Invalid     Kind = "unsound"     // garbage, a bad checksum, or a binlog that the source cannot read
	Waiting     Kind = "waiting"     // the source is a binlogd that has less than this one
	Ahead       Kind = "ahead"       // another server lacks part of the archive
	Unsafe      Kind = "unsafe"      // the server does not log all its writes, or cannot be shown to continue the archive
	NoPrimary   Kind = "no_primary"  // of several sources, not exactly one is writable
)

// The kinds that pause fetching.
const (
	DiskFull  Kind = "disk_full"
	DiskError Kind = "disk_error"
)

// The kinds that stop fetching.
const (
	Diverged  Kind = "diverged"  // the source's history is not the archive's
	Gap       Kind = "gap"       // the source has purged or never logged what comes next
	Renamed   Kind = "renamed"   // the source's binlogs have another base name
	Duplicate Kind = "duplicate" // another server has binlogd's id
	Corrupt   Kind = "corrupt"   // the end of the archive is damaged
	Plaintext Kind = "plaintext" // the source encrypts its binlogs, and the archive would not
	BadStart  Kind = "bad_start" // Config.From or Config.ContinueAt does not fit the source
	Suspended Kind = "suspended" // by Config.Suspended or Config.Until
)

func (k Kind) state() State {
	switch k {
	case Diverged, Gap, Renamed, Duplicate, Corrupt, Plaintext, BadStart, Suspended:
		return Stopped
	case DiskFull, DiskError:
		return Paused
	default:
		return Retrying
	}
}

// faultf makes a Cause. Its texts may quote the source.
func faultf(kind Kind, hint, format string, args ...any) *Fault {
	return &Fault{Kind: kind, Message: printable.Line(fmt.Sprintf(format, args...)), Hint: printable.Line(hint)}
}

func acceptGapHint(file string) string {
	return "to continue without it, leaving a gap that stops every replica which needs it, run with --accept-gap " + file
}

// unlistedGapHint follows the hint of a gap that cannot be put on record.
const unlistedGapHint = " from another server's binlogs; --accept-gap cannot pass transactions that the source's binlogs do not list, " +
	"such as those of a dump that it was loaded from, so failing that, keep this directory, fetch into a new one, and load the replicas from a new dump"

const rebuildHint = "the source has other files: import a good copy of this one from a backup of the archive or a binlogd downstream, " +
	"or import the earlier files into a new directory, fetch into that, and move the replicas to it by GTID"

// invalidHint is for bad bytes in the named file of the source, or before any.
func invalidHint(file string) string {
	if file == "" {
		return "check the source, and any proxy before it"
	}
	return "if this repeats, the fault is in the source's copy of the rest of that file; " + acceptGapHint(binlog.NextFileName(file))
}

// archiveFault explains an error of the Writer, or of reading the archive's end.
func archiveFault(err error, newest string) *Fault {
	if cause, ok := errors.AsType[*Fault](err); ok {
		return cause // a repair could not reach the source
	}
	problem, isProblem := errors.AsType[*binlogstore.Problem](err)
	switch {
	case isProblem && problem.Kind == binlogstore.ProblemGap:
		return faultf(Gap, acceptGapHint(problem.Resume.File), "the source's next file does not continue the archive: %v", problem)
	case isProblem:
		return faultf(Corrupt, acceptGapHint(binlog.NextFileName(newest)), "nothing can be added to the archive: %v", problem)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return faultf(DiskFull, "free some space, and fetching continues by itself", "the archive's disk is full: %v", err)
	case errors.Is(err, binlogstore.ErrModified):
		return faultf(DiskError, "binlogd restores its own files where it can; move away any that it did not write", "the archive cannot be written: %v", err)
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return faultf(DiskError, "raise the limit on open files (LimitNOFILE or ulimit -n)", "binlogd has run out of file descriptors: %v", err)
	default:
		return faultf(DiskError, "check the disk and the directory's permissions", "the archive cannot be written: %v", err)
	}
}

// explain turns whatever ended an attempt into a Cause.
func explain(err error, source client.URL) *Fault {
	if cause, ok := errors.AsType[*Fault](err); ok {
		return cause
	}
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return explainRefusal(refusal, source)
	}
	switch {
	case errors.Is(err, client.ErrUnverified):
		return faultf(TLS, "", "%s", withoutAddresses(err))
	case errors.Is(err, client.ErrCertificate):
		return faultf(TLS, "give the source's authority as ca=FILE in the URL and, for tls=verify-identity, use a host name that its certificate lists", "%v", err)
	case errors.Is(err, client.ErrNoTLS):
		return faultf(TLS, "give the source a certificate, or use tls=preferred", "the source does not offer TLS, which tls=%s requires", source.TLS)
	case errors.Is(err, client.ErrTLSFiles):
		return faultf(TLS, "correct ca, cert and key in the URL", "%v", err)
	case errors.Is(err, client.ErrHandshake):
		return faultf(TLS, "if this lasts, check that the source has TLS 1.2 or later and accepts the URL's cert, if any", "%v", withoutAddresses(err))
	case errors.Is(err, client.ErrLoginMethod):
		return faultf(Login, "use an account with caching_sha2_password, mysql_native_password, ed25519 or parsec; "+missingAccountHint(source),
			"the source asks %q for an %v", source.User, err)
	case errors.Is(err, client.ErrProtocol):
		return faultf(Invalid, "check that "+source.Address+" is the MySQL port of the source, and any proxy before it", "the source sent garbage (%v)", err)
	default:
		return explainLink(err, source)
	}
}

func explainLink(err error, source client.URL) *Fault {
	const hint = "if this lasts, check the source and the network"
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return faultf(Unreachable, "raise the limit on open files (LimitNOFILE or ulimit -n)", "binlogd has run out of file descriptors: %v", err)
	case op != nil && op.Op == "dial":
		return faultf(Unreachable, "check that the source is running, and its address", "cannot connect to %s: %v", source.Address, op.Err)
	case errors.Is(err, client.ErrSilent):
		return faultf(Unreachable, hint, "the link to %s is dead: %v", source.Address, err)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, client.ErrEnded):
		return faultf(Unreachable, hint, "the source at %s closed the connection", source.Address)
	default:
		return faultf(Unreachable, hint, "the connection to %s broke: %v", source.Address, withoutAddresses(err))
	}
}

// withoutAddresses drops the local port, with which no two failures would read alike.
func withoutAddresses(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return strings.Replace(err.Error(), op.Error(), op.Op+": "+op.Err.Error(), 1)
	}
	return err.Error()
}

// The servers' error codes that have a hint of their own.
const (
	codeAccessDenied     = 1045
	codeHostBlocked      = 1129
	codeHostNotAllowed   = 1130
	codeUserConnections  = 1203
	codeUserLimit        = 1226
	codeNeedsPrivilege   = 1227
	codePluginNotLoaded  = 1524
	codeNoPasswordDenied = 1698
	codeMustSetPassword  = 1820
	codePasswordExpired  = 1862
	codeAccountLocked    = 3118
	codeInsecure         = 3159
	codeBadCompression   = 3922
	codeMariaDBLocked    = 4151
)

func explainRefusal(refusal *protocol.Error, source client.URL) *Fault {
	refused := func(kind Kind, hint string) *Fault {
		return faultf(kind, hint, "the source refuses the login of %q with %v", source.User, refusal)
	}
	switch refusal.Code {
	case codeAccessDenied, codeNoPasswordDenied:
		return refused(Login, "check the user and the password (--source-password-file, which SIGHUP reads again, or BINLOGD_SOURCE_PASSWORD), "+
			"and whether the account requires TLS or a certificate; "+missingAccountHint(source))
	case codePluginNotLoaded:
		return refused(Login, "give the account a login method that the source has loaded; "+missingAccountHint(source))
	case codeHostNotAllowed:
		return refused(Login, "no account matches binlogd's host; "+missingAccountHint(source))
	case codeHostBlocked:
		return refused(Login, "empty the source's host cache, and consider raising max_connect_errors")
	case codeMustSetPassword, codePasswordExpired:
		return refused(Login, "the password has expired: set a new one with ALTER USER")
	case codeAccountLocked, codeMariaDBLocked:
		return refused(Login, "unlock it with ALTER USER ... ACCOUNT UNLOCK")
	case codeInsecure:
		return refused(TLS, "remove tls=disabled from the URL")
	case codeUserConnections, codeUserLimit:
		return refused(Refused, "raise the account's limits; binlogd needs about four connections, since the source is slow to notice that one has ended")
	case codeBadCompression:
		return refused(Refused, "give --source-compress one of the source's protocol_compression_algorithms")
	case codeNeedsPrivilege:
		return missingGrant("REPLICATION SLAVE", refusal, source)
	}
	if isEviction(refusal) {
		// Coming back would evict the other in turn, and stop it if it is a real replica.
		return faultf(Duplicate, "give each its own --server-id; a copy of a binlogd directory has the original's identity",
			"another replica with binlogd's server id or UUID has connected to the source, which dropped binlogd for it")
	}
	return faultf(Refused, "", "the source answers with %v", refusal)
}

// missingAccountHint goes with every refusal that an unknown user can get. So as not to
// tell which accounts exist, a server asks such a user for a method picked at random.
func missingAccountHint(source client.URL) string {
	account := sqlparse.QuoteText(source.User) + "@'%'"
	return "the account may not exist, in which case run on the primary: CREATE USER " + account + " IDENTIFIED BY '<password>'; " +
		"GRANT REPLICATION SLAVE, REPLICATION CLIENT, REFERENCES ON *.* TO " + account
}

func missingGrant(privilege string, refusal *protocol.Error, source client.URL) *Fault {
	return faultf(Grant, fmt.Sprintf("on the source, GRANT %s ON *.* to that account", privilege),
		"the account %q lacks the privilege %s (%v)", source.User, privilege, refusal)
}

func isEviction(refusal *protocol.Error) bool {
	return refusal.Code == protocol.CodeDuplicateReplica ||
		refusal.Code == protocol.CodeFatal && strings.Contains(refusal.Message, "same server_uuid")
}

// isRefusal tells the source's own error from a fault of the connection.
func isRefusal(err error) bool {
	_, refused := errors.AsType[*protocol.Error](err)
	return refused
}

// asRefusal returns the source's error in err, if it has one of the given codes.
func asRefusal(err error, codes ...uint16) (*protocol.Error, bool) {
	refusal, ok := errors.AsType[*protocol.Error](err)
	return refusal, ok && slices.Contains(codes, refusal.Code) && !isEviction(refusal)
}
