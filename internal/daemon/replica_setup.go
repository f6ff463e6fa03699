package daemon

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A ReplicaSetup is what a replica needs in order to replicate the archive from its start.
type ReplicaSetup struct {
	// Archive is its name in a fleet.
	Archive string
	Host    string
	Port    uint16
	User    string
	// Password is set only if it was generated. One that the operator chose is never shown.
	Password string
	// PasswordFile holds a generated password. The statement names it if Password is cleared.
	PasswordFile string
	TLS          bool
	// Start is the archive's first position, or zero if the replica should use GTIDs.
	Start   binlog.Position
	Version binlog.ServerVersion
}

// ReplicaSetup describes how to connect with the first account that the daemon started with. The answer
// depends on the server that wrote the binlogs, so it waits until the archive has one.
func (d *Daemon) ReplicaSetup(ctx context.Context) (ReplicaSetup, error) {
	state, err := d.waitForBinlog(ctx)
	if err != nil {
		return ReplicaSetup{}, err
	}
	cfg := d.started.Server
	account := cfg.Accounts[0]
	address := d.Addr().(*net.TCPAddr).AddrPort()
	setup := ReplicaSetup{
		Archive: d.started.Name, Host: hostFor(address.Addr()), Port: address.Port(), User: account.Name,
		Version: binlog.ParseServerVersion(state.ServerVersion),
	}
	if lacksPassword(account) {
		setup.Password, setup.PasswordFile = d.identity.Password, identityPath(d.archive.StateDir())
	}
	setup.TLS = supportsTLS12(setup.Version) || cfg.TLS.Legacy || cfg.TLS.Require || cfg.TLS.ClientCAFile != ""
	if !setup.TLS {
		d.log.Warnf("a replica of version %s may support only TLS 1.1, so the statement leaves the stream unencrypted; "+
			"add MASTER_SSL=1 to it and, for such a replica, start binlogd with --tls-legacy", setup.Version)
	}
	hasGTIDs := setup.Version.MariaDB && setup.Version.Major >= 10 ||
		strings.EqualFold(cmp.Or(cfg.GTIDMode, state.GTIDMode), "ON")
	if hasGTIDs {
		// If the first transaction cannot be read, the replica gets that error when it asks for it.
		first, err := d.archive.FindPosition(ctx, binlog.Position{Offset: binlog.FirstOffset})
		if err != nil || !first.GTID.IsZero() {
			return setup, ctx.Err()
		}
		d.log.Warn("the archive begins with transactions without GTIDs, which auto-positioning would skip, " +
			"so the statement uses a position; a MySQL replica needs gtid_mode=ON_PERMISSIVE to take both kinds")
		setup.Start = binlog.Position{File: first.Position.File, Offset: binlog.FirstOffset}
		return setup, nil
	}
	ends, err := d.archive.FileEnds(ctx)
	if len(ends) > 0 {
		setup.Start = binlog.Position{File: ends[0].File, Offset: binlog.FirstOffset}
	}
	return setup, err
}

// supportsTLS12 reports whether every build of a version supports TLS 1.2. Older ones may be built with yaSSL,
// which stops at TLS 1.1.
func supportsTLS12(r binlog.ServerVersion) bool {
	return r.MySQLAtLeast(5, 7, 28) || r.MariaDBAtLeast(10, 4, 6)
}

func (d *Daemon) waitForBinlog(ctx context.Context) (binlogstore.State, error) {
	if d.archive.State().Flavor == 0 {
		d.log.WithField("address", d.Addr().String()).
			Warn("the directory holds no binlog yet; replicas are told to try again, " +
				"and their statement is printed when one arrives")
	}
	for {
		changed := d.archive.Changed()
		if state := d.archive.State(); state.Flavor != 0 {
			return state, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return binlogstore.State{}, ctx.Err()
		}
	}
}

// hostFor returns a name at which other machines can reach a listener.
func hostFor(listening netip.Addr) string {
	if name, err := os.Hostname(); err == nil && listening.IsUnspecified() {
		return name
	}
	return listening.Unmap().String()
}

// Statement returns the SQL that points a replica of this version at binlogd.
func (s ReplicaSetup) Statement() string {
	dialect := client.DialectOf(s.Version)
	options := []string{
		"HOST=" + sqlparse.QuoteText(s.Host), fmt.Sprint("PORT=", s.Port),
		"USER=" + sqlparse.QuoteText(s.User), "PASSWORD=" + sqlparse.QuoteText(cmp.Or(s.Password, "<password>")),
	}
	if s.TLS {
		options = append(options, "SSL=1")
	}
	if s.Start.File == "" {
		options = append(options, dialect.GTIDOption(true))
	} else {
		options = append(options, "LOG_FILE="+sqlparse.QuoteText(s.Start.File), fmt.Sprint("LOG_POS=", s.Start.Offset))
	}
	statement := dialect.ChangeSource("", options...) + s.passwordHint() + ";"
	if s.Archive != "" {
		return "/* " + s.Archive + " */ " + statement
	}
	return statement
}

// passwordHint returns an SQL comment that says where an omitted password is stored.
func (s ReplicaSetup) passwordHint() string {
	if s.Password != "" || s.PasswordFile == "" {
		return ""
	}
	return " /* the generated password is in " + commentSafe.Replace(printable.Line(s.PasswordFile)) + " */"
}

var commentSafe = strings.NewReplacer("*", `\x2a`)
