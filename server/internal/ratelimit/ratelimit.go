// Package ratelimit keeps the streams that share a [Limit] within its rate.
package ratelimit

import (
	"context"
	"io"
	"sync/atomic"

	"golang.org/x/time/rate"
)

const (
	// turnsPerSecond keeps turns short. Each of many readers then gets some bytes
	// often enough that it does not take the link for dead, and a live reader
	// waits little behind those that are catching up.
	turnsPerSecond = 100
	minTurn        = 256

	// savedTurns may pile up, so that sleeping a little too long costs no throughput.
	savedTurns = 5

	// heartbeatSize is the largest write that is neither held back nor counted.
	heartbeatSize = 128
)

// A Limit is a rate that may be changed while it is in use. The zero Limit is no limit.
type Limit struct {
	limiter atomic.Pointer[rate.Limiter]
}

// Set changes the rate; zero lifts the limit.
func (l *Limit) Set(bytesPerSecond int64) {
	switch {
	case bytesPerSecond == 0:
		l.limiter.Store(nil)
	case bytesPerSecond != l.Rate():
		turn := max(int(bytesPerSecond/turnsPerSecond), minTurn)
		l.limiter.Store(rate.NewLimiter(rate.Limit(bytesPerSecond), turn*savedTurns))
	}
}

// Rate returns what was last set.
func (l *Limit) Rate() int64 {
	if limiter := l.limiter.Load(); limiter != nil {
		return int64(limiter.Limit())
	}
	return 0
}

// NewWriter returns a writer that keeps within both limits until ctx ends. From then
// on it holds nothing back, so that a stream can finish its packet and say why it ends.
func NewWriter(ctx context.Context, out io.Writer, own, shared *Limit) io.Writer {
	return &writer{ctx, out, [...]*Limit{own, shared}}
}

type writer struct {
	ctx    context.Context
	out    io.Writer
	limits [2]*Limit
}

func (w *writer) Write(data []byte) (written int, err error) {
	if len(data) <= heartbeatSize {
		return w.out.Write(data)
	}
	for written < len(data) && err == nil {
		var n int
		n, err = w.out.Write(data[written : written+w.awaitTurn(len(data)-written)])
		written += n
	}
	return written, err
}

// awaitTurn returns how many of the wanted bytes may now be written.
func (w *writer) awaitTurn(wanted int) int {
	limiters := [...]*rate.Limiter{w.limits[0].limiter.Load(), w.limits[1].limiter.Load()}
	size := wanted
	for _, limiter := range limiters {
		if limiter != nil {
			size = min(size, limiter.Burst()/savedTurns)
		}
	}
	for _, limiter := range limiters {
		if limiter != nil && limiter.WaitN(w.ctx, size) != nil {
			return wanted
		}
	}
	return size
}
