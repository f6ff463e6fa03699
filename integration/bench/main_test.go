package bench

import (
	"fmt"
	"os"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(limitVariable); dir != "" {
		fmt.Fprintln(os.Stderr, runLimitServer(dir))
		os.Exit(1)
	}
	harness.Main(m)
}

var benchmarks = []struct {
	name    string
	measure func(*testing.B) []figure
}{
	{"position", oneReaderByPosition},
	{"gtid", oneReaderByGTID},
	{"tls", oneReaderOverTLS},
	{"sixteen", sixteenReaders},
	{"stalled", stalledReaders},
	{"policy", replayPolicies},
	{"transform", transformedStreams},
	{"seek", seekNearTheEnd},
	{"index", indexing},
	{"start", startWithManyFiles},
	{"memory", hugeTransactions},
	{"live", manyLiveReaders},
	{"fetch", fetchBacklog},
	{"rewrite", rewriteBacklog},
	{"semisync", semiSyncCommits},
	{"link", slowLink},
	{"cold", coldStorage},
	{"encryption", encryptedArchives},
	{"events", printRows},
	{"schema", schemaHistory},
	{"restore", restoreOntoABackup},
	{"fast", fastRestores},
	{"dependencies", recomputedDependencies},
	{"find", findRareTable},
	{"listing", showBinlogEvents},
	{"history", rowHistory},
	{"flashback", flashbacks},
	{"cascade", flashbackOfACascade},
	{"apply", applyFlashbacks},
	{"fleet", semiSyncInAFleet},
	{"scale", atTenTimes},
	{"scale-gtids", tenTimesTheGTIDSet},
	{"scale-schema", tenTimesTheSchema},
	{"scale-failover", tenTimesTheRotations},
	{"scale-archives", tenTimesTheArchives},
	{"baseline", againstBaseline},
}

// BenchmarkBinlogd needs -benchtime 1x: each benchmark takes its own rounds.
func BenchmarkBinlogd(b *testing.B) {
	var figures []figure
	for _, benchmark := range benchmarks {
		b.Run(benchmark.name, func(b *testing.B) {
			if b.N > 1 {
				b.Fatal("run with -benchtime 1x, as `make bench` does")
			}
			figures = append(figures, benchmark.measure(b)...)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(b.Elapsed().Seconds(), "s")
		})
	}
	fmt.Print("\n", table(figures), "\n")
}
