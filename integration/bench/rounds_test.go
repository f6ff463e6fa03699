package bench

import (
	"os"
	"slices"
	"strconv"
	"testing"
)

// A trial takes one measurement of one contender.
type trial func() float64

// interleave runs every trial once a round, and returns each one's median. Rounds start with each
// trial in turn, so that neither a drifting machine nor one trial's aftermath favours a contender.
func interleave(b *testing.B, rounds int, trials ...trial) []float64 {
	b.Helper()
	samples := make([][]float64, len(trials))
	for round := range roundsOr(b, rounds) {
		for turn := range trials {
			i := (round + turn) % len(trials)
			samples[i] = append(samples[i], trials[i]())
		}
	}
	b.Logf("samples by contender: %.4g", samples)
	medians := make([]float64, len(trials))
	for i := range trials {
		medians[i] = median(samples[i])
	}
	return medians
}

func roundsOr(b *testing.B, usual int) int {
	b.Helper()
	text := os.Getenv("BINLOGD_BENCH_ROUNDS")
	if text == "" {
		return usual
	}
	rounds, err := strconv.Atoi(text)
	if err != nil || rounds < 1 {
		b.Fatalf("BINLOGD_BENCH_ROUNDS is %q; give a number from 1 up", text)
	}
	return rounds
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// percentile returns the least sample that this share of all samples does not exceed.
func percentile(samples []float64, percent int) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return sorted[(len(sorted)*percent+99)/100-1]
}
