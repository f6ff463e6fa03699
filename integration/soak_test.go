package integration

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

var soakTime = flag.Duration("soak", 0, "run TestSoak for this long")

func TestSoak(t *testing.T) {
	if *soakTime == 0 {
		t.Skip("`make soak` runs it")
	}
	binlogdOnly(t)
	s, random, struck := newSoak(t), seeded(t), map[string]int{}
	// A leak shows only in a process that lives, so binlogd is killed in the first part alone.
	start := time.Now()
	s.endure(t, random, start.Add(*soakTime/4), slices.Concat(soakFaults, soakKills), struck)
	usages := s.endure(t, random, start.Add(*soakTime), soakFaults, struck)
	t.Logf("faults: %v", struck)
	for _, name := range slices.Sorted(maps.Keys(usages)) {
		usages[name].requireFlat(t, name)
	}
	for _, c := range s.clusters {
		c.finish(t)
	}
	s.near.Stop(t)
	s.far.Stop(t)
	for _, c := range s.clusters {
		for _, archive := range []string{c.near.Dir, c.far.Dir, c.bucket.URL} {
			harness.MustRun(t, harness.BinlogdCommand(t, "verify", archive, s.key))
		}
	}
}

// endure strikes with each fault in turn, in a new order each round. Faults overlap
// with the recovery from earlier ones; only after a round must all have caught up.
func (s *soak) endure(t *testing.T, random *rand.Rand, end time.Time, faults []soakFault, struck map[string]int) map[string]*usage {
	t.Helper()
	usages := map[string]*usage{}
	for round := 1; time.Now().Before(end); round++ {
		c := s.clusters[round%len(s.clusters)]
		for _, i := range random.Perm(len(faults)) {
			pauseUpTo(random, 4*time.Second)
			faults[i].strike(c, t, random)
			struck[faults[i].name]++
		}
		for _, c := range s.clusters {
			c.catchUp(t)
		}
		s.bucketLink.Cut() // The S3 client keeps a pool of idle connections, which fills and empties by chance.
		pauseUpTo(random, time.Second)
		var sampled []string
		for name, fleet := range s.fleets() {
			for resource, slack := range watchedResources {
				key := name + " " + resource
				if usages[key] == nil {
					usages[key] = &usage{slack: slack}
				}
				value := metric(t, fleet.Binlogd, resource)
				usages[key].samples, sampled = append(usages[key].samples, value), append(sampled, fmt.Sprintf("%s %.0f", key, value))
			}
		}
		t.Logf("round %d: %s", round, slices.Sorted(slices.Values(sampled)))
	}
	return usages
}

func pauseUpTo(random *rand.Rand, limit time.Duration) {
	time.Sleep(time.Duration(random.Int64N(int64(limit))))
}

// watchedResources gives each metric the growth that is noise: a few connections on
// their way in or out, and the collector's leeway.
var watchedResources = map[string]float64{"go_goroutines": 8, "process_open_fds": 6, "process_resident_memory_bytes": 16 << 20}

// A usage is one resource of one process, after each round.
type usage struct {
	samples []float64
	slack   float64
}

func (u *usage) requireFlat(t *testing.T, name string) {
	t.Helper()
	third := len(u.samples) / 3
	if third == 0 {
		t.Errorf("%d rounds show no trend; soak for longer", len(u.samples))
		return
	}
	median := func(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }
	early, late := median(u.samples[:third]), median(u.samples[len(u.samples)-third:])
	t.Logf("%s: %.0f in the first third of %d rounds, %.0f in the last", name, early, len(u.samples), late)
	if late > early+u.slack {
		t.Errorf("%s grows: %.0f", name, u.samples)
	}
}

// metric returns the value of a name, with its labels if it has any.
func metric(t *testing.T, relay *harness.Binlogd, name string) float64 {
	t.Helper()
	match := regexp.MustCompile(fmt.Sprintf(`(?m)^%s (\S+)$`, regexp.QuoteMeta(name))).FindStringSubmatch(httpGet(t, relay, "/metrics"))
	if match == nil {
		t.Fatalf("there is no metric %s", name)
	}
	value, err := strconv.ParseFloat(match[1], 64)
	harness.Check(t, err)
	return value
}
