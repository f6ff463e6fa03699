package restore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/sirupsen/logrus"

	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/transform"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/server"
)

// leadMilestones limits how far the source runs ahead of the applier. A replica fetches much faster
// than it applies, and would fill its disk with relay logs.
const leadMilestones = 16

// A source is the temporary server from which the target replicates the range. It has one account,
// which lasts as long as the run.
type source struct {
	server *server.Server
	config server.Config
	// host and port are the address that the target connects to.
	host string
	port int

	milestones []totals
	// served is the milestone at which the account's replay policy currently stops.
	served int
}

func (s *source) account() *server.Account { return &s.config.Accounts[0] }

// compaction is nil unless the target gets windows of transactions.
func (s *source) compaction() *transform.Compaction { return s.account().Replay.Compaction }

func (s *source) address() string { return net.JoinHostPort(s.host, strconv.Itoa(s.port)) }

// checkSource starts the source, even in a dry run: that shows whether the address is free and the
// skips are valid.
func (r *Restore) checkSource(ctx context.Context) Check {
	const name = "connection"
	s := r.newSource()
	if r.transform != nil {
		r.Plan.add(r.checkFilter(ctx, s))
	}
	// Starting with the whole range finds every conflict of a skip.
	s.stopAt(len(s.milestones) - 1)
	if err := r.listen(s); err != nil {
		return refused("serving", "%v", strings.TrimPrefix(err.Error(), `account "`+channelName+`": `))
	}
	conflicts := s.server.Conflicts(channelName)
	for _, conflict := range conflicts {
		r.Plan.add(Check{"conflict", map[bool]Outcome{true: Warning, false: Refused}[r.opts.Merge], conflict})
	}
	if conflicts != nil && !r.opts.Merge {
		_ = s.server.Close() // nobody has connected
		return refused("skips", "later transactions depend on skipped ones; skip those too, stop before them, "+
			"or add --on-conflict merge to apply them as they were logged")
	}
	// The source rejects a replica that has transactions after the stop.
	if err := s.serveTo(max(s.ahead(r.start.at), s.ahead(r.summary.lastInBackup.Position))); err != nil {
		_ = s.server.Close() // the first error says more
		return refused("serving", "%v", err)
	}
	r.source, r.Plan.Listen, r.Plan.Advertise = s, s.server.Addr().String(), s.address()
	return deferred(name, "the target must be able to reach %s; checked when its channel starts", s.address())
}

func (r *Restore) newSource() *source {
	sum, t := r.summary, r.target
	account := server.Account{Name: channelName, Password: rand.Text()}
	account.Replay = server.Replay{Skip: append(sum.extraSkips.items(), r.skippedSoFar()...), Applied: sum.inBackup.items(), Merge: true}
	rules := r.opts.rules()
	// Compressed transactions would have to be sent uncompressed for it.
	rules.Dependencies = !t.version.MariaDB && r.singleThreadReason() == "" && !sum.types[binlog.TypeTransactionPayload] &&
		!slices.ContainsFunc(sum.versions, func(v binlog.ServerVersion) bool { return !v.MySQLAtLeast(5, 7, 6) })
	if account.Transform = server.Transform(rules); r.opts.Fast || r.transform != nil {
		// MySQL itself passes over the transactions that it has.
		account.Replay.Compaction = &transform.Compaction{From: sum.first.Position, Merges: r.opts.Fast}
		if after := point.EndOf(sum.lastInBackup); exists(sum.lastInBackup) && before(sum.first.Position, after) {
			account.Replay.Compaction.From = after
		}
	}
	return &source{milestones: sum.milestones, config: server.Config{
		Accounts: []server.Account{account},
		// The rows are encrypted if binlogd's own session with the target is.
		TLS: server.TLS{
			Require: t.conn.Encrypted(),
			Legacy:  t.conn.Encrypted() && !t.version.MariaDB && t.version.Major < 8,
		},
		ServerID: r.unusedServerID(r.unusedServerID()),
		// A replica refuses a source with another gtid_mode. checkGTIDMode has checked the
		// transactions instead.
		GTIDMode: t.variables.text("gtid_mode"),
		Log:      debugOnly(r.opts.Log),
		Schema:   schema.NewTracker(r.archive, schema.TrackerConfig{Supplied: r.definitions, Log: r.opts.Log}),
	}}
}

// debugOnly hides the source's log, which is only about the target's connections, unless debug logging
// is on.
func debugOnly(log *logrus.Logger) logrus.FieldLogger {
	if log.IsLevelEnabled(logrus.DebugLevel) {
		return log
	}
	return nil
}

// listen binds the advertised address if that is local. Otherwise the address belongs to a router or a
// container host, which forwards to the local address of the session with the target.
func (r *Restore) listen(s *source) (err error) {
	advertised := cmp.Or(r.opts.Advertise, r.opts.Listen, ":0")
	host, port, _ := net.SplitHostPort(advertised) // the caller has checked it
	local := r.target.conn.LocalIP().String()
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = local
	}
	s.config.Listen = cmp.Or(r.opts.Listen, net.JoinHostPort(host, port))
	s.server, err = server.Start(r.archive, s.config)
	_, unknownName := errors.AsType[*net.DNSError](err)
	if r.opts.Listen == "" && (unknownName || errors.Is(err, syscall.EADDRNOTAVAIL)) {
		s.config.Listen = net.JoinHostPort(local, port)
		s.server, err = server.Start(r.archive, s.config)
	}
	if err != nil {
		return err
	}
	s.host = host
	s.port, _ = strconv.Atoi(port)
	if s.port == 0 {
		s.port = s.server.Addr().(*net.TCPAddr).Port
	}
	return nil
}

// ahead returns the milestone to serve up to, given the applier's position.
func (s *source) ahead(applied binlog.Position) int {
	reached := 0
	if applied.File != "" {
		reached, _ = slices.BinarySearchFunc(s.milestones, applied, func(m totals, at binlog.Position) int {
			if before(point.EndOf(m.Through), at) {
				return -1
			}
			return 1
		})
	}
	return min(reached+leadMilestones, len(s.milestones)-1)
}

func (s *source) stopAt(milestone int) {
	s.served, s.account().Replay.StopAfter = milestone, point.At(s.milestones[milestone].Through.Position).String()
}

// keepAhead advances the stop as the applier approaches it.
func (s *source) keepAhead(applied binlog.Position) error {
	// A window ends at the stop, so that moves in large steps.
	if next := s.ahead(applied); next > s.served && (s.compaction() == nil || next >= min(s.served+leadMilestones/2, len(s.milestones)-1)) {
		return s.serveTo(next)
	}
	return nil
}

func (s *source) serveTo(milestone int) error {
	s.config.Accounts = slices.Clone(s.config.Accounts) // the server may hold the old ones
	s.stopAt(milestone)
	if err := s.server.Reload(s.config); err != nil {
		return fmt.Errorf("serving the next part of the range: %w", err)
	}
	return nil
}
