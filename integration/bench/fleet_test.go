package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// startIdleFleet returns a fleet whose archives all follow one idle server, once they have settled.
func startIdleFleet(b *testing.B, idle *harness.Server, size int, more func(*harness.Fleet)) *harness.Fleet {
	fleet := harness.NewFleet(b)
	for i := range size {
		fleet.Add(b, fmt.Sprint("idle", i), idle.Endpoint)
	}
	more(fleet)
	fleet.Start(b)
	for i := range size {
		fleet.Archives[fmt.Sprint("idle", i)].WaitEnd(b, idle.End(b))
	}
	time.Sleep(5 * time.Second) // for the snapshots of table definitions
	return fleet
}

func tenTimesTheArchives(b *testing.B) []figure {
	idle := harness.Start(b, harness.MySQL84, "--max-connections=4000")
	createTicks(b, idle)
	measure := func(size int) (memory, share float64) {
		const period = 20 * time.Second
		fleet := startIdleFleet(b, idle, size, func(*harness.Fleet) {})
		defer fleet.Stop(b)
		before := processorTime(b, fleet.PID())
		time.Sleep(period)
		return peakMemory(b, fleet.PID()), (processorTime(b, fleet.PID()) - before) / float64(period.Microseconds())
	}
	memory, share := measure(40)
	moreMemory, moreShare := measure(400)

	return []figure{
		{name: "40 idle archives: peak memory", unit: megabytes, binlogd: memory / 1e6, target: reaches(150)},
		{name: "40 idle archives: share of a core", unit: percent, binlogd: 100 * share, target: reaches(2)},
		{name: "400 idle archives: peak memory", unit: megabytes, binlogd: moreMemory / 1e6, rival: "ten times that of 40", theirs: 10 * memory / 1e6, target: times(1)},
		{name: "400 idle archives: share of a core", unit: percent, binlogd: 100 * moreShare, rival: "ten times that of 40", theirs: 1000 * share, target: times(1)},
	}
}

func semiSyncInAFleet(b *testing.B) []figure {
	idle := harness.Start(b, harness.MySQL84)
	createTicks(b, idle)
	primary := startSemiSyncPrimary(b)
	commits := func(beside int) trial {
		return func() float64 {
			var busy *harness.Binlogd
			fleet := startIdleFleet(b, idle, beside, func(f *harness.Fleet) { busy = f.Add(b, "busy", primary.Endpoint, "semi-sync: true") })
			defer fleet.Stop(b)
			return acknowledgedRate(b, primary, load{clients: 1, duration: 3 * time.Second}, func(end harness.Position) { busy.WaitEnd(b, end) })
		}
	}
	rates := interleave(b, 5, commits(39), commits(0))
	return []figure{
		{name: "Semi-sync commits of one archive, beside 39 idle ones", unit: commitsPerSecond, binlogd: rates[0], rival: "alone", theirs: rates[1], target: times(0.9)},
	}
}
