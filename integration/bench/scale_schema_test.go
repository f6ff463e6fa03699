package bench

import (
	"fmt"
	"slices"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func tenTimesTheSchema(b *testing.B) []figure {
	needsLinux(b)
	const usual = 2000
	return slices.Concat(
		compareCases(b, "20,000 tables", "2,000", definedArchive(b, growth*usual, 0), definedArchive(b, usual, 0)),
		compareCases(b, "20,000 versions of one table", "2,000", definedArchive(b, 1, growth*usual), definedArchive(b, 1, usual)))
}

// definedArchive has a row after each statement that creates a table or alters the first.
func definedArchive(b *testing.B, tables, versions int) func(meter) {
	builder, number := binlogtest.NewBuilder(binlogtest.Options{}), 0
	log := func(table, statement string) {
		number += 2
		builder.DDL(syntheticGTID(number-1), statement)
		builder.Rows(syntheticGTID(number), table, 100)
	}
	for i := range tables {
		log(fmt.Sprint("t", i), fmt.Sprintf("CREATE TABLE t%d (v0 LONGBLOB)", i))
	}
	for i := range versions {
		log("t0", fmt.Sprintf("ALTER TABLE t0 CHANGE v%d v%d LONGBLOB", i, i+1))
	}
	dir, statements := builder.Log().Dir(b), float64(tables+versions)
	return func(note meter) {
		binlogd := harness.Serve(b, dir)
		defer binlogd.Stop(b)
		binlogd.Query(b, "SHOW DATABASES") // which waits for the definitions
		note(cost{"opening, for each", microseconds, inStep}, processorTime(b, binlogd.PID())/statements)
		note(cost{"peak memory, for each", kilobytes, inStep}, peakMemory(b, binlogd.PID())/1000/statements)
		status := "http://" + binlogd.HTTPAddr(b) + "/status.json"
		note(cost{"a request for the status", microseconds, steady}, costOfEach(b, binlogd, 20, func(int) { fetch(b, status) }))
		ms, _ := runMeasured(b, harness.BinlogdCommand(b, "events", dir, "--rows", "--state-dir", binlogd.StateDir))
		note(cost{"`events --rows`, for each", microseconds, inStep}, 1000*ms/statements)
	}
}
