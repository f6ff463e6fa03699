package dump

import (
	"context"
	"io"
	"net"
	"sync/atomic"

	"github.com/binlogd/binlogd/internal/mysql/wire"
	"golang.org/x/time/rate"
)

const (
	// chunksPerSecond keeps chunks small. Each of many readers then gets bytes often enough not
	// to time out, and a live reader waits only briefly behind those that are catching up.
	chunksPerSecond = 100
	minChunk        = 256

	// burstChunks may accumulate, so that sleeping a little too long costs no throughput.
	burstChunks = 5

	// heartbeatSize is the largest write that is neither held back nor counted.
	heartbeatSize = 128
)

// A RateLimit is a rate that may be changed while it is in use. The zero Limit is no limit.
type RateLimit struct {
	limiter atomic.Pointer[rate.Limiter]
}

// Set changes the rate; zero removes the limit.
func (l *RateLimit) Set(bytesPerSecond int64) {
	switch {
	case bytesPerSecond == 0:
		l.limiter.Store(nil)
	case bytesPerSecond != l.Rate():
		chunk := max(int(bytesPerSecond/chunksPerSecond), minChunk)
		l.limiter.Store(rate.NewLimiter(rate.Limit(bytesPerSecond), chunk*burstChunks))
	}
}

// Rate returns what was last set.
func (l *RateLimit) Rate() int64 {
	if limiter := l.limiter.Load(); limiter != nil {
		return int64(limiter.Limit())
	}
	return 0
}

// NewLimitedWriter returns a writer that keeps within both limits until ctx ends. From then
// on it holds nothing back, so that a stream can finish its packet and say why it ends.
func NewLimitedWriter(ctx context.Context, out io.Writer, own, shared *RateLimit) io.Writer {
	return &limitedWriter{ctx, out, [...]*RateLimit{own, shared}}
}

type limitedWriter struct {
	ctx    context.Context
	out    io.Writer
	limits [2]*RateLimit
}

func (w *limitedWriter) Write(data []byte) (written int, err error) {
	if len(data) <= heartbeatSize {
		return w.out.Write(data)
	}
	for written < len(data) && err == nil {
		var n int
		n, err = w.out.Write(data[written : written+w.waitForChunk(len(data)-written)])
		written += n
	}
	return written, err
}

func (w *limitedWriter) WriteBuffers(data net.Buffers) error {
	if w.limits[0].Rate() == 0 && w.limits[1].Rate() == 0 {
		return wire.WriteBuffers(w.out, data)
	}
	_, err := data.WriteTo(w)
	return err
}

// waitForChunk returns how many of the wanted bytes may now be written.
func (w *limitedWriter) waitForChunk(wanted int) int {
	limiters := [...]*rate.Limiter{w.limits[0].limiter.Load(), w.limits[1].limiter.Load()}
	size := wanted
	for _, limiter := range limiters {
		if limiter != nil {
			size = min(size, limiter.Burst()/burstChunks)
		}
	}
	for _, limiter := range limiters {
		if limiter != nil && limiter.WaitN(w.ctx, size) != nil {
			return wanted
		}
	}
	return size
}
