package harness

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"math"
	"net"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"
)

// A Proxy is a TCP link that counts its connections and can be made slow or unreliable.
// Its methods may be called at any time, from any goroutine.
type Proxy struct {
	// Endpoint is the proxy's own port, with the target's account.
	Endpoint

	workers sync.WaitGroup
	limiter *rate.Limiter

	mu          sync.Mutex
	target      Endpoint
	connections int
	ended       int
	delivered   int64
	recorded    *bytes.Buffer
	delay       time.Duration
	budget      func() int64
	flowing     chan struct{} // Closed unless the link is stalled.
	cuts        []context.CancelFunc
	allowance   int64
	allowed     chan struct{} // Closed and replaced by each Allow.
}

const (
	chunkSize = 32 << 10
	// chunksInFlight stands in for the window of a long link: 8 MiB at most.
	chunksInFlight = 256
)

// NewProxy starts a proxy in front of target.
func NewProxy(t testing.TB, target Endpoint) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", Endpoint{}.Addr())
	Check(t, err)
	p := &Proxy{Endpoint: target, target: target, limiter: rate.NewLimiter(rate.Inf, chunkSize), flowing: make(chan struct{})}
	p.allowance, p.allowed = Unlimited, make(chan struct{})
	p.Port = listener.Addr().(*net.TCPAddr).Port
	close(p.flowing)
	ctx, cutAll := context.WithCancel(context.Background())
	p.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.workers.Go(func() {
				p.relay(ctx, client)
				p.mu.Lock()
				defer p.mu.Unlock()
				p.ended++
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		cutAll()
		p.workers.Wait()
	})
	return p
}

// Connections returns how many connections the proxy has accepted.
func (p *Proxy) Connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.connections
}

// Ended returns how many connections are over. It shows the reconnects of a client that keeps several open.
func (p *Proxy) Ended() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ended
}

// RequireConnections fails unless the proxy has accepted exactly this many connections.
// A replica that keeps reconnecting still catches up, so only this count shows the fault.
func (p *Proxy) RequireConnections(t testing.TB, want int) {
	t.Helper()
	if got := p.Connections(); got != want {
		t.Fatalf("%d connections were made, want %d", got, want)
	}
}

// Delivered returns how many bytes have gone from the target to clients.
func (p *Proxy) Delivered() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.delivered
}

// Record keeps all that goes to clients from now on. The function that it returns gives a copy.
func (p *Proxy) Record() (recorded func() []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.recorded = new(bytes.Buffer)
	return func() []byte {
		p.mu.Lock()
		defer p.mu.Unlock()
		return bytes.Clone(p.recorded.Bytes())
	}
}

// Retarget sends later connections elsewhere, as a moved virtual IP does.
func (p *Proxy) Retarget(target Endpoint) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

// Cut closes every open connection.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, cut := range p.cuts {
		cut()
	}
	p.cuts = nil
}

// CutAfter closes each later connection once it has delivered as many bytes to its client as
// budget returns for it. A budget of 0, or a nil function, sets no limit. Calls never overlap.
func (p *Proxy) CutAfter(budget func() int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.budget = budget
}

// Delay holds bytes for this long in each direction, without lowering throughput.
func (p *Proxy) Delay(oneWay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delay = oneWay
}

// Throttle limits what all clients together receive.
func (p *Proxy) Throttle(bytesPerSecond int) { p.limiter.SetLimit(rate.Limit(bytesPerSecond)) }

// Stall lets nothing through, not even a new connection or a hang-up, until resume is called.
func (p *Proxy) Stall() (resume func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	flowing := make(chan struct{})
	p.flowing = flowing
	return sync.OnceFunc(func() { close(flowing) })
}

// Unlimited is the allowance of a new proxy.
const Unlimited = math.MaxInt64

// Allow lets this many more bytes go to clients, and holds back the rest until the next call.
func (p *Proxy) Allow(bytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.allowed)
	p.allowance, p.allowed = bytes, make(chan struct{})
}

// Pass is [Proxy.Allow], and waits until those bytes have gone.
func (p *Proxy) Pass(t testing.TB, bytes int64) {
	t.Helper()
	want := p.Delivered() + bytes
	p.Allow(bytes)
	Eventually(t, func() error {
		if missing := want - p.Delivered(); missing > 0 {
			return fmt.Errorf("%d of %d bytes have yet to pass", missing, bytes)
		}
		return nil
	})
}

// admit counts a connection and returns where it goes and how many bytes it may deliver.
func (p *Proxy) admit(cut context.CancelFunc) (target Endpoint, budget int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.connections++
	p.cuts = append(p.cuts, cut)
	if p.budget != nil {
		budget = p.budget()
	}
	return p.target, budget
}

func (p *Proxy) relay(ctx context.Context, client net.Conn) {
	defer client.Close()
	ctx, cut := context.WithCancel(ctx)
	defer cut()
	target, budget := p.admit(cut)
	if !p.awaitTurn(ctx, time.Now()) {
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target.Addr())
	if err != nil {
		return
	}
	defer server.Close()
	p.workers.Go(func() {
		defer cut()
		for chunk := range p.carry(ctx, client) {
			if _, err := server.Write(chunk); err != nil {
				return
			}
		}
	})
	p.workers.Go(func() {
		defer cut()
		p.deliver(ctx, client, server, budget)
	})
	<-ctx.Done()
}

func (p *Proxy) deliver(ctx context.Context, client, server net.Conn, budget int64) {
	var sent int64
	for chunk := range p.carry(ctx, server) {
		if budget > 0 {
			chunk = chunk[:min(int64(len(chunk)), budget-sent)]
		}
		if p.limiter.WaitN(ctx, len(chunk)) != nil {
			return
		}
		sent += int64(len(chunk))
		if p.write(ctx, client, chunk) != nil || sent == budget {
			return
		}
	}
}

// write sends bytes to a client as the allowance permits.
func (p *Proxy) write(ctx context.Context, client net.Conn, bytes []byte) error {
	for len(bytes) > 0 && ctx.Err() == nil {
		p.mu.Lock()
		granted, allowed := min(int64(len(bytes)), p.allowance), p.allowed
		p.allowance -= granted
		p.mu.Unlock()
		if granted == 0 {
			select {
			case <-allowed:
			case <-ctx.Done():
			}
			continue
		}
		n, err := client.Write(bytes[:granted])
		p.mu.Lock()
		if p.delivered += int64(n); p.recorded != nil {
			p.recorded.Write(bytes[:n])
		}
		p.mu.Unlock()
		if err != nil {
			return err
		}
		bytes = bytes[n:]
	}
	return ctx.Err()
}

type chunk struct {
	bytes []byte
	read  time.Time
}

// carry yields what arrives from a connection, each piece once its delay and any stall are over.
func (p *Proxy) carry(ctx context.Context, from net.Conn) iter.Seq[[]byte] {
	inFlight := make(chan chunk, chunksInFlight)
	p.workers.Go(func() { readChunks(ctx, from, inFlight) })
	return func(yield func([]byte) bool) {
		for c := range inFlight {
			if !p.awaitTurn(ctx, c.read) || !yield(c.bytes) {
				return
			}
		}
		p.awaitTurn(ctx, time.Now()) // The news of a hang-up travels no faster than bytes do.
	}
}

func readChunks(ctx context.Context, from net.Conn, to chan<- chunk) {
	defer close(to)
	buffer := make([]byte, chunkSize)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		select {
		case to <- chunk{bytes.Clone(buffer[:n]), time.Now()}:
		case <-ctx.Done():
			return
		}
	}
}

func (p *Proxy) awaitTurn(ctx context.Context, sent time.Time) bool {
	p.mu.Lock()
	due, flowing := sent.Add(p.delay), p.flowing
	p.mu.Unlock()
	time.Sleep(time.Until(due))
	select {
	case <-flowing:
		return true
	case <-ctx.Done():
		return false
	}
}
