package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/server"
)

// commandStart is what relative times count back from, so that a reload does not move them.
var commandStart = time.Now()

// replaySettings is a replay policy, as the flags of serve or the keys of an account give it.
type replaySettings struct {
	stopBefore, stopAfter *stopPoint
	skip                  listValue
	delay                 time.Duration
	speed                 float64
}

var replayKeys = []string{"stop-before", "stop-after", "skip", "delay", "speed"}

func (r *replaySettings) bind(flags *pflag.FlagSet) {
	flags.Var(onceValue(&r.stopBefore, "point", parseStopPoint), "stop-before", `send nothing from this GTID, FILE:POS or time on, such as "2026-12-25 17:15"`)
	flags.Var(onceValue(&r.stopAfter, "point", parseStopPoint), "stop-after", "send nothing after this GTID, FILE:POS or time")
	flags.Var(&r.skip, "skip", "send these `GTIDs`, or the transaction at FILE:POS, empty; may be repeated")
	flags.Var(delayValue(&r.delay), "delay", "hold each transaction until this long after its commit, such as 1h or 2d")
	flags.Var(speedValue(&r.speed), "speed", "replay at this multiple of the original pace, such as 1 or 2.5")
}

// A stopPoint is a point as the server takes it.
type stopPoint struct {
	text     string
	relative bool
}

func parseStopPoint(text string) (stopPoint, error) {
	// UTC has no change of the clocks. The server refuses a local time that falls in one,
	// since it can add what the archive holds.
	p, err := point.Parse(text, commandStart.UTC())
	if other, _ := point.Parse(text, commandStart.UTC().Add(time.Second)); err == nil && !p.Time.Equal(other.Time) {
		return stopPoint{point.FormatTime(p.Time.Local()), true}, nil
	}
	return stopPoint{text: text}, err
}

// A point that moved with every start would let through what it is there to keep out.
var errRelativeInFile = errors.New(`the file takes absolute times only, such as "2026-12-25 17:15"`)

// stop returns the point that is set, if any, and its key.
func (r *replaySettings) stop() (key string, p stopPoint, err error) {
	switch {
	case r.stopBefore != nil && r.stopAfter != nil:
		return "", p, errors.New("both stop-before and stop-after are set; keep one")
	case r.stopBefore != nil:
		return "stop-before", *r.stopBefore, nil
	case r.stopAfter != nil:
		return "stop-after", *r.stopAfter, nil
	}
	return "", p, nil
}

// policy takes a function that says whether a key's value is from the configuration file.
func (r *replaySettings) policy(inFile func(key string) bool) (server.Replay, error) {
	policy := server.Replay{Skip: r.skip, Delay: r.delay, Speed: r.speed}
	key, p, err := r.stop()
	switch {
	case p.relative && inFile(key):
		return policy, fmt.Errorf("%s: %w", key, errRelativeInFile)
	case key == "stop-before":
		policy.StopBefore = p.text
	default:
		policy.StopAfter = p.text
	}
	return policy, err
}

// applyTo gives every account the settings that it lacks. Skips add up.
func (r *replaySettings) applyTo(accounts []server.Account, commandLine *pflag.FlagSet) error {
	common, err := r.policy(func(key string) bool { return !commandLine.Changed(key) && os.Getenv(variableFor(key)) == "" })
	for i := range accounts {
		own := &accounts[i].Replay
		if own.StopBefore == "" && own.StopAfter == "" {
			own.StopBefore, own.StopAfter = common.StopBefore, common.StopAfter
		}
		own.Skip = slices.Concat(common.Skip, own.Skip)
		own.Delay, own.Speed = cmp.Or(own.Delay, common.Delay), cmp.Or(own.Speed, common.Speed)
	}
	return err
}
