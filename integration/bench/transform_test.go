package bench

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func transformedStreams(b *testing.B) []figure {
	r := newRace(b)
	schema := filepath.Join(b.TempDir(), "schema.sql")
	dump := r.mysqld.Version.ClientCommand(b, "mysqldump", r.mysqld.Endpoint, "--no-data", "--set-gtid-purged=OFF", "--databases", "sbtest")
	harness.Check(b, os.WriteFile(schema, []byte(harness.MustRun(b, dump)), 0o600))
	figures := []figure{
		{name: "One reader, without one table of four", target: times(1)},
		{name: "One reader, with a column of 119 characters hashed in every row", target: times(0.5)},
		{name: "One reader, with a renamed database and full row metadata"},
	}
	trials := []trial{r.throughput(r.mysqld.Endpoint, 1, fromTheStart(0))}
	for _, flags := range [][]string{
		{"--exclude=sbtest.sbtest1"}, {"--mask=sbtest.*.c=hash", "--mask-key-file", maskKeyFile(b)}, {"--rename-db=sbtest=staging", "--row-metadata=full"},
	} {
		binlogd := harness.Serve(b, r.mysqld.DataDir, append(flags, "--schema", schema, "--schema-at", "within")...)
		changed := r
		changed.whole = tallyOfDump(b, binlogd.Endpoint, sysbenchTransactions)
		read := changed.throughput(binlogd.Endpoint, 1, fromTheStart(0))
		trials = append(trials, func() float64 { return read() * float64(r.whole.bytes) / float64(changed.whole.bytes) })
	}
	rates := interleave(b, 9, trials...)
	for i := range figures {
		f := &figures[i]
		f.unit, f.binlogd, f.rival, f.theirs = megabytesPerSecond, rates[i+1], "mysqld, unchanged", rates[0]
	}
	return append(figures, hugeMaskedTransaction(b))
}

func maskKeyFile(b *testing.B) string {
	b.Helper()
	path := filepath.Join(b.TempDir(), "mask.key")
	harness.Check(b, os.WriteFile(path, []byte("0123456789abcdef0123456789abcdef"), 0o600))
	return path
}

// tallyOfDump counts a stream that differs from the files. It must still have all their transactions.
func tallyOfDump(b *testing.B, server harness.Endpoint, transactions int) (total eventCount) {
	b.Helper()
	for stream := server.Dump(b, harness.DumpRequest{}); ; {
		e, err := stream.Next()
		if errors.Is(err, io.EOF) && transactions == 0 {
			return total
		}
		harness.Check(b, err)
		if total.events, total.bytes = total.events+1, total.bytes+int64(len(e)); e.StartsTransaction() {
			transactions--
		}
	}
}

func hugeMaskedTransaction(b *testing.B) figure {
	needsLinux(b)
	const transactions = 4
	mysqld := harness.Start(b, harness.MySQL84)
	createTicks(b, mysqld)
	// Only one column is masked, so that the stream is as large as the log.
	mysqld.Exec(b, "CREATE TABLE bench.sink (content LONGBLOB, email VARCHAR(40) INVISIBLE DEFAULT 'ann@mail.org') ENGINE=BLACKHOLE")
	commitToSink(b, mysqld, 128<<10, 8<<10)
	peak := interleave(b, 3, func() float64 {
		binlogd := harness.Serve(b, mysqld.DataDir, "--mask=bench.sink.email=email", "--mask-key-file", maskKeyFile(b))
		defer binlogd.Kill()
		if sent := tallyOfDump(b, binlogd.Endpoint, transactions); sent.bytes < 1<<30 {
			b.Fatalf("only %d bytes were sent", sent.bytes)
		}
		return peakMemory(b, binlogd.PID()) / mib
	})
	return figure{name: "Peak memory masking a 1 GiB transaction", unit: mebibytes, binlogd: peak[0], target: reaches(128)}
}
