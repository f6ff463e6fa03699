package binlogstore

import (
	"context"
	"math"
	"time"

	"github.com/binlogd/binlogd/binlogstore/internal/index"
)

// Writes divides the time from one commit time to another into equal periods, and returns the bytes that were committed
// in each. It goes by the index, so it spreads the bytes of a block over the block's time. It loads the index only of
// a file that is on disk and lies in several periods; any other counts as one block.
func (a *Archive) Writes(ctx context.Context, from, to time.Time, periods int) []int64 {
	h := histogram{from: from.UnixMicro(), bytes: make([]float64, periods)}
	h.period = max(float64(to.UnixMicro()-h.from+1)/float64(periods), 1)
	for _, f := range a.files.List().Files {
		v := f.View()
		first, last := h.place(v.Times.Earliest), h.place(v.Times.Latest)
		if v.Transactions == 0 || last < 0 || first >= float64(periods) {
			continue
		}
		var x *index.Index
		if !v.InBucket() && math.Floor(first) != math.Floor(last) {
			_, x, _ = f.Load(ctx) // without it the chart is only coarser
		}
		if x == nil {
			h.add(v.Times, v.End)
			continue
		}
		for i := range x.Len() {
			h.add(x.Block(i).Times, x.Block(i).End-x.Block(i).Offset)
		}
	}
	bytes := make([]int64, periods)
	for i, sum := range h.bytes {
		bytes[i] = int64(math.Round(sum))
	}
	return bytes
}

type histogram struct {
	from   int64
	period float64
	bytes  []float64
}

// place returns a time in periods from the start.
func (h *histogram) place(microseconds int64) float64 { return float64(microseconds-h.from) / h.period }

func (h *histogram) add(times index.Times, bytes int64) {
	first, last := h.place(times.Earliest), h.place(times.Latest+1)
	for i := math.Floor(max(first, 0)); i < min(last, float64(len(h.bytes))); i++ {
		h.bytes[int(i)] += float64(bytes) * (min(last, i+1) - max(first, i)) / (last - first)
	}
}
