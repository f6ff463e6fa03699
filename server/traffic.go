package server

import (
	"cmp"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/wire"
	"github.com/binlogd/binlogd/internal/status"
	"github.com/binlogd/binlogd/server/internal/dump"
)

// traffic limits and counts the bytes of streams, in all and for each account.
type traffic struct {
	limit dump.RateLimit

	mu sync.Mutex
	// An account that a reload removes stays here, so that the total of bytes sent never falls.
	accounts map[string]*accountTraffic
}

type accountTraffic struct {
	limit dump.RateLimit
	sent  atomic.Int64
}

func (t *traffic) configure(cfg Config) {
	t.limit.Set(cfg.MaxRate)
	for _, account := range cfg.Accounts {
		t.of(account.Name).limit.Set(account.MaxRate)
	}
}

func (t *traffic) of(account string) *accountTraffic {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.accounts[account] == nil {
		t.accounts[account] = new(accountTraffic)
	}
	return t.accounts[account]
}

func (t *traffic) report() (accounts []status.Account) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, account := range t.accounts {
		accounts = append(accounts, status.Account{
			Name: name, SentBytes: account.sent.Load(), MaxRate: account.limit.Rate(),
		})
	}
	slices.SortFunc(accounts, func(a, b status.Account) int { return cmp.Compare(a.Name, b.Name) })
	return accounts
}

// A trafficMeter counts the bytes written to one reader, and measures how long the current
// write has been blocked.
type trafficMeter struct {
	out     io.Writer
	account *accountTraffic
	created time.Time
	// writingSince counts from created, so as to use the monotonic clock. It is
	// zero between writes.
	writingSince atomic.Int64
}

func (m *trafficMeter) Write(data []byte) (int, error) {
	m.writingSince.Store(int64(time.Since(m.created)))
	n, err := m.out.Write(data)
	m.writingSince.Store(0)
	m.account.sent.Add(int64(n))
	return n, err
}

func (m *trafficMeter) WriteBuffers(data net.Buffers) error {
	size := 0
	for _, slice := range data {
		size += len(slice)
	}
	m.writingSince.Store(int64(time.Since(m.created)))
	err := wire.WriteBuffers(m.out, data)
	m.writingSince.Store(0)
	if err == nil {
		m.account.sent.Add(int64(size))
	}
	return err
}

func (m *trafficMeter) blocked() time.Duration {
	if since := m.writingSince.Load(); since != 0 {
		return time.Since(m.created) - time.Duration(since)
	}
	return 0
}
