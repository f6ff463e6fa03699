package bench

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func fastRestores(b *testing.B) (figures []figure) {
	for _, load := range []struct {
		name, distribution string
		least              float64
	}{{"sysbench's default skew", "special", 10}, {"a uniform load", "uniform", 3}} {
		origin := backedUpPrimary(b, "fast-"+load.distribution, "--table-size=100000", "--rand-type="+load.distribution)
		target := harness.Start(b, origin.Version, "--innodb-buffer-pool-size=512M")
		rates := interleave(b, 3,
			onBackup(b, origin, target, func() { replayByRestore(b, origin, target, "--fast") }),
			onBackup(b, origin, target, func() { replayByRestore(b, origin, target) }))
		origin.Kill()
		target.Kill()
		figures = append(figures, figure{
			name: "`restore --fast`, " + load.name, unit: transactionsPerSecond,
			binlogd: rates[0], rival: "an ordinary restore", theirs: rates[1], target: times(load.least),
		})
	}
	return append(figures, fastRestoreMemory(b))
}

// fastRestoreMemory has no row twice, so that every window is as large as it can be.
func fastRestoreMemory(b *testing.B) figure {
	needsLinux(b)
	origin, target := harness.Start(b, harness.MySQL84), harness.Start(b, harness.MySQL84)
	createTicks(b, origin)
	const insert = `INSERT INTO bench.ticks (note) WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
		SELECT REPEAT('x', 250) FROM n`
	origin.Exec(b, slices.Repeat([]string{insert}, 2500)...)
	cmd := restoreCommand(b, origin, target, "--fast")
	harness.MustRun(b, cmd)
	target.RequireEqual(b, origin)
	peak := float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	return figure{name: "Peak memory of `restore --fast`, 2.5 million new rows", unit: mebibytes, binlogd: peak, target: reaches(512)}
}

func recomputedDependencies(b *testing.B) []figure {
	const transactions = 8000
	origin, replica := harness.Start(b, harness.MySQL57), harness.Start(b, harness.MySQL84, harness.Durable...)
	sysbench := func(args ...string) {
		harness.MustRun(b, origin.SysbenchCommand(b, "oltp_write_only", append([]string{"--tables=4", "--table-size=20000"}, args...)...))
	}
	sysbench("prepare")
	loaded := origin.End(b)
	sysbench("--threads=1", "--time=0", fmt.Sprint("--events=", transactions), "run")
	loader := harness.Serve(b, origin.DataDir, "--stop-before", loaded.String())
	applying := func(flags ...string) trial {
		binlogd := harness.Serve(b, origin.DataDir, flags...)
		return func() float64 {
			replica.Reset(b)
			replica.SetGlobal(b, "replica_parallel_workers", 16)
			replica.Replicate(b, loader.Endpoint, harness.AutoPosition)
			replica.WaitApplied(b, loaded)
			replica.ChangeSource(b, binlogd.Endpoint, harness.AutoPosition)
			start := time.Now()
			replica.Admin(b, "START REPLICA")
			replica.WaitGTIDs(b, origin.GTIDs(b))
			rate := transactions / time.Since(start).Seconds()
			replica.RequireEqual(b, origin)
			return rate
		}
	}
	rates := interleave(b, 3, applying("--dependencies=recompute"), applying())
	return []figure{{
		name: "Applying one client's MySQL 5.7 log with recomputed dependencies", unit: transactionsPerSecond,
		binlogd: rates[0], rival: "as logged", theirs: rates[1], target: times(1.5),
	}}
}
