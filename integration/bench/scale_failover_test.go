package bench

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

// tenTimesTheRotations fetches many small files into an archive that was started from another, empty server.
func tenTimesTheRotations(b *testing.B) []figure {
	needsLinux(b)
	const files = 100
	first := harness.Start(b, harness.MySQL84)
	rotated := func(files int) func(meter) {
		next := harness.Start(b, harness.MySQL84)
		createTicks(b, next)
		for range files {
			next.Exec(b, "FLUSH BINARY LOGS", insertTick)
		}
		return func(note meter) {
			relay := newRewritingRelay(b, first, next)
			relay.Start(b)
			defer discard(b, relay)
			awaitHistory(b, relay, next.GTIDs(b))
			note(cost{"bytes written, for each", kilobytes, inStep}, bytesWritten(b, relay.PID())/1000/float64(files))
			note(cost{"time, for each", microseconds, inStep}, processorTime(b, relay.PID())/float64(files))
		}
	}
	return compareCases(b, "1,000 rotations after a failover", "100", rotated(growth*files), rotated(files))
}

func bytesWritten(b *testing.B, pid int) float64 {
	b.Helper()
	counters, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", pid))
	harness.Check(b, err)
	written, err := strconv.ParseFloat(string(regexp.MustCompile(`wchar: (\d+)`).FindSubmatch(counters)[1]), 64)
	harness.Check(b, err)
	return written
}
