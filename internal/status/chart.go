package status

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// chartBars is how many periods the chart of writes has.
const chartBars = 96

// A Bar is the bytes of binlog that were committed in one period.
type Bar struct {
	From, To time.Time
	Bytes    int64
	// Percent and Width place it on the timeline, and Height is a percentage of the tallest.
	Percent, Width, Height float64
}

// Label describes the bar.
func (b Bar) Label() string {
	return fmt.Sprintf("%s between %s and %s", size(b.Bytes), timestamp(b.From), timestamp(b.To))
}

// A chart is the last that was computed. Computing one may load the indexes of as many files as it has bars.
type chart struct {
	mu     sync.Mutex
	window Window
	axis   axis
	bytes  []int64
	// until is when it is outdated. It is kept long enough to leave the disk and the cores nine tenths of the time.
	until time.Time
}

// bars returns the chart for a window, whose axis is that given unless the chart is a moment older.
func (c *chart) bars(ctx context.Context, window Window, a axis) (bars []Bar, peak Bar) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if began := time.Now(); window != c.window || began.After(c.until) {
		c.window, c.axis, c.bytes = window, a, a.archive.Writes(ctx, a.from, a.to, chartBars)
		c.until = began.Add(10 * time.Since(began))
	}
	period := c.axis.to.Sub(c.axis.from) / chartBars
	tallest := float64(max(slices.Max(c.bytes), 1))
	for i, bytes := range c.bytes {
		from := c.axis.from.Add(time.Duration(i) * period)
		b := Bar{
			From: from.Truncate(time.Second), To: from.Add(period + time.Second).Truncate(time.Second), Bytes: bytes,
			Percent: 100 * float64(i) / chartBars, Width: 100.0 / chartBars, Height: max(100*float64(bytes)/tallest, 1),
		}
		if bytes > peak.Bytes {
			peak = b
		}
		if bytes > 0 {
			bars = append(bars, b)
		}
	}
	return bars, peak
}
