package bench

import (
	"slices"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// tenTimesTheGTIDSet has archives whose history began on many servers, or has many holes.
func tenTimesTheGTIDSet(b *testing.B) []figure {
	needsLinux(b)
	const servers, holes = 200, 500
	ofServer := func(i int) gtid.GTID {
		return gtid.GTID{Flavor: gtid.MySQL, UUID: [16]byte{0x20, byte(i >> 8), byte(i)}, Number: 1}
	}
	afterHole := func(i int) gtid.GTID {
		return gtid.GTID{Flavor: gtid.MySQL, UUID: [16]byte{0x20}, Number: uint64(2 + 2*i)}
	}
	return slices.Concat(
		compareCases(b, "2,000 files with GTIDs of 2,000 servers", "200", polledArchive(b, growth*servers, ofServer), polledArchive(b, servers, ofServer)),
		compareCases(b, "2,000 files with 5,000 holes in their GTIDs", "500", polledArchive(b, growth*holes, afterHole), polledArchive(b, holes, afterHole)))
}

func polledArchive(b *testing.B, intervals int, nth func(int) gtid.GTID) func(meter) {
	const files = 2000
	purged := make([]gtid.GTID, intervals)
	for i := range purged {
		purged[i] = nth(i)
	}
	s := newShelf(b, files, purged...)
	return func(note meter) {
		binlogd := harness.NewBinlogd(s, s.dir)
		binlogd.StateDir = s.stateDir
		binlogd.Start(s)
		defer binlogd.Stop(s)
		binlogd.Query(s, "SHOW BINARY LOGS") // which waits for every file's index
		binlogd.Query(s, "SHOW DATABASES")
		health := "http://" + binlogd.HTTPAddr(s) + "/healthz"
		fetch(b, health)
		note(cost{"a health check", microseconds, steady}, costOfEach(b, binlogd, 20, func(int) { fetch(b, health) }))
		note(cost{"peak memory", megabytes, steady}, peakMemory(b, binlogd.PID())/mb)
	}
}
