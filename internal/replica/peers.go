package replica

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/retry"
)

// redialHeartbeats is how long a listed server that has failed to answer is left alone.
const redialHeartbeats = 10

// A peerWatch reports what is wrong with a list of sources before a failover depends
// on it. It runs apart from the failover monitor, which must not wait for a dead standby.
type peerWatch struct {
	*Follower
	// source is the last answer of the archive's source to the failover monitor, or nil.
	source atomic.Pointer[server]
	peers  map[client.URL]*peer
}

// A peer is one of the listed servers.
type peer struct {
	probe
	// last is its last answer, or nil if it has never given one. It is current if answers.
	last     *server
	answers  bool
	redialAt time.Time
	// tlsPause is the last pause after a failed TLS handshake, which doubles up to slowestTLSRetry.
	tlsPause time.Duration
	// misconfigured says why it could not become the source although it is running.
	misconfigured string
}

func (w *peerWatch) setSource(now server, err error) {
	if err != nil {
		w.source.Store(nil)
		return
	}
	w.source.Store(&now)
}

func (w *peerWatch) run(ctx context.Context) {
	defer w.relist(nil)
	var before string
	for delay := time.Duration(0); retry.Sleep(ctx, delay) == nil; {
		config := w.currentTarget().config
		delay = config.Heartbeat
		peers := w.askAll(ctx, config)
		// The answers are not of one moment, so in a switchover both servers can seem writable once.
		writable, confirmed := multiplePrimaries(peers), ""
		if before != "" {
			confirmed = writable
		}
		before = writable
		w.show(confirmed, noFailover(peers))
	}
}

// relist returns the peers for the given URLs, and drops all others.
func (w *peerWatch) relist(urls []client.URL) (listed []*peer) {
	old := w.peers
	w.peers = map[client.URL]*peer{}
	for _, url := range urls {
		p := old[url]
		if p == nil {
			p = &peer{}
		}
		delete(old, url)
		w.peers[url], listed = p, append(listed, p)
	}
	for _, p := range old {
		p.disconnect()
	}
	return listed
}

func (w *peerWatch) askAll(ctx context.Context, config Config) []*peer {
	if len(config.Sources) == 1 {
		return w.relist(nil)
	}
	peers, followed := w.relist(config.Sources), w.writer.Source().Address
	var asking sync.WaitGroup
	for i, url := range config.Sources {
		if url.Address != followed {
			asking.Go(func() { peers[i].refresh(ctx, w.Follower, target{url, config}) })
		}
	}
	asking.Wait()
	if p := w.peers[config.listed(followed)]; p != nil {
		p.disconnect() // the failover monitor has a connection to it
		now := w.source.Load()
		p.answers, p.misconfigured = now != nil && now.Address == followed, ""
		if p.answers {
			p.last = now
		}
	}
	return peers
}

func (p *peer) refresh(ctx context.Context, f *Follower, to target) {
	if time.Now().Before(p.redialAt) {
		return
	}
	now, err := p.ask(ctx, f, to)
	p.answers, p.misconfigured = err == nil, ""
	if p.answers {
		p.last, p.tlsPause = &now, 0
		return
	}
	cause, pause := explain(err, to.url), redialHeartbeats*to.config.Heartbeat
	if cause.Kind == TLS {
		p.tlsPause = min(max(2*p.tlsPause, pause), slowestTLSRetry)
		pause = p.tlsPause
	}
	p.redialAt = time.Now().Add(pause)
	if slices.Contains([]Kind{Login, TLS, NoBinlog, Unsupported, Plaintext}, cause.Kind) {
		p.misconfigured = fmt.Sprintf("binlogd cannot fail over to %s: %v", to.url.Address, cause)
	}
}

// distinctServers returns the last answers of the chosen peers, leaving out binlogds
// and the second address of a server.
func distinctServers(peers []*peer, chosen func(*peer) bool) (servers []server) {
	for _, p := range peers {
		if p.last != nil && !p.last.isBinlogd() && chosen(p) && !slices.ContainsFunc(servers, p.last.isSameInstance) {
			servers = append(servers, *p.last)
		}
	}
	return servers
}

func multiplePrimaries(peers []*peer) string {
	var addresses []string
	writable := distinctServers(peers, func(p *peer) bool { return p.answers && !p.last.ReadOnly })
	for _, s := range writable {
		addresses = append(addresses, s.Address)
	}
	if len(slices.CompactFunc(writable, server.sharesCluster)) < 2 {
		return ""
	}
	return "more than one source is writable (" + strings.Join(addresses, " and ") + "), and binlogd follows only one; " +
		"set read_only on all but the primary"
}

// noFailover does not count binlogds, since a move to a copy of the same files needs no GTIDs.
func noFailover(peers []*peer) string {
	if i := slices.IndexFunc(peers, func(p *peer) bool { return p.misconfigured != "" }); i >= 0 {
		return peers[i].misconfigured
	}
	servers := distinctServers(peers, func(*peer) bool { return true })
	several := len(servers) > 1 || slices.ContainsFunc(peers, func(p *peer) bool { return p.last == nil && !p.redialAt.IsZero() })
	for _, s := range servers {
		if several && !s.isMariaDB() && s.GTIDMode != "ON" {
			return fmt.Sprintf("binlogd cannot fail over between its sources, because %s has gtid_mode=%s; "+
				"set gtid_mode=ON on all of them, or list only one", s.Address, s.GTIDMode)
		}
	}
	return ""
}

func (w *peerWatch) show(multiplePrimaries, noFailover string) {
	before := w.Status()
	w.tracker.update(func(s *Status) { s.MultiplePrimaries, s.NoFailover = multiplePrimaries, noFailover })
	for _, message := range []string{multiplePrimaries, noFailover} {
		if message != "" && message != before.MultiplePrimaries && message != before.NoFailover {
			w.tracker.log.Warn(message)
		}
	}
}
