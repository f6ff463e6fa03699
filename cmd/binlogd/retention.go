package main

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/binlogd/binlogd/internal/point"
	"github.com/binlogd/binlogd/internal/retention"
)

func bindRetention(flags *pflag.FlagSet, policy *retention.Policy) {
	flags.Var(ageValue(&policy.KeepWithin), "keep-within", "purge files older than this, such as 14d, unless a replica needs them (default: keep all)")
	flags.Var(spaceValue(&policy.MaxSize), "max-size", "purge the oldest files beyond this size, such as 500GB, whoever needs them (default: no limit)")
	bindRemember(flags, &policy.Remember)
}

func bindRemember(flags *pflag.FlagSet, remember *time.Duration) {
	*remember = retention.DefaultRemember
	flags.Var(ageValue(remember), "remember-replicas", "for how long a replica that has left keeps the files that it needs (default 1d)")
}

// months finds what some tools read as months, and points as minutes.
var months = regexp.MustCompile(`\d\s*M($|[\s\d])`)

// ageValue takes what a point takes before "ago", and 0 or "off" for none.
func ageValue(target *time.Duration) pflag.Value {
	return &parsedValue[time.Duration]{target: target, kind: "age", parse: func(text string) (time.Duration, error) {
		if text == "0" || strings.EqualFold(text, "off") {
			return 0, nil
		}
		now := time.Now().Round(0)
		then, err := point.Parse(text+" ago", now)
		if err != nil || then.Time.IsZero() || months.MatchString(text) {
			return 0, errors.New("want amounts of s, m (minutes), h, d or w, such as 14d or 1d12h; or 0 for none")
		}
		return now.Sub(then.Time), nil
	}}
}

// spaceValue refuses a small bare number, which is more likely gigabytes than bytes.
func spaceValue(target *int64) pflag.Value {
	return &parsedValue[int64]{target: target, kind: "size", parse: func(text string) (int64, error) {
		if text == "0" || strings.EqualFold(text, "off") {
			return 0, nil
		}
		n, err := humanize.ParseBytes(text)
		if err != nil || n < humanize.KByte || n > math.MaxInt64 || strings.Contains(text, ",") {
			return 0, errors.New("want a size of 1kB or more, with its unit, such as 500GB or 1.5TiB; or 0 for no limit")
		}
		return int64(n), nil
	}}
}

// switchFrom reads a switch of an account, in the spellings of any other.
func switchFrom(key string, value *yaml.Node) (on bool, err error) {
	text, err := scalar(key, value)
	if err != nil {
		return false, err
	}
	flags := newFlagSet(func(flags *pflag.FlagSet) { flags.BoolVar(&on, key, false, "") })
	if err := setFlag(flags.Lookup(key), text); err != nil {
		return false, fmt.Errorf("line %d: %s: %q: %w", value.Line, key, text, err)
	}
	return on, nil
}
