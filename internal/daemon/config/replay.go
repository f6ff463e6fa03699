package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/server"
)

// commandStart is the base for relative times, so that a reload does not move them.
var commandStart = time.Now()

// replaySettings holds a replay policy, from the flags of serve or the keys of an account.
type replaySettings struct {
	stopBefore, stopAfter *stopPoint
	skip                  ListValue
	onConflict            string
	delay                 time.Duration
	speed                 float64
}

func (r *replaySettings) bind(flags *pflag.FlagSet) {
	flags.Var(OnceValue(&r.stopBefore, "point", parseStopPoint), "stop-before",
		`send nothing from this GTID, FILE:POS or time on, such as "2026-12-25 17:15"`)
	flags.Var(OnceValue(&r.stopAfter, "point", parseStopPoint), "stop-after",
		"send nothing after this GTID, FILE:POS or time")
	flags.Var(&r.skip, "skip",
		"replace these `GTIDs`, or the one at FILE:POS, with empty transactions; may be repeated")
	BindOnConflict(flags, &r.onConflict)
	flags.Var(delayValue(&r.delay), "delay", "send each transaction this long after its commit, such as 1h or 2d")
	flags.Var(speedValue(&r.speed), "speed", "replay at this multiple of the original speed, such as 1 or 2.5")
}

// BindOnConflict declares --on-conflict for skips.
func BindOnConflict(flags *pflag.FlagSet, policy *string) {
	flags.Var(ChoiceValue(policy, "fail", "merge"), "on-conflict",
		"if a later transaction depends on a skipped one: fail, or merge to apply it as logged (default fail)")
}

// A stopPoint is a GTID, position or absolute time as text. It is relative if it was typed as "2h ago".
type stopPoint struct {
	text     string
	relative bool
}

func parseStopPoint(text string) (stopPoint, error) {
	// Parse in UTC, which has no daylight saving time. An ambiguous local time is left for the server to
	// refuse, because its error can also give the archive's time range.
	p, err := point.Parse(text, commandStart.UTC())
	if other, _ := point.Parse(text, commandStart.UTC().Add(time.Second)); err == nil && !p.Time.Equal(other.Time) {
		return stopPoint{point.FormatTime(p.Time.Local()), true}, nil
	}
	return stopPoint{text: text}, err
}

// A stop point that moved at every restart would let through the transactions that it is meant to withhold.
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

// policy returns the settings as a policy. inFile reports whether a key was set by the configuration file.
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

// applyTo makes r the default for every account. Skips are added to the account's own.
func (r *replaySettings) applyTo(accounts []server.Account, commandLine *pflag.FlagSet, file configFile) error {
	common, err := r.policy(func(key string) bool { return file.decides(commandLine, key) })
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
