package server

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/binlogd/binlogd/internal/vfs/fdlimit"
)

// identity is what the server tells replicas about itself.
type identity struct {
	id       uint32
	uuid     string
	gtidMode string // empty for the archive's
}

var gtidModes = []string{"ON", "ON_PERMISSIVE", "OFF_PERMISSIVE", "OFF"}

func newIdentity(cfg Config) (identity, error) {
	name, err := uuid.Parse(cmp.Or(strings.TrimSpace(cfg.ServerUUID), uuid.NewString()))
	if err != nil {
		return identity{}, fmt.Errorf("server UUID %q: %w", cfg.ServerUUID, err)
	}
	mode := strings.ToUpper(strings.TrimSpace(cfg.GTIDMode))
	if mode != "" && !slices.Contains(gtidModes, mode) {
		return identity{}, fmt.Errorf("GTID mode %q must be one of %s", cfg.GTIDMode, strings.Join(gtidModes, ", "))
	}
	return identity{id: cmp.Or(cfg.ServerID, RandomID()), uuid: name.String(), gtidMode: mode}, nil
}

// Check returns what Start would find wrong with cfg, without an archive or a socket.
func (cfg Config) Check() error {
	_, errIdentity := newIdentity(cfg)
	_, errLimits := cfg.Limits.withDefaults()
	_, errAccess := newAccess(cfg)
	return cmp.Or(errIdentity, errLimits, errAccess)
}

// RandomID returns a server id that is far above those that people choose, and still
// fits a Java client's signed int.
func RandomID() uint32 { return 1<<30 + rand.Uint32N(1<<30) }

// DefaultConnections is the default of Limits.Connections.
const DefaultConnections = 4096

func (l Limits) withDefaults() (Limits, error) {
	if min(l.Connections, l.FailedLogins, l.LoginPacketBytes, l.PacketBytes) < 0 ||
		min(l.LoginTimeout, l.IdleTimeout, l.WriteTimeout) < 0 {
		return l, errors.New("a limit is negative; make it positive, or zero for its default")
	}
	return Limits{
		Connections:      cmp.Or(l.Connections, DefaultConnections),
		FailedLogins:     cmp.Or(l.FailedLogins, 60),
		LoginPacketBytes: cmp.Or(l.LoginPacketBytes, 128<<10),
		PacketBytes:      cmp.Or(l.PacketBytes, 8<<20),
		LoginTimeout:     cmp.Or(l.LoginTimeout, 10*time.Second),
		IdleTimeout:      cmp.Or(l.IdleTimeout, 8*time.Hour),
		WriteTimeout:     cmp.Or(l.WriteTimeout, time.Hour),
	}, nil
}

// applyOpenFileLimit lowers the connection limit so that clients leave enough file descriptors
// for the rest of the process.
func (s *Server) applyOpenFileLimit() {
	allowed := fdlimit.Clients()
	if s.limits.Connections <= allowed {
		return
	}
	s.limits.Connections = allowed
	s.log.WithField("max_connections", allowed).WithField("open_files", fdlimit.Limit()).
		Warn("the open-file limit lowers the limit on connections; for more, raise ulimit -n or LimitNOFILE")
}
